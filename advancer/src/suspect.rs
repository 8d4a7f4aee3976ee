//! A region whose checkpoint is stuck, and whether the report of it still holds.

use std::time::Duration;

use gcutil::backup::Flushed;
use gcutil::{KeyRange, Region, StoreId, Timestamp};

use crate::table::Reading;

/// Trailing by less costs little lag, and a workload of such transactions must not keep every
/// store making small files.
pub(crate) const WORTH_A_FLUSH: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(crate) struct Suspect {
    pub(crate) checkpoint: Timestamp,
    /// The whole region, since a lock outside the task's ranges pins it just the same.
    pub(crate) range: KeyRange,
    pub(crate) store: StoreId,
    /// An earlier reporter, which may be the leader: a former one's last report can come late.
    other_store: Option<StoreId>,
    /// When `store` first reported it.
    reported_at: Timestamp,
    /// Whether a later flush of that store has reported it again.
    is_repeated: bool,
    /// Whether `checkpoint` is another report's, and this one gave less.
    is_outdone: bool,
    /// Whether a scan has found a live transaction there.
    pub(crate) was_live: bool,
    /// Whether it trailed its flush so far that its store should flush even if no lock is found.
    pub(crate) is_worth_a_flush: bool,
}

impl Suspect {
    /// Describes the region of `entry`, whose keys are `known` to have reached some checkpoint.
    pub(crate) fn new(entry: &Flushed, known: Timestamp, reading: &Reading) -> Self {
        let checkpoint = known.max(entry.checkpoint);
        Self {
            checkpoint,
            range: entry.range.clone(),
            store: reading.receipt.store(),
            other_store: None,
            reported_at: reading.received_at,
            is_repeated: false,
            is_outdone: known > entry.checkpoint,
            was_live: false,
            is_worth_a_flush: reading.flushed_at.duration_since(checkpoint) > WORTH_A_FLUSH,
        }
    }

    /// Returns the leader of `region`, unless the report may be about a region that is no more.
    ///
    /// A store reports a region once more after it has moved away or merged, at the value that it
    /// had reached by then. That trails the flush without any lock. But it never does so twice, and
    /// if it leads the merged region, that one's report outdoes the old one.
    pub(crate) fn leader_in(&self, region: &Region) -> Option<StoreId> {
        let leader = region.leader?;
        let has_reported = leader == self.store || Some(leader) == self.other_store;
        let has_merged = !self.range.covers(&region.range);
        (self.is_repeated || (has_reported && !(has_merged && self.is_outdone))).then_some(leader)
    }

    /// Takes in another report of a region that starts at the same key. Tells whether that widens it.
    pub(crate) fn update(&mut self, new: Self, earlier_flushes_up_to: Timestamp) -> bool {
        if self.store == new.store {
            self.is_repeated |= self.reported_at <= earlier_flushes_up_to;
        } else {
            self.other_store = Some(self.store);
            (self.store, self.reported_at) = (new.store, new.reported_at);
        }
        // A region that has merged away is reported beside the one that took it in.
        let widens = !self.range.covers(&new.range);
        if widens {
            (self.range, self.is_outdone) = (new.range, new.is_outdone);
        }
        widens
    }

    /// Returns the latest start of a transaction that can pin it. A pipelined one pins just below
    /// its start.
    pub(crate) fn latest_pin(&self) -> Timestamp {
        self.checkpoint.next()
    }
}
