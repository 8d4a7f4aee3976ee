//! `locktide locks list`: the transactions that hold locks. It uses only the calls that read.

use std::fmt::{self, Display};
use std::num::NonZeroU32;

use gcutil::Timestamp;
use lockresolver::{Census, Filter, Inspector, Transaction, TxnKind, TxnState};
use locktide_client::Client;
use serde::Serialize;

use super::selection::Selection;
use super::{Coverage, with_progress};
use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::{Age, Count, Date, Grouped, KeyStyle, Output, ShownKey, Table, Tso};
use crate::parse;

const EXAMPLES: &str = r"Examples:
  locktide locks list --pd 10.0.0.1:2379
  locktide locks list --pd 10.0.0.1:2379 --older-than 10m --prefix 'myjfs\xfd' --redact

States:
  alive        within its TTL, so its client may still commit it
  expired      past its TTL, and its primary records no outcome yet
  committed    its primary is committed, and these locks are left over
  rolled back  its primary is rolled back, and these locks are left over";

/// Laying out a table takes about 2 KiB a row, so a longer listing becomes several tables.
const ROWS_PER_TABLE: usize = 10_000;

/// Show the transactions that hold locks, oldest first, and change nothing
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show only this many of the oldest transactions; the locks of the rest are still counted
    #[arg(long, value_name = "N", default_value = "10000", value_parser = parse::limit)]
    limit: NonZeroU32,

    #[command(flatten)]
    keys: KeyStyle,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Serialize)]
struct Listing {
    now: Date,
    locks: u64,
    transactions: Vec<Row>,
    omitted_locks: u64,
    #[serde(flatten)]
    coverage: Coverage,
    #[serde(skip)]
    filter_flags: String,
}

#[derive(Debug, Serialize)]
struct Row {
    start_ts: Tso,
    age_seconds: Age,
    kind: Kind,
    locks: u64,
    primary: ShownKey,
    first_key: ShownKey,
    region: u64,
    store: Option<u64>,
    #[serde(flatten)]
    state: State,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Pessimistic,
    TwoPhase,
    AsyncCommit,
    Unknown,
}

#[derive(Debug, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum State {
    Alive { expires_at: Date },
    Expired,
    Committed { commit_ts: Tso },
    RolledBack,
    Unknown { error: String },
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Exit> {
    let client = args.connection.connect().await?;
    let filter = args.selection.filter(&client, &args.connection).await?;
    let filter_flags = args.selection.as_flags(&filter, args.keys);
    let listing =
        Listing::new(take_census(client, filter, args.limit).await?, args.keys, filter_flags);
    output.print(&listing)?;
    let is_whole = listing.coverage.complete && listing.unreadable().next().is_none();
    Ok(if is_whole { Exit::Done } else { Exit::Failed })
}

async fn take_census(
    client: Client,
    mut filter: Filter,
    limit: NonZeroU32,
) -> gcutil::Result<Census> {
    // Each request has outlasted an election already, and someone is waiting for the answer.
    filter.sweep.retries = 0;
    let inspector = Inspector::new(client.clone()).limit(limit.get() as usize);
    with_progress(&client, &filter, inspector.census(&filter)).await
}

impl Listing {
    fn new(census: Census, keys: KeyStyle, filter_flags: String) -> Self {
        let Census { now, transactions, omitted_locks, sweep, .. } = census;
        Self {
            now: Date(now),
            locks: omitted_locks + transactions.iter().map(|txn| txn.locks).sum::<u64>(),
            transactions: transactions.into_iter().map(|txn| Row::new(txn, now, keys)).collect(),
            omitted_locks,
            coverage: Coverage::new(&sweep, keys),
            filter_flags,
        }
    }

    /// Returns why, for each transaction whose state is unknown.
    fn unreadable(&self) -> impl Iterator<Item = &str> {
        self.transactions.iter().filter_map(|txn| match &txn.state {
            State::Unknown { error } => Some(error.as_str()),
            _ => None,
        })
    }
}

fn write_table(f: &mut fmt::Formatter<'_>, rows: &[Row]) -> fmt::Result {
    let mut table =
        Table::new(["TRANSACTION", "AGE", "KIND", "LOCKS", "REGION", "STATE", "PRIMARY"]);
    for Row { start_ts, age_seconds, kind, locks, region, state, primary, .. } in rows {
        table.row([start_ts, age_seconds, kind, &Grouped(*locks), region, state, primary]);
    }
    writeln!(f, "{table}")
}

