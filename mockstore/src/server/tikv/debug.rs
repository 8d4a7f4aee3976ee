//! The `debugpb.Debug` service.

use locktide_proto::debugpb::debug_server::Debug;
use locktide_proto::debugpb::{ScanMvccRequest, ScanMvccResponse};
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status};

use super::store::Store;

#[tonic::async_trait]
impl Debug for Store {
    async fn scan_mvcc(
        &self,
        request: Request<ScanMvccRequest>,
    ) -> Result<Response<BoxStream<ScanMvccResponse>>, Status> {
        let scanned = self.cluster.state().mvcc.scan_mvcc(request.get_ref());
        let replies = scanned.map_err(|cause| {
            let report =
                format!("a ScanMvcc request would have crashed store {}: {cause}", self.id);
            self.cluster.record_crash(report.clone());
            Status::internal(report)
        })?;
        Ok(Response::new(Box::pin(tokio_stream::iter(replies.into_iter().map(Ok)))))
    }
}
