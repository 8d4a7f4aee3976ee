//! Applying the outcomes of a page, in as few requests as is safe.
//!
//! One `ResolveLock` can settle many transactions, but it reaches their locks in the whole region,
//! seen or not. The store panics if it meets either of these:
//!
//! | State | So a transaction joins the request only if |
//! |---|---|
//! | Two of them hold one shared lock | it has none in the region, and is optimistic, so it can take none later |
//! | One to roll back lies on its own commit record | it cannot have committed, or all its keys in the region were read |
//!
//! Every other transaction gets a request of its own, which names its keys on the page.

use std::collections::BTreeMap;

use gcutil::{Error, Lock, Region, Result, Tally, Timestamp};
use locktide_client::{Applied, Outcome};

use crate::checker::Checker;
use crate::failures::{Failures, until_outage};
use crate::own_commit;
use crate::region_scans::RegionScans;

/// A transaction's outcome, and its prewritten locks on the page.
pub(crate) struct Settlement<'a> {
    pub(crate) locks: Vec<&'a Lock>,
    pub(crate) outcome: Outcome,
    /// It is to be rolled back, and yet may have committed, since GC drops a primary's record.
    pub(crate) may_have_committed: bool,
}

pub(crate) struct Settler<'a> {
    pub(crate) checker: &'a Checker,
    pub(crate) scans: &'a RegionScans,
    pub(crate) region: &'a Region,
    pub(crate) page: &'a [Lock],
    pub(crate) tally: &'a mut Tally,
    pub(crate) failures: &'a mut Failures,
}

impl<'a> Settler<'a> {
    /// A transaction that cannot be settled goes to the failures, and the others still end.
    pub(crate) async fn settle(mut self, settlements: Vec<Settlement<'a>>) -> Result<Applied> {
        let (settlements, mut alone) = self.check_rollbacks(settlements).await?;
        let (together, others) = self.split(settlements).await;
        alone.extend(others);
        for settlement in together.iter().chain(&alone) {
            match settlement.outcome {
                Outcome::Committed(_) => self.tally.note_committed(settlement.start_ts()),
                Outcome::RolledBack => self.tally.note_rolled_back(settlement.start_ts()),
            }
        }
        let client = &self.checker.client;
        let outcomes: Vec<_> = together.iter().map(|it| (it.start_ts(), it.outcome)).collect();
        match client.resolve_in_region(self.region, &outcomes).await {
            Ok(Applied::Done) => {}
            // Requests that name their keys suit a region of any bounds.
            Ok(Applied::RegionChanged) if together.len() > 1 => alone.extend(together),
            // One lock that the store will not commit fails the whole request. Singly,
            // the others are settled and the error names the right transaction.
            Err(error) if together.len() > 1 && !error.is_transient() => alone.extend(together),
            Err(error) if together.len() == 1 => self.failures.add(together[0].failure(error)),
            interrupted => return interrupted,
        }
        let by_keys = |index: usize| {
            let settlement = &alone[index];
            async move {
                let keys: Vec<_> = settlement.locks.iter().map(|lock| lock.key.clone()).collect();
                let resolved =
                    client.resolve_keys(settlement.start_ts(), settlement.outcome, &keys).await;
                resolved.map_err(|error| settlement.failure(error))
            }
        };
        let settled = until_outage(alone.len(), by_keys).await;
        settled.into_iter().filter_map(Result::err).for_each(|error| self.failures.add(error));
        Ok(Applied::Done)
    }

    /// Reads the keys of the rollbacks that may have committed. Returns the settlements that stand as
    /// they are, and those for transactions with a lock on its own commit record, which is committed again.
    async fn check_rollbacks(
        &mut self,
        settlements: Vec<Settlement<'a>>,
    ) -> Result<(Vec<Settlement<'a>>, Vec<Settlement<'a>>)> {
        let Checker { client, histories, .. } = self.checker;
        let doubtful = settlements.iter().filter(|settlement| settlement.may_have_committed);
        let locks: Vec<_> = doubtful.flat_map(|settlement| &settlement.locks).copied().collect();
        let mut standing: BTreeMap<_, _> =
            settlements.into_iter().map(|it| (it.start_ts(), it)).collect();
        let (mut amended, mut commits) = (BTreeMap::new(), Vec::new());
        for suspect in own_commit::suspects(client, &locks).await? {
            let lock = suspect.lock;
            match suspect.confirm(client, histories).await {
                Ok(None) => continue,
                Ok(Some(commit_ts)) => {
                    let outcome = Outcome::Committed(commit_ts);
                    commits.push(Settlement {
                        locks: vec![lock],
                        outcome,
                        may_have_committed: false,
                    });
                }
                Err(error) if error.is_transient() => return Err(error.context(about(lock))),
                Err(error) => self.failures.add(error.context(about(lock))),
            }
            amended.extend(standing.remove_entry(&lock.start_ts));
            let rest: &mut Settlement =
                amended.get_mut(&lock.start_ts).expect("it had a settlement");
            rest.locks.retain(|other| other.key != lock.key);
        }
        commits.extend(amended.into_values().filter(|rest| !rest.locks.is_empty()));
        Ok((standing.into_values().collect(), commits))
    }

    /// Returns the settlements that may share a request to the whole region, and the others.
    async fn split(
        &self,
        settlements: Vec<Settlement<'a>>,
    ) -> (Vec<Settlement<'a>>, Vec<Settlement<'a>>) {
        let Self { checker: Checker { client, policy, .. }, scans, region, page, .. } = self;
        let max_ts = policy.started_before().prev();
        let is_whole = scans.is_whole(region, max_ts, page);
        let (mut together, mut alone): (Vec<_>, Vec<_>) =
            settlements.into_iter().partition(|settlement| {
                let is_optimistic =
                    settlement.locks.iter().all(|lock| lock.for_update_ts.is_none());
                is_optimistic
                    && (is_whole || !settlement.may_have_committed)
                    && !client.is_suspected(settlement.start_ts())
            });
        if together.len() > 1 {
            let shared_holders = scans.shared_holders(client, region, max_ts).await;
            let may_share = |it: &mut Settlement| {
                shared_holders.as_ref().is_none_or(|s| s.contains(&it.start_ts()))
            };
            alone.extend(together.extract_if(.., may_share));
        }
        // A request for one transaction follows a merge, to keys that nobody has read.
        if matches!(together[..], [Settlement { may_have_committed: true, .. }]) {
            alone.append(&mut together);
        }
        (together, alone)
    }
}

impl Settlement<'_> {
    fn start_ts(&self) -> Timestamp {
        self.locks[0].start_ts
    }

    fn failure(&self, error: Error) -> Error {
        error.context(about(self.locks[0]))
    }
}

pub(crate) fn about(lock: &Lock) -> String {
    format!("cannot settle transaction {} on key {}", lock.start_ts, lock.key)
}
