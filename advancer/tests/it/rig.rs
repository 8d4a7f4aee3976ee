//! A cluster with a backup task, and advancers that run on it.

use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use advancer::{Activity, Advancer, Backend, Config, Mode, Problem, Report, Slowest};
use gcutil::{KeyRange, Timestamp};
use lockresolver::Resolver;
use locktide_client::Client;
use mockstore::{BackupTask, Builder, Cluster, Debris, Host, Txn, region_key};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::sleep;

pub const TASK: &str = "pitr";
pub const HOLD: &str = "log-backup-coordinator";
pub const CHECKPOINT_KEY: &str = "/tidb/br-stream/checkpoint/pitr/central_global";
pub const PAUSE_KEY: &str = "/tidb/br-stream/pause/pitr";
pub const OWNER_PREFIX: &str = "/tidb/br-stream/owner/";

/// Enough for each of three stores to date its flushes by its own regions.
pub const REGIONS: usize = 60;
pub const TICK: Duration = Duration::from_secs(12);
/// Every store flushes at least once in this time.
pub const FLUSH: Duration = Duration::from_secs(150);
pub const HOUR: Duration = Duration::from_secs(60 * 60);
/// A flush period, a tick to poll and a tick to store.
pub const HEALTHY_LAG: Duration = Duration::from_secs(175);

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn config(change: impl FnOnce(&mut Config)) -> Config {
    let mut config = Config::default();
    change(&mut config);
    config
}

pub fn mode(mode: Mode) -> Config {
    config(|config| config.mode = mode)
}

pub fn backend(client: &Client) -> Backend {
    Backend::new(client.clone(), Resolver::new(client.clone()))
}

/// A key in region `index`.
pub fn key(index: usize, suffix: &str) -> Vec<u8> {
    [region_key(index).as_bytes(), suffix.as_bytes()].concat()
}

pub struct Rig(Cluster);

impl Deref for Rig {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl Rig {
    pub fn without_task(builder: Builder) -> Self {
        Self(builder.build())
    }

    pub fn on(builder: Builder) -> Self {
        let rig = Self::without_task(builder);
        rig.start_task(rig.now());
        rig
    }

    pub fn new() -> Self {
        Self::on(Cluster::builder().regions(REGIONS))
    }

    /// A task whose checkpoint an owner has just moved.
    pub async fn running() -> (Self, Daemon) {
        Self::new().with_owner(Config::default()).await
    }

    pub async fn with_owner(self, config: Config) -> (Self, Daemon) {
        let is_asking = config.flush_spacing.is_some();
        let daemon = self.spawn(config).await;
        self.wait(secs(1)).await;
        self.flush_all();
        if !is_asking {
            self.flush_all();
        }
        self.wait(TICK).await;
        assert!(self.checkpoint() > self.task().start_ts, "{:?}", daemon.last());
        (self, daemon)
    }

    pub fn start_task(&self, start_ts: Timestamp) {
        self.etcd().start_backup(TASK, start_ts, [("a", "z")]);
    }

    pub async fn client(&self, host: &Host) -> Client {
        let config = locktide_client::Config::new(self.pd_addresses());
        Client::connect_with(config, host.connector()).await.expect("PD is up")
    }

    pub async fn spawn(&self, config: Config) -> Daemon {
        let host = self.host();
        Daemon::spawn(backend(&self.client(&host).await), config, host)
    }

    /// Lets time pass, checking all the while that the checkpoint and the hold are never too high.
    pub async fn wait(&self, duration: Duration) {
        let mut left = duration;
        while !left.is_zero() {
            let step = left.min(secs(5));
            sleep(step).await;
            left -= step;
            self.etcd().backup_tasks().iter().for_each(|task| self.check(task));
        }
    }

