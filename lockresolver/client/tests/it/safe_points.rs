//! Claiming, publishing and moving safe points on both generations of PD.

use std::time::Duration;

use gcutil::ErrorKind::{InvalidInput, Protocol, Refused, Unavailable};
use gcutil::{Blocker, Hold, Holds, SafePoints, Swept, Timestamp};
use mockstore::{Effect, PdApi, PdCondition, Rpc};
use tokio::time::sleep;

use crate::support::*;

const MIN_START_TS: &str = "/tidb/server/minstartts/1";

#[tokio::test(start_paused = true)]
async fn on_a_fresh_cluster_nothing_has_run_and_the_first_claim_is_granted() {
    for (api, reported) in
        [(PdApi::Legacy, gcutil::PdApi::Legacy), (PdApi::New, gcutil::PdApi::New)]
    {
        let (cluster, client) = on(api).await;
        let zero = Timestamp::ZERO;
        assert_eq!(client.state().await.unwrap(), gcutil::GcState::new(reported, zero, zero));

        let target = cluster.now();
        assert_eq!(claim(&client, target).await, (target, None));
        assert_eq!((cluster.txn_safe_point(), cluster.gc_safe_point()), (target, zero));
        assert_eq!(client.advance_gc_safe_point(Swept::assumed(target)).await.unwrap(), target);

        let state = client.state().await.unwrap();
        assert_eq!((state.txn_safe_point, state.gc_safe_point), (target, target));
        assert_eq!((state.claim, state.holds), ((api == PdApi::Legacy).then_some(target), vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn the_earliest_hold_bounds_the_grant_and_removing_it_frees_it() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        let [early, late, target] = [(); 3].map(|()| cluster.now());
        cluster.set_hold("z-early", early, HOUR);
        cluster.set_hold("a-late", late, Duration::MAX);
        let holds = [Hold::new("z-early", early, Some(HOUR)), Hold::new("a-late", late, None)];
        assert_eq!(client.state().await.unwrap().holds, holds, "{api:?}");

        assert_eq!(claim(&client, target).await, (early, Some(Blocker::Hold("z-early".into()))));
        assert_eq!(cluster.txn_safe_point(), early, "readers hear of the grant, not of the target");
        cluster.remove_hold("z-early");
        assert_eq!(claim(&client, target).await, (late, Some(Blocker::Hold("a-late".into()))));
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_hold_kept_from_a_round_can_be_held_again_after_it_has_gone() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        let [held, target] = [(); 2].map(|()| cluster.now());
        cluster.set_hold("backup", held, HOUR);
        claim(&client, target).await;
        cluster.remove_hold("backup");

        client.hold("earlier", held.prev(), HOUR).await.unwrap_err();
        client.hold("backup", held, HOUR).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn lowering_a_claim_never_takes_back_another_runners_grant() {
    let (cluster, client) = on(PdApi::Legacy).await;
    let [held, target, theirs] = [(); 3].map(|()| cluster.now());
    cluster.set_hold("backup", held, HOUR);
    let mut updates = 0;
    cluster.on_request(move |cluster, _, rpc| {
        updates += u32::from(rpc == Rpc::UpdateServiceGcSafePoint);
        if updates == 2 {
            cluster.remove_hold("backup");
            cluster.set_hold("gc_worker", theirs, Duration::MAX);
        }
    });
    assert_eq!(claim(&client, target).await.0, held);
    assert_eq!(client.state().await.unwrap().claim, Some(theirs));
}

#[tokio::test(start_paused = true)]
async fn a_hold_at_zero_blocks_and_is_named() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        cluster.set_hold("cdc", Timestamp::ZERO, HOUR);
        let blocked = (Timestamp::ZERO, Some(Blocker::Hold("cdc".into())));
        assert_eq!(claim(&client, cluster.now()).await, blocked);
    }
}

#[tokio::test(start_paused = true)]
async fn an_expired_hold_is_neither_listed_nor_blamed() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        cluster.set_hold("gone", cluster.now(), 10 * SECOND);
        sleep(12 * SECOND).await;

        assert_eq!(client.state().await.unwrap().holds, []);
        let target = cluster.now();
        assert_eq!(claim(&client, target).await, (target, None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_lower_target_is_granted_as_asked_and_lowers_nothing() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        let (low, high) = (cluster.now(), cluster.now());
        claim(&client, high).await;
        client.advance_gc_safe_point(Swept::assumed(high)).await.unwrap();

        assert_eq!(claim(&client, low).await, (low, None));
        assert_eq!(client.advance_gc_safe_point(Swept::assumed(low)).await.unwrap(), high);
        assert_eq!((cluster.txn_safe_point(), cluster.gc_safe_point()), (high, high));
    }
}

#[tokio::test(start_paused = true)]
async fn a_publication_that_lands_late_does_not_lower_what_readers_see() {
    let (cluster, slow) = on(PdApi::Legacy).await;
    let quick = connect(&cluster).await;
    let (low, high) = (cluster.now(), cluster.now());
    let delayed = inject(&cluster, Effect::Delay(2 * SECOND), Rpc::EtcdTxn, 1);
    let overtake = async {
        sleep(SECOND).await;
        claim(&quick, high).await
    };

    tokio::join!(claim(&slow, low), overtake);
    assert_eq!((delayed.hits(), cluster.txn_safe_point()), (1, high));
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_cannot_be_published_is_not_granted() {
    let (cluster, client) = on(PdApi::Legacy).await;
    inject(&cluster, Effect::DropRequest, Rpc::EtcdTxn, u64::MAX);
    assert_fails(
        client.advance_txn_safe_point(cluster.now()).await,
        Unavailable,
        "saved_safe_point",
    );
}

#[tokio::test(start_paused = true)]
async fn a_safe_point_in_the_future_never_reaches_pd() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        let future = cluster.now().saturating_add(SECOND);
        assert_fails(client.advance_txn_safe_point(future).await, InvalidInput, "in the future");
        let swept = Swept::assumed(future);
        assert_fails(client.advance_gc_safe_point(swept).await, InvalidInput, "in the future");
        assert_eq!((cluster.txn_safe_point().get(), cluster.gc_safe_point().get()), (0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn only_unimplemented_selects_the_legacy_api() {
    for (effect, kind) in
        [(Effect::Hang, Unavailable), (Effect::DropRequest, Unavailable), (Effect::Fail, Refused)]
    {
        let (cluster, client) = on(PdApi::New).await;
        inject(&cluster, effect, Rpc::GetGcState, u64::MAX);
        assert_fails(client.advance_txn_safe_point(cluster.now()).await, kind, "GC state");
        assert_eq!(cluster.count(Rpc::UpdateServiceGcSafePoint) + cluster.count(Rpc::EtcdTxn), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_of_pd_is_noticed_at_the_next_call() {
    let (cluster, client) = on(PdApi::Legacy).await;
    claim(&client, cluster.now()).await;
    cluster.set_pd_api(PdApi::New);
    cluster.reset_counts();

    let target = cluster.now();
    assert_eq!(claim(&client, target).await, (target, None));
    assert_eq!((cluster.count(Rpc::AdvanceTxnSafePoint), cluster.count(Rpc::EtcdTxn)), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_tidb_announces_bounds_the_grant() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        let start_ts = cluster.now();
        cluster.etcd().put(MIN_START_TS, start_ts.to_string());
        assert_eq!(client.state().await.unwrap().tidb_min_start_ts, Some(start_ts));
        assert_eq!(claim(&client, cluster.now()).await, (start_ts, Some(Blocker::TidbTransaction)));
    }
}

#[tokio::test(start_paused = true)]
async fn values_in_etcd_that_do_not_parse_are_errors_that_name_the_key() {
    let (cluster, client) = on(PdApi::Legacy).await;
    let hold = format!("/pd/{}/gc/safe_point/service/odd", cluster.id());
    for key in [MIN_START_TS, "/tidb/store/gcworker/saved_safe_point", &hold] {
        cluster.etcd().put(key, "0x10");
        assert_fails(client.state().await, Protocol, key);
        if key != hold {
            assert_fails(client.advance_txn_safe_point(cluster.now()).await, Protocol, key);
        }
        cluster.etcd().delete(key);
    }
}

#[tokio::test(start_paused = true)]
async fn looking_changes_nothing() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        let revision = cluster.etcd().revision();
        client.state().await.unwrap();
        client.neighbours().await.unwrap();
        assert_eq!(cluster.etcd().revision(), revision);
        assert_eq!(
            cluster.count(Rpc::UpdateServiceGcSafePoint) + cluster.count(Rpc::UpdateGcSafePoint),
            0
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_running_tidb_is_told_from_its_traces_and_from_our_own_keys() {
    let (cluster, client) = on(PdApi::Legacy).await;
    claim(&client, cluster.now()).await;
    cluster.etcd().put("/keyspaces/tidb/3/tidb/store/gcworker/saved_safe_point", "1");
    assert_eq!(client.neighbours().await.unwrap(), gcutil::Neighbours::default());

    let live = [
        "/tidb/server/info/1",
        MIN_START_TS,
        "/topology/tidb/db:4000/ttl",
        "/keyspaces/tidb/3/tidb/server/info/2",
    ];
    let traces = [
        "/topology/tidb/db:4000/info",
        "/tidb/ddl/global_schema_version",
        "/keyspaces/tidb/3/tidb/ddl/global_schema_version",
    ];
    live.iter().chain(&traces).for_each(|key| cluster.etcd().put(key, "1"));
    let found = client.neighbours().await.unwrap();
    assert_eq!(
        (found.live_tidb, found.tidb_traces),
        (live.map(String::from).into(), traces.map(String::from).into())
    );
}

#[tokio::test(start_paused = true)]
async fn failing_to_look_for_neighbours_is_an_error_but_a_pd_without_keyspaces_is_not() {
    let (cluster, client) = on(PdApi::Legacy).await;
    for rpc in [Rpc::EtcdRange, Rpc::GetAllKeyspaces] {
        inject(&cluster, Effect::Fail, rpc, 1);
        assert_fails(client.neighbours().await, Refused, "failed");
    }
    inject(&cluster, Effect::Unimplemented, Rpc::GetAllKeyspaces, 1);
    assert_eq!(client.neighbours().await.unwrap(), gcutil::Neighbours::default());
}

#[tokio::test(start_paused = true)]
async fn a_tidb_that_announces_zero_stops_only_legacy_gc() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        cluster.etcd().put(MIN_START_TS, "0");
        let target = cluster.now();
        let forecast = client.state().await.unwrap().limit(target);
        assert_eq!(forecast.0, if api == PdApi::New { target } else { Timestamp::ZERO });
        assert_eq!(claim(&client, target).await, forecast);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pd_that_blocks_safe_points_has_its_setting_named() {
    let (cluster, client) = on(PdApi::Legacy).await;
    cluster.begin_pd_condition(PdCondition::SafePointsBlocked);
    let (at, setting) = (cluster.now(), "block-safe-point-v1");
    assert_fails(client.advance_txn_safe_point(at).await, Refused, setting);
    assert_fails(client.advance_gc_safe_point(Swept::assumed(at)).await, Refused, setting);
    assert_fails(client.hold("dump", at, HOUR).await, Refused, setting);
}
