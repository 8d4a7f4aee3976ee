//! Giving space back: `reclaim`, full compactions and TiKV alone, each on a copy of the same data.

mod client;
mod report;
mod rocksdb;
mod trial;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use tokio::time::Instant;
use xtask::build::{self, Profile};

use self::trial::Trial;
use crate::cluster::{Cluster, Kind, Setting, Shape};
use crate::program::Program;
use crate::space::{AVERAGE_VERSION_BYTES, Workload};
use crate::wait::beside;

/// Two of each kind of garbage.
const RANGES: usize = 80;

const MIB: usize = 1 << 20;

/// TiKV's default size of a region, and the defaults that shape a column family's files.
const REGION_MIB: usize = 256;
const SIZES_MIB: [(&str, usize); 5] = [
    ("write-buffer-size", 128),
    ("max-bytes-for-level-base", 512),
    ("target-file-size-base", 8),
    ("compaction-guard-min-output-file-size", 8),
    ("compaction-guard-max-output-file-size", 128),
];

#[derive(clap::Args)]
#[group(id = "space")]
#[command(next_help_heading = "Options of `space`")]
pub struct Args {
    /// The data to load into each store
    #[arg(long, value_name = "N", default_value = "210", value_parser = clap::value_parser!(u32).range(10..10_000))]
    mib: u32,
    /// Shrink RocksDB's memtables, files and levels as much as the regions are smaller than 256 MiB,
    /// which gives a small store the shape of a large one
    #[arg(long)]
    scaled: bool,
    /// Who gets a turn, in this order
    #[arg(long, value_delimiter = ',', default_value = "full,reclaim,alone")]
    contenders: Vec<Contender>,
    /// How long TiKV is left alone
    #[arg(long, value_name = "N", default_value = "15")]
    alone_minutes: u32,
    /// The binary under test [default: a release build of this workspace]
    #[arg(long, value_name = "FILE")]
    locktide: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Contender {
    /// Both column families of every store at once, as `tikv-ctl compact-cluster` compacts them
    Full,
    /// `locktide reclaim`
    Reclaim,
    /// TiKV's own checks
    Alone,
}

/// Prints the table, and tells whether `reclaim` met every target.
pub async fn run(args: &Args, kind: &Kind, stores: usize) -> Result<bool> {
    let locktide = match &args.locktide {
        Some(file) => std::path::absolute(file)?,
        None => build::binary("locktide", Profile::Release)?,
    };
    let range_bytes = args.mib as usize * MIB / RANGES;
    let tikv_settings = if args.scaled { scaled_to(range_bytes) } else { Vec::new() };
    // A leader that moves would show in the client's times.
    let pd_settings = vec![Setting::new("schedule.leader-schedule-limit", 0)];
    let shape = Shape { stores, pd_settings, tikv_settings, ..Shape::default() };
    let cluster = Cluster::start(kind, &shape).await?;
    let locktide = Program::locktide(&locktide, cluster.connection_flags());
    let workload = Workload::new(RANGES, range_bytes / AVERAGE_VERSION_BYTES);
    let outcome = beside(cluster.watch(), measure(args, &cluster, &locktide, workload)).await;
    outcome.map_err(|error| cluster.keep_logs(error))
}

async fn measure(
    args: &Args,
    cluster: &Cluster,
    locktide: &Program,
    workload: Workload,
) -> Result<bool> {
    let started = Instant::now();
    workload.load(cluster).await?;
    let trial = Trial::new(cluster, locktide, workload).await?;
    trial.settled_files().await?;
    let copy = cluster.stop_and_copy().await?;
    eprintln!("loaded in {:.0?}", started.elapsed());

    let mut outcomes = Vec::new();
    for &contender in &args.contenders {
        // A store that starts flushes what its log holds.
        cluster.restart_from(&copy).await?;
        let outcome = trial.run(contender, args).await?;
        report::print_table(std::slice::from_ref(&outcome), &mut std::io::stderr())?;
        outcomes.push(outcome);
    }
    let sizes = if args.scaled { "scaled down" } else { "TiKV's defaults" };
    println!("Loaded: {} MiB in {RANGES} regions. RocksDB's sizes: {sizes}.\n", args.mib);
    report::print_table(&outcomes, &mut std::io::stdout())?;
    Ok(report::print_targets(&outcomes))
}

fn scaled_to(region_bytes: usize) -> Vec<Setting> {
    let of_family = |family| {
        SIZES_MIB.map(|(name, mib)| {
            let kib = mib * region_bytes / REGION_MIB / 1024;
            Setting::new(&format!("rocksdb.{family}.{name}"), format!("{kib}KiB"))
        })
    };
    ["writecf", "defaultcf"].into_iter().flat_map(of_family).collect()
}
