//! The regions that a lock may be pinning, and when each is worth a scan.
//!
//! Regions that are stuck at the same timestamp are nearly always stuck for the same reason, and
//! the checkpoint cannot pass that timestamp until all of them have. So they form one group, of
//! which a pass scans a few, and goes on only if that clears something. One live transaction
//! over 10,000 regions, or a whole store whose uploads fail, thus costs a few scans at a time.
//!
//! The busy regions of a failing store are each stuck at a timestamp of their own. So once a few
//! scans blame a store, its other regions wait until those move or are due again. That costs no
//! lag, since the checkpoint cannot pass the few either.

use std::collections::BTreeMap;
use std::time::Duration;

use gcutil::{Key, Region, StoreId, Timestamp};

use super::span_map::SpanMap;
use super::stuck::{Scan, StuckRegion};
use super::table::{Arrival, Reading};
use crate::Cause;

/// Bounds memory when a whole store stalls. The least urgent are dropped, and come back with the
/// next report of them.
const MOST_REGIONS: usize = 16_384;
/// A flush that was under way during a scan still shows the lock. One this much later does not.
const FLUSH_IN_FLIGHT: Duration = Duration::from_secs(10);
/// As many ranges as TiDB resolves at once.
pub(crate) const GROUPS_AT_ONCE: usize = 8;
/// As many as a pass starts at once, so that one pass is enough to blame a store that hangs.
const SCANS_TO_BLAME_A_STORE: usize = GROUPS_AT_ONCE;

#[derive(Default)]
pub(crate) struct Pins {
    groups: BTreeMap<Timestamp, Group>,
    len: usize,
    /// How many scans blame each store, among those that are not yet due again.
    blame: BTreeMap<StoreId, usize>,
}

#[derive(Default)]
struct Group {
    members: BTreeMap<Key, Member>,
    /// The members that a pass did not reach wait with those where it cleared nothing.
    rests_until: Timestamp,
}

struct Member {
    stuck: StuckRegion,
    last_scan: Option<Scan>,
}

impl Pins {
    pub(crate) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub(crate) fn has_group(&self, checkpoint: Timestamp) -> bool {
        self.groups.contains_key(&checkpoint)
    }

    pub(crate) fn note(&mut self, stuck: StuckRegion, reading: &Reading) {
        let members = &mut self.groups.entry(stuck.checkpoint).or_default().members;
        if let Some(member) = members.get_mut(stuck.range.start()) {
            let has_new_keys = member.stuck.update(stuck, reading.confirmed_up_to);
            member.last_scan.take_if(|_| has_new_keys);
            if let Some(scan @ Scan { cause: Cause::Cleared, .. }) = &mut member.last_scan
                && reading.arrival == Arrival::Pushed
                && reading.flushed_at.duration_since(scan.at) > FLUSH_IN_FLIGHT
            {
                scan.due = reading.received_at;
            }
            return;
        }
        members.insert(stuck.range.start().clone(), Member { stuck, last_scan: None });
        self.len += 1;
        while self.len > MOST_REGIONS
            && let Some(mut least_urgent) = self.groups.last_entry()
        {
            self.len -= usize::from(least_urgent.get_mut().members.pop_last().is_some());
            if least_urgent.get().members.is_empty() {
                least_urgent.remove();
            }
        }
    }

    /// Forgets the regions that have moved on, and the blame that has lapsed by `now`.
    pub(crate) fn prune(&mut self, spans: &SpanMap, now: Timestamp) {
        self.groups.retain(|&checkpoint, Group { members, rests_until }| {
            members.retain(|_, member| {
                let lowest = spans.lowest_in(&member.stuck.range);
                let is_stuck = lowest.is_some_and(|mark| mark.checkpoint <= checkpoint);
                // What was found here has ended, so it does not explain the others.
                if !is_stuck && member.last_scan.is_some() {
                    *rests_until = Timestamp::ZERO;
                }
                is_stuck
            });
            !members.is_empty()
        });
        self.len = self.groups.values().map(|group| group.members.len()).sum();
        self.blame.clear();
        for member in self.groups.values().flat_map(|group| group.members.values()) {
            if member.last_scan.as_ref().is_some_and(|scan| scan.blames_store && scan.due > now) {
                *self.blame.entry(member.stuck.store).or_default() += 1;
            }
        }
    }

    pub(crate) fn is_store_at_fault(&self, store: StoreId) -> bool {
        self.blame.get(&store).is_some_and(|&scans| scans >= SCANS_TO_BLAME_A_STORE)
    }

    /// Returns the groups to scan, most urgent first, each with its longest-waiting member first.
    pub(crate) fn due(&self, now: Timestamp) -> Vec<Vec<StuckRegion>> {
        let due_at = |member: &Member| member.last_scan.as_ref().map(|scan| scan.due);
        let due_members = |group: &Group| {
            let mut due: Vec<_> =
                group.members.values().filter(|member| due_at(member) <= Some(now)).collect();
            due.sort_by_key(|member| due_at(member));
            due.into_iter().map(|member| member.stuck.clone()).collect::<Vec<_>>()
        };
        let awake = self.groups.values().filter(|group| group.rests_until <= now);
        awake.map(due_members).filter(|due| !due.is_empty()).collect()
    }

    pub(crate) fn record(&mut self, stuck: &StuckRegion, scan: Scan) {
        *self.blame.entry(stuck.store).or_default() += usize::from(scan.blames_store);
        let group = self.groups.get_mut(&stuck.checkpoint);
        if let Some(member) = group.and_then(|group| group.members.get_mut(stuck.range.start())) {
            if !matches!(scan.cause, Cause::ScanFailed(_)) {
                member.stuck.was_live = matches!(scan.cause, Cause::LiveTransaction(_));
                member.stuck.is_worth_a_flush = false;
            }
            member.last_scan = Some(scan);
        }
    }

    /// Drops `stuck` until a store reports it again.
    pub(crate) fn forget(&mut self, stuck: &StuckRegion) {
        if let Some(group) = self.groups.get_mut(&stuck.checkpoint) {
            self.len -= usize::from(group.members.remove(stuck.range.start()).is_some());
        }
    }

    /// Leaves the whole group at `checkpoint` alone `until` then.
    pub(crate) fn rest(&mut self, checkpoint: Timestamp, until: Timestamp) {
        if let Some(group) = self.groups.get_mut(&checkpoint) {
            group.rests_until = until;
        }
    }

    /// Explains why `key`, which PD may have placed in `region`, is stuck at `checkpoint`.
    ///
    /// A value that is not believed raises no span, so the region's checkpoint may be later.
    pub(crate) fn cause(
        &self,
        checkpoint: Timestamp,
        key: &Key,
        region: Option<&Region>,
    ) -> Option<Cause> {
        self.groups.range(checkpoint..).rev().find_map(|(_, group)| group.cause(key, region))
    }
}

impl Group {
    fn cause(&self, key: &Key, region: Option<&Region>) -> Option<Cause> {
        let (_, Member { stuck, last_scan }) = self.members.range(..=key).next_back()?;
        let is_current = region.is_none_or(|region| stuck.leader_in(region).is_some());
        let scanned_for_it = || {
            let scans = self.members.values().filter_map(|other| other.last_scan.as_ref());
            scans.filter(|scan| !matches!(scan.cause, Cause::Cleared)).max_by_key(|scan| scan.at)
        };
        (is_current && stuck.range.contains(key)).then(|| {
            let scan = last_scan.as_ref().or_else(scanned_for_it);
            scan.map_or(Cause::Trailing, |scan| scan.cause.clone())
        })
    }
}
