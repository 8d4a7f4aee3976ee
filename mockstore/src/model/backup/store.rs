//! One store's log backup: what it keeps for how long, and the steps of a flush.

use std::sync::Arc;
use std::time::Duration;

use gcutil::Timestamp;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::observer::Observer;
use super::storage::{Files, Storage};
use super::table::{Rows, Table};
use crate::model::etcd::BackupTask;
use crate::model::mvcc::Engine;

/// One more failed flush in a row than this makes TiKV pause the task.
const MOST_FAILURES: u32 = 30;

/// A way in which one store's log backup is old or broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackupFault {
    /// `SubscribeFlushEvent` is unimplemented, as before TiKV 6.5.
    NoSubscriptions,
    /// `FlushNow` is unimplemented, as before TiKV 8.5.6.
    NoFlushNow,
    /// Flushes fail, so the store keeps reporting what it flushed last. It never gives up, as when
    /// each upload hangs for long. Otherwise this is like [`UploadsFail`](Self::UploadsFail).
    FlushesFail,
    /// Polls find no region.
    ForgetsRegions,
    /// Subscriptions stay open and silent.
    DropsEvents,
    /// From the next flush on, every region is reported at this checkpoint, true or not.
    Reports(Timestamp),
    /// External storage refuses writes, so a flush fails if it has a commit to upload.
    ///
    /// One that was due is tried again every 5 s, and the 31st failure in a row pauses the task.
    /// The first to succeed uploads only the files of the first that failed, and yet publishes
    /// current checkpoints.
    UploadsFail,
    /// No initial scan ends. A region that is newly observed uploads nothing, and is reported at
    /// the global checkpoint.
    InitialScansStall,
    /// `log-backup.enable` is false: nothing is backed up, and every call is unimplemented.
    SwitchedOff,
}

#[derive(Default)]
pub(crate) struct Store {
    pub run: Option<Run>,
    /// What the next flush will publish. It outlives a pause and even the task, as TiKV's does.
    pub resolved: Rows,
    /// What the last flush published. It outlives them too.
    pub table: Arc<Table>,
    /// The global checkpoint that was last copied to external storage.
    pub copied: Option<Timestamp>,
    /// The task that this store has paused, and the hold that it set then.
    pub pause_guard: Option<(String, String)>,
    pub subscribers: Vec<mpsc::Sender<Arc<Table>>>,
    pub faults: Vec<BackupFault>,
    /// Its own `log-backup.max-flush-interval`.
    pub interval: Option<Duration>,
}

/// What a store keeps only while a task runs. A pause, a stop or a crash discards all of it.
pub(crate) struct Run {
    /// The revision that created the task.
    pub task: i64,
    pub observer: Observer,
    /// Only a success restarts the timer, so a flush that was due is tried again at each tick.
    pub flushed_at: Instant,
    /// The files of a flush that failed.
    sealed: Files,
    failures: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flush {
    Done,
    Failed,
    Fatal,
}

impl Store {
    pub fn has(&self, fault: BackupFault) -> bool {
        self.faults.contains(&fault)
    }

    pub fn load(&mut self, task: i64) {
        self.run.get_or_insert_with(|| {
            let (observer, sealed) = Default::default();
            Run { task, observer, flushed_at: Instant::now(), sealed, failures: 0 }
        });
    }

    pub fn crash(&mut self) {
        (self.run, self.resolved, self.table) = Default::default();
    }

    /// Uploads, and publishes the regions as they were last resolved.
    pub fn flush(&mut self, task: &BackupTask, engine: &Engine, storage: &mut Storage) -> Flush {
        let hangs = self.has(BackupFault::FlushesFail);
        let is_refused = self.has(BackupFault::UploadsFail);
        let Some(run) = &mut self.run else { return Flush::Failed };
        // A flush that fails drops these values, and the next one takes newer ones.
        let frozen = std::mem::take(&mut self.resolved);
        if run.sealed.commits.is_empty() {
            run.sealed = run.observer.seal(task, engine);
        }
        if hangs {
            return Flush::Failed;
        }
        // With nothing to write, a flush never touches the storage.
        if is_refused && !run.sealed.commits.is_empty() {
            run.failures += 1;
            return if run.failures > MOST_FAILURES { Flush::Fatal } else { Flush::Failed };
        }
        storage.upload(task, std::mem::take(&mut run.sealed));
        (run.flushed_at, run.failures) = (Instant::now(), 0);

        let false_checkpoint = self.faults.iter().rev().find_map(|fault| match fault {
            BackupFault::Reports(ts) => Some(ts.get()),
            _ => None,
        });
        self.table = Arc::new(Table::new(frozen, false_checkpoint));
        self.broadcast();
        Flush::Done
    }

    pub fn broadcast(&mut self) {
        self.subscribers.retain(|subscriber| !subscriber.is_closed());
        if !self.has(BackupFault::DropsEvents) {
            for subscriber in &self.subscribers {
                // TiKV too drops what a slow subscriber has no room for.
                let _ = subscriber.try_send(Arc::clone(&self.table));
            }
        }
    }
}
