//! `locktide run` as the log-backup advancer.

use std::time::Duration;

use gcutil::Timestamp;
use mockstore::{BackupTask, Cluster, Debris, Effect, Fate, Fault, Rpc};

use crate::daemon::{Daemon, QUICK_GC};
use crate::harness::{assert_contains, eventually, serve};

const MINUTE: Duration = Duration::from_secs(60);
const TIDB_CANDIDATE: &str = "/tidb/br-stream/owner/1";
const OWNER: &str = "tidb_log_backup_advancer_owner";
const LAST_CHECKPOINT: &str = r#"tidb_log_backup_last_checkpoint{task="pitr"}"#;

async fn backed_up() -> Cluster {
    let flush_interval = Duration::from_millis(200);
    let cluster =
        serve(Cluster::builder().splits(["c", "d", "e", "f", "m"]).flush_interval(flush_interval))
            .await;
    cluster.br_log_start("pitr", [("a", "z")]);
    cluster
}

fn checkpoint(cluster: &Cluster) -> Option<Timestamp> {
    cluster.etcd().backup_tasks()[0].checkpoint
}

async fn checkpoint_reaches(cluster: &Cluster, target: Timestamp) {
    eventually("the checkpoint moves", async || checkpoint(cluster) >= Some(target)).await;
}

fn advancers_hold(cluster: &Cluster) -> Option<Timestamp> {
    cluster.holds().iter().find(|hold| hold.id == "log-backup-coordinator").map(|hold| hold.at)
}

