//! The first phase of a commit: check each key for conflicts, and lock it with its new value.
//!
//! Under async commit the locks themselves are the commit, so each gets a `min_commit_ts` above
//! every read that the store has served. One-phase commit writes records at that timestamp at
//! once. Either falls back to two phases, without failing, when the timestamp grows too large.

use bytes::Bytes;
use locktide_proto::kvrpcpb::prewrite_request::PessimisticAction;
use locktide_proto::kvrpcpb::write_conflict::Reason;
use locktide_proto::kvrpcpb::{
    Assertion, AssertionFailed, AssertionLevel, Mutation, Op, PrewriteRequest, PrewriteResponse,
    WriteConflict,
};

use super::batch::{Batch, check_key_size};
use super::history::{History, Record, TxnEnd};
use super::lock::{Held, Lock};
use super::{Engine, Refusal, Scope, range};

/// Above this many keys TiKV sorts an optimistic request, and skips its checks on an empty range.
const SMALL_REQUEST: usize = 12;

impl Engine {
    pub fn prewrite(&mut self, mut scope: Scope<'_>, request: PrewriteRequest) -> PrewriteResponse {
        let result = self.write(&mut scope, |batch| Prewrite::new(batch, request).run());
        result.unwrap_or_else(|refusal| PrewriteResponse {
            errors: vec![refusal.into()],
            ..Default::default()
        })
    }
}

struct Prewrite<'b, 'a, 's> {
    batch: &'b mut Batch<'a, 's>,
    /// Falling back clears its `use_async_commit` and `try_one_pc`.
    request: PrewriteRequest,
    is_retry: bool,
    /// The locks to write, each with what held its key before.
    locks: Vec<(Bytes, Lock, Option<Held>)>,
}

/// One mutation, with what a pessimistic request says about it.
struct Item {
    mutation: Mutation,
    action: PessimisticAction,
    expected_for_update_ts: Option<u64>,
}

/// What prewriting one key came to.
enum Step {
    /// The key can commit at this timestamp or later, where 0 means by two phases only.
    Ready(u64),
    /// The key is locked for two phases, because it would have passed `max_commit_ts`.
    TooLate,
}

impl<'b, 'a, 's> Prewrite<'b, 'a, 's> {
    fn new(batch: &'b mut Batch<'a, 's>, request: PrewriteRequest) -> Self {
        let is_retry = request.context.as_ref().is_some_and(|context| context.is_retry_request)
            || batch.engine.known_commits.contains(&(request.start_version, batch.scope.store));
        Self { batch, request, is_retry, locks: Vec::new() }
    }

    fn run(mut self) -> Result<PrewriteResponse, Refusal> {
        let start_ts = self.request.start_version;
        let (mut min_commit_ts, mut errors, mut failed_assertion) = (0, Vec::new(), None);
        for item in self.items()? {
            let step = self.prewrite_key(&item);
            let may_have_committed = match &step {
                Err(Refusal::Conflict(conflict)) => conflict.conflict_commit_ts > start_ts,
                Err(Refusal::Locked(_) | Refusal::PessimisticLockNotFound) => true,
                other => matches!(other, Ok(Step::TooLate)),
            };
            // A repeated request can arrive after its own commit, and then succeeds as the first did.
            if may_have_committed
                && let Some(TxnEnd::Committed(commit_ts)) =
                    self.batch.history(&item.mutation.key).outcome(start_ts)
            {
                self.locks.clear();
                return self.finish(commit_ts);
            }
            match step {
                Ok(Step::Ready(0) | Step::TooLate) => {
                    (self.request.use_async_commit, self.request.try_one_pc) = (false, false);
                    min_commit_ts = 0;
                }
                Ok(Step::Ready(ts)) if self.computes_commit_ts() => {
                    min_commit_ts = ts.max(min_commit_ts);
                }
                Ok(Step::Ready(_)) => {}
                Err(locked @ Refusal::Locked(_)) => errors.push(locked.into()),
                Err(failure @ Refusal::AssertionFailed(_)) => {
                    failed_assertion.get_or_insert(failure);
                }
                Err(refusal) => return Err(refusal),
            }
        }
        if let Some(failure) = failed_assertion {
            return Err(failure);
        }
        if errors.is_empty() {
            return self.finish(min_commit_ts);
        }
        let min_commit_ts = if self.request.use_async_commit { min_commit_ts } else { 0 };
        Ok(PrewriteResponse { errors, min_commit_ts, ..Default::default() })
    }

