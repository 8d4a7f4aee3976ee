//! A short cut for the round of ResolveLock in which nothing can be refused.
//!
//! TiKV resolves regions on many cores, and the mock on one. Through a batch of edits, the locks
//! of a sweep would take the mock longer than its latency model allows.

use std::collections::BTreeMap;

use super::blob::Blob;
use super::finish::LOCKS_PER_ROUND;
use super::history::Record;
use super::lock::Held;
use super::{Engine, Scope};

/// A round whose every lock is exclusive, has a verdict, and turns into one record.
pub(super) struct PlainRound {
    start: Blob,
    /// For each lock from `start` on, its commit timestamp, or 0 for a rollback.
    verdicts: Vec<u64>,
    /// The key of the first lock after them.
    next: Option<Blob>,
}

impl Engine {
    /// The round at `start`, if it is plain.
    pub(super) fn plain_round(
        &self,
        scope: &Scope<'_>,
        start: &Blob,
        verdicts: &BTreeMap<u64, u64>,
    ) -> Option<PlainRound> {
        if self.in_memory.range(start, scope.end).next().is_some() {
            return None;
        }
        let mut locks = self.stored.range(start, scope.end);
        let mut plain = Vec::new();
        for (key, held) in locks.by_ref().take(LOCKS_PER_ROUND) {
            let Held::Exclusive(lock) = held else { return None };
            let commit_ts = *verdicts.get(&lock.start_ts)?;
            let is_plain = match commit_ts {
                0 => self.history(key).is_empty(),
                ts => ts > lock.start_ts && ts >= lock.min_commit_ts && !lock.is_pessimistic(),
            };
            plain.push(is_plain.then_some(commit_ts)?);
        }
        let next = locks.next().map(|(key, _)| Blob::new(key));
        Some(PlainRound { start: start.clone(), verdicts: plain, next })
    }

    /// Returns the key at which the next round starts, if one may be needed.
    pub(super) fn finish_plain_round(&mut self, store: u64, round: PlainRound) -> Option<Blob> {
        let PlainRound { start, verdicts, next } = round;
        let (mut index, mut last_commit) = (0, None);
        self.stored.drain_from(&start, verdicts.len(), |key, held| {
            let lock = &held.holders()[0];
            let record = match verdicts[index] {
                0 => Record::rollback(lock.start_ts, key == lock.primary),
                commit_ts => {
                    if last_commit.replace(lock.start_ts) != Some(lock.start_ts) {
                        self.known_commits.insert((lock.start_ts, store));
                    }
                    Record::commit_of(lock, commit_ts)
                }
            };
            self.histories.get_or_default(key).put(record);
            index += 1;
        });
        self.writes.locks += verdicts.len() as u64;
        self.writes.records += verdicts.len() as u64;
        next
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use locktide_proto::kvrpcpb::Op;
    use proptest::prelude::*;

    use super::super::lock::{Lock, Shared};
    use super::*;

    /// Two commits, a rollback, and a commit that comes too early. 50 has no verdict.
    const VERDICTS: [(u64, u64); 4] = [(10, 15), (20, 0), (30, 35), (40, 40)];

    fn key(index: u16) -> Blob {
        Blob::new(&index.to_be_bytes())
    }

    fn usual_lock(index: u16) -> Lock {
        let start_ts = [10, 10, 20, 30, 20][usize::from(index) % 5];
        Lock { op: Op::Put, value: key(index), start_ts, ..Lock::default() }
    }

    fn engine(count: u16, oddities: &[(u16, u8)]) -> Engine {
        let mut engine = Engine::default();
        (0..count).for_each(|index| engine.stored.insert(key(index), usual_lock(index).into()));
        for &(index, oddity) in oddities {
            let (key, mut lock) = (key(index), usual_lock(index));
            let mut record = |record| engine.histories.get_or_default(key.clone()).put(record);
            match oddity {
                0 => lock.start_ts = 40,
                1 => lock.start_ts = 50,
                2 => lock.op = Op::PessimisticLock,
                3 => lock.min_commit_ts = 99,
                4 => lock.primary = key.clone(),
                5 => lock.rollbacks = vec![15],
                6 => record(Record::rollback(5, false)),
                7 => record(Record::commit_of(&lock, 25)),
                8 => engine.in_memory.insert(key.clone(), lock.clone().into()),
                _ => {
                    let holders = vec![lock.into(), usual_lock(index + 2).into()];
                    let shared = Arc::new(Shared { holders, is_closed: false });
                    engine.stored.insert(key, Held::Shared(shared));
                    continue;
                }
            }
            engine.stored.insert(key, lock.into());
        }
        engine
    }

    proptest! {
        #[test]
        fn the_short_cut_does_what_a_batch_of_edits_does(
            count in 1..600_u16,
            start in 0..100_u16,
            end in prop::option::of(100..600_u16),
            oddities in prop::collection::vec((0..300_u16, 0..10_u8), 0..4),
        ) {
            let [mut quick, mut slow] = [(); 2].map(|()| engine(count, &oddities));
            let (start, end, verdicts) = (key(start), end.map(key), VERDICTS.into());
            let mut scope = Scope { store: 1, start: &start, end: end.as_deref(), max_ts: &mut 0 };
            let Some(round) = quick.plain_round(&scope, &start, &verdicts) else {
                prop_assert!(!oddities.is_empty(), "a plain round was not recognised");
                return Ok(());
            };

            let next = quick.finish_plain_round(scope.store, round);
            let due = slow.write(&mut scope, |batch| batch.finish_round(&start, &verdicts));

            prop_assert!(due.is_ok());
            // The short cut may stop at a lock that has no verdict, and the batch passes over it.
            let lacks_verdict = next.as_ref().is_some_and(|key| slow.is_locked_by(key, 50));
            prop_assert!(lacks_verdict || due.ok() == Some(next));
            prop_assert!(quick.locks().eq(slow.locks()));
            prop_assert!(quick.histories.iter().eq(slow.histories.iter()));
            prop_assert_eq!(quick.known_commits, slow.known_commits);
            prop_assert!(quick.writes == slow.writes);
        }
    }
}
