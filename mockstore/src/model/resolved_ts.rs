//! Resolved timestamps, as TiKV keeps them by default.
//!
//! Every 20 s a leader moves its region's value to PD's time, or to the start of its oldest
//! prewritten put or delete, but never back. It tells its followers the value from *before* that
//! advance, so a healthy leader trails by up to 20 s, and a healthy follower by up to 40 s.
//!
//! No timer runs. An advance is worked out when it is first asked about, from the locks of that moment.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Included, Unbounded};

use bytes::Bytes;

use super::clock::Clock;
use super::keys::encode;
use super::state::State;
use super::topology::RegionInfo;

const ADVANCE_INTERVAL_MS: u64 = 20_000;

#[derive(Default)]
pub(crate) struct ResolvedTs {
    at_leaders: Advance,
    at_followers: Advance,
    /// Locks that leaders still count though they are erased, by encoded key.
    pub phantoms: BTreeMap<Bytes, u64>,
    /// Where each follower that applies nothing has stopped, by store and an encoded key of its region.
    pub stalled: BTreeMap<(u64, Bytes), u64>,
}

#[derive(Default)]
struct Advance {
    /// What a region with no lock reached.
    to: u64,
    /// What each lock held its region to, by encoded key.
    pins: BTreeMap<Bytes, u64>,
}

impl Advance {
    fn of(&self, region: &RegionInfo) -> u64 {
        within(&self.pins, region).fold(self.to, u64::min)
    }
}

impl State {
    /// The lowest value among the replicas on `store` that overlap the encoded range, or zero.
    pub fn store_safe_ts(&mut self, store: u64, start: &[u8], end: &[u8]) -> u64 {
        if self.mvcc.lacks_resolved_ts {
            return 0;
        }
        self.advance_resolved_ts();
        let ResolvedTs { at_leaders, at_followers, stalled, .. } = &self.resolved_ts;
        let regions = self.topology.regions_from(start);
        let replicas = regions
            .take_while(|region| end.is_empty() || region.start < end)
            .filter(|region| region.has_replica_on(store));
        let stalls = Vec::from_iter(stalled.iter().filter(|((on, _), _)| *on == store));
        let value = |region: &RegionInfo| {
            if region.leader == Some(store) {
                return at_leaders.of(region);
            }
            let stalls = stalls.iter().filter(|((_, key), _)| region.contains(key));
            stalls.map(|(_, at)| **at).fold(at_followers.of(region), u64::min)
        };
        replicas.map(value).min().unwrap_or(0)
    }

    /// The value of region `id` and the locks that it counts now, if `store` leads it.
    pub fn leader_progress(&mut self, store: u64, id: u64) -> Option<(u64, u64)> {
        self.advance_resolved_ts();
        let leads = |region: &&RegionInfo| region.leader == Some(store);
        let region = self.topology.region(id).filter(leads)?;
        let (start, end) = region.raw_bounds();
        let locks =
            self.mvcc.tracked_pins_in(start.as_bytes(), end.as_ref().map(|end| end.as_bytes()));
        let locks = locks.count() + within(&self.resolved_ts.phantoms, region).count();
        (!self.mvcc.lacks_resolved_ts)
            .then(|| (self.resolved_ts.at_leaders.of(region), locks as u64))
    }

    fn advance_resolved_ts(&mut self) {
        let step = ADVANCE_INTERVAL_MS << Clock::LOGICAL_BITS;
        let to = self.clock.unix_ms() / ADVANCE_INTERVAL_MS * step;
        let ResolvedTs { at_leaders, at_followers, phantoms, .. } = &mut self.resolved_ts;
        if to <= at_leaders.to {
            return;
        }
        let locks =
            self.mvcc.tracked_pins_in(&[], None).map(|(key, start_ts)| (encode(key), start_ts));
        let mut reached = HashMap::new();
        let pin = |(key, start_ts): (Bytes, u64)| {
            let region = self.topology.locate(&key);
            (key, start_ts.max(*reached.entry(region.id).or_insert_with(|| at_leaders.of(region))))
        };
        let pins = locks.chain(phantoms.clone()).map(pin).collect();
        *at_followers = std::mem::replace(at_leaders, Advance { to, pins });
        if at_followers.to + step < to {
            *at_followers = Advance { to: to - step, pins: at_leaders.pins.clone() };
        }
    }
}

fn within<'a>(
    by_key: &'a BTreeMap<Bytes, u64>,
    region: &RegionInfo,
) -> impl Iterator<Item = u64> + use<'a> {
    let end = if region.end.is_empty() { Unbounded } else { Excluded(&region.end[..]) };
    by_key.range::<[u8], _>((Included(&region.start[..]), end)).map(|(_, value)| *value)
}
