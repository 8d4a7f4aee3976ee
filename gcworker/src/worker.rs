//! The handle through which rounds are run and watched.

use parking_lot::Mutex;

use crate::{Backend, Config, Error, Plan, Report, round};

/// Runs GC rounds on one cluster.
///
/// It spawns no task. Dropping any of its futures stops the work at once, and
/// is as safe as a crash: the next round finishes the job.
pub struct Worker {
    pub(crate) backend: Backend,
    pub(crate) config: Config,
    phase: Mutex<Phase>,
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
        left: std::time::Duration,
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
        Ok(Self { backend, config, phase: Mutex::new(Phase::Idle) })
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
        let _idle_afterwards = IdleOnDrop(self);
        round::run(self).await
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
