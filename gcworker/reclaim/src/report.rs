//! What a run did, or would do.

use std::time::Duration;

use gcutil::{Error, StoreId, Timestamp};

use crate::{Counts, Target};

/// A run, or the plan of one.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Report {
    /// The GC safe point, above which nothing goes.
    pub safe_point: Timestamp,
    /// Why it ended.
    pub ending: Ending,
    /// Every store, by id.
    pub stores: Vec<StoreReport>,
    /// Why memtables were not sampled in full, if the cause was not the bound.
    pub sample_stopped_by: Option<String>,
    /// How long it took.
    #[cfg_attr(feature = "serde", serde(rename = "took_seconds", with = "gcutil::seconds"))]
    pub took: Duration,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Ending {
    /// It was only to plan.
    Planned,
    /// Each store has had its turn.
    Finished,
    /// The time limit came first.
    OutOfTime,
    /// It was told to stop. A compaction that had been sent runs to its end.
    Stopped,
}

/// One store's part in a run.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct StoreReport {
    /// The store.
    pub store: StoreId,
    /// What it held, unless it could not be surveyed or its turn never came.
    pub before: Option<Measure>,
    /// What it holds now, if anything was compacted and it could be surveyed again.
    pub after: Option<Measure>,
    /// The ranges that are mostly garbage, the largest gain first.
    pub targets: Vec<Target>,
    /// How many of those, from the first, were compacted.
    pub compacted: usize,
    /// How many compacted ranges hold as much garbage as before.
    pub unchanged: usize,
    /// Why its work was left undone, if the cause lies with the store.
    pub setback: Option<Setback>,
}

/// What a store holds at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Measure {
    /// The surveyed keys.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub counts: Counts,
    /// Whether the sample reached all of them.
    pub is_exact: bool,
    /// All of the store's data, as compressed on disk, and its memtables.
    pub store_bytes: u64,
}

/// Why a store was skipped, or given up.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Setback {
    /// A compaction writes its output before it deletes its input.
    #[error("it is short of disk: {} MiB are free, and {} MiB are needed", available_bytes >> 20, needed_bytes >> 20)]
    #[non_exhaustive]
    ShortOfDisk {
        /// What is free.
        available_bytes: u64,
        /// What must be.
        needed_bytes: u64,
    },
    /// More work could stall its writes.
    #[error("it is behind on compaction, by {} GiB", pending_bytes >> 30)]
    #[non_exhaustive]
    BehindOnCompaction {
        /// What RocksDB has yet to compact.
        pending_bytes: u64,
    },
    /// Compacting now would rewrite the garbage and keep it.
    #[error("it has not learned the GC safe point; check its connection to PD")]
    SafePointUnknown,
    /// Garbage that was counted is still there.
    #[error(
        "it compacted and dropped nothing; check that gc.enable-compaction-filter is on, and \
         that gc.ratio-threshold is not negative"
    )]
    NothingDropped,
    /// It is down, or lacks a call.
    #[error("{0:#}")]
    Failed(Error),
}

impl Setback {
    /// Returns a word for it that does not change between releases.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::ShortOfDisk { .. } => "short_of_disk",
            Self::BehindOnCompaction { .. } => "behind_on_compaction",
            Self::SafePointUnknown => "safe_point_unknown",
            Self::NothingDropped => "nothing_dropped",
            Self::Failed(_) => "failed",
        }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Setback {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("kind", self.kind()), ("text", &self.to_string())])
    }
}

impl StoreReport {
    pub(crate) fn new(store: StoreId) -> Self {
        let (before, after, targets, compacted, unchanged, setback) = Default::default();
        Self { store, before, after, targets, compacted, unchanged, setback }
    }

    /// Returns the latest that is known of the store.
    pub fn latest(&self) -> Option<Measure> {
        self.after.or(self.before)
    }
}

impl Report {
    /// Returns by how much the stores shrank together. Writes during the run count against it.
    pub fn reclaimed_bytes(&self) -> u64 {
        self.fall(|measure| measure.store_bytes)
    }

    /// Returns how many collectable versions went, on all replicas together.
    pub fn reclaimed_versions(&self) -> u64 {
        self.fall(|measure| measure.counts.collectable_versions)
    }

    fn fall(&self, of: fn(Measure) -> u64) -> u64 {
        let fall = |store: &StoreReport| Some(of(store.before?).saturating_sub(of(store.after?)));
        self.stores.iter().filter_map(fall).fold(0, u64::saturating_add)
    }
}
