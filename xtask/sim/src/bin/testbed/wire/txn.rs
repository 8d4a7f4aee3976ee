//! The steps of a transaction, one at a time, so that its client can die between any two.

use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use gcutil::{Key, Timestamp};
use locktide_proto::kvrpcpb::prewrite_request::PessimisticAction;
use locktide_proto::kvrpcpb::{
    BatchRollbackRequest, CommitRequest, Mutation, Op, PessimisticLockRequest, PrewriteRequest,
    TxnHeartBeatRequest,
};

use super::{Wire, call};

/// What clients give the locks of a small transaction.
pub const USUAL_TTL: Duration = Duration::from_secs(3);

/// A two-phase transaction that puts a value at each key. The first is its primary.
pub struct Txn {
    wire: Wire,
    pub start_ts: Timestamp,
    pub keys: Vec<Key>,
    is_pessimistic: bool,
}

impl Txn {
    pub async fn begin(wire: &Wire, keys: impl IntoIterator<Item: Into<Key>>) -> Result<Self> {
        Ok(Self::begin_at(wire, keys, wire.now().await?))
    }

    pub fn begin_at(wire: &Wire, keys: impl IntoIterator<Item: Into<Key>>, at: Timestamp) -> Self {
        let keys = keys.into_iter().map(Into::into).collect();
        Self { wire: wire.clone(), start_ts: at, keys, is_pessimistic: false }
    }

    /// Commits one key, and returns the commit timestamp.
    pub async fn put(wire: &Wire, key: &str) -> Result<Timestamp> {
        let txn = Self::begin(wire, [key]).await?;
        txn.prewrite(Duration::from_secs(60)).await?;
        txn.commit().await
    }

    /// Takes a pessimistic lock on every key, until `ttl` from now.
    pub async fn lock(&mut self, ttl: Duration) -> Result<()> {
        self.is_pessimistic = true;
        let lock_ttl = self.ttl_ms(ttl).await?;
        for key in self.keys.chunks(1) {
            let request = PessimisticLockRequest {
                mutations: mutations(key, Op::PessimisticLock, &Bytes::new()),
                primary_lock: self.keys[0].clone().into_bytes(),
                start_version: self.start_ts.get(),
                for_update_ts: self.start_ts.get(),
                lock_ttl,
                wait_timeout: -1,
                ..Default::default()
            };
            let errors = call!(self.wire, &key[0], kv_pessimistic_lock, request.clone())?.errors;
            ensure!(errors.is_empty(), "{errors:?}");
        }
        Ok(())
    }

    /// Locks every key until `ttl` from now.
    pub async fn prewrite(&self, ttl: Duration) -> Result<()> {
        let lock_ttl = self.ttl_ms(ttl).await?;
        for key in self.keys.chunks(1) {
            let mut request = PrewriteRequest {
                mutations: mutations(key, Op::Put, &Bytes::from_static(b"value")),
                primary_lock: self.keys[0].clone().into_bytes(),
                start_version: self.start_ts.get(),
                lock_ttl,
                txn_size: 1,
                ..Default::default()
            };
            if self.is_pessimistic {
                request.for_update_ts = self.start_ts.get();
                request.pessimistic_actions = vec![PessimisticAction::DoPessimisticCheck.into()];
            }
            prewrite(&self.wire, request).await?;
        }
        Ok(())
    }

    /// Extends the primary's lock, and no other, until `ttl` from now.
    pub async fn heartbeat(&self, ttl: Duration) -> Result<()> {
        let request = TxnHeartBeatRequest {
            primary_lock: self.keys[0].clone().into_bytes(),
            start_version: self.start_ts.get(),
            advise_lock_ttl: self.ttl_ms(ttl).await?,
            ..Default::default()
        };
        let error = call!(self.wire, &self.keys[0], kv_txn_heart_beat, request.clone())?.error;
        ensure!(error.is_none(), "a live transaction has lost its lock: {error:?}");
        Ok(())
    }

    pub async fn commit_primary(&self, commit_ts: Timestamp) -> Result<()> {
        commit(&self.wire, &self.keys[..1], self.start_ts.get(), commit_ts.get()).await
    }

