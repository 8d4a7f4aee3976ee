use std::time::Duration;

use gcutil::mock::MockLockResolver;
use gcutil::{
    ErrorKind, Key, KeyRange, Lock, Page, Policy, Resolution, Result, Tally, WalkOptions,
    resolve_locks_for_range,
};
use proptest::prelude::*;
use tokio::time::{Instant, timeout};

use crate::support::{Table, count, error, expired_only, force, lock, range, region, shared, ts};

async fn walk(resolver: &dyn gcutil::LockResolver, policy: Policy, page: u32) -> Result<Tally> {
    let mut options = WalkOptions::default();
    options.page_size = count(page);
    resolve_locks_for_range(resolver, &KeyRange::all(), policy, &options).await
}

fn four_locks() -> [Lock; 4] {
    [lock("b", 1), lock("c", 2), lock("n", 3), lock("o", 4)]
}

#[tokio::test(start_paused = true)]
async fn a_clean_range_costs_one_scan_per_region() {
    let table = Table::new(&["g", "m"], []);
    let tally = walk(&table, force(100), 4).await.unwrap();
    let scanned: Vec<_> = table.state().scans.iter().map(|(range, _)| range.clone()).collect();
    assert_eq!(scanned, [range("", ""), range("g", ""), range("m", "")]);
    assert_eq!((tally.regions(), tally.locks()), (3, 0));
}

