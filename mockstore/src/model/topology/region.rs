//! One region: its bounds, its epoch and where its replicas are.

use bytes::Bytes;
use gcutil::{EncodedKey, Key};
use locktide_proto::metapb;

/// PD's default number of replicas.
const REPLICAS: usize = 3;
/// Peer ids are derived as `region * STRIDE + store`, so none is stored.
const PEER_ID_STRIDE: u64 = 1000;

#[derive(Clone, Debug)]
pub(crate) struct RegionInfo {
    pub id: u64,
    /// Encoded; empty for the first region.
    pub start: Bytes,
    /// Encoded; empty for the last region.
    pub end: Bytes,
    pub version: u64,
    pub conf_ver: u64,
    /// The store that leads.
    pub leader: Option<u64>,
    /// The stores that hold a replica; 0 marks an unused place.
    voters: [u32; REPLICAS],
}

impl RegionInfo {
    /// A region with replicas on the first of `stores`, the very first leading.
    pub fn new(id: u64, start: Bytes, end: Bytes, stores: impl Iterator<Item = u64>) -> Self {
        let mut voters = [0; REPLICAS];
        for (place, store) in voters.iter_mut().zip(stores) {
            *place = store as u32;
        }
        Self { id, start, end, version: 1, conf_ver: 1, leader: Some(voters[0].into()), voters }
    }

    pub fn contains(&self, encoded: &[u8]) -> bool {
        self.start <= encoded && (self.end.is_empty() || encoded < self.end)
    }

    /// The bounds as raw keys. A bound that does not decode becomes the next key that does.
    pub fn raw_bounds(&self) -> (Key, Option<Key>) {
        let raw = |bound: &Bytes| EncodedKey::from(bound.clone()).ceiling();
        (raw(&self.start), (!self.end.is_empty()).then(|| raw(&self.end)))
    }

    pub fn voters(&self) -> impl Iterator<Item = u64> {
        self.voters.into_iter().filter(|&store| store != 0).map(u64::from)
    }

    pub fn has_replica_on(&self, store: u64) -> bool {
        self.voters().any(|voter| voter == store)
    }

    /// Makes `store` lead, moving the old leader's replica there if it has none.
    pub fn elect(&mut self, store: u64) {
        if !self.has_replica_on(store) {
            self.move_replica(self.leader.unwrap_or(self.voters[0].into()), Some(store));
        }
        self.leader = Some(store);
    }

    /// Moves the replica on `from` to `to`, or drops it. Each step is a change of membership.
    pub fn move_replica(&mut self, from: u64, to: Option<u64>) {
        if let Some(place) = self.voters.iter_mut().find(|store| u64::from(**store) == from) {
            *place = to.unwrap_or(0) as u32;
            self.conf_ver += 1 + u64::from(to.is_some());
        }
    }

    pub fn peer(&self, store_id: u64) -> metapb::Peer {
        metapb::Peer { id: self.id * PEER_ID_STRIDE + store_id, store_id, ..Default::default() }
    }

    pub fn leader_peer(&self) -> Option<metapb::Peer> {
        self.leader.map(|store| self.peer(store))
    }

    pub fn meta(&self, learners: impl Iterator<Item = u64>) -> metapb::Region {
        let learner =
            |store| metapb::Peer { role: metapb::PeerRole::Learner.into(), ..self.peer(store) };
        let voters = self.voters().map(|store| self.peer(store));
        let epoch = metapb::RegionEpoch { conf_ver: self.conf_ver, version: self.version };
        metapb::Region {
            id: self.id,
            start_key: self.start.clone(),
            end_key: self.end.clone(),
            region_epoch: Some(epoch),
            peers: voters.chain(learners.map(learner)).collect(),
            ..Default::default()
        }
    }
}
