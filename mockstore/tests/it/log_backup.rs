//! The stores flush, pin and report checkpoints as TiKV's log backup does.

use std::time::Duration;

use gcutil::{Key, KeyRange, Timestamp};
use locktide_proto::Channel;
use locktide_proto::logbackup::log_backup_client::LogBackupClient;
use locktide_proto::logbackup::{
    FlushNowRequest, GetLastFlushTsOfRegionRequest, RegionCheckpoint, RegionIdentity,
    SubscribeFlushEventRequest,
};
use mockstore::{BackupFault, Cluster, Debris, Node};
use tokio::time::{sleep, timeout};
use tonic::Code;

/// One store with three regions, cut at "h" and "q", and a task that covers them.
fn backed_up() -> Cluster {
    let cluster = Cluster::builder().stores(1).splits(["h", "q"]).build();
    cluster.etcd().start_backup("pitr", cluster.now(), [("a", "z")]);
    cluster
}

fn client(cluster: &Cluster) -> LogBackupClient<Channel> {
    LogBackupClient::new(cluster.connector().connect(&cluster.address(Node::Store(1))).unwrap())
}

async fn poll(cluster: &Cluster, key: &str) -> RegionCheckpoint {
    let region = cluster.region(key);
    let regions = vec![RegionIdentity { id: region.id, epoch_version: region.version }];
    let request = GetLastFlushTsOfRegionRequest { regions };
    let reply = client(cluster).get_last_flush_ts_of_region(request).await.unwrap();
    reply.into_inner().checkpoints.remove(0)
}

async fn checkpoint(cluster: &Cluster, key: &str) -> Option<Timestamp> {
    let answer = poll(cluster, key).await;
    answer.err.is_none().then_some(Timestamp::new(answer.checkpoint))
}

fn flushed(cluster: &Cluster, key: &str) -> Timestamp {
    cluster.flushed_ts(&KeyRange::single(Key::from(key)))
}

#[tokio::test(start_paused = true)]
async fn the_timer_flushes_every_145_seconds_and_sets_a_hold() {
    let cluster = backed_up();
    let start_ts = cluster.etcd().backup_tasks()[0].start_ts;
    sleep(Duration::from_secs(144)).await;
    assert!(poll(&cluster, "a").await.err.unwrap().not_leader.is_some());

    for flushes in 1..=2 {
        sleep(Duration::from_secs(145)).await;
        let since_start = checkpoint(&cluster, "a").await.unwrap().duration_since(start_ts);
        assert_eq!(since_start, Duration::from_secs(145) * flushes);
    }
    let hold = cluster.holds().into_iter().find(|hold| hold.id == "backup-stream-pitr-1");
    assert_eq!(hold.unwrap().at, start_ts.prev());
}

#[tokio::test(start_paused = true)]
async fn a_prewrite_pins_its_own_region_until_the_flush_after_it_ends() {
    let cluster = backed_up();
    let mut orphan = cluster.plant(Debris::Prewritten, ["m"]);
    let pessimistic = cluster.plant(Debris::Pessimistic, ["x"]);
    cluster.flush_all();
    assert_eq!(checkpoint(&cluster, "m").await, Some(orphan.start_ts()));
    for key in ["a", "x"] {
        assert!(checkpoint(&cluster, key).await > Some(pessimistic.start_ts()), "{key}");
    }

    let commit_ts = orphan.commit_all().unwrap();
    assert_eq!(checkpoint(&cluster, "m").await, Some(orphan.start_ts()));
    let flush = client(&cluster).flush_now(FlushNowRequest {}).await.unwrap().into_inner();
    assert!(flush.results[0].success);
    assert!(checkpoint(&cluster, "m").await > Some(commit_ts));
}

#[tokio::test(start_paused = true)]
async fn a_late_prewrite_lowers_no_checkpoint_and_commits_above_it() {
    let cluster = backed_up();
    let slow = cluster.begin(["m"]);
    cluster.flush_all();
    let promised = flushed(&cluster, "m");
    let slow = slow.leave(Debris::AsyncPrewritten);
    cluster.flush_all();
    assert_eq!(checkpoint(&cluster, "m").await, Some(promised));
    assert!(slow.commit_ts() > Some(promised));

    // A split starts the observation afresh, but what was flushed stays flushed.
    cluster.split("k");
    let stale = poll(&cluster, "m").await;
    assert!(stale.err.unwrap().epoch_not_match.is_some());
    assert_eq!(stale.region.unwrap().epoch_version, cluster.region("m").version - 1);
    cluster.flush_all();
    assert_eq!(checkpoint(&cluster, "m").await, Some(slow.start_ts()));
    assert_eq!(flushed(&cluster, "m"), promised);
    assert!(flushed(&cluster, "i") > promised);
    assert_eq!(cluster.flushed_ts(&KeyRange::all()), promised);
}

