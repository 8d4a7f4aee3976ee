//! What one round does to the locks and the safe points.

use std::time::Duration;

use gcutil::{Blocker, RoundLog, RoundOutcome, Timestamp};
use gcworker::{Config, Error, Outcome, Phase};
use mockstore::{Cluster, Debris, Fate, Misreport, PdApi, Rpc};
use tokio::time::sleep;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn the_first_round_settles_old_locks_and_frees_old_versions() {
    for api in APIS {
        let cluster = cluster(api);
        cluster.plant(Debris::Prewritten, ["b", "y"]);
        let fragile = plant_fragile(&cluster);
        let target = ago(&cluster, RETENTION);

        let report = worker(&cluster, RETENTION).await.run_once().await.unwrap();

        assert_eq!((cluster.txn_safe_point(), cluster.gc_safe_point()), (target, target));
        assert_eq!((report.outcome, report.granted), (Outcome::Advanced, Some(target)));
        assert_eq!((report.txn_safe_point_before.get(), report.txn_safe_point_after), (0, target));
        assert_eq!(
            report.to_string(),
            format!(
                "GC safe point moved from 0 to {target}; \
                 regions: 3, locks: 4, committed: 1, rolled back: 1, failed ranges: 0"
            )
        );
        assert_intact(&cluster, &fragile);
        assert_eq!(cluster.version_count("a"), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_target_follows_pd_however_far_off_the_host_clock_is() {
    for skew in [std::time::SystemTime::now() + 24 * HOUR, std::time::UNIX_EPOCH + 24 * HOUR] {
        let cluster = Cluster::builder().start_time(skew).build();
        let target = ago(&cluster, HOUR);
        worker(&cluster, HOUR).await.run_once().await.unwrap();
        assert_eq!(cluster.gc_safe_point(), target);
    }
}

#[tokio::test(start_paused = true)]
async fn readers_hear_of_the_safe_point_a_whole_wait_before_it_takes_effect() {
    for api in APIS {
        let cluster = cluster(api);
        let target = ago(&cluster, RETENTION);
        let worker = worker(&cluster, RETENTION).await;
        let watch = async {
            sleep(MINUTE / 60).await;
            assert_eq!(cluster.txn_safe_point(), target);
            sleep(Config::DEFAULT_READER_WAIT - MINUTE / 59).await;
            assert!(matches!(worker.phase(), Phase::WaitingForReaders { .. }));
            assert_eq!(cluster.gc_safe_point(), Timestamp::ZERO);
        };
        let (report, ()) = tokio::join!(worker.run_once(), watch);
        assert_eq!((report.unwrap().gc_safe_point_after, worker.phase()), (target, Phase::Idle));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hold_limits_the_round_and_spares_the_transaction_that_starts_at_it() {
    for api in APIS {
        let cluster = cluster(api);
        let at = ago(&cluster, HOUR);
        let txns = [(at.prev(), "a"), (at, "b"), (at.next(), "c")].map(|(start_ts, key)| {
            cluster.begin([key]).started_at(start_ts).ttl(2 * HOUR).leave(Debris::Prewritten)
        });
        cluster.set_hold("dump", at, HOUR);

        let report = worker(&cluster, RETENTION).await.run_once().await.unwrap();

        assert_eq!((cluster.gc_safe_point(), cluster.txn_safe_point()), (at, at));
        assert_eq!(report.limited_by, Some(Blocker::Hold("dump".into())));
        assert!(report.to_string().contains("limited by hold \"dump\""));
        assert_eq!(
            txns.each_ref().map(|t| t.fate()),
            [Fate::RolledBack, Fate::Locked, Fate::Locked]
        );
        txns[1].clone().commit_all().unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_does_not_move_blocks_without_scans_until_it_expires() {
    for api in APIS {
        for at in [Timestamp::ZERO, ago(&cluster(api), 72 * HOUR)] {
            let cluster = cluster(api);
            cluster.set_hold("changefeed", at, HOUR);
            let worker = worker(&cluster, RETENTION).await;
            worker.run_once().await.unwrap();
            cluster.reset_counts();

            let report = worker.run_once().await.unwrap();
            assert_eq!((report.outcome, report.gc_safe_point_after), (Outcome::Blocked, at));
            assert_eq!(report.limited_by, Some(Blocker::Hold("changefeed".into())));
            assert_eq!((cluster.count(Rpc::ScanLock), cluster.holds().len()), (0, 1));

            cluster.advance_clock(HOUR + MINUTE);
            let report = worker.run_once().await.unwrap();
            assert_eq!((report.limited_by, cluster.gc_safe_point()), (None, report.target));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_raised_retention_waits_and_touches_no_lock() {
    for api in APIS {
        let cluster = cluster(api);
        worker(&cluster, RETENTION).await.run_once().await.unwrap();
        let safe_point = cluster.gc_safe_point();
        let orphan = cluster.plant(Debris::Prewritten, ["a"]);
        cluster.advance_clock(HOUR);
        cluster.reset_counts();

        let report = worker(&cluster, 24 * HOUR).await.run_once().await.unwrap();

        let resumes_at = safe_point.saturating_add(24 * HOUR);
        let Outcome::Waiting { resumes_at: reported, .. } = report.outcome else {
            panic!("the round did not wait: {report}");
        };
        assert_eq!((reported, report.granted), (resumes_at, None));
        assert!(report.to_string().ends_with(&format!("until {resumes_at}")));
        assert_eq!((cluster.count(Rpc::ScanLock), orphan.fate()), (0, Fate::Locked));
        assert_eq!((cluster.gc_safe_point(), cluster.txn_safe_point()), (safe_point, safe_point));
    }
}

#[tokio::test(start_paused = true)]
async fn a_round_costs_one_scan_per_region_with_or_without_a_backup_task() {
    for has_task in [false, true] {
        let cluster = Cluster::builder().regions(2500).build();
        if has_task {
            cluster.br_log_start("pitr", [("", "z")]);
            sleep(2 * RETENTION).await;
        }
        let worker = worker(&cluster, RETENTION).await;
        cluster.reset_counts();
        assert_eq!(worker.run_once().await.unwrap().tally.regions(), 2500);
        assert_eq!(cluster.count(Rpc::ScanLock), 2500);
        assert_eq!(cluster.count(Rpc::ScanRegions), 3, "1,024 regions to a listing");
    }
}

#[tokio::test(start_paused = true)]
async fn one_bad_region_keeps_the_safe_point_and_the_same_target_is_tried_again() {
    for api in APIS {
        let cluster = cluster(api);
        let fragile = plant_fragile(&cluster);
        let at = ago(&cluster, HOUR / 2);
        cluster.set_hold("pin", at, Duration::MAX);
        cluster.drop_leader("h");
        let client = connect(&cluster, &cluster.host()).await;
        let worker = worker_on(&client, Config::new(RETENTION));

        let Err(Error::Incomplete { report, .. }) = worker.run_once().await else { panic!() };

        let named = report.failures.iter().map(|failure| failure.region.as_ref().unwrap().id.0);
        assert_eq!(named.collect::<Vec<_>>(), [cluster.region("h").id]);
        assert_eq!((report.outcome, cluster.gc_safe_point().get()), (Outcome::Incomplete, 0));
        assert!(report.took > report.sweep_took / 2 && report.sweep_took > MINUTE);
        assert_eq!(cluster.lock_count(), 1);

        cluster.heal();
        assert_eq!(worker.run_once().await.unwrap().gc_safe_point_after, at);
        assert_intact(&cluster, &fragile);
        let [second, first] = &client.recent().await.unwrap()[..] else { panic!() };
        assert_eq!((first.outcome, second.outcome), (RoundOutcome::Failed, RoundOutcome::Advanced));
        assert!(first.error.as_ref().unwrap().contains("it is: cannot sweep [\"g\", \"m\")"));
        assert_eq!((second.regions, second.locks, second.committed), (3, 1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn what_pd_misreports_for_a_while_is_still_swept() {
    let cluster = cluster(PdApi::Legacy);
    let fragile = plant_fragile(&cluster);
    let worker = worker(&cluster, RETENTION).await;
    let lies = async {
        for misreport in [Some(Misreport::Peerless), Some(Misreport::Missing), None] {
            assert_eq!(cluster.gc_safe_point(), Timestamp::ZERO);
            cluster.misreport_region("h", misreport);
            sleep(MINUTE / 6).await;
        }
    };
    let ((), report) = tokio::join!(lies, worker.run_once());
    assert_eq!(report.unwrap().outcome, Outcome::Advanced);
    assert_intact(&cluster, &fragile);
}

#[tokio::test(start_paused = true)]
async fn a_plan_predicts_the_round_and_changes_nothing() {
    for api in APIS {
        let cluster = cluster(api);
        plant_fragile(&cluster);
        cluster.set_hold("dump", ago(&cluster, HOUR / 2), HOUR);
        let worker = worker(&cluster, RETENTION).await;
        for outcome in [Outcome::Advanced, Outcome::Blocked] {
            let before = (cluster.etcd().revision(), cluster.locks());
            let plan = worker.plan().await.unwrap();
            assert_eq!((cluster.etcd().revision(), cluster.locks()), before);
            let report = worker.run_once().await.unwrap();
            assert_eq!((plan.outcome, report.outcome), (outcome, outcome));
            assert_eq!(
                (Some(plan.safe_point), plan.limited_by),
                (report.granted, report.limited_by)
            );
        }
    }
}

#[test]
fn a_retention_under_the_floor_and_a_zero_interval_are_refused() {
    let error = Config::new(9 * MINUTE).validate().unwrap_err();
    assert!(error.to_string().contains("under the floor of 10 minutes"), "{error}");
    let mut config = Config::new(RETENTION);
    config.validate().unwrap();
    config.interval = Duration::ZERO;
    assert!(matches!(config.validate(), Err(Error::ZeroInterval)));
}
