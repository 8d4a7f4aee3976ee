//! What the `br log` commands do to a cluster: their keys in etcd, and their holds.

use std::time::Duration;

use gcutil::Timestamp;

use crate::cluster::Cluster;

/// Protects a task until its advancer has taken a hold.
const HANDOVER_TTL: Duration = Duration::from_secs(30 * 60);
/// The default of `br log pause --gc-ttl`.
const PAUSE_TTL: Duration = Duration::from_secs(24 * 60 * 60);
/// BR draws a new UUID each time.
const START_HOLD: &str = "br-0b5e7a52-3c1d-4f6e-9a87-d24c6f1e8b30";

impl Cluster {
    /// Starts a backup of the raw `ranges` as of now, as `br log start` does, and returns that time.
    ///
    /// As in TiKV, an empty end is the smallest key and not "no end", so such a range holds no
    /// key. `[("", "~")]` covers every key that begins with a letter or a digit.
    pub fn br_log_start<K: AsRef<[u8]>>(
        &self,
        task: &str,
        ranges: impl IntoIterator<Item = (K, K)>,
    ) -> Timestamp {
        let start_ts = self.now();
        self.set_hold(START_HOLD, start_ts.prev(), HANDOVER_TTL);
        self.etcd().start_backup(task, start_ts, ranges);
        start_ts
    }

    /// Pauses `task` and holds its checkpoint for a day, as `br log pause` does.
    ///
    /// # Panics
    ///
    /// If there is no such task.
    pub fn br_log_pause(&self, task: &str) {
        self.hold_checkpoint(task, PAUSE_TTL);
        self.etcd().pause_backup(task);
    }

    /// Resumes `task` and cuts its pause hold to half an hour, as `br log resume` does.
    ///
    /// # Panics
    ///
    /// If there is no such task.
    pub fn br_log_resume(&self, task: &str) {
        self.etcd().resume_backup(task);
        self.hold_checkpoint(task, HANDOVER_TTL);
    }

    /// Deletes `task` and its pause hold, as `br log stop` does. The advancer's hold stays.
    pub fn br_log_stop(&self, task: &str) {
        self.etcd().stop_backup(task);
        self.remove_hold(&pause_hold(task));
    }

    fn hold_checkpoint(&self, name: &str, ttl: Duration) {
        let task = self.etcd().backup_task(name);
        let task = task.unwrap_or_else(|| panic!("there is no backup task {name:?}"));
        self.set_hold(&pause_hold(name), task.checkpoint.unwrap_or(task.start_ts).prev(), ttl);
    }
}

fn pause_hold(task: &str) -> String {
    format!("{task}_pause_safepoint")
}
