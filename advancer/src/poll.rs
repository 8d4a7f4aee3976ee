//! Polling for what subscriptions miss: dropped messages, and stores that have none.
//!
//! A pass asks PD who leads the stale spans, and queues each region for its store. Answers count
//! as they come, so a pass that is slow or fails halfway still leaves less to do.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use gcutil::{Key, KeyRange, Listing, Region, Result, StoreId, Timestamp};
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::backend::Deadline;
use crate::context::Context;
use crate::report::sample;
use crate::state::progress::Progress;
use crate::state::staleness::Staleness;

/// A page grows with the share of it that was wanted, so that a few scattered regions do not list
/// the whole cluster and a whole store does not take a call per region.
const SMALLEST_PAGE: NonZeroU32 = NonZeroU32::new(16).unwrap();
const LARGEST_PAGE: NonZeroU32 = NonZeroU32::new(2048).unwrap();
const PAGE_PER_WANTED_REGION: u32 = 16;

/// Queues the region of every stale span for the store that leads it.
pub(crate) async fn pass(
    context: Arc<Context>,
    queues: BTreeMap<StoreId, mpsc::Sender<Region>>,
    now: Timestamp,
) {
    let began = Instant::now();
    let (staleness, mut starts) = {
        let progress = context.progress();
        let staleness = Staleness::new(&progress, &context.config, now);
        let behind = progress.spans.behind(staleness.widest());
        let stale = behind.filter(|(_, mark)| staleness.is_stale(*mark));
        let starts: Vec<_> = stale.map(|(start, _)| start.clone()).collect();
        (staleness, starts)
    };
    if starts.is_empty() {
        return;
    }
    starts.sort_unstable();
    let outcome = Pass { context: &context, queues, staleness }.run(&starts).await;
    let mut progress = context.progress();
    sample(&mut progress.activity.poll_passes, began.elapsed());
    progress.activity.failed_listings += u64::from(outcome.is_err());
    progress.listing_failure = outcome.err();
}

struct Pass<'a> {
    context: &'a Context,
    queues: BTreeMap<StoreId, mpsc::Sender<Region>>,
    staleness: Staleness,
}

impl Pass<'_> {
    async fn run(&self, starts: &[Arc<[u8]>]) -> Result<()> {
        let mut limit = SMALLEST_PAGE;
        let mut cursor = self.next_stale(Key::MIN, starts);
        while let Some(rest) = cursor.and_then(|start| KeyRange::new(start, None)) {
            let listing = self.list(&rest, limit).await?;
            let wanted = self.queue(&listing).saturating_mul(PAGE_PER_WANTED_REGION);
            limit = SMALLEST_PAGE.saturating_add(wanted).min(LARGEST_PAGE);
            cursor = listing.rest.and_then(|rest| self.next_stale(rest.start().clone(), starts));
        }
        Ok(())
    }

    /// Returns the first stale key at or after `from`, which a span may well straddle.
    fn next_stale(&self, from: Key, starts: &[Arc<[u8]>]) -> Option<Key> {
        let later = &starts[starts.partition_point(|start| **start <= *from.as_bytes())..];
        let mut candidates =
            [from].into_iter().chain(later.iter().map(|start| Key::from(&**start)));
        let progress = self.context.progress();
        candidates.find(|key| self.wants(&progress, &KeyRange::single(key.clone())))
    }

    async fn list(&self, range: &KeyRange, limit: NonZeroU32) -> Result<Listing> {
        let began = Instant::now();
        let listing = Listing::fetch(&*self.context.backend.locator, range, limit);
        let listed = Deadline::background().call("list the regions to poll", listing).await;
        sample(&mut self.context.progress().activity.region_listings, began.elapsed());
        listed
    }

    /// Returns how many of the regions are stale.
    fn queue(&self, listing: &Listing) -> u32 {
        let progress = self.context.progress();
        let mut wanted = 0;
        for region in listing.regions().filter(|region| self.wants(&progress, &region.range)) {
            wanted += 1;
            // A region without a leader, or whose store is behind, waits for the next pass.
            if let Some(queue) = region.leader.and_then(|leader| self.queues.get(&leader)) {
                let _ = queue.try_send(region.clone());
            }
        }
        wanted
    }

    fn wants(&self, progress: &Progress, range: &KeyRange) -> bool {
        progress.spans.lowest_in(range).is_some_and(|mark| self.staleness.is_stale(mark))
    }
}
