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
