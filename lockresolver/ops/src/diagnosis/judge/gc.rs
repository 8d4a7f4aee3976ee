//! The verdict on GC, and the holds and transactions that block it.

use std::collections::BTreeSet;
use std::time::Duration;

use gcutil::{GcState, RoundOutcome, Timestamp};

use super::holds::{self, NeededBy};
use super::{BackupVerdict, GcVerdict, Judgement, daemons, other_runner, runner};
use crate::diagnosis::cause::{Cause, Chain};
use crate::diagnosis::facts::Facts;

/// How far GC may trail what the retention allows: several rounds at the default interval.
pub(super) const GRACE: Duration = Duration::from_secs(60 * 60);
/// How old the safe point may be where no retention is known.
const GRACE_WITHOUT_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn judge(facts: &Facts, backups: &[Judgement<BackupVerdict>]) -> Judgement<GcVerdict> {
    let unknown = Judgement { verdict: GcVerdict::Unknown, findings: Vec::new() };
    let Some(state) = &facts.state else { return unknown };
    let safe_point = state.gc_safe_point;
    let has_run = safe_point > Timestamp::ZERO;
    // An old safe point may be just what an unread retention asks for.
    if has_run && facts.rounds.is_none() && facts.given_retention.is_none() {
        return unknown;
    }
    // Legacy TiDB stops just short of its oldest transaction.
    let has_reached = |at: Timestamp| at.prev() <= safe_point;
    // A round has found no room to move, or has used up what there was. Or, whatever the retention,
    // a runner has stopped right at a blocker, and so had wanted to go on.
    let was_limited = facts.current_rounds().first().is_some_and(|round| match round.outcome {
        RoundOutcome::Advanced => round.limited_by.is_some(),
        outcome => outcome == RoundOutcome::Blocked,
    });
    let is_held = (was_limited || facts.retention().is_none() && facts.age(safe_point) >= GRACE)
        && !blockers(facts, state, backups, |at| has_reached(at) && at >= safe_point).is_empty();
    if is_held || is_overdue(facts, safe_point) {
        return stuck(facts, state, backups);
    }
    if facts.rounds.is_none() || facts.neighbours.is_none() {
        return unknown;
    }
    if let Some(judgement) = other_runner::judge(facts, state) {
        return judgement;
    }
    if daemons::is_gc_abandoned(facts) {
        return Judgement { verdict: GcVerdict::Blocked, findings: vec![runner::abandoned(facts)] };
    }
    if let Some(cause) = runner::refusal(facts).filter(|_| facts.gc_leader.name().is_some()) {
        return Judgement { verdict: GcVerdict::Blocked, findings: vec![vec![cause]] };
    }
    if let Some(retention) = facts.retention().filter(|&it| facts.age(safe_point) < it) {
        let resumes_at = safe_point.saturating_add(retention);
        let cause = Cause::RetentionNotReached {
            retention,
            resumes_at,
            resumes_in: resumes_at.duration_since(facts.now),
        };
        return Judgement { verdict: GcVerdict::Waiting, findings: vec![vec![cause]] };
    }
    // GC is still within its grace, and these are what will take it beyond.
    let mut findings = blockers(facts, state, backups, has_reached);
    findings.extend(runner::early_warning(facts, state));
    let age = facts.age(safe_point);
    if facts.retention().is_none() && age >= GRACE {
        findings.push(vec![Cause::RetentionUnknown { age }]);
    }
    Judgement { verdict: GcVerdict::Healthy, findings }
}

fn stuck(
    facts: &Facts,
    state: &GcState,
    backups: &[Judgement<BackupVerdict>],
) -> Judgement<GcVerdict> {
    let safe_point = state.gc_safe_point;
    let allowed = facts.now.saturating_sub(facts.retention().unwrap_or_default());
    // A hold that creeps along stays a round ahead of the safe point, and is still the cause.
    let is_in_the_way = |at: Timestamp| at < allowed && at.duration_since(safe_point) < GRACE;
    let mut findings =
        blockers(facts, state, backups, |at| is_in_the_way(at) || is_overdue(facts, at));
    let is_held = !findings.is_empty();
    if !is_in_the_way(state.limit(allowed).0) || runner::has_gone(facts) {
        findings.extend(runner::explain(facts, state));
    }
    findings.extend(other_runner::migration_worker(facts));
    let never_ran = safe_point == Timestamp::ZERO && !is_held;
    Judgement {
        verdict: if never_ran { GcVerdict::NeverRan } else { GcVerdict::Blocked },
        findings,
    }
}

/// Tells whether GC counts as blocked while its safe point is `at`.
fn is_overdue(facts: &Facts, at: Timestamp) -> bool {
    let limit = facts.retention().map(|retention| retention.saturating_add(GRACE));
    at == Timestamp::ZERO || facts.age(at) >= limit.unwrap_or(GRACE_WITHOUT_RETENTION)
}

/// Explains each hold and TiDB transaction that `is_blocking` picks, earliest first.
fn blockers(
    facts: &Facts,
    state: &GcState,
    backups: &[Judgement<BackupVerdict>],
    is_blocking: impl Fn(Timestamp) -> bool,
) -> Vec<Chain> {
    let mut found = Vec::new();
    // A backup keeps a hold for each store beside its advancer's, and they all have one cause.
    let mut tasks_named = BTreeSet::new();
    let mut blocking: Vec<_> = state.holds.iter().filter(|hold| is_blocking(hold.at)).collect();
    blocking.sort_by_key(|hold| holds::is_per_store(&hold.id));
    for hold in blocking {
        let needed_by = holds::needed_by(facts, hold);
        let mut chain = vec![holds::describe(facts, hold, &needed_by)];
        if let NeededBy::Backup(index) = needed_by {
            if !tasks_named.insert(index) {
                continue;
            }
            chain.extend(backups[index].findings.first().into_iter().flatten().cloned());
        }
        found.push((hold.at, chain));
    }
    if let Some(start_ts) = state.tidb_min_start_ts.filter(|&at| is_blocking(at)) {
        let (server, address) = facts.tidb_server.clone().unzip();
        let (age, address) = (facts.age(start_ts), address.flatten());
        let cause = Cause::TidbTransaction { start_ts, age, server, address };
        found.push((start_ts, vec![cause]));
    }
    found.sort_by_key(|(at, _)| *at);
    found.into_iter().map(|(_, chain)| chain).collect()
}
