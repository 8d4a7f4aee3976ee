//! Other programs that move the safe point.

use super::*;

const OFF_SWITCHES: [&str; 4] =
    ["JuiceFS", "gc-interval=0", "SurrealDB", "SURREAL_TIKV_GC_ENABLED=false"];

#[tokio::test]
async fn an_application_that_collects_alone_is_told_apart_from_tidb() {
    let site = Site::new().await;
    site.cluster.force_gc_safe_point(site.ago(3 * HOUR));
    let status = site.status(0).await.gc("other_runner", &["other_runner"]);
    status.says(&["GC is run by ANOTHER PROGRAM."]).says(&OFF_SWITCHES);

    site.cluster.etcd().put(TIDB_KEY, "{}");
    site.status(3).await.gc("contested", &["other_runner"]);

    site.collect(site.ago(10 * MINUTE));
    site.status(0).await.gc("healthy", &[]);
}

#[tokio::test]
async fn another_runner_beside_locktide_is_remembered_across_rounds_until_it_has_stopped() {
    let site = Site::new().await;
    site.gc("3h").await;
    site.cluster.force_gc_safe_point(site.ago(2 * HOUR));
    let status = site.status(3).await.gc("contested", &["other_runner"]);
    status.says(&["GC is CONTESTED."]).says(&OFF_SWITCHES);

    let theirs = site.cluster.gc_safe_point();
    site.cluster.advance_clock(10 * MINUTE);
    site.gc("1h").await;
    let status = site.status(3).await.gc("contested", &["other_runner"]);
    status
        .says(&["to 2026-03-01 07:00:", "between 2026-03-01 09:00:", "and 2026-03-01 09:10:"])
        .says(&["keeps at most 2h 10m", "this verdict ends at 2026-03-01 11:10:"])
        .has("/gc/findings/0/causes/0/safe_point", theirs.to_string());

    site.cluster.advance_clock(2 * HOUR);
    site.gc("1h").await;
    site.status(0).await.gc("healthy", &[]);
}

#[tokio::test]
async fn taking_over_from_an_application_is_no_contest() {
    let site = Site::new().await;
    site.cluster.force_gc_safe_point(site.ago(HOUR));
    site.gc("3h").await;
    site.status(0).await.gc("waiting", &["retention_not_reached"]);
}

#[tokio::test]
async fn the_retention_of_a_trial_long_ago_does_not_bind_an_application() {
    let site = Site::new().await;
    site.gc("10m").await;
    site.cluster.advance_clock(7 * DAY);
    site.cluster.force_gc_safe_point(site.ago(3 * HOUR));
    site.status(0).await.gc("other_runner", &["other_runner"]).says(&["retention unknown"]);

    site.cluster.advance_clock(DAY);
    site.status(3).await.gc("blocked", &["no_runner"]).says(&["run --retention 24h\n"]);
}

#[tokio::test]
async fn the_harm_that_another_runner_has_done_is_named() {
    let site = Site::new().await;
    site.cluster.set_hold("nightly-dump", site.ago(4 * HOUR), DAY);
    site.cluster.force_gc_safe_point(site.ago(3 * HOUR));
    let status = site.status(3).await.gc("contested", &["hold_passed > other_runner"]);
    status.says(&[r#"GC has passed hold "nightly-dump" at 2026-03-01 05:00:"#]);

    site.cluster.remove_hold("nightly-dump");
    site.cluster.force_gc_safe_point(site.cluster.now().saturating_add(DAY + 30 * MINUTE));
    let status = site.status(3).await.gc("contested", &["safe_point_in_future > other_runner"]);
    status.says(&["the safe point is 1d ahead of PD's clock"]);
}

#[tokio::test]
async fn the_migration_worker_is_never_harmless() {
    let site = Site::new().await;
    site.collect(site.ago(10 * MINUTE));
    site.cluster.etcd().put("/gc-worker/election/1", "worker");

    let status = site.status(3).await.gc("contested", &["migration_worker"]);
    status.says(&["collects without resolving locks", "Fix    stop it"]);
}

#[tokio::test]
async fn a_new_hold_is_warned_of_a_runner_that_may_ignore_it() {
    let site = Site::new().await;
    site.gc("3h").await;
    for is_contested in [false, true] {
        for command in ["hold add dump --ttl 1h", "hold run -- true"] {
            let log = locktide(command).on(&site.cluster).run().await.exits(0).stderr;
            assert_eq!(log.contains("may not protect anything"), is_contested, "{command}: {log}");
        }
        site.cluster.force_gc_safe_point(site.ago(HOUR));
    }
}
