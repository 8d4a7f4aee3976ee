//! The verdict on one backup task.

use std::time::Duration;

use gcutil::Timestamp;
use gcutil::backup::Pause;

use super::{BackupVerdict, Judgement, holds, locks, stall};
use crate::backup::{BackupState, StoredTask, reached};
use crate::diagnosis::cause::{Cause, Chain};
use crate::diagnosis::facts::{Facts, Leader, STALL_LAG};

pub(super) fn judge(facts: &Facts, backup: &StoredTask) -> Judgement<BackupVerdict> {
    let only = |verdict, chain| Judgement { verdict, findings: vec![chain] };
    let task = backup.task.name.clone();
    if let Err(defect) = &backup.task.scope {
        let cause = Cause::TaskInvalid { task, reason: defect.to_string() };
        return only(BackupVerdict::Failed, vec![cause]);
    }
    let Some(checkpoint) = backup.checkpoint else {
        return Judgement { verdict: BackupVerdict::Unknown, findings: Vec::new() };
    };
    let state = backup.state(facts.state.as_ref(), facts.now);
    if state == BackupState::Invalid {
        let reason = "its checkpoint lies in the future".to_owned();
        return only(BackupVerdict::Failed, vec![Cause::TaskInvalid { task, reason }]);
    }
    if state == BackupState::Broken {
        let safe_point = reached(facts.state.as_ref());
        let cause = Cause::CheckpointCollected { task, checkpoint, safe_point };
        return only(BackupVerdict::Broken, vec![cause]);
    }
    let protection = protection(facts, checkpoint);
    let is_exposed = matches!(protection, Some(Cause::Unprotected { .. }));
    // A missing hold has a fix of its own, and comes first. One that runs out joins its cause.
    let (exposure, lapse) = if is_exposed { (protection, None) } else { (None, protection) };
    let mut findings: Vec<Chain> = exposure.into_iter().map(|cause| vec![cause]).collect();
    let newer = facts.backups().first().filter(|newest| newest.task.name != task);
    if let Some(survey) = facts.survey.as_ref().filter(|_| newer.is_none()) {
        findings.extend(stall::explain(facts, &task, survey).into_iter().map(|cause| vec![cause]));
    }

    let verdict = if let Some(pause) = &backup.task.pause {
        let (verdict, cause) = paused(backup, state, pause);
        // At the lag limit, resuming helps only once the locks that caused the lag are gone.
        if matches!(cause, Cause::TaskFailed { store: None, .. }) {
            let pins = locks::older_than(facts, checkpoint.saturating_add(STALL_LAG));
            findings.extend(pins.into_iter().map(|cause| vec![cause]));
        }
        findings.push(lapse.into_iter().chain([cause]).collect());
        verdict
    } else if let Some(newer) = newer {
        let cause = Cause::TaskSuperseded { task, by: newer.task.name.clone() };
        return only(BackupVerdict::Stalled, vec![cause]);
    } else if facts.advancer == Leader::Vacant {
        findings.push(lapse.into_iter().chain([Cause::NoAdvancer]).collect());
        BackupVerdict::Ownerless
    } else if backup.lags_at(facts.now) {
        BackupVerdict::Stalled
    } else if is_exposed {
        BackupVerdict::Unprotected
    } else if facts.state.is_none() || facts.advancer == Leader::Unread {
        BackupVerdict::Unknown
    } else {
        BackupVerdict::Healthy
    };
    Judgement { verdict, findings }
}

fn paused(backup: &StoredTask, state: BackupState, pause: &Pause) -> (BackupVerdict, Cause) {
    let (task, message) = (backup.task.name.clone(), pause.message.clone());
    if state == BackupState::Paused {
        let host = pause.host.clone();
        return (BackupVerdict::Paused, Cause::TaskPaused { task, host, message });
    }
    let failed = backup.failure();
    let store = failed.map(|record| record.store);
    let error = failed.and_then(|record| record.last_error.clone()).or(message);
    (BackupVerdict::Failed, Cause::TaskFailed { task, store, error })
}

/// Says when the last hold on `checkpoint` ends, unless one lasts for ever or none could be read.
///
/// Another program's hold does not count. It may move at any time, and we may advise removing it.
fn protection(facts: &Facts, checkpoint: Timestamp) -> Option<Cause> {
    let holds = facts
        .state
        .as_ref()?
        .holds
        .iter()
        .filter(|hold| hold.at < checkpoint && holds::serves_a_backup(facts, hold));
    let Some(last) = holds.max_by_key(|hold| hold.expires_in.unwrap_or(Duration::MAX)) else {
        return Some(Cause::Unprotected { checkpoint });
    };
    let left = last.expires_in?;
    let lapses_at = facts.now.saturating_add(left);
    Some(Cause::ProtectionLapses { hold: last.id.clone(), lapses_at, expires_in: left })
}
