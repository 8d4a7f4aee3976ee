//! The calls of the new safe point API. Only the state that all keyspaces share is modelled.

use gcutil::PdApi;
use locktide_proto::keyspacepb::KeyspaceState;
use locktide_proto::pdpb::{self, KeyspaceScope};
use parking_lot::MutexGuard;
use tonic::Status;

use super::{MAX_KEYSPACE, Member};
use crate::model::pd::entries::{Entry, FOREVER};
use crate::model::pd::safe_points::GC_WORKER;
use crate::model::pd::{PdCondition, SafePoints};
use crate::model::state::State;

const NULL_KEYSPACE: u32 = u32::MAX;

impl Member {
    pub(super) fn advance_txn(
        &self,
        request: pdpb::AdvanceTxnSafePointRequest,
    ) -> Result<pdpb::AdvanceTxnSafePointResponse, Status> {
        let mut state = self.lead_new_api(&request.header)?;
        let outcome = require_null(request.keyspace_scope)
            .and_then(|()| state.safe_points.advance_txn(request.target));
        let (header, advance) = self.report(outcome);
        Ok(pdpb::AdvanceTxnSafePointResponse {
            header,
            old_txn_safe_point: advance.old,
            new_txn_safe_point: advance.new,
            blocker_description: advance.blocker.unwrap_or_default().description,
        })
    }

    pub(super) fn advance_gc(
        &self,
        request: pdpb::AdvanceGcSafePointRequest,
    ) -> Result<pdpb::AdvanceGcSafePointResponse, Status> {
        let mut state = self.lead_new_api(&request.header)?;
        let (old, target) = (state.safe_points.gc(), request.target);
        let outcome = require_null(request.keyspace_scope).and_then(|()| {
            if target < old {
                return Err(format!(
                    "[PD:gc:ErrDecreasingGCSafePoint]trying to update GC safe point to a smaller value, current value: {old}, given: {target}"
                ));
            }
            state.safe_points.check_gc_target(target)?;
            Ok((old, state.collect_up_to(target)))
        });
        let (header, (old_gc_safe_point, new_gc_safe_point)) = self.report(outcome);
        Ok(pdpb::AdvanceGcSafePointResponse { header, old_gc_safe_point, new_gc_safe_point })
    }

    pub(super) fn set_barrier(
        &self,
        request: pdpb::SetGcBarrierRequest,
    ) -> Result<pdpb::SetGcBarrierResponse, Status> {
        let points = &mut self.lead_new_api(&request.header)?.safe_points;
        let outcome =
            points.set_barrier(&request.barrier_id, request.barrier_ts, request.ttl_seconds);
        let (header, entry) = self.report(outcome.map(Some));
        let new_barrier_info = entry.map(|entry| barrier(points, &request.barrier_id, entry));
        Ok(pdpb::SetGcBarrierResponse { header, new_barrier_info })
    }

    pub(super) fn delete_barrier(
        &self,
        request: pdpb::DeleteGcBarrierRequest,
    ) -> Result<pdpb::DeleteGcBarrierResponse, Status> {
        let points = &mut self.lead_new_api(&request.header)?.safe_points;
        let (header, entry) = self.report(points.delete_barrier(&request.barrier_id));
        let deleted_barrier_info = entry.map(|entry| barrier(points, &request.barrier_id, entry));
        Ok(pdpb::DeleteGcBarrierResponse { header, deleted_barrier_info })
    }

    pub(super) fn delete_global_barrier(
        &self,
        request: pdpb::DeleteGlobalGcBarrierRequest,
    ) -> Result<pdpb::DeleteGlobalGcBarrierResponse, Status> {
        let points = &mut self.lead_new_api(&request.header)?.safe_points;
        let entry = points.delete_global_barrier(&request.barrier_id);
        let deleted_barrier_info =
            entry.map(|entry| global_barrier(points, &request.barrier_id, entry));
        Ok(pdpb::DeleteGlobalGcBarrierResponse { header: self.header(), deleted_barrier_info })
    }

