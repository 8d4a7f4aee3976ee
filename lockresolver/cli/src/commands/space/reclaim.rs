//! `locktide reclaim`: one run, or its plan.

use std::fmt::{self, Display};
use std::time::Duration;

use anyhow::bail;
use locktide_ops::reclaim::{
    Config, Ending, Error, Phase, Reclaimer, Report, Setback, StoreReport, Target,
};
use serde::Serialize;

use super::SampleFlag;
use crate::connection::Connection;
use crate::exit::{Exit, Refused};
use crate::output::{Age, Count, Grouped, KeyFlags, Output, Progress, Size, Table};
use crate::parse;
use crate::prefix::PrefixFlags;
use crate::signal::Shutdown;

const EXAMPLES: &str = "\
Examples:
  locktide reclaim --pd 10.0.0.1:2379 --dry-run
  locktide reclaim --pd 10.0.0.1:2379 --time-limit 1h

Only what GC has already given up can go, so this is safe beside TiDB. It works on one store at a
time, and rests after each compaction. Stop it at any time: the next run finds what is left.";

const RANGES_IN_TEXT: usize = 10;

/// Give the space back: compact the ranges that are mostly garbage, on every replica
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Compact a range once this share of it can go
    #[arg(long, value_name = "SHARE", default_value = "50%", value_parser = parse::share)]
    threshold: f64,

    /// Start no further range after this long [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = parse::positive_duration)]
    time_limit: Option<Duration>,

    #[command(flatten)]
    sample: SampleFlag,

    #[command(flatten)]
    keys: KeyFlags,

    #[command(flatten)]
    prefix: PrefixFlags,

    #[command(flatten)]
    connection: Connection,
}

/// The totals are over all replicas.
#[derive(Debug, Serialize)]
struct Summary {
    dry_run: bool,
    planned_rewrite_bytes: u64,
    planned_gain_bytes: u64,
    reclaimed_versions: u64,
    reclaimed_bytes: u64,
    #[serde(flatten)]
    report: Report,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Exit> {
    args.keys.apply();
    let mut config = Config::default();
    (config.range, config.sample_versions) = (args.prefix.range(), args.sample.versions());
    (config.threshold, config.time_limit) = (args.threshold, args.time_limit);
    let reclaimer = args.connection.connect().await?.reclaimer(config)?;
    let report = match show_progress(&reclaimer, args.dry_run).await? {
        Err(error @ Error::NoSafePoint) => {
            bail!(Refused(format!("{error}; see `locktide gc --help`")))
        }
        ending => ending?,
    };
    let targets = || report.stores.iter().flat_map(|store| &store.targets);
    let summary = Summary {
        dry_run: args.dry_run,
        planned_rewrite_bytes: targets().map(Target::rewrite_bytes).fold(0, u64::saturating_add),
        planned_gain_bytes: targets().map(Target::gain_bytes).fold(0, u64::saturating_add),
        reclaimed_versions: report.reclaimed_versions(),
        reclaimed_bytes: report.reclaimed_bytes(),
        report,
    };
    output.print(&summary)?;
    Ok(exit_for(&summary.report))
}

async fn show_progress(
    reclaimer: &Reclaimer,
    dry_run: bool,
) -> anyhow::Result<Result<Report, Error>> {
    let progress = Progress::start("listing the regions");
    let mut shown = Phase::Idle;
    let update = || match std::mem::replace(&mut shown, reclaimer.phase()) {
        before if before == shown => {}
        _ => match shown {
            Phase::Surveying(store) => progress.stage(format!("measuring store {store}")),
            Phase::Waiting(store) => progress.stage(format!("store {store} learns the safe point")),
            Phase::Compacting { store, done, total, .. } => {
                progress.say(format!("compacting store {store}"));
                progress.set(done as u64, total as u64);
            }
            _ => {}
        },
    };
    if dry_run {
        return Ok(progress.follow(reclaimer.plan(), update).await);
    }
    let mut shutdown = Shutdown::listen()?;
    let stop = async move {
        shutdown.requested().await;
    };
    Ok(progress.follow(reclaimer.run_once(stop), update).await)
}

fn exit_for(report: &Report) -> Exit {
    let setbacks = || report.stores.iter().filter_map(|store| store.setback.as_ref());
    let is_failure =
        |setback: &Setback| matches!(setback, Setback::Failed(_) | Setback::NothingDropped);
    if report.ending == Ending::Stopped || setbacks().any(is_failure) {
        return Exit::Failed;
    }
    setbacks().next().map_or(Exit::Done, |_| Exit::Blocked)
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { stores, ending, .. } = &self.report;
        let planned: usize = stores.iter().map(|store| store.targets.len()).sum();
        let compacted: usize = stores.iter().map(|store| store.compacted).sum();
        let (gain, rewrite) = (Size(self.planned_gain_bytes), Size(self.planned_rewrite_bytes));
        match (self.dry_run, compacted) {
            (true, _) if planned > 0 => writeln!(
                f,
                "Dry run. Reclaim would rewrite at least {rewrite} to gain about {gain}, on all replicas."
            )?,
            _ if stores.iter().all(|store| store.setback.is_some() && store.before.is_none()) => {
                writeln!(f, "No store could be measured.")?;
            }
            (true, _) => writeln!(
                f,
                "Dry run. No range has enough garbage that can go now; see --threshold."
            )?,
            // The records of some may have been compacted all the same.
            (false, 0) if planned > 0 => writeln!(f, "No range was finished.")?,
            (false, 0) if exit_for(&self.report) != Exit::Done || *ending != Ending::Finished => {
                writeln!(f, "Nothing was reclaimed.")?;
            }
            (false, 0) => {
                writeln!(f, "Nothing to reclaim. `locktide space` shows what is kept, and why.")?
            }
            (false, _) if *ending == Ending::Stopped => {
                writeln!(f, "Compacted {}.", Count(compacted as u64, "range"))?
            }
            (false, _) => writeln!(
                f,
                "Reclaimed {} and {} on all replicas, in {}.",
                Size(self.reclaimed_bytes),
                Count(self.reclaimed_versions, "version"),
                Age(self.report.took),
            )?,
        }
        let mut table = Table::new(["STORE", "RANGES", "VERSIONS", "SIZE"]);
        stores.iter().for_each(|store| store_row(&mut table, store, self.dry_run));
        write!(f, "\n{table}")?;
        if let Some(store) = stores.iter().find(|store| self.dry_run && !store.targets.is_empty()) {
            write!(f, "\n{}", plan_of(store))?;
        }
        self.write_notes(f)
    }
}

