//! What each store keeps on its disk, and compacting it.
//!
//! A store keeps each version as a record in the column family `write`, and a value over 255 bytes
//! apart from it, in `default`. Each replica drops garbage by itself, when its files are compacted.
//! A *mark* is the record of a deleted key. A *tombstone* is RocksDB's own deletion of an entry.

use async_trait::async_trait;

use crate::{Key, KeyRange, Result, StoreId, Timestamp};

/// Measures and compacts one store at a time, outside Raft.
///
/// One thread of the store serves all of this, so each call waits behind a compaction.
#[async_trait]
pub trait Storage: Send + Sync {
    /// Returns the first regions of `range`, at least one, in order and cut to the range.
    async fn placements(&self, range: &KeyRange) -> Result<Vec<Placement>>;

    /// Reads how the store is doing.
    async fn condition(&self, store: StoreId) -> Result<Condition>;

    /// Describes the whole files that overlap `range`. What is still in memtables is left out.
    async fn files(&self, store: StoreId, range: &KeyRange) -> Result<Files>;

    /// Says why [`sample`](Self::sample) must not be called on this cluster, if it must not.
    async fn sampling_hazard(&self) -> Result<Option<String>>;

    /// Reads every version of up to `keys` first keys of `range`, memtables included.
    ///
    /// It reads within one region, from a replica on one of `stores`.
    /// [`Refused`](crate::ErrorKind::Refused) means that no further sample is safe.
    async fn sample(&self, stores: &[StoreId], range: &KeyRange, keys: u32) -> Result<Sample>;

    /// Rewrites the files that overlap `range`. Success does not mean that anything was dropped.
    ///
    /// After a transient error the compaction may still be running: see [`idle`](Self::idle).
    async fn compact(&self, store: StoreId, family: Family, range: &KeyRange) -> Result<()>;

    /// Returns once the store has finished the calls that it was sent earlier.
    async fn idle(&self, store: StoreId) -> Result<()>;
}

/// A column family that can hold garbage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// The records.
    Write,
    /// The long values.
    Default,
}

/// Where one region's keys are kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// The keys.
    pub range: KeyRange,
    /// The stores that have a copy, learners included.
    pub stores: Vec<StoreId>,
}

impl Placement {
    /// Describes a placement.
    pub fn new(range: KeyRange, stores: Vec<StoreId>) -> Self {
        Self { range, stores }
    }
}

/// What a store says of itself. Its sizes are up to ten seconds old.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Condition {
    /// The GC safe point that its compactions use. The logical part may be rounded.
    pub safe_point: Timestamp,
    /// The size of both families, memtables included.
    pub bytes: u64,
    /// The size of the memtables of `write`.
    pub write_memtable_bytes: u64,
    /// The compaction work that RocksDB has yet to do.
    pub pending_compaction_bytes: u64,
    /// How many marks its compactions have met at the bottom level.
    pub marks_met: u64,
    /// How many of those its GC worker has deleted.
    pub marks_handled: u64,
    /// The size of its disk. Zero if PD does not know yet.
    pub capacity_bytes: u64,
    /// The free part of its disk.
    pub available_bytes: u64,
}

/// Sums over some files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Files {
    /// The files of `write`.
    pub write: FileSet,
    /// The files of `default`.
    pub default: FileSet,
    /// The records, which are the entries of `write` less its tombstones.
    pub versions: u64,
    /// The distinct keys of each file, added up.
    pub rows: u64,
    /// The records that wrote a value.
    pub puts: u64,
    /// The records that deleted a key.
    pub marks: u64,
    /// The most versions that one key has in one file.
    pub longest_history: u64,
    /// The earliest record.
    pub oldest: Timestamp,
    /// The latest record.
    pub newest: Timestamp,
}

/// Some files of one family.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileSet {
    /// Their names, sorted. A file never changes, and its name is never used again.
    pub names: Vec<String>,
    /// Their entries, tombstones included.
    pub entries: u64,
}

/// Every version in a range.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sample {
    /// What was read: the first part of what was asked for.
    pub range: KeyRange,
    /// The keys in order, each with its versions, the newest first.
    pub keys: Vec<(Key, Vec<Version>)>,
}

impl Sample {
    /// Describes a sample.
    pub fn new(range: KeyRange, keys: Vec<(Key, Vec<Version>)>) -> Self {
        Self { range, keys }
    }
}

/// One record, without its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Version {
    /// When it was committed.
    pub commit_ts: Timestamp,
    /// What it did.
    pub change: Change,
    /// The size of its key and value, before compression.
    pub bytes: u64,
}

impl Version {
    /// Describes a version.
    pub fn new(commit_ts: Timestamp, change: Change, bytes: u64) -> Self {
        Self { commit_ts, change, bytes }
    }
}

/// What a record did to its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// Wrote a value that lies in the record.
    PutShort,
    /// Wrote a value that lies in `default`, or an empty one.
    PutLong,
    /// Deleted it.
    Delete,
    /// Nothing: it records a rollback, or a key that was only locked.
    None,
}
