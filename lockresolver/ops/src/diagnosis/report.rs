//! What a diagnosis says.

use std::time::Duration;

use gcutil::{GcState, RegionId, RoundRecord, StoreId, Timestamp};
use locktide_client::Process;

use super::cause::{Cause, PinningTxn};
use super::facts::Unread;

/// What state GC and log backup are in, and why.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Diagnosis {
    /// The verdict on the whole cluster.
    pub verdict: Health,
    /// PD's time.
    pub now: Timestamp,
    /// How GC is doing.
    pub gc: GcStatus,
    /// How each backup task is doing, newest first. `None` if the tasks could not be read.
    pub backups: Option<Vec<BackupStatus>>,
    /// The advancer that leads.
    pub advancer: Option<String>,
    /// How far locks hold the resolved timestamp back, if that could be read.
    pub locks: Option<LockStatus>,
    /// The locktide processes that look after the cluster.
    pub daemons: Vec<Process>,
    /// The TiKV stores.
    pub stores: Vec<StoreStatus>,
    /// What deserves a look, though it stops nothing yet.
    pub warnings: Vec<Finding>,
    /// The parts of the cluster that could not be read.
    pub unread: Vec<Unread>,
}

/// How GC is doing.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct GcStatus {
    /// The verdict.
    pub verdict: GcVerdict,
    /// The safe points and the holds, if they could be read.
    pub state: Option<GcState>,
    /// The retention that GC was judged by, if one is known.
    #[cfg_attr(feature = "serde", serde(rename = "retention_seconds", with = "gcutil::seconds"))]
    pub retention: Option<Duration>,
    /// The locktide daemon that leads GC.
    pub leader: Option<String>,
    /// Whether a TiDB server is up, and so runs GC.
    pub has_tidb: bool,
    /// The recorded rounds, newest first.
    pub rounds: Vec<RoundStatus>,
    /// The reasons, in the order in which to act on them.
    pub findings: Vec<Finding>,
}

/// A recorded GC round.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RoundStatus {
    /// What its runner wrote.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub record: RoundRecord,
    /// What has become of it.
    pub state: RoundState,
}

/// What has become of a GC round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum RoundState {
    /// It came to its own end, good or bad.
    Ended,
    /// Its runner is alive.
    Running,
    /// Its runner was told to stop, or lost the lead.
    Stopped,
    /// Its runner is gone.
    Crashed,
    /// It has not ended, and its runner gives no sign either way.
    Unknown,
}

/// How far locks hold the resolved timestamp back.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LockStatus {
    /// How far the lowest resolved timestamp trails. Up to 40 s is healthy.
    #[cfg_attr(
        feature = "serde",
        serde(rename = "resolved_ts_lag_seconds", with = "gcutil::seconds")
    )]
    pub resolved_ts_lag: Option<Duration>,
    /// Whether the stores keep no resolved timestamps.
    pub resolved_ts_off: bool,
    /// The region that trails most, if one is pinned.
    pub region: Option<RegionId>,
    /// The oldest transaction that pins a region.
    pub oldest: Option<PinningTxn>,
}

/// How one backup task is doing.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct BackupStatus {
    /// Its name.
    pub task: String,
    /// The verdict.
    pub verdict: BackupVerdict,
    /// Its checkpoint, if that could be read.
    pub checkpoint: Option<Timestamp>,
    /// The reasons, in the order in which to act on them.
    pub findings: Vec<Finding>,
}

/// A TiKV store.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct StoreStatus {
    /// PD's number for it.
    pub id: StoreId,
    /// Its gRPC address.
    pub address: String,
    /// Its release.
    pub version: String,
    /// [`Cause::StoreDown`] or [`Cause::StoreUnreachable`], unless it answered.
    pub fault: Option<Cause>,
}

/// One reason for a verdict.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Finding {
    /// From the symptom down to the root, which is the one to act on. It is never empty.
    pub causes: Vec<Cause>,
}

/// The verdict on the whole cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Health {
    /// GC and every backup are moving.
    Healthy,
    /// GC or a backup needs attention.
    Unhealthy,
    /// Nothing is known to be wrong, but something could not be read.
    Unknown,
}

/// The verdict on GC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum GcVerdict {
    /// The safe point is recent.
    Healthy,
    /// The safe point is younger than the retention.
    Waiting,
    /// Something that is neither locktide nor TiDB collects, alone.
    OtherRunner,
    /// There is no safe point.
    NeverRan,
    /// The safe point is overdue, or cannot move: its daemon is gone, or a region has no quorum.
    Blocked,
    /// Another runner collects beside locktide or TiDB, has done harm, or is unsafe.
    Contested,
    /// What would tell could not be read.
    Unknown,
}

/// The verdict on a backup task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum BackupVerdict {
    /// The checkpoint is under 10 minutes old, and held.
    Healthy,
    /// The backup has no hold on its checkpoint.
    Unprotected,
    /// The checkpoint is 10 minutes old, or a newer task has replaced this one.
    Stalled,
    /// No advancer leads.
    Ownerless,
    /// An operator paused it.
    Paused,
    /// An error paused it, or it is invalid.
    Failed,
    /// GC has reached the checkpoint.
    Broken,
    /// What would tell could not be read.
    Unknown,
}
