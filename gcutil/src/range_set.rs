//! Sets of keys, kept as disjoint ranges.

use std::collections::BTreeMap;
use std::ops::Bound;

use crate::{Key, KeyRange};

/// A set of keys. Ranges that touch are joined, so its size follows its gaps.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RangeSet {
    by_start: BTreeMap<Key, KeyRange>,
}

impl RangeSet {
    /// Tells whether the set holds no key.
    pub fn is_empty(&self) -> bool {
        self.by_start.is_empty()
    }

    /// Tells whether `key` is in the set.
    pub fn contains(&self, key: &Key) -> bool {
        self.by_start.range(..=key).next_back().is_some_and(|(_, range)| range.contains(key))
    }

    /// Returns the ranges in order. No two of them touch.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &KeyRange> {
        self.by_start.values()
    }

    /// Adds the keys of `range`.
    pub fn insert(&mut self, range: KeyRange) {
        let mut start = range.start().clone();
        let mut end = range.end().cloned();
        let up_to = range.end().map_or(Bound::Unbounded, Bound::Included);
        while let Some(touching) =
            self.take_last(up_to, |last| last.end().is_none_or(|end| end >= range.start()))
        {
            start = start.min(touching.start().clone());
            end = end.zip(touching.end()).map(|(ours, theirs)| ours.max(theirs.clone()));
        }
        self.keep(KeyRange::new(start, end));
    }

    /// Takes out the keys of `range`.
    pub fn remove(&mut self, range: &KeyRange) {
        let up_to = range.end().map_or(Bound::Unbounded, Bound::Excluded);
        while let Some(last) =
            self.take_last(up_to, |last| last.end().is_none_or(|end| end > range.start()))
        {
            self.keep(last.ending_at(Some(range.start())));
            self.keep(last.after(range));
        }
    }

    /// Takes out the last range that starts within `up_to`, if it is `wanted`.
    fn take_last(
        &mut self,
        up_to: Bound<&Key>,
        wanted: impl Fn(&KeyRange) -> bool,
    ) -> Option<KeyRange> {
        let (start, last) = self.by_start.range((Bound::Unbounded, up_to)).next_back()?;
        let start = wanted(last).then(|| start.clone())?;
        self.by_start.remove(&start)
    }

    fn keep(&mut self, range: Option<KeyRange>) {
        self.by_start.extend(range.map(|range| (range.start().clone(), range)));
    }
}

impl From<KeyRange> for RangeSet {
    fn from(range: KeyRange) -> Self {
        Self::from_iter([range])
    }
}

impl FromIterator<KeyRange> for RangeSet {
    fn from_iter<I: IntoIterator<Item = KeyRange>>(ranges: I) -> Self {
        let mut set = Self::default();
        set.extend(ranges);
        set
    }
}

impl Extend<KeyRange> for RangeSet {
    fn extend<I: IntoIterator<Item = KeyRange>>(&mut self, ranges: I) {
        ranges.into_iter().for_each(|range| self.insert(range));
    }
}
