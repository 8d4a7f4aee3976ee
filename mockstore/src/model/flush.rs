//! The steps that the stores take for log backup, which reach regions, data, etcd and PD's holds.

use std::time::Duration;

use tokio::time::Instant;

use super::backup::observer::Pass;
use super::backup::store::Flush;
use super::backup::{Backup, BackupFault};
use super::etcd::BackupTask;
use super::keys::encode;
use super::state::State;
use super::topology::Health;

/// A flush is due after 0.8 of the interval, which makes the default period 145 s.
const DUE_SHARE: f64 = 0.8;
/// How long the hold that a store sets at each flush lasts.
const HOLD_SECONDS: i64 = 2 * 60 * 60;
/// How long the hold lasts with which a store pauses a task.
const PAUSE_GUARD_SECONDS: i64 = 24 * 60 * 60;

impl State {
    /// The stores whose log backup is at work.
    fn backing_up(&mut self) -> Vec<u64> {
        let up = self.topology.stores().filter(|it| it.can_lead() && it.health == Health::Up);
        let is_on = |&id: &u64| !self.backup.store(id).has(BackupFault::SwitchedOff);
        up.map(|store| store.id).filter(is_on).collect()
    }

    /// Brings the stores up to date with etcd, and returns the task that they serve. BR allows
    /// only one, so any others are older leftovers.
    fn load_task(&mut self) -> Option<BackupTask> {
        let newest = self.etcd.backup_tasks().into_iter().max_by_key(|task| task.created);
        let task = newest.filter(|task| !task.paused);
        let pause_key = task.as_ref().map(|task| format!("/tidb/br-stream/pause/{}", task.name));
        let changes = Vec::from_iter(self.backup.pauses.try_iter());
        let was_paused = changes.iter().any(|it| pause_key.as_ref().is_some_and(|k| it.key == *k));
        let created = task.as_ref().map(|task| task.created);
        for store in self.backup.stores.values_mut() {
            store.run.take_if(|run| was_paused || Some(run.task) != created);
        }
        for id in self.backing_up() {
            let store = self.backup.store(id);
            if let Some(created) = created {
                store.load(created);
            }
            let is_over = |(name, _): &mut (String, String)| {
                !self.etcd.backup_tasks().iter().any(|task| task.name == *name && task.paused)
            };
            if let Some((_, guard)) = store.pause_guard.take_if(is_over) {
                self.set_hold(&guard, 0, 0);
            }
        }
        task
    }

    pub fn tick_backup(&mut self) {
        let Some(task) = self.load_task() else { return };
        for id in self.backing_up() {
            self.copy_checkpoint(id, &task);
            let interval = self.backup.flush_interval;
            let store = self.backup.store(id);
            let due_after = store.interval.unwrap_or(interval).mul_f64(DUE_SHARE);
            if store.run.as_ref().is_some_and(|run| run.flushed_at + due_after <= Instant::now()) {
                self.flush_task(id, &task);
            }
        }
    }

    /// Resolves every region between flushes, and returns the interval that a test has set.
    pub fn resolve_backup(&mut self) -> Option<Duration> {
        if let Some(task) = self.load_task() {
            for id in self.backing_up() {
                self.resolve_store(id, &task);
            }
        }
        self.backup.min_ts_interval
    }

    fn resolve_store(&mut self, id: u64, task: &BackupTask) {
        let Self { topology, mvcc, backup, clock, .. } = self;
        // Async commits must land above what is about to be promised.
        let now = clock.issue(1);
        topology.store_mut(id).max_ts = now;

        let store = backup.stores.entry(id).or_default();
        let scans_stall = store.has(BackupFault::InitialScansStall);
        let pins = mvcc.pins().map(|(key, start_ts)| {
            (encode(key), start_ts - u64::from(backup.pipelined.contains(&start_ts)))
        });
        let led = topology.regions().filter(|region| region.leader == Some(id));
        if let Some(run) = &mut store.run {
            run.observer.resolve(Pass { task, now, scans_stall }, led, pins, &mut store.resolved);
        }
    }

    /// `br log status` shows this copy, and not the advancer's own key.
    fn copy_checkpoint(&mut self, id: u64, task: &BackupTask) {
        let store = self.backup.store(id);
        if let Some(checkpoint) = task.checkpoint
            && !store.has(BackupFault::UploadsFail)
            && store.copied.replace(checkpoint) != Some(checkpoint)
        {
            let key = format!("/tidb/br-stream/storage-checkpoint/{}/{id}", task.name);
            self.etcd.put(key, checkpoint.get().to_be_bytes());
        }
    }

    /// Flushes `store` if it serves a task. Returns that task's name, and whether all went well.
    pub fn force_flush(&mut self, store: u64) -> Option<(String, bool)> {
        let task = self.load_task().filter(|_| self.backing_up().contains(&store))?;
        let is_done = self.flush_task(store, &task);
        Some((task.name, is_done))
    }

    /// Returns whether the flush succeeded.
    fn flush_task(&mut self, id: u64, task: &BackupTask) -> bool {
        self.resolve_store(id, task);
        let Self { mvcc, backup: Backup { stores, storage, .. }, .. } = self;
        let store = stores.entry(id).or_default();
        let flush = store.flush(task, mvcc, storage);
        let held = task.checkpoint.unwrap_or(task.start_ts).prev().get();
        match flush {
            Flush::Done => {
                self.set_hold(&format!("backup-stream-{}-{id}", task.name), held, HOLD_SECONDS);
            }
            Flush::Failed => {}
            Flush::Fatal => {
                let guard = format!("{}-{id}-pause-guard", task.name);
                store.pause_guard = Some((task.name.clone(), guard.clone()));
                self.set_hold(&guard, held, PAUSE_GUARD_SECONDS);
                self.etcd.fail_backup(&task.name, id, "cannot write to external storage");
            }
        }
        flush == Flush::Done
    }

    fn set_hold(&mut self, id: &str, at: u64, seconds: i64) {
        if let Err(refusal) = self.safe_points.set_service(id, at, seconds) {
            tracing::warn!("PD refused the hold {id}: {refusal}");
        }
    }
}
