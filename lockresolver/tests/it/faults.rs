//! The cluster changes, fails or lies in the middle of a sweep.

use std::num::NonZeroU32;
use std::time::Duration;

use mockstore::{Cluster, Debris, Effect, Fate, Fault, Node, RegionError, Rpc, Txn};
use tokio::time::Instant;

use crate::support::{ENDINGS, Ending, HOUR, KEYS, Stack, due_fate, first_failure, keys};

/// Two transactions in each of `[.., m)` and `[m, ..)`, with primaries elsewhere.
fn plant_on_both_sides(cluster: &Cluster) -> [Txn; 4] {
    ["b", "k", "n", "x"]
        .map(|key| cluster.plant(Debris::PrimaryCommitted, [&format!("z{key}"), key]))
}

fn assert_committed(txns: &[Txn]) {
    for txn in txns {
        assert_eq!(txn.fate(), due_fate(txn, Debris::PrimaryCommitted));
    }
}

#[tokio::test(start_paused = true)]
async fn a_merge_between_scan_and_resolve_loses_no_lock() {
    for ending in ENDINGS {
        // PD lists one region, so a single walk has to cross what is merged under it.
        let stack = Stack::on(Cluster::builder().splits(["z"])).await;
        let txns = plant_on_both_sides(&stack.cluster);
        let mut first_scan = true;
        stack.cluster.on_request(move |cluster, _, rpc| {
            if rpc == Rpc::ScanLock && std::mem::take(&mut first_scan) {
                assert!(cluster.split("m"));
            }
        });
        stack.cluster.on_scan_locks(|cluster, scan| {
            if scan.locks.first().is_some_and(|lock| lock.key() == "b".into()) {
                assert_eq!(scan.locks.len(), 2, "the scan sees the left half alone");
                assert!(cluster.merge("b"));
            }
        });
        stack.end(ending).await;
        assert_eq!(stack.cluster.region_count(), 2);
        assert_committed(&txns);
    }
}

