//! Looking at the data from outside the protocol, which raises no max ts and waits for no lock.

use bytes::Bytes;
use itertools::{EitherOrBoth, Itertools};
use locktide_proto::kvrpcpb::Op;

use super::history::TxnEnd;
use super::{Engine, range};

impl Engine {
    /// The key and start of every lock, in key order. Each holder of a shared lock counts.
    pub fn locks(&self) -> impl Iterator<Item = (&[u8], u64)> {
        let [stored, in_memory] = [&self.stored, &self.in_memory].map(|map| {
            map.iter().flat_map(|(key, held)| held.holders().iter().map(move |lock| (key, lock)))
        });
        let locks =
            stored.merge_join_by(in_memory, |a, b| a.0.cmp(b.0)).map(EitherOrBoth::into_left);
        locks.map(|(key, lock)| (&key[..], lock.start_ts))
    }

    /// The locks that hold back a log-backup checkpoint, in key order: those with a change to log.
    pub fn pins(&self) -> impl Iterator<Item = (&[u8], u64)> {
        range(&self.stored, &[], None).filter_map(|(key, held)| {
            let lock = held.holders().first()?;
            lock.changes_value().then_some((&key[..], lock.start_ts))
        })
    }

    /// Those of the [`pins`](Self::pins) in `[start, end)` that the resolved timestamp counts.
    pub fn tracked_pins_in<'a>(
        &'a self,
        start: &[u8],
        end: Option<&[u8]>,
    ) -> impl Iterator<Item = (&'a [u8], u64)> + use<'a> {
        range(&self.stored, start, end).filter_map(|(key, held)| {
            let lock = held.holders().first()?;
            (lock.changes_value() && !lock.is_untracked).then_some((&key[..], lock.start_ts))
        })
    }

    /// The key and commit timestamp of each put and delete in `[start, end)` that is past `after`.
    pub fn changes<'a>(
        &'a self,
        start: &[u8],
        end: Option<&[u8]>,
        after: u64,
    ) -> impl Iterator<Item = (&'a [u8], u64)> + use<'a> {
        range(&self.histories, start, end).flat_map(move |(key, history)| {
            let newer = history.up_to(u64::MAX).take_while(move |it| it.commit_ts > after);
            newer
                .filter(|it| matches!(it.op, Op::Put | Op::Del))
                .map(move |it| (&key[..], it.commit_ts))
        })
    }

    pub fn is_locked_by(&self, key: &[u8], start_ts: u64) -> bool {
        self.lock(key).is_some_and(|held| held.of(start_ts).is_some())
    }

    pub fn commit_ts(&self, key: &[u8], start_ts: u64) -> Option<u64> {
        match self.history(key).outcome(start_ts)? {
            TxnEnd::Committed(commit_ts) => Some(commit_ts),
            TxnEnd::RolledBack => None,
        }
    }

    pub fn committed_value(&self, key: &[u8], ts: u64) -> Option<Bytes> {
        self.history(key).visible(ts).map(|put| put.value.clone())
    }

    pub fn record_count(&self, key: &[u8]) -> usize {
        self.history(key).up_to(u64::MAX).count()
    }
}
