//! The time of a GC round, with the clients taking turns on one cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use gcutil::{Key, KeyRange};

use super::Args;
use super::contender::{Contender, GO_DEFAULT, Programs};
use crate::cluster::{Cluster, Kind, Setting, Shape};
use crate::wait::beside;
use crate::wire::Wire;
use crate::wire::txn::{Txn, USUAL_TTL};

const PREFIX: &str = "bench/";

/// How many regions client-go hands to one worker, which caps the workers that it can use.
const GO_REGIONS_PER_TASK: u32 = 128;

/// After many splits at once, a new region can lack a leader for long.
const SPLITS_AT_ONCE: usize = 50;

/// Prints the table, and tells whether locktide was ahead of client-go on both workloads.
pub async fn run(args: &Args, kind: &Kind, programs: &Programs) -> Result<bool> {
    // The floor retries nothing, so no leader may move under it.
    let pd_settings = vec![Setting::new("schedule.leader-schedule-limit", 0)];
    let shape = Shape { stores: args.stores.get(), pd_settings, ..Shape::default() };
    let cluster = Cluster::start(kind, &shape).await?;
    let outcome = beside(cluster.watch(), measure(args, &cluster, programs)).await;
    outcome.map_err(|error| cluster.keep_logs(error))
}

async fn measure(args: &Args, cluster: &Cluster, programs: &Programs) -> Result<bool> {
    spread_regions(args, cluster).await?;
    let regions = cluster.wire.regions().await?.len();
    let workers = BTreeSet::from([4, GO_DEFAULT, (regions as u32).div_ceil(GO_REGIONS_PER_TASK)]);
    let mut contenders = vec![Contender::Locktide, Contender::Floor];
    contenders.extend(workers.into_iter().map(Contender::Go));

    let mut is_ahead = true;
    for transactions in [0, args.transactions.get()] {
        let mut times = vec![Vec::new(); contenders.len()];
        for run in 0..args.runs.get() {
            // Each goes first in turn, so that a store that slows with use favours none.
            for turn in (0..contenders.len()).map(|turn| (turn + run) % contenders.len()) {
                let contender = contenders[turn];
                let crashed = crash(&cluster.wire, args.regions, transactions).await?;
                let took = programs.collect(contender, cluster).await;
                let took = took.with_context(|| contender.to_string())?;
                check(&cluster.wire, crashed).await.with_context(|| contender.to_string())?;
                eprintln!("{transactions} crashed transactions, {contender}: {took:.2?}");
                times[turn].push(took);
            }
        }
        println!(
            "Stores: {}. Regions: {regions}. Crashed transactions: {transactions}.\n",
            args.stores
        );
        is_ahead &= report(&contenders, times);
    }
    Ok(is_ahead)
}

async fn spread_regions(args: &Args, cluster: &Cluster) -> Result<()> {
    let bounds = Vec::from_iter((0..args.regions).map(|n| Key::from(format!("{PREFIX}{n:05}/"))));
    for bounds in bounds.chunks(SPLITS_AT_ONCE) {
        // New regions are led where their parent is, so moving that spreads them.
        if args.stores.get() > 1 {
            cluster.move_leader(&bounds[0]).await?;
        }
        cluster.wire.split(bounds).await?;
        cluster.replicated(args.stores.get()).await?;
    }
    // This also warms the stores up.
    check(&cluster.wire, Vec::new()).await
}

/// Leaves transactions of three keys in random regions. Every other one has committed its primary.
async fn crash(wire: &Wire, regions: u32, transactions: usize) -> Result<Vec<Crashed>> {
    let one = async |number: usize| {
        let start_ts = wire.now().await?;
        let mut random = fastrand::Rng::with_seed(number as u64);
        let keys =
            [0, 1, 2].map(|n| format!("{PREFIX}{:05}/{start_ts}/{n}", random.u32(..regions)));
        let txn = Txn::begin_at(wire, keys, start_ts);
        txn.prewrite(USUAL_TTL).await?;
        let commit_ts = number.is_multiple_of(2).then_some(wire.now().await?);
        if let Some(commit_ts) = commit_ts {
            txn.commit_primary(commit_ts).await?;
        }
        Ok(Crashed { txn, is_committed: commit_ts.is_some() })
    };
    stream::iter(0..transactions).map(one).buffer_unordered(64).try_collect().await
}

struct Crashed {
    txn: Txn,
    is_committed: bool,
}

async fn check(wire: &Wire, crashed: Vec<Crashed>) -> Result<()> {
    let present = BTreeSet::from_iter(wire.keys(&KeyRange::prefix(PREFIX), 1 << 20).await?);
    for Crashed { txn, is_committed } in crashed {
        let is_right = txn.keys.iter().all(|key| present.contains(key) == is_committed);
        ensure!(is_right, "transaction {} ended wrongly", txn.start_ts);
    }
    Ok(())
}

fn report(contenders: &[Contender], mut times: Vec<Vec<Duration>>) -> bool {
    times.iter_mut().for_each(|times| times.sort());
    let median = |times: &Vec<Duration>| times[times.len() / 2].as_secs_f64();
    let ours = median(&times[0]);
    println!("| Client | Median, s | Least to greatest, s | Times locktide's |\n|---|---|---|---|");
    for (contender, times) in contenders.iter().zip(&times) {
        let [least, greatest] = [0, times.len() - 1].map(|n| times[n].as_secs_f64());
        let (median, ratio) = (median(times), median(times) / ours);
        println!("| {contender} | {median:.2} | {least:.2} to {greatest:.2} | {ratio:.2} |");
    }
    println!();
    let mut go = contenders.iter().zip(&times).filter(|(c, _)| matches!(c, Contender::Go(_)));
    go.all(|(_, times)| median(times) > ours)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locktide_must_beat_the_best_setting_of_client_go_and_need_not_beat_the_floor() {
        let contenders =
            [Contender::Locktide, Contender::Floor, Contender::Go(4), Contender::Go(8)];
        let times = |best_go| {
            let runs = |median| [9, median, 1].map(Duration::from_secs).to_vec();
            [4, 2, best_go, 8].map(runs).to_vec()
        };
        assert!(report(&contenders, times(5)));
        assert!(!report(&contenders, times(3)));
    }
}
