//! The worker's settings.

use std::time::Duration;

use gcutil::{RunnerKind, SweepOptions};

use crate::Error;

/// How much history to keep, and how to go about collecting the rest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// Snapshots and transactions younger than this are safe.
    ///
    /// Only TiDB announces its running transactions, so for every other client
    /// this is the sole protection. That is why it has a minimum and no default.
    pub retention: Duration,
    /// From the start of one round to the start of the next. Rounds never overlap.
    pub interval: Duration,
    /// The least time between publishing a safe point and letting TiKV act on it.
    ///
    /// Below the default, a client-go reader may be served a snapshot with
    /// versions missing, and get no error.
    pub reader_wait: Duration,
    /// Collect although TiDB has left traces. No setting allows it while TiDB runs.
    pub allow_tidb_traces: bool,
    /// The name under which rounds are recorded.
    pub runner: String,
    /// What the rounds of [`run_once`](crate::Worker::run_once) say of their runner.
    pub runner_kind: RunnerKind,
    /// Limits on the sweep.
    pub sweep: SweepOptions,
}

impl Config {
    /// The shortest retention accepted, which is also TiDB's.
    pub const MIN_RETENTION: Duration = Duration::from_secs(10 * 60);
    /// Each round scans every region, which is too costly to do each minute.
    pub const DEFAULT_INTERVAL: Duration = Duration::from_secs(10 * 60);
    /// client-go polls the safe point every 10 s, and trusts its copy for 90 s.
    pub const DEFAULT_READER_WAIT: Duration = Duration::from_secs(100);

    /// Returns the default settings for `retention`.
    pub fn new(retention: Duration) -> Self {
        Self {
            retention,
            interval: Self::DEFAULT_INTERVAL,
            reader_wait: Self::DEFAULT_READER_WAIT,
            allow_tidb_traces: false,
            runner: "gcworker".into(),
            runner_kind: RunnerKind::Unknown,
            sweep: SweepOptions::default(),
        }
    }

    /// Checks the settings, as [`Worker::new`](crate::Worker::new) does, without a cluster.
    ///
    /// # Errors
    ///
    /// [`Error::RetentionTooShort`] or [`Error::ZeroInterval`].
    pub fn validate(&self) -> Result<(), Error> {
        if self.retention < Self::MIN_RETENTION {
            return Err(Error::RetentionTooShort(self.retention));
        }
        if self.interval.is_zero() {
            return Err(Error::ZeroInterval);
        }
        Ok(())
    }
}
