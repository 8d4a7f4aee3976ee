//! The regions seen lately, in bounded memory.
//!
//! A sweep passes through every region once, so recency of *listing* is what matters, and there
//! is nothing to gain from tracking use. Routes go into a young list. When that is full it becomes
//! the old list, and the previous old one is dropped. No two routes overlap, within or across lists.

use std::ops::Range;
use std::sync::Arc;

use gcutil::{Key, KeyRange};

use super::Route;

/// Routes in key order. A first sweep only appends. A later one may shift a whole list for each
/// route, which the list's size keeps to microseconds.
type Generation = Vec<Arc<Route>>;

pub(super) struct Cache {
    young: Generation,
    old: Generation,
    generation_size: usize,
}

impl Cache {
    /// The cache keeps at least the last `generation_size` routes, and at most twice as many.
    pub(super) fn new(generation_size: usize) -> Self {
        Self { young: Generation::new(), old: Generation::new(), generation_size }
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Arc<Route>> {
        [&self.young, &self.old].into_iter().find_map(|generation| {
            let route = generation.get(first_past(generation, key))?;
            (route.region.range.start() <= key).then_some(route)
        })
    }

    /// Replaces whatever `route` overlaps, unless some of that is newer. Both a split and a merge
    /// raise the version, so of two routes that share a key the higher version is the later.
    pub(super) fn insert(&mut self, route: Arc<Route>) {
        let range = &route.region.range;
        let (young, old) = (overlapping(&self.young, range), overlapping(&self.old, range));
        let mut replaced = self.young[young.clone()].iter().chain(&self.old[old.clone()]);
        if replaced.any(|cached| cached.region.version > route.region.version) {
            return;
        }
        self.old.drain(old);
        if self.young.len() - young.len() < self.generation_size {
            self.young.splice(young, [route]);
        } else {
            self.old = std::mem::replace(&mut self.young, vec![route]);
        }
    }

    /// Forgets `route`, unless another caller has replaced it already.
    pub(super) fn remove(&mut self, route: &Arc<Route>) {
        for generation in [&mut self.young, &mut self.old] {
            let place = first_past(generation, route.region.range.start());
            if generation.get(place).is_some_and(|cached| Arc::ptr_eq(cached, route)) {
                generation.remove(place);
            }
        }
    }
}

/// Returns the place of the first route that ends after `key`.
fn first_past(generation: &Generation, key: &Key) -> usize {
    let is_before = |route: &Arc<Route>| route.region.range.end().is_some_and(|end| end <= key);
    if generation.last().is_none_or(is_before) {
        return generation.len();
    }
    generation.partition_point(is_before)
}

fn overlapping(generation: &Generation, range: &KeyRange) -> Range<usize> {
    let first = first_past(generation, range.start());
    let starts = generation[first..].iter().map(|route| route.region.range.start());
    first..first + starts.take_while(|&start| range.end().is_none_or(|end| start < end)).count()
}

#[cfg(test)]
mod tests {
    use gcutil::{Region, RegionId};
    use proptest::prelude::*;

    use super::*;

    fn key(byte: u8) -> Key {
        vec![byte].into()
    }

    fn route(start: u8, end: u8, version: u64) -> Arc<Route> {
        let range = KeyRange::new(key(start), Some(key(end))).unwrap();
        let region = Region::new(RegionId(start.into()), version, range, None);
        Arc::new(Route { region, conf_version: 1, voters: Box::new([]) })
    }

    #[test]
    fn memory_is_bounded_and_the_latest_routes_stay() {
        let mut cache = Cache::new(10);
        (0..200).for_each(|start| cache.insert(route(start, start + 1, 1)));
        assert!(cache.young.len() + cache.old.len() <= 20);
        assert!((190..200).all(|start| cache.get(&key(start)).is_some()));
    }

    #[test]
    fn a_late_failure_does_not_evict_the_route_that_replaced_its_own() {
        let mut cache = Cache::new(10);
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
            // Twelve routes cannot fill both generations, so nothing is evicted for space.
            let (mut cache, mut model) = (Cache::new(6), Vec::<Arc<Route>>::new());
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
