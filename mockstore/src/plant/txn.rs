//! A transaction as its client knows it.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use gcutil::{Key, Timestamp};

use crate::cluster::Cluster;

/// What client-go gives the locks of a small transaction.
const DEFAULT_TTL: Duration = Duration::from_secs(3);

/// A transaction that a test moves one step at a time. Dropping it is a client's crash.
///
/// ```
/// use mockstore::{Cluster, Fate};
///
/// # tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
/// let cluster = Cluster::builder().splits(["m"]).build();
/// let mut txn = cluster.begin(["a", "x"]);
/// txn.prewrite_all().unwrap();
/// let commit_ts = txn.commit(["a"]).unwrap();
/// assert_eq!(txn.fate(), Fate::Locked); // "x" is an orphan until someone resolves it
///
/// txn.commit(["x"]).unwrap();
/// assert_eq!(txn.fate(), Fate::Committed(commit_ts));
/// # });
/// ```
#[derive(Clone, Debug)]
pub struct Txn {
    pub(super) cluster: Cluster,
    pub(super) keys: Vec<Key>,
    pub(super) primary: Key,
    pub(super) start_ts: Timestamp,
    pub(super) ttl: Duration,
    pub(super) value: Option<Bytes>,
    pub(super) is_async: bool,
    /// Zero until the transaction takes a pessimistic lock.
    pub(super) for_update_ts: Timestamp,
    pub(super) pessimistic_locks: BTreeMap<Key, LockPurpose>,
    /// The largest timestamp that a prewrite has answered, until one falls back to two phases.
    pub(super) async_commit_ts: Option<Timestamp>,
    pub(super) commit_ts: Option<Timestamp>,
}

/// Why a key was locked pessimistically.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LockPurpose {
    Write,
    Share,
    /// For a statement that was then given up, so the commit leaves the key out.
    Abandoned,
}

/// What the store's records say of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    /// It still holds a lock.
    Locked,
    /// Every key that it writes was committed at this timestamp.
    Committed(Timestamp),
    /// None was committed.
    RolledBack,
    /// Some were committed and some not, or at different timestamps: data is lost.
    Torn,
}

impl Txn {
    pub(super) fn new(cluster: &Cluster, keys: Vec<Key>) -> Self {
        Self {
            cluster: cluster.internal(),
            primary: keys.first().expect("a transaction needs a key").clone(),
            keys,
            start_ts: cluster.now(),
            ttl: DEFAULT_TTL,
            value: None,
            is_async: false,
            for_update_ts: Timestamp::ZERO,
            pessimistic_locks: BTreeMap::new(),
            async_commit_ts: Some(Timestamp::ZERO),
            commit_ts: None,
        }
    }

    /// Sets the start timestamp, which no other transaction may have.
    #[must_use]
    pub fn started_at(self, start_ts: Timestamp) -> Self {
        Self { start_ts, ..self }
    }

    /// Moves the start back by `age`. Its steps, the commit included, still happen now.
    #[must_use]
    pub fn aged(self, age: Duration) -> Self {
        let moved = self.start_ts.saturating_sub(age).physical_ms();
        let start_ts = Timestamp::from_parts(moved, self.start_ts.logical());
        self.started_at(start_ts)
    }

    /// Sets the TTL of its locks, counted from its start. The default is 3 s.
    #[must_use]
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }

    /// Makes it use async commit.
    #[must_use]
    pub fn async_commit(self) -> Self {
        Self { is_async: true, ..self }
    }

    /// Sets the value that it writes to every key. The default is its start timestamp, as text.
    #[must_use]
    pub fn writing(self, value: impl AsRef<[u8]>) -> Self {
        Self { value: Some(Bytes::copy_from_slice(value.as_ref())), ..self }
    }

    /// Names another primary in later steps, as a pessimistic transaction may before it prewrites.
    pub fn set_primary(&mut self, key: impl AsRef<[u8]>) {
        self.primary = Key::from(key.as_ref());
    }

    /// Turns async commit on or off for later prewrites. Turning it off midway is a fallback.
    pub fn set_async_commit(&mut self, is_async: bool) {
        self.is_async = is_async;
    }

    /// When it started, which is also its identity.
    pub fn start_ts(&self) -> Timestamp {
        self.start_ts
    }

    /// Its primary key.
    pub fn primary(&self) -> &Key {
        &self.primary
    }

    /// Its keys, in the order given.
    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// The value that it writes.
    pub fn value(&self) -> Bytes {
        self.value.clone().unwrap_or_else(|| self.start_ts.get().to_string().into())
    }

    /// The timestamp that it has committed a key at, or that its async prewrites have settled on.
    pub fn commit_ts(&self) -> Option<Timestamp> {
        self.commit_ts.or(self.async_commit_ts.filter(|&ts| ts != Timestamp::ZERO))
    }

    /// Reads its fate from the store.
    ///
    /// GC drops a commit record once a later write to the key is at or below the safe point, and
    /// such a key then counts as not committed.
    pub fn fate(&self) -> Fate {
        let (state, start_ts) = (self.cluster.state(), self.start_ts.get());
        let engine = &state.mvcc;
        let mut held = self.keys.iter().chain(self.pessimistic_locks.keys());
        if held.any(|key| engine.is_locked_by(key.as_bytes(), start_ts)) {
            return Fate::Locked;
        }
        let written = self
            .keys
            .iter()
            .filter(|key| self.purpose(key).is_none_or(|c| c == LockPurpose::Write));
        let mut commits = written.map(|key| engine.commit_ts(key.as_bytes(), start_ts));
        match commits.next().flatten() {
            first if commits.any(|other| other != first) => Fate::Torn,
            Some(commit_ts) => Fate::Committed(Timestamp::new(commit_ts)),
            None => Fate::RolledBack,
        }
    }

    pub(super) fn purpose(&self, key: &Key) -> Option<LockPurpose> {
        self.pessimistic_locks.get(key).copied()
    }

    /// The keys that it prewrites and commits, the primary first.
    pub(super) fn committed_keys(&self) -> Vec<Key> {
        let others = self.keys.iter().filter(|key| **key != self.primary);
        let others = others.filter(|key| self.purpose(key) != Some(LockPurpose::Abandoned));
        [&self.primary].into_iter().chain(others).cloned().collect()
    }
}
