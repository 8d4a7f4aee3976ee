//! The workloads of a GC round, and the most that each may cost.

use std::path::Path;

use anyhow::{Context, Result};

use super::MEMORY_LIMIT_MIB;
use super::round::{Round, Workload};

/// The requests that settle locks. All others go to PD and etcd, or open a stream.
const STORE_RPCS: [&str; 5] =
    ["ScanLock", "CheckTxnStatus", "CheckSecondaryLocks", "ResolveLock", "PessimisticRollback"];
/// Ten times the regions may take this much CPU time, in percent. The rest is room for noise.
const GROWTH_PERCENT: u64 = 1200;

/// Prints the tables as Markdown, and tells whether every target is met.
pub fn run(locktide: &Path, divisor: u64) -> Result<bool> {
    let workload = |regions: u64, shape, transactions, locks_each| Workload {
        regions: regions / divisor,
        shape,
        transactions,
        locks_each,
    };
    let workloads = [
        workload(100_000, "", 0, 0),
        workload(1_000_000, "", 0, 0),
        workload(1_000, "mixed", 20_000 / divisor, 5),
        workload(25_000, "mixed", 20_000 / divisor, 5),
        workload(1_000, "pessimistic", 2_000 / divisor, 50),
        workload(200, "committed", 1, 1_000_000 / divisor),
    ];

    println!("One GC round on `locktide mock`, with 3 stores:\n");
    let kinds = STORE_RPCS.join(" | ");
    println!("| Regions | Crashed transactions | {kinds} | Other requests | Peak MiB |");
    println!("|---:|---|{}", "---:|".repeat(STORE_RPCS.len() + 2));
    let mut rounds = Vec::new();
    for workload in workloads {
        let (regions, crashed) = (workload.regions, describe(workload));
        let round = Round::run(locktide, workload).with_context(|| {
            format!("on {regions} regions, with crashed transactions: {crashed}")
        })?;
        let counts = STORE_RPCS.map(|rpc| round.count(rpc));
        let others = round.requests.values().sum::<u64>() - counts.iter().sum::<u64>();
        let (counts, mib) =
            (counts.map(|count| count.to_string()).join(" | "), round.usage.peak_mib);
        println!("| {regions} | {crashed} | {counts} | {others} | {mib} |");
        rounds.push((workload, round));
    }

    Ok(super::print_targets(&targets(&rounds)))
}

fn describe(Workload { shape, transactions, locks_each, .. }: Workload) -> String {
    match transactions {
        0 => "none".to_owned(),
        _ => format!("{transactions} of {locks_each} locks, {shape}"),
    }
}

/// Each figure's name, its limit and its value. The two clean clusters come first in `rounds`.
fn targets(rounds: &[(Workload, Round)]) -> [(&'static str, u64, u64); 5] {
    let excess = |rpc, due: fn(&Workload) -> Option<u64>| -> u64 {
        let excess = |(load, round): &(_, Round)| Some(round.count(rpc).saturating_sub(due(load)?));
        rounds.iter().filter_map(excess).sum()
    };
    // The one huge transaction has more than a page of locks in each region.
    let scans = excess("ScanLock", |load| (load.shape != "committed").then_some(load.regions));
    // A primary that is still locked is asked again once its key has been read, or a store could
    // crash. A quarter of the mixed transactions are two-phase ones in that state.
    let checks = excess("CheckTxnStatus", |load| {
        Some(load.transactions + if load.shape == "mixed" { load.transactions / 4 } else { 0 })
    });
    let resolves =
        excess("ResolveLock", |load| Some(load.regions.min(load.transactions * load.locks_each)));
    let [small, large] = [0, 1].map(|index| &rounds[index].1.usage);
    let growth = (100.0 * large.cpu_seconds / small.cpu_seconds).ceil() as u64;
    [
        ("ScanLock calls beyond one per region whose locks fit a page", 0, scans),
        ("CheckTxnStatus calls beyond one per transaction, or two per abandoned one", 0, checks),
        ("ResolveLock calls beyond one per region, or on a clean cluster", 0, resolves),
        ("MiB of memory on clean regions", MEMORY_LIMIT_MIB, small.peak_mib.max(large.peak_mib)),
        ("CPU time on ten times the regions, in %", GROWTH_PERCENT, growth),
    ]
}
