//! Whether a request has reached the right store, the leader and the present epoch.

use bytes::Bytes;
use locktide_proto::errorpb::{self, Error};
use locktide_proto::kvrpcpb::Context;

use crate::model::faults::Rpc;
use crate::model::topology::{Health, RegionInfo, Topology};

/// How many left neighbours TiKV lists in `EpochNotMatch`, for a client that missed a split.
const MAX_SIBLINGS: usize = 10;

pub(super) type RegionResult<T> = Result<T, Box<Error>>;

/// The region that `context` names, or the first error in TiKV's order of checking.
pub(super) fn check<'a>(
    topology: &'a Topology,
    store: u64,
    context: Option<&Context>,
    rpc: Rpc,
) -> RegionResult<&'a RegionInfo> {
    let peer = context.and_then(|context| context.peer).unwrap_or_default();
    let region_id = context.map_or(0, |context| context.region_id);
    if peer.store_id != store {
        let detail =
            errorpb::StoreNotMatch { request_store_id: peer.store_id, actual_store_id: store };
        return Err(error("to store id is not this store", |e| e.store_not_match = Some(detail)));
    }
    let Some(region) = topology.region(region_id).filter(|r| r.has_replica_on(store)) else {
        let detail = errorpb::RegionNotFound { region_id };
        return Err(error("region is not found", |e| e.region_not_found = Some(detail)));
    };
    let store_peer_id = region.peer(store).id;
    if peer.id != store_peer_id {
        let detail = errorpb::MismatchPeerId { request_peer_id: peer.id, store_peer_id };
        return Err(error("mismatch peer id", |e| e.mismatch_peer_id = Some(detail)));
    }
    // A follower first asks its leader how far it must have applied. A lock scan ignores the flag.
    let is_up = |id| topology.store(id).is_some_and(|store| store.health == Health::Up);
    let is_replica_read = matches!(rpc, Rpc::Get | Rpc::BatchGet | Rpc::Scan)
        && context.is_some_and(|context| context.replica_read);
    if region.leader != Some(store) && !(is_replica_read && region.leader.is_some_and(is_up)) {
        let detail = errorpb::NotLeader { region_id, leader: region.leader_peer() };
        return Err(error("peer is not leader", |e| e.not_leader = Some(detail)));
    }
    // Only the version counts, and a newer one is as wrong as an older one.
    match context.and_then(|context| context.region_epoch) {
        None => Err(message_only("missing epoch!")),
        Some(epoch) if epoch.version == region.version => Ok(region),
        Some(epoch) => {
            let wanted = if epoch.version < region.version { MAX_SIBLINGS } else { 0 };
            let siblings = topology.regions_before(region).take(wanted);
            let known = [region].into_iter().chain(siblings.filter(|r| r.has_replica_on(store)));
            let current_regions = known.map(|region| topology.meta(region)).collect();
            let detail = errorpb::EpochNotMatch { current_regions };
            Err(error("epoch does not match", |e| e.epoch_not_match = Some(detail)))
        }
    }
}

/// All three keys of this error are encoded.
pub(super) fn key_not_in_region(key: Bytes, region: &RegionInfo) -> Box<Error> {
    let (start_key, end_key) = (region.start.clone(), region.end.clone());
    let detail = errorpb::KeyNotInRegion { key, region_id: region.id, start_key, end_key };
    error("key is not in region", |e| e.key_not_in_region = Some(detail))
}

pub(super) fn message_only(message: &str) -> Box<Error> {
    Box::new(Error { message: message.into(), ..Default::default() })
}

fn error(message: &str, set_kind: impl FnOnce(&mut Error)) -> Box<Error> {
    let mut error = message_only(message);
    set_kind(&mut error);
    error
}
