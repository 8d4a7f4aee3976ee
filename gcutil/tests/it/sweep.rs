use std::num::NonZeroU32;
use std::sync::Arc;

use gcutil::mock::MockRegionLocator;
use gcutil::{
    ErrorKind, KeyRange, RangeSet, Region, RegionId, StoreId, SweepOptions, Sweeper, Swept,
};
use tokio::time::Instant;

use crate::support::{LATENCY, Table, error, expired_only, force, lock, range, region, ts};

fn sweeper(table: &Table) -> Sweeper {
    with_options(table, SweepOptions::default())
}

fn with_options(table: &Table, options: SweepOptions) -> Sweeper {
    Sweeper::new(Arc::new(table.clone()), Arc::new(table.clone()), options)
}

fn listing(table: &Table, regions: gcutil::Result<Vec<Region>>) -> Sweeper {
    let mut locator = MockRegionLocator::new();
    locator.expect_scan_regions().return_const(regions);
    Sweeper::new(Arc::new(table.clone()), Arc::new(locator), SweepOptions::default())
}

fn scans_from(table: &Table, start: &str) -> usize {
    table.state().scans.iter().filter(|(range, _)| range.start() == &start.into()).count()
}

#[tokio::test(start_paused = true)]
async fn a_large_cluster_is_scanned_once_with_every_store_busy_and_listing_close_ahead() {
    let table = Table::with_regions(12_000, 3);
    let options = SweepOptions::default();
    let progress = options.progress.clone();
    let started = Instant::now();
    let sweep = with_options(&table, options).sweep(KeyRange::all(), force(100)).await;

    assert_eq!(sweep.swept().map(Swept::safe_point), Some(ts(100)));
    assert_eq!((sweep.tally.regions(), progress.regions()), (12_000, 12_000));
    assert_eq!(started.elapsed(), LATENCY * (12_000 / 3 / 32));
    let state = table.state();
    assert_eq!((state.scans.len(), state.most_in_flight), (12_000, 32));
    assert!((4096..6000).contains(&state.furthest_listing_lead), "{}", state.furthest_listing_lead);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_outruns_a_slow_listing_takes_up_work_again() {
    let table = Table::with_regions(2000, 1);
    table.state().listing_latency = Some(1000 * LATENCY);
    assert!(sweeper(&table).sweep(KeyRange::all(), force(100)).await.is_complete());
}

#[tokio::test(start_paused = true)]
async fn a_distant_pd_is_asked_for_long_listings() {
    let table = Table::with_regions(10 * 1024, 3);
    table.state().listing_latency = Some(100 * LATENCY);
    let started = Instant::now();
    assert!(sweeper(&table).sweep(KeyRange::all(), force(100)).await.is_complete());
    assert_eq!(started.elapsed().as_millis() / (100 * LATENCY).as_millis(), 10);
}

#[tokio::test(start_paused = true)]
async fn progress_counts_the_current_sweep_alone() {
    let table = Table::new(&[], [lock("a", 1), lock("b", 2)]);
    let options = SweepOptions::default();
    let progress = options.progress.clone();
    let sweeper = with_options(&table, options);
    assert!(sweeper.sweep(KeyRange::all(), force(100)).await.is_complete());
    assert_eq!(progress.locks(), 2);
    assert!(sweeper.sweep(RangeSet::default(), force(100)).await.is_complete());
    assert_eq!((progress.regions(), progress.locks()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn only_a_forced_sweep_of_everything_is_proof() {
    let sweeper = sweeper(&Table::with_regions(3, 1));
    for (range, policy) in [(range("a", ""), force(100)), (KeyRange::all(), expired_only(100))] {
        let sweep = sweeper.sweep(range, policy).await;
        assert!(sweep.is_complete());
        assert_eq!(sweep.swept(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn scattered_ranges_are_scanned_and_nothing_between_them() {
    let table = Table::with_regions(100, 1);
    let ranges = RangeSet::from_iter([range("0000105", "000012"), range("000050", "0000505")]);
    assert!(sweeper(&table).sweep(ranges.clone(), expired_only(100)).await.is_complete());
    let scans = &table.state().scans;
    assert_eq!(scans.len(), 3);
    assert_eq!(scans.iter().map(|(range, _)| range.clone()).collect::<RangeSet>(), ranges);
}

#[tokio::test(start_paused = true)]
async fn a_passing_fault_repeats_only_its_own_range() {
    let table = Table::with_regions(10, 1);
    let mut faults = 0..2;
    table.fail_scans(move |region, _| {
        (region.id == RegionId(4) && faults.next().is_some()).then_some(ErrorKind::Unavailable)
    });
    let sweep = sweeper(&table).sweep(KeyRange::all(), force(100)).await;
    assert!(sweep.swept().is_some() && sweep.failures.is_empty());
    assert_eq!(scans_from(&table, "000004"), 3);
    assert_eq!(table.state().scans.len(), 12);
}

#[tokio::test(start_paused = true)]
async fn a_region_that_fails_for_good_is_named_and_the_others_are_cleaned() {
    for (kind, attempts) in [(ErrorKind::Unavailable, 3), (ErrorKind::Protocol, 1)] {
        let table = Table::new(&["g", "m"], [lock("a", 1), lock("h", 2), lock("n", 3)]);
        table.fail_scans(move |region, _| (region.id == RegionId(1)).then_some(kind));
        let sweep = sweeper(&table).sweep(KeyRange::all(), force(100)).await;

        assert_eq!((sweep.swept(), sweep.is_complete()), (None, false));
        assert_eq!(sweep.unfinished, range("g", "m").into());
        let failures: Vec<_> =
            sweep.failures.iter().map(|f| format!("{:#}", f.to_error())).collect();
        assert_eq!(failures, [r#"cannot sweep ["g", "m") in region 1: injected"#]);
        assert_eq!(table.state().locks, [lock("h", 2)]);
        assert_eq!(scans_from(&table, "g"), attempts);
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_down_is_given_up_early_and_the_others_are_swept() {
    let table = Table::with_regions(15_000, 2);
    table.fail_scans(|region, _| {
        (region.leader == Some(StoreId(0))).then_some(ErrorKind::Unavailable)
    });
    let sweep = sweeper(&table).sweep(KeyRange::all(), force(100)).await;
    assert_eq!((sweep.tally.regions(), sweep.unfinished.iter().len()), (7500, 7500));
    // The first wave fails, and so do the walks that took its places.
    assert_eq!((table.state().scans.len(), sweep.failures.len()), (7500 + 63, 63));
}

#[tokio::test(start_paused = true)]
async fn scattered_failures_do_not_close_a_store_and_only_the_first_are_listed() {
    let table = Table::with_regions(400, 1);
    table.fail_scans(|region, _| (region.id.0 % 2 == 0).then_some(ErrorKind::Unavailable));
    let mut options = SweepOptions::default();
    options.store_concurrency = NonZeroU32::MIN;
    let sweep = with_options(&table, options).sweep(KeyRange::all(), force(100)).await;
    assert_eq!((sweep.tally.regions(), sweep.failures.len()), (200, 64));
    assert_eq!(table.state().scans.len(), 400);
}

#[tokio::test(start_paused = true)]
async fn a_hole_or_an_overlap_in_the_listing_is_still_scanned() {
    let table = Table::new(&["g", "m"], [lock("a", 1), lock("h", 2), lock("n", 3)]);
    let listed = vec![region("", "g"), region("b", "c"), region("m", ""), region("x", "")];
    let sweep = listing(&table, Ok(listed)).sweep(KeyRange::all(), force(100)).await;
    assert!(sweep.swept().is_some());
    assert_eq!(table.state().locks, []);
}

#[tokio::test(start_paused = true)]
async fn keys_that_cannot_be_listed_never_count_as_swept() {
    let stops_short = Ok(vec![region("", "m")]);
    for (listed, left) in [(stops_short, "m"), (Err(error(ErrorKind::Unavailable)), "")] {
        let sweep = listing(&Table::new(&["m"], []), listed).sweep(KeyRange::all(), force(9)).await;
        assert_eq!((sweep.swept(), &sweep.unfinished), (None, &range(left, "").into()));
        assert!(sweep.failures[0].to_error().to_string().starts_with("cannot list the regions"));
    }
}
