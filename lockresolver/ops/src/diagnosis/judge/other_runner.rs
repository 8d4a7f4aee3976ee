//! Signs that a program other than locktide or TiDB moves the safe point.

use gcutil::{GcState, PdApi, moved_by_rival};

use super::{GcVerdict, Judgement};
use crate::diagnosis::cause::{Cause, Chain};
use crate::diagnosis::facts::{Facts, RUNNER_MEMORY};

/// Judges a GC that is moving, if another program moves it.
pub(super) fn judge(facts: &Facts, state: &GcState) -> Option<Judgement<GcVerdict>> {
    let safe_point = state.gc_safe_point;
    let mut damage = Vec::new();
    if safe_point > facts.now {
        damage.push(Cause::SafePointInFuture { ahead: safe_point.duration_since(facts.now) });
    }
    let passed = state.holds.first().filter(|hold| hold.at < safe_point);
    damage.extend(passed.map(|hold| Cause::HoldPassed { hold: hold.id.clone(), at: hold.at }));

    let worker = migration_worker(facts);
    if damage.is_empty() && worker.is_none() && !is_moved_by_other(facts, state) {
        return None;
    }
    let is_alone = !facts.has_live_tidb() && !facts.has_locktide_gc();
    let is_harmless = is_alone && damage.is_empty() && worker.is_none();
    damage.extend(worker.unwrap_or(vec![Cause::OtherRunner { safe_point }]));
    let verdict = if is_harmless { GcVerdict::OtherRunner } else { GcVerdict::Contested };
    Some(Judgement { verdict, findings: vec![damage] })
}

pub(super) fn migration_worker(facts: &Facts) -> Option<Chain> {
    facts.neighbours.as_ref()?.has_migration_worker.then(|| vec![Cause::MigrationWorker])
}

fn is_moved_by_other(facts: &Facts, state: &GcState) -> bool {
    let rounds = facts.current_rounds();
    if rounds.is_empty() {
        // TiDB records no rounds, but it claims a safe point before it collects.
        let is_unclaimed = state.api == PdApi::Legacy && state.claim < Some(state.gc_safe_point);
        let has_traces = facts.neighbours.as_ref().is_some_and(|it| !it.tidb_traces.is_empty());
        return is_unclaimed || !(facts.has_live_tidb() || has_traces);
    }
    // Each round accepts the safe point that it finds, so a move shows only between two of them.
    let mut recent =
        rounds.iter().zip(1..).filter(|(it, _)| facts.age(it.started_at) < RUNNER_MEMORY);
    moved_by_rival(rounds, state.gc_safe_point)
        || recent.any(|(round, older)| moved_by_rival(&rounds[older..], round.safe_point_before))
}
