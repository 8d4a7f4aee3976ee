//! `locktide hold`, on both generations of PD.

use std::time::Duration;

use gcutil::Timestamp;
use mockstore::{Cluster, PdApi, Rpc};
use serde_json::{Value, json};

use crate::harness::{Finished, Invocation, assert_contains, locktide, serve};
use crate::read_only::assert_only_looked;

pub const HOUR: Duration = Duration::from_secs(3600);

pub async fn both_generations() -> [Cluster; 2] {
    let on = |api| serve(Cluster::builder().pd_api(api));
    [on(PdApi::Legacy).await, on(PdApi::New).await]
}

pub async fn hold(arguments: &str, cluster: &Cluster) -> Finished {
    locktide(&format!("hold {arguments}")).on(cluster).run().await
}

pub fn under_a_hold(flags: &str, script: &str, cluster: &Cluster) -> Invocation {
    locktide(&format!("hold run {flags} -- sh -c")).arg(script).on(cluster)
}

pub fn hours_ago(cluster: &Cluster, hours: u32) -> Timestamp {
    cluster.now().saturating_sub(hours * HOUR)
}

pub fn names(cluster: &Cluster) -> Vec<String> {
    cluster.holds().into_iter().map(|hold| hold.id).collect()
}

#[tokio::test]
async fn the_list_has_the_live_holds_earliest_first_and_changes_nothing() {
    for cluster in both_generations().await {
        hold("list", &cluster).await.exits(0).prints(&["No holds. GC has never run."]);
        assert_eq!(hold("list --json", &cluster).await.json()["gc_safe_point"], Value::Null);
        cluster.set_hold("lapsed", hours_ago(&cluster, 100), Duration::from_secs(1));
        cluster.advance_clock(HOUR);
        let at = hours_ago(&cluster, 74);
        cluster.set_hold("ticdc", at, Duration::MAX);
        cluster.set_hold("audit", hours_ago(&cluster, 1), 24 * HOUR + HOUR / 2);

        let listing = hold("list --json", &cluster).await.exits(0).json();
        let [first, second] = &listing["holds"].as_array().unwrap()[..] else {
            panic!("{listing}")
        };
        assert_eq!((&first["id"], &first["at"]), (&json!("ticdc"), &json!(at.to_string())));
        assert_eq!(first["expires_in_seconds"], Value::Null);
        assert!(second["expires_in_seconds"].as_f64().unwrap() > 86_400.0);

        let text = hold("list", &cluster).await.exits(0).stdout;
        let rows: Vec<_> = text.lines().collect();
        assert_contains(rows[1], &["ticdc", " UTC", &at.to_string(), "3d 2h", "never"]);
        assert_contains(rows[2], &["audit", "in 1d"]);
        assert_only_looked(&cluster);
    }
}