    fn finish(self, ts: u64) -> Result<PrewriteResponse, Refusal> {
        let Self { batch, request, locks, .. } = self;
        if request.try_one_pc && ts == 0 {
            return Err(Refusal::Crash("one-phase commit of no keys"));
        }
        for (key, lock, before) in locks {
            if request.try_one_pc {
                batch.record_commit(&key, &lock, ts);
                before.inspect(|held| batch.unlock(&key, held, lock.start_ts));
            } else if let Some(Held::Shared(shared)) = before {
                batch.store_lock(&key, shared.with(lock));
            } else {
                batch.store_lock(&key, lock);
            }
        }
        if request.try_one_pc {
            batch.note_commit(request.start_version);
        }
        Ok(PrewriteResponse {
            min_commit_ts: if request.use_async_commit { ts } else { 0 },
            one_pc_commit_ts: if request.try_one_pc { ts } else { 0 },
            ..Default::default()
        })
    }

    fn items(&mut self) -> Result<Vec<Item>, Refusal> {
        let mut mutations = std::mem::take(&mut self.request.mutations);
        for mutation in &mutations {
            if matches!(
                mutation.op(),
                Op::Rollback | Op::PessimisticLock | Op::SharedPessimisticLock
            ) {
                return Err(Refusal::Crash("Prewrite carries an operation that is not a write"));
            }
            check_key_size(&mutation.key)?;
        }
        let item = |(mutation, action)| Item { mutation, action, expected_for_update_ts: None };
        if !self.is_pessimistic() {
            if mutations.len() > SMALL_REQUEST {
                mutations.sort_by(|a, b| a.key.cmp(&b.key));
                let (first, last) = (&mutations[0].key, &mutations[mutations.len() - 1].key);
                let next = range(&self.batch.engine.histories, first, None).next();
                self.request.skip_constraint_check |= next.is_none_or(|(key, _)| key > last);
            }
            let actions = std::iter::repeat(PessimisticAction::SkipPessimisticCheck);
            return Ok(mutations.into_iter().zip(actions).map(item).collect());
        }
        // TiKV silently drops the mutations that have no action.
        let actions = self.request.pessimistic_actions();
        let mut items: Vec<_> = mutations.into_iter().zip(actions).map(item).collect();
        for constraint in &self.request.for_update_ts_constraints {
            let item = items.get_mut(constraint.index as usize);
            let item = item.ok_or(Refusal::Abort("prewrite request invalid"))?;
            item.expected_for_update_ts = Some(constraint.expected_for_update_ts);
        }
        Ok(items)
    }

    fn prewrite_key(&mut self, item: &Item) -> Result<Step, Refusal> {
        let (op, start_ts) = (item.mutation.op(), self.request.start_version);
        if op == Op::CheckNotExists && self.is_pessimistic() {
            return Err(Refusal::Abort("cannot handle checkNotExists in pessimistic prewrite"));
        }
        if requires_absence(op) {
            self.batch.scope.read_at(start_ts);
        }
        let held = self.batch.lock(&item.mutation.key)?.cloned();
        let own = held.as_ref().map(|held| self.own_lock(item, held)).transpose()?;
        if let Some(own) = own.filter(|own| !own.is_pessimistic()) {
            return Ok(Step::Ready(if own.is_async { own.min_commit_ts } else { 0 }));
        }
        self.check_history(item, own.is_some())?;
        if op == Op::CheckNotExists {
            return Ok(Step::Ready(self.request.min_commit_ts.max(start_ts.wrapping_add(1))));
        }
        let (lock, step) = self.new_lock(&item.mutation, own);
        if matches!(held, Some(Held::Shared(_))) && matches!(step, Step::Ready(1..)) {
            return Err(Refusal::Abort("shared lock prewrite needs two-phase commit"));
        }
        self.locks.push((item.mutation.key.clone(), lock, held));
        Ok(step)
    }

