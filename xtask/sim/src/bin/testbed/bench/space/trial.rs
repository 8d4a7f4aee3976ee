//! One contender's turn: the last writes and a GC round, its compactions, and an exact account.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use gcutil::Timestamp;
use tokio::time::{Instant, sleep};

use super::client::Latencies;
use super::rocksdb::Files;
use super::{Args, Contender};
use crate::cluster::Cluster;
use crate::program::Program;
use crate::space::{self, Amount, Census, Reads, Totals, VERSION_TOLERANCE, Workload, excess};
use crate::wait::{PATIENCE, retry, until};
use crate::wire::Wire;

/// Long enough for 500 reads and 500 writes.
const IDLE: Duration = Duration::from_secs(20);

/// Stores whose files stay the same for this long have no compaction under way.
const SETTLED: Duration = Duration::from_secs(2);

/// Deleted keys need three.
const MAX_FULL_PASSES: usize = 5;

pub struct Trial<'a> {
    cluster: &'a Cluster,
    wire: &'a Wire,
    locktide: &'a Program,
    workload: Workload,
    stores: Vec<String>,
    folders: Vec<PathBuf>,
}

pub struct Outcome {
    pub contender: Contender,
    /// What the ranges with garbage must keep.
    pub live: Amount,
    pub before: Vec<Replica>,
    pub after: Vec<Replica>,
    pub took: Duration,
    pub idle: Latencies,
    pub meanwhile: Latencies,
    /// Only for `reclaim`.
    pub checks: Option<Checks>,
}

pub struct Replica {
    /// In the ranges with garbage.
    pub stored: Amount,
    pub files: Files,
}

pub struct Checks {
    pub estimate: Totals,
    pub exact: Totals,
    pub unflushed_versions: u64,
    pub reads: Result<()>,
    /// The bytes that a second run rewrites while the holds stand, and once they are gone.
    pub second_runs: [u64; 2],
}

impl<'a> Trial<'a> {
    pub async fn new(cluster: &'a Cluster, locktide: &'a Program, load: Workload) -> Result<Self> {
        let stores = cluster.wire.store_addresses().await?;
        let folders = stores.iter().map(|store| cluster.servers.data_folder(store));
        let folders = folders.collect::<Result<_>>()?;
        Ok(Self { cluster, wire: &cluster.wire, locktide, workload: load, stores, folders })
    }

    pub async fn run(&self, contender: Contender, args: &Args) -> Result<Outcome> {
        let (wire, workload) = (self.wire, &self.workload);
        let other_bytes = self.bytes_of_the_live_ranges().await?;
        let snapshots = workload.finish(self.cluster, self.locktide).await?;
        self.stores_know(snapshots[0]).await?;
        let counted = space::count(wire, workload).await?;
        let mut outcome = Outcome {
            contender,
            live: counted[0].live(snapshots[0]),
            before: self.replicas(&counted, &other_bytes).await?,
            after: Vec::new(),
            took: Duration::ZERO,
            idle: Latencies::default(),
            meanwhile: Latencies::default(),
            checks: None,
        };
        match contender {
            Contender::Reclaim => return self.reclaim(outcome, &snapshots, &other_bytes).await,
            Contender::Full => self.compact_everything(&mut outcome).await?,
            Contender::Alone => {
                outcome.took = args.alone_minutes * Duration::from_secs(60);
                eprintln!("leaving TiKV alone for {:?}", outcome.took);
                sleep(outcome.took).await;
            }
        }
        outcome.after = self.replicas(&space::count(wire, workload).await?, &other_bytes).await?;
        Ok(outcome)
    }

    pub async fn settled_files(&self) -> Result<Vec<Files>> {
        let read = || self.folders.iter().map(|data| Files::read(data)).collect::<Result<Vec<_>>>();
        retry(PATIENCE, async || {
            let earlier = read();
            sleep(SETTLED).await;
            let files = read()?;
            ensure!(files == earlier?, "RocksDB keeps compacting");
            Ok(files)
        })
        .await
    }

