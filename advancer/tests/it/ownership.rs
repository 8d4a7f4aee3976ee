//! One owner writes. Standbys, observers and former owners do not.

use std::sync::Arc;

use advancer::{Advancer, Config, Mode, Standing};
use gcutil::backup::CheckpointStore;
use gcutil::{Campaign, Role, StoreId};
use mockstore::{Fate, Node, Rpc};

use crate::rig::*;

/// Stands in the election as a TiDB server does, and returns its key.
fn tidb_owns(rig: &Rig) -> String {
    let key = format!("{OWNER_PREFIX}694d7a1b2c3d4e5f");
    rig.etcd().put(&key, "0b8f2c1e-5a4d-4c7b-9e3f-6d2a1b0c9e8f");
    key
}

#[tokio::test(start_paused = true)]
async fn a_standby_does_nothing_until_the_owner_shuts_down_and_then_follows_at_once() {
    let (rig, owner) = Rig::running().await;
    let standby = rig.spawn(Config::default()).await;
    rig.wait(FLUSH).await;
    assert!(standby.reports().len() > 10);
    assert!(standby.reports().iter().all(|report| report.standing == Standing::Standby));
    assert_eq!(rig.subscribers(1), 1);

    owner.stop().await;
    rig.wait(secs(1)).await;

    assert_eq!(standby.last().standing, Standing::Owner);
    assert_eq!((rig.subscribers(1), rig.etcd().list(OWNER_PREFIX).len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_newcomer_waits_behind_tidb_unless_told_to_take_over() {
    let rig = Rig::new();
    let tidb = tidb_owns(&rig);
    let queued = rig.spawn(Config::default()).await;
    rig.wait(FLUSH * 2).await;
    assert_eq!((queued.last().standing, rig.task().checkpoint), (Standing::Standby, None));

    let forceful = rig.spawn(mode(Mode::TakeOver)).await;
    rig.wait(FLUSH + TICK).await;

    assert_eq!(rig.etcd().get(tidb), None);
    assert_eq!(forceful.last().standing, Standing::Owner);
    assert_eq!(queued.last().standing, Standing::Standby);
    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_restores_progress_when_only_the_owner_is_cut_off_from_a_store() {
    let (rig, owner) = Rig::running().await;
    let before = rig.now();
    owner.host.cut_off(Node::Store(2));
    rig.wait(FLUSH * 3).await;
    assert!(rig.checkpoint() < before);
    owner.assert_reports("store 2 ");

    let _other = rig.spawn(mode(Mode::TakeOver)).await;
    rig.wait(TICK + secs(1)).await;

    rig.assert_caught_up();
    let report = owner.last();
    assert!(report.standing == Standing::Standby && report.task.is_none());
    assert_eq!(rig.subscribers(1), 1, "the former owner's readers have ended");
}

#[tokio::test(start_paused = true)]
async fn the_owner_leaves_word_of_a_store_for_as_long_as_it_cannot_reach_it() {
    let reconnect = |_: &Rig, owner: &Daemon| owner.host.reconnect();
    let pause = |rig: &Rig, _: &Daemon| rig.etcd().pause_backup(TASK);
    for end in [reconnect, pause] {
        let (rig, owner) = Rig::running().await;
        let onlooker = rig.client(&rig.host()).await;
        let writes = rig.etcd().record("/locktide/");

        owner.host.cut_off(Node::Store(2));
        rig.wait(FLUSH * 2).await;
        assert_eq!(onlooker.unreachable().await.unwrap(), [StoreId(2)]);
        assert_eq!(writes.try_iter().count(), 1);

        end(&rig, &owner);
        rig.wait(TICK * 2).await;
        assert_eq!(onlooker.unreachable().await.unwrap(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn an_owner_whose_lease_ends_queues_again() {
    let (rig, daemon) = Rig::running().await;

    rig.etcd().expire_leases();
    rig.wait(FLUSH * 2).await;

    assert_eq!(daemon.last().standing, Standing::Owner);
    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn an_owner_that_does_not_know_it_is_deposed_changes_nothing() {
    let flush = |rig: &Rig| rig.flush_all();
    let pass_the_lag_limit = |rig: &Rig| rig.advance_clock(HOUR * 49);
    let stop = |rig: &Rig| rig.etcd().delete("/tidb/br-stream/info/pitr");
    for provoke in [flush, pass_the_lag_limit, stop] {
        let rig = Rig::new();
        let client = rig.client(&rig.host()).await;
        let mut campaign = Campaign::new(Arc::new(client.clone()), Role::Advancer);
        let fence = campaign.win().await;
        let mut advancer = Advancer::new(backend(&client), Config::default()).unwrap();
        assert_eq!(advancer.tick(&fence).await.standing, Standing::Owner);
        rig.wait(FLUSH * 2).await;

        rig.etcd().delete(&fence.key);
        provoke(&rig);
        rig.wait(secs(1)).await;
        let writes = rig.etcd().record("/tidb/br-stream/");
        rig.reset_counts();
        let report = advancer.tick(&fence).await;

        assert_eq!(report.standing, Standing::Standby);
        assert_eq!(writes.try_iter().count(), 0);
        assert_eq!(rig.count(Rpc::UpdateServiceGcSafePoint), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn an_observer_clears_locks_beside_tidb_and_writes_nothing_else() {
    let rig = Rig::new();
    tidb_owns(&rig);
    let writes = rig.etcd().record("/tidb/br-stream/");
    let observer = rig.spawn(mode(Mode::Observe)).await;
    let orphan = rig.orphan([7]);

    rig.wait(FLUSH + TICK * 2).await;
    assert_eq!(orphan.fate(), Fate::RolledBack);
    assert_eq!(observer.last().standing, Standing::Observer);
    assert!(observer.slowest().checkpoint > orphan.start_ts());

    rig.advance_clock(HOUR * 49);
    rig.wait(FLUSH * 2).await;
    assert_eq!((writes.try_iter().count(), rig.hold(HOLD)), (0, None));
}

#[tokio::test(start_paused = true)]
async fn a_dropped_advancer_leaves_nothing_running() {
    let rig = Rig::new();
    let client = rig.client(&rig.host()).await;
    let mut advancer = Advancer::new(backend(&client), Config::default()).unwrap();
    advancer.observe().await;
    rig.wait(secs(1)).await;
    assert_eq!(rig.subscribers(1), 1);

    drop(advancer);
    rig.wait(secs(1)).await;

    assert_eq!(rig.subscribers(1), 0);
}
