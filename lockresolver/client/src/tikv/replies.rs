//! Reading what a store has answered, and believing only what makes sense.
//!
//! On the wire the most destructive answer is the default one: a status with every field at zero
//! means "rolled back", and an enum value from a newer TiKV decodes as its first variant. So each
//! reply has to match one known shape exactly, and anything else is an error.

use std::time::Duration;

use gcutil::{Error, ErrorKind, Key, Lock, LockKind, Result, Timestamp};
use locktide_proto::kvrpcpb::{self as kv, Action, Op};

use crate::{Outcome, SecondaryStatus, StatusQuery, TxnStatus, broken, refused, unavailable};

/// Returns one lock for each holder of each key.
pub(super) fn scanned(reply: kv::ScanLockResponse) -> Result<Vec<Lock>> {
    if let Some(error) = reply.error {
        let Some(locked) = error.locked else { return Err(key_error(&error)) };
        let start_ts = Timestamp::new(locked.lock_version);
        let message = format!("transaction {start_ts} is writing there");
        return Err(Error::new(ErrorKind::locked(start_ts), message));
    }
    let mut locks = Vec::with_capacity(reply.locks.len());
    for info in reply.locks {
        if info.shared_lock_infos.is_empty() {
            locks.push(lock(info)?);
            continue;
        }
        // Of the entry that wraps the holders, only the key means anything.
        for holder in info.shared_lock_infos {
            let mut holder = lock(kv::LockInfo { key: info.key.clone(), ..holder })?;
            holder.shared = true;
            locks.push(holder);
        }
    }
    Ok(locks)
}

pub(super) fn status(reply: kv::CheckTxnStatusResponse, query: &StatusQuery) -> Result<TxnStatus> {
    match &reply.error {
        Some(error) if error.txn_not_found.is_some() => return Ok(TxnStatus::NotFound),
        Some(error) if error.primary_mismatch.is_some() => return Ok(TxnStatus::PrimaryMismatch),
        Some(error) => return Err(key_error(error)),
        None => {}
    }
    let action = Action::try_from(reply.action)
        .map_err(|_| broken(format!("the store took the unknown action {}", reply.action)))?;
    match (reply.lock_info, reply.lock_ttl, reply.commit_version, action) {
        (Some(info), _, 0, Action::NoAction | Action::MinCommitTsPushed) => {
            Ok(TxnStatus::Locked(own_lock(info, query.start_ts)?))
        }
        (None, 0, commit_ts @ 1.., Action::NoAction) => {
            Ok(TxnStatus::Decided(committed(query.start_ts, commit_ts)?))
        }
        (
            None,
            0,
            0,
            Action::NoAction | Action::TtlExpireRollback | Action::LockNotExistRollback,
        ) => Ok(TxnStatus::Decided(Outcome::RolledBack)),
        (None, 0, 0, Action::TtlExpirePessimisticRollback | Action::LockNotExistDoNothing) => {
            Ok(TxnStatus::NothingRecorded)
        }
        (info, ttl, commit_ts, action) => Err(broken(format!(
            "the status contradicts itself: {}, TTL {ttl}, commit timestamp {commit_ts}, {action:?}",
            if info.is_some() { "a lock" } else { "no lock" },
        ))),
    }
}

/// `keys` are those of the request, which are sorted.
pub(super) fn secondaries(
    reply: kv::CheckSecondaryLocksResponse,
    start_ts: Timestamp,
    keys: &[Key],
) -> Result<SecondaryStatus> {
    if let Some(error) = &reply.error {
        return Err(key_error(error));
    }
    if reply.locks.is_empty() {
        return Ok(SecondaryStatus::Decided(match reply.commit_ts {
            0 => Outcome::RolledBack,
            commit_ts => committed(start_ts, commit_ts)?,
        }));
    }
    let locks = reply.locks.into_iter().map(|info| own_lock(info, start_ts));
    let mut locks = locks.collect::<Result<Vec<_>>>()?;
    locks.sort_by(|a, b| a.key.cmp(&b.key));
    let prewritten = locks.iter().filter(|lock| !lock.is_pessimistic());
    if reply.commit_ts != 0 || locks.len() != keys.len() || !prewritten.map(|l| &l.key).eq(keys) {
        return Err(broken(format!(
            "{} locks and commit timestamp {} do not answer for the {} keys that were named",
            locks.len(),
            reply.commit_ts,
            keys.len(),
        )));
    }
    Ok(SecondaryStatus::Locked(locks))
}

