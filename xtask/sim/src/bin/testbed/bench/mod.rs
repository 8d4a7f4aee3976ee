//! `cargo xtask bench` on a real cluster. `docs/performance.md` has the method.

mod contender;
mod score;
mod space;
mod sweep;

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::contender::Programs;
use crate::cluster::{Kind, Search};

#[derive(clap::Args)]
pub struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    #[command(flatten)]
    search: Search,
    /// TiKV stores
    #[arg(long, value_name = "N", default_value = "3")]
    stores: NonZeroUsize,
    /// Regions to split off
    #[arg(long, value_name = "N", default_value = "1000", value_parser = clap::value_parser!(u32).range(3..100_000))]
    regions: u32,
    /// Crashed transactions, of 3 keys each
    #[arg(long, value_name = "N", default_value = "1500")]
    transactions: NonZeroUsize,
    /// Runs of each client
    #[arg(long, value_name = "N", default_value = "5")]
    runs: NonZeroUsize,
    /// Exit with status 1 if locktide is behind client-go, wrong on a crash, or misses a target
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    space: space::Args,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The time of a GC round, on clean regions and with crashed transactions
    Sweep,
    /// What each client's GC makes of each kind of crashed transaction
    Crashes,
    /// What `reclaim` gives back and what it costs, beside full compactions and TiKV left alone
    Space,
}

pub async fn run(args: Args) -> Result<()> {
    let binaries = args.search.find()?;
    let cores = std::thread::available_parallelism()?;
    println!("On {}, sharing {cores} cores with the clients.\n", binaries.describe().await?);

    let (kind, mut is_met) = (Kind::Real(binaries), true);
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        is_met &= match part {
            Part::Sweep => sweep::run(&args, &kind, &Programs::build()?).await?,
            Part::Crashes => score::run(&kind, &Programs::build()?).await?,
            Part::Space => space::run(&args.space, &kind, args.stores.get()).await?,
        };
    }
    ensure!(is_met || !args.check, "a target is missed");
    Ok(())
}
