//! Choosing the one process that does a job.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::time::{sleep, timeout};

use crate::Result;

/// Keeps an outage from turning the campaign into a busy loop.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Resigning only speeds up a hand-over that the lease makes anyway, so it must not hold up an exit.
const RESIGN_DEADLINE: Duration = Duration::from_secs(3);

/// A queue of candidates for each role, in which the first leads.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait Election: Send + Sync {
    /// Joins the queue for `role`.
    async fn enter(&self, role: Role) -> Result<Box<dyn Candidacy>>;

    /// Returns the name of the leader, if there is one, and changes nothing.
    async fn leader(&self, role: Role) -> Result<Option<String>>;
}

/// A place in an election's queue. Once dropped, it lapses with its lease.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait Candidacy: Send + Sync {
    /// Waits to be first in the queue. It fails if the place is lost meanwhile.
    async fn elected(&self) -> Result<Fence>;

    /// Removes the candidates ahead of this one.
    async fn seize(&self) -> Result<()>;

    /// Returns once the place is gone, or once its lease may have run out unrenewed.
    async fn lost(&self);

    /// Leaves the queue at once.
    async fn resign(&self) -> Result<()>;
}

/// A job that one process at a time should do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Running GC rounds.
    GcWorker,
    /// Advancing the log-backup checkpoint. TiDB servers stand in this election too.
    Advancer,
    /// Compacting garbage away.
    Reclaimer,
    /// Clearing the orphans that pin a resolved timestamp.
    Janitor,
}

/// Proof of one term of leadership. A write that carries it fails once the term is over.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fence {
    /// The leader's key in etcd.
    pub key: Bytes,
    /// The revision that created that key.
    pub revision: i64,
}

impl Fence {
    /// Describes a term.
    pub fn new(key: Bytes, revision: i64) -> Self {
        Self { key, revision }
    }
}

/// One process's standing bid for a role, across outages and lost terms.
///
/// Call [`win`](Self::win), work until [`lost`](Self::lost), and repeat. Any of
/// these may be cancelled, after which [`resign`](Self::resign) still frees the place.
pub struct Campaign {
    election: Arc<dyn Election>,
    role: Role,
    seize: bool,
    candidacy: Option<Box<dyn Candidacy>>,
}

impl Campaign {
    /// Prepares to queue for `role`.
    pub fn new(election: Arc<dyn Election>, role: Role) -> Self {
        Self { election, role, seize: false, candidacy: None }
    }

    /// Takes the first term from whoever leads. Later terms are queued for,
    /// so that two such processes do not fight for ever.
    #[must_use]
    pub fn seizing(mut self) -> Self {
        self.seize = true;
        self
    }

    /// Gives up any current place, and waits for a new term however long that takes.
    pub async fn win(&mut self) -> Fence {
        loop {
            self.resign().await;
            match self.stand().await {
                Ok(fence) => return fence,
                Err(error) => {
                    tracing::warn!(role = ?self.role, "cannot stand for election: {error:#}")
                }
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Returns once this process cannot be sure that it leads.
    pub async fn lost(&self) {
        if let Some(candidacy) = &self.candidacy {
            candidacy.lost().await;
        }
    }

    /// Frees the place for the next candidate.
    pub async fn resign(&mut self) {
        let Some(candidacy) = &self.candidacy else { return };
        if !matches!(timeout(RESIGN_DEADLINE, candidacy.resign()).await, Ok(Ok(()))) {
            tracing::warn!(role = ?self.role, "cannot leave the election; our entry lapses with its lease");
        }
        self.candidacy = None;
    }

    async fn stand(&mut self) -> Result<Fence> {
        let candidacy = self.candidacy.insert(self.election.enter(self.role).await?);
        if self.seize {
            candidacy.seize().await?;
        }
        let fence = candidacy.elected().await?;
        self.seize = false;
        Ok(fence)
    }
}
