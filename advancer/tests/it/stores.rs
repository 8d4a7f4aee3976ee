//! Stores come, go, restart and hang.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use advancer::{Backend, Cause, Config, Problem};
use gcutil::backup::{FlushStream, Polled, RegionCheckpoints};
use gcutil::{Region, Result, StoreId};
use lockresolver::Resolver;
use mockstore::{BackupFault, Cluster, Effect, Fault, Node, Rpc};

use crate::rig::*;

fn polls(rig: &Rig) -> [bool; 3] {
    [1, 2, 3].map(|store| rig.count_at(Node::Store(store), Rpc::GetLastFlushTsOfRegion) > 0)
}

async fn restart(rig: &Rig, store: u64) {
    rig.stop(Node::Store(store));
    rig.wait(secs(2)).await;
    rig.resume(Node::Store(store));
}

#[tokio::test(start_paused = true)]
async fn only_a_store_without_subscriptions_is_polled_and_only_until_its_upgrade() {
    let (rig, daemon) = Rig::running().await;
    rig.break_backup(2, BackupFault::NoSubscriptions);
    restart(&rig, 2).await;
    rig.wait(TICK * 3).await;
    rig.reset_counts();

    rig.wait(FLUSH * 4).await;
    rig.assert_caught_up();
    assert_eq!(polls(&rig), [false, true, false]);
    assert_eq!(rig.count_at(Node::Store(2), Rpc::SubscribeFlushEvent), 0);
    assert!(daemon.last().problems.is_empty());

    rig.heal_backup(2);
    restart(&rig, 2).await;
    rig.wait(TICK * 2).await;
    assert_eq!(rig.subscribers(2), 1);
}

