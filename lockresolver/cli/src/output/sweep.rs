//! What every command that scans for locks says about the scan.

use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};

use gcutil::{FailedRange, Listing, RangeSet};
use locktide_client::Client;
use serde::Serialize;
use tokio::task::JoinSet;

use super::{Count, KeyStyle, Progress, ShownKey};

/// One store that is down fails many ranges alike, and their lines would bury the verdict.
const FAILURES_IN_TEXT: usize = 3;

/// The ranges that could not be scanned to their end. A sweep keeps only the first few dozen.
#[derive(Debug, Default, Serialize)]
pub struct Failures(Vec<Failure>);

#[derive(Debug, Serialize)]
struct Failure {
    start: ShownKey,
    end: Option<ShownKey>,
    region: Option<u64>,
    error: String,
}

impl Failures {
    pub fn new(failed: &[FailedRange], keys: KeyStyle) -> Self {
        let describe = |failed: &FailedRange| Failure {
            start: keys.show(failed.range.start()),
            end: failed.range.end().map(|end| keys.show(end)),
            region: failed.region.as_ref().map(|region| region.id.0),
            error: keys.show_error(&failed.to_error()),
        };
        Self(failed.iter().map(describe).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for failure in self.0.iter().take(FAILURES_IN_TEXT) {
            writeln!(f, "Failed   {}", failure.error)?;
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
    done: gcutil::Progress,
    total: Arc<OnceLock<u64>>,
    _counting: JoinSet<()>,
}

impl SweepBar {
    /// A sweep lists regions only just ahead of its scans, so the total takes a listing of its own.
    pub fn new(
        line: &Progress,
        client: &Client,
        ranges: RangeSet,
        done: &gcutil::Progress,
    ) -> Self {
        let (total, mut counting) = (Arc::new(OnceLock::new()), JoinSet::new());
        if line.is_shown() {
            let (client, total) = (client.clone(), total.clone());
            counting.spawn(async move {
                // The sweep meets the same failure, and reports it.
                if let Ok(regions) = count_regions(&client, &ranges).await {
                    total.get_or_init(|| regions);
                }
            });
        }
        Self { line: line.clone(), done: done.clone(), total, _counting: counting }
    }

    pub fn redraw(&self) {
        let (regions, locks) = (self.done.regions(), Count(self.done.locks(), "lock"));
        self.line.say(format!("scanned {}, met {locks}", Count(regions, "region")));
        if let Some(&total) = self.total.get() {
            self.line.set(regions, total);
        }
    }
}

async fn count_regions(client: &Client, ranges: &RangeSet) -> gcutil::Result<u64> {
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
