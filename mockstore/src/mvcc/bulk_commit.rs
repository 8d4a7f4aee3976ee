//! A short cut for the round of ResolveLock that does nothing but commit.
//!
//! TiKV resolves regions on many cores, and the mock on one. Through a batch of edits, a
//! transaction of a million locks would take the mock longer than its latency model allows.

use std::collections::BTreeMap;

use super::blob::Blob;
use super::finish::LOCKS_PER_ROUND;
use super::history::Record;
use super::lock::Held;
use super::{Engine, Scope};

impl Engine {
    /// Commits the round of locks at `start`, and returns the key of the next lock.
    ///
    /// Changes nothing and returns `None` unless that lock exists, and all before it are plain
    /// locks of one transaction whose commit nothing can refuse.
    pub(super) fn commit_round_in_bulk(
        &mut self,
        scope: &Scope<'_>,
        start: &[u8],
        verdicts: &BTreeMap<u64, u64>,
    ) -> Option<Blob> {
        let start_ts = self.stored.range(start, scope.end).next()?.1.holders().first()?.start_ts;
        let commit_ts = *verdicts.get(&start_ts).filter(|&&commit_ts| commit_ts > start_ts)?;
        let is_plain = |held: &Held| {
            matches!(held, Held::Exclusive(lock) if lock.start_ts == start_ts
                && lock.min_commit_ts <= commit_ts
                && !lock.is_pessimistic())
        };
        let mut locks = self.stored.range(start, scope.end);
        if !locks.by_ref().take(LOCKS_PER_ROUND).all(|(_, held)| is_plain(held)) {
            return None;
        }
        let next = Blob::new(locks.next()?.0);
        drop(locks);
        if self.in_memory.range(start, Some(&next)).next().is_some() {
            return None;
        }

        for (key, held) in self.stored.drain_from(start).take(LOCKS_PER_ROUND) {
            let record = Record::commit_of(&held.holders()[0], commit_ts);
            self.histories.get_or_default(key).put(record);
        }
        self.known_commits.insert((start_ts, scope.store));
        self.writes.locks += LOCKS_PER_ROUND as u64;
        self.writes.records += LOCKS_PER_ROUND as u64;
        Some(next)
    }
}
