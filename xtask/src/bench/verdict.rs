//! Whether the results meet the targets. What was not measured is not met.

use super::results::{Client, Ending, GO_DEFAULT, Results, STRETCH, Series, Sweep};
use super::table::grouped;
use super::workload::{Target, Workload};

/// If the mock set the pace, a machine four times as fast would save the floor 75%. It also speeds
/// up the floor itself, so the figure bounds the mock's share from above.
const MOST_SAVED_PERCENT: f64 = 25.0;

pub struct Verdict {
    pub workload: Workload,
    pub target: String,
    pub measured: String,
    pub is_met: bool,
}

/// Judges every target of `workloads`.
pub fn judge(results: &Results, workloads: impl Iterator<Item = Workload>) -> Vec<Verdict> {
    let each =
        workloads.flat_map(|workload| workload.targets().iter().map(move |t| (workload, *t)));
    each.map(|(workload, target)| {
        let found = measure(results, workload, target);
        let (measured, is_met) = found.unwrap_or(("no valid measurement".to_owned(), false));
        Verdict { workload, target: describe(target), measured, is_met }
    })
    .collect()
}

fn describe(target: Target) -> String {
    match target {
        Target::TimesAsFastAsBestPeer(times) => format!("{times}× as fast as the best peer"),
        Target::ShareOfBestPeersCpu(share) => format!("at most {share} of its CPU time"),
        Target::TimesTheFloor(times) => format!("within {times}× the floor"),
        Target::TimesTheClean(times) => format!("within {times}× the time of 100,000"),
        Target::OneScanPerRegion => "one ScanLock per region".to_owned(),
        Target::OneCheckPerTransaction => "one status check per transaction".to_owned(),
        Target::PeakMib(mib) => format!("at most {mib} MiB"),
        Target::MockIsNoBottleneck => {
            format!("a machine {STRETCH}× as fast saves the floor at most {MOST_SAVED_PERCENT}%")
        }
    }
}

fn measure(results: &Results, workload: Workload, target: Target) -> Option<(String, bool)> {
    let sweep = results.sweeps.get(&workload).filter(|sweep| sweep.is_complete)?;
    // A wrong result at the default concurrency voids the tuned one too.
    let ours = right(sweep, Client::DEFAULT).and(right(sweep, Client::TUNED))?;
    let within = |other: Series<'_>, times| {
        let ratio = ours.seconds() / other.seconds();
        (format!("{ratio:.2}×"), ratio <= times)
    };
    let exactly = |rpc, due: u64| {
        let mut counts = ours.runs.iter().map(|run| run.count(rpc));
        let count = counts.find(|&count| count != due).unwrap_or(due);
        (format!("{} for {}", grouped(count), grouped(due)), count == due)
    };
    Some(match target {
        Target::TimesAsFastAsBestPeer(times) => {
            let peer = sweep.best_peer()?;
            let ratio = peer.seconds() / ours.seconds();
            let bound = if *peer.ending() == Ending::Stopped { "over " } else { "" };
            (format!("{bound}{ratio:.1}× ({})", name_peer(workload, peer.client)), ratio >= times)
        }
        Target::ShareOfBestPeersCpu(share) => {
            let cpu = |series: &Series<'_>| series.median(|run| run.cpu_seconds);
            let peer = sweep.best_peer()?;
            let ratio = cpu(&ours)? / cpu(&peer)?;
            let bound = if *peer.ending() == Ending::Stopped { "under " } else { "" };
            (format!("{bound}{ratio:.2}"), ratio <= share)
        }
        Target::TimesTheFloor(times) => within(right(sweep, Client::Floor)?, times),
        Target::TimesTheClean(times) => within(sweep.baseline().filter(is_right)?, times),
        // A right run has scanned every region, so the total shows whether it scanned one twice.
        Target::OneScanPerRegion => exactly("ScanLock", workload.regions().into()),
        Target::OneCheckPerTransaction => exactly("CheckTxnStatus", workload.transactions()),
        Target::PeakMib(mib) => {
            let (_, peak) = ours.spread(|run| run.peak_mib)?;
            (format!("{peak:.0} MiB"), peak <= mib)
        }
        Target::MockIsNoBottleneck => {
            let faster = right(sweep, Client::StretchedFloor)?.seconds() / f64::from(STRETCH);
            let saved = 100.0 * (1.0 - faster / right(sweep, Client::Floor)?.seconds());
            (format!("{saved:.0}%"), saved <= MOST_SAVED_PERCENT)
        }
    })
}

fn right(sweep: &Sweep, client: Client) -> Option<Series<'_>> {
    sweep.series(client).filter(is_right)
}

fn is_right(series: &Series<'_>) -> bool {
    *series.ending() == Ending::Right
}

/// A ratio against client-go says less where the cluster is too small for its workers.
fn name_peer(workload: Workload, peer: Client) -> String {
    match (peer, workload.go_workers()) {
        (Client::Go(_), most) if most <= GO_DEFAULT => {
            format!("client-go, which can use only {most} workers here")
        }
        _ => peer.to_string(),
    }
}
