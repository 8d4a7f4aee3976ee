//! What every command that scans for locks says about the scan.

use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};

use locktide_ops::client::Client;
use locktide_ops::gcutil::{FailedRange, Listing, RangeSet};
use serde::Serialize;
use tokio_util::task::AbortOnDropHandle;

use super::{Count, Progress};

/// One store that is down fails many ranges alike, and their lines would bury the verdict.
const FAILURES_IN_TEXT: usize = 3;

/// The ranges that could not be scanned to their end. A sweep keeps only the first few dozen.
#[derive(Debug, Default, Serialize)]
pub struct Failures(pub Vec<FailedRange>);

impl Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for failure in self.0.iter().take(FAILURES_IN_TEXT) {
            writeln!(f, "Failed   {:#}", failure.to_error())?;
        }
        match self.0.len().saturating_sub(FAILURES_IN_TEXT) as u64 {
            0 => Ok(()),
            more => writeln!(f, "         and at least {}; see --json", Count(more, "other range")),
        }
    }
}

/// Shows how far a sweep has come: as counts, and as a bar once its regions have been counted.
pub struct SweepBar {
    line: Progress,
    done: locktide_ops::gcutil::Progress,
    total: Arc<OnceLock<u64>>,
    _counting: Option<AbortOnDropHandle<Option<u64>>>,
}

impl SweepBar {
    /// A sweep lists regions only just ahead of its scans, so the total takes a listing of its own.
    pub fn new(
        line: &Progress,
        client: &Client,
        ranges: RangeSet,
        done: &locktide_ops::gcutil::Progress,
    ) -> Self {
        let total = Arc::new(OnceLock::new());
        let (client, counted) = (client.clone(), total.clone());
        let count = async move {
            // The sweep meets the same failure, and reports it.
            let regions = count_regions(&client, &ranges).await.ok()?;
            Some(*counted.get_or_init(|| regions))
        };
        let counting = line.is_shown().then(|| AbortOnDropHandle::new(tokio::spawn(count)));
        Self { line: line.clone(), done: done.clone(), total, _counting: counting }
    }

    pub fn redraw(&self) {
        let (regions, locks) = (self.done.regions(), Count(self.done.locks(), "lock"));
        self.line.say(format!("scanned {}, found {locks}", Count(regions, "region")));
        if let Some(&total) = self.total.get() {
            self.line.set(regions, total);
        }
    }
}

async fn count_regions(client: &Client, ranges: &RangeSet) -> locktide_ops::Result<u64> {
    let mut count = 0;
    for range in ranges.iter() {
        let mut rest = Some(range.clone());
        while let Some(range) = rest {
            let listing = Listing::fetch(client, &range, Listing::PAGE).await?;
            count += listing.regions().len() as u64;
            rest = listing.rest;
        }
    }
    Ok(count)
}
