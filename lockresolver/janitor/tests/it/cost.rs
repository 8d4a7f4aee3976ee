//! What the janitor asks of the stores.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mockstore::{Cluster, Debris, Fate, Node, Rpc};
use tokio::time::sleep;

use crate::rig::{MINUTE, Running, SECOND, connect, janitor_on, key_in};

/// Counts every call to a store from now on. The stream that carries batched ones is no call.
fn count_store_calls(cluster: &Cluster) -> Arc<AtomicU64> {
    let calls = Arc::new(AtomicU64::new(0));
    let counted = calls.clone();
    cluster.on_request(move |_, node, rpc| {
        let is_counted = matches!(node, Node::Store(_)) && rpc != Rpc::BatchCommands;
        counted.fetch_add(is_counted.into(), Ordering::Relaxed);
    });
    calls
}

#[tokio::test(start_paused = true)]
async fn a_busy_healthy_cluster_gets_one_call_per_store_and_tick() {
    let cluster = Cluster::builder().regions(50).build();
    let calls = count_store_calls(&cluster);
    let janitor = Running::on(&cluster).await;
    for turn in 0..300 {
        let mut txn = cluster.plant(Debris::Prewritten, [key_in(turn % 50, "a"), key_in(7, "b")]);
        sleep(SECOND * 2).await;
        txn.commit_all().unwrap();
    }
    assert_eq!(janitor.ticks(), 121);
    assert_eq!(calls.load(Ordering::Relaxed), 3 * janitor.ticks());
    assert_eq!(cluster.count(Rpc::GetStoreSafeTs), 3 * janitor.ticks());
    assert_eq!(cluster.count(Rpc::ScanRegions) + cluster.count(Rpc::BatchScanRegions), 0);
}

#[tokio::test(start_paused = true)]
async fn slow_transactions_that_end_by_themselves_cause_no_scan() {
    let cluster = Cluster::builder().regions(5).build();
    let _janitor = Running::on(&cluster).await;
    for _ in 0..20 {
        let mut txn = cluster.begin([key_in(2, "a")]).ttl(MINUTE).leave(Debris::Prewritten);
        sleep(SECOND * 23).await;
        txn.commit_all().unwrap();
    }
    assert!(cluster.count(Rpc::GetRegionReadProgress) > 0, "no follower ever trailed");
    assert_eq!(cluster.count(Rpc::ScanLock), 0);
}

#[tokio::test(start_paused = true)]
async fn one_orphan_among_100_000_regions_takes_at_most_50_calls() {
    let cluster = Cluster::builder().regions(100_000).build();
    let calls = count_store_calls(&cluster);
    let mut janitor = janitor_on(&connect(&cluster).await);
    for region in [0, 54_321, 99_999] {
        let orphan = cluster.plant(Debris::Prewritten, [key_in(region, "a")]);
        sleep(SECOND * 46).await;
        calls.store(0, Ordering::Relaxed);
        cluster.reset_counts();
        janitor.run_once().await.unwrap();

        assert_eq!((orphan.fate(), cluster.count(Rpc::ScanLock)), (Fate::RolledBack, 1));
        let calls = calls.load(Ordering::Relaxed);
        assert!(calls <= 50, "{calls} calls for region {region}: {:?}", cluster.counts());
        let listings = cluster.count(Rpc::ScanRegions) + cluster.count(Rpc::BatchScanRegions);
        assert!(region == 0 || listings <= 3, "PD listed {listings} pages again");
        sleep(MINUTE).await;
        janitor.run_once().await.unwrap();
    }
}
