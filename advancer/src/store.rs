//! All talk with one store. Each store has a task of its own, so a bad one delays nobody.

mod flush;
mod read;

use std::sync::Arc;

use gcutil::{Error, ErrorKind, Region, Result, Store};
use tokio::sync::{Mutex, Notify, mpsc, watch};

use self::flush::Heard;
use self::read::{POLL_BATCH, Polls};
use crate::backend::Deadline;
use crate::session::{Background, Context};

/// Bounds what waits for a slow store. What does not fit is still stale at the next tick.
const POLL_QUEUE: usize = 32 * POLL_BATCH;

/// The handle on a store's task, which ends when this is dropped.
pub(crate) struct StoreLink {
    store: Store,
    pub(crate) poll_queue: mpsc::Sender<Region>,
    pub(crate) flush_request: Arc<Notify>,
    task: Background,
}

impl StoreLink {
    pub(crate) fn open(context: Arc<Context>, store: Store) -> Self {
        let (poll_queue, queued) = mpsc::channel(POLL_QUEUE);
        let flush_request = Arc::new(Notify::new());
        let polls = Mutex::new(Polls::new(store.id, context.doubted_up_to));
        let talk = Talk {
            context,
            store: store.clone(),
            flush_request: flush_request.clone(),
            heard: Default::default(),
            polls,
        };
        let task = Background::spawn(async move {
            futures::join!(talk.subscribe(), talk.poll(queued), talk.flush());
        });
        Self { store, poll_queue, flush_request, task }
    }

    /// Tells whether this link is working, and for the process that `store` describes.
    pub(crate) fn serves(&self, store: &Store) -> bool {
        self.task.is_running() && is_same_process(&self.store, store)
    }
}

fn is_same_process(a: &Store, b: &Store) -> bool {
    (a.id, &a.address, a.started_at) == (b.id, &b.address, b.started_at)
}

struct Talk {
    context: Arc<Context>,
    store: Store,
    /// Asks for an early flush, and then for one that confirms it.
    flush_request: Arc<Notify>,
    heard: watch::Sender<Heard>,
    /// Locked for a whole poll, so that answers are read in the order that they were given.
    polls: Mutex<Polls>,
}

impl Talk {
    /// Runs `call`, which asks the store to do `what`.
    async fn ask<T>(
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

    fn unavailable(&self, what: &str) -> Error {
        Error::new(ErrorKind::Unavailable, format!("store {} {what}", self.store.id))
    }
}
