//! An operator lists the locks and plans a round. That must change nothing, and tell the truth.

use std::collections::BTreeMap;
use std::time::Duration;

use gcutil::Timestamp;
use gcworker::{Backend, Config, Worker};
use lockresolver::{Census, Filter, Inspector, Outcome, Resolver};
use locktide_client::Client;
use mockstore::{Cluster, Rpc};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::coverage::Milestone;
use super::ledger::TxnState;
use super::process::Process;
use super::world::World;

/// How many locks each transaction holds, by its start.
type Counts = BTreeMap<Timestamp, u64>;

/// Looks while every process is frozen, so that each request seen is the operator's.
pub(super) async fn inspect(world: &Mutex<World>) -> anyhow::Result<()> {
    let cluster = world.lock().cluster.clone();
    world.lock().processes.iter().for_each(Process::freeze);
    // What was already past a frozen machine's switch arrives meanwhile.
    sleep(Duration::from_millis(1)).await;
    world.lock().is_inspecting = true;

    let config = locktide_client::Config::new(cluster.pd_addresses());
    let client = Client::connect_with(config, cluster.connector()).await?;
    let before = count_locks(&cluster);
    let census = Inspector::new(client.clone()).census(&Filter::default()).await?;
    let after = count_locks(&cluster);
    let backend = Backend::new(client.clone(), Resolver::new(client));
    Worker::new(backend, Config::new(Config::MIN_RETENTION))?.plan().await?;

    let mut world = world.lock();
    world.is_inspecting = false;
    world.processes.iter().for_each(Process::thaw);
    let listed = census.transactions.iter().map(|txn| (txn.start_ts, txn.locks)).collect();
    world.require(check_listing(&listed, &before, &after));
    check_forecasts(&mut world, &census);
    Ok(())
}

pub(super) fn check_request(rpc: Rpc) -> Result<(), String> {
    match rpc {
        Rpc::BatchCommands
        | Rpc::ScanLock
        | Rpc::BatchGet
        | Rpc::MvccGetByKey
        | Rpc::HealthCheck
        | Rpc::Tso
        | Rpc::GetMembers
        | Rpc::GetStore
        | Rpc::GetAllStores
        | Rpc::GetRegion
        | Rpc::ScanRegions
        | Rpc::GetGcSafePoint
        | Rpc::GetGcState
        | Rpc::GetAllKeyspacesGcStates
        | Rpc::GetAllKeyspaces
        | Rpc::EtcdRange => Ok(()),
        _ => Err(format!("looking sent {rpc}, which is not known to leave the cluster alone")),
    }
}

fn count_locks(cluster: &Cluster) -> Counts {
    let mut counts = Counts::new();
    cluster.locks().iter().for_each(|lock| *counts.entry(lock.start_ts).or_default() += 1);
    counts
}

/// No lock is added during a listing, but a delayed request may still land and remove some.
fn check_listing(listed: &Counts, before: &Counts, after: &Counts) -> Result<(), String> {
    for start_ts in listed.keys().chain(after.keys()) {
        let [listed, most, least] = [listed, before, after].map(|c| *c.get(start_ts).unwrap_or(&0));
        if !(least..=most).contains(&listed) {
            return Err(format!("{start_ts} is listed with {listed} locks, not {least} to {most}"));
        }
    }
    Ok(())
}

/// With the clients gone, a forced transaction commits exactly if its client was told so.
fn check_forecasts(world: &mut World, census: &Census) {
    for txn in &census.transactions {
        let Some(forecast) = txn.forced_outcome else { continue };
        let truth = match world.ledger.find(txn.start_ts).map(|entry| entry.state) {
            Some(TxnState::Committed(commit_ts)) => Outcome::Committed(commit_ts),
            _ => Outcome::RolledBack,
        };
        world.coverage.note(Milestone::ForecastChecked);
        if forecast != truth {
            world.fail(format!("{} is listed as {forecast:?}, but is {truth:?}", txn.start_ts));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_may_miss_only_the_locks_that_went_during_it() {
        let counts = |txns: &[(u64, u64)]| -> Counts {
            txns.iter().map(|&(start_ts, locks)| (Timestamp::new(start_ts), locks)).collect()
        };
        let (before, after) = (counts(&[(1, 2), (2, 1)]), counts(&[(1, 2)]));
        let is_true = |listed: &[_]| check_listing(&counts(listed), &before, &after).is_ok();

        assert!(is_true(&[(1, 2)]) && is_true(&[(1, 2), (2, 1)]));
        assert!(!is_true(&[]) && !is_true(&[(1, 1)]) && !is_true(&[(1, 2), (3, 1)]));
    }
}
