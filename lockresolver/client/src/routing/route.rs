//! A region, with what it takes to address a request to it.

use gcutil::{EncodedKey, Key, KeyRange, Region, RegionId, Result, StoreId};
use locktide_proto::metapb::{self, PeerRole};
use locktide_proto::pdpb;

use crate::broken;

#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) region: Region,
    pub(crate) conf_version: u64,
    /// The replicas that can lead. Learners, witnesses and TiFlash cannot.
    pub(crate) voters: Box<[Replica]>,
    pub(crate) learners: Box<[Replica]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Replica {
    pub(crate) id: u64,
    pub(crate) store: StoreId,
}

impl Route {
    /// Returns nothing for a region that can hold only RawKV data.
    pub(crate) fn parse(region: metapb::Region, leader: Option<StoreId>) -> Result<Option<Self>> {
        let start = EncodedKey::from(region.start_key.clone()).ceiling();
        Self::starting_at(start, &region, leader)
    }

    fn starting_at(
        start: Key,
        region: &metapb::Region,
        leader: Option<StoreId>,
    ) -> Result<Option<Self>> {
        let id = RegionId(region.id);
        let Some(epoch) = region.region_epoch.filter(|_| region.id != 0) else {
            return Err(broken(format!("region {id} is described without an id or an epoch")));
        };
        if !region.end_key.is_empty() && region.end_key <= region.start_key {
            return Err(broken(format!("region {id} is described as ending before it starts")));
        }
        let end = (!region.end_key.is_empty())
            .then(|| EncodedKey::from(region.end_key.clone()).ceiling());
        let voters: Box<[_]> = region.peers.iter().filter_map(Replica::voter).collect();
        let leader = leader.filter(|&leader| voters.iter().any(|voter| voter.store == leader));
        Ok(KeyRange::new(start, end).map(|range| Self {
            region: Region::new(id, epoch.version, range, leader),
            conf_version: epoch.conf_ver,
            voters,
            learners: region.peers.iter().filter_map(Replica::learner).collect(),
        }))
    }

    /// Parses as many of `listed` as cover the keys from `from` on without a hole.
    pub(super) fn parse_run(listed: &[pdpb::Region], from: &EncodedKey) -> Result<Vec<Self>> {
        let mut routes = Vec::<Self>::with_capacity(listed.len());
        let mut previous: Option<&metapb::Region> = None;
        for entry in listed {
            let Some(region) = &entry.region else { break };
            let (start, end) = (&region.start_key[..], &region.end_key[..]);
            let follows = match previous.replace(region) {
                Some(previous) => !start.is_empty() && start == previous.end_key,
                None => start <= from.as_bytes() && (end.is_empty() || from.as_bytes() < end),
            };
            if !follows {
                break;
            }
            // Neighbours share the key between them, which halves the decoding and the memory.
            let shared = routes.last().and_then(|route| route.region.range.end()).cloned();
            let start =
                shared.unwrap_or_else(|| EncodedKey::from(region.start_key.clone()).ceiling());
            let leader = entry.leader.as_ref().and_then(Replica::voter).map(|leader| leader.store);
            routes.extend(Self::starting_at(start, region, leader)?);
        }
        Ok(routes)
    }

    /// Returns the replicas that hold data.
    pub(crate) fn replicas(&self) -> impl Iterator<Item = Replica> {
        self.voters.iter().chain(&self.learners).copied()
    }

    pub(crate) fn leader(&self) -> Option<Replica> {
        self.voters.iter().copied().find(|voter| Some(voter.store) == self.region.leader)
    }

    /// Returns this route with another leader, which may be a replica that PD has yet to hear of.
    pub(crate) fn led_by(&self, leader: Replica) -> Self {
        let others = self.voters.iter().copied().filter(|voter| voter.store != leader.store);
        let mut route = Self { voters: others.chain([leader]).collect(), ..self.clone() };
        route.region.leader = Some(leader.store);
        route
    }
}

impl Replica {
    /// PD writes "no leader" as a peer with id 0.
    pub(crate) fn voter(peer: &metapb::Peer) -> Option<Self> {
        let can_lead = peer.id != 0 && !peer.is_witness && peer.role() != PeerRole::Learner;
        can_lead.then_some(Self { id: peer.id, store: StoreId(peer.store_id) })
    }

    fn learner(peer: &metapb::Peer) -> Option<Self> {
        let is_learner = !peer.is_witness && peer.role() == PeerRole::Learner;
        is_learner.then_some(Self { id: peer.id, store: StoreId(peer.store_id) })
    }
}
