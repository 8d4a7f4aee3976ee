//! The connection to one store at one address.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use locktide_proto::kvrpcpb::{self as kv, Context};
use locktide_proto::tikvpb::batch_commands_request::request::Cmd as Command;
use locktide_proto::tikvpb::batch_commands_response::response::Cmd as Reply;
use locktide_proto::tikvpb::tikv_client::TikvClient;
use locktide_proto::{Channel, errorpb};
use parking_lot::Mutex;
use tonic::{Code, Status};

use super::batch::{BatchStream, Call};
use crate::transport::{MAX_MESSAGE_BYTES, STORE_ENCODINGS};

/// A scan may have to step over millions of deleted locks that await compaction.
const SCAN_DEADLINE: Duration = Duration::from_secs(60);
/// Leaves room for a store to give up by itself first, and say why.
const DEADLINE: Duration = Duration::from_secs(30);

pub(crate) struct Link {
    pub(crate) address: String,
    pub(crate) channel: Channel,
    stream: Mutex<Option<Arc<BatchStream>>>,
    /// Set once the store, or a proxy before it, has shown that it lacks `BatchCommands`.
    unary_only: AtomicBool,
}

impl Link {
    pub(super) fn new(address: String, channel: Channel) -> Self {
        Self { address, channel, stream: Mutex::new(None), unary_only: AtomicBool::new(false) }
    }

    /// Sends `request` on the shared stream where it can, and as a call of its own otherwise.
    pub(super) async fn send<R: Request>(&self, request: &R) -> Result<R::Reply, Status> {
        if let Some(call) = self.enqueue(request) {
            match call.await {
                Err(status) if status.code() == Code::Unimplemented => {
                    self.unary_only.store(true, Ordering::Relaxed);
                }
                // An empty reply would read as "rolled back" or "no locks".
                reply => {
                    let wrong = || Status::data_loss("the reply is to another kind of request");
                    return reply?.and_then(R::from_reply).ok_or_else(wrong);
                }
            }
        }
        Box::pin(request.clone().send_alone(self.client())).await
    }

    fn enqueue(&self, request: &impl Request) -> Option<Call> {
        let command = request.to_command().filter(|_| !self.unary_only.load(Ordering::Relaxed))?;
        Some(self.stream().call(command))
    }

    fn stream(&self) -> Arc<BatchStream> {
        let mut stream = self.stream.lock();
        stream.take_if(|stream| stream.has_ended());
        stream.get_or_insert_with(|| Arc::new(BatchStream::open(self.client()))).clone()
    }

    fn client(&self) -> TikvClient<Channel> {
        let client =
            TikvClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        STORE_ENCODINGS.into_iter().fold(client, TikvClient::accept_compressed)
    }
}

/// A request that is addressed to one region. Each of them can be repeated without harm.
pub(super) trait Request: Clone + Send + Sync {
    type Reply: Send;
    /// Completes "cannot …".
    const WHAT: &str;
    const DEADLINE: Duration;
    /// Whether it counts against the scan rate.
    const IS_SCAN: bool;

    fn set_context(&mut self, context: Context);
    fn take_region_error(reply: &mut Self::Reply) -> Option<Box<errorpb::Error>>;
    fn send_alone(
        self,
        client: TikvClient<Channel>,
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
        $(, batched: $variant:ident)?) => {
        impl Request for kv::$request {
            type Reply = kv::$reply;
            const WHAT: &str = $what;
            const DEADLINE: Duration = if $scan { SCAN_DEADLINE } else { DEADLINE };
            const IS_SCAN: bool = $scan;

            fn set_context(&mut self, context: Context) {
                self.context = Some(context);
            }

            fn take_region_error(reply: &mut Self::Reply) -> Option<Box<errorpb::Error>> {
                reply.region_error.take()
            }

            async fn send_alone(
                self,
                mut client: TikvClient<Channel>,
            ) -> Result<Self::Reply, Status> {
                Ok(client.$method(self).await?.into_inner())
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
request!(CheckTxnStatusRequest -> CheckTxnStatusResponse, kv_check_txn_status,
    "check a transaction", scan: false, batched: CheckTxnStatus);
request!(CheckSecondaryLocksRequest -> CheckSecondaryLocksResponse, kv_check_secondary_locks,
    "check secondary locks", scan: false, batched: CheckSecondaryLocks);
request!(ResolveLockRequest -> ResolveLockResponse, kv_resolve_lock,
    "resolve locks", scan: false, batched: ResolveLock);
request!(PessimisticRollbackRequest -> PessimisticRollbackResponse, kv_pessimistic_rollback,
    "release pessimistic locks", scan: false, batched: PessimisticRollback);
request!(MvccGetByKeyRequest -> MvccGetByKeyResponse, mvcc_get_by_key,
    "read a key's history", scan: false);