    pub(super) fn gc_state(
        &self,
        request: pdpb::GetGcStateRequest,
    ) -> Result<pdpb::GetGcStateResponse, Status> {
        let state = self.lead_new_api(&request.header)?;
        let points = &state.safe_points;
        let are_apart = state.pd.conditions.contains(&PdCondition::GlobalBarriersListedApart);
        let (header, mut gc_state) = self.report(shared_state(points).map(Some));
        if let Some(state) = gc_state.as_mut().filter(|_| request.exclude_gc_barriers) {
            state.gc_barriers.clear();
        }
        let global_gc_barriers = (request.include_global_gc_barriers && !are_apart)
            .then(|| pdpb::GlobalGcBarriersInfo { barriers: global_barriers(points) });
        Ok(pdpb::GetGcStateResponse { header, gc_state, global_gc_barriers })
    }

    pub(super) fn all_gc_states(
        &self,
        request: pdpb::GetAllKeyspacesGcStatesRequest,
    ) -> Result<pdpb::GetAllKeyspacesGcStatesResponse, Status> {
        let state = self.lead_new_api(&request.header)?;
        let (header, mut shared) = self.report(shared_state(&state.safe_points));
        if request.exclude_gc_barriers {
            shared.gc_barriers.clear();
        }
        let enabled = state.pd.keyspaces.values().filter(|it| it.state() == KeyspaceState::Enabled);
        let keyspaces = enabled.map(|keyspace| pdpb::GcState {
            keyspace_scope: Some(KeyspaceScope { keyspace_id: keyspace.id }),
            is_keyspace_level_gc: (keyspace.config.get("gc_management_type"))
                .is_some_and(|kind| kind == "keyspace_level"),
            ..Default::default()
        });
        let mut global_gc_barriers = global_barriers(&state.safe_points);
        global_gc_barriers.retain(|_| !request.exclude_global_gc_barriers);
        let gc_states = std::iter::once(shared).chain(keyspaces).collect();
        Ok(pdpb::GetAllKeyspacesGcStatesResponse { header, gc_states, global_gc_barriers })
    }

    /// Legacy PD lacks these methods, so even a follower says so first.
    fn lead_new_api(
        &self,
        header: &Option<pdpb::RequestHeader>,
    ) -> Result<MutexGuard<'_, State>, Status> {
        if self.cluster.state().safe_points.api == PdApi::Legacy {
            return Err(Status::unimplemented("unknown method for service pdpb.PD"));
        }
        self.lead(header)
    }
}

/// An absent scope or too large an id is the null keyspace, but an empty one is keyspace 0.
fn require_null(scope: Option<KeyspaceScope>) -> Result<(), String> {
    match scope.map(|scope| scope.keyspace_id) {
        Some(id @ 0..=MAX_KEYSPACE) => {
            Err(format!("[PD:gc:ErrGCOnInvalidKeyspace]keyspace {id} does not manage its own GC"))
        }
        _ => Ok(()),
    }
}

fn shared_state(points: &SafePoints) -> Result<pdpb::GcState, String> {
    let barriers = points.entries.list().into_iter().filter(|(id, _)| id != GC_WORKER);
    Ok(pdpb::GcState {
        keyspace_scope: Some(KeyspaceScope { keyspace_id: NULL_KEYSPACE }),
        is_keyspace_level_gc: false,
        txn_safe_point: points.txn()?,
        gc_safe_point: points.gc(),
        gc_barriers: barriers.map(|(id, entry)| barrier(points, &id, entry)).collect(),
    })
}

fn global_barriers(points: &SafePoints) -> Vec<pdpb::GlobalGcBarrierInfo> {
    let barriers = points.global_barriers.list().into_iter();
    barriers.map(|(id, entry)| global_barrier(points, &id, entry)).collect()
}

fn global_barrier(points: &SafePoints, id: &str, entry: Entry) -> pdpb::GlobalGcBarrierInfo {
    let pdpb::GcBarrierInfo { barrier_id, barrier_ts, ttl_seconds } = barrier(points, id, entry);
    pdpb::GlobalGcBarrierInfo { barrier_id, barrier_ts, ttl_seconds }
}

fn barrier(points: &SafePoints, id: &str, entry: Entry) -> pdpb::GcBarrierInfo {
    let ttl_seconds = if entry.expires_at == FOREVER { FOREVER } else { points.ttl(entry).max(0) };
    pdpb::GcBarrierInfo { barrier_id: id.to_owned(), barrier_ts: entry.ts, ttl_seconds }
}
