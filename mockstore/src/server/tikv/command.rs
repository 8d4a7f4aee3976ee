//! What the store needs to know about each kind of request.

use locktide_proto::errorpb;
use locktide_proto::kvrpcpb::*;

use super::routing::{RegionResult, key_not_in_region};
use crate::model::clock::Clock;
use crate::model::faults::Rpc;
use crate::model::keys::encode;
use crate::model::mvcc::{Engine, Scope};
use crate::model::topology::RegionInfo;

/// TiKV allocates room for `limit` locks before it scans, and dies when it cannot.
const MAX_SCAN_LOCK_LIMIT: u32 = 1 << 20;

/// A request that is addressed to a region.
pub(super) trait Command: Sized + Send + 'static {
    type Reply: Send + 'static;
    const RPC: Rpc;

    fn context(&self) -> Option<&Context>;
    fn refuse(error: Box<errorpb::Error>) -> Self::Reply;
}

/// A command that the MVCC engine executes.
pub(super) trait Transactional: Command + Checked {
    fn execute(self, engine: &mut Engine, scope: Scope<'_>) -> Self::Reply;
}

/// The checks that come before the engine.
pub(super) trait Checked {
    /// Why the request would end a real TiKV's process, if it would.
    fn crash_cause(&self, _clock: &Clock) -> Option<String> {
        None
    }

    /// The engine answers a point key outside the region with a key error, as TiKV does.
    fn check_keys(&self, _region: &RegionInfo) -> RegionResult<()> {
        Ok(())
    }
}

macro_rules! commands {
    ($($rpc:ident: $request:ident -> $reply:ident $(, $execute:ident)?;)*) => {$(
        impl Command for $request {
            type Reply = $reply;
            const RPC: Rpc = Rpc::$rpc;

            fn context(&self) -> Option<&Context> {
                self.context.as_ref()
            }

            fn refuse(error: Box<errorpb::Error>) -> $reply {
                $reply { region_error: Some(error), ..Default::default() }
            }
        }

        $(impl Transactional for $request {
            fn execute(self, engine: &mut Engine, scope: Scope<'_>) -> $reply {
                engine.$execute(scope, self)
            }
        })?
    )*};
}

// A row ends with the engine's method for the request, if it has one.
commands! {
    Get: GetRequest -> GetResponse, get;
    BatchGet: BatchGetRequest -> BatchGetResponse, batch_get;
    Scan: ScanRequest -> ScanResponse, scan;
    Prewrite: PrewriteRequest -> PrewriteResponse, prewrite;
    PessimisticLock: PessimisticLockRequest -> PessimisticLockResponse, pessimistic_lock;
    PessimisticRollback: PessimisticRollbackRequest -> PessimisticRollbackResponse, pessimistic_rollback;
    Commit: CommitRequest -> CommitResponse, commit;
    BatchRollback: BatchRollbackRequest -> BatchRollbackResponse, batch_rollback;
    Cleanup: CleanupRequest -> CleanupResponse, cleanup;
    TxnHeartBeat: TxnHeartBeatRequest -> TxnHeartBeatResponse, txn_heart_beat;
    CheckTxnStatus: CheckTxnStatusRequest -> CheckTxnStatusResponse, check_txn_status;
    CheckSecondaryLocks: CheckSecondaryLocksRequest -> CheckSecondaryLocksResponse, check_secondary_locks;
    ScanLock: ScanLockRequest -> ScanLockResponse, scan_lock;
    ResolveLock: ResolveLockRequest -> ResolveLockResponse, resolve_lock;
    MvccGetByKey: MvccGetByKeyRequest -> MvccGetByKeyResponse, mvcc_get_by_key;
    SplitRegion: SplitRegionRequest -> SplitRegionResponse;
}

/// Lists the fields by which each request can raise the store's max ts.
macro_rules! raises_max_ts {
    ($($request:ident: $($field:ident),+;)*) => {$(
        impl Checked for $request {
            fn crash_cause(&self, clock: &Clock) -> Option<String> {
                None$(.or_else(|| from_the_future(stringify!($field), self.$field, clock)))+
            }
        }
    )*};
}

raises_max_ts! {
    GetRequest: version;
    BatchGetRequest: version;
    ScanRequest: version;
    PrewriteRequest: start_version;
    PessimisticLockRequest: for_update_ts;
    CleanupRequest: start_version;
    CheckTxnStatusRequest: lock_ts, current_ts, caller_start_ts;
    CheckSecondaryLocksRequest: start_version;
}

impl Checked for PessimisticRollbackRequest {}
impl Checked for CommitRequest {}
impl Checked for BatchRollbackRequest {}
impl Checked for TxnHeartBeatRequest {}
impl Checked for ResolveLockRequest {}
impl Checked for MvccGetByKeyRequest {}

impl Checked for ScanLockRequest {
    fn crash_cause(&self, clock: &Clock) -> Option<String> {
        if self.limit > MAX_SCAN_LOCK_LIMIT {
            return Some(format!("it would allocate room for {} locks", self.limit));
        }
        from_the_future("max_version", self.max_version, clock)
    }

    /// A start at the region's very end is accepted, and finds nothing.
    fn check_keys(&self, region: &RegionInfo) -> RegionResult<()> {
        let start = encode(&self.start_key);
        if self.start_key.is_empty() || region.contains(&start) || start == region.end {
            return Ok(());
        }
        Err(key_not_in_region(start, region))
    }
}

/// TiKV allows some callers a minute of drift. The mock allows none, as TiKV's strictest check.
fn from_the_future(field: &str, ts: u64, clock: &Clock) -> Option<String> {
    (ts != u64::MAX && !clock.has_reached(ts))
        .then(|| format!("{field} {ts} is a timestamp that PD has not reached"))
}
