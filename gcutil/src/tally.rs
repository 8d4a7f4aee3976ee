//! What a walk met, and what became of it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Key, Lock, Timestamp};

/// The work done on a page, a range or the whole key space.
///
/// A transaction counts once, however many regions it touched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub(crate) regions: u64,
    pub(crate) locks: u64,
    pub(crate) unseen_from: Option<Timestamp>,
    committed: BTreeSet<Timestamp>,
    rolled_back: BTreeSet<Timestamp>,
    released: BTreeSet<Timestamp>,
    alive: BTreeMap<Timestamp, LiveTxn>,
}

/// A transaction that [`Policy::Expired`](crate::Policy::Expired) left alone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LiveTxn {
    /// Identifies the transaction.
    pub start_ts: Timestamp,
    /// Its primary key.
    pub primary: Key,
    /// When it is worth another look, unless a heartbeat extends it first.
    pub expires_at: Timestamp,
    /// Whether a prewrite lock was met.
    pub prewritten: bool,
    /// Whether a prewritten put or delete was met. No other lock pins a checkpoint.
    pub changes_values: bool,
}

/// What became of a transaction's locks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Ending {
    /// They were committed.
    Committed,
    /// They were rolled back.
    RolledBack,
    /// They were pessimistic, and were released.
    Released,
}

impl Tally {
    /// Returns the number of regions scanned to their end.
    pub fn regions(&self) -> u64 {
        self.regions
    }

    /// Returns the number of locks that scans returned.
    ///
    /// A store may settle all of a transaction's locks in a region at once, so
    /// those beyond the first page go uncounted.
    pub fn locks(&self) -> u64 {
        self.locks
    }

    /// Returns the number of transactions whose locks were committed.
    pub fn committed(&self) -> u64 {
        self.committed.len() as u64
    }

    /// Returns the number of transactions whose locks were rolled back.
    pub fn rolled_back(&self) -> u64 {
        self.rolled_back.len() as u64
    }

    /// Returns the number of transactions whose pessimistic locks were released.
    pub fn released(&self) -> u64 {
        self.released.len() as u64
    }

    /// Returns how the locks of the transaction that started at `start_ts` ended, if they did.
    pub fn ending(&self, start_ts: Timestamp) -> Option<Ending> {
        let endings = [
            (&self.committed, Ending::Committed),
            (&self.rolled_back, Ending::RolledBack),
            (&self.released, Ending::Released),
        ];
        endings.into_iter().find(|(ended, _)| ended.contains(&start_ts)).map(|(_, ending)| ending)
    }

    /// Returns the transactions left alone, oldest first.
    pub fn alive(&self) -> impl Iterator<Item = &LiveTxn> {
        self.alive.values()
    }

    /// Returns the start timestamp from which an expired-only walk may have missed
    /// locks, because a write in flight made it lower its bound.
    pub fn unseen_from(&self) -> Option<Timestamp> {
        self.unseen_from
    }

    /// Notes that a transaction's locks were committed.
    pub fn note_committed(&mut self, start_ts: Timestamp) {
        self.committed.insert(start_ts);
    }

    /// Notes that a transaction's locks were rolled back.
    pub fn note_rolled_back(&mut self, start_ts: Timestamp) {
        self.rolled_back.insert(start_ts);
    }

    /// Notes that a transaction's pessimistic locks were released.
    pub fn note_released(&mut self, start_ts: Timestamp) {
        self.released.insert(start_ts);
    }

    /// Notes that `lock` was left, because its transaction lives until `expires_at`.
    pub fn note_alive(&mut self, lock: &Lock, expires_at: Timestamp) {
        self.add_alive(LiveTxn {
            start_ts: lock.start_ts,
            primary: lock.primary.detached(),
            expires_at,
            prewritten: !lock.is_pessimistic(),
            changes_values: lock.changes_value(),
        });
    }

    /// Adds `other` to this tally.
    pub fn merge(&mut self, other: Self) {
        self.regions += other.regions;
        self.locks += other.locks;
        self.unseen_from = self.unseen_from.into_iter().chain(other.unseen_from).min();
        self.committed.extend(other.committed);
        self.rolled_back.extend(other.rolled_back);
        self.released.extend(other.released);
        other.alive.into_values().for_each(|txn| self.add_alive(txn));
    }

    fn add_alive(&mut self, txn: LiveTxn) {
        let LiveTxn { expires_at, prewritten, changes_values, .. } = txn;
        let known = self.alive.entry(txn.start_ts).or_insert(txn);
        known.expires_at = known.expires_at.max(expires_at);
        known.prewritten |= prewritten;
        known.changes_values |= changes_values;
    }
}