#[tokio::test(start_paused = true)]
async fn only_regions_in_the_task_are_observed_and_an_empty_end_is_no_infinity() {
    for (range, observed) in [(("i", "q"), [false, true, false]), (("", ""), [true, false, false])]
    {
        let cluster = Cluster::builder().stores(1).splits(["h", "q"]).build();
        cluster.etcd().start_backup("pitr", cluster.now(), [range]);
        cluster.flush_all();
        assert_eq!(["a", "m", "x"].map(|key| flushed(&cluster, key) > Timestamp::ZERO), observed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_gets_the_current_table_and_each_later_one_in_pages() {
    let cluster = Cluster::builder().stores(1).regions(1_500).build();
    cluster.etcd().start_backup("pitr", cluster.now(), [("a", "z")]);
    cluster.flush_all();
    let request = SubscribeFlushEventRequest::default();
    let mut events = client(&cluster).subscribe_flush_event(request).await.unwrap().into_inner();
    cluster.flush_all();
    for expected in [1_024, 476, 1_024, 476] {
        assert_eq!(events.message().await.unwrap().unwrap().events.len(), expected);
    }
    assert_eq!(cluster.subscribers(1), 1);

    cluster.break_backup(1, BackupFault::DropsEvents);
    cluster.flush_all();
    assert!(timeout(Duration::from_secs(1), events.message()).await.is_err());
    drop(events);
    sleep(Duration::from_secs(1)).await;
    assert_eq!(cluster.subscribers(1), 0);
}

#[tokio::test(start_paused = true)]
async fn the_table_stands_still_while_paused_or_failing_and_outlives_its_task() {
    let cluster = backed_up();
    cluster.flush_all();
    let last = checkpoint(&cluster, "a").await;
    let stalls: [fn(&Cluster); 3] = [
        |cluster| cluster.etcd().pause_backup("pitr"),
        |cluster| cluster.break_backup(1, BackupFault::FlushesFail),
        |cluster| cluster.etcd().stop_backup("pitr"),
    ];
    for stall in stalls {
        cluster.etcd().resume_backup("pitr");
        cluster.heal_backup(1);
        stall(&cluster);
        sleep(Duration::from_secs(600)).await;
        assert!(!cluster.flush(1));
        assert_eq!(checkpoint(&cluster, "a").await, last);
    }
}

#[tokio::test(start_paused = true)]
async fn faults_change_what_is_reported_and_not_what_was_flushed() {
    let cluster = backed_up();
    cluster.break_backup(1, BackupFault::Reports(Timestamp::MAX));
    cluster.flush_all();
    assert_eq!(checkpoint(&cluster, "a").await, Some(Timestamp::MAX));
    assert!(flushed(&cluster, "a") < cluster.now());

    cluster.break_backup(1, BackupFault::ForgetsRegions);
    cluster.break_backup(1, BackupFault::NoFlushNow);
    cluster.break_backup(1, BackupFault::NoSubscriptions);
    assert_eq!(checkpoint(&cluster, "a").await, None);
    let flush = client(&cluster).flush_now(FlushNowRequest {}).await;
    assert_eq!(flush.unwrap_err().code(), Code::Unimplemented);
    let subscription =
        client(&cluster).subscribe_flush_event(SubscribeFlushEventRequest::default()).await;
    assert_eq!(subscription.unwrap_err().code(), Code::Unimplemented);

    cluster.heal_backup(1);
    cluster.flush_all();
    assert_eq!(checkpoint(&cluster, "a").await, Some(flushed(&cluster, "a")));
}

#[tokio::test(start_paused = true)]
async fn healing_the_cluster_ends_its_backup_faults() {
    let cluster = backed_up();
    cluster.break_backup(1, BackupFault::FlushesFail);
    cluster.heal();
    assert!(cluster.flush(1));
}

fn commit(key: &str, commit_ts: Timestamp) -> (Key, Timestamp) {
    (Key::from(key), commit_ts)
}

#[tokio::test(start_paused = true)]
async fn a_retried_flush_uploads_only_the_old_files_and_publishes_current_values() {
    let cluster = backed_up();
    cluster.break_backup(1, BackupFault::UploadsFail);
    assert!(cluster.flush(1), "with nothing to upload, the storage is not touched");
    let before = checkpoint(&cluster, "a").await;
    cluster.put("~outside", "v");
    let first = commit("a", cluster.put("a", "v"));
    let answer = client(&cluster).flush_now(FlushNowRequest {}).await.unwrap().into_inner();
    assert!(answer.results[0].success);
    assert_eq!(checkpoint(&cluster, "a").await, before);

    let second = commit("b", cluster.put("b", "v"));
    cluster.heal_backup(1);
    assert!(cluster.flush(1));
    cluster.etcd().set_backup_checkpoint("pitr", checkpoint(&cluster, "b").await.unwrap());
    assert_eq!(cluster.backed_up("pitr"), std::slice::from_ref(&first));
    assert_eq!(cluster.missing_from_backup("pitr"), std::slice::from_ref(&second));
    assert!(flushed(&cluster, "b") < second.1);

    assert!(cluster.flush(1));
    assert_eq!(cluster.backed_up("pitr"), [first, second]);
}

#[tokio::test(start_paused = true)]
async fn a_pause_or_a_crash_discards_the_files_and_the_next_scan_starts_at_the_checkpoint() {
    let interruptions: [fn(&Cluster); 2] = [
        |cluster| (cluster.br_log_pause("pitr"), cluster.br_log_resume("pitr")).0,
        |cluster| (cluster.stop(Node::Store(1)), cluster.resume(Node::Store(1))).0,
    ];
    for interrupt in interruptions {
        let cluster = backed_up();
        cluster.flush_all();
        let passed = commit("a", cluster.put("a", "v"));
        cluster.etcd().set_backup_checkpoint("pitr", cluster.now());
        let scanned = commit("b", cluster.put("b", "v"));

        interrupt(&cluster);
        cluster.flush_all();

        assert_eq!(cluster.backed_up("pitr"), [scanned]);
        assert_eq!(cluster.missing_from_backup("pitr"), [passed]);
    }
}

#[tokio::test(start_paused = true)]
async fn values_from_before_a_pause_are_published_after_it() {
    let meanwhile: [fn(&Cluster); 2] = [
        |cluster| cluster.move_leader("a", 2),
        |cluster| cluster.break_backup(1, BackupFault::InitialScansStall),
    ];
    for change in meanwhile {
        let cluster = backed_up();
        cluster.add_store();
        let commit_ts = cluster.put("a", "v");
        sleep(Duration::from_secs(11)).await;

        cluster.br_log_pause("pitr");
        change(&cluster);
        cluster.br_log_resume("pitr");
        cluster.flush(1);

        assert!(checkpoint(&cluster, "a").await > Some(commit_ts));
        assert_eq!(cluster.backed_up("pitr"), []);
        cluster.flush(1);
        assert!(checkpoint(&cluster, "a").await < Some(commit_ts));
    }
}

#[tokio::test(start_paused = true)]
async fn the_31st_failure_in_a_row_pauses_the_task_and_holds_its_checkpoint() {
    let cluster = backed_up();
    cluster.set_flush_interval(1, Duration::from_secs(10));
    cluster.break_backup(1, BackupFault::UploadsFail);
    cluster.put("a", "v");
    let is_guarded = || cluster.holds().iter().any(|hold| hold.id == "pitr-1-pause-guard");

    sleep(Duration::from_secs(10 + 29 * 5 + 1)).await;
    assert!(!cluster.etcd().backup_tasks()[0].paused);
    sleep(Duration::from_secs(5)).await;
    assert!(cluster.etcd().backup_tasks()[0].paused && is_guarded());
    assert!(cluster.etcd().get("/tidb/br-stream/last-error/pitr/1").is_some());

    cluster.heal_backup(1);
    cluster.br_log_resume("pitr");
    assert!(cluster.flush(1) && !is_guarded());
    assert_eq!(cluster.backed_up("pitr").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_merge_or_a_new_leader_reports_a_late_lock_below_the_last_value() {
    let changes: [fn(&Cluster); 2] = [
        |cluster| assert!(cluster.merge("a")),
        |cluster| {
            cluster.move_leader("m", cluster.add_store());
            cluster.flush_all();
            cluster.flush_all();
            cluster.move_leader("m", 1);
        },
    ];
    for change in changes {
        let cluster = backed_up();
        let slow = cluster.begin(["m"]);
        cluster.flush_all();
        let slow = slow.leave(Debris::Prewritten);
        change(&cluster);
        cluster.flush_all();
        assert_eq!(checkpoint(&cluster, "m").await, Some(slow.start_ts()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_pipelined_transaction_pins_just_below_its_start() {
    let cluster = backed_up();
    let txn = cluster.plant(Debris::Prewritten, ["m"]);
    cluster.mark_pipelined(txn.start_ts());
    cluster.flush_all();
    assert_eq!(checkpoint(&cluster, "m").await, Some(txn.start_ts().prev()));
}
