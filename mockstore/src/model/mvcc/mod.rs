//! Percolator transactions, by the rules of TiKV 8.5.
//!
//! A key has at most one lock and a history of records. A transaction locks each of its keys,
//! turns the lock on its primary key into a commit record, and then does the same for the rest:
//!
//! ```text
//!              primary "a"                 secondary "x"
//! prewrite     lock (start 10)             lock (start 10, primary "a")
//! commit "a"   record (10, committed 12)   lock                  <- a crash here leaves an orphan
//! commit "x"   record                      record (10, committed 12)
//! ```
//!
//! Only the primary's record says what the orphan must become, and [`Engine::gc`] drops records
//! without looking at locks. A lock that a GC round misses therefore shows up as lost data.
//!
//! The engine is pure: it takes a request and the [`Scope`] it arrived in, and returns the reply.
//! It has no clock, and it never waits. One engine serves the whole cluster, so splitting,
//! merging or moving a region moves no data.

mod batch;
mod debug;
mod finish;
mod history;
mod inspect;
mod lock;
mod pessimistic;
mod prewrite;
mod read;
mod refusal;
mod scan_lock;
mod status;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Bound::{Excluded, Included, Unbounded};

use bytes::Bytes;
use history::History;
pub(crate) use history::{Journaled, Record};
use lock::Held;
use refusal::Refusal;

/// Every lock and record of a cluster, by raw key.
#[derive(Default)]
pub(crate) struct Engine {
    /// Locks that went through Raft.
    stored: BTreeMap<Bytes, Held>,
    /// Pessimistic locks that only the region's leader knows. One hides a stored lock on its key.
    in_memory: BTreeMap<Bytes, Held>,
    histories: BTreeMap<Bytes, History>,
    /// Every change to a history, in order, for the disks to follow.
    pub journal: Vec<(Bytes, Journaled)>,
    /// The history of every key that has no record.
    blank: History,
    /// `(start_ts, store)` for each transaction that a store has seen commit.
    known_commits: HashSet<(u64, u64)>,
    /// The keys that RawKV holds, which are not encoded.
    pub raw_keys: BTreeSet<Bytes>,
    /// As with `resolved-ts.enable = false`.
    pub lacks_resolved_ts: bool,
    writes: Writes,
    crash: Option<&'static str>,
}

/// How many locks and records have been written or removed.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Writes {
    pub locks: u64,
    pub records: u64,
}

/// Where a request arrived: one region, on the store that leads it.
pub(crate) struct Scope<'a> {
    pub store: u64,
    /// The region's first raw key.
    pub start: &'a [u8],
    /// The first raw key past the region, if there is one.
    pub end: Option<&'a [u8]>,
    /// The latest timestamp at which the store has read. Async commits land above it.
    pub max_ts: &'a mut u64,
}

impl Engine {
    /// Drops every record that no snapshot at or after `safe_point` can see.
    pub fn gc(&mut self, safe_point: u64) {
        self.histories.retain(|_, history| {
            history.gc(safe_point);
            !history.is_empty()
        });
        self.known_commits.retain(|&(start_ts, _)| start_ts >= safe_point);
    }

    /// Forgets the in-memory pessimistic locks of a range, as the failure of its leader does.
    pub fn lose_memory_locks(&mut self, start: &[u8], end: Option<&[u8]>) {
        let keys: Vec<_> = range(&self.in_memory, start, end).map(|(k, _)| k.clone()).collect();
        for key in keys {
            self.in_memory.remove(&key);
        }
    }

    /// What has been written since the last call.
    pub fn take_writes(&mut self) -> Writes {
        std::mem::take(&mut self.writes)
    }

    /// Why a request since the last call would have ended a real TiKV's process, if one would.
    /// The engine refused that request and changed nothing.
    pub fn take_crash(&mut self) -> Option<&'static str> {
        self.crash.take()
    }

    fn lock(&self, key: &[u8]) -> Option<&Held> {
        self.in_memory.get(key).or_else(|| self.stored.get(key))
    }

    fn history(&self, key: &[u8]) -> &History {
        self.histories.get(key).unwrap_or(&self.blank)
    }
}

impl Scope<'_> {
    /// Notes a read at `ts`. The largest timestamp means "the latest" and is not a point in time.
    fn read_at(&mut self, ts: u64) {
        if ts != u64::MAX {
            *self.max_ts = ts.max(*self.max_ts);
        }
    }

    fn check(&self, key: &[u8]) -> Result<(), Refusal> {
        if key < self.start || self.end.is_some_and(|end| key >= end) {
            return Err(Refusal::Abort("KeyNotInRegion"));
        }
        Ok(())
    }
}

/// The entries in `[start, end)`, which are none if the bounds are reversed.
fn range<'a, V>(
    map: &'a BTreeMap<Bytes, V>,
    start: &[u8],
    end: Option<&[u8]>,
) -> impl DoubleEndedIterator<Item = (&'a Bytes, &'a V)> + use<'a, V> {
    map.range::<[u8], _>((Included(start), end.map_or(Unbounded, |end| Excluded(end.max(start)))))
}