#[tokio::test(start_paused = true)]
async fn locks_outside_the_range_stay() {
    let table = Table::new(&["m"], four_locks());
    resolve_locks_for_range(&table, &range("c", "o"), force(100), &WalkOptions::default())
        .await
        .unwrap();
    assert_eq!(table.state().locks, [lock("b", 1), lock("o", 4)]);
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_starts_at_the_safe_point_is_spared() {
    let table = Table::new(&[], [lock("a", 99), lock("b", 100), lock("c", 101)]);
    walk(&table, force(100), 4).await.unwrap();
    assert_eq!(table.state().locks, [lock("b", 100), lock("c", 101)]);
}

#[tokio::test(start_paused = true)]
async fn a_safe_point_of_zero_scans_nothing() {
    let table = Table::new(&[], [lock("a", 0)]);
    walk(&table, force(0), 4).await.unwrap();
    assert_eq!(table.state().scans, []);
}

#[tokio::test(start_paused = true)]
async fn an_expired_only_bound_never_passes_now() {
    let table = Table::new(&[], []);
    walk(&table, Policy::expired(ts(900), ts(100)), 4).await.unwrap();
    assert_eq!(table.state().scans[0].1, ts(100));
}

#[tokio::test(start_paused = true)]
async fn a_merge_between_scan_and_resolve_loses_no_lock() {
    let table = Table::new(&["m", "z"], four_locks());
    table.state().resplits.push_back(vec!["z".into()]);
    assert_eq!(walk(&table, force(100), 4).await.unwrap().rolled_back(), 4);
    assert_eq!(table.state().locks, []);
}

#[tokio::test(start_paused = true)]
async fn a_split_between_scan_and_resolve_causes_one_rescan() {
    let table = Table::new(&[], four_locks());
    table.state().resplits.push_back(vec!["m".into()]);
    let tally = walk(&table, force(100), 8).await.unwrap();
    assert_eq!(table.state().locks, []);
    assert_eq!((table.state().scans.len(), tally.locks(), tally.regions()), (3, 4, 2));
}

#[tokio::test(start_paused = true)]
async fn regions_of_any_size_are_cleared_in_pages() {
    for size in [3, 4, 5, 200] {
        let table = Table::new(&[], (0..size).map(|n| lock(&format!("{n:03}"), n + 1)));
        let tally = walk(&table, force(1000), 4).await.unwrap();
        assert_eq!((tally.locks(), tally.regions()), (size, 1));
        assert_eq!(table.state().scans.len() as u64, size / 4 + 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_page_that_ends_the_range_counts_its_region() {
    let table = Table::new(&[], [lock("a", 1)]);
    let mut options = WalkOptions::default();
    options.page_size = count(1);
    let only_a = KeyRange::single("a".into());
    let tally = resolve_locks_for_range(&table, &only_a, force(9), &options).await.unwrap();
    assert_eq!((tally.regions(), table.state().scans.len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn full_pages_of_live_locks_do_not_spin() {
    let table = Table::new(&[], four_locks());
    assert_eq!(walk(&table, expired_only(100), 1).await.unwrap().alive().count(), 4);
    assert_eq!(table.state().scans.len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_page_cut_among_shared_holders_meets_each_once() {
    let mut locks = vec![lock("a", 1)];
    locks.extend((10..16).map(|start_ts| shared("s", start_ts)));
    locks.push(lock("z", 2));
    for policy in [force(100), expired_only(100)] {
        let table = Table::new(&[], locks.clone());
        walk(&table, policy, 4).await.unwrap();
        assert_eq!(table.state().handed_over, locks);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_with_more_holders_than_any_page_is_an_error_and_not_skipped() {
    let table = Table::new(&[], (1..=16_384).map(|start_ts| shared("s", start_ts)));
    let failure = walk(&table, expired_only(20_000), u32::MAX).await.unwrap_err();
    assert_eq!((failure.kind(), table.state().scans.len()), (ErrorKind::Refused, 1));
}

#[tokio::test(start_paused = true)]
async fn force_waits_out_a_write_in_flight_at_the_same_bound() {
    let table = Table::new(&[], [lock("a", 70)]);
    let mut refusals = 0..5;
    table.fail_scans(move |_, _| refusals.next().map(|_| ErrorKind::locked(ts(50))));
    let tally = walk(&table, force(100), 4).await.unwrap();
    assert_eq!((tally.rolled_back(), tally.unseen_from()), (1, None));
}

#[tokio::test(start_paused = true)]
async fn force_never_reads_locked_as_no_locks() {
    let table = Table::new(&[], []);
    table.fail_scans(|_, max_ts| (max_ts >= ts(50)).then_some(ErrorKind::locked(ts(50))));
    let failure = walk(&table, force(100), 4).await.unwrap_err();
    assert_eq!(failure.kind(), ErrorKind::locked(ts(50)));
}

#[tokio::test(start_paused = true)]
async fn expired_only_scans_below_a_lasting_write_in_that_region_alone() {
    let table = Table::new(&["m"], [lock("a", 100), lock("n", 600)]);
    table.fail_scans(|region, max_ts| {
        let is_hidden = region.range.start() == &Key::MIN && max_ts >= ts(500);
        is_hidden.then_some(ErrorKind::locked(ts(500)))
    });
    let tally = walk(&table, expired_only(1000), 4).await.unwrap();
    assert_eq!((tally.alive().count(), tally.unseen_from()), (2, Some(ts(500))));
    let bounds: Vec<_> = table.state().scans.iter().map(|(_, bound)| bound.get()).collect();
    assert_eq!(bounds, [999, 999, 999, 499, 999]);
}

fn always_one_lock() -> MockLockResolver {
    let mut resolver = MockLockResolver::new();
    resolver.expect_scan_locks().returning(|range, max_ts, limit| {
        Page::new(range, max_ts, limit, region("", ""), vec![lock("a", 1)])
    });
    resolver
}

#[tokio::test(start_paused = true)]
async fn a_resolver_error_ends_the_walk() {
    let mut resolver = always_one_lock();
    resolver.expect_resolve_locks().once().returning(|_, _, _| Err(error(ErrorKind::Protocol)));
    assert_eq!(walk(&resolver, force(100), 4).await.unwrap_err().kind(), ErrorKind::Protocol);
}

#[tokio::test(start_paused = true)]
async fn a_region_that_never_settles_spends_the_budget() {
    let mut resolver = always_one_lock();
    resolver.expect_resolve_locks().returning(|_, _, _| Ok(Resolution::RegionChanged));
    let started = Instant::now();
    let failure = walk(&resolver, force(100), 4).await.unwrap_err();
    assert_eq!(format!("{failure:#}"), "gave up after 60s: region 1 keeps changing");
    assert_eq!(started.elapsed().as_secs(), 60);
}

#[tokio::test(start_paused = true)]
async fn a_page_of_some_other_region_is_refused() {
    let mut resolver = MockLockResolver::new();
    resolver.expect_scan_locks().once().returning(|_, max_ts, limit| {
        Page::new(&range("m", ""), max_ts, limit, region("m", ""), vec![])
    });
    assert_eq!(walk(&resolver, force(100), 4).await.unwrap_err().kind(), ErrorKind::Protocol);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_walk_sends_nothing_more() {
    let table = Table::with_regions(100, 1);
    timeout(Duration::from_millis(10), walk(&table, force(100), 4)).await.unwrap_err();
    let scans = table.state().scans.len();
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert!(scans < 100);
    assert_eq!(table.state().scans.len(), scans);
}

fn splits() -> impl Strategy<Value = Vec<Key>> {
    prop::collection::btree_set("[a-h]", 0..6)
        .prop_map(|splits| splits.into_iter().map(Key::from).collect())
}

proptest! {
    #[test]
    fn every_lock_is_handed_over_once_however_regions_change(
        holders in prop::collection::btree_map("[a-h]{1,2}", 1..7u64, 0..20),
        first in splits(),
        later in prop::collection::vec_deque(splits(), 0..8),
        page in 1..6u32,
        is_forced: bool,
    ) {
        let locks: Vec<_> = holders.iter().flat_map(|(key, &holders)| {
            (1..=holders).map(move |n| if holders > 3 { shared(key, n) } else { lock(key, n) })
                .take(if holders > 3 { usize::MAX } else { 1 })
        }).collect();
        let table = Table::new(&[], locks.clone());
        table.state().splits = first;
        table.state().resplits = later;
        let policy = if is_forced { force(100) } else { expired_only(100) };
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(walk(&table, policy, page)).unwrap();
        prop_assert_eq!(&table.state().handed_over, &locks);
    }
}
