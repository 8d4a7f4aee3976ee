//! What PD knows: its members, its keyspaces and its safe points.

pub(crate) mod entries;
pub(crate) mod safe_points;

use std::collections::{BTreeMap, BTreeSet};

use locktide_proto::keyspacepb;
use tonic::Status;

pub(crate) use safe_points::SafePoints;

/// A way in which PD's view of a region is wrong, as it can be after PD restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Misreport {
    /// The region is left out, so that scans have a hole.
    Missing,
    /// The region has no leader.
    Leaderless,
    /// The region has no peers.
    Peerless,
}

/// A release, a setting or an outage under which PD answers differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum PdCondition {
    /// As in PD 26.3, `GetGCState` leaves out the global barriers even if asked for them.
    GlobalBarriersListedApart,
    /// Legacy PD has `block-safe-point-v1` set, and refuses every update of a safe point.
    SafePointsBlocked,
    /// Timestamps come from a separate service, which has no primary. Healing ends it.
    NoTsoService,
    /// Listing keyspaces fails with etcd's own words. Healing ends it.
    EtcdLeaderChanging,
}

pub(crate) struct PdState {
    pub members: usize,
    pub leader: Option<usize>,
    pub keyspaces: BTreeMap<u32, keyspacepb::KeyspaceMeta>,
    pub misreported: BTreeMap<u64, Misreport>,
    pub conditions: BTreeSet<PdCondition>,
}

impl PdState {
    pub fn new(members: usize) -> Self {
        let default = keyspacepb::KeyspaceMeta { name: "DEFAULT".into(), ..Default::default() };
        let keyspaces = BTreeMap::from([(default.id, default)]);
        let (misreported, conditions) = Default::default();
        Self { members, leader: Some(0), keyspaces, misreported, conditions }
    }

    pub fn heal(&mut self) {
        self.leader.get_or_insert(0);
        self.misreported.clear();
        self.conditions.remove(&PdCondition::NoTsoService);
        self.conditions.remove(&PdCondition::EtcdLeaderChanging);
    }

    pub fn require_tso_service(&self) -> Result<(), Status> {
        match self.conditions.contains(&PdCondition::NoTsoService) {
            true => Err(Status::not_found("not found tso address")),
            false => Ok(()),
        }
    }
}
