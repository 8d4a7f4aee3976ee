//! Calls to PD's leader, across its failures.
//!
//! Every call made here can be repeated without harm, so a timeout or a lost reply is met by
//! finding the leader again and asking again. No reply leaves this module before its header has
//! been checked.

mod members;
mod reply;
mod tso;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use gcutil::{Backoff, Error, ErrorKind, Result, async_trait};
use locktide_proto::pdpb::RequestHeader;
use locktide_proto::pdpb::pd_client::PdClient;
use locktide_proto::{Channel, Connector};
use tonic::{Code, Response, Status};

use self::members::Members;
pub(crate) use self::reply::{Declined, Reply, TOO_MANY_OPERATIONS};
use crate::transport::{MAX_MESSAGE_BYTES, within};

/// PD answers from memory or after one write to etcd.
const FIRST_DEADLINE: Duration = Duration::from_secs(5);
/// Each timeout doubles the deadline up to this, so that a PD that is merely slow gets through.
const LONGEST_DEADLINE: Duration = Duration::from_secs(20);
/// Outlasts an election, which takes PD some ten seconds.
pub(crate) const RETRY_BUDGET: Duration = Duration::from_secs(30);

pub(crate) struct Pd {
    members: Members,
    /// The latest timestamp that PD has issued to this client.
    latest_tso: AtomicU64,
}

/// The leader as one attempt sees it.
pub(crate) struct Leader {
    pub(crate) channel: Channel,
    pub(crate) header: Option<RequestHeader>,
}

impl Leader {
    pub(crate) fn client(&self) -> PdClient<Channel> {
        PdClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}

impl Pd {
    pub(crate) async fn connect(pd: &[String], connector: Arc<dyn Connector>) -> Result<Self> {
        let members = Members::connect(pd, connector).await?;
        Ok(Self { members, latest_tso: AtomicU64::new(0) })
    }

    pub(crate) fn cluster_id(&self) -> u64 {
        self.members.cluster_id()
    }

    /// Has the leader do `what`, such as "list regions", by running `send` until it is answered.
    pub(crate) async fn call<R: Reply, F: Future<Output = Result<Response<R>, Status>>>(
        &self,
        what: &str,
        send: impl Fn(Leader) -> F,
    ) -> Result<R> {
        Ok(self.try_call(what, send).await??)
    }

    /// As [`call`](Self::call), for a caller to whom some refusals are answers.
    pub(crate) async fn try_call<R: Reply, F: Future<Output = Result<Response<R>, Status>>>(
        &self,
        what: &str,
        send: impl Fn(Leader) -> F,
    ) -> Result<Result<R, Declined>> {
        self.attempt(what, None, send).await
    }

    /// As [`call`](Self::call), for a method that many releases lack. From those it returns nothing.
    pub(crate) async fn call_if_supported<
        R: Reply,
        F: Future<Output = Result<Response<R>, Status>>,
    >(
        &self,
        what: &str,
        send: impl Fn(Leader) -> F,
    ) -> Result<Option<R>> {
        match self.attempt(what, Some(ErrorKind::Unsupported), send).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
            answer => Ok(Some(answer??)),
        }
    }

    /// A failure of the `expected` kind casts no doubt on who answered.
    async fn attempt<R: Reply, F: Future<Output = Result<Response<R>, Status>>>(
        &self,
        what: &str,
        expected: Option<ErrorKind>,
        send: impl Fn(Leader) -> F,
    ) -> Result<Result<R, Declined>> {
        let mut backoff = self.backoff();
        let mut has_refreshed = false;
        let mut deadline = FIRST_DEADLINE;
        loop {
            let view = self.members.view();
            let answer = match &view.leader {
                Ok(member) => {
                    let leader = Leader { channel: member.channel.clone(), header: self.header() };
                    let reply = within(deadline, send(leader)).await;
                    if reply.as_ref().is_err_and(|status| status.code() == Code::DeadlineExceeded) {
                        deadline = LONGEST_DEADLINE.min(deadline * 2);
                    }
                    let address = &member.address;
                    reply::check(
                        self.cluster_id(),
                        reply,
                        &format_args!("PD {address} cannot {what}"),
                    )
                }
                Err(error) => Err(error.clone()),
            };
            match answer {
                Err(error) if error.is_transient() => {
                    tracing::debug!("{error:#}");
                    backoff.pause_after(error).await?;
                    has_refreshed = false;
                    self.members.refresh(&view).await;
                }
                // A lasting fault in the view was found by an earlier call, and may be over.
                Err(_) if view.leader.is_err() => {
                    self.members.refresh(&view).await;
                    self.members.view().leader.as_ref().map_err(Error::clone)?;
                }
                // The leader may have moved, and left its address to another cluster or program.
                Err(error) if !has_refreshed && Some(error.kind()) != expected => {
                    has_refreshed = true;
                    self.members.refresh(&view).await;
                    if self.members.view().has_leader_of(&view) {
                        return Err(error);
                    }
                }
                answer => return answer,
            }
        }
    }

    /// Paces the attempts of one call, or of one wait for PD's view of a region to mend.
    pub(crate) fn backoff(&self) -> Backoff {
        Backoff::new(Duration::from_millis(50), Duration::from_secs(2), RETRY_BUDGET)
    }

    fn header(&self) -> Option<RequestHeader> {
        let (cluster_id, caller_id) = (self.cluster_id(), "locktide".to_owned());
        Some(RequestHeader { cluster_id, caller_id, ..Default::default() })
    }
}

#[doc(hidden)]
impl crate::Client {
    /// Returns the address of PD's leader as it was last looked for, or why none was found.
    pub fn pd_leader(&self) -> Result<String> {
        self.pd().members.view().leader.clone().map(|leader| leader.address.to_string())
    }
}

#[async_trait]
impl crate::etcd::Members for Pd {
    fn cluster_id(&self) -> u64 {
        self.members.cluster_id()
    }

    fn channels(&self) -> Vec<(String, Channel)> {
        let view = self.members.view();
        view.members.iter().map(|m| (m.address.to_string(), m.channel.clone())).collect()
    }

    async fn refresh(&self) {
        self.members.refresh(&self.members.view()).await;
    }
}
