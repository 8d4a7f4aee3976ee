//! From facts to verdicts and their causes. Everything here is a pure function.

mod backup;
mod daemons;
mod gc;
mod holds;
mod locks;
mod other_runner;
mod runner;
mod stall;
#[cfg(test)]
mod tests;

use std::time::Duration;

use gcutil::{Store, StoreId, Timestamp};

use super::cause::{Cause, Chain};
use super::facts::Facts;
use super::{
    BackupStatus, BackupVerdict, Diagnosis, Finding, GcStatus, GcVerdict, Health, RoundStatus,
    StoreStatus,
};
use crate::daemon::peers::disagreements;

/// A store sends PD a heartbeat every 10 s.
const STORE_SILENCE: Duration = Duration::from_secs(60);

struct Judgement<V> {
    verdict: V,
    /// The weightiest first.
    findings: Vec<Chain>,
}

pub fn diagnose(facts: &Facts) -> Diagnosis {
    let mut backups: Vec<_> = facts.backups().iter().map(|it| backup::judge(facts, it)).collect();
    let mut gc = gc::judge(facts, &backups);
    apply_lost_quorum(facts, &mut gc, &mut backups);
    // Whatever gets GC moving would take it past a checkpoint that has no hold.
    if !gc.findings.is_empty() {
        let findings = backups.iter().flat_map(|it| &it.findings);
        let exposed = findings.filter(|chain| matches!(chain[..], [Cause::Unprotected { .. }]));
        gc.findings.splice(..0, exposed.cloned());
    }

    let findings = gc.findings.iter().chain(backups.iter().flat_map(|it| &it.findings));
    let reported: Vec<_> = findings.flatten().collect();
    let stores = facts.stores.iter().filter_map(|probed| store_fault(facts, probed.store.id));
    let daemons = facts.processes.clone().unwrap_or_default();
    let warnings = (retention_mismatch(facts).into_iter().chain(disagreements(&daemons)))
        .chain(stores)
        .chain(holds::leftovers(facts))
        .chain(locks::notes(facts));
    let warnings =
        warnings.filter(|warning| !reported.iter().any(|it| is_same_subject(it, warning)));
    let warnings = warnings.map(|warning| Finding { causes: vec![warning] }).collect();

    let verdict = health(facts, gc.verdict, &backups);
    let findings =
        |chains: Vec<Chain>| chains.into_iter().map(|causes| Finding { causes }).collect();
    let backups = facts.backups().iter().zip(backups).map(|(backup, judged)| BackupStatus {
        task: backup.task.name.clone(),
        verdict: judged.verdict,
        checkpoint: backup.checkpoint,
        findings: findings(judged.findings),
    });
    let rounds = facts.rounds.iter().flatten().enumerate().map(|(index, record)| RoundStatus {
        record: record.clone(),
        state: daemons::round_state(facts, index),
    });
    Diagnosis {
        verdict,
        now: facts.now,
        gc: GcStatus {
            verdict: gc.verdict,
            state: facts.state.clone(),
            retention: facts.retention(),
            leader: facts.gc_leader.name().map(str::to_owned),
            has_tidb: facts.has_live_tidb(),
            rounds: rounds.collect(),
            findings: findings(gc.findings),
        },
        backups: facts.backups.is_some().then(|| backups.collect()),
        advancer: facts.advancer.name().map(str::to_owned),
        locks: locks::status(facts),
        daemons,
        stores: facts.stores.iter().map(|probed| store_status(facts, &probed.store)).collect(),
        warnings,
        unread: facts.unread.clone(),
    }
}

/// Returns the root of the finding that another program moves the safe point.
pub fn other_runner(facts: &Facts) -> Option<Cause> {
    let is_read = facts.rounds.is_some() && facts.neighbours.is_some();
    let state = facts.state.as_ref().filter(|it| is_read && it.gc_safe_point > Timestamp::ZERO)?;
    other_runner::judge(facts, state)?.findings.pop()?.pop()
}

