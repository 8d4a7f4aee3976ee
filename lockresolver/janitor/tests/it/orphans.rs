//! What goes, how soon, and what stays.

use std::time::Duration;

use gcutil::{Ending, ErrorKind};
use janitor::Config;
use mockstore::{Cluster, Debris, Fate};
use tokio::time::sleep;

use crate::rig::{HOUR, MINUTE, Running, SECOND, assert_orphans_go, connect, janitor_on, key_in};

#[tokio::test(start_paused = true)]
async fn an_orphan_goes_within_a_minute_at_any_phase_of_the_timers() {
    for stores in [1, 3, 5] {
        let cluster = Cluster::builder().stores(stores).regions(9).build();
        let janitor = Running::on(&cluster).await;
        // Each turn takes 63 s, so twenty meet every second of TiKV's 20 s. The same region is
        // pinned again while it still shows the last orphan.
        for _ in 0..20 {
            assert_orphans_go(&cluster, &[4]).await;
        }
        assert_eq!(janitor.cleared().len(), 20);
    }
}

#[tokio::test(start_paused = true)]
async fn each_of_a_stream_of_orphans_goes_between_30_and_60_seconds() {
    let cluster = Cluster::builder().regions(4).build();
    let _janitor = Running::on(&cluster).await;
    let mut orphans = Vec::new();
    for second in 0..300 {
        let txn = cluster.begin([key_in(second % 7 % 4, &second.to_string())]);
        orphans.push(txn.ttl(Duration::ZERO).leave(Debris::Prewritten));
        sleep(SECOND).await;
        for (age, orphan) in (1..).zip(orphans.iter().rev()) {
            match orphan.fate() {
                Fate::Locked => assert!(age < 60, "one is left after {age} s"),
                _ => assert!(age >= 30, "one went after {age} s"),
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_prewrite_ends_as_it_must_and_is_reported_once() {
    use Debris::{Pessimistic, Shared, SharedCommitted, SharedPrewritten};
    for &debris in Debris::ALL {
        // One region holds all the keys: locks that pin nothing go only beside one that does.
        let is_partly_unseen = matches!(debris, Shared | SharedPrewritten)
            || matches!(debris, Debris::StalePessimistic | Debris::StalePrimaryIsSecondary);
        let splits = if is_partly_unseen { vec![] } else { vec!["g", "m"] };
        let cluster = Cluster::builder().splits(splits).build();
        let janitor = Running::on(&cluster).await;
        let txn = cluster.plant(debris, ["a", "h", "x"]);
        sleep(MINUTE).await;

        let cleared = Vec::from_iter(janitor.cleared().iter().map(|it| (it.start_ts, it.ending)));
        let (fate, ending) = match txn.commit_ts().filter(|_| debris.must_commit()) {
            _ if matches!(debris, Pessimistic | SharedCommitted) => (Fate::Locked, None),
            Some(commit_ts) => (Fate::Committed(commit_ts), Some(Ending::Committed)),
            None => (Fate::RolledBack, Some(Ending::RolledBack)),
        };
        assert_eq!(txn.fate(), fate, "{debris:?}");
        assert_eq!(cleared, Vec::from_iter(ending.map(|it| (txn.start_ts(), it))), "{debris:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_prewrites_late_is_found_above_its_start() {
    let cluster = Cluster::builder().regions(9).build();
    let _janitor = Running::on(&cluster).await;
    let orphan = cluster.begin([key_in(3, "a")]).aged(HOUR).ttl(HOUR).leave(Debris::Prewritten);
    sleep(MINUTE).await;
    assert_eq!(orphan.fate(), Fate::RolledBack);
}

#[tokio::test(start_paused = true)]
async fn a_heartbeating_transaction_survives_and_goes_a_minute_after_its_last_beat() {
    let cluster = Cluster::builder().splits(["m"]).build();
    let _janitor = Running::on(&cluster).await;
    let [mut finishing, mut crashing] =
        [["a", "x"], ["b", "y"]].map(|keys| cluster.plant(Debris::Prewritten, keys));
    for _ in 0..600 {
        finishing.heartbeat(SECOND * 3).unwrap();
        crashing.heartbeat(SECOND * 3).unwrap();
        sleep(SECOND).await;
    }
    finishing.commit_all().expect("it was left alone");
    sleep(MINUTE).await;
    assert_eq!(crashing.fate(), Fate::RolledBack);
}

#[tokio::test(start_paused = true)]
async fn a_transaction_over_many_regions_goes_in_one_tick() {
    let cluster = Cluster::builder().regions(1500).build();
    let keys = (0..1500).map(|region| key_in(region, "a"));
    let orphan = cluster.begin(keys).aged(MINUTE).leave(Debris::Prewritten);
    let report = janitor_on(&connect(&cluster).await).run_once().await.unwrap();
    assert_eq!((orphan.fate(), report.cleared.len(), report.scans), (Fate::RolledBack, 1, 1500));
}

#[test]
fn settings_that_could_not_work_are_refused() {
    let [mut hasty, mut restless] = [Config::default(), Config::default()];
    (hasty.threshold, restless.tick_interval) = (SECOND * 29, Duration::ZERO);
    for (config, cause) in [(hasty, "at least 30s"), (restless, "above zero")] {
        let error = config.validate().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(cause), "{error}");
    }
}
