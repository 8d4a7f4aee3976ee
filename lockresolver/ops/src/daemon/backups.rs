//! The daemon's look at the backups before each claim.
//!
//! To GC a backup is only its holds, and holds lapse, so that an abandoned backup cannot stop GC
//! for good. They also lapse in a long outage, or a long pause. So before each claim:
//!
//! | The task | What is done |
//! |---|---|
//! | runs, within the lag limit, and has lost its hold | it is held again, until it reaches that limit |
//! | is paused, and its hold is running out | a warning, and another in the last hours |
//! | would be passed by this round | a warning, a short wait for a hold, then an error and the round |

use std::collections::BTreeMap;
use std::time::Duration;

use gcutil::backup::COORDINATOR_HOLD;
use gcutil::{Clock, ErrorKind, Holds, Result, Timestamp, async_trait};
use gcworker::{ClaimCheck, Clearance, Plan};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::Cluster;
use crate::backup::{BackupAtRisk, BackupState, StoredTask, protection};
use crate::units::{Age, Date};

/// Outlasts the lease of a dead advancer, whose successor holds any task that runs.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// A hold that has less left could lapse between this check and the claim.
const SHORTEST_HOLD: Duration = Duration::from_secs(5 * 60);
/// As long as an advancer's hold.
const LONGEST_HOLD: Duration = Duration::from_secs(24 * 60 * 60);
/// When the warning about a paused task is repeated.
const LAST_CALL: Duration = Duration::from_secs(2 * 60 * 60);

pub(super) struct BackupCheck {
    cluster: Cluster,
    /// A task that is further behind counts as abandoned.
    lag_limit: Duration,
    /// What was last said of each task, by its revision, and since when it has been so.
    said: Mutex<BTreeMap<i64, (Peril, Instant)>>,
}

/// Where a task stands against a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Peril {
    /// It runs, and needs a hold again.
    Unheld,
    /// It is paused, and its hold lasts for now.
    Lapsing,
    /// It is paused, and its hold is nearly over.
    LapsingSoon,
    /// It is paused with no hold of its own, and this round stops short of it.
    Lapsed,
    /// This round would pass it.
    InTheWay,
    /// GC has passed it.
    Broken,
}

#[async_trait]
impl ClaimCheck for BackupCheck {
    async fn check(&self, plan: &Plan) -> Result<Clearance> {
        // Read after the holds, which follow a checkpoint, so that it cannot seem to trail them.
        let tasks = self.cluster.stored_tasks().await?;
        // So is the time, or a checkpoint that was just stored would seem to lie in the future.
        let now = if tasks.is_empty() { plan.now } else { self.cluster.client().now().await? };
        let newest =
            tasks.iter().filter(|it| it.task.scope.is_ok()).map(|it| it.task.revision).max();
        let (known, mut said) = (self.said.lock().clone(), BTreeMap::new());
        let (mut doomed, mut clearance) = (Vec::new(), Clearance::Go);
        for stored in &tasks {
            let (revision, task) = (stored.task.revision, stored.task.name.clone());
            let Some(checkpoint) = stored.checkpoint else { continue };
            // Only the newest task is advanced, so any other is as good as abandoned.
            let lag_limit = if Some(revision) == newest { self.lag_limit } else { Duration::ZERO };
            let Some(peril) = peril(stored, checkpoint, plan, now, lag_limit) else { continue };
            let since = known.get(&revision).filter(|(it, _)| *it == peril).map(|(_, at)| *at);
            let backup = BackupAtRisk { task, checkpoint };
            if peril == Peril::Unheld {
                self.hold_again(&backup, now).await?;
            } else if since.is_none() {
                announce(peril, &backup, plan);
            }
            let since = since.unwrap_or_else(Instant::now);
            said.insert(revision, (peril, since));
            match peril {
                Peril::InTheWay if since.elapsed() < LONGEST_WAIT => {
                    clearance = Clearance::AskAgainIn(LOOK_INTERVAL);
                }
                Peril::InTheWay => doomed.push(backup),
                _ => {}
            }
        }
        *self.said.lock() = said;
        for backup in doomed.iter().filter(|_| clearance == Clearance::Go) {
            tracing::error!("this round breaks {backup}");
        }
        Ok(clearance)
    }
}

