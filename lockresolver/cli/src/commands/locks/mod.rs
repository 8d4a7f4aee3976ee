//! `locktide locks`: who holds locks, and clearing those that nobody will come back for.

mod forecast;
mod list;
mod resolve;
mod selection;

use std::fmt::{self, Display};
use std::path::Path;

use locktide_ops::client::Client;
use locktide_ops::gcutil::{Sweep, Timestamp};
use locktide_ops::lockresolver::{Census, Filter, Inspector};
use serde::Serialize;

use crate::exit::Exit;
use crate::output::{Failures, Output, Progress, SweepBar};

const EXAMPLES: &str = "\
Examples:
  locktide locks list --pd 10.0.0.1:2379 --older-than 10m
  locktide locks resolve --pd 10.0.0.1:2379";

/// List locks by transaction, or clear those that crashed clients left
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    List(list::Args),
    Resolve(resolve::Args),
}

pub async fn run(args: Args, config_file: Option<&Path>, output: Output) -> anyhow::Result<Exit> {
    match args.command {
        Command::List(args) => list::run(args, config_file, output).await,
        Command::Resolve(args) => resolve::run(args, output).await,
    }
}

/// How much of the selection a scan saw.
#[derive(Debug, Serialize)]
struct Coverage {
    regions: u64,
    complete: bool,
    failed_ranges: Failures,
    unseen_from: Option<Timestamp>,
}

impl Coverage {
    fn new(sweep: &Sweep) -> Self {
        Self {
            regions: sweep.tally.regions(),
            complete: sweep.is_complete(),
            failed_ranges: Failures(sweep.failures.clone()),
            unseen_from: sweep.tally.unseen_from(),
        }
    }
}

/// Says what the scan missed, if anything.
impl Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(txn) = self.unseen_from {
            writeln!(f, "Note     a write in flight may have hidden transactions from {txn} on")?;
        }
        if !self.complete {
            writeln!(f, "The scan is INCOMPLETE, so there may be other locks.")?;
        }
        self.failed_ranges.fmt(f)
    }
}

/// Lists the selected locks through `inspector`.
async fn take_census(
    client: &Client,
    mut filter: Filter,
    inspector: Inspector,
) -> locktide_ops::Result<Census> {
    // Each request has outlasted an election already, and someone is waiting for the answer.
    filter.sweep.retries = 0;
    with_progress(client, &filter, inspector.census(&filter)).await
}

/// Awaits `scan`, which walks `filter`, and shows on a terminal how far it has come.
async fn with_progress<T>(client: &Client, filter: &Filter, scan: impl Future<Output = T>) -> T {
    let progress = Progress::start("listing regions");
    let bar = SweepBar::new(&progress, client, filter.ranges.clone(), &filter.sweep.progress);
    progress.follow(scan, || bar.redraw()).await
}
