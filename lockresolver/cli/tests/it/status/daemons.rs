//! The daemons, and what has become of their rounds.

use nix::sys::signal::Signal;

use super::*;
use crate::daemon::Daemon;
use crate::harness::eventually;

async fn has_round(site: &Site, count: usize) {
    let rounds = async || site.cluster.etcd().list("/locktide/gc/rounds/").len() >= count;
    eventually("a round is recorded", rounds).await;
}

#[tokio::test]
async fn every_daemon_is_listed_and_a_difference_is_noted() {
    let site = Site::new().await;
    let mut leader =
        Daemon::start(&site.cluster, "--retention 3h --reader-wait 0s --reclaim").await;
    leader.process.logged("GC advanced").await;
    let mut standby = Daemon::start(&site.cluster, "--retention 1h --reader-wait 0s").await;
    standby.process.logged("the daemons differ in --retention").await;

    let status = site.status(0).await.chains("/warnings", &["settings_differ"]);
    status
        .says(&["leader", "standby", "retention=3h", "retention=1h", "reclaim-threshold=50%"])
        .has("/daemons/0/version", env!("CARGO_PKG_VERSION"))
        .has("/daemons/1/jobs/1/job", "gc")
        .has("/daemons/1/jobs/1/role", "standby")
        .has("/daemons/1/jobs/1/settings/retention", "1h");
    locktide("status --strict").on(&site.cluster).run().await.exits(3);

    standby.process.terminate().await;
    locktide("status --strict").on(&site.cluster).run().await.exits(0);
}

#[tokio::test]
async fn gc_is_blocked_as_soon_as_its_last_daemon_is_gone() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let site = Site::new().await;
        let mut daemon = Daemon::start(&site.cluster, "--retention 3h --reader-wait 0s").await;
        daemon.process.logged("GC advanced").await;
        daemon.process.signal(signal);
        daemon.process.finish().await;
        site.cluster.etcd().expire_leases();
        let status = site.status(3).await.gc("blocked", &["no_runner"]);
        status.says(&["Fix    locktide run --retention 3h\n"]);
    }
}

#[tokio::test]
async fn a_round_that_runs_is_told_from_one_that_was_stopped_or_has_crashed() {
    for command in ["gc", "run"] {
        for (signal, state) in [(Signal::SIGTERM, "stopped"), (Signal::SIGKILL, "crashed")] {
            let site = Site::new().await;
            let runner = locktide(command).arg("--retention=10m").on(&site.cluster).spawn();
            has_round(&site, 1).await;
            let is_listed = async || !site.cluster.etcd().list("/locktide/processes/").is_empty();
            eventually("it is listed", is_listed).await;
            site.status(3)
                .await
                .gc("never_ran", &["round_running"])
                .has("/rounds/0/state", "running");

            runner.signal(signal);
            runner.finish().await;
            site.cluster.etcd().expire_leases();
            site.cluster.advance_clock(MINUTE);
            let status = site.status(3).await.gc("never_ran", &["round_interrupted > no_runner"]);
            // The retention of a round that never ended may be why it was stopped.
            status
                .says(&[state, "run --retention 24h\n"])
                .omits("Fix    wait")
                .has("/rounds/0/state", state);
        }
    }
}

#[tokio::test]
async fn a_daemon_that_refuses_its_rounds_beside_a_stopped_tidb_is_blocked_at_once() {
    let site = Site::new().await;
    site.gc("1h").await;
    site.cluster.etcd().put("/tidb/ddl/global_schema_version", "1");
    let mut daemon = crate::daemon::Daemon::start(&site.cluster, "--retention 1h").await;
    daemon.process.logged("refusing to collect").await;
    site.status(3).await.gc("blocked", &["tidb_stopped"]);
}
