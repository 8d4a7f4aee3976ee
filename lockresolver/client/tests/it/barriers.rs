//! What only new PD has: global barriers, and expired ones that it cannot purge.

use gcutil::{Blocker, Hold, Holds, SafePoints};
use mockstore::{Cluster, PdApi, PdCondition, Rpc};

use crate::support::*;

/// The service safe point that new PD turns into a global barrier.
const GLOBAL: &str = "native_br";

fn leave_expired(cluster: &Cluster, count: usize) {
    (0..count).for_each(|n| assert!(cluster.set_hold(&format!("h{n}"), cluster.now(), SECOND)));
    cluster.advance_clock(3 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_global_barrier_is_listed_blamed_and_removed_wherever_pd_lists_it() {
    for condition in [None, Some(PdCondition::GlobalBarriersListedApart)] {
        let (cluster, client) = on(PdApi::New).await;
        condition.into_iter().for_each(|condition| cluster.begin_pd_condition(condition));
        let (at, target) = (cluster.now(), cluster.now());
        cluster.set_hold(GLOBAL, at, HOUR);

        assert_eq!(client.state().await.unwrap().holds, [Hold::new(GLOBAL, at, Some(HOUR))]);
        assert_eq!(claim(&client, target).await, (at, Some(Blocker::Hold(GLOBAL.into()))));
        client.release(GLOBAL).await.unwrap();
        assert_eq!(claim(&client, target).await, (target, None));
    }
}

#[tokio::test(start_paused = true)]
async fn pd_26_3_has_its_global_barriers_in_the_forecast() {
    let (cluster, client) = on(PdApi::New).await;
    cluster.begin_pd_condition(PdCondition::GlobalBarriersListedApart);
    let at = cluster.now();
    cluster.set_hold(GLOBAL, at, HOUR);
    assert_eq!(client.state().await.unwrap().limit(cluster.now()).0, at);
}

#[tokio::test(start_paused = true)]
async fn releasing_a_hold_spares_a_global_barrier_of_the_same_name() {
    let (cluster, client) = on(PdApi::New).await;
    let at = cluster.now();
    cluster.set_hold(GLOBAL, at, HOUR);
    client.keep_hold(GLOBAL, cluster.now(), HOUR).await.unwrap().release().await.unwrap();
    assert_eq!(cluster.holds(), [Hold::new(GLOBAL, at, Some(HOUR))]);
}

#[tokio::test(start_paused = true)]
async fn more_expired_barriers_than_pd_can_purge_do_not_stop_gc() {
    for count in [126, 127, 130, 1000] {
        let (cluster, client) = on(PdApi::New).await;
        leave_expired(&cluster, count);
        let at = cluster.now();
        cluster.set_hold("live", at, HOUR);
        assert_eq!(claim(&client, cluster.now()).await, (at, Some(Blocker::Hold("live".into()))));
        assert_eq!(cluster.txn_safe_point(), at);
    }
}

#[tokio::test(start_paused = true)]
async fn a_barrier_that_is_set_again_at_any_moment_of_the_purge_survives_it() {
    for nth in 1..20 {
        let (cluster, client) = on(PdApi::New).await;
        leave_expired(&cluster, 130);
        let (at, mut requests) = (cluster.now(), 0);
        cluster.on_request(move |cluster, _, _| {
            requests += 1;
            if requests == nth {
                assert!(cluster.set_hold("h0", at, HOUR));
            }
        });
        assert_eq!(claim(&client, cluster.now()).await.0, at, "at request {nth}");
    }
}

/// PD reports no time left for such a barrier, as it does for an expired one.
#[tokio::test(start_paused = true)]
async fn a_barrier_in_its_last_second_is_not_purged() {
    let (cluster, client) = on(PdApi::New).await;
    leave_expired(&cluster, 130);
    cluster.set_hold("brief", cluster.now(), SECOND);
    cluster.advance_clock(SECOND);
    assert_eq!(cluster.holds().len(), 1);
    cluster.on_request(|cluster, _, rpc| {
        assert!(rpc != Rpc::EtcdTxn || cluster.holds().is_empty(), "a live barrier is at risk");
    });
    let target = cluster.now();
    assert_eq!(claim(&client, target).await, (target, None));
}
