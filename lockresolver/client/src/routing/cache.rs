//! The regions seen lately, in bounded memory.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Bound;
use std::sync::Arc;

use gcutil::Key;
use lru::LruCache;

use super::Route;

pub(super) struct Cache {
    /// No two routes overlap.
    by_start: BTreeMap<Key, Arc<Route>>,
    /// The same keys in the order of insertion. A sweep passes each region once, so use is not tracked.
    by_age: LruCache<Key, ()>,
}

impl Cache {
    pub(super) fn new(capacity: NonZeroUsize) -> Self {
        Self { by_start: BTreeMap::new(), by_age: LruCache::sparse(capacity) }
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Arc<Route>> {
        let (_, route) = self.by_start.range(..=key).next_back()?;
        route.region.range.contains(key).then_some(route)
    }

    /// Replaces whatever `route` overlaps, unless some of that is newer. Both a split and a merge
    /// raise the version, so of two routes that share a key the higher version is the later.
    pub(super) fn insert(&mut self, route: Arc<Route>) {
        let (start, end) = (route.region.range.start().clone(), route.region.range.end());
        let before_end = (Bound::Unbounded, end.map_or(Bound::Unbounded, Bound::Excluded));
        let overlapping: Vec<_> = (self.by_start.range(before_end).rev())
            .map(|(_, cached)| cached.clone())
            .take_while(|cached| cached.region.range.end().is_none_or(|end| *end > start))
            .collect();
        if overlapping.iter().any(|cached| cached.region.version > route.region.version) {
            return;
        }
        overlapping.iter().for_each(|cached| self.remove(cached));
        if let Some((oldest, ())) = self.by_age.push(start.clone(), ()) {
            self.by_start.remove(&oldest);
        }
        self.by_start.insert(start, route);
    }

    /// Forgets `route`, unless another caller has replaced it already.
    pub(super) fn remove(&mut self, route: &Arc<Route>) {
        let start = route.region.range.start();
        if self.by_start.get(start).is_some_and(|cached| Arc::ptr_eq(cached, route)) {
            self.by_start.remove(start);
            self.by_age.pop(start);
        }
    }
}

#[cfg(test)]
mod tests {
    use gcutil::{KeyRange, Region, RegionId};
    use proptest::prelude::*;

    use super::*;

    fn key(byte: u8) -> Key {
        vec![byte].into()
    }

    fn route(start: u8, end: u8, version: u64) -> Arc<Route> {
        let range = KeyRange::new(key(start), Some(key(end))).unwrap();
        let region = Region::new(RegionId(start.into()), version, range, None);
        Arc::new(Route { region, conf_version: 1, voters: Box::new([]), learners: Box::new([]) })
    }

    #[test]
    fn memory_is_bounded_and_the_latest_routes_stay() {
        let mut cache = Cache::new(10.try_into().unwrap());
        (0..200).for_each(|start| cache.insert(route(start, start + 1, 1)));
        assert_eq!((cache.by_start.len(), cache.by_age.len()), (10, 10));
        assert!((190..200).all(|start| cache.get(&key(start)).is_some()));
    }

    #[test]
    fn a_late_failure_does_not_evict_the_route_that_replaced_its_own() {
        let mut cache = Cache::new(10.try_into().unwrap());
        let (stale, fresh) = (route(1, 5, 1), route(1, 3, 2));
        cache.insert(stale.clone());
        cache.insert(fresh.clone());
        cache.remove(&stale);
        assert_eq!(cache.get(&key(2)).unwrap().region, fresh.region);
        cache.remove(&fresh);
        assert!(cache.get(&key(2)).is_none());
    }

    proptest! {
        #[test]
        fn a_route_replaces_older_overlaps_and_yields_to_newer_ones(
            routes in prop::collection::vec((0..20u8, 1..6u8, 0..4u64), 1..12),
        ) {
            // All the routes fit, so nothing is evicted for space.
            let (mut cache, mut model) = (Cache::new(12.try_into().unwrap()), Vec::<Arc<Route>>::new());
            for (start, length, version) in routes {
                let new = route(start, start + length, version);
                let overlaps = |old: &Route| old.region.range.intersection(&new.region.range).is_some();
                if !model.iter().any(|old| overlaps(old) && old.region.version > version) {
                    model.retain(|old| !overlaps(old));
                    model.push(new.clone());
                }
                cache.insert(new);
            }
            for key in (0..26).map(key) {
                let expected = model.iter().find(|route| route.region.range.contains(&key));
                prop_assert_eq!(cache.get(&key).map(|r| &r.region), expected.map(|r| &r.region));
            }
        }
    }
}
