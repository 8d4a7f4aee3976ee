//! Runs the simulation. `cargo xtask prop` builds this with optimizations, and starts it.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use locktide_sim::simulation::{Failure, Scenario, Totals, search};
use parking_lot::Mutex;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The cases that a thread takes at a time.
const BATCH: u64 = 100;
const PROGRESS_EVERY: u64 = 5_000;

/// Simulate the product under faults, and count what occurred
#[derive(Parser)]
#[command(bin_name = "cargo xtask prop")]
struct Args {
    /// How many cases to run. More than one must between them meet every fault and verdict
    #[arg(long, value_name = "N", default_value = "10000")]
    cases: NonZeroU64,

    /// The seed of the first case; the others count up from it [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// How many cases to run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// Run the scenario in this file, and print each action and request
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cases", "seed", "threads"])]
    replay: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let Some(file) = &args.replay {
        return replay(file);
    }
    let first = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let end = first.checked_add(args.cases.get()).context("the seeds would pass the largest")?;
    let threads = args.threads.map_or_else(thread::available_parallelism, Ok)?;
    println!("Seeds {first} to {}", end - 1);

    let began = Instant::now();
    let totals = match search_in_parallel(first, end, threads) {
        Ok(totals) => totals,
        Err(failure) => bail!("{failure}"),
    };
    let Totals { cases, requests, coverage } = totals;
    println!("{coverage}\n{cases} passed, with {requests} requests, in {:.1?}", began.elapsed());
    let missing = coverage.missing();
    ensure!(cases == 1 || missing.is_empty(), "these never occurred: {}", missing.join(", "));
    Ok(())
}

/// Batches are taken in order and always finished, so the failure is that of the lowest seed.
fn search_in_parallel(first: u64, end: u64, threads: NonZeroUsize) -> Result<Totals, Box<Failure>> {
    let (next_batch, has_failed) = (AtomicU64::new(0), AtomicBool::new(false));
    let (totals, failures) = (Mutex::new(Totals::default()), Mutex::new(Vec::new()));
    let work = || {
        while !has_failed.load(Ordering::Relaxed) {
            let start = first.saturating_add(next_batch.fetch_add(BATCH, Ordering::Relaxed));
            if start >= end {
                return;
            }
            match search(start..start.saturating_add(BATCH).min(end)) {
                Ok(batch) => {
                    let mut totals = totals.lock();
                    totals.merge(batch);
                    if totals.cases % PROGRESS_EVERY == 0 {
                        eprintln!("{} cases have passed", totals.cases);
                    }
                }
                Err(failure) => {
                    has_failed.store(true, Ordering::Relaxed);
                    failures.lock().push(failure);
                }
            }
        }
    };
    thread::scope(|scope| (0..threads.get()).for_each(|_| drop(scope.spawn(work))));
    let earliest = failures.into_inner().into_iter().min_by_key(|failure| failure.seed);
    earliest.map_or(Ok(totals.into_inner()), Err)
}

fn replay(file: &Path) -> Result<()> {
    let read = || fs::read_to_string(file)?.parse::<Scenario>();
    let run =
        read().with_context(|| format!("cannot read a scenario from {}", file.display()))?.trace();
    run.trace.iter().for_each(|line| println!("{line}"));
    run.violation.map_or(Ok(()), |violation| bail!("{violation}"))
}