    fn check(&self, task: &BackupTask) {
        let Some(checkpoint) = task.checkpoint.filter(|&at| at > task.start_ts) else { return };
        assert_eq!(self.missing_from_backup(&task.name), [], "{checkpoint} has passed these");
        for (start, end) in &task.ranges {
            let range = KeyRange::new(start.clone().into(), Some(end.clone().into()));
            let flushed = self.flushed_ts(&range.expect("the task is valid"));
            assert!(checkpoint <= flushed, "{checkpoint} is stored, but only {flushed} flushed");
        }
        assert!(self.hold(HOLD) < Some(checkpoint), "the hold has passed the checkpoint");
    }

    pub fn task(&self) -> BackupTask {
        let tasks = self.etcd().backup_tasks();
        tasks.into_iter().find(|task| task.name == TASK).expect("the task exists")
    }

    pub fn checkpoint(&self) -> Timestamp {
        self.task().checkpoint.expect("a checkpoint is stored")
    }

    pub fn lag(&self) -> Duration {
        self.now().duration_since(self.checkpoint())
    }

    #[track_caller]
    pub fn assert_caught_up(&self) {
        assert!(self.lag() <= HEALTHY_LAG, "the checkpoint is {:?} behind", self.lag());
    }

    pub fn hold(&self, id: &str) -> Option<Timestamp> {
        self.holds().into_iter().find(|hold| hold.id == id).map(|hold| hold.at)
    }

    /// The index of a region that `store` leads.
    pub fn region_on(&self, store: u64) -> usize {
        let leads = |&index: &usize| self.region(key(index, "")).leader == Some(store);
        (0..REGIONS).find(leads).expect("the store leads a region")
    }

    /// Leaves a crashed client's locks in `regions`, the primary in the first.
    pub fn orphan(&self, regions: impl IntoIterator<Item = usize>) -> Txn {
        let suffix = self.now().to_string();
        self.plant(Debris::Prewritten, regions.into_iter().map(|index| key(index, &suffix)))
    }

    /// Keeps `txn` alive for `duration` as client-go would, with 20 s of TTL every 10 s.
    pub async fn heartbeat(&self, txn: &mut Txn, duration: Duration) {
        for _ in 0..duration.as_secs() / 10 {
            txn.heartbeat(secs(20)).expect("a heartbeating transaction survives");
            self.wait(secs(10)).await;
        }
    }
}

/// An advancer in its run loop. Dropping it shuts it down.
pub struct Daemon {
    pub host: Host,
    reports: Arc<Mutex<Vec<Report>>>,
    shutdown: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Daemon {
    pub fn spawn(backend: Backend, config: Config, host: Host) -> Self {
        let mut advancer = Advancer::new(backend, config).expect("the config is valid");
        let reports = Arc::new(Mutex::new(Vec::new()));
        let sink = reports.clone();
        let (shutdown, signal) = oneshot::channel();
        let task = tokio::spawn(async move {
            let keep = |report: &Report| sink.lock().expect("no panic").push(report.clone());
            advancer.run(async { signal.await.unwrap_or_default() }, keep).await;
        });
        Self { host, reports, shutdown, task }
    }

    pub async fn stop(self) {
        drop(self.shutdown);
        self.task.await.expect("the advancer does not panic");
    }

    pub fn reports(&self) -> Vec<Report> {
        assert!(!self.task.is_finished(), "the advancer has died");
        self.reports.lock().expect("no panic").clone()
    }

    pub fn last(&self) -> Report {
        self.reports().pop().expect("there has been a report")
    }

    pub fn slowest(&self) -> Slowest {
        self.last().task.and_then(|task| task.slowest).expect("a task is running")
    }

    /// Every problem reported so far.
    pub fn problems(&self) -> Vec<Problem> {
        self.reports().into_iter().flat_map(|report| report.problems).collect()
    }

    /// Adds up one of the counts of all reports.
    pub fn total(&self, count: impl Fn(&Activity) -> u64) -> u64 {
        self.reports().iter().map(|report| count(&report.activity)).sum()
    }

    #[track_caller]
    pub fn assert_reports(&self, text: &str) {
        let problems = self.last().problems;
        assert!(problems.iter().any(|problem| problem.to_string().contains(text)), "{problems:?}");
    }
}
