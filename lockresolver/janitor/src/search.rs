//! From "this store trails" to the regions that do.
//!
//! A store gives only the lowest value in a range, so an old pin would hide every younger one. The
//! search therefore runs over the *gaps* between the known pins, and narrows each in two stages:
//! by landmarks to a page of regions, and within that page to a region. A halving takes one call
//! if the left half is clean, since the right then has the value of the whole.

use std::collections::VecDeque;
use std::ops::Range;

use gcutil::{
    KeyRange, Listing, RangeSet, Region, RegionLocator, ResolvedTs, Result, StoreId, Timestamp,
};

use crate::landmarks::Landmarks;

/// Asks one store whether a range trails.
#[derive(Clone, Copy)]
pub(crate) struct Probe<'a> {
    pub(crate) resolved_ts: &'a dyn ResolvedTs,
    pub(crate) store: StoreId,
    /// A value below this is pinned.
    pub(crate) cutoff: Timestamp,
}

/// Yields a store's pinned regions in key order.
pub(crate) struct Search<'a> {
    probe: Probe<'a>,
    locator: &'a dyn RegionLocator,
    /// The value of the whole store, which saves asking about a gap that is the whole key space.
    lowest: Timestamp,
    gaps: VecDeque<KeyRange>,
    pages: Bisection<()>,
    regions: Bisection<Region>,
}

/// Finds the pinned ones among adjacent ranges.
struct Bisection<T> {
    pieces: Vec<(KeyRange, T)>,
    /// The runs of pieces still to look at, the leftmost last, each with its value if that is known.
    pending: Vec<(Range<usize>, Option<Timestamp>)>,
    found: usize,
}

impl Probe<'_> {
    /// Returns the value of `range`, if it is pinned.
    pub(crate) async fn pinned(self, range: &KeyRange) -> Result<Option<Timestamp>> {
        let lowest = self.resolved_ts.lowest_on(self.store, range).await?;
        Ok(lowest.filter(|&lowest| lowest < self.cutoff))
    }
}

impl<'a> Search<'a> {
    /// Prepares to search `gaps`, on a store whose `lowest` value is pinned.
    pub(crate) fn new(
        probe: Probe<'a>,
        locator: &'a dyn RegionLocator,
        lowest: Timestamp,
        gaps: &RangeSet,
    ) -> Self {
        let (pages, regions) = (Bisection::new(vec![], lowest), Bisection::new(vec![], lowest));
        Self { probe, locator, lowest, gaps: gaps.iter().cloned().collect(), pages, regions }
    }

    /// Returns the next region, with the value that led to it. That may have moved on since.
    pub(crate) async fn next(
        &mut self,
        landmarks: &mut Landmarks,
    ) -> Result<Option<(Region, Timestamp)>> {
        loop {
            if let Some((index, value)) = self.regions.next(self.probe).await? {
                return Ok(Some((self.regions.pieces[index].1.clone(), value)));
            }
            if let Some((index, value)) = self.pages.next(self.probe).await? {
                let regions = regions_of(self.locator, &self.pages.pieces[index].0).await?;
                self.regions = Bisection::new(regions, value);
                continue;
            }
            let Some(gap) = self.gaps.pop_front() else { return Ok(None) };
            let is_whole = gap == KeyRange::all();
            let value = if is_whole { Some(self.lowest) } else { self.probe.pinned(&gap).await? };
            if let Some(value) = value {
                let pages = landmarks.cut(self.locator, &gap).await?;
                self.pages = Bisection::new(pages.into_iter().map(|it| (it, ())).collect(), value);
            }
        }
    }
}

impl<T> Bisection<T> {
    fn new(pieces: Vec<(KeyRange, T)>, lowest: Timestamp) -> Self {
        let pending =
            Vec::from_iter((!pieces.is_empty()).then_some((0..pieces.len(), Some(lowest))));
        Self { pieces, pending, found: 0 }
    }

    async fn next(&mut self, probe: Probe<'_>) -> Result<Option<(usize, Timestamp)>> {
        // Most often there is one pin, and then one call rules out all that was put off.
        if let (1, [(last, _), .., (first, _)]) = (self.found, &self.pending[..])
            && self.ask(probe, first.start..last.end).await?.is_none()
        {
            self.pending.clear();
        }
        while let Some((run, known)) = self.pending.pop() {
            let value = if known.is_some() { known } else { self.ask(probe, run.clone()).await? };
            let Some(value) = value else { continue };
            if run.len() == 1 {
                self.found += 1;
                return Ok(Some((run.start, value)));
            }
            let middle = run.start + run.len() / 2;
            let left = self.ask(probe, run.start..middle).await?;
            let is_on_the_right = left.is_none_or(|left| left > value);
            self.pending.push((middle..run.end, is_on_the_right.then_some(value)));
            self.pending.extend(left.map(|left| (run.start..middle, Some(left))));
        }
        Ok(None)
    }

    async fn ask(&self, probe: Probe<'_>, run: Range<usize>) -> Result<Option<Timestamp>> {
        let (first, last) = (&self.pieces[run.start].0, &self.pieces[run.end - 1].0);
        match KeyRange::new(first.start().clone(), last.end().cloned()) {
            Some(range) => probe.pinned(&range).await,
            None => Ok(None),
        }
    }
}

/// Lists the regions of `range`, each with its part of it.
async fn regions_of(
    locator: &dyn RegionLocator,
    range: &KeyRange,
) -> Result<Vec<(KeyRange, Region)>> {
    let (mut regions, mut rest) = (Vec::new(), Some(range.clone()));
    while let Some(unlisted) = rest {
        let listing = Listing::fetch(locator, &unlisted, Listing::PAGE).await?;
        let part = |region: &Region| Some((region.range.intersection(&unlisted)?, region.clone()));
        regions.extend(listing.regions().filter_map(part));
        rest = listing.rest;
    }
    Ok(regions)
}
