//! Whether GC runs, and whether its rounds finish.

use gcutil::RoundOutcome;
use mockstore::{Cluster, Node, PdApi};
use serde_json::Value;

use super::*;

#[tokio::test]
async fn gc_has_never_run_on_a_fresh_cluster_and_is_healthy_after_one_round() {
    for (api, name) in [(PdApi::Legacy, "legacy"), (PdApi::New, "new")] {
        let site = Site::with(Cluster::builder().pd_api(api)).await;
        let status = site.status(3).await.gc("never_ran", &["no_runner"]);
        status
            .says(&["GC has NEVER RUN.", "Fix    locktide run --retention 24h\n"])
            .omits("1970")
            .has("/gc/safe_point", Value::Null);

        site.gc("3h").await;

        let status = site.status(0).await.gc("healthy", &[]);
        status
            .says(&["GC is HEALTHY. Safe point 2026-03-01 06:00:", "UTC, 3h old.", "retention 3h"])
            .says(&[&format!("{name} GC API"), "8.5.6", "advanced", "Backup no task"])
            .says(&["stay on disk until TiKV compacts"])
            .omits("freed")
            .has("/pd_api", name)
            .has("/gc/safe_point", site.cluster.gc_safe_point().to_string())
            .has("/gc/retention_seconds", 10_800.0)
            .has("/stores/2/version", "8.5.6")
            .has("/stores/2/state", "up")
            .has("/rounds/0/outcome", "advanced");
    }
}

