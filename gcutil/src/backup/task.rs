//! Backup tasks and their global checkpoint, as `br log` and TiKV keep them in etcd.

use std::time::SystemTime;

use async_trait::async_trait;
use futures::stream::BoxStream;

use crate::{Fence, Key, KeyRange, RangeSet, Result, StoreId, Timestamp};

/// The hold that the advancer keeps one below the global checkpoint.
pub const COORDINATOR_HOLD: &str = "log-backup-coordinator";

/// Reads backup tasks and writes their global checkpoint.
///
/// Each write is one transaction that requires the [`Fence`] to stand, and fails with
/// [`ErrorKind::Deposed`](crate::ErrorKind::Deposed) otherwise.
#[async_trait]
pub trait CheckpointStore: Send + Sync {
    /// Lists the tasks, with their ranges and pauses, as of one revision.
    async fn tasks(&self) -> Result<Vec<Task>>;

    /// Opens a stream that yields whenever a task or a pause is written or deleted.
    ///
    /// It does not reconnect: after an error or the end, watch again and then list.
    async fn watch_tasks(&self) -> Result<BoxStream<'static, Result<()>>>;

    /// Reads the task's global checkpoint.
    ///
    /// A value written before the task was created is an earlier task's, and counts as absent.
    /// A value that is not 8 bytes is an error.
    async fn load(&self, task: &Task) -> Result<Option<Timestamp>>;

    /// Returns the present revision, if the task has not been paused at any time after the revision
    /// `since`, however briefly. Without `since`, only the present is looked at.
    ///
    /// Returns `None` if it has, or if that can no longer be told. The default knows of no pause,
    /// which leaves an advancer blind to one that begins and ends between two of its ticks.
    async fn unpaused_through(&self, _task: &Task, since: Option<i64>) -> Result<Option<i64>> {
        Ok(Some(since.unwrap_or_default()))
    }

    /// Reads what each store has recorded about the task, in store order.
    async fn store_records(&self, task: &Task) -> Result<Vec<StoreRecord>>;

    /// Raises the global checkpoint to `checkpoint`, unless [`load`](Self::load) would give as
    /// much already, and returns what is stored afterwards. The fence is checked either way.
    ///
    /// Returns `None` and writes nothing if the task is gone, recreated or paused.
    async fn advance(
        &self,
        fence: &Fence,
        task: &Task,
        checkpoint: Timestamp,
    ) -> Result<Option<Timestamp>>;

    /// Pauses the task at time `at`, with severity `ERROR` and `reason` as its text.
    ///
    /// Returns `false` and writes nothing if the task is gone, recreated or already paused.
    async fn pause(&self, fence: &Fence, task: &Task, at: Timestamp, reason: &str) -> Result<bool>;

    /// Deletes every global checkpoint that has outlived its task. The fence is checked even if
    /// there is none.
    async fn clear(&self, fence: &Fence) -> Result<()>;

    /// Notes the stores that this owner cannot reach, in place of any earlier note.
    ///
    /// It serves diagnosis: from another machine, those stores may look perfectly well.
    async fn note_unreachable(&self, fence: &Fence, stores: &[StoreId]) -> Result<()>;

    /// Returns the stores that the present owner has noted. A former owner's note does not count.
    async fn unreachable(&self) -> Result<Vec<StoreId>>;
}

// `automock` would mock the methods that have defaults too. Each new one would then panic in the
// tests of those who set no expectation for it.
#[cfg(feature = "mock")]
mockall::mock! {
    /// A double of [`CheckpointStore`]. The methods that have defaults keep them.
    pub CheckpointStore {}

    #[async_trait]
    impl CheckpointStore for CheckpointStore {
        async fn tasks(&self) -> Result<Vec<Task>>;
        async fn watch_tasks(&self) -> Result<BoxStream<'static, Result<()>>>;
        async fn load(&self, task: &Task) -> Result<Option<Timestamp>>;
        async fn store_records(&self, task: &Task) -> Result<Vec<StoreRecord>>;
        async fn advance(&self, fence: &Fence, task: &Task, to: Timestamp) -> Result<Option<Timestamp>>;
        async fn pause(&self, fence: &Fence, task: &Task, at: Timestamp, reason: &str) -> Result<bool>;
        async fn clear(&self, fence: &Fence) -> Result<()>;
        async fn note_unreachable(&self, fence: &Fence, stores: &[StoreId]) -> Result<()>;
        async fn unreachable(&self) -> Result<Vec<StoreId>>;
    }
}

