//! A region whose checkpoint is stuck: whether the report of it still holds, and what a scan shows.

use std::time::Duration;

use gcutil::backup::Flushed;
use gcutil::{KeyRange, PinScan, Region, StoreId, Timestamp};

use super::table::Reading;
use crate::Cause;

/// Trailing by less costs little lag, and a workload of such transactions must not keep every
/// store making small files.
pub(crate) const WORTH_A_FLUSH: Duration = Duration::from_secs(30);
/// The next pass waits for this one, so a store that hangs must not keep it long. Whatever was
/// resolved stays resolved, and so a region with very many locks just takes several passes.
pub(crate) const SCAN_PASS_DEADLINE: Duration = Duration::from_secs(30);
/// A failed scan sits out the pass after its own, so that it cannot crowd out the others.
const RETRY_AFTER: Duration = Duration::from_secs(SCAN_PASS_DEADLINE.as_secs() * 3 / 2);

#[derive(Clone, Debug)]
pub(crate) struct StuckRegion {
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
    is_superseded: bool,
    /// Whether a scan has found a live transaction there.
    pub(crate) was_live: bool,
    /// Whether it trailed its flush so far that its store should flush even if no lock is found.
    pub(crate) is_worth_a_flush: bool,
}

/// What a scan found, and when to look again.
#[derive(Clone, Debug)]
pub(crate) struct Scan {
    pub(crate) at: Timestamp,
    pub(crate) cause: Cause,
    pub(crate) due: Timestamp,
    /// Whether the store's other regions are likely to give the same result.
    pub(crate) blames_store: bool,
}

impl StuckRegion {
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
            is_superseded: known > entry.checkpoint,
            was_live: false,
            is_worth_a_flush: reading.flushed_at.duration_since(checkpoint) > WORTH_A_FLUSH,
        }
    }

    /// Returns the leader of `region`, unless the report may be about a region that is no more.
    ///
    /// A store reports a region once more after it has moved away or merged, at the value that it
    /// had reached by then. That trails the flush without any lock. But it never does so twice, and
    /// if it leads the merged region, that one's report supersedes the old one.
    pub(crate) fn leader_in(&self, region: &Region) -> Option<StoreId> {
        let leader = region.leader?;
        let has_reported = leader == self.store || Some(leader) == self.other_store;
        let has_merged = !self.range.covers(&region.range);
        (self.is_repeated || (has_reported && !(has_merged && self.is_superseded)))
            .then_some(leader)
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
            (self.range, self.is_superseded) = (new.range, new.is_superseded);
        }
        widens
    }

    /// Decides what a scan says about the region, and when to look again if it stays stuck.
    pub(crate) fn judge(&self, found: PinScan, now: Timestamp, stall_age: Duration) -> Scan {
        let much_later = now.saturating_add(stall_age);
        let has_settled = found.tally.committed() + found.tally.rolled_back() > 0;
        let (cause, due) = match found.pinned_by {
            Err(error) => (Cause::ScanFailed(error), now.saturating_add(RETRY_AFTER)),
            Ok(Some(txn)) => {
                // A long TTL is not waited out: the primary may commit and its client then die.
                let due = txn.expires_at.min(much_later);
                (Cause::LiveTransaction(txn), due)
            }
            Ok(None) if self.was_live || has_settled => (Cause::Cleared, much_later),
            Ok(None) => (Cause::NoLock, much_later),
        };
        let blames_store = match cause {
            Cause::ScanFailed(_) => true,
            // A younger checkpoint may just be that of a transaction that has ended since the flush.
            Cause::NoLock => now.duration_since(self.checkpoint) > stall_age,
            _ => false,
        };
        Scan { at: now, cause, due, blames_store }
    }
}
