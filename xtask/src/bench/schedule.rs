//! Which client runs next.
//!
//! The clients take turns, so that a change in the machine's speed hits all alike. Slow peers
//! take most of the time, so no run is spent that could not change a figure.

use clap::ValueEnum;

use super::results::{Client, Ending, GO_DEFAULT, Results, Sweep};
use super::workload::Workload;

/// From fewer workers than the stores can serve to several times as many.
const GO_TRIALS: [u32; 5] = [64, 128, 256, 512, 1024];
/// A peer whose run takes longer than this gets the smaller number of runs.
const SLOW_SECONDS: f64 = 10.0;
/// The targets are judged against the best peer, so one outlier must not decide its median.
const LEAST_BEST_PEER_RUNS: usize = 3;

#[derive(Clone, Copy)]
pub struct Schedule {
    pub runs: usize,
    pub slow_runs: usize,
    pub has_peers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Trial(Client),
    Run(Client),
    /// A run of `Workload::Clean`, to compare the next run with.
    Baseline(Client),
}

impl Schedule {
    /// Returns nothing once `sweep` holds all that `workload` needs.
    pub fn next(self, workload: Workload, sweep: &Sweep) -> Option<Step> {
        let mut clients = vec![Client::TUNED, Client::DEFAULT];
        if workload.has_peers() {
            clients.splice(..0, [Client::StretchedFloor, Client::Floor]);
        }
        if workload.has_peers() && self.has_peers {
            let settings = GO_TRIALS.into_iter().map(|trial| trial.min(workload.go_workers()));
            let mut trials = settings.filter(|&setting| setting > GO_DEFAULT).map(Client::Go);
            let untried = trials.find(|&trial| sweep.trials.iter().all(|run| run.client != trial));
            if let Some(trial) = untried {
                return Some(Step::Trial(trial));
            }
            // A setting that goes wrong in a later run gives way to the runner-up. Otherwise the
            // comparison would fall to the default, which flatters locktide.
            let sound = sweep.trials.iter().filter(|trial| {
                let series = sweep.series(trial.client);
                !trial.ending.is_wrong() && !series.is_some_and(|runs| runs.ending().is_wrong())
            });
            let best = sound.min_by(|a, b| a.seconds.total_cmp(&b.seconds));
            clients.extend(best.map(|run| run.client));
            clients.extend([Client::Go(GO_DEFAULT), Client::Rust]);
        }
        let done = |client| sweep.series(client).map_or(0, |series| series.runs.len());
        let due = clients.into_iter().filter(|&client| done(client) < self.wanted(client, sweep));
        let client = due.min_by_key(|&client| done(client))?;
        let lacks_baseline = client == Client::TUNED
            && workload.has_baseline()
            && sweep.baselines.len() <= done(client);
        Some(if lacks_baseline { Step::Baseline(client) } else { Step::Run(client) })
    }

    /// The workloads for which `results` lack a run.
    pub fn unfinished(self, results: &Results) -> impl Iterator<Item = Workload> {
        Workload::value_variants().iter().copied().filter(move |&workload| {
            results.sweeps.get(&workload).is_none_or(|sweep| self.next(workload, sweep).is_some())
        })
    }

    fn wanted(self, client: Client, sweep: &Sweep) -> usize {
        let Some(series) = sweep.series(client) else { return self.runs };
        let is_best = sweep.best_peer().is_some_and(|best| best.client == client);
        let is_slow = client.is_peer() && series.runs[0].seconds > SLOW_SECONDS;
        if *series.ending() != Ending::Right || (client == Client::Rust && !is_best) {
            1
        } else if is_slow {
            let least = if is_best { LEAST_BEST_PEER_RUNS } else { 1 };
            self.slow_runs.max(least).min(self.runs)
        } else {
            self.runs
        }
    }
}
