//! The account of a GC round.

use std::fmt::{self, Display};
use std::time::Duration;

use locktide_ops::gcutil::{Blocker, Tally, Timestamp};
use locktide_ops::gcworker::{Outcome, Report};
use serde::{Serialize, Serializer};

use crate::output::{Age, ClusterFlags, Count, Date, Failures, Grouped, outcome_name};

/// What a round did.
#[derive(Debug, Serialize)]
pub struct RoundReport {
    outcome: &'static str,
    #[serde(flatten)]
    common: Common,
    granted: Option<Date>,
    #[serde(serialize_with = "unless_unset")]
    gc_safe_point_after: Date,
    #[serde(serialize_with = "unless_unset")]
    txn_safe_point_before: Date,
    #[serde(serialize_with = "unless_unset")]
    txn_safe_point_after: Date,
    regions: u64,
    locks: u64,
    #[serde(flatten)]
    settled: Settled,
    above_safe_point: Settled,
    failed_ranges: Failures,
    rival_detected: bool,
    sweep_seconds: Age,
    took_seconds: Age,
    #[serde(skip)]
    cluster_flags: ClusterFlags,
}

/// How many transactions ended in each way.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
struct Settled {
    committed: u64,
    rolled_back: u64,
    released: u64,
}

/// What a round and a dry run both report: how far GC could go, and what limits it.
#[derive(Debug, Serialize)]
pub(super) struct Common {
    #[serde(skip)]
    pub outcome: Outcome,
    pub now: Date,
    pub pd_api: String,
    pub retention_seconds: Age,
    pub target: Date,
    pub limited_by: Option<Blocker>,
    pub resumes_at: Option<Date>,
    #[serde(serialize_with = "unless_unset")]
    pub gc_safe_point_before: Date,
}

/// A safe point that was never set is `null`, as in every other command.
pub(super) fn unless_unset<S: Serializer>(at: &Date, serializer: S) -> Result<S::Ok, S::Error> {
    Date::if_set(at.0).serialize(serializer)
}

pub(super) fn resumes_at(outcome: Outcome) -> Option<Date> {
    match outcome {
        Outcome::Waiting { resumes_at, .. } => Some(Date(resumes_at)),
        _ => None,
    }
}

impl RoundReport {
    pub fn new(report: &Report, retention: Duration, cluster_flags: ClusterFlags) -> Self {
        Self {
            cluster_flags,
            outcome: outcome_name(report.outcome),
            common: Common {
                outcome: report.outcome,
                now: Date(report.started_at),
                pd_api: report.api.to_string(),
                retention_seconds: Age(retention),
                target: Date(report.target),
                limited_by: report.limited_by.clone(),
                resumes_at: resumes_at(report.outcome),
                gc_safe_point_before: Date(report.gc_safe_point_before),
            },
            granted: report.granted.map(Date),
            gc_safe_point_after: Date(report.gc_safe_point_after),
            txn_safe_point_before: Date(report.txn_safe_point_before),
            txn_safe_point_after: Date(report.txn_safe_point_after),
            regions: report.tally.regions(),
            locks: report.tally.locks(),
            settled: Settled::new(&report.tally),
            above_safe_point: Settled::new(&report.above_safe_point),
            failed_ranges: Failures(report.failures.clone()),
            rival_detected: report.rival_detected,
            sweep_seconds: Age(report.sweep_took),
            took_seconds: Age(report.took),
        }
    }

    fn write_work(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (regions, locks) = (Count(self.regions, "region"), Count(self.locks, "lock"));
        writeln!(f, "Swept    {regions} in {}, finding {locks}", self.sweep_seconds)?;
        if self.locks > 0 {
            writeln!(f, "Settled  {}", self.settled)?;
        }
        if self.above_safe_point != Settled::default() {
            writeln!(f, "Orphans  above the safe point: {}", self.above_safe_point)?;
        }
        self.failed_ranges.fmt(f)
    }
}

impl Settled {
    fn new(tally: &Tally) -> Self {
        let (committed, rolled_back) = (tally.committed(), tally.rolled_back());
        Self { committed, rolled_back, released: tally.released() }
    }
}

impl Display for Settled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let committed = Count(self.committed, "transaction");
        let (rolled_back, released) = (Grouped(self.rolled_back), Grouped(self.released));
        write!(
            f,
            "{committed} committed, {rolled_back} rolled back, \
             {released} released from pessimistic locks"
        )
    }
}

impl Display for RoundReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let common = &self.common;
        let safe_point = common.describe(self.gc_safe_point_after);
        match common.outcome {
            Outcome::Advanced => {
                writeln!(f, "GC advanced. Safe point {safe_point}.")?;
                writeln!(f, "Before   {}", common.describe(common.gc_safe_point_before))?;
                common.write_limit(f)?;
                self.write_work(f)?;
                writeln!(
                    f,
                    "The old versions stay on disk until TiKV compacts them. To get the space back \
                     now, run `locktide reclaim{}`.",
                    self.cluster_flags.for_locktide()
                )?;
            }
            Outcome::Blocked => {
                writeln!(f, "GC is BLOCKED. Safe point {safe_point}.")?;
                common.write_limit(f)?;
            }
            Outcome::Waiting { .. } => {
                writeln!(f, "GC has nothing to do. Safe point {safe_point}.")?;
                common.write_limit(f)?;
            }
            _ => {
                writeln!(f, "GC FAILED to sweep every range. Safe point unchanged: {safe_point}.")?;
                self.write_work(f)?;
            }
        }
        if self.rival_detected {
            writeln!(f, "Warning  another program also runs GC here; see `locktide status`")?;
        }
        Ok(())
    }
}

impl Common {
    /// Words a safe point with its age.
    pub fn describe(&self, safe_point: Date) -> String {
        match safe_point.0 {
            Timestamp::ZERO => "never set".to_owned(),
            at => format!("{safe_point}, {} old", Age(self.now.0.duration_since(at))),
        }
    }

    pub fn write_limit(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let retention = self.retention_seconds;
        match (self.resumes_at, &self.limited_by) {
            (Some(at), _) => {
                let wait = Age(at.0.duration_since(self.now.0));
                writeln!(f, "Limit    the retention of {retention}; GC resumes at {at}, in {wait}")
            }
            (None, Some(blocker)) => {
                writeln!(f, "Limit    {blocker}; the retention alone allows {}", self.target)?;
                writeln!(f, "         `locktide status` says who owns it and what to do")
            }
            (None, None) => writeln!(f, "Limit    the retention of {retention}"),
        }
    }
}
