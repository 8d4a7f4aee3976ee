//! Why a round did not run, or did not finish.

use std::fmt;
use std::time::Duration;

use gcutil::Neighbours;

use crate::{Config, Report};

/// A failure of the worker.
///
/// The GC safe point has not moved, unless the failed step is [`Step::Advance`]:
/// there the sweep was complete, and it may be only PD's reply that was lost.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The retention is under [`Config::MIN_RETENTION`].
    #[error(
        "a retention of {0:?} is under the floor of {floor} minutes; \
         nothing else protects running transactions",
        floor = Config::MIN_RETENTION.as_secs() / 60
    )]
    RetentionTooShort(Duration),
    /// The interval between rounds is zero.
    #[error("the GC interval must be longer than zero")]
    ZeroInterval,
    /// Collecting here could destroy what someone else needs. An operator has to decide.
    #[error("refusing to collect: {0}")]
    Refused(Refusal),
    /// A call to PD or etcd failed. The next round starts over.
    #[error("cannot {step}")]
    #[non_exhaustive]
    Cluster {
        /// What the round was doing.
        step: Step,
        /// The cause.
        source: gcutil::Error,
    },
    /// Some range may still hold an old lock. The next round starts over.
    #[error("the sweep is incomplete, so the GC safe point stays where it is")]
    #[non_exhaustive]
    Incomplete {
        /// The work that was done, and the ranges that failed.
        report: Box<Report>,
        /// The first failure.
        source: gcutil::Error,
    },
}

/// A reason not to collect a cluster's garbage.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Refusal {
    /// TiDB runs its own GC, by settings that it keeps in SQL. Holds the etcd key that shows it.
    TidbIsLive(String),
    /// TiDB has run here, and may be only stopped. Holds the etcd key that shows it.
    TidbLeftTraces(String),
    /// The named keyspace keeps its own safe point, but TiKV would apply ours to it.
    KeyspaceCollectsItself(String),
    /// A store cannot verify a primary key, so a sweep could undo a commit. Names it and its release.
    StoreTooOld(String),
}

impl Refusal {
    /// Returns the most serious reason that `neighbours` give, if any.
    pub(crate) fn find(neighbours: &Neighbours, config: &Config) -> Option<Self> {
        let first = |signs: &[String]| signs.first().cloned();
        let traces = first(&neighbours.tidb_traces).filter(|_| !config.allow_tidb_traces);
        first(&neighbours.live_tidb)
            .map(Self::TidbIsLive)
            .or(first(&neighbours.self_collecting_keyspaces).map(Self::KeyspaceCollectsItself))
            .or(first(&neighbours.outdated_stores).map(Self::StoreTooOld))
            .or(traces.map(Self::TidbLeftTraces))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TidbIsLive(key) => {
                write!(f, "TiDB is running here and does its own GC (etcd has {key:?})")
            }
            Self::TidbLeftTraces(key) => {
                write!(f, "TiDB has run here and may need older versions (etcd has {key:?})")
            }
            Self::StoreTooOld(store) => {
                write!(f, "{store}, which cannot verify a transaction's primary key")
            }
            Self::KeyspaceCollectsItself(name) => {
                write!(f, "keyspace {name:?} runs its own GC, and TiKV would apply ours to it")
            }
        }
    }
}

/// A step of a round that talks to PD or etcd.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Reading the time, the safe points and the signs of TiDB.
    Inspect,
    /// Asking the [`ClaimCheck`](crate::ClaimCheck).
    Check,
    /// Claiming the transaction safe point and publishing it.
    Claim,
    /// Moving the GC safe point.
    Advance,
}

impl Step {
    pub(crate) fn failed(self) -> impl FnOnce(gcutil::Error) -> Error {
        move |source| Error::Cluster { step: self, source }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Inspect => "read the cluster's GC state",
            Self::Check => "check what the round would collect",
            Self::Claim => "claim a safe point",
            Self::Advance => "advance the GC safe point",
        })
    }
}
