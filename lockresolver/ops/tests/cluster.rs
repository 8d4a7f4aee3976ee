//! The crate as an embedding program uses it, on mockstore in virtual time.

use std::sync::mpsc;
use std::time::Duration;

use locktide_ops::diagnosis::GcVerdict;
use locktide_ops::gcutil::{Election, Role};
use locktide_ops::{
    AdvancerConfig, BackupState, Client, Cluster, ErrorKind, Event, Filter, GcConfig, Timestamp,
    client,
};
use mockstore::Debris;
use serde_json::json;
use tokio::time::sleep;

const HOUR: Duration = Duration::from_secs(3600);

async fn connect() -> (mockstore::Cluster, Cluster) {
    let mock = mockstore::Cluster::builder().splits(["m"]).build();
    let client = Client::connect_with(client::Config::new(mock.pd_addresses()), mock.connector());
    let cluster = client.await.unwrap().into();
    (mock, cluster)
}

async fn assert_nobody_leads(cluster: &Cluster) {
    for role in [Role::GcWorker, Role::Advancer] {
        assert_eq!(cluster.client().leader(role).await.unwrap(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn locks_are_listed_and_settled_and_the_reports_serialise() {
    let (mock, cluster) = connect().await;
    let txn = mock.plant(Debris::PrimaryCommitted, ["a", "z"]);
    let listed = json!(cluster.locks(&Filter::default()).await.unwrap())["transactions"][0].take();
    assert_eq!(listed["start_ts"], txn.start_ts().to_string());
    assert_eq!((&listed["primary"], &listed["state"]), (&json!("61"), &json!("committed")));

    let sweep = json!(cluster.resolve_locks(&Filter::default()).await.unwrap());
    assert_eq!((&sweep["tally"]["committed"], &sweep["unfinished"]), (&json!(1), &json!([])));
    assert_eq!(mock.lock_count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_hold_limits_a_round_and_the_diagnosis_names_it() {
    let (mock, cluster) = connect().await;
    let hold = cluster.hold("dump", 24 * HOUR).await.unwrap();
    mock.advance_clock(3 * HOUR);
    let report = json!(cluster.gc(GcConfig::new(HOUR)).unwrap().run_once().await.unwrap());
    assert_eq!(report["outcome"], "advanced");
    assert_eq!(report["limited_by"]["hold"], "dump");
    assert!(report["took_seconds"].as_f64().unwrap() >= 100.0);
    assert_eq!(mock.gc_safe_point(), hold.at());

    let gc = json!(cluster.diagnose().await.unwrap())["gc"].take();
    assert_eq!((&gc["verdict"], &gc["retention_seconds"]), (&json!("blocked"), &json!(3600.0)));
    assert_eq!(gc["findings"][0]["causes"][0]["hold"], "dump");
}

#[tokio::test(start_paused = true)]
async fn a_backup_whose_holds_have_lapsed_is_at_risk_until_gc_breaks_it() {
    let (mock, cluster) = connect().await;
    let started = mock.br_log_start("pitr", [("a", "z")]);
    let worker = cluster.gc(GcConfig::new(HOUR)).unwrap();
    let state = async || cluster.overview().await.unwrap().backups[0].state;
    let at_risk = async || json!(cluster.backups_at_risk(&worker).await.unwrap());
    assert_eq!((state().await, at_risk().await), (BackupState::Running, json!([])));

    mock.br_log_pause("pitr");
    mock.advance_clock(72 * HOUR);
    let named = json!([{"task": "pitr", "checkpoint": started}]);
    assert_eq!((state().await, at_risk().await), (BackupState::Paused, named));

    worker.run_once().await.unwrap();
    assert_eq!((state().await, at_risk().await), (BackupState::Broken, json!([])));
}

#[tokio::test(start_paused = true)]
async fn the_daemon_runs_its_jobs_in_a_task_and_resigns() {
    let (mock, cluster) = connect().await;
    let started = mock.br_log_start("pitr", [("a", "z")]);
    let (sender, reports) = mpsc::channel();
    let daemon = cluster.daemon().gc(GcConfig::new(HOUR)).advancer(AdvancerConfig::default());
    let daemon = daemon.on_event(move |event| {
        if let Event::Advancer(report) = event {
            sender.send(json!(report)).unwrap();
        }
    });
    tokio::spawn(daemon.run(sleep(HOUR / 4))).await.unwrap().unwrap();

    assert!(mock.gc_safe_point() > Timestamp::ZERO);
    assert!(cluster.overview().await.unwrap().backups[0].checkpoint > Some(started));
    let last = reports.try_iter().last().unwrap();
    assert_eq!((&last["standing"], &last["task"]["name"]), (&json!("owner"), &json!("pitr")));
    assert_nobody_leads(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_setting_or_an_empty_list_starts_nothing() {
    let (mock, cluster) = connect().await;
    mock.reset_counts();
    let too_short =
        cluster.daemon().advancer(AdvancerConfig::default()).gc(GcConfig::new(HOUR / 60));
    for (daemon, cause) in [(too_short, "retention"), (cluster.daemon(), "no job")] {
        let error = daemon.run(sleep(HOUR)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(cause), "{error}");
    }
    sleep(HOUR).await;
    assert_eq!(mock.counts().into_values().sum::<u64>(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_panics_stops_the_others() {
    let (_mock, cluster) = connect().await;
    let daemon = cluster.daemon().gc(GcConfig::new(HOUR)).advancer(AdvancerConfig::default());
    let daemon = daemon.on_event(|event| assert!(!matches!(event, Event::Gc(_))));
    let error = daemon.run(sleep(HOUR)).await.unwrap_err();
    assert_eq!(error.to_string(), "a job crashed");
    assert_eq!(cluster.client().leader(Role::Advancer).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn a_running_backup_is_held_again_until_it_passes_the_lag_limit() {
    let (mock, cluster) = connect().await;
    tokio::spawn(cluster.daemon().gc(GcConfig::new(HOUR)).run(std::future::pending()));
    sleep(HOUR / 4).await;
    let started = mock.br_log_start("pitr", [("a", "z")]);
    let state = async || cluster.overview().await.unwrap().backups[0].state;
    // A store that flushes renews a hold of its own.
    (1..=3).for_each(|store| mock.break_backup(store, mockstore::BackupFault::FlushesFail));

    // Each jump is an outage in which the last hold lapses. No advancer ever comes.
    for hours in [20, 25] {
        mock.advance_clock(hours * HOUR);
        assert_eq!(mock.holds(), []);
        sleep(HOUR / 2).await;
        assert_eq!((state().await, mock.gc_safe_point()), (BackupState::Running, started.prev()));
    }
    sleep(3 * HOUR).await;
    assert_eq!(state().await, BackupState::Broken);
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_is_about_to_lapse_is_not_relied_on() {
    let (mock, cluster) = connect().await;
    let started = mock.br_log_start("pitr", [("a", "z")]);
    mock.advance_clock(30 * HOUR);
    mock.set_hold("log-backup-coordinator", started.prev(), HOUR / 60);
    mock.on_request(|mock, _, rpc| {
        if rpc == mockstore::Rpc::UpdateServiceGcSafePoint {
            mock.advance_clock(HOUR / 30);
        }
    });
    cluster.daemon().gc(GcConfig::new(HOUR)).run(sleep(HOUR / 20)).await.unwrap();
    assert_eq!(mock.gc_safe_point(), started.prev());
}

/// In virtual time, so the figure is the deadlines' and not the machine's.
#[tokio::test(start_paused = true)]
async fn peers_that_hang_cost_a_diagnosis_at_most_eleven_seconds() {
    use mockstore::{Debris, Effect, Fault, Node, Rpc};
    type Outage = fn(&mockstore::Cluster);
    let outages: [(Outage, &str); 6] = [
        (|mock| mock.set_pd_leader(None), "quorum"),
        (|mock| mock.hang(Node::Pd(0)), "quorum"),
        (|mock| [2, 3].into_iter().for_each(|id| mock.hang(Node::Store(id))), "NoQuorum"),
        (|mock| _ = mock.inject(Fault::new(Effect::Hang).on(Rpc::EtcdRange)), "the last GC rounds"),
        (|mock| _ = mock.inject(Fault::new(Effect::Hang).on(Rpc::ScanLock)), "the locks on store"),
        (|mock| _ = mock.inject(Fault::new(Effect::Hang).on(Rpc::ScanRegions)), "the regions of"),
    ];
    for (outage, told) in outages {
        let (mock, cluster) = connect().await;
        mock.br_log_start("pitr", [("a", "z")]);
        mock.plant(Debris::Prewritten, ["k"]);
        mock.advance_clock(HOUR);
        mock.flush_all();
        outage(&mock);
        let started = tokio::time::Instant::now();
        let result = cluster.diagnose().await.map_err(|error| format!("{error:#}"));
        assert!(started.elapsed().as_millis() <= 11_100, "{told}: {:?}", started.elapsed());
        assert!(format!("{result:?}").contains(told), "no {told:?} in {result:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_falls_silent_shows_before_its_lease_ends() {
    let (_mock, cluster) = connect().await;
    let daemon = tokio::spawn(cluster.daemon().gc(GcConfig::new(HOUR)).run(std::future::pending()));
    sleep(HOUR / 20).await;
    assert_eq!(cluster.diagnose().await.unwrap().gc.verdict, GcVerdict::Healthy);
    daemon.abort();
    sleep(HOUR / 120).await;
    let gc = cluster.diagnose().await.unwrap().gc;
    assert_eq!(gc.verdict, GcVerdict::Blocked, "{gc:?}");
}

#[tokio::test(start_paused = true)]
async fn the_janitors_reports_serialise() {
    let (mock, cluster) = connect().await;
    let orphan = mock.plant(mockstore::Debris::Prewritten, ["k"]);
    let (sender, reports) = mpsc::channel();
    let daemon = cluster.daemon().janitor(Default::default()).on_event(move |event| {
        if let Event::Janitor(locktide_ops::janitor::Event::Tick(report)) = event {
            sender.send(json!(report)["cleared"][0].clone()).unwrap();
        }
    });
    daemon.run(sleep(HOUR / 30)).await.unwrap();
    let cleared = reports.try_iter().find(|it| !it.is_null()).unwrap();
    assert_eq!(cleared["start_ts"], orphan.start_ts().to_string());
    assert_eq!(cleared["ending"], "rolled_back");
}
