//! `locktide space`, `locktide reclaim` and `locktide run --reclaim`.

use std::time::Duration;

use gcutil::KeyRange;
use mockstore::{Cluster, Effect, Fault, Node, Rpc};
use nix::sys::signal::Signal;

use crate::daemon::{Daemon, QUICK_GC};
use crate::harness::{Finished, eventually, locktide, serve};
use crate::read_only::assert_only_looked;

const HOUR: Duration = Duration::from_secs(3600);

/// A JuiceFS directory whose 100 entries were written five times, and 300 live keys under `user:`.
async fn churned() -> Cluster {
    let cluster = serve(Cluster::builder().splits(["v"])).await;
    cluster.set_store_poll_interval(Duration::ZERO);
    cluster.put_many((0..300).map(|n| format!("user:{n}")), 10);
    let entry =
        |n| [&b"volc\xfdA\x04\x10\0\0\0\0\0\0D"[..], format!("file.{n}").as_bytes()].concat();
    (0..5).for_each(|_| _ = cluster.put_many((0..100).map(entry), 300));
    cluster.advance_clock(2 * HOUR);
    cluster
}

async fn collected() -> Cluster {
    let cluster = churned().await;
    let flag = format!("--pd {}", cluster.pd_addresses()[0]);
    let round = locktide(&format!("gc --retention 1h --reader-wait 0s {flag}")).run().await;
    round.exits(0).prints(&[&format!("run `locktide reclaim {flag}`")]);
    cluster.reset_counts();
    cluster
}

async fn run(line: &str, cluster: &Cluster) -> Finished {
    locktide(line).on(cluster).run().await
}

fn versions(cluster: &Cluster) -> [u64; 3] {
    [1, 2, 3].map(|store| cluster.stored(store, &KeyRange::all()).versions)
}

#[tokio::test]
async fn space_and_a_dry_run_name_the_garbage_and_only_look() {
    let cluster = collected().await;
    let json = run("space --json", &cluster).await.exits(0).json();
    assert_eq!([&json["versions"], &json["garbage_versions"]], [800, 400]);
    run("space", &cluster).await.exits(0).prints(&[
        "About 400 of 800 versions are garbage",
        "Can go   400 versions",
        "JuiceFS volume volc",
        "[########..]  80%",
        r#"prefix "user:""#,
        "Next     `locktide reclaim --dry-run`",
    ]);
    let flag = format!("--pd {}", cluster.pd_addresses()[0]);
    let next = format!("Next     `locktide reclaim {flag} --dry-run`");
    locktide(&format!("space {flag}")).run().await.exits(0).prints(&[&next]);
    run("space --prefix user:", &cluster)
        .await
        .exits(0)
        .prints(&["About 0 of 300", "Nothing to do"]);
    run("space --sample-versions 0", &cluster).await.exits(0).prints(&["At least 0", "Unseen"]);
    let hidden = run("space --redact", &cluster).await.exits(0).stdout;
    assert!(!hidden.contains("volc") && !hidden.contains("user"), "{hidden}");

    run("reclaim --dry-run", &cluster)
        .await
        .exits(0)
        .prints(&["would rewrite at least", "to gain about"]);
    assert_only_looked(&cluster);
}

#[tokio::test]
async fn space_says_what_keeps_the_garbage_and_reclaim_needs_gc() {
    let cluster = churned().await;
    run("space", &cluster).await.exits(0).prints(&["GC has never run", "GC must run first"]);
    run("reclaim", &cluster).await.exits(3).logs(&["GC must run first"]);

    assert!(cluster.set_hold("dump", cluster.now().saturating_sub(3 * HOUR), HOUR));
    run("gc --retention 1h --reader-wait 0s", &cluster).await.exits(0);
    let kept = ["Can go   0 versions", r#"Kept     400 versions, by hold "dump""#, "A hold keeps"];
    run("space", &cluster).await.exits(0).prints(&kept);
    run("reclaim", &cluster).await.exits(0).prints(&["Nothing to reclaim"]);
}

#[tokio::test]
async fn reclaim_shows_before_and_after_and_names_the_store_that_it_left() {
    let cluster = collected().await;
    cluster.set_disk_space(2, 100 << 30, 1 << 30);
    let left = "Left     store 2: it is short of disk";
    run("reclaim", &cluster).await.exits(3).prints(&[
        "and 800 versions on all replicas",
        "800 -> 400",
        left,
    ]);
    assert_eq!(versions(&cluster), [400, 800, 400]);

    cluster.stop(Node::Store(2));
    cluster.fail_over(2);
    let json = run("reclaim --json", &cluster).await.exits(1).json();
    assert_eq!(json["stores"][1]["setback"]["kind"], "failed");
    run("space", &cluster).await.exits(1).prints(&["NOT MEASURED: store 2"]);
}

#[tokio::test]
async fn a_signal_stops_reclaim_without_waiting_for_the_store() {
    let cluster = collected().await;
    cluster.set_compaction_time(1, HOUR);
    let running = locktide("reclaim").on(&cluster).spawn();
    eventually("it compacts", async || cluster.count(Rpc::Compact) == 1).await;
    running.signal(Signal::SIGINT);
    running.finish().await.exits(1).prints(&["No range was finished", "Stopped  by a signal"]);
    assert_eq!(cluster.count(Rpc::Compact), 1);
}

#[tokio::test]
async fn status_and_a_gc_forecast_mention_flushed_garbage() {
    let cluster = collected().await;
    cluster.flush_memtables();
    for line in ["status", "gc --retention 1h --dry-run"] {
        run(line, &cluster).await.prints(&["about 1,200 of 2,400 versions", "`locktide space`"]);
    }
}

#[tokio::test]
async fn the_daemon_reclaims_only_when_asked_and_gc_goes_on_meanwhile() {
    let (asked, unasked) = tokio::join!(collected(), collected());
    let plain = Daemon::start(&unasked, QUICK_GC).await;
    let mut daemon = Daemon::start(&asked, &format!("{QUICK_GC} --reclaim")).await;
    daemon.process.logged("reclaim freed").await;
    daemon.reaches("locktide_reclaimed_versions_total", 1200.0).await;
    daemon.reaches("locktide_reclaimed_bytes_total", 1200.0 * 300.0).await;
    assert_eq!(daemon.value(r#"locktide_garbage_versions{store="1"}"#).await, Some(0.0));
    for daemon in [daemon, plain] {
        daemon.reaches(r#"locktide_gc_rounds_total{outcome="advanced"}"#, 5.0).await;
    }
    assert_eq!((versions(&asked), versions(&unasked)), ([400; 3], [800; 3]));
}

#[tokio::test]
async fn files_that_reach_beyond_the_prefix_make_no_lower_bound() {
    let cluster = collected().await;
    cluster.flush_memtables();
    let space = run("space --prefix user:7 --sample-versions 0", &cluster).await;
    space.exits(0).prints(&["About ", "Beyond   files that also hold other keys count whole"]);
}

#[tokio::test]
async fn no_step_is_suggested_that_would_do_nothing() {
    let cluster = collected().await;
    (0..5).for_each(|_| _ = cluster.put_many(["few"], 10));
    cluster.force_gc_safe_point(cluster.now());
    run("space --prefix few", &cluster).await.exits(0).prints(&["About 4 of 5", "Nothing to do"]);

    cluster.inject(Fault::new(Effect::Unimplemented).on(Rpc::GetRangeProperties));
    run("reclaim --dry-run", &cluster).await.exits(1).prints(&["No store could be measured"]);
}
