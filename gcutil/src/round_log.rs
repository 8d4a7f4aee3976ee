//! The cluster's memory of its last GC rounds.

use std::time::Duration;

use async_trait::async_trait;

use crate::{Result, Timestamp};

/// Keeps the last rounds where any machine can read them.
///
/// The log serves diagnosis. No round's safety rests on it.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait RoundLog: Send + Sync {
    /// Stores `round`, replacing the record that has the same `started_at`.
    async fn record(&self, round: &RoundRecord) -> Result<()>;

    /// Returns the rounds that are kept, newest first.
    async fn recent(&self) -> Result<Vec<RoundRecord>>;
}

/// One GC round, recorded when it starts and again as it goes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RoundRecord {
    /// When it started. PD issues each timestamp once, so this identifies the round.
    pub started_at: Timestamp,
    /// How long it took, once it has ended.
    #[cfg_attr(feature = "serde", serde(rename = "took_seconds", with = "crate::seconds"))]
    pub took: Option<Duration>,
    /// The name that its runner goes by.
    pub runner: String,
    /// How much history its runner keeps.
    #[cfg_attr(feature = "serde", serde(rename = "retention_seconds", with = "crate::seconds"))]
    pub retention: Duration,
    /// How it ended.
    pub outcome: RoundOutcome,
    /// The GC safe point that it found.
    pub safe_point_before: Timestamp,
    /// The safe point that PD granted it, once claimed.
    pub granted: Option<Timestamp>,
    /// What kept the grant below the target, in words.
    pub limited_by: Option<String>,
    /// Regions scanned.
    pub regions: u64,
    /// Locks met.
    pub locks: u64,
    /// Transactions committed.
    pub committed: u64,
    /// Transactions rolled back.
    pub rolled_back: u64,
    /// Why it failed, in words.
    pub error: Option<String>,
    /// What its runner is, which says where to look for a sign of life.
    pub runner_kind: RunnerKind,
    /// Whether it failed only in that its runner was told to stop, or lost the lead.
    pub is_stopped: bool,
}

/// What ran a round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum RunnerKind {
    /// It does not say, so a round that runs cannot be told from one that crashed.
    #[default]
    Unknown,
    /// The leader of GC's election, which is meant to go on running rounds.
    Daemon,
    /// A process that runs one round, and is listed in etcd under its name meanwhile.
    Command,
}

/// How a GC round ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum RoundOutcome {
    /// It has not: it is still running, or its runner died.
    Unfinished,
    /// The GC safe point reached the grant.
    Advanced,
    /// A blocker sits at or below the GC safe point, so there was nothing to do.
    Blocked,
    /// The GC safe point is already later than the retention allows, so there was nothing to do.
    Waiting,
    /// It stopped on an error.
    Failed,
}

impl RoundRecord {
    /// Describes a round that has just started.
    pub fn new(
        started_at: Timestamp,
        runner: impl Into<String>,
        retention: Duration,
        safe_point_before: Timestamp,
    ) -> Self {
        Self {
            started_at,
            took: None,
            runner: runner.into(),
            retention,
            outcome: RoundOutcome::Unfinished,
            safe_point_before,
            granted: None,
            limited_by: None,
            regions: 0,
            locks: 0,
            committed: 0,
            rolled_back: 0,
            error: None,
            runner_kind: RunnerKind::Unknown,
            is_stopped: false,
        }
    }
}

/// Tells whether `gc_safe_point` is a value that none of `rounds` found or was granted.
///
/// Then some other program moves it. With no rounds to go by, there is no telling.
pub fn moved_by_rival(rounds: &[RoundRecord], gc_safe_point: Timestamp) -> bool {
    let explains = |round: &RoundRecord| {
        round.safe_point_before >= gc_safe_point || round.granted == Some(gc_safe_point)
    };
    !rounds.is_empty() && !rounds.iter().any(explains)
}