#[tokio::test]
async fn gc_is_blocked_once_it_is_an_hour_behind_the_retention() {
    let site = Site::new().await;
    site.gc("3h").await;
    site.cluster.advance_clock(55 * MINUTE);
    site.status(0).await.gc("healthy", &[]);

    site.cluster.advance_clock(5 * MINUTE);
    let status = site.status(3).await.gc("blocked", &["no_runner"]);
    status.says(&[
        "GC is BLOCKED.",
        "4h old",
        "last round started at 2026-03-01 09:00:",
        "--retention 3h\n",
    ]);

    site.cluster.etcd().put(GC_LEADER_KEY, "db-2:71");
    let status = site.status(3).await.gc("blocked", &["runner_idle"]);
    status.says(&[r#""db-2:71" leads GC but is not running a round"#]).has("/gc/leader", "db-2:71");
}

#[tokio::test]
async fn tidbs_gc_is_blocked_at_a_day_old_unless_the_retention_is_given() {
    let site = Site::new().await;
    site.gc("10m").await;
    site.cluster.etcd().put(TIDB_KEY, "{}");
    site.cluster.advance_clock(23 * HOUR);
    let status = site.status(0).await.gc("healthy", &["retention_unknown"]);
    status
        .says(&["run by TiDB, retention unknown", "unless it is about 23h", "as --retention"])
        .has("/gc/tidb", true);

    site.cluster.advance_clock(HOUR);
    site.status(3).await.gc("blocked", &["tidb_idle"]).says(&["tidb_gc_enable"]);
    site.status_with("--retention 24h", 0).await.gc("healthy", &[]);

    site.cluster.etcd().delete(TIDB_KEY);
    site.cluster.etcd().delete_prefix("/locktide/");
    site.cluster.etcd().put("/tidb/ddl/global_schema_version", "58");
    site.status(3).await.gc("blocked", &["tidb_stopped"]).says(&["--allow-tidb-traces"]);
}

#[tokio::test]
async fn a_keyspace_with_its_own_gc_explains_a_daemon_that_collects_nothing() {
    let site = Site::new().await;
    site.cluster.etcd().put(GC_LEADER_KEY, "db-1");
    site.cluster.add_keyspace(7, "tenant", &[("gc_management_type", "keyspace_level")]);

    let status = site.status(3).await.gc("never_ran", &["keyspace_gc"]);
    status.says(&[r#"keyspace "tenant" keeps its own safe point"#]).omits("locktide run");
}

#[tokio::test]
async fn of_two_retentions_the_longer_is_suggested_and_the_mismatch_is_noted() {
    let site = Site::new().await;
    site.gc("720h").await;

    let status = site.status_with("--retention 1h", 3).await.gc("blocked", &["no_runner"]);
    status
        .chains("/warnings", &["retention_mismatch"])
        .says(&["locktide run --retention 720h\n", "retention of 1h, but the last round kept 30d"]);
    site.status_with("--retention 720h", 0).await.chains("/warnings", &[]);
}

#[tokio::test]
async fn after_the_retention_is_raised_it_says_when_gc_resumes() {
    let site = Site::new().await;
    site.gc("10m").await;
    site.gc("24h").await;

    let resumes_at = site.cluster.gc_safe_point().saturating_add(DAY);
    let status = site.status(0).await.gc("waiting", &["retention_not_reached"]);
    status
        .says(&["GC is WAITING.", "retention of 1d; GC resumes at 2026-03-02 08:50:"])
        .has("/gc/findings/0/causes/0/resumes_at", resumes_at.to_string());
}

#[tokio::test]
async fn a_claim_far_above_the_safe_point_means_that_rounds_do_not_finish() {
    for api in [PdApi::Legacy, PdApi::New] {
        let site = Site::with(Cluster::builder().pd_api(api)).await;
        site.cluster.etcd().put(TIDB_KEY, "{}");
        site.collect(site.ago(3 * DAY));
        let claim = site.ago(HOUR);
        site.cluster.set_hold("gc_worker", claim, Duration::MAX);

        let status = site.status(3).await.gc("blocked", &["rounds_unfinished"]);
        status
            .says(&["rounds start but do not finish: one claimed 2026-03-01 08:00:"])
            .says(&["yet the safe point is 2026-02-26 09:00:"])
            .has("/gc/findings/0/causes/0/claimed", claim.to_string());
    }
}

#[tokio::test]
async fn a_failing_round_is_followed_to_its_error_and_to_the_store_that_is_down() {
    let site = Site::new().await;
    site.collect(site.ago(10 * MINUTE));
    let error = r#"cannot commit "user/ann" of transaction 77"#;
    site.record(RoundOutcome::Failed, Some(error)).await;
    let failing = "rounds_unfinished > round_failed";
    site.status(0).await.gc("healthy", &[failing]).says(&["Note   rounds start", error]);

    site.cluster.stop(Node::Store(2));
    site.cluster.advance_clock(2 * HOUR);
    site.record(RoundOutcome::Unfinished, None).await;

    let status = site.status_with("--redact", 3).await;
    status
        .gc("blocked", &[&format!("{failing} > store_down")])
        .chains("/warnings", &[])
        .says(&["failed: ?", "is down: PD last heard from it 2h ago"])
        .omits("user/ann")
        .has("/rounds/1/error", "?")
        .has("/gc/findings/0/causes/2/store", 2);
}

#[tokio::test]
async fn a_first_round_under_way_is_not_taken_for_a_failure() {
    let site = Site::new().await;
    site.cluster.set_hold("gc_worker", site.ago(10 * MINUTE), Duration::MAX);
    site.record(RoundOutcome::Unfinished, None).await;
    site.status(3).await.gc("never_ran", &["round_running"]).says(&["has yet to finish"]);

    site.cluster.stop(Node::Store(2));
    site.cluster.advance_clock(5 * MINUTE);
    site.status(3).await.gc("never_ran", &["round_running > store_down"]).omits("Fix    wait");
    site.cluster.resume(Node::Store(2));

    site.cluster.advance_clock(2 * HOUR);
    let status = site.status(3).await.gc("never_ran", &["rounds_unfinished > no_runner"]);
    status.says(&["the safe point has never moved", "locktide run --retention 24h\n"]);
}

#[tokio::test]
async fn a_store_that_stops_nothing_yet_is_a_warning_and_down_only_once_pd_misses_it() {
    let site = Site::new().await;
    site.gc("10m").await;
    site.cluster.stop(Node::Store(3));
    let status = site.status(0).await.chains("/warnings", &["store_unreachable"]);
    status.says(&["store 3 does not answer from here"]).has("/stores/2/state", "unreachable");

    site.cluster.advance_clock(5 * MINUTE);
    let status = site.status(0).await.chains("/warnings", &["store_down"]);
    status.says(&["Note   store 3 at 127.0.0.1:", "is down"]).has("/stores/2/state", "down");
}

#[tokio::test]
async fn a_store_that_is_too_old_for_gc_is_named() {
    let site = Site::new().await;
    site.cluster.set_store_version(2, "6.5.0");
    let status = site.status(3).await.gc("never_ran", &["store_too_old"]);
    status.says(&["store 2 runs TiKV 6.5.0", "upgrade TiKV to 6.5.3"]);
}
