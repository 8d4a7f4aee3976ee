//! A resolver that only takes notes, so that listing uses the same walk as GC.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use gcutil::{
    Key, KeyRange, Lock, LockResolver, Page, Policy, RangeSet, Region, RegionId, Resolution,
    Result, StoreId, Tally, Timestamp, async_trait,
};
use parking_lot::Mutex;

use super::Inspector;

pub(super) struct Collector {
    inspector: Inspector,
    notes: Mutex<Notes>,
}

/// What the scan saw of one transaction.
pub(super) struct Scanned {
    /// The lock that best speaks for the transaction, under the first of its keys.
    pub(super) sample: Lock,
    pub(super) locks: u64,
    pub(super) keys: BTreeSet<Key>,
    pub(super) changes_values: bool,
    pub(super) region: RegionId,
    pub(super) store: Option<StoreId>,
}

#[derive(Default)]
struct Notes {
    transactions: BTreeMap<Timestamp, Scanned>,
    omitted_locks: u64,
    /// A range that fails half-way is walked again, and its locks must not count twice.
    counted: RangeSet,
}

impl Collector {
    pub(super) fn new(inspector: Inspector) -> Self {
        Self { inspector, notes: Mutex::default() }
    }

    /// Returns the transactions, and the number of locks that were over the limit.
    pub(super) fn take(&self) -> (impl Iterator<Item = Scanned> + use<>, u64) {
        let notes = std::mem::take(&mut *self.notes.lock());
        (notes.transactions.into_values(), notes.omitted_locks)
    }
}

#[async_trait]
impl LockResolver for Collector {
    async fn scan_locks(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        limit: NonZeroU32,
    ) -> Result<Page> {
        self.inspector.client.scan_locks(range, max_ts, limit).await
    }

    async fn resolve_locks(
        &self,
        region: &Region,
        locks: &[Lock],
        _: Policy,
    ) -> Result<Resolution> {
        let mut notes = self.notes.lock();
        let Inspector { limit, key_limit, wants, .. } = self.inspector;
        for lock in locks.iter().filter(|lock| wants(lock)) {
            if !notes.counted.contains(&lock.key) {
                notes.add(region, lock, limit, key_limit);
            }
        }
        if let Some((first, last)) = locks.first().zip(locks.last()) {
            notes.counted.extend(KeyRange::new(first.key.detached(), Some(last.key.successor())));
        }
        Ok(Resolution::Done(Tally::default()))
    }
}

impl Notes {
    fn add(&mut self, region: &Region, lock: &Lock, limit: usize, key_limit: usize) {
        let scanned = self.transactions.entry(lock.start_ts).or_insert_with(|| Scanned {
            sample: for_keeping(lock, lock.key.detached()),
            locks: 0,
            keys: BTreeSet::new(),
            changes_values: false,
            region: region.id,
            store: region.leader,
        });
        scanned.locks += 1;
        // Regions are scanned in any order, so a later key may have to make room.
        if key_limit > 0
            && scanned.keys.insert(lock.key.detached())
            && scanned.keys.len() > key_limit
        {
            scanned.keys.pop_last();
        }
        scanned.changes_values |= lock.changes_value();
        if lock.key < scanned.sample.key {
            scanned.sample.key = lock.key.detached();
            (scanned.region, scanned.store) = (region.id, region.leader);
        }
        if reliability(lock) > reliability(&scanned.sample) {
            scanned.sample = for_keeping(lock, scanned.sample.key.clone());
        }
        if self.transactions.len() > limit {
            let youngest = self.transactions.pop_last();
            self.omitted_locks += youngest.map_or(0, |(_, scanned)| scanned.locks);
        }
    }
}

/// A prewritten lock names the true primary, and of pessimistic ones the latest is likeliest to.
fn reliability(lock: &Lock) -> impl Ord + use<> {
    (!lock.is_pessimistic(), !lock.async_commit, lock.for_update_ts, lock.ttl)
}

/// Copies what is needed of `lock`, and lets go of the reply that it came in.
fn for_keeping(lock: &Lock, key: Key) -> Lock {
    let mut kept = Lock::new(key, lock.primary.detached(), lock.start_ts, lock.kind);
    kept.ttl = lock.ttl;
    kept.for_update_ts = lock.for_update_ts;
    kept.async_commit = lock.async_commit;
    kept
}
