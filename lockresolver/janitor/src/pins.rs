//! The regions that are known to be pinned, and when each is worth another look. No I/O is here.
//!
//! The search passes over a known region, so an orphan that joins a live transaction there is found
//! only by coming back. That is why a pinned region waits [`REVISIT`], and not for an expiry.

use std::collections::BTreeMap;
use std::time::Duration;

use gcutil::{
    Key, KeyRange, LeaderProgress, LiveTxn, RangeSet, Region, Result, StoreId, Timestamp,
};

use crate::{Cause, Pin};

/// With the 30 s for which a transaction is left alone and a tick, this makes less than a minute.
pub(crate) const REVISIT: Duration = Duration::from_secs(20);
/// Time for a region to elect a leader.
pub(crate) const RETRY: Duration = Duration::from_secs(10);

/// PD's time in one tick, and the lag that counts as pinned.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) now: Timestamp,
    pub(crate) threshold: Duration,
}

#[derive(Default)]
pub(crate) struct Pins {
    known: BTreeMap<Key, Known>,
    /// The starts of the regions forgotten in this tick, and what their followers have had time to reach.
    let_go: BTreeMap<Key, Timestamp>,
}

struct Known {
    pin: Pin,
    stage: Stage,
    due: Timestamp,
    /// The leader's value, if it was up to date when it last answered.
    caught_up_to: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The leader trails and counts locks.
    ToScan,
    /// The leader trails, or did when it last answered.
    Pinned,
    /// The leader is up to date, and a follower is not, as it is for a while after any lock has gone.
    FollowerTrails,
    /// The same, and the follower has not even reached where the leader was at the last look.
    FollowerBehind,
    /// The lock has gone, which the leader shows at its next advance.
    Freed,
    /// The leader is up to date, which its followers show one advance later.
    CaughtUp,
}

impl Moment {
    /// Returns the lowest value that is not pinned.
    pub(crate) fn cutoff(self) -> Timestamp {
        self.now.saturating_sub(self.threshold)
    }

    /// Returns the first time at which a lock could show in a region that has reached `resolved_ts`.
    fn could_trail(self, resolved_ts: Timestamp) -> Timestamp {
        resolved_ts.min(self.now).saturating_add(self.threshold)
    }
}

impl Pins {
    pub(crate) fn len(&self) -> usize {
        self.known.len()
    }

    /// Returns the keys that lie in no known region.
    pub(crate) fn gaps(&self) -> RangeSet {
        let mut gaps = RangeSet::from(KeyRange::all());
        self.known.values().for_each(|known| gaps.remove(&known.pin.region.range));
        gaps
    }

    /// Returns what is still pinned, the one that trails most first.
    pub(crate) fn list(&self) -> Vec<Pin> {
        self.slowest_first(|it| matches!(it, Stage::ToScan | Stage::Pinned | Stage::FollowerBehind))
    }

    /// The same after a single look, which cannot tell whether a follower will catch up.
    pub(crate) fn list_unconfirmed(&self) -> Vec<Pin> {
        self.slowest_first(|it| !matches!(it, Stage::Freed | Stage::CaughtUp))
    }

    fn slowest_first(&self, is_wanted: impl Fn(Stage) -> bool) -> Vec<Pin> {
        let wanted = self.known.values().filter(|known| is_wanted(known.stage));
        let mut pins: Vec<_> = wanted.map(|known| known.pin.clone()).collect();
        pins.sort_by_key(|pin| pin.resolved_ts);
        pins
    }

    /// Tells whether `range` is that of a region which a live transaction pins.
    pub(crate) fn has_live_txn(&self, range: &KeyRange) -> bool {
        self.known.get(range.start()).is_some_and(|Known { pin, .. }| {
            pin.region.range == *range && matches!(pin.cause, Cause::LiveTransaction(_))
        })
    }

    pub(crate) fn begin_tick(&mut self) {
        self.let_go.clear();
    }

    /// Returns the regions whose leaders are to be asked again.
    pub(crate) fn to_review(&self, now: Timestamp) -> Vec<Pin> {
        self.in_turn(|known| known.stage != Stage::ToScan && known.due <= now)
    }

    pub(crate) fn to_scan(&self) -> Vec<Pin> {
        self.in_turn(|known| known.stage == Stage::ToScan)
    }

