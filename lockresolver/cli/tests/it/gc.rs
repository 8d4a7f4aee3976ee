//! `locktide gc`.

use std::time::Duration;

use gcutil::Timestamp;
use mockstore::{Cluster, Debris, Effect, Fate, Fault, Node, PdApi, Rpc};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::{Invocation, eventually, locktide, serve};

const HOUR: Duration = Duration::from_secs(3600);

fn round(cluster: &Cluster, flags: &str) -> Invocation {
    locktide(&format!("gc --retention 1h --reader-wait 0s {flags}")).on(cluster)
}

#[tokio::test]
async fn a_round_settles_what_is_older_than_the_retention_by_pds_clock() {
    for (api, name) in [(PdApi::Legacy, "legacy"), (PdApi::New, "new")] {
        let cluster = serve(Cluster::builder().splits(["m"]).pd_api(api)).await;
        let committed = cluster.plant(Debris::PrimaryCommitted, ["a", "x"]);
        let undecided = cluster.plant(Debris::Prewritten, ["b", "y"]);
        cluster.plant(Debris::Pessimistic, ["c"]);
        // This also puts the host's clock a day behind PD's.
        cluster.advance_clock(24 * HOUR);
        let young = cluster.plant(Debris::Prewritten, ["d"]);

        let report = round(&cluster, "--json").run().await.exits(0).logs(&["unwarned"]).json();

        assert_eq!(committed.fate(), Fate::Committed(committed.commit_ts().unwrap()));
        assert_eq!((undecided.fate(), young.fate()), (Fate::RolledBack, Fate::Locked));
        let safe_point = cluster.gc_safe_point();
        let retained = young.start_ts().saturating_sub(HOUR)..=cluster.now().saturating_sub(HOUR);
        assert!(retained.contains(&safe_point), "{safe_point} is not in {retained:?}");
        assert_eq!(report["outcome"], "advanced");
        assert_eq!(report["pd_api"], name);
        assert_eq!(report["gc_safe_point_before"], json!(null));
        assert_eq!(report["gc_safe_point_after"], safe_point.to_string());
        let counts = ["regions", "locks", "committed", "rolled_back", "released"];
        assert_eq!(counts.map(|count| report[count].clone()), [2, 4, 1, 1, 1], "{report}");
    }
}

#[tokio::test]
async fn a_hold_that_limits_a_round_is_named_and_one_that_stops_it_is_status_3() {
    let cluster = serve(Cluster::builder()).await;
    let held = cluster.now().saturating_sub(72 * HOUR);
    assert!(cluster.set_hold("ticdc\x1b[2J", held, HOUR));

    let limited = round(&cluster, "").run().await.exits(0);
    let limited =
        limited.prints(&["GC advanced", "3d old", "hold \"ticdc", "run `locktide reclaim`"]);
    assert!(!limited.stdout.contains('\x1b'));
    assert_eq!(cluster.gc_safe_point(), held);

    round(&cluster, "").run().await.exits(3).prints(&["BLOCKED", "hold \"ticdc"]);
    let report = round(&cluster, "--json").run().await.exits(3).json();
    assert_eq!(report["outcome"], "blocked");
    assert_eq!(report["limited_by"]["hold"], "ticdc\x1b[2J");
    assert_eq!(cluster.holds().len(), 1);
}

#[tokio::test]
async fn after_the_retention_is_raised_it_says_when_gc_resumes() {
    let cluster = serve(Cluster::builder()).await;
    round(&cluster, "").run().await.exits(0);
    cluster.reset_counts();

    let raised = locktide("gc --retention 24h").on(&cluster).run().await;
    raised.exits(0).prints(&["nothing to do", "GC resumes at", "in 22h 5"]);
    assert_eq!(cluster.count(Rpc::ScanLock), 0);
}

#[tokio::test]
async fn it_refuses_beside_tidb_and_needs_consent_after_it() {
    let cluster = serve(Cluster::builder()).await;
    cluster.etcd().put("/tidb/ddl/global_schema_version", "7");
    cluster.etcd().put("/tidb/server/info/1", "{}");
    round(&cluster, "--allow-tidb-traces").run().await.exits(3).logs(&["TiDB is running"]);

    cluster.etcd().delete("/tidb/server/info/1");
    round(&cluster, "").run().await.exits(3).logs(&["TiDB has run", "--allow-tidb-traces"]);
    assert_eq!(cluster.txn_safe_point(), Timestamp::ZERO);

    round(&cluster, "--allow-tidb-traces").run().await.exits(0);
    assert!(cluster.gc_safe_point() > Timestamp::ZERO);
}

