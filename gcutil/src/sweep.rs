//! The range runner: many walks at once, and proof that they left nothing out.
//!
//! PD's list of regions only suggests where to cut the input. Each piece is a
//! *key range* that starts where the last one ended, so neither a stale list
//! nor a hole in it can open a gap. A piece is crossed off when its walk
//! succeeds, and a sweep is complete when nothing is left. Success is thus a
//! fact about keys, and never the mere absence of an error.

mod pass;
mod queues;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::{
    Error, KeyRange, LockResolver, Policy, RangeSet, Region, RegionLocator, Tally, Timestamp,
    WalkOptions,
};

/// Long enough for a region to elect a new leader.
const PAUSE_BETWEEN_PASSES: Duration = Duration::from_secs(10);

/// Walks ranges concurrently, region by region. It spawns no task, so dropping
/// the future of [`sweep`](Self::sweep) stops all of it.
#[derive(Clone)]
pub struct Sweeper {
    resolver: Arc<dyn LockResolver>,
    locator: Arc<dyn RegionLocator>,
    options: SweepOptions,
}

/// Limits on a sweep.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SweepOptions {
    /// The sweep runs enough walks to keep this many requests in flight on each store: 16 by
    /// default. The resolver's client enforces a limit of its own, so raise the two together.
    pub store_concurrency: NonZeroU32,
    /// How many more times a range is walked after a transient failure: 2 by default.
    pub retries: u32,
    /// Limits on each walk.
    pub walk: WalkOptions,
    /// Counts the work as it is done. Keep a clone to watch it.
    pub progress: Progress,
}

impl Default for SweepOptions {
    fn default() -> Self {
        Self {
            store_concurrency: const { NonZeroU32::new(16).unwrap() },
            retries: 2,
            walk: WalkOptions::default(),
            progress: Progress::default(),
        }
    }
}

impl Sweeper {
    /// Prepares to sweep.
    pub fn new(
        resolver: Arc<dyn LockResolver>,
        locator: Arc<dyn RegionLocator>,
        options: SweepOptions,
    ) -> Self {
        Self { resolver, locator, options }
    }

    /// Walks all of `ranges`. A range that fails does not stop the others.
    pub async fn sweep(&self, ranges: impl Into<RangeSet>, policy: Policy) -> Sweep {
        let unfinished: RangeSet = ranges.into();
        let is_whole = unfinished.iter().eq([&KeyRange::all()]);
        let mut sweep =
            Sweep { tally: Tally::default(), unfinished, failures: Vec::new(), swept: None };
        self.options.progress.reset();
        let mut next = pass::run(self, policy, &mut sweep).await;
        for _ in 0..self.options.retries {
            if next != pass::Next::Retry {
                break;
            }
            tokio::time::sleep(PAUSE_BETWEEN_PASSES).await;
            next = pass::run(self, policy, &mut sweep).await;
        }
        sweep.swept = match policy {
            Policy::Force(safe_point) if is_whole && sweep.is_complete() => {
                Some(Swept(safe_point.timestamp()))
            }
            _ => None,
        };
        sweep
    }
}

/// What a sweep achieved.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[must_use = "a sweep may be incomplete"]
#[non_exhaustive]
pub struct Sweep {
    /// The work done, in failed ranges too.
    pub tally: Tally,
    /// The keys whose locks may not have been dealt with.
    pub unfinished: RangeSet,
    /// Why, for the first few of them. There is at least one if any key is unfinished.
    pub failures: Vec<FailedRange>,
    #[cfg_attr(feature = "serde", serde(skip))]
    swept: Option<Swept>,
}

impl Sweep {
    /// Tells whether the finished walks cover the input.
    pub fn is_complete(&self) -> bool {
        self.unfinished.is_empty()
    }

    /// Returns the proof that GC needs, if this was a complete forced sweep of the whole key space.
    pub fn swept(&self) -> Option<Swept> {
        self.swept
    }
}

/// Proof that no lock below a safe point is left anywhere. Only a [`Sweeper`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swept(Timestamp);

impl Swept {
    /// Returns the safe point.
    pub fn safe_point(self) -> Timestamp {
        self.0
    }

    /// Makes the proof without the sweep, to test an implementation of
    /// [`SafePoints`](crate::SafePoints). On a real cluster this loses data.
    #[cfg(feature = "mock")]
    pub fn assumed(safe_point: Timestamp) -> Self {
        Self(safe_point)
    }
}

/// A range whose walk, or whose listing, failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FailedRange {
    /// The keys concerned.
    pub range: KeyRange,
    /// The region that PD listed there, if the sweep got that far.
    pub region: Option<Region>,
    /// The cause.
    pub error: Error,
}

impl FailedRange {
    /// Returns the cause, with the place added.
    pub fn to_error(&self) -> Error {
        self.error.clone().context(match &self.region {
            Some(region) => format!("cannot sweep {} in region {}", self.range, region.id),
            None => format!("cannot list the regions of {}", self.range),
        })
    }
}

/// Live counts of the current sweep. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    regions: AtomicU64,
    locks: AtomicU64,
}

impl Progress {
    /// Returns the number of regions scanned so far.
    pub fn regions(&self) -> u64 {
        self.0.regions.load(Ordering::Relaxed)
    }

    /// Returns the number of locks met so far.
    pub fn locks(&self) -> u64 {
        self.0.locks.load(Ordering::Relaxed)
    }

    fn reset(&self) {
        self.show(&Tally::default());
    }

    fn show(&self, tally: &Tally) {
        self.0.regions.store(tally.regions(), Ordering::Relaxed);
        self.0.locks.store(tally.locks(), Ordering::Relaxed);
    }
}
