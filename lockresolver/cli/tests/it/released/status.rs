//! The JSON and the exit status of `status`, on clusters in many states.

use gcutil::{RoundLog, RoundOutcome, RoundRecord, Timestamp};
use locktide_client::{Client, Config};
use mockstore::{BackupFault, Debris, Node};

use super::*;
use crate::harness::serve;

const COORDINATOR: &str = "log-backup-coordinator";
const ADVANCER: &str = "/tidb/br-stream/owner/1";
const TIDB: &str = "/tidb/server/info/1";

struct Site {
    cluster: Cluster,
    shown: Shown,
}

impl Site {
    async fn new() -> Self {
        Self {
            cluster: serve(Cluster::builder().splits(["h", "p"])).await,
            shown: Shown::default(),
        }
    }

    fn ago(&self, age: Duration) -> Timestamp {
        self.cluster.now().saturating_sub(age)
    }

    /// Adds the fields, and also the verdicts and causes that this very state gives.
    async fn look(&mut self, state: &str, flags: &str) {
        let run = run(&format!("status --json {flags}"), &self.cluster).await;
        let mut fields = Shown::default();
        fields.fields("", &run.json());
        let is_judgement = |line: &&String| line.contains(".verdict: ") || line.contains(".kind: ");
        fields
            .0
            .iter()
            .filter(is_judgement)
            .for_each(|it| self.shown.add(format!("{state}: {it}")));
        self.shown.add(format!("{state}: exits {}", run.status.unwrap()));
        self.shown.0.extend(fields.0);
    }

    async fn record(&self, outcome: RoundOutcome, error: Option<&str>) {
        let (now, safe_point) = (self.cluster.now(), self.cluster.gc_safe_point());
        let mut round = RoundRecord::new(now, "db-1", HOUR, safe_point);
        (round.outcome, round.error) = (outcome, error.map(str::to_owned));
        let client = Client::connect(Config::new(self.cluster.pd_addresses())).await.unwrap();
        client.record(&round).await.unwrap();
    }

    /// Starts a backup under TiDB, whose GC is just behind it.
    async fn backing_up() -> Self {
        let site = Self::new().await;
        let (cluster, etcd) = (&site.cluster, site.cluster.etcd());
        let start_ts = cluster.now();
        assert!(cluster.set_hold("gc_worker", start_ts.prev(), Duration::MAX));
        etcd.put("/tidb/store/gcworker/saved_safe_point", start_ts.prev().to_string());
        cluster.force_gc_safe_point(start_ts.prev());
        etcd.start_backup("pitr", start_ts, [(&b"\0"[..], &b"\xff"[..])]);
        etcd.put(TIDB, "{}");
        etcd.put(ADVANCER, "db-1");
        assert!(cluster.set_hold(COORDINATOR, start_ts.prev(), 7 * DAY));
        site
    }
}

#[tokio::test]
async fn status_keeps_its_json_about_gc() {
    let mut site = Site::new().await;
    site.look("new cluster", "").await;
    run("gc --retention 1h --reader-wait 0s", &site.cluster).await.exits(0);
    site.look("after a round", "").await;
    site.look("longer retention", "--retention 24h").await;

    assert!(site.cluster.set_hold("ticdc-1", site.cluster.now(), DAY));
    site.cluster.advance_clock(3 * HOUR);
    run("gc --retention 1h --reader-wait 0s", &site.cluster).await.exits(0);
    site.look("old hold", "").await;
    site.cluster.remove_hold("ticdc-1");
    site.cluster.etcd().put("/locktide/gc/owner/1", "db-1");
    site.look("idle leader", "").await;

    site.record(RoundOutcome::Unfinished, None).await;
    site.look("running round", "").await;
    site.cluster.stop(Node::Store(2));
    site.look("silent store", "").await;
    site.cluster.advance_clock(5 * MINUTE);
    site.record(RoundOutcome::Failed, Some("no answer")).await;
    site.look("failed round", "").await;
    site.cluster.resume(Node::Store(2));

    site.cluster.add_keyspace(7, "tenant", &[("gc_management_type", "keyspace_level")]);
    site.look("keyspace", "").await;
    assert!(site.cluster.set_hold("dump", site.ago(HOUR), DAY));
    site.cluster.force_gc_safe_point(site.cluster.now().saturating_add(DAY));
    site.cluster.etcd().put("/gc-worker/election/1", "worker");
    site.look("other runner", "").await;

    site.cluster.stop(Node::Pd(0));
    site.look("no PD", "").await;
    site.shown.covers("status-gc.txt");
}

#[tokio::test]
async fn status_keeps_its_json_about_a_stalled_backup() {
    let mut site = Site::backing_up().await;
    site.look("healthy", "").await;

    let live = site.cluster.begin(["a"]).ttl(7 * DAY).leave(Debris::Prewritten);
    site.cluster.advance_clock(MINUTE);
    for n in 0..5 {
        site.cluster.plant(Debris::PrimaryCommitted, [format!("k{n}"), format!("l{n}")]);
    }
    site.cluster.advance_clock(2 * DAY);
    site.cluster.flush_all();
    site.look("locks", "").await;
    run("locks resolve", &site.cluster).await.exits(0);
    site.look("resolved", "").await;

    site.cluster.advance_clock(7 * DAY);
    assert!(site.cluster.set_hold(COORDINATOR, site.cluster.gc_safe_point(), DAY));
    run(&format!("locks resolve --txn {}", live.start_ts()), &site.cluster).await.exits(0);
    site.cluster.flush_all();
    site.look("idle advancer", "").await;

    site.cluster.break_backup(3, BackupFault::FlushesFail);
    site.cluster.break_backup(2, BackupFault::ForgetsRegions);
    site.cluster.advance_clock(HOUR);
    site.cluster.flush_all();
    site.look("bad stores", "").await;
    site.cluster.drop_leader("a");
    site.look("no leader", "").await;
    site.shown.covers("status-stall.txt");
}

#[tokio::test]
async fn status_keeps_its_json_about_a_backup_task() {
    let mut site = Site::backing_up().await;
    let held = site.cluster.gc_safe_point();
    site.cluster.etcd().delete(ADVANCER);
    site.look("no advancer", "").await;
    site.cluster.etcd().pause_backup("pitr");
    site.look("paused", "").await;
    site.cluster.etcd().fail_backup("pitr", 2, "the bucket is gone");
    site.look("failed", "").await;
    site.cluster.etcd().start_backup("newer", site.cluster.now().saturating_add(DAY), [("a", "z")]);
    site.look("two tasks", "").await;

    site.cluster.br_log_stop("newer");
    site.cluster.br_log_stop("pitr");
    site.cluster.advance_clock(2 * DAY);
    site.cluster.etcd().put("/tidb/server/minstartts/1", held.to_string());
    site.look("stopped", "").await;

    site.cluster.remove_hold(COORDINATOR);
    site.cluster.etcd().start_backup("last", site.ago(MINUTE), [("a", "z")]);
    site.cluster.etcd().put(ADVANCER, "db-1");
    site.look("no hold", "").await;
    site.cluster.force_gc_safe_point(site.cluster.now());
    site.look("collected", "").await;
    site.shown.covers("status-task.txt");
}
