//! From what the stores say to a transaction's fate. Nothing here does I/O.
//!
//! ```text
//! begin ---> Ask the primary ---> Ended, Alive or Releasable
//!               |   ^    \
//!  async commit,|   |     `-- it is not the primary --> ReadRecord ---> Ended or Alive
//!  its time up  v   | it fell back to two phases        | none, and its time up
//!           CheckSecondaries ---> Ended        RollBackPrimary ---> Ended
//! ```
//!
//! The first question never ends a lock, because rolling back one that lies on its own commit
//! record crashes the store. Only after `LookForCommit` has found none may a question roll the primary back.
//!
//! The invariant: a prewritten lock ends only as its primary's record says, or
//! as all the keys of an async commit say together. Silence, an error and
//! "nothing recorded" are never taken for a rollback.

use std::collections::BTreeSet;

use gcutil::{Error, ErrorKind, Lock, Policy, Result, Timestamp};
use locktide_client::{Expiry, Outcome, SecondaryStatus, StatusQuery, TxnStatus};

/// What to do with an observed lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// The transaction has this outcome for good.
    Ended(Outcome),
    /// It is rolled back, and its primary had no record since its start, so no key of it has a commit.
    NeverCommitted,
    /// This pessimistic lock may go. That says nothing about its transaction.
    Releasable,
    /// Leave it.
    Alive { expires_at: Timestamp },
}

/// The next move towards a [`Fate`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Decided(Fate),
    Ask(StatusQuery),
    /// See whether one of these locks lies on its own commit record, which would decide.
    LookForCommit {
        under: Vec<Lock>,
        otherwise: Box<Step>,
    },
    /// Ask about the secondaries of this async-commit primary. That writes a rollback record
    /// on any that is not yet locked.
    CheckSecondaries(Lock),
    /// Look for the outcome in the primary key's history.
    ReadRecord,
    /// Ask about the primary key as about a secondary, which rolls it back under a shared lock too.
    RollBackPrimary,
}

/// The questions about one observed lock, under one policy.
pub(crate) struct Inquiry<'a> {
    observed: &'a Lock,
    expiry: Expiry,
}

