//! Garbage of every kind, and an exact account of it, for the `space` scenario and benchmark.

mod census;
mod workload;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use gcutil::Timestamp;
use locktide_proto::kvrpcpb::KvPair;
use serde::Deserialize;

pub use self::census::{Amount, Census};
pub use self::workload::{AVERAGE_VERSION_BYTES, Workload};
use crate::program::Program;
use crate::wait::{PATIENCE, retry};
use crate::wire::Wire;

/// How far `space` may be from an exact count.
pub const ESTIMATE_TOLERANCE: f64 = 0.25;

/// How many more versions than the live data's a compaction may leave.
pub const VERSION_TOLERANCE: f64 = 0.05;

/// The totals of `space --json`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Totals {
    pub versions: u64,
    pub garbage_versions: u64,
}

impl Totals {
    pub async fn estimated_by(locktide: &Program) -> Result<Self> {
        serde_json::from_str(&locktide.read("space --json").await?).context("`space --json`")
    }

    pub fn exact(workload: &Workload, census: &Census, safe_point: Timestamp) -> Self {
        let stored = census.stored().versions;
        Self {
            versions: workload.versions_of_live_ranges() + stored,
            garbage_versions: stored - census.live(safe_point).versions,
        }
    }

    pub fn is_close_to(self, exact: Self) -> bool {
        [(self.versions, exact.versions), (self.garbage_versions, exact.garbage_versions)]
            .into_iter()
            .all(|(estimate, exact)| excess(estimate, exact).abs() <= ESTIMATE_TOLERANCE)
    }
}

/// By what share of `reference` a value lies above it.
pub fn excess(value: u64, reference: u64) -> f64 {
    value as f64 / reference as f64 - 1.0
}

/// The ranges with garbage, on each replica.
pub async fn count(wire: &Wire, workload: &Workload) -> Result<Vec<Census>> {
    let (stores, ranges) = (wire.store_addresses().await?, workload.garbage_ranges());
    try_join_all(stores.iter().map(|store| Census::take(wire, store, &ranges))).await
}

/// What readers see, which no compaction may change.
pub struct Reads {
    /// The ranges with garbage, at each snapshot and now.
    snapshots: Vec<(Timestamp, Vec<KvPair>)>,
    /// The other ranges, whose keys have one version each.
    live_ranges: Vec<KvPair>,
    pub replicas: Vec<Census>,
}

impl Reads {
    pub async fn take(wire: &Wire, workload: &Workload, snapshots: &[Timestamp]) -> Result<Self> {
        let now = wire.now().await?;
        let read = async |ranges: Vec<_>, at| {
            let mut pairs = Vec::new();
            for range in ranges {
                pairs.extend(wire.pairs(&range, at).await?);
            }
            pairs.retain(|pair: &KvPair| Workload::has_written(&pair.key));
            anyhow::Ok(pairs)
        };
        let mut seen = Vec::new();
        for &at in snapshots.iter().chain([&now]) {
            seen.push((at, read(workload.garbage_ranges(), at).await?));
        }
        let live_ranges = read(workload.live_ranges(), now).await?;
        let (found, written) = (live_ranges.len() as u64, workload.versions_of_live_ranges());
        ensure!(found == written, "the live ranges hold {found} of their {written} keys");
        // A follower hears that the last write has committed only with the next heartbeat.
        let replicas = retry(PATIENCE, async || {
            let replicas = count(wire, workload).await?;
            let keys = Vec::from_iter(replicas.iter().map(|replica| replica.read(now).len()));
            let agree = replicas.windows(2).all(|pair| pair[0].read(now) == pair[1].read(now));
            ensure!(agree, "the replicas read differently at {now}, with {keys:?} keys");
            Ok(replicas)
        });
        let replicas = replicas.await?;
        Ok(Self { snapshots: seen, live_ranges, replicas })
    }

    /// Only leaders serve scans, so each replica's records are also read as a leader would.
    pub fn check_same_as(&self, before: &Self) -> Result<()> {
        ensure!(self.live_ranges == before.live_ranges, "the live ranges read differently");
        for ((at, now), (_, then)) in self.snapshots.iter().zip(&before.snapshots) {
            ensure!(now == then, "a scan at {at} reads differently");
            for (n, (now, then)) in self.replicas.iter().zip(&before.replicas).enumerate() {
                ensure!(now.read(*at) == then.read(*at), "replica {n} reads differently at {at}");
            }
        }
        Ok(())
    }
}
