//! The log-backup benchmark: lock scans and checkpoint lag under three strategies, and what the
//! advancer costs on a very large cluster.

mod footprint;
mod hour;
mod models;
mod workload;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;

use footprint::Cost;
use hour::{Outcome, SWEEPS, Strategy};
use workload::{FLUSH_PERIOD, Health};

/// What an orphan may add to the worst lag of a healthy cluster.
const LAG_ALLOWANCE: Duration = Duration::from_secs(60);
/// What confirming each flush may add to that lag.
const CONFIRMATION_ALLOWANCE: Duration = Duration::from_secs(15);
const SCANS_PER_PINNED_REGION: u64 = 3;
const MEMORY_LIMIT_MIB: u64 = 300;
/// The regions of the cluster that the strategies run on.
const REGIONS: usize = 100_000;
const SMALL_CLUSTER: usize = 1000;
const LARGE_CLUSTER: usize = 1_000_000;
/// Leaves room for noise. A tick that visited every region would cost many times as much.
const TICK_COST_PERCENT: u64 = 200;

#[derive(Parser)]
struct Args {
    /// Fail if a target is missed.
    #[arg(long)]
    check: bool,
    /// Be the process whose memory and CPU time are measured.
    #[arg(long, hide = true)]
    subject: bool,
}

/// A figure, and the most that it may be.
struct Target {
    what: &'static str,
    measured: u64,
    limit: u64,
}

impl Target {
    fn at_most(what: &'static str, measured: u64, limit: u64) -> Self {
        Self { what, measured, limit }
    }

    fn is_met(&self) -> bool {
        self.measured <= self.limit
    }
}

/// The binary's, so that the memory measured here is what the daemon would take.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Exits with 1 for a missed target, and with 2 if the benchmark itself fails.
fn main() -> ExitCode {
    let args = Args::parse();
    let outcome = if args.subject { footprint::subject().map(|()| true) } else { run() };
    match outcome {
        Ok(false) if args.check => ExitCode::FAILURE,
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("the log-backup benchmark failed: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Prints the tables as Markdown, and tells whether every target is met.
fn run() -> Result<bool> {
    eprintln!("log backup: memory and CPU time");
    let sizes = [SMALL_CLUSTER, LARGE_CLUSTER];
    let costs = footprint::measure(sizes)?;
    let mut targets = compare_strategies()?;
    targets.extend(report_footprint(sizes, &costs));

    println!("| Target | At most | Measured | Verdict |");
    println!("|---|---:|---:|---|");
    for target @ Target { what, measured, limit } in &targets {
        let verdict = if target.is_met() { "met" } else { "MISSED" };
        println!("| {what} | {limit} | {measured} | {verdict} |");
    }
    Ok(targets.iter().all(Target::is_met))
}

fn report_footprint(sizes: [usize; 2], costs: &[Cost; 2]) -> [Target; 2] {
    println!("The advancer in a process of its own, on mockstore over loopback:\n");
    println!("| Regions | Peak memory | CPU time of a tick between flushes |");
    println!("|---:|---:|---:|");
    for (regions, cost) in sizes.iter().zip(costs) {
        println!("| {regions} | {} MiB | {} µs |", cost.peak_mib, cost.tick.as_micros());
    }
    println!();
    let [small, large] = costs;
    let percent = (large.tick.div_duration_f64(small.tick) * 100.0).ceil() as u64;
    [
        Target::at_most("MiB of memory on the large cluster", large.peak_mib, MEMORY_LIMIT_MIB),
        Target::at_most("Its tick's CPU time, in % of the small one's", percent, TICK_COST_PERCENT),
    ]
}

fn compare_strategies() -> Result<Vec<Target>> {
    println!("One hour of virtual time on {REGIONS} regions of mockstore:\n");
    println!("| Policy | ScanLock calls | Of those, the advancer's | FlushNow calls | Worst lag |");
    println!("|---|---:|---:|---:|---:|");
    let row = |name: &str, strategy, health| -> Result<Outcome> {
        eprintln!("log backup: {name}");
        let outcome = hour::run(REGIONS, strategy, health).with_context(|| name.to_owned())?;
        let Outcome { scans, flushes, worst_lag, .. } = &outcome;
        let (share, lag) = (outcome.advancer_scans(), whole_seconds(*worst_lag));
        println!("| {name} | {scans} | {share} | {flushes} | {lag} s |");
        Ok(outcome)
    };
    let model_a = row("Model A: sweep each minute", Strategy::ModelA, Health::Orphans)?;
    row("Model B: resolve after 3 stuck minutes", Strategy::ModelB, Health::Orphans)?;
    let ours = row("locktide", Strategy::Ours, Health::Orphans)?;
    let unhurried = row("locktide, no `FlushNow`", Strategy::OursWithoutFlushNow, Health::Orphans)?;
    let healthy = row("locktide, no orphans", Strategy::Ours, Health::Healthy)?;
    println!("\nThe orphans had keys in {} regions.\n", ours.pinned.len());

    let worst = |figure: &dyn Fn(&Outcome) -> u64| {
        figure(&ours).max(figure(&unhurried)).max(figure(&healthy))
    };
    let gc_scans = |run: &Outcome| run.scans - run.advancer_scans();
    let sweeps = SWEEPS * REGIONS as u64;
    let added_lag = |run: &Outcome| whole_seconds(run.worst_lag.saturating_sub(healthy.worst_lag));
    let tick = advancer::Config::default().tick_interval;
    Ok(vec![
        Target::at_most(
            "GC's scans more or fewer than six sweeps",
            worst(&|run| gc_scans(run).abs_diff(sweeps)),
            0,
        ),
        Target::at_most(
            "GC's scans, in % of model A's",
            (worst(&gc_scans) * 100).div_ceil(model_a.scans),
            10,
        ),
        Target::at_most(
            "The advancer's scans of regions without an orphan",
            worst(&Outcome::scans_without_orphan),
            0,
        ),
        Target::at_most(
            "Its scans of any one region",
            worst(&Outcome::most_scans_of_a_region),
            SCANS_PER_PINNED_REGION,
        ),
        Target::at_most(
            "Seconds of healthy lag beyond a flush period and a tick",
            whole_seconds(healthy.worst_lag.saturating_sub(FLUSH_PERIOD + tick)),
            CONFIRMATION_ALLOWANCE.as_secs(),
        ),
        Target::at_most(
            "Seconds of lag that orphans add",
            added_lag(&ours),
            LAG_ALLOWANCE.as_secs(),
        ),
        Target::at_most(
            "The same without `FlushNow`",
            added_lag(&unhurried),
            // One period to show that the lock has gone, and one to confirm that.
            (LAG_ALLOWANCE + FLUSH_PERIOD * 2).as_secs(),
        ),
    ])
}

/// Rounds up, so that rounding never meets a target.
fn whole_seconds(duration: Duration) -> u64 {
    duration.as_secs_f64().ceil() as u64
}
