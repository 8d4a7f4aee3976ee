//! The application in the demo: its records, its crashes, and what must be true afterwards.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::ensure;
use locktide_ops::gcutil::{Key, Timestamp};
use mockstore::{Cluster, Debris, Fate, Txn, region_key};

/// One record lies in every so many regions.
const RECORD_SPACING: usize = 10;

/// Each client dies at another point of the protocol.
const CRASHES: [Debris; 4] = [
    Debris::Prewritten,
    Debris::PrimaryCommitted,
    Debris::AsyncPrewritten,
    Debris::AsyncSecondaryMissing,
];

/// The keys that each crashing transaction writes, each in a region of its own.
const KEYS_PER_CRASH: usize = 3;

/// The prefix of some keys that are written again and again.
pub const DIRECTORY: &str = "directory/";
const ENTRIES: usize = 200;
const REWRITES: usize = 20;
const ENTRY_BYTES: usize = 1000;

pub struct Workload {
    cluster: Cluster,
    /// The value that each record must end with.
    expected: BTreeMap<Key, &'static str>,
    /// The key and commit timestamp of each version that was overwritten at the start.
    outdated: Vec<(Key, Timestamp)>,
    crashed: Vec<Txn>,
}

impl Workload {
    /// Writes each record twice, so that there is garbage to collect.
    pub fn load(cluster: &Cluster) -> Self {
        let keys = (0..cluster.region_count()).step_by(RECORD_SPACING).map(region_key);
        let expected: BTreeMap<_, _> = keys.map(|key| (key, "current")).collect();
        let mut outdated = Vec::new();
        for (key, value) in &expected {
            outdated.push((key.clone(), cluster.put(key, "outdated")));
            cluster.put(key, value);
        }
        for _ in 0..REWRITES {
            cluster.put_many((0..ENTRIES).map(|n| format!("{DIRECTORY}{n}")), ENTRY_BYTES);
        }
        Self { cluster: cluster.clone(), expected, outdated, crashed: Vec::new() }
    }

    /// Kills clients in the middle of their commits, and returns how many.
    pub fn crash_clients(&mut self) -> u64 {
        let records: Vec<Key> = self.expected.keys().cloned().collect();
        for (debris, keys) in CRASHES.into_iter().zip(records.chunks(KEYS_PER_CRASH)) {
            self.crashed.push(self.cluster.begin(keys).writing("updated").leave(debris));
            if debris.must_commit() {
                self.expected.extend(keys.iter().map(|key| (key.clone(), "updated")));
            }
        }
        self.crashed.len() as u64
    }

    /// Counts the crashed clients' transactions by what the stores now record of them.
    pub fn count_crashed(&self, ended_so: impl Fn(Fate) -> bool) -> u64 {
        self.crashed.iter().filter(|txn| ended_so(txn.fate())).count() as u64
    }

    /// Leaves a transaction half done, in the same region as an orphan, but with its client alive.
    pub fn begin_slow_transaction(&mut self, ttl: Duration) -> anyhow::Result<Txn> {
        let key = region_key(0).successor();
        let mut txn = self.cluster.begin([&key]).writing("slow").ttl(ttl);
        txn.prewrite_all()?;
        self.expected.insert(key, "slow");
        Ok(txn)
    }

    /// Counts the records whose first version GC has dropped.
    pub fn collected(&self) -> u64 {
        let is_gone = |(key, at): &&(Key, Timestamp)| self.cluster.read(key, *at).is_none();
        self.outdated.iter().filter(is_gone).count() as u64
    }

    /// Reads every record back, and returns how many there are.
    pub fn verify(&self) -> anyhow::Result<u64> {
        let now = self.cluster.now();
        for (key, &expected) in &self.expected {
            let found = self.cluster.read(key, now);
            ensure!(found == Some(expected.into()), "{key} should hold {expected}, not {found:?}");
        }
        Ok(self.expected.len() as u64)
    }
}
