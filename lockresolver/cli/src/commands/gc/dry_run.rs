//! The forecast of a round. It uses only the calls that read.

use std::fmt::{self, Display};

use locktide_ops::gcutil::{Key, Timestamp};
use locktide_ops::gcworker::{Config, Outcome, Worker};
use locktide_ops::lockresolver::{Census, Filter, Outcome as Fate, Transaction, TxnState};
use locktide_ops::{BackupAtRisk, Cluster, explain_refusal};
use serde::Serialize;

use super::exit_for;
use super::report::{Common, resumes_at, unless_unset};
use crate::commands::space::Glance;
use crate::exit::Exit;
use crate::output::{Age, Count, Date, Failures, Grouped, Progress, SweepBar, Table, outcome_name};

/// What a round would do.
#[derive(Debug, Serialize)]
pub struct Forecast {
    dry_run: bool,
    outcome: &'static str,
    #[serde(flatten)]
    common: Common,
    #[serde(serialize_with = "unless_unset")]
    proposed_safe_point: Date,
    refusal: Option<String>,
    breaks_backups: Vec<BackupAtRisk>,
    garbage: Option<Glance>,
    #[serde(flatten)]
    findings: Findings,
}

/// The locks that the round would meet.
#[derive(Debug, Default, Serialize)]
struct Findings {
    regions: u64,
    locks: u64,
    transactions: Vec<OldTransaction>,
    omitted_locks: u64,
    failed_ranges: Failures,
}

/// A transaction that the round would end.
#[derive(Debug, Serialize)]
struct OldTransaction {
    start_ts: Timestamp,
    age_seconds: Age,
    locks: u64,
    primary: Key,
    action: Action,
    looks_alive: bool,
    error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Commit,
    RollBack,
    Release,
    Unknown,
}

pub async fn forecast(
    cluster: &Cluster,
    worker: &Worker,
    config: &Config,
) -> anyhow::Result<Forecast> {
    let progress = Progress::start("reading the safe points");
    let plan = worker.plan().await?;
    let mut findings = Findings::default();
    if plan.outcome == Outcome::Advanced {
        let mut filter = Filter::default();
        filter.started_before = Some(plan.safe_point);
        filter.sweep = config.sweep.clone();
        // Someone is waiting, and learns more from a failed range than from minutes of retries.
        filter.sweep.retries = 0;
        let bar = SweepBar::new(
            &progress,
            cluster.client(),
            filter.ranges.clone(),
            &filter.sweep.progress,
        );
        let census = progress.follow(cluster.locks(&filter), || bar.redraw()).await?;
        findings = Findings::new(&census);
    }
    let outcome = if findings.is_complete() { plan.outcome } else { Outcome::Incomplete };
    Ok(Forecast {
        dry_run: true,
        outcome: outcome_name(outcome),
        common: Common {
            outcome,
            now: Date(plan.now),
            pd_api: plan.state.api.to_string(),
            retention_seconds: Age(config.retention),
            target: Date(plan.target),
            limited_by: plan.limited_by,
            resumes_at: resumes_at(plan.outcome),
            gc_safe_point_before: Date(plan.state.gc_safe_point),
        },
        proposed_safe_point: Date(plan.safe_point.max(plan.state.gc_safe_point)),
        refusal: plan.refusal.as_ref().map(explain_refusal),
        breaks_backups: cluster.backups_at_risk(worker).await?,
        garbage: Glance::take(cluster).await,
        findings,
    })
}

impl Forecast {
    /// Returns the status that the round would be expected to end with.
    pub fn exit(&self) -> Exit {
        exit_for(self.common.outcome)
    }
}

