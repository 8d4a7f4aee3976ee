//! Where each log-backup task stands against GC. Diagnosis, metrics and the daemon all ask here.

use std::fmt::{self, Display};
use std::time::Duration;

use gcutil::backup::{CheckpointStore, StoreRecord, Task};
use gcutil::{Clock, Error, ErrorKind, GcState, Result, SafePoints, Timestamp};
use gcworker::Worker;

use crate::Cluster;
use crate::diagnosis::HoldOwner;
use crate::units::Date;

/// What PD and etcd say of GC and log backup.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Overview {
    /// PD's time, read last so that no true checkpoint is ahead of it.
    pub now: Timestamp,
    /// The safe points and the holds.
    pub gc: GcState,
    /// The log-backup tasks.
    pub backups: Vec<Backup>,
}

/// A log-backup task.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Backup {
    /// Its name.
    pub task: String,
    /// Whether it can go on.
    pub state: BackupState,
    /// Its checkpoint, unless it is invalid.
    pub checkpoint: Option<Timestamp>,
    /// The highest checkpoint that a store has copied to the backup's storage, which `br` goes by.
    pub storage_checkpoint: Option<Timestamp>,
    /// How long a hold of the backup keeps GC from the checkpoint unless it is renewed: zero if none
    /// does. `None` if one lasts for ever, or if the task is invalid or broken.
    #[cfg_attr(
        feature = "serde",
        serde(rename = "protected_for_seconds", with = "gcutil::seconds")
    )]
    pub protected_for: Option<Duration>,
}

/// Whether a backup task can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum BackupState {
    /// It can, though it may lag.
    Running,
    /// An operator has paused it.
    Paused,
    /// An error has paused it.
    Failed,
    /// GC has reached its checkpoint.
    Broken,
    /// Its description or its checkpoint makes no sense.
    Invalid,
}

/// A task that a GC round would break, because no hold protects its checkpoint.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct BackupAtRisk {
    /// Its name.
    pub task: String,
    /// Its checkpoint.
    pub checkpoint: Timestamp,
}

/// A task as etcd holds it.
#[derive(Debug)]
pub(crate) struct StoredTask {
    pub task: Task,
    /// The stored checkpoint, or the task's start if that is later. `None` if it was not read.
    pub checkpoint: Option<Timestamp>,
    pub records: Vec<StoreRecord>,
}

impl Cluster {
    /// Reads the safe points, the holds and the backups. It asks no store, so it suits metrics.
    pub async fn overview(&self) -> Result<Overview> {
        let (gc, tasks) = (self.client().state().await?, self.stored_tasks().await?);
        let now = self.client().now().await?;
        let backups = tasks.into_iter().map(|stored| {
            let state = stored.state(Some(&gc), now);
            let to_protect = stored.checkpoint.filter(|_| state.is_intact());
            Backup {
                protected_for: to_protect.and_then(|at| protection(&gc, at)),
                task: stored.task.name,
                state,
                checkpoint: stored.checkpoint.filter(|_| state != BackupState::Invalid),
                storage_checkpoint: stored.records.iter().flat_map(|r| r.storage_checkpoint).max(),
            }
        });
        Ok(Overview { now, backups: backups.collect(), gc })
    }

    /// Returns the tasks that are intact, and would not be if `worker` ran a round now.
    ///
    /// A worker knows a backup only by its holds, so it does not stop for one whose holds have lapsed.
    pub async fn backups_at_risk(&self, worker: &Worker) -> Result<Vec<BackupAtRisk>> {
        if self.client().tasks().await?.is_empty() {
            return Ok(Vec::new());
        }
        let failed = |error| Error::with_source(ErrorKind::Unavailable, "cannot plan GC", error);
        let plan = worker.plan().await.map_err(failed)?;
        // Read after the holds, which follow a checkpoint, so that it cannot seem to trail them.
        let at_risk = self.stored_tasks().await?.into_iter().filter_map(|stored| {
            let state = stored.state(Some(&plan.state), plan.now);
            let checkpoint =
                stored.checkpoint.filter(|&at| state.is_intact() && at <= plan.safe_point)?;
            Some(BackupAtRisk { task: stored.task.name, checkpoint })
        });
        Ok(at_risk.filter(|_| plan.refusal.is_none()).collect())
    }

