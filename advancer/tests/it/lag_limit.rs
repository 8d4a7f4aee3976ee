//! A task that is too far behind is paused, and no other.

use std::time::Duration;

use advancer::{Config, Problem};
use mockstore::{BackupFault, Cluster, Effect, Fault, Node, Rpc};

use crate::rig::*;

const LIMIT: Duration = secs(20 * 60);
const PAUSE_HOLD: &str = "pitr_pause_safepoint";

async fn stuck(limit: Option<Duration>) -> (Rig, Daemon) {
    let config = config(|config| config.checkpoint_lag_limit = limit);
    let (rig, daemon) = Rig::new().with_owner(config).await;
    rig.break_backup(2, BackupFault::FlushesFail);
    (rig, daemon)
}

fn five_days_old() -> Rig {
    let rig = Rig::without_task(Cluster::builder().regions(REGIONS));
    rig.start_task(rig.now().saturating_sub(HOUR * 24 * 5));
    rig
}

#[tokio::test(start_paused = true)]
async fn a_task_is_paused_beyond_the_limit_with_its_checkpoint_protected() {
    let (rig, daemon) = stuck(Some(LIMIT)).await;

    rig.wait(LIMIT - TICK * 2).await;
    assert!(!rig.task().paused);
    rig.wait(TICK * 3).await;

    let pause = String::from_utf8(rig.etcd().get(PAUSE_KEY).unwrap().into()).unwrap();
    assert!(pause.contains(r#""severity":"ERROR""#), "{pause}");
    assert_eq!(rig.hold(PAUSE_HOLD), Some(rig.checkpoint().prev()));
    let mut problems = daemon.problems();
    problems.retain(|it| !it.to_string().starts_with("store 2 was asked to flush"));
    assert!(matches!(problems[..], [Problem::LagLimit { limit: LIMIT, .. }]), "{problems:?}");
    assert!(daemon.last().task.unwrap().is_paused);
}

#[tokio::test(start_paused = true)]
async fn a_resumed_task_gets_time_to_catch_up_and_can_be_paused_again() {
    let (rig, _daemon) = stuck(Some(LIMIT)).await;
    rig.wait(LIMIT + TICK).await;

    rig.etcd().resume_backup(TASK);
    rig.wait(FLUSH + TICK).await;
    assert!(!rig.task().paused);
    rig.wait(FLUSH).await;
    assert!(rig.task().paused);

    rig.heal_backup(2);
    rig.etcd().resume_backup(TASK);
    rig.wait(LIMIT).await;
    assert!(!rig.task().paused);
    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn without_a_limit_no_lag_pauses_a_task() {
    let (rig, daemon) = stuck(None).await;

    rig.advance_clock(HOUR * 24 * 30);
    rig.wait(FLUSH * 3).await;

    assert!(daemon.last().task.unwrap().lag > Some(HOUR * 24 * 30));
    assert!(!rig.task().paused);
}

#[tokio::test(start_paused = true)]
async fn an_old_task_whose_stores_are_current_is_not_paused() {
    let rig = five_days_old();
    let _daemon = rig.spawn(Config::default()).await;

    rig.wait(FLUSH * 4).await;

    assert!(!rig.task().paused);
    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn a_new_owner_with_a_gap_neither_pauses_nor_lowers_a_recent_checkpoint() {
    let (rig, first) = five_days_old().with_owner(Config::default()).await;
    first.stop().await;
    let stored = rig.checkpoint();
    rig.stop(Node::Store(2));
    let writes = rig.etcd().record("/tidb/br-stream/checkpoint/");

    let _second = rig.spawn(Config::default()).await;
    rig.wait(FLUSH * 4).await;

    assert!(!rig.task().paused);
    assert_eq!((rig.checkpoint(), writes.try_iter().count()), (stored, 0));
}

#[tokio::test(start_paused = true)]
async fn an_old_task_with_nothing_recent_is_paused() {
    let rig = five_days_old();
    rig.break_backup(2, BackupFault::FlushesFail);
    let _daemon = rig.spawn(Config::default()).await;

    rig.wait(FLUSH * 2).await;

    assert!(rig.task().paused);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_stops_during_the_tick_that_would_pause_it_is_left_no_hold() {
    let (rig, _daemon) = stuck(Some(LIMIT)).await;
    rig.wait(FLUSH * 2).await;
    rig.advance_clock(LIMIT);
    // The next tick has read the task when its first write sets out.
    rig.inject(Fault::new(Effect::Delay(secs(5))).on(Rpc::EtcdTxn).times(1));
    rig.reset_counts();
    while rig.count(Rpc::EtcdTxn) == 0 {
        rig.wait(secs(1)).await;
    }

    rig.etcd().stop_backup(TASK);
    rig.wait(TICK).await;

    assert_eq!((rig.hold(PAUSE_HOLD), rig.hold(HOLD)), (None, None));
    assert_eq!(rig.etcd().get(PAUSE_KEY), None);
}