#[tokio::test]
async fn a_hold_at_zero_is_listed_and_one_that_gc_has_passed_is_marked() {
    let cluster = serve(Cluster::builder()).await;
    cluster.set_hold("zero", Timestamp::ZERO, HOUR);
    assert_eq!(hold("list --json", &cluster).await.json()["holds"][0]["passed_by_gc"], false);
    cluster.force_gc_safe_point(hours_ago(&cluster, 3));
    assert_eq!(hold("list --json", &cluster).await.json()["holds"][0]["passed_by_gc"], true);
    hold("list", &cluster).await.prints(&[r#"GC has already passed "zero""#]);
}

#[tokio::test]
async fn adding_takes_a_tso_an_age_or_a_date_and_says_what_it_replaces() {
    for cluster in both_generations().await {
        let at = hours_ago(&cluster, 5);
        let added = hold(&format!("add dump --at {at} --ttl 2d --json"), &cluster).await.exits(0);
        assert_eq!(added.json()["at"], at.to_string());
        assert_eq!(added.json()["replaced"], Value::Null);
        assert_eq!(cluster.holds()[0].at, at);
        assert!(cluster.holds()[0].expires_in.unwrap() > 47 * HOUR);

        let warning = format!("(TSO {at}), which GC may pass");
        let moved = hold("add dump --at 3h --ttl 1h30m --replace", &cluster).await;
        moved.exits(0).prints(&["3h old", &warning]);
        assert!(cluster.holds()[0].at >= at.saturating_add(2 * HOUR));
    }
    let cluster = serve(Cluster::builder()).await;
    hold("add old --at 2020-03-01T09:12:04Z --ttl 1h", &cluster).await.exits(0);
    assert_eq!(cluster.holds()[0].at.physical_ms(), 1_583_053_924_000);
}

#[tokio::test]
async fn adding_a_hold_again_extends_it_and_never_weakens_it_unasked() {
    for cluster in both_generations().await {
        hold("add upgrade --ttl 30d", &cluster).await.exits(0);
        hold("add upgrade --ttl 30d", &cluster).await.exits(0);
        let at = cluster.holds()[0].at;
        cluster.advance_clock(20 * 24 * HOUR);
        hold("add upgrade --ttl 30d", &cluster).await.exits(0).prints(&["Renewed", "20d old"]);
        hold("add upgrade --ttl 30d --at now", &cluster).await.exits(3).logs(&["move it later"]);
        hold("add upgrade --ttl 1h", &cluster).await.exits(3).logs(&["sooner", "--replace"]);
        assert_eq!(cluster.holds()[0].at, at);
        assert!(cluster.holds()[0].expires_in.unwrap() > 29 * 24 * HOUR);
    }
}

#[tokio::test]
async fn data_that_is_collected_or_claimed_cannot_be_held() {
    for cluster in both_generations().await {
        cluster.force_gc_safe_point(hours_ago(&cluster, 3));
        let earliest = format!("--at {}", cluster.gc_safe_point());
        hold("add late --at 4h --ttl 1h", &cluster).await.exits(3).logs(&["passed it", &earliest]);
        let refused = under_a_hold("--at 4h", "echo ran", &cluster).run().await.exits(3);
        assert_eq!((refused.stdout, names(&cluster)), (String::new(), vec![]));
        hold(&format!("add just-in-time {earliest} --ttl 1h"), &cluster).await.exits(0);
        hold("remove just-in-time", &cluster).await.exits(0);

        cluster.set_hold("gc_worker", hours_ago(&cluster, 1), Duration::MAX);
        hold("add late --at 2h --ttl 1h", &cluster).await.exits(3);
    }
}

#[tokio::test]
async fn bad_input_sets_no_hold() {
    let cluster = serve(Cluster::builder()).await;
    for (arguments, cause) in [
        ("add dump", "--ttl"),
        ("add dump --ttl 600", "unit"),
        ("add dump --ttl 0s", "cannot be zero"),
        ("add dump --ttl 1h --at 1772356324", "a TSO has 18 digits"),
        ("add dump --ttl 1h --at 4000-01-01", "is in the future"),
        ("add gc_worker --ttl 1h", "reserved for GC"),
        ("add ../gc_worker --ttl 1h", "cannot name a hold"),
        ("run --at 4000-01-01 -- true", "is in the future"),
        ("run --id gc_worker -- true", "reserved for GC"),
        ("run --", "COMMAND"),
    ] {
        hold(arguments, &cluster).await.exits(2).logs(&[cause]);
    }
    assert_eq!(cluster.count(Rpc::UpdateServiceGcSafePoint), 0);
}

#[tokio::test]
async fn removing_says_how_far_gc_may_jump() {
    for cluster in both_generations().await {
        let now = cluster.now();
        for (id, hours) in [("feed", 74), ("middle", 10), ("last", 2)] {
            cluster.set_hold(id, now.saturating_sub(hours * HOUR), HOUR);
        }
        let forecast = hold("remove feed --dry-run --json", &cluster).await.exits(0).json();
        assert_eq!(forecast["jump_seconds"], 64.0 * 3600.0);
        assert_eq!(forecast["gc_limit"], now.saturating_sub(10 * HOUR).to_string());
        assert_eq!(forecast["limited_by"]["hold"], "middle");
        assert_only_looked(&cluster);

        hold("remove middle", &cluster).await.exits(0).prints(&["no further", r#"hold "feed""#]);
        let undo = format!("--at {}", now.saturating_sub(74 * HOUR));
        hold("remove feed", &cluster).await.exits(0).prints(&["by up to 3d,", r#""last""#, &undo]);
        hold("remove last", &cluster).await.exits(0).prints(&["up to 2h", "its retention allows"]);
        assert!(names(&cluster).is_empty());
    }
}

#[tokio::test]
async fn removing_fails_if_the_name_is_wrong_or_the_hold_stays() {
    let cluster = serve(Cluster::builder()).await;
    let at = cluster.now();
    cluster.set_hold("nightly-dump", at, HOUR);
    hold("remove nightly-dmup", &cluster).await.exits(1).logs(&[r#"mean "nightly-dump"?"#]);
    hold("remove gc_worker", &cluster).await.exits(1).logs(&["there is no hold"]);
    assert_eq!(cluster.count(Rpc::UpdateServiceGcSafePoint), 0);

    cluster.on_request(move |cluster, _, _| _ = cluster.set_hold("nightly-dump", at, HOUR));
    hold("remove nightly-dump", &cluster).await.exits(1).logs(&["its owner has put it back"]);
}

#[tokio::test]
async fn control_bytes_in_a_name_never_reach_the_terminal() {
    let cluster = serve(Cluster::builder()).await;
    let name = "evil\x1b[2J\nforged\u{9b}";
    let named = |command| locktide(command).arg(name).on(&cluster);
    for command in [
        named("hold add --ttl 1h"),
        locktide("hold list").on(&cluster),
        locktide("hold list --json").on(&cluster),
        named("hold run --id").arg("--").arg("true"),
        named("hold remove"),
        named("hold run --id").arg("--").arg("true"),
    ] {
        let run = command.run().await;
        let seen = run.stdout + &run.stderr;
        assert!(seen.contains("forged") && !seen.contains("\nforged"), "{seen:?}");
        assert!(!seen.contains(['\x1b', '\u{9b}']), "{seen:?}");
    }
}

#[tokio::test]
async fn a_global_barrier_and_a_keyspace_hold_are_removed_by_the_name_that_status_gives() {
    let cluster = serve(Cluster::builder().pd_api(PdApi::New)).await;
    cluster.set_hold("native_br", hours_ago(&cluster, 50), HOUR);
    // Named as a log backup's hold is, but that task is not among the cluster's own.
    cluster.set_keyspace_hold(7, "task_pause_safepoint", hours_ago(&cluster, 49), HOUR);

    let status = locktide("status --json").on(&cluster).run().await.json().to_string();
    assert!(!status.contains("leftover") && !status.contains("hold remove"), "{status}");
    for id in ["native_br", "/keyspace/7/task_pause_safepoint"] {
        assert_contains(&status, &[&format!(r#""hold":"{id}""#)]);
        hold(&format!("remove {id}"), &cluster).await.exits(0);
    }
    hold("list", &cluster).await.prints(&["No holds."]);
}
