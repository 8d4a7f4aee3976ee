//! The resolver: it has each transaction of a page judged, and then has the outcomes applied.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use gcutil::{
    Error, ErrorKind, KeyRange, Lock, LockResolver, Page, Policy, Region, Resolution, Result,
    Sweep, Tally, Timestamp, async_trait,
};
use locktide_client::{Applied, Client, Outcome};
use parking_lot::Mutex;

use crate::Filter;
use crate::group::Group;
use crate::judge::Judge;
use crate::settle::{Ending, Settler, about};
use crate::survey::Surveys;
use crate::verdict::{Fate, Inquiry, Step};
use crate::verdict_cache::VerdictCache;

/// Bounds the memory of a page in progress. The client's per-store limit bounds the load.
const GROUPS_IN_FLIGHT: usize = 32;

/// Settles locks under either [`Policy`]. Clones share what they have learned.
#[derive(Clone)]
pub struct Resolver {
    client: Client,
    verdicts: Arc<VerdictCache>,
    surveys: Arc<Surveys>,
    latest_judge: Arc<Mutex<Option<Arc<Judge>>>>,
}

impl Resolver {
    /// Resolves through `client`.
    pub fn new(client: Client) -> Self {
        Self {
            client,
            verdicts: Arc::default(),
            surveys: Arc::default(),
            latest_judge: Arc::default(),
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

    fn judge_for(&self, policy: Policy) -> Arc<Judge> {
        let mut latest = self.latest_judge.lock();
        latest.take_if(|judge| judge.policy != policy);
        latest.get_or_insert_with(|| Arc::new(Judge::new(self.client.clone(), policy))).clone()
    }

    /// Finds the group's fate, and releases its locks if they are pessimistic and may go.
    async fn fate_of(&self, group: &Group<'_>, judge: &Judge) -> Result<Fate> {
        let witness = group.witness();
        let inquiry = Inquiry::new(witness, judge.policy).map_err(|e| e.context(about(witness)))?;
        let begin = || group.primary().map_or_else(|| inquiry.begin(), |it| inquiry.begin_at(it));
        let fate = match inquiry.begin() {
            Step::Decided(fate) => fate,
            _ => {
                let fate =
                    self.verdicts.fate_of(witness, || judge.inquire(witness, &inquiry, begin()));
                fate.await.map_err(|error| error.elsewhere(about(witness)))?
            }
        };
        if witness.is_pessimistic() && !matches!(fate, Fate::Alive { .. }) {
            let keys = group.keys();
            let release =
                self.client.rollback_pessimistic(witness.start_ts, group.for_update_ts(), &keys);
            release.await.map_err(|error| error.context(about(witness)))?;
            return Ok(Fate::Abandoned);
        }
        Ok(fate)
    }

    /// Adds what `fate` asks for. Fails if a transaction has two outcomes, for then nothing on
    /// the page can be trusted.
    fn note<'a>(
        &self,
        group: &Group<'a>,
        fate: Fate,
        endings: &mut BTreeMap<Timestamp, Ending<'a>>,
        tally: &mut Tally,
    ) -> Result<()> {
        let (witness, start_ts) = (group.witness(), group.witness().start_ts);
        let (outcome, is_doubtful) = match fate {
            Fate::Ended(outcome) => (outcome, outcome == Outcome::RolledBack),
            Fate::NeverCommitted => (Outcome::RolledBack, self.client.is_suspected(start_ts)),
            Fate::Abandoned => {
                tally.note_released(start_ts);
                return Ok(());
            }
            Fate::Alive { expires_at } => {
                tally.note_alive(witness, expires_at);
                return Ok(());
            }
        };
        let ending =
            endings.entry(start_ts).or_insert(Ending { locks: Vec::new(), outcome, is_doubtful });
        if ending.outcome != outcome {
            let message = format!("its primaries disagree: {:?} and {outcome:?}", ending.outcome);
            return Err(Error::new(ErrorKind::Protocol, message).context(about(witness)));
        }
        ending.locks.extend(group.locks());
        ending.is_doubtful |= is_doubtful;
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
        self.surveys.note_page(range, max_ts, &page);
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
        let (groups, judge) = (Group::all(locks), &*self.judge_for(policy));
        let judged = |index: usize| {
            let group = &groups[index];
            async move { Ok((group, self.fate_of(group, judge).await?)) }
        };
        let (mut endings, mut tally, mut failures) = <(_, _, Failures)>::default();
        for judged in until_outage(groups.len(), judged).await {
            match judged {
                Ok((group, fate)) => self.note(group, fate, &mut endings, &mut tally)?,
                // A transaction that cannot be judged does not keep the others from ending.
                Err(error) => failures.add(error),
            }
        }

        let (surveys, page) = (&*self.surveys, locks);
        let settler =
            Settler { judge, surveys, region, page, tally: &mut tally, failures: &mut failures };
        let applied = Box::pin(settler.settle(endings.into_values().collect())).await;
        let applied = applied.map_err(|error| failures.add(error));
        match (failures, applied) {
            (Failures { first: Some(error), .. }, _) => Err(error),
            (Failures { saw_death: false, .. }, Ok(Applied::Done)) => Ok(Resolution::Done(tally)),
            // After a death too, the walk scans again, and every key is read before the next write.
            _ => Ok(Resolution::RegionChanged),
        }
    }
}

/// What went wrong on a page.
#[derive(Default)]
pub(crate) struct Failures {
    first: Option<Error>,
    /// A store died under a write. That alone is no failure.
    saw_death: bool,
}

impl Failures {
    pub(crate) fn add(&mut self, error: Error) {
        if Client::is_death(&error) {
            self.saw_death = true;
        } else {
            self.first.get_or_insert(error);
        }
    }
}

/// Runs `work` on each index below `count`, several at a time, and returns the results as they end.
///
/// After an outage nothing more starts, since each could spend a whole retry budget on it. What has
/// started is never dropped, for the client must see whether a store dies under a write.
pub(crate) async fn until_outage<T, F>(count: usize, work: impl Fn(usize) -> F) -> Vec<Result<T>>
where
    F: Future<Output = Result<T>>,
{
    let mut waiting = 0..count;
    let mut running: FuturesUnordered<_> =
        waiting.by_ref().take(GROUPS_IN_FLIGHT).map(&work).collect();
    let mut results = Vec::with_capacity(count);
    while let Some(result) = running.next().await {
        if result.as_ref().is_err_and(Error::is_transient) {
            waiting = 0..0;
        }
        running.extend(waiting.next().map(&work));
        results.push(result);
    }
    results
}
