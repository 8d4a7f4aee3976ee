//! What to run, and the guards that keep a partial run from replacing a whole one.

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::results::Results;
use super::schedule::Schedule;
use super::workload::Workload;

const RUNS: NonZeroUsize = NonZeroUsize::new(5).unwrap();

/// Options of `cargo xtask bench`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Measure on a real cluster instead. The options after it are that mode's; try `--real --help`
    #[arg(long, num_args = 0.., allow_hyphen_values = true, value_name = "OPTION")]
    pub(crate) real: Option<Vec<OsString>>,
    /// Exit with status 1 if a target is missed
    #[arg(long)]
    pub(super) check: bool,
    /// Write the tables and the chart into docs/performance.md. The sweep must be whole
    #[arg(long)]
    pub(super) docs: bool,
    /// Run only this part
    #[arg(long)]
    part: Option<Part>,
    /// Sweep only these, and leave log backup out
    #[arg(long, value_delimiter = ',', conflicts_with = "part")]
    workload: Vec<Workload>,
    /// Runs of each client
    #[arg(long, value_name = "N", default_value_t = RUNS)]
    runs: NonZeroUsize,
    /// Runs of a peer that takes over 10 s. The best peer gets at least 3
    #[arg(long, value_name = "N", default_value = "3")]
    slow_runs: NonZeroUsize,
    /// When a run is stopped, and reported as a bound
    #[arg(long, value_name = "SECONDS", default_value = "120")]
    pub(super) limit: NonZeroU64,
    /// Run only locktide and the floor, which needs no Go. Targets against peers count as missed
    #[arg(long)]
    pub(super) no_peers: bool,
    /// Keep the saved results, and make only the runs that they lack. Refused if the programs,
    /// the limit or the machine have changed
    #[arg(long)]
    pub(super) resume: bool,
    /// Where the results are saved after each run [default: target/bench.json; for less than
    /// everything, bench-sweep.json, bench-backup.json or bench-partial.json beside it]
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Part {
    Sweep,
    Backup,
}

impl Args {
    pub(super) fn workloads(&self) -> &[Workload] {
        match (self.part, &self.workload[..]) {
            (Some(Part::Backup), _) => &[],
            (_, []) => Workload::value_variants(),
            (_, chosen) => chosen,
        }
    }

    pub(super) fn has_backup(&self) -> bool {
        self.part != Some(Part::Sweep) && self.workload.is_empty()
    }

    pub(super) fn schedule(&self) -> Schedule {
        let (runs, slow_runs) = (self.runs.get(), self.slow_runs.get());
        Schedule { runs, slow_runs, has_peers: !self.no_peers }
    }

    pub(super) fn results_path(&self, target_directory: &Path) -> PathBuf {
        let name = match self.part {
            Some(Part::Backup) => "bench-backup.json",
            _ if !self.is_whole_sweep() => "bench-partial.json",
            Some(Part::Sweep) => "bench-sweep.json",
            None => "bench.json",
        };
        self.results.clone().unwrap_or_else(|| target_directory.join(name))
    }

    /// The results to add to. Fails if the run would replace a whole sweep with less, in the file
    /// at `path` or on the page.
    pub(super) fn starting_results(&self, path: &Path) -> Result<Results> {
        let results = if self.resume { Results::load(path)? } else { Results::default() };
        if !self.resume && !self.is_whole_sweep() {
            let is_whole = |saved: Results| {
                let schedule = Schedule { runs: RUNS.get(), slow_runs: 1, has_peers: true };
                schedule.unfinished(&saved).next().is_none()
            };
            ensure!(
                !Results::load(path).is_ok_and(is_whole),
                "{} holds a whole sweep; add --resume, or give --results another file",
                path.display()
            );
        }
        if self.docs && !self.workloads().is_empty() {
            ensure!(!self.no_peers, "--docs needs the peers' figures; leave out --no-peers");
            let mut unfinished = self.schedule().unfinished(&results);
            if let Some(lacking) = unfinished.find(|other| !self.workloads().contains(other)) {
                bail!(
                    "--docs would drop \"{}\" from the page; leave out --workload",
                    lacking.title()
                );
            }
        }
        Ok(results)
    }

    fn is_whole_sweep(&self) -> bool {
        let has_all = Workload::value_variants().iter().all(|one| self.workloads().contains(one));
        has_all && !self.no_peers && self.runs >= RUNS
    }
}
