//! `locktide locks list`: the transactions that hold locks. It uses only the calls that read.

use std::fmt::{self, Display};
use std::num::NonZeroU32;
use std::path::Path;

use locktide_ops::gcutil::{Key, RegionId, StoreId, Timestamp};
use locktide_ops::layout;
use locktide_ops::lockresolver::{Census, Inspector, Transaction, TxnKind, TxnState};
use serde::Serialize;

use super::selection::{Selection, Understood};
use super::{Coverage, take_census};
use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::{Age, Brief, ClusterFlags, Count, Date, Grouped, KeyFlags, Output, Table};
use crate::parse;

const EXAMPLES: &str = r"Examples:
  locktide locks list --pd 10.0.0.1:2379
  locktide locks list --pd 10.0.0.1:2379 --older-than 10m --prefix 'myjfs\xfd' --redact
  locktide locks list --pd 10.0.0.1:2379 --txn 464612576198656000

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

    /// With --txn, show this many of the transaction's keys
    #[arg(long, value_name = "N", default_value = "100", value_parser = parse::limit)]
    #[arg(requires = "txn")]
    key_limit: NonZeroU32,

    #[command(flatten)]
    keys: KeyFlags,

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
    filter: Understood,
    #[serde(flatten)]
    coverage: Coverage,
    /// What takes `locks resolve` to the same locks of the same cluster.
    #[serde(skip)]
    fix_flags: String,
}

#[derive(Debug, Serialize)]
struct Row {
    start_ts: Timestamp,
    age_seconds: Age,
    kind: TxnKind,
    locks: u64,
    primary: Key,
    primary_decoded: Option<String>,
    first_key: Key,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    keys: Vec<LockedKey>,
    region: RegionId,
    store: Option<StoreId>,
    #[serde(flatten)]
    state: TxnState,
}

#[derive(Debug, Serialize)]
struct LockedKey {
    key: Key,
    decoded: Option<String>,
}

pub async fn run(args: Args, config_file: Option<&Path>, output: Output) -> anyhow::Result<Exit> {
    args.keys.apply();
    let client = args.connection.connect().await?.client().clone();
    let filter = args.selection.filter(&client, &args.connection).await?;
    let cluster_flags = ClusterFlags::repeating(&args.connection.config()?, config_file);
    let fix_flags = args.selection.as_flags(&filter) + &cluster_flags.for_locktide();
    let understood = args.selection.understood(&filter);
    let inspector = Inspector::new(client.clone())
        .limit(args.limit.get() as usize)
        .key_limit(filter.txn.map_or(0, |_| args.key_limit.get() as usize));
    let listing =
        Listing::new(take_census(&client, filter, inspector).await?, understood, fix_flags);
    output.print(&listing)?;
    let is_whole = listing.coverage.complete && listing.unreadable().next().is_none();
    Ok(if is_whole { Exit::Done } else { Exit::Failed })
}

impl Listing {
    fn new(census: Census, filter: Understood, fix_flags: String) -> Self {
        let Census { now, transactions, omitted_locks, sweep, .. } = census;
        Self {
            now: Date(now),
            locks: omitted_locks + transactions.iter().map(|txn| txn.locks).sum::<u64>(),
            transactions: transactions.into_iter().map(|txn| Row::new(txn, now)).collect(),
            omitted_locks,
            filter,
            coverage: Coverage::new(&sweep),
            fix_flags,
        }
    }

    /// Returns why, for each transaction whose state is unknown.
    fn unreadable(&self) -> impl Iterator<Item = &locktide_ops::Error> {
        self.transactions.iter().filter_map(|txn| match &txn.state {
            TxnState::Unknown(error) => Some(error),
            _ => None,
        })
    }
}

fn write_table(f: &mut fmt::Formatter<'_>, rows: &[Row]) -> fmt::Result {
    let mut table =
        Table::new(["TRANSACTION", "AGE", "KIND", "LOCKS", "REGION", "STATE", "PRIMARY"]);
    for Row { start_ts, age_seconds, kind, locks, region, state, primary, .. } in rows {
        let kind = match kind {
            TxnKind::Pessimistic => "pessimistic",
            TxnKind::TwoPhase => "two-phase",
            TxnKind::AsyncCommit => "async-commit",
            _ => "unknown",
        };
        let state = match state {
            TxnState::Alive { .. } => "alive",
            TxnState::Expired => "expired",
            TxnState::Committed(_) => "committed",
            TxnState::RolledBack => "rolled back",
            _ => "unknown",
        };
        table.row([start_ts, age_seconds, &kind, &Grouped(*locks), region, &state, primary]);
    }
    writeln!(f, "{table}")
}

