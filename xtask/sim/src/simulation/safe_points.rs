//! The values that only rise, and what each may not pass: the safe points and the checkpoint.
//!
//! All of it is read from the cluster, and none from a daemon's own report.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use gcutil::{Key, KeyRange, Timestamp};
use mockstore::{BackupTask, Change, Cluster};
use tokio::time::Instant;

use super::ledger::Ledger;
use super::process::READER_WAIT;
use super::scenario::{KEYS, key};

pub(super) struct SafePoints {
    /// Each txn safe point, and the last moment at which it was not yet published.
    published: Vec<(Timestamp, Instant)>,
    gc_safe_point: Timestamp,
    looked_at: Instant,
    /// The revision that created the task, and its last checkpoint.
    checkpoint: Option<(i64, Timestamp)>,
    checkpoint_writes: Receiver<Change>,
}

impl SafePoints {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            published: Vec::new(),
            gc_safe_point: Timestamp::ZERO,
            looked_at: Instant::now(),
            checkpoint: None,
            checkpoint_writes: cluster.etcd().record("/tidb/br-stream/checkpoint/"),
        }
    }

    /// Checks what has moved. `retention` gives the shortest that may be in force.
    pub fn check(
        &mut self,
        cluster: &Cluster,
        ledger: &Ledger,
        retention: impl Fn() -> Option<Duration>,
    ) -> Result<(), String> {
        let looked_at = std::mem::replace(&mut self.looked_at, Instant::now());
        let (txn, gc) = (cluster.txn_safe_point(), cluster.gc_safe_point());
        let txn_before = self.published.last().map_or(Timestamp::ZERO, |&(ts, _)| ts);
        if txn != txn_before {
            check_rise(cluster, "txn", txn_before, txn, retention())?;
            self.published.push((txn, looked_at));
        }
        if gc != self.gc_safe_point {
            check_rise(cluster, "GC", self.gc_safe_point, gc, retention())?;
            self.gc_safe_point = gc;
            self.check_collection(ledger)?;
            ledger.check_reads(cluster)?;
        }
        if self.checkpoint_writes.try_iter().count() > 0 {
            self.check_checkpoint(cluster)?;
        }
        Ok(())
    }

    fn check_collection(&self, ledger: &Ledger) -> Result<(), String> {
        let safe_point = self.gc_safe_point;
        let announced = self.published.iter().find(|&&(ts, _)| ts >= safe_point);
        if announced.is_none_or(|(_, at)| at.elapsed() < READER_WAIT) {
            return Err(format!("GC reached {safe_point} before readers could know of it"));
        }
        let below = ledger.entries.iter().filter(|txn| txn.start_ts < safe_point && !txn.is_late);
        match below.into_iter().find_map(|txn| Some((txn.start_ts, txn.locks.keys().next()?))) {
            Some((ts, key)) => Err(format!("GC reached {safe_point} past {ts}'s lock on {key}")),
            None => Ok(()),
        }
    }

    fn check_checkpoint(&mut self, cluster: &Cluster) -> Result<(), String> {
        let Some(task) = task(cluster) else { return Ok(()) };
        let checkpoint = task.checkpoint.unwrap_or_default();
        if let Some((created, before)) = self.checkpoint.replace((task.created, checkpoint))
            && created == task.created
            && checkpoint < before
        {
            return Err(format!("the checkpoint fell from {before} to {checkpoint}"));
        }
        if let Some((key, commit_ts)) = cluster.missing_from_backup(&task.name).first() {
            return Err(format!("checkpoint {checkpoint} passed {key}@{commit_ts}, in no file"));
        }
        // Key by key, since a region between raw bounds may hold no key and so nothing to flush.
        let keys = (0..KEYS).map(key).chain([Key::default()]);
        let is_backed_up = |key: &Key| {
            task.ranges.iter().any(|(start, end)| (&start[..]..&end[..]).contains(&key.as_bytes()))
        };
        for key in keys.filter(is_backed_up) {
            let range = KeyRange::new(key.clone(), Some(key.successor())).expect("it holds a key");
            let flushed = cluster.flushed_ts(&range).max(task.start_ts);
            if checkpoint > flushed {
                return Err(format!("checkpoint {checkpoint} passed {key}, flushed to {flushed}"));
            }
        }
        Ok(())
    }
}

/// Returns the backup task. A scenario runs one at a time.
pub(super) fn task(cluster: &Cluster) -> Option<BackupTask> {
    cluster.etcd().backup_tasks().pop()
}

fn check_rise(
    cluster: &Cluster,
    name: &str,
    before: Timestamp,
    after: Timestamp,
    retention: Option<Duration>,
) -> Result<(), String> {
    let fault = |fault: String| Err(format!("the {name} safe point went to {after}, {fault}"));
    if after < before {
        return fault(format!("down from {before}"));
    }
    if retention.is_none_or(|retention| after > cluster.now().saturating_sub(retention)) {
        return fault(format!("within the retention of {retention:?}"));
    }
    if let Some(hold) = cluster.holds().into_iter().find(|hold| hold.at < after) {
        return fault(format!("past {hold:?}"));
    }
    // Until an advancer has moved a task, only the short hold of `br log start` protects it.
    let moved = task(cluster).and_then(|task| task.checkpoint.filter(|&ts| ts > task.start_ts));
    match moved {
        Some(checkpoint) if after >= checkpoint => fault(format!("past checkpoint {checkpoint}")),
        _ => Ok(()),
    }
}
