//! Finding the transactions that pin a timestamp. Only regions that trail are scanned.

use std::num::NonZeroU32;

use futures::future::join_all;
use gcutil::{KeyRange, RangeSet, Timestamp};
use janitor::{Cause, Config, Report};
use lockresolver::{Filter, Inspector, Transaction, TxnState};

use super::Reader;
use crate::diagnosis::cause::{PinningTxn, PrimaryState};
use crate::diagnosis::facts::ResolvedTs;

/// Each costs a read of its primary, and only the oldest are named.
const TRANSACTIONS_PER_CENSUS: usize = 256;

/// Returns the pinned regions whose leaders count a lock.
pub(super) fn locked_ranges(report: &Report) -> RangeSet {
    let locked = report.pins.iter().filter(|pin| matches!(pin.cause, Cause::Unscanned));
    locked.map(|pin| pin.region.range.clone()).collect()
}

impl Reader<'_> {
    pub(super) async fn pins(&self) -> Option<Report> {
        let config = Config::default();
        self.read("the resolved timestamps", janitor::survey(self.client.clone(), &config)).await
    }

    /// Scans `ranges`, which are among the pinned ones of `report`.
    pub(super) async fn pinning(&self, report: &Report, ranges: RangeSet) -> Vec<PinningTxn> {
        let before = report.now.saturating_sub(Config::YOUNG);
        let found = self.census("the locks of the pinned regions", ranges, before).await;
        let (mut pins, is_partial) = found.unwrap_or_default();
        pins.iter_mut().for_each(|pin| pin.sampled = is_partial || report.is_partial);
        pins
    }

    /// Returns the transactions that have prewritten in `ranges`, and whether some were left out.
    pub(super) async fn census(
        &self,
        what: &str,
        ranges: RangeSet,
        started_before: Timestamp,
    ) -> Option<(Vec<PinningTxn>, bool)> {
        let mut filter = Filter::default();
        (filter.ranges, filter.started_before) = (ranges, Some(started_before));
        filter.sweep.retries = 0;
        let inspector = Inspector::new(self.client.clone()).limit(TRANSACTIONS_PER_CENSUS);
        let inspector = inspector.only_value_changes();
        let census = self.read(what, inspector.census(&filter)).await?;

        let pins = join_all(census.transactions.iter().map(|txn| self.pin(txn, census.now))).await;
        let pins: Vec<_> = pins.into_iter().flatten().collect();
        let failure = census.sweep.failures.first();
        if let Some(failure) = failure {
            self.note_unread(what, &failure.to_error());
        }
        let is_partial = failure.is_some() || census.omitted_locks > 0;
        (failure.is_none() || !pins.is_empty()).then_some((pins, is_partial))
    }

    async fn pin(&self, txn: &Transaction, now: Timestamp) -> Option<PinningTxn> {
        let (state, expired) = match txn.state {
            TxnState::Alive { .. } => (PrimaryState::Alive, false),
            TxnState::Expired => (PrimaryState::Expired, true),
            TxnState::Committed(_) => (PrimaryState::Committed, self.has_expired(txn, now).await),
            TxnState::RolledBack => (PrimaryState::RolledBack, self.has_expired(txn, now).await),
            _ => (PrimaryState::Unknown, false),
        };
        Some(PinningTxn {
            region: txn.region,
            store: txn.store?,
            start_ts: txn.start_ts,
            age: now.duration_since(txn.start_ts),
            primary: txn.primary.clone(),
            state,
            expired,
            locks: txn.locks,
            sampled: false,
        })
    }

    /// Tells a decided transaction that was abandoned from one whose client may still be tidying up.
    async fn has_expired(&self, txn: &Transaction, now: Timestamp) -> bool {
        let key = KeyRange::single(txn.first_key.clone());
        let page = self.client.scan_locks(&key, txn.start_ts, NonZeroU32::MIN);
        let page = self.in_time(page).await.ok();
        let mut locks = page.into_iter().flat_map(|page| page.locks);
        locks.any(|lock| lock.start_ts == txn.start_ts && lock.is_expired(now))
    }
}

impl From<Report> for ResolvedTs {
    fn from(report: Report) -> Self {
        let trailing = report.stores.iter().filter(|store| store.resolved_ts.is_some());
        let failure = trailing.filter_map(|store| store.error.as_ref()).next();
        Self {
            lowest: report.resolved_ts(),
            is_off: report.is_resolved_ts_off(),
            failure: failure.map(|error| format!("{error:#}")),
            pins: report
                .pins
                .into_iter()
                .map(|it| (it.region.id, it.resolved_ts, it.cause))
                .collect(),
        }
    }
}
