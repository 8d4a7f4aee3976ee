//! The log-backup benchmark: lock scans and checkpoint lag under three strategies, and what the
//! advancer costs on a very large cluster.

mod footprint;
mod hour;
mod models;
mod workload;

use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::Parser;

use footprint::Cost;
use hour::{Hour, SWEEPS, Strategy};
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
    /// Divide the large clusters' sizes by this.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=100))]
    divisor: u8,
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
    let outcome =
        if args.subject { footprint::subject().map(|()| true) } else { run(args.divisor.into()) };
    match outcome {
        Ok(false) => ExitCode::FAILURE,
        Ok(true) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("the log-backup benchmark failed: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Prints the tables as Markdown, and tells whether every target is met.
fn run(divisor: usize) -> Result<bool> {
    let sizes = [SMALL_CLUSTER, LARGE_CLUSTER / divisor];
    let costs = footprint::measure(sizes)?;
    let mut targets = compare_strategies(REGIONS / divisor)?;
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

fn compare_strategies(regions: usize) -> Result<Vec<Target>> {
    println!("One hour of virtual time on {regions} regions of mockstore:\n");
    println!("| Policy | ScanLock calls | Of those, the advancer's | FlushNow calls | Worst lag |");
    println!("|---|---:|---:|---:|---:|");
    let rows = [
        ("Model A: sweep each minute", Strategy::ModelA, Health::Orphans),
        ("Model B: resolve after 3 stuck minutes", Strategy::ModelB, Health::Orphans),
        ("locktide", Strategy::Ours, Health::Orphans),
        ("locktide, no `FlushNow`", Strategy::OursWithoutFlushNow, Health::Orphans),
        ("locktide, no orphans", Strategy::Ours, Health::Healthy),
    ];
    // Each hour has a clock of its own, so running them side by side changes no figure.
    let running = rows.map(|(name, strategy, health)| {
        (name, thread::spawn(move || hour::run(regions, strategy, health)))
    });
    let [model_a, model_b, ours, without_flush_now, healthy] = running.map(|(name, running)| {
        let hour = running.join().map_err(|_| anyhow!("it panicked")).and_then(|hour| hour);
        let hour = hour.context(name)?;
        let Hour { scans, flushes, worst_lag, .. } = &hour;
        let (share, lag) = (hour.advancer_scans(), whole_seconds(*worst_lag));
        println!("| {name} | {scans} | {share} | {flushes} | {lag} s |");
        anyhow::Ok(hour)
    });
    let (model_a, _, ours, without_flush_now, healthy) =
        (model_a?, model_b?, ours?, without_flush_now?, healthy?);
    println!("\nThe orphans had keys in {} regions.\n", ours.pinned.len());

    let worst = |figure: &dyn Fn(&Hour) -> u64| {
        figure(&ours).max(figure(&without_flush_now)).max(figure(&healthy))
    };
    let gc_scans = |run: &Hour| run.scans - run.advancer_scans();
    let sweeps = SWEEPS * regions as u64;
    let added_lag = |run: &Hour| whole_seconds(run.worst_lag.saturating_sub(healthy.worst_lag));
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
            worst(&Hour::scans_without_orphan),
            0,
        ),
        Target::at_most(
            "Its scans of any one region",
            worst(&Hour::most_scans_of_a_region),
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
            added_lag(&without_flush_now),
            // One period to show that the lock has gone, and one to confirm that.
            (LAG_ALLOWANCE + FLUSH_PERIOD * 2).as_secs(),
        ),
    ])
}

/// Rounds up, so that rounding never meets a target.
fn whole_seconds(duration: Duration) -> u64 {
    duration.as_secs_f64().ceil() as u64
}
