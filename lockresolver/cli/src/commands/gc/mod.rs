//! `locktide gc`: one GC round, or a forecast of one.

mod dry_run;
mod flags;
mod foreground;
mod report;

use std::path::Path;

use anyhow::bail;
use locktide_ops::explain_refusal;
use locktide_ops::gcworker::{Error, Outcome};

pub use self::flags::RoundFlags;
use self::report::RoundReport;
use crate::connection::Connection;
use crate::exit::{Exit, Refused, Usage};
use crate::output::{ClusterFlags, KeyFlags, Output};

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
    keys: KeyFlags,

    #[command(flatten)]
    round: RoundFlags,

    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, config_file: Option<&Path>, output: Output) -> anyhow::Result<Exit> {
    args.keys.apply();
    let Some(config) = args.round.config(&args.connection) else {
        bail!(Usage(
            "say how much history to keep, as in --retention 24h; there is no default".to_owned()
        ));
    };
    let cluster = args.connection.connect().await?;
    let worker = cluster.gc(config.clone())?;
    if args.dry_run {
        let forecast = dry_run::forecast(&cluster, &worker, &config).await?;
        output.print(&forecast)?;
        return Ok(forecast.exit());
    }

    // Holds lapse so that an abandoned backup cannot stop GC, and so this is no refusal.
    for backup in cluster.backups_at_risk(&worker).await? {
        tracing::warn!("this round breaks {backup}");
    }
    let round = foreground::round(cluster.client(), &worker, &config);
    let report = match cluster.listed_for(&config, round).await? {
        Ok(report) => report,
        Err(Error::Incomplete { report, .. }) => *report,
        Err(Error::Refused(refusal)) => bail!(Refused(explain_refusal(&refusal))),
        Err(error) => return Err(error.into()),
    };
    let cluster_flags = ClusterFlags::repeating(&args.connection.config()?, config_file);
    output.print(&RoundReport::new(&report, config.retention, cluster_flags))?;
    Ok(exit_for(report.outcome))
}

fn exit_for(outcome: Outcome) -> Exit {
    match outcome {
        Outcome::Advanced | Outcome::Waiting { .. } => Exit::Done,
        Outcome::Blocked | Outcome::Refused => Exit::Blocked,
        _ => Exit::Failed,
    }
}
