//! What a transaction leaves on a key until it ends.

use std::time::Duration;

use crate::{Key, Timestamp};

/// One transaction's lock on one key. A shared lock is one of these for each holder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lock {
    /// The locked key.
    pub key: Key,
    /// The key that records the transaction's fate. A pessimistic lock may name a former one.
    pub primary: Key,
    /// Identifies the transaction.
    pub start_ts: Timestamp,
    /// What the lock stands for.
    pub kind: LockKind,
    /// Counted from `start_ts`. Heartbeats extend it on the primary only.
    pub ttl: Duration,
    /// Whether other transactions may hold the same key.
    pub shared: bool,
    /// The snapshot at which a pessimistic transaction locked the key.
    pub for_update_ts: Option<Timestamp>,
    /// The transaction cannot commit before this.
    pub min_commit_ts: Timestamp,
    /// Whether the transaction is committed as soon as all its locks are in place.
    pub async_commit: bool,
    /// The transaction's other keys. Only an async-commit primary lists them.
    pub secondaries: Vec<Key>,
}

/// What a lock stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum LockKind {
    /// A prewritten value.
    Put,
    /// A prewritten deletion.
    Delete,
    /// A prewritten claim that changes no value.
    Lock,
    /// A claim made before prewrite. It carries no data, so removing it loses none.
    Pessimistic,
}

impl Lock {
    /// Describes an exclusive two-phase lock with no TTL.
    pub fn new(key: Key, primary: Key, start_ts: Timestamp, kind: LockKind) -> Self {
        Self {
            key,
            primary,
            start_ts,
            kind,
            ttl: Duration::ZERO,
            shared: false,
            for_update_ts: None,
            min_commit_ts: Timestamp::ZERO,
            async_commit: false,
            secondaries: Vec::new(),
        }
    }

    /// Tells whether the transaction has yet to prewrite this key.
    pub fn is_pessimistic(&self) -> bool {
        self.kind == LockKind::Pessimistic
    }

    /// Tells whether committing it changes the key's value. Only such a lock pins a checkpoint.
    pub fn changes_value(&self) -> bool {
        matches!(self.kind, LockKind::Put | LockKind::Delete)
    }

    /// Returns the first timestamp at which TiKV counts the TTL as run out.
    ///
    /// TiKV compares whole milliseconds, and a lock is still alive in its last one.
    pub fn expires_at(&self) -> Timestamp {
        self.start_ts.saturating_add(self.ttl.saturating_add(Duration::from_millis(1)))
    }

    /// Tells whether the TTL has run out at `now`.
    pub fn is_expired(&self, now: Timestamp) -> bool {
        now >= self.expires_at()
    }
}
