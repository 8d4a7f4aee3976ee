//! The end of a case: the faults stop, every client dies, and the daemons have to catch up.
//!
//! The processes that survived are not restarted, so one that a fault has wedged fails the case.
//! A backup's checkpoint comes first. Its hold keeps GC from the locks that pin it, so those are
//! for the advancer alone to clear.

use std::time::Duration;

use gcutil::Timestamp;
use gcworker::Config;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::client::Client;
use super::coverage::Milestone;
use super::inspection::inspect;
use super::ledger::Actor;
use super::perform::APPLICATION_HOLD;
use super::safe_points::task;
use super::scenario::{BackupCommand, Job};
use super::world::World;

/// The longest TTL that a client asks for.
const LOCK_LIFETIME: Duration = Duration::from_secs(15 * 60 + 1);
/// Outlasts the holds that the stores and `br` leave behind, but not the advancer's.
const HOLD_LIFETIME: Duration = Duration::from_secs(3 * 60 * 60);
/// Longer than the advancer's longest timer, which gives up a silent subscription after ten minutes.
const PATIENCE: Duration = Duration::from_secs(15 * 60);
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub(super) async fn recover(world: &Mutex<World>) -> Result<(), String> {
    let healed_at = world.lock().end_faults();
    if world.lock().setup.inspects {
        inspect(world)
            .await
            .map_err(|error| format!("cannot look at a healthy cluster: {error:#}"))?;
    }
    world.lock().start_missing_jobs();

    world.lock().jump(LOCK_LIFETIME);
    wait_for(world, "the checkpoint", |world| world.has_backed_up(healed_at)).await?;
    world.lock().jump(HOLD_LIFETIME);
    wait_for(world, "GC", |world| world.cluster.gc_safe_point() >= healed_at).await?;

    let World { cluster, ledger, .. } = &*world.lock();
    match cluster.locks().first() {
        Some(lock) => Err(format!("{}'s lock on {} outlasted GC", lock.start_ts, lock.key)),
        None => ledger.check_reads(cluster).and_then(|()| ledger.check_replicas(cluster)),
    }
}

async fn wait_for(
    world: &Mutex<World>,
    what: &str,
    has_caught_up: impl Fn(&mut World) -> bool,
) -> Result<(), String> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        world.lock().check(Actor::Product);
        if has_caught_up(&mut world.lock()) {
            return Ok(());
        }
        sleep(POLL_INTERVAL).await;
    }
    let cluster = &world.lock().cluster;
    let (locks, holds) = (cluster.locks(), cluster.holds());
    Err(format!("{what} is stuck {PATIENCE:?} after the last fault; locks: {locks:?}; {holds:?}"))
}

impl World {
    fn end_faults(&mut self) -> Timestamp {
        self.check(Actor::Product);
        self.log(|| "the faults stop".to_owned());
        self.healthy_scans = None;
        self.deferred.clear();
        self.clients.iter_mut().for_each(Client::crash);
        self.heal();
        self.cluster.remove_hold(APPLICATION_HOLD);
        self.br_log(BackupCommand::Resume);
        // A store that paused the task and was then removed cannot lift its own hold.
        for hold in self.cluster.holds().iter().filter(|hold| hold.id.ends_with("-pause-guard")) {
            self.cluster.remove_hold(&hold.id);
        }
        self.cluster.now()
    }

    /// Starts a process for each job that no survivor does.
    fn start_missing_jobs(&mut self) {
        let is_done_by = |world: &Self, jobs: &[Job]| {
            world.processes.iter().any(|p| p.is_serving() && jobs.contains(&p.job))
        };
        let has_had_backup = self.cluster.holds().iter().any(|hold| hold.id != APPLICATION_HOLD);
        let needs_advancer = has_had_backup || task(&self.cluster).is_some();
        if needs_advancer && !is_done_by(self, &[Job::Daemon, Job::Advancer, Job::TakeOverAdvancer])
        {
            self.start(Job::Advancer, Config::MIN_RETENTION);
        }
        if !is_done_by(self, &[Job::Daemon, Job::GcDaemon]) {
            self.start(Job::GcDaemon, Config::MIN_RETENTION);
        }
    }

    fn jump(&mut self, by: Duration) {
        self.check(Actor::Product);
        self.log(|| format!("the clock jumps by {by:?}"));
        self.cluster.advance_clock(by);
    }

    fn has_backed_up(&mut self, until: Timestamp) -> bool {
        let Some(task) = task(&self.cluster) else { return true };
        if task.checkpoint > Some(until) {
            self.coverage.note(Milestone::CheckpointRecovered);
            return true;
        }
        // No advancer came before the hold of `br log start` ran out. The operator is told to stop.
        if self.is_backup_broken && task.start_ts <= self.cluster.txn_safe_point() {
            self.br_log(BackupCommand::Stop);
        }
        false
    }
}
