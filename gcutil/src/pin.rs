//! Freeing a range whose timestamp has stopped: scan it, settle what has expired, name what is left.
//!
//! A backup checkpoint and a resolved timestamp both stop at a region's oldest prewritten put or
//! delete. Whoever watches one of them takes this step when it does.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::walk::Walk;
use crate::{
    Error, ErrorKind, KeyRange, LiveTxn, LockResolver, Policy, Result, Tally, Timestamp,
    WalkOptions,
};

/// A range whose checkpoint, or resolved timestamp, has stopped.
#[derive(Clone, Copy, Debug)]
pub struct PinnedRange<'a> {
    range: &'a KeyRange,
    /// The latest start of a transaction that can pin it.
    latest_pin: Timestamp,
}

/// What [`PinnedRange::free`] did and found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PinScan {
    /// The work done, before a failure too.
    pub tally: Tally,
    /// The oldest live transaction that still pins the range, if the scan saw far enough to tell.
    /// It is worth another scan when that [expires](LiveTxn::expires_at).
    pub pinned_by: Result<Option<LiveTxn>>,
}

impl<'a> PinnedRange<'a> {
    /// Describes `range`, whose timestamp stands at `pinned_at`.
    pub fn new(range: &'a KeyRange, pinned_at: Timestamp) -> Self {
        // A pipelined transaction pins just below its start.
        Self { range, latest_pin: pinned_at.next() }
    }

    /// Settles the transactions that are decided, or expired at `now`, and gives up at `deadline`.
    ///
    /// It looks past the pin, at all that is older than `young`, and so clears the orphans that
    /// would pin the range next. TiKV itself judges expiry, so this is safe at any time.
    pub async fn free(
        self,
        resolver: &dyn LockResolver,
        young: Duration,
        now: Timestamp,
        deadline: Instant,
    ) -> PinScan {
        let started_before = now.saturating_sub(young).max(self.latest_pin.next());
        let options = WalkOptions::default();
        let mut walk = Walk::new(resolver, Policy::expired(started_before, now), &options);
        let pinned_by = timeout_at(deadline, walk.run(self.range))
            .await
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::Unavailable, "no answer in time")))
            .map_err(|error| error.context("cannot resolve its locks"))
            .and_then(|()| self.pinned_by(&walk.tally));
        PinScan { tally: walk.tally, pinned_by }
    }

    fn pinned_by(self, tally: &Tally) -> Result<Option<LiveTxn>> {
        // A write in flight makes the walk lower its bound, possibly below the lock that pins.
        if let Some(start_ts) = tally.unseen_from().filter(|&from| from <= self.latest_pin) {
            let message = format!("transaction {start_ts} has a write in flight");
            return Err(Error::new(ErrorKind::locked(start_ts), message));
        }
        Ok(tally.alive().find(|txn| txn.changes_values && txn.start_ts <= self.latest_pin).cloned())
    }
}
