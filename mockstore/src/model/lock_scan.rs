//! What the ScanLocks hook sees of a lock scan, and what it can change.

use gcutil::{Key, Timestamp};
use locktide_proto::kvrpcpb::{KeyError, LockInfo};

/// A lock scan that a store has run and not yet answered.
#[derive(Debug)]
pub struct LockScan {
    pub(crate) store: u64,
    pub(crate) region: u64,
    pub(crate) start: Key,
    pub(crate) end: Option<Key>,
    pub(crate) max_ts: Timestamp,
    pub(crate) limit: u32,
    /// The answer, which the hook may change.
    pub locks: Vec<ScannedLock>,
    pub(crate) error: Option<KeyError>,
}

/// One entry in the answer to a [`LockScan`]. The holders of a shared lock are one entry.
#[derive(Clone, Debug)]
pub struct ScannedLock(pub(crate) LockInfo);

impl LockScan {
    /// The store that was asked.
    pub fn store(&self) -> u64 {
        self.store
    }

    /// The region that was asked.
    pub fn region(&self) -> u64 {
        self.region
    }

    /// The first raw key that was asked for.
    pub fn start(&self) -> &Key {
        &self.start
    }

    /// The end that was asked for, if any.
    pub fn end(&self) -> Option<&Key> {
        self.end.as_ref()
    }

    /// The latest start timestamp that was asked for, inclusive.
    pub fn max_ts(&self) -> Timestamp {
        self.max_ts
    }

    /// The most locks that were asked for; 0 means all.
    pub fn limit(&self) -> u32 {
        self.limit
    }

    /// Answers "locked" and lists nothing, as TiKV does while a write to `key` is in flight.
    pub fn answer_locked(&mut self, key: impl AsRef<[u8]>, start_ts: Timestamp) {
        let key = Key::from(key.as_ref()).into_bytes();
        let (primary_lock, lock_version) = (key.clone(), start_ts.get());
        let lock = LockInfo { key, primary_lock, lock_version, ..Default::default() };
        self.error = Some(KeyError { locked: Some(lock), ..Default::default() });
        self.locks.clear();
    }

    /// Answers with the key error `abort` and lists nothing.
    pub fn answer_abort(&mut self, reason: &str) {
        self.error = Some(KeyError { abort: reason.into(), ..Default::default() });
        self.locks.clear();
    }
}

impl ScannedLock {
    /// The locked key.
    pub fn key(&self) -> Key {
        self.0.key.clone().into()
    }

    /// When the lock's transaction started; zero for a shared lock.
    pub fn start_ts(&self) -> Timestamp {
        Timestamp::new(self.0.lock_version)
    }

    /// Reports the lock on another key.
    pub fn set_key(&mut self, key: impl AsRef<[u8]>) {
        self.0.key = Key::from(key.as_ref()).into_bytes();
    }

    /// Reports another start timestamp.
    pub fn set_start_ts(&mut self, start_ts: Timestamp) {
        self.0.lock_version = start_ts.get();
    }

    /// Reports another lock type, by its number on the wire, which need not be a known one.
    pub fn set_type_number(&mut self, number: i32) {
        self.0.lock_type = number;
    }
}