    pub async fn commit(&self) -> Result<Timestamp> {
        let commit_ts = self.wire.now().await?;
        for key in self.keys.chunks(1) {
            commit(&self.wire, key, self.start_ts.get(), commit_ts.get()).await?;
        }
        Ok(commit_ts)
    }

    /// As a client does after a conflict: on every key, whether or not it got the lock.
    pub async fn roll_back(&self) -> Result<()> {
        for key in self.keys.chunks(1) {
            let (start_version, keys) = (self.start_ts.get(), bytes_of(key));
            let request = BatchRollbackRequest { start_version, keys, ..Default::default() };
            let error = call!(self.wire, &key[0], kv_batch_rollback, request.clone())?.error;
            ensure!(error.is_none(), "{error:?}");
        }
        Ok(())
    }

    pub async fn is_locked(&self) -> Result<bool> {
        for key in &self.keys {
            let locks = self.wire.locks(&gcutil::KeyRange::prefix(key.clone())).await?;
            if locks.iter().any(|lock| lock.lock_version == self.start_ts.get()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Fails unless every key has committed at `commit_ts`, or none has if that is `None`.
    pub async fn check_ended(&self, commit_ts: Option<Timestamp>) -> Result<()> {
        ensure!(!self.is_locked().await?, "transaction {} still holds a lock", self.start_ts);
        for key in &self.keys {
            let records = self.wire.history(key).await?;
            let mut own = records.iter().filter(|record| record.start_ts == self.start_ts.get());
            let found = own.find(|record| record.r#type() == Op::Put);
            let found = found.map(|record| Timestamp::new(record.commit_ts));
            ensure!(found == commit_ts, "{key} committed at {found:?}, not at {commit_ts:?}");
        }
        Ok(())
    }

    /// A TTL counts from the transaction's start.
    async fn ttl_ms(&self, from_now: Duration) -> Result<u64> {
        Ok((self.wire.now().await?.duration_since(self.start_ts) + from_now)
            .as_millis()
            .try_into()?)
    }
}

/// Returns the minimum commit timestamp, which is 0 unless the locks are async-commit ones.
pub async fn prewrite(wire: &Wire, request: PrewriteRequest) -> Result<u64> {
    let first = Key::from(request.mutations[0].key.clone());
    let reply = call!(wire, &first, kv_prewrite, request.clone())?;
    ensure!(reply.errors.is_empty(), "{:?}", reply.errors);
    Ok(reply.min_commit_ts)
}

/// A whole transaction in one request. Its keys must lie in one region, and have no other writer.
pub async fn commit_at_once(wire: &Wire, mutations: Vec<Mutation>) -> Result<()> {
    let first = Key::from(mutations[0].key.clone());
    let request = PrewriteRequest {
        primary_lock: mutations[0].key.clone(),
        mutations,
        start_version: wire.now().await?.get(),
        lock_ttl: USUAL_TTL.as_millis().try_into()?,
        skip_constraint_check: true,
        try_one_pc: true,
        ..Default::default()
    };
    let reply = call!(wire, &first, kv_prewrite, request.clone())?;
    ensure!(reply.errors.is_empty(), "{:?}", reply.errors);
    ensure!(reply.one_pc_commit_ts != 0, "the store fell back to two-phase commit");
    Ok(())
}

/// `keys` must lie in one region.
pub async fn commit(wire: &Wire, keys: &[Key], start_ts: u64, commit_ts: u64) -> Result<()> {
    let request = CommitRequest {
        keys: bytes_of(keys),
        start_version: start_ts,
        commit_version: commit_ts,
        ..Default::default()
    };
    let error = call!(wire, &keys[0], kv_commit, request.clone())?.error;
    ensure!(error.is_none(), "{error:?}");
    Ok(())
}

pub fn mutations(keys: &[Key], op: Op, value: &Bytes) -> Vec<Mutation> {
    let mutation = |key| Mutation { op: op.into(), key, value: value.clone(), assertion: 0 };
    bytes_of(keys).into_iter().map(mutation).collect()
}

pub fn bytes_of(keys: &[Key]) -> Vec<Bytes> {
    keys.iter().cloned().map(Key::into_bytes).collect()
}
