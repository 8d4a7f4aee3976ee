//! What a test does to regions and stores. Regions are named by a raw key that they hold.

use bytes::Bytes;
use gcutil::Key;

use crate::cluster::Cluster;
use crate::model::keys::encode;
use crate::model::node::Node;
use crate::model::topology::{RegionInfo, Role};

/// A region at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegionView {
    /// The region's id.
    pub id: u64,
    /// The first raw key.
    pub start: Key,
    /// The raw key after the last, unless this is the last region.
    pub end: Option<Key>,
    /// The part of the epoch that splits and merges raise.
    pub version: u64,
    /// The store that leads, if one does.
    pub leader: Option<u64>,
    /// The TiKV stores that hold a replica.
    pub replicas: Vec<u64>,
}

impl RegionView {
    fn of(region: &RegionInfo) -> Self {
        let (start, end) = region.raw_bounds();
        let replicas = region.voters().collect();
        Self { id: region.id, start, end, version: region.version, leader: region.leader, replicas }
    }
}

impl Cluster {
    /// The region that holds `key`.
    pub fn region(&self, key: impl AsRef<[u8]>) -> RegionView {
        RegionView::of(self.state().topology.locate(&encode(key)))
    }

    /// All regions, in key order.
    pub fn regions(&self) -> Vec<RegionView> {
        self.state().topology.regions().map(RegionView::of).collect()
    }

    /// How many regions there are.
    pub fn region_count(&self) -> usize {
        self.state().topology.region_count()
    }

    /// The ids of the TiKV stores, leaving out TiFlash and removed ones.
    pub fn stores(&self) -> Vec<u64> {
        self.state().topology.stores().filter(|s| s.can_lead()).map(|s| s.id).collect()
    }

    /// Starts a new region at `key`. Returns false if one already starts there.
    pub fn split(&self, key: impl AsRef<[u8]>) -> bool {
        !key.as_ref().is_empty() && self.split_encoded(encode(key))
    }

    /// Splits at `bound`, which is taken as already encoded. It need not decode, as after a split
    /// of RawKV data.
    pub fn split_encoded(&self, bound: impl AsRef<[u8]>) -> bool {
        let bound = Bytes::copy_from_slice(bound.as_ref());
        let mut state = self.state();
        let region = state.topology.locate(&bound);
        let (id, is_inside) = (region.id, region.start != bound);
        if is_inside {
            state.topology.split(id, vec![bound]);
        }
        is_inside
    }

    /// Merges the region of `key` into its right neighbour. Returns false for the last region.
    pub fn merge(&self, key: impl AsRef<[u8]>) -> bool {
        let mut state = self.state();
        let source = state.topology.locate(&encode(key)).id;
        let Some(target) = state.topology.merge_right(source) else { return false };
        if let Some(leader) = state.topology.region_mut(target).leader {
            state.elect(target, leader);
        }
        true
    }

    /// Makes `store` lead the region of `key`, moving a replica there if need be.
    ///
    /// # Panics
    ///
    /// If `store` is not one of [`stores`](Self::stores).
    pub fn move_leader(&self, key: impl AsRef<[u8]>, store: u64) {
        let mut state = self.state();
        assert!(state.topology.store_mut(store).can_lead(), "store {store} cannot lead a region");
        let id = state.topology.locate(&encode(key)).id;
        state.elect(id, store);
    }

    /// Leaves the region of `key` without a leader, until one is moved there or the cluster heals.
    pub fn drop_leader(&self, key: impl AsRef<[u8]>) {
        let mut state = self.state();
        let id = state.topology.locate(&encode(key)).id;
        state.drop_leader(id);
    }

    /// Elects new leaders for the regions that `store` leads, as Raft does when a store fails.
    ///
    /// Pessimistic locks held in its memory are lost. A region with no other replica up keeps its
    /// leader.
    pub fn fail_over(&self, store: u64) {
        self.assert_has(Node::Store(store));
        let mut state = self.state();
        for id in state.region_ids(|region| region.leader == Some(store)) {
            if let Some(successor) = state.candidates(id).find(|&other| other != store) {
                state.drop_leader(id);
                state.elect(id, successor);
            }
        }
    }

    /// Sets the release that PD reports for `store`. It still answers as 8.5.6 does.
    pub fn set_store_version(&self, store: u64, version: &str) {
        self.state().topology.store_mut(store).version = version.into();
    }

    /// Adds an empty store and returns its id.
    ///
    /// # Panics
    ///
    /// If the cluster serves TCP and no port is free.
    pub fn add_store(&self) -> u64 {
        self.join(Role::Tikv)
    }

    /// Adds a TiFlash store, which has a learner of every region and serves nothing.
    ///
    /// # Panics
    ///
    /// If the cluster serves TCP and no port is free.
    pub fn add_tiflash(&self) -> u64 {
        self.join(Role::Tiflash)
    }

    /// Moves every replica off `store`, stops it for good and leaves a tombstone in PD.
    ///
    /// # Panics
    ///
    /// If it is the last TiKV store.
    pub fn remove_store(&self, store: u64) {
        let mut others = self.stores();
        others.retain(|&other| other != store);
        assert!(!others.is_empty(), "store {store} is the last one");
        self.stop(Node::Store(store));

        let mut state = self.state();
        state.topology.store_mut(store).removed = true;
        for id in state.region_ids(|region| region.has_replica_on(store)) {
            let region = state.topology.region_mut(id);
            let spare = others.iter().copied().find(|&other| !region.has_replica_on(other));
            region.move_replica(store, spare);
            if region.leader == Some(store) {
                state.elect(id, spare.unwrap_or(others[0]));
            }
        }
    }

    pub(crate) fn elect_missing_leaders(&self) {
        let mut state = self.state();
        for id in state.region_ids(|region| region.leader.is_none()) {
            if let Some(store) = state.candidates(id).next() {
                state.elect(id, store);
            }
        }
    }

    fn join(&self, role: Role) -> u64 {
        // PD gives the address of each store that it lists, so the address comes first.
        let mut state = self.state();
        let node = Node::Store(state.topology.next_store_id());
        self.shared.network.open_address(node).expect("a port is free for the new store");
        self.accept_connections();
        state.topology.add_store(role, &self.shared.clock)
    }
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn a_joining_store_is_not_listed_before_it_has_an_address() {
        let cluster = Cluster::builder().stores(1).build();
        thread::scope(|scope| {
            // While this is held, no node can get an address.
            let directory = cluster.shared.network.block();
            scope.spawn(|| cluster.add_store());
            thread::sleep(Duration::from_millis(100));
            let listing = scope.spawn(|| cluster.stores());
            thread::sleep(Duration::from_millis(100));
            if listing.is_finished() {
                assert_eq!(listing.join().unwrap(), [1]);
            }
            drop(directory);
        });
        assert_eq!(cluster.stores(), [1, 2]);
    }
}
