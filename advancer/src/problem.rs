//! What can go wrong in a tick. None of it stops the advancer.

use std::time::Duration;

use gcutil::backup::TaskDefect;
use gcutil::{Error, StoreId, Timestamp};

/// Something that an operator should know. It displays as one line, causes included.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// A task is left alone until it is started afresh.
    #[error("backup task {task:?} cannot be advanced: {defect}; stop it and start it again")]
    #[non_exhaustive]
    BadTask {
        /// Its name.
        task: String,
        /// What is wrong with it.
        defect: TaskDefect,
    },
    /// Stores keep one checkpoint per region, so only the newest task is advanced.
    #[error("backup task {task:?} is ignored because a newer one exists; stop one of them")]
    #[non_exhaustive]
    ExtraTask {
        /// The name of the task that is ignored.
        task: String,
    },
    /// The stored checkpoint, or the task's start, cannot be true. Nothing is written or held.
    #[error("the checkpoint {checkpoint} lies in the future: PD's clock is at {now}")]
    #[non_exhaustive]
    CheckpointInFuture {
        /// The value in etcd.
        checkpoint: Timestamp,
        /// PD's clock.
        now: Timestamp,
    },
    /// Versions that the backup needs may be gone, so its checkpoint is left where it is.
    #[error(
        "the backup is broken: GC has reached {safe_point}, past its checkpoint {checkpoint}; \
         stop the task and take a new full backup"
    )]
    #[non_exhaustive]
    CheckpointCollected {
        /// The stored checkpoint.
        checkpoint: Timestamp,
        /// Where GC is.
        safe_point: Timestamp,
    },
    /// This tick paused the task.
    #[error(
        "the checkpoint is {}s behind, over the lag limit of {}s{}; fix the cause and resume the task",
        lag.as_secs(),
        limit.as_secs(),
        cause.as_ref().map(|cause| format!(", because {cause}")).unwrap_or_default()
    )]
    #[non_exhaustive]
    LagLimit {
        /// How far the checkpoint trails PD's clock.
        lag: Duration,
        /// The configured limit.
        limit: Duration,
        /// What held the checkpoint back at the tick before, in words.
        cause: Option<String>,
    },
    /// A store failed or gave an impossible answer. It is asked again.
    #[error("{error:#}")]
    #[non_exhaustive]
    Store {
        /// The store.
        store: StoreId,
        /// What happened, naming the store.
        error: Error,
    },
    /// PD or etcd failed, or holds a value that cannot be read. The next tick tries again.
    #[error("{0:#}")]
    Cluster(Error),
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::Cluster(error)
    }
}
