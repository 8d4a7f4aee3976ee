//! Locks that pin a resolved timestamp, on a cluster with no backup.

use mockstore::{Debris, Rpc};

use super::*;

async fn collected() -> Site {
    let site = Site::new().await;
    site.gc("3h").await;
    site.cluster.reset_counts();
    site
}

#[tokio::test]
async fn a_cluster_without_old_locks_is_not_scanned() {
    let site = collected().await;
    site.cluster.plant(Debris::Prewritten, ["k"]);
    site.status(0).await.says(&["Locks  resolved ts "]).has("/locks/oldest", Value::Null);
    assert_eq!(site.cluster.count(Rpc::ScanLock), 0);
}

#[tokio::test]
async fn an_orphan_and_a_live_transaction_are_named_with_their_regions() {
    let site = collected().await;
    let orphan = site.cluster.plant(Debris::Prewritten, ["k"]);
    site.cluster.begin(["x"]).ttl(DAY).leave(Debris::Prewritten);
    site.cluster.advance_clock(10 * MINUTE);

    let (txn, region) = (orphan.start_ts(), site.cluster.region("k").id);
    let status =
        site.status(0).await.chains("/warnings", &["orphan_transaction", "live_transaction"]);
    status
        .says(&["Locks  resolved ts 10m", &format!("behind, in region {region}\n")])
        .says(&[&format!(" old: transaction {txn} in region {region}, primary \"k\"")])
        .has("/locks/oldest/start_ts", txn.to_string());
    locktide("status --strict").on(&site.cluster).run().await.exits(3);
}

#[tokio::test]
async fn a_region_that_is_pinned_with_no_lock_in_it_is_named() {
    let site = collected().await;
    site.cluster.plant_phantom_lock("k", site.cluster.now());
    site.cluster.advance_clock(10 * MINUTE);
    let status = site.status(0).await.chains("/warnings", &["resolved_ts_stuck"]);
    status.has("/warnings/0/causes/0/region", site.cluster.region("k").id);
}

#[tokio::test]
async fn resolved_timestamps_that_are_off_are_mentioned_and_are_no_fault() {
    let site = collected().await;
    site.cluster.disable_resolved_ts();
    site.status_with("--strict", 0).await.says(&["orphans wait for a GC round"]);
}

#[tokio::test]
async fn an_orphan_outside_a_stalled_backup_is_named_too() {
    let site = Site::new().await;
    site.start_backup();
    site.cluster.split(b"\xff");
    let outside = site.cluster.plant(Debris::Prewritten, [b"\xff\xff"]);
    site.cluster.plant(Debris::Prewritten, ["k"]);
    site.stall_for(HOUR / 2);
    let status = site.status(3).await.backup("stalled", &["orphan_transaction"]);
    status
        .chains("/warnings", &["orphan_transaction"])
        .has("/locks/oldest/start_ts", outside.start_ts().to_string());
}

#[tokio::test]
async fn many_older_pessimistic_locks_hide_no_orphan() {
    let site = collected().await;
    (0..300).for_each(|n| drop(site.cluster.plant(Debris::Pessimistic, [format!("k{n}")])));
    site.cluster.plant(Debris::Prewritten, ["k"]);
    site.cluster.advance_clock(10 * MINUTE);
    site.status(0).await.chains("/warnings", &["orphan_transaction"]);
}

#[tokio::test]
async fn a_lock_that_has_just_gone_is_not_blamed_on_a_range_deletion() {
    let site = collected().await;
    site.cluster.plant(Debris::Prewritten, ["k"]);
    site.cluster.advance_clock(10 * MINUTE);
    site.status(0).await.chains("/warnings", &["orphan_transaction"]);
    locktide("locks resolve").on(&site.cluster).run().await.exits(0);
    site.status(0).await.omits("transfer-leader");
}
