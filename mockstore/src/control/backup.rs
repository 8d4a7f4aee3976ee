//! What a test does to the stores' log backup, and what it can learn about it.

use std::time::Duration;

use gcutil::{Key, KeyRange, Timestamp};

use crate::cluster::Cluster;
use crate::model::backup::BackupFault;
use crate::model::keys::encode;
use crate::model::node::Node;

impl Cluster {
    /// Flushes the log backup of `store` now, which restarts its timer.
    ///
    /// Returns false if no task is running, the store is not up, or its flushes fail.
    pub fn flush(&self, store: u64) -> bool {
        self.assert_has(Node::Store(store));
        self.state().force_flush(store).is_some_and(|(_, is_done)| is_done)
    }

    /// Flushes every store that can.
    pub fn flush_all(&self) {
        for store in self.stores() {
            self.flush(store);
        }
    }

    /// Gives `store` a `log-backup.max-flush-interval` of its own.
    pub fn set_flush_interval(&self, store: u64, interval: Duration) {
        self.assert_has(Node::Store(store));
        self.state().backup.store(store).interval = Some(interval);
    }

    /// Sets `log-backup.min-ts-interval`, how often regions are resolved between flushes: 10 s by
    /// default. A wait that is under way still takes its old time.
    pub fn set_min_ts_interval(&self, interval: Duration) {
        self.state().backup.min_ts_interval = Some(interval.max(Duration::from_millis(1)));
    }

    /// Makes log backup take the transaction that started at `start_ts` for a pipelined one whose
    /// status no store has heard of. Its locks then pin their regions just below its start.
    pub fn mark_pipelined(&self, start_ts: Timestamp) {
        self.state().backup.pipelined.insert(start_ts.get().max(1));
    }

    /// The key and commit timestamp of each put and delete that is really in the storage of `task`.
    ///
    /// It is empty if there is no such task.
    pub fn backed_up(&self, task: &str) -> Vec<(Key, Timestamp)> {
        let storage = &self.state().backup.storage;
        let is_its = self.etcd().backup_task(task).is_some_and(|it| it.created == storage.task);
        storage.commits.iter().filter(|_| is_its).cloned().collect()
    }

    /// The commits that the checkpoint of `task` has passed although its storage lacks them.
    ///
    /// Any at all is data loss. Versions that GC has dropped are not seen.
    pub fn missing_from_backup(&self, task: &str) -> Vec<(Key, Timestamp)> {
        let Some(task) = self.etcd().backup_task(task) else { return Vec::new() };
        let state = self.state();
        let storage = Some(&state.backup.storage).filter(|it| it.task == task.created);
        let mut missing = Vec::new();
        for (start, end) in &task.ranges {
            let commits = state.mvcc.changes(start, Some(end), task.start_ts.get());
            let commits = commits.map(|(key, ts)| (Key::from(key), Timestamp::new(ts)));
            let passed = commits.filter(|&(_, ts)| Some(ts) <= task.checkpoint);
            missing.extend(passed.filter(|it| storage.is_none_or(|s| !s.commits.contains(it))));
        }
        missing
    }

    /// The time up to which the last task to flush has really uploaded all of `range`, or zero.
    ///
    /// What the stores report does not affect it.
    pub fn flushed_ts(&self, range: &KeyRange) -> Timestamp {
        let end = range.end().map(encode).unwrap_or_default();
        Timestamp::new(self.state().backup.storage.complete_up_to(&encode(range.start()), &end))
    }

    /// How many flush subscriptions to `store` are open.
    pub fn subscribers(&self, store: u64) -> usize {
        self.assert_has(Node::Store(store));
        let mut state = self.state();
        state.backup.store(store).subscribers.iter().filter(|s| !s.is_closed()).count()
    }

    /// Gives `store` a fault, beside those that it has.
    pub fn break_backup(&self, store: u64, fault: BackupFault) {
        self.assert_has(Node::Store(store));
        self.state().backup.store(store).faults.push(fault);
    }

    /// Removes every [`BackupFault`] of `store`.
    pub fn heal_backup(&self, store: u64) {
        self.assert_has(Node::Store(store));
        self.state().backup.store(store).faults.clear();
    }

    pub(crate) fn heal_backups(&self) {
        self.state().backup.stores.values_mut().for_each(|store| store.faults.clear());
    }
}
