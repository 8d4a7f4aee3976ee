//! What the advancer needs of a cluster.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use gcutil::backup::{CheckpointStore, RegionCheckpoints};
use gcutil::{
    Clock, Election, Error, ErrorKind, Holds, KeyRange, LockResolver, Region, RegionLocator, Result,
};
use tokio::time::{Instant, timeout_at};

/// No tick waits for a background call, so this only has to end one that hangs.
const BACKGROUND_DEADLINE: Duration = Duration::from_secs(60);
/// Whoever looks up one region can do without the answer, and so does not wait long for it.
const LOOKUP_DEADLINE: Duration = Duration::from_secs(1);

/// The cluster, behind gcutil's traits.
///
/// It has no `SafePoints`, so the advancer cannot come by the right to end a live transaction.
#[derive(Clone)]
pub struct Backend {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) locator: Arc<dyn RegionLocator>,
    pub(crate) holds: Arc<dyn Holds>,
    pub(crate) election: Arc<dyn Election>,
    pub(crate) regions: Arc<dyn RegionCheckpoints>,
    pub(crate) tasks: Arc<dyn CheckpointStore>,
    pub(crate) resolver: Arc<dyn LockResolver>,
}

impl Backend {
    /// Takes everything but the resolver from one `client`.
    pub fn new<C>(client: C, resolver: impl LockResolver + 'static) -> Self
    where
        C: Clock + RegionLocator + Holds + Election + RegionCheckpoints + CheckpointStore + 'static,
    {
        let client = Arc::new(client);
        let part = || client.clone();
        Self::from_parts(part(), part(), part(), part(), part(), part(), Arc::new(resolver))
    }

    /// Takes each trait from an object of its own.
    pub fn from_parts(
        clock: Arc<dyn Clock>,
        locator: Arc<dyn RegionLocator>,
        holds: Arc<dyn Holds>,
        election: Arc<dyn Election>,
        regions: Arc<dyn RegionCheckpoints>,
        tasks: Arc<dyn CheckpointStore>,
        resolver: Arc<dyn LockResolver>,
    ) -> Self {
        Self { clock, locator, holds, election, regions, tasks, resolver }
    }

    /// Returns the region at the start of `range`, if PD answers promptly.
    pub(crate) async fn locate(&self, range: &KeyRange) -> Option<Region> {
        let lookup = self.locator.scan_regions(range, NonZeroU32::MIN);
        Deadline::after(LOOKUP_DEADLINE).wait(lookup).await?.ok()?.into_iter().next()
    }
}

/// When a call to the backend is given up.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(pub(crate) Instant);

impl Deadline {
    pub(crate) fn after(wait: Duration) -> Self {
        Self(Instant::now() + wait)
    }

    pub(crate) fn background() -> Self {
        Self::after(BACKGROUND_DEADLINE)
    }

    pub(crate) fn has_passed(self) -> bool {
        self.0 <= Instant::now()
    }

    /// Returns `None` if `work` does not end in time.
    pub(crate) async fn wait<T>(self, work: impl Future<Output = T>) -> Option<T> {
        timeout_at(self.0, work).await.ok()
    }

    /// Runs `call`, whose failure reads "cannot `action`".
    pub(crate) async fn call<T>(
        self,
        action: &str,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.wait(call)
            .await
            .unwrap_or_else(|| Err(Error::new(ErrorKind::Unavailable, "no answer in time")))
            .map_err(|error| error.context(format!("cannot {action}")))
    }
}
