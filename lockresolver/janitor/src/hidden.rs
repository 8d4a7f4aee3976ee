//! The locks that a rollback has hidden from the resolved timestamp.
//!
//! Rolling a transaction back writes a record on a key that it never got to lock, often because
//! another held it. TiKV then stops counting that other lock, and only a scan can find it. So there
//! are two things to watch, each until any lock that it had is old enough to be seen, and is gone:
//!
//! - The keys that our own rollbacks have marked, which we know.
//! - Every region after a client has died, since its threads mark each other's keys whenever they
//!   contend. Only a small cluster can afford that.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use futures::{StreamExt, stream};
use gcutil::{Key, KeyRange, Listing, LockResolver, PinnedRange, RegionLocator, Timestamp};
use tokio::time::Instant;

use crate::lookout::{CALLS_AT_ONCE, STEP_DEADLINE, in_time};
use crate::pins::{Pins, RETRY, REVISIT};
use crate::witness::Witness;
use crate::{Config, Report};

/// However often its clients die, a small cluster then averages under ten scans a second.
const SMALL_CLUSTER_REGIONS: NonZeroU32 = NonZeroU32::new(128).unwrap();
/// Beyond this, a hidden lock waits for the next GC round.
const MOST_WATCHES: usize = 4096;
const MOST_SCANS_PER_TICK: usize = 256;
/// A range whose scans still fail after this long is left to GC, which has had a round by then.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Hidden {
    /// By the bounds of their ranges.
    watches: BTreeMap<(Key, Option<Key>), Watch>,
    /// An orphan has gone, and the regions are not watched for it yet.
    has_seen_crash: bool,
}

struct Watch {
    range: KeyRange,
    /// The watch lasts until a scan sees every lock up to here, and finds none that lives.
    marked_at: Timestamp,
    due: Timestamp,
}

impl Hidden {
    /// Takes in the orphans in `report`, scans what is due, and adds what that clears.
    pub(crate) async fn scan(
        &mut self,
        locator: &dyn RegionLocator,
        resolver: &dyn LockResolver,
        pins: &Pins,
        report: &mut Report,
    ) {
        let (now, cleared_before) = (report.now, report.cleared.len());
        self.has_seen_crash |= cleared_before > 0;
        if self.has_seen_crash {
            self.watch_small_cluster(locator, now).await;
        }
        for key in resolver.take_marked_keys() {
            self.watch(KeyRange::single(key), now);
        }
        self.scan_due(resolver, pins, report).await;
        self.has_seen_crash |= report.cleared.len() > cleared_before;
    }

    /// If PD gives no list, or one that ends at a hole, the next tick asks again.
    async fn watch_small_cluster(&mut self, locator: &dyn RegionLocator, now: Timestamp) {
        let all = KeyRange::all();
        let Ok(listing) = in_time(Listing::fetch(locator, &all, SMALL_CLUSTER_REGIONS)).await
        else {
            return;
        };
        let is_whole = listing.rest.is_none();
        if is_whole {
            listing.regions().for_each(|region| self.watch(region.range.clone(), now));
        }
        let is_large = listing.regions().len() >= SMALL_CLUSTER_REGIONS.get() as usize;
        self.has_seen_crash = !is_whole && !is_large;
    }

    /// A range that is watched already keeps its turn, so a run of crashes adds no scans.
    fn watch(&mut self, range: KeyRange, now: Timestamp) {
        let bounds = (range.start().clone(), range.end().cloned());
        if let Some(watch) = self.watches.get_mut(&bounds) {
            watch.marked_at = now;
        } else if self.watches.len() < MOST_WATCHES {
            self.watches.insert(bounds, Watch { range, marked_at: now, due: now });
        }
    }

    async fn scan_due(&mut self, resolver: &dyn LockResolver, pins: &Pins, report: &mut Report) {
        let now = report.now;
        // A live transaction's region is scanned as a pin, so its watch waits for that to end.
        let is_due = |watch: &Watch| watch.due <= now && !pins.has_live_txn(&watch.range);
        let mut due = Vec::from_iter(self.watches.iter().filter(|(_, watch)| is_due(watch)));
        due.sort_by_key(|(_, watch)| watch.due);

        let deadline = Instant::now() + STEP_DEADLINE;
        let seen_up_to = now.saturating_sub(Config::YOUNG).prev().prev();
        let scans = due.into_iter().take(MOST_SCANS_PER_TICK).map(|(bounds, watch)| async move {
            // Scans that hang have used up the tick. This one stays due, and comes first in the next.
            if Instant::now() >= deadline {
                return None;
            }
            let witness = Witness::new(resolver);
            let pinned = PinnedRange::new(&watch.range, seen_up_to);
            let scan = pinned.free(&witness, Config::YOUNG, now, deadline).await;
            let pause = match scan.pinned_by {
                Ok(None) if watch.marked_at < seen_up_to => None,
                Ok(_) => Some(REVISIT),
                Err(_) => (now < watch.marked_at.saturating_add(PATIENCE)).then_some(RETRY),
            };
            Some((bounds.clone(), witness.account(&scan.tally).0, pause))
        });
        let scanned = stream::iter(Vec::from_iter(scans)).buffer_unordered(CALLS_AT_ONCE);
        for (bounds, orphans, pause) in scanned.collect::<Vec<_>>().await.into_iter().flatten() {
            report.scans += 1;
            report.cleared.extend(orphans);
            if let Some(pause) = pause {
                self.watches.entry(bounds).and_modify(|it| it.due = now.saturating_add(pause));
            } else {
                self.watches.remove(&bounds);
            }
        }
    }
}
