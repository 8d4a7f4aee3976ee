//! What holds a running backup's checkpoint back.

use gcutil::backup::CheckpointStore;
use gcutil::{Election, Role, StoreId};
use mockstore::{BackupFault, Debris, Fate, Node};

use super::*;

async fn backing_up() -> Site {
    let site = Site::new().await;
    site.start_backup();
    site
}

#[tokio::test]
async fn the_chain_leads_from_gc_to_an_orphan_and_its_fix_works() {
    let site = backing_up().await;
    let keys = (0..312).map(|n| format!("k{n}")).chain(["x".to_owned()]).rev();
    let orphan = site.cluster.plant(Debris::PrimaryCommitted, keys);
    site.stall_for(3 * DAY + 2 * HOUR);

    let (region, txn) = (site.cluster.region("k").id, orphan.start_ts());
    let fix = format!("locks resolve --txn {txn}");
    let status = site.status(3).await.gc("blocked", &["backup_hold > orphan_transaction"]);
    status
        .backup("stalled", &["orphan_transaction"])
        .says(&["GC is BLOCKED. Safe point 2026-03-01 09:00:", "is STALLED.", "Cause  as above"])
        .says(&[&format!(
            " UTC, 3d 2h old.\n\
             Cause  hold \"log-backup-coordinator\": backup task \"pitr\" is 3d 2h behind\n       \
             region {region} on store 2 is pinned by transaction {txn}, 312 locks, expired, \
             primary committed\n\
             Fix    locktide {fix}\n\n"
        )])
        .has("/gc/findings/0/causes/1/start_ts", txn.to_string())
        .has("/gc/findings/0/causes/1/state", "committed")
        .has("/gc/findings/0/causes/1/locks", 312)
        .has("/gc/findings/0/causes/1/primary", "78")
        .has("/gc/findings/0/fix/command", format!("locktide {fix}"));

    locktide(&fix).on(&site.cluster).run().await.exits(0);
    assert!(matches!(orphan.fate(), Fate::Committed(_)));
    let status = site.status(3).await.backup("stalled", &["region_trailing"]);
    status.says(&["no lock pins it", "wait for the store's next flush"]);
}

#[tokio::test]
async fn a_live_transaction_is_named_and_not_offered_for_resolving() {
    let site = backing_up().await;
    let mut live = site.cluster.begin(["ann", "bob", "x"]);
    live.prewrite_all().unwrap();
    site.stall_for(2 * HOUR);
    live.heartbeat(HOUR).unwrap();

    let status = site.status(3).await.backup("stalled", &["live_transaction"]);
    status
        .says(&[r#"3 locks, alive, running for 2h, primary "ann""#, "let it finish"])
        .omits("locks resolve")
        .has("/backups/0/findings/0/causes/0/state", "alive");
    let redacted = site.status_with("--redact", 3).await.says(&["primary ?"]).omits("\"ann\"");
    redacted.has("/backups/0/findings/0/causes/0/primary", "?");
}

#[tokio::test]
async fn of_many_orphans_the_oldest_are_named_and_pessimistic_locks_are_not_blamed() {
    let site = backing_up().await;
    site.cluster.plant(Debris::Pessimistic, ["a", "b"]);
    let oldest = site.cluster.plant(Debris::PrimaryRolledBack, ["x", "y"]);
    for n in 0..20 {
        site.cluster.plant(Debris::Prewritten, [format!("c{n}")]);
    }
    site.stall_for(HOUR);

    let orphan = "orphan_transaction";
    let status = site.status(3).await;
    status
        .backup("stalled", &[orphan, orphan, orphan, "more_transactions"])
        .says(&["1 lock, expired, primary rolled back\n", "1 lock, expired\n"])
        .says(&["18 younger transactions\nFix    locktide locks resolve\n"])
        .has("/backups/0/findings/0/causes/0/start_ts", oldest.start_ts().to_string());
}

#[tokio::test]
async fn a_store_that_does_not_flush_or_has_forgotten_its_regions_is_named() {
    let site = backing_up().await;
    site.cluster.flush_all();
    site.cluster.break_backup(3, BackupFault::FlushesFail);
    site.stall_for(17 * HOUR);
    let status = site.status(3).await.backup("stalled", &["store_not_flushing"]);
    status
        .says(&["is STALLED.", "store 3 is not flushing: it is 17h behind"])
        .has("/backups/0/findings/0/causes/0/store", 3);

    site.cluster.break_backup(3, BackupFault::ForgetsRegions);
    site.cluster.reset_counts();
    let status = site.status(3).await.backup("stalled", &["store_not_serving"]);
    status.says(&["store 3 is not flushing: it has no checkpoint for any of its regions"]);
    assert_eq!(site.cluster.count(mockstore::Rpc::ScanLock), 0);
}

#[tokio::test]
async fn a_store_that_is_down_and_a_region_without_a_leader_are_named() {
    let site = backing_up().await;
    site.cluster.stop(Node::Store(2));
    site.stall_for(2 * DAY);
    let status = site.status(3).await.gc("blocked", &["backup_hold > store_down"]);
    status.says(&["is down: PD last heard from it 2d ago"]).chains("/warnings", &[]);

    site.cluster.drop_leader("k");
    let status = site.status(3).await.backup("stalled", &["region_leaderless"]);
    status.says(&[&format!("region {} has no leader", site.cluster.region("k").id)]);
}

#[tokio::test]
async fn when_all_stores_flush_the_advancer_is_to_blame() {
    let site = backing_up().await;
    site.stall_for(HOUR);
    let status = site.status(3).await.backup("stalled", &["advancer_idle"]);
    status.says(&[r#"the stores have flushed further than advancer "db-1" has recorded"#]);

    site.cluster.split("b");
    site.cluster.move_leader("a", 3);
    site.cluster.move_leader("b", 3);
    let status = site.status(3).await.backup("stalled", &["region_unreported", "advancer_idle"]);
    status.says(&["store 3 has no checkpoint for region"]);
}

#[tokio::test]
async fn a_store_that_only_the_advancer_cannot_reach_is_named() {
    let site = backing_up().await;
    site.cluster.etcd().delete(ADVANCER_KEY);
    let owner = site.client().await;
    let place = owner.enter(Role::Advancer).await.unwrap();
    owner.note_unreachable(&place.elected().await.unwrap(), &[StoreId(2)]).await.unwrap();
    site.stall_for(HOUR);

    let status = site.status(3).await.backup("stalled", &["advancer_cut_off"]);
    status
        .says(&["cannot reach store 2, which answers from here", "locktide run --take-ownership"])
        .has("/backups/0/findings/0/causes/0/store", 2);
}

#[tokio::test]
async fn a_store_with_log_backup_switched_off_is_not_taken_for_a_network_fault() {
    let site = backing_up().await;
    site.cluster.break_backup(3, BackupFault::SwitchedOff);
    site.stall_for(HOUR);

    let status = site.status(3).await.backup("stalled", &["store_backup_off"]);
    status.says(&["store 3 has log backup switched off", "log-backup.enable"]).omits("network");
}

#[tokio::test]
async fn a_lock_that_changes_no_value_does_not_hide_the_fault_of_its_store() {
    let site = backing_up().await;
    let mut reader = site.cluster.begin(["a"]);
    reader.lock_shared(["x"]).unwrap();
    reader.prewrite(["x"]).unwrap();
    site.cluster.flush_all();
    site.cluster.break_backup(site.cluster.region("x").leader.unwrap(), BackupFault::FlushesFail);
    site.stall_for(HOUR);

    site.status(3).await.backup("stalled", &["store_not_flushing"]);
}
