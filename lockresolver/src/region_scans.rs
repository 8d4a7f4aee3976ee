//! What is known of all the locks in a region, which is what a request to the whole region reaches.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use gcutil::{KeyRange, Lock, Page, Region, RegionId, Timestamp, WalkOptions};
use locktide_client::Client;
use lru::LruCache;
use parking_lot::Mutex;

/// Far more than a sweep has in progress. Forgetting costs only a scan.
const MOST_REGIONS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// What the latest scans showed of each region in which locks were found.
pub(crate) struct RegionScans(Mutex<LruCache<RegionId, RegionScan>>);

struct RegionScan {
    version: u64,
    max_ts: Timestamp,
    /// The transactions that hold a shared lock.
    shared_holders: BTreeSet<Timestamp>,
    /// The number of locks, if the last page had them all.
    page_size: Option<usize>,
}

impl RegionScans {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(LruCache::sparse(MOST_REGIONS)))
    }

    /// Learns from a scan of `range`. Most show a whole region, and then no other is needed.
    pub(crate) fn note_page(&self, range: &KeyRange, max_ts: Timestamp, page: &Page) {
        let Page { region, locks, is_full, .. } = page;
        if locks.is_empty() {
            return;
        }
        if !is_full && range.covers(&region.range) {
            let (version, page_size) = (region.version, Some(locks.len()));
            let shared_holders = shared_holders(locks).collect();
            self.0.lock().put(region.id, RegionScan { version, max_ts, shared_holders, page_size });
        } else if let Some(scan) = self.0.lock().get_mut(&region.id) {
            scan.page_size = None;
        }
    }

    /// Tells whether `locks` are all that `region` holds up to `max_ts`.
    pub(crate) fn is_whole(&self, region: &Region, max_ts: Timestamp, locks: &[Lock]) -> bool {
        self.with(region, max_ts, |scan| scan.page_size == Some(locks.len())) == Some(true)
    }

    /// Returns the transactions up to `max_ts` that hold a shared lock in `region`, and scans it
    /// if no page has shown that. Returns nothing if the region cannot be seen whole.
    pub(crate) async fn shared_holders(
        &self,
        client: &Client,
        region: &Region,
        max_ts: Timestamp,
    ) -> Option<BTreeSet<Timestamp>> {
        if let Some(known) = self.with(region, max_ts, |scan| scan.shared_holders.clone()) {
            return Some(known);
        }
        let (mut found, mut rest) = (BTreeSet::new(), Some(region.range.clone()));
        while let Some(range) = rest.take() {
            let scan = client.scan_locks(&range, max_ts, WalkOptions::default().page_size);
            let page =
                Box::pin(scan).await.ok().filter(|page| page.region.range == region.range)?;
            found.extend(shared_holders(&page.locks));
            rest = match page.locks.last().filter(|_| page.is_full) {
                // A page can end among the holders of one key, and a scan cannot resume there.
                Some(last) if last.shared && last.key == *range.start() => return None,
                Some(last) if last.shared => range.starting_at(last.key.clone()),
                Some(last) => range.starting_at(last.key.successor()),
                None => None,
            };
        }
        let (version, shared_holders) = (region.version, found.clone());
        self.0
            .lock()
            .put(region.id, RegionScan { version, max_ts, shared_holders, page_size: None });
        Some(found)
    }

    fn with<T>(
        &self,
        region: &Region,
        max_ts: Timestamp,
        read: impl FnOnce(&RegionScan) -> T,
    ) -> Option<T> {
        let mut scans = self.0.lock();
        let scan = scans.get(&region.id)?;
        // A GC round scans further than it settles. That shows more locks, and never fewer.
        (scan.version == region.version && scan.max_ts >= max_ts).then(|| read(scan))
    }
}

fn shared_holders(locks: &[Lock]) -> impl Iterator<Item = Timestamp> {
    locks.iter().filter(|lock| lock.shared).map(|lock| lock.start_ts)
}
