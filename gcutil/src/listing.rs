//! Paging through the regions of a range.

use std::num::NonZeroU32;

use crate::{Error, ErrorKind, KeyRange, Region, RegionLocator, Result};

/// The first regions of a range, and what is left of it.
///
/// A listing always moves forward, so a loop over [`rest`](Self::rest) ends whatever PD answers.
#[derive(Debug)]
#[non_exhaustive]
pub struct Listing {
    /// The keys after the last region, if there are any.
    pub rest: Option<KeyRange>,
    pub(crate) pieces: Vec<Piece>,
}

/// The keys that one walk answers for.
#[derive(Debug)]
pub(crate) struct Piece {
    pub(crate) range: KeyRange,
    /// Where PD last saw them. The walk locates them afresh if that is stale.
    pub(crate) region: Region,
}

impl Listing {
    /// A limit for listing many regions in few calls, with replies of about 100 KiB.
    pub const PAGE: NonZeroU32 = NonZeroU32::new(1024).unwrap();

    /// Asks `locator` for up to `limit` regions of `range`, and returns at least one.
    ///
    /// # Errors
    ///
    /// The locator's, or [`ErrorKind::Unavailable`] if it lists none that helps.
    pub async fn fetch(
        locator: &dyn RegionLocator,
        range: &KeyRange,
        limit: NonZeroU32,
    ) -> Result<Self> {
        let listing = Self::cut(range, locator.scan_regions(range, limit).await?);
        if listing.pieces.is_empty() {
            return Err(Error::new(ErrorKind::Unavailable, "PD lists no region for these keys"));
        }
        Ok(listing)
    }

    /// Returns the regions in key order.
    pub fn regions(&self) -> impl ExactSizeIterator<Item = &Region> {
        self.pieces.iter().map(|piece| &piece.region)
    }

    /// Cuts `range` at the regions' ends. Their starts are ignored, so a hole joins the piece after it.
    fn cut(range: &KeyRange, regions: Vec<Region>) -> Self {
        let mut pieces = Vec::with_capacity(regions.len());
        let mut rest = Some(range.clone());
        for region in regions {
            let Some(uncut) = &rest else { break };
            if let Some(range) = uncut.ending_at(region.range.end()) {
                rest = uncut.after(&range);
                pieces.push(Piece { range, region });
            }
        }
        Self { rest, pieces }
    }
}
