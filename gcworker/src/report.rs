//! What a round did.

use std::fmt;
use std::time::Duration;

use gcutil::{Blocker, FailedRange, PdApi, RoundOutcome, RoundRecord, Tally, Timestamp};

use crate::{Config, Plan};

/// The account of one round. It displays as one line.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub outcome: Outcome,
    /// PD's time when it started.
    pub started_at: Timestamp,
    /// How long it took, with the reader wait.
    #[cfg_attr(feature = "serde", serde(rename = "took_seconds", with = "gcutil::seconds"))]
    pub took: Duration,
    /// How much of that the sweep took.
    #[cfg_attr(feature = "serde", serde(rename = "sweep_took_seconds", with = "gcutil::seconds"))]
    pub sweep_took: Duration,
    /// The API that PD answered in.
    pub api: PdApi,
    /// The safe point that the retention allowed.
    pub target: Timestamp,
    /// The safe point that PD granted, unless the round had no reason to ask.
    pub granted: Option<Timestamp>,
    /// What kept the grant below the target. With none, the retention was the limit.
    pub limited_by: Option<Blocker>,
    /// The transaction safe point that the round found.
    pub txn_safe_point_before: Timestamp,
    /// The transaction safe point that it left.
    pub txn_safe_point_after: Timestamp,
    /// The GC safe point that the round found.
    pub gc_safe_point_before: Timestamp,
    /// The GC safe point that it left.
    pub gc_safe_point_after: Timestamp,
    /// The regions scanned, the locks met, and the transactions ended.
    pub tally: Tally,
    /// The same for the regions with locks above the safe point, where the round ends only what
    /// is decided or has expired.
    pub above_safe_point: Tally,
    /// The first few ranges that could not be swept.
    pub failures: Vec<FailedRange>,
    /// Whether some other program has moved the GC safe point. It may honour
    /// neither this retention nor the holds.
    pub rival_detected: bool,
}

/// How a round ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize),
    serde(tag = "outcome", rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Outcome {
    /// The GC safe point reached the grant.
    Advanced,
    /// [`Report::limited_by`] leaves no room to move, so nothing was scanned.
    Blocked,
    /// The GC safe point is later than the retention allows, so nothing was claimed or scanned.
    #[non_exhaustive]
    Waiting {
        /// When the retention will have caught up with it.
        resumes_at: Timestamp,
    },
    /// The round stopped short. Only the report inside an [`Error`](crate::Error) says this.
    Incomplete,
    /// The round would not run, for [`Plan::refusal`]. Only a plan says this.
    Refused,
}

impl Report {
    pub(crate) fn begin(plan: &Plan) -> Self {
        Self {
            outcome: Outcome::Incomplete,
            started_at: plan.now,
            took: Duration::ZERO,
            sweep_took: Duration::ZERO,
            api: plan.state.api,
            target: plan.target,
            granted: None,
            limited_by: None,
            txn_safe_point_before: plan.state.txn_safe_point,
            txn_safe_point_after: plan.state.txn_safe_point,
            gc_safe_point_before: plan.state.gc_safe_point,
            gc_safe_point_after: plan.state.gc_safe_point,
            tally: Tally::default(),
            above_safe_point: Tally::default(),
            failures: Vec::new(),
            rival_detected: false,
        }
    }

    /// Describes the round as it stands, for the round log.
    pub(crate) fn to_record(&self, config: &Config) -> RoundRecord {
        let before = self.gc_safe_point_before;
        let mut record =
            RoundRecord::new(self.started_at, &config.runner, config.retention, before);
        record.outcome = match self.outcome {
            Outcome::Advanced => RoundOutcome::Advanced,
            Outcome::Blocked => RoundOutcome::Blocked,
            Outcome::Waiting { .. } => RoundOutcome::Waiting,
            Outcome::Incomplete => RoundOutcome::Unfinished,
            Outcome::Refused => RoundOutcome::Failed,
        };
        record.granted = self.granted;
        record.limited_by = self.limited_by.as_ref().map(Blocker::to_string);
        record.regions = self.tally.regions();
        record.locks = self.tally.locks();
        record.committed = self.tally.committed();
        record.rolled_back = self.tally.rolled_back();
        record
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (before, after) = (self.gc_safe_point_before, self.gc_safe_point_after);
        match self.outcome {
            Outcome::Advanced => write!(f, "GC safe point moved from {before} to {after}")?,
            Outcome::Waiting { resumes_at } => {
                return write!(
                    f,
                    "GC safe point {after} is within the retention until {resumes_at}"
                );
            }
            Outcome::Blocked | Outcome::Incomplete | Outcome::Refused => {
                write!(f, "GC safe point stays at {after}")?
            }
        }
        if let Some(blocker) = &self.limited_by {
            write!(f, ", limited by {blocker}")?;
        }
        write!(
            f,
            "; regions: {}, locks: {}, committed: {}, rolled back: {}, failed ranges: {}",
            self.tally.regions(),
            self.tally.locks(),
            self.tally.committed(),
            self.tally.rolled_back(),
            self.failures.len(),
        )
    }
}
