//! A client that runs one transaction by the rules, a request at a time, and may crash after any.
//!
//! It never resolves another's locks. So whatever ends a lock, other than its own client or a
//! store's failure, is the product's doing.

use std::collections::VecDeque;
use std::time::Duration;

use gcutil::Key;
use mockstore::{Cluster, Refused, Txn};

use super::ledger::{Entry, LockKind, TxnState};
use super::scenario::{Finish, Locking, Plan, key};

/// What client-go asks for in each heartbeat.
pub(super) const HEARTBEAT_TTL: Duration = Duration::from_secs(20);

pub(super) struct Client {
    txn: Txn,
    script: VecDeque<Request>,
    /// How many more requests it lives to send.
    lifetime: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Request {
    Lock(Key),
    LockShared(Key),
    /// A pessimistic lock for a statement that is given up, under the primary of that time.
    LockStale {
        key: Key,
        primary: Key,
    },
    Prewrite(Key),
    PrewriteFallingBack(Key),
    Commit(Key),
    CommitOnePhase,
    /// Leaves a lock on its own commit record.
    PrewriteAgain(Key),
    Rollback(Key),
}

impl Client {
    /// Starts the transaction of `plan`, and opens its entry for the ledger.
    pub fn begin(cluster: &Cluster, plan: &Plan) -> (Self, Entry) {
        let (locking, mut finish) = (plan.locking.0, plan.finish.0);
        let mut keys = vec![key(plan.primary)];
        for other in plan.others.iter().copied().map(key) {
            if !keys.contains(&other) {
                keys.push(other);
            }
        }
        if locking == Locking::Shared && finish != Finish::Rollback {
            finish = Finish::TwoPhase;
        }
        let leaves_stale = matches!(locking, Locking::StalePrimary | Locking::DemotedPrimary);
        let stale = if leaves_stale && keys.len() > 1 { keys.pop() } else { None };
        if finish == Finish::OnePhase {
            let region = cluster.region(&keys[0]).id;
            keys.retain(|key| cluster.region(key).id == region);
        }

        let mut script = locks(locking, &keys, stale);
        script.extend(ending(finish, &keys, plan.primary_last));
        let ttl = Duration::from_secs(plan.ttl_seconds);
        let is_async = matches!(finish, Finish::Async | Finish::Fallback);
        let mut txn = cluster.begin(&keys).ttl(ttl);
        txn.set_async_commit(is_async);

        let written = if locking == Locking::Shared { 1 } else { keys.len() };
        let entry = Entry::new(&txn, keys[..written].to_vec(), ttl, is_async);
        let lifetime =
            if plan.lifetime < 100 { share(script.len(), plan.lifetime) } else { usize::MAX };
        (Self { txn, script, lifetime }, entry)
    }

    /// Returns how many requests make `percent` of what it has left to send.
    pub fn share(&self, percent: u8) -> usize {
        share(self.script.len(), percent)
    }

    pub fn is_running(&self) -> bool {
        self.lifetime > 0 && !self.script.is_empty()
    }

    pub fn crash(&mut self) {
        self.lifetime = 0;
    }

    /// Sends the next request, and notes in `entry` what the answer tells the client.
    pub fn step(&mut self, cluster: &Cluster, entry: &mut Entry) -> Result<Request, String> {
        let request = self.script.pop_front().expect("only a running client steps");
        self.lifetime -= 1;
        // Behind a sweep, GC could drop the record from under the lock, and nothing would prove it.
        if matches!(request, Request::PrewriteAgain(_))
            && entry.start_ts <= cluster.txn_safe_point()
        {
            return Ok(request);
        }
        // No order of requests is safe from this: TiKV cannot make a rollback depend on a read.
        if entry.was_seen_uncommitted
            && matches!(&request, Request::PrewriteAgain(key) if *key == entry.primary)
        {
            return Ok(request);
        }
        let takes_lock = !matches!(request, Request::Commit(_) | Request::Rollback(_));
        // GC has dropped the records that would refuse it. Retention exists to outlast such a client.
        if takes_lock && entry.start_ts <= cluster.gc_safe_point() {
            return self.give_up(entry).map(|()| request);
        }
        entry.is_late |= takes_lock && entry.start_ts < cluster.txn_safe_point();
        match self.send(&request, entry) {
            Ok(Some(state)) => entry.settle(state)?,
            Ok(None) => {}
            Err(Refused::NoLeader) => self.script.push_front(request.clone()),
            // The outcome stands. Someone else has been to the key, and GC after them.
            Err(_) if matches!(entry.state, TxnState::Committed(_)) => {}
            Err(refused) if matches!(request, Request::Rollback(_)) => {
                return Err(format!("transaction {} cannot roll back: {refused}", entry.start_ts));
            }
            Err(_) => self.give_up(entry)?,
        }
        Ok(request)
    }

