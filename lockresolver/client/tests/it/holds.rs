//! Holds, and the guard that renews one.

use std::time::Duration;

use gcutil::ErrorKind::{self, InvalidInput, Unavailable};
use gcutil::{Holds, SafePoints};
use mockstore::{Effect, Node, PdApi, Rpc};
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

const TTL: Duration = Duration::from_secs(60);

#[tokio::test(start_paused = true)]
async fn a_hold_is_set_moved_and_removed() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        let held =
            || cluster.holds().into_iter().map(|hold| (hold.id, hold.at)).collect::<Vec<_>>();
        for at in [cluster.now(), cluster.now()] {
            client.hold("dump", at, HOUR).await.unwrap();
            assert_eq!(held(), [("dump".to_owned(), at)]);
        }
        for _ in 0..2 {
            client.release("dump").await.unwrap();
            assert_eq!(held(), []);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_hold_behind_the_claim_is_an_error_but_one_at_it_is_not() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        let safe_point = cluster.now();
        client.advance_txn_safe_point(safe_point).await.unwrap();

        let too_old = client.hold("dump", safe_point.prev(), HOUR).await;
        assert_fails(too_old, ErrorKind::collected(safe_point), "already claimed");
        assert_eq!(cluster.holds(), []);
        client.release("dump").await.unwrap();
        client.hold("dump", safe_point, HOUR).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_hold_on_data_that_an_application_has_collected_is_refused_and_not_stored() {
    for api in BOTH_APIS {
        // Such an application leaves the txn safe point at zero, and so does an upgrade.
        let (cluster, client) = on(PdApi::Legacy).await;
        let (at, safe_point) = (cluster.now(), cluster.now());
        cluster.force_gc_safe_point(safe_point);
        cluster.set_pd_api(api);

        let refused = client.hold("dump", at, HOUR).await;
        assert_fails(refused, ErrorKind::collected(safe_point), "cannot hold");
        assert_eq!(cluster.holds(), []);
        client.hold("dump", safe_point, HOUR).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_hold_behind_a_claim_is_refused_after_an_older_member_has_taken_the_lead() {
    let (cluster, client) = on(PdApi::New).await;
    let (at, safe_point) = (cluster.now(), cluster.now());
    claim(&client, safe_point).await;
    cluster.set_pd_api(PdApi::Legacy);

    let refused = client.hold("dump", at, HOUR).await;
    assert_fails(refused, ErrorKind::collected(safe_point), "cannot hold");
    assert_eq!(cluster.holds(), []);
}

#[tokio::test(start_paused = true)]
async fn a_hold_is_set_kept_and_released_whenever_pd_changes_its_api() {
    for [from, to] in [[PdApi::Legacy, PdApi::New], [PdApi::New, PdApi::Legacy]] {
        for nth in 1.. {
            let (cluster, client) = on(from).await;
            let (at, mut requests) = (cluster.now(), 0);
            cluster.on_request(move |cluster, _, _| {
                requests += 1;
                if requests == nth {
                    cluster.set_pd_api(to);
                }
            });
            let mut guard = client.keep_hold("dump", at, TTL).await.unwrap();
            timeout(2 * TTL, guard.lost()).await.unwrap_err();
            assert_eq!(claim(&client, cluster.now()).await.0, at, "{to:?} at request {nth}");
            guard.release().await.unwrap();
            assert_eq!(cluster.holds(), [], "{to:?} at request {nth}");

            if cluster.counts().values().sum::<u64>() < nth {
                assert!(nth > 10, "a guard makes more requests than {nth}");
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn another_runner_that_passes_a_hold_while_it_is_being_set_is_noticed() {
    let (cluster, client) = on(PdApi::Legacy).await;
    let (at, safe_point) = (cluster.now(), cluster.now());
    cluster.on_request(move |cluster, _, rpc| {
        if rpc == Rpc::UpdateServiceGcSafePoint {
            cluster.force_gc_safe_point(safe_point);
        }
    });
    assert_fails(
        client.hold("dump", at, HOUR).await,
        ErrorKind::collected(safe_point),
        "cannot hold",
    );
}

#[tokio::test(start_paused = true)]
async fn names_times_and_ttls_that_pd_would_misread_are_refused() {
    let (cluster, client) = on(PdApi::Legacy).await;
    let at = cluster.now();
    for id in ["", "gc_worker", "x/../gc_worker", "./gc_worker", "dump/"] {
        assert_fails(client.hold(id, at, HOUR).await, InvalidInput, &format!("{id:?}"));
        assert_fails(client.release(id).await, InvalidInput, &format!("{id:?}"));
    }
    assert_fails(client.hold("dump", at, Duration::ZERO).await, InvalidInput, "TTL");
    assert_fails(client.hold("dump", at.saturating_add(HOUR), HOUR).await, InvalidInput, "future");
    assert_eq!(cluster.count(Rpc::UpdateServiceGcSafePoint), 0);

    client.hold("brief", at, Duration::from_millis(1)).await.unwrap();
    client.hold("endless", at, Duration::MAX).await.unwrap();
    assert_eq!(
        cluster.holds().iter().map(|hold| hold.expires_in.is_some()).collect::<Vec<_>>(),
        [true, false]
    );
}

#[tokio::test(start_paused = true)]
async fn a_guard_keeps_its_hold_far_beyond_the_ttl_and_through_an_outage() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        let at = cluster.now();
        let mut guard = client.keep_hold("dump", at, TTL).await.unwrap();
        timeout(10 * TTL, guard.lost()).await.unwrap_err();
        cluster.stop(Node::Pd(0));
        timeout(35 * SECOND, guard.lost()).await.unwrap_err();
        cluster.heal();
        timeout(2 * TTL, guard.lost()).await.unwrap_err();

        let grant = client.advance_txn_safe_point(cluster.now()).await.unwrap();
        assert_eq!(grant.safe_point.timestamp(), at);
        guard.release().await.unwrap();
        assert_eq!(cluster.holds(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_guard_reports_the_loss_no_later_than_the_hold_lapses() {
    for fail in [mockstore::Cluster::stop, mockstore::Cluster::hang] {
        let (cluster, client) = on(PdApi::Legacy).await;
        let started = Instant::now();
        let mut guard = client.keep_hold("dump", cluster.now(), TTL).await.unwrap();
        fail(&cluster, Node::Pd(0));

        for _ in 0..2 {
            assert_fails(Err::<(), _>(guard.lost().await), Unavailable, "not renewed within 60s");
        }
        assert_eq!(started.elapsed(), TTL);
    }
}

#[tokio::test(start_paused = true)]
async fn a_guard_reports_another_runner_that_ignores_holds() {
    let (cluster, client) = on(PdApi::Legacy).await;
    let mut guard = client.keep_hold("dump", cluster.now(), TTL).await.unwrap();
    let safe_point = cluster.now();
    cluster.force_gc_safe_point(safe_point);

    let lost = timeout(TTL / 2, guard.lost()).await.unwrap();
    assert_fails(Err::<(), _>(lost), ErrorKind::collected(safe_point), "lost the hold \"dump\"");
}

#[tokio::test(start_paused = true)]
async fn a_renewal_in_flight_does_not_bring_a_released_hold_back() {
    let (cluster, client) = on(PdApi::Legacy).await;
    let guard = client.keep_hold("dump", cluster.now(), TTL).await.unwrap();
    let slow = inject(&cluster, Effect::Delay(3 * SECOND), Rpc::UpdateServiceGcSafePoint, 1);
    sleep(TTL / 3 + SECOND).await;
    assert_eq!(slow.hits(), 1);

    guard.release().await.unwrap();
    sleep(5 * SECOND).await;
    assert_eq!(cluster.holds(), []);
}

#[tokio::test(start_paused = true)]
async fn the_hold_of_a_dropped_guard_lapses() {
    let (cluster, client) = on(PdApi::New).await;
    drop(client.keep_hold("dump", cluster.now(), TTL).await.unwrap());
    assert_eq!(cluster.holds().len(), 1);
    sleep(TTL + 2 * SECOND).await;
    assert_eq!(cluster.holds(), []);
}
