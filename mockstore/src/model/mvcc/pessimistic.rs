//! Locks that a transaction takes before it knows what it will write.
//!
//! They block writers and no readers. Taking or dropping one leaves no record, so a pessimistic
//! lock proves nothing about its transaction, which may since have chosen another primary.

use bytes::Bytes;
use locktide_proto::kvrpcpb::write_conflict::Reason;
use locktide_proto::kvrpcpb::{
    Assertion, Mutation, Op, PessimisticLockKeyResult, PessimisticLockKeyResultType as KeyResult,
    PessimisticLockRequest, PessimisticLockResponse, PessimisticLockWakeUpMode,
    PessimisticRollbackRequest, PessimisticRollbackResponse,
};

use super::batch::{Batch, check_key_size};
use super::history::Record;
use super::lock::{Held, Lock, Shared};
use super::prewrite::conflict;
use super::{Engine, Refusal, Scope, range};

/// What locking one key found.
#[derive(Default)]
struct Found {
    value: Option<Bytes>,
    /// The newer commit that a forced lock was taken over.
    conflict_ts: Option<u64>,
}

impl Engine {
    /// Answers `locked` at once. Waiting for the other transaction is up to the caller.
    pub fn pessimistic_lock(
        &mut self,
        mut scope: Scope<'_>,
        request: PessimisticLockRequest,
    ) -> PessimisticLockResponse {
        let result = self.write(&mut scope, |batch| batch.lock_keys(&request));
        result.unwrap_or_else(|refusal| {
            let has_result = is_forced(&request) && matches!(refusal, Refusal::Locked(_));
            let r#type = KeyResult::LockResultFailed.into();
            let failed = PessimisticLockKeyResult { r#type, ..Default::default() };
            let results = has_result.then_some(failed).into_iter().collect();
            PessimisticLockResponse { results, ..refused(refusal) }
        })
    }

    pub fn pessimistic_rollback(
        &mut self,
        mut scope: Scope<'_>,
        request: PessimisticRollbackRequest,
    ) -> PessimisticRollbackResponse {
        let PessimisticRollbackRequest { mut keys, start_version, for_update_ts, .. } = request;
        if keys.is_empty() {
            let stored = range(&self.stored, scope.start, scope.end).map(|(key, _)| key);
            let in_memory = range(&self.in_memory, scope.start, scope.end).map(|(key, _)| key);
            keys = stored.chain(in_memory).cloned().collect();
        }
        let result = self.write(&mut scope, |batch| {
            for key in &keys {
                if let Some(held) = batch.lock(key)?
                    && let Some(lock) = held.of(start_version)
                    && lock.is_pessimistic()
                    && lock.for_update_ts <= for_update_ts
                {
                    batch.unlock(key, held, start_version);
                }
            }
            Ok(())
        });
        let errors = result.err().map(Into::into).into_iter().collect();
        PessimisticRollbackResponse { errors, ..Default::default() }
    }
}

impl Batch<'_, '_> {
    fn lock_keys(
        &mut self,
        request: &PessimisticLockRequest,
    ) -> Result<PessimisticLockResponse, Refusal> {
        validate(request)?;
        let mut response = PessimisticLockResponse::default();
        for mutation in &request.mutations {
            let key = &mutation.key;
            if request.return_values || request.check_existence || requires_absence(mutation) {
                self.scope.read_at(request.for_update_ts);
            }
            let wants_shared = mutation.op() == Op::SharedPessimisticLock;
            let found = match (self.lock(key)?, wants_shared) {
                (None, _) => self.lock_key(request, mutation, &Shared::default())?,
                (Some(Held::Exclusive(own)), false) if own.start_ts == request.start_version => {
                    self.renew(request, mutation, own)?
                }
                (Some(held @ Held::Shared(shared)), true)
                    if held.of(request.start_version).is_some() =>
                {
                    let own = held.of(request.start_version);
                    if own.is_some_and(|own| request.for_update_ts > own.for_update_ts) {
                        self.store_lock(key, shared.with(new_lock(request)));
                    }
                    Found::default()
                }
                (Some(Held::Shared(shared)), true) if !shared.is_closed => {
                    self.lock_key(request, mutation, shared)?
                }
                // The refusal itself closes the set, so that new holders cannot starve a writer.
                (Some(held @ Held::Shared(shared)), false) if !shared.is_closed => {
                    self.discard_edits();
                    self.store_lock(key, Shared { is_closed: true, ..shared.clone() });
                    return Ok(refused(Refusal::locked(held.info(key))));
                }
                (Some(held), _) => return Err(Refusal::locked(held.info(key))),
            };
            report(request, found, &mut response);
        }
        Ok(response)
    }

