//! `locktide run`: elections, signals, outages and logs.

use std::time::Duration;

use gcutil::Timestamp;
use mockstore::{BackupTask, Cluster, Debris, Effect, Fate, Fault, Node, Rpc};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::daemon::{Daemon, QUICK_GC};
use crate::harness::{eventually, locktide, serve};

const HOUR: Duration = Duration::from_secs(3600);
const ELECTIONS: [&str; 2] = ["/locktide/gc/owner/", "/tidb/br-stream/owner/"];
const LEADS: [&str; 2] = ["locktide_gc_leader", "tidb_log_backup_advancer_owner"];
const ADVANCED: &str = r#"locktide_gc_rounds_total{outcome="advanced"}"#;

fn candidates(cluster: &Cluster) -> [usize; 2] {
    ELECTIONS.map(|prefix| cluster.etcd().list(prefix).len())
}

/// Starts a daemon that leads both jobs, then one that stands by for both.
async fn leader_and_standby(cluster: &Cluster) -> (Daemon, Daemon) {
    let leader = Daemon::start(cluster, QUICK_GC).await;
    for gauge in LEADS {
        leader.reaches(gauge, 1.0).await;
    }
    let standby = Daemon::start(cluster, QUICK_GC).await;
    eventually("both stand", async || candidates(cluster) == [2, 2]).await;
    (leader, standby)
}

async fn gc_moves(cluster: &Cluster) {
    let target = cluster.now().saturating_sub(HOUR);
    eventually("GC moves", async || cluster.gc_safe_point() > target).await;
}

#[tokio::test]
async fn one_daemon_leads_and_sigterm_hands_over_at_once() {
    let cluster = serve(Cluster::builder()).await;
    let (leader, standby) = leader_and_standby(&cluster).await;
    leader.reaches(ADVANCED, 2.0).await;
    for series in [LEADS[0], LEADS[1], ADVANCED] {
        assert_eq!(standby.value(series).await, Some(0.0), "{series}");
    }
    assert_eq!(standby.get("/readyz").await.0, 200);

    let stopped = leader.process.terminate().await.exits(0).logs(&["stopping on SIGTERM"]);
    assert_eq!(stopped.stdout, "");
    assert_eq!(candidates(&cluster), [1, 1], "it resigned, and did not wait for its lease");
    standby.reaches(ADVANCED, 1.0).await;
    standby.reaches(LEADS[1], 1.0).await;
}

#[tokio::test]
async fn sigterm_in_the_middle_of_a_round_leaves_the_safe_point() {
    let cluster = serve(Cluster::builder()).await;
    let daemon = Daemon::start(&cluster, "--retention 1h").await;
    eventually("the round sweeps", async || cluster.count(Rpc::ScanLock) > 0).await;
    daemon.process.terminate().await.exits(0);
    assert_eq!((cluster.gc_safe_point(), candidates(&cluster)), (Timestamp::ZERO, [0, 0]));
}

#[tokio::test]
async fn a_leader_that_wakes_after_losing_its_lease_stands_by_and_lowers_nothing() {
    let cluster = serve(Cluster::builder()).await;
    let (mut frozen, standby) = leader_and_standby(&cluster).await;
    let hang = cluster.inject(Fault::new(Effect::Hang).on(Rpc::ScanLock).times(1));
    eventually("a round is under way", async || hang.hits() == 1).await;
    frozen.process.signal(Signal::SIGSTOP);
    cluster.etcd().expire_leases();
    cluster.advance_clock(HOUR);
    standby.reaches(ADVANCED, 1.0).await;

    let published = cluster.etcd().record("/tidb/store/gcworker/saved_safe_point");
    let mut last = cluster.txn_safe_point();
    frozen.process.signal(Signal::SIGCONT);
    frozen.process.logged("no longer leads GC").await;
    gc_moves(&cluster).await;

    assert_eq!(frozen.value(LEADS[0]).await, Some(0.0));
    for change in published.try_iter() {
        let value = str::from_utf8(change.value.as_deref().unwrap()).unwrap().parse().unwrap();
        assert!(Timestamp::new(value) >= last, "the published safe point fell");
        last = Timestamp::new(value);
    }
}

