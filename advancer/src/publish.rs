//! The owner's writes: the checkpoint, the hold, the pause and the note of unreachable stores.
//!
//! etcd can fence a write and PD cannot, so each hold follows a fenced write. The order is:
//!
//! 1. Write the stored checkpoint again, which proves that we own a running task.
//! 2. Hold it, which proves that GC has not passed it. Advancing first would hide that it has.
//! 3. Look for a pause since the last tick, which would have discarded files that we count on.
//! 4. Raise the checkpoint, and only then the hold.

use std::time::Duration;

use gcutil::backup::{COORDINATOR_HOLD, Task};
use gcutil::{ErrorKind, Fence, StoreId, Timestamp};

use crate::backend::Deadline;
use crate::{Backend, Problem};

/// As in TiDB and `br log pause`: an abandoned backup stops GC for a day at most.
const HOLD_TTL: Duration = Duration::from_secs(24 * 60 * 60);

/// One tick's writes for one task.
pub(crate) struct Publisher<'a> {
    pub(crate) backend: &'a Backend,
    pub(crate) fence: &'a Fence,
    pub(crate) task: &'a Task,
    pub(crate) deadline: Deadline,
    /// What etcd is known to hold.
    pub(crate) stored: Timestamp,
}

impl Publisher<'_> {
    /// Moves the checkpoint and the hold up to `flushed`, and tells whether the task still runs.
    ///
    /// `unpaused_through` moves on to the present revision, or is cleared by a pause since then.
    pub(crate) async fn advance(
        &mut self,
        flushed: Timestamp,
        unpaused_through: &mut Option<i64>,
    ) -> Result<bool, Problem> {
        match self.write(self.stored).await {
            Ok(Some(_)) => self.hold(COORDINATOR_HOLD).await?,
            Ok(None) => return Ok(false),
            Err(error) if error.kind() == ErrorKind::Deposed => return Err(error.into()),
            Err(error) => {
                // The backup must stay protected while etcd refuses writes. Any other owner
                // holds the same value, since it was read in this tick.
                self.hold(COORDINATOR_HOLD).await?;
                return Err(error.into());
            }
        }
        let looking = self.backend.tasks.unpaused_through(self.task, *unpaused_through);
        *unpaused_through =
            self.deadline.call("check whether the task was paused", looking).await?;
        if unpaused_through.is_none() {
            tracing::info!("the task may have been paused since the last tick; starting afresh");
            return Ok(false);
        }
        if flushed > self.stored {
            let Some(stored) = self.write(flushed).await? else { return Ok(false) };
            // A higher value is another writer's, and the next tick checks it.
            self.stored = stored.min(flushed);
            self.hold(COORDINATOR_HOLD).await?;
        }
        Ok(true)
    }

    /// Pauses the task for `reason`, and tells whether this call did.
    pub(crate) async fn pause(&self, reason: &Problem, now: Timestamp) -> Result<bool, Problem> {
        // Nobody renews the coordinator's hold during a pause. What GC has passed needs none.
        match self.hold(&self.task.pause_hold()).await {
            Ok(()) | Err(Problem::CheckpointCollected { .. }) => {}
            Err(problem) => return Err(problem),
        }
        let reason = reason.to_string();
        let pausing = self.backend.tasks.pause(self.fence, self.task, now, &reason);
        Ok(self.deadline.call("pause the task", pausing).await?)
    }

    async fn write(&self, checkpoint: Timestamp) -> gcutil::Result<Option<Timestamp>> {
        let writing = self.backend.tasks.advance(self.fence, self.task, checkpoint);
        self.deadline.call("store the checkpoint", writing).await
    }

    /// The hold sits one below the checkpoint, since `br` takes a GC safe point that equals the
    /// checkpoint for data loss.
    async fn hold(&self, id: &str) -> Result<(), Problem> {
        let holding = self.backend.holds.hold(id, self.stored.prev(), HOLD_TTL);
        self.deadline.call("set the backup's hold on GC", holding).await.map_err(
            |error| match error.kind() {
                ErrorKind::Collected { safe_point, .. } => {
                    Problem::CheckpointCollected { checkpoint: self.stored, safe_point }
                }
                _ => error.into(),
            },
        )
    }
}

/// Removes what stopped tasks left behind: their checkpoints and, with the last, the hold.
pub(crate) async fn clean_up(
    backend: &Backend,
    fence: &Fence,
    tasks: &[Task],
    deadline: Deadline,
) -> gcutil::Result<()> {
    deadline.call("delete stopped tasks' checkpoints", backend.tasks.clear(fence)).await?;
    if tasks.is_empty() {
        deadline
            .call("release the backup's hold on GC", backend.holds.release(COORDINATOR_HOLD))
            .await?;
    }
    Ok(())
}

/// What etcd has been told about the stores that the owner cannot reach.
#[derive(Default, PartialEq, Eq)]
pub(crate) enum UnreachableNote {
    #[default]
    Absent,
    /// A note is void once its term is over, so the next term writes its own.
    Written(Fence, Vec<StoreId>),
    /// A write failed, and may or may not have been applied.
    Unknown,
}

impl UnreachableNote {
    /// Makes the note name `stores`, with no call if it does already.
    pub(crate) async fn update(
        &mut self,
        backend: &Backend,
        fence: &Fence,
        stores: &[StoreId],
        deadline: Deadline,
    ) -> gcutil::Result<()> {
        let wanted = match stores {
            [] => Self::Absent,
            _ => Self::Written(fence.clone(), stores.to_vec()),
        };
        if *self != wanted {
            *self = Self::Unknown;
            let noting = backend.tasks.note_unreachable(fence, stores);
            deadline.call("note the unreachable stores", noting).await?;
            *self = wanted;
        }
        Ok(())
    }
}
