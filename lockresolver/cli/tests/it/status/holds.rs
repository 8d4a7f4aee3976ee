//! Holds and TiDB transactions that keep the safe point back.

use gcutil::{RoundOutcome, Timestamp};
use mockstore::{Cluster, PdApi};
use serde_json::Value;

use super::*;

#[tokio::test]
async fn a_hold_that_never_moves_is_named_with_its_owner_and_an_expired_one_is_not() {
    for api in [PdApi::Legacy, PdApi::New] {
        let site = Site::with(Cluster::builder().pd_api(api)).await;
        site.cluster.set_hold("lapsed-dump", site.ago(HOUR), HOUR);
        let held = site.cluster.now();
        site.cluster.set_hold("ticdc-default-7", held, 3 * DAY + 2 * HOUR + 30 * MINUTE);
        site.cluster.advance_clock(3 * DAY);
        site.gc("10m").await;

        let status = site.status(3).await.gc("blocked", &["hold"]);
        status
            .says(&["GC is BLOCKED. Safe point 2026-03-01 09:00:", "UTC, 3d old.\n"])
            .says(&[r#"Cause  hold "ticdc-default-7" at 2026-03-01 09:00:"#])
            .says(&[
                "likely set by TiCDC, expires in 2h ",
                "locktide hold remove ticdc-default-7\n",
            ])
            .omits("lapsed-dump")
            .has("/gc/findings/0/causes/0/owner", "ticdc")
            .has("/gc/findings/0/causes/0/at", held.to_string())
            .has("/gc/findings/0/fix/command", "locktide hold remove ticdc-default-7")
            .has("/holds/0/id", "ticdc-default-7");
    }
}

#[tokio::test]
async fn a_hold_at_zero_blocks_but_a_recent_one_does_not_explain_why_gc_never_ran() {
    let site = Site::new().await;
    site.cluster.set_hold("recent", site.ago(HOUR), DAY);
    site.status(3).await.gc("never_ran", &["no_runner"]);

    site.cluster.set_hold("zero", Timestamp::ZERO, Duration::MAX);
    let status = site.status(3).await.gc("blocked", &["hold"]);
    status
        .says(&[r#"hold "zero""#, "owner unknown, never expires"])
        .has("/gc/findings/0/causes/0/expires_in_seconds", Value::Null);
}

#[tokio::test]
async fn every_overdue_hold_is_named_and_so_is_a_runner_that_has_gone() {
    let site = Site::new().await;
    site.collect(site.ago(5 * HOUR));
    for (id, age) in [("second", 3 * HOUR), ("first", 5 * HOUR - MINUTE), ("harmless", MINUTE)] {
        site.cluster.set_hold(id, site.ago(age), DAY);
    }
    site.record(RoundOutcome::Blocked, None).await;
    let status = site.status(3).await.gc("blocked", &["hold", "hold"]);
    status.has("/gc/findings/0/causes/0/hold", "first");

    site.cluster.remove_hold("harmless");
    site.cluster.advance_clock(HOUR);
    site.status(3).await.gc("blocked", &["hold", "hold", "no_runner"]);
}

#[tokio::test]
async fn a_hold_that_the_last_round_stopped_at_blocks_at_once() {
    let site = Site::new().await;
    site.cluster.set_hold("dumpling_17", site.ago(30 * MINUTE), DAY);
    site.gc("10m").await;

    let status = site.status(3).await.gc("blocked", &["hold"]);
    status
        .says(&[r#"Cause  hold "dumpling_17""#, r#"advanced, limited by hold "dumpling_17""#])
        .has("/rounds/0/limited_by_text", r#"hold "dumpling_17""#);
}

#[tokio::test]
async fn the_holds_of_a_task_that_is_gone_are_leftovers() {
    let site = Site::new().await;
    let start_ts = site.start_backup();
    site.stall_for(2 * DAY);
    site.cluster.set_hold("pitr-2-pause-guard", start_ts.prev(), 5 * HOUR + 30 * MINUTE);
    site.cluster.br_log_stop("pitr");

    let status = site.status(3).await.gc("blocked", &["leftover_hold"; 5]);
    status
        .chains("/warnings", &[])
        .says(&[r#"hold "log-backup-coordinator" is a leftover: there is no backup task"#])
        .says(&[r#"hold "backup-stream-pitr-3" is a leftover: backup task "pitr" is gone"#])
        .says(&["it expires in 5h ", "locktide hold remove pitr-2-pause-guard\n"]);

    let status = site.status_with("--retention 72h", 0).await;
    status.chains("/warnings", &["leftover_hold"; 5]);
}

#[tokio::test]
async fn a_store_hold_that_its_task_has_left_far_behind_is_a_leftover() {
    let site = Site::new().await;
    let start_ts = site.start_backup();
    site.cluster.advance_clock(2 * DAY);
    site.cluster.set_hold("pitr-2-pause-guard", start_ts.prev(), HOUR);
    let checkpoint = site.cluster.now();
    site.cluster.etcd().set_backup_checkpoint("pitr", checkpoint);
    // While it is all that protects the checkpoint, nobody is told to remove it.
    site.status(3).await.gc("blocked", &["backup_hold"]).omits("hold remove");

    site.cluster.set_hold(COORDINATOR, checkpoint.prev(), DAY);
    site.status(3).await.gc("blocked", &["leftover_hold"]).backup("healthy", &[]);
}

#[tokio::test]
async fn a_tidb_transaction_is_named_with_its_server() {
    let site = Site::new().await;
    let start_ts = site.ago(13 * HOUR);
    site.collect(start_ts.prev());
    site.cluster.etcd().put("/tidb/server/minstartts/a1", start_ts.to_string());
    site.cluster.etcd().put(TIDB_KEY, r#"{"ip": "10.0.0.7", "listening_port": 4000}"#);

    let status = site.status(3).await.gc("blocked", &["tidb_transaction"]);
    status
        .says(&[
            &format!(
                "TiDB transaction {start_ts} has been open for 13h on server a1 at 10.0.0.7:4000"
            ),
            "processlist",
        ])
        .has("/gc/findings/0/causes/0/start_ts", start_ts.to_string());
}

#[tokio::test]
async fn the_hold_of_a_job_that_may_be_running_is_not_offered_for_removal() {
    for id in ["locktide-dump", "br-0b5e", "dumpling_17", "lightning-1"] {
        let site = Site::new().await;
        site.cluster.set_hold(id, site.ago(5 * HOUR), DAY);
        site.gc("10m").await;
        let status = site.status(3).await.gc("blocked", &["hold"]);
        status.has("/gc/findings/0/fix/command", Value::Null).says(&["let that job finish"]);
    }
}