/// Lists the keys that were kept of `txn`, raw and then decoded.
fn write_keys(f: &mut fmt::Formatter<'_>, txn: &Row) -> fmt::Result {
    let mut table = Table::new(["LOCKED KEY", "DECODED"]);
    for LockedKey { key, decoded } in &txn.keys {
        table.row([&Brief::key(&format!("{key:#}")), &decoded.as_deref().unwrap_or("-")]);
    }
    write!(f, "{table}")?;
    if let more @ 1.. = txn.locks.saturating_sub(txn.keys.len() as u64) {
        writeln!(f, "and {}; raise --key-limit", Count(more, "more key"))?;
    }
    writeln!(f)
}

impl Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scanned = Count(self.coverage.regions, "region");
        if self.transactions.is_empty() {
            writeln!(f, "No locks found. Scanned {scanned} at {}.", self.now)?;
            self.filter.fmt(f)?;
            return self.coverage.fmt(f);
        }
        self.transactions.chunks(ROWS_PER_TABLE).try_for_each(|rows| write_table(f, rows))?;
        self.transactions
            .iter()
            .filter(|txn| !txn.keys.is_empty())
            .try_for_each(|txn| write_keys(f, txn))?;
        let listed = Count(self.transactions.len() as u64, "transaction");
        let locks = Count(self.locks - self.omitted_locks, "lock");
        writeln!(f, "{listed} with {locks}. Scanned {scanned} at {}.", self.now)?;
        if self.omitted_locks > 0 {
            let omitted = Count(self.omitted_locks, "lock");
            writeln!(f, "Omitted  {omitted} of younger transactions; filter, or raise --limit")?;
        }
        if let Some(first) = self.unreadable().next() {
            let unknown = Count(self.unreadable().count() as u64, "transaction");
            writeln!(f, "Unknown  the state of {unknown}: {first:#}")?;
        }
        let orphans = self.transactions.iter().filter(|txn| txn.is_orphan()).count();
        if orphans > 0 {
            let orphans = Count(orphans as u64, "transaction");
            let fix = format!("locktide locks resolve{}", self.fix_flags);
            writeln!(f, "Fix      `{fix}` clears the {orphans} no longer alive")?;
        }
        self.coverage.fmt(f)
    }
}

impl Row {
    fn new(txn: Transaction, now: Timestamp) -> Self {
        Self {
            start_ts: txn.start_ts,
            age_seconds: Age(now.duration_since(txn.start_ts)),
            kind: txn.kind,
            locks: txn.locks,
            primary_decoded: layout::describe(&txn.primary),
            primary: txn.primary,
            first_key: txn.first_key,
            keys: txn
                .keys
                .into_iter()
                .map(|key| LockedKey { decoded: layout::describe(&key), key })
                .collect(),
            region: txn.region,
            store: txn.store,
            state: txn.state,
        }
    }

    fn is_orphan(&self) -> bool {
        matches!(self.state, TxnState::Expired | TxnState::Committed(_) | TxnState::RolledBack)
    }
}

#[cfg(all(test, feature = "mock"))]
mod tests {
    use std::time::Duration;

    use locktide_ops::Filter;
    use locktide_ops::client::{Client, Config};
    use mockstore::{Cluster, Node};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_store_that_is_down_costs_one_retry_budget_and_its_region_is_named_once() {
        let cluster = Cluster::builder().splits(["h", "p"]).build();
        let config = Config::new(cluster.pd_addresses());
        let client = Client::connect_with(config, cluster.connector()).await.unwrap();
        cluster.stop(Node::Store(2));
        let started = tokio::time::Instant::now();

        let census =
            take_census(&client, Filter::default(), Inspector::new(client.clone())).await.unwrap();
        assert!(started.elapsed() < Duration::from_secs(60), "{:?}", started.elapsed());
        let text = Listing::new(census, Understood::default(), String::new()).to_string();
        assert_eq!(
            text.matches(&format!("region {}", cluster.region("h").id)).count(),
            1,
            "{text}"
        );
    }
}
