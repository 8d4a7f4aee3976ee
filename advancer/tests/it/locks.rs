//! Locks that pin the checkpoint are cleared soon, cheaply, and only once expired.

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};

use advancer::{Cause, Config};
use gcutil::{KeyRange, LockResolver, RegionId, StoreId};
use lockresolver::Resolver;
use mockstore::{Cluster, Debris, Effect, Fate, Fault, Node, Rpc};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn an_orphan_is_cleared_by_one_scan_after_the_first_flush_that_shows_it() {
    let (rig, daemon) = Rig::running().await;
    let orphan = rig.orphan([7]);
    rig.wait(TICK * 2).await;
    let flushed_at = rig.now();

    rig.flush_all();
    rig.wait(TICK).await;
    assert_eq!(orphan.fate(), Fate::RolledBack);
    assert_eq!(rig.hold(HOLD), Some(orphan.start_ts().prev()));

    rig.wait(TICK).await;
    assert!(rig.checkpoint() > flushed_at);
    assert!(rig.hold(HOLD) >= Some(flushed_at));
    rig.wait(HOUR).await;
    // Each store's 26 flushes are confirmed, and so is the one early flush.
    let flushes = 3 * 26 + 2;
    assert_eq!((rig.count(Rpc::ScanLock), rig.count(Rpc::FlushNow)), (1, flushes));
    assert_eq!(daemon.total(|activity| activity.rolled_back), 1);
    assert_eq!(daemon.total(|activity| activity.flushes), flushes);
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_orphan_ends_as_its_transaction_must() {
    let (rig, _daemon) = Rig::running().await;
    let planted = Vec::from_iter(Debris::ALL.iter().map(|&debris| {
        let suffix = format!("{debris:?}");
        (debris, rig.plant(debris, [1, 2, 3].map(|region| key(region, &suffix))))
    }));

    rig.wait(FLUSH * 3).await;

    rig.assert_caught_up();
    assert_eq!(rig.lock_count(), 0);
    for (debris, txn) in planted {
        assert_eq!(matches!(txn.fate(), Fate::Committed(_)), debris.must_commit(), "{debris:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_heartbeating_transaction_is_named_left_alone_and_not_pushed() {
    let (rig, daemon) = Rig::running().await;
    let mut live = rig.orphan([7]);
    let resolver = Resolver::new(rig.client(&rig.host()).await);
    let range = KeyRange::single(live.primary().clone());
    let min_commit_ts = async || {
        let page = resolver.scan_locks(&range, rig.now(), NonZeroU32::MIN).await.unwrap();
        page.locks[0].min_commit_ts
    };
    let before = min_commit_ts().await;

    rig.heartbeat(&mut live, secs(600)).await;

    let (slowest, region) = (daemon.slowest(), rig.region(key(7, "")));
    assert_eq!(rig.checkpoint(), live.start_ts());
    assert_eq!(slowest.region, Some(RegionId(region.id)));
    assert_eq!(slowest.store, region.leader.map(StoreId));
    let (id, store, txn) = (region.id, region.leader.unwrap(), live.start_ts());
    let expected = format!("region {id} on store {store} is pinned by live transaction {txn}");
    assert_eq!(slowest.to_string(), expected);
    assert_eq!(rig.count(Rpc::FlushNow), 3 * 5, "each store's own flushes are confirmed");

    assert_eq!(min_commit_ts().await, before);
    live.commit_all().unwrap();
    rig.wait(secs(20) + TICK * 2).await;
    assert!(rig.checkpoint() > live.start_ts(), "its end brings a flush forward");
}

#[tokio::test(start_paused = true)]
async fn a_live_transaction_is_looked_at_again_when_its_ttl_is_due() {
    let (rig, daemon) = Rig::running().await;
    let txn = rig.begin([key(7, "")]).ttl(secs(100)).leave(Debris::Prewritten);
    rig.wait(TICK).await;

    for _ in 0..8 {
        rig.flush_all();
        rig.wait(secs(10)).await;
    }
    assert_eq!((txn.fate(), rig.count(Rpc::ScanLock)), (Fate::Locked, 1));
    assert!(matches!(daemon.slowest().cause, Cause::LiveTransaction(_)));

    rig.wait(secs(8) + TICK).await;
    assert_eq!((txn.fate(), rig.count(Rpc::ScanLock)), (Fate::RolledBack, 2));
}

#[tokio::test(start_paused = true)]
async fn one_pass_clears_twenty_generations_and_leaves_the_youngest_unasked() {
    let (rig, _daemon) = Rig::running().await;
    for _ in 0..20 {
        rig.orphan([7]);
        rig.wait(secs(5)).await;
    }
    rig.flush_all();
    rig.wait(secs(6)).await;
    let young = rig.orphan([7]);

    rig.wait(secs(2)).await;

    assert_eq!((rig.lock_count(), young.fate()), (1, Fate::Locked));
    assert_eq!((rig.count(Rpc::ScanLock), rig.count(Rpc::CheckTxnStatus)), (1, 20));
}

#[tokio::test(start_paused = true)]
async fn a_healthy_cluster_with_short_transactions_is_never_scanned() {
    for regions in [1, REGIONS] {
        let rig = Rig::on(Cluster::builder().regions(regions));
        let (rig, _daemon) = rig.with_owner(Config::default()).await;
        let _observer = rig.spawn(mode(advancer::Mode::Observe)).await;

        for step in 0..600 {
            let mut txn = rig.orphan([step % regions]);
            rig.wait(secs(2)).await;
            txn.commit_all().unwrap();
            rig.assert_caught_up();
        }

        assert_eq!(rig.count(Rpc::ScanLock), 0);
        // Nine flushes are confirmed: on three stores, or in up to three tries for a lone region.
        assert!(rig.count(Rpc::FlushNow) <= 9 * 3, "{}", rig.count(Rpc::FlushNow));
    }
}

#[tokio::test(start_paused = true)]
async fn the_only_region_of_a_cluster_is_freed_within_seconds_when_flushes_are_quick() {
    let rig = Rig::on(Cluster::builder().flush_interval(secs(1)));
    let _daemon = rig.spawn(config(|config| config.tick_interval = secs(1) / 5)).await;
    let orphan = rig.orphan([0]);

    rig.wait(secs(11)).await;

    assert_eq!(orphan.fate(), Fate::RolledBack);
    assert!(rig.checkpoint() > orphan.start_ts());
}

#[tokio::test(start_paused = true)]
async fn a_new_owner_clears_what_the_first_tables_show_although_a_store_is_silent() {
    let rig = Rig::new();
    let orphan = rig.orphan([rig.region_on(1)]);
    rig.wait(secs(30)).await;
    rig.flush_all();
    rig.stop(Node::Store(3));

    let _daemon = rig.spawn(Config::default()).await;
    rig.wait(TICK + secs(1)).await;

    assert_eq!((orphan.fate(), rig.count(Rpc::ScanLock)), (Fate::RolledBack, 1));
}

#[tokio::test(start_paused = true)]
async fn an_orphan_in_every_region_is_cleared_although_none_trails_the_others() {
    let (rig, _daemon) = Rig::running().await;
    let orphan = rig.orphan(0..REGIONS);

    rig.wait(secs(240) + TICK * 4).await;

    assert_eq!(orphan.fate(), Fate::RolledBack);
    assert_eq!(rig.count(Rpc::ScanLock), REGIONS as u64);
    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn a_lock_outside_the_task_is_cleared_only_if_it_shares_a_region_with_it() {
    let rig = Rig::without_task(Cluster::builder().splits(["m"]));
    rig.etcd().start_backup(TASK, rig.now(), [("c", "f")]);
    let (rig, _daemon) = rig.with_owner(Config::default()).await;
    let (near, far) = (rig.plant(Debris::Prewritten, ["a"]), rig.plant(Debris::Prewritten, ["x"]));

    rig.wait(FLUSH * 3).await;

    assert_eq!((near.fate(), far.fate()), (Fate::RolledBack, Fate::Locked));
    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn a_write_in_flight_does_not_hide_an_older_orphan() {
    let (rig, _daemon) = Rig::running().await;
    let orphan = rig.orphan([7]);
    rig.wait(secs(5)).await;
    let writer = rig.now();
    let bounds = Arc::new(Mutex::new(Vec::new()));
    let seen = bounds.clone();
    rig.on_scan_locks(move |_, scan| {
        seen.lock().unwrap().push(scan.max_ts());
        if scan.max_ts() >= writer {
            scan.answer_locked(key(7, "busy"), writer);
        }
    });

    rig.wait(FLUSH + TICK).await;

    assert_eq!(orphan.fate(), Fate::RolledBack);
    assert_eq!(bounds.lock().unwrap().last(), Some(&writer.prev()));
}

#[tokio::test(start_paused = true)]
async fn a_split_between_scan_and_resolve_loses_no_lock() {
    let (rig, _daemon) = Rig::running().await;
    let orphan = rig.plant(Debris::PrimaryCommitted, ["a", "b", "y"].map(|suffix| key(7, suffix)));
    rig.on_scan_locks(|cluster, _| {
        cluster.split(key(7, "m"));
    });

    rig.wait(FLUSH + TICK).await;

    assert_eq!(rig.region_count(), REGIONS + 1);
    assert!(matches!(orphan.fate(), Fate::Committed(_)));
}

#[tokio::test(start_paused = true)]
async fn a_former_leaders_report_does_not_hide_what_the_new_one_shows() {
    let (rig, _daemon) = Rig::running().await;
    let region = rig.region_on(1);
    let orphan = rig.orphan([region]);
    rig.flush(1);
    rig.move_leader(key(region, ""), 2);
    rig.wait(TICK * 2).await;

    rig.flush(2);
    rig.flush(1);
    rig.wait(TICK * 2).await;

    assert_eq!(orphan.fate(), Fate::RolledBack);
    // It has had two flushes confirmed, and the early one.
    assert_eq!(rig.count_at(Node::Store(2), Rpc::FlushNow), 2 + 2);
}

#[tokio::test(start_paused = true)]
async fn a_live_transaction_is_named_although_it_keeps_a_new_tasks_tables_in_doubt() {
    let rig = Rig::on(Cluster::builder());
    let mut live = rig.orphan([0]);
    rig.heartbeat(&mut live, secs(60)).await;
    let daemon = rig.spawn(Config::default()).await;

    rig.heartbeat(&mut live, FLUSH).await;

    assert_eq!(rig.checkpoint(), rig.task().start_ts);
    assert!(matches!(daemon.slowest().cause, Cause::LiveTransaction(_)), "{}", daemon.slowest());
}

#[tokio::test(start_paused = true)]
async fn a_pinned_region_whose_bounds_keep_changing_is_cleared_no_later() {
    let (rig, _daemon) = Rig::running().await;
    let orphan = rig.orphan([7]);

    for suffix in ["z", "y", "x"] {
        rig.split(key(7, suffix));
        rig.flush_all();
        rig.wait(TICK).await;
    }

    assert_eq!(orphan.fate(), Fate::RolledBack);
}

#[tokio::test(start_paused = true)]
async fn a_scan_that_hangs_is_given_up_and_tried_again_after_the_others() {
    let (rig, daemon) = Rig::running().await;
    let hang = rig.inject(Fault::new(Effect::Hang).on(Rpc::ScanLock).at(Node::Store(1)));
    let first = rig.orphan([rig.region_on(1)]);
    rig.wait(TICK).await;
    rig.flush_all();
    let second = rig.orphan([rig.region_on(2)]);
    rig.wait(TICK).await;
    rig.flush_all();

    rig.wait(TICK * 2).await;
    assert_eq!(second.fate(), Fate::Locked, "one round runs at a time");
    assert!(matches!(daemon.slowest().cause, Cause::Trailing), "a scan under way has not failed");
    rig.wait(TICK).await;
    assert_eq!((first.fate(), second.fate()), (Fate::Locked, Fate::RolledBack));
    assert!(matches!(daemon.slowest().cause, Cause::ScanFailed(_)));

    hang.clear();
    rig.wait(TICK * 2).await;
    assert_eq!(first.fate(), Fate::RolledBack);
    rig.wait(TICK).await;
    let counts = (daemon.total(|it| it.scans), daemon.total(|it| it.failed_scans));
    assert_eq!(counts, (3, 1));
}

#[tokio::test(start_paused = true)]
async fn a_live_lock_that_changes_no_value_is_not_blamed() {
    let (rig, _daemon) = Rig::running().await;
    let mut reader = rig.begin([key(7, "read")]).ttl(HOUR);
    reader.lock_shared([key(7, "shared")]).unwrap();
    reader.prewrite([key(7, "shared")]).unwrap();
    let orphan = rig.orphan([7]);
    rig.wait(TICK).await;
    rig.flush_all();

    rig.wait(TICK * 2).await;

    assert_eq!((orphan.fate(), rig.lock_count()), (Fate::RolledBack, 1));
    assert!(rig.checkpoint() > orphan.start_ts(), "its store was asked to flush");
}

#[tokio::test(start_paused = true)]
async fn a_pipelined_transaction_is_named_and_cleared_when_its_ttl_is_due() {
    let (rig, daemon) = Rig::running().await;
    let txn = rig.begin([key(7, "")]).ttl(secs(60)).leave(Debris::Prewritten);
    rig.mark_pipelined(txn.start_ts());
    rig.wait(TICK).await;
    rig.flush_all();

    rig.wait(TICK * 2).await;
    assert!(matches!(daemon.slowest().cause, Cause::LiveTransaction(_)), "{}", daemon.slowest());

    rig.wait(TICK * 3).await;
    assert_eq!(txn.fate(), Fate::RolledBack);
}
