//! The `debugpb.Debug` service. One thread serves a store's calls, so they wait behind a `Compact`.

use std::sync::Arc;

use locktide_proto::debugpb::debug_server::Debug;
use locktide_proto::debugpb::get_range_properties_response::RangeProperty;
use locktide_proto::debugpb::*;
use tokio::sync::oneshot;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status};

use super::store::Store;
use crate::model::disk::{Cf, Span};

type Answer<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl Debug for Store {
    async fn scan_mvcc(
        &self,
        request: Request<ScanMvccRequest>,
    ) -> Answer<BoxStream<ScanMvccResponse>> {
        self.wait_for_debug_thread().await;
        let request = request.into_inner();
        if request.to_key.is_empty() && request.limit == 0 {
            return Err(Status::cancelled("the scan has neither an end nor a limit"));
        }
        let scanned = self.cluster.state().scan_mvcc(self.id, request);
        let replies = scanned.map_err(|cause| {
            let report =
                format!("a ScanMvcc request would have crashed store {}: {cause}", self.id);
            self.cluster.record_crash(report.clone());
            Status::internal(report)
        })?;
        Ok(Response::new(Box::pin(tokio_stream::iter(replies.into_iter().map(Ok)))))
    }

    async fn compact(&self, request: Request<CompactRequest>) -> Answer<CompactResponse> {
        let request = request.into_inner();
        let cf = match (request.db(), request.cf.as_str()) {
            (Db::Kv, "write") => Some(Cf::Write),
            (Db::Kv, "default") => Some(Cf::Default),
            (Db::Kv, "lock" | "raft") => None,
            (db, cf) => return Err(Status::invalid_argument(format!("no cf {cf:?} in {db:?}"))),
        };
        let (turn, time) = {
            let disks = &mut self.cluster.state().disks;
            disks.queue_compaction(self.id);
            let disk = disks.of(self.id);
            (Arc::clone(&disk.thread.turn), disk.compaction_time)
        };
        // Its own task, so that it goes on when the caller gives up.
        let (store, (done, finished)) = (self.clone(), oneshot::channel());
        self.cluster.spawn(async move {
            let _turn = turn.lock().await;
            tokio::time::sleep(time).await;
            let mut state = store.cluster.state();
            let disk = state.disk(store.id);
            let has_restarted = !Arc::ptr_eq(&turn, &disk.thread.turn);
            if has_restarted {
                return;
            }
            let bottommost = request.bottommost_level_compaction();
            if let Some(cf) = cf {
                disk.compact(cf, &Span { from: request.from_key, to: request.to_key }, bottommost);
            }
            disk.thread.compactions -= 1;
            _ = done.send(CompactResponse {});
        });
        finished.await.map(Response::new).map_err(|_| Status::unavailable("the store has stopped"))
    }

    async fn get_metrics(&self, _: Request<GetMetricsRequest>) -> Answer<GetMetricsResponse> {
        self.wait_for_debug_thread().await;
        let prometheus = self.cluster.state().disk(self.id).metrics();
        Ok(GetMetricsResponse { prometheus, store_id: self.id }.into())
    }

    async fn get_store_info(
        &self,
        _: Request<GetStoreInfoRequest>,
    ) -> Answer<GetStoreInfoResponse> {
        self.wait_for_debug_thread().await;
        Ok(GetStoreInfoResponse { store_id: self.id }.into())
    }

    async fn get_range_properties(
        &self,
        request: Request<GetRangePropertiesRequest>,
    ) -> Answer<GetRangePropertiesResponse> {
        self.wait_for_debug_thread().await;
        let span = Span::of_encoded(&request.get_ref().start_key, &request.get_ref().end_key);
        let found = self.cluster.state().disk(self.id).properties(&span).into_iter();
        let properties = found.map(|(key, value)| RangeProperty { key: key.into(), value });
        Ok(GetRangePropertiesResponse { properties: properties.collect() }.into())
    }

    /// The one call that does not need the debug thread. Only the leader's part is modelled.
    async fn get_region_read_progress(
        &self,
        request: Request<GetRegionReadProgressRequest>,
    ) -> Answer<GetRegionReadProgressResponse> {
        let progress = self.cluster.state().leader_progress(self.id, request.get_ref().region_id);
        let (resolver_exist, (resolved_ts, num_locks)) =
            (progress.is_some(), progress.unwrap_or_default());
        Ok(Response::new(GetRegionReadProgressResponse {
            resolver_exist,
            resolved_ts,
            num_locks,
            ..Default::default()
        }))
    }
}

impl Store {
    async fn wait_for_debug_thread(&self) {
        let turn = Arc::clone(&self.cluster.state().disks.of(self.id).thread.turn);
        drop(turn.lock().await);
    }
}
