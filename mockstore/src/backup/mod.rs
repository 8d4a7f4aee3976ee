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

mod control;
mod observer;
mod service;
mod storage;
mod store;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior};

pub use control::BackupFault;
pub(crate) use service::Service;

use crate::Cluster;
use crate::cluster::State;
use crate::etcd::{BackupTask, Change};
use crate::topology::{Health, encode};
use observer::Scene;
use storage::Storage;
use store::{Flush, Store};

/// How often TiKV looks whether a flush is due. Only an interval that it would refuse, one under
/// 10 s, makes the mock look more often.
const TICK: Duration = Duration::from_secs(5);
/// TiKV's default for `log-backup.min-ts-interval`, 10 s.
const TICKS_PER_RESOLVE: u32 = 2;
/// A flush is due after 0.8 of the interval, which makes the default period 145 s.
const DUE_SHARE: f64 = 0.8;
/// How long the hold that a store sets at each flush lasts.
const HOLD_SECONDS: i64 = 2 * 60 * 60;
/// How long the hold lasts with which a store pauses a task.
const PAUSE_GUARD_SECONDS: i64 = 24 * 60 * 60;

#[derive(Default)]
pub(crate) struct Backup {
    stores: BTreeMap<u64, Store>,
    storage: Storage,
    /// Stores watch the pause keys, and so act on even the shortest pause.
    pauses: Option<Receiver<Change>>,
    /// The start of each pipelined transaction.
    pipelined: BTreeSet<u64>,
    min_ts_interval: Option<Duration>,
}

/// Starts the timers that resolve and flush every store, until the cluster is dropped.
pub(crate) fn start(cluster: &Cluster) {
    let period = (cluster.flush_interval() / 2).clamp(Duration::from_millis(1), TICK);
    cluster.state().backup.pauses = Some(cluster.etcd().record("/tidb/br-stream/pause/"));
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
    let weak = cluster.downgrade();
    cluster.spawn(async move {
        while let Some(set) = weak.upgrade().map(|cluster| cluster.resolve_backup()) {
            tokio::time::sleep(set.unwrap_or(period * TICKS_PER_RESOLVE)).await;
        }
    });
}

impl Backup {
    /// Forgets what `store` had only in memory and in temporary files.
    pub fn crash(&mut self, store: u64) {
        self.store(store).crash();
    }

    fn store(&mut self, id: u64) -> &mut Store {
        self.stores.entry(id).or_default()
    }
}

impl State {
    /// The stores whose log backup is at work.
    fn backing_up(&mut self) -> Vec<u64> {
        let up = self.topology.stores().filter(|it| it.can_lead() && it.health == Health::Up);
        let is_on = |&id: &u64| !self.backup.store(id).has(BackupFault::SwitchedOff);
        up.map(|store| store.id).filter(is_on).collect()
    }
}

impl Cluster {
    /// Brings the stores up to date with etcd, and returns the task that they serve. BR allows
    /// only one, so any others are older leftovers.
    fn load_task(&self, state: &mut State) -> Option<BackupTask> {
        let newest = self.etcd().backup_tasks().into_iter().max_by_key(|task| task.created);
        let task = newest.filter(|task| !task.paused);
        let pause_key = task.as_ref().map(|task| format!("/tidb/br-stream/pause/{}", task.name));
        let changes = Vec::from_iter(state.backup.pauses.iter().flat_map(Receiver::try_iter));
        let was_paused = changes.iter().any(|it| pause_key.as_ref().is_some_and(|k| it.key == *k));
        let created = task.as_ref().map(|task| task.created);
        for store in state.backup.stores.values_mut() {
            store.run.take_if(|run| was_paused || Some(run.task) != created);
        }
        for id in state.backing_up() {
            let store = state.backup.store(id);
            if let Some(created) = created {
                store.load(created);
            }
            let is_over = |(name, _): &mut (String, String)| {
                !self.etcd().backup_tasks().iter().any(|task| task.name == *name && task.paused)
            };
            if let Some((_, guard)) = store.pause_guard.take_if(is_over) {
                set_hold(state, &guard, 0, 0);
            }
        }
        task
    }