    /// This transaction's lock within `held`, if the mutation may take its place.
    fn own_lock<'h>(&self, item: &Item, held: &'h Held) -> Result<&'h Lock, Refusal> {
        let key = &item.mutation.key;
        let wants_shared = item.mutation.op() == Op::SharedLock;
        let own = match (held, held.of(self.request.start_version), wants_shared) {
            (Held::Exclusive(_), Some(own), false) | (Held::Shared(_), Some(own), true) => own,
            (Held::Exclusive(_), _, true) | (Held::Shared(_), None, false) => {
                return Err(Refusal::locked(held.info(key)));
            }
            (Held::Shared(_), Some(_), false) => {
                return Err(Refusal::Abort("use Op::SharedLock to prewrite on a shared lock"));
            }
            (Held::Shared(_), None, true) => return Err(Refusal::PessimisticLockNotFound),
            (Held::Exclusive(_), None, false) => {
                if item.action == PessimisticAction::DoPessimisticCheck {
                    return Err(Refusal::PessimisticLockNotFound);
                }
                let mut info = held.info(key);
                // A zero TTL tells a pessimistic writer to resolve the lock without waiting.
                if self.is_pessimistic() {
                    info.lock_ttl = 0;
                }
                return Err(Refusal::locked(info));
            }
        };
        if own.is_pessimistic() {
            if !self.is_pessimistic() {
                return Err(Refusal::Abort("LockTypeNotMatch"));
            }
            if item.expected_for_update_ts.is_some_and(|ts| ts != own.for_update_ts) {
                return Err(Refusal::PessimisticLockNotFound);
            }
        }
        Ok(own)
    }

    fn new_lock(&self, mutation: &Mutation, pessimistic: Option<&Lock>) -> (Lock, Step) {
        let request = &self.request;
        let (op, value) = match mutation.op() {
            Op::Put | Op::Insert => (Op::Put, Bytes::copy_from_slice(&mutation.value)),
            Op::Del => (Op::Del, Bytes::new()),
            _ => (Op::Lock, Bytes::new()),
        };
        let kept = |field: fn(&Lock) -> u64| pessimistic.map_or(0, field);
        let mut lock = Lock {
            op,
            value,
            primary: Bytes::copy_from_slice(&request.primary_lock),
            start_ts: request.start_version,
            txn_size: request.txn_size,
            ttl: request.lock_ttl.max(kept(|lock| lock.ttl)),
            for_update_ts: request.for_update_ts.max(kept(|lock| lock.for_update_ts)),
            min_commit_ts: request.min_commit_ts.max(kept(|lock| lock.min_commit_ts)),
            ..Lock::default()
        };
        if !self.computes_commit_ts() {
            return (lock, Step::Ready(0));
        }
        let seen = request.start_version.max(request.for_update_ts).max(*self.batch.scope.max_ts);
        let ts = lock.min_commit_ts.max(seen.saturating_add(1));
        if request.max_commit_ts != 0 && ts > request.max_commit_ts {
            return (lock, Step::TooLate);
        }
        lock.min_commit_ts = ts;
        lock.is_async = request.use_async_commit;
        if lock.is_async && mutation.key == *lock.primary {
            lock.secondaries =
                request.secondaries.iter().map(|key| Bytes::copy_from_slice(key)).collect();
        }
        (lock, Step::Ready(ts))
    }

    fn check_history(&self, item: &Item, is_locked: bool) -> Result<(), Refusal> {
        let history = self.batch.history(&item.mutation.key);
        let lost_lock = !is_locked && item.action == PessimisticAction::DoPessimisticCheck;
        // A lost pessimistic lock does no harm if nothing has touched the key since.
        if lost_lock
            && (item.mutation.op() == Op::SharedLock
                || history.newest().is_some_and(|r| r.commit_ts >= self.request.start_version))
        {
            return Err(Refusal::PessimisticLockNotFound);
        }
        let checks_conflicts = match item.action {
            _ if !self.is_pessimistic() => !self.request.skip_constraint_check,
            PessimisticAction::DoPessimisticCheck => false,
            PessimisticAction::SkipPessimisticCheck => self.is_retry,
            PessimisticAction::DoConstraintCheck => true,
        };
        if checks_conflicts {
            self.check_conflicts(item, history)?;
        }
        let checks_assertion = match self.request.assertion_level() {
            AssertionLevel::Off => false,
            AssertionLevel::Fast => checks_conflicts || lost_lock,
            AssertionLevel::Strict => true,
        };
        if checks_assertion && let Err(failure) = self.check_assertion(&item.mutation, history) {
            // A conflict would explain the failure, so it takes precedence.
            self.check_conflicts(item, history)?;
            return Err(failure);
        }
        Ok(())
    }

    fn check_conflicts(&self, item: &Item, history: &History) -> Result<(), Refusal> {
        let PrewriteRequest { start_version: start_ts, for_update_ts, .. } = self.request;
        let key = &item.mutation.key;
        let refuse = |record, reason| {
            Err(conflict(key, &self.request.primary_lock, start_ts, record, reason))
        };
        for record in history.up_to(u64::MAX) {
            if record.rolls_back(start_ts) {
                return refuse(record, Reason::SelfRolledBack);
            }
            if record.commit_ts > start_ts && !self.is_pessimistic() {
                return refuse(record, Reason::Optimistic);
            }
            if record.commit_ts > start_ts && item.action == PessimisticAction::DoConstraintCheck {
                return refuse(record, Reason::LazyUniquenessCheck);
            }
            if !self.is_pessimistic() || record.commit_ts <= for_update_ts {
                break;
            }
            if record.op != Op::Rollback {
                return Err(Refusal::PessimisticLockNotFound);
            }
        }
        if requires_absence(item.mutation.op()) && history.visible(u64::MAX).is_some() {
            return Err(Refusal::AlreadyExists(key.clone()));
        }
        Ok(())
    }

    fn check_assertion(&self, mutation: &Mutation, history: &History) -> Result<(), Refusal> {
        let existing = match (mutation.assertion(), history.visible(u64::MAX)) {
            (Assertion::NotExist, Some(put)) => Some(put),
            (Assertion::Exist, None) => history.newest().filter(|record| record.op == Op::Del),
            _ => return Ok(()),
        };
        Err(Refusal::AssertionFailed(AssertionFailed {
            start_ts: self.request.start_version,
            key: mutation.key.clone(),
            assertion: mutation.assertion,
            existing_start_ts: existing.map_or(0, |record| record.start_ts),
            existing_commit_ts: existing.map_or(0, |record| record.commit_ts),
        }))
    }

    fn is_pessimistic(&self) -> bool {
        self.request.for_update_ts != 0
    }

    fn computes_commit_ts(&self) -> bool {
        self.request.use_async_commit || self.request.try_one_pc
    }
}

fn requires_absence(op: Op) -> bool {
    matches!(op, Op::Insert | Op::CheckNotExists)
}

pub(super) fn conflict(
    key: &[u8],
    primary: &[u8],
    start_ts: u64,
    other: &Record,
    reason: Reason,
) -> Refusal {
    Refusal::Conflict(WriteConflict {
        start_ts,
        conflict_ts: other.start_ts,
        conflict_commit_ts: other.commit_ts,
        key: Bytes::copy_from_slice(key),
        primary: Bytes::copy_from_slice(primary),
        reason: reason.into(),
    })
}
