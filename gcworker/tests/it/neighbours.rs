//! Others who collect, or may: TiDB, keyspaces, and applications.

use gcutil::Timestamp;
use gcworker::{Config, Error, Refusal, Step};
use mockstore::{Cluster, Debris, Effect, Fault, PdApi, Rpc};
use tokio::time::sleep;

use crate::support::*;

const LIVE_TIDB: &str = "/tidb/server/info/1";
const TIDB_TRACE: &str = "/tidb/ddl/global_schema_version";

async fn round_allowing_traces(cluster: &Cluster) -> Result<gcworker::Report, Error> {
    let mut config = Config::new(RETENTION);
    config.allow_tidb_traces = true;
    worker_on(&connect(cluster, &cluster.host()).await, config).run_once().await
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(ending: Result<T, Error>) -> Refusal {
    let Err(Error::Refused(refusal)) = ending else { panic!("{ending:?}") };
    refusal
}

#[tokio::test(start_paused = true)]
async fn a_live_tidb_stops_the_round_before_it_changes_anything() {
    for api in APIS {
        let cluster = cluster(api);
        plant_fragile(&cluster);
        cluster.etcd().put(LIVE_TIDB, "{}");
        let before = (cluster.etcd().revision(), cluster.locks());
        let refusal = refusal(round_allowing_traces(&cluster).await);
        assert_eq!(refusal, Refusal::TidbIsLive(LIVE_TIDB.into()));
        assert_eq!((cluster.etcd().revision(), cluster.locks()), before);
        assert_eq!(cluster.txn_safe_point(), Timestamp::ZERO);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tidb_that_starts_mid_round_keeps_the_safe_point() {
    let cluster = cluster(PdApi::Legacy);
    cluster.on_scan_locks(|cluster, _| cluster.etcd().put(LIVE_TIDB, "{}"));
    let refusal = refusal(worker(&cluster, RETENTION).await.run_once().await);
    assert!(refusal.to_string().starts_with("TiDB is running"));
    assert_eq!(cluster.gc_safe_point(), Timestamp::ZERO);
}

#[tokio::test(start_paused = true)]
async fn traces_of_tidb_need_an_opt_in() {
    let cluster = cluster(PdApi::Legacy);
    cluster.etcd().put(TIDB_TRACE, "42");
    let refusal = refusal(worker(&cluster, RETENTION).await.run_once().await);
    assert_eq!(refusal, Refusal::TidbLeftTraces(TIDB_TRACE.into()));
    let report = round_allowing_traces(&cluster).await.unwrap();
    assert_eq!(cluster.gc_safe_point(), report.target);
}

#[tokio::test(start_paused = true)]
async fn an_etcd_that_cannot_be_read_is_not_taken_for_the_absence_of_tidb() {
    let cluster = cluster(PdApi::New);
    let worker = worker(&cluster, RETENTION).await;
    cluster.inject(Fault::new(Effect::DropRequest).on(Rpc::EtcdRange));
    let error = worker.run_once().await.unwrap_err();
    assert!(matches!(error, Error::Cluster { step: Step::Inspect, .. }), "{error:?}");
    assert_eq!(cluster.txn_safe_point(), Timestamp::ZERO);
}

#[tokio::test(start_paused = true)]
async fn keyspaces_are_all_cleaned_unless_one_collects_itself() {
    for api in APIS {
        let cluster = cluster(api);
        cluster.add_keyspace(1, "shared", &[]);
        cluster.add_keyspace(2, "own", &[("gc_management_type", "keyspace_level")]);
        for key in ["x\0\0\x01k", "x\0\0\x02k", "raw-looking"] {
            cluster.begin([key]).aged(HOUR).leave(Debris::Prewritten);
        }
        let refusal = refusal(round_allowing_traces(&cluster).await);
        assert!(matches!(refusal, Refusal::KeyspaceCollectsItself(name) if name.contains("own")));
        assert_eq!(cluster.lock_count(), 3);

        cluster.disable_keyspace(2);
        let ending = round_allowing_traces(&cluster).await;
        assert!(matches!(ending, Err(Error::Refused(_))), "it can be enabled again: {ending:?}");

        cluster.archive_keyspace(2);
        round_allowing_traces(&cluster).await.unwrap();
        assert_eq!(cluster.lock_count(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn another_runner_is_noticed_and_another_worker_of_ours_is_not() {
    for api in APIS {
        let cluster = cluster(api);
        let other_runner_seen =
            async || worker(&cluster, RETENTION).await.run_once().await.unwrap().rival_detected;
        assert_eq!([other_runner_seen().await, other_runner_seen().await], [false, false]);

        cluster.force_gc_safe_point(cluster.gc_safe_point().saturating_add(MINUTE));
        assert_eq!([other_runner_seen().await, other_runner_seen().await], [true, false]);

        let mid_round = async {
            sleep(MINUTE).await;
            cluster.force_gc_safe_point(cluster.now());
        };
        assert!(tokio::join!(other_runner_seen(), mid_round).0, "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_plan_of_a_round_that_will_be_refused_promises_no_advance() {
    let cluster = cluster(PdApi::Legacy);
    cluster.etcd().put(LIVE_TIDB, "{}");
    let plan = worker(&cluster, RETENTION).await.plan().await.unwrap();
    assert_eq!(plan.refusal, Some(Refusal::TidbIsLive(LIVE_TIDB.into())));
    assert_eq!(plan.outcome, gcworker::Outcome::Refused);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_cannot_verify_a_primary_stops_the_round_before_its_claim() {
    let cluster = cluster(PdApi::Legacy);
    cluster.set_store_version(2, "6.5.2");
    let refusal = refusal(round_allowing_traces(&cluster).await);
    assert_eq!(refusal, Refusal::StoreTooOld("store 2 runs TiKV 6.5.2".into()));
    assert_eq!(cluster.txn_safe_point(), Timestamp::ZERO);
}
