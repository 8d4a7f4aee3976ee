//! PD changes its API under a worker. In a rolling upgrade, the lead can also go back to an old member.

use std::sync::{Arc, OnceLock};

use gcutil::Timestamp;
use mockstore::{Cluster, PdApi, Rpc};

use crate::support::*;

/// As the `nth` request arrives, PD turns to `api`, and is asked for a hold at `at`.
/// The cell then tells whether it accepted.
fn change_at_request(
    cluster: &Cluster,
    nth: usize,
    api: PdApi,
    at: Option<Timestamp>,
) -> Arc<OnceLock<bool>> {
    let (accepted, mut requests) = (Arc::new(OnceLock::new()), 0);
    let answer = accepted.clone();
    cluster.on_request(move |cluster, _, _| {
        requests += 1;
        if requests == nth {
            cluster.set_pd_api(api);
            let is_held = |at| cluster.gc_safe_point() <= at && cluster.set_hold("late", at, HOUR);
            answer.set(at.is_some_and(is_held)).unwrap();
        }
    });
    accepted
}

#[tokio::test(start_paused = true)]
async fn a_pd_that_is_upgraded_between_rounds_is_spoken_to_in_its_new_api() {
    let cluster = cluster(PdApi::Legacy);
    let worker = worker(&cluster, RETENTION).await;
    assert_eq!(worker.run_once().await.unwrap().api, PdApi::Legacy);
    cluster.set_pd_api(PdApi::New);
    let report = worker.run_once().await.unwrap();
    assert_eq!((report.api, cluster.gc_safe_point()), (PdApi::New, report.target));
}

#[tokio::test(start_paused = true)]
async fn a_round_finishes_whenever_pd_changes_its_api() {
    for [from, to] in [[PdApi::Legacy, PdApi::New], [PdApi::New, PdApi::Legacy]] {
        for nth in 1.. {
            let cluster = cluster(from);
            let fragile = plant_fragile(&cluster);
            let worker = worker(&cluster, RETENTION).await;
            let changed = change_at_request(&cluster, nth, to, None);

            let target = worker.run_once().await.unwrap().target;

            let safe_points = (cluster.txn_safe_point(), cluster.gc_safe_point());
            assert_eq!(safe_points, (target, target), "{to:?} at request {nth}");
            assert_intact(&cluster, &fragile);
            if changed.get().is_none() {
                assert!(nth > 15, "a round makes more requests than {nth}");
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_pd_accepts_just_after_its_upgrade_is_never_passed() {
    let mut holds = 0;
    for nth in 1.. {
        let cluster = cluster(PdApi::Legacy);
        let fragile = plant_fragile(&cluster);
        let (worker, at) = (worker(&cluster, RETENTION).await, ago(&cluster, HOUR / 2));
        let accepted = change_at_request(&cluster, nth, PdApi::New, Some(at));

        let report = worker.run_once().await.unwrap();

        let Some(&accepted) = accepted.get() else { break };
        let limit = if accepted { at } else { report.target };
        let safe_points = (cluster.txn_safe_point(), cluster.gc_safe_point());
        assert_eq!(safe_points, (limit, limit), "at request {nth}");
        assert_intact(&cluster, &fragile);
        holds += usize::from(accepted);
    }
    assert!(holds > 10, "only {holds} requests precede the publication");
}

/// Legacy PD knows nothing of a claim that new PD granted, and accepts a hold below it.
#[tokio::test(start_paused = true)]
async fn a_hold_that_an_older_member_accepts_during_the_sweep_is_not_passed() {
    for last_leader in APIS {
        let cluster = cluster(PdApi::New);
        let (worker, at) = (worker(&cluster, RETENTION).await, ago(&cluster, HOUR));
        cluster.on_scan_locks(move |cluster, _| {
            cluster.set_pd_api(PdApi::Legacy);
            assert!(cluster.set_hold("late", at, HOUR));
            cluster.set_pd_api(last_leader);
        });

        let error = worker.run_once().await.unwrap_err();
        assert!(format!("{error:?}").contains("late"), "{error:?}");
        assert_eq!(cluster.gc_safe_point(), Timestamp::ZERO);

        worker.run_once().await.unwrap();
        assert_eq!(cluster.gc_safe_point(), at);
    }
}

/// New PD answers readers from a cache, which a write to etcd does not reach.
#[tokio::test(start_paused = true)]
async fn a_claim_that_was_published_behind_the_back_of_new_pd_is_repeated_through_it() {
    let cluster = cluster(PdApi::Legacy);
    cluster.on_request(|cluster, _, rpc| {
        if rpc == Rpc::EtcdTxn {
            cluster.set_pd_api(PdApi::New);
        }
    });
    worker(&cluster, RETENTION).await.run_once().await.unwrap();
    assert_eq!(cluster.count(Rpc::AdvanceTxnSafePoint), 1);
}
