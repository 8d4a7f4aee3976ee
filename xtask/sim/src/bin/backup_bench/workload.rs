//! Short transactions throughout, and an orphan at every phase of the flush period.
//!
//! Orphans are far apart on purpose. Each one brings a flush forward, which would expose the next
//! one early and flatter the result.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use gcutil::{Key, KeyRange};
use mockstore::{Cluster, Debris, Fate, Txn, region_key};

/// How often the workload acts, and the lag is sampled.
pub const STEP: Duration = Duration::from_millis(500);
/// TiKV's, with its default settings.
pub const FLUSH_PERIOD: Duration = Duration::from_secs(145);
/// Short transactions last from one step to this many.
const LONGEST_TXN_STEPS: u32 = 4;
const TXNS_PER_STEP: usize = 4;
/// The orphans' phases run from the period's first step to its last second in these strides.
const PHASE_STRIDE: Duration = Duration::from_millis(4480);
const ORPHANS: u32 = 33;
const SHORTEST_TTL: Duration = Duration::from_secs(3);
const LONGEST_TTL: Duration = Duration::from_secs(20);
/// Each orphan waits for its phase from the start of its slot. The hour's last minutes have none,
/// so that every strategy gets to clear them all.
const SLOT: Duration = Duration::from_secs(85);
const CRASHES: [Debris; 4] =
    [Debris::Prewritten, Debris::PrimaryCommitted, Debris::AsyncPrewritten, Debris::PrimaryMissing];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Healthy,
    Orphans,
}

pub struct Workload {
    cluster: Cluster,
    rng: fastrand::Rng,
    step: u32,
    /// Short transactions, by the step at which they commit.
    live: BTreeMap<u32, Vec<Txn>>,
    unplanted: Vec<u32>,
    orphans: Vec<(Debris, Txn)>,
}

impl Workload {
    pub fn new(cluster: Cluster, health: Health) -> Self {
        let unplanted = (0..ORPHANS).filter(|_| health == Health::Orphans).collect();
        let rng = fastrand::Rng::with_seed(1);
        Self { cluster, rng, step: 0, live: BTreeMap::new(), unplanted, orphans: Vec::new() }
    }

    pub fn step(&mut self) -> Result<()> {
        for mut txn in self.live.remove(&self.step).unwrap_or_default() {
            txn.commit_all()?;
        }
        for n in 0..TXNS_PER_STEP {
            let region = self.rng.usize(..self.cluster.region_count());
            let txn = self.cluster.plant(Debris::Prewritten, [key(region, self.step, n)]);
            let ends = self.step + self.rng.u32(1..=LONGEST_TXN_STEPS);
            self.live.entry(ends).or_default().push(txn);
        }
        for orphan in std::mem::take(&mut self.unplanted) {
            if self.is_due(orphan) {
                self.plant(orphan);
            } else {
                self.unplanted.push(orphan);
            }
        }
        self.step += 1;
        Ok(())
    }

    /// Checks that every orphan was planted and has ended rightly, and returns their regions.
    pub fn finish(self) -> Result<BTreeSet<u64>> {
        ensure!(self.unplanted.is_empty(), "the phases of {:?} never came", self.unplanted);
        for (crash, txn) in &self.orphans {
            let expected = txn.commit_ts().filter(|_| crash.must_commit());
            let is_right = expected.is_some() == crash.must_commit()
                && txn.fate() == expected.map_or(Fate::RolledBack, Fate::Committed);
            ensure!(is_right, "a {crash:?} orphan ended as {:?}", txn.fate());
        }
        let keys = self.orphans.iter().flat_map(|(_, txn)| txn.keys());
        Ok(keys.map(|key| self.cluster.region(key).id).collect())
    }

    fn is_due(&self, orphan: u32) -> bool {
        if STEP * self.step < SLOT * orphan {
            return false;
        }
        // The region has no orphan yet, so its checkpoint is its store's last flush.
        let region = KeyRange::single(region_key(self.region_of(orphan)));
        let since_flush = self.cluster.now().duration_since(self.cluster.flushed_ts(&region));
        let phase = STEP + PHASE_STRIDE * orphan;
        (phase..phase + STEP).contains(&since_flush)
    }

    fn plant(&mut self, orphan: u32) {
        let (region, stores) = (self.region_of(orphan), self.cluster.stores().len());
        // Leaders go round the stores. Each kind of crash comes both on one store and across all.
        let stride = if (orphan as usize / CRASHES.len()).is_multiple_of(2) { stores } else { 1 };
        let keys = [0, 1, 2].map(|nth| key(region + nth * stride, orphan, usize::MAX));
        // The closer an orphan is to the next flush, the more of its TTL is left when that shows it.
        let ttl = SHORTEST_TTL + (LONGEST_TTL - SHORTEST_TTL) * orphan / (ORPHANS - 1);
        let crash = CRASHES[orphan as usize % CRASHES.len()];
        self.orphans.push((crash, self.cluster.begin(keys).ttl(ttl).leave(crash)));
    }

    /// The region of the orphan's primary. Successive orphans have it on successive stores.
    fn region_of(&self, orphan: u32) -> usize {
        let stores = self.cluster.stores().len();
        let stride = self.cluster.region_count() / ORPHANS as usize / stores * stores;
        orphan as usize * (stride - stores + 1)
    }
}

fn key(region: usize, step: u32, n: usize) -> Key {
    [region_key(region).as_bytes(), format!("/{step}/{n}").as_bytes()].concat().into()
}
