//! Which spans have waited too long for a report, and why the slowest is no further.

use std::collections::BTreeSet;

use gcutil::{KeyRange, Region, StoreId, Timestamp};

use super::progress::Progress;
use super::span::Mark;
use crate::{Cause, Config, Slowest};

pub(crate) struct Staleness {
    subscribed: BTreeSet<StoreId>,
    are_all_subscribed: bool,
    subscribed_before: Timestamp,
    unsubscribed_before: Timestamp,
}

impl Staleness {
    pub(crate) fn new(progress: &Progress, config: &Config, now: Timestamp) -> Self {
        let subscribed = progress.stores.iter().filter(|(_, health)| health.is_subscribed);
        let subscribed: BTreeSet<_> = subscribed.map(|(&store, _)| store).collect();
        Self {
            are_all_subscribed: subscribed.len() == progress.stores.len(),
            subscribed,
            subscribed_before: now.saturating_sub(config.try_advance_threshold),
            unsubscribed_before: now.saturating_sub(config.unsubscribed_threshold()),
        }
    }

    pub(crate) fn is_stale(&self, mark: Mark) -> bool {
        let is_subscribed = mark.store.is_some_and(|store| self.subscribed.contains(&store));
        mark.checkpoint < if is_subscribed { self.subscribed_before } else { self.widest() }
    }

    /// No span at or after this is stale. It keeps a healthy cluster's spans from being visited.
    pub(crate) fn widest(&self) -> Timestamp {
        if self.are_all_subscribed { self.subscribed_before } else { self.unsubscribed_before }
    }
}

impl Slowest {
    /// Explains the span `range`, which PD has placed in `region`.
    pub(crate) fn explain(
        (range, mark): (KeyRange, Mark),
        region: Option<&Region>,
        progress: &Progress,
        staleness: &Staleness,
    ) -> Self {
        let store = region.map_or(mark.store, |region| region.leader);
        let health = store.and_then(|store| progress.stores.get(&store));
        let cause = if region.is_some() && store.is_none() {
            Cause::Leaderless
        } else if let Some(error) = health.and_then(|health| health.failure.clone()) {
            Cause::StoreFailed(error)
        } else if let Some(cause) = progress.pins.cause(mark.checkpoint, range.start(), region) {
            cause
        } else if staleness.is_stale(mark) && health.is_some_and(|health| health.denies_regions) {
            Cause::NotServed
        } else {
            Cause::AwaitingFlush
        };
        let region = region.map(|region| region.id);
        Self { range, checkpoint: mark.checkpoint, region, store, cause }
    }
}
