//! What a tick found and did.

use std::time::Duration;

use gcutil::{StoreId, Timestamp};

use crate::{Problem, Slowest};

/// Bounds a list of samples when ticks stop while the background work goes on.
const MOST_SAMPLES: usize = 1 << 16;

/// The outcome of one tick.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Report {
    /// This process's part at the end of the tick.
    pub standing: Standing,
    /// The task that is followed. A standby follows none.
    pub task: Option<TaskReport>,
    /// What went wrong.
    pub problems: Vec<Problem>,
    /// The background work since the last report.
    pub activity: Activity,
    /// How long the tick took.
    #[cfg_attr(feature = "serde", serde(rename = "took_seconds", with = "gcutil::seconds"))]
    pub took: Duration,
}

impl Report {
    pub(crate) fn new(standing: Standing) -> Self {
        let activity = Activity::default();
        Self { standing, task: None, problems: Vec::new(), activity, took: Duration::ZERO }
    }
}

/// A process's part in advancing the checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Standing {
    /// It writes the checkpoint and keeps the hold.
    Owner,
    /// It waits for its turn, and does nothing else.
    Standby,
    /// It clears pinning locks, and leaves the checkpoint to the owner.
    Observer,
}

/// The state of a backup task.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct TaskReport {
    /// The task's name.
    pub name: String,
    /// Whether it is paused.
    pub is_paused: bool,
    /// The error that paused it, if one did and no operator.
    pub failure: Option<String>,
    /// The last checkpoint seen in etcd, or the task's start if etcd has none. Never a value that
    /// has yet to be stored.
    pub checkpoint: Option<Timestamp>,
    /// How far that trails PD's clock, if this tick could tell.
    #[cfg_attr(feature = "serde", serde(rename = "lag_seconds", with = "gcutil::seconds"))]
    pub lag: Option<Duration>,
    /// The range that holds the checkpoint back, while the task runs.
    pub slowest: Option<Slowest>,
}

/// Counts and samples of background work. Each report has only what is new.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Activity {
    /// The store and the number of regions of each subscription message.
    pub flush_messages: Vec<(StoreId, usize)>,
    /// The number of regions in each poll request.
    pub poll_batches: Vec<usize>,
    /// Polled regions that gave a checkpoint.
    pub polled: u64,
    /// Polled regions that the store did not lead at its last flush.
    pub not_leader: u64,
    /// Polled regions that have split or merged since the store's last flush.
    pub epoch_not_match: u64,
    /// The time of each pass that hands the stale ranges' regions to their stores.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub poll_passes: Vec<Duration>,
    /// The time of each request to PD for regions to poll.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub region_listings: Vec<Duration>,
    /// How many of those failed.
    pub failed_listings: u64,
    /// Scans of a range for locks that have ended.
    pub scans: u64,
    /// How many of those failed or ran out of time.
    pub failed_scans: u64,
    /// Transactions whose locks were committed, counted once in each range.
    pub committed: u64,
    /// Transactions whose locks were rolled back, counted once in each range.
    pub rolled_back: u64,
    /// Flushes that stores made on request, and published.
    pub flushes: u64,
}

pub(crate) fn sample<T>(samples: &mut Vec<T>, value: T) {
    if samples.len() < MOST_SAMPLES {
        samples.push(value);
    }
}
