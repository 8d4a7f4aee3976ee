//! What was read from the cluster, before any judgement.
//!
//! A part that could not be read is `None`, and [`Facts::unread`] says why.

use std::collections::BTreeMap;
use std::time::Duration;

use gcutil::{
    GcState, Hold, Neighbours, RangeSet, RegionId, RoundRecord, Store, StoreId, Timestamp,
    moved_by_rival,
};
use locktide_client::Process;

use super::cause::PinningTxn;
use crate::backup::StoredTask;

/// Four of TiKV's default flush periods, and where the usual alert on a backup's lag fires.
pub const STALL_LAG: Duration = Duration::from_secs(10 * 60);
/// JuiceFS collects about hourly, so a GC runner that has done nothing for this long is off.
pub const RUNNER_MEMORY: Duration = Duration::from_secs(2 * 60 * 60);

#[derive(Debug, Default)]
pub struct Facts {
    /// PD's time, taken after the safe points and checkpoints were read.
    pub now: Timestamp,
    /// The retention that the user named.
    pub given_retention: Option<Duration>,
    pub state: Option<GcState>,
    /// Newest first.
    pub rounds: Option<Vec<RoundRecord>>,
    pub neighbours: Option<Neighbours>,
    /// The id and the address of the TiDB server that has the oldest transaction.
    pub tidb_server: Option<(String, Option<String>)>,
    pub processes: Option<Vec<Process>>,
    pub gc_leader: Leader,
    pub advancer: Leader,
    /// The stores that the advancer says it cannot reach.
    pub cut_off: Vec<StoreId>,
    pub stores: Vec<ProbedStore>,
    /// A region that has no quorum without the stores that did not answer, and those of its own.
    pub no_quorum: Option<(RegionId, Vec<StoreId>)>,
    pub resolved_ts: Option<ResolvedTs>,
    /// The transactions that pin a resolved timestamp. One may come once for each store.
    pub pinning: Vec<PinningTxn>,
    /// Newest first. The stores serve only the newest.
    pub backups: Option<Vec<StoredTask>>,
    /// Taken only of the newest task, if it runs and lags.
    pub survey: Option<Survey>,
    pub unread: Vec<Unread>,
}

/// Who leads an election.
#[derive(Debug, Default, PartialEq, Eq)]
pub enum Leader {
    Known(String),
    #[default]
    Vacant,
    Unread,
}

#[derive(Debug)]
pub struct ProbedStore {
    pub store: Store,
    /// Why it did not answer us.
    pub failure: Option<String>,
}

/// What the stores' resolved timestamps show.
#[derive(Debug, Default)]
pub struct ResolvedTs {
    pub lowest: Option<Timestamp>,
    pub is_off: bool,
    /// The regions that have stopped and why, the one that trails most first.
    pub pins: Vec<(RegionId, Timestamp, janitor::Cause)>,
    /// Why a store that trails could not be searched.
    pub failure: Option<String>,
}

/// What the stores say about the regions of a task.
#[derive(Debug, Default)]
pub struct Survey {
    pub stores: BTreeMap<StoreId, StoreSurvey>,
    /// The first region that has no leader.
    pub leaderless: Option<RegionId>,
    /// Whether PD listed all of the task's regions.
    pub is_complete: bool,
}

/// What one store says about the regions that it leads.
#[derive(Debug, Default)]
pub struct StoreSurvey {
    /// Why it gave no answer.
    pub failure: Option<String>,
    /// Whether it has log backup switched off.
    pub is_switched_off: bool,
    /// The first region for which it has no checkpoint.
    pub unreported: Option<RegionId>,
    /// The latest checkpoint of any of its regions. It has flushed since then.
    pub newest: Option<Timestamp>,
    /// The region that trails most, if it trails by [`STALL_LAG`].
    pub slowest: Option<(RegionId, Timestamp)>,
    /// The trailing regions whose locks were asked for.
    pub scanned: RangeSet,
    /// The transactions that pin its trailing regions, if those were scanned.
    pub pins: Option<Vec<PinningTxn>>,
    /// Whether some of its trailing regions, or of their locks, were left out.
    pub is_sampled: bool,
}

/// Something that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Unread {
    /// What it is, in words.
    pub what: String,
    /// Why it could not be read.
    pub error: String,
}

impl Facts {
    /// Returns the retention that GC is held to, if one is known.
    pub fn retention(&self) -> Option<Duration> {
        self.given_retention.or(self.current_rounds().first().map(|round| round.retention))
    }

    /// Returns the recorded rounds, unless TiDB or an application has taken GC over since.
    pub fn current_rounds(&self) -> &[RoundRecord] {
        let rounds = self.rounds.as_deref().unwrap_or_default();
        let safe_point = self.state.as_ref().map(|state| state.gc_safe_point).unwrap_or_default();
        let is_taken_over = !self.has_locktide_gc() && moved_by_rival(rounds, safe_point);
        if self.has_live_tidb() || is_taken_over { &[] } else { rounds }
    }

    /// Tells whether a daemon leads GC, or a round has run lately.
    pub fn has_locktide_gc(&self) -> bool {
        let last_round = self.rounds.iter().flatten().next();
        self.gc_leader.name().is_some()
            || last_round.is_some_and(|round| self.age(round.started_at) < RUNNER_MEMORY)
    }

    pub fn has_live_tidb(&self) -> bool {
        self.neighbours.as_ref().is_some_and(|found| !found.live_tidb.is_empty())
    }

    /// Returns the live holds, earliest first.
    pub fn holds(&self) -> &[Hold] {
        self.state.as_ref().map_or(&[], |state| &state.holds)
    }

    pub fn backups(&self) -> &[StoredTask] {
        self.backups.as_deref().unwrap_or_default()
    }

    pub fn age(&self, of: Timestamp) -> Duration {
        self.now.duration_since(of)
    }
}

impl Leader {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Known(name) => Some(name),
            Self::Vacant | Self::Unread => None,
        }
    }
}

impl StoredTask {
    pub(super) fn lags_at(&self, now: Timestamp) -> bool {
        self.checkpoint.is_some_and(|checkpoint| now.duration_since(checkpoint) >= STALL_LAG)
    }
}
