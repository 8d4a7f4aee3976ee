//! Plays the demo and measures it. Each claim that the story makes in words is checked here.

use std::time::Duration;

use anyhow::{Context, ensure};
use locktide_ops::client::Client;
use locktide_ops::gcutil::Timestamp;
use locktide_ops::gcworker::Outcome;
use locktide_ops::{AdvancerConfig, GcConfig, KeyRange, ReclaimConfig, Worker};
use mockstore::{Cluster, Fate, Rpc};
use tokio::time::{Instant, sleep};

use super::story::{Cleared, Crash, Ending, Healthy, Lags, Reclaimed, Story, Stuck};
use super::workload::{DIRECTORY, Workload};
use crate::output::Age;

const REGIONS: usize = 3_000;
const MINUTE: Duration = Duration::from_secs(60);
const RETENTION: Duration = GcConfig::MIN_RETENTION;

/// What client-go does for a long transaction.
const HEARTBEAT: Duration = Duration::from_secs(10);
const HEARTBEAT_TTL: Duration = Duration::from_secs(20);

/// Two flush periods: one to show that a region is pinned, and one to show that it no longer is.
const LONGEST_RECOVERY: Duration = Duration::from_secs(6 * 60);

struct Stage {
    cluster: Cluster,
    ops: locktide_ops::Cluster,
    worker: Worker,
}

pub async fn play() -> anyhow::Result<Story> {
    let stage = Stage::build().await?;
    let mut workload = Workload::load(&stage.cluster);

    let healthy = stage.with_advancer(AdvancerConfig::default(), stage.idle()).await?;

    let clients = workload.crash_clients();
    let crashed_at = stage.cluster.now();
    let crash = Crash { clients, locks: stage.cluster.lock_count() as u64 };
    let stuck = stage.with_advancer(never_scanning(), stage.stall(crashed_at)).await?;

    let recovery = stage.recover(&mut workload, crashed_at);
    let (cleared, lags) = stage.with_advancer(AdvancerConfig::default(), recovery).await?;

    ensure!(stage.cluster.lock_count() == 0, "locks are left");
    let reclaimed = stage.reclaim().await?;
    let ending =
        Ending { lags, records_intact: workload.verify()?, versions_dropped: workload.collected() };
    Ok(Story {
        stores: stage.cluster.stores().len() as u64,
        regions: stage.cluster.region_count() as u64,
        retention_seconds: Age(RETENTION),
        healthy,
        crash,
        stuck,
        cleared,
        ending,
        reclaimed,
    })
}

/// An advancer that only collects checkpoints, since no region ever trails by enough for a scan.
fn never_scanning() -> AdvancerConfig {
    let mut config = AdvancerConfig::default();
    config.pin_threshold = Duration::MAX;
    config.try_advance_threshold = Duration::MAX;
    config
}

impl Stage {
    async fn build() -> anyhow::Result<Self> {
        let cluster = Cluster::builder().regions(REGIONS).build();
        cluster.etcd().start_backup("pitr", cluster.now(), [("a", "z")]);
        let config = locktide_ops::client::Config::new(cluster.pd_addresses());
        let client = Client::connect_with(config, cluster.connector()).await?;
        let ops = locktide_ops::Cluster::from(client);
        let worker = ops.gc(GcConfig::new(RETENTION))?;
        Ok(Self { cluster, ops, worker })
    }

    async fn idle(&self) -> anyhow::Result<Healthy> {
        sleep(15 * MINUTE).await;
        let advancer_scans = self.cluster.count(Rpc::ScanLock);
        let round = self.worker.run_once().await?;
        ensure!(round.limited_by.is_none(), "GC is held back from the start");
        Ok(Healthy { lags: self.lags()?, advancer_scans })
    }

    async fn stall(&self, crashed_at: Timestamp) -> anyhow::Result<Stuck> {
        sleep(30 * MINUTE).await;
        // A round would clear the orphans too, so it is only planned.
        let plan = self.worker.plan().await?;
        ensure!(self.checkpoint()? < crashed_at, "the orphans did not pin the checkpoint");
        Ok(Stuck {
            after_seconds: Age(self.cluster.now().duration_since(crashed_at)),
            lags: self.lags()?,
            gc_limited_by: plan.limited_by.context("nothing held GC back")?.to_string(),
            locks_left: self.cluster.lock_count() as u64,
        })
    }

    async fn recover(
        &self,
        workload: &mut Workload,
        crashed_at: Timestamp,
    ) -> anyhow::Result<(Cleared, Lags)> {
        let mut slow = workload.begin_slow_transaction(HEARTBEAT_TTL)?;
        self.cluster.reset_counts();
        let started = Instant::now();
        while self.checkpoint()? <= crashed_at {
            ensure!(started.elapsed() < LONGEST_RECOVERY, "the checkpoint did not move");
            sleep(HEARTBEAT).await;
            slow.heartbeat(HEARTBEAT_TTL).context("the live transaction was not spared")?;
        }
        let cleared = Cleared {
            took_seconds: Age(started.elapsed()),
            scans: self.cluster.count(Rpc::ScanLock),
            committed: workload.count_crashed(|fate| matches!(fate, Fate::Committed(_))),
            rolled_back: workload.count_crashed(|fate| fate == Fate::RolledBack),
            spared: self.cluster.lock_count() as u64,
        };
        slow.commit_all().context("the live transaction could not commit")?;

        sleep(LONGEST_RECOVERY).await;
        let round = self.worker.run_once().await?;
        ensure!(
            round.outcome == Outcome::Advanced && round.limited_by.is_none(),
            "GC is held back"
        );
        Ok((cleared, self.lags()?))
    }

    async fn reclaim(&self) -> anyhow::Result<Reclaimed> {
        let stores = self.cluster.stores();
        let stored = || stores.iter().map(|&store| self.cluster.stored(store, &KeyRange::all()));
        let measure = || (stored().map(|it| it.versions).sum(), stored().map(|it| it.bytes).sum());
        let (versions_before, bytes_before) = measure();
        let mut config = ReclaimConfig::default();
        config.range = KeyRange::prefix(DIRECTORY);
        let report = self.ops.reclaimer(config)?.run_once(std::future::pending()).await?;
        let ranges = report.stores.iter().map(|store| store.compacted as u64).min();
        let ranges = ranges.filter(|&ranges| ranges > 0).context("a store was not compacted")?;
        let (versions_after, bytes_after) = measure();
        Ok(Reclaimed { versions_before, versions_after, bytes_before, bytes_after, ranges })
    }

    /// Runs an advancer for as long as `scene` lasts.
    async fn with_advancer<T>(
        &self,
        config: AdvancerConfig,
        scene: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        let mut ending = None;
        let shutdown = async { ending = Some(scene.await) };
        self.ops.daemon().advancer(config).run(shutdown).await?;
        ending.context("the advancer stopped early")?
    }

    fn checkpoint(&self) -> anyhow::Result<Timestamp> {
        let task = self.cluster.etcd().backup_tasks().pop();
        task.and_then(|task| task.checkpoint).context("no checkpoint is stored")
    }

    fn lags(&self) -> anyhow::Result<Lags> {
        let now = self.cluster.now();
        Ok(Lags {
            checkpoint_seconds: Age(now.duration_since(self.checkpoint()?)),
            gc_safe_point_seconds: Age(now.duration_since(self.cluster.gc_safe_point())),
        })
    }
}
