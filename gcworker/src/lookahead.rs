//! Noticing, in the scans that a round makes anyway, the locks above its safe point.
//!
//! A pessimistic lock pins no resolved timestamp, so nothing but a scan finds it. The sweep's scans
//! therefore reach further than the round needs:
//!
//! ```text
//! ------------------ safe point ------------------- now - 30 s ------ now
//! shown to the sweep,           hidden from it; the            not scanned
//! and forced                    region is noted
//! ```
//!
//! The noted regions get a second sweep, under [`Policy::Expired`]. The invariant: the forced sweep
//! sees exactly what it would have seen without this module, and fails for no new reason.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use gcutil::{
    ErrorKind, KeyRange, Lock, LockResolver, Page, Policy, RangeSet, Region, Resolution, Result,
    Tally, Timestamp, async_trait,
};
use parking_lot::Mutex;

use crate::{Worker, timed_sweep};

/// Younger transactions are nearly all alive, and would make a busy region look dirty.
const YOUNG: Duration = Duration::from_secs(30);
/// The second sweep runs within the default reader wait, and can hold up an advance no longer.
const DEADLINE: Duration = Duration::from_secs(60);

pub(crate) struct Lookahead {
    resolver: Arc<dyn LockResolver>,
    policy: Policy,
    noted: Mutex<RangeSet>,
}

impl Lookahead {
    pub(crate) fn new(resolver: Arc<dyn LockResolver>, now: Timestamp) -> Self {
        let policy = Policy::expired(now.saturating_sub(YOUNG), now);
        Self { resolver, policy, noted: Mutex::default() }
    }

    /// Settles the decided and expired transactions in the noted regions, as far as it can.
    pub(crate) async fn settle_noted(&self, worker: &Worker) -> Tally {
        let noted = std::mem::take(&mut *self.noted.lock());
        timed_sweep::run(worker, noted, self.policy, DEADLINE).await
    }

    /// The same everywhere, for a round that has no forced sweep. It ends before the next is due.
    pub(crate) async fn settle_all(&self, worker: &Worker) -> Tally {
        let deadline = DEADLINE.max(worker.config.interval / 2);
        timed_sweep::run(worker, KeyRange::all().into(), self.policy, deadline).await
    }

    fn note(&self, range: &KeyRange, page: &Page) {
        self.noted.lock().extend(range.intersection(&page.region.range));
    }
}

#[async_trait]
impl LockResolver for Lookahead {
    async fn scan_locks(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        limit: NonZeroU32,
    ) -> Result<Page> {
        let further = self.policy.started_before().prev().max(max_ts);
        match self.resolver.scan_locks(range, further, limit).await {
            Ok(page) if page.locks.iter().all(|lock| lock.start_ts <= max_ts) => return Ok(page),
            Ok(mut page) if !page.is_full => {
                self.note(range, &page);
                page.locks.retain(|lock| lock.start_ts <= max_ts);
                return Ok(page);
            }
            // The bound has no part in an outage, and a second scan would wait it out again.
            Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
            // The younger locks crowd out the older, or one of them spoils the answer.
            Ok(_) | Err(_) => {}
        }
        let page = self.resolver.scan_locks(range, max_ts, limit).await?;
        self.note(range, &page);
        Ok(page)
    }

    async fn resolve_locks(
        &self,
        region: &Region,
        locks: &[Lock],
        policy: Policy,
    ) -> Result<Resolution> {
        self.resolver.resolve_locks(region, locks, policy).await
    }
}
