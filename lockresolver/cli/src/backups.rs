//! Where each log-backup task stands against GC.
//!
//! The GC worker knows a backup only by its hold. One whose holds have lapsed is invisible to it,
//! so the binary, which sees both, is the one to warn.

use std::fmt::{self, Display};

use gcutil::backup::{CheckpointStore, Task};
use gcutil::{GcState, Timestamp};
use gcworker::{Plan, Worker};
use locktide_client::Client;
use serde::Serialize;

use crate::output::Date;

/// A task that a round would break, because no hold protects its checkpoint.
#[derive(Debug, Serialize)]
pub struct Unprotected {
    task: String,
    checkpoint: Date,
}

/// Reads each task, with its checkpoint unless the task or the stored value makes no sense.
pub async fn checkpoints(client: &Client) -> gcutil::Result<Vec<(Task, Option<Timestamp>)>> {
    let mut found = Vec::new();
    for task in client.tasks().await? {
        let checkpoint = match (&task.scope, client.load(&task).await) {
            (_, Err(error)) if error.is_transient() => return Err(error),
            (Ok(scope), Ok(stored)) => Some(scope.checkpoint(stored)),
            _ => None,
        };
        found.push((task, checkpoint));
    }
    Ok(found)
}

/// Returns the safe point that has reached `checkpoint`, if one has.
///
/// `br` takes an equal one for data loss, and PD takes no hold below a published claim.
pub fn passed_by(checkpoint: Timestamp, state: &GcState) -> Option<Timestamp> {
    let reached = state.gc_safe_point.max(state.txn_safe_point);
    (reached > Timestamp::ZERO && reached >= checkpoint).then_some(reached)
}

/// Returns the tasks that are intact, and would not be after the round of `plan`.
pub async fn unprotected(client: &Client, plan: &Plan) -> gcutil::Result<Vec<Unprotected>> {
    let tasks = checkpoints(client).await?.into_iter();
    let intact = tasks.filter_map(|(task, checkpoint)| {
        Some((task.name, checkpoint.filter(|&at| passed_by(at, &plan.state).is_none())?))
    });
    Ok(intact
        .filter(|(_, checkpoint)| plan.refusal.is_none() && *checkpoint <= plan.safe_point)
        .map(|(task, checkpoint)| Unprotected { task, checkpoint: Date(checkpoint) })
        .collect())
}

/// As [`unprotected`], for a round that starts now. Without a task it spares PD the plan's reads.
pub async fn unprotected_now(client: &Client, worker: &Worker) -> anyhow::Result<Vec<Unprotected>> {
    if client.tasks().await?.is_empty() {
        return Ok(Vec::new());
    }
    Ok(unprotected(client, &worker.plan().await?).await?)
}

impl Display for Unprotected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { task, checkpoint } = self;
        write!(f, "backup task {task:?}, whose checkpoint of {checkpoint} no hold protects")
    }
}
