//! Putting transactions into a cluster in any state, and seeing what became of them.
//!
//! Each step runs the request that a client would send, straight on the MVCC engine. Only states
//! that TiKV can reach can be planted, and no fault, latency or counter sees the planting.

mod debris;
mod steps;
mod txn;

use bytes::Bytes;
use gcutil::{Key, Timestamp};

pub use debris::Debris;
pub use steps::Refused;
pub use txn::{Fate, Txn};

use crate::cluster::Cluster;

/// One transaction's lock on one key, as [`Cluster::locks`] lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeldLock {
    /// The locked key.
    pub key: Key,
    /// When the transaction started.
    pub start_ts: Timestamp,
}

impl Cluster {
    /// Does nothing.
    #[deprecated(note = "it has no effect, so the call can go")]
    pub fn compact(&self) {}

    /// Starts a transaction that will write `keys`, the first as its primary. Nothing is locked yet.
    ///
    /// # Panics
    ///
    /// If there are no keys.
    pub fn begin<K: AsRef<[u8]>>(&self, keys: impl IntoIterator<Item = K>) -> Txn {
        Txn::new(self, keys.into_iter().map(|key| Key::from(key.as_ref())).collect())
    }

    /// Leaves a transaction on `keys` as a crashed client would: see [`Txn::leave`].
    pub fn plant<K: AsRef<[u8]>>(&self, debris: Debris, keys: impl IntoIterator<Item = K>) -> Txn {
        self.begin(keys).leave(debris)
    }

    /// Commits `value` to `key`, and returns the commit timestamp.
    ///
    /// # Panics
    ///
    /// If the key is locked.
    pub fn put(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Timestamp {
        let mut txn = self.begin([key]).writing(value);
        let committed = txn.prewrite_all().and_then(|()| txn.commit_all());
        committed.unwrap_or_else(|refused| panic!("cannot put {}: {refused}", txn.primary()))
    }

    /// Stores `key` as RawKV does under API V1. All that shows of it is a fault of TiKV: a key
    /// of under 8 bytes makes `MvccGetByKey` fail on the keys before it in its region.
    pub fn put_raw_key(&self, key: impl AsRef<[u8]>) {
        self.state().mvcc.raw_keys.insert(Bytes::copy_from_slice(key.as_ref()));
    }

    /// The value that was committed to `key` as of `ts`, unless GC has dropped it. Ignores locks.
    pub fn read(&self, key: impl AsRef<[u8]>, ts: Timestamp) -> Option<Bytes> {
        self.state().mvcc.committed_value(key.as_ref(), ts.get())
    }

    /// Every lock, in key order. Each holder of a shared one is listed.
    pub fn locks(&self) -> Vec<HeldLock> {
        let held = |(key, start_ts): (&[u8], u64)| HeldLock {
            key: key.into(),
            start_ts: Timestamp::new(start_ts),
        };
        self.state().mvcc.locks().map(held).collect()
    }

    /// How many locks there are, counting each holder of a shared one.
    pub fn lock_count(&self) -> usize {
        self.state().mvcc.locks().count()
    }

    /// How many commit and rollback records `key` has.
    pub fn version_count(&self, key: impl AsRef<[u8]>) -> usize {
        self.state().mvcc.record_count(key.as_ref())
    }
}
