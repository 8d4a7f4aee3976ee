//! Rounds on a timer, under an election.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use gcutil::{Election, Role, RoundLog, RoundOutcome, RunnerKind, Timestamp};
use gcworker::{Config, Event};
use locktide_client::Client;
use mockstore::{Cluster, Effect, Fault, Host, Node, PdApi, Rpc};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::support::*;

struct Daemon {
    host: Host,
    client: Client,
    /// Each event, with the whole seconds since the daemon started.
    events: Arc<Mutex<Vec<(&'static str, u64)>>>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Daemon {
    async fn start(cluster: &Cluster) -> Self {
        let host = cluster.host();
        let client = connect(cluster, &host).await;
        let worker = worker_on(&client, Config::new(RETENTION));
        let (stop, stopped) = oneshot::channel();
        let events = Arc::new(Mutex::new(Vec::new()));
        let (election, log, started) = (Arc::new(client.clone()), events.clone(), Instant::now());
        let note = move |event| {
            let name = match event {
                Event::Elected => "elected",
                Event::Deposed => "deposed",
                Event::Round(_) => "round",
                _ => "failed",
            };
            log.lock().unwrap().push((name, started.elapsed().as_secs()));
        };
        let task =
            tokio::spawn(
                async move { worker.run(election, async { _ = stopped.await }, note).await },
            );
        sleep(Duration::from_secs(1)).await;
        Self { host, client, events, stop, task }
    }

    fn events(&self) -> Vec<(&'static str, u64)> {
        self.events.lock().unwrap().clone()
    }

    fn names(&self) -> Vec<&'static str> {
        self.events().into_iter().map(|(name, _)| name).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn one_of_two_daemons_runs_a_round_every_ten_minutes() {
    let cluster = cluster(PdApi::Legacy);
    let (leader, standby) = (Daemon::start(&cluster).await, Daemon::start(&cluster).await);
    sleep(25 * MINUTE).await;
    assert_eq!(leader.events(), [("elected", 0), ("round", 100), ("round", 700), ("round", 1300)]);
    assert_eq!((standby.events(), cluster.count(Rpc::ScanLock)), (vec![], 3 * 3));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_mid_round_keeps_the_safe_point_and_hands_over_at_once() {
    let cluster = cluster(PdApi::Legacy);
    let (leader, standby) = (Daemon::start(&cluster).await, Daemon::start(&cluster).await);
    leader.stop.send(()).unwrap();
    leader.task.await.unwrap();
    sleep(Duration::from_secs(99)).await;
    assert_eq!(
        (standby.events(), cluster.gc_safe_point()),
        (vec![("elected", 1)], Timestamp::ZERO)
    );

    standby.stop.send(()).unwrap();
    standby.task.await.unwrap();
    assert_eq!(standby.client.leader(Role::GcWorker).await.unwrap(), None);
    let rounds = standby.client.recent().await.unwrap();
    let endings: Vec<_> =
        rounds.iter().map(|it| (it.outcome, it.is_stopped, it.runner_kind)).collect();
    assert_eq!(endings, [(RoundOutcome::Failed, true, RunnerKind::Daemon); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_freezes_mid_round_stops_and_lowers_nothing() {
    for api in APIS {
        let cluster = cluster(api);
        let (frozen, successor) = (Daemon::start(&cluster).await, Daemon::start(&cluster).await);
        frozen.host.freeze();
        sleep(5 * MINUTE).await;
        assert_eq!(successor.names(), ["elected", "round"]);
        let published = (cluster.txn_safe_point(), cluster.gc_safe_point());

        frozen.host.reconnect();
        sleep(2 * MINUTE).await;
        assert_eq!(frozen.names(), ["elected", "deposed"]);
        assert_eq!((cluster.txn_safe_point(), cluster.gc_safe_point()), published);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_before_the_sweep_is_retried_within_a_minute() {
    let cluster = cluster(PdApi::Legacy);
    cluster.inject(Fault::new(Effect::Fail).on(Rpc::UpdateServiceGcSafePoint).times(1));
    let daemon = Daemon::start(&cluster).await;
    sleep(5 * MINUTE).await;
    assert_eq!(daemon.events(), [("elected", 0), ("failed", 0), ("round", 160)]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_sweep_is_not_repeated_before_the_next_interval() {
    let cluster = cluster(PdApi::Legacy);
    cluster.stop(Node::Store(2));
    let daemon = Daemon::start(&cluster).await;
    sleep(5 * MINUTE).await;
    cluster.heal();
    sleep(10 * MINUTE).await;
    assert_eq!(daemon.names(), ["elected", "failed", "round"]);
    assert_eq!(daemon.events()[2].1, 700);
}

#[tokio::test(start_paused = true)]
async fn the_daemon_outlives_an_outage_of_pd() {
    let cluster = cluster(PdApi::Legacy);
    let daemon = Daemon::start(&cluster).await;
    cluster.stop(Node::Pd(0));
    sleep(HOUR).await;
    let fragile = plant_fragile(&cluster);
    cluster.heal();
    sleep(5 * MINUTE).await;
    assert_eq!(daemon.names(), ["elected", "deposed", "elected", "round"]);
    assert_intact(&cluster, &fragile);
}
