//! Garbage and crashed transactions in bulk, and a check of what became of the transactions.

use std::collections::BTreeSet;

use anyhow::ensure;
use locktide_ops::gcutil::Key;
use mockstore::{Cluster, Fate, Refused, Txn, region_key};
use serde::Serialize;

/// A lock or a version costs the mock a few hundred bytes.
const MAX_LOCKS: u64 = 10_000_000;
const MAX_VERSIONS: u64 = 2_000_000;
const VALUE_BYTES: usize = 100;

/// The state in which the clients crashed.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Shape {
    /// Two-phase and async commit, each before and after its commit point, in equal parts
    Mixed,
    /// Two-phase, with the primary committed
    Committed,
    /// Pessimistic locks alone
    Pessimistic,
}

/// Where one client stopped.
#[derive(Clone, Copy)]
enum Crash {
    BeforeCommit,
    AfterPrimaryCommit,
    BeforeLastAsyncPrewrite,
    AfterAsyncPrewrite,
    BeforePrewrite,
}

/// The transactions planted so far.
#[derive(Default)]
pub struct Workload {
    txns: Vec<(Txn, Fate)>,
    keys: usize,
}

/// How many of the planted transactions are in each state.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Audit {
    /// Ended on every key as their crash demands.
    right: usize,
    locked: usize,
    /// Torn, or ended the other way, or committed at another timestamp.
    wrong: usize,
}

impl Workload {
    /// Leaves `txns` transactions of `locks` locks each. Every region gets an equal share of the
    /// keys, which are dealt to the transactions in a fixed pseudo-random order.
    pub fn plant(
        &mut self,
        cluster: &Cluster,
        shape: Shape,
        txns: u32,
        locks: u32,
    ) -> anyhow::Result<()> {
        let total = u64::from(txns) * u64::from(locks);
        ensure!((1..=MAX_LOCKS).contains(&total), "plant 1 to {MAX_LOCKS} locks, not {total}");
        let crashes = shape.crashes().iter().cycle().take(txns as usize);
        let key_count: usize = crashes.clone().map(|crash| crash.keys_for(locks)).sum();
        let (serials, regions) = (self.keys..self.keys + key_count, cluster.region_count());
        self.keys = serials.end;
        let mut keys: Vec<_> = serials.map(|serial| key(serial, regions)).collect();
        fastrand::Rng::with_seed(0).shuffle(&mut keys);

        let mut keys = keys.into_iter();
        for crash in crashes {
            let mut own: Vec<_> = keys.by_ref().take(crash.keys_for(locks)).collect();
            own[1..].sort_unstable();
            self.txns.push(crash.run(cluster.begin(&own), &own)?);
        }
        Ok(())
    }

    pub fn audit(&self) -> Audit {
        let mut audit = Audit::default();
        for (txn, due) in &self.txns {
            match txn.fate() {
                Fate::Locked => audit.locked += 1,
                fate if fate == *due => audit.right += 1,
                _ => audit.wrong += 1,
            }
        }
        audit
    }
}

impl Shape {
    fn crashes(self) -> &'static [Crash] {
        match self {
            Self::Mixed => &[
                Crash::BeforeCommit,
                Crash::AfterPrimaryCommit,
                Crash::BeforeLastAsyncPrewrite,
                Crash::AfterAsyncPrewrite,
            ],
            Self::Committed => &[Crash::AfterPrimaryCommit],
            Self::Pessimistic => &[Crash::BeforePrewrite],
        }
    }
}

impl Crash {
    /// A key that is committed, or was never prewritten, holds no lock.
    fn keys_for(self, locks: u32) -> usize {
        let unlocked = matches!(self, Self::AfterPrimaryCommit | Self::BeforeLastAsyncPrewrite);
        locks as usize + usize::from(unlocked)
    }

    /// Runs `txn` up to this point, and returns it with the fate that a resolver must give it.
    fn run(self, mut txn: Txn, keys: &[Key]) -> Result<(Txn, Fate), Refused> {
        txn.set_async_commit(matches!(
            self,
            Self::BeforeLastAsyncPrewrite | Self::AfterAsyncPrewrite
        ));
        let commit_ts = match self {
            Self::BeforePrewrite => txn.lock(keys).map(|()| None)?,
            Self::BeforeCommit => txn.prewrite_all().map(|()| None)?,
            Self::BeforeLastAsyncPrewrite => {
                txn.prewrite(&keys[..keys.len() - 1]).map(|()| None)?
            }
            Self::AfterAsyncPrewrite => txn.prewrite_all().map(|()| txn.commit_ts())?,
            Self::AfterPrimaryCommit => {
                txn.prewrite_all()?;
                Some(txn.commit(&keys[..1])?)
            }
        };
        Ok((txn, commit_ts.map_or(Fate::RolledBack, Fate::Committed)))
    }
}

/// Commits `keys` keys `times` times each, and returns how many versions that makes.
pub fn overwrite(cluster: &Cluster, keys: u32, times: u32) -> anyhow::Result<u64> {
    let total = u64::from(keys) * u64::from(times);
    ensure!((1..=MAX_VERSIONS).contains(&total), "write 1 to {MAX_VERSIONS} versions, not {total}");
    // The suffix keeps them clear of the planted locks.
    let regions = cluster.region_count();
    let keys =
        Vec::from_iter((0..keys as usize).map(|n| [key(n, regions).as_bytes(), b"w"].concat()));
    let locked =
        BTreeSet::from_iter(cluster.locks().into_iter().map(|lock| lock.key.as_bytes().to_vec()));
    ensure!(!keys.iter().any(|key| locked.contains(key)), "one of those keys is locked");
    (0..times).for_each(|_| _ = cluster.put_many(&keys, VALUE_BYTES));
    Ok(total)
}

fn key(serial: usize, regions: usize) -> Key {
    [region_key(serial % regions).as_bytes(), format!("/{serial:08}").as_bytes()].concat().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_shape_leaves_the_locks_asked_for_in_every_region() {
        for shape in [Shape::Mixed, Shape::Committed, Shape::Pessimistic] {
            let (cluster, mut workload) =
                (Cluster::builder().regions(4).build(), Workload::default());
            workload.plant(&cluster, shape, 8, 5).unwrap();
            workload.plant(&cluster, shape, 4, 5).unwrap();

            let mut regions: Vec<_> = cluster.locks().into_iter().map(|lock| lock.key).collect();
            assert_eq!(regions.len(), 60);
            regions.dedup_by_key(|key| key.as_bytes()[..9].to_vec());
            assert_eq!(regions.len(), 4);
            assert_eq!(workload.audit(), Audit { right: 0, locked: 12, wrong: 0 });
        }
    }

    #[tokio::test]
    async fn rolling_back_what_had_committed_is_wrong() {
        let (cluster, mut workload) = (Cluster::builder().build(), Workload::default());
        workload.plant(&cluster, Shape::Mixed, 4, 3).unwrap();
        for (txn, _) in &mut workload.txns {
            for key in txn.keys().to_vec() {
                // The store refuses this for a committed primary, which tears its transaction.
                let _ = txn.rollback([key]);
            }
        }
        assert_eq!(workload.audit(), Audit { right: 2, locked: 0, wrong: 2 });
    }

    #[tokio::test]
    async fn no_locks_and_too_many_are_refused() {
        let cluster = Cluster::builder().build();
        for (txns, locks) in [(0, 1), (1, 0), (u32::MAX, u32::MAX)] {
            let refusal = Workload::default().plant(&cluster, Shape::Mixed, txns, locks);
            assert!(refusal.unwrap_err().to_string().starts_with("plant 1 to"));
        }
    }
}