#[cfg(feature = "mock")]
impl std::fmt::Debug for MockCheckpointStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("MockCheckpointStore")
    }
}

/// A log-backup task. Its storage settings hold credentials, so they are never read into it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Task {
    /// The name in the task's etcd keys.
    pub name: String,
    /// The etcd revision that created the task, which tells it from an earlier one of its name.
    pub revision: i64,
    /// What the task backs up, or why that cannot be told.
    pub scope: Result<TaskScope, TaskDefect>,
    /// Set while the task is paused.
    pub pause: Option<Pause>,
}

impl Task {
    /// Describes a task that is not paused.
    pub fn new(
        name: impl Into<String>,
        revision: i64,
        scope: Result<TaskScope, TaskDefect>,
    ) -> Self {
        Self { name: name.into(), revision, scope, pause: None }
    }

    /// The hold that protects the checkpoint during a pause. `br log stop` removes it.
    pub fn pause_hold(&self) -> String {
        format!("{}_pause_safepoint", self.name)
    }
}

/// The commits that a task backs up.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskScope {
    /// Where the backup starts: its checkpoint until a higher one is stored.
    pub start_ts: Timestamp,
    /// The raw keys that it covers. Never empty.
    pub ranges: RangeSet,
}

impl TaskScope {
    /// Checks a task's ranges, given as the start and end keys that etcd holds.
    pub fn new(
        start_ts: Timestamp,
        bounds: impl IntoIterator<Item = (Key, Key)>,
    ) -> Result<Self, TaskDefect> {
        let ranges = bounds
            .into_iter()
            .map(|(start, end)| {
                if end == Key::MIN {
                    return Err(TaskDefect::EmptyEndKey);
                }
                KeyRange::new(start, Some(end)).ok_or(TaskDefect::BackwardRange)
            })
            .collect::<Result<RangeSet, _>>()?;
        if ranges.is_empty() {
            return Err(TaskDefect::NoRanges);
        }
        Ok(Self { start_ts, ranges })
    }

    /// Returns the task's checkpoint, given what [`CheckpointStore::load`] found.
    pub fn checkpoint(&self, stored: Option<Timestamp>) -> Timestamp {
        stored.unwrap_or_default().max(self.start_ts)
    }
}

/// Why a task's checkpoint cannot be advanced. The cure is to stop the task and start it afresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TaskDefect {
    /// The value is not a task description. No part of it is quoted: it may hold credentials.
    #[error("its description in etcd does not decode")]
    Undecodable,
    /// There is nothing to take a minimum over.
    #[error("it has no key ranges")]
    NoRanges,
    /// TiKV takes an empty end for the smallest key, yet reports checkpoints for the range.
    #[error("a key range has an empty end key, so TiKV backs up nothing in it")]
    EmptyEndKey,
    /// The range holds no key.
    #[error("a key range ends at or before its start")]
    BackwardRange,
}

/// Why a task is paused. Older tools record nothing but the fact, which is the default value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pause {
    /// Whether a failure paused the task, as opposed to an operator.
    pub is_error: bool,
    /// When it was paused.
    pub at: Option<SystemTime>,
    /// The host that paused it.
    pub host: Option<String>,
    /// The operator's message, or the error's.
    pub message: Option<String>,
}

/// What one store has recorded about a task.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreRecord {
    /// The store.
    pub store: StoreId,
    /// The global checkpoint that the store last copied to external storage.
    pub storage_checkpoint: Option<Timestamp>,
    /// The code and message of the fatal error with which the store paused the task.
    pub last_error: Option<String>,
}

impl StoreRecord {
    /// A record with nothing in it yet.
    pub fn new(store: StoreId) -> Self {
        Self { store, storage_checkpoint: None, last_error: None }
    }
}