#[tokio::test]
async fn it_outlives_an_outage_of_pd_at_its_start_and_later() {
    let cluster = serve(Cluster::builder()).await;
    cluster.stop(Node::Pd(0));
    let mut daemon = Daemon::start(&cluster, QUICK_GC).await;
    daemon.process.logged("trying again").await;

    for cause in ["not connected to PD", "PD"] {
        cluster.stop(Node::Pd(0));
        eventually("it is not ready", async || {
            let (status, body) = daemon.get("/readyz").await;
            status == 503 && body.contains(cause)
        })
        .await;
        assert_eq!(daemon.get("/healthz").await.0, 200);
        assert_eq!(daemon.value("locktide_cluster_readable").await, Some(0.0));

        cluster.resume(Node::Pd(0));
        gc_moves(&cluster).await;
        eventually("it is ready", async || daemon.get("/readyz").await.0 == 200).await;
    }
}

#[tokio::test]
async fn it_stops_cleanly_while_pd_is_away() {
    let cluster = serve(Cluster::builder()).await;
    let connected = Daemon::start(&cluster, QUICK_GC).await;
    connected.reaches(ADVANCED, 1.0).await;
    cluster.hang(Node::Pd(0));
    let connecting = Daemon::start(&cluster, QUICK_GC).await;

    connecting.process.terminate().await.exits(0);
    connected.process.terminate().await.exits(0).logs(&["lapses with its lease"]);
}

#[tokio::test]
async fn gc_waits_for_a_store_that_is_down_and_for_a_new_pd_leader() {
    let cluster = serve(Cluster::builder().pd_members(3).splits(["m"])).await;
    let orphan = cluster.plant(Debris::Prewritten, ["a", "x"]);
    cluster.advance_clock(2 * HOUR);
    cluster.move_leader("x", 2);
    cluster.move_leader("a", 1);
    cluster.stop(Node::Store(2));
    let daemon = Daemon::start(&cluster, QUICK_GC).await;
    eventually("the other store is swept", async || cluster.lock_count() == 1).await;
    assert_eq!(cluster.gc_safe_point(), Timestamp::ZERO);

    cluster.stop(Node::Pd(0));
    cluster.set_pd_leader(Some(1));
    cluster.resume(Node::Store(2));
    daemon.reaches(ADVANCED, 1.0).await;
    assert_eq!(orphan.fate(), Fate::RolledBack);
}

