//! The requests of a transaction. Each goes region by region, and stops at the first refusal.

use std::time::Duration;

use bytes::Bytes;
use gcutil::{Key, Timestamp};
use locktide_proto::kvrpcpb::prewrite_request::PessimisticAction;
use locktide_proto::kvrpcpb::{
    BatchRollbackRequest, CommitRequest, KeyError, Mutation, MvccGetByKeyRequest, Op,
    PessimisticLockRequest, PrewriteRequest, TxnHeartBeatRequest,
};

use super::txn::{LockPurpose, Txn};
use crate::model::keys::encode;
use crate::model::mvcc::{Engine, Scope};
use crate::model::state::State;

/// Why the store refused a step of a [`Txn`]. Regions that it had already reached keep the change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refused {
    /// Another transaction holds a key.
    #[error("{key} is locked")]
    #[non_exhaustive]
    Locked {
        /// The key.
        key: Key,
    },
    /// A key was written, or this transaction rolled back on it, since it started.
    #[error("{key} has a newer record")]
    #[non_exhaustive]
    Conflict {
        /// The key.
        key: Key,
    },
    /// Its lock is gone, so it has been rolled back.
    #[error("the transaction's lock is gone")]
    LockGone,
    /// A reader has pushed its commit past the timestamp tried. The next try takes a fresh one.
    #[error("the commit timestamp is too early")]
    Pushed,
    /// A key's region has no leader.
    #[error("the region has no leader")]
    NoLeader,
    /// Any other reason, in the store's words.
    #[error("{0}")]
    Other(String),
}

