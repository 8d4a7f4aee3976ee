//! What the client needs to know about each kind of request.

use std::time::Duration;

use gcutil::{Key, Timestamp};
use locktide_proto::debugpb::ScanMvccRequest;
use locktide_proto::debugpb::debug_client::DebugClient;
use locktide_proto::kvrpcpb::{self as kv, Context};
use locktide_proto::tikvpb::batch_commands_request::request::Cmd as Command;
use locktide_proto::tikvpb::batch_commands_response::response::Cmd as Reply;
use locktide_proto::{Channel, errorpb};
use tonic::Status;

use super::link::tikv_client;
use crate::transport::{MAX_MESSAGE_BYTES, STORE_ENCODINGS};

/// A scan may have to step over millions of deleted locks that await compaction.
const SCAN_DEADLINE: Duration = Duration::from_secs(60);
/// Leaves room for a store to give up by itself first, and say why.
const DEADLINE: Duration = Duration::from_secs(30);

/// A request that is addressed to one region. Each of them can be repeated without harm.
pub(super) trait Request: Clone + Send + Sync {
    type Reply: Send;
    /// Completes "cannot …".
    const WHAT: &str;
    const DEADLINE: Duration;
    /// Whether it counts against the scan rate.
    const IS_SCAN: bool;

    /// Returns the transactions that it may write for, which are none if it only reads.
    fn writes_for(&self) -> Vec<Timestamp> {
        Vec::new()
    }

    /// Returns the key whose whole history it reads, which is heavy work for a store.
    fn history_of(&self) -> Option<Key> {
        None
    }

    /// Returns the fields of the context that the request has set for itself.
    fn take_context(&mut self) -> Context;
    fn set_context(&mut self, context: Context);
    fn take_region_error(reply: &mut Self::Reply) -> Option<Box<errorpb::Error>>;
    fn send_alone(
        self,
        channel: Channel,
    ) -> impl Future<Output = Result<Self::Reply, Status>> + Send;

    /// Returns nothing for a request that `BatchCommands` does not carry.
    fn to_command(&self) -> Option<Command> {
        None
    }

    fn from_reply(_: Reply) -> Option<Self::Reply> {
        None
    }
}

macro_rules! request {
    ($request:ident -> $reply:ident, $method:ident, $what:literal, scan: $scan:literal
        $(, batched: $variant:ident)? $(, { $($methods:item)* })?) => {
        impl Request for kv::$request {
            type Reply = kv::$reply;
            const WHAT: &str = $what;
            const DEADLINE: Duration = if $scan { SCAN_DEADLINE } else { DEADLINE };
            const IS_SCAN: bool = $scan;

            $($($methods)*)?

            fn take_context(&mut self) -> Context {
                self.context.take().unwrap_or_default()
            }

            fn set_context(&mut self, context: Context) {
                self.context = Some(context);
            }

            fn take_region_error(reply: &mut Self::Reply) -> Option<Box<errorpb::Error>> {
                reply.region_error.take()
            }

            async fn send_alone(
                self,
                channel: Channel,
            ) -> Result<Self::Reply, Status> {
                Ok(tikv_client(channel).$method(self).await?.into_inner())
            }

            $(
                fn to_command(&self) -> Option<Command> {
                    Some(Command::$variant(self.clone()))
                }

                fn from_reply(reply: Reply) -> Option<Self::Reply> {
                    match reply {
                        Reply::$variant(reply) => Some(reply),
                        _ => None,
                    }
                }
            )?
        }
    };
}

request!(ScanLockRequest -> ScanLockResponse, kv_scan_lock,
    "scan locks", scan: true, batched: ScanLock);
request!(BatchGetRequest -> BatchGetResponse, kv_batch_get,
    "read keys", scan: false, batched: BatchGet);
request!(MvccGetByKeyRequest -> MvccGetByKeyResponse, mvcc_get_by_key,
    "read a key's history", scan: false, {
    fn history_of(&self) -> Option<Key> {
        Some(self.key.clone().into())
    }
});
request!(CheckTxnStatusRequest -> CheckTxnStatusResponse, kv_check_txn_status,
    "check a transaction", scan: false, batched: CheckTxnStatus, {
    fn writes_for(&self) -> Vec<Timestamp> {
        vec![Timestamp::new(self.lock_ts)]
    }
});
request!(CheckSecondaryLocksRequest -> CheckSecondaryLocksResponse, kv_check_secondary_locks,
    "check secondary locks", scan: false, batched: CheckSecondaryLocks, {
    fn writes_for(&self) -> Vec<Timestamp> {
        vec![Timestamp::new(self.start_version)]
    }
});
request!(ResolveLockRequest -> ResolveLockResponse, kv_resolve_lock,
    "resolve locks", scan: false, batched: ResolveLock, {
    fn writes_for(&self) -> Vec<Timestamp> {
        let named = self.txn_infos.iter().map(|info| info.txn).chain([self.start_version]);
        named.filter(|&start| start != 0).map(Timestamp::new).collect()
    }
});
request!(PessimisticRollbackRequest -> PessimisticRollbackResponse, kv_pessimistic_rollback,
    "release pessimistic locks", scan: false, batched: PessimisticRollback, {
    fn writes_for(&self) -> Vec<Timestamp> {
        vec![Timestamp::new(self.start_version)]
    }
});

/// Reads one key's records through the debug service, which names no region.
#[derive(Clone)]
pub(super) struct RecordScan(pub(super) Key);

impl Request for RecordScan {
    type Reply = kv::MvccInfo;
    const WHAT: &str = "scan a key's records";
    const DEADLINE: Duration = DEADLINE;
    const IS_SCAN: bool = false;

    fn history_of(&self) -> Option<Key> {
        Some(self.0.clone())
    }

    fn take_context(&mut self) -> Context {
        Context::default()
    }

    fn set_context(&mut self, _: Context) {}

    fn take_region_error(_: &mut Self::Reply) -> Option<Box<errorpb::Error>> {
        None
    }

    async fn send_alone(self, channel: Channel) -> Result<Self::Reply, Status> {
        let encoded = self.0.encode();
        let stored = |suffix: &[u8]| [b"z", encoded.as_bytes(), suffix].concat().into();
        // The range holds every timestamp and starts after the lock, since a shared one crashes the scan.
        let request =
            ScanMvccRequest { from_key: stored(&[0]), to_key: stored(&[0xff; 9]), limit: 1 };
        let client = DebugClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let mut client = STORE_ENCODINGS.into_iter().fold(client, DebugClient::accept_compressed);
        let reply = client.scan_mvcc(request).await?.into_inner().message().await?;
        Ok(reply.and_then(|reply| reply.info).unwrap_or_default())
    }
}
