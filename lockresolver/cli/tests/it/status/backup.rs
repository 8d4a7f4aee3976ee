//! The state of a backup task, whatever its lag.

use mockstore::Rpc;
use serde_json::{Value, json};

use super::*;

#[tokio::test]
async fn a_healthy_backup_costs_no_scan_and_no_listing_of_regions() {
    let site = Site::new().await;
    let start_ts = site.start_backup();
    site.stall_for(5 * MINUTE);

    let status = site.status(0).await.backup("healthy", &[]);
    status
        .says(&[r#"Backup task "pitr" is HEALTHY. Checkpoint 2026-03-01 09:00:"#])
        .says(&[r#"advanced by "db-1""#])
        .has("/backups/0/checkpoint", start_ts.to_string());
    assert_eq!((site.cluster.count(Rpc::ScanLock), site.cluster.count(Rpc::ScanRegions)), (0, 0));
}

#[tokio::test]
async fn a_paused_backup_says_when_its_protection_lapses() {
    let site = Site::new().await;
    site.start_backup();
    site.cluster.advance_clock(2 * HOUR + 30 * MINUTE);
    site.cluster.br_log_pause("pitr");
    site.cluster.advance_clock(20 * HOUR + 30 * MINUTE);

    let resume = format!("br log resume --task-name=pitr --pd {}", site.cluster.pd_addresses()[0]);
    let status = site.status(3).await.backup("paused", &["protection_lapses > task_paused"]);
    status
        .says(&["is PAUSED.", "protection from GC lapses at 2026-03-02 11:30:", "in 3h ", &resume])
        .has("/backups/0/findings/0/causes/0/hold", "pitr_pause_safepoint");

    site.cluster.advance_clock(2 * HOUR);
    let status = site.status(3).await;
    status.gc("blocked", &["backup_hold > protection_lapses > task_paused"]);

    site.cluster.advance_clock(2 * HOUR);
    site.status(3).await.backup("paused", &["unprotected", "task_paused"]);
}

#[tokio::test]
async fn a_failed_backup_names_the_store_and_its_error_without_credentials() {
    let site = Site::new().await;
    site.start_backup();
    let error = format!("PUT https://s3/b?sig={} \x1b[2Jwas denied", BackupTask::SECRET);
    site.cluster.etcd().fail_backup("pitr", 2, &error);

    let status = site.status(3).await.backup("failed", &["protection_lapses > task_failed"]);
    status
        .says(&["has FAILED.", "failed on store 2: KV:LogBackup:Io: PUT https://s3/b?... "])
        .has("/backups/0/findings/0/causes/1/store", 2);
}

#[tokio::test]
async fn a_pause_note_tells_an_operator_from_a_failure() {
    let site = Site::new().await;
    site.start_backup();
    for (severity, verdict, text) in [
        ("MANUAL", "paused", "the task was paused from db-9: hello"),
        ("ERROR", "failed", "the task failed: hello"),
    ] {
        let note = json!({
            "severity": severity, "operation_hostname": "db-9",
            "payload_type": "text/plain;charset=UTF-8", "payload": "aGVsbG8=",
        });
        site.cluster.etcd().put("/tidb/br-stream/pause/pitr", note.to_string());
        site.status(3).await.says(&[text]).has("/backups/0/verdict", verdict);
    }
}

#[tokio::test]
async fn a_backup_without_an_advancer_is_ownerless() {
    let site = Site::new().await;
    site.start_backup();
    site.cluster.etcd().delete(ADVANCER_KEY);

    let status = site.status(3).await.backup("ownerless", &["protection_lapses > no_advancer"]);
    status
        .says(&["is OWNERLESS.", "Fix    locktide run\n"])
        .has("/backups/0/advancer", Value::Null);
}

#[tokio::test]
async fn a_checkpoint_without_a_hold_is_unprotected_and_broken_once_gc_reaches_it() {
    let site = Site::new().await;
    let checkpoint = site.start_backup();
    site.cluster.remove_hold(COORDINATOR);
    let status = site.status(3).await.backup("unprotected", &["unprotected"]);
    status.says(&["is UNPROTECTED.", "nothing protects the checkpoint 2026-03-01 09:00:"]);

    site.collect(checkpoint);
    let status = site.status(3).await.backup("broken", &["checkpoint_collected"]);
    status.says(&["is BROKEN.", "br log stop --task-name=pitr", "take a new full backup"]);
}

#[tokio::test]
async fn protecting_a_checkpoint_comes_before_any_fix_that_lets_gc_move() {
    let site = Site::new().await;
    let checkpoint = site.start_backup();
    site.cluster.etcd().delete(TIDB_KEY);
    site.cluster.etcd().delete(ADVANCER_KEY);
    site.cluster.advance_clock(2 * DAY);
    site.cluster.flush_all();
    site.cluster.advance_clock(3 * HOUR);
    site.status(3).await.gc("blocked", &["unprotected", "no_runner"]);

    site.cluster.set_hold("dump", checkpoint.prev(), DAY);
    let fix = format!("hold add {COORDINATOR} --at {} --ttl 24h", checkpoint.prev());
    let status = site.status(3).await.gc("blocked", &["unprotected", "hold"]);
    status.has("/gc/findings/0/fix/command", format!("locktide {fix}"));

    locktide(&fix).on(&site.cluster).run().await.exits(0);
    site.cluster.remove_hold("dump");
    locktide("gc --retention 24h").on(&site.cluster).run().await.exits(3).prints(&[COORDINATOR]);
    site.status(3).await.omits("nothing protects").has("/backups/0/verdict", "ownerless");
}

#[tokio::test]
async fn the_fix_for_a_missing_advancer_keeps_the_settings_and_starts_no_gc_unannounced() {
    let site = Site::new().await;
    site.start_backup();
    site.cluster.etcd().delete(ADVANCER_KEY);
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.toml"), "scan-rate = 50").unwrap();
    std::fs::write(folder.path().join("b.toml"), "retention = \"1h\"").unwrap();
    let status = |line| locktide(line).in_folder(&folder).on(&site.cluster);

    let run = status("status --config a.toml").run().await;
    assert!(!run.prints(&["Fix    locktide run --config a.toml\n"]).stdout.contains("GC too"));
    status("status --config b.toml").run().await.prints(&["--config b.toml\n", "run GC too"]);
    let run = status("status").env("LOCKTIDE_RETENTION", "1h").run().await;
    run.prints(&["Fix    LOCKTIDE_RETENTION= locktide run\n"]);
}

#[tokio::test]
async fn tasks_that_cannot_be_advanced_are_named_and_never_quoted() {
    let site = Site::new().await;
    site.start_backup();
    let (etcd, tomorrow) = (site.cluster.etcd(), site.cluster.now().saturating_add(DAY));
    etcd.start_backup("newer", tomorrow, [("a", "z")]);
    let status = site.status(3).await.backup("failed", &["task_invalid"]);
    status
        .says(&["its checkpoint lies in the future", r#"only the newer task "newer" is advanced"#])
        .chains("/backups/1/findings", &["task_superseded"]);

    etcd.put("/tidb/br-stream/info/newer", [b"\xff", BackupTask::SECRET.as_bytes()].concat());
    site.status(3).await.backup("failed", &["task_invalid"]).says(&["does not decode"]);
}

#[tokio::test]
async fn removing_the_last_hold_of_a_paused_backup_names_the_task_and_its_loss() {
    let site = Site::new().await;
    site.start_backup();
    site.cluster.br_log_pause("pitr");
    let remove = |id| locktide("hold remove").arg(id).on(&site.cluster).run();
    assert!(!remove(COORDINATOR).await.exits(0).stdout.contains("backup task"));
    let last = remove("pitr_pause_safepoint").await.exits(0);
    last.prints(&[r#"backup task "pitr" has no other hold"#, "new full backup"]);
}
