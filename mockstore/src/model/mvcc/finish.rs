//! Ending a transaction on its keys: commit, rollback, and ResolveLock, which does either.
//!
//! The store trusts the caller. It consults neither the primary nor the TTL, so a resolver with
//! a wrong verdict tears the transaction.

use std::collections::BTreeMap;

use bytes::Bytes;
use locktide_proto::kvrpcpb::{
    BatchRollbackRequest, BatchRollbackResponse, CleanupRequest, CleanupResponse, CommitRequest,
    CommitResponse, CommitTsExpired, Op, ResolveLockRequest, ResolveLockResponse,
};

use super::batch::Batch;
use super::history::{Record, TxnEnd};
use super::lock::{Held, Lock};
use super::{Engine, Refusal, Scope, range};

/// A region is resolved in rounds of this many locks, and a refusal undoes only its own round.
const LOCKS_PER_ROUND: usize = 256;

/// Who asks for a rollback, which decides how long its record must last.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rollback {
    /// The outcome is already settled, so the record may replace, or yield to, another rollback.
    Routine,
    /// The record is the verdict itself, and must stop a late prewrite until GC.
    Protected,
}

impl Engine {
    pub fn commit(&mut self, mut scope: Scope<'_>, request: CommitRequest) -> CommitResponse {
        let CommitRequest { keys, start_version, commit_version, .. } = request;
        let result = self.write(&mut scope, |batch| {
            check_order(start_version, commit_version)?;
            keys.iter().try_for_each(|key| batch.commit(key, start_version, commit_version))
        });
        match result {
            Ok(()) => CommitResponse { commit_version, ..Default::default() },
            Err(refusal) => CommitResponse { error: Some(refusal.into()), ..Default::default() },
        }
    }

    pub fn batch_rollback(
        &mut self,
        mut scope: Scope<'_>,
        request: BatchRollbackRequest,
    ) -> BatchRollbackResponse {
        let result = self.finish_keys(&mut scope, &request.keys, request.start_version, 0);
        BatchRollbackResponse { error: result.err().map(Into::into), ..Default::default() }
    }

    pub fn cleanup(&mut self, mut scope: Scope<'_>, request: CleanupRequest) -> CleanupResponse {
        let CleanupRequest { key, start_version, current_ts, .. } = request;
        scope.read_at(start_version);
        let result = self.write(&mut scope, |batch| {
            if let Some(held) = batch.lock(&key)?
                && let Some(lock) = held.of(start_version)
                && current_ts != 0
                && !lock.is_expired(current_ts)
            {
                return Err(Refusal::locked(held.info(&key)));
            }
            batch.roll_back(&key, start_version, Rollback::Protected)
        });
        let mut response = CleanupResponse::default();
        match result {
            Ok(()) => {}
            Err(Refusal::Committed(commit_ts)) => response.commit_version = commit_ts,
            Err(refusal) => response.error = Some(refusal.into()),
        }
        response
    }

    pub fn resolve_lock(
        &mut self,
        mut scope: Scope<'_>,
        request: ResolveLockRequest,
    ) -> ResolveLockResponse {
        let ResolveLockRequest { keys, start_version, commit_version, txn_infos, .. } = request;
        let result = match (keys.is_empty(), start_version) {
            (false, 0) => self.write(&mut scope, |_| {
                Err(Refusal::Crash("ResolveLock names keys but no start_version"))
            }),
            (false, _) => self.finish_keys(&mut scope, &keys, start_version, commit_version),
            (true, 0) => {
                let verdicts = txn_infos.iter().map(|info| (info.txn, info.status)).collect();
                self.finish_region(&mut scope, &verdicts)
            }
            (true, _) => self.finish_region(&mut scope, &[(start_version, commit_version)].into()),
        };
        ResolveLockResponse { error: result.err().map(Into::into), ..Default::default() }
    }

    fn finish_keys(
        &mut self,
        scope: &mut Scope<'_>,
        keys: &[Bytes],
        start_ts: u64,
        commit_ts: u64,
    ) -> Result<(), Refusal> {
        self.write(scope, |batch| {
            keys.iter().try_for_each(|key| match commit_ts {
                0 => batch.roll_back(key, start_ts, Rollback::Routine),
                _ => batch.commit(key, start_ts, commit_ts),
            })
        })
    }

    /// Applies `verdicts` to the region's stored locks. In-memory ones escape it.
    fn finish_region(
        &mut self,
        scope: &mut Scope<'_>,
        verdicts: &BTreeMap<u64, u64>,
    ) -> Result<(), Refusal> {
        let mut cursor = Some(Bytes::copy_from_slice(scope.start));
        while let Some(start) = cursor {
            cursor = self.write(scope, |batch| batch.finish_round(&start, verdicts))?;
        }
        Ok(())
    }
}

impl Batch<'_, '_> {
    /// Returns the key at which the next round starts, if one is needed.
    fn finish_round(
        &mut self,
        start: &[u8],
        verdicts: &BTreeMap<u64, u64>,
    ) -> Result<Option<Bytes>, Refusal> {
        let mut finished = 0;
        for (key, held) in range(&self.engine.stored, start, self.scope.end) {
            for lock in held.holders() {
                let Some(&commit_ts) = verdicts.get(&lock.start_ts) else { continue };
                if finished == LOCKS_PER_ROUND {
                    return Ok(Some(key.clone()));
                }
                finished += 1;
                if commit_ts == 0 {
                    self.roll_back(key, lock.start_ts, Rollback::Routine)?;
                } else {
                    check_order(lock.start_ts, commit_ts)?;
                    self.commit(key, lock.start_ts, commit_ts)?;
                }
            }
        }
        Ok(None)
    }

