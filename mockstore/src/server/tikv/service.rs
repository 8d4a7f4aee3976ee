//! The `tikvpb.Tikv` service.

use locktide_proto::kvrpcpb::*;
use locktide_proto::tikvpb::tikv_server::Tikv;
use locktide_proto::tikvpb::{BatchCommandsRequest, BatchCommandsResponse};
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use super::store::Store;

macro_rules! service {
    ($($method:ident($request:ident) -> $reply:ident;)*) => {
        #[tonic::async_trait]
        impl Tikv for Store {
            $(async fn $method(
                &self,
                request: Request<$request>,
            ) -> Result<Response<$reply>, Status> {
                self.call(request.into_inner()).await.map(Response::new)
            })*

            async fn get_store_safe_ts(
                &self,
                request: Request<StoreSafeTsRequest>,
            ) -> Result<Response<StoreSafeTsResponse>, Status> {
                let KeyRange { start_key, end_key } =
                    request.into_inner().key_range.unwrap_or_default();
                let safe_ts = self.cluster.state().store_safe_ts(self.id, &start_key, &end_key);
                Ok(StoreSafeTsResponse { safe_ts }.into())
            }

            async fn batch_commands(
                &self,
                request: Request<Streaming<BatchCommandsRequest>>,
            ) -> Result<Response<BoxStream<BatchCommandsResponse>>, Status> {
                Ok(self.serve_batches(request.into_inner()).into())
            }
        }
    };
}

service! {
    kv_get(GetRequest) -> GetResponse;
    kv_batch_get(BatchGetRequest) -> BatchGetResponse;
    kv_scan(ScanRequest) -> ScanResponse;
    kv_prewrite(PrewriteRequest) -> PrewriteResponse;
    kv_pessimistic_lock(PessimisticLockRequest) -> PessimisticLockResponse;
    kv_pessimistic_rollback(PessimisticRollbackRequest) -> PessimisticRollbackResponse;
    kv_commit(CommitRequest) -> CommitResponse;
    kv_batch_rollback(BatchRollbackRequest) -> BatchRollbackResponse;
    kv_cleanup(CleanupRequest) -> CleanupResponse;
    kv_txn_heart_beat(TxnHeartBeatRequest) -> TxnHeartBeatResponse;
    kv_check_txn_status(CheckTxnStatusRequest) -> CheckTxnStatusResponse;
    kv_check_secondary_locks(CheckSecondaryLocksRequest) -> CheckSecondaryLocksResponse;
    kv_scan_lock(ScanLockRequest) -> ScanLockResponse;
    kv_resolve_lock(ResolveLockRequest) -> ResolveLockResponse;
    mvcc_get_by_key(MvccGetByKeyRequest) -> MvccGetByKeyResponse;
    split_region(SplitRegionRequest) -> SplitRegionResponse;
}