impl Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scanned = Count(self.coverage.regions, "region");
        if self.transactions.is_empty() {
            writeln!(f, "No locks found. Scanned {scanned} at {}.", self.now)?;
            return self.coverage.fmt(f);
        }
        self.transactions.chunks(ROWS_PER_TABLE).try_for_each(|rows| write_table(f, rows))?;
        let listed = Count(self.transactions.len() as u64, "transaction");
        let locks = Count(self.locks - self.omitted_locks, "lock");
        writeln!(f, "{listed} with {locks}. Scanned {scanned} at {}.", self.now)?;
        if self.omitted_locks > 0 {
            let omitted = Count(self.omitted_locks, "lock");
            writeln!(f, "Omitted  {omitted} of younger transactions; filter, or raise --limit")?;
        }
        if let Some(first) = self.unreadable().next() {
            let unknown = Count(self.unreadable().count() as u64, "transaction");
            writeln!(f, "Unknown  the state of {unknown}: {first}")?;
        }
        let orphans = self.transactions.iter().filter(|txn| txn.state.is_over()).count();
        if orphans > 0 {
            let orphans = Count(orphans as u64, "transaction");
            let fix = format!("locktide locks resolve{}", self.filter_flags);
            writeln!(f, "Fix      `{fix}` clears the {orphans} no longer alive")?;
        }
        self.coverage.fmt(f)
    }
}

impl Row {
    fn new(txn: Transaction, now: Timestamp, keys: KeyStyle) -> Self {
        Self {
            start_ts: Tso(txn.start_ts),
            age_seconds: Age(now.duration_since(txn.start_ts)),
            kind: match txn.kind {
                TxnKind::Pessimistic => Kind::Pessimistic,
                TxnKind::TwoPhase => Kind::TwoPhase,
                TxnKind::AsyncCommit => Kind::AsyncCommit,
                _ => Kind::Unknown,
            },
            locks: txn.locks,
            primary: keys.show(&txn.primary),
            first_key: keys.show(&txn.first_key),
            region: txn.region.0,
            store: txn.store.map(|store| store.0),
            state: match txn.state {
                TxnState::Alive { expires_at, .. } => State::Alive { expires_at: Date(expires_at) },
                TxnState::Expired => State::Expired,
                TxnState::Committed(commit_ts) => State::Committed { commit_ts: Tso(commit_ts) },
                TxnState::RolledBack => State::RolledBack,
                TxnState::Unknown(error) => State::Unknown { error: keys.show_error(&error) },
                _ => State::Unknown { error: "this version has no name for it".to_owned() },
            },
        }
    }
}

impl State {
    fn is_over(&self) -> bool {
        matches!(self, Self::Expired | Self::Committed { .. } | Self::RolledBack)
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pessimistic => "pessimistic",
            Self::TwoPhase => "two-phase",
            Self::AsyncCommit => "async-commit",
            Self::Unknown => "unknown",
        })
    }
}

impl Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Alive { .. } => "alive",
            Self::Expired => "expired",
            Self::Committed { .. } => "committed",
            Self::RolledBack => "rolled back",
            Self::Unknown { .. } => "unknown",
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use locktide_client::Config;
    use mockstore::{Cluster, Node};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_store_that_is_down_costs_one_retry_budget_and_its_region_is_named_once() {
        let cluster = Cluster::builder().splits(["h", "p"]).build();
        let config = Config::new(cluster.pd_addresses());
        let client = Client::connect_with(config, cluster.connector()).await.unwrap();
        cluster.stop(Node::Store(2));
        let started = tokio::time::Instant::now();

        let census = take_census(client, Filter::default(), NonZeroU32::MIN).await.unwrap();
        assert!(started.elapsed() < Duration::from_secs(60), "{:?}", started.elapsed());
        let text = Listing::new(census, KeyStyle::default(), String::new()).to_string();
        assert_eq!(
            text.matches(&format!("region {}", cluster.region("h").id)).count(),
            1,
            "{text}"
        );
    }
}