#[tokio::test]
async fn gc_is_refused_while_tidb_runs_and_starts_once_it_is_gone() {
    let cluster = serve(Cluster::builder()).await;
    cluster.etcd().put("/tidb/server/info/1", "{}");
    let mut daemon = Daemon::start(&cluster, QUICK_GC).await;
    daemon.process.logged("TiDB is running").await;
    daemon.reaches(r#"locktide_gc_rounds_total{outcome="refused"}"#, 2.0).await;
    assert_eq!(cluster.txn_safe_point(), Timestamp::ZERO);

    cluster.etcd().delete("/tidb/server/info/1");
    gc_moves(&cluster).await;
}

#[tokio::test]
async fn it_says_so_when_it_has_nothing_to_do() {
    let cluster = serve(Cluster::builder()).await;
    let daemon = Daemon::start(&cluster, "--no-janitor").await;
    daemon.ticks_on().await;
    assert_eq!(candidates(&cluster), [0, 1]);
    let log = daemon.process.terminate().await.exits(0).logs(&["GC is off"]).stderr;
    assert_eq!(log.matches("nothing to do").count(), 1, "{log}");
    assert_eq!(cluster.txn_safe_point(), Timestamp::ZERO);
}

#[tokio::test]
async fn without_the_advancer_it_stays_out_of_that_election() {
    let cluster = serve(Cluster::builder()).await;
    let daemon = Daemon::start(&cluster, &format!("{QUICK_GC} --no-advancer")).await;
    daemon.reaches(ADVANCED, 2.0).await;
    assert_eq!(candidates(&cluster), [1, 0]);
}

#[tokio::test]
async fn json_logs_are_one_object_a_line_and_hold_no_credentials() {
    for flag in ["--json", "--log-format json"] {
        let cluster = serve(Cluster::builder()).await;
        cluster.br_log_start("pitr", [("a", "z")]);
        let mut daemon =
            Daemon::start(&cluster, &format!("{QUICK_GC} --log-level debug {flag}")).await;
        daemon.process.logged("following backup task").await;
        let round: Value =
            serde_json::from_str(&daemon.process.logged("GC advanced").await).unwrap();
        assert_eq!((&round["level"], &round["regions"]), (&"INFO".into(), &1.into()), "{round}");
        assert!(round["safe_point"].is_string(), "{round}");

        for line in daemon.process.terminate().await.exits(0).stderr.lines() {
            assert!(serde_json::from_str::<Value>(line).unwrap()["message"].is_string(), "{line}");
            assert!(!line.contains(BackupTask::SECRET), "{line}");
        }
    }
}

#[tokio::test]
async fn bad_settings_end_it_before_it_sends_anything() {
    let cluster = serve(Cluster::builder()).await;
    for (flags, cause) in [
        ("--no-advancer --no-janitor", "nothing to do"),
        ("--observe --take-ownership", "cannot be used with"),
        ("--observe --no-advancer", "at most one"),
        ("--tick-interval 12", "12 has no unit"),
        ("--tick-interval 2h", "tick interval must be at most"),
        ("--retention 1h --gc-interval 0s", "cannot be zero"),
        ("--status-addr 9479", "HOST:PORT"),
        ("--ca missing.pem --cert missing.pem --key missing.pem", "missing.pem"),
    ] {
        locktide(&format!("run {flags}")).on(&cluster).run().await.exits(2).logs(&[cause]);
    }
    let taken = locktide("run --status-addr").arg(cluster.address(Node::Pd(0))).on(&cluster);
    taken.run().await.exits(1).logs(&["--status-addr", "in use"]);
    assert_eq!(cluster.counts().into_values().sum::<u64>(), 0);
}

#[tokio::test]
async fn redaction_keeps_keys_and_the_stores_own_words_out_of_the_log() {
    let cluster = serve(Cluster::builder().splits(["secret"])).await;
    cluster.on_scan_locks(|_, scan| scan.answer_abort("no key 736563726574"));
    for (flag, is_shown) in [("", true), ("--redact", false)] {
        let mut daemon = Daemon::start(&cluster, &format!("{QUICK_GC} {flag}")).await;
        daemon.process.logged("the GC round failed").await;
        let log = daemon.process.terminate().await.exits(0).logs(&["the store says"]).stderr;
        assert_eq!([log.contains("secret"), log.contains("736563726574")], [is_shown; 2], "{log}");
    }
}

#[tokio::test]
async fn the_orphans_of_one_tick_share_a_line_of_the_log() {
    let cluster = serve(Cluster::builder()).await;
    cluster.plant(mockstore::Debris::PrimaryCommitted, ["a", "b"]);
    cluster.plant(mockstore::Debris::Prewritten, ["c"]);
    cluster.advance_clock(std::time::Duration::from_secs(3600));
    let mut daemon = Daemon::start(&cluster, "").await;
    let line = daemon.process.logged(r#"cleared 2 orphans; the oldest was 1h old, on "b""#).await;
    assert!(line.contains("committed=1 rolled_back=1 released=0"), "{line}");
}
