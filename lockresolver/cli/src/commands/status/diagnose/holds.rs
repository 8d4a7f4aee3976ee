//! Whose a hold is. PD keeps only its name, so the name has to tell.

use gcutil::Hold;
use gcutil::backup::COORDINATOR_HOLD;

use super::gc::GRACE;
use crate::commands::status::cause::{Cause, Program};
use crate::commands::status::facts::Facts;
use crate::output::{Age, Date};

const PREFIXES: [(&str, Program); 6] = [
    ("br-", Program::Br),
    ("native_br", Program::Br),
    ("ticdc", Program::Ticdc),
    ("dumpling", Program::Dumpling),
    ("lightning", Program::Lightning),
    ("locktide", Program::Locktide),
];

/// Who needs a hold.
pub(super) enum Claimant<'a> {
    /// The task at this index of [`Facts::backups`].
    Backup(usize),
    /// Nobody: the task, if the hold names one, is gone or has moved on.
    Nobody(Option<&'a str>),
    /// There is no telling from here.
    Unseen,
}

pub fn likely_owner(id: &str) -> Option<Program> {
    let in_keyspace = id.strip_prefix(Hold::KEYSPACE_PREFIX).and_then(|rest| rest.split_once('/'));
    let id = in_keyspace.map_or(id, |(_, name)| name);
    if id == COORDINATOR_HOLD || task_in(id).is_some() {
        return Some(Program::LogBackup);
    }
    PREFIXES.iter().find(|(prefix, _)| id.starts_with(prefix)).map(|&(_, program)| program)
}

pub(super) fn claimant<'a>(facts: &Facts, hold: &'a Hold) -> Claimant<'a> {
    // A task that could not be read must never make its holds look abandoned.
    let Some(backups) = &facts.backups else { return Claimant::Unseen };
    // Nor are the tasks of a keyspace read.
    if hold.id.starts_with(Hold::KEYSPACE_PREFIX) {
        return Claimant::Unseen;
    }
    if hold.id == COORDINATOR_HOLD {
        return if backups.is_empty() { Claimant::Nobody(None) } else { Claimant::Backup(0) };
    }
    let Some(task) = task_in(&hold.id) else { return Claimant::Unseen };
    let Some(index) = backups.iter().position(|backup| backup.task.name == task) else {
        return Claimant::Nobody(Some(task));
    };
    let is_outrun = backups[index].checkpoint.is_some_and(|it| it.duration_since(hold.at) >= GRACE);
    let is_replaced = facts.holds().iter().any(|other| other.id == COORDINATOR_HOLD);
    if is_outrun && is_replaced { Claimant::Nobody(Some(task)) } else { Claimant::Backup(index) }
}

pub(super) fn describe(facts: &Facts, hold: &Hold, claimant: &Claimant) -> Cause {
    let (id, at, expires_in) = (hold.id.clone(), Date(hold.at), hold.expires_in.map(Age));
    match *claimant {
        Claimant::Backup(index) => {
            let backup = &facts.backups()[index];
            let lag = Age(facts.age(backup.checkpoint.unwrap_or(hold.at)));
            Cause::BackupHold { hold: id, task: backup.task.name.clone(), lag, expires_in }
        }
        Claimant::Nobody(task) => {
            Cause::LeftoverHold { hold: id, at, task: task.map(str::to_owned), expires_in }
        }
        Claimant::Unseen => Cause::Hold { owner: likely_owner(&id), hold: id, at, expires_in },
    }
}

pub(super) fn leftovers(facts: &Facts) -> impl Iterator<Item = Cause> {
    let causes = facts.holds().iter().map(|hold| describe(facts, hold, &claimant(facts, hold)));
    causes.filter(|cause| matches!(cause, Cause::LeftoverHold { .. }))
}

/// BR's own hold counts, since it covers a task from its start until an advancer takes over.
pub(super) fn serves_a_backup(facts: &Facts, hold: &Hold) -> bool {
    matches!(claimant(facts, hold), Claimant::Backup(_))
        || likely_owner(&hold.id) == Some(Program::Br)
}

pub(super) fn is_per_store(id: &str) -> bool {
    task_in_store_hold(id).is_some()
}

/// Returns the name of the hold that a store renews at each flush.
pub(super) fn flush_hold(task: &str, store: u64) -> String {
    format!("backup-stream-{task}-{store}")
}

fn task_in(id: &str) -> Option<&str> {
    id.strip_suffix("_pause_safepoint").or_else(|| task_in_store_hold(id))
}

fn task_in_store_hold(id: &str) -> Option<&str> {
    let rest = id.strip_suffix("-pause-guard").or_else(|| id.strip_prefix("backup-stream-"))?;
    let (task, store) = rest.rsplit_once('-')?;
    store.parse::<u64>().is_ok().then_some(task)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_away_its_program_and_its_task() {
        for (id, program, task) in [
            ("log-backup-coordinator", Some(Program::LogBackup), None),
            ("my-task_pause_safepoint", Some(Program::LogBackup), Some("my-task")),
            ("backup-stream-my-task-12", Some(Program::LogBackup), Some("my-task")),
            ("ticdc-12-pause-guard", Some(Program::LogBackup), Some("ticdc")),
            ("ticdc-default-7", Some(Program::Ticdc), None),
            ("/keyspace/7/ticdc-default-7", Some(Program::Ticdc), None),
            ("br-0b5e7a52", Some(Program::Br), None),
            ("backup-stream-of-ours", None, None),
            ("", None, None),
        ] {
            assert_eq!((likely_owner(id), task_in(id)), (program, task), "{id}");
        }
    }
}
