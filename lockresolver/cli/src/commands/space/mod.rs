//! `locktide space` and `locktide reclaim`: how much garbage there is, and compacting it away.

mod flags;
mod glance;
pub mod reclaim;
mod render;

use std::path::Path;

use locktide_ops::gcutil::{Clock, SafePoints};
use locktide_ops::reclaim::{Config, Space};
use serde::Serialize;

pub use self::flags::{DaemonFlags, SampleFlag};
pub use self::glance::Glance;
use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::{Age, ClusterFlags, KeyFlags, Output, Progress};
use crate::prefix::PrefixFlags;

const EXAMPLES: &str = "\
Examples:
  locktide space --pd 10.0.0.1:2379
  locktide space --pd 10.0.0.1:2379 --prefix 'myjfs\\xfd'

Figures are estimates for one replica, and sizes are before compression. Nothing is changed.";

/// Show how much garbage there is, where, and why it is still there
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    sample: SampleFlag,

    #[command(flatten)]
    keys: KeyFlags,

    #[command(flatten)]
    prefix: PrefixFlags,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Serialize)]
struct Report {
    #[serde(flatten)]
    space: Space,
    retained_versions: u64,
    safe_point_age_seconds: Option<Age>,
    /// The hold that GC has come up against, if one has stopped it.
    held_by: Option<String>,
    next_step: String,
}

pub async fn run(args: Args, config_file: Option<&Path>, output: Output) -> anyhow::Result<Exit> {
    args.keys.apply();
    let mut config = Config::default();
    (config.range, config.sample_versions) = (args.prefix.range(), args.sample.versions());
    let cluster = args.connection.connect().await?;
    let progress = Progress::start("measuring the stores");
    let space = cluster.reclaimer(config)?.space().await?;
    let (now, state) = (cluster.client().now().await?, cluster.client().state().await?);
    drop(progress);

    let has_run = space.safe_point.get() > 0;
    let hold = state.holds.into_iter().next().filter(|hold| hold.at <= space.safe_point.next());
    let mut report = Report {
        retained_versions: space.counts.retained_versions(),
        safe_point_age_seconds: has_run.then(|| Age(now.duration_since(space.safe_point))),
        held_by: hold.map(|hold| hold.id),
        next_step: String::new(),
        space,
    };
    let cluster_flags = ClusterFlags::repeating(&args.connection.config()?, config_file);
    report.next_step = render::next_step(&report, &args.prefix.as_flag(), &cluster_flags);
    output.print(&report)?;
    let is_whole = report.space.stores.iter().all(|store| store.error.is_none());
    Ok(if is_whole { Exit::Done } else { Exit::Failed })
}