impl Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let common = &self.common;
        let proposed = common.describe(self.proposed_safe_point);
        write!(f, "Dry run. ")?;
        if let Some(refusal) = &self.refusal {
            return writeln!(f, "GC would stop, {refusal}.");
        }
        match common.outcome {
            Outcome::Advanced | Outcome::Incomplete => {
                let verb = if common.outcome == Outcome::Advanced { "" } else { "FAIL to " };
                writeln!(f, "GC would {verb}advance the safe point to {proposed}.")?;
                for backup in &self.breaks_backups {
                    writeln!(f, "Warning  GC would BREAK {backup}; see `locktide status`")?;
                }
                writeln!(f, "Current  {}", common.describe(common.gc_safe_point_before))?;
                common.write_limit(f)?;
                self.garbage.iter().try_for_each(|it| writeln!(f, "Garbage  {it}"))?;
                writeln!(
                    f,
                    "Orphans  above the safe point go too; `locktide locks resolve --dry-run` shows them"
                )?;
                return self.findings.fmt(f);
            }
            Outcome::Blocked => writeln!(f, "GC would be BLOCKED. Safe point {proposed}.")?,
            _ => writeln!(f, "GC would have nothing to do. Safe point {proposed}.")?,
        }
        common.write_limit(f)
    }
}

impl Findings {
    fn is_complete(&self) -> bool {
        self.failed_ranges.0.is_empty() && self.transactions.iter().all(|txn| txn.error.is_none())
    }

    fn new(census: &Census) -> Self {
        let describe = |txn: &Transaction| {
            let error = match &txn.state {
                TxnState::Unknown(error) => Some(format!("{error:#}")),
                _ => None,
            };
            OldTransaction {
                start_ts: txn.start_ts,
                age_seconds: Age(census.now.duration_since(txn.start_ts)),
                locks: txn.locks,
                primary: txn.primary.clone(),
                action: match txn.forced_outcome {
                    Some(Fate::Committed(_)) => Action::Commit,
                    Some(_) => Action::RollBack,
                    None if error.is_some() => Action::Unknown,
                    None => Action::Release,
                },
                looks_alive: matches!(txn.state, TxnState::Alive { .. }),
                error,
            }
        };
        let sweep = &census.sweep;
        Self {
            regions: sweep.tally.regions(),
            locks: census.omitted_locks + census.transactions.iter().map(|t| t.locks).sum::<u64>(),
            transactions: census.transactions.iter().map(describe).collect(),
            omitted_locks: census.omitted_locks,
            failed_ranges: Failures(sweep.failures.clone()),
        }
    }
}

impl Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (regions, locks) = (Count(self.regions, "region"), Count(self.locks, "lock"));
        writeln!(f, "Scanned  {regions}, finding {locks} below that safe point")?;
        self.failed_ranges.fmt(f)?;
        if self.transactions.is_empty() {
            return Ok(());
        }

        let mut table = Table::new(["TRANSACTION", "AGE", "LOCKS", "PRIMARY", "GC WOULD"]);
        for txn in &self.transactions {
            let action = txn.describe_action();
            table.row([
                &txn.start_ts,
                &txn.age_seconds,
                &Grouped(txn.locks),
                &txn.primary,
                &action,
            ]);
        }
        write!(f, "\n{table}")?;
        if self.omitted_locks > 0 {
            writeln!(f, "and younger transactions with {}", Count(self.omitted_locks, "lock"))?;
        }
        match self.transactions.iter().filter(|txn| txn.looks_alive).count() {
            0 => Ok(()),
            alive => writeln!(
                f,
                "\nWarning  GC would end {} still alive; a longer retention or a hold prevents that",
                Count(alive as u64, "transaction")
            ),
        }
    }
}

impl OldTransaction {
    fn describe_action(&self) -> String {
        let action = match self.action {
            Action::Commit => "commit",
            Action::RollBack => "roll back",
            Action::Release => "release",
            Action::Unknown => "cannot tell",
        };
        match &self.error {
            Some(error) => format!("{action}: {error}"),
            None if self.looks_alive => format!("{action}, though it LOOKS ALIVE"),
            None => action.to_owned(),
        }
    }
}
