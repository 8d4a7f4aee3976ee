//! The states in which a careless request crashes a store. The mock fails a test that sends one.

use std::num::NonZeroU32;

use gcutil::KeyRange;
use lockresolver::{Filter, Inspector, TxnState};
use mockstore::{Cluster, Debris, Effect, Fate, Fault, Rpc, Txn};

use crate::support::{ENDINGS, Ending, HOUR, KEYS, Stack, due_fate, first_failure, keys};

const SHARERS: [Debris; 3] = [Debris::SharedCommitted, Debris::SharedPrewritten, Debris::Shared];

/// Three transactions with primaries under `a`, which share `shared`.
fn plant_sharers(cluster: &Cluster, debris: Debris, shared: &str) -> [Txn; 3] {
    [0, 1, 2].map(|n| cluster.plant(debris, [&keys(n)[0], shared]))
}

/// The same, but their primaries look optimistic, which no client does and TiKV allows.
fn plant_disguised_sharers(cluster: &Cluster, shared: &str) -> [Txn; 3] {
    [0, 1, 2].map(|n| {
        let mut txn = cluster.plant(Debris::Prewritten, [&keys(n)[0]]);
        txn.lock_shared([shared]).unwrap();
        txn
    })
}

fn under(prefix: &str) -> Filter {
    let mut filter = Filter::default();
    filter.ranges = KeyRange::prefix(prefix).into();
    filter
}

