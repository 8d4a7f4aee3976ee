//! The seam between walking a range and settling the locks found in it.

use std::num::NonZeroU32;

use async_trait::async_trait;

use crate::{Key, KeyRange, Lock, Page, Region, Result, Tally, Timestamp, TxnSafePoint};

/// Finds locks and settles the transactions behind them. TiDB calls this `GCLockResolver`.
///
/// An implementation retries transient failures by itself, and gives up with an
/// error rather than guess.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait LockResolver: Send + Sync {
    /// Returns up to `limit` locks of transactions that started at or before
    /// `max_ts`, from the part of `range` that lies in its first region.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Locked`](crate::ErrorKind::Locked) if a write in flight hides the answer.
    async fn scan_locks(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        limit: NonZeroU32,
    ) -> Result<Page>;

    /// Settles those of `locks`, all scanned from `region`, that `policy` allows.
    async fn resolve_locks(
        &self,
        region: &Region,
        locks: &[Lock],
        policy: Policy,
    ) -> Result<Resolution>;

    /// Returns, once each, the keys on which settling may have written a rollback record although
    /// their transaction had no lock there. By default there are none.
    ///
    /// TiKV's resolved timestamp takes such a record for the end of whichever lock the key has. So
    /// another transaction's lock there no longer shows in it, and only a scan finds that.
    fn take_marked_keys(&self) -> Vec<Key> {
        Vec::new()
    }
}

/// What the resolver may do to a transaction that has not finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// End it even if its owner is alive, since GC is about to drop the snapshot it reads.
    Force(TxnSafePoint),
    /// End it only if its primary lock has outlived its TTL.
    #[non_exhaustive]
    Expired {
        /// Transactions that started at or after this are not looked at.
        started_before: Timestamp,
        /// A timestamp that PD has issued, against which TTLs are judged.
        now: Timestamp,
    },
}

impl Policy {
    /// Makes an [`Expired`](Self::Expired). To look at every transaction, pass `now` twice.
    pub const fn expired(started_before: Timestamp, now: Timestamp) -> Self {
        Self::Expired { started_before, now }
    }

    /// Returns the first start timestamp that the policy leaves alone.
    ///
    /// A transaction that starts exactly at a safe point is still valid.
    pub fn started_before(self) -> Timestamp {
        match self {
            Self::Force(safe_point) => safe_point.timestamp(),
            Self::Expired { started_before, now } => started_before.min(now.next()),
        }
    }
}

/// How a call to [`LockResolver::resolve_locks`] ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resolution {
    /// Every lock was settled, or left because its transaction is alive.
    Done(Tally),
    /// The region split, merged or lost its leader, and some locks may remain. The walk scans again.
    RegionChanged,
}
