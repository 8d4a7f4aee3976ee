//! An orphan goes as fast as any other when its region splits, merges or moves.

use advancer::Config;
use mockstore::{BackupFault, Cluster, Debris, Fate, Rpc};

use crate::rig::*;

type Change = fn(&Rig);

/// Region 7 is led by store 2, its left neighbour by store 1 and its right by store 3.
const CHANGES: [(&str, Change); 6] = [
    ("split before the key", |rig| assert!(rig.split(key(7, "a")))),
    ("split after the key", |rig| assert!(rig.split(key(7, "z")))),
    ("merge in", |rig| assert!(rig.merge(key(6, "")))),
    ("merge away", |rig| assert!(rig.merge(key(7, "")))),
    ("merge within the store", |rig| {
        rig.move_leader(key(8, ""), 2);
        assert!(rig.merge(key(7, "")));
    }),
    ("move", |rig| rig.move_leader(key(7, ""), 1)),
];

#[tokio::test(start_paused = true)]
async fn an_orphan_is_cleared_when_its_region_is_reported_lower_than_before() {
    for (name, change) in CHANGES {
        let (rig, _daemon) = Rig::running().await;
        let slow = rig.begin([key(7, "m")]);
        rig.wait(secs(1)).await;
        rig.flush_all();
        rig.wait(secs(1)).await;
        let orphan = slow.leave(Debris::Prewritten);
        rig.wait(TICK).await;
        change(&rig);
        rig.wait(TICK).await;

        let flushed_at = rig.now();
        rig.flush_all();
        rig.wait(TICK).await;
        assert_eq!(orphan.fate(), Fate::RolledBack, "{name}");
        rig.wait(TICK).await;
        assert!(rig.checkpoint() > flushed_at, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_orphan_is_cleared_when_its_region_changes_between_the_report_and_the_scan() {
    for (name, change) in CHANGES {
        let (rig, _daemon) = Rig::running().await;
        let orphan = rig.plant(Debris::Prewritten, [key(7, "m")]);
        rig.wait(TICK).await;
        rig.flush_all();
        rig.wait(secs(2)).await;

        change(&rig);
        rig.wait(TICK).await;

        assert_eq!(orphan.fate(), Fate::RolledBack, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_orphan_is_cleared_when_the_only_region_comes_to_a_store_that_led_it_before() {
    let (rig, _daemon) = Rig::on(Cluster::builder()).with_owner(Config::default()).await;
    let slow = rig.begin(["m"]);
    rig.flush_all();
    rig.wait(TICK).await;
    let orphan = slow.leave(Debris::Prewritten);
    for store in [2, 1] {
        rig.move_leader("m", store);
        rig.wait(TICK).await;
    }

    rig.flush(1);
    rig.wait(TICK * 2).await;
    rig.flush(1);
    rig.wait(TICK).await;

    assert_eq!(orphan.fate(), Fate::RolledBack);
}

#[tokio::test(start_paused = true)]
async fn a_region_in_its_initial_scan_is_not_scanned_for_locks() {
    let (rig, _daemon) = Rig::running().await;
    rig.wait(TICK).await;
    rig.flush(2);
    rig.break_backup(1, BackupFault::InitialScansStall);
    rig.move_leader(key(7, ""), 1);
    rig.wait(TICK).await;

    rig.flush(1);
    rig.wait(TICK * 2).await;

    assert_eq!(rig.count(Rpc::ScanLock), 0);
}
