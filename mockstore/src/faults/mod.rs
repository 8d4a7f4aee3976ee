//! The gate that every request passes: it is counted, shown to the hook, and may suffer a fault.
//!
//! Faults wrap the services and never reach into them. A request is therefore applied whole or
//! not at all, as on a real network, and what a fault decides is only whether and when it is
//! applied and whether its caller finds out.

mod fault;
mod hook;
mod rpc;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tonic::Status;

pub use fault::{Effect, Fault, RegionError};
pub(crate) use hook::Hook;
pub use rpc::Rpc;

use crate::Cluster;
use crate::net::Node;

pub(crate) type RequestHook = dyn FnMut(&Cluster, Node, Rpc) + Send;

/// A fault that [`Cluster::inject`] has put in place. Dropping this leaves the fault there.
#[derive(Clone, Debug)]
pub struct Injected(Arc<Mutex<Armed>>);

#[derive(Debug)]
struct Armed {
    fault: Fault,
    hits: u64,
}

/// Why a request got no answer from its service.
pub(crate) enum Refusal {
    Status(Status),
    Region(RegionError),
}

#[derive(Default)]
pub(crate) struct Traffic {
    faults: Vec<Injected>,
    counts: BTreeMap<(Rpc, Node), u64>,
    loads: BTreeMap<Node, Load>,
    /// The ids of the regions that have been scanned for locks.
    pub scanned: BTreeSet<u64>,
}

/// Requests to regions that have arrived and are not yet answered.
#[derive(Default)]
struct Load {
    in_flight: usize,
    peak: usize,
}

/// Counts a request as unanswered until this is dropped.
struct InFlight<'a> {
    cluster: &'a Cluster,
    node: Node,
    rpc: Rpc,
}

impl Cluster {
    /// Puts `fault` in place. Where several match a request, the oldest decides.
    pub fn inject(&self, fault: Fault) -> Injected {
        if let Some(node) = fault.node {
            self.assert_has(node);
        }
        let injected = Injected(Arc::new(Mutex::new(Armed { fault, hits: 0 })));
        self.shared.traffic.lock().faults.push(injected.clone());
        injected
    }

    /// Ends every fault: nodes resume, PD and all regions have leaders, and PD tells the truth.
    ///
    /// Hooks stay, and so does what a [`Host`](crate::Host) is cut off from.
    pub fn heal(&self) {
        self.shared.traffic.lock().faults.clear();
        self.nodes().into_iter().for_each(|node| self.resume(node));
        self.elect_missing_leaders();
        self.state().pd.heal();
        self.heal_backups();
    }

    /// Calls `hook` as each request arrives, before any fault. It replaces the previous hook.
    ///
    /// The hook may do anything to the cluster except set a hook.
    pub fn on_request(&self, hook: impl FnMut(&Cluster, Node, Rpc) + Send + 'static) {
        self.shared.request_hook.set(Box::new(hook));
    }

    /// How many requests of this kind have arrived, failed ones included.
    pub fn count(&self, rpc: Rpc) -> u64 {
        self.counts().get(&rpc).copied().unwrap_or(0)
    }

    /// How many requests of this kind have arrived at `node`.
    pub fn count_at(&self, node: Node, rpc: Rpc) -> u64 {
        self.assert_has(node);
        self.shared.traffic.lock().counts.get(&(rpc, node)).copied().unwrap_or(0)
    }

    /// The count of every kind of request that has arrived.
    pub fn counts(&self) -> BTreeMap<Rpc, u64> {
        let mut totals = BTreeMap::new();
        for (&(rpc, _), count) in &self.shared.traffic.lock().counts {
            *totals.entry(rpc).or_default() += count;
        }
        totals
    }

    /// How many different regions have been scanned for locks. A refused scan does not count.
    pub fn regions_scanned(&self) -> usize {
        self.shared.traffic.lock().scanned.len()
    }

    /// The most requests to regions that `store` has had unanswered at once.
    pub fn peak_in_flight(&self, store: u64) -> usize {
        self.assert_has(Node::Store(store));
        self.shared.traffic.lock().loads.get(&Node::Store(store)).map_or(0, |load| load.peak)
    }

    /// Sets all counts and peaks back to zero.
    pub fn reset_counts(&self) {
        let mut traffic = self.shared.traffic.lock();
        traffic.counts.clear();
        traffic.scanned.clear();
        traffic.loads.values_mut().for_each(|load| load.peak = 0);
    }

    /// Lets one request through to `work`, or does to it what a fault says.
    pub(crate) async fn admit<T: Send + 'static>(
        &self,
        node: Node,
        rpc: Rpc,
        work: BoxFuture<'static, Result<T, Status>>,
    ) -> Result<T, Refusal> {
        self.shared.request_hook.run(self, |hook| hook(self, node, rpc));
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
            Some(Effect::Refuse(error)) => return Err(Refusal::Region(error)),
            Some(Effect::Unimplemented) => {
                Err(Status::unimplemented(format!("unknown method {rpc}")))
            }
            Some(Effect::OversizedReply) => {
                work.await.and(Err(Status::out_of_range("decoded message length too large")))
            }
            Some(Effect::Fail) => Err(Status::unknown(format!("{rpc} failed"))),
        };
        outcome.map_err(Refusal::Status)
    }
}

impl Injected {
    /// How many requests the fault has hit.
    pub fn hits(&self) -> u64 {
        self.0.lock().hits
    }

    /// Ends this fault alone.
    pub fn clear(&self) {
        let mut armed = self.0.lock();
        armed.fault = armed.fault.clone().times(0);
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Status(status) => status,
            Refusal::Region(_) => Self::resource_exhausted("rate limit exceeded"),
        }
    }
}

impl Traffic {
    fn arrive(&mut self, node: Node, rpc: Rpc) -> Option<Effect> {
        *self.counts.entry((rpc, node)).or_default() += 1;
        if rpc.is_regional() {
            let load = self.loads.entry(node).or_default();
            load.in_flight += 1;
            load.peak = load.peak.max(load.in_flight);
        }
        self.faults.iter().find_map(|Injected(armed)| {
            let mut armed = armed.lock();
            let effect = armed.fault.strike(node, rpc)?;
            armed.hits += 1;
            Some(effect)
        })
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if self.rpc.is_regional() {
            self.cluster.shared.traffic.lock().loads.entry(self.node).or_default().in_flight -= 1;
        }
    }
}
