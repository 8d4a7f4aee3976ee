//! A lock scan, whose answer passes through the test's hook.

use gcutil::Timestamp;
use locktide_proto::kvrpcpb::{ScanLockRequest, ScanLockResponse};
use tonic::Status;

use super::store::{Applied, Store};
use crate::model::lock_scan::{LockScan, ScannedLock};

impl Store {
    pub(super) fn scan_through_hook(
        &self,
        request: ScanLockRequest,
    ) -> Result<Applied<ScanLockResponse>, Status> {
        let hook = &self.cluster.shared.scan_hook;
        let mut applied = self.apply(request.clone())?;
        let reply = &mut applied.reply;
        if reply.region_error.is_none() {
            let mut scan = LockScan {
                store: self.id,
                region: request.context.map_or(0, |context| context.region_id),
                start: request.start_key.into(),
                end: (!request.end_key.is_empty()).then(|| request.end_key.into()),
                max_ts: Timestamp::new(request.max_version),
                limit: request.limit,
                locks: reply.locks.drain(..).map(ScannedLock).collect(),
                error: reply.error.take().map(|error| *error),
            };
            self.cluster.run_hook(hook, |hook| hook(&self.cluster, &mut scan));
            reply.locks = scan.locks.into_iter().map(|lock| lock.0).collect();
            reply.error = scan.error.map(Box::new);
        }
        Ok(applied)
    }
}
