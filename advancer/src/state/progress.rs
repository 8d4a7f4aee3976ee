//! Everything that is known about a running task. Background work adds to it and ticks read it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use gcutil::backup::Flushed;
use gcutil::{Error, RangeSet, StoreId, Timestamp};

use super::pins::Pins;
use super::span::{Claim, Mark};
use super::span_map::SpanMap;
use super::stuck::{StuckRegion, WORTH_A_FLUSH};
use super::table::Reading;
use crate::{Activity, Config, Problem};

/// Several minutes' worth, even if every tick stores a new one.
const RECENT_CHECKPOINTS: usize = 32;

pub(crate) struct Progress {
    pub(crate) spans: SpanMap,
    /// The minimum over the spans, until a flush confirms more.
    confirmed: Option<Timestamp>,
    /// The last few global checkpoints. A region reports one of them during its initial scan.
    scan_starts: VecDeque<Timestamp>,
    pub(crate) pins: Pins,
    pub(crate) stores: BTreeMap<StoreId, Health>,
    /// The stores on which locks were cleared, and that have yet to be asked to flush.
    pub(crate) to_flush: BTreeSet<StoreId>,
    /// Why the last poll pass ended early, until a tick reports it.
    pub(crate) listing_failure: Option<Error>,
    pub(crate) activity: Activity,
}

/// How far part of a table has moved the spans.
#[derive(Default)]
pub(crate) struct Raised {
    pub(crate) has_raised: bool,
    /// Whether it took a pinned region far ahead.
    pub(crate) has_freed: bool,
}

/// How one store is doing.
#[derive(Default)]
pub(crate) struct Health {
    pub(crate) is_subscribed: bool,
    /// Whether its last answer to a poll denied leading a region.
    pub(crate) denies_regions: bool,
    /// Why its checkpoints cannot be read, until they can.
    pub(crate) failure: Option<Error>,
    /// Its latest failure of any kind, until a tick reports it.
    pub(crate) unreported: Option<Error>,
}

impl Health {
    pub(crate) fn fail(&mut self, error: Error) {
        self.failure = Some(error.clone());
        self.unreported = Some(error);
    }
}

impl Progress {
    pub(crate) fn new(ranges: &RangeSet, floor: Timestamp) -> Self {
        Self {
            spans: SpanMap::new(ranges, floor),
            confirmed: None,
            scan_starts: VecDeque::new(),
            pins: Pins::default(),
            stores: BTreeMap::new(),
            to_flush: BTreeSet::new(),
            listing_failure: None,
            activity: Activity::default(),
        }
    }

    pub(crate) fn health(&mut self, store: StoreId) -> &mut Health {
        self.stores.entry(store).or_default()
    }

    /// Returns the timestamp up to which every commit of the task is known to be in storage.
    pub(crate) fn confirmed(&mut self) -> Timestamp {
        *self.confirmed.get_or_insert_with(|| self.spans.confirmed())
    }

    pub(crate) fn note_stored(&mut self, checkpoint: Timestamp) {
        // One that a lock has pinned is that lock's start, which its other regions report too.
        if !self.scan_starts.contains(&checkpoint) && !self.pins.has_group(checkpoint) {
            self.scan_starts.push_front(checkpoint);
            self.scan_starts.truncate(RECENT_CHECKPOINTS);
        }
    }

    /// Tells whether `entries` would raise a span if they were believed.
    pub(crate) fn would_raise(&self, entries: &[Flushed]) -> bool {
        entries.iter().any(|entry| {
            self.spans.lowest_in(&entry.range).is_some_and(|it| it.checkpoint < entry.checkpoint)
        })
    }

    fn would_free(&self, entry: &Flushed) -> bool {
        !self.pins.is_empty()
            && self.spans.lowest_in(&entry.range).is_some_and(|Mark { checkpoint, .. }| {
                self.pins.has_group(checkpoint)
                    && entry.checkpoint.duration_since(checkpoint) > WORTH_A_FLUSH
            })
    }

    /// Takes in part of a store's table, and notes the regions that trail it.
    pub(crate) fn absorb(
        &mut self,
        entries: &[Flushed],
        reading: &Reading,
        config: &Config,
    ) -> Raised {
        self.health(reading.receipt.store()).failure = None;
        self.confirmed.take_if(|_| reading.confirms);
        // When every region of a store is stuck, none trails the others, and only age tells.
        let stalled_before = reading.received_at.saturating_sub(config.stall_age());
        let stuck_before =
            reading.flushed_at.saturating_sub(config.pin_threshold).max(stalled_before);
        let mut raised = Raised::default();
        for entry @ &Flushed { ref range, checkpoint, .. } in entries {
            if reading.believes(entry) {
                let claim = Claim { checkpoint, receipt: reading.receipt.clone() };
                raised.has_freed |= self.would_free(entry);
                raised.has_raised |= self.spans.raise(range, &claim);
            }
            if checkpoint >= stuck_before {
                continue;
            }
            let Some(known) = self.spans.lowest_in(range) else { continue };
            // A split, a merge or a new leader starts a region over. It is at the global checkpoint
            // until it has caught up by itself, and then at its oldest lock, however low that is.
            let is_catching_up = known.store.is_some()
                && known.checkpoint > checkpoint
                && known.checkpoint >= stalled_before
                && self.scan_starts.contains(&checkpoint)
                && !self.pins.has_group(checkpoint);
            if !is_catching_up {
                self.pins.note(StuckRegion::new(entry, known.checkpoint, reading), reading);
            }
        }
        raised
    }

    /// Returns the failures of background work that no tick has reported yet.
    pub(crate) fn take_problems(&mut self) -> Vec<Problem> {
        let stores = self.stores.iter_mut().filter_map(|(&store, health)| {
            let error = health.unreported.take().or_else(|| health.failure.clone())?;
            Some(Problem::Store { store, error })
        });
        stores.chain(self.listing_failure.take().map(Problem::Cluster)).collect()
    }
}