#[tokio::test(start_paused = true)]
async fn polling_makes_up_for_dropped_events() {
    let (rig, _daemon) = Rig::running().await;
    let before = rig.now();

    rig.break_backup(3, BackupFault::DropsEvents);
    rig.wait(secs(240) + TICK * 2).await;

    assert!(rig.checkpoint() > before);
    assert_eq!(polls(&rig), [false, false, true]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_stays_silent_is_replaced() {
    let (rig, _daemon) = Rig::running().await;
    rig.reset_counts();

    rig.break_backup(3, BackupFault::DropsEvents);
    rig.wait(secs(11 * 60)).await;

    assert_eq!(rig.count(Rpc::SubscribeFlushEvent), 1);
    assert_eq!(rig.subscribers(3), 1);
}

#[tokio::test(start_paused = true)]
async fn broken_streams_are_opened_again() {
    let (rig, _daemon) = Rig::running().await;

    rig.drop_connections();
    rig.wait(FLUSH * 3).await;

    rig.assert_caught_up();
    assert_eq!([1, 2, 3].map(|store| rig.subscribers(store)), [1; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_down_is_named_and_never_skipped() {
    let (rig, daemon) = Rig::running().await;
    let before = rig.checkpoint();

    rig.stop(Node::Store(2));
    rig.wait(FLUSH * 4).await;
    assert!(rig.checkpoint().duration_since(before).is_zero());
    daemon.assert_reports("store 2 ");
    let slowest = daemon.slowest();
    assert_eq!(slowest.store, Some(StoreId(2)));
    assert!(matches!(slowest.cause, Cause::StoreFailed(_)), "{slowest}");

    rig.resume(Node::Store(2));
    rig.wait(FLUSH + TICK * 2).await;
    rig.assert_caught_up();
    assert!(daemon.last().problems.is_empty());
}

#[tokio::test(start_paused = true)]
async fn ticks_go_on_while_every_store_of_a_large_cluster_fails() {
    let rig = Rig::on(Cluster::builder().regions(10_000));
    (1..=3).for_each(|store| rig.stop(Node::Store(store)));
    let daemon = rig.spawn(Config::default()).await;

    rig.wait(FLUSH).await;

    let report = daemon.last();
    assert!(matches!(report.problems[..], [Problem::Store { .. }, _, _]), "{report:?}");
    assert!(daemon.reports().len() > 12);
    assert_eq!(rig.checkpoint(), rig.task().start_ts);
}

#[tokio::test(start_paused = true)]
async fn a_hung_store_and_a_flapping_one_delay_neither_ticks_nor_the_third() {
    let (rig, daemon) = Rig::running().await;
    rig.hang(Node::Store(1));
    let orphan = rig.orphan([rig.region_on(3)]);

    for _ in 0..10 {
        restart(&rig, 2).await;
        rig.wait(secs(38)).await;
        assert_eq!(rig.subscribers(2), 1);
    }

    assert_eq!(orphan.fate(), mockstore::Fate::RolledBack);
    assert!(daemon.reports().iter().all(|report| report.took.is_zero()));
    daemon.assert_reports("store 1 ");
    rig.resume(Node::Store(1));
    rig.wait(FLUSH + TICK * 2).await;
    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn a_store_is_followed_to_its_new_address() {
    let (rig, _daemon) = Rig::running().await;

    rig.readdress_store(2);
    rig.break_backup(2, BackupFault::DropsEvents);
    rig.orphan([rig.region_on(2)]);
    rig.wait(FLUSH * 4).await;

    assert_eq!((rig.lock_count(), rig.subscribers(2), polls(&rig)[1]), (0, 1, true));
    rig.heal_backup(2);
    rig.wait(FLUSH + TICK).await;
    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn progress_goes_on_as_stores_join_and_leave() {
    let (rig, daemon) = Rig::running().await;

    let added = rig.add_store();
    rig.move_leader(key(4, ""), added);
    rig.remove_store(1);
    rig.wait(FLUSH * 3).await;

    rig.assert_caught_up();
    assert_eq!((rig.subscribers(added), rig.subscribers(1)), (1, 0));
    assert!(daemon.last().problems.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_listing_that_takes_many_ticks_still_moves_the_checkpoint() {
    let rig = Rig::on(Cluster::builder().regions(3000));
    (1..=3).for_each(|store| rig.break_backup(store, BackupFault::NoSubscriptions));
    rig.inject(Fault::new(Effect::Fail).on(Rpc::ScanRegions).after(16).times(1));
    rig.inject(Fault::new(Effect::Delay(secs(2))).on(Rpc::ScanRegions));
    let daemon = rig.spawn(config(|config| config.tick_interval = secs(2))).await;

    rig.wait(secs(100)).await;
    rig.flush_all();
    rig.wait(secs(60)).await;

    assert!(rig.checkpoint() > rig.task().start_ts);
    // Only the one region that shows each confirming flush is polled twice.
    assert_eq!(daemon.total(|activity| activity.polled), 3000 + rig.count(Rpc::FlushNow));
    let passes = daemon.reports().into_iter().flat_map(|report| report.activity.poll_passes);
    assert!(passes.max() >= Some(secs(6)));
}

/// Panics in the first subscription.
struct Crashing(Arc<dyn RegionCheckpoints>, AtomicBool);

#[gcutil::async_trait]
impl RegionCheckpoints for Crashing {
    async fn poll(&self, store: StoreId, regions: &[Region]) -> Result<Vec<Polled>> {
        self.0.poll(store, regions).await
    }

    async fn subscribe(&self, store: StoreId) -> Result<FlushStream> {
        assert!(self.1.swap(true, Ordering::Relaxed), "this panic is part of the test");
        self.0.subscribe(store).await
    }

    async fn flush(&self, store: StoreId) -> Result<()> {
        self.0.flush(store).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_crashed_reader_is_replaced() {
    let rig = Rig::new();
    let host = rig.host();
    let client = rig.client(&host).await;
    let part = || Arc::new(client.clone());
    let crashing = Arc::new(Crashing(part(), AtomicBool::new(false)));
    let resolver = Arc::new(Resolver::new(client.clone()));
    let backend = Backend::from_parts(part(), part(), part(), part(), crashing, part(), resolver);
    let _daemon = Daemon::spawn(backend, Config::default(), host);

    rig.wait(secs(1)).await;
    assert_eq!(rig.subscribers(1), 0);
    rig.wait(TICK).await;

    assert_eq!(rig.subscribers(1), 1);
}

#[tokio::test(start_paused = true)]
async fn a_store_with_log_backup_switched_off_is_named_at_once() {
    let rig = Rig::new();
    rig.break_backup(2, BackupFault::SwitchedOff);
    let daemon = rig.spawn(Config::default()).await;

    rig.wait(TICK + secs(1)).await;

    daemon.assert_reports("store 2 has log backup switched off");
}
