//! The stores' side of log backup: flushing, and reporting how far each region is flushed.
//!
//! A flush claims that every commit up to a region's checkpoint is in external storage. A lock
//! can still commit at any time after its start, so the oldest one pins its region:
//!
//! ```text
//! time         100        200              300        400
//!              flush      lock(start 200)  flush      resolve, flush
//! checkpoint   100                         200        400
//! ```
//!
//! Only a flush publishes checkpoints. Polls and subscriptions both read the last flush's table.
//!
//! As in TiKV, the claim can be false, so `storage` keeps the truth apart from the tables:
//!
//! - A flush that follows a failed one uploads only that one's files, and publishes current values.
//! - A pause discards the temporary files, but not the values that the next flush will publish.

pub(crate) mod observer;
mod storage;
pub(crate) mod store;
pub(crate) mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::etcd::{Change, Etcd};
use storage::Storage;
pub use store::BackupFault;
use store::Store;

pub(crate) struct Backup {
    pub stores: BTreeMap<u64, Store>,
    pub storage: Storage,
    /// Stores watch the pause keys, and so act on even the shortest pause.
    pub pauses: Receiver<Change>,
    /// The start of each pipelined transaction.
    pub pipelined: BTreeSet<u64>,
    /// For a store that has no interval of its own.
    pub flush_interval: Duration,
    pub min_ts_interval: Option<Duration>,
}

impl Backup {
    pub fn new(flush_interval: Duration, etcd: &Etcd) -> Self {
        let (stores, storage, pipelined) = Default::default();
        let pauses = etcd.record("/tidb/br-stream/pause/");
        Self { stores, storage, pauses, pipelined, flush_interval, min_ts_interval: None }
    }

    /// Forgets what `store` had only in memory and in temporary files.
    pub fn crash(&mut self, store: u64) {
        self.store(store).crash();
    }

    pub fn store(&mut self, id: u64) -> &mut Store {
        self.stores.entry(id).or_default()
    }
}
