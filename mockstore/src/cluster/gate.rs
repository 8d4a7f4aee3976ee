//! The gate that every request passes: it is counted, shown to the hook, and may suffer a fault.
//!
//! Faults wrap the services and never reach into them. A request is therefore applied whole or
//! not at all, as on a real network, and what a fault decides is only whether and when it is
//! applied and whether its caller finds out.

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::oneshot;
use tonic::Status;

use super::Cluster;
use crate::model::faults::{Effect, RegionError, Rpc};
use crate::model::node::Node;

/// Why a request got no answer from its service.
pub(crate) enum Failure {
    Status(Status),
    Region(RegionError),
}

/// Counts a request as unanswered until this is dropped.
struct InFlight<'a> {
    cluster: &'a Cluster,
    node: Node,
    rpc: Rpc,
}

impl Cluster {
    /// Lets one request through to `work`, or does to it what a fault says.
    pub(crate) async fn admit<T: Send + 'static>(
        &self,
        node: Node,
        rpc: Rpc,
        work: BoxFuture<'static, Result<T, Status>>,
    ) -> Result<T, Failure> {
        self.run_hook(&self.shared.request_hook, |hook| hook(self, node, rpc));
        let effect = self.shared.traffic.lock().arrive(node, rpc);
        let _in_flight = InFlight { cluster: self, node, rpc };
        let outcome = match effect {
            None => work.await,
            Some(Effect::DropRequest) => Err(Status::unavailable("the request was lost")),
            Some(Effect::DropReply) => {
                work.await.and(Err(Status::unavailable("the reply was lost")))
            }
            Some(Effect::Delay(delay)) => {
                // Its own task, so that the request lands even if this call is dropped.
                let (sender, landed) = oneshot::channel();
                let late = tokio::time::sleep(delay).then(|()| work);
                self.spawn(late.map(|outcome| drop(sender.send(outcome))));
                landed.await.unwrap_or_else(|_| Err(Status::unavailable("the cluster is gone")))
            }
            Some(Effect::DelayReply(delay)) => {
                let outcome = work.await;
                tokio::time::sleep(delay).await;
                outcome
            }
            Some(Effect::Hang) => std::future::pending().await,
            Some(Effect::Refuse(error)) => return Err(Failure::Region(error)),
            Some(Effect::Unimplemented) => {
                Err(Status::unimplemented(format!("unknown method {rpc}")))
            }
            Some(Effect::OversizedReply) => {
                work.await.and(Err(Status::out_of_range("decoded message length too large")))
            }
            Some(Effect::Fail) => Err(Status::unknown(format!("{rpc} failed"))),
        };
        outcome.map_err(Failure::Status)
    }
}

impl From<Failure> for Status {
    fn from(refusal: Failure) -> Self {
        match refusal {
            Failure::Status(status) => status,
            Failure::Region(_) => Self::resource_exhausted("rate limit exceeded"),
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.cluster.shared.traffic.lock().leave(self.node, self.rpc);
    }
}
