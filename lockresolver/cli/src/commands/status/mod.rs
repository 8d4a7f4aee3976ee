//! `locktide status`: what state GC and log backup are in, why, and what to do.

mod render;

use std::path::Path;
use std::time::Duration;

use locktide_ops::diagnosis::Options;

use self::render::{ClusterFlags, Fixer, NoAnswer, Report};
use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::{KeyFlags, Output, Progress};
use crate::parse;

const AFTER_HELP: &str = "\
Examples:
  locktide status --pd 10.0.0.1:2379
  locktide status --pd 10.0.0.1:2379 --retention 72h --json

Exit status:
  0  GC and log backup are moving
  1  cannot tell: something could not be read
  3  GC or a backup needs attention";

/// Say what state GC and log backup are in, why, and what to do; changes nothing
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The history that GC should keep, such as TiDB's tidb_gc_life_time [default: the last round's]
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_RETENTION")]
    #[arg(value_parser = parse::retention)]
    retention: Option<Duration>,

    #[command(flatten)]
    keys: KeyFlags,

    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, config_file: Option<&Path>, output: Output) -> anyhow::Result<Exit> {
    args.keys.apply();
    let flags = ClusterFlags::repeating(&args.connection.config()?, config_file);
    let report = async {
        let cluster = args.connection.connect().await?;
        let progress = Progress::start("reading safe points, holds and backup tasks");
        let mut options = Options::default();
        options.retention = args.retention;
        options.on_progress = Box::new(move |step| progress.stage(step));
        let diagnosis = cluster.diagnose_with(&options).await?;
        let recorded_retention = diagnosis.gc.rounds.first().map(|round| round.retention);
        let fixer = Fixer { flags, given_retention: args.retention, recorded_retention };
        anyhow::Ok(Report::new(diagnosis, cluster.client().cluster_id(), &fixer))
    };
    match report.await {
        Ok(report) => output.print(&report).map(|()| report.exit()),
        Err(error) => {
            if Exit::for_error(&error) == Exit::Failed {
                output.print(&NoAnswer::new(&error))?;
            }
            Err(error)
        }
    }
}
