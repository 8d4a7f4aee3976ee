//! Everything that one request may read or change together, and the rules that span its parts.

use std::sync::Arc;

use gcutil::Key;
use tokio::time::Instant;

use super::backup::Backup;
use super::clock::Clock;
use super::disk::Disks;
use super::etcd::Etcd;
use super::mvcc::Engine;
use super::pd::{PdState, SafePoints};
use super::resolved_ts::ResolvedTs;
use super::topology::{Health, RegionInfo, Topology};
use super::wait_graph::WaitGraph;

pub(crate) struct State {
    pub clock: Arc<Clock>,
    pub etcd: Etcd,
    pub topology: Topology,
    pub mvcc: Engine,
    pub disks: Disks,
    pub backup: Backup,
    pub resolved_ts: ResolvedTs,
    pub pd: PdState,
    pub safe_points: SafePoints,
    pub waits: WaitGraph,
}

impl State {
    /// Raises the GC safe point and returns the one in force.
    pub fn collect_up_to(&mut self, target: u64) -> u64 {
        if target > self.safe_points.gc() {
            self.mvcc.gc(target);
            self.disks.safe_points.push((Instant::now(), target));
        }
        self.safe_points.raise_gc(target)
    }

    /// A new leader has not seen the old one's reads, so it takes its max ts from PD.
    pub fn elect(&mut self, region: u64, store: u64) {
        self.topology.region_mut(region).elect(store);
        self.topology.store_mut(store).max_ts = self.clock.issue(1);
    }

    pub fn region_ids(&self, wanted: impl Fn(&RegionInfo) -> bool) -> Vec<u64> {
        self.topology.regions().filter(|region| wanted(region)).map(|region| region.id).collect()
    }

    /// The stores that could win an election in region `id`.
    pub fn candidates(&self, id: u64) -> std::vec::IntoIter<u64> {
        let is_up =
            |&store: &u64| self.topology.store(store).is_some_and(|s| s.health == Health::Up);
        let voters = self.topology.region(id).into_iter().flat_map(RegionInfo::voters);
        Vec::from_iter(voters.filter(is_up)).into_iter()
    }

    pub fn drop_leader(&mut self, id: u64) {
        let region = self.topology.region_mut(id);
        region.leader = None;
        let (start, end) = region.raw_bounds();
        self.mvcc.lose_memory_locks(start.as_bytes(), end.as_ref().map(Key::as_bytes));
    }
}
