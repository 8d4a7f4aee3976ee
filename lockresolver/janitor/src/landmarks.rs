//! A sparse index of the key space: one key for each page of PD's regions.
//!
//! A search halves by regions, and only PD knows where they lie. Keeping all their bounds would
//! take memory, and listing them for each orphan would load PD. Any keys serve as cuts, so old
//! landmarks make a search a little longer, and never wrong.

use std::time::Duration;

use gcutil::{Key, KeyRange, Listing, RegionLocator, Result};
use tokio::time::Instant;

/// Few clusters double their regions in this time.
const LIFETIME: Duration = Duration::from_secs(3600);

pub(crate) struct Landmarks {
    keys: Vec<Key>,
    /// A listing that is cut short goes on from here.
    unlisted: Option<KeyRange>,
    begun: Instant,
}

impl Landmarks {
    pub(crate) fn new() -> Self {
        Self { keys: Vec::new(), unlisted: Some(KeyRange::all()), begun: Instant::now() }
    }

    /// Cuts `range` into pieces of about a page of regions each.
    pub(crate) async fn cut(
        &mut self,
        locator: &dyn RegionLocator,
        range: &KeyRange,
    ) -> Result<Vec<KeyRange>> {
        if self.begun.elapsed() > LIFETIME {
            *self = Self::new();
        }
        while let Some(unlisted) = &self.unlisted {
            self.unlisted = Listing::fetch(locator, unlisted, Listing::PAGE).await?.rest;
            self.keys.extend(self.unlisted.as_ref().map(|rest| rest.start().detached()));
        }
        let inside = || self.keys.iter().filter(|key| range.contains(key)).cloned();
        let starts = std::iter::once(range.start().clone()).chain(inside());
        let ends = inside().map(Some).chain([range.end().cloned()]);
        Ok(starts.zip(ends).filter_map(|(start, end)| KeyRange::new(start, end)).collect())
    }
}
