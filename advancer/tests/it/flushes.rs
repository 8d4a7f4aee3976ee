//! A store is asked to flush when that frees the checkpoint, and not too often.

use mockstore::{BackupFault, Node, Rpc};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn without_flush_now_the_checkpoint_moves_two_flushes_later() {
    let (rig, daemon) = Rig::running().await;
    rig.break_backup(1, BackupFault::NoFlushNow);
    rig.reset_counts();

    for _ in 0..2 {
        let orphan = rig.orphan([rig.region_on(1)]);
        rig.wait(FLUSH * 3 + TICK).await;
        assert!(rig.checkpoint() > orphan.start_ts() && rig.lag() <= HEALTHY_LAG + FLUSH);
    }

    assert_eq!((rig.count(Rpc::ScanLock), rig.count_at(Node::Store(1), Rpc::FlushNow)), (2, 1));
    assert!(daemon.problems().is_empty());
}

#[tokio::test(start_paused = true)]
async fn flush_requests_to_one_store_keep_their_spacing() {
    // Two early flushes, each confirmed, and a confirmation every 100 s on each store.
    for (spacing, expected) in [(Some(secs(300)), 2 * 2 + 3 * 5), (None, 0)] {
        let config = config(|config| config.flush_spacing = spacing);
        let (rig, _daemon) = Rig::new().with_owner(config).await;

        for _ in 0..20 {
            rig.orphan([rig.region_on(1)]);
            rig.wait(TICK).await;
            rig.flush_all();
            rig.wait(TICK).await;
        }

        assert_eq!((rig.lock_count(), rig.count(Rpc::FlushNow)), (0, expected));
    }
}

#[tokio::test(start_paused = true)]
async fn a_lock_that_went_before_its_scan_brings_a_flush_only_if_it_cost_much_lag() {
    // One that goes at once is gone by the confirming flush, and needs no scan.
    let cases = [(TICK * 2, 0), (TICK * 10, 1)].map(|case| [(case, 0, 0), (case, 2, 1)]);
    for ((age, flushes), lingers, scans) in cases.into_iter().flatten() {
        let (rig, _daemon) = Rig::running().await;
        let mut txn = rig.orphan([7]);
        rig.wait(age).await;
        rig.flush_all();
        rig.wait(secs(lingers)).await;
        txn.commit_all().unwrap();

        rig.wait(TICK * 2).await;

        // Each store has had two flushes confirmed, and an early one is confirmed too.
        let expected = (scans, 3 * 2 + flushes * 2);
        assert_eq!((rig.count(Rpc::ScanLock), rig.count(Rpc::FlushNow)), expected);
        assert_eq!(rig.checkpoint() > txn.start_ts(), flushes > 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_requested_flush_whose_upload_fails_is_reported_and_neither_counted_nor_repeated() {
    let (rig, daemon) = Rig::running().await;
    let region = rig.region_on(1);
    rig.orphan([region]);
    rig.wait(TICK).await;
    rig.flush_all();
    rig.wait(secs(2)).await;
    rig.put(key(region, "new"), "v");
    rig.break_backup(1, BackupFault::UploadsFail);
    rig.reset_counts();
    rig.wait(TICK).await;
    let flushes = daemon.total(|activity| activity.flushes);

    rig.wait(TICK).await;
    daemon.assert_reports("store 1 was asked to flush and published nothing");
    rig.wait(TICK * 4).await;

    assert_eq!((rig.lock_count(), rig.count(Rpc::FlushNow)), (0, 1));
    assert_eq!(daemon.total(|activity| activity.flushes), flushes);
}
