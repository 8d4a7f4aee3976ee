//! Each row changes the facts of a healthy cluster, and names the verdict and the findings.

use gcutil::backup::{COORDINATOR_HOLD, Pause, StoreRecord, Task, TaskDefect, TaskScope};
use gcutil::{GcState, Hold, Neighbours, PdApi, RegionId, RoundOutcome, RoundRecord, RunnerKind};

use super::*;
use crate::backup::StoredTask;
use crate::diagnosis::facts::{Leader, ProbedStore, StoreSurvey, Survey};
use crate::diagnosis::{PinningTxn, PrimaryState, Unread};

type Row<V> = (fn(&mut Facts), V, &'static str);

const NOW: Timestamp = Timestamp::new(1_772_355_600_000 << 18);
const STORE: StoreId = StoreId(1);

fn minutes(minutes: u64) -> Duration {
    Duration::from_secs(60 * minutes)
}

fn ago(age: u64) -> Timestamp {
    NOW.saturating_sub(minutes(age))
}

/// A daemon keeps an hour of history, and a backup trails by two minutes.
fn healthy() -> Facts {
    let scope = TaskScope::new(ago(9000), [("a".into(), "z".into())]);
    let mut facts = Facts {
        now: NOW,
        state: Some(GcState::new(PdApi::New, NOW, NOW)),
        neighbours: Some(Neighbours::default()),
        gc_leader: Leader::Known("db-1".into()),
        advancer: Leader::Known("db-2".into()),
        stores: vec![ProbedStore { store: Store::new(STORE, "tikv:20160"), failure: None }],
        backups: Some(vec![StoredTask::new(Task::new("pitr", 1, scope), None, None)]),
        ..Facts::default()
    };
    facts.last_round(5).lag(2);
    facts
}

impl Facts {
    fn gc(&mut self) -> &mut GcState {
        self.state.as_mut().unwrap()
    }

    fn others(&mut self) -> &mut Neighbours {
        self.neighbours.as_mut().unwrap()
    }

    fn backup(&mut self) -> &mut StoredTask {
        &mut self.backups.as_mut().unwrap()[0]
    }

    fn round(&mut self) -> &mut RoundRecord {
        &mut self.rounds.as_mut().unwrap()[0]
    }

    fn safe_point(&mut self, at: Timestamp) -> &mut Self {
        (self.gc().gc_safe_point, self.gc().txn_safe_point) = (at, at);
        self
    }

    fn last_round(&mut self, age: u64) -> &mut Self {
        let mut round = RoundRecord::new(ago(age), "db-1", minutes(60), ago(age + 70));
        (round.outcome, round.granted) = (RoundOutcome::Advanced, Some(ago(age + 60)));
        self.rounds = Some(vec![round]);
        self.safe_point(ago(age + 60))
    }

    fn hold(&mut self, id: &str, at: Timestamp) -> &mut Self {
        self.gc().holds.insert(0, Hold::new(id, at, Some(minutes(600))));
        self
    }

    fn lag(&mut self, age: u64) -> &mut Self {
        self.backup().checkpoint = Some(ago(age));
        self.gc().holds.clear();
        self.hold(COORDINATOR_HOLD, ago(age).prev())
    }

    /// Makes region 7 trail by half an hour, and returns what its store says.
    fn stall(&mut self) -> &mut StoreSurvey {
        let (newest, slowest) = (Some(ago(1)), Some((RegionId(7), ago(30))));
        let found = StoreSurvey { newest, slowest, pins: Some(vec![]), ..Default::default() };
        let survey = self.lag(30).survey.insert(Survey { is_complete: true, ..Default::default() });
        survey.stores.entry(STORE).or_insert(found)
    }

    fn under_tidb(&mut self, safe_point_age: u64) -> &mut Self {
        self.others().live_tidb.push("a".into());
        self.safe_point(ago(safe_point_age))
    }

    /// Leaves no process, after a last round by a runner of this `kind`.
    fn deserted_by(&mut self, kind: RunnerKind) -> &mut Self {
        self.round().runner_kind = kind;
        (self.gc_leader, self.processes) = (Leader::Vacant, Some(Vec::new()));
        self
    }

    fn pin(&mut self, age: u64, cause: janitor::Cause) -> &mut Self {
        self.resolved_ts.get_or_insert_default().pins.push((RegionId(7), ago(age), cause));
        self
    }

    fn stop_store(&mut self, silent_for: u64) -> &mut Self {
        self.stores[0].failure = Some("refused".into());
        self.stores[0].store.last_heartbeat_ms = Some(ago(silent_for).physical_ms());
        self
    }
}

fn pins(state: PrimaryState) -> Option<Vec<PinningTxn>> {
    let (region, store, start_ts, age) = (RegionId(7), STORE, ago(30), minutes(30));
    let (primary, expired, sampled) = ("k".into(), false, false);
    Some(vec![PinningTxn {
        region,
        store,
        start_ts,
        age,
        primary,
        state,
        expired,
        locks: 3,
        sampled,
    }])
}

fn check<V: PartialEq + std::fmt::Debug>(
    rows: &[Row<V>],
    part: fn(Diagnosis) -> (V, Vec<Finding>),
) {
    let kind = |cause: &Cause| serde_json::json!(cause)["kind"].as_str().unwrap().to_owned();
    for (number, (change, verdict, expected)) in rows.iter().enumerate() {
        let mut facts = healthy();
        change(&mut facts);
        let (found, findings) = part(diagnose(&facts));
        let chains =
            findings.iter().map(|it| Vec::from_iter(it.causes.iter().map(kind)).join(" > "));
        let chains = Vec::from_iter(chains).join(", ");
        assert_eq!((&found, chains.as_str()), (verdict, *expected), "row {number}");
    }
}

#[test]
#[rustfmt::skip]
fn gc() {
    use GcVerdict::*;
    check(&[
        (|_| {}, Healthy, ""),
        (|f| _ = f.last_round(59), Healthy, ""),
        (|f| _ = f.last_round(60), Blocked, "runner_idle"),
        (|f| f.last_round(60).gc_leader = Leader::Vacant, Blocked, "no_runner"),
        (|f| f.safe_point(Timestamp::ZERO).round().outcome = RoundOutcome::Unfinished, NeverRan, "round_running"),
        (|f| f.given_retention = Some(minutes(120)), Waiting, "retention_not_reached"),
        (|f| _ = f.hold("dump", ago(65)), Healthy, "hold"),
        (|f| f.hold("dump", ago(65)).round().outcome = RoundOutcome::Blocked, Blocked, "hold"),
        (|f| f.round().outcome = RoundOutcome::Blocked, Healthy, ""),
        (|f| f.hold("dump", ago(65)).round().limited_by = Some("dump".into()), Blocked, "hold"),
        (|f| f.hold("dump", ago(62)).round().limited_by = Some("dump".into()), Healthy, ""),
        (|f| f.others().self_collecting_keyspaces.push("a".into()), Blocked, "keyspace_gc"),
        (|f| f.others().outdated_stores.push("store 1".into()), Blocked, "store_too_old"),
        (|f| f.deserted_by(RunnerKind::Daemon).others().tidb_traces.push("a".into()), Blocked, "no_runner > tidb_stopped"),
        (|f| _ = f.safe_point(ago(200)).hold("dump", ago(200)), Blocked, "hold"),
        (|f| _ = f.safe_point(ago(200)).hold("gone_pause_safepoint", ago(200)), Blocked, "leftover_hold"),
        (|f| f.safe_point(ago(200)).gc().tidb_min_start_ts = Some(ago(200)), Blocked, "tidb_transaction"),
        (|f| { f.stall().pins = pins(PrimaryState::Expired); f.lag(200).safe_point(ago(201)); }, Blocked, "backup_hold > orphan_transaction"),
        (|f| f.lag(200).safe_point(ago(201)).gc().holds[0].id = "br-1".into(), Blocked, "backup_hold"),
        (|f| f.last_round(200).gc().holds.clear(), Blocked, "unprotected, runner_idle"),
        (|f| f.round().outcome = RoundOutcome::Failed, Healthy, "rounds_unfinished"),
        (|f| f.safe_point(ago(200)).stop_store(5).round().outcome = RoundOutcome::Failed, Blocked, "rounds_unfinished > store_down"),
        (|f| f.last_round(200).others().self_collecting_keyspaces.push("a".into()), Blocked, "keyspace_gc"),
        (|f| f.last_round(200).others().outdated_stores.push("store 1".into()), Blocked, "store_too_old"),
        (|f| f.last_round(2000).others().live_tidb.push("a".into()), Blocked, "tidb_idle"),
        (|f| _ = f.safe_point(ago(10)), Contested, "other_runner"),
        (|f| _ = f.safe_point(ago(10)).hold("dump", ago(20)), Contested, "hold_passed > other_runner"),
        (|f| f.last_round(200).safe_point(ago(10)).gc_leader = Leader::Vacant, OtherRunner, "other_runner"),
        (|f| f.others().has_migration_worker = true, Contested, "migration_worker"),
        (|f| f.under_tidb(780).gc().tidb_min_start_ts = Some(ago(780).next()), Blocked, "tidb_transaction"),
        (|f| f.under_tidb(30).gc().tidb_min_start_ts = Some(ago(30).next()), Healthy, "tidb_transaction"),
        (|f| _ = f.under_tidb(1200), Healthy, "retention_unknown"),
        (|f| _ = f.under_tidb(20), Healthy, ""),
        (|f| _ = f.deserted_by(RunnerKind::Daemon), Blocked, "no_runner"),
        (|f| _ = f.deserted_by(RunnerKind::Command), Healthy, ""),
        (|f| f.deserted_by(RunnerKind::Daemon).round().outcome = RoundOutcome::Unfinished, Blocked, "round_interrupted > no_runner"),
        (|f| f.deserted_by(RunnerKind::Command).round().outcome = RoundOutcome::Unfinished, Healthy, "round_interrupted"),
        (|f| f.stop_store(5).no_quorum = Some((RegionId(7), vec![STORE])), Blocked, "no_quorum > store_down"),
        (|f| f.stop_store(0).no_quorum = Some((RegionId(7), vec![STORE])), Unknown, "no_quorum > store_unreachable"),
        (|f| f.state = None, Unknown, ""),
        (|f| f.rounds = None, Unknown, ""),
    ], |it| (it.gc.verdict, it.gc.findings));
}

#[test]
#[rustfmt::skip]
fn a_backup() {
    use BackupVerdict::*;
    fn fail(facts: &mut Facts) {
        let mut record = StoreRecord::new(STORE);
        record.last_error = Some("no bucket".into());
        (facts.backup().task.pause, facts.backup().records) = (Some(Pause::default()), vec![record]);
    }
    check(&[
        (|f| _ = f.lag(9), Healthy, ""),
        (|f| _ = f.lag(10), Stalled, ""),
        (|f| f.gc().holds.clear(), Unprotected, "unprotected"),
        (|f| f.gc().holds[0].at = ago(2), Unprotected, "unprotected"),
        (|f| f.gc().holds[0].id = "dump".into(), Unprotected, "unprotected"),
        (|f| f.advancer = Leader::Vacant, Ownerless, "protection_lapses > no_advancer"),
        (|f| f.backup().task.pause = Some(Pause::default()), Paused, "protection_lapses > task_paused"),
        (fail, Failed, "protection_lapses > task_failed"),
        (|f| { fail(f); f.backup().records.clear(); f.backup().task.pause.as_mut().unwrap().is_error = true; f.lag(30).pinning = pins(PrimaryState::Alive).unwrap(); }, Failed, "live_transaction, protection_lapses > task_failed"),
        (|f| f.stop_store(5).no_quorum = Some((RegionId(7), vec![STORE])), Stalled, "no_quorum > store_down"),
        (|f| f.backup().task.scope = Err(TaskDefect::NoRanges), Failed, "task_invalid"),
        (|f| f.backup().checkpoint = Some(NOW.next()), Failed, "task_invalid"),
        (|f| f.gc().txn_safe_point = ago(2), Broken, "checkpoint_collected"),
        (|f| f.gc().txn_safe_point = ago(2).prev(), Healthy, ""),
        (|f| f.backup().checkpoint = None, Unknown, ""),
        (|f| f.advancer = Leader::Unread, Unknown, ""),
        (|f| _ = f.stall(), Stalled, "region_trailing"),
        (|f| f.stall().pins = pins(PrimaryState::Alive), Stalled, "live_transaction"),
        (|f| f.stall().pins = pins(PrimaryState::Committed), Stalled, "orphan_transaction"),
        (|f| f.stall().newest = Some(ago(30)), Stalled, "store_not_flushing"),
        (|f| f.stall().newest = None, Stalled, "store_not_serving"),
        (|f| f.stall().is_switched_off = true, Stalled, "store_backup_off"),
        (|f| f.stall().slowest = None, Stalled, "advancer_idle"),
        (|f| { f.stall(); f.cut_off = vec![STORE]; }, Stalled, "advancer_cut_off, region_trailing"),
        (|f| f.stop_store(0).stall().failure = Some("refused".into()), Stalled, "store_unreachable"),
        (|f| f.stop_store(1).stall().failure = Some("refused".into()), Stalled, "store_down"),
    ], |it| it.backups.unwrap().pop().map(|backup| (backup.verdict, backup.findings)).unwrap());
}

#[test]
#[rustfmt::skip]
fn the_whole_cluster_and_its_warnings() {
    use Health::*;
    fn unread(facts: &mut Facts) {
        facts.unread.push(Unread { what: "the list of stores".into(), error: "refused".into() });
    }
    check(&[
        (|_| {}, Healthy, ""),
        (|f| _ = f.stop_store(5), Healthy, "store_down"),
        (|f| f.stop_store(5).stall().failure = Some("refused".into()), Unhealthy, ""),
        (|f| f.stop_store(0).no_quorum = Some((RegionId(7), vec![STORE])), Unknown, ""),
        (|f| _ = f.hold("backup-stream-pitr-1", ago(64)), Healthy, ""),
        (|f| f.pin(30, janitor::Cause::Unscanned).pinning = pins(PrimaryState::Expired).unwrap(), Healthy, "orphan_transaction"),
        (|f| _ = f.pin(30, janitor::Cause::Unscanned).pin(20, janitor::Cause::NoLock), Healthy, "resolved_ts_stuck"),
        (|f| { f.pin(20, janitor::Cause::Unscanned).pinning = pins(PrimaryState::Alive).unwrap(); (f.pinning[0].region, f.pinning[0].locks) = (RegionId(8), 1); }, Healthy, "live_transaction, resolved_ts_stuck"),
        (|f| _ = f.pin(1, janitor::Cause::NoLock), Healthy, ""),
        (|f| _ = f.pin(30, janitor::Cause::ReplicaBehind(STORE)), Healthy, "replica_behind"),
        (|f| f.backups = Some(vec![]), Healthy, "leftover_hold"),
        (|f| f.given_retention = Some(minutes(30)), Healthy, "retention_mismatch"),
        (|f| { f.backups = None; unread(f); }, Unknown, ""),
        (|f| unread(f.last_round(60)), Unhealthy, ""),
    ], |it| (it.verdict, it.warnings));
}
