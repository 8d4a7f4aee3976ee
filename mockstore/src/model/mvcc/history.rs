//! The commit and rollback records of one key.
//!
//! A key has one record per timestamp. A rollback sits at its transaction's start, and an async
//! commit computes its timestamp, so the two can collide. The commit then stays and carries a flag.

use bytes::Bytes;
use locktide_proto::kvrpcpb::{MvccWrite, Op};
use smallvec::SmallVec;

use super::lock::Lock;

/// TiKV keeps a value up to this long inside its lock or record, and a longer one apart.
pub(super) const SHORT_VALUE: usize = 255;

#[derive(Clone, Default)]
pub(crate) struct Record {
    /// `Put`, `Del`, `Lock` or `Rollback`.
    pub op: Op,
    pub value: Bytes,
    pub start_ts: u64,
    pub commit_ts: u64,
    /// A rollback that a later rollback may not replace.
    pub is_protected: bool,
    /// A commit that also stands for the rollback of the transaction that started at `commit_ts`.
    pub hides_rollback: bool,
}

/// A change to the history of a key.
pub(crate) enum Journaled {
    Put(Record),
    /// The record at this timestamp is removed.
    Remove(u64),
}

/// How a transaction ended on a key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TxnEnd {
    Committed(u64),
    RolledBack,
}

/// Records in ascending order of `commit_ts`. Most keys only ever get one.
#[derive(Default)]
pub(super) struct History(SmallVec<[Record; 1]>);

impl Record {
    pub(super) fn commit_of(lock: &Lock, commit_ts: u64) -> Self {
        Self {
            op: lock.op,
            value: lock.value.clone(),
            start_ts: lock.start_ts,
            commit_ts,
            is_protected: false,
            hides_rollback: lock.rollbacks.contains(&commit_ts),
        }
    }

    pub fn rollback(start_ts: u64, is_protected: bool) -> Self {
        Self { op: Op::Rollback, start_ts, commit_ts: start_ts, is_protected, ..Self::default() }
    }

    pub fn has_long_value(&self) -> bool {
        self.value.len() > SHORT_VALUE
    }

    pub fn short_value(&self) -> Bytes {
        match self.is_protected {
            true => Bytes::from_static(b"p"),
            false if self.has_long_value() => Bytes::new(),
            false => self.value.clone(),
        }
    }

    /// Leaves out, as TiKV 8.5 does, the flag of a commit that hides a rollback.
    pub fn to_wire(&self) -> MvccWrite {
        MvccWrite {
            r#type: self.op.into(),
            start_ts: self.start_ts,
            commit_ts: self.commit_ts,
            short_value: self.short_value(),
            ..Default::default()
        }
    }

    pub fn rolls_back(&self, start_ts: u64) -> bool {
        self.commit_ts == start_ts && (self.op == Op::Rollback || self.hides_rollback)
    }
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The records at or before `ts`, newest first.
    pub fn up_to(&self, ts: u64) -> impl Iterator<Item = &Record> {
        self.0[..self.0.partition_point(|record| record.commit_ts <= ts)].iter().rev()
    }

    pub fn newest(&self) -> Option<&Record> {
        self.0.last()
    }

    pub fn at(&self, ts: u64) -> Option<&Record> {
        self.up_to(ts).next().filter(|record| record.commit_ts == ts)
    }

    /// The newest `Put` or `Del` at or before `ts`.
    pub fn last_change(&self, ts: u64) -> Option<&Record> {
        self.up_to(ts).find(|record| matches!(record.op, Op::Put | Op::Del))
    }

    /// The `Put` that a snapshot at `ts` sees.
    pub fn visible(&self, ts: u64) -> Option<&Record> {
        self.last_change(ts).filter(|record| record.op == Op::Put)
    }

    pub fn outcome(&self, start_ts: u64) -> Option<TxnEnd> {
        for record in self.0.iter().rev() {
            if record.start_ts == start_ts && record.op != Op::Rollback {
                return Some(TxnEnd::Committed(record.commit_ts));
            }
            if record.commit_ts <= start_ts {
                return record.rolls_back(start_ts).then_some(TxnEnd::RolledBack);
            }
        }
        None
    }

    /// Adds `record`, in place of any other at its timestamp.
    pub fn put(&mut self, record: Record) {
        match self.0.binary_search_by_key(&record.commit_ts, |record| record.commit_ts) {
            Ok(index) => self.0[index] = record,
            Err(index) => self.0.insert(index, record),
        }
    }

    pub fn remove(&mut self, commit_ts: u64) {
        self.0.retain(|record| record.commit_ts != commit_ts);
    }

    /// Keeps, of the records at or before `safe_point`, only the value visible there.
    pub fn gc(&mut self, safe_point: u64) {
        let visible = self.visible(safe_point).map(|record| record.commit_ts);
        self.0.retain(|record| record.commit_ts > safe_point || Some(record.commit_ts) == visible);
    }
}
