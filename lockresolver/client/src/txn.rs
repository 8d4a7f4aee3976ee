//! What a store says about a transaction, and what it can be told.
//!
//! A transaction's fate is recorded on its primary key alone. These types carry the questions
//! about that key and the answers, and keep apart the replies that look alike on the wire but
//! mean different things: "rolled back" is final, whereas "nothing recorded" decides nothing.

use gcutil::{Key, Lock, Timestamp};

/// How a transaction ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum Outcome {
    /// Its writes are visible from this timestamp on.
    Committed(Timestamp),
    /// None of its writes will ever be visible.
    RolledBack,
}

/// When a status check may roll back a primary lock that it finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    /// If the lock has outlived its TTL at this time, which must have come from PD.
    At(Timestamp),
    /// Whatever its TTL.
    Always,
    /// Never: the lock is only reported.
    Never,
}

/// A request for the status of a transaction. It writes: see [`Client::check_txn_status`].
///
/// [`Client::check_txn_status`]: crate::Client::check_txn_status
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StatusQuery {
    /// The key that the observed lock names as its primary.
    pub primary: Key,
    /// The transaction.
    pub start_ts: Timestamp,
    /// When the primary lock counts as expired.
    pub expiry: Expiry,
    /// If the primary key shows no trace of the transaction, record a rollback there, so that a
    /// late prewrite fails. Otherwise the answer is [`TxnStatus::NotFound`].
    pub rollback_if_missing: bool,
    /// Treat an async-commit primary as a two-phase one. This is sound only after a lock of the
    /// transaction was seen that is not async.
    pub force_sync_commit: bool,
    /// The observed lock is pessimistic, so the primary that it names may be stale.
    pub for_pessimistic_lock: bool,
}

impl StatusQuery {
    /// Asks about the transaction that holds `lock`. Both rollback options start off.
    pub fn new(lock: &Lock, expiry: Expiry) -> Self {
        Self {
            primary: lock.primary.clone(),
            start_ts: lock.start_ts,
            expiry,
            rollback_if_missing: false,
            force_sync_commit: false,
            for_pessimistic_lock: lock.is_pessimistic(),
        }
    }
}

/// What a status check found on the primary key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TxnStatus {
    /// The primary lock stands. It is within its TTL, or it is an async-commit lock of any age,
    /// whose fate lies with its secondaries.
    Locked(Lock),
    /// The primary key records this outcome, which is final.
    Decided(Outcome),
    /// A pessimistic primary was released or never existed, and no record was written. The
    /// transaction may yet commit under another primary, so this is not a verdict.
    NothingRecorded,
    /// The key shows no trace of the transaction, and the query did not ask for a rollback.
    NotFound,
    /// The key is not the transaction's primary.
    PrimaryMismatch,
}

/// What one region knows of the secondary keys of an async-commit transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SecondaryStatus {
    /// Every key that was asked about still holds its lock.
    Locked(Vec<Lock>),
    /// A key is committed, rolled back, or was missing and now has a rollback record. That is final.
    Decided(Outcome),
}

/// What a cheap read shows of a key's commit and rollback records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Newest {
    /// The newest is at this timestamp, which is zero if there is none.
    At(Timestamp),
    /// The lock of a transaction that was not named hides them.
    LockedByAnother,
    /// The store would not say.
    Unknown,
}

/// Whether outcomes reached the whole of the region that they were meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "after `RegionChanged` some locks may remain"]
pub enum Applied {
    /// They did.
    Done,
    /// The region's bounds have changed. Scan its keys again.
    RegionChanged,
}
