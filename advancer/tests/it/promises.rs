//! Stores promise too much after a failed upload or a pause. The checkpoint never does.
//!
//! `Rig::wait` checks all the while that no commit below the checkpoint is missing from storage.

use std::time::Duration;

use advancer::Config;
use gcutil::Timestamp;
use mockstore::{BackupFault, Cluster, Node};

use crate::rig::*;

#[derive(Clone, Copy, Debug)]
enum Setup {
    Current,
    NeverAsking,
    NoFlushNow,
    PolledOnly,
}

const SETUPS: [Setup; 4] =
    [Setup::Current, Setup::NeverAsking, Setup::NoFlushNow, Setup::PolledOnly];

impl Setup {
    fn config(self) -> Config {
        config(|config| _ = config.flush_spacing.take_if(|_| matches!(self, Self::NeverAsking)))
    }

    /// Leaves the stores with no fault but their age.
    fn mend(self, rig: &Rig) {
        let faults: &[_] = match self {
            Self::Current | Self::NeverAsking => &[],
            Self::NoFlushNow => &[BackupFault::NoFlushNow],
            Self::PolledOnly => &[BackupFault::NoFlushNow, BackupFault::NoSubscriptions],
        };
        for store in rig.stores() {
            rig.heal_backup(store);
            faults.iter().for_each(|&fault| rig.break_backup(store, fault));
        }
    }

    /// Only store 1 leads, so that nothing else holds the checkpoint back.
    async fn start(self) -> (Rig, Daemon) {
        let rig = Rig::on(Cluster::builder());
        self.mend(&rig);
        let daemon = rig.spawn(self.config()).await;
        rig.wait(FLUSH * 3).await;
        assert!(rig.checkpoint() > rig.task().start_ts, "{self:?}");
        (rig, daemon)
    }

    /// Makes store 1 publish a value past a commit that it has not uploaded, and returns that commit.
    async fn retry_a_flush(self, rig: &Rig) -> Timestamp {
        rig.put("first", "v");
        rig.break_backup(1, BackupFault::UploadsFail);
        assert!(!rig.flush(1));
        let commit_ts = rig.put("second", "v");
        rig.wait(secs(1)).await;
        self.mend(rig);
        assert!(rig.flush(1));
        commit_ts
    }

    async fn assert_recovers(self, rig: &Rig, commit_ts: Timestamp) {
        rig.wait(FLUSH * 5).await;
        assert!(rig.checkpoint() > commit_ts, "{self:?}");
    }
}

/// Leaves store 1 about to publish a value past a commit whose file a pause has discarded.
async fn pause_and_move(rig: &Rig, pause: Duration) -> Timestamp {
    let commit_ts = rig.put("key", "v");
    rig.wait(secs(11)).await;
    rig.br_log_pause(TASK);
    rig.move_leader("key", 2);
    rig.set_flush_interval(2, secs(240));
    rig.wait(pause).await;
    rig.br_log_resume(TASK);
    commit_ts
}

