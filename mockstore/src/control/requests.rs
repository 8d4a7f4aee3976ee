//! What a test does to requests: it counts them, hooks into them, and makes them fail.

use std::collections::BTreeMap;

use crate::cluster::Cluster;
use crate::model::faults::{Fault, Injected, Rpc};
use crate::model::lock_scan::LockScan;
use crate::model::node::Node;

impl Cluster {
    /// Puts `fault` in place. Where several match a request, the oldest decides.
    pub fn inject(&self, fault: Fault) -> Injected {
        if let Some(node) = fault.node {
            self.assert_has(node);
        }
        let injected = Injected::new(fault);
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
        self.heal_resolved_ts();
    }

    /// Calls `hook` as each request arrives, before any fault. It replaces the previous hook.
    ///
    /// The hook may do anything to the cluster except set a hook.
    pub fn on_request(&self, hook: impl FnMut(&Cluster, Node, Rpc) + Send + 'static) {
        self.shared.request_hook.set(Box::new(hook));
    }

    /// Calls `hook` for each lock scan that reaches its region's leader, replacing the last hook.
    ///
    /// The hook runs after the scan and before the reply. It can count scans, change the answer,
    /// or split, merge or move the region under the caller. It must not set a hook.
    ///
    /// Use the `&Cluster` that it is given. A captured clone keeps the cluster from ever
    /// [shutting down](Cluster#shutdown), and so from reporting its crashes.
    pub fn on_scan_locks(&self, hook: impl FnMut(&Cluster, &mut LockScan) + Send + 'static) {
        self.shared.scan_hook.set(Box::new(hook));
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
}