#[tokio::test(start_paused = true)]
async fn the_holders_of_a_shared_lock_end_on_pages_of_any_size() {
    for (ending, page_size) in ENDINGS.into_iter().flat_map(|e| [(e, 3), (e, 1024)]) {
        for (debris, shared) in SHARERS.into_iter().flat_map(|d| [(d, "b"), (d, "x")]) {
            let mut stack = Stack::new().await;
            stack.options.walk.page_size = NonZeroU32::new(page_size).unwrap();
            let holders = plant_sharers(&stack.cluster, debris, shared);
            stack.end(ending).await;
            for txn in holders {
                assert_eq!(txn.fate(), due_fate(&txn, debris), "{ending:?} {debris:?} {shared}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_shared_lock_outside_the_prefix_is_not_reached_by_a_batch() {
    let plants: [fn(&Cluster) -> [Txn; 3]; 2] = [
        |cluster| plant_sharers(cluster, Debris::SharedPrewritten, "b"),
        |cluster| plant_disguised_sharers(cluster, "b"),
    ];
    for plant in plants {
        let stack = Stack::new().await;
        plant(&stack.cluster);
        stack.cluster.advance_clock(HOUR);
        let sweep = stack.resolver.resolve_expired(&under("a")).await.unwrap();
        assert_eq!((sweep.is_complete(), sweep.tally.rolled_back()), (true, 3));
        assert!(stack.cluster.locks().iter().all(|lock| lock.key == "b".into()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_merge_after_the_scan_brings_no_shared_lock_under_a_batch() {
    let stack = Stack::new().await;
    plant_disguised_sharers(&stack.cluster, "h");
    stack.cluster.advance_clock(HOUR);
    let mut is_first = true;
    stack.cluster.on_scan_locks(move |cluster, _| {
        if std::mem::take(&mut is_first) {
            assert!(cluster.merge("a"));
        }
    });
    let mut filter = Filter::default();
    filter.ranges = KeyRange::new("".into(), Some("g".into())).unwrap().into();
    let sweep = stack.resolver.resolve_expired(&filter).await.unwrap();
    assert_eq!((sweep.is_complete(), stack.cluster.lock_count()), (true, 3));
}

#[tokio::test(start_paused = true)]
async fn a_shared_lock_taken_after_the_scan_is_not_reached_by_a_batch() {
    let stack = Stack::new().await;
    let mut slow_clients = Vec::from([0, 1, 2].map(|n| {
        let mut txn = stack.cluster.begin(keys(n));
        txn.lock(keys(n)).and_then(|()| txn.prewrite_all()).unwrap();
        txn
    }));
    stack.cluster.on_request(move |_, _, rpc| {
        if rpc == Rpc::ResolveLock {
            slow_clients.drain(..).for_each(|mut txn| txn.lock_shared(["y"]).unwrap());
        }
    });
    let sweep = stack.force().await;
    assert_eq!((sweep.is_complete(), sweep.tally.rolled_back()), (true, 3));
}

#[tokio::test(start_paused = true)]
async fn optimistic_transactions_still_share_a_request_beside_sharers_and_on_many_pages() {
    let mut stack = Stack::new().await;
    stack.options.walk.page_size = NonZeroU32::new(20).unwrap();
    (10..50).for_each(|n| {
        drop(stack.cluster.plant(Debris::PrimaryCommitted, [&keys(n)[2], &keys(n)[1]]))
    });
    plant_sharers(&stack.cluster, Debris::SharedCommitted, "i");
    stack.end(Ending::Forced).await;
    assert_eq!(stack.cluster.count(Rpc::ResolveLock), 2 + 3);
}

#[tokio::test(start_paused = true)]
async fn a_lock_on_its_own_commit_record_is_listed_as_committed_and_then_cleared() {
    for debris in [Debris::PrimaryRelocked, Debris::SecondaryRelocked] {
        for ending in ENDINGS {
            let stack = Stack::new().await;
            let txn = stack.cluster.plant(debris, KEYS);
            let inspector = Inspector::new(stack.client.clone());
            let seen = inspector.census(&Filter::default()).await.unwrap().transactions;
            assert!(
                matches!(seen[0].state, TxnState::Committed(ts) if Some(ts) == txn.commit_ts())
            );
            stack.end(ending).await;
            assert_eq!(txn.fate(), due_fate(&txn, debris), "{ending:?} {debris:?}");
            assert_eq!(KEYS.map(|key| stack.cluster.version_count(key)), [1; 3]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_relocked_primary_is_found_from_its_secondaries_and_under_newer_versions() {
    let stack = Stack::new().await;
    let mut txn = stack.cluster.plant(Debris::PrimaryCommitted, KEYS);
    stack.cluster.put("a", "newer");
    txn.prewrite_again(["a"]).unwrap();
    stack.cluster.advance_clock(HOUR);
    let sweep = stack.resolver.resolve_expired(&under("x")).await.unwrap();
    assert_eq!(sweep.tally.committed(), 1);
    stack.end(Ending::Expired).await;
    assert_eq!(txn.fate(), due_fate(&txn, Debris::PrimaryCommitted));
    assert_eq!(stack.cluster.read("a", stack.cluster.now()).unwrap(), "newer");
}

/// As when GC has dropped the primary's record: the primary says nothing, and `key` is committed.
fn relock_without_a_primary(cluster: &Cluster, primary: &str, other: &str, key: &str) -> Txn {
    let mut txn = cluster.begin([primary, other, key]);
    txn.prewrite([other, key]).unwrap();
    txn.commit([key]).unwrap();
    txn.prewrite_again([key]).unwrap();
    txn
}

#[tokio::test(start_paused = true)]
async fn a_relocked_secondary_keeps_its_commit_when_its_primary_has_no_record() {
    for (ending, page_size) in ENDINGS.into_iter().flat_map(|e| [(e, 2), (e, 1024)]) {
        let mut stack = Stack::new().await;
        stack.options.walk.page_size = NonZeroU32::new(page_size).unwrap();
        let txns = [["a", "n", "x"], ["b", "o", "y"]].map(|[primary, other, key]| {
            relock_without_a_primary(&stack.cluster, primary, other, key)
        });
        let seen = Inspector::new(stack.client.clone()).census(&under("x")).await.unwrap();
        assert!(matches!(seen.transactions[0].state, TxnState::Committed(_)));
        stack.end(ending).await;
        for (txn, key) in txns.iter().zip(["x", "y"]) {
            assert_eq!(stack.cluster.read(key, stack.cluster.now()), Some(txn.value()));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_async_commit_with_a_relocked_key_keeps_its_commit() {
    for (ending, key) in ENDINGS.into_iter().flat_map(|e| [(e, "a"), (e, "x")]) {
        let stack = Stack::new().await;
        let mut txn = stack.cluster.plant(Debris::AsyncPrewritten, KEYS);
        let commit_ts = txn.commit([key]).unwrap();
        txn.prewrite_again([key]).unwrap();
        stack.end(ending).await;
        assert_eq!(txn.fate(), Fate::Committed(commit_ts), "{ending:?} {key}");
    }
}

/// A pessimistic orphan on `a`, which another transaction wrote after the orphan's start.
fn orphan_over_a_newer_record(cluster: &Cluster) -> Txn {
    let mut txn = cluster.begin(KEYS);
    cluster.put("a", "newer");
    txn.lock(KEYS).and_then(|()| txn.prewrite_all()).unwrap();
    txn
}

#[tokio::test(start_paused = true)]
async fn a_newer_record_alone_is_not_taken_for_a_commit() {
    for ending in ENDINGS {
        let stack = Stack::new().await;
        let txn = orphan_over_a_newer_record(&stack.cluster);
        stack.end(ending).await;
        assert_eq!((txn.fate(), stack.cluster.count(Rpc::MvccGetByKey)), (Fate::RolledBack, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_history_stops_only_a_lock_that_may_lie_on_its_commit() {
    let stack = Stack::new().await;
    let orphan = orphan_over_a_newer_record(&stack.cluster);
    let relocked = stack.cluster.plant(Debris::PrimaryRelocked, ["b"]);
    stack.cluster.inject(Fault::new(Effect::Hang).on(Rpc::MvccGetByKey));
    let failure = first_failure(&stack.force().await);
    assert!(failure.contains("key \"b\"") && failure.contains("own commit record"), "{failure}");
    assert_eq!((orphan.fate(), relocked.fate()), (Fate::RolledBack, Fate::Locked));
    assert_eq!(stack.cluster.count(Rpc::MvccGetByKey), 2);
}

#[tokio::test(start_paused = true)]
async fn the_cheap_read_is_paid_for_only_before_a_rollback() {
    for (debris, reads) in [
        (Debris::PrimaryCommitted, 0),
        (Debris::Pessimistic, 0),
        (Debris::Prewritten, 10),
        (Debris::PrimaryMissing, 2),
    ] {
        let stack = Stack::new().await;
        (0..10).for_each(|n| drop(stack.cluster.plant(debris, keys(n))));
        stack.end(Ending::Forced).await;
        let counts = [Rpc::BatchGet, Rpc::MvccGetByKey].map(|rpc| stack.cluster.count(rpc));
        assert_eq!(counts, [reads, 0], "{debris:?}");
    }
}
