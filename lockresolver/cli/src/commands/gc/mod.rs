//! `locktide gc`: one GC round, or a forecast of one.

mod dry_run;
mod flags;
mod foreground;
mod report;

use anyhow::bail;
use gcworker::{Backend, Config, Error, Outcome, Refusal, Worker};
use lockresolver::Resolver;
use locktide_client::Client;

pub use self::flags::RoundFlags;
pub use self::report::{Limit, RoundReport, outcome_name};
use crate::backups;
use crate::connection::Connection;
use crate::exit::{Exit, Refused, Usage};
use crate::output::{KeyStyle, Output};

const EXAMPLES: &str = "\
Examples:
  locktide gc --pd 10.0.0.1:2379 --retention 24h --dry-run
  locktide gc --pd 10.0.0.1:2379 --retention 24h

A round ends every transaction older than the retention, alive or not, and lets TiKV drop
the versions that only older snapshots need. That cannot be undone.";

/// Run one GC round: settle old locks, then move the GC safe point
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show what a round would do, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    keys: KeyStyle,

    #[command(flatten)]
    round: RoundFlags,

    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Exit> {
    let Some(config) = args.round.config(&args.connection) else {
        bail!(Usage(
            "say how much history to keep, as in --retention 24h; there is no default".to_owned()
        ));
    };
    let client = args.connection.connect().await?;
    let worker = worker(&client, &config)?;
    if args.dry_run {
        let forecast = dry_run::forecast(&client, &worker, &config, args.keys).await?;
        output.print(&forecast)?;
        return Ok(forecast.exit());
    }

    // Holds lapse so that an abandoned backup cannot stop GC, and so this is no refusal.
    for backup in backups::unprotected_now(&client, &worker).await? {
        tracing::warn!("this round breaks {backup}");
    }
    let report = match foreground::round(&client, &worker, &config).await? {
        Ok(report) => report,
        Err(Error::Incomplete { report, .. }) => *report,
        Err(Error::Refused(refusal)) => bail!(Refused(explain(&refusal))),
        Err(error) => return Err(error.into()),
    };
    output.print(&RoundReport::new(&report, config.retention, args.keys))?;
    Ok(exit_for(report.outcome))
}

/// Puts a worker on the real resolver.
pub fn worker(client: &Client, config: &Config) -> Result<Worker, Error> {
    Worker::new(Backend::new(client.clone(), Resolver::new(client.clone())), config.clone())
}

/// Words a refusal, with the way past it where there is one.
pub fn explain(refusal: &Refusal) -> String {
    let advice = match refusal {
        Refusal::TidbLeftTraces(_) => "if TiDB is gone for good, pass --allow-tidb-traces",
        Refusal::StoreTooOld(_) => "upgrade to 6.5.3 or a later 6.5, or to 7.1 or later",
        _ => "`locktide status` and `locktide locks resolve` are safe to use here",
    };
    format!("refusing to collect: {refusal}; {advice}")
}

fn exit_for(outcome: Outcome) -> Exit {
    match outcome {
        Outcome::Advanced | Outcome::Waiting { .. } => Exit::Done,
        Outcome::Blocked | Outcome::Refused => Exit::Blocked,
        _ => Exit::Failed,
    }
}
