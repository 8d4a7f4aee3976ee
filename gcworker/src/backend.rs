//! What the worker needs of a cluster.

use std::sync::Arc;

use gcutil::{Clock, LockResolver, RegionLocator, RoundLog, SafePoints};

use crate::ClaimCheck;

/// The cluster, behind `gcutil`'s traits.
#[derive(Clone)]
pub struct Backend {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) safe_points: Arc<dyn SafePoints>,
    pub(crate) round_log: Arc<dyn RoundLog>,
    pub(crate) locator: Arc<dyn RegionLocator>,
    pub(crate) resolver: Arc<dyn LockResolver>,
    pub(crate) check: Option<Arc<dyn ClaimCheck>>,
}

impl Backend {
    /// Uses one client for all but the resolving.
    pub fn new<C>(client: C, resolver: impl LockResolver + 'static) -> Self
    where
        C: Clock + SafePoints + RoundLog + RegionLocator + 'static,
    {
        let client = Arc::new(client);
        Self::from_parts(client.clone(), client.clone(), client.clone(), client, Arc::new(resolver))
    }

    /// Takes each trait from an object of its own.
    pub fn from_parts(
        clock: Arc<dyn Clock>,
        safe_points: Arc<dyn SafePoints>,
        round_log: Arc<dyn RoundLog>,
        locator: Arc<dyn RegionLocator>,
        resolver: Arc<dyn LockResolver>,
    ) -> Self {
        Self { clock, safe_points, round_log, locator, resolver, check: None }
    }

    /// Has every round that is not refused ask `check` before it claims.
    #[must_use]
    pub fn checked_by(self, check: impl ClaimCheck + 'static) -> Self {
        Self { check: Some(Arc::new(check)), ..self }
    }
}