#[tokio::test(start_paused = true)]
async fn a_retried_flush_counts_only_once_the_next_has_succeeded() {
    for setup in SETUPS {
        let (rig, _daemon) = setup.start().await;

        let commit_ts = setup.retry_a_flush(&rig).await;
        rig.break_backup(1, BackupFault::UploadsFail);
        rig.wait(FLUSH).await;
        assert!(rig.checkpoint() < commit_ts, "{setup:?}");

        setup.mend(&rig);
        setup.assert_recovers(&rig, commit_ts).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_owner_does_not_believe_a_retried_flush_that_it_did_not_see() {
    for setup in SETUPS {
        let (rig, first) = setup.start().await;
        first.stop().await;
        let commit_ts = setup.retry_a_flush(&rig).await;

        let _second = rig.spawn(setup.config()).await;
        setup.assert_recovers(&rig, commit_ts).await;
    }
}

#[tokio::test(start_paused = true)]
async fn values_from_before_a_pause_never_count_however_short_it_was() {
    for (setup, pause) in SETUPS.into_iter().flat_map(|it| [(it, TICK), (it, Duration::ZERO)]) {
        let (rig, _daemon) = setup.start().await;
        // Store 1 keeps a region, so that its later flushes show.
        rig.split("m");

        let commit_ts = pause_and_move(&rig, pause).await;
        for _ in 0..2 {
            rig.wait(secs(1)).await;
            rig.flush(1);
        }

        setup.assert_recovers(&rig, commit_ts).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_owner_does_not_believe_values_from_before_a_pause_that_it_did_not_see() {
    for setup in SETUPS {
        let (rig, first) = setup.start().await;
        rig.split("m");
        first.stop().await;
        let commit_ts = pause_and_move(&rig, TICK).await;

        let _second = rig.spawn(setup.config()).await;
        for _ in 0..2 {
            rig.wait(secs(1)).await;
            rig.flush(1);
        }

        setup.assert_recovers(&rig, commit_ts).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_flush_after_a_restart_or_an_unseen_pause_confirms_nothing_from_before() {
    let interruptions: [fn(&Rig); 3] = [
        |rig| (rig.stop(Node::Store(1)), rig.resume(Node::Store(1))).0,
        |rig| (rig.br_log_pause(TASK), rig.br_log_resume(TASK)).0,
        |rig| (rig.br_log_pause(TASK), rig.br_log_resume(TASK), rig.etcd().compact()).0,
    ];
    for (setup, interrupt) in SETUPS.into_iter().flat_map(|it| interruptions.map(|f| (it, f))) {
        let (rig, _daemon) = setup.start().await;
        rig.split("m");
        let commit_ts = setup.retry_a_flush(&rig).await;
        rig.break_backup(1, BackupFault::UploadsFail);
        rig.wait(secs(130)).await;

        interrupt(&rig);
        rig.move_leader("second", 2);
        rig.set_flush_interval(2, secs(240));
        setup.mend(&rig);
        rig.flush(1);

        setup.assert_recovers(&rig, commit_ts).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_its_store_has_paused_loses_nothing() {
    let (rig, daemon) = Rig::running().await;
    let commit_ts = rig.put(key(rig.region_on(1), ""), "v");
    rig.break_backup(1, BackupFault::UploadsFail);

    rig.wait(FLUSH * 3).await;
    assert!(daemon.last().task.unwrap().is_paused);

    rig.heal_backup(1);
    rig.br_log_resume(TASK);
    rig.wait(TICK * 2).await;
    assert!(rig.checkpoint() > commit_ts);
}

#[tokio::test(start_paused = true)]
async fn a_region_that_moves_between_any_two_flushes_still_counts() {
    let rig = Rig::new();
    let _daemon = rig.spawn(Setup::NeverAsking.config()).await;
    rig.wait(FLUSH * 2).await;

    for step in 0..30 {
        rig.move_leader(key(7, ""), step % 3 + 1);
        rig.put(key(7, ""), "v");
        rig.wait(secs(50)).await;
        rig.flush(step % 3 + 1);
        assert!(rig.lag() < FLUSH * 3, "{:?}", rig.lag());
    }
}

/// The worst lag of six flush intervals, under transactions that take two seconds each.
async fn worst_lag(setup: Setup, regions: usize, interval: Duration) -> Duration {
    let rig = Rig::on(Cluster::builder().regions(regions).flush_interval(interval));
    setup.mend(&rig);
    let _daemon = rig.spawn(setup.config()).await;
    let mut worst = Duration::ZERO;
    for step in 0..interval.as_secs() as usize * 3 {
        let mut txn = rig.orphan([step % regions]);
        tokio::time::sleep(secs(2)).await;
        txn.commit_all().unwrap();
        worst = worst.max(rig.lag());
    }
    worst
}

#[tokio::test(start_paused = true)]
async fn confirming_adds_at_most_15_seconds_of_lag_or_else_one_flush_period() {
    for (interval, period) in [(10, 10), (18, 15), (30, 25), (180, 145)] {
        for (setup, regions) in
            [(Setup::Current, 1), (Setup::Current, REGIONS), (Setup::NoFlushNow, REGIONS)]
        {
            // Believing each table at once costs a period, a tick and the oldest transaction.
            let unconfirmed = secs(period) + TICK + secs(2);
            let added = if matches!(setup, Setup::Current) { secs(15) } else { secs(period) };
            let worst = worst_lag(setup, regions, secs(interval)).await;
            assert!(worst <= unconfirmed + added, "{setup:?}, {regions}, {interval} s: {worst:?}");
        }
    }
}
