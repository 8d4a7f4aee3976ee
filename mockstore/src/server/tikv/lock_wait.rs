//! A pessimistic lock request waits for the lock in its way, unless that closes a cycle.

use std::slice;
use std::time::Duration;

use locktide_proto::kvrpcpb::PessimisticLockWakeUpMode::WakeUpModeForceLock;
use locktide_proto::kvrpcpb::write_conflict::Reason;
use locktide_proto::kvrpcpb::{
    Deadlock, KeyError, LockInfo, PessimisticLockRequest, PessimisticLockResponse, WriteConflict,
};
use tokio::time::{Instant, timeout_at};
use tonic::Status;

use super::store::{Applied, Store};

/// TiKV's `wait-for-lock-timeout`, which is both the default and the longest wait.
const MAX_WAIT: Duration = Duration::from_secs(1);

/// One request's edges in the graph, removed when the wait ends or the request is dropped.
struct Waiting<'a>(&'a Store, Vec<(u64, u64)>);

impl Store {
    pub(super) async fn wait_for_locks(
        &self,
        request: PessimisticLockRequest,
    ) -> Result<Applied<PessimisticLockResponse>, Status> {
        let deadline = Instant::now() + wait_limit(request.wait_timeout);
        loop {
            let changed = self.cluster.shared.locks_changed.notified();
            let mut applied = self.apply(request.clone())?;
            let obstacle = applied.reply.errors.first().and_then(|error| error.locked.clone());
            let Some(obstacle) = obstacle.filter(|_| Instant::now() < deadline) else {
                return Ok(applied);
            };
            let holders = holders(&obstacle);
            let _waiting = match Waiting::begin(self, &request, holders) {
                Ok(waiting) => waiting,
                Err(holder) => {
                    applied.reply.errors = vec![deadlock(holder.clone())];
                    return Ok(applied);
                }
            };
            if timeout_at(deadline, changed).await.is_err() {
                return Ok(applied);
            }
            // Only a forced request is handed the lock. Any other has to ask again, so the
            // request of a client that has died leaves nothing behind.
            let is_forced = request.wake_up_mode() == WakeUpModeForceLock;
            let state = self.cluster.state();
            let engine = &state.mvcc;
            let remains = |holder: &LockInfo| engine.is_locked_by(&holder.key, holder.lock_version);
            if !is_forced && !holders.iter().any(remains) {
                applied.reply.errors = vec![ask_again(&request, holders[0].clone())];
                return Ok(applied);
            }
        }
    }
}

impl<'a> Waiting<'a> {
    /// Fails with a holder that is already waiting for this transaction.
    fn begin<'h>(
        store: &'a Store,
        request: &PessimisticLockRequest,
        holders: &'h [LockInfo],
    ) -> Result<Self, &'h LockInfo> {
        let waiter = request.start_version;
        let graph = &mut store.cluster.state().waits;
        if !request.is_first_lock
            && let Some(holder) = holders.iter().find(|h| graph.leads_to(h.lock_version, waiter))
        {
            return Err(holder);
        }
        let edges: Vec<_> = holders.iter().map(|holder| (waiter, holder.lock_version)).collect();
        graph.0.extend(&edges);
        Ok(Self(store, edges))
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let edges = &mut self.0.cluster.state().waits.0;
        for own in &self.1 {
            if let Some(position) = edges.iter().position(|edge| edge == own) {
                edges.swap_remove(position);
            }
        }
    }
}

/// Never empty. The entry of a shared lock names no transaction itself.
fn holders(lock: &LockInfo) -> &[LockInfo] {
    if lock.shared_lock_infos.is_empty() { slice::from_ref(lock) } else { &lock.shared_lock_infos }
}

/// A negative timeout does not wait, and zero asks for the default.
fn wait_limit(timeout_ms: i64) -> Duration {
    match u64::try_from(timeout_ms) {
        Err(_) => Duration::ZERO,
        Ok(0) => MAX_WAIT,
        Ok(ms) => Duration::from_millis(ms).min(MAX_WAIT),
    }
}

fn ask_again(request: &PessimisticLockRequest, released: LockInfo) -> KeyError {
    let conflict = WriteConflict {
        start_ts: request.start_version,
        conflict_ts: released.lock_version,
        key: released.key,
        primary: released.primary_lock,
        reason: Reason::PessimisticRetry.into(),
        ..Default::default()
    };
    KeyError { conflict: Some(conflict), retryable: "WriteConflict".into(), ..Default::default() }
}

fn deadlock(obstacle: LockInfo) -> KeyError {
    let deadlock =
        Deadlock { lock_ts: obstacle.lock_version, lock_key: obstacle.key, ..Default::default() };
    KeyError { deadlock: Some(deadlock), ..Default::default() }
}
