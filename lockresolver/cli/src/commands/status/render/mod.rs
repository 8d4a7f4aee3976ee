//! The report: one value that is both the text and the JSON.

mod fix;
mod text;

use locktide_ops::diagnosis::{
    self, BackupStatus, BackupVerdict, Cause, Diagnosis, GcVerdict, Health, HoldOwner, LockStatus,
    Process, RoundState, RoundStatus, StoreStatus, Unread,
};
use locktide_ops::gcutil::{PdApi, RoundOutcome, StoreId};
use serde::Serialize;
use serde_json::{Value, json};

use self::fix::Fix;
pub use self::fix::Fixer;
use crate::commands::hold::ShownHold;
use crate::commands::space::Glance;
use crate::exit::Exit;
use crate::output::{Age, Date};

#[derive(Debug, Serialize)]
pub struct Report {
    verdict: Health,
    now: Date,
    /// As a string, since it is above 2^53.
    cluster_id: String,
    pd_api: Option<PdApi>,
    gc: Gc,
    backups: Option<Vec<Backup>>,
    locks: Option<LockStatus>,
    garbage: Option<Glance>,
    warnings: Vec<Finding>,
    unread: Vec<Unread>,
    daemons: Vec<Process>,
    stores: Vec<StoreRow>,
    holds: Vec<HoldRow>,
    rounds: Vec<RoundRow>,
}

/// What is left to say when PD does not answer.
#[derive(Debug, Serialize)]
pub struct NoAnswer {
    verdict: Health,
    /// Known if a member answered, though it has no leader.
    cluster_id: Option<String>,
    unread: Value,
}

#[derive(Debug, Serialize)]
struct Gc {
    verdict: GcVerdict,
    safe_point: Option<Date>,
    #[serde(rename = "age_seconds")]
    age: Option<Age>,
    txn_safe_point: Option<Date>,
    #[serde(rename = "retention_seconds")]
    retention: Option<Age>,
    leader: Option<String>,
    tidb: bool,
    findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
struct Backup {
    task: String,
    verdict: BackupVerdict,
    checkpoint: Option<Date>,
    #[serde(rename = "lag_seconds")]
    lag: Option<Age>,
    advancer: Option<String>,
    findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
struct Finding {
    causes: Vec<Link>,
    fix: Fix,
}

#[derive(Debug, Serialize)]
struct Link {
    #[serde(flatten)]
    cause: Cause,
    text: String,
}

#[derive(Debug, Serialize)]
struct StoreRow {
    id: StoreId,
    address: String,
    version: String,
    state: &'static str,
}

#[derive(Debug, Serialize)]
struct HoldRow {
    #[serde(flatten)]
    hold: ShownHold,
    owner: Option<HoldOwner>,
}

#[derive(Debug, Serialize)]
struct RoundRow {
    started_at: Date,
    runner: String,
    outcome: &'static str,
    state: RoundState,
    #[serde(rename = "took_seconds")]
    took: Option<Age>,
    granted: Option<Date>,
    regions: u64,
    locks: u64,
    #[serde(rename = "limited_by_text")]
    limited_by: Option<String>,
    error: Option<String>,
}

impl Report {
    pub fn new(
        diagnosis: Diagnosis,
        cluster_id: u64,
        garbage: Option<Glance>,
        fixer: &Fixer,
    ) -> Self {
        let Diagnosis {
            verdict,
            now,
            gc,
            backups,
            advancer,
            locks,
            daemons,
            stores,
            warnings,
            unread,
            ..
        } = diagnosis;
        let with_fixes = |all: Vec<_>| all.into_iter().map(|it| Finding::new(it, fixer)).collect();
        let age = |at| Age(now.duration_since(at));
        let backup = |backup: BackupStatus| Backup {
            task: backup.task,
            verdict: backup.verdict,
            checkpoint: backup.checkpoint.map(Date),
            lag: backup.checkpoint.map(age),
            advancer: advancer.clone(),
            findings: with_fixes(backup.findings),
        };
        let state = gc.state.as_ref();
        let safe_point = state.and_then(|state| Date::if_set(state.gc_safe_point));
        let holds = state.iter().flat_map(|state| &state.holds).map(|hold| HoldRow {
            hold: ShownHold::new(hold, now),
            owner: HoldOwner::of(&hold.id),
        });
        Self {
            verdict,
            now: Date(now),
            cluster_id: cluster_id.to_string(),
            pd_api: state.map(|state| state.api),
            gc: Gc {
                verdict: gc.verdict,
                safe_point,
                age: safe_point.map(|date| age(date.0)),
                txn_safe_point: state.and_then(|state| Date::if_set(state.txn_safe_point)),
                retention: gc.retention.map(Age),
                leader: gc.leader,
                tidb: gc.has_tidb,
                findings: with_fixes(gc.findings),
            },
            backups: backups.map(|all| all.into_iter().map(backup).collect()),
            locks,
            garbage,
            warnings: with_fixes(warnings),
            unread,
            daemons,
            stores: stores.into_iter().map(StoreRow::new).collect(),
            holds: holds.collect(),
            rounds: gc.rounds.iter().map(RoundRow::new).collect(),
        }
    }

    pub fn has_notes(&self) -> bool {
        !self.warnings.is_empty()
            || self.gc.verdict == GcVerdict::Healthy && !self.gc.findings.is_empty()
    }

    pub fn exit(&self) -> Exit {
        match self.verdict {
            Health::Healthy => Exit::Done,
            Health::Unhealthy => Exit::Blocked,
            _ => Exit::Failed,
        }
    }
}

impl NoAnswer {
    pub fn new(cluster_id: Option<u64>, error: &anyhow::Error) -> Self {
        let unread = json!([{"what": "PD", "error": format!("{error:#}")}]);
        Self { verdict: Health::Unknown, cluster_id: cluster_id.map(|id| id.to_string()), unread }
    }
}

impl Finding {
    fn new(finding: diagnosis::Finding, fixer: &Fixer) -> Self {
        let fix = finding.causes.last().map(|root| fixer.fix(root)).unwrap_or_default();
        let causes =
            finding.causes.into_iter().map(|cause| Link { text: cause.to_string(), cause });
        Self { causes: causes.collect(), fix }
    }
}

impl StoreRow {
    fn new(StoreStatus { id, address, version, fault, .. }: StoreStatus) -> Self {
        let state = match fault {
            None => "up",
            Some(Cause::StoreDown { .. }) => "down",
            Some(_) => "unreachable",
        };
        Self { id, address, version, state }
    }
}

impl RoundRow {
    fn new(RoundStatus { record: round, state, .. }: &RoundStatus) -> Self {
        Self {
            started_at: Date(round.started_at),
            runner: round.runner.clone(),
            outcome: match round.outcome {
                RoundOutcome::Advanced => "advanced",
                RoundOutcome::Blocked => "blocked",
                RoundOutcome::Waiting => "waiting",
                RoundOutcome::Failed => "failed",
                _ => "unfinished",
            },
            state: *state,
            took: round.took.map(Age),
            granted: round.granted.map(Date),
            regions: round.regions,
            locks: round.locks,
            limited_by: round.limited_by.clone(),
            error: round.error.clone(),
        }
    }
}
