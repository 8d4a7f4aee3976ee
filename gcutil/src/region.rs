//! Where keys live: regions, and the stores that lead them.

use std::fmt;
use std::num::NonZeroU32;

use async_trait::async_trait;

use crate::{KeyRange, Result};

/// Lists the cluster's regions and stores.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait RegionLocator: Send + Sync {
    /// Returns the first regions that overlap `range`, in order and at most `limit` of them.
    ///
    /// The first holds the start of the range, and each starts where the last
    /// ended. A short list does not mean that the range is exhausted.
    async fn scan_regions(&self, range: &KeyRange, limit: NonZeroU32) -> Result<Vec<Region>>;

    /// Returns the TiKV stores, reachable or not. TiFlash and removed stores are left out.
    async fn stores(&self) -> Result<Vec<Store>>;
}

/// A region as it was last seen. It may have split, merged or moved since.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// Survives splits and merges, so it does not identify a range by itself.
    pub id: RegionId,
    /// Rises with every split and merge.
    pub version: u64,
    /// The keys that the region holds.
    pub range: KeyRange,
    /// The store that serves it, unless an election is under way.
    pub leader: Option<StoreId>,
}

impl Region {
    /// Describes a region.
    pub fn new(id: RegionId, version: u64, range: KeyRange, leader: Option<StoreId>) -> Self {
        Self { id, version, range, leader }
    }
}

/// A TiKV server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Store {
    /// Survives restarts and changes of address.
    pub id: StoreId,
    /// Its gRPC address, as `host:port`.
    pub address: String,
    /// Its release, such as `8.5.6`. Empty if unknown.
    pub version: String,
    /// When its process started, in Unix seconds. A change means a restart.
    pub started_at: Option<u64>,
    /// When PD last recorded a heartbeat from it, in Unix milliseconds.
    pub last_heartbeat_ms: Option<u64>,
}

impl Store {
    /// Describes a store of which only the address is known.
    pub fn new(id: StoreId, address: impl Into<String>) -> Self {
        let address = address.into();
        Self { id, address, version: String::new(), started_at: None, last_heartbeat_ms: None }
    }
}

/// PD's number for a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct RegionId(pub u64);

/// PD's number for a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct StoreId(pub u64);

impl fmt::Display for RegionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for StoreId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
