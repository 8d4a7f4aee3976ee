//! `locktide status`: what state GC and log backup are in, why, and what to do.

mod render;

use std::path::Path;
use std::time::Duration;

use locktide_ops::diagnosis::Options;

use self::render::{Fixer, NoAnswer, Report};
use super::space::Glance;
use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::{ClusterFlags, KeyFlags, Output, Progress};
use crate::parse;

const AFTER_HELP: &str = "\
Examples:
  locktide status --pd 10.0.0.1:2379
  locktide status --pd 10.0.0.1:2379 --retention 72h --json

Exit status:
  0  GC and log backup are moving
  1  cannot tell: something could not be read
  3  GC or a backup needs attention; with --strict, also if there is a note";

/// Say what state GC and log backup are in, why, and what to do; changes nothing
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The history that GC should keep, such as TiDB's tidb_gc_life_time [default: the last round's]
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_RETENTION")]
    #[arg(value_parser = parse::retention)]
    retention: Option<Duration>,

    /// Exit with status 3 on a note too, for probes and cron
    #[arg(long, env = "LOCKTIDE_STRICT")]
    strict: bool,

    #[command(flatten)]
    keys: KeyFlags,

    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, config_file: Option<&Path>, output: Output) -> anyhow::Result<Exit> {
    args.keys.apply();
    let flags = ClusterFlags::repeating(&args.connection.config()?, config_file);
    let mut cluster_id = None;
    let report = async {
        let cluster = args.connection.connect().await?;
        let id = *cluster_id.insert(cluster.client().cluster_id());
        let progress = Progress::start("reading safe points, holds and backup tasks");
        let mut options = Options::default();
        options.retention = args.retention;
        options.on_progress = Box::new(move |step| progress.stage(step));
        let (diagnosis, garbage) =
            tokio::join!(cluster.diagnose_with(&options), Glance::take(&cluster));
        let diagnosis = diagnosis?;
        let fixer = Fixer::new(flags, args.retention, &diagnosis.gc);
        anyhow::Ok(Report::new(diagnosis, id, garbage, &fixer))
    };
    match report.await {
        Ok(report) => {
            output.print(&report)?;
            Ok(if args.strict && report.has_notes() { Exit::Blocked } else { report.exit() })
        }
        Err(error) => {
            if Exit::for_error(&error) == Exit::Failed {
                output.print(&NoAnswer::new(cluster_id, &error))?;
            }
            Err(error)
        }
    }
}
