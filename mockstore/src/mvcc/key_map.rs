//! An ordered map that is quick when keys come in ascending order.
//!
//! Resolving a region visits each of its keys in turn, in the locks and in the records. A B-tree
//! would search from its root every time, and the mock would set the pace of a benchmark. This map
//! remembers where the last search ended, and looks there first.
//!
//! Status checks come in no order, and their cost is in cache misses. So short keys lie in the
//! entries themselves, and each run's last key is repeated beside the run.

use std::cell::Cell;
use std::collections::VecDeque;
use std::hint::black_box;
use std::iter::StepBy;
use std::ops::Range;

use super::blob::Blob;

/// Balances the shifting of entries within a run against the shifting of runs.
const LONGEST_RUN: usize = 256;
/// A search of a run takes two steps: to a block of this many entries, and within it.
const BLOCK: usize = LONGEST_RUN.isqrt();

pub(super) struct KeyMap<V> {
    /// In key order, and none is empty.
    runs: VecDeque<Run<V>>,
    /// Only a hint: it is checked before use, so edits need not keep it right.
    last_found: Cell<Place>,
    /// Another hint, which tells ascending inserts from others.
    last_inserted: Place,
}

struct Run<V> {
    last_key: Blob,
    entries: VecDeque<(Blob, V)>,
}

/// An entry, or the end of the map, which is the start of the run after the last.
#[derive(Clone, Copy, Default, PartialEq)]
struct Place {
    run: usize,
    index: usize,
}

impl<V> Default for KeyMap<V> {
    fn default() -> Self {
        Self { runs: VecDeque::new(), last_found: Cell::default(), last_inserted: Place::default() }
    }
}

impl<V> KeyMap<V> {
    pub fn get(&self, key: &[u8]) -> Option<&V> {
        let Place { run, index } = self.find(key).ok()?;
        Some(&self.runs[run].entries[index].1)
    }

    pub fn get_mut(&mut self, key: &[u8]) -> Option<&mut V> {
        let Place { run, index } = self.find(key).ok()?;
        Some(&mut self.runs[run].entries[index].1)
    }

    /// The entries in `[start, end)`, which are none if the bounds are reversed.
    pub fn range<'a>(
        &'a self,
        start: &[u8],
        end: Option<&[u8]>,
    ) -> impl DoubleEndedIterator<Item = (&'a [u8], &'a V)> + Clone + use<'a, V> {
        let at_or_after = |key| self.find(key).unwrap_or_else(|place| place);
        let to = end.map_or(self.end(), |end| at_or_after(end.max(start)));
        let from = at_or_after(start);
        let runs =
            (from.run..to.run + 1).zip(self.runs.range(from.run..self.runs.len().min(to.run + 1)));
        let entries = runs.flat_map(move |(run, Run { entries, .. })| {
            let first = if run == from.run { from.index } else { 0 };
            entries.range(first..if run == to.run { to.index } else { entries.len() })
        });
        entries.map(|(key, value)| (&key[..], value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &V)> {
        self.range(&[], None)
    }

    /// In key order.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.runs.iter_mut().flat_map(|run| &mut run.entries).map(|(_, value)| value)
    }

    pub fn insert(&mut self, key: Blob, value: V) {
        match self.find(&key) {
            Ok(Place { run, index }) => self.runs[run].entries[index].1 = value,
            Err(place) => self.insert_before(place, (key, value)),
        }
    }

    pub fn get_or_default(&mut self, key: Blob) -> &mut V
    where
        V: Default,
    {
        let Place { run, index } = self.find(&key).unwrap_or_else(|place| {
            self.insert_before(place, (key, V::default()));
            self.last_inserted
        });
        &mut self.runs[run].entries[index].1
    }

    pub fn remove(&mut self, key: &[u8]) {
        if let Ok(place) = self.find(key) {
            self.runs[place.run].entries.remove(place.index);
            self.mend_after_removal(place);
        }
    }

    /// Hands `count` entries from `start` on to `take`, or as many as there are.
    pub fn drain_from(&mut self, start: &[u8], mut count: usize, mut take: impl FnMut(Blob, V)) {
        let mut place = self.find(start).unwrap_or_else(|place| place);
        while count > 0 && place != self.end() {
            let taken = place.index..self.length(place.run).min(place.index + count);
            count -= taken.len();
            self.runs[place.run].entries.drain(taken).for_each(|(key, value)| take(key, value));
            self.mend_after_removal(place);
            place = self.settle(place);
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&mut V) -> bool) {
        self.runs.retain_mut(|run| {
            run.entries.retain_mut(|(_, value)| keep(value));
            run.note_last_key();
            !run.entries.is_empty()
        });
    }

    fn mend_after_removal(&mut self, Place { run, index }: Place) {
        match self.length(run) {
            0 => drop(self.runs.remove(run)),
            length if length == index => self.runs[run].note_last_key(),
            _ => {}
        }
    }

    fn insert_before(&mut self, place: Place, entry: (Blob, V)) {
        let Place { mut run, mut index } = place;
        let previous = run.checked_sub(1).filter(|_| index == 0);
        let follows_last_insert = |run| self.last_inserted == Place { run, index: LONGEST_RUN - 1 };
        if let Some(previous) = previous.filter(|&run| self.length(run) < LONGEST_RUN) {
            (run, index) = (previous, self.length(previous));
        } else if run == self.runs.len() || previous.is_some_and(follows_last_insert) {
            self.runs.insert(run, Run::new(VecDeque::with_capacity(LONGEST_RUN)));
        } else if self.length(run) == LONGEST_RUN {
            // Cut here and not in half, so that the keys which follow this one shift nothing.
            let later = self.runs[run].entries.split_off(index);
            self.runs.insert(run + 1, Run::new(later));
        }
        self.runs[run].entries.insert(index, entry);
        if index + 1 == self.length(run) {
            self.runs[run].note_last_key();
        }
        self.last_inserted = Place { run, index };
        self.last_found.set(self.last_inserted);
    }

    /// The place of `key`, or else of the first entry after it.
    fn find(&self, key: &[u8]) -> Result<Place, Place> {
        let found = self.find_nearby(key).unwrap_or_else(|| self.search(key));
        self.last_found.set(found.unwrap_or_else(|place| place));
        found
    }

    fn find_nearby(&self, key: &[u8]) -> Option<Result<Place, Place>> {
        use std::cmp::Ordering::{Equal, Greater, Less};

        let order = |place| self.key_at(place).map_or(Greater, |there| there.cmp(key));
        let here = self.settle(self.last_found.get());
        match order(here) {
            Equal => Some(Ok(here)),
            Greater => self.key_before(here).is_none_or(|before| before < key).then_some(Err(here)),
            Less => {
                let next = self.settle(Place { index: here.index + 1, ..here });
                match order(next) {
                    Equal => Some(Ok(next)),
                    Greater => Some(Err(next)),
                    Less => None,
                }
            }
        }
    }

    fn search(&self, key: &[u8]) -> Result<Place, Place> {
        let run = self.runs.partition_point(|run| *run.last_key < *key);
        let entries = &self.runs.get(run).ok_or(self.end())?.entries;
        // A binary search would wait for each cache miss in turn. Here a step first loads all its
        // entries, so that their misses overlap.
        let count_below = |indexes: StepBy<Range<usize>>| {
            black_box(indexes.clone().map(|index| entries[index].0.len()).sum::<usize>());
            indexes.take_while(|&index| *entries[index].0 < *key).count()
        };
        let block = BLOCK * count_below((BLOCK - 1..entries.len()).step_by(BLOCK));
        let index = block + count_below((block..entries.len().min(block + BLOCK)).step_by(1));
        // The run's last key is not below `key`, so there is an entry here.
        let place = Place { run, index };
        if *entries[index].0 == *key { Ok(place) } else { Err(place) }
    }

    /// The first real place at or after `place`.
    fn settle(&self, place: Place) -> Place {
        match self.runs.get(place.run) {
            Some(run) if place.index < run.entries.len() => place,
            Some(_) => Place { run: place.run + 1, index: 0 },
            None => self.end(),
        }
    }

    fn length(&self, run: usize) -> usize {
        self.runs[run].entries.len()
    }

    fn end(&self) -> Place {
        Place { run: self.runs.len(), index: 0 }
    }

    fn key_at(&self, Place { run, index }: Place) -> Option<&[u8]> {
        Some(&self.runs.get(run)?.entries[index].0)
    }

    fn key_before(&self, Place { run, index }: Place) -> Option<&[u8]> {
        match index {
            0 => Some(&self.runs[run.checked_sub(1)?].last_key),
            _ => Some(&self.runs[run].entries[index - 1].0),
        }
    }
}