impl Summary {
    fn write_notes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for StoreReport { store, setback, unchanged, .. } in &self.report.stores {
            match (setback, *unchanged as u64) {
                (Some(setback), _) => writeln!(f, "Left     store {store}: {setback}")?,
                (None, 0) => {}
                (None, ranges) => writeln!(
                    f,
                    "Note     {} on store {store} gained nothing",
                    Count(ranges, "range")
                )?,
            }
        }
        if let Some(cause) = &self.report.sample_stopped_by {
            writeln!(f, "Unseen   what is still in memtables, since {cause}")?;
        } else if self
            .report
            .stores
            .iter()
            .filter_map(|it| it.before.as_ref())
            .any(|it| !it.is_exact)
        {
            writeln!(
                f,
                "Unseen   what lies beyond the sample; each run starts it elsewhere, and \
                 --sample-versions widens it"
            )?;
        }
        match self.report.ending {
            Ending::OutOfTime => writeln!(f, "Stopped  at the time limit. Run it again to go on."),
            Ending::Stopped => writeln!(
                f,
                "Stopped  by a signal. A store finishes the compaction that it has begun. Run it again to go on."
            ),
            _ => Ok(()),
        }
    }
}

fn store_row(table: &mut Table<4>, it: &StoreReport, dry_run: bool) {
    let Some(before) = it.before else { return table.row([&it.store, &"-", &"-", &"-"]) };
    let total = it.targets.len();
    let ranges = if dry_run { total.to_string() } else { format!("{} of {total}", it.compacted) };
    let about = if before.is_exact { "" } else { "about " };
    let (versions, size) = (Grouped(before.counts.versions), Size(before.store_bytes));
    let (versions, size) = match it.after {
        Some(after) => (
            format!("{about}{versions} -> {}", Grouped(after.counts.versions)),
            format!("{size} -> {}", Size(after.store_bytes)),
        ),
        None => (format!("{about}{versions}"), size.to_string()),
    };
    table.row([&it.store, &ranges, &versions, &size]);
}

fn plan_of(store: &StoreReport) -> Table<4> {
    let ranges = format!("LARGEST GAINS ON STORE {}", store.store);
    let mut table = Table::new(["GAIN", "REWRITE", "CAN GO", &ranges]);
    for target in store.targets.iter().take(RANGES_IN_TEXT) {
        let (gain, rewrite) = (Size(target.gain_bytes()), Size(target.rewrite_bytes()));
        let entries = target.counts.collectable_versions.saturating_add(target.leftover_entries);
        table.row([&gain, &rewrite, &Grouped(entries), &target.range]);
    }
    table
}