/// Without a quorum no sweep can end and no checkpoint can move, however recent both are.
fn apply_lost_quorum(
    facts: &Facts,
    gc: &mut Judgement<GcVerdict>,
    backups: &mut [Judgement<BackupVerdict>],
) {
    let Some((region, stores)) = facts.no_quorum.clone() else { return };
    let faults: Vec<_> = stores.iter().filter_map(|&id| store_fault(facts, id)).collect();
    // While PD still hears from one of them, the fault may lie on our side.
    let doubt = faults.iter().find(|fault| !matches!(fault, Cause::StoreDown { .. }));
    let root = doubt.or(faults.first()).cloned();
    let chain: Chain = [Cause::NoQuorum { region, stores }].into_iter().chain(root).collect();
    if matches!(gc.verdict, GcVerdict::Healthy | GcVerdict::Waiting | GcVerdict::OtherRunner) {
        gc.verdict = if doubt.is_some() { GcVerdict::Unknown } else { GcVerdict::Blocked };
    }
    gc.findings.insert(0, chain.clone());
    for backup in backups.iter_mut().filter(|it| it.verdict == BackupVerdict::Healthy) {
        backup.verdict =
            if doubt.is_some() { BackupVerdict::Unknown } else { BackupVerdict::Stalled };
        backup.findings.push(chain.clone());
    }
}

/// A problem that is certain counts for more than a part that could not be read.
fn health(facts: &Facts, gc: GcVerdict, backups: &[Judgement<BackupVerdict>]) -> Health {
    use {BackupVerdict as Backup, GcVerdict as Gc};
    let is_sound = |it: &Judgement<_>| matches!(it.verdict, Backup::Healthy | Backup::Unknown);
    if matches!(gc, Gc::NeverRan | Gc::Blocked | Gc::Contested) || !backups.iter().all(is_sound) {
        Health::Unhealthy
    } else if facts.unread.is_empty() && gc != Gc::Unknown {
        Health::Healthy
    } else {
        Health::Unknown
    }
}

fn store_status(facts: &Facts, store: &Store) -> StoreStatus {
    let (id, address, version) = (store.id, store.address.clone(), store.version.clone());
    StoreStatus { id, address, version, fault: store_fault(facts, id) }
}

/// Says what is wrong with a store that did not answer our probe.
///
/// It is called down only if PD misses it too, since the fault may lie on our side.
fn store_fault(facts: &Facts, id: StoreId) -> Option<Cause> {
    let probed = facts.stores.iter().find(|probed| probed.store.id == id)?;
    let error = probed.failure.clone()?;
    let heard_at = probed.store.last_heartbeat_ms.map(|ms| Timestamp::from_parts(ms, 0));
    Some(match heard_at.map(|at| facts.age(at)).filter(|&silence| silence >= STORE_SILENCE) {
        Some(silence) => {
            let address = probed.store.address.clone();
            Cause::StoreDown { store: id, address, silent_for: silence }
        }
        None => Cause::StoreUnreachable { store: id, error },
    })
}

fn retention_mismatch(facts: &Facts) -> Option<Cause> {
    let (given, recorded) = (facts.given_retention?, facts.current_rounds().first()?.retention);
    (given != recorded).then_some(Cause::RetentionMismatch { given, recorded })
}

fn is_same_subject(reported: &Cause, warning: &Cause) -> bool {
    use Cause::*;
    match (reported, warning) {
        (OrphanTransaction(a) | LiveTransaction(a), OrphanTransaction(b) | LiveTransaction(b)) => {
            a.start_ts == b.start_ts
        }
        (MoreTransactions { .. }, MoreTransactions { .. }) => true,
        (LeftoverHold { hold: a, .. }, LeftoverHold { hold: b, .. }) => a == b,
        (StoreDown { store: a, .. }, StoreDown { store: b, .. })
        | (StoreUnreachable { store: a, .. }, StoreUnreachable { store: b, .. }) => a == b,
        _ => false,
    }
}
