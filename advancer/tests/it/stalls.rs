//! Stalls that no resolving can cure are explained, and bring no storm of scans.

use advancer::{Cause, Config};
use gcutil::StoreId;
use mockstore::{BackupFault, Cluster, Effect, Fate, Fault, Node, Rpc};

use crate::rig::*;

const MANY_REGIONS: usize = 900;

async fn large_cluster() -> (Rig, Daemon) {
    Rig::on(Cluster::builder().regions(MANY_REGIONS)).with_owner(Config::default()).await
}

#[tokio::test(start_paused = true)]
async fn a_store_whose_flushes_fail_is_scanned_a_few_regions_at_a_time() {
    let (rig, daemon) = large_cluster().await;

    rig.break_backup(2, BackupFault::FlushesFail);
    rig.wait(secs(20 * 60)).await;

    let slowest = daemon.slowest();
    assert_eq!(slowest.store, Some(StoreId(2)));
    assert!(matches!(slowest.cause, Cause::NoLock), "{slowest}");
    assert!((1..=20).contains(&rig.count(Rpc::ScanLock)), "{}", rig.count(Rpc::ScanLock));
    // One before it failed, and one for each subscription that replaces a silent one.
    assert_eq!(rig.count_at(Node::Store(2), Rpc::FlushNow), 1 + 2);
}

#[tokio::test(start_paused = true)]
async fn a_busy_store_whose_flushes_fail_is_not_scanned_in_each_of_its_busy_regions() {
    let (rig, daemon) = large_cluster().await;
    // Each of these leaves its region with a checkpoint that no other has.
    let writers = Vec::from_iter((0..MANY_REGIONS).map(|region| rig.orphan([region])));
    rig.flush_all();
    for mut txn in writers {
        txn.commit_all().unwrap();
    }

    rig.break_backup(2, BackupFault::FlushesFail);
    rig.wait(secs(20 * 60)).await;

    assert!(matches!(daemon.slowest().cause, Cause::NoLock));
    assert!((1..=64).contains(&rig.count(Rpc::ScanLock)), "{}", rig.count(Rpc::ScanLock));

    let orphan = rig.orphan([rig.region_on(2)]);
    rig.wait(TICK).await;
    rig.heal_backup(2);
    rig.wait(TICK * 3).await;
    assert_eq!(orphan.fate(), Fate::RolledBack, "a store that has healed is scanned again");
}

#[tokio::test(start_paused = true)]
async fn many_scans_that_hang_on_one_store_keep_another_waiting_for_one_round() {
    let (rig, _daemon) = large_cluster().await;
    rig.inject(Fault::new(Effect::Hang).on(Rpc::ScanLock).at(Node::Store(1)));
    let on_store_1 = |&region: &usize| rig.region(key(region, "")).leader == Some(1);
    (0..MANY_REGIONS).filter(on_store_1).for_each(|region| drop(rig.orphan([region])));
    let youngest = rig.orphan([rig.region_on(2)]);
    rig.wait(TICK).await;
    rig.flush_all();

    rig.wait(TICK * 4).await;

    assert_eq!(youngest.fate(), Fate::RolledBack);
}

#[tokio::test(start_paused = true)]
async fn a_longer_flush_period_brings_no_poll_and_no_scan_once_the_threshold_is_above_it() {
    let rig = Rig::on(Cluster::builder().regions(REGIONS).flush_interval(secs(10 * 60)));
    let config = config(|config| config.try_advance_threshold = secs(10 * 60));
    let (rig, _daemon) = rig.with_owner(config).await;

    rig.wait(HOUR).await;

    assert!(rig.lag() < secs(10 * 60));
    assert_eq!((rig.count(Rpc::GetLastFlushTsOfRegion), rig.count(Rpc::ScanLock)), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_store_that_denies_knowing_its_regions_is_named_and_not_scanned() {
    let (rig, daemon) = Rig::running().await;
    let before = rig.now();

    rig.break_backup(2, BackupFault::ForgetsRegions);
    rig.break_backup(2, BackupFault::DropsEvents);
    rig.wait(secs(20 * 60)).await;

    let slowest = daemon.slowest();
    assert_eq!(slowest.store, Some(StoreId(2)));
    assert!(matches!(slowest.cause, Cause::NotServed), "{slowest}");
    assert_eq!(daemon.last().activity.not_leader, REGIONS as u64 / 3);
    assert!(rig.checkpoint() < before);
    assert_eq!(rig.count(Rpc::ScanLock), 0);
}

#[tokio::test(start_paused = true)]
async fn a_leaderless_region_is_named_and_not_scanned() {
    let (rig, daemon) = Rig::running().await;
    let before = rig.now();

    rig.drop_leader(key(7, ""));
    rig.wait(FLUSH * 4).await;

    let id = rig.region(key(7, "")).id;
    assert_eq!(daemon.slowest().to_string(), format!("region {id} has no leader"));
    assert!(rig.checkpoint() < before);
    assert_eq!(rig.count(Rpc::ScanLock), 0);
}

#[tokio::test(start_paused = true)]
async fn a_live_transaction_over_many_regions_is_watched_through_a_few_and_cleared_in_all() {
    let (rig, _daemon) = large_cluster().await;
    let mut txn = rig.orphan(0..300);

    rig.heartbeat(&mut txn, secs(300)).await;
    let while_alive = rig.count(Rpc::ScanLock);
    assert!((1..=60).contains(&while_alive), "{while_alive}");

    rig.wait(secs(10) + TICK * 3).await;
    assert_eq!(txn.fate(), Fate::RolledBack);
    assert!(rig.count(Rpc::ScanLock) <= while_alive + 304);
    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn a_stall_without_locks_does_not_keep_an_orphan_elsewhere_waiting() {
    let (rig, _daemon) = Rig::running().await;
    rig.break_backup(2, BackupFault::FlushesFail);
    rig.wait(FLUSH * 3).await;

    let orphan = rig.orphan([rig.region_on(1)]);
    rig.wait(TICK).await;
    rig.flush(1);
    rig.wait(TICK).await;

    assert_eq!(orphan.fate(), Fate::RolledBack);
}
