//! The `pdpb.PD` service.

use futures::{FutureExt, StreamExt};
use gcutil::PdApi;
use locktide_proto::metapb;
use locktide_proto::pdpb::pd_server::Pd;
use locktide_proto::pdpb::*;
use tonic::codegen::BoxStream;
use tonic::{Code, Request, Response, Status, Streaming};

use super::routing::Lookup;
use crate::model::clock::Clock;
use crate::model::faults::Rpc;
use crate::model::node::Node;
use crate::model::pd::PdCondition;
use crate::model::state::State;
use crate::model::topology::StoreInfo;

type Answer<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl Pd for super::Member {
    async fn get_cluster_info(
        &self,
        _: Request<GetClusterInfoRequest>,
    ) -> Answer<GetClusterInfoResponse> {
        let service_modes = vec![ServiceMode::PdSvcMode.into()];
        Ok(GetClusterInfoResponse { header: self.header(), service_modes, tso_urls: vec![] }.into())
    }

    async fn get_members(&self, _: Request<GetMembersRequest>) -> Answer<GetMembersResponse> {
        let state = self.cluster.state();
        let member = |index| self.describe_member(index, state.safe_points.api);
        let members = (0..state.pd.members).map(member).collect();
        let leader = state.pd.leader.map(member);
        let etcd_leader = leader.clone();
        Ok(GetMembersResponse { header: self.header(), members, leader, etcd_leader }.into())
    }

    async fn tso(&self, request: Request<Streaming<TsoRequest>>) -> Answer<BoxStream<TsoResponse>> {
        Ok(self.answer_each(Rpc::Tso, request.into_inner(), Self::timestamps).into())
    }

    async fn get_store(&self, request: Request<GetStoreRequest>) -> Answer<GetStoreResponse> {
        let GetStoreRequest { header, store_id } = request.into_inner();
        let mut state = self.lead(&header)?;
        let found = state.topology.store(store_id).map(|store| Some(self.describe_store(store)));
        let (header, store) =
            self.report(found.ok_or_else(|| format!("invalid store ID {store_id}, not found")));
        let disk = store.is_some().then(|| state.disks.of(store_id));
        let stats =
            disk.map(|disk| StoreStats { capacity: disk.capacity, available: disk.available });
        Ok(GetStoreResponse { header, store, stats }.into())
    }

    async fn get_all_stores(
        &self,
        request: Request<GetAllStoresRequest>,
    ) -> Answer<GetAllStoresResponse> {
        let GetAllStoresRequest { header, exclude_tombstone_stores } = request.into_inner();
        let state = self.lead(&header)?;
        let listed = state.topology.stores().filter(|s| !(s.removed && exclude_tombstone_stores));
        let stores = listed.map(|store| self.describe_store(store)).collect();
        Ok(GetAllStoresResponse { header: self.header(), stores }.into())
    }

    async fn get_region(&self, request: Request<GetRegionRequest>) -> Answer<GetRegionResponse> {
        let request = request.into_inner();
        self.region(&request.header, Lookup::Holding(&request.region_key)).map(Response::new)
    }

    async fn get_prev_region(
        &self,
        request: Request<GetRegionRequest>,
    ) -> Answer<GetRegionResponse> {
        let request = request.into_inner();
        self.region(&request.header, Lookup::Before(&request.region_key)).map(Response::new)
    }

    async fn get_region_by_id(
        &self,
        request: Request<GetRegionByIdRequest>,
    ) -> Answer<GetRegionResponse> {
        let request = request.into_inner();
        self.region(&request.header, Lookup::Id(request.region_id)).map(Response::new)
    }

    async fn query_region(
        &self,
        request: Request<Streaming<QueryRegionRequest>>,
    ) -> Answer<BoxStream<QueryRegionResponse>> {
        Ok(self.answer_each(Rpc::QueryRegion, request.into_inner(), Self::query).into())
    }

    async fn scan_regions(
        &self,
        request: Request<ScanRegionsRequest>,
    ) -> Answer<ScanRegionsResponse> {
        self.scan(request.into_inner()).map(Response::new)
    }

    async fn batch_scan_regions(
        &self,
        request: Request<BatchScanRegionsRequest>,
    ) -> Answer<BatchScanRegionsResponse> {
        self.batch_scan(request.into_inner()).map(Response::new)
    }

    async fn get_gc_safe_point(
        &self,
        request: Request<GetGcSafePointRequest>,
    ) -> Answer<GetGcSafePointResponse> {
        let safe_point = self.lead(&request.get_ref().header)?.safe_points.gc();
        Ok(GetGcSafePointResponse { header: self.header(), safe_point }.into())
    }

    async fn update_gc_safe_point(
        &self,
        request: Request<UpdateGcSafePointRequest>,
    ) -> Answer<UpdateGcSafePointResponse> {
        let UpdateGcSafePointRequest { header, safe_point } = request.into_inner();
        let mut state = self.lead(&header)?;
        require_unblocked(&state, "gc")?;
        state.safe_points.check_gc_target(safe_point).map_err(Status::unknown)?;
        let new_safe_point = state.collect_up_to(safe_point);
        Ok(UpdateGcSafePointResponse { header: self.header(), new_safe_point }.into())
    }

    async fn update_service_gc_safe_point(
        &self,
        request: Request<UpdateServiceGcSafePointRequest>,
    ) -> Answer<UpdateServiceGcSafePointResponse> {
        let request = request.into_inner();
        let mut state = self.lead(&request.header)?;
        state.pd.require_tso_service()?;
        require_unblocked(&state, "service")?;
        let points = &mut state.safe_points;
        let id = String::from_utf8_lossy(&request.service_id);
        let (lowest_id, lowest) =
            points.set_service(&id, request.safe_point, request.ttl).map_err(Status::unknown)?;
        Ok(Response::new(UpdateServiceGcSafePointResponse {
            header: self.header(),
            service_id: lowest_id.into(),
            ttl: points.ttl(lowest),
            min_safe_point: lowest.ts,
        }))
    }

    async fn advance_gc_safe_point(
        &self,
        request: Request<AdvanceGcSafePointRequest>,
    ) -> Answer<AdvanceGcSafePointResponse> {
        self.advance_gc(request.into_inner()).map(Response::new)
    }

    async fn advance_txn_safe_point(
        &self,
        request: Request<AdvanceTxnSafePointRequest>,
    ) -> Answer<AdvanceTxnSafePointResponse> {
        self.advance_txn(request.into_inner()).map(Response::new)
    }

    async fn set_gc_barrier(
        &self,
        request: Request<SetGcBarrierRequest>,
    ) -> Answer<SetGcBarrierResponse> {
        self.set_barrier(request.into_inner()).map(Response::new)
    }

    async fn delete_gc_barrier(
        &self,
        request: Request<DeleteGcBarrierRequest>,
    ) -> Answer<DeleteGcBarrierResponse> {
        self.delete_barrier(request.into_inner()).map(Response::new)
    }

    async fn delete_global_gc_barrier(
        &self,
        request: Request<DeleteGlobalGcBarrierRequest>,
    ) -> Answer<DeleteGlobalGcBarrierResponse> {
        self.delete_global_barrier(request.into_inner()).map(Response::new)
    }

    async fn get_gc_state(
        &self,
        request: Request<GetGcStateRequest>,
    ) -> Answer<GetGcStateResponse> {
        self.gc_state(request.into_inner()).map(Response::new)
    }

    async fn get_all_keyspaces_gc_states(
        &self,
        request: Request<GetAllKeyspacesGcStatesRequest>,
    ) -> Answer<GetAllKeyspacesGcStatesResponse> {
        self.all_gc_states(request.into_inner()).map(Response::new)
    }
}

