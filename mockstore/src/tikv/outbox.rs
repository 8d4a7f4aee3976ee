//! The replies of one stream that wait out their latency.
//!
//! The commands of a batch mostly fall due together. Here they share one alarm, where a future
//! for each would cost the mock more than a scan does.

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::Instant;

use super::Store;

pub(super) struct Outbox<'a, T> {
    store: &'a Store,
    by_due: BTreeMap<Instant, Vec<T>>,
    /// Outlives a cancelled wait, so that the next one need not set it again.
    alarm: Option<(Instant, BoxFuture<'a, ()>)>,
}

impl<'a, T> Outbox<'a, T> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, by_due: BTreeMap::new(), alarm: None }
    }

    pub fn is_empty(&self) -> bool {
        self.by_due.is_empty()
    }

    pub fn put(&mut self, due: Instant, reply: T) {
        self.by_due.entry(due).or_default().push(reply);
    }

    /// Waits until a reply is due, and takes all that are. Returns nothing if none is waiting.
    pub async fn take_due(&mut self) -> Option<Vec<T>> {
        let earliest = *self.by_due.first_key_value()?.0;
        if earliest > Instant::now() {
            self.alarm.take_if(|(set_for, _)| *set_for != earliest);
            let set = || (earliest, self.store.wait_until(earliest).boxed());
            self.alarm.get_or_insert_with(set).1.as_mut().await;
        }
        self.alarm = None;
        let (now, mut replies) = (Instant::now(), self.by_due.pop_first()?.1);
        while let Some(due) = self.by_due.first_entry().filter(|next| *next.key() <= now) {
            replies.append(&mut due.remove());
        }
        Some(replies)
    }
}
