//! What can hold a key: one exclusive lock, or the shared locks of several transactions.

use std::slice;

use bytes::Bytes;
use locktide_proto::kvrpcpb::{LockInfo, Op};

/// A timestamp's logical counter takes its low bits, and milliseconds the rest.
const LOGICAL_BITS: u32 = 18;

/// One transaction's lock on a key.
#[derive(Clone, Default)]
pub(super) struct Lock {
    /// `Put`, `Del`, `Lock` or `PessimisticLock`.
    pub op: Op,
    pub value: Bytes,
    pub primary: Bytes,
    pub start_ts: u64,
    pub ttl: u64,
    pub for_update_ts: u64,
    pub min_commit_ts: u64,
    pub txn_size: u64,
    pub is_async: bool,
    pub secondaries: Vec<Bytes>,
    /// Transactions rolled back on this key whose start this lock could still commit at.
    pub rollbacks: Vec<u64>,
    /// Taken despite a newer commit, which may even be its own transaction's.
    pub is_forced: bool,
    /// The resolved timestamp takes any rollback record on a key for the end of that key's lock.
    pub is_untracked: bool,
}

#[derive(Clone)]
pub(super) enum Held {
    Exclusive(Lock),
    Shared(Shared),
}

#[derive(Clone, Default)]
pub(super) struct Shared {
    /// In order of arrival, and never empty once stored.
    pub holders: Vec<Lock>,
    /// A writer is waiting, so no new holder may join.
    pub is_closed: bool,
}

impl Lock {
    pub fn is_pessimistic(&self) -> bool {
        self.op == Op::PessimisticLock
    }

    /// Whether committing it changes the key's value.
    pub fn changes_value(&self) -> bool {
        matches!(self.op, Op::Put | Op::Del)
    }

    pub fn is_expired(&self, now: u64) -> bool {
        (self.start_ts >> LOGICAL_BITS).wrapping_add(self.ttl) < now >> LOGICAL_BITS
    }

    pub fn info(&self, key: &[u8]) -> LockInfo {
        LockInfo {
            key: Bytes::copy_from_slice(key),
            primary_lock: self.primary.clone(),
            lock_version: self.start_ts,
            lock_ttl: self.ttl,
            txn_size: self.txn_size,
            lock_type: self.op.into(),
            lock_for_update_ts: self.for_update_ts,
            use_async_commit: self.is_async,
            min_commit_ts: self.min_commit_ts,
            secondaries: self.secondaries.clone(),
            ..LockInfo::default()
        }
    }
}

impl Held {
    pub fn holders(&self) -> &[Lock] {
        match self {
            Self::Exclusive(lock) => slice::from_ref(lock),
            Self::Shared(shared) => &shared.holders,
        }
    }

    /// The lock of the transaction that started at `start_ts`.
    pub fn of(&self, start_ts: u64) -> Option<&Lock> {
        self.holders().iter().find(|lock| lock.start_ts == start_ts)
    }

    /// What remains when only the locks that pass `keep` stay.
    pub fn filter(&self, keep: impl Fn(&Lock) -> bool) -> Option<Self> {
        match self {
            Self::Exclusive(lock) => keep(lock).then(|| self.clone()),
            Self::Shared(shared) => {
                let holders: Vec<_> = shared.holders.iter().filter(|l| keep(l)).cloned().collect();
                let is_closed = shared.is_closed;
                (!holders.is_empty()).then(|| Shared { holders, is_closed }.into())
            }
        }
    }

    pub fn info(&self, key: &[u8]) -> LockInfo {
        match self {
            Self::Exclusive(lock) => lock.info(key),
            Self::Shared(shared) => LockInfo {
                key: Bytes::copy_from_slice(key),
                lock_type: Op::SharedLock.into(),
                shared_lock_infos: shared.holders.iter().map(|lock| lock.info(key)).collect(),
                ..LockInfo::default()
            },
        }
    }
}

impl Shared {
    /// A copy in which `lock` joins, or replaces its transaction's earlier one.
    pub fn with(&self, lock: Lock) -> Self {
        let mut shared = self.clone();
        match shared.holders.iter_mut().find(|holder| holder.start_ts == lock.start_ts) {
            Some(holder) => *holder = lock,
            None => shared.holders.push(lock),
        }
        shared
    }
}

impl From<Lock> for Held {
    fn from(lock: Lock) -> Self {
        Self::Exclusive(lock)
    }
}

impl From<Shared> for Held {
    fn from(shared: Shared) -> Self {
        Self::Shared(shared)
    }
}
