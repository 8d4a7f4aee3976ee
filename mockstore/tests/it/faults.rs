//! Faults, hooks, counters and the requests that would crash TiKV.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use locktide_proto::kvrpcpb;
use locktide_proto::tikvpb::tikv_client::TikvClient;
use mockstore::{BackupFault, Cluster, Effect, Fault, Node, RegionError, Rpc};
use tokio::time::{sleep, timeout};
use tonic::Code;

use crate::wire::*;

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test]
async fn a_dropped_request_is_not_applied_and_a_dropped_reply_is() {
    let cluster = Cluster::builder().build();
    let context = context(&cluster, "a").await;

    for (effect, locks) in [(Effect::DropRequest, 0), (Effect::DropReply, 1)] {
        cluster.inject(Fault::new(effect).on(Rpc::Prewrite).times(1));
        assert_eq!(prewrite(&cluster, &context, "a").await.unwrap_err().code(), Code::Unavailable);
        assert_eq!(lock_count(&cluster, &context).await, locks);
    }
}

#[tokio::test(start_paused = true)]
async fn a_delayed_request_lands_after_its_caller_has_given_up() {
    let cluster = Cluster::builder().build();
    let context = context(&cluster, "a").await;
    cluster.inject(Fault::new(Effect::Delay(5 * SECOND)).on(Rpc::Prewrite));

    assert!(timeout(SECOND, prewrite(&cluster, &context, "a")).await.is_err());
    assert_eq!(lock_count(&cluster, &context).await, 0);

    sleep(5 * SECOND).await;
    assert_eq!(lock_count(&cluster, &context).await, 1);
}

