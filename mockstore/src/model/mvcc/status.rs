//! Asking after a transaction, and keeping one alive.
//!
//! Both questions are writes. Where they find an expired lock or no trace at all, they roll the
//! transaction back, so that the answer stays true.

use locktide_proto::kvrpcpb::{
    Action, CheckSecondaryLocksRequest, CheckSecondaryLocksResponse, CheckTxnStatusRequest,
    CheckTxnStatusResponse, TxnHeartBeatRequest, TxnHeartBeatResponse,
};

use super::batch::Batch;
use super::finish::Rollback;
use super::history::TxnEnd;
use super::lock::{Held, Lock};
use super::{Engine, Refusal, Scope};

type Status = Result<CheckTxnStatusResponse, Refusal>;

impl Engine {
    pub fn check_txn_status(
        &mut self,
        mut scope: Scope<'_>,
        request: CheckTxnStatusRequest,
    ) -> CheckTxnStatusResponse {
        for ts in [request.lock_ts, request.current_ts, request.caller_start_ts] {
            scope.read_at(ts);
        }
        let key = &request.primary_key;
        let status = self.write(&mut scope, |batch| match batch.lock(key)? {
            Some(held @ Held::Shared(_)) => Err(Refusal::primary_mismatch(held.info(key))),
            Some(held @ Held::Exclusive(lock)) if lock.start_ts == request.lock_ts => {
                batch.status_from_lock(&request, held, lock)
            }
            other => batch.status_from_history(&request, other),
        });
        status.unwrap_or_else(|refusal| CheckTxnStatusResponse {
            error: Some(refusal.into()),
            ..Default::default()
        })
    }

    pub fn check_secondary_locks(
        &mut self,
        mut scope: Scope<'_>,
        request: CheckSecondaryLocksRequest,
    ) -> CheckSecondaryLocksResponse {
        let start_ts = request.start_version;
        scope.read_at(start_ts);
        let mut response = CheckSecondaryLocksResponse::default();
        let result = self.write(&mut scope, |batch| {
            let mut locks = Vec::new();
            for key in &request.keys {
                match batch.lock(key)? {
                    Some(Held::Exclusive(l)) if l.start_ts == start_ts && !l.is_pessimistic() => {
                        locks.push(l.info(key));
                    }
                    other => {
                        response.commit_ts = batch.settle_secondary(key, start_ts, other)?;
                        return Ok(Vec::new());
                    }
                }
            }
            Ok(locks)
        });
        match result {
            Ok(locks) => response.locks = locks,
            Err(refusal) => response.error = Some(refusal.into()),
        }
        response
    }

    pub fn txn_heart_beat(
        &mut self,
        mut scope: Scope<'_>,
        request: TxnHeartBeatRequest,
    ) -> TxnHeartBeatResponse {
        let TxnHeartBeatRequest { primary_lock: key, start_version, advise_lock_ttl, .. } = request;
        let result = self.write(&mut scope, |batch| {
            match batch.lock(&key)?.filter(|held| held.of(start_version).is_some()) {
                Some(Held::Exclusive(lock)) if lock.ttl >= advise_lock_ttl => Ok(lock.ttl),
                Some(Held::Exclusive(lock)) => {
                    batch.store_lock(&key, Lock { ttl: advise_lock_ttl, ..lock.clone() });
                    Ok(advise_lock_ttl)
                }
                Some(shared) => Err(Refusal::primary_mismatch(shared.info(&key))),
                None => Err(Refusal::txn_not_found(start_version, &key)),
            }
        });
        let mut response = TxnHeartBeatResponse::default();
        match result {
            Ok(ttl) => response.lock_ttl = ttl,
            Err(refusal) => response.error = Some(refusal.into()),
        }
        response
    }
}

