//! Why the safe point stays where no hold keeps it: rounds do not run, or do not finish.

use gcutil::{GcState, RoundOutcome, RoundRecord, Timestamp};

use super::gc::GRACE;
use super::{daemons, store_fault};
use crate::diagnosis::RoundState;
use crate::diagnosis::cause::{Cause, Chain};
use crate::diagnosis::facts::{Facts, Leader};

/// Returns the likeliest reason, unless what would tell could not be read.
pub(super) fn explain(facts: &Facts, state: &GcState) -> Option<Chain> {
    let rounds = facts.current_rounds();
    if daemons::is_gc_abandoned(facts) {
        return Some(abandoned(facts));
    }
    let latest = rounds.first().filter(|round| facts.age(round.started_at) < GRACE);
    if let Some(round) = latest
        && matches!(daemons::round_state(facts, 0), RoundState::Running | RoundState::Unknown)
        && !rounds.get(1).is_some_and(|before| fell_short(before) && !before.is_stopped)
    {
        let age = facts.age(round.started_at);
        let running = Cause::RoundRunning { runner: round.runner.clone(), age };
        return Some([running].into_iter().chain(down_store(facts)).collect());
    }

    facts.neighbours.as_ref()?;
    // A refused round leaves no record, so a recent record speaks of something else.
    if let Some(cause) = refusal(facts).filter(|_| latest.is_none()) {
        return Some(vec![cause]);
    }

    if let Some(cause) = interruption(facts) {
        let is_vacant = facts.gc_leader == Leader::Vacant;
        let vacancy = is_vacant.then(|| no_runner(facts));
        return Some([cause].into_iter().chain(vacancy.into_iter().flatten()).collect());
    }
    if claimed(state).is_some() || rounds.first().is_some_and(fell_short) {
        let mut chain = unfinished(facts, state);
        chain.extend(has_gone(facts).then(|| no_runner(facts)).into_iter().flatten());
        return Some(chain);
    }
    let last_round = rounds.first().map(|round| round.started_at);
    Some(match &facts.gc_leader {
        _ if facts.has_live_tidb() => vec![Cause::TidbIdle],
        Leader::Known(runner) => vec![Cause::RunnerIdle { runner: runner.clone(), last_round }],
        Leader::Vacant => no_runner(facts),
        Leader::Unread => return None,
    })
}

/// Says why locktide refuses to collect, unless TiDB is there to do it.
pub(super) fn refusal(facts: &Facts) -> Option<Cause> {
    let neighbours = facts.neighbours.as_ref().filter(|_| !facts.has_live_tidb())?;
    if let Some(keyspace) = neighbours.self_collecting_keyspaces.first() {
        return Some(Cause::KeyspaceGc { keyspace: keyspace.clone() });
    }
    if let Some(store) = neighbours.outdated_stores.first() {
        return Some(Cause::StoreTooOld { description: store.clone() });
    }
    // Where no leader says, a round on record shows that the traces were allowed.
    let is_allowed = daemons::leader_setting(facts, "allow-tidb-traces")
        .map_or(!facts.current_rounds().is_empty(), |value| value == "true");
    (!is_allowed && has_tidb_traces(facts)).then_some(Cause::TidbStopped)
}

fn has_tidb_traces(facts: &Facts) -> bool {
    !facts.has_live_tidb() && facts.neighbours.iter().any(|it| !it.tidb_traces.is_empty())
}

/// Where TiDB has left traces, a daemon that is simply started would refuse every round.
fn no_runner(facts: &Facts) -> Chain {
    let last_round = facts.current_rounds().first().map(|round| round.started_at);
    let traces = has_tidb_traces(facts).then_some(Cause::TidbStopped);
    [Cause::NoRunner { last_round }].into_iter().chain(traces).collect()
}

/// Reports rounds that fail while the safe point is still recent.
pub(super) fn early_warning(facts: &Facts, state: &GcState) -> Option<Chain> {
    if let Some(cause) = daemons::silent_leader(facts).or_else(|| interruption(facts)) {
        return Some(vec![cause]);
    }
    let is_failing = match facts.current_rounds().first() {
        Some(round) => round.outcome == RoundOutcome::Failed,
        None => claimed(state).is_some_and(|it| it.duration_since(state.gc_safe_point) >= GRACE),
    };
    is_failing.then(|| unfinished(facts, state))
}

/// Tells whether locktide has run GC here and no longer does.
pub(super) fn has_gone(facts: &Facts) -> bool {
    let last_round = facts.current_rounds().first();
    let is_overdue = last_round.is_some_and(|it| facts.age(it.started_at) >= GRACE);
    facts.gc_leader == Leader::Vacant && is_overdue || daemons::is_gc_abandoned(facts)
}

/// Explains a GC whose daemons are all gone.
pub(super) fn abandoned(facts: &Facts) -> Chain {
    let sign = interruption(facts).or_else(|| daemons::silent_leader(facts));
    sign.into_iter().chain(no_runner(facts)).collect()
}

/// Says so if the last round was stopped, or lost its runner.
fn interruption(facts: &Facts) -> Option<Cause> {
    let round = facts.current_rounds().first()?;
    let crashed = match daemons::round_state(facts, 0) {
        RoundState::Stopped => false,
        RoundState::Crashed => true,
        _ => return None,
    };
    let (runner, started_at) = (round.runner.clone(), round.started_at);
    Some(Cause::RoundInterrupted { runner, started_at, crashed })
}

fn unfinished(facts: &Facts, state: &GcState) -> Chain {
    let safe_point = Some(state.gc_safe_point).filter(|&at| at > Timestamp::ZERO);
    let mut chain = vec![Cause::RoundsUnfinished { claimed: claimed(state), safe_point }];
    let mut streak = facts.current_rounds().iter().take_while(|round| fell_short(round));
    chain.extend(streak.find_map(|round| {
        let (runner, started_at) = (round.runner.clone(), round.started_at);
        Some(Cause::RoundFailed { runner, started_at, error: round.error.clone()? })
    }));
    chain.extend(down_store(facts));
    chain
}

/// A store that only we cannot reach does not count: it explains nothing about a runner elsewhere.
fn down_store(facts: &Facts) -> Option<Cause> {
    let mut faults = facts.stores.iter().filter_map(|probed| store_fault(facts, probed.store.id));
    faults.find(|fault| matches!(fault, Cause::StoreDown { .. }))
}

/// Returns what a round was granted and did not collect.
fn claimed(state: &GcState) -> Option<Timestamp> {
    // Legacy PD records what was asked for, of which a hold may have allowed less.
    let (granted, _) = state.limit(state.claim.unwrap_or_default());
    Some(granted.max(state.txn_safe_point)).filter(|&claimed| claimed > state.gc_safe_point)
}

fn fell_short(round: &RoundRecord) -> bool {
    matches!(round.outcome, RoundOutcome::Failed | RoundOutcome::Unfinished)
}
