//! `/metrics`, and the alert rules, dashboard and page that rest on it.

use std::collections::BTreeSet;
use std::time::Duration;

use mockstore::{Cluster, Debris};
use serde_json::Value;

use crate::daemon::{Daemon, QUICK_GC};
use crate::harness::{assert_contains, eventually, project_file, serve};

const HOUR: Duration = Duration::from_secs(3600);
const SAFE_POINT_AGE: &str = "locktide_gc_safe_point_age_seconds";

/// Labels that Prometheus adds to every series.
const TARGET_LABELS: [&str; 2] = ["job", "instance"];

/// Returns the metrics of a daemon that has done some of everything.
async fn busy_metrics() -> String {
    let cluster = serve(Cluster::builder().flush_interval(Duration::from_millis(200))).await;
    (0..3).for_each(|_| _ = cluster.put_many((0..100).map(|n| format!("k{n}")), 10));
    cluster.stores().into_iter().for_each(|store| cluster.set_disk_space(store, 1 << 30, 0));
    cluster.force_gc_safe_point(cluster.now());
    cluster.advance_clock(2 * HOUR);
    // It lies outside the backup.
    cluster.begin(["~"]).aged(HOUR / 6).ttl(HOUR).leave(Debris::Prewritten);
    let started = cluster.br_log_start("pitr", [("a", "z")]).get() as f64;
    let daemon = Daemon::start(&cluster, &format!("{QUICK_GC} --reclaim")).await;
    daemon.reaches(r#"locktide_reclaim_runs_total{outcome="partial"}"#, 1.0).await;
    daemon.reaches("locktide_oldest_lock_age_seconds", 600.0).await;
    daemon.reaches(r#"tidb_log_backup_external_storage_checkpoint{task="pitr"}"#, started).await;
    daemon.reaches("locktide_gc_last_sweep_seconds", 0.0).await;
    daemon.reaches(r#"tidb_log_backup_last_checkpoint{task="pitr"}"#, 1.0).await;
    daemon.reaches(r#"tidb_log_backup_region_checkpoint_event_count{store="1"}"#, 1.0).await;
    daemon.metrics().await
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn metric_names(text: &str) -> BTreeSet<&str> {
    let is_ours = |word: &&str| {
        let rest = word.strip_prefix("locktide_").or(word.strip_prefix("tidb_log_backup_"));
        rest.is_some_and(|rest| !rest.is_empty())
    };
    words(text).filter(is_ours).collect()
}

/// Fails unless each metric in `query` is served, with the labels that the query groups by.
fn check_query(query: &str, legend: &str, metrics: &str) {
    let mut served = String::new();
    for name in metric_names(query) {
        let series = metrics.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        let series: String = series.collect();
        assert!(!series.is_empty(), "{name} is not served, but is in: {query}");
        served += &series;
    }
    assert!(!served.is_empty(), "no metric is in: {query}");

    let between = |text: &'_ str, open: &str, close: char| -> Vec<String> {
        let lists = text.split(open).skip(1).filter_map(|rest| rest.split(close).next());
        let items = lists.flat_map(|list| list.split(','));
        items.filter_map(|item| words(item).next()).map(str::to_owned).collect()
    };
    let labels =
        [between(query, "by (", ')'), between(query, "{", '}'), between(legend, "{{", '}')];
    for label in labels.concat().iter().filter(|label| !TARGET_LABELS.contains(&label.as_str())) {
        assert!(served.contains(&format!("{label}=\"")), "no label {label} in: {query}");
    }
}

#[tokio::test]
async fn the_dashboard_the_alerts_and_the_page_match_what_is_served() {
    let metrics = busy_metrics().await;

    let dashboard: Value =
        serde_json::from_str(&project_file("docs/deploy/dashboard.json")).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let [query, legend] = ["expr", "legendFormat"].map(|key| target[key].as_str().unwrap());
            check_query(query, legend, &metrics);
        }
    }
    check_query(dashboard["templating"]["list"][1]["query"].as_str().unwrap(), "", &metrics);

    let alerts = project_file("docs/deploy/alerts.yml");
    let page = project_file("docs/monitoring.md") + &project_file("docs/space.md");
    let rules: Vec<_> = alerts.split("- alert: ").skip(1).collect();
    assert!(!rules.is_empty());
    for rule in rules {
        check_query(rule.split("labels:").next().unwrap(), "", &metrics);
        assert_contains(&page, &[words(rule).next().unwrap()]);
    }

    let types: String = metrics.split_inclusive('\n').filter(|l| l.starts_with("# TYPE")).collect();
    assert_eq!(metric_names(&page), metric_names(&types));
}

#[tokio::test]
async fn tidbs_metrics_have_tidbs_names_types_and_buckets() {
    let metrics = busy_metrics().await;
    for line in [
        "last_checkpoint gauge",
        "external_storage_checkpoint gauge",
        "advancer_owner gauge",
        "advancer_tick_duration_sec histogram",
        "advancer_batch_size histogram",
        "region_request counter",
        "region_request_failure counter",
        "region_checkpoint_event histogram",
        "current_last_region_id gauge",
        "current_last_region_leader_store_id gauge",
        r#"advancer_tick_duration_sec_bucket{step="try-advance",le="0.01"}"#,
        r#"advancer_tick_duration_sec_bucket{step="get-regions-in-range",le="0.03"}"#,
        r#"advancer_batch_size_bucket{type="checkpoint",le="2048"}"#,
        r#"region_request{result="fail"}"#,
        r#"region_request_failure{reason="epoch-not-match"}"#,
        r#"region_checkpoint_event_bucket{store="1",le="16384"}"#,
    ] {
        assert_contains(&metrics, &[&format!("tidb_log_backup_{line}")]);
    }
}

#[tokio::test]
async fn the_safe_points_age_tells_an_idle_cluster_from_a_blocked_one() {
    let cluster = serve(Cluster::builder()).await;
    let daemon = Daemon::start(&cluster, QUICK_GC).await;
    let retained = HOUR.as_secs_f64()..1.5 * HOUR.as_secs_f64();
    let is_current =
        async || daemon.value(SAFE_POINT_AGE).await.is_some_and(|age| retained.contains(&age));
    eventually("the safe point is current", is_current).await;

    assert!(cluster.set_hold("dump", cluster.now(), 24 * HOUR));
    cluster.advance_clock(3 * HOUR);
    daemon.reaches(r#"locktide_gc_rounds_total{outcome="blocked"}"#, 1.0).await;
    daemon.reaches(SAFE_POINT_AGE, 3.0 * HOUR.as_secs_f64()).await;
    daemon
        .reaches(r#"locktide_oldest_hold_age_seconds{hold="dump"}"#, 3.0 * HOUR.as_secs_f64())
        .await;
    for (path, status) in [("/healthz", 200), ("/readyz", 200), ("/", 404)] {
        assert_eq!(daemon.get(path).await.0, status, "{path}");
    }
}

#[tokio::test]
async fn the_counters_follow_the_rounds() {
    let cluster = serve(Cluster::builder()).await;
    cluster.plant(Debris::PrimaryCommitted, ["a", "b", "c"]);
    cluster.advance_clock(2 * HOUR);
    let daemon = Daemon::start(&cluster, &format!("{QUICK_GC} --no-janitor")).await;
    daemon.reaches("locktide_gc_regions_total", 2.0).await;
    assert_contains(
        &daemon.metrics().await,
        &[
            "\nlocktide_gc_locks_total 2\n",
            "\nlocktide_gc_transactions_total{outcome=\"committed\"} 1\n",
            "\nlocktide_gc_rival_detections_total 0\n",
            "\nlocktide_gc_retention_seconds 3600\n",
        ],
    );

    cluster.force_gc_safe_point(cluster.now());
    daemon.reaches("locktide_gc_rival_detections_total", 1.0).await;
}

#[tokio::test]
async fn a_standby_exports_each_state_of_a_backup() {
    let cluster = serve(Cluster::builder()).await;
    cluster.etcd().put("/tidb/br-stream/owner/1", "tidb-1");
    cluster.etcd().start_backup("pitr", cluster.now().saturating_sub(HOUR), [("a", "z")]);
    let standby = Daemon::start(&cluster, "").await;
    let shows = async |state: &str| {
        let series = format!(r#"locktide_backup_state{{state="{state}",task="pitr"}}"#);
        standby.reaches(&series, 1.0).await;
        assert_eq!(standby.metrics().await.matches("\nlocktide_backup_state").count(), 1);
    };

    shows("running").await;
    standby.reaches(r#"locktide_backup_lag_seconds{task="pitr"}"#, HOUR.as_secs_f64()).await;
    cluster.etcd().pause_backup("pitr");
    shows("paused").await;
    cluster.etcd().fail_backup("pitr", 1, "the bucket is gone");
    shows("failed").await;
    cluster.force_gc_safe_point(cluster.now());
    shows("broken").await;
    cluster.etcd().set_backup_checkpoint("pitr", cluster.now().saturating_add(HOUR));
    shows("invalid").await;
}

#[tokio::test]
async fn the_janitor_runs_by_default_and_counts_what_it_clears() {
    let cluster = serve(Cluster::builder()).await;
    cluster.plant(Debris::PrimaryCommitted, ["a", "b"]);
    cluster.advance_clock(HOUR);
    let mut daemon = Daemon::start(&cluster, "--no-advancer").await;
    daemon.reaches(r#"locktide_janitor_transactions_total{outcome="committed"}"#, 1.0).await;
    daemon.process.logged(r#"committed an orphan, 1h old, on "b""#).await;
    assert_eq!(cluster.lock_count(), 0);
}
