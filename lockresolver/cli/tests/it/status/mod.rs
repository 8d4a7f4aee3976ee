//! `locktide status`: each verdict, on a cluster that is put in that state.

mod backup;
mod daemons;
mod fixes;
mod gc;
mod holds;
mod locks;
mod looking;
mod other_runners;
mod outages;
mod stalls;

use std::time::Duration;

use gcutil::{RoundLog, RoundOutcome, RoundRecord, Timestamp};
use locktide_client::{Client, Config};
use mockstore::{BackupTask, Builder, Cluster};
use serde_json::Value;

use crate::harness::{assert_contains, locktide, serve};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const COORDINATOR: &str = "log-backup-coordinator";
const GC_LEADER_KEY: &str = "/locktide/gc/owner/1";
const ADVANCER_KEY: &str = "/tidb/br-stream/owner/1";
const TIDB_KEY: &str = "/tidb/server/info/a1";
const READERS_KEY: &str = "/tidb/store/gcworker/saved_safe_point";

/// A cluster whose clock starts at 2026-03-01 09:00 UTC. Tests move it by minutes or more, so that
/// the seconds which really pass show in no age that they check.
struct Site {
    cluster: Cluster,
}

/// Both forms of one report.
struct Status {
    text: String,
    json: Value,
}

impl Site {
    /// Stores 1, 2 and 3 lead the keys before "h", those before "p", and the rest.
    async fn new() -> Self {
        Self::with(Cluster::builder().splits(["h", "p"])).await
    }

    async fn with(builder: Builder) -> Self {
        let start = std::time::UNIX_EPOCH + Duration::from_secs(1_772_355_600);
        Self { cluster: serve(builder.start_time(start)).await }
    }

    fn ago(&self, age: Duration) -> Timestamp {
        self.cluster.now().saturating_sub(age)
    }

    async fn client(&self) -> Client {
        Client::connect(Config::new(self.cluster.pd_addresses())).await.unwrap()
    }

    /// Claims and collects up to `safe_point` as TiDB does, with no record of a round.
    fn collect(&self, safe_point: Timestamp) {
        assert!(self.cluster.set_hold("gc_worker", safe_point, Duration::MAX));
        self.cluster.etcd().put(READERS_KEY, safe_point.to_string());
        self.cluster.force_gc_safe_point(safe_point);
    }

    /// Runs a real round.
    async fn gc(&self, retention: &str) {
        let gc = locktide("gc --reader-wait 0s --retention").arg(retention);
        gc.on(&self.cluster).run().await.exits(0);
    }

    /// Records a round of "db-1", which keeps ten minutes, as having started now.
    async fn record(&self, outcome: RoundOutcome, error: Option<&str>) {
        let (now, safe_point) = (self.cluster.now(), self.cluster.gc_safe_point());
        let mut round = RoundRecord::new(now, "db-1", 10 * MINUTE, safe_point);
        (round.outcome, round.error) = (outcome, error.map(str::to_owned));
        self.client().await.record(&round).await.unwrap();
    }

    /// Starts the task "pitr" as of now, with an advancer and its hold, and TiDB's GC just behind.
    fn start_backup(&self) -> Timestamp {
        let start_ts = self.cluster.now();
        self.collect(start_ts.prev());
        let etcd = self.cluster.etcd();
        etcd.start_backup("pitr", start_ts, [(&b"\0"[..], &b"\xff"[..])]);
        etcd.put(TIDB_KEY, "{}");
        etcd.put(ADVANCER_KEY, "db-1");
        assert!(self.cluster.set_hold(COORDINATOR, start_ts.prev(), DAY));
        start_ts
    }

    /// Lets `time` pass, in which the advancer renews its hold and every store that can flushes.
    fn stall_for(&self, time: Duration) {
        let held = self.cluster.holds().into_iter().find(|hold| hold.id == COORDINATOR).unwrap();
        self.cluster.advance_clock(time);
        assert!(self.cluster.set_hold(COORDINATOR, held.at, DAY));
        self.cluster.flush_all();
    }

    async fn status(&self, exit: i32) -> Status {
        self.status_with("", exit).await
    }

    /// Asks for both forms, and checks what every report must satisfy.
    async fn status_with(&self, flags: &str, exit: i32) -> Status {
        let run = |form| locktide(&format!("status {flags} {form}")).on(&self.cluster).run();
        let (text, json) = tokio::join!(run(""), run("--json"));
        let (text, json) = (text.exits(exit), json.exits(exit));
        for output in [&text.stdout, &text.stderr, &json.stdout, &json.stderr] {
            assert!(!output.contains(BackupTask::SECRET), "a credential leaked:\n{output}");
            assert!(!output.contains('\x1b'), "a control byte leaked:\n{output:?}");
        }
        let overall = ["healthy", "unknown", "", "unhealthy"][exit as usize];
        Status { json: json.json(), text: text.stdout }.has("/verdict", overall)
    }
}

impl Status {
    #[track_caller]
    fn says(self, parts: &[&str]) -> Self {
        assert_contains(&self.text, parts);
        self
    }

    #[track_caller]
    fn omits(self, part: &str) -> Self {
        assert!(!self.text.contains(part), "did not expect {part:?} in:\n{}", self.text);
        self
    }

    #[track_caller]
    fn has(self, pointer: &str, expected: impl Into<Value>) -> Self {
        assert_eq!(self.json.pointer(pointer), Some(&expected.into()), "in {:#}", self.json);
        self
    }

    /// Checks GC's verdict and all its findings, each given as its kinds with " > " between them.
    #[track_caller]
    fn gc(self, verdict: &str, chains: &[&str]) -> Self {
        self.chains("/gc/findings", chains).has("/gc/verdict", verdict)
    }

    /// Checks the newest backup task in the same way.
    #[track_caller]
    fn backup(self, verdict: &str, chains: &[&str]) -> Self {
        self.chains("/backups/0/findings", chains).has("/backups/0/verdict", verdict)
    }

    #[track_caller]
    fn chains(self, pointer: &str, expected: &[&str]) -> Self {
        let kinds = |finding: &Value| {
            let causes = finding["causes"].as_array().unwrap().iter();
            causes.map(|cause| cause["kind"].as_str().unwrap()).collect::<Vec<_>>().join(" > ")
        };
        let findings = self.json.pointer(pointer).and_then(Value::as_array);
        let found: Vec<_> = findings.expect(pointer).iter().map(kinds).collect();
        assert_eq!(found, expected, "in:\n{}", self.text);
        self
    }
}
