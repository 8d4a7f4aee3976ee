//! What reading from a store and flushing it share.

use std::sync::Arc;

use gcutil::{Error, ErrorKind, Region, Result, Store, Timestamp};
use tokio::sync::{Mutex, Notify, watch};

use crate::backend::Deadline;
use crate::context::Context;
use crate::state::table::TableReader;

/// What has come from a store, over its subscription and by polls.
#[derive(Clone, Copy, Default)]
pub(super) struct Received {
    /// The messages that it pushed, and the answers to polls that showed a new flush.
    pub(super) flushes: u64,
    /// When the last claim arrived that raised a span.
    pub(super) raised_at: Timestamp,
    /// When the last claim arrived that took a pinned region far ahead.
    pub(super) freed_at: Timestamp,
    pub(super) confirmed_up_to: Timestamp,
    /// Whether it has made claims that no request of ours is about to confirm.
    pub(super) needs_confirming: bool,
    /// Whether what it pushes now is put down to a request of ours.
    pub(super) is_asked: bool,
}

/// What carries over from one poll to the next.
pub(super) struct Polls {
    pub(super) reader: TableReader,
    /// If a poll has brought claims, a region to poll again to see the flush that confirms them.
    pub(super) probe: Option<Region>,
}

pub(super) fn is_same_process(a: &Store, b: &Store) -> bool {
    (a.id, &a.address, a.started_at) == (b.id, &b.address, b.started_at)
}

pub(super) struct StoreClient {
    pub(super) context: Arc<Context>,
    pub(super) store: Store,
    /// Asks for an early flush, and then for one that confirms it.
    pub(super) flush_request: Arc<Notify>,
    pub(super) received: watch::Sender<Received>,
    /// Locked for a whole poll, so that answers are read in the order that they were given.
    pub(super) polls: Mutex<Polls>,
}

impl StoreClient {
    /// Runs `call`, which asks the store to do `what`.
    pub(super) async fn ask<T>(
        &self,
        what: &str,
        deadline: Deadline,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        deadline
            .wait(call)
            .await
            .ok_or_else(|| self.unavailable(&format!("did not {what} in time")))?
    }

    pub(super) fn unavailable(&self, what: &str) -> Error {
        Error::new(ErrorKind::Unavailable, format!("store {} {what}", self.store.id))
    }
}
