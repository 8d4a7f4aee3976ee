//! Sending the status checks that `verdict` asks for.

use std::sync::Arc;

use gcutil::{ErrorKind, Lock, Policy, Result, Timestamp};
use locktide_client::{Client, Outcome};

use crate::histories::Histories;
use crate::marked_keys::MarkedKeys;
use crate::outages::Outages;
use crate::own_commit;
use crate::verdict::{Fate, Inquiry, Step};

/// What the inquiries of one sweep share. A sweep is known by its policy, which holds its time.
pub(crate) struct Checker {
    pub(crate) client: Client,
    pub(crate) policy: Policy,
    pub(crate) histories: Histories,
    outages: Outages,
    marked: Arc<MarkedKeys>,
}

impl Checker {
    pub(crate) fn new(client: Client, policy: Policy, marked: Arc<MarkedKeys>) -> Self {
        let (histories, outages) = Default::default();
        Self { client, policy, histories, outages, marked }
    }

    /// Follows `inquiry` from `step` to the fate of `observed`.
    pub(crate) async fn inquire(
        &self,
        observed: &Lock,
        inquiry: &Inquiry<'_>,
        step: Step,
    ) -> Result<Fate> {
        let store = self.client.locate(&observed.primary).await?.leader;
        self.outages.check(store)?;
        let fate = self.follow(observed, inquiry, step).await;
        let outage = fate.as_ref().err().filter(|e| e.is_transient() && !Client::is_death(e));
        self.outages.note(store, outage);
        fate
    }

    /// Ends within eight steps: only the first query spares an expired lock, and one that forces
    /// two phases never leads to the secondaries.
    async fn follow(&self, observed: &Lock, inquiry: &Inquiry<'_>, mut step: Step) -> Result<Fate> {
        let (client, start_ts) = (&self.client, observed.start_ts);
        let mut was_untouched = false;
        loop {
            step = match step {
                Step::Decided(Fate::Ended(Outcome::RolledBack)) if was_untouched => {
                    return Ok(Fate::NeverCommitted);
                }
                Step::Decided(fate) => return Ok(fate),
                // The calls are boxed so that the many groups that only wait for an answer stay small.
                Step::Ask(query) => {
                    let status = Box::pin(client.check_txn_status(&query)).await;
                    self.marked.after_status(observed, &query, &status);
                    inquiry.after_status(&query, status?)?
                }
                Step::LookForCommit { under, otherwise } => {
                    let locks = Vec::from_iter(&under);
                    let suspects = own_commit::suspects(client, &locks).await?;
                    was_untouched = suspects.is_empty();
                    inquiry
                        .after_looking(Box::pin(self.commit_under(&suspects)).await?, *otherwise)?
                }
                Step::CheckSecondaries(primary) => {
                    let replies = client.check_secondaries(start_ts, &primary.secondaries);
                    let replies = Box::pin(replies).await;
                    self.marked.after_secondaries(&primary, &replies);
                    inquiry.after_secondaries(&primary, &replies?)?
                }
                Step::ReadRecord => inquiry.after_record(Box::pin(self.record(observed)).await?)?,
                Step::RollBackPrimary => {
                    let primary = std::slice::from_ref(&observed.primary);
                    let replies = client.check_secondaries(start_ts, primary);
                    inquiry.after_rollback(&Box::pin(replies).await?)?
                }
            };
        }
    }

    async fn commit_under(
        &self,
        suspects: &[own_commit::Suspect<'_>],
    ) -> Result<Option<Timestamp>> {
        for suspect in suspects {
            if let Some(commit_ts) = suspect.confirm(&self.client, &self.histories).await? {
                return Ok(Some(commit_ts));
            }
        }
        Ok(None)
    }

    /// An old or unreadable history may miss the record. That only leads to waiting out the TTL and
    /// rolling the primary back, which then finds the record too.
    async fn record(&self, observed: &Lock) -> Result<Option<Outcome>> {
        match self.histories.read(&self.client, &observed.primary, |_| true).await {
            Err(error) if error.kind() == ErrorKind::Refused => Ok(None),
            history => history?.outcome(observed.start_ts),
        }
    }
}