impl Batch<'_, '_> {
    fn status_from_lock(
        &mut self,
        request: &CheckTxnStatusRequest,
        held: &Held,
        lock: &Lock,
    ) -> Status {
        let key = &request.primary_key;
        if request.verify_is_primary && *key != *lock.primary {
            if request.resolving_pessimistic_lock || !lock.is_pessimistic() {
                return Err(Refusal::primary_mismatch(lock.info(key)));
            }
            // A prewrite names this key as its primary, so the pessimistic lock is a leftover.
            let status = self.status_from_history(request, None)?;
            self.unlock(key, held, lock.start_ts);
            return Ok(status);
        }
        // An async commit is decided by its secondaries, however old its primary is.
        if lock.is_async && !request.force_sync_commit {
            return Ok(alive(lock, Action::NoAction));
        }
        if lock.is_forced
            && let Some(outcome) = self.history(key).outcome(lock.start_ts)
        {
            self.unlock(key, held, lock.start_ts);
            return Ok(self.decided(lock.start_ts, outcome));
        }
        if !lock.is_expired(request.current_ts) {
            return Ok(self.push_min_commit_ts(request, lock));
        }
        if lock.is_pessimistic() && request.resolving_pessimistic_lock {
            self.unlock(key, held, lock.start_ts);
            return Ok(acted(Action::TtlExpirePessimisticRollback));
        }
        self.roll_back_lock(key, held, lock, Rollback::Routine)?;
        Ok(acted(Action::TtlExpireRollback))
    }

    /// Makes a live transaction commit after the caller's snapshot, so the caller need not wait.
    fn push_min_commit_ts(
        &mut self,
        request: &CheckTxnStatusRequest,
        lock: &Lock,
    ) -> CheckTxnStatusResponse {
        let caller = request.caller_start_ts;
        let mut lock = lock.clone();
        if lock.min_commit_ts != 0 && (lock.min_commit_ts..u64::MAX).contains(&caller) {
            lock.min_commit_ts = request.current_ts.max(caller + 1);
            self.store_lock(&request.primary_key, lock.clone());
        }
        let is_pushed = caller == u64::MAX || (1..lock.min_commit_ts).contains(&caller);
        alive(&lock, if is_pushed { Action::MinCommitTsPushed } else { Action::NoAction })
    }

    fn status_from_history(
        &mut self,
        request: &CheckTxnStatusRequest,
        other: Option<&Held>,
    ) -> Status {
        let (key, start_ts) = (&request.primary_key, request.lock_ts);
        match self.history(key).outcome(start_ts) {
            Some(outcome) => Ok(self.decided(start_ts, outcome)),
            None if !request.rollback_if_not_exist => Err(Refusal::txn_not_found(start_ts, key)),
            None if request.resolving_pessimistic_lock => Ok(acted(Action::LockNotExistDoNothing)),
            None => {
                self.roll_back_missing_lock(key, start_ts, other);
                Ok(acted(Action::LockNotExistRollback))
            }
        }
    }

    fn decided(&mut self, start_ts: u64, outcome: TxnEnd) -> CheckTxnStatusResponse {
        let commit_version = self.report(start_ts, outcome);
        CheckTxnStatusResponse { commit_version, ..Default::default() }
    }

    /// The outcome as the wire has it: the commit timestamp, or 0 for a rollback.
    fn report(&mut self, start_ts: u64, outcome: TxnEnd) -> u64 {
        let TxnEnd::Committed(commit_ts) = outcome else { return 0 };
        self.note_commit(start_ts);
        commit_ts
    }

    /// Decides the transaction by a secondary that lacks its prewrite lock.
    fn settle_secondary(
        &mut self,
        key: &[u8],
        start_ts: u64,
        mut other: Option<&Held>,
    ) -> Result<u64, Refusal> {
        let outcome = self.history(key).outcome(start_ts);
        if let Some(held @ Held::Exclusive(lock)) = other
            && lock.start_ts == start_ts
        {
            if outcome.is_some() && !lock.is_forced {
                return Err(Refusal::Crash("check of a pessimistic lock on its own record"));
            }
            self.unlock(key, held, start_ts);
            other = None;
        }
        if let Some(outcome) = outcome {
            return Ok(self.report(start_ts, outcome));
        }
        self.note_rollback_in_other_lock(key, start_ts, other, Rollback::Protected);
        self.collapse_rollback(key, start_ts);
        self.record_rollback(key, start_ts, Rollback::Protected);
        Ok(0)
    }
}

fn acted(action: Action) -> CheckTxnStatusResponse {
    CheckTxnStatusResponse { action: action.into(), ..Default::default() }
}

fn alive(lock: &Lock, action: Action) -> CheckTxnStatusResponse {
    let lock_info = Some(lock.info(&lock.primary));
    CheckTxnStatusResponse { lock_ttl: lock.ttl, lock_info, ..acted(action) }
}
