//! The benchmarks on the mock: request counts, memory, growth, and lag in virtual time.
//!
//! A mock says nothing of how long a real store takes, so no run here is timed. `--real` hands
//! over to the testbed, which times a real cluster.

mod mock;
mod round;
mod space;
mod sweep;

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

pub use self::mock::print_usage;
use crate::build::{self, Profile};
use crate::process::finish;

/// What `--small` divides every size by.
const SMALL_DIVISOR: u64 = 100;
const MEMORY_LIMIT_MIB: u64 = 100;

/// Options of `cargo xtask bench`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// Exit with status 1 if a target is missed
    #[arg(long)]
    check: bool,
    /// Try the benchmark itself: a debug build, at a hundredth of each size
    #[arg(long)]
    small: bool,
    /// Measure on a real cluster instead. The options after it are that mode's; try `--real --help`
    #[arg(long, num_args = 0.., allow_hyphen_values = true, value_name = "OPTION")]
    #[arg(conflicts_with_all = ["parts", "check", "small"])]
    pub(crate) real: Option<Vec<OsString>>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// The requests and the memory of a GC round
    Sweep,
    /// The requests and the memory of `space`
    Space,
    /// The lock scans, the lag and the memory of the advancer
    Backup,
}

pub fn run(args: &Args) -> Result<()> {
    let (profile, divisor) =
        if args.small { (Profile::Debug, SMALL_DIVISOR) } else { (Profile::Release, 1) };
    let mut is_met = true;
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        is_met &= match part {
            Part::Sweep => sweep::run(&build::binary("locktide", profile)?, divisor)?,
            Part::Space => space::run(&build::binary("locktide", profile)?, divisor)?,
            Part::Backup => log_backup(profile, divisor)?,
        };
    }
    ensure!(is_met || !args.check, "a target is missed");
    Ok(())
}

/// Prints the tables, and tells whether every target is met.
fn log_backup(profile: Profile, divisor: u64) -> Result<bool> {
    let mut program = Command::new(build::binary("backup_bench", profile)?);
    let status = finish(program.arg(format!("--divisor={divisor}")))?.status;
    match status.code() {
        Some(0) => Ok(true),
        Some(1) => Ok(false),
        _ => bail!("the log-backup benchmark failed ({status})"),
    }
}

/// Prints each figure's name, its limit and its value, and tells whether all are within their limits.
fn print_targets(targets: &[(&str, u64, u64)]) -> bool {
    println!("\n| Target | At most | Measured | Verdict |\n|---|---:|---:|---|");
    for (what, limit, measured) in targets {
        let verdict = if measured <= limit { "met" } else { "MISSED" };
        println!("| {what} | {limit} | {measured} | {verdict} |");
    }
    println!();
    targets.iter().all(|(_, limit, measured)| measured <= limit)
}