impl BackupCheck {
    pub(super) fn new(cluster: Cluster, lag_limit: Duration) -> Self {
        Self { cluster, lag_limit, said: Mutex::default() }
    }

    /// Under the advancer's name, so that the next advancer takes the hold over and moves it on.
    async fn hold_again(&self, backup: &BackupAtRisk, now: Timestamp) -> Result<()> {
        let BackupAtRisk { task, checkpoint } = backup;
        let left = self.lag_limit.saturating_sub(now.duration_since(*checkpoint));
        let ttl = left.clamp(SHORTEST_HOLD, LONGEST_HOLD);
        match self.cluster.client().hold(COORDINATOR_HOLD, checkpoint.prev(), ttl).await {
            Ok(()) => tracing::warn!(
                "backup task {task:?} had lost its hold on GC; its checkpoint of {} is held again for {}",
                Date(*checkpoint),
                Age(ttl)
            ),
            // Someone has claimed past it, and may never collect. Retrying would stop GC for good.
            Err(error) if matches!(error.kind(), ErrorKind::Collected { .. }) => {
                tracing::error!("backup task {task:?} can no longer be protected: {error:#}");
            }
            Err(error) => return Err(error.context(format!("cannot protect backup task {task:?}"))),
        }
        Ok(())
    }
}

fn peril(
    stored: &StoredTask,
    checkpoint: Timestamp,
    plan: &Plan,
    now: Timestamp,
    lag_limit: Duration,
) -> Option<Peril> {
    let left = protection(&plan.state, checkpoint).unwrap_or(Duration::MAX);
    let is_abandoned = now.duration_since(checkpoint) >= lag_limit;
    match stored.state(Some(&plan.state), now) {
        BackupState::Invalid => None,
        BackupState::Broken => Some(Peril::Broken),
        // By the target: another program's hold, which limits the forecast, can go at any time.
        BackupState::Running if !is_abandoned => {
            (checkpoint <= plan.target && left < SHORTEST_HOLD).then_some(Peril::Unheld)
        }
        _ if checkpoint <= plan.safe_point => Some(Peril::InTheWay),
        BackupState::Running => None,
        _ if left.is_zero() => Some(Peril::Lapsed),
        _ if left < LAST_CALL => Some(Peril::LapsingSoon),
        _ => (left < Duration::MAX).then_some(Peril::Lapsing),
    }
}

fn announce(peril: Peril, backup: &BackupAtRisk, plan: &Plan) {
    let BackupAtRisk { task, checkpoint } = backup;
    let left = protection(&plan.state, *checkpoint).unwrap_or_default();
    let retention = plan.now.duration_since(plan.target);
    let deadline = Date(plan.now.saturating_add(left).max(checkpoint.saturating_add(retention)));
    let advice = format!("GC may break it from {deadline}; resume it before then");
    match peril {
        Peril::Lapsing | Peril::LapsingSoon => {
            tracing::warn!(
                "backup task {task:?} is paused, and its hold lapses in {}: {advice}",
                Age(left)
            );
        }
        Peril::Lapsed => {
            tracing::warn!("backup task {task:?} is paused, and has no hold: {advice}")
        }
        Peril::InTheWay => {
            let wait = Age(LONGEST_WAIT);
            tracing::warn!(
                "GC waits up to {wait} for an advancer or a hold, and then breaks {backup}"
            );
        }
        Peril::Broken => tracing::error!(
            "backup task {task:?} is broken: GC has passed its checkpoint of {}; \
             stop it, and take a new full backup",
            Date(*checkpoint)
        ),
        Peril::Unheld => {}
    }
}
