//! The highest checkpoint reported for every key of a task.
//!
//! Reports come late, twice and out of order, for regions that have since split or merged. Taking
//! the maximum key by key makes all of that harmless:
//!
//! ```text
//! before   [a --- 10 --- f)[f --- 30 --- m)     [p --- 10 --- z)
//! report           [c ------------ 20 ------------- r)
//! after    [a 10 c)[c 20 f)[f --- 30 --- m)     [p 20 r)[r 10 z)
//! ```
//!
//! The map keeps only the points at which spans start, and a second index orders them by
//! checkpoint. A report costs a few lookups, and the minimum costs one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use gcutil::{Key, KeyRange, RangeSet, Timestamp};

use super::span::{Claim, Mark, Span};

/// Half the size of a `Key`, shared by both indexes, and never a slice that keeps a reply alive.
type Point = Arc<[u8]>;

pub(crate) struct SpanMap {
    /// Each entry reaches to the next.
    spans: BTreeMap<Point, Span>,
    by_checkpoint: BTreeSet<(Timestamp, Point)>,
}

impl SpanMap {
    /// Covers `ranges`, all at `floor`.
    pub(crate) fn new(ranges: &RangeSet, floor: Timestamp) -> Self {
        let mut map = Self { spans: BTreeMap::new(), by_checkpoint: BTreeSet::new() };
        for range in ranges.iter() {
            map.insert(range.start(), Span::Unreported(floor));
            map.spans.extend(range.end().map(|end| (end.as_bytes().into(), Span::Gap)));
        }
        map
    }

    /// Applies `claim` to the task's keys in `range`, and tells whether it took any further.
    pub(crate) fn raise(&mut self, range: &KeyRange, claim: &Claim) -> bool {
        self.split_at(range.start());
        if let Some(end) = range.end() {
            self.split_at(end);
        }
        let (mut previous, mut fused, mut has_raised) = (None, Vec::new(), false);
        for (point, span) in
            self.spans.range_mut::<[u8], _>(bounds(range.start().as_bytes(), range))
        {
            if let Some(Mark { checkpoint, .. }) = span.mark() {
                span.note(claim);
                has_raised |= claim.checkpoint > checkpoint;
                self.by_checkpoint.remove(&(checkpoint, point.clone()));
                // Fusing only within a report keeps the points that the next flush needs again,
                // and drops those of regions that have merged.
                if previous == Some(&*span) {
                    fused.push(point.clone());
                } else {
                    self.by_checkpoint.insert((checkpoint.max(claim.checkpoint), point.clone()));
                }
            }
            previous = Some(&*span);
        }
        for point in fused {
            self.spans.remove(&point);
        }
        has_raised
    }

    /// Returns the timestamp up to which every span is confirmed. It visits them all.
    pub(crate) fn confirmed(&self) -> Timestamp {
        self.spans.values().filter_map(Span::confirmed).min().unwrap_or_default()
    }

    /// Returns the first of the spans with the lowest checkpoint.
    pub(crate) fn slowest(&self) -> Option<(KeyRange, Mark)> {
        let (_, point) = self.by_checkpoint.first()?;
        let mut from_point = self.spans.range::<Point, _>(point..);
        let mark = from_point.next()?.1.mark()?;
        let end = from_point.next().map(|(end, _)| Key::from(&**end));
        Some((KeyRange::new(Key::from(&**point), end)?, mark))
    }

    /// Returns where each span that is behind `checkpoint` starts, slowest first.
    pub(crate) fn behind(&self, checkpoint: Timestamp) -> impl Iterator<Item = (&Point, Mark)> {
        self.by_checkpoint
            .iter()
            .take_while(move |(at, _)| *at < checkpoint)
            .filter_map(|(_, point)| Some((point, self.spans[point].mark()?)))
    }

    /// Returns the lowest mark among the task's keys in `range`.
    pub(crate) fn lowest_in(&self, range: &KeyRange) -> Option<Mark> {
        let start = range.start();
        let first = self.entry_at(start).map_or(start.as_bytes(), |(point, _)| point);
        let spans = self.spans.range::<[u8], _>(bounds(first, range));
        spans.filter_map(|(_, span)| span.mark()).min_by_key(|mark| mark.checkpoint)
    }

    fn entry_at(&self, key: &Key) -> Option<(&Point, &Span)> {
        self.spans.range::<[u8], _>((Bound::Unbounded, Bound::Included(key.as_bytes()))).next_back()
    }

    fn split_at(&mut self, key: &Key) {
        if let Some((point, span)) = self.entry_at(key)
            && **point != *key.as_bytes()
        {
            self.insert(key, span.clone());
        }
    }

    /// Gaps are never split, so regions outside the task take no memory.
    fn insert(&mut self, start: &Key, span: Span) {
        let Some(mark) = span.mark() else { return };
        let point = Point::from(start.as_bytes());
        self.by_checkpoint.insert((mark.checkpoint, point.clone()));
        self.spans.insert(point, span);
    }
}

/// The points from `first` to the end of `range`.
fn bounds<'a>(first: &'a [u8], range: &'a KeyRange) -> (Bound<&'a [u8]>, Bound<&'a [u8]>) {
    let end = range.end().map_or(Bound::Unbounded, |end| Bound::Excluded(end.as_bytes()));
    (Bound::Included(first), end)
}

#[cfg(test)]
mod tests;
