//! What a reply of PD's means: an answer, a refusal, or a transient failure.
//!
//! PD reports many failures inside an otherwise successful reply, whose other fields are then zero
//! and look valid. It has no codes for most of them, so they are told apart by their text.

use gcutil::{Error, Result};
use locktide_proto::keyspacepb;
use locktide_proto::pdpb::{self, ErrorType, ResponseHeader};
use tonic::{Code, Response, Status};

use crate::transport::{failure, printable};
use crate::{broken, refused, unavailable};

/// What PD says when the same request may succeed later, in a header or with the status `Unknown`.
const TRANSIENT_REFUSALS: &[&str] = &[
    "ErrEtcdKV",
    "ErrEtcdTxn",
    "ErrGenerateTimestamp",
    "rate limit",
    "RateLimit",
    "not leader",
    NO_TSO_SERVICE,
    // Some calls pass on the bare error of PD's own etcd client.
    "etcdserver: leader changed",
    "etcdserver: no leader",
    "etcdserver: request timed out",
    "etcdserver: server stopped",
    "etcdserver: too many requests",
    "code = Unavailable",
    "context canceled",
    "context deadline exceeded",
];
/// Where timestamps come from a separate service, it is between two primaries.
const NO_TSO_SERVICE: &str = "not found tso address";
/// etcd will refuse the same transaction again, whatever code PD wraps this in.
pub(crate) const TOO_MANY_OPERATIONS: &str = "too many operations";
/// The end of what legacy PD says to every update of a safe point while a setting forbids them.
const UPDATES_BLOCKED: &str = "safe point v1.";

/// PD understood a request and said no.
pub(crate) struct Declined {
    reason: String,
    error: Error,
}

impl Declined {
    /// Tells whether the reason carries `code`. PD gives its GC codes only as part of the text.
    pub(crate) fn is(&self, code: &str) -> bool {
        self.reason.contains(code)
    }
}

impl From<Declined> for Error {
    fn from(declined: Declined) -> Self {
        declined.error
    }
}

/// Reads the reply of cluster `ours`. Each error begins with `failed`.
pub(super) fn check<R: Reply>(
    ours: u64,
    reply: Result<Response<R>, Status>,
    failed: &dyn std::fmt::Display,
) -> Result<Result<R, Declined>> {
    let reply = match reply {
        Ok(reply) => reply.into_inner(),
        Err(status)
            if matches!(status.code(), Code::Unknown | Code::NotFound)
                && is_transient(status.message()) =>
        {
            return Err(unavailable(format!("{failed}: {}", printable(status.message()))));
        }
        Err(status) if status.message().ends_with(UPDATES_BLOCKED) => {
            return Err(refused(format!("{failed}: its setting block-safe-point-v1 forbids that")));
        }
        Err(status) => return Err(failure(failed, &status)),
    };
    let header = reply.header().ok_or_else(|| broken(format!("{failed}: no reply header")))?;
    if let Some(error) = header.error.as_ref().filter(|error| is_error(error)) {
        let reason = printable(&error.message);
        let error = match error.r#type() {
            ErrorType::NotBootstrapped => {
                unavailable(format!("{failed}: no TiKV store has joined the cluster yet"))
            }
            _ if is_transient(&reason) => {
                return Err(unavailable(format!("{failed}: {reason}")));
            }
            _ => refused(format!("{failed}: {reason}")),
        };
        return Ok(Err(Declined { reason, error }));
    }
    match header.cluster_id {
        theirs if theirs == ours => Ok(Ok(reply)),
        theirs => Err(refused(format!("{failed}: it is in cluster {theirs}, not {ours}"))),
    }
}

fn is_transient(refusal: &str) -> bool {
    !refusal.contains(TOO_MANY_OPERATIONS)
        && TRANSIENT_REFUSALS.iter().any(|sign| refusal.contains(sign))
}

pub(super) fn is_error(error: &pdpb::Error) -> bool {
    error.r#type != ErrorType::Ok as i32 || !error.message.is_empty()
}

/// A reply of PD's.
pub(crate) trait Reply {
    fn header(&self) -> Option<&ResponseHeader>;
}

macro_rules! replies {
    ($($reply:ty,)*) => {$(
        impl Reply for $reply {
            fn header(&self) -> Option<&ResponseHeader> {
                self.header.as_ref()
            }
        }
    )*};
}

replies! {
    keyspacepb::GetAllKeyspacesResponse,
    pdpb::AdvanceGcSafePointResponse,
    pdpb::AdvanceTxnSafePointResponse,
    pdpb::DeleteGcBarrierResponse,
    pdpb::DeleteGlobalGcBarrierResponse,
    pdpb::GetAllKeyspacesGcStatesResponse,
    pdpb::GetAllStoresResponse,
    pdpb::GetGcSafePointResponse,
    pdpb::GetGcStateResponse,
    pdpb::GetRegionResponse,
    pdpb::GetStoreResponse,
    pdpb::ScanRegionsResponse,
    pdpb::SetGcBarrierResponse,
    pdpb::TsoResponse,
    pdpb::UpdateGcSafePointResponse,
    pdpb::UpdateServiceGcSafePointResponse,
}
