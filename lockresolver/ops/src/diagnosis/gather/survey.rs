//! Finding what holds a lagging checkpoint back.
//!
//! Polling a store reads a table in its memory, so every region of the task is polled. A lock scan
//! reads the disk and wakes the region, so only the regions that trail are scanned.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use futures::future::join_all;
use gcutil::backup::{Polled, RegionCheckpoints};
use gcutil::{ErrorKind, KeyRange, Listing, RangeSet, Region, RegionId, StoreId, Timestamp};
use lockresolver::{Filter, Inspector, Transaction, TxnState};

use super::Reader;
use crate::diagnosis::cause::{PinningTxn, PrimaryState};
use crate::diagnosis::facts::{ProbedStore, STALL_LAG, StoreSurvey, Survey};
use crate::units::Count;

/// When a store stops flushing, all its regions trail. The slowest few tell the same story.
const SCANS_PER_STORE: usize = 32;
/// Each costs a read of its primary, and only the oldest are named.
const TRANSACTIONS_PER_STORE: usize = 256;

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
        match self.client.poll(store, &regions).await {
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
        let mut filter = Filter::default();
        filter.ranges = trailing.into_values().collect();
        filter.started_before = Some(before);
        filter.sweep.retries = 0;
        let inspector = Inspector::new(self.client.clone()).limit(TRANSACTIONS_PER_STORE);
        let what = format!("the locks on store {store}");
        let Some(census) = self.read(&what, inspector.census(&filter)).await else { return found };

        let pinning = census.transactions.iter().filter(|txn| txn.changes_values);
        let pins = join_all(pinning.map(|txn| self.pin(store, txn, census.now))).await;
        let failure = census.sweep.failures.first();
        if let Some(failure) = failure {
            self.note_unread(&what, &failure.to_error());
        }
        found.is_sampled |= failure.is_some() || census.omitted_locks > 0;
        found.pins = (failure.is_none() || !pins.is_empty()).then_some(pins);
        found
    }

    async fn pin(&self, store: StoreId, txn: &Transaction, now: Timestamp) -> PinningTxn {
        let (state, expired) = match txn.state {
            TxnState::Alive { .. } => (PrimaryState::Alive, false),
            TxnState::Expired => (PrimaryState::Expired, true),
            TxnState::Committed(_) => (PrimaryState::Committed, self.has_expired(txn, now).await),
            TxnState::RolledBack => (PrimaryState::RolledBack, self.has_expired(txn, now).await),
            _ => (PrimaryState::Unknown, false),
        };
        PinningTxn {
            region: txn.region,
            store: txn.store.unwrap_or(store),
            start_ts: txn.start_ts,
            age: now.duration_since(txn.start_ts),
            primary: txn.primary.clone(),
            state,
            expired,
            locks: txn.locks,
            sampled: false,
        }
    }

    /// Tells a decided transaction that was abandoned from one whose client may still be tidying up.
    async fn has_expired(&self, txn: &Transaction, now: Timestamp) -> bool {
        let key = KeyRange::single(txn.first_key.clone());
        let page = self.client.scan_locks(&key, txn.start_ts, NonZeroU32::MIN);
        let page = tokio::time::timeout(super::READ_DEADLINE, page).await.ok().and_then(Result::ok);
        let mut locks = page.into_iter().flat_map(|page| page.locks);
        locks.any(|lock| lock.start_ts == txn.start_ts && lock.is_expired(now))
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
