//! Everything that was measured. The tables, the chart and the verdicts are drawn from this alone.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::workload::Workload;

#[derive(Default, Deserialize, Serialize)]
pub struct Results {
    pub machine: String,
    pub sweeps: BTreeMap<Workload, Sweep>,
    pub sweep_fingerprint: Option<Fingerprint>,
    pub backup: Option<Backup>,
    pub backup_fingerprint: Option<Fingerprint>,
}

/// The runs of one workload.
#[derive(Default, Deserialize, Serialize)]
pub struct Sweep {
    pub runs: Vec<Run>,
    /// The runs that chose client-go's concurrency. They enter no median.
    pub trials: Vec<Run>,
    /// Runs on 100,000 clean regions, one just before each tuned run, for a target on scaling.
    pub baselines: Vec<Run>,
    pub is_complete: bool,
}

/// The output of the log-backup benchmark.
#[derive(Deserialize, Serialize)]
pub struct Backup {
    pub markdown: String,
    pub met_targets: bool,
}

/// A client, with its concurrency where it has such a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Client {
    Floor,
    /// The floor, on a mock whose latencies are `STRETCH` times as long. Its time over `STRETCH`
    /// is what the floor would take if it and the mock both ran that many times as fast.
    StretchedFloor,
    Locktide(u32),
    Go(u32),
    Rust,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Run {
    pub client: Client,
    pub ending: Ending,
    pub seconds: f64,
    /// The floor has neither, since most of what it uses goes into its script.
    pub cpu_seconds: Option<f64>,
    pub peak_mib: Option<f64>,
    pub mock_cpu_seconds: f64,
    /// What the rest of the machine used meanwhile.
    pub other_cpu_seconds: Option<f64>,
    pub requests: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Ending {
    Right,
    /// It was still at work at the time limit, so its figures are lower bounds.
    Stopped,
    Wrong(String),
}

/// One client's runs of one workload. There is at least one.
pub struct Series<'a> {
    pub client: Client,
    pub runs: Vec<&'a Run>,
}

impl Results {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
        read().with_context(|| format!("cannot read the results in {}", path.display()))
    }

    /// Replaces the file in one step, so that an interruption leaves the earlier results.
    pub fn save(&self, path: &Path) -> Result<()> {
        let draft = path.with_extension("draft");
        fs::write(&draft, serde_json::to_vec_pretty(self)?)?;
        Ok(fs::rename(draft, path)?)
    }
}

impl Client {
    /// The concurrency at which the targets are judged: all that a mock store serves at once.
    pub const TUNED: Self = Self::Locktide(STORE_WORKERS);
    pub const DEFAULT: Self = Self::Locktide(16);

    pub fn is_floor(self) -> bool {
        matches!(self, Self::Floor | Self::StretchedFloor)
    }

    pub fn is_peer(self) -> bool {
        matches!(self, Self::Go(_) | Self::Rust)
    }
}

/// How many requests a store of `locktide mock` serves at once.
pub const STORE_WORKERS: u32 = 64;
pub const STRETCH: u32 = 4;
/// The concurrency of client-go's `GC` when it is given none.
pub const GO_DEFAULT: u32 = 8;

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Floor => write!(f, "floor"),
            Self::StretchedFloor => write!(f, "floor, {STRETCH}× latency"),
            Self::DEFAULT => write!(f, "locktide, default"),
            Self::Locktide(concurrency) => write!(f, "locktide at {concurrency}"),
            Self::Go(GO_DEFAULT) => write!(f, "client-go, default"),
            Self::Go(concurrency) => write!(f, "client-go at {concurrency}"),
            Self::Rust => write!(f, "tikv-client"),
        }
    }
}

impl Ending {
    pub fn is_wrong(&self) -> bool {
        matches!(self, Self::Wrong(_))
    }
}

impl Sweep {
    pub fn series(&self, client: Client) -> Option<Series<'_>> {
        let runs: Vec<_> = self.runs.iter().filter(|run| run.client == client).collect();
        (!runs.is_empty()).then_some(Series { client, runs })
    }

    pub fn baseline(&self) -> Option<Series<'_>> {
        let client = self.baselines.first()?.client;
        Some(Series { client, runs: self.baselines.iter().collect() })
    }

    /// Every client that has run, in the order of their first runs.
    pub fn all_series(&self) -> Vec<Series<'_>> {
        let mut all: Vec<Series<'_>> = Vec::new();
        for run in &self.runs {
            if all.iter().all(|series| series.client != run.client) {
                all.extend(self.series(run.client));
            }
        }
        all
    }

    /// The fastest peer that did nothing wrong.
    pub fn best_peer(&self) -> Option<Series<'_>> {
        let peers = self.all_series().into_iter().filter(|series| series.client.is_peer());
        let sound = peers.filter(|series| !series.ending().is_wrong());
        sound.min_by(|a, b| a.seconds().total_cmp(&b.seconds()))
    }
}

impl Series<'_> {
    /// One wrong run makes the series wrong, and one stopped run makes it a bound.
    pub fn ending(&self) -> &Ending {
        let endings = || self.runs.iter().map(|run| &run.ending);
        let wrong = endings().find(|ending| ending.is_wrong());
        wrong.or(endings().find(|ending| **ending == Ending::Stopped)).unwrap_or(&Ending::Right)
    }

    pub fn seconds(&self) -> f64 {
        self.median(|run| Some(run.seconds)).expect("a series has a run")
    }

    pub fn median(&self, figure: impl Fn(&Run) -> Option<f64>) -> Option<f64> {
        let sorted = self.sorted(figure);
        Some((sorted.get(sorted.len() / 2)? + sorted[(sorted.len() - 1) / 2]) / 2.0)
    }

    /// The least and the greatest.
    pub fn spread(&self, figure: impl Fn(&Run) -> Option<f64>) -> Option<(f64, f64)> {
        let sorted = self.sorted(figure);
        Some((*sorted.first()?, *sorted.last()?))
    }

    fn sorted(&self, figure: impl Fn(&Run) -> Option<f64>) -> Vec<f64> {
        let mut figures: Vec<_> = self.runs.iter().filter_map(|run| figure(run)).collect();
        figures.sort_by(f64::total_cmp);
        figures
    }
}

impl Run {
    pub fn count(&self, rpc: &str) -> u64 {
        self.requests.get(rpc).copied().unwrap_or(0)
    }
}