#[tokio::test]
async fn a_fault_hits_only_the_requests_that_it_picks() {
    let cluster = Cluster::builder().splits(["m"]).build();
    let (first, second) = (context(&cluster, "a").await, context(&cluster, "z").await);
    let effect = Effect::Refuse(RegionError::ServerIsBusy);
    let fault = cluster.inject(Fault::new(effect).at(Node::Store(1)).after(1).times(2));

    let mut busy = Vec::new();
    for context in [&second, &first, &first, &second, &first, &first] {
        let error = scan(&cluster, context).await.unwrap().region_error;
        busy.push(error.is_some_and(|error| error.server_is_busy.is_some()));
    }

    assert_eq!(busy, [false, false, true, false, true, false]);
    assert_eq!(fault.hits(), 2);
    assert_eq!(
        (cluster.count(Rpc::ScanLock), cluster.count_at(Node::Store(2), Rpc::ScanLock)),
        (6, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_hung_store_answers_once_it_resumes_and_a_stopped_one_breaks_the_call() {
    let cluster = Cluster::builder().build();
    let context = context(&cluster, "a").await;

    for (wake, answers) in [(Cluster::resume as fn(&_, _), true), (Cluster::stop, false)] {
        cluster.hang(Node::Store(1));
        let mut call = Box::pin(scan(&cluster, &context));
        assert!(timeout(60 * SECOND, &mut call).await.is_err());
        wake(&cluster, Node::Store(1));
        assert_eq!(call.await.is_ok(), answers);
    }
    assert_eq!(scan(&cluster, &context).await.unwrap_err().code(), Code::Unavailable);
}

#[tokio::test]
async fn a_store_is_named_by_its_id_wherever_it_moves() {
    let cluster = Cluster::builder().pd_members(3).build();
    assert_eq!(cluster.address(Node::Store(1)), "tikv-1.invalid:20160");
    assert_eq!(cluster.readdress_store(1), "tikv-1-2.invalid:20160");
    assert_eq!(cluster.address(Node::Store(cluster.add_store())), "tikv-4.invalid:20160");
}

#[tokio::test]
async fn an_old_address_refuses_calls_or_reaches_another_store() {
    let cluster = Cluster::builder().build();
    let context = context(&cluster, "a").await;

    let mut stale = store(&cluster, 1);
    cluster.readdress_store(1);
    assert_eq!(
        stale.kv_scan_lock(scan_request(&context)).await.unwrap_err().code(),
        Code::Unavailable
    );
    assert_eq!(scan(&cluster, &context).await.unwrap().region_error, None);

    let mut stale = store(&cluster, 1);
    cluster.swap_store_addresses(1, 2);
    let reply = stale.kv_scan_lock(scan_request(&context)).await.unwrap().into_inner();
    assert!(reply.region_error.unwrap().store_not_match.is_some());
}

#[tokio::test]
async fn a_host_can_be_cut_off_from_a_store_that_others_reach() {
    let cluster = Cluster::builder().build();
    let context = context(&cluster, "a").await;
    let host = cluster.host();
    let mut client =
        TikvClient::new(host.connector().connect(&cluster.address(Node::Store(1))).unwrap());

    host.cut_off(Node::Store(1));
    assert!(client.kv_scan_lock(scan_request(&context)).await.is_err());
    assert!(scan(&cluster, &context).await.is_ok());

    host.reconnect();
    assert!(client.kv_scan_lock(scan_request(&context)).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_frozen_host_cannot_reach_a_store_that_joins_later() {
    let cluster = Cluster::builder().build();
    let host = cluster.host();
    host.freeze();
    let address = cluster.address(Node::Store(cluster.add_store()));
    let mut client = TikvClient::new(host.connector().connect(&address).unwrap());

    let mut call = Box::pin(client.kv_scan_lock(kvrpcpb::ScanLockRequest::default()));
    assert!(timeout(60 * SECOND, &mut call).await.is_err());
    host.reconnect();
    assert!(call.await.is_ok());
}

#[tokio::test]
async fn the_scan_hook_changes_the_answer_and_then_the_cluster() {
    let cluster = Cluster::builder().build();
    let context = context(&cluster, "a").await;
    prewrite(&cluster, &context, "a").await.unwrap();
    cluster.on_scan_locks(|cluster, scan| {
        scan.locks.push(scan.locks[0].clone());
        cluster.split("m");
    });

    assert_eq!(lock_count(&cluster, &context).await, 2);
    assert!(region_error(&cluster, &context).await.epoch_not_match.is_some());
}

#[tokio::test]
#[should_panic(expected = "a hook panicked: no scan expected")]
async fn a_panic_in_a_hook_fails_the_test() {
    let cluster = Cluster::builder().build();
    cluster.on_scan_locks(|_, _| panic!("no scan expected"));

    let _ = scan(&cluster, &context(&cluster, "a").await).await;
}

#[tokio::test]
#[should_panic(expected = "a ScanLock request would have crashed store 1: max_version")]
async fn a_future_timestamp_fails_the_test_even_if_its_error_is_ignored() {
    let cluster = Cluster::builder().build();
    let context = context(&cluster, "a").await;
    let max_version = cluster.now().saturating_add(3600 * SECOND).get();

    let request = kvrpcpb::ScanLockRequest { max_version, ..scan_request(&context) };
    let _ = store(&cluster, 1).kv_scan_lock(request).await;
}

#[tokio::test]
async fn a_huge_scan_limit_and_keys_without_a_transaction_are_crashes() {
    let cluster = Cluster::builder().build();
    let context = context(&cluster, "a").await;
    let huge = kvrpcpb::ScanLockRequest { limit: u32::MAX, ..scan_request(&context) };
    let keys = vec!["a".into()];
    let bare = kvrpcpb::ResolveLockRequest { context: Some(context), keys, ..Default::default() };

    assert!(store(&cluster, 1).kv_scan_lock(huge).await.is_err());
    assert!(store(&cluster, 1).kv_resolve_lock(bare).await.is_err());

    assert_eq!(cluster.take_crashes().len(), 2);
}

#[tokio::test]
async fn a_dropped_cluster_refuses_its_connectors_and_drops_its_hooks() {
    let cluster = Cluster::builder().build();
    let request = scan_request(&context(&cluster, "a").await);
    let mut client = store(&cluster, 1);
    let captured = Arc::new(());
    let (first, second) = (captured.clone(), captured.clone());
    cluster.on_request(move |_, _, _| drop(first.clone()));
    cluster.on_scan_locks(move |_, _| drop(second.clone()));

    drop(cluster);

    assert_eq!(client.kv_scan_lock(request).await.unwrap_err().code(), Code::Unavailable);
    assert_eq!(Arc::strong_count(&captured), 1);
}

#[tokio::test]
async fn a_hook_may_drop_the_last_handle() {
    let cluster = Cluster::builder().build();
    let request = scan_request(&context(&cluster, "a").await);
    let mut client = store(&cluster, 1);
    let mut last = Some(cluster.clone());
    cluster.on_request(move |_, _, _| drop(last.take()));
    drop(cluster);

    let _ = client.kv_scan_lock(request.clone()).await;

    assert_eq!(client.kv_scan_lock(request).await.unwrap_err().code(), Code::Unavailable);
}

#[tokio::test]
async fn naming_a_node_that_does_not_exist_is_a_panic() {
    let cluster = Cluster::builder().build();
    let calls: [(&str, &dyn Fn()); 13] = [
        ("inject", &|| _ = cluster.inject(Fault::new(Effect::Hang).at(Node::Store(9)))),
        ("count_at", &|| _ = cluster.count_at(Node::Store(9), Rpc::ScanLock)),
        ("peak_in_flight", &|| _ = cluster.peak_in_flight(9)),
        ("flush", &|| _ = cluster.flush(9)),
        ("subscribers", &|| _ = cluster.subscribers(9)),
        ("break_backup", &|| cluster.break_backup(9, BackupFault::FlushesFail)),
        ("heal_backup", &|| cluster.heal_backup(9)),
        ("fail_over", &|| cluster.fail_over(9)),
        ("cut_off", &|| cluster.host().cut_off(Node::Store(9))),
        ("stop", &|| cluster.stop(Node::Store(9))),
        ("move_leader", &|| cluster.move_leader("a", 9)),
        ("readdress_store", &|| _ = cluster.readdress_store(9)),
        ("remove_store", &|| cluster.remove_store(9)),
    ];
    let complains = |call| {
        let panic = catch_unwind(AssertUnwindSafe(call)).err();
        panic.is_some_and(|p| p.downcast_ref() == Some(&"the cluster has no store 9".to_owned()))
    };

    let silent = calls.into_iter().filter(|&(_, call)| !complains(call)).map(|(name, _)| name);
    assert_eq!(Vec::from_iter(silent), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_region_counts_as_scanned_once_and_only_if_it_answered() {
    let cluster = Cluster::builder().build();
    let stale = context(&cluster, "a").await;
    cluster.split("m");
    region_error(&cluster, &stale).await;
    assert_eq!(cluster.regions_scanned(), 0);

    for (key, scanned) in [("a", 1), ("a", 1), ("x", 2)] {
        scan(&cluster, &context(&cluster, key).await).await.unwrap();
        assert_eq!(cluster.regions_scanned(), scanned);
    }
    cluster.reset_counts();
    assert_eq!(cluster.regions_scanned(), 0);
}
