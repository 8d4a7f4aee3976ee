//! Whose a hold is. PD keeps only its name, so the name has to tell.

use gcutil::backup::COORDINATOR_HOLD;
use gcutil::{Hold, StoreId};

use super::gc::GRACE;
use crate::diagnosis::cause::{Cause, HoldOwner};
use crate::diagnosis::facts::Facts;

const FLUSH_HOLD: &str = "backup-stream-";
const PREFIXES: [(&str, HoldOwner); 6] = [
    ("br-", HoldOwner::Br),
    ("native_br", HoldOwner::Br),
    ("ticdc", HoldOwner::Ticdc),
    ("dumpling", HoldOwner::Dumpling),
    ("lightning", HoldOwner::Lightning),
    ("locktide", HoldOwner::Locktide),
];

/// Who needs a hold.
pub(super) enum NeededBy<'a> {
    /// The task at this index of [`Facts::backups`].
    Backup(usize),
    /// Nobody: the task, if the hold names one, is gone or has moved on.
    Nobody(Option<&'a str>),
    /// There is no telling from here.
    Unknown,
}

impl HoldOwner {
    /// Guesses who set the hold named `id`.
    pub fn of(id: &str) -> Option<Self> {
        let in_keyspace =
            id.strip_prefix(Hold::KEYSPACE_PREFIX).and_then(|rest| rest.split_once('/'));
        let id = in_keyspace.map_or(id, |(_, name)| name);
        if id == COORDINATOR_HOLD || task_in(id).is_some() {
            return Some(HoldOwner::LogBackup);
        }
        PREFIXES.iter().find(|(prefix, _)| id.starts_with(prefix)).map(|&(_, program)| program)
    }
}

pub(super) fn needed_by<'a>(facts: &Facts, hold: &'a Hold) -> NeededBy<'a> {
    // A task that could not be read must never make its holds look abandoned.
    let Some(backups) = &facts.backups else { return NeededBy::Unknown };
    // Nor are the tasks of a keyspace read.
    if hold.id.starts_with(Hold::KEYSPACE_PREFIX) {
        return NeededBy::Unknown;
    }
    if hold.id == COORDINATOR_HOLD {
        return if backups.is_empty() { NeededBy::Nobody(None) } else { NeededBy::Backup(0) };
    }
    let is_replaced = facts.holds().iter().any(|other| other.id == COORDINATOR_HOLD);
    let Some(task) = task_in(&hold.id) else {
        // BR's own hold covers a task from its start until an advancer takes over.
        let covers = backups.first().is_some_and(|newest| newest.checkpoint >= Some(hold.at));
        let is_needed = covers && !is_replaced && HoldOwner::of(&hold.id) == Some(HoldOwner::Br);
        return if is_needed { NeededBy::Backup(0) } else { NeededBy::Unknown };
    };
    let Some(index) = backups.iter().position(|backup| backup.task.name == task) else {
        return NeededBy::Nobody(Some(task));
    };
    // A store moves its own hold at its next flush, however far the checkpoint has just jumped.
    let is_outrun = !hold.id.starts_with(FLUSH_HOLD)
        && backups[index].checkpoint.is_some_and(|it| it.duration_since(hold.at) >= GRACE);
    if is_outrun && is_replaced { NeededBy::Nobody(Some(task)) } else { NeededBy::Backup(index) }
}

pub(super) fn describe(facts: &Facts, hold: &Hold, needed_by: &NeededBy) -> Cause {
    let (id, at, expires_in) = (hold.id.clone(), hold.at, hold.expires_in);
    match *needed_by {
        NeededBy::Backup(index) => {
            let backup = &facts.backups()[index];
            let lag = facts.age(backup.checkpoint.unwrap_or(hold.at));
            Cause::BackupHold { hold: id, task: backup.task.name.clone(), lag, expires_in }
        }
        NeededBy::Nobody(task) => {
            Cause::LeftoverHold { hold: id, at, task: task.map(str::to_owned), expires_in }
        }
        NeededBy::Unknown => Cause::Hold { owner: HoldOwner::of(&id), hold: id, at, expires_in },
    }
}

pub(super) fn leftovers(facts: &Facts) -> impl Iterator<Item = Cause> {
    let causes = facts.holds().iter().map(|hold| describe(facts, hold, &needed_by(facts, hold)));
    causes.filter(|cause| matches!(cause, Cause::LeftoverHold { .. }))
}

pub(super) fn serves_a_backup(facts: &Facts, hold: &Hold) -> bool {
    matches!(needed_by(facts, hold), NeededBy::Backup(_))
        || HoldOwner::of(&hold.id) == Some(HoldOwner::Br)
}

pub(super) fn is_per_store(id: &str) -> bool {
    task_in_store_hold(id).is_some()
}

/// Returns the name of the hold that a store renews at each flush.
pub(super) fn flush_hold(task: &str, store: StoreId) -> String {
    format!("{FLUSH_HOLD}{task}-{store}")
}

fn task_in(id: &str) -> Option<&str> {
    id.strip_suffix("_pause_safepoint").or_else(|| task_in_store_hold(id))
}

fn task_in_store_hold(id: &str) -> Option<&str> {
    let rest = id.strip_suffix("-pause-guard").or_else(|| id.strip_prefix(FLUSH_HOLD))?;
    let (task, store) = rest.rsplit_once('-')?;
    store.parse::<u64>().is_ok().then_some(task)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_away_its_program_and_its_task() {
        for (id, program, task) in [
            ("log-backup-coordinator", Some(HoldOwner::LogBackup), None),
            ("my-task_pause_safepoint", Some(HoldOwner::LogBackup), Some("my-task")),
            ("backup-stream-my-task-12", Some(HoldOwner::LogBackup), Some("my-task")),
            ("ticdc-12-pause-guard", Some(HoldOwner::LogBackup), Some("ticdc")),
            ("ticdc-default-7", Some(HoldOwner::Ticdc), None),
            ("/keyspace/7/ticdc-default-7", Some(HoldOwner::Ticdc), None),
            ("br-0b5e7a52", Some(HoldOwner::Br), None),
            ("backup-stream-of-ours", None, None),
            ("", None, None),
        ] {
            assert_eq!((HoldOwner::of(id), task_in(id)), (program, task), "{id}");
        }
    }
}
