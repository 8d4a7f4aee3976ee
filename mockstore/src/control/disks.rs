//! What a test does to the stores' disks, and reads from them. An unknown store is a panic.

use std::time::Duration;

use bytes::Bytes;
use gcutil::{KeyRange, Timestamp};
use locktide_proto::kvrpcpb::Op;

use crate::cluster::Cluster;
use crate::model::disk::{Disk, Span, Stored};
use crate::model::keys::encode;
use crate::model::node::Node;

impl Cluster {
    /// Commits a value of `value_bytes` to each of `keys` at once, and returns the commit
    /// timestamp. The value repeats that timestamp, so that versions differ.
    ///
    /// # Panics
    ///
    /// If a key is locked.
    pub fn put_many<K: AsRef<[u8]>>(
        &self,
        keys: impl IntoIterator<Item = K>,
        value_bytes: usize,
    ) -> Timestamp {
        self.commit_many(keys, Op::Put, value_bytes)
    }

    /// Deletes each of `keys` at once, and returns the commit timestamp.
    ///
    /// # Panics
    ///
    /// If a key is locked.
    pub fn delete_many<K: AsRef<[u8]>>(&self, keys: impl IntoIterator<Item = K>) -> Timestamp {
        self.commit_many(keys, Op::Del, 0)
    }

    /// Writes every store's memtables to new files, above the older ones.
    ///
    /// Nothing else does, but `Compact`. Until then `GetRangeProperties` does not see a version.
    pub fn flush_memtables(&self) {
        self.stores().into_iter().for_each(|store| self.with_disk(store, Disk::flush));
    }

    /// Flushes, then merges every store's files into the bottom level with their garbage, as
    /// background compactions do with what the safe point has not reached yet.
    pub fn flush_to_bottom(&self) {
        self.flush_memtables();
        self.stores().into_iter().for_each(|store| self.with_disk(store, Disk::sink));
    }

    /// Sets the size at which new files are cut, 64 KiB by default. Region bounds cut none.
    pub fn set_file_bytes(&self, bytes: u64) {
        self.state().disks.file_bytes = bytes;
    }

    /// Sets how often the stores poll the GC safe point and renew their gauges of sizes. The
    /// default is TiKV's, 10 s. With zero they are never behind.
    pub fn set_store_poll_interval(&self, interval: Duration) {
        self.state().disks.poll_interval = interval;
    }

    /// Sets how long each `Compact` keeps the debug thread of `store`, 10 ms by default.
    pub fn set_compaction_time(&self, store: u64, time: Duration) {
        self.with_disk(store, |disk| disk.compaction_time = time);
    }

    /// Sets the bytes that PD reports for the disk of `store`. By default half of 1 TiB is free.
    pub fn set_disk_space(&self, store: u64, capacity: u64, available: u64) {
        self.with_disk(store, |disk| (disk.capacity, disk.available) = (capacity, available));
    }

    /// Sets how far behind on compacting `write` the metrics of `store` say that it is.
    pub fn set_pending_compaction_bytes(&self, store: u64, bytes: u64) {
        self.with_disk(store, |disk| disk.pending_compaction_bytes = bytes);
    }

    /// Counts what `store` holds in `range`, garbage included.
    pub fn stored(&self, store: u64, range: &KeyRange) -> Stored {
        let end = range.end().map(encode).unwrap_or_default();
        self.with_disk(store, |disk| disk.stored(&Span::of_encoded(&encode(range.start()), &end)))
    }

    /// As [`read`](Self::read), from what compactions have left on `store`.
    pub fn read_replica(&self, store: u64, key: impl AsRef<[u8]>, ts: Timestamp) -> Option<Bytes> {
        self.with_disk(store, |disk| disk.read(key.as_ref(), ts.get()))
    }

    /// The bytes that `Compact` calls have written on `store`, their flushes aside.
    pub fn bytes_rewritten(&self, store: u64) -> u64 {
        self.with_disk(store, |disk| disk.bytes_rewritten())
    }

    /// How many `Compact` calls reached a store that had one running or queued.
    pub fn overlapping_compactions(&self) -> u64 {
        let stores = self.stores().into_iter();
        stores.map(|store| self.state().disks.of(store).overlapping_compactions).sum()
    }

    /// The most stores that have been compacting at once.
    pub fn peak_compacting_stores(&self) -> usize {
        self.state().disks.peak_compacting
    }

    fn with_disk<T>(&self, store: u64, act: impl FnOnce(&mut Disk) -> T) -> T {
        self.assert_has(Node::Store(store));
        act(self.state().disk(store))
    }

    fn commit_many<K: AsRef<[u8]>>(
        &self,
        keys: impl IntoIterator<Item = K>,
        op: Op,
        value_bytes: usize,
    ) -> Timestamp {
        let keys = Vec::from_iter(keys.into_iter().map(|key| Bytes::copy_from_slice(key.as_ref())));
        let mut state = self.state();
        let (start_ts, commit_ts) = (self.now().get(), self.now().get());
        let value = Bytes::from_iter(commit_ts.to_le_bytes().into_iter().cycle().take(value_bytes));
        for key in keys {
            state.mvcc.commit_unlocked(key, op, value.clone(), start_ts, commit_ts);
        }
        Timestamp::new(commit_ts)
    }
}
