//! The links that findings are made of. Their names and fields are the `kind`s of the JSON.

use serde::Serialize;

use crate::output::{Age, Date, ShownKey, Tso};

/// Causes from the symptom down to the root, which decides the fix. It is never empty.
pub type Chain = Vec<Cause>;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Cause {
    // What keeps the safe point from being granted.
    Hold {
        hold: String,
        at: Date,
        owner: Option<Program>,
        #[serde(rename = "expires_in_seconds")]
        expires_in: Option<Age>,
    },
    LeftoverHold {
        hold: String,
        at: Date,
        task: Option<String>,
        #[serde(rename = "expires_in_seconds")]
        expires_in: Option<Age>,
    },
    BackupHold {
        hold: String,
        task: String,
        #[serde(rename = "lag_seconds")]
        lag: Age,
        #[serde(rename = "expires_in_seconds")]
        expires_in: Option<Age>,
    },
    TidbTransaction {
        start_ts: Tso,
        #[serde(rename = "age_seconds")]
        age: Age,
    },
    RetentionNotReached {
        #[serde(rename = "retention_seconds")]
        retention: Age,
        resumes_at: Date,
        #[serde(rename = "resumes_in_seconds")]
        resumes_in: Age,
    },
    RetentionMismatch {
        #[serde(rename = "given_seconds")]
        given: Age,
        #[serde(rename = "recorded_seconds")]
        recorded: Age,
    },

    // What keeps rounds from running, or from finishing.
    NoRunner {
        last_round: Option<Date>,
    },
    RunnerIdle {
        runner: String,
        last_round: Option<Date>,
    },
    RoundRunning {
        runner: String,
        #[serde(rename = "age_seconds")]
        age: Age,
    },
    RoundsUnfinished {
        claimed: Option<Date>,
        safe_point: Option<Date>,
    },
    RoundFailed {
        runner: String,
        started_at: Date,
        error: String,
    },
    TidbIdle,
    TidbStopped,
    KeyspaceGc {
        keyspace: String,
    },

    // Who else moves the safe point.
    OtherRunner {
        safe_point: Date,
    },
    MigrationWorker,
    HoldPassed {
        hold: String,
        at: Date,
    },
    SafePointInFuture {
        #[serde(rename = "ahead_seconds")]
        ahead: Age,
    },

    // What is wrong with a backup task.
    TaskInvalid {
        task: String,
        reason: String,
    },
    TaskSuperseded {
        task: String,
        by: String,
    },
    CheckpointCollected {
        task: String,
        checkpoint: Date,
        safe_point: Date,
    },
    TaskPaused {
        task: String,
        host: Option<String>,
        message: Option<String>,
    },
    TaskFailed {
        task: String,
        store: Option<u64>,
        error: Option<String>,
    },
    ProtectionLapses {
        hold: String,
        lapses_at: Date,
        #[serde(rename = "expires_in_seconds")]
        expires_in: Age,
    },
    Unprotected {
        checkpoint: Date,
    },
    NoAdvancer,
    AdvancerCutOff {
        advancer: String,
        store: u64,
    },
    AdvancerIdle {
        advancer: String,
    },

    // What keeps a region's checkpoint from moving.
    OrphanTransaction(Pin),
    LiveTransaction(Pin),
    MoreTransactions {
        count: u64,
    },
    RegionTrailing {
        region: u64,
        store: u64,
        #[serde(rename = "lag_seconds")]
        lag: Age,
    },
    RegionUnreported {
        region: u64,
        store: u64,
    },
    RegionLeaderless {
        region: u64,
    },
    StoreDown {
        store: u64,
        address: String,
        #[serde(rename = "silent_for_seconds")]
        silent_for: Age,
    },
    StoreUnreachable {
        store: u64,
        error: String,
    },
    StoreNotFlushing {
        store: u64,
        #[serde(rename = "lag_seconds")]
        lag: Age,
    },
    StoreBackupOff {
        store: u64,
    },
    StoreNotServing {
        store: u64,
    },
}

/// A program that is known by the names that it gives its holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    LogBackup,
    Br,
    Ticdc,
    Dumpling,
    Lightning,
    Locktide,
}

/// A transaction whose locks keep a region's checkpoint back.
#[derive(Clone, Debug, Serialize)]
pub struct Pin {
    pub region: u64,
    pub store: u64,
    pub start_ts: Tso,
    #[serde(rename = "age_seconds")]
    pub age: Age,
    pub primary: ShownKey,
    pub state: PinState,
    /// Whether its locks are known to have outlived their TTL.
    pub expired: bool,
    /// Counted in the regions that were scanned.
    pub locks: u64,
    /// Whether trailing regions went unscanned, and may hold more of its locks.
    pub sampled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PinState {
    Alive,
    Expired,
    Committed,
    RolledBack,
    Unknown,
}