#[tokio::test]
async fn a_reply_that_breaks_the_protocol_fails_the_round_and_names_the_range() {
    let cluster = serve(Cluster::builder().splits(["secret"])).await;
    let misreported = cluster.plant(Debris::Prewritten, ["secret-key"]);
    let elsewhere = cluster.plant(Debris::Prewritten, ["a"]);
    cluster.advance_clock(2 * HOUR);
    cluster.on_scan_locks(|_, scan| {
        let locks = scan.locks.iter_mut().filter(|lock| lock.key().as_bytes() == b"secret-key");
        locks.for_each(|lock| lock.set_type_number(99));
    });

    round(&cluster, "").run().await.exits(1).prints(&["FAILED", "unchanged", "\"secret\"", "99"]);
    let report = round(&cluster, "--json").run().await.exits(1).json();
    assert_eq!(report["outcome"], "failed");
    assert_eq!(report["failed_ranges"][0]["start"], hex::encode("secret"));
    let redacted = round(&cluster, "--redact").run().await.exits(1);
    assert!(!format!("{redacted:?}").contains("secret"), "{redacted:?}");

    assert_eq!(cluster.gc_safe_point(), Timestamp::ZERO);
    assert_eq!((misreported.fate(), elsewhere.fate()), (Fate::Locked, Fate::RolledBack));
}

#[tokio::test]
async fn many_failed_ranges_do_not_bury_the_verdict() {
    let cluster = serve(Cluster::builder().regions(10)).await;
    cluster.on_scan_locks(|_, scan| scan.answer_abort("broken"));
    let text = round(&cluster, "").run().await.exits(1).prints(&["at least 7 other ranges"]);
    assert_eq!(text.stdout.matches("broken").count(), 3);
    let report = round(&cluster, "--json").run().await.exits(1).json();
    assert_eq!(report["failed_ranges"].as_array().unwrap().len(), 10);
}

#[tokio::test]
async fn a_signal_during_the_last_step_does_not_promise_that_the_safe_point_stays() {
    let cluster = serve(Cluster::builder()).await;
    cluster.inject(Fault::new(Effect::DelayReply(HOUR)).on(Rpc::UpdateGcSafePoint));
    let running = round(&cluster, "").spawn();
    eventually("PD has the value", async || cluster.gc_safe_point() > Timestamp::ZERO).await;
    running.terminate().await.exits(1).logs(&["may have moved"]);
}

#[tokio::test]
async fn an_interrupted_round_leaves_the_safe_point_and_the_next_one_finishes() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let cluster = serve(Cluster::builder()).await;
        let mut waiting = locktide("gc --retention 1h").on(&cluster).spawn();
        waiting.logged("for readers").await;
        assert!(cluster.txn_safe_point() > Timestamp::ZERO, "readers are told first");
        waiting.signal(signal);
        waiting.finish().await.exits(1).logs(&[signal.as_str(), "safe point stays"]);
        assert_eq!(cluster.gc_safe_point(), Timestamp::ZERO);
        let status = locktide("status --json").on(&cluster).run().await.json();
        assert_eq!(status["rounds"][0]["state"], "stopped");
        assert_eq!(status["rounds"][0]["error"], format!("stopped by {signal}"));

        round(&cluster, "").run().await.exits(0);
        assert_eq!(cluster.gc_safe_point(), cluster.txn_safe_point());
    }
}

#[tokio::test]
async fn it_warns_when_another_program_moves_the_safe_point() {
    let cluster = serve(Cluster::builder()).await;
    round(&cluster, "").run().await.exits(0);
    cluster.force_gc_safe_point(cluster.now());
    cluster.advance_clock(2 * HOUR);
    round(&cluster, "").run().await.exits(0).prints(&["another program also runs GC"]);
}

