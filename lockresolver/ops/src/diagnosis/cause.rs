//! The links that findings are made of. Their names and fields are the `kind`s of the JSON.

#![allow(missing_docs, reason = "the names of the fields say what a line of their own would")]

use std::time::Duration;

#[cfg(feature = "serde")]
use gcutil::seconds;
use gcutil::{Key, RegionId, StoreId, Timestamp};

/// Causes from the symptom down to the root. It is never empty.
pub(super) type Chain = Vec<Cause>;

/// One link of a [`Finding`](super::Finding). It displays as one line.
///
/// An `expires_in` of `None` means never.
#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize),
    serde(tag = "kind", rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Cause {
    /// A hold is in the way.
    #[non_exhaustive]
    Hold {
        hold: String,
        at: Timestamp,
        owner: Option<HoldOwner>,
        #[cfg_attr(feature = "serde", serde(rename = "expires_in_seconds", with = "seconds"))]
        expires_in: Option<Duration>,
    },
    /// A log-backup hold is in the way, and its task is gone or has moved on.
    #[non_exhaustive]
    LeftoverHold {
        hold: String,
        at: Timestamp,
        task: Option<String>,
        #[cfg_attr(feature = "serde", serde(rename = "expires_in_seconds", with = "seconds"))]
        expires_in: Option<Duration>,
    },
    /// A backup lags, and its hold protects what it has yet to copy.
    #[non_exhaustive]
    BackupHold {
        hold: String,
        task: String,
        #[cfg_attr(feature = "serde", serde(rename = "lag_seconds", with = "seconds"))]
        lag: Duration,
        #[cfg_attr(feature = "serde", serde(rename = "expires_in_seconds", with = "seconds"))]
        expires_in: Option<Duration>,
    },
    /// A TiDB server has a transaction open.
    #[non_exhaustive]
    TidbTransaction {
        start_ts: Timestamp,
        #[cfg_attr(feature = "serde", serde(rename = "age_seconds", with = "seconds"))]
        age: Duration,
        /// The id under which the server reports it.
        server: Option<String>,
        /// Where that server takes SQL.
        address: Option<String>,
    },
    /// The safe point is old, and no retention is known to judge it by.
    #[non_exhaustive]
    RetentionUnknown {
        #[cfg_attr(feature = "serde", serde(rename = "age_seconds", with = "seconds"))]
        age: Duration,
    },
    /// The safe point is younger than the retention.
    #[non_exhaustive]
    RetentionNotReached {
        #[cfg_attr(feature = "serde", serde(rename = "retention_seconds", with = "seconds"))]
        retention: Duration,
        resumes_at: Timestamp,
        #[cfg_attr(feature = "serde", serde(rename = "resumes_in_seconds", with = "seconds"))]
        resumes_in: Duration,
    },
    /// The retention that was given is not that of the last round.
    #[non_exhaustive]
    RetentionMismatch {
        #[cfg_attr(feature = "serde", serde(rename = "given_seconds", with = "seconds"))]
        given: Duration,
        #[cfg_attr(feature = "serde", serde(rename = "recorded_seconds", with = "seconds"))]
        recorded: Duration,
    },
    /// The daemons give one setting of a job different values.
    #[non_exhaustive]
    SettingsDiffer { job: String, setting: String, values: Vec<DaemonSetting> },
    /// No daemon leads GC, and no TiDB is up.
    #[non_exhaustive]
    NoRunner { last_round: Option<Timestamp> },
    /// A daemon leads GC, but has no round under way.
    #[non_exhaustive]
    RunnerIdle { runner: String, last_round: Option<Timestamp> },
    /// A round is under way.
    #[non_exhaustive]
    RoundRunning {
        runner: String,
        #[cfg_attr(feature = "serde", serde(rename = "age_seconds", with = "seconds"))]
        age: Duration,
    },
    /// The last round was stopped, or its runner died.
    #[non_exhaustive]
    RoundInterrupted { runner: String, started_at: Timestamp, crashed: bool },
    /// GC's leader has stopped renewing its lease, and a standby will take over.
    #[non_exhaustive]
    LeaderSilent { runner: String },
    /// A safe point was claimed and not collected, or the last round fell short.
    #[non_exhaustive]
    RoundsUnfinished { claimed: Option<Timestamp>, safe_point: Option<Timestamp> },
    /// A round failed.
    #[non_exhaustive]
    RoundFailed { runner: String, started_at: Timestamp, error: String },
    /// TiDB is up, and has claimed nothing newer.
    TidbIdle,
    /// TiDB has run here and is down, so GC is refused.
    TidbStopped,
    /// A keyspace keeps its own safe point, so GC is refused.
    #[non_exhaustive]
    KeyspaceGc { keyspace: String },
    /// A store cannot verify a primary key, so GC is refused.
    #[non_exhaustive]
    StoreTooOld { description: String },
    /// Neither locktide nor TiDB moved the safe point.
    #[non_exhaustive]
    OtherRunner {
        /// Where the other runner put it.
        safe_point: Timestamp,
        /// Whether nothing else collects.
        alone: bool,
        /// It did so after this, if a round had looked before.
        moved_after: Option<Timestamp>,
        /// It had done so by this.
        moved_by: Timestamp,
        /// The most history that it can be keeping.
        #[cfg_attr(feature = "serde", serde(rename = "retention_seconds", with = "seconds"))]
        retention: Duration,
        /// When this is no longer reported, if a round has seen the move and none follows.
        reported_until: Option<Timestamp>,
    },
    /// The `gc-worker` of tikv/migration runs.
    MigrationWorker,
    /// GC has passed a live hold.
    #[non_exhaustive]
    HoldPassed { hold: String, at: Timestamp },
    /// The safe point is ahead of PD's clock.
    #[non_exhaustive]
    SafePointInFuture {
        #[cfg_attr(feature = "serde", serde(rename = "ahead_seconds", with = "seconds"))]
        ahead: Duration,
    },
    /// The task's description or checkpoint cannot be used.
    #[non_exhaustive]
    TaskInvalid { task: String, reason: String },
    /// A newer task exists, and only that one is advanced.
    #[non_exhaustive]
    TaskSuperseded { task: String, by: String },
    /// GC has reached the checkpoint.
    #[non_exhaustive]
    CheckpointCollected { task: String, checkpoint: Timestamp, safe_point: Timestamp },
    /// An operator paused the task.
    #[non_exhaustive]
    TaskPaused { task: String, host: Option<String>, message: Option<String> },
    /// A store's error or the lag limit paused the task.
    #[non_exhaustive]
    TaskFailed { task: String, store: Option<StoreId>, error: Option<String> },
    /// The last hold on the checkpoint will expire, since nobody renews it.
    #[non_exhaustive]
    ProtectionLapses {
        hold: String,
        lapses_at: Timestamp,
        #[cfg_attr(feature = "serde", serde(rename = "expires_in_seconds", with = "seconds"))]
        expires_in: Duration,
    },
    /// The backup has no hold on its checkpoint.
    #[non_exhaustive]
    Unprotected { checkpoint: Timestamp },
    /// No advancer leads.
    NoAdvancer,
    /// The advancer cannot reach a store that answers from here.
    #[non_exhaustive]
    AdvancerCutOff { advancer: String, store: StoreId },
    /// Every store has flushed further than the stored checkpoint.
    #[non_exhaustive]
    AdvancerIdle { advancer: String },
    /// A transaction that is not known to be alive pins a region.
    OrphanTransaction(PinningTxn),
    /// A transaction that is within its TTL pins a region.
    LiveTransaction(PinningTxn),
    /// Younger transactions pin regions too.
    #[non_exhaustive]
    MoreTransactions { count: u64 },
    /// A region trails, though its store flushes and no lock pins it.
    #[non_exhaustive]
    RegionTrailing {
        region: RegionId,
        store: StoreId,
        #[cfg_attr(feature = "serde", serde(rename = "lag_seconds", with = "seconds"))]
        lag: Duration,
    },
    /// A store has no checkpoint for one of its regions.
    #[non_exhaustive]
    RegionUnreported { region: RegionId, store: StoreId },
    /// A region has no leader.
    #[non_exhaustive]
    RegionLeaderless { region: RegionId },
    /// Half or more of a region's replicas are on stores that do not answer.
    #[non_exhaustive]
    NoQuorum { region: RegionId, stores: Vec<StoreId> },
    /// A region's resolved timestamp has stopped, and no lock is there.
    #[non_exhaustive]
    ResolvedTsStuck {
        region: RegionId,
        #[cfg_attr(feature = "serde", serde(rename = "lag_seconds", with = "seconds"))]
        lag: Duration,
        /// So it does after a range deletion has erased one. Otherwise one may just have gone.
        leader_counts_lock: bool,
    },
    /// A follower's resolved timestamp trails its leader's.
    #[non_exhaustive]
    ReplicaBehind {
        region: RegionId,
        store: StoreId,
        #[cfg_attr(feature = "serde", serde(rename = "lag_seconds", with = "seconds"))]
        lag: Duration,
    },
    /// The resolved timestamp trails, and the search for the reason failed.
    #[non_exhaustive]
    ResolvedTsTrailing {
        region: Option<RegionId>,
        #[cfg_attr(feature = "serde", serde(rename = "lag_seconds", with = "seconds"))]
        lag: Duration,
        error: String,
    },
    /// A store does not answer, and PD has not heard from it for a minute.
    #[non_exhaustive]
    StoreDown {
        store: StoreId,
        address: String,
        #[cfg_attr(feature = "serde", serde(rename = "silent_for_seconds", with = "seconds"))]
        silent_for: Duration,
    },
    /// A store does not answer from here, though PD heard from it lately.
    #[non_exhaustive]
    StoreUnreachable { store: StoreId, error: String },
    /// All of a store's regions trail, and no lock explains that.
    #[non_exhaustive]
    StoreNotFlushing {
        store: StoreId,
        #[cfg_attr(feature = "serde", serde(rename = "lag_seconds", with = "seconds"))]
        lag: Duration,
    },
    /// A store has log backup switched off.
    #[non_exhaustive]
    StoreBackupOff { store: StoreId },
    /// A store has a checkpoint for none of its regions.
    #[non_exhaustive]
    StoreNotServing { store: StoreId },
}

/// The value that one daemon gives a setting.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct DaemonSetting {
    pub daemon: String,
    pub value: String,
}

/// A program that is known by the names that it gives its holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum HoldOwner {
    LogBackup,
    Br,
    Ticdc,
    Dumpling,
    Lightning,
    Locktide,
}

/// A transaction whose locks keep a region's checkpoint or resolved timestamp back.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PinningTxn {
    pub region: RegionId,
    pub store: StoreId,
    pub start_ts: Timestamp,
    #[cfg_attr(feature = "serde", serde(rename = "age_seconds", with = "seconds"))]
    pub age: Duration,
    pub primary: Key,
    pub state: PrimaryState,
    /// Whether its locks are known to have outlived their TTL.
    pub expired: bool,
    /// Counted in the regions that were scanned.
    pub locks: u64,
    /// Whether trailing regions went unscanned, and may hold more of its locks.
    pub sampled: bool,
}

/// What the primary key says of the transaction behind a [`PinningTxn`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum PrimaryState {
    Alive,
    Expired,
    Committed,
    RolledBack,
    Unknown,
}
