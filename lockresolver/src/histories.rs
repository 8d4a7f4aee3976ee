//! Reading a key's history once, however many transactions it decides.

use std::collections::HashMap;
use std::sync::Arc;

use gcutil::{Error, Key, Result};
use locktide_client::{Client, History};
use parking_lot::Mutex;
use tokio::time::Instant;

/// About 25 MiB. Forgetting costs only a repeated read.
const MOST_RECORDS: usize = 1 << 20;
/// What keeping a key costs, in records.
const KEY_OVERHEAD: usize = 8;

/// The histories that one sweep or census has read.
#[derive(Default)]
pub(crate) struct Histories(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    by_key: HashMap<Key, Arc<tokio::sync::Mutex<Reading>>>,
    records: usize,
}

#[derive(Default)]
enum Reading {
    #[default]
    Never,
    Read(Arc<History>),
    Failed(Instant, Error),
}

impl Histories {
    /// Returns the history of `key` as read before, if that `is_recent_enough`, and otherwise afresh.
    pub(crate) async fn read(
        &self,
        client: &Client,
        key: &Key,
        is_recent_enough: impl Fn(&History) -> bool,
    ) -> Result<Arc<History>> {
        let arrived = Instant::now();
        let entry = self.entry(key);
        let mut reading = entry.lock().await;
        match &*reading {
            Reading::Read(history) if is_recent_enough(history) => return Ok(history.clone()),
            // Otherwise each who waited would spend a retry budget in turn.
            Reading::Failed(at, error) if *at > arrived || !error.is_transient() => {
                return Err(error.clone());
            }
            _ => {}
        }
        let read = Box::pin(client.history(key)).await.map(Arc::new);
        self.0.lock().records += KEY_OVERHEAD + read.as_ref().map_or(0, |history| history.size());
        *reading = match &read {
            Ok(history) => Reading::Read(history.clone()),
            Err(error) => Reading::Failed(Instant::now(), error.clone()),
        };
        read
    }

    fn entry(&self, key: &Key) -> Arc<tokio::sync::Mutex<Reading>> {
        let mut kept = self.0.lock();
        if kept.records > MOST_RECORDS && !kept.by_key.contains_key(key) {
            kept.by_key.retain(|_, entry| Arc::strong_count(entry) > 1);
            kept.records = 0;
        }
        kept.by_key.entry(key.detached()).or_default().clone()
    }
}
