//! What each client was told, against what became of its locks.
//!
//! The ledger is reconciled before every request that reaches the cluster, so it sees how each
//! lock ended before GC can drop the record. It checks that a transaction ends all-or-nothing at
//! the timestamp that its client was given, and that nobody ends one which must live.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use gcutil::{Key, Lock, Timestamp};
use mockstore::{Cluster, Fate, Rpc, Txn};

use super::coverage::Path;

#[derive(Default)]
pub(super) struct Ledger {
    pub entries: Vec<Entry>,
}

pub(super) struct Entry {
    pub start_ts: Timestamp,
    pub primary: Key,
    pub state: TxnState,
    /// The locks that it holds.
    pub locks: BTreeMap<Key, LockKind>,
    /// Whether it took a lock below a published safe point, perhaps behind the sweep.
    pub is_late: bool,
    pub has_fallen_back: bool,
    /// Whether a resolver may have found its primary expired and uncommitted, and so may end it unread.
    pub was_seen_uncommitted: bool,
    is_async: bool,
    /// Whether a prewritten lock has been committed or rolled back.
    has_record: bool,
    /// The last millisecond of its unbroken life. A heartbeat that comes after it is too late.
    alive_until: Timestamp,
    /// The same without heartbeats, which a replayed prewrite knows nothing of.
    first_expiry: Timestamp,
    written: Vec<Key>,
    value: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TxnState {
    Open,
    Committed(Timestamp),
    RolledBack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LockKind {
    Pessimistic,
    /// A pessimistic lock that the transaction has no more use for.
    Stale,
    Prewritten,
}

/// Who has acted since the ledger was last reconciled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Actor {
    Product,
    /// A client, or a store that lost its in-memory locks.
    Scenario,
}

impl Ledger {
    /// Accounts for each lock that is gone.
    pub fn reconcile(&mut self, cluster: &Cluster, actor: Actor) -> Result<(), String> {
        let held: usize = self.entries.iter().map(|entry| entry.locks.len()).sum();
        if held == cluster.lock_count() {
            return Ok(());
        }
        let present = cluster.locks();
        for entry in &mut self.entries {
            for (key, kind) in std::mem::take(&mut entry.locks) {
                if present.iter().any(|lock| lock.start_ts == entry.start_ts && lock.key == key) {
                    entry.locks.insert(key, kind);
                } else {
                    entry.account_for(cluster, &key, kind, actor)?;
                }
            }
        }
        Ok(())
    }

    /// Reads each committed write at the earliest snapshot that GC still allows.
    pub fn check_reads(&self, cluster: &Cluster) -> Result<(), String> {
        let mut versions = BTreeMap::<&Key, BTreeMap<Timestamp, &Entry>>::new();
        for entry in &self.entries {
            if let TxnState::Committed(commit_ts) = entry.state {
                for key in &entry.written {
                    versions.entry(key).or_default().insert(commit_ts, entry);
                }
            }
        }
        let safe_point = cluster.gc_safe_point();
        for (key, versions) in versions {
            for snapshot in versions.keys().map(|&commit_ts| commit_ts.max(safe_point)) {
                let (_, writer) =
                    versions.range(..=snapshot).next_back().expect("its own at least");
                let found = cluster.read(key, snapshot);
                if !writer.locks.contains_key(key) && found.as_ref() != Some(&writer.value) {
                    let start_ts = writer.start_ts;
                    return Err(format!(
                        "{key} at {snapshot} is {found:?}, not {start_ts}'s write"
                    ));
                }
            }
        }
        Ok(())
    }

    /// Reads each key from each replica's files, at every snapshot that GC still allows.
    pub fn check_replicas(&self, cluster: &Cluster) -> Result<(), String> {
        if cluster.count(Rpc::Compact) == 0 {
            return Ok(());
        }
        for entry in &self.entries {
            let TxnState::Committed(commit_ts) = entry.state else { continue };
            let snapshot = commit_ts.max(cluster.gc_safe_point());
            for key in &entry.written {
                let expected = cluster.read(key, snapshot);
                let differs = |&store: &u64| cluster.read_replica(store, key, snapshot) != expected;
                if let Some(store) = cluster.region(key).replicas.into_iter().find(differs) {
                    return Err(format!("compaction changed {key} at {snapshot} on store {store}"));
                }
            }
        }
        Ok(())
    }