impl Txn {
    /// Takes pessimistic locks on `keys`, which makes the transaction a pessimistic one.
    pub fn lock<K: AsRef<[u8]>>(
        &mut self,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<(), Refused> {
        self.lock_keys(&to_keys(keys), LockPurpose::Write)
    }

    /// Takes shared pessimistic locks on `keys`. A prewrite of such a key changes no value.
    pub fn lock_shared<K: AsRef<[u8]>>(
        &mut self,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<(), Refused> {
        self.lock_keys(&to_keys(keys), LockPurpose::Share)
    }

    /// Prewrites `keys`.
    pub fn prewrite<K: AsRef<[u8]>>(
        &mut self,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<(), Refused> {
        self.prewrite_keys(&to_keys(keys))
    }

    /// Prewrites all its keys. Under async commit, success is the commit.
    pub fn prewrite_all(&mut self) -> Result<(), Refused> {
        self.prewrite_keys(&self.committed_keys())
    }

    /// Prewrites `keys` with no check for conflicts. After their commit, that leaves each lock
    /// on its own commit record, and a request to roll such a lock back crashes TiKV.
    pub fn prewrite_again<K: AsRef<[u8]>>(
        &mut self,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<(), Refused> {
        self.by_region(&to_keys(keys)).into_iter().try_for_each(|keys| {
            let mut request = self.prewrite_request(keys);
            // Only an optimistic request may skip the check.
            (request.skip_constraint_check, request.for_update_ts) = (true, 0);
            (request.use_async_commit, request.min_commit_ts) = (false, 0);
            accepted(self.send(&keys[0], |engine, scope| engine.prewrite(scope, request))?.errors)
        })
    }

    /// Commits `keys`, at the same timestamp as any that it has committed before.
    pub fn commit<K: AsRef<[u8]>>(
        &mut self,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<Timestamp, Refused> {
        self.commit_keys(&to_keys(keys))
    }

    /// Commits the primary, then the other keys.
    pub fn commit_all(&mut self) -> Result<Timestamp, Refused> {
        self.commit_keys(&self.committed_keys())
    }

    /// Commits all its keys in one request, which needs them to be in one region.
    pub fn commit_one_phase(&mut self) -> Result<Timestamp, Refused> {
        let request = self.prewrite_request(&self.committed_keys());
        let request = PrewriteRequest { try_one_pc: true, ..request };
        let response = self.send(&self.primary, |engine, scope| engine.prewrite(scope, request))?;
        accepted(response.errors)?;
        if response.one_pc_commit_ts == 0 {
            return Err(Refused::Other("the store fell back to two phases".into()));
        }
        Ok(*self.commit_ts.insert(Timestamp::new(response.one_pc_commit_ts)))
    }

    /// Rolls back `keys`, whether or not they are locked.
    pub fn rollback<K: AsRef<[u8]>>(
        &mut self,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<(), Refused> {
        let start_version = self.start_ts.get();
        self.by_region(&to_keys(keys)).into_iter().try_for_each(|keys| {
            let request =
                BatchRollbackRequest { start_version, keys: raw(keys), ..Default::default() };
            accepted(
                self.send(&keys[0], |engine, scope| engine.batch_rollback(scope, request))?.error,
            )
        })
    }

    /// Keeps its primary lock alive for `ttl` from now.
    pub fn heartbeat(&mut self, ttl: Duration) -> Result<(), Refused> {
        let age = self.cluster.now().duration_since(self.start_ts);
        let request = TxnHeartBeatRequest {
            primary_lock: self.primary.clone().into_bytes(),
            start_version: self.start_ts.get(),
            advise_lock_ttl: millis(age.saturating_add(ttl)),
            ..Default::default()
        };
        accepted(
            self.send(&self.primary, |engine, scope| engine.txn_heart_beat(scope, request))?.error,
        )
    }

    pub(super) fn lock_keys(&mut self, keys: &[Key], purpose: LockPurpose) -> Result<(), Refused> {
        self.for_update_ts = self.cluster.now();
        let op = if purpose == LockPurpose::Share {
            Op::SharedPessimisticLock
        } else {
            Op::PessimisticLock
        };
        for keys in self.by_region(keys) {
            let request = PessimisticLockRequest {
                mutations: keys.iter().map(|key| mutation(op, key, Bytes::new())).collect(),
                primary_lock: self.primary.clone().into_bytes(),
                start_version: self.start_ts.get(),
                for_update_ts: self.for_update_ts.get(),
                lock_ttl: millis(self.ttl),
                ..Default::default()
            };
            let response =
                self.send(&keys[0], |engine, scope| engine.pessimistic_lock(scope, request))?;
            if response.errors.iter().any(|error| error.abort == "PessimisticLockRolledBack") {
                let key = keys.iter().find(|key| self.has_record_at_start(key)).unwrap_or(&keys[0]);
                return Err(Refused::Conflict { key: key.clone() });
            }
            accepted(response.errors)?;
            self.pessimistic_locks.extend(keys.iter().map(|key| (key.clone(), purpose)));
        }
        Ok(())
    }

    pub(super) fn prewrite_keys(&mut self, keys: &[Key]) -> Result<(), Refused> {
        for keys in self.by_region(keys) {
            let request = self.prewrite_request(keys);
            let response = self.send(&keys[0], |engine, scope| engine.prewrite(scope, request))?;
            accepted(response.errors)?;
            let answered = Some(response.min_commit_ts).filter(|&ts| ts != 0).map(Timestamp::new);
            self.async_commit_ts = self.async_commit_ts.zip(answered).map(|(a, b)| a.max(b));
        }
        Ok(())
    }

    pub(super) fn commit_keys(&mut self, keys: &[Key]) -> Result<Timestamp, Refused> {
        let commit_ts = self.commit_ts().unwrap_or_else(|| self.cluster.now());
        for keys in self.by_region(keys) {
            let request = CommitRequest {
                keys: raw(keys),
                start_version: self.start_ts.get(),
                commit_version: commit_ts.get(),
                ..Default::default()
            };
            accepted(self.send(&keys[0], |engine, scope| engine.commit(scope, request))?.error)?;
            self.commit_ts = Some(commit_ts);
        }
        Ok(commit_ts)
    }

    fn prewrite_request(&self, keys: &[Key]) -> PrewriteRequest {
        let value = self.value();
        let write = |key| match self.purpose(key) {
            Some(LockPurpose::Share) => mutation(Op::SharedLock, key, Bytes::new()),
            _ => mutation(Op::Put, key, value.clone()),
        };
        let action = |key| match self.purpose(key) {
            Some(_) => PessimisticAction::DoPessimisticCheck as i32,
            None => PessimisticAction::DoConstraintCheck as i32,
        };
        let lists_secondaries = self.is_async && keys.contains(&self.primary);
        PrewriteRequest {
            mutations: keys.iter().map(write).collect(),
            pessimistic_actions: keys.iter().map(action).collect(),
            primary_lock: self.primary.clone().into_bytes(),
            start_version: self.start_ts.get(),
            for_update_ts: self.for_update_ts.get(),
            min_commit_ts: self.start_ts.max(self.for_update_ts).next().get(),
            lock_ttl: millis(self.ttl),
            txn_size: self.keys.len() as u64,
            use_async_commit: self.is_async,
            secondaries: if lists_secondaries { raw(&self.committed_keys()[1..]) } else { vec![] },
            ..Default::default()
        }
    }

    /// Finds a rollback, whose key the store's refusal does not name.
    fn has_record_at_start(&self, key: &Key) -> bool {
        let request = MvccGetByKeyRequest { context: None, key: key.clone().into_bytes() };
        let response = self.send(key, |engine, scope| engine.mvcc_get_by_key(scope, request));
        let history = response.ok().and_then(|response| response.info).unwrap_or_default();
        history.writes.iter().any(|record| record.commit_ts == self.start_ts.get())
    }

    /// Cuts `keys` into runs that each lie in one region.
    fn by_region<'k>(&self, mut keys: &'k [Key]) -> Vec<&'k [Key]> {
        let state = self.cluster.state();
        let mut runs = Vec::new();
        while let Some(first) = keys.first() {
            let (start, end) = state.topology.locate(&encode(first)).raw_bounds();
            let inside = |key: &&Key| **key >= start && end.as_ref().is_none_or(|end| *key < end);
            let (run, rest) = keys.split_at(keys.iter().take_while(inside).count());
            runs.push(run);
            keys = rest;
        }
        runs
    }

    /// Runs `request` on the leader of the region of `key`.
    fn send<T>(
        &self,
        key: &Key,
        request: impl FnOnce(&mut Engine, Scope<'_>) -> T,
    ) -> Result<T, Refused> {
        let State { topology, mvcc, .. } = &mut *self.cluster.state();
        let region = topology.locate(&encode(key));
        let ((start, end), store) = (region.raw_bounds(), region.leader.ok_or(Refused::NoLeader)?);
        let max_ts = &mut topology.store_mut(store).max_ts;
        let (start, end) = (start.as_bytes(), end.as_ref().map(Key::as_bytes));
        let response = request(mvcc, Scope { store, start, end, max_ts });
        if let Some(reason) = mvcc.take_crash() {
            self.cluster.record_crash(format!("a planted step would crash TiKV: {reason}"));
        }
        self.cluster.shared.locks_changed.notify_waiters();
        Ok(response)
    }
}

fn accepted(errors: impl IntoIterator<Item: Into<Box<KeyError>>>) -> Result<(), Refused> {
    let Some(error) = errors.into_iter().next() else { return Ok(()) };
    Err(match *error.into() {
        KeyError { locked: Some(lock), .. } => Refused::Locked { key: lock.key.into() },
        KeyError { conflict: Some(other), .. } => Refused::Conflict { key: other.key.into() },
        KeyError { commit_ts_expired: Some(_), .. } => Refused::Pushed,
        KeyError { txn_not_found: Some(_), .. } => Refused::LockGone,
        KeyError { retryable, .. } if !retryable.is_empty() => Refused::LockGone,
        KeyError { abort, .. } if abort == "PessimisticLockNotFound" => Refused::LockGone,
        KeyError { abort, .. } if !abort.is_empty() => Refused::Other(abort),
        other => Refused::Other(format!("{other:?}")),
    })
}

fn mutation(op: Op, key: &Key, value: Bytes) -> Mutation {
    Mutation { op: op.into(), key: key.clone().into_bytes(), value, ..Default::default() }
}

fn to_keys<K: AsRef<[u8]>>(keys: impl IntoIterator<Item = K>) -> Vec<Key> {
    keys.into_iter().map(|key| Key::from(key.as_ref())).collect()
}

fn raw(keys: &[Key]) -> Vec<Bytes> {
    keys.iter().cloned().map(Key::into_bytes).collect()
}

/// TiKV adds a TTL to the start unchecked, so a longer one would wrap round into the past.
fn millis(ttl: Duration) -> u64 {
    i64::try_from(ttl.as_millis()).unwrap_or(i64::MAX).unsigned_abs()
}