#[tokio::test]
async fn with_gc_off_it_clears_an_orphan_and_spares_a_live_transaction() {
    let cluster = backed_up().await;
    let orphan = cluster.plant(Debris::Prewritten, ["a", "x"]);
    let mut live = cluster.begin(["b"]).leave(Debris::Prewritten);
    live.heartbeat(60 * MINUTE).unwrap();
    cluster.advance_clock(MINUTE);

    let mut daemon = Daemon::start(&cluster, "--no-janitor").await;
    eventually("the orphan is gone", async || orphan.fate() == Fate::RolledBack).await;
    checkpoint_reaches(&cluster, live.start_ts()).await;
    daemon.ticks_on().await;
    assert_eq!((live.fate(), checkpoint(&cluster)), (Fate::Locked, Some(live.start_ts())));
    daemon.process.logged(&format!("pinned by live transaction {}", live.start_ts())).await;
    daemon.reaches(r#"locktide_advancer_transactions_total{outcome="rolled_back"}"#, 1.0).await;
    let slowest = daemon.value("tidb_log_backup_current_last_region_id").await;
    assert_eq!(slowest, Some(cluster.region("b").id as f64));

    checkpoint_reaches(&cluster, live.commit_all().unwrap()).await;
    assert_eq!(cluster.txn_safe_point(), Timestamp::ZERO);
}

#[tokio::test]
async fn it_queues_behind_tidb_unless_told_to_take_ownership() {
    let cluster = backed_up().await;
    cluster.etcd().put(TIDB_CANDIDATE, "tidb-1");
    let patient = Daemon::start(&cluster, "").await;
    eventually("it queues", async || cluster.etcd().list("/tidb/br-stream/owner/").len() == 2)
        .await;
    assert_eq!((patient.value(OWNER).await, checkpoint(&cluster)), (Some(0.0), None));

    let taker = Daemon::start(&cluster, "--take-ownership").await;
    taker.reaches(LAST_CHECKPOINT, 1.0).await;
    checkpoint_reaches(&cluster, cluster.now()).await;
    assert_eq!(cluster.etcd().get(TIDB_CANDIDATE), None);
    assert_eq!(patient.value(OWNER).await, Some(0.0));
}

#[tokio::test]
async fn a_deposed_owner_stops_exporting_the_checkpoint() {
    let cluster = backed_up().await;
    let deposed = Daemon::start(&cluster, "").await;
    deposed.reaches(LAST_CHECKPOINT, 1.0).await;

    let _taker = Daemon::start(&cluster, "--take-ownership").await;
    eventually("it stands by", async || deposed.value(OWNER).await == Some(0.0)).await;
    eventually("the gauge goes", async || deposed.value(LAST_CHECKPOINT).await.is_none()).await;
}

#[tokio::test]
async fn beside_tidb_it_clears_locks_and_writes_nothing() {
    let cluster = backed_up().await;
    cluster.etcd().put(TIDB_CANDIDATE, "tidb-1");
    let orphan = cluster.plant(Debris::Prewritten, ["a", "x"]);
    cluster.advance_clock(MINUTE);
    let writes = cluster.etcd().record("/tidb/br-stream/");

    let observer = Daemon::start(&cluster, "--observe").await;
    eventually("the orphan is gone", async || orphan.fate() == Fate::RolledBack).await;
    observer.ticks_on().await;

    assert_eq!(writes.try_iter().count(), 0);
    assert_eq!((advancers_hold(&cluster), observer.value(LAST_CHECKPOINT).await), (None, None));
}

#[tokio::test]
async fn the_metrics_and_the_hold_follow_the_stored_checkpoint() {
    let cluster = backed_up().await;
    let daemon = Daemon::start(&cluster, "").await;
    checkpoint_reaches(&cluster, cluster.now()).await;

    let failing = cluster.inject(Fault::new(Effect::Fail).on(Rpc::EtcdTxn));
    cluster.advance_clock(MINUTE);
    daemon.reaches("locktide_advancer_problems", 1.0).await;
    let stored = checkpoint(&cluster).unwrap();
    assert_eq!(daemon.value(LAST_CHECKPOINT).await, Some(stored.get() as f64));
    assert!(advancers_hold(&cluster).unwrap() < stored);

    failing.clear();
    daemon.reaches(LAST_CHECKPOINT, cluster.now().get() as f64).await;
}

#[tokio::test]
async fn a_task_that_does_not_decode_is_named_and_the_daemon_lives_on() {
    let cluster = backed_up().await;
    cluster.etcd().put("/tidb/br-stream/info/pitr", b"\xff\xff");
    let mut daemon = Daemon::start(&cluster, "").await;
    daemon.process.logged("\"pitr\" cannot be advanced").await;
    daemon.reaches(r#"locktide_backup_state{state="invalid",task="pitr"}"#, 1.0).await;

    cluster.etcd().stop_backup("pitr");
    cluster.br_log_start("pitr", [("a", "z")]);
    checkpoint_reaches(&cluster, cluster.now()).await;
}

#[tokio::test]
async fn gc_waits_for_the_advancer_to_hold_a_backup_whose_holds_have_lapsed() {
    let cluster = serve(Cluster::builder()).await;
    let started = cluster.br_log_start("pitr", [("a", "z")]);
    cluster.br_log_pause("pitr");
    cluster.advance_clock(3 * 24 * 60 * MINUTE);

    let mut daemon = Daemon::start(&cluster, "--retention 1h --reader-wait 0s").await;
    daemon.process.logged("GC waits up to 2m for an advancer").await;
    assert_eq!(cluster.txn_safe_point(), Timestamp::ZERO);

    cluster.etcd().resume_backup("pitr");
    daemon.process.logged("GC advanced").await;
    assert!(cluster.gc_safe_point() < checkpoint(&cluster).unwrap_or(started));
}

#[tokio::test]
async fn gc_holds_a_backup_again_within_the_lag_limit_whatever_the_advancer_does() {
    for (advancer, limit) in [("--no-advancer", "96h"), ("--observe", "0")] {
        let cluster = serve(Cluster::builder()).await;
        let started = cluster.br_log_start("pitr", [("a", "z")]);
        (1..=3).for_each(|store| cluster.break_backup(store, mockstore::BackupFault::FlushesFail));
        cluster.advance_clock(60 * 60 * MINUTE);

        let flags = format!("{QUICK_GC} {advancer} --check-point-lag-limit {limit}");
        Daemon::start(&cluster, &flags).await.process.logged("GC advanced").await;
        assert!(cluster.gc_safe_point() < started, "{flags}");
    }
}

#[tokio::test]
async fn taking_ownership_beats_a_file_that_says_to_observe() {
    let cluster = backed_up().await;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("locktide.toml");
    std::fs::write(&file, "observe = true").unwrap();
    let flags = format!("--config {} --take-ownership", file.display());
    Daemon::start(&cluster, &flags).await.reaches(OWNER, 1.0).await;
}

#[tokio::test]
async fn a_paused_backup_is_warned_of_by_name_as_its_hold_runs_out() {
    let cluster = backed_up().await;
    let mut daemon = Daemon::start(&cluster, QUICK_GC).await;
    checkpoint_reaches(&cluster, cluster.now()).await;
    let protection = r#"locktide_backup_protection_seconds{task="pitr"}"#;
    daemon.reaches(protection, 86_000.0).await;

    cluster.br_log_pause("pitr");
    daemon.process.logged(r#""pitr" is paused, and its hold lapses in"#).await;
    cluster.advance_clock((22 * 60 + 30) * MINUTE);
    daemon.process.logged("its hold lapses in 1h ").await;
    // A jump of hours in the middle of a round would come between its check and its claim.
    daemon.process.terminate().await;
    cluster.advance_clock(120 * MINUTE);
    let mut daemon = Daemon::start(&cluster, QUICK_GC).await;
    daemon.process.logged(r#"and then breaks backup task "pitr""#).await;
    eventually("the gauge falls", async || daemon.value(protection).await == Some(0.0)).await;
    assert!(Some(cluster.txn_safe_point()) < checkpoint(&cluster));

    cluster.force_gc_safe_point(cluster.now().saturating_sub(60 * MINUTE));
    assert_contains(&daemon.process.logged(r#"backup task "pitr" is broken"#).await, &["ERROR"]);
}

#[tokio::test]
async fn a_task_that_a_store_has_failed_is_an_error_with_its_reason() {
    let cluster = backed_up().await;
    let mut daemon = Daemon::start(&cluster, "").await;
    let reason = format!("PUT https://s3/b?sig={} was denied", BackupTask::SECRET);
    cluster.etcd().fail_backup("pitr", 2, &reason);

    let line = daemon.process.logged(r#"backup task "pitr" has failed"#).await;
    assert_contains(&line, &["ERROR", "store 2 says", "PUT https://s3/b?... was denied"]);
    daemon.ticks_on().await;
    let log = daemon.process.terminate().await.stderr;
    assert_eq!(
        (log.matches("has failed").count(), log.matches("is paused").count()),
        (1, 0),
        "{log}"
    );
}

#[tokio::test]
async fn without_a_task_the_log_does_not_speak_of_backup() {
    let cluster = serve(Cluster::builder()).await;
    let mut daemon = Daemon::start(&cluster, QUICK_GC).await;
    daemon.process.logged("GC advanced").await;
    daemon.ticks_on().await;
    let log = daemon.process.terminate().await.stderr;
    assert!(!log.contains("backup") && !log.contains("checkpoint"), "{log}");
}

#[tokio::test]
async fn a_region_that_is_freed_takes_one_line_that_names_it() {
    let cluster = backed_up().await;
    cluster.plant(Debris::Prewritten, ["x"]);
    cluster.advance_clock(MINUTE);
    let daemon = Daemon::start(&cluster, "--no-janitor").await;
    checkpoint_reaches(&cluster, cluster.now()).await;

    let log = daemon.process.terminate().await.stderr;
    let lines: Vec<_> = log.lines().filter(|line| line.contains(" pin")).collect();
    let freed =
        format!("no longer pin the checkpoint of region {} on store", cluster.region("x").id);
    assert!(matches!(lines[..], [line] if line.contains(&freed)), "{log}");
}
