//! How far each replica knows its region's history to be complete.
//!
//! A leader's *resolved timestamp* follows PD's clock, every 20 s by default, but stops at the
//! region's oldest prewritten put or delete. It never falls, so a transaction that prewrites late
//! pins it above its own start. Followers hear of each value one advance later.

use async_trait::async_trait;

use crate::{KeyRange, Region, Result, StoreId, Timestamp};

/// Reads resolved timestamps. Each call is one attempt, and changes nothing.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait ResolvedTs: Send + Sync {
    /// Returns the lowest value among the replicas on `store` that overlap `range`, followers
    /// included. There is none if it has no such replica, or does not keep resolved timestamps.
    async fn lowest_on(&self, store: StoreId, range: &KeyRange) -> Result<Option<Timestamp>>;

    /// Asks the leader of `region`. It is an error if that store no longer leads.
    async fn at_leader(&self, region: &Region) -> Result<LeaderProgress>;
}

/// What a region's leader knows of its resolved timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeaderProgress {
    /// As of the last advance.
    pub resolved_ts: Timestamp,
    /// The prewritten puts and deletes that it counts at this moment, if it will say.
    pub locks: Option<u64>,
}

impl LeaderProgress {
    /// Describes a leader's answer.
    pub fn new(resolved_ts: Timestamp, locks: Option<u64>) -> Self {
        Self { resolved_ts, locks }
    }
}