    /// Regions that stopped at the same value mostly did so for the same reason. So one of each
    /// value comes first, and a transaction over thousands of regions keeps no orphan waiting.
    fn in_turn(&self, is_wanted: impl Fn(&Known) -> bool) -> Vec<Pin> {
        let mut wanted: Vec<_> = self.known.values().filter(|known| is_wanted(known)).collect();
        wanted.sort_by_key(|known| known.due);
        let mut seen = BTreeMap::<Timestamp, usize>::new();
        let mut ranked = Vec::from_iter(wanted.into_iter().map(|Known { pin, .. }| {
            (*seen.entry(pin.resolved_ts).and_modify(|rank| *rank += 1).or_default(), pin)
        }));
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, pin)| pin.clone()).collect()
    }

    pub(crate) fn forget(&mut self, region: &Region) {
        self.known.remove(region.range.start());
    }

    /// Takes in a region that the search found at `value` on `store`, and its leader's answer.
    pub(crate) fn add(
        &mut self,
        region: &Region,
        (store, value): (StoreId, Timestamp),
        answer: Result<LeaderProgress>,
        moment: Moment,
    ) {
        // A key from PD's reply would keep that whole page in memory.
        let (mut region, range) = (region.clone(), &region.range);
        let detached = KeyRange::new(range.start().detached(), range.end().map(Key::detached));
        region.range = detached.expect("a copy of a range is not empty");
        let pin = Pin { region, resolved_ts: value, cause: Cause::Unscanned, oldest_lock: None };
        let mut known = Known { pin, stage: Stage::Pinned, due: moment.now, caught_up_to: None };
        known.hear(answer, moment);
        if known.stage == Stage::CaughtUp {
            let is_behind = self.let_go.get(range.start()).is_some_and(|&target| value < target);
            known.stage = if is_behind { Stage::FollowerBehind } else { Stage::FollowerTrails };
            known.pin.cause = Cause::ReplicaBehind(store);
        }
        self.known.insert(known.pin.region.range.start().clone(), known);
    }

    /// Takes in the answer of a known region's leader.
    pub(crate) fn review(
        &mut self,
        region: &Region,
        answer: Result<LeaderProgress>,
        moment: Moment,
    ) {
        let Some(known) = self.known.get_mut(region.range.start()) else { return };
        let had_caught_up_to = known.caught_up_to;
        (known.pin.region.id, known.pin.region.leader) = (region.id, region.leader);
        known.hear(answer, moment);
        // A follower that is still behind is found again by the search.
        if let (Some(target), Stage::CaughtUp) = (had_caught_up_to, known.stage) {
            self.forget(region);
            self.let_go.insert(region.range.start().clone(), target);
        }
    }

    /// Takes in what a scan left in `region`.
    pub(crate) fn scanned(
        &mut self,
        region: &Region,
        pinned_by: Result<Option<LiveTxn>>,
        oldest_lock: Option<Timestamp>,
        has_settled: bool,
        now: Timestamp,
    ) {
        let Some(known) = self.known.get_mut(region.range.start()) else { return };
        let was_locked = has_settled || matches!(known.pin.cause, Cause::LiveTransaction(_));
        (known.stage, known.pin.cause) = match pinned_by {
            Ok(Some(txn)) => (Stage::Pinned, Cause::LiveTransaction(txn)),
            Ok(None) if was_locked => (Stage::Freed, Cause::NoLock),
            Ok(None) => (Stage::Pinned, Cause::NoLock),
            Err(error) => (Stage::Pinned, Cause::Failed(error)),
        };
        known.pin.oldest_lock = oldest_lock;
        // A scan that ran out of time while it made headway goes on at the next tick.
        let is_midway = has_settled && matches!(known.pin.cause, Cause::Failed(_));
        known.due = if is_midway { now } else { now.saturating_add(REVISIT) };
    }
}

impl Known {
    fn hear(&mut self, answer: Result<LeaderProgress>, moment: Moment) {
        let (Self { pin, stage, due, caught_up_to }, now) = (self, moment.now);
        *caught_up_to = None;
        match answer {
            Err(error) => {
                (*stage, *due) = (Stage::Pinned, now.saturating_add(RETRY));
                pin.cause = Cause::Failed(error);
            }
            Ok(leader) if leader.resolved_ts >= moment.cutoff() => {
                (*stage, *due) = (Stage::CaughtUp, moment.could_trail(leader.resolved_ts));
                (pin.cause, pin.oldest_lock) = (Cause::NoLock, None);
                *caught_up_to = Some(leader.resolved_ts);
            }
            Ok(leader) if leader.locks == Some(0) => {
                let was_locked = matches!(pin.cause, Cause::LiveTransaction(_));
                pin.oldest_lock = None;
                *stage = if was_locked { Stage::Freed } else { Stage::Pinned };
                *due = now.saturating_add(REVISIT);
                (pin.cause, pin.resolved_ts) = (Cause::NoLock, leader.resolved_ts);
            }
            Ok(leader) => {
                if *stage != Stage::Pinned {
                    pin.cause = Cause::Unscanned;
                }
                (*stage, pin.resolved_ts) = (Stage::ToScan, leader.resolved_ts);
            }
        }
    }
}
