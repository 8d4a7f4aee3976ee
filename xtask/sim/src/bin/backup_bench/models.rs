//! Our own models of TiDB's two strategies. They are not TiDB's code, and serve only as baselines.
//!
//! Both collect checkpoints by subscription and store the lowest every 12 s. Where TiDB is slower
//! than this, as when it polls, the models leave that out.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;
use futures::{StreamExt, try_join};
use gcutil::backup::{Flushed, RegionCheckpoints};
use gcutil::{Clock, Key, KeyRange, Policy, RangeSet, StoreId, SweepOptions, Sweeper};
use lockresolver::Resolver;
use locktide_client::Client;
use mockstore::Cluster;
use parking_lot::Mutex;
use tokio::time::{Instant, interval};

use crate::hour::TASK;

const TICK: Duration = Duration::from_secs(12);
const MINUTE: Duration = Duration::from_secs(60);
const STUCK_FOR: Duration = Duration::from_secs(3 * 60);

/// The checkpoint of each region. The benchmark's regions never split or merge.
type Table = Mutex<BTreeMap<Key, Flushed>>;

/// Model A: the GC worker scans the whole key space each minute, and the advancer never.
pub async fn sweep_each_minute(cluster: &Cluster, client: &Client) -> Result<Infallible> {
    Ok(try_join!(keep_sweeping(client), advance(cluster, client, None))?.0)
}

async fn keep_sweeping(client: &Client) -> Result<Infallible> {
    let mut minutes = interval(MINUTE);
    loop {
        minutes.tick().await;
        resolve(client, KeyRange::all().into()).await?;
    }
}

/// Model B's advancer: once the same range has been slowest for three minutes, it resolves every
/// range that is three minutes behind. That is more than TiDB takes on at once.
pub async fn resolve_when_stuck(cluster: &Cluster, client: &Client) -> Result<Infallible> {
    advance(cluster, client, Some(STUCK_FOR)).await
}

async fn advance(
    cluster: &Cluster,
    client: &Client,
    patience: Option<Duration>,
) -> Result<Infallible> {
    let table = Table::default();
    let streams = cluster.stores().into_iter().map(|store| subscribe(client, store, &table));
    Ok(try_join!(tick(cluster, client, &table, patience), try_join_all(streams))?.0)
}

async fn subscribe(client: &Client, store: u64, table: &Table) -> Result<Infallible> {
    let mut stream = client.subscribe(StoreId(store)).await?;
    while let Some(entries) = stream.next().await {
        table.lock().extend(entries?.into_iter().map(|entry| (entry.range.start().clone(), entry)));
    }
    bail!("store {store} closed its subscription")
}

async fn tick(
    cluster: &Cluster,
    client: &Client,
    table: &Table,
    patience: Option<Duration>,
) -> Result<Infallible> {
    let mut ticks = interval(TICK);
    let (mut last, mut since) = (None, Instant::now());
    loop {
        ticks.tick().await;
        let slowest = table.lock().values().min_by_key(|entry| entry.checkpoint).cloned();
        let Some(slowest) = slowest.filter(|_| table.lock().len() == cluster.region_count()) else {
            continue;
        };
        let checkpoint = slowest.checkpoint;
        cluster.etcd().set_backup_checkpoint(TASK, checkpoint);
        if last.as_ref() != Some(&slowest) {
            (last, since) = (Some(slowest), Instant::now());
        } else if patience.is_some_and(|patience| since.elapsed() > patience) {
            let stuck_before = cluster.now().saturating_sub(STUCK_FOR);
            let is_stuck = |entry: &&Flushed| entry.checkpoint < stuck_before;
            let ranges = table.lock().values().filter(is_stuck).map(|e| e.range.clone()).collect();
            resolve(client, ranges).await?;
            since = Instant::now();
        }
    }
}

/// Settles every expired transaction in `ranges`, however young.
async fn resolve(client: &Client, ranges: RangeSet) -> Result<()> {
    let resolver = Arc::new(Resolver::new(client.clone()));
    let sweeper = Sweeper::new(resolver, Arc::new(client.clone()), SweepOptions::default());
    let now = client.now().await?;
    let sweep = sweeper.sweep(ranges, Policy::expired(now, now)).await;
    ensure!(sweep.is_complete(), "a model's sweep failed: {:?}", sweep.failures);
    Ok(())
}