    /// Takes a new lock. A shared one joins `others`.
    fn lock_key(
        &mut self,
        request: &PessimisticLockRequest,
        mutation: &Mutation,
        others: &Shared,
    ) -> Result<Found, Refusal> {
        let (key, start_ts) = (&mutation.key, request.start_version);
        let history = self.history(key);
        let newer = history.newest().filter(|record| record.commit_ts > request.for_update_ts);
        let retry = newer.map(|record| retry_later(request, key, record));
        if !is_forced(request)
            && let Some(retry) = retry
        {
            return Err(retry);
        }
        if history.at(start_ts).is_some_and(|record| record.rolls_back(start_ts)) {
            return Err(Refusal::Abort("PessimisticLockRolledBack"));
        }
        let value = history.visible(u64::MAX).map(|put| put.value.clone());
        if requires_absence(mutation) && value.is_some() {
            return Err(retry.unwrap_or(Refusal::AlreadyExists(key.clone())));
        }
        let conflict_ts = newer.map(|record| record.commit_ts);
        let for_update_ts = conflict_ts.unwrap_or(request.for_update_ts);
        let lock = Lock { for_update_ts, is_forced: newer.is_some(), ..new_lock(request) };
        if mutation.op() == Op::SharedPessimisticLock {
            self.store_lock(key, others.with(lock));
        } else if !request.lock_only_if_exists || value.is_some() {
            self.hold_in_memory(key, lock);
        } else if let Some(retry) = retry {
            return Err(retry);
        }
        Ok(Found { value, conflict_ts })
    }

    /// Locks a key that this transaction holds already.
    fn renew(
        &mut self,
        request: &PessimisticLockRequest,
        mutation: &Mutation,
        own: &Lock,
    ) -> Result<Found, Refusal> {
        if !own.is_pessimistic() {
            return Err(Refusal::Abort("LockTypeNotMatch"));
        }
        let key = &mutation.key;
        let is_behind = is_forced(request) && request.for_update_ts < own.for_update_ts;
        let conflict_ts = is_behind.then_some(own.for_update_ts);
        let visible = self.history(key).visible(conflict_ts.unwrap_or(request.for_update_ts));
        if let Some(put) = visible.filter(|_| requires_absence(mutation)) {
            if put.commit_ts > request.for_update_ts {
                return Err(retry_later(request, key, put));
            }
            return Err(Refusal::AlreadyExists(key.clone()));
        }
        if request.for_update_ts > own.for_update_ts {
            self.hold_in_memory(key, Lock { is_forced: own.is_forced, ..new_lock(request) });
        }
        Ok(Found { value: visible.map(|put| put.value.clone()), conflict_ts })
    }
}

fn validate(request: &PessimisticLockRequest) -> Result<(), Refusal> {
    for mutation in &request.mutations {
        if !matches!(mutation.op(), Op::PessimisticLock | Op::SharedPessimisticLock) {
            return Err(Refusal::Crash("PessimisticLock carries an operation that is not a lock"));
        }
        check_key_size(&mutation.key)?;
    }
    if is_forced(request) && request.mutations.len() > 1 {
        return Err(Refusal::Abort("a forced lock takes one key"));
    }
    if request.lock_only_if_exists && !request.return_values {
        return Err(Refusal::Abort("LockIfExistsFailed"));
    }
    Ok(())
}

fn report(request: &PessimisticLockRequest, found: Found, response: &mut PessimisticLockResponse) {
    let Found { value, conflict_ts } = found;
    let wants_value = request.return_values || conflict_ts.is_some();
    let wants_existence = wants_value || request.check_existence;
    if is_forced(request) {
        let kind = match conflict_ts {
            Some(_) => KeyResult::LockResultLockedWithConflict,
            None => KeyResult::LockResultNormal,
        };
        response.results.push(PessimisticLockKeyResult {
            r#type: kind.into(),
            existence: wants_existence && value.is_some(),
            value: value.filter(|_| wants_value).unwrap_or_default(),
            locked_with_conflict_ts: conflict_ts.unwrap_or(0),
            skip_resolving_lock: false,
        });
        return;
    }
    response.not_founds.extend(wants_existence.then_some(value.is_none()));
    response.values.extend(wants_value.then(|| value.unwrap_or_default()));
}

fn new_lock(request: &PessimisticLockRequest) -> Lock {
    Lock {
        op: Op::PessimisticLock,
        primary: Bytes::copy_from_slice(&request.primary_lock),
        start_ts: request.start_version,
        ttl: request.lock_ttl,
        for_update_ts: request.for_update_ts,
        min_commit_ts: request.min_commit_ts,
        ..Lock::default()
    }
}

fn retry_later(request: &PessimisticLockRequest, key: &Bytes, newer: &Record) -> Refusal {
    conflict(key, &request.primary_lock, request.start_version, newer, Reason::PessimisticRetry)
}

fn refused(refusal: Refusal) -> PessimisticLockResponse {
    PessimisticLockResponse { errors: vec![refusal.into()], ..Default::default() }
}

fn is_forced(request: &PessimisticLockRequest) -> bool {
    request.wake_up_mode() == PessimisticLockWakeUpMode::WakeUpModeForceLock
}

fn requires_absence(mutation: &Mutation) -> bool {
    mutation.assertion() == Assertion::NotExist
}
