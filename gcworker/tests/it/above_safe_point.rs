//! What a round does to the locks that are younger than its safe point.

use std::time::Duration;

use gcworker::Outcome;
use mockstore::{Cluster, Debris, Effect, Fate, Fault, PdApi, Rpc};

use crate::support::{
    HOUR, MINUTE, RETENTION, assert_intact, cluster, connect, plant_fragile, worker,
};

#[tokio::test(start_paused = true)]
async fn every_kind_of_debris_goes_although_it_is_within_the_retention() {
    for &debris in Debris::ALL {
        let cluster = cluster(PdApi::Legacy);
        let txn = cluster.plant(debris, ["a", "h", "x"]);
        cluster.advance_clock(MINUTE);
        let report = worker(&cluster, RETENTION).await.run_once().await.unwrap();

        let commit = txn.commit_ts().filter(|_| debris.must_commit());
        assert_eq!(txn.fate(), commit.map_or(Fate::RolledBack, Fate::Committed), "{debris:?}");
        assert_eq!(report.tally.locks(), 0, "{debris:?} was forced");
        assert!(report.above_safe_point.ending(txn.start_ts()).is_some(), "{debris:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_transaction_is_judged_by_its_primary_and_spared_while_young() {
    let cluster = cluster(PdApi::Legacy);
    // Only the primary of each has a TTL that is still running.
    let mut live = [(Debris::Prewritten, ["a", "x"]), (Debris::Pessimistic, ["b", "y"])]
        .map(|(debris, keys)| cluster.plant(debris, keys));
    live.iter_mut().for_each(|txn| txn.heartbeat(HOUR).unwrap());
    cluster.advance_clock(MINUTE);
    cluster.plant(Debris::Prewritten, ["c"]);
    cluster.advance_clock(Duration::from_secs(29));
    let locks = cluster.locks();

    let report = worker(&cluster, RETENTION).await.run_once().await.unwrap();
    assert_eq!(cluster.locks(), locks);
    assert_eq!(report.above_safe_point.alive().count(), 2);
}

#[tokio::test(start_paused = true)]
async fn only_a_region_with_such_a_lock_is_scanned_twice() {
    let cluster = Cluster::builder().regions(100).build();
    cluster.plant(Debris::Pessimistic, [mockstore::region_key(7)]);
    cluster.advance_clock(MINUTE);
    cluster.plant(Debris::Prewritten, [mockstore::region_key(8)]);
    worker(&cluster, RETENTION).await.run_once().await.unwrap();
    assert_eq!((cluster.count(Rpc::ScanLock), cluster.lock_count()), (101, 1));
}

#[tokio::test(start_paused = true)]
async fn a_failure_there_does_not_fail_the_round() {
    for effect in [Effect::Hang, Effect::Fail] {
        let cluster = cluster(PdApi::Legacy);
        let txn = cluster.plant(Debris::Pessimistic, ["a"]);
        cluster.advance_clock(MINUTE);
        cluster.inject(Fault::new(effect).on(Rpc::CheckTxnStatus));
        let report = worker(&cluster, RETENTION).await.run_once().await.unwrap();
        assert_eq!((report.outcome, txn.fate()), (Outcome::Advanced, Fate::Locked));
        assert_eq!(report.took.as_secs(), 100, "it fits in the reader wait");
        assert!(cluster.count(Rpc::CheckTxnStatus) > 0);
    }
}

#[tokio::test(start_paused = true)]
async fn younger_locks_that_fill_a_page_or_spoil_a_reply_hide_no_older_one() {
    for is_spoilt in [false, true] {
        let cluster = cluster(PdApi::Legacy);
        let fragile = plant_fragile(&cluster);
        cluster.plant(Debris::Prewritten, (0..2000).map(|index| format!("g{index}")));
        cluster.advance_clock(MINUTE);
        if is_spoilt {
            cluster.inject(Fault::new(Effect::Unimplemented).on(Rpc::ScanLock).times(1));
        }
        worker(&cluster, RETENTION).await.run_once().await.unwrap();
        assert_intact(&cluster, &fragile);
    }
}

#[tokio::test(start_paused = true)]
async fn a_daemon_clears_orphans_while_a_hold_blocks_its_rounds() {
    let cluster = cluster(PdApi::Legacy);
    cluster.set_hold("dump", cluster.now().saturating_sub(2 * HOUR), 9 * HOUR);
    let worker = worker(&cluster, RETENTION).await;
    worker.run_once().await.unwrap();
    let orphan = cluster.plant(Debris::Pessimistic, ["a"]);
    cluster.advance_clock(MINUTE);

    let election = std::sync::Arc::new(connect(&cluster, &cluster.host()).await);
    let mut outcomes = Vec::new();
    let note = |event| {
        if let gcworker::Event::Round(report) = event {
            outcomes.push(report.outcome);
        }
    };
    worker.run(election, tokio::time::sleep(MINUTE), note).await;
    assert_eq!((outcomes, orphan.fate()), (vec![Outcome::Blocked], Fate::RolledBack));
}

#[tokio::test(start_paused = true)]
async fn the_regions_that_a_round_had_no_time_for_come_first_in_the_next() {
    let cluster = Cluster::builder().stores(1).regions(90).build();
    cluster.set_hold("dump", cluster.now().saturating_sub(2 * HOUR), 9 * HOUR);
    let mut config = locktide_client::Config::new(cluster.pd_addresses());
    config.scan_rate = std::num::NonZeroU32::new(1);
    let client = locktide_client::Client::connect_with(config, cluster.host().connector());
    let (client, mut config) = (client.await.unwrap(), gcworker::Config::new(RETENTION));
    config.interval = MINUTE;
    let worker = crate::support::worker_on(&client, config);
    worker.run_once().await.unwrap();
    (0..90).for_each(|n| drop(cluster.plant(Debris::Pessimistic, [mockstore::region_key(n)])));
    cluster.advance_clock(MINUTE);

    let mut released = 0;
    let note = |event| {
        if let gcworker::Event::Round(report) = event {
            released += report.above_safe_point.released();
        }
    };
    worker.run(std::sync::Arc::new(client), tokio::time::sleep(3 * MINUTE), note).await;
    assert_eq!((cluster.lock_count(), released), (0, 90));
}
