//! Which requests have arrived, and the faults that wait for them.

mod fault;
mod rpc;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;

pub use fault::{Effect, Fault, RegionError};
pub use rpc::Rpc;

use super::node::Node;

/// A fault that [`Cluster::inject`](crate::Cluster::inject) has put in place. Dropping this leaves the fault there.
#[derive(Clone, Debug)]
pub struct Injected(Arc<Mutex<ActiveFault>>);

#[derive(Debug)]
struct ActiveFault {
    fault: Fault,
    hits: u64,
}

#[derive(Default)]
pub(crate) struct Traffic {
    pub faults: Vec<Injected>,
    pub counts: BTreeMap<(Rpc, Node), u64>,
    pub loads: BTreeMap<Node, Load>,
    /// The ids of the regions that have been scanned for locks.
    pub scanned: BTreeSet<u64>,
}

/// Requests to regions that have arrived and are not yet answered.
#[derive(Default)]
pub(crate) struct Load {
    in_flight: usize,
    pub peak: usize,
}

impl Injected {
    pub(crate) fn new(fault: Fault) -> Self {
        Self(Arc::new(Mutex::new(ActiveFault { fault, hits: 0 })))
    }

    /// How many requests the fault has hit.
    pub fn hits(&self) -> u64 {
        self.0.lock().hits
    }

    /// Ends this fault alone.
    pub fn clear(&self) {
        let mut active = self.0.lock();
        active.fault = active.fault.clone().times(0);
    }
}

impl Traffic {
    pub fn leave(&mut self, node: Node, rpc: Rpc) {
        if rpc.is_regional() {
            self.loads.entry(node).or_default().in_flight -= 1;
        }
    }

    /// Counts a request, and returns the effect of the fault that hits it, if one does.
    pub fn arrive(&mut self, node: Node, rpc: Rpc) -> Option<Effect> {
        *self.counts.entry((rpc, node)).or_default() += 1;
        if rpc.is_regional() {
            let load = self.loads.entry(node).or_default();
            load.in_flight += 1;
            load.peak = load.peak.max(load.in_flight);
        }
        self.faults.iter().find_map(|Injected(active)| {
            let mut active = active.lock();
            let effect = active.fault.effect_on(node, rpc)?;
            active.hits += 1;
            Some(effect)
        })
    }
}
