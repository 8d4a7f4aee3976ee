//! The hold stays one below the stored checkpoint, and says when GC has passed it.

use advancer::{Config, Problem};
use gcutil::Timestamp;
use mockstore::{Cluster, Effect, Fault, PdApi, Rpc};

use crate::rig::*;

fn on_both_generations() -> impl Iterator<Item = Rig> {
    [PdApi::Legacy, PdApi::New].into_iter().map(|api| Rig::on(Cluster::builder().pd_api(api)))
}

#[tokio::test(start_paused = true)]
async fn the_hold_is_one_below_the_checkpoint_and_lasts_a_day() {
    for rig in on_both_generations() {
        let (rig, _daemon) = rig.with_owner(Config::default()).await;
        rig.wait(FLUSH * 2).await;

        let hold = rig.holds().into_iter().find(|hold| hold.id == HOLD).unwrap();
        assert_eq!(hold.at.get(), rig.checkpoint().get() - 1);
        assert!((HOUR * 24 - TICK..=HOUR * 24).contains(&hold.expires_in.unwrap()), "{hold:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_of_zero_does_not_wrap_the_hold_around() {
    let rig = Rig::without_task(Cluster::builder());
    rig.start_task(Timestamp::ZERO);
    let _daemon = rig.spawn(Config::default()).await;

    rig.wait(secs(1)).await;

    assert_eq!(rig.hold(HOLD), Some(Timestamp::ZERO));
}

#[tokio::test(start_paused = true)]
async fn a_lapsed_hold_is_taken_again() {
    let (rig, _daemon) = Rig::running().await;

    rig.remove_hold(HOLD);
    rig.wait(TICK).await;

    assert_eq!(rig.hold(HOLD), Some(rig.checkpoint().prev()));
}

#[tokio::test(start_paused = true)]
async fn while_etcd_refuses_writes_the_report_and_the_hold_follow_the_stored_value() {
    let (rig, daemon) = Rig::running().await;
    let stored = rig.checkpoint();

    rig.inject(Fault::new(Effect::Fail).on(Rpc::EtcdTxn));
    rig.wait(FLUSH * 3).await;
    assert_eq!(rig.checkpoint(), stored);
    assert_eq!(daemon.last().task.unwrap().checkpoint, Some(stored));
    assert_eq!(rig.hold(HOLD), Some(stored.prev()));
    assert!(matches!(daemon.last().problems[..], [Problem::Cluster(_)]));

    rig.heal();
    rig.wait(TICK * 2).await;
    rig.assert_caught_up();
}

#[tokio::test(start_paused = true)]
async fn once_gc_has_passed_the_checkpoint_the_backup_is_broken_and_stays_so() {
    for rig in on_both_generations() {
        let (rig, daemon) = rig.with_owner(Config::default()).await;
        let stored = rig.checkpoint();
        rig.etcd().pause_backup(TASK);
        rig.wait(TICK).await;
        rig.remove_hold(HOLD);
        let collected = rig.now();
        rig.force_gc_safe_point(collected);

        rig.etcd().resume_backup(TASK);
        rig.wait(FLUSH * 3).await;

        assert_eq!(rig.checkpoint(), stored);
        daemon.assert_reports(&format!("GC has reached {collected}, past its checkpoint {stored}"));
    }
}
