//! The stores' side of log backup: flushing, and reporting how far each region is flushed.
//!
//! A flush promises that every commit up to a region's checkpoint is in external storage. A lock
//! can still commit at any time after its start, so the oldest one pins its region:
//!
//! ```text
//! time         100        200              300        400
//!              flush      lock(start 200)  flush      resolve, flush
//! checkpoint   100                         200        400
//! ```
//!
//! Only a flush publishes checkpoints. Polls and subscriptions both read the last flush's table.

mod control;
mod flushed;
mod service;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use gcutil::Timestamp;
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior};

pub use control::BackupFault;
pub(crate) use service::Service;

use crate::Cluster;
use crate::cluster::State;
use crate::etcd::BackupTask;
use crate::topology::Health;
use flushed::Flushed;
use table::Table;

/// TiKV looks every 5 s whether a flush is due, under its default interval of 180 s.
const TICKS_PER_INTERVAL: u32 = 36;
/// A flush is due after 0.8 of the interval, which makes the default period 145 s.
const DUE_SHARE: f64 = 0.8;
/// How long the hold that a store sets at each flush lasts.
const HOLD_SECONDS: i64 = 2 * 60 * 60;

#[derive(Default)]
pub(crate) struct Backup {
    stores: BTreeMap<u64, Store>,
    flushed: Flushed,
}

#[derive(Default)]
struct Store {
    /// Outlives its task, as TiKV's does.
    table: Arc<Table>,
    /// The revision that created the task being served, and when the flush timer last restarted.
    timer: Option<(i64, Instant)>,
    /// The global checkpoint that was last copied to external storage.
    copied: Option<Timestamp>,
    subscribers: Vec<mpsc::Sender<Arc<Table>>>,
    faults: Vec<BackupFault>,
}

/// Starts the timer that flushes every store, until the cluster is dropped.
pub(crate) fn start(cluster: &Cluster) {
    let period = (cluster.flush_interval() / TICKS_PER_INTERVAL).max(Duration::from_millis(1));
    let weak = cluster.downgrade();
    cluster.spawn(async move {
        let mut ticks = tokio::time::interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            let Some(cluster) = weak.upgrade() else { return };
            cluster.tick_backup();
        }
    });
}

impl Backup {
    fn store(&mut self, id: u64) -> &mut Store {
        self.stores.entry(id).or_default()
    }
}

impl Store {
    fn has(&self, fault: BackupFault) -> bool {
        self.faults.contains(&fault)
    }

    fn publish(&mut self, table: Table) {
        let lie = self.faults.iter().rev().find_map(|fault| match fault {
            BackupFault::Reports(ts) => Some(ts.get()),
            _ => None,
        });
        self.table = Arc::new(table.reporting(lie));
        self.broadcast();
    }

    fn broadcast(&mut self) {
        self.subscribers.retain(|subscriber| !subscriber.is_closed());
        if !self.has(BackupFault::DropsEvents) {
            for subscriber in &self.subscribers {
                // TiKV too drops what a slow subscriber has no room for.
                let _ = subscriber.try_send(Arc::clone(&self.table));
            }
        }
    }
}

impl Cluster {
    /// The task that the stores serve. BR allows only one, so any others are older leftovers.
    fn running_task(&self) -> Option<BackupTask> {
        let newest = self.etcd().backup_tasks().into_iter().max_by_key(|task| task.created);
        newest.filter(|task| !task.paused)
    }

    fn tick_backup(&self) {
        let task = self.running_task();
        let due_after = self.flush_interval().mul_f64(DUE_SHARE);
        let mut state = self.state();
        let stores = state.topology.stores().filter(|store| store.can_lead());
        for (id, health) in Vec::from_iter(stores.map(|store| (store.id, store.health))) {
            let store = state.backup.store(id);
            match (health, &task) {
                (Health::Stopped, _) => (store.table, store.timer) = (Arc::default(), None),
                (Health::Hung, _) => {}
                (Health::Up, None) => store.timer = None,
                (Health::Up, Some(task)) => {
                    self.copy_checkpoint(id, store, task);
                    store.timer.take_if(|(created, _)| *created != task.created);
                    let (_, since) = store.timer.get_or_insert((task.created, Instant::now()));
                    if since.elapsed() >= due_after {
                        self.flush_task(&mut state, id, task);
                    }
                }
            }
        }
    }

    /// `br log status` shows this copy, and not the advancer's own key.
    fn copy_checkpoint(&self, id: u64, store: &mut Store, task: &BackupTask) {
        if let Some(checkpoint) = task.checkpoint
            && store.copied.replace(checkpoint) != Some(checkpoint)
        {
            let key = format!("/tidb/br-stream/storage-checkpoint/{}/{id}", task.name);
            self.etcd().put(key, checkpoint.get().to_be_bytes());
        }
    }

    /// Returns whether the flush succeeded.
    fn flush_task(&self, state: &mut State, id: u64, task: &BackupTask) -> bool {
        let State { topology, mvcc, backup, safe_points, .. } = state;
        let store = backup.stores.entry(id).or_default();
        if topology.store_mut(id).health != Health::Up || store.has(BackupFault::FlushesFail) {
            return false;
        }
        // Async commits must land above what is about to be promised.
        let now = self.now().get();
        topology.store_mut(id).max_ts = now;

        let led = topology.regions().filter(|region| region.leader == Some(id));
        let table = store.table.next(task, led, mvcc.engine().pins(), now);
        backup.flushed.raise(&table);
        store.publish(table);
        store.timer = Some((task.created, Instant::now()));

        let hold = format!("backup-stream-{}-{id}", task.name);
        let held = task.checkpoint.unwrap_or(task.start_ts).prev().get();
        if let Err(refusal) = safe_points.set_service(&hold, held, HOLD_SECONDS) {
            tracing::warn!("PD refused the hold {hold}: {refusal}");
        }
        true
    }
}