    /// Returns the backups whose checkpoints only the hold `id` of `state` keeps from GC.
    pub async fn backups_only_held_by(
        &self,
        state: &GcState,
        id: &str,
    ) -> Result<Vec<BackupAtRisk>> {
        let (tasks, now) = (self.stored_tasks().await?, self.client().now().await?);
        let mut without = state.clone();
        without.holds.retain(|hold| hold.id != id);
        let is_exposed = |&checkpoint: &Timestamp| {
            state.holds.iter().any(|hold| hold.id == id && hold.at < checkpoint)
                && protection(&without, checkpoint) == Some(Duration::ZERO)
        };
        let intact = tasks.into_iter().filter(|it| it.state(Some(state), now).is_intact());
        let exposed = intact.filter_map(|stored| {
            let checkpoint = stored.checkpoint.filter(is_exposed)?;
            Some(BackupAtRisk { task: stored.task.name, checkpoint })
        });
        Ok(exposed.collect())
    }

    /// An outage is an error. A value that makes no sense only spoils its task.
    pub(crate) async fn stored_tasks(&self) -> Result<Vec<StoredTask>> {
        fn unless_outage<T>(read: Result<T>) -> Result<Option<T>> {
            read.map(Some).or_else(|error| if error.is_transient() { Err(error) } else { Ok(None) })
        }
        let mut found = Vec::new();
        for task in self.client().tasks().await? {
            let loaded = unless_outage(self.client().load(&task).await)?;
            let records = unless_outage(self.client().store_records(&task).await)?;
            found.push(StoredTask::new(task, loaded, records));
        }
        Ok(found)
    }
}

impl BackupState {
    /// Tells whether the task has a checkpoint that GC could yet pass.
    pub(crate) fn is_intact(self) -> bool {
        !matches!(self, Self::Broken | Self::Invalid)
    }
}

impl StoredTask {
    /// Takes the results of `load` and `store_records`, each `None` if it failed.
    pub fn new(
        task: Task,
        loaded: Option<Option<Timestamp>>,
        records: Option<Vec<StoreRecord>>,
    ) -> Self {
        let checkpoint =
            loaded.and_then(|at| task.scope.as_ref().map_or(at, |it| Some(it.checkpoint(at))));
        Self { task, checkpoint, records: records.unwrap_or_default() }
    }

    pub fn state(&self, gc: Option<&GcState>, now: Timestamp) -> BackupState {
        let checkpoint = self.checkpoint.filter(|&at| self.task.scope.is_ok() && at <= now);
        let reached = reached(gc);
        match (checkpoint, &self.task.pause) {
            (None, _) => BackupState::Invalid,
            // `br` takes an equal safe point for data loss.
            (Some(at), _) if reached > Timestamp::ZERO && reached >= at => BackupState::Broken,
            // Older stores pause a task without a note, and leave their error under another key.
            (_, Some(pause)) if pause.is_error || self.failure().is_some() => BackupState::Failed,
            (_, Some(_)) => BackupState::Paused,
            (_, None) => BackupState::Running,
        }
    }

    /// Returns the record of the first store that has left an error.
    pub fn failure(&self) -> Option<&StoreRecord> {
        self.records.iter().find(|record| record.last_error.is_some())
    }
}

/// Returns how long the holds of log backup and of BR keep GC below `checkpoint`. `None` is for ever.
pub(crate) fn protection(gc: &GcState, checkpoint: Timestamp) -> Option<Duration> {
    let is_own = |id| matches!(HoldOwner::of(id), Some(HoldOwner::LogBackup | HoldOwner::Br));
    let mut holds = gc.holds.iter().filter(|hold| hold.at < checkpoint && is_own(&hold.id));
    holds.try_fold(Duration::ZERO, |longest, hold| Some(longest.max(hold.expires_in?)))
}

/// Returns how far GC has come. A published claim counts, since PD takes no hold below it.
pub(crate) fn reached(gc: Option<&GcState>) -> Timestamp {
    gc.map(|gc| gc.gc_safe_point.max(gc.txn_safe_point)).unwrap_or_default()
}

impl Display for BackupAtRisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (task, checkpoint) = (&self.task, Date(self.checkpoint));
        write!(f, "backup task {task:?}, whose checkpoint of {checkpoint} no hold protects")
    }
}
