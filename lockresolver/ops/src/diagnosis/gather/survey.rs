//! Finding what holds a lagging checkpoint back.
//!
//! Polling a store reads a table in its memory, so every region of the task is polled. A lock scan
//! reads the disk and wakes the region, so only the regions that trail are scanned.

use std::collections::BTreeMap;

use futures::future::join_all;
use gcutil::backup::{Polled, RegionCheckpoints};
use gcutil::{ErrorKind, KeyRange, Listing, RangeSet, Region, RegionId, StoreId, Timestamp};
use tokio::time::Instant;

use super::Reader;
use crate::diagnosis::facts::{ProbedStore, STALL_LAG, StoreSurvey, Survey};
use crate::units::Count;

/// When a store stops flushing, all its regions trail. The slowest few tell the same story.
const SCANS_PER_STORE: usize = 32;

/// One store's part of a survey in progress.
#[derive(Default)]
struct StoreProgress {
    found: StoreSurvey,
    trailing: BTreeMap<(Timestamp, RegionId), KeyRange>,
}

impl Reader<'_> {
    pub(super) async fn survey(
        &self,
        ranges: &RangeSet,
        stores: &[ProbedStore],
        now: Timestamp,
    ) -> Survey {
        let stalled_before = now.saturating_sub(STALL_LAG);
        let mut survey = Survey::default();
        let mut by_leader = BTreeMap::<StoreId, StoreProgress>::new();
        let (mut unlisted, mut polled) = (ranges.clone(), 0);
        loop {
            let Some(range) = unlisted.iter().next() else { break };
            let began = Instant::now();
            let page = Listing::fetch(self.client, range, Listing::PAGE);
            let Some(page) = self.read("the regions of the backup", page).await else { break };
            polled += page.regions().len() as u64;
            (self.options.on_progress)(&format!(
                "polling checkpoints: {}",
                Count(polled, "region")
            ));

            let mut by_store = BTreeMap::<_, Vec<_>>::new();
            for region in page.regions() {
                unlisted.remove(&region.range);
                match region.leader {
                    Some(leader) => by_store.entry(leader).or_default().push(region.clone()),
                    None => drop(survey.leaderless.get_or_insert(region.id)),
                }
            }
            for &id in by_store.keys() {
                let probe = stores.iter().find(|probed| probed.store.id == id);
                by_leader.entry(id).or_insert_with(|| StoreProgress::after(probe));
            }
            let polls = by_leader.iter_mut().filter_map(|(&store, progress)| {
                Some(self.poll(store, by_store.remove(&store)?, progress, stalled_before))
            });
            join_all(polls).await;
            // A large cluster takes as long as it needs, while all its stores answer.
            if by_leader.values().all(|progress| progress.found.failure.is_none()) {
                *self.deadline.lock() += began.elapsed();
            }
        }
        survey.is_complete = unlisted.is_empty();

        (self.options.on_progress)("scanning the pinned regions for locks");
        let scans = by_leader.into_iter().map(|(store, progress)| async move {
            (store, self.scan(store, progress, stalled_before).await)
        });
        survey.stores = join_all(scans).await.into_iter().collect();
        survey
    }

    async fn poll(
        &self,
        store: StoreId,
        regions: Vec<Region>,
        progress: &mut StoreProgress,
        stalled_before: Timestamp,
    ) {
        // A store that has failed once would cost a timeout for every page.
        if progress.found.failure.is_some() || progress.found.is_switched_off {
            return;
        }
        match self.in_time(self.client.poll(store, &regions)).await {
            Ok(answers) => {
                for (region, answer) in regions.into_iter().zip(answers) {
                    progress.note(region, answer, stalled_before);
                }
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                progress.found.is_switched_off = true
            }
            Err(error) => progress.found.failure = Some(format!("{error:#}")),
        }
    }

    async fn scan(
        &self,
        store: StoreId,
        progress: StoreProgress,
        before: Timestamp,
    ) -> StoreSurvey {
        let StoreProgress { mut found, trailing } = progress;
        found.slowest = trailing.keys().next().map(|&(checkpoint, region)| (region, checkpoint));
        if trailing.is_empty() || found.failure.is_some() {
            return found;
        }
        let what = format!("the locks on store {store}");
        found.scanned = trailing.into_values().collect();
        if let Some((pins, is_partial)) = self.census(&what, found.scanned.clone(), before).await {
            (found.pins, found.is_sampled) = (Some(pins), found.is_sampled || is_partial);
        }
        if found.is_sampled {
            found.pins.iter_mut().flatten().for_each(|pin| pin.sampled = true);
        }
        found
    }
}

impl StoreProgress {
    fn after(probe: Option<&ProbedStore>) -> Self {
        let failure = probe.and_then(|probe| probe.failure.clone());
        Self { found: StoreSurvey { failure, ..Default::default() }, ..Default::default() }
    }

    fn note(&mut self, region: Region, answer: Polled, stalled_before: Timestamp) {
        let Polled::Flushed(checkpoint) = answer else {
            self.found.unreported.get_or_insert(region.id);
            return;
        };
        self.found.newest = self.found.newest.max(Some(checkpoint));
        if checkpoint < stalled_before {
            self.trailing.insert((checkpoint, region.id), region.range);
        }
        if self.trailing.len() > SCANS_PER_STORE {
            self.trailing.pop_last();
            self.found.is_sampled = true;
        }
    }
}
