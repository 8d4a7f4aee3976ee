//! Pins that cannot be cleared: each is named, hides no orphan, and is not scanned on every tick.

use gcutil::StoreId;
use janitor::{Cause, Config};
use mockstore::{Cluster, Debris, Rpc};
use tokio::time::sleep;

use crate::rig::{HOUR, MINUTE, Running, SECOND, assert_orphans_go, connect, key_in};

/// Returns how many scans ten minutes take, which are 120 ticks.
async fn scans_in_ten_minutes(cluster: &Cluster) -> u64 {
    cluster.reset_counts();
    sleep(MINUTE * 10).await;
    cluster.count(Rpc::ScanLock)
}

/// Orphans come and go in the pinned region 5 and on both sides of it, at every phase of a revisit.
async fn assert_nothing_is_hidden(cluster: &Cluster) {
    for _ in 0..20 {
        assert_orphans_go(cluster, &[0, 4, 5, 6, 9]).await;
    }
    sleep(MINUTE * 2).await;
}

#[tokio::test(start_paused = true)]
async fn a_live_transaction() {
    let cluster = Cluster::builder().regions(10).build();
    let janitor = Running::on(&cluster).await;
    let mut live = cluster.begin([key_in(5, "live")]).ttl(HOUR).leave(Debris::Prewritten);
    assert_nothing_is_hidden(&cluster).await;
    assert_eq!(scans_in_ten_minutes(&cluster).await, 30);

    let report = janitor.latest();
    let [pin] = &report.pins[..] else { panic!("{report:?}") };
    assert!(matches!(&pin.cause, Cause::LiveTransaction(txn) if txn.start_ts == live.start_ts()));
    assert_eq!(pin.region.id.0, cluster.region(live.primary()).id);
    assert_eq!(report.oldest_lock(), Some(live.start_ts()));

    live.commit_all().unwrap();
    sleep(MINUTE).await;
    assert!(janitor.latest().pins.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_lock_that_only_the_leader_remembers() {
    let cluster = Cluster::builder().regions(10).build();
    let janitor = Running::on(&cluster).await;
    cluster.plant_phantom_lock(key_in(5, "erased"), cluster.now());
    assert_nothing_is_hidden(&cluster).await;
    assert_eq!(scans_in_ten_minutes(&cluster).await, 30);

    let report = janitor.latest();
    assert!(matches!(&report.pins[..], [pin] if matches!(pin.cause, Cause::NoLock)), "{report:?}");
    assert_eq!(report.oldest_lock(), None);
}

#[tokio::test(start_paused = true)]
async fn a_follower_that_is_behind() {
    let cluster = Cluster::builder().regions(10).build();
    let janitor = Running::on(&cluster).await;
    cluster.move_leader(key_in(5, ""), 2);
    cluster.stall_follower(key_in(5, ""), 1, cluster.now());
    assert_nothing_is_hidden(&cluster).await;
    assert_eq!(scans_in_ten_minutes(&cluster).await, 0);

    let report = janitor.latest();
    let [pin] = &report.pins[..] else { panic!("{report:?}") };
    assert!(matches!(pin.cause, Cause::ReplicaBehind(StoreId(1))), "{pin:?}");
}

#[tokio::test(start_paused = true)]
async fn a_follower_that_only_trails_a_lock_which_has_gone_is_not_named() {
    for (regions, lifetime) in [(9, 23), (1, 23), (1, 27), (1, 31), (1, 37)] {
        let cluster = Cluster::builder().regions(10).build();
        let janitor = Running::on(&cluster).await;
        // Without it, the cluster would soon be healthy, and every pin forgotten.
        cluster.begin([key_in(9, "live")]).ttl(HOUR).leave(Debris::Prewritten);
        for turn in 0..20 {
            let txn = cluster.begin([key_in(turn % regions, "a")]).ttl(MINUTE);
            let mut txn = txn.leave(Debris::Prewritten);
            sleep(SECOND * lifetime).await;
            txn.commit_all().unwrap();
            let mut pins = janitor.latest().pins;
            pins.retain(|pin| matches!(pin.cause, Cause::ReplicaBehind(_)));
            assert!(pins.is_empty(), "locks of {lifetime} s in {regions} regions: {pins:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_behind_in_every_region() {
    let cluster = Cluster::builder().regions(900).build();
    let _janitor = Running::on(&cluster).await;
    (0..900).for_each(|region| cluster.stall_follower(key_in(region, ""), 1, cluster.now()));
    sleep(MINUTE).await;
    assert_orphans_go(&cluster, &[1, 2, 3, 897, 898, 899]).await;
    assert_eq!(cluster.count(Rpc::ScanLock), 6);
}

#[tokio::test(start_paused = true)]
async fn a_live_transaction_over_many_regions_costs_a_bounded_number_of_scans() {
    let cluster = Cluster::builder().regions(1200).build();
    let janitor = Running::on(&cluster).await;
    let keys = (0..1199).map(|region| key_in(region, "live"));
    cluster.begin(keys).ttl(HOUR).leave(Debris::Prewritten);
    // The orphan shows in the same tick, and comes last in key order.
    let orphan = cluster.plant(Debris::Prewritten, [key_in(1199, "a")]);
    while cluster.count(Rpc::ScanLock) == 0 {
        sleep(MINUTE / 12).await;
    }
    assert_eq!(janitor.cleared()[0].start_ts, orphan.start_ts());
    let report = janitor.latest();
    assert_eq!((report.pins.len(), report.scans), (1199, 257));
}

#[tokio::test(start_paused = true)]
async fn a_pinned_region_that_splits_or_merges_hides_nothing() {
    let cluster = Cluster::builder().regions(10).build();
    let _janitor = Running::on(&cluster).await;
    cluster.begin([key_in(5, "z")]).ttl(HOUR).leave(Debris::Prewritten);
    sleep(MINUTE).await;
    assert!(cluster.split(key_in(5, "x")));
    assert_orphans_go(&cluster, &[5]).await;
    assert!(cluster.merge(key_in(5, "z")));
    assert_orphans_go(&cluster, &[5, 6]).await;
}

#[tokio::test(start_paused = true)]
async fn a_survey_finds_the_oldest_pin_among_many_and_only_reads() {
    let cluster = Cluster::builder().regions(200).build();
    cluster.begin((0..199).map(|at| key_in(at, "a"))).aged(MINUTE).leave(Debris::Prewritten);
    let oldest = cluster.begin([key_in(199, "a")]).aged(HOUR).leave(Debris::Prewritten);
    let report = janitor::survey(connect(&cluster).await, &Config::default()).await.unwrap();
    assert_eq!((report.pins.len(), report.pins[0].resolved_ts), (32, oldest.start_ts()));
    assert_eq!((cluster.count(Rpc::ScanLock), cluster.lock_count()), (0, 200));
}
