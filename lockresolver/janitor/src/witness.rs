//! Noting whose locks a scan meets, and what becomes of them. A tally has no keys.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use gcutil::{
    Ending, Key, KeyRange, Lock, LockResolver, Page, Policy, Region, RegionId, Resolution, Result,
    Tally, Timestamp, async_trait,
};
use parking_lot::Mutex;

use crate::Orphan;

/// Passes every call on to a resolver.
pub(crate) struct Witness<'a> {
    resolver: &'a dyn LockResolver,
    met: Mutex<BTreeMap<Timestamp, (Key, RegionId)>>,
}

impl<'a> Witness<'a> {
    pub(crate) fn new(resolver: &'a dyn LockResolver) -> Self {
        Self { resolver, met: Mutex::default() }
    }

    /// Returns the transactions that `tally` says have ended, and the oldest of the others.
    pub(crate) fn account(self, tally: &Tally) -> (Vec<Orphan>, Option<Timestamp>) {
        let (mut orphans, mut oldest_left) = (Vec::new(), None);
        for (start_ts, (key, region)) in self.met.into_inner() {
            let is_alive = || tally.alive().any(|txn| txn.start_ts == start_ts);
            match tally.ending(start_ts) {
                // A live transaction can lose a pessimistic lock that names a former primary.
                Some(ending) if ending != Ending::Released || !is_alive() => {
                    orphans.push(Orphan { start_ts, ending, key, region });
                }
                _ => oldest_left = oldest_left.or(Some(start_ts)),
            }
        }
        (orphans, oldest_left)
    }
}

#[async_trait]
impl LockResolver for Witness<'_> {
    async fn scan_locks(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        limit: NonZeroU32,
    ) -> Result<Page> {
        self.resolver.scan_locks(range, max_ts, limit).await
    }

    async fn resolve_locks(
        &self,
        region: &Region,
        locks: &[Lock],
        policy: Policy,
    ) -> Result<Resolution> {
        for lock in locks {
            self.met
                .lock()
                .entry(lock.start_ts)
                .or_insert_with(|| (lock.key.detached(), region.id));
        }
        self.resolver.resolve_locks(region, locks, policy).await
    }
}
