//! Which runners are alive, and so what has become of their rounds.

use std::time::Duration;

use gcutil::{RoundOutcome, RoundRecord, RunnerKind};
use locktide_client::{Part, Process};

use crate::diagnosis::RoundState;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::facts::{Facts, Leader};

/// A runner that is this new may have started after the list of daemons was read.
const JUST_STARTED: Duration = Duration::from_secs(10);

/// Returns the state of the round at `index` of those recorded.
pub(super) fn round_state(facts: &Facts, index: usize) -> RoundState {
    let rounds = facts.rounds.as_deref().unwrap_or_default();
    let (newer, round) = (&rounds[..index], &rounds[index]);
    if round.outcome != RoundOutcome::Unfinished {
        return if round.is_stopped { RoundState::Stopped } else { RoundState::Ended };
    }
    let Some(processes) = &facts.processes else { return RoundState::Unknown };
    let is_alive = live(processes).any(|process| process.name == round.runner);
    let is_superseded = newer.iter().any(|it| is_same_runner(it, round));
    match round.runner_kind {
        _ if is_superseded => RoundState::Crashed,
        RunnerKind::Daemon if has_live(processes, Part::Leader) => RoundState::Running,
        RunnerKind::Daemon => RoundState::Crashed,
        _ if is_alive => RoundState::Running,
        RunnerKind::Command if facts.age(round.started_at) >= JUST_STARTED => RoundState::Crashed,
        _ => RoundState::Unknown,
    }
}

/// Tells whether a daemon has been running GC, and none is left to go on.
pub(super) fn is_gc_abandoned(facts: &Facts) -> bool {
    let Some(processes) = &facts.processes else { return false };
    let was_run =
        facts.current_rounds().first().is_some_and(|it| it.runner_kind == RunnerKind::Daemon)
            || silent_leader(facts).is_some();
    let is_run = live(processes).flat_map(|it| &it.jobs).any(|job| job.job == "gc");
    was_run && !is_run && !facts.has_live_tidb() && facts.gc_leader != Leader::Unread
}

/// Returns GC's leader if it has missed the renewal of its lease.
pub(super) fn silent_leader(facts: &Facts) -> Option<Cause> {
    let mut silent = facts.processes.iter().flatten().filter(|process| process.is_silent);
    let leader = silent.find(|process| has_part(process, Part::Leader))?;
    Some(Cause::LeaderSilent { runner: leader.name.clone() })
}

/// Returns the value that GC's leader gives `setting`, if it says.
pub(super) fn leader_setting<'a>(facts: &'a Facts, setting: &str) -> Option<&'a str> {
    let mut jobs = live(facts.processes.as_deref()?).flat_map(|process| &process.jobs);
    let gc = jobs.find(|job| job.job == "gc" && job.role == Part::Leader)?;
    gc.settings.get(setting).map(String::as_str)
}

/// Only one daemon runs rounds at a time, whatever its name.
fn is_same_runner(a: &RoundRecord, b: &RoundRecord) -> bool {
    a.runner == b.runner || [a, b].iter().all(|it| it.runner_kind == RunnerKind::Daemon)
}

fn live(processes: &[Process]) -> impl Iterator<Item = &Process> {
    processes.iter().filter(|process| !process.is_silent)
}

fn has_live(processes: &[Process], part: Part) -> bool {
    live(processes).any(|process| has_part(process, part))
}

fn has_part(process: &Process, part: Part) -> bool {
    process.jobs.iter().any(|job| job.job == "gc" && job.role == part)
}
