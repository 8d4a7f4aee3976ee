//! The calls to one store. Each store has a task of its own, so a bad one delays nobody.

mod client;
mod flush;
mod read;

use std::sync::Arc;

use gcutil::{Region, Store};
use tokio::sync::{Mutex, Notify, mpsc};
use tokio_util::task::AbortOnDropHandle;

use self::client::{Polls, StoreClient, is_same_process};
use self::read::POLL_BATCH;
use crate::context::Context;
use crate::state::table::TableReader;

/// Bounds what waits for a slow store. What does not fit is still stale at the next tick.
const POLL_QUEUE: usize = 32 * POLL_BATCH;

/// The handle on a store's task, which ends when this is dropped.
pub(crate) struct StoreLink {
    store: Store,
    pub(crate) poll_queue: mpsc::Sender<Region>,
    pub(crate) flush_request: Arc<Notify>,
    task: AbortOnDropHandle<()>,
}

impl StoreLink {
    pub(crate) fn open(context: Arc<Context>, store: Store) -> Self {
        let (poll_queue, queued) = mpsc::channel(POLL_QUEUE);
        let flush_request = Arc::new(Notify::new());
        let reader = TableReader::new(store.id, context.doubted_up_to);
        let client = StoreClient {
            context,
            store: store.clone(),
            flush_request: flush_request.clone(),
            received: Default::default(),
            polls: Mutex::new(Polls { reader, probe: None }),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            futures::join!(client.subscribe(), client.poll(queued), client.flush());
        }));
        Self { store, poll_queue, flush_request, task }
    }

    /// Tells whether this link is working, and for the process that `store` describes.
    pub(crate) fn serves(&self, store: &Store) -> bool {
        !self.task.is_finished() && is_same_process(&self.store, store)
    }
}
