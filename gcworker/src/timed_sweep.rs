//! A sweep that ends at a deadline, and in the next round begins with what it had not reached.

use std::mem::take;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use gcutil::{
    KeyRange, Lock, LockResolver, Page, Policy, Progress, RangeSet, Region, Resolution, Result,
    Sweeper, Tally, Timestamp, async_trait,
};
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::Worker;

/// Keeps what a sweep has done, which the sweep itself forgets when it is dropped.
struct Recorder {
    resolver: Arc<dyn LockResolver>,
    scanned: Mutex<RangeSet>,
    settled: Mutex<Tally>,
}

/// Never fails: what is left undone is logged.
pub(crate) async fn run(
    worker: &Worker,
    ranges: RangeSet,
    policy: Policy,
    deadline: Duration,
) -> Tally {
    let Worker { backend, config, .. } = worker;
    let mut options = config.sweep.clone();
    (options.retries, options.progress) = (0, Progress::default());
    let (scanned, settled) = Default::default();
    let recorder = Arc::new(Recorder { resolver: backend.resolver.clone(), scanned, settled });
    let sweeper = Sweeper::new(recorder.clone(), backend.locator.clone(), options);

    let mut had_a_turn = take(&mut *worker.scanned_in_time.lock());
    let first = without(&ranges, &had_a_turn);
    let second = without(&ranges, &first);
    let sweeps = async {
        let mut tally = Tally::default();
        for ranges in [first, second] {
            let sweep = sweeper.sweep(ranges, policy).await;
            if let Some(failure) = sweep.failures.first() {
                warn_of_leftovers(format_args!("{:#}", failure.to_error()));
            }
            tally.merge(sweep.tally);
            had_a_turn = RangeSet::default();
        }
        tally
    };
    if let Ok(tally) = timeout(deadline, sweeps).await {
        return tally;
    }
    warn_of_leftovers(format_args!("time is up"));
    let scanned = take(&mut *recorder.scanned.lock());
    // With no headway, a region that never answers would keep all others waiting.
    if !scanned.is_empty() {
        had_a_turn.extend(scanned.iter().cloned());
        *worker.scanned_in_time.lock() = had_a_turn;
    }
    take(&mut *recorder.settled.lock())
}

fn warn_of_leftovers(cause: std::fmt::Arguments<'_>) {
    tracing::warn!("some locks above the safe point are left to the next round: {cause}");
}

fn without(ranges: &RangeSet, others: &RangeSet) -> RangeSet {
    let mut rest = ranges.clone();
    others.iter().for_each(|range| rest.remove(range));
    rest
}

#[async_trait]
impl LockResolver for Recorder {
    async fn scan_locks(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        limit: NonZeroU32,
    ) -> Result<Page> {
        let page = self.resolver.scan_locks(range, max_ts, limit).await?;
        self.scanned.lock().extend(range.intersection(&page.region.range));
        Ok(page)
    }

    async fn resolve_locks(
        &self,
        region: &Region,
        locks: &[Lock],
        policy: Policy,
    ) -> Result<Resolution> {
        let resolution = self.resolver.resolve_locks(region, locks, policy).await?;
        if let Resolution::Done(tally) = &resolution {
            self.settled.lock().merge(tally.clone());
        }
        Ok(resolution)
    }
}