#[tokio::test]
async fn a_backup_whose_holds_have_lapsed_is_named_before_it_is_broken() {
    let cluster = serve(Cluster::builder()).await;
    let started = cluster.br_log_start("pitr", [("a", "z")]);
    let breaks = async || round(&cluster, "--dry-run --json").run().await.exits(0).json();
    assert_eq!(breaks().await["breaks_backups"], json!([]));

    cluster.br_log_pause("pitr");
    cluster.advance_clock(2 * HOUR);
    assert_eq!(breaks().await["breaks_backups"], json!([]), "the pause still holds it");

    cluster.advance_clock(72 * HOUR);
    let named = json!([{"task": "pitr", "checkpoint": started.to_string()}]);
    assert_eq!(breaks().await["breaks_backups"], named);
    round(&cluster, "--dry-run").run().await.prints(&["would BREAK backup task \"pitr\""]);
    round(&cluster, "").run().await.exits(0).logs(&["breaks backup task \"pitr\""]);
    assert_eq!(breaks().await["breaks_backups"], json!([]), "it is broken already");
}

#[tokio::test]
async fn a_dry_run_that_fails_or_is_refused_does_not_promise_an_advance() {
    let cluster = serve(Cluster::builder()).await;
    cluster.on_scan_locks(|_, scan| scan.answer_abort("broken"));
    round(&cluster, "--dry-run").run().await.exits(1).prints(&["would FAIL to advance"]);
    assert_eq!(round(&cluster, "--dry-run --json").run().await.json()["outcome"], "failed");
    cluster.etcd().put("/tidb/server/info/1", "{}");
    assert_eq!(round(&cluster, "--dry-run --json").run().await.json()["outcome"], "refused");
}

#[tokio::test]
async fn a_bad_value_is_echoed_without_its_control_bytes() {
    let run = locktide("gc --retention 1h\x1b]0;x\x07").env("CLICOLOR_FORCE", "1").run().await;
    assert!(!run.exits(2).logs(&["--retention"]).stderr.contains(['\x1b', '\x07']));
}

#[tokio::test]
async fn the_load_limit_reaches_the_stores() {
    let cluster = serve(Cluster::builder().stores(1).regions(12)).await;
    cluster.inject(Fault::new(Effect::Delay(Duration::from_millis(20))).on(Rpc::ScanLock));
    round(&cluster, "--store-concurrency 2").run().await.exits(0);
    assert!(cluster.peak_in_flight(1) <= 2, "{} at once", cluster.peak_in_flight(1));
    assert_eq!(cluster.count(Rpc::ScanLock), 12);
}

#[tokio::test]
async fn bad_settings_are_refused_before_anything_is_sent() {
    let cluster = serve(Cluster::builder()).await;
    for (flags, cause) in [
        ("", "there is no default"),
        ("--retention 24", "24 has no unit"),
        ("--retention 9m59s", "at least 10m"),
        ("--retention 10M", "unknown unit `M`"),
        ("--retention=-1h", "cannot be negative"),
        ("--retention 1h --reader-wait 100", "100 has no unit"),
        ("--retention 1h --store-concurrency 0", "from 1"),
    ] {
        locktide(&format!("gc {flags}")).on(&cluster).run().await.exits(2).logs(&[cause]);
    }
    assert_eq!(cluster.counts().into_values().sum::<u64>(), 0);
}

#[tokio::test]
async fn an_unreachable_or_wrong_pd_is_one_error_that_names_it() {
    let cluster = serve(Cluster::builder()).await;
    cluster.stop(Node::Pd(0));
    for node in [Node::Pd(0), Node::Store(1)] {
        let address = cluster.address(node);
        let run = locktide("gc --retention 1h --pd").arg(&address).run().await;
        let run = run.exits(1).logs(&["error: ", "PD", &address]);
        assert_eq!((run.stderr.lines().count(), &*run.stdout), (1, ""), "{run:?}");
    }
}

#[tokio::test]
async fn a_pd_address_may_have_a_scheme_spaces_or_a_slash() {
    let cluster = serve(Cluster::builder().pd_members(2)).await;
    let [first, second] = [0, 1].map(|member| cluster.address(Node::Pd(member)));
    for pd in [format!("http://{first}/"), format!(" {first} , {second}/ "), second] {
        locktide("gc --retention 10m0s --reader-wait 0s -u").arg(pd).run().await.exits(0);
    }
}

#[tokio::test]
async fn a_round_finishes_although_nobody_reads_its_output() {
    let cluster = serve(Cluster::builder()).await;
    round(&cluster, "").with_closed_pipes().run().await.exits(0);
    assert!(cluster.gc_safe_point() > Timestamp::ZERO);
}
