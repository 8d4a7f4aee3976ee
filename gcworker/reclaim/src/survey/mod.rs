//! Estimating garbage from two views, each of which is blind where the other sees.
//!
//! The files' properties cover everything on disk for a call per range. But they miss memtables,
//! miss a key whose versions lie one in each file, and count whole files. A sample sees exactly,
//! but reads the data, and so is bounded. Where the sample reaches, it alone counts.

mod estimate;
mod files;
mod sample;

use gcutil::storage::{Condition, Placement, Storage};
use gcutil::{KeyRange, Result, StoreId};

pub(crate) use self::estimate::{Leftovers, estimate, leftovers};
pub(crate) use self::files::{FileShare, Volume, read_files};
pub(crate) use self::sample::{Budget, Sampled, Sampler, is_too_deep};
use crate::counts::Needs;
use crate::{Counts, Owner};

/// Adjacent keys that were counted in one way. A survey's parts are in order, and leave no gap
/// inside a range that it was given.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub(crate) range: KeyRange,
    /// The index of the surveyed range that it lies in.
    pub(crate) within: usize,
    /// Nothing if the keys have several.
    pub(crate) owner: Option<Owner>,
    pub(crate) counts: Counts,
    pub(crate) needs: Needs,
    pub(crate) is_exact: bool,
}

/// Lists every region of `range`.
pub(crate) async fn placements(storage: &dyn Storage, range: &KeyRange) -> Result<Vec<Placement>> {
    let (mut all, mut rest) = (Vec::new(), Some(range.clone()));
    while let Some(unlisted) = rest {
        let page = storage.placements(&unlisted).await?;
        rest = page.last().and_then(|last| unlisted.after(&last.range));
        all.extend(page);
    }
    Ok(all)
}

/// Returns the keys from the start of `first` to the end of `last`, which does not lie before it.
pub(crate) fn span(first: &KeyRange, last: &KeyRange) -> KeyRange {
    KeyRange::new(first.start().clone(), last.end().cloned()).unwrap_or_else(|| first.clone())
}

/// Returns what a version takes on the store's disk on average, for want of a sample.
pub(crate) async fn bytes_per_version(
    storage: &dyn Storage,
    store: StoreId,
    condition: &Condition,
) -> Result<f64> {
    let versions = storage.files(store, &KeyRange::all()).await?.versions;
    Ok(condition.bytes as f64 / versions.max(1) as f64)
}
