//! The checkpoints that stores publish when they flush.

use async_trait::async_trait;
use futures::stream::BoxStream;

use crate::{KeyRange, Region, Result, StoreId, Timestamp};

/// Reads the table of region checkpoints that each store replaces when it flushes.
///
/// No method retries or follows a leader: the caller asks again at its next tick. After a failure
/// the next call looks up the store's address afresh. Each error names its store, and one that
/// lacks a method answers with [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported).
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait RegionCheckpoints: Send + Sync {
    /// Asks `store` about `regions` in one request, and returns one answer for each, in order.
    async fn poll(&self, store: StoreId, regions: &[Region]) -> Result<Vec<Polled>>;

    /// Opens a stream that carries the store's current table, then its table after each flush.
    ///
    /// A table spans several items. The stream may stay silent for any length of time.
    async fn subscribe(&self, store: StoreId) -> Result<FlushStream>;

    /// Asks `store` to flush now, and waits until it has tried, or until a flush under way has ended.
    ///
    /// TiKV answers with success even if the upload failed. Only a new table shows that it did not.
    async fn flush(&self, store: StoreId) -> Result<()>;
}

/// The messages of one subscription. Dropping the stream ends the subscription.
pub type FlushStream = BoxStream<'static, Result<Vec<Flushed>>>;

/// A store's claim about the keys of one region.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flushed {
    /// The region's raw keys.
    pub range: KeyRange,
    /// Every commit in `range` up to this timestamp is in external storage, at the latest once the
    /// store has flushed again, unless it restarts or the task is paused first. A value from
    /// before a pause may be published after it, and promises nothing.
    pub checkpoint: Timestamp,
}

impl Flushed {
    /// Pairs a range with its checkpoint.
    pub fn new(range: KeyRange, checkpoint: Timestamp) -> Self {
        Self { range, checkpoint }
    }
}

/// A store's answer about one region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Polled {
    /// The region's checkpoint at the store's last flush.
    Flushed(Timestamp),
    /// The store did not lead the region at its last flush, has not flushed yet, or left the
    /// region out of its reply.
    NotLeader,
    /// The region had other bounds at the store's last flush.
    EpochNotMatch,
}