impl<V> Run<V> {
    fn new(entries: VecDeque<(Blob, V)>) -> Self {
        let mut run = Self { last_key: Blob::default(), entries };
        run.note_last_key();
        run
    }

    fn note_last_key(&mut self) {
        if let Some((last, _)) = self.entries.back() {
            self.last_key = Blob::new(last);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    fn key(number: u16) -> Blob {
        Blob::new(&number.to_be_bytes())
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        /// Each step walks a stretch of keys, up or down, that is long enough to cross runs.
        #[test]
        fn it_behaves_as_a_btree_map(
            steps in prop::collection::vec((0..7u8, 0..1500u16, 1..600u16, 1..4usize, any::<bool>()), 1..12),
        ) {
            let (mut map, mut model) = (KeyMap::default(), BTreeMap::new());
            for (step, (action, first, length, stride, is_descending)) in steps.into_iter().enumerate() {
                let mut keys: Vec<_> = (first..first + length).step_by(stride).map(key).collect();
                if is_descending {
                    keys.reverse();
                }
                for key in keys {
                    prop_assert_eq!(map.get(&key), model.get(&key));
                    if action < 2 {
                        map.insert(key.clone(), step);
                        model.insert(key, step);
                    } else if action == 2 {
                        *map.get_or_default(key.clone()) += step;
                        *model.entry(key).or_default() += step;
                    } else if action < 5 {
                        map.remove(&key);
                        model.remove(&key);
                    }
                }
                if action == 5 {
                    map.retain(|step| *step % 2 == 0);
                    model.retain(|_, step| *step % 2 == 0);
                } else if action == 6 {
                    let mut drained = Vec::new();
                    map.drain_from(&key(first), length.into(), |key, step| drained.push((key, step)));
                    let keys = model.range(key(first)..).take(length.into()).map(|(key, _)| key.clone());
                    let removed = Vec::from_iter(keys).into_iter().filter_map(|key| model.remove_entry(&key));
                    prop_assert_eq!(drained, Vec::from_iter(removed));
                }
                let (start, end) = (key(first / 2), key(first / 2 + length));
                let modelled = |range| model.range(range).map(|(key, step)| (&key[..], step));
                prop_assert!(map.iter().eq(modelled(key(0)..key(u16::MAX))));
                prop_assert_eq!(map.range(&end, Some(&start)).count(), 0);
                prop_assert!(map.range(&start, Some(&end)).rev().eq(modelled(start..end).rev()));
                for run in &map.runs {
                    prop_assert!(run.entries.len() <= LONGEST_RUN);
                    prop_assert_eq!(run.entries.back().map(|(last, _)| last), Some(&run.last_key));
                }
            }
        }
    }
}
