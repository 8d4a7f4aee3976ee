//! Looking at locks without touching them.
//!
//! The calls that a resolver asks with all write: they roll back what has
//! expired, and write a rollback record for what is missing. So this module
//! learns the same facts from lock scans and reads alone. What it reports was
//! true when read, and is never acted on.

mod collector;
mod state;

use std::sync::Arc;

use futures::{StreamExt, stream};
use gcutil::{Error, Key, Lock, RegionId, Result, StoreId, Sweep, Timestamp};
use locktide_client::{Client, Outcome};

use self::collector::Collector;
use self::state::Reader;
use crate::Filter;

/// Bounds memory only. The client's per-store limit bounds the load.
const READS_IN_FLIGHT: usize = 128;

/// Lists locks by transaction, and changes nothing.
#[derive(Clone)]
pub struct Inspector {
    client: Client,
    limit: usize,
    key_limit: usize,
    wants: fn(&Lock) -> bool,
}

/// The transactions that hold locks.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Census {
    /// PD's time before the scan, against which TTLs were judged.
    pub now: Timestamp,
    /// Oldest first.
    pub transactions: Vec<Transaction>,
    /// Locks of the younger transactions that did not fit [`Inspector::limit`].
    pub omitted_locks: u64,
    /// The regions scanned, and the ranges that could not be.
    pub sweep: Sweep,
}

/// A transaction, as its locks and its primary show it.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Transaction {
    /// Identifies it.
    pub start_ts: Timestamp,
    /// The key that records its fate.
    pub primary: Key,
    /// How far it got, and by which protocol.
    pub kind: TxnKind,
    /// How many of the selected locks it holds.
    pub locks: u64,
    /// Whether any of them is a prewritten put or delete. No other lock pins a checkpoint.
    pub changes_values: bool,
    /// The first of their keys.
    pub first_key: Key,
    /// As many of their keys as [`Inspector::key_limit`] asks for, from the first.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Vec::is_empty"))]
    pub keys: Vec<Key>,
    /// The region of the first key.
    pub region: RegionId,
    /// The store that leads that region.
    pub store: Option<StoreId>,
    /// Whether it still runs.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub state: TxnState,
    /// How its prewritten locks would end if GC forced it now. `None` if it has
    /// only pessimistic locks, which are just released, or if its state is unknown.
    pub forced_outcome: Option<Outcome>,
}

/// What kind of locks a transaction holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum TxnKind {
    /// Only pessimistic ones. It has written nothing here, and pins no checkpoint.
    Pessimistic,
    /// Prewritten ones, decided by the primary.
    TwoPhase,
    /// Prewritten ones, decided by whether all are in place.
    AsyncCommit,
}

/// Whether a transaction still runs.
#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize),
    serde(tag = "state", rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum TxnState {
    /// It is within its TTL.
    #[non_exhaustive]
    Alive {
        /// When that runs out, unless a heartbeat extends it.
        expires_at: Timestamp,
    },
    /// It has outlived its TTL, and its primary records no outcome yet.
    Expired,
    /// Its primary committed at this timestamp, and these locks are left over.
    #[cfg_attr(feature = "serde", serde(serialize_with = "commit_ts"))]
    Committed(Timestamp),
    /// Its primary was rolled back, and these locks are left over.
    RolledBack,
    /// Its primary could not be read.
    #[cfg_attr(feature = "serde", serde(serialize_with = "error"))]
    Unknown(Error),
}

impl Inspector {
    /// A census of this many transactions takes about 50 MiB.
    pub const DEFAULT_LIMIT: usize = 100_000;

    /// Looks through `client`.
    pub fn new(client: Client) -> Self {
        Self { client, limit: Self::DEFAULT_LIMIT, key_limit: 0, wants: |_| true }
    }

    /// Lists only the oldest `transactions`, so that memory does not grow with the number of locks.
    #[must_use]
    pub fn limit(mut self, transactions: usize) -> Self {
        self.limit = transactions;
        self
    }

    /// Keeps the first `keys` locked keys of each transaction. By default none is kept.
    #[must_use]
    pub fn key_limit(mut self, keys: usize) -> Self {
        self.key_limit = keys;
        self
    }

    /// Lists only prewritten puts and deletes, the locks that pin a resolved timestamp.
    #[must_use]
    pub fn only_value_changes(mut self) -> Self {
        self.wants = Lock::changes_value;
        self
    }

    /// Scans the selected locks, and reads the state of each transaction that holds one.
    ///
    /// # Errors
    ///
    /// If PD gives no time, or the filter names a future one. Ranges and
    /// primaries that cannot be read are in the result.
    pub async fn census(&self, filter: &Filter) -> Result<Census> {
        let collector = Arc::new(Collector::new(self.clone()));
        let (now, sweep) = filter.walk(&self.client, collector.clone()).await?;
        let (transactions, omitted_locks) = collector.take();
        let reader = Reader::new(&self.client, now);
        let mut transactions: Vec<_> = stream::iter(transactions)
            .map(|scanned| reader.describe(scanned))
            .buffer_unordered(READS_IN_FLIGHT)
            .collect()
            .await;
        transactions.sort_unstable_by_key(|txn| txn.start_ts);
        Ok(Census { now, transactions, omitted_locks, sweep })
    }
}

#[cfg(feature = "serde")]
fn commit_ts<S: serde::Serializer>(at: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map([("commit_ts", at)])
}

#[cfg(feature = "serde")]
fn error<S: serde::Serializer>(error: &Error, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map([("error", error)])
}
