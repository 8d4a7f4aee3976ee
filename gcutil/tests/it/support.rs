//! Short constructors, and a lock table that stands in for a cluster.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use gcutil::{
    Error, ErrorKind, Key, KeyRange, Lock, LockKind, LockResolver, Page, Policy, Region, RegionId,
    RegionLocator, Resolution, Result, Store, StoreId, Tally, Timestamp, TxnSafePoint, async_trait,
};

pub const LATENCY: Duration = Duration::from_millis(1);

pub fn ts(tso: u64) -> Timestamp {
    Timestamp::new(tso)
}

pub fn count(n: u32) -> NonZeroU32 {
    NonZeroU32::new(n).unwrap()
}

/// An empty end is unbounded, as on the wire.
pub fn range(start: &str, end: &str) -> KeyRange {
    KeyRange::new(start.into(), (!end.is_empty()).then(|| end.into())).unwrap()
}

pub fn region(start: &str, end: &str) -> Region {
    Region::new(RegionId(1), 1, range(start, end), Some(StoreId(1)))
}

pub fn lock(key: &str, start_ts: u64) -> Lock {
    Lock::new(key.into(), key.into(), ts(start_ts), LockKind::Put)
}

pub fn shared(key: &str, start_ts: u64) -> Lock {
    let mut lock = lock(key, start_ts);
    lock.shared = true;
    lock
}

pub fn force(safe_point: u64) -> Policy {
    Policy::Force(TxnSafePoint::granted(ts(safe_point)))
}

pub fn expired_only(now: u64) -> Policy {
    Policy::expired(ts(now), ts(now))
}

pub fn error(kind: ErrorKind) -> Error {
    Error::new(kind, "injected")
}

/// Regions and locks in memory. Force removes a lock, and expired-only finds it alive.
#[derive(Clone, Default)]
pub struct Table(Arc<Mutex<State>>);

type Fault = Box<dyn FnMut(&Region, Timestamp) -> Option<ErrorKind> + Send>;

#[derive(Default)]
pub struct State {
    pub splits: Vec<Key>,
    pub stores: u64,
    pub locks: Vec<Lock>,
    /// Each scan's range and bound.
    pub scans: Vec<(KeyRange, Timestamp)>,
    /// Every lock that a finished resolve was given.
    pub handed_over: Vec<Lock>,
    pub scan_fault: Option<Fault>,
    /// Each replaces the splits just before a resolve.
    pub resplits: VecDeque<Vec<Key>>,
    pub listing_latency: Option<Duration>,
    pub listed: usize,
    pub furthest_listing_lead: usize,
    pub in_flight: BTreeMap<Option<StoreId>, usize>,
    pub most_in_flight: usize,
}

impl Table {
    pub fn new(splits: &[&str], locks: impl IntoIterator<Item = Lock>) -> Self {
        let table = Self::default();
        *table.state() = State {
            splits: splits.iter().map(|&split| split.into()).collect(),
            stores: 1,
            locks: locks.into_iter().collect(),
            ..State::default()
        };
        table
    }

    /// Region `n` starts at key `n`, in six digits, and the stores take turns to lead.
    pub fn with_regions(regions: usize, stores: u64) -> Self {
        let table = Self::new(&[], []);
        table.state().splits = (1..regions).map(|n| format!("{n:06}").into()).collect();
        table.state().stores = stores;
        table
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn fail_scans(
        &self,
        fault: impl FnMut(&Region, Timestamp) -> Option<ErrorKind> + Send + 'static,
    ) {
        self.state().scan_fault = Some(Box::new(fault));
    }
}

impl State {
    fn region_of(&self, key: &Key) -> Region {
        let index = self.splits.partition_point(|split| split <= key);
        let start = index.checked_sub(1).map_or(Key::MIN, |left| self.splits[left].clone());
        let range = KeyRange::new(start, self.splits.get(index).cloned()).unwrap();
        Region::new(RegionId(index as u64), 1, range, Some(StoreId(index as u64 % self.stores)))
    }
}

#[async_trait]
impl LockResolver for Table {
    async fn scan_locks(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        limit: NonZeroU32,
    ) -> Result<Page> {
        let region = {
            let state = &mut *self.state();
            let region = state.region_of(range.start());
            let in_flight = state.in_flight.entry(region.leader).or_default();
            *in_flight += 1;
            state.most_in_flight = state.most_in_flight.max(*in_flight);
            state.scans.push((range.clone(), max_ts));
            assert!(state.scans.len() < 50_000, "the walk does not end");
            region
        };
        tokio::time::sleep(LATENCY).await;
        let mut state = self.state();
        *state.in_flight.entry(region.leader).or_default() -= 1;
        if let Some(kind) = state.scan_fault.as_mut().and_then(|fault| fault(&region, max_ts)) {
            return Err(error(kind));
        }
        let found = state.locks.iter().filter(|lock| {
            range.contains(&lock.key) && region.range.contains(&lock.key) && lock.start_ts <= max_ts
        });
        let found = found.take(limit.get() as usize).cloned().collect();
        Page::new(range, max_ts, limit, region, found)
    }

    async fn resolve_locks(
        &self,
        region: &Region,
        locks: &[Lock],
        policy: Policy,
    ) -> Result<Resolution> {
        assert!(!locks.is_empty(), "an empty page needs no resolving");
        let mut state = self.state();
        if let Some(splits) = state.resplits.pop_front() {
            state.splits = splits;
        }
        if !state.region_of(region.range.start()).range.covers(&region.range) {
            return Ok(Resolution::RegionChanged);
        }
        state.handed_over.extend_from_slice(locks);
        let mut tally = Tally::default();
        if matches!(policy, Policy::Force(_)) {
            state.locks.retain(|lock| !locks.contains(lock));
            locks.iter().for_each(|lock| tally.note_rolled_back(lock.start_ts));
        } else {
            locks.iter().for_each(|lock| tally.note_alive(lock, lock.expires_at()));
        }
        Ok(Resolution::Done(tally))
    }
}

#[async_trait]
impl RegionLocator for Table {
    async fn scan_regions(&self, range: &KeyRange, limit: NonZeroU32) -> Result<Vec<Region>> {
        let latency = self.state().listing_latency;
        if let Some(latency) = latency {
            tokio::time::sleep(latency).await;
        }
        let state = &mut *self.state();
        let regions: Vec<_> = std::iter::successors(Some(state.region_of(range.start())), |last| {
            Some(state.region_of(range.after(&last.range)?.start()))
        })
        .take(limit.get() as usize)
        .collect();
        state.listed += regions.len();
        let lead = state.listed.saturating_sub(state.scans.len());
        state.furthest_listing_lead = state.furthest_listing_lead.max(lead);
        Ok(regions)
    }

    async fn stores(&self) -> Result<Vec<Store>> {
        Ok((0..self.state().stores).map(|id| Store::new(StoreId(id), "")).collect())
    }
}
