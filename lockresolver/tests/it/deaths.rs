//! A store goes down under a write, for a reason that nobody knows.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use gcutil::ErrorKind;
use lockresolver::{Filter, Resolver};
use locktide_client::{Client, Config};
use mockstore::{Cluster, Debris, Effect, Fate, Fault, Node, Rpc};

use crate::support::{ENDINGS, Ending, HOUR, Stack, due_fate, first_failure};

const WRITES: [(Rpc, Debris); 4] = [
    (Rpc::CheckTxnStatus, Debris::Prewritten),
    (Rpc::CheckSecondaryLocks, Debris::AsyncPrewritten),
    (Rpc::ResolveLock, Debris::PrimaryCommitted),
    (Rpc::PessimisticRollback, Debris::Pessimistic),
];

/// The first `times` requests of a kind to reach a leader kill it, unapplied. Returns the count.
fn poison(cluster: &Cluster, poisoned: Rpc, times: usize) -> Arc<AtomicUsize> {
    let deaths = Arc::new(AtomicUsize::new(0));
    let count = deaths.clone();
    cluster.on_request(move |cluster, node, rpc| {
        let Node::Store(store) = node else { return };
        let leads = cluster.region("a").leader == Some(store);
        if rpc == poisoned && leads && count.load(Ordering::Relaxed) < times {
            count.fetch_add(1, Ordering::Relaxed);
            cluster.inject(Fault::new(Effect::Hang).on(rpc).times(1));
            cluster.stop(node);
            cluster.fail_over(store);
        }
    });
    deaths
}

/// Replaces the client and the resolver, as a new process does.
async fn restart_process(stack: &mut Stack) {
    let config = Config::new(stack.cluster.pd_addresses());
    stack.client = Client::connect_with(config, stack.cluster.connector()).await.unwrap();
    stack.resolver = Resolver::new(stack.client.clone());
}

#[tokio::test(start_paused = true)]
async fn one_death_under_a_write_costs_only_a_retry() {
    for ((rpc, debris), ending) in WRITES.into_iter().flat_map(|w| ENDINGS.map(|e| (w, e))) {
        let stack = Stack::on(Cluster::builder()).await;
        let txn = stack.cluster.plant(debris, ["a", "b"]);
        let deaths = poison(&stack.cluster, rpc, 1);
        stack.end(ending).await;
        assert_eq!(txn.fate(), due_fate(&txn, debris), "{rpc} {ending:?}");
        assert_eq!(deaths.load(Ordering::Relaxed), 1, "{rpc} {ending:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_second_death_no_round_or_process_resends_until_the_stores_are_back() {
    for (rpc, debris) in WRITES.into_iter().take(3) {
        let mut stack = Stack::on(Cluster::builder()).await;
        let txn = stack.cluster.plant(debris, ["a", "b"]);
        let deaths = poison(&stack.cluster, rpc, usize::MAX);
        for round in 0..4 {
            let failure = first_failure(&stack.force().await);
            let named = format!("transaction {} may crash TiKV", txn.start_ts());
            assert!(failure.contains(&named) && failure.contains("at key \""), "{failure}");
            assert_eq!(deaths.load(Ordering::Relaxed), 2, "{rpc} in round {round}");
            match round {
                1 => restart_process(&mut stack).await,
                2 => stack.cluster.resume(Node::Store(1)),
                _ => tokio::time::sleep(HOUR).await,
            }
        }

        // From now on each attempt may cost one store, and never two.
        stack.cluster.resume(Node::Store(2));
        assert!(!stack.force().await.is_complete() && !stack.force().await.is_complete());
        assert_eq!(deaths.load(Ordering::Relaxed), 3);

        stack.cluster.on_request(|_, _, _| {});
        stack.cluster.heal();
        stack.end(Ending::Forced).await;
        assert_eq!(txn.fate(), due_fate(&txn, debris), "{rpc}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_restarts_soon_is_back_before_the_write_is_resent() {
    let stack = Stack::on(Cluster::builder()).await;
    stack.cluster.plant(Debris::PrimaryCommitted, ["a", "b"]);
    let deaths = poison(&stack.cluster, Rpc::ResolveLock, usize::MAX);
    let supervisor = async {
        tokio::time::sleep(Duration::from_secs(15)).await;
        assert_eq!(deaths.load(Ordering::Relaxed), 1);
        stack.cluster.resume(Node::Store(1));
    };
    let (sweep, ()) = tokio::join!(stack.force(), supervisor);
    assert_eq!((sweep.is_complete(), deaths.load(Ordering::Relaxed)), (false, 2));
}

#[tokio::test(start_paused = true)]
async fn a_write_is_resent_only_after_its_keys_were_read_again() {
    let stack = Stack::on(Cluster::builder()).await;
    let mut txn = stack.cluster.plant(Debris::Prewritten, ["a"]);
    let (watched, mut is_first) = (txn.clone(), true);
    // The fatal state arises after the first read of the key, so the first write meets it unawares.
    stack.cluster.on_request(move |cluster, node, rpc| {
        if rpc == Rpc::CheckTxnStatus && std::mem::take(&mut is_first) {
            txn.commit(["a"]).and_then(|_| txn.prewrite_again(["a"])).unwrap();
            cluster.inject(Fault::new(Effect::Hang).on(rpc).times(1));
            cluster.stop(node);
            cluster.fail_over(1);
        }
    });
    stack.end(Ending::Forced).await;
    assert!(matches!(watched.fate(), Fate::Committed(_)));
}

#[tokio::test(start_paused = true)]
async fn stores_that_were_down_already_and_lost_replies_are_held_against_nobody() {
    let stack = Stack::on(Cluster::builder().splits(["m"])).await;
    stack.cluster.plant(Debris::PrimaryCommitted, ["a", "b"]);
    stack.end(Ending::Forced).await;
    stack.cluster.plant(Debris::PrimaryCommitted, ["c", "x"]);
    stack.cluster.inject(Fault::new(Effect::DropReply).on(Rpc::ResolveLock).times(3));
    stack.cluster.stop(Node::Store(1));
    let failover = async {
        tokio::time::sleep(Duration::from_secs(10)).await;
        stack.cluster.fail_over(1);
    };
    tokio::join!(stack.end(Ending::Forced), failover);
    assert_eq!(stack.cluster.count(Rpc::EtcdTxn), 0);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_cannot_verify_a_primary_is_sent_no_write() {
    let stack = Stack::new().await;
    let txn = stack.cluster.plant(Debris::Prewritten, ["a"]);
    stack.cluster.advance_clock(HOUR);
    stack.cluster.set_store_version(3, "v7.0.0");

    let refusal = stack.resolver.resolve_expired(&Filter::default()).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unsupported);
    assert!(first_failure(&stack.force().await).contains("store 3 runs TiKV 7.0.0"));
    let census =
        lockresolver::Inspector::new(stack.client.clone()).census(&Filter::default()).await;
    assert_eq!((census.unwrap().transactions.len(), txn.fate()), (1, Fate::Locked));

    stack.cluster.set_store_version(3, "v7.1.0");
    stack.end(Ending::Forced).await;
}
