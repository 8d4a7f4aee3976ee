//! Signs that a program other than locktide or TiDB moves the safe point.

use gcutil::{GcState, PdApi, Timestamp, moved_by_rival};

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

    let (worker, last_move) = (migration_worker(facts), last_move(facts, state));
    if damage.is_empty() && worker.is_none() && last_move.is_none() {
        return None;
    }
    let is_alone = !facts.has_live_tidb() && !facts.has_locktide_gc();
    let is_harmless = is_alone && damage.is_empty() && worker.is_none();
    let last_move = last_move.unwrap_or(Move { to: safe_point, after: None, seen_at: None });
    damage.extend(worker.unwrap_or_else(|| vec![last_move.cause(facts, is_alone)]));
    let verdict = if is_harmless { GcVerdict::OtherRunner } else { GcVerdict::Contested };
    Some(Judgement { verdict, findings: vec![damage] })
}

pub(super) fn migration_worker(facts: &Facts) -> Option<Chain> {
    facts.neighbours.as_ref()?.has_migration_worker.then(|| vec![Cause::MigrationWorker])
}

/// A move of the safe point that no round of locktide and no claim of TiDB explains.
struct Move {
    to: Timestamp,
    /// The start of the last round that did not see it.
    after: Option<Timestamp>,
    /// The start of the first round that did.
    seen_at: Option<Timestamp>,
}

fn last_move(facts: &Facts, state: &GcState) -> Option<Move> {
    let (rounds, to) = (facts.current_rounds(), state.gc_safe_point);
    if rounds.is_empty() {
        // TiDB records no rounds, but it claims a safe point before it collects.
        let is_unclaimed = state.api == PdApi::Legacy && state.claim < Some(to);
        let has_traces = facts.neighbours.as_ref().is_some_and(|it| !it.tidb_traces.is_empty());
        let is_other = is_unclaimed || !(facts.has_live_tidb() || has_traces);
        return is_other.then_some(Move { to, after: None, seen_at: None });
    }
    // Each round accepts the safe point that it finds, so a move shows only between two of them.
    let recent = rounds.iter().take_while(|it| facts.age(it.started_at) < RUNNER_MEMORY);
    let sightings = recent.map(|round| (round.safe_point_before, Some(round.started_at)));
    [(to, None)].into_iter().chain(sightings).enumerate().find_map(|(older, (to, seen_at))| {
        let after = rounds.get(older).map(|round| round.started_at);
        moved_by_rival(&rounds[older..], to).then_some(Move { to, after, seen_at })
    })
}

impl Move {
    fn cause(self, facts: &Facts, alone: bool) -> Cause {
        let moved_by = self.seen_at.unwrap_or(facts.now);
        Cause::OtherRunner {
            safe_point: self.to,
            alone,
            moved_after: self.after,
            moved_by,
            retention: moved_by.duration_since(self.to),
            reported_until: self.seen_at.map(|at| at.saturating_add(RUNNER_MEMORY)),
        }
    }
}