    /// Notes the requests that can be a resolver's last look at a primary before it ends the lock.
    /// Their keys are not known here, so each counts for every open transaction past its TTL.
    pub fn note_look(&mut self, cluster: &Cluster, rpc: Rpc) {
        if !matches!(rpc, Rpc::BatchGet | Rpc::CheckTxnStatus) {
            return;
        }
        let now = cluster.now();
        for entry in self.entries.iter_mut().filter(|entry| entry.state == TxnState::Open) {
            // The key of a prewritten primary is read after its status.
            let is_prewritten = entry.locks.get(&entry.primary) == Some(&LockKind::Prewritten);
            let may_be_last = rpc == Rpc::BatchGet || !is_prewritten;
            entry.was_seen_uncommitted |= may_be_last && entry.first_expiry <= now;
        }
    }

    pub fn find(&self, start_ts: Timestamp) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.start_ts == start_ts)
    }
}

impl Entry {
    pub fn new(txn: &Txn, written: Vec<Key>, ttl: Duration, is_async: bool) -> Self {
        Self {
            start_ts: txn.start_ts(),
            primary: txn.primary().clone(),
            state: TxnState::Open,
            locks: BTreeMap::new(),
            is_late: false,
            has_fallen_back: false,
            was_seen_uncommitted: false,
            is_async,
            has_record: false,
            alive_until: txn.start_ts().saturating_add(ttl),
            first_expiry: txn.start_ts().saturating_add(ttl),
            written,
            value: txn.value(),
        }
    }

    /// Notes an outcome, which must be the only one that the transaction ever has.
    pub fn settle(&mut self, state: TxnState) -> Result<(), String> {
        match std::mem::replace(&mut self.state, state) {
            before if before == TxnState::Open || before == state => Ok(()),
            before => Err(format!("transaction {} is torn: {before:?}, {state:?}", self.start_ts)),
        }
    }

    /// Notes a heartbeat.
    pub fn extend(&mut self, now: Timestamp, ttl: Duration) {
        if self.is_alive(now) {
            self.alive_until = self.alive_until.max(now.saturating_add(ttl));
        }
    }

    /// Tells what a resolver will find when it asks after `lock`.
    pub fn path_of(&self, lock: &Lock) -> Path {
        let has_primary = self.locks.get(&self.primary) == Some(&LockKind::Prewritten);
        let is_async = self.is_async && has_primary;
        match self.state {
            _ if lock.is_pessimistic() && lock.shared => Path::SharedPessimistic,
            _ if lock.is_pessimistic() && lock.primary != self.primary => Path::StalePessimistic,
            _ if lock.is_pessimistic() => Path::Pessimistic,
            _ if lock.shared => Path::SharedPrewritten,
            _ if is_async && self.has_fallen_back => Path::AsyncFallback,
            TxnState::Committed(_) if is_async && self.has_record => Path::AsyncSecondaryCommitted,
            TxnState::Committed(_) if is_async => Path::AsyncPrewritten,
            TxnState::Committed(_) => Path::PrimaryCommitted,
            _ if is_async => Path::AsyncIncomplete,
            _ if has_primary => Path::PrimaryLocked,
            TxnState::RolledBack if self.has_record => Path::PrimaryRolledBack,
            _ => Path::PrimaryMissing,
        }
    }

    fn is_alive(&self, now: Timestamp) -> bool {
        now.physical_ms() <= self.alive_until.physical_ms()
    }

    fn account_for(
        &mut self,
        cluster: &Cluster,
        key: &Key,
        kind: LockKind,
        actor: Actor,
    ) -> Result<(), String> {
        let start_ts = self.start_ts;
        let must_live = self.state == TxnState::Open
            && kind != LockKind::Stale
            && start_ts >= cluster.txn_safe_point()
            && self.is_alive(cluster.now());
        if must_live && actor == Actor::Product {
            return Err(format!("live transaction {start_ts} lost its lock on {key}"));
        }
        if *key == self.primary {
            self.alive_until = Timestamp::ZERO;
        }
        if kind != LockKind::Prewritten {
            return Ok(());
        }
        self.has_record = true;
        match cluster.begin([key]).started_at(start_ts).fate() {
            Fate::Committed(commit_ts) if self.state == TxnState::Open => {
                Err(format!("transaction {start_ts} never committed, yet {key} did at {commit_ts}"))
            }
            Fate::Committed(commit_ts) => self.settle(TxnState::Committed(commit_ts)),
            _ => self.settle(TxnState::RolledBack),
        }
    }
}