impl<'a> Inquiry<'a> {
    pub(crate) fn new(observed: &'a Lock, policy: Policy) -> Result<Self> {
        if observed.start_ts >= policy.started_before() {
            let message = format!("it did not start before {}", policy.started_before());
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let expiry = match policy {
            Policy::Force(_) => Expiry::Always,
            Policy::Expired { now, .. } => Expiry::At(now),
            _ => return Err(Error::new(ErrorKind::Unsupported, format!("unknown {policy:?}"))),
        };
        Ok(Self { observed, expiry })
    }

    pub(crate) fn begin(&self) -> Step {
        // No answer could save a pessimistic lock from force, and it holds no data to save.
        if self.observed.is_pessimistic() && self.expiry == Expiry::Always {
            return Step::Decided(Fate::Releasable);
        }
        let mut query = self.query();
        query.expiry = Expiry::Never;
        Step::Ask(query)
    }

    /// Begins from the primary's lock as a scan saw it, which can save the first question.
    pub(crate) fn begin_at(&self, primary: &Lock) -> Step {
        if primary.async_commit || !self.is_over(primary) {
            return self.begin();
        }
        look_for_commit(vec![primary.clone()], Step::Ask(self.query()))
    }

    pub(crate) fn after_looking(&self, commit: Option<Timestamp>, otherwise: Step) -> Result<Step> {
        commit.map_or(Ok(otherwise), |commit_ts| self.ended(Outcome::Committed(commit_ts)))
    }

    pub(crate) fn after_status(&self, query: &StatusQuery, status: TxnStatus) -> Result<Step> {
        let observed = self.observed;
        let alive = |lock: &Lock| Step::Decided(Fate::Alive { expires_at: lock.expires_at() });
        Ok(match status {
            TxnStatus::Decided(outcome) => self.ended(outcome)?,
            TxnStatus::Locked(primary) if primary.start_ts != observed.start_ts => {
                return broken(format!(
                    "its primary answered for transaction {}",
                    primary.start_ts
                ));
            }
            TxnStatus::Locked(primary) if !self.is_over(&primary) => alive(&primary),
            TxnStatus::Locked(primary) if primary.async_commit && !query.force_sync_commit => {
                Step::CheckSecondaries(primary)
            }
            TxnStatus::Locked(primary) if query.expiry == Expiry::Never => {
                // For a pessimistic lock's sake, a store only releases a pessimistic primary.
                if primary.is_pessimistic() && observed.is_pessimistic() {
                    Step::Ask(self.query())
                } else {
                    look_for_commit(vec![primary], Step::Ask(self.query()))
                }
            }
            TxnStatus::Locked(_) => {
                return broken("its primary key is still locked after a rollback");
            }
            // The primary's prewrite may still be on its way.
            TxnStatus::NotFound if !query.rollback_if_missing => alive(observed),
            TxnStatus::NotFound => {
                return broken("the store wrote no rollback record on its unlocked primary key");
            }
            TxnStatus::NothingRecorded if observed.is_pessimistic() => {
                Step::Decided(Fate::Releasable)
            }
            TxnStatus::NothingRecorded => {
                return broken("its primary key records neither a commit nor a rollback");
            }
            // A store also says this of a finished primary that others now share.
            TxnStatus::PrimaryMismatch if !observed.is_pessimistic() => Step::ReadRecord,
            TxnStatus::PrimaryMismatch if self.is_over(observed) => Step::Decided(Fate::Releasable),
            TxnStatus::PrimaryMismatch => alive(observed),
        })
    }

    pub(crate) fn after_secondaries(
        &self,
        primary: &Lock,
        replies: &[SecondaryStatus],
    ) -> Result<Step> {
        let is_recorded = replies.iter().any(|reply| matches!(reply, SecondaryStatus::Decided(_)));
        match async_outcome(primary, replies)? {
            Some(outcome) if is_recorded => self.ended(outcome),
            // A primary that was locked again would suggest a later commit than the one it has.
            Some(outcome) => Ok(look_for_commit(vec![primary.clone()], self.ended(outcome)?)),
            None => {
                let mut query = self.query();
                query.force_sync_commit = true;
                let mut locks = vec![primary.clone()];
                for reply in replies {
                    if let SecondaryStatus::Locked(held) = reply {
                        locks.extend_from_slice(held);
                    }
                }
                Ok(look_for_commit(locks, Step::Ask(query)))
            }
        }
    }

    pub(crate) fn after_record(&self, record: Option<Outcome>) -> Result<Step> {
        match record {
            Some(outcome) => self.ended(outcome),
            // Waiting will not do: a shared lock pins no checkpoint, so nobody may ever clear it.
            None if self.is_over(self.observed) => Ok(Step::RollBackPrimary),
            None => Ok(Step::Decided(Fate::Alive { expires_at: self.observed.expires_at() })),
        }
    }

    pub(crate) fn after_rollback(&self, replies: &[SecondaryStatus]) -> Result<Step> {
        let [SecondaryStatus::Decided(outcome)] = replies else {
            let message = "the store says that its primary key is not a primary, yet that key is still locked";
            return Err(Error::new(ErrorKind::Unavailable, message));
        };
        self.ended(*outcome)
    }

    fn query(&self) -> StatusQuery {
        let mut query = StatusQuery::new(self.observed, self.expiry);
        query.rollback_if_missing = self.is_over(self.observed);
        query
    }

    /// Tells whether `lock` no longer protects its transaction.
    fn is_over(&self, lock: &Lock) -> bool {
        match self.expiry {
            Expiry::Always => true,
            Expiry::Never => false,
            Expiry::At(now) => lock.is_expired(now),
        }
    }

    fn ended(&self, outcome: Outcome) -> Result<Step> {
        match outcome {
            Outcome::Committed(commit_ts) if commit_ts <= self.observed.start_ts => {
                broken(format!("it would commit at {commit_ts}, which is not after its start"))
            }
            _ => Ok(Step::Decided(Fate::Ended(outcome))),
        }
    }
}

/// Returns how an async-commit transaction ended, or nothing if it fell back
/// to two phases, where the primary alone decides.
pub(crate) fn async_outcome(
    primary: &Lock,
    replies: &[SecondaryStatus],
) -> Result<Option<Outcome>> {
    let mut recorded = None;
    let mut locks = vec![primary];
    for reply in replies {
        match reply {
            SecondaryStatus::Locked(held) => locks.extend(held),
            SecondaryStatus::Decided(outcome) => {
                if let Some(other) = recorded.replace(*outcome).filter(|other| other != outcome) {
                    return broken(format!("its keys disagree: {other:?} and {outcome:?}"));
                }
            }
        }
    }
    if let Some(other) = locks.iter().find(|lock| lock.start_ts != primary.start_ts) {
        return broken(format!("key {} answered for transaction {}", other.key, other.start_ts));
    }
    // The client takes the largest that any store gave it, and the primary's is one of them.
    let earliest_commit = (locks.iter().filter(|lock| lock.async_commit))
        .fold(Timestamp::ZERO, |latest, lock| latest.max(lock.min_commit_ts));
    match recorded {
        Some(Outcome::Committed(commit_ts)) if commit_ts < earliest_commit => broken(format!(
            "it committed at {commit_ts}, but a lock's min_commit_ts is {earliest_commit}"
        )),
        Some(outcome) => Ok(Some(outcome)),
        None if locks.iter().any(|lock| !lock.async_commit) => Ok(None),
        None => {
            let locked: BTreeSet<_> = locks.iter().map(|lock| &lock.key).collect();
            match primary.secondaries.iter().find(|key| !locked.contains(key)) {
                Some(key) => broken(format!("no store answered for its key {key}")),
                None => Ok(Some(Outcome::Committed(earliest_commit))),
            }
        }
    }
}

fn look_for_commit(under: Vec<Lock>, otherwise: Step) -> Step {
    Step::LookForCommit { under, otherwise: Box::new(otherwise) }
}

fn broken<T>(how: impl Into<String>) -> Result<T> {
    Err(Error::new(ErrorKind::Protocol, how))
}

#[cfg(test)]
mod tests;
