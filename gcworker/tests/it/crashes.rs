//! A round dies, and the next finishes the job.

use std::sync::Arc;

use gcutil::{RoundLog, RoundOutcome, Timestamp};
use gcworker::{Config, Outcome};
use mockstore::{Cluster, Debris, Effect, Fate, Fault, Rpc};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::support::*;

/// Kills a round as its `nth` request arrives, and tells whether it lived to send that many.
async fn crash_at_request(cluster: &Cluster, nth: usize) -> bool {
    let worker = worker(cluster, RETENTION).await;
    let (crash, mut requests) = (Arc::new(Notify::new()), 0);
    let signal = crash.clone();
    cluster.on_request(move |_, _, _| {
        requests += 1;
        if requests == nth {
            signal.notify_one();
        }
    });
    tokio::select! {
        biased;
        () = crash.notified() => true,
        report = worker.run_once() => report.map(|_| false).unwrap(),
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_at_any_request_the_next_round_finishes_the_job() {
    for api in APIS {
        for nth in 1.. {
            let cluster = cluster(api);
            let fragile = plant_fragile(&cluster);
            if !crash_at_request(&cluster, nth).await {
                assert!(nth > 15, "a round makes more requests than {nth}");
                break;
            }
            sleep(MINUTE).await;
            if cluster.gc_safe_point() != Timestamp::ZERO {
                assert_intact(&cluster, &fragile);
            }

            let report = worker(&cluster, RETENTION).await.run_once().await.unwrap();
            assert_eq!(cluster.gc_safe_point(), report.target, "{api:?} at request {nth}");
            assert!(!report.rival_detected, "{api:?} at request {nth}");
            assert_intact(&cluster, &fragile);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_longer_retention_does_not_finish_the_round_of_a_shorter_one() {
    for api in APIS {
        let cluster = cluster(api);
        let client = connect(&cluster, &cluster.host()).await;
        timeout(MINUTE, worker_on(&client, Config::new(RETENTION)).run_once()).await.unwrap_err();
        let published = cluster.txn_safe_point();
        let record = client.recent().await.unwrap().remove(0);
        assert_eq!((record.outcome, record.granted), (RoundOutcome::Unfinished, Some(published)));
        let between = cluster.begin(["a"]).aged(HOUR / 2).ttl(HOUR).leave(Debris::Prewritten);
        let target = ago(&cluster, HOUR);

        let report = worker(&cluster, HOUR).await.run_once().await.unwrap();

        assert_eq!((cluster.gc_safe_point(), cluster.txn_safe_point()), (target, published));
        assert_eq!((report.txn_safe_point_after, between.fate()), (published, Fate::Locked));
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_whose_reply_is_lost_is_repeated_harmlessly() {
    let legacy = [Rpc::UpdateServiceGcSafePoint, Rpc::EtcdTxn, Rpc::UpdateGcSafePoint];
    let new = [Rpc::AdvanceTxnSafePoint, Rpc::AdvanceGcSafePoint];
    for (api, updates) in APIS.into_iter().zip([&legacy[..], &new]) {
        for &rpc in updates {
            let cluster = cluster(api);
            let fault = cluster.inject(Fault::new(Effect::DropReply).on(rpc).times(1));
            let report = worker(&cluster, RETENTION).await.run_once().await.unwrap();
            assert_eq!((fault.hits(), report.outcome), (1, Outcome::Advanced), "{rpc}");
            assert_eq!(cluster.gc_safe_point(), report.target, "{rpc}");
        }
    }
}