    fn tick_backup(&self) {
        let mut state = self.state();
        let Some(task) = self.load_task(&mut state) else { return };
        for id in state.backing_up() {
            let store = state.backup.store(id);
            self.copy_checkpoint(id, store, &task);
            let due_after = store.interval.unwrap_or(self.flush_interval()).mul_f64(DUE_SHARE);
            if store.run.as_ref().is_some_and(|run| run.flushed_at + due_after <= Instant::now()) {
                self.flush_task(&mut state, id, &task);
            }
        }
    }

    /// Resolves every region between flushes, and returns the interval that a test has set.
    fn resolve_backup(&self) -> Option<Duration> {
        let mut state = self.state();
        if let Some(task) = self.load_task(&mut state) {
            for id in state.backing_up() {
                self.resolve_store(&mut state, id, &task);
            }
        }
        state.backup.min_ts_interval
    }

    fn resolve_store(&self, state: &mut State, id: u64, task: &BackupTask) {
        let State { topology, mvcc, backup, .. } = state;
        // Async commits must land above what is about to be promised.
        let now = self.now().get();
        topology.store_mut(id).max_ts = now;

        let store = backup.stores.entry(id).or_default();
        let scans_stall = store.has(BackupFault::InitialScansStall);
        let pins = mvcc.pins().map(|(key, start_ts)| {
            (encode(key), start_ts - u64::from(backup.pipelined.contains(&start_ts)))
        });
        let led = topology.regions().filter(|region| region.leader == Some(id));
        if let Some(run) = &mut store.run {
            run.observer.resolve(Scene { task, now, scans_stall }, led, pins, &mut store.resolved);
        }
    }

    /// `br log status` shows this copy, and not the advancer's own key.
    fn copy_checkpoint(&self, id: u64, store: &mut Store, task: &BackupTask) {
        if let Some(checkpoint) = task.checkpoint
            && !store.has(BackupFault::UploadsFail)
            && store.copied.replace(checkpoint) != Some(checkpoint)
        {
            let key = format!("/tidb/br-stream/storage-checkpoint/{}/{id}", task.name);
            self.etcd().put(key, checkpoint.get().to_be_bytes());
        }
    }

    /// Flushes `store` if it serves a task. Returns that task's name, and whether all went well.
    fn force_flush(&self, store: u64) -> Option<(String, bool)> {
        let mut state = self.state();
        let task = self.load_task(&mut state).filter(|_| state.backing_up().contains(&store))?;
        let is_done = self.flush_task(&mut state, store, &task);
        Some((task.name, is_done))
    }

    /// Returns whether the flush succeeded.
    fn flush_task(&self, state: &mut State, id: u64, task: &BackupTask) -> bool {
        self.resolve_store(state, id, task);
        let State { mvcc, backup: Backup { stores, storage, .. }, .. } = state;
        let store = stores.entry(id).or_default();
        let flush = store.flush(task, mvcc, storage);
        let held = task.checkpoint.unwrap_or(task.start_ts).prev().get();
        match flush {
            Flush::Done => {
                set_hold(state, &format!("backup-stream-{}-{id}", task.name), held, HOLD_SECONDS);
            }
            Flush::Failed => {}
            Flush::Fatal => {
                let guard = format!("{}-{id}-pause-guard", task.name);
                store.pause_guard = Some((task.name.clone(), guard.clone()));
                set_hold(state, &guard, held, PAUSE_GUARD_SECONDS);
                self.etcd().fail_backup(&task.name, id, "cannot write to external storage");
            }
        }
        flush == Flush::Done
    }
}

fn set_hold(state: &mut State, id: &str, at: u64, seconds: i64) {
    if let Err(refusal) = state.safe_points.set_service(id, at, seconds) {
        tracing::warn!("PD refused the hold {id}: {refusal}");
    }
}
