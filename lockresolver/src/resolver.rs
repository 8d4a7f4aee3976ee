//! The resolver: it has each transaction of a page judged, and then has the outcomes applied.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use gcutil::{
    Error, ErrorKind, Key, KeyRange, Lock, LockResolver, Page, Policy, Region, Resolution, Result,
    Sweep, Tally, Timestamp, async_trait,
};
use locktide_client::{Applied, Client, Outcome};
use parking_lot::Mutex;

use crate::Filter;
use crate::checker::Checker;
use crate::failures::{Failures, until_outage};
use crate::group::Group;
use crate::marked_keys::MarkedKeys;
use crate::region_scans::RegionScans;
use crate::settle::{Settlement, Settler, about};
use crate::verdict::{Fate, Inquiry, Step};
use crate::verdict_cache::VerdictCache;

/// Settles locks under either [`Policy`]. Clones share what they have learned.
#[derive(Clone)]
pub struct Resolver {
    client: Client,
    verdicts: Arc<VerdictCache>,
    scans: Arc<RegionScans>,
    marked: Arc<MarkedKeys>,
    latest_checker: Arc<Mutex<Option<Arc<Checker>>>>,
}

impl Resolver {
    /// Resolves through `client`.
    pub fn new(client: Client) -> Self {
        Self {
            client,
            verdicts: Arc::new(VerdictCache::new()),
            scans: Arc::new(RegionScans::new()),
            marked: Arc::default(),
            latest_checker: Arc::default(),
        }
    }

    /// Settles the selected transactions that are decided or expired, and leaves the rest alone.
    ///
    /// A store may settle all of a transaction's locks in a region together, also
    /// those just outside the filter's ranges.
    ///
    /// # Errors
    ///
    /// If PD gives no time, the filter names a future one, or a store is too old to verify a
    /// primary key. Ranges that fail are in the result.
    pub async fn resolve_expired(&self, filter: &Filter) -> Result<Sweep> {
        self.client.prepare_to_settle().await?;
        Ok(filter.walk(&self.client, Arc::new(self.clone())).await?.1)
    }

    fn checker_for(&self, policy: Policy) -> Arc<Checker> {
        let mut latest = self.latest_checker.lock();
        latest.take_if(|checker| checker.policy != policy);
        let new = || Arc::new(Checker::new(self.client.clone(), policy, self.marked.clone()));
        latest.get_or_insert_with(new).clone()
    }

    /// Finds the group's fate, and releases its locks if they are pessimistic and may go.
    async fn fate_of(&self, group: &Group<'_>, checker: &Checker) -> Result<Fate> {
        let sample = group.sample();
        let inquiry = Inquiry::new(sample, checker.policy).map_err(|e| e.context(about(sample)))?;
        let begin = || group.primary().map_or_else(|| inquiry.begin(), |it| inquiry.begin_at(it));
        let fate = match inquiry.begin() {
            Step::Decided(fate) => fate,
            _ => {
                let fate =
                    self.verdicts.fate_of(sample, || checker.inquire(sample, &inquiry, begin()));
                fate.await.map_err(|error| error.elsewhere(about(sample)))?
            }
        };
        if sample.is_pessimistic() && !matches!(fate, Fate::Alive { .. }) {
            let keys = group.keys();
            let release =
                self.client.rollback_pessimistic(sample.start_ts, group.for_update_ts(), &keys);
            release.await.map_err(|error| error.context(about(sample)))?;
            return Ok(Fate::Releasable);
        }
        Ok(fate)
    }

    /// Adds what `fate` asks for. Fails if a transaction has two outcomes, for then nothing on
    /// the page can be trusted.
    fn note<'a>(
        &self,
        group: &Group<'a>,
        fate: Fate,
        settlements: &mut BTreeMap<Timestamp, Settlement<'a>>,
        tally: &mut Tally,
    ) -> Result<()> {
        let (sample, start_ts) = (group.sample(), group.sample().start_ts);
        let (outcome, may_have_committed) = match fate {
            Fate::Ended(outcome) => (outcome, outcome == Outcome::RolledBack),
            Fate::NeverCommitted => (Outcome::RolledBack, self.client.is_suspected(start_ts)),
            Fate::Releasable => {
                tally.note_released(start_ts);
                return Ok(());
            }
            Fate::Alive { expires_at } => {
                tally.note_alive(sample, expires_at);
                return Ok(());
            }
        };
        let settlement = settlements.entry(start_ts).or_insert(Settlement {
            locks: Vec::new(),
            outcome,
            may_have_committed,
        });
        if settlement.outcome != outcome {
            let message = format!(
                "its locks name two primary keys, which disagree: {:?} and {outcome:?}",
                settlement.outcome
            );
            return Err(Error::new(ErrorKind::Protocol, message).context(about(sample)));
        }
        settlement.locks.extend(group.locks());
        settlement.may_have_committed |= may_have_committed;
        Ok(())
    }
}

#[async_trait]
impl LockResolver for Resolver {
    async fn scan_locks(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        limit: NonZeroU32,
    ) -> Result<Page> {
        let page = self.client.scan_locks(range, max_ts, limit).await?;
        self.scans.note_page(range, max_ts, &page);
        Ok(page)
    }

    async fn resolve_locks(
        &self,
        region: &Region,
        locks: &[Lock],
        policy: Policy,
    ) -> Result<Resolution> {
        let prepared = self.client.prepare_to_settle().await;
        prepared.map_err(|error| error.elsewhere("cannot settle locks"))?;
        let (groups, checker) = (Group::all(locks), &*self.checker_for(policy));
        let judged = |index: usize| {
            let group = &groups[index];
            async move { Ok((group, self.fate_of(group, checker).await?)) }
        };
        let (mut settlements, mut tally, mut failures) = <(_, _, Failures)>::default();
        for judged in until_outage(groups.len(), judged).await {
            match judged {
                Ok((group, fate)) => self.note(group, fate, &mut settlements, &mut tally)?,
                // A transaction that cannot be judged does not keep the others from ending.
                Err(error) => failures.add(error),
            }
        }

        let (scans, page) = (&*self.scans, locks);
        let settler =
            Settler { checker, scans, region, page, tally: &mut tally, failures: &mut failures };
        let applied = Box::pin(settler.settle(settlements.into_values().collect())).await;
        let applied = applied.map_err(|error| failures.add(error));
        match (failures, applied) {
            (Failures { first: Some(error), .. }, _) => Err(error),
            (Failures { saw_death: false, .. }, Ok(Applied::Done)) => Ok(Resolution::Done(tally)),
            // After a death too, the walk scans again, and every key is read before the next write.
            _ => Ok(Resolution::RegionChanged),
        }
    }

    fn take_marked_keys(&self) -> Vec<Key> {
        self.marked.take()
    }
}
