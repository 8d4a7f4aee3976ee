//! `locktide locks resolve --dry-run`. It uses only the calls that read.

use std::fmt::{self, Display};

use locktide_ops::client::Outcome;
use locktide_ops::gcutil::{Key, Timestamp};
use locktide_ops::layout;
use locktide_ops::lockresolver::{Census, Transaction, TxnState};
use serde::Serialize;

use super::Coverage;
use super::resolve::Spared;
use super::selection::Understood;
use crate::exit::Exit;
use crate::output::{Age, Count, Date, Grouped, Table};

/// More would scroll the totals off the screen.
const ROWS_IN_TEXT: usize = 20;

#[derive(Debug, Serialize)]
pub struct Forecast {
    dry_run: bool,
    committed: u64,
    rolled_back: u64,
    released: u64,
    alive: Vec<Spared>,
    transactions: Vec<Row>,
    omitted_locks: u64,
    filter: Understood,
    #[serde(flatten)]
    coverage: Coverage,
}

#[derive(Debug, Serialize)]
struct Row {
    start_ts: Timestamp,
    age_seconds: Age,
    locks: u64,
    primary: Key,
    primary_decoded: Option<String>,
    action: Action,
    error: Option<locktide_ops::Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Commit,
    RollBack,
    Release,
    Spare,
    Unknown,
}

impl Forecast {
    pub fn new(census: Census, filter: Understood) -> Self {
        let Census { now, transactions, omitted_locks, sweep, .. } = census;
        let spared = |txn: &Transaction| match txn.state {
            TxnState::Alive { expires_at, .. } => {
                Some(Spared::new(txn.start_ts, &txn.primary, Date(expires_at)))
            }
            _ => None,
        };
        let alive = transactions.iter().filter_map(spared).collect();
        let transactions: Vec<_> = transactions.into_iter().map(|txn| Row::new(txn, now)).collect();
        let count = |action| transactions.iter().filter(|row| row.action == action).count() as u64;
        Self {
            dry_run: true,
            committed: count(Action::Commit),
            rolled_back: count(Action::RollBack),
            released: count(Action::Release),
            alive,
            transactions,
            omitted_locks,
            filter,
            coverage: Coverage::new(&sweep),
        }
    }

    /// Returns the status that the real command would end with.
    pub fn exit(&self) -> Exit {
        if !self.coverage.complete || self.errors().next().is_some() {
            Exit::Failed
        } else if self.filter.txn.is_some() && !self.alive.is_empty() {
            Exit::Blocked
        } else {
            Exit::Done
        }
    }

    fn errors(&self) -> impl Iterator<Item = &locktide_ops::Error> {
        self.transactions.iter().filter_map(|row| row.error.as_ref())
    }
}

impl Row {
    fn new(txn: Transaction, now: Timestamp) -> Self {
        // A transaction that is not alive ends the same way with force as without.
        let (action, error) = match (txn.state, txn.forced_outcome) {
            (TxnState::Unknown(error), _) => (Action::Unknown, Some(error)),
            (TxnState::Alive { .. }, _) => (Action::Spare, None),
            (_, Some(Outcome::Committed(_))) => (Action::Commit, None),
            (_, Some(Outcome::RolledBack)) => (Action::RollBack, None),
            (_, None) => (Action::Release, None),
        };
        Self {
            start_ts: txn.start_ts,
            age_seconds: Age(now.duration_since(txn.start_ts)),
            locks: txn.locks,
            primary_decoded: layout::describe(&txn.primary),
            primary: txn.primary,
            action,
            error,
        }
    }
}

impl Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Dry run: nothing was changed.")?;
        writeln!(f, "Scanned  {}", Count(self.coverage.regions, "region"))?;
        if self.transactions.is_empty() {
            write!(f, "Found    no locks\n{}", self.filter)?;
            return self.coverage.fmt(f);
        }
        writeln!(
            f,
            "Would    commit {}, roll back {}, release {} from pessimistic locks, and spare {}",
            Count(self.committed, "transaction"),
            Grouped(self.rolled_back),
            Grouped(self.released),
            Grouped(self.alive.len() as u64)
        )?;
        let mut table = Table::new(["TRANSACTION", "AGE", "LOCKS", "ACTION", "PRIMARY"]);
        for row in self.transactions.iter().take(ROWS_IN_TEXT) {
            let action = match row.action {
                Action::Commit => "commit",
                Action::RollBack => "roll back",
                Action::Release => "release",
                Action::Spare => "spare: alive",
                Action::Unknown => "unknown",
            };
            table.row([
                &row.start_ts,
                &row.age_seconds,
                &Grouped(row.locks),
                &action,
                &row.primary,
            ]);
        }
        write!(f, "\n{table}")?;
        if let more @ 1.. = self.transactions.len().saturating_sub(ROWS_IN_TEXT) {
            writeln!(f, "and {}; see --json", Count(more as u64, "younger transaction"))?;
        }
        if self.omitted_locks > 0 {
            let omitted = Count(self.omitted_locks, "lock");
            writeln!(
                f,
                "Omitted  {omitted} of still younger transactions, which it would handle too"
            )?;
        }
        if let Some(first) = self.errors().next() {
            let unknown = Count(self.errors().count() as u64, "transaction");
            writeln!(f, "Unknown  the state of {unknown}: {first:#}")?;
        }
        self.coverage.fmt(f)
    }
}
