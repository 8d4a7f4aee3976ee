//! Whether the stores that do not answer leave a region without a quorum.

use gcutil::{KeyRange, Listing, RegionId, StoreId};

use super::Reader;
use crate::diagnosis::facts::ProbedStore;

/// One store is a quorum only where regions have under three replicas, which shows at once.
const PAGES_FOR_ONE_STORE: usize = 4;

impl Reader<'_> {
    /// Returns the first such region, and its stores that are silent.
    pub(super) async fn no_quorum(
        &self,
        stores: &[ProbedStore],
    ) -> Option<(RegionId, Vec<StoreId>)> {
        let silent: Vec<_> =
            stores.iter().filter(|it| it.failure.is_some()).map(|it| it.store.id).collect();
        let mut unlisted = (!silent.is_empty()).then(KeyRange::all);
        for _ in 0..if silent.len() == 1 { PAGES_FOR_ONE_STORE } else { usize::MAX } {
            let page = Listing::fetch(self.client, unlisted.as_ref()?, Listing::PAGE);
            let page = self.read("the replicas of the regions", page).await?;
            for region in page.regions() {
                let (lost, left): (Vec<_>, Vec<_>) =
                    self.client.voters(region).into_iter().partition(|it| silent.contains(it));
                if !lost.is_empty() && lost.len() >= left.len() {
                    return Some((region.id, lost));
                }
            }
            unlisted = page.rest;
        }
        None
    }
}
