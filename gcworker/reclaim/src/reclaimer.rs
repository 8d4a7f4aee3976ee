//! The handle, and what it remembers between runs.

use std::sync::OnceLock;

use gcutil::{StoreId, Timestamp};
use parking_lot::Mutex;

use crate::survey::Sampler;
use crate::{Backend, Config, Target};

/// Surveys a cluster's garbage, and compacts it away.
pub struct Reclaimer {
    pub(crate) backend: Backend,
    pub(crate) config: Config,
    pub(crate) phase: Mutex<Phase>,
    /// The ranges in which compacting gained nothing, as they were afterwards.
    pub(crate) fruitless: Mutex<Vec<(StoreId, Target)>>,
    /// The position of the store that is first in the next run with a time limit.
    pub(crate) next_turn: Mutex<Option<usize>>,
    /// Why a sample was refused. Where one shared lock was seen, the next can come at any time.
    pub(crate) refusal: OnceLock<String>,
}

/// Why nothing could be done at all. One store's trouble is in the report instead.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The threshold is not a share.
    #[error("the threshold must be above 0% and at most 100%")]
    InvalidThreshold,
    /// No compaction drops a version before GC has run.
    #[error("there is no GC safe point yet, so nothing can go: GC must run first")]
    NoSafePoint,
    /// PD, or every store, did not answer.
    #[error(transparent)]
    Cluster(#[from] gcutil::Error),
}

/// What a [`Reclaimer`] is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Nothing, or nothing with one store.
    Idle,
    /// Counting a store's garbage, before or after.
    Surveying(StoreId),
    /// Waiting for a store to learn the safe point.
    Waiting(StoreId),
    /// Working through a store's ranges.
    #[non_exhaustive]
    Compacting {
        /// The store.
        store: StoreId,
        /// The steps that are finished. A range has two: its records, and its long values.
        done: usize,
        /// All that are planned.
        total: usize,
    },
}

impl Reclaimer {
    /// Checks `config`, and sends nothing.
    pub fn new(backend: Backend, config: Config) -> Result<Self, Error> {
        if !(config.threshold > 0.0 && config.threshold <= 1.0) {
            return Err(Error::InvalidThreshold);
        }
        let (fruitless, next_turn, refusal) = Default::default();
        Ok(Self { backend, config, phase: Mutex::new(Phase::Idle), fruitless, next_turn, refusal })
    }

    /// Returns what it is doing at this moment.
    pub fn phase(&self) -> Phase {
        *self.phase.lock()
    }

    pub(crate) async fn safe_point(&self) -> gcutil::Result<Timestamp> {
        Ok(self.backend.safe_points.state().await?.gc_safe_point)
    }

    pub(crate) async fn sampler(&self, safe_point: Timestamp) -> gcutil::Result<Sampler<'_>> {
        let (storage, owner_of) = (&*self.backend.storage, self.config.owner_of);
        let stopped_by = storage.sampling_hazard().await?.or(self.refusal.get().cloned());
        Ok(Sampler { storage, safe_point, owner_of, refusal: &self.refusal, stopped_by })
    }
}

impl std::fmt::Debug for Reclaimer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reclaimer").field("config", &self.config).finish_non_exhaustive()
    }
}
