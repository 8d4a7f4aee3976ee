//! What is known of all the locks in a region, which is what a request to the whole region reaches.

use std::collections::{BTreeSet, HashMap};

use gcutil::{KeyRange, Lock, Page, Region, RegionId, Timestamp, WalkOptions};
use locktide_client::Client;
use parking_lot::Mutex;

/// Far more than a sweep has in progress. Forgetting costs only a scan.
const MOST_REGIONS: usize = 4096;

/// The latest survey of each region in which locks were found.
#[derive(Default)]
pub(crate) struct Surveys(Mutex<HashMap<RegionId, Survey>>);

struct Survey {
    version: u64,
    max_ts: Timestamp,
    /// The transactions that hold a shared lock.
    sharers: BTreeSet<Timestamp>,
    /// The number of locks, if the last page had them all.
    page_size: Option<usize>,
}

impl Surveys {
    /// Learns from a scan of `range`. Most show a whole region, and then no other is needed.
    pub(crate) fn note_page(&self, range: &KeyRange, max_ts: Timestamp, page: &Page) {
        let Page { region, locks, is_full, .. } = page;
        if locks.is_empty() {
            return;
        }
        if !is_full && range.covers(&region.range) {
            let (version, page_size) = (region.version, Some(locks.len()));
            self.keep(
                region,
                Survey { version, max_ts, sharers: sharers(locks).collect(), page_size },
            );
        } else if let Some(survey) = self.0.lock().get_mut(&region.id) {
            survey.page_size = None;
        }
    }

    /// Tells whether `locks` are all that `region` holds up to `max_ts`.
    pub(crate) fn is_whole(&self, region: &Region, max_ts: Timestamp, locks: &[Lock]) -> bool {
        self.with(region, max_ts, |survey| survey.page_size == Some(locks.len())) == Some(true)
    }

    /// Returns the transactions up to `max_ts` that hold a shared lock in `region`, and scans it
    /// if no page has shown that. Returns nothing if the region cannot be seen whole.
    pub(crate) async fn sharers(
        &self,
        client: &Client,
        region: &Region,
        max_ts: Timestamp,
    ) -> Option<BTreeSet<Timestamp>> {
        if let Some(known) = self.with(region, max_ts, |survey| survey.sharers.clone()) {
            return Some(known);
        }
        let (mut found, mut rest) = (BTreeSet::new(), Some(region.range.clone()));
        while let Some(range) = rest.take() {
            let scan = client.scan_locks(&range, max_ts, WalkOptions::default().page_size);
            let page =
                Box::pin(scan).await.ok().filter(|page| page.region.range == region.range)?;
            found.extend(sharers(&page.locks));
            rest = match page.locks.last().filter(|_| page.is_full) {
                // A page can end among the holders of one key, and a scan cannot resume there.
                Some(last) if last.shared && last.key == *range.start() => return None,
                Some(last) if last.shared => range.starting_at(last.key.clone()),
                Some(last) => range.starting_at(last.key.successor()),
                None => None,
            };
        }
        let (version, sharers) = (region.version, found.clone());
        self.keep(region, Survey { version, max_ts, sharers, page_size: None });
        Some(found)
    }

    fn with<T>(
        &self,
        region: &Region,
        max_ts: Timestamp,
        read: impl FnOnce(&Survey) -> T,
    ) -> Option<T> {
        let surveys = self.0.lock();
        let survey = surveys.get(&region.id)?;
        (survey.version == region.version && survey.max_ts == max_ts).then(|| read(survey))
    }

    fn keep(&self, region: &Region, survey: Survey) {
        let mut surveys = self.0.lock();
        if surveys.len() >= MOST_REGIONS {
            surveys.clear();
        }
        surveys.insert(region.id, survey);
    }
}

fn sharers(locks: &[Lock]) -> impl Iterator<Item = Timestamp> {
    locks.iter().filter(|lock| lock.shared).map(|lock| lock.start_ts)
}
