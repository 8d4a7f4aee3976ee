//! What can hold a key: one exclusive lock, or the shared locks of several transactions.

use std::borrow::Cow;
use std::slice;
use std::sync::Arc;

use bytes::Bytes;
use locktide_proto::kvrpcpb::{LockInfo, Op};

use super::blob::Blob;

/// A timestamp's logical counter takes its low bits, and milliseconds the rest.
const LOGICAL_BITS: u32 = 18;

/// One transaction's claim on a key. It does not name the key, so equal locks share memory.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Lock {
    /// `Put`, `Del`, `Lock` or `PessimisticLock`.
    pub op: Op,
    pub value: Blob,
    pub primary: Blob,
    pub start_ts: u64,
    pub ttl: u64,
    pub for_update_ts: u64,
    pub min_commit_ts: u64,
    pub txn_size: u64,
    pub is_async: bool,
    pub secondaries: Vec<Blob>,
    /// Transactions rolled back on this key whose start this lock could still commit at.
    pub rollbacks: Vec<u64>,
    /// Taken despite a newer commit, which may even be its own transaction's.
    pub is_forced: bool,
}

#[derive(Clone)]
pub(super) enum Held {
    Exclusive(Arc<Lock>),
    Shared(Arc<Shared>),
}

#[derive(Clone, Default)]
pub(super) struct Shared {
    /// In order of arrival, and never empty once stored.
    pub holders: Vec<Arc<Lock>>,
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
        self.info_with(key, Bytes::copy_from_slice)
    }

    fn info_with(&self, key: &[u8], mut copy: impl FnMut(&[u8]) -> Bytes) -> LockInfo {
        LockInfo {
            key: copy(key),
            primary_lock: copy(&self.primary),
            lock_version: self.start_ts,
            lock_ttl: self.ttl,
            txn_size: self.txn_size,
            lock_type: self.op.into(),
            lock_for_update_ts: self.for_update_ts,
            use_async_commit: self.is_async,
            min_commit_ts: self.min_commit_ts,
            secondaries: self.secondaries.iter().map(|secondary| copy(secondary)).collect(),
            ..LockInfo::default()
        }
    }
}

impl Held {
    pub fn holders(&self) -> &[Arc<Lock>] {
        match self {
            Self::Exclusive(lock) => slice::from_ref(lock),
            Self::Shared(shared) => &shared.holders,
        }
    }

    /// The same lock in new memory, unless other keys use its memory too.
    pub fn copy_if_unshared(&self) -> Option<Self> {
        match self {
            Self::Exclusive(lock) if Arc::strong_count(lock) == 1 => Some(Lock::clone(lock).into()),
            _ => None,
        }
    }

    /// The lock of the transaction that started at `start_ts`.
    pub fn of(&self, start_ts: u64) -> Option<&Arc<Lock>> {
        self.holders().iter().find(|lock| lock.start_ts == start_ts)
    }

    /// As [`filter`](Self::filter), but with no copy if all stay.
    pub fn view(&self, keep: impl Fn(&Lock) -> bool) -> Option<Cow<'_, Self>> {
        if self.holders().iter().all(|lock| keep(lock)) {
            return Some(Cow::Borrowed(self));
        }
        self.filter(keep).map(Cow::Owned)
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
        self.info_with(key, Bytes::copy_from_slice)
    }

    /// As [`info`](Self::info), with `copy` to make the keys of an exclusive lock.
    pub fn info_with(&self, key: &[u8], copy: impl FnMut(&[u8]) -> Bytes) -> LockInfo {
        match self {
            Self::Exclusive(lock) => lock.info_with(key, copy),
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
            Some(holder) => *holder = Arc::new(lock),
            None => shared.holders.push(Arc::new(lock)),
        }
        shared
    }
}

impl From<Lock> for Held {
    fn from(lock: Lock) -> Self {
        Self::Exclusive(Arc::new(lock))
    }
}

impl From<Shared> for Held {
    fn from(shared: Shared) -> Self {
        Self::Shared(Arc::new(shared))
    }
}