#[tokio::test(start_paused = true)]
async fn a_split_between_scan_and_resolve_loses_no_lock() {
    for ending in ENDINGS {
        let stack = Stack::on(Cluster::builder().splits(["z"])).await;
        let txns = plant_on_both_sides(&stack.cluster);
        stack.cluster.on_scan_locks(|cluster, scan| {
            if scan.locks.len() == 4 {
                assert!(cluster.split("m"));
            }
        });
        stack.end(ending).await;
        assert_eq!(stack.cluster.region_count(), 3);
        assert_committed(&txns);
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_that_repeats_a_key_hides_nothing_after_it() {
    let mut stack = Stack::on(Cluster::builder().splits(["z"])).await;
    stack.options.walk.page_size = NonZeroU32::new(3).unwrap();
    let txns = plant_on_both_sides(&stack.cluster);
    stack.cluster.on_scan_locks(|_, scan| {
        if let Some(first) = scan.locks.first().cloned() {
            scan.locks.insert(0, first);
            scan.locks.truncate(3);
        }
    });
    assert_eq!(stack.end(Ending::Forced).await.locks(), 4);
    assert_committed(&txns);
}

#[tokio::test(start_paused = true)]
async fn a_locked_answer_hides_no_orphan() {
    for ending in ENDINGS {
        let stack = Stack::new().await;
        let orphan = stack.cluster.plant(Debris::Prewritten, KEYS);
        let (writer, started) = (stack.cluster.now(), Instant::now());
        // Force waits for the write to finish. Expired-only does not need it to.
        let lasts = if matches!(ending, Ending::Forced) { HOUR / 3600 } else { HOUR };
        stack.cluster.on_scan_locks(move |_, scan| {
            if scan.max_ts() >= writer && started.elapsed() < lasts {
                scan.answer_locked(scan.start().successor(), writer);
            }
        });
        stack.end(ending).await;
        assert_eq!(orphan.fate(), Fate::RolledBack);
        assert!(stack.cluster.count(Rpc::ScanLock) > 3);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lock_of_unknown_type_is_an_error_and_is_not_rolled_back() {
    let stack = Stack::new().await;
    let txn = stack.cluster.plant(Debris::Prewritten, ["a"]);
    stack
        .cluster
        .on_scan_locks(|_, scan| scan.locks.iter_mut().for_each(|l| l.set_type_number(77)));
    let sweep = stack.force().await;
    assert!(first_failure(&sweep).contains("77"), "{}", first_failure(&sweep));
    assert_eq!((sweep.swept(), txn.fate()), (None, Fate::Locked));
}

#[tokio::test(start_paused = true)]
async fn lost_requests_and_replies_change_no_outcome() {
    let writes =
        [Rpc::CheckTxnStatus, Rpc::CheckSecondaryLocks, Rpc::ResolveLock, Rpc::PessimisticRollback];
    let effects = [Effect::DropRequest, Effect::DropReply, Effect::Delay(HOUR / 60), Effect::Hang];
    for (rpc, effect) in writes.into_iter().flat_map(|rpc| effects.map(|effect| (rpc, effect))) {
        let stack = Stack::new().await;
        let planted: Vec<_> = (Debris::ALL.iter().copied().enumerate())
            .map(|(n, debris)| (stack.cluster.plant(debris, keys(n)), debris))
            .collect();
        let fault = stack.cluster.inject(Fault::new(effect).on(rpc).times(2));
        stack.end(Ending::Forced).await;
        tokio::time::sleep(HOUR).await;
        assert_eq!(fault.hits(), 2);
        for (txn, debris) in planted {
            assert_eq!(txn.fate(), due_fate(&txn, debris), "{rpc} {effect:?} {debris:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_page_with_region_changes_outlasts_any_one_budget() {
    let stack = Stack::new().await;
    (0..334).for_each(|n| drop(stack.cluster.plant(Debris::PrimaryCommitted, keys(n))));
    stack.cluster.inject(Fault::new(Effect::Delay(Duration::from_secs(8))).on(Rpc::CheckTxnStatus));
    let mut checks = 0;
    stack.cluster.on_request(move |cluster, _, rpc| {
        checks += usize::from(rpc == Rpc::CheckTxnStatus);
        if rpc == Rpc::CheckTxnStatus && checks % 100 == 0 {
            keys(checks / 2).iter().for_each(|key| _ = cluster.split(key));
        }
    });
    let started = Instant::now();
    assert_eq!(stack.end(Ending::Forced).await.committed(), 334);
    assert!(started.elapsed() > 2 * stack.options.walk.retry_budget);
}

#[tokio::test(start_paused = true)]
async fn a_primary_that_cannot_be_asked_is_never_taken_for_a_rollback() {
    for ending in ENDINGS {
        let stack = Stack::new().await;
        let txn = stack.cluster.plant(Debris::PrimaryCommitted, KEYS);
        let bystander = stack.cluster.plant(Debris::Prewritten, ["y"]);
        stack.cluster.drop_leader("a");

        let sweep = stack.try_end(ending).await;

        let failures: Vec<_> = sweep.failures.iter().map(|f| format!("{:#}", f.error)).collect();
        let named = format!("transaction {} on key \"h\"", txn.start_ts());
        assert!(failures[1].contains(&named) && failures[1].contains("leader"), "{failures:?}");
        assert_eq!((stack.cluster.lock_count(), bystander.fate()), (2, Fate::RolledBack));
        stack.cluster.heal();
        stack.end(ending).await;
        assert_committed(&[txn]);
    }
}

#[tokio::test(start_paused = true)]
async fn many_regions_share_one_wait_for_an_unreachable_primary() {
    let stack = Stack::on(Cluster::builder().regions(30)).await;
    let locked = (0..30).map(|n| mockstore::region_key(n).successor());
    let txn = stack.cluster.plant(Debris::PrimaryCommitted, locked);
    let store = stack.cluster.region(txn.primary()).leader.unwrap();
    let refusal = Effect::Refuse(RegionError::StaleCommand);
    stack.cluster.inject(Fault::new(refusal).on(Rpc::CheckTxnStatus).at(Node::Store(store)));
    let started = Instant::now();
    assert_eq!(stack.force().await.failures.len(), 29);
    assert!(started.elapsed() < HOUR / 12, "{:?}", started.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_lock_that_the_store_will_not_commit_is_named_and_kept_while_its_neighbours_end() {
    let stack = Stack::new().await;
    let neighbour = stack.cluster.plant(Debris::PrimaryCommitted, ["b", "y"]);
    // Its secondary demands a later commit than its primary has made.
    let mut stuck = stack.cluster.begin(["a", "x"]);
    stuck.prewrite(["a"]).unwrap();
    stuck.commit(["a"]).unwrap();
    stack.cluster.advance_clock(HOUR);
    stuck.lock(["x"]).unwrap();
    stuck.prewrite(["x"]).unwrap();

    let sweep = stack.force().await;

    let named = format!("transaction {} on key \"x\"", stuck.start_ts());
    assert!(first_failure(&sweep).contains(&named), "{}", first_failure(&sweep));
    assert_eq!((sweep.swept(), stuck.fate()), (None, Fate::Locked));
    assert_committed(&[neighbour]);
}

#[tokio::test(start_paused = true)]
async fn an_async_prewrite_that_arrives_after_the_sweep_commits_above_it() {
    let stack = Stack::new().await;
    let mut late = stack.cluster.begin(KEYS).async_commit();
    stack.cluster.advance_clock(HOUR);
    let safe_point = stack.force().await.swept().unwrap().safe_point();
    late.prewrite_all().unwrap();
    assert!(late.commit_ts().unwrap() >= safe_point);
}

#[tokio::test(start_paused = true)]
async fn a_primary_on_a_dead_store_is_not_held_against_the_store_that_was_scanned() {
    let stack = Stack::on(Cluster::builder().stores(2).regions(2000)).await;
    let in_region =
        |region, n: usize| [mockstore::region_key(region).as_bytes(), &n.to_be_bytes()].concat();
    // Store 1 leads the even regions, and store 2 the odd ones.
    for n in 0..900 {
        stack.cluster.plant(Debris::PrimaryCommitted, [in_region(1, n), in_region(2 * n, n)]);
    }
    let last = stack.cluster.plant(Debris::Prewritten, [in_region(1998, 0)]);
    stack.cluster.stop(Node::Store(2));
    let started = Instant::now();
    assert!(!stack.force().await.is_complete());
    assert_eq!(last.fate(), Fate::RolledBack);
    assert!(started.elapsed() < HOUR / 12, "{:?}", started.elapsed());
}