    pub fn heartbeat(&mut self, cluster: &Cluster, entry: &mut Entry) {
        let now = cluster.now();
        if self.txn.heartbeat(HEARTBEAT_TTL).is_ok() {
            entry.extend(now, HEARTBEAT_TTL);
        }
    }

    /// Returns the outcome, if the answer gives one.
    fn send(&mut self, request: &Request, entry: &mut Entry) -> Result<Option<TxnState>, Refused> {
        let txn = &mut self.txn;
        let (key, kind) = match request {
            Request::Lock(key) => txn.lock([key]).map(|()| (key, LockKind::Pessimistic))?,
            Request::LockShared(key) => {
                txn.lock_shared([key]).map(|()| (key, LockKind::Pessimistic))?
            }
            Request::LockStale { key, primary } => {
                txn.set_primary(primary);
                let locked = txn.lock([key]);
                txn.set_primary(&entry.primary);
                locked.map(|()| (key, LockKind::Stale))?
            }
            Request::Prewrite(key) => txn.prewrite([key]).map(|()| (key, LockKind::Prewritten))?,
            Request::PrewriteAgain(key) => {
                txn.prewrite_again([key])?;
                entry.locks.insert(key.clone(), LockKind::Prewritten);
                return Ok(None);
            }
            Request::PrewriteFallingBack(key) => {
                txn.set_async_commit(false);
                txn.prewrite([key])?;
                entry.has_fallen_back = true;
                (key, LockKind::Prewritten)
            }
            Request::Commit(key) => return txn.commit([key]).map(TxnState::Committed).map(Some),
            Request::CommitOnePhase => {
                return txn.commit_one_phase().map(TxnState::Committed).map(Some);
            }
            Request::Rollback(key) => {
                return txn.rollback([key]).map(|()| Some(TxnState::RolledBack));
            }
        };
        entry.locks.insert(key.clone(), kind);
        let is_prewritten = matches!(self.script.front(), Some(Request::Commit(_)));
        // Only an async commit has a timestamp at this point.
        Ok(txn.commit_ts().filter(|_| is_prewritten).map(TxnState::Committed))
    }

    fn give_up(&mut self, entry: &mut Entry) -> Result<(), String> {
        let secondaries = entry.locks.keys().filter(|key| **key != entry.primary);
        let keys = [&entry.primary].into_iter().chain(secondaries);
        self.script = keys.cloned().map(Request::Rollback).collect();
        entry.settle(TxnState::RolledBack)
    }
}

fn locks(locking: Locking, keys: &[Key], stale: Option<Key>) -> VecDeque<Request> {
    let stale = stale.map(|key| {
        let secondary = keys.get(1).filter(|_| locking == Locking::DemotedPrimary);
        Request::LockStale { primary: secondary.cloned().unwrap_or_else(|| key.successor()), key }
    });
    let lock = |(index, key): (usize, &Key)| match locking {
        Locking::Optimistic => None,
        Locking::Shared if index > 0 => Some(Request::LockShared(key.clone())),
        _ => Some(Request::Lock(key.clone())),
    };
    stale.into_iter().chain(keys.iter().enumerate().filter_map(lock)).collect()
}

fn ending(finish: Finish, keys: &[Key], primary_last: bool) -> Vec<Request> {
    let mut any_order = keys.to_vec();
    any_order.rotate_left(usize::from(primary_last));
    let mut script: Vec<_> = any_order.iter().cloned().map(Request::Prewrite).collect();
    match finish {
        Finish::OnePhase => return vec![Request::CommitOnePhase],
        Finish::Async => script.extend(any_order.into_iter().map(Request::Commit)),
        Finish::Rollback => script.extend(any_order.into_iter().map(Request::Rollback)),
        Finish::TwoPhase => script.extend(keys.iter().cloned().map(Request::Commit)),
        Finish::Relocking => {
            let steps =
                |key: &Key| [Request::Commit(key.clone()), Request::PrewriteAgain(key.clone())];
            script.extend(keys.iter().flat_map(steps));
        }
        Finish::Fallback => {
            script.pop();
            script.extend(any_order.pop().map(Request::PrewriteFallingBack));
            script.extend(keys.iter().cloned().map(Request::Commit));
        }
    }
    script
}

fn share(count: usize, percent: u8) -> usize {
    (count * usize::from(percent)).div_ceil(100)
}
