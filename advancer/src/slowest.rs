//! The range that holds the checkpoint back, and why it does.

use std::fmt;

use gcutil::{Error, KeyRange, LiveTxn, RegionId, StoreId, Timestamp};

/// The range with the lowest checkpoint. It displays as one line, without keys.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Slowest {
    /// Its keys.
    pub range: KeyRange,
    /// Its checkpoint, which the task's cannot pass.
    pub checkpoint: Timestamp,
    /// The region at its start, if PD answered.
    pub region: Option<RegionId>,
    /// That region's leader, or else the store that last reported the range.
    pub store: Option<StoreId>,
    /// Why it is no further.
    pub cause: Cause,
}

/// Why a range's checkpoint is no further.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// Nothing is wrong: some range has to be the slowest.
    #[error("waits for the store's next flush")]
    AwaitingFlush,
    /// It trailed its flush, and no scan of it has ended yet.
    #[error("is behind its store's last flush, and is about to be scanned for locks")]
    Trailing,
    /// A transaction that is within its TTL has a lock there.
    #[error("is pinned by live transaction {}", .0.start_ts)]
    LiveTransaction(LiveTxn),
    /// The locks that pinned it are gone, which the next flush will show.
    #[error("was pinned by locks that are now gone, and waits for a flush")]
    Cleared,
    /// A scan found no lock. Either the lock went just before, or uploads are failing, or an
    /// initial scan is slow.
    #[error(
        "is behind although no lock pins it; if it still is after the next flush, see the store's log"
    )]
    NoLock,
    /// It is stuck, and could not be scanned.
    #[error("is stuck: {0:#}")]
    ScanFailed(Error),
    /// Its store's checkpoints cannot be read.
    #[error("gives no checkpoint: {0:#}")]
    StoreFailed(Error),
    /// PD says that the store leads it, but the store's backup does not know it.
    #[error("is unknown to the store's backup, which may have stopped; see the store's log")]
    NotServed,
    /// No store leads it.
    #[error("has no leader")]
    Leaderless,
}

impl fmt::Display for Slowest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.region {
            Some(region) => write!(f, "region {region}")?,
            None => f.write_str("a region")?,
        }
        if let Some(store) = self.store {
            write!(f, " on store {store}")?;
        }
        write!(f, " {}", self.cause)
    }
}
