//! Not spending a retry budget on each of the primaries that lie on a store that is down.

use std::collections::BTreeMap;
use std::time::Duration;

use gcutil::{Error, Result, StoreId};
use parking_lot::Mutex;
use tokio::time::Instant;

/// Fewer failures in a row may be a few bad regions on a good store.
const FEWEST_IN_A_ROW: usize = 16;
/// Long enough to pass thousands of regions, and over before a sweep's next pass.
const PAUSE: Duration = Duration::from_secs(5);

/// By store, the inquiries that have failed since the last that did not. Leaderless regions have none.
#[derive(Default)]
pub(crate) struct Outages(Mutex<BTreeMap<Option<StoreId>, Outage>>);

struct Outage {
    in_a_row: usize,
    at: Instant,
    error: Error,
}

impl Outages {
    /// Fails if `store` has just failed many inquiries.
    pub(crate) fn check(&self, store: Option<StoreId>) -> Result<()> {
        match self.0.lock().get(&store) {
            Some(Outage { in_a_row: FEWEST_IN_A_ROW.., at, error }) if at.elapsed() < PAUSE => {
                Err(error
                    .clone()
                    .context("not tried, since the store of its primary key keeps failing"))
            }
            _ => Ok(()),
        }
    }

    /// Notes how an inquiry at `store` ended: with the error of an outage, or with none.
    pub(crate) fn note(&self, store: Option<StoreId>, outage: Option<&Error>) {
        let mut outages = self.0.lock();
        let before = outages.remove(&store).map_or(0, |outage| outage.in_a_row);
        if let Some(error) = outage.cloned() {
            outages.insert(store, Outage { in_a_row: before + 1, at: Instant::now(), error });
        }
    }
}
