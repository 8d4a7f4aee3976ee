//! The stored checkpoint is the lowest flushed timestamp of the task's keys.

use advancer::{Cause, Config, Mode};
use gcutil::{KeyRange, StoreId};
use mockstore::{BackupFault, Cluster, Node, Rpc};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn subscriptions_alone_bring_each_flush_to_etcd_within_a_tick() {
    let (rig, daemon) = Rig::running().await;

    for _ in 0..3 {
        let before = rig.now();
        rig.flush_all();
        let flushed = rig.flushed_ts(&KeyRange::all());
        rig.wait(TICK).await;

        assert!(rig.checkpoint() > before);
        assert_eq!(rig.checkpoint(), flushed);
        assert_eq!(
            rig.etcd().get(CHECKPOINT_KEY).unwrap(),
            rig.checkpoint().get().to_be_bytes()[..]
        );
        assert_eq!(daemon.last().task.unwrap().checkpoint, Some(rig.checkpoint()));
        let mut messages = daemon.last().activity.flush_messages;
        messages.sort();
        assert_eq!(messages, [1, 1, 2, 2, 3, 3].map(|store| (StoreId(store), REGIONS / 3)));
    }
    assert_eq!(rig.count(Rpc::GetLastFlushTsOfRegion), 0);
    assert!(daemon.problems().is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_checkpoint_waits_until_every_store_has_flushed() {
    let (rig, daemon) = Rig::running().await;
    let before = rig.now();

    rig.flush(1);
    rig.flush(3);
    rig.wait(TICK).await;
    assert!(rig.checkpoint() < before);
    let slowest = daemon.slowest();
    assert_eq!(slowest.store, Some(StoreId(2)));
    assert!(matches!(slowest.cause, Cause::AwaitingFlush));

    rig.flush(2);
    rig.wait(TICK).await;
    assert!(rig.checkpoint() > before);
}

#[tokio::test(start_paused = true)]
async fn regions_outside_the_task_do_not_hold_it_back() {
    let rig = Rig::without_task(Cluster::builder().splits(["c", "m", "t"]));
    rig.etcd().start_backup(TASK, rig.now(), [("c", "f"), ("t", "z")]);
    let (rig, _daemon) = rig.with_owner(Config::default()).await;

    rig.split("f");
    for outside in ["a", "f", "m"] {
        rig.drop_leader(outside);
    }
    rig.wait(FLUSH * 4).await;

    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn splits_merges_and_new_leaders_neither_stop_it_nor_cause_scans() {
    let (rig, _daemon) = Rig::running().await;

    for step in 0..20 {
        rig.split(key(step, "half"));
        rig.merge(key(30 + step, ""));
        rig.move_leader(key(step, ""), step as u64 % 3 + 1);
        rig.wait(secs(40)).await;
    }
    rig.wait(FLUSH + TICK).await;

    rig.assert_caught_up();
    assert_eq!(rig.count(Rpc::ScanLock), 0);
}

#[tokio::test(start_paused = true)]
async fn a_region_that_its_former_leader_reports_is_neither_scanned_nor_called_stuck() {
    let (rig, daemon) = Rig::running().await;
    let moved = rig.region_on(1);
    rig.move_leader(key(moved, ""), 2);
    rig.wait(TICK * 4).await;

    rig.flush(1);
    rig.wait(TICK * 3).await;

    // Four flushes, and one to confirm each.
    assert_eq!(daemon.total(|it| it.flush_messages.len() as u64), 8);
    assert_eq!((rig.count(Rpc::ScanLock), rig.count(Rpc::FlushNow)), (0, 4));
    let mut causes = daemon.reports().into_iter().filter_map(|it| Some(it.task?.slowest?.cause));
    assert!(causes.all(|cause| matches!(cause, Cause::AwaitingFlush)));
}

#[tokio::test(start_paused = true)]
async fn a_table_that_is_sent_again_for_another_subscriber_brings_no_scan() {
    let rig = Rig::on(Cluster::builder().regions(3));
    let (rig, daemon) = rig.with_owner(Config::default()).await;
    rig.wait(TICK * 4).await;

    let _observer = rig.spawn(mode(Mode::Observe)).await;
    rig.wait(TICK * 3).await;

    assert_eq!(daemon.total(|it| it.flush_messages.len() as u64), 9);
    assert_eq!(rig.count(Rpc::ScanLock), 0);
}

#[tokio::test(start_paused = true)]
async fn a_region_bound_that_does_not_decode_leaves_no_gap() {
    let rig = Rig::new();
    rig.split_encoded(key(7, "raw"));
    let (rig, _daemon) = rig.with_owner(Config::default()).await;

    rig.wait(FLUSH * 2).await;

    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn polling_covers_task_ranges_wherever_their_bounds_fall() {
    let inside_one_region = (key(5, "a"), key(5, "b"));
    let on_borders = (key(10, ""), key(12, ""));
    let across_pages = (key(100, "x"), key(2900, "x"));
    let from_the_first_key = (Vec::new(), key(2, ""));
    let into_the_last_region = (key(2998, ""), b"z".to_vec());
    let ranges =
        [inside_one_region, on_borders, across_pages, from_the_first_key, into_the_last_region];
    let rig = Rig::without_task(Cluster::builder().regions(3000));
    rig.etcd().start_backup(TASK, rig.now(), ranges);
    (1..=3).for_each(|store| rig.break_backup(store, BackupFault::NoSubscriptions));
    let daemon = rig.spawn(Config::default()).await;

    rig.wait(secs(1)).await;
    rig.flush_all();
    rig.wait(secs(140)).await;

    assert!(rig.checkpoint() > rig.task().start_ts);
    let batches = daemon.reports().into_iter().flat_map(|report| report.activity.poll_batches);
    assert!(batches.max() <= Some(1024));
    let polled_at_once = daemon.reports().iter().map(|report| report.activity.polled).max();
    // One region of each store is polled again, to see the flush that confirms them all.
    assert_eq!(polled_at_once, Some(1 + 2 + 2801 + 2 + 2 + 3));
}

#[tokio::test(start_paused = true)]
async fn tiflash_is_never_asked() {
    let rig = Rig::new();
    let tiflash = Node::Store(rig.add_tiflash());
    let (rig, daemon) = rig.with_owner(Config::default()).await;

    assert_eq!(rig.count_at(tiflash, Rpc::SubscribeFlushEvent), 0);
    assert!(daemon.problems().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_tick_between_flushes_makes_the_same_calls_on_a_cluster_of_any_size() {
    let mut calls = Vec::new();
    for regions in [REGIONS, 100 * REGIONS] {
        let rig = Rig::on(Cluster::builder().regions(regions));
        let (rig, _daemon) = rig.with_owner(Config::default()).await;
        rig.reset_counts();
        rig.wait(TICK * 10).await;
        calls.push(rig.counts());
    }

    assert_eq!(calls[0], calls[1]);
    assert_eq!(calls[0][&Rpc::GetAllStores], 10);
}
