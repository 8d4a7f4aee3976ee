//! One strategy's hour on a fresh cluster, with every count taken at mockstore.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use advancer::Advancer;
use anyhow::{Context, Result, ensure};
use gcworker::Worker;
use lockresolver::Resolver;
use locktide_client::Client;
use mockstore::{BackupFault, Cluster, Rpc};
use parking_lot::Mutex;
use tokio::time::interval;

use crate::models;
use crate::workload::{Health, STEP, Workload};

pub const TASK: &str = "pitr";
/// GC rounds in the hour.
pub const SWEEPS: u64 = 6;
const HOUR: Duration = Duration::from_secs(60 * 60);
const RETENTION: Duration = gcworker::Config::MIN_RETENTION;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Ours,
    OursWithoutFlushNow,
    ModelA,
    ModelB,
}

pub struct Hour {
    pub scans: u64,
    pub flushes: u64,
    pub worst_lag: Duration,
    /// The ids of the regions that had an orphan.
    pub pinned: BTreeSet<u64>,
    /// The advancer's scans, by region id.
    scanned: BTreeMap<u64, u64>,
}

impl Hour {
    pub fn advancer_scans(&self) -> u64 {
        self.scanned.values().sum()
    }

    pub fn most_scans_of_a_region(&self) -> u64 {
        self.scanned.values().copied().max().unwrap_or(0)
    }

    pub fn scans_without_orphan(&self) -> u64 {
        let stray = self.scanned.iter().filter(|(region, _)| !self.pinned.contains(region));
        stray.map(|(_, scans)| scans).sum()
    }
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
pub async fn run(regions: usize, strategy: Strategy, health: Health) -> Result<Hour> {
    // The product draws the jitter of its retries from this thread's generator.
    fastrand::seed(0);
    let cluster = Cluster::builder().regions(regions).build();
    cluster.etcd().start_backup(TASK, cluster.now(), [("a", "z")]);
    if strategy == Strategy::OursWithoutFlushNow {
        let stores = cluster.stores().into_iter();
        stores.for_each(|store| cluster.break_backup(store, BackupFault::NoFlushNow));
    }
    let scanned = Arc::new(Mutex::new(BTreeMap::new()));
    if strategy != Strategy::ModelA {
        let scanned = scanned.clone();
        // GC scans below its retention, so any later bound is the advancer's.
        cluster.on_scan_locks(move |cluster, scan| {
            if cluster.now().duration_since(scan.max_ts()) < RETENTION {
                *scanned.lock().entry(scan.region()).or_default() += 1;
            }
        });
    }

    let mut workload = Workload::new(cluster.clone(), health);
    let worst_lag = tokio::select! {
        biased;
        worst_lag = drive(&cluster, &mut workload) => worst_lag?,
        stopped = apply(&cluster, strategy) => match stopped? {},
    };
    Ok(Hour {
        scans: cluster.count(Rpc::ScanLock),
        flushes: cluster.count(Rpc::FlushNow),
        worst_lag,
        pinned: workload.finish()?,
        scanned: std::mem::take(&mut scanned.lock()),
    })
}

/// Runs the workload for the hour, and returns the worst lag of the checkpoint in etcd.
async fn drive(cluster: &Cluster, workload: &mut Workload) -> Result<Duration> {
    let mut steps = interval(STEP);
    let mut worst_lag = Duration::ZERO;
    for _ in 0..HOUR.as_millis() / STEP.as_millis() {
        steps.tick().await;
        workload.step()?;
        let task = cluster.etcd().backup_tasks().pop().context("the task is gone")?;
        ensure!(!task.paused, "the task was paused");
        let lag = cluster.now().duration_since(task.checkpoint.unwrap_or(task.start_ts));
        worst_lag = worst_lag.max(lag);
    }
    Ok(worst_lag)
}

async fn apply(cluster: &Cluster, strategy: Strategy) -> Result<Infallible> {
    let config = locktide_client::Config::new(cluster.pd_addresses());
    let client = &Client::connect_with(config, cluster.connector()).await?;
    let (never, _) = match strategy {
        Strategy::ModelA => return models::sweep_each_minute(cluster, client).await,
        Strategy::ModelB => futures::try_join!(
            collect_garbage(client),
            models::resolve_when_stuck(cluster, client)
        )?,
        Strategy::Ours | Strategy::OursWithoutFlushNow => {
            futures::try_join!(collect_garbage(client), advance(client))?
        }
    };
    Ok(never)
}

async fn collect_garbage(client: &Client) -> Result<Infallible> {
    let config = gcworker::Config::new(RETENTION);
    let mut rounds = interval(config.interval);
    let backend = gcworker::Backend::new(client.clone(), Resolver::new(client.clone()));
    let worker = Worker::new(backend, config)?;
    loop {
        rounds.tick().await;
        worker.run_once().await?;
    }
}

async fn advance(client: &Client) -> Result<Infallible> {
    let backend = advancer::Backend::new(client.clone(), Resolver::new(client.clone()));
    Advancer::new(backend, advancer::Config::default())?.run(pending(), |_| {}).await;
    pending().await
}
