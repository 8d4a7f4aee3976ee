//! `locktide locks resolve`: clears only what has ended or expired, so it is safe at any time.

use std::fmt::{self, Display};

use locktide_ops::gcutil::{Key, LiveTxn, Sweep, Timestamp};
use locktide_ops::layout;
use locktide_ops::lockresolver::Inspector;
use serde::Serialize;

use super::forecast::Forecast;
use super::selection::{Selection, Understood};
use super::{Coverage, take_census, with_progress};
use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::{Count, Date, Grouped, KeyFlags, Output};

const EXAMPLES: &str = "\
Examples:
  locktide locks resolve --pd 10.0.0.1:2379 --dry-run
  locktide locks resolve --pd 10.0.0.1:2379
  locktide locks resolve --pd 10.0.0.1:2379 --txn 464612576198656000

This does what any reader does that meets a lock. A transaction within its TTL is left alone,
and no safe point moves, so it is safe at any time, from a timer too. A store may settle all of a
transaction's locks in a region together, also those outside --prefix.";

/// A busy cluster has thousands of live transactions, and only the oldest can be a worry.
const ALIVE_IN_TEXT: usize = 5;

/// Clear the locks of transactions that have ended or expired, and leave live ones alone
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show how each transaction would end, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    keys: KeyFlags,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Serialize)]
struct Report {
    dry_run: bool,
    committed: u64,
    rolled_back: u64,
    released: u64,
    alive: Vec<Spared>,
    filter: Understood,
    #[serde(flatten)]
    coverage: Coverage,
}

/// A transaction that was left alone.
#[derive(Debug, Serialize)]
pub struct Spared {
    start_ts: Timestamp,
    primary: Key,
    primary_decoded: Option<String>,
    expires_at: Date,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Exit> {
    args.keys.apply();
    let cluster = args.connection.connect().await?;
    let filter = args.selection.filter(cluster.client(), &args.connection).await?;
    let understood = args.selection.understood(&filter);
    if args.dry_run {
        let inspector = Inspector::new(cluster.client().clone());
        let forecast =
            Forecast::new(take_census(cluster.client(), filter, inspector).await?, understood);
        output.print(&forecast)?;
        return Ok(forecast.exit());
    }
    let sweep = with_progress(cluster.client(), &filter, cluster.resolve_locks(&filter)).await?;
    let report = Report::new(&sweep, understood);
    output.print(&report)?;
    // Live transactions are normal, unless one was named as the one to clear.
    Ok(if !report.coverage.complete {
        Exit::Failed
    } else if filter.txn.is_some() && !report.alive.is_empty() {
        Exit::Blocked
    } else {
        Exit::Done
    })
}

impl Spared {
    pub fn new(start_ts: Timestamp, primary: &Key, expires_at: Date) -> Self {
        Self {
            start_ts,
            primary: primary.clone(),
            primary_decoded: layout::describe(primary),
            expires_at,
        }
    }
}

impl Report {
    fn new(sweep: &Sweep, filter: Understood) -> Self {
        let spared = |txn: &LiveTxn| Spared::new(txn.start_ts, &txn.primary, Date(txn.expires_at));
        Self {
            dry_run: false,
            filter,
            committed: sweep.tally.committed(),
            rolled_back: sweep.tally.rolled_back(),
            released: sweep.tally.released(),
            alive: sweep.tally.alive().map(spared).collect(),
            coverage: Coverage::new(sweep),
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Scanned  {}", Count(self.coverage.regions, "region"))?;
        match (self.committed, self.rolled_back, self.released) {
            (0, 0, 0) => write!(f, "Settled  nothing\n{}", self.filter)?,
            (committed, rolled_back, released) => writeln!(
                f,
                "Settled  {} committed, {} rolled back, {} released from pessimistic locks",
                Count(committed, "transaction"),
                Grouped(rolled_back),
                Grouped(released)
            )?,
        }
        if !self.alive.is_empty() {
            writeln!(f, "Spared   {} still alive", Count(self.alive.len() as u64, "transaction"))?;
        }
        for Spared { start_ts, primary, expires_at, .. } in self.alive.iter().take(ALIVE_IN_TEXT) {
            writeln!(f, "         {start_ts}, primary {primary}, until at least {expires_at}")?;
        }
        if self.alive.len() > ALIVE_IN_TEXT {
            writeln!(f, "         and younger ones, which `locktide locks list` shows")?;
        }
        self.coverage.fmt(f)
    }
}