/// Describes a refusal that the request does not provide for.
pub(super) fn key_error(error: &kv::KeyError) -> Error {
    if let Some(expired) = &error.commit_ts_expired {
        refused(format!(
            "transaction {} committed at {}, but its lock on {} cannot commit before {}",
            expired.start_ts,
            expired.attempted_commit_ts,
            Key::from(expired.key.clone()),
            expired.min_commit_ts,
        ))
    } else if let Some(locked) = &error.locked {
        let (key, start_ts) = (Key::from(locked.key.clone()), locked.lock_version);
        unavailable(format!("{key} is locked by transaction {start_ts}"))
    } else if !error.abort.is_empty() {
        refused(quoted(&error.abort))
    } else if !error.retryable.is_empty() {
        unavailable(quoted(&error.retryable))
    } else {
        broken("the store gave a key error that does not fit the request")
    }
}

/// A store's own words often hold keys, so they are redacted whole.
pub(super) fn quoted(text: &str) -> String {
    format!("the store says {}", gcutil::Redactable(format_args!("{text:?}")))
}

pub(super) fn committed(start_ts: Timestamp, commit_ts: u64) -> Result<Outcome> {
    match Timestamp::new(commit_ts) {
        commit_ts if commit_ts > start_ts => Ok(Outcome::Committed(commit_ts)),
        _ => Err(broken(format!("transaction {start_ts} cannot have committed at {commit_ts}"))),
    }
}

fn own_lock(info: kv::LockInfo, start_ts: Timestamp) -> Result<Lock> {
    match lock(info)? {
        lock if lock.start_ts == start_ts => Ok(lock),
        lock => Err(broken(format!("the reply is about transaction {}", lock.start_ts))),
    }
}

fn lock(info: kv::LockInfo) -> Result<Lock> {
    let (key, start_ts) = (Key::from(info.key), Timestamp::new(info.lock_version));
    let kind = match lock_kind(info.lock_type) {
        Ok(_) if start_ts == Timestamp::ZERO => Err(broken("it names no transaction")),
        // These exist only in a closed fork of TiKV, and follow rules that we cannot test.
        Ok(_) if info.is_txn_file => Err(broken("it belongs to a file-based transaction")),
        kind => kind,
    };
    let kind = kind.map_err(|error| error.context(format!("cannot read the lock on {key}")))?;
    let mut lock = Lock::new(key, info.primary_lock.into(), start_ts, kind);
    lock.ttl = Duration::from_millis(info.lock_ttl);
    lock.shared = info.lock_type == Op::SharedPessimisticLock as i32;
    lock.for_update_ts = Some(Timestamp::new(info.lock_for_update_ts)).filter(|ts| ts.get() > 0);
    lock.min_commit_ts = Timestamp::new(info.min_commit_ts);
    lock.async_commit = info.use_async_commit;
    lock.secondaries = info.secondaries.into_iter().map(Key::from).collect();
    Ok(lock)
}

fn lock_kind(wire_type: i32) -> Result<LockKind> {
    match Op::try_from(wire_type) {
        Ok(Op::Put) => Ok(LockKind::Put),
        Ok(Op::Del) => Ok(LockKind::Delete),
        Ok(Op::Lock | Op::SharedLock) => Ok(LockKind::Lock),
        Ok(Op::PessimisticLock | Op::SharedPessimisticLock) => Ok(LockKind::Pessimistic),
        _ => Err(broken(format!("it has the unknown lock type {wire_type}"))),
    }
}

#[cfg(test)]
mod tests;
