//! The handle through which rounds are run and watched.

use std::time::Duration;

use gcutil::{RangeSet, RoundOutcome, RoundRecord, RunnerKind};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use crate::{Backend, Config, Error, Plan, Report, round};

/// A record only serves diagnosis, so it must not hold up an exit.
const RECORD_DEADLINE: Duration = Duration::from_secs(3);

/// Runs GC rounds on one cluster.
///
/// It spawns no task. Dropping any of its futures stops the work at once, and
/// is as safe as a crash: the next round finishes the job.
pub struct Worker {
    pub(crate) backend: Backend,
    pub(crate) config: Config,
    phase: Mutex<Phase>,
    /// The round that the log shows as unfinished, and when it started.
    pub(crate) open_round: Mutex<Option<(Instant, RoundRecord)>>,
    /// What the sweeps above the safe point have scanned since one last had the time to finish.
    pub(crate) scanned_in_time: Mutex<RangeSet>,
}

/// What a worker is doing. [`SweepOptions::progress`](gcutil::SweepOptions::progress) has the counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// No round is running.
    Idle,
    /// Reading the cluster's state and claiming a safe point.
    Claiming,
    /// Resolving locks.
    Sweeping,
    /// The sweep is complete, but readers may not have heard of the safe point yet.
    #[non_exhaustive]
    WaitingForReaders {
        /// How long there was to go when the sweep ended.
        left: Duration,
    },
    /// Moving the GC safe point.
    Advancing,
}

impl Worker {
    /// Checks `config`, and sends nothing yet.
    ///
    /// # Errors
    ///
    /// Those of [`Config::validate`].
    pub fn new(backend: Backend, config: Config) -> Result<Self, Error> {
        config.validate()?;
        let (open_round, scanned_in_time) = Default::default();
        Ok(Self { backend, config, phase: Mutex::new(Phase::Idle), open_round, scanned_in_time })
    }

    /// Works out what a round would do now, and changes nothing.
    ///
    /// # Errors
    ///
    /// [`Error::Cluster`] if PD or etcd cannot be read.
    pub async fn plan(&self) -> Result<Plan, Error> {
        Plan::draw(&self.backend, &self.config).await
    }

    /// Runs one round, without an election: rounds that overlap waste work but do no harm.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`], [`Error::Cluster`] or [`Error::Incomplete`].
    pub async fn run_once(&self) -> Result<Report, Error> {
        self.run_as(self.config.runner_kind).await
    }

    /// Records that the round whose future was just dropped has stopped for `reason`, so that
    /// nobody takes it for a crash. It does nothing if that round had yet to be recorded.
    pub async fn record_stop(&self, reason: &str) {
        let Some((started, mut round)) = self.open_round.lock().take() else { return };
        (round.outcome, round.is_stopped) = (RoundOutcome::Failed, true);
        (round.took, round.error) = (Some(started.elapsed()), Some(reason.to_owned()));
        let recording = timeout(RECORD_DEADLINE, self.backend.round_log.record(&round));
        if !matches!(recording.await, Ok(Ok(()))) {
            tracing::warn!("cannot record that the round has stopped");
        }
    }

    pub(crate) async fn run_as(&self, runner_kind: RunnerKind) -> Result<Report, Error> {
        let _idle_afterwards = IdleOnDrop(self);
        round::run(self, runner_kind).await
    }

    /// Returns what the worker is doing at this moment.
    pub fn phase(&self) -> Phase {
        *self.phase.lock()
    }

    pub(crate) fn enter(&self, phase: Phase) {
        *self.phase.lock() = phase;
    }
}

/// A cancelled round runs no further line, so only a destructor can reset the phase.
struct IdleOnDrop<'a>(&'a Worker);

impl Drop for IdleOnDrop<'_> {
    fn drop(&mut self) {
        self.0.enter(Phase::Idle);
    }
}
