//! What a tick saw, and did.

use gcutil::{Ending, Error, Key, LiveTxn, Region, RegionId, StoreId, Timestamp};

/// The account of one tick, or of a [`survey`](crate::survey).
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Report {
    /// PD's time when it began.
    pub now: Timestamp,
    /// Every TiKV store, in the order of their ids.
    pub stores: Vec<StoreLag>,
    /// The regions that are known to be pinned, the one that trails most first.
    pub pins: Vec<Pin>,
    /// Whether it stopped looking at its limit, so that more regions may be pinned.
    pub is_partial: bool,
    /// The transactions whose locks it ended, oldest first. One that earlier ticks have reported
    /// for other regions is left out.
    pub cleared: Vec<Orphan>,
    /// How many regions, or single keys, it scanned.
    pub scans: u64,
}

/// One store's resolved timestamp.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct StoreLag {
    /// The store.
    pub store: StoreId,
    /// The lowest among its replicas, if it gave one.
    pub resolved_ts: Option<Timestamp>,
    /// Why it could not be asked, or searched to the end.
    pub error: Option<Error>,
}

/// A region whose resolved timestamp has stopped.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Pin {
    /// The region, as PD last described it.
    #[cfg_attr(feature = "serde", serde(serialize_with = "region_id"))]
    pub region: Region,
    /// Where it stopped.
    pub resolved_ts: Timestamp,
    /// Why.
    pub cause: Cause,
    /// The start of the oldest transaction that the last scan met there, and left.
    pub oldest_lock: Option<Timestamp>,
}

/// Why a region's resolved timestamp has stopped.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[cfg_attr(feature = "serde", serde(tag = "kind", content = "detail", rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Cause {
    /// Its leader counts locks, which no scan has looked at yet.
    Unscanned,
    /// This transaction is within its TTL.
    LiveTransaction(LiveTxn),
    /// No lock explains it. One has just gone, or was erased by a range deletion, or the leader
    /// cannot reach a quorum.
    NoLock,
    /// Its leader is up to date, but its replica on this store is not.
    ReplicaBehind(StoreId),
    /// Its leader could not be asked, or its locks could not be settled.
    Failed(Error),
}

/// A transaction whose client left its locks behind.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Orphan {
    /// Identifies it.
    pub start_ts: Timestamp,
    /// What became of the locks.
    pub ending: Ending,
    /// One of their keys.
    pub key: Key,
    /// The region of that key.
    pub region: RegionId,
}

impl Report {
    /// Returns the lowest resolved timestamp that any store gave.
    pub fn resolved_ts(&self) -> Option<Timestamp> {
        self.stores.iter().filter_map(|store| store.resolved_ts).min()
    }

    /// Returns the start of the oldest transaction that is known to hold a lock in a pinned region.
    pub fn oldest_lock(&self) -> Option<Timestamp> {
        self.pins.iter().filter_map(|pin| pin.oldest_lock).min()
    }

    /// Tells whether stores answered, and none has a resolved timestamp. So it is with
    /// `resolved-ts.enable = false`, and for a moment after they start.
    pub fn is_resolved_ts_off(&self) -> bool {
        self.resolved_ts().is_none() && self.stores.iter().any(|store| store.error.is_none())
    }
}

impl Cause {
    /// Returns the variant's name in snake case, for a label.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Unscanned => "unscanned",
            Self::LiveTransaction(_) => "live_transaction",
            Self::NoLock => "no_lock",
            Self::ReplicaBehind(_) => "replica_behind",
            Self::Failed(_) => "failed",
        }
    }
}

#[cfg(feature = "serde")]
fn region_id<S: serde::Serializer>(region: &Region, serializer: S) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&region.id, serializer)
}
