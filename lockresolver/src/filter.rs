//! Which locks an operator means.

use std::num::NonZeroU32;
use std::sync::Arc;

use gcutil::{
    Clock, Error, ErrorKind, KeyRange, Lock, LockResolver, Page, Policy, RangeSet, Region,
    Resolution, Result, Sweep, SweepOptions, Sweeper, Timestamp, async_trait,
};
use locktide_client::Client;

/// Selects locks. The default selects all of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Filter {
    /// The keys to scan.
    pub ranges: RangeSet,
    /// Only transactions that started before this. It must not lie in the future.
    pub started_before: Option<Timestamp>,
    /// Only the transaction that started at this timestamp.
    pub txn: Option<Timestamp>,
    /// Limits on the scan, and its progress.
    pub sweep: SweepOptions,
}

impl Default for Filter {
    fn default() -> Self {
        let ranges = KeyRange::all().into();
        Self { ranges, started_before: None, txn: None, sweep: SweepOptions::default() }
    }
}

impl Filter {
    /// Walks the selection with `resolver`, under [`Policy::Expired`].
    /// Returns the time against which TTLs were judged, too.
    pub(crate) async fn walk(
        &self,
        client: &Client,
        resolver: Arc<dyn LockResolver>,
    ) -> Result<(Timestamp, Sweep)> {
        let now = client.now().await?;
        if let Some(future) = self.started_before.into_iter().chain(self.txn).find(|&ts| ts > now) {
            let message = format!("timestamp {future} lies in the future: PD is at {now}");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let bounds = self.started_before.into_iter().chain(self.txn.map(Timestamp::next));
        let policy = Policy::expired(bounds.min().unwrap_or(now), now);
        let resolver = match self.txn {
            Some(start_ts) => Arc::new(OneTransaction { start_ts, resolver }),
            None => resolver,
        };
        let sweeper = Sweeper::new(resolver, Arc::new(client.clone()), self.sweep.clone());
        Ok((now, sweeper.sweep(self.ranges.clone(), policy).await))
    }
}

/// Shows `resolver` one transaction's locks alone. A scan can only bound start timestamps from above.
struct OneTransaction {
    start_ts: Timestamp,
    resolver: Arc<dyn LockResolver>,
}

#[async_trait]
impl LockResolver for OneTransaction {
    async fn scan_locks(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        limit: NonZeroU32,
    ) -> Result<Page> {
        self.resolver.scan_locks(range, max_ts, limit).await
    }

    async fn resolve_locks(
        &self,
        region: &Region,
        locks: &[Lock],
        policy: Policy,
    ) -> Result<Resolution> {
        let own = locks.iter().filter(|lock| lock.start_ts == self.start_ts);
        self.resolver.resolve_locks(region, &own.cloned().collect::<Vec<_>>(), policy).await
    }
}
