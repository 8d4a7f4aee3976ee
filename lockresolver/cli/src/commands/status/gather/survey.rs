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
use crate::commands::status::cause::{Pin, PinState};
use crate::commands::status::facts::{ProbedStore, STALL_LAG, StoreSurvey, Survey};
use crate::output::{Age, Count, Tso};

/// When a store stops flushing, all its regions trail. The slowest few tell the same story.
const SCANS_PER_STORE: usize = 32;
/// Each costs a read of its primary, and only the oldest are named.
const TRANSACTIONS_PER_STORE: usize = 256;

/// One store's part of a survey in progress.
#[derive(Default)]
struct Inquiry {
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
        let mut inquiries = BTreeMap::<StoreId, Inquiry>::new();
        let (mut unlisted, mut polled) = (ranges.clone(), 0);
        loop {
            let Some(range) = unlisted.iter().next() else { break };
            let page = Listing::fetch(self.client, range, Listing::PAGE);
            let Some(page) = self.read("the regions of the backup", page).await else { break };
            polled += page.regions().len() as u64;
            self.progress.stage(format!("polling checkpoints: {}", Count(polled, "region")));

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
                inquiries.entry(id).or_insert_with(|| Inquiry::after(probe));
            }
            let polls = inquiries.iter_mut().filter_map(|(&store, inquiry)| {
                Some(self.poll(store, by_store.remove(&store)?, inquiry, stalled_before))
            });
            join_all(polls).await;
        }
        survey.is_complete = unlisted.is_empty();

        self.progress.stage("scanning the pinned regions for locks");
        let scans = inquiries.into_iter().map(|(store, inquiry)| async move {
            (store, self.scan(store, inquiry, stalled_before).await)
        });
        survey.stores = join_all(scans).await.into_iter().collect();
        survey
    }

    async fn poll(
        &self,
        store: StoreId,
        regions: Vec<Region>,
        inquiry: &mut Inquiry,
        stalled_before: Timestamp,
    ) {
        // A store that has failed once would cost a timeout for every page.
        if inquiry.found.failure.is_some() || inquiry.found.is_switched_off {
            return;
        }
        match self.client.poll(store, &regions).await {
            Ok(answers) => {
                for (region, answer) in regions.into_iter().zip(answers) {
                    inquiry.note(region, answer, stalled_before);
                }
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                inquiry.found.is_switched_off = true
            }
            Err(error) => inquiry.found.failure = Some(self.keys.show_error(&error)),
        }
    }

    async fn scan(&self, store: StoreId, inquiry: Inquiry, before: Timestamp) -> StoreSurvey {
        let Inquiry { mut found, trailing } = inquiry;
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

    async fn pin(&self, store: StoreId, txn: &Transaction, now: Timestamp) -> Pin {
        let (state, expired) = match txn.state {
            TxnState::Alive { .. } => (PinState::Alive, false),
            TxnState::Expired => (PinState::Expired, true),
            TxnState::Committed(_) => (PinState::Committed, self.has_expired(txn, now).await),
            TxnState::RolledBack => (PinState::RolledBack, self.has_expired(txn, now).await),
            _ => (PinState::Unknown, false),
        };
        Pin {
            region: txn.region.0,
            store: txn.store.unwrap_or(store).0,
            start_ts: Tso(txn.start_ts),
            age: Age(now.duration_since(txn.start_ts)),
            primary: self.keys.show(&txn.primary),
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
        let page = tokio::time::timeout(super::PATIENCE, page).await.ok().and_then(Result::ok);
        let mut locks = page.into_iter().flat_map(|page| page.locks);
        locks.any(|lock| lock.start_ts == txn.start_ts && lock.is_expired(now))
    }
}

impl Inquiry {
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