    fn commit(&mut self, key: &[u8], start_ts: u64, commit_ts: u64) -> Result<(), Refusal> {
        self.note_commit(start_ts);
        let held = self.edited_lock(key)?;
        let Some((held, lock)) = held.as_ref().and_then(|held| Some((held, held.of(start_ts)?)))
        else {
            return match self.history(key).outcome(start_ts) {
                Some(TxnEnd::Committed(_)) => Ok(()),
                _ => Err(Refusal::LockNotFound),
            };
        };
        if commit_ts < lock.min_commit_ts {
            return Err(Refusal::CommitTsExpired(CommitTsExpired {
                start_ts,
                attempted_commit_ts: commit_ts,
                key: Bytes::copy_from_slice(key),
                min_commit_ts: lock.min_commit_ts,
            }));
        }
        // A pessimistic lock that was never prewritten has nothing to commit.
        if !lock.is_pessimistic() {
            self.record_commit(key, lock, commit_ts);
        }
        self.unlock(key, held, start_ts);
        Ok(())
    }

    pub(super) fn record_commit(&mut self, key: &[u8], lock: &Lock, commit_ts: u64) {
        self.record(key, Record::commit_of(lock, commit_ts));
    }

    fn roll_back(&mut self, key: &[u8], start_ts: u64, kind: Rollback) -> Result<(), Refusal> {
        let held = self.edited_lock(key)?;
        if let Some(held) = &held
            && let Some(lock) = held.of(start_ts)
        {
            return self.roll_back_lock(key, held, lock, kind);
        }
        match self.history(key).outcome(start_ts) {
            Some(TxnEnd::Committed(commit_ts)) => return Err(Refusal::Committed(commit_ts)),
            Some(TxnEnd::RolledBack) => {}
            None if kind == Rollback::Protected => {
                self.roll_back_missing_lock(key, start_ts, held.as_ref())
            }
            None => {
                if self.history(key).at(start_ts).is_none() {
                    self.note_rollback_in_other_lock(key, start_ts, held.as_ref(), kind);
                }
                self.collapse_rollback(key, start_ts);
                self.record_rollback(key, start_ts, kind);
            }
        }
        Ok(())
    }

    pub(super) fn roll_back_lock(
        &mut self,
        key: &[u8],
        held: &Held,
        lock: &Lock,
        kind: Rollback,
    ) -> Result<(), Refusal> {
        match self.history(key).outcome(lock.start_ts) {
            Some(TxnEnd::Committed(_)) => {
                return Err(Refusal::Crash("rollback of a lock that sits on its own commit"));
            }
            Some(TxnEnd::RolledBack) => {}
            None if *key == *lock.primary && matches!(held, Held::Shared(_)) => {
                return Err(Refusal::Crash("rollback of a shared lock that is its own primary"));
            }
            None => {
                if kind == Rollback::Routine {
                    self.collapse_rollback(key, lock.start_ts);
                }
                // Whoever asks, the primary's record is the verdict and a secondary's is not.
                let is_primary = *key == *lock.primary;
                let record = if is_primary { Rollback::Protected } else { Rollback::Routine };
                self.record_rollback(key, lock.start_ts, record);
            }
        }
        self.unlock(key, held, lock.start_ts);
        Ok(())
    }

    /// Rolls back a transaction that left no trace on `key`, so that it can never lock it.
    pub(super) fn roll_back_missing_lock(
        &mut self,
        key: &[u8],
        start_ts: u64,
        other: Option<&Held>,
    ) {
        if self.history(key).at(start_ts).is_none() {
            self.note_rollback_in_other_lock(key, start_ts, other, Rollback::Protected);
        }
        self.record_rollback(key, start_ts, Rollback::Protected);
    }

    pub(super) fn note_rollback_in_other_lock(
        &mut self,
        key: &[u8],
        start_ts: u64,
        other: Option<&Held>,
        kind: Rollback,
    ) {
        let Some(Held::Exclusive(lock)) = other else { return };
        // Another transaction's async commit could land on this rollback, and must not erase it.
        let could_erase =
            kind == Rollback::Protected && lock.is_async && lock.min_commit_ts <= start_ts;
        if could_erase || lock.changes_value() {
            let mut lock = Lock { is_untracked: true, ..lock.clone() };
            lock.rollbacks.extend(could_erase.then_some(start_ts));
            self.store_lock(key, lock);
        }
    }

    pub(super) fn record_rollback(&mut self, key: &[u8], start_ts: u64, kind: Rollback) {
        let is_protected = kind == Rollback::Protected;
        let record = match self.history(key).at(start_ts) {
            Some(commit) if is_protected => Record { hides_rollback: true, ..commit.clone() },
            Some(_) => return,
            None => Record::rollback(start_ts, is_protected),
        };
        self.record(key, record);
    }

    /// Drops the routine rollback just below a new one, which stops that transaction as well.
    pub(super) fn collapse_rollback(&mut self, key: &[u8], start_ts: u64) {
        if let Some(previous) = self.history(key).up_to(start_ts).next()
            && previous.op == Op::Rollback
            && !previous.is_protected
        {
            self.remove_record(key, previous.commit_ts);
        }
    }
}

fn check_order(start_ts: u64, commit_ts: u64) -> Result<(), Refusal> {
    if commit_ts <= start_ts {
        return Err(Refusal::Abort("InvalidTxnTso"));
    }
    Ok(())
}
