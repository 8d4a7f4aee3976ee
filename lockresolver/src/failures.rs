//! Going on with a page after some of its transactions have failed.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use gcutil::{Error, Result};
use locktide_client::Client;

/// Bounds the memory of a page in progress. The client's per-store limit bounds the load.
const GROUPS_IN_FLIGHT: usize = 32;

/// What went wrong on a page.
#[derive(Default)]
pub(crate) struct Failures {
    pub(crate) first: Option<Error>,
    /// A store died under a write. That alone is no failure.
    pub(crate) saw_death: bool,
}

impl Failures {
    pub(crate) fn add(&mut self, error: Error) {
        if Client::is_death(&error) {
            self.saw_death = true;
        } else {
            self.first.get_or_insert(error);
        }
    }
}

/// Runs `work` on each index below `count`, several at a time, and returns the results as they end.
///
/// After an outage nothing more starts, since each could spend a whole retry budget on it. What has
/// started is never dropped, for the client must see whether a store dies under a write.
pub(crate) async fn until_outage<T, F>(count: usize, work: impl Fn(usize) -> F) -> Vec<Result<T>>
where
    F: Future<Output = Result<T>>,
{
    let mut waiting = 0..count;
    let mut running: FuturesUnordered<_> =
        waiting.by_ref().take(GROUPS_IN_FLIGHT).map(&work).collect();
    let mut results = Vec::with_capacity(count);
    while let Some(result) = running.next().await {
        if result.as_ref().is_err_and(Error::is_transient) {
            waiting = 0..0;
        }
        running.extend(waiting.next().map(&work));
        results.push(result);
    }
    results
}