impl super::Member {
    /// Answers a stream in order, one reply to each message.
    fn answer_each<Q: Send + 'static, A: Send + 'static>(
        &self,
        rpc: Rpc,
        requests: Streaming<Q>,
        answer: fn(&Self, Q) -> Result<A, Status>,
    ) -> BoxStream<A> {
        let member = self.clone();
        Box::pin(requests.then(move |request| {
            let (cluster, node, member) =
                (member.cluster.clone(), Node::Pd(member.index), member.clone());
            async move {
                let request = request?;
                let work = async move { answer(&member, request) }.boxed();
                Ok(cluster.admit(node, rpc, work).await?)
            }
        }))
    }

    /// The reply holds the last timestamp of the batch.
    fn timestamps(&self, request: TsoRequest) -> Result<TsoResponse, Status> {
        let declined = |status: Status| match status.code() {
            Code::Unavailable => Status::unknown("[PD:tso:ErrGenerateTimestamp]not leader"),
            _ => status,
        };
        self.lead(&request.header).map_err(declined)?.pd.require_tso_service()?;
        if !(1..=Clock::MAX_BATCH).contains(&request.count) {
            return Err(Status::unknown(format!("cannot issue {} timestamps", request.count)));
        }
        let last = self.cluster.shared.clock.issue(request.count);
        let timestamp = Timestamp {
            physical: (last >> Clock::LOGICAL_BITS) as i64,
            logical: (last & u64::from(Clock::MAX_BATCH)) as i64,
            suffix_bits: 0,
        };
        Ok(TsoResponse { header: self.header(), count: request.count, timestamp: Some(timestamp) })
    }

    fn describe_member(&self, index: usize, api: PdApi) -> Member {
        let url = self.cluster.shared.network.url(Node::Pd(index));
        Member {
            name: format!("pd-{index}"),
            member_id: index as u64 + 1,
            peer_urls: vec![url.clone()],
            client_urls: vec![url],
            binary_version: if api == PdApi::Legacy { "" } else { "v9.0.0" }.into(),
        }
    }

    fn describe_store(&self, store: &StoreInfo) -> metapb::Store {
        let shared = &self.cluster.shared;
        store.meta(shared.network.address(Node::Store(store.id)), &shared.clock)
    }
}

/// New PD still has the setting, and ignores it.
fn require_unblocked(state: &State, kind: &str) -> Result<(), Status> {
    let is_set = state.pd.conditions.contains(&PdCondition::SafePointsBlocked);
    match is_set && state.safe_points.api == PdApi::Legacy {
        true => Err(Status::unknown(format!("don't allow update {kind} safe point v1."))),
        false => Ok(()),
    }
}
