//! The two safe points, and who else has a say in them.
//!
//! Transactions that started below the *transaction safe point* lose their
//! guarantees. Versions that only snapshots below the *GC safe point* need may
//! be dropped. The first moves ahead, the locks below it are settled, and only
//! then does the second follow:
//!
//! ```text
//! ---- GC safe point ------- txn safe point ------- now - retention ------- now
//!      dropped before here   forced before here     unless a hold is earlier
//! ```

use std::fmt;

use async_trait::async_trait;

use crate::{Hold, Result, Swept, Timestamp};

/// Reads and moves PD's safe points, whichever generation of its API it speaks.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait SafePoints: Send + Sync {
    /// Reads the safe points and the holds, and changes nothing.
    async fn state(&self) -> Result<GcState>;

    /// Looks for others who collect this cluster's garbage, and changes nothing.
    ///
    /// Failing to look is an error, never an empty answer.
    async fn neighbours(&self) -> Result<Neighbours>;

    /// Claims as much of `target` as the holds allow, and publishes it to readers.
    ///
    /// The grant is never above `target`, even where an earlier one was. The
    /// published value never falls.
    async fn advance_txn_safe_point(&self, target: Timestamp) -> Result<Grant>;

    /// Lets TiKV drop versions below the swept safe point. This cannot be undone.
    ///
    /// Returns the GC safe point that PD now has, which another runner may have put higher. It
    /// fails rather than pass a hold that PD has accepted since the claim.
    async fn advance_gc_safe_point(&self, swept: Swept) -> Result<Timestamp>;
}

/// PD's permission to end the transactions that started below a timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TxnSafePoint(Timestamp);

impl TxnSafePoint {
    /// Vouches that PD granted `timestamp`. This is for implementations of [`SafePoints`].
    pub fn granted(timestamp: Timestamp) -> Self {
        Self(timestamp)
    }

    /// Gives up the part of the permission above `limit`.
    #[must_use]
    pub fn at_most(self, limit: Timestamp) -> Self {
        Self(self.0.min(limit))
    }

    /// Returns the earliest start timestamp that is still valid.
    pub fn timestamp(self) -> Timestamp {
        self.0
    }
}

/// PD's answer to a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grant {
    /// How much of the target was granted.
    pub safe_point: TxnSafePoint,
    /// Why that is less than the target, if it is.
    pub blocker: Option<Blocker>,
}

impl Grant {
    /// Describes a grant.
    pub fn new(safe_point: TxnSafePoint, blocker: Option<Blocker>) -> Self {
        Self { safe_point, blocker }
    }
}

/// What keeps a safe point below its target.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blocker {
    /// The hold of this name.
    Hold(String),
    /// A transaction that a TiDB server has announced.
    TidbTransaction,
    /// Something else, in PD's words.
    Other(String),
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hold(id) => write!(f, "hold {id:?}"),
            Self::TidbTransaction => f.write_str("a TiDB transaction"),
            Self::Other(description) => description.escape_debug().fmt(f),
        }
    }
}

/// The generation of PD's safe point API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum PdApi {
    /// Service safe points, as in every release up to 8.5.
    Legacy,
    /// Transaction safe points and GC barriers.
    New,
}

impl fmt::Display for PdApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Legacy => "legacy",
            Self::New => "new",
        })
    }
}

/// Where garbage collection stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct GcState {
    /// The API that PD answered in.
    pub api: PdApi,
    /// The transaction safe point, as published to readers.
    pub txn_safe_point: Timestamp,
    /// The GC safe point.
    pub gc_safe_point: Timestamp,
    /// Legacy PD's `gc_worker` entry: the latest round's grant, or its target if TiDB ran it.
    pub claim: Option<Timestamp>,
    /// The live holds, earliest first. The claim is not among them.
    pub holds: Vec<Hold>,
    /// The earliest start timestamp that a TiDB server has announced.
    pub tidb_min_start_ts: Option<Timestamp>,
}

impl GcState {
    /// Describes a cluster on which nothing holds GC back.
    pub fn new(api: PdApi, txn_safe_point: Timestamp, gc_safe_point: Timestamp) -> Self {
        let holds = Vec::new();
        Self { api, txn_safe_point, gc_safe_point, claim: None, holds, tidb_min_start_ts: None }
    }

    /// Predicts, without claiming anything, how much of `target` PD would grant and why.
    pub fn limit(&self, target: Timestamp) -> (Timestamp, Option<Blocker>) {
        let holds = self.holds.iter().map(|hold| (hold.at, Blocker::Hold(hold.id.clone())));
        let tidb = self.tidb_min_start_ts.map(|start_ts| (start_ts, Blocker::TidbTransaction));
        match holds.chain(tidb).min_by_key(|(at, _)| *at) {
            Some((at, blocker)) if at < target => (at, Some(blocker)),
            _ => (target, None),
        }
    }
}

/// Signs that someone else decides what this cluster may forget.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Neighbours {
    /// The etcd keys of TiDB servers that are running.
    pub live_tidb: Vec<String>,
    /// The etcd keys that TiDB leaves behind when it stops.
    pub tidb_traces: Vec<String>,
    /// The keyspaces that keep a safe point of their own, and are enabled or can be again.
    pub self_collecting_keyspaces: Vec<String>,
    /// Whether the `gc-worker` of tikv/migration runs, which collects without resolving locks.
    pub has_migration_worker: bool,
    /// The stores that are too old for their locks to be settled safely, each with its release.
    pub outdated_stores: Vec<String>,
}