    async fn reclaim(
        &self,
        mut outcome: Outcome,
        snapshots: &[Timestamp],
        other_bytes: &[u64],
    ) -> Result<Outcome> {
        let before = Reads::take(self.wire, &self.workload, snapshots).await?;
        let exact = Totals::exact(&self.workload, &before.replicas[0], snapshots[0]);
        let estimate = Totals::estimated_by(self.locktide).await?;
        let in_files = self.wire.file_properties(&self.stores[0]).await?;
        let in_files: u64 = in_files.get("mvcc.num_versions").context("no versions")?.parse()?;
        for line in ["space", "reclaim --dry-run"] {
            eprintln!("$ locktide {line}\n{}", self.locktide.read(line).await?);
        }

        self.time_idle(&mut outcome).await?;
        self.time(&mut outcome, self.run_reclaim()).await?;
        eprintln!("the timing is over");
        let after = Reads::take(self.wire, &self.workload, snapshots).await?;
        outcome.after = self.replicas(&after.replicas, other_bytes).await?;

        let under_holds = self.rewritten_by_reclaim().await?;
        Workload::release(self.locktide).await?;
        self.run_reclaim().await?;
        outcome.checks = Some(Checks {
            estimate,
            exact,
            unflushed_versions: exact.versions.saturating_sub(in_files),
            reads: after.check_same_as(&before),
            second_runs: [under_holds, self.rewritten_by_reclaim().await?],
        });
        Ok(outcome)
    }

    async fn run_reclaim(&self) -> Result<()> {
        eprintln!("$ locktide reclaim\n{}", self.locktide.patiently().read("reclaim").await?);
        Ok(())
    }

    async fn rewritten_by_reclaim(&self) -> Result<u64> {
        let total = |files: Vec<Files>| files.iter().map(|files| files.rewritten).sum::<u64>();
        let before = total(self.settled_files().await?);
        self.run_reclaim().await?;
        Ok(total(self.settled_files().await?) - before)
    }

    /// Makes no more passes than the target needs. The counts between them are not timed.
    async fn compact_everything(&self, outcome: &mut Outcome) -> Result<()> {
        let pass = async |family| {
            let stores = self.stores.iter();
            try_join_all(stores.map(|store| self.wire.compact(store, family))).await.map(drop)
        };
        self.time_idle(outcome).await?;
        for number in 1..=MAX_FULL_PASSES {
            self.time(outcome, pass("write")).await?;
            let counted = space::count(self.wire, &self.workload).await?;
            let left = counted.iter().map(|replica| replica.stored().versions).max().unwrap_or(0);
            eprintln!("pass {number} over `write` leaves {left} versions");
            if excess(left, outcome.live.versions) <= VERSION_TOLERANCE {
                break;
            }
        }
        self.time(outcome, pass("default")).await?;
        eprintln!("the timing is over");
        Ok(())
    }

    async fn time_idle(&self, outcome: &mut Outcome) -> Result<()> {
        eprintln!("timing a client, idle and beside {:?}", outcome.contender);
        let rest = async {
            sleep(IDLE).await;
            Ok(())
        };
        outcome.idle.during(self.wire, &self.workload, rest).await
    }

    async fn time(&self, into: &mut Outcome, work: impl Future<Output = Result<()>>) -> Result<()> {
        let started = Instant::now();
        into.meanwhile.during(self.wire, &self.workload, work).await?;
        into.took += started.elapsed();
        Ok(())
    }

    /// Waiting here keeps that idle time out of every contender's figures.
    async fn stores_know(&self, safe_point: Timestamp) -> Result<()> {
        for store in &self.stores {
            let knows = async || {
                sleep(Duration::from_secs(1)).await;
                self.wire.knows_safe_point(store, safe_point).await
            };
            until("a store to hear of the safe point", PATIENCE, knows).await?;
        }
        Ok(())
    }

    /// Right after a restart, and before any GC, the files hold exactly what a scan sees.
    async fn bytes_of_the_live_ranges(&self) -> Result<Vec<u64>> {
        let counted = space::count(self.wire, &self.workload).await?;
        let files = self.settled_files().await?.into_iter().zip(counted);
        Ok(files.map(|(files, census)| files.raw_bytes - census.stored().bytes).collect())
    }

    /// A scan misses a deleted value that is still in a file, and the files miss the memtables.
    /// So a replica's bytes are the greater of the two.
    async fn replicas(&self, counted: &[Census], other_bytes: &[u64]) -> Result<Vec<Replica>> {
        let replica = |((files, census), other): ((Files, &Census), &u64)| {
            let mut stored = census.stored();
            stored.bytes = stored.bytes.max(files.raw_bytes.saturating_sub(*other));
            Replica { stored, files }
        };
        let files = self.settled_files().await?;
        Ok(files.into_iter().zip(counted).zip(other_bytes).map(replica).collect())
    }
}

impl Outcome {
    /// Over all stores.
    pub fn rewritten(&self) -> u64 {
        let total = |all: &[Replica]| all.iter().map(|one| one.files.rewritten).sum::<u64>();
        total(&self.after) - total(&self.before)
    }
}
