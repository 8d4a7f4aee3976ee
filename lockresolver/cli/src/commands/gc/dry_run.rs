//! The forecast of a round. It uses only the calls that read.

use std::fmt::{self, Display};

use gcworker::{Config, Outcome, Worker};
use lockresolver::{Census, Filter, Inspector, Outcome as Fate, Transaction, TxnState};
use locktide_client::Client;
use serde::Serialize;

use super::report::{Aim, Limit, outcome_name, resumes_at, unless_unset};
use super::{exit_for, explain};
use crate::backups::{self, Unprotected};
use crate::exit::Exit;
use crate::output::{
    Age, Count, Date, Failures, Grouped, KeyStyle, Progress, ShownKey, SweepBar, Table, Tso,
};

/// What a round would do.
#[derive(Debug, Serialize)]
pub struct Forecast {
    dry_run: bool,
    outcome: &'static str,
    #[serde(flatten)]
    aim: Aim,
    #[serde(serialize_with = "unless_unset")]
    proposed_safe_point: Date,
    refusal: Option<String>,
    breaks_backups: Vec<Unprotected>,
    #[serde(flatten)]
    findings: Findings,
}

/// The locks that the round would meet.
#[derive(Debug, Default, Serialize)]
struct Findings {
    regions: u64,
    locks: u64,
    transactions: Vec<Doomed>,
    omitted_locks: u64,
    failed_ranges: Failures,
}

/// A transaction that the round would end.
#[derive(Debug, Serialize)]
struct Doomed {
    start_ts: Tso,
    age_seconds: Age,
    locks: u64,
    primary: ShownKey,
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
    client: &Client,
    worker: &Worker,
    config: &Config,
    keys: KeyStyle,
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
        let inspector = Inspector::new(client.clone());
        let bar = SweepBar::new(&progress, client, filter.ranges.clone(), &filter.sweep.progress);
        let census = progress.follow(inspector.census(&filter), || bar.redraw()).await?;
        findings = Findings::new(&census, keys);
    }
    let outcome = if findings.is_complete() { plan.outcome } else { Outcome::Incomplete };
    Ok(Forecast {
        dry_run: true,
        outcome: outcome_name(outcome),
        aim: Aim {
            outcome,
            now: Date(plan.now),
            pd_api: plan.state.api.to_string(),
            retention_seconds: Age(config.retention),
            target: Date(plan.target),
            limited_by: plan.limited_by.as_ref().map(Limit::new),
            resumes_at: resumes_at(plan.outcome),
            gc_safe_point_before: Date(plan.state.gc_safe_point),
        },
        proposed_safe_point: Date(plan.safe_point.max(plan.state.gc_safe_point)),
        refusal: plan.refusal.as_ref().map(explain),
        breaks_backups: backups::unprotected(client, &plan).await?,
        findings,
    })
}

impl Forecast {
    /// Returns the status that the round would be expected to end with.
    pub fn exit(&self) -> Exit {
        exit_for(self.aim.outcome)
    }
}

impl Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let aim = &self.aim;
        let proposed = aim.describe(self.proposed_safe_point);
        write!(f, "Dry run. ")?;
        if let Some(refusal) = &self.refusal {
            return writeln!(f, "GC would stop, {refusal}.");
        }
        match aim.outcome {
            Outcome::Advanced | Outcome::Incomplete => {
                let verb = if aim.outcome == Outcome::Advanced { "" } else { "FAIL to " };
                writeln!(f, "GC would {verb}advance the safe point to {proposed}.")?;
                for backup in &self.breaks_backups {
                    writeln!(f, "Warning  GC would BREAK {backup}; see `locktide status`")?;
                }
                writeln!(f, "Current  {}", aim.describe(aim.gc_safe_point_before))?;
                aim.write_limit(f)?;
                return self.findings.fmt(f);
            }
            Outcome::Blocked => writeln!(f, "GC would be BLOCKED. Safe point {proposed}.")?,
            _ => writeln!(f, "GC would have nothing to do. Safe point {proposed}.")?,
        }
        aim.write_limit(f)
    }
}

impl Findings {
    fn is_complete(&self) -> bool {
        self.failed_ranges.is_empty() && self.transactions.iter().all(|txn| txn.error.is_none())
    }

    fn new(census: &Census, keys: KeyStyle) -> Self {
        let doomed = |txn: &Transaction| {
            let error = match &txn.state {
                TxnState::Unknown(error) => Some(keys.show_error(error)),
                _ => None,
            };
            Doomed {
                start_ts: Tso(txn.start_ts),
                age_seconds: Age(census.now.duration_since(txn.start_ts)),
                locks: txn.locks,
                primary: keys.show(&txn.primary),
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
            transactions: census.transactions.iter().map(doomed).collect(),
            omitted_locks: census.omitted_locks,
            failed_ranges: Failures::new(&sweep.failures, keys),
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

impl Doomed {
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
