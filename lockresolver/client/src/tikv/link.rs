//! The connection to one store at one address.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use locktide_proto::Channel;
use locktide_proto::health::HealthCheckRequest;
use locktide_proto::health::health_check_response::ServingStatus;
use locktide_proto::health::health_client::HealthClient;
use locktide_proto::tikvpb::tikv_client::TikvClient;
use parking_lot::Mutex;
use tonic::{Code, Status};

use super::batch::{BatchStream, Call};
use super::request::Request;
use crate::transport::{MAX_MESSAGE_BYTES, STORE_ENCODINGS, is_transient, within};

/// A health check touches no data.
const HEALTH_DEADLINE: Duration = Duration::from_secs(5);

pub(crate) struct Link {
    pub(crate) address: String,
    pub(crate) channel: Channel,
    stream: Mutex<Option<Arc<BatchStream>>>,
    /// Set once the store, or a proxy before it, has shown that it lacks `BatchCommands`.
    unary_only: AtomicBool,
    has_answered: AtomicBool,
}

impl Link {
    pub(super) fn new(address: String, channel: Channel) -> Self {
        let (stream, unary_only, has_answered) = Default::default();
        Self { address, channel, stream, unary_only, has_answered }
    }

    /// Tells whether the store has answered here, and nothing has shown that it has gone since.
    pub(super) fn is_up(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
            && self.stream.lock().as_ref().is_none_or(|stream| !stream.has_ended())
    }

    /// Succeeds if the store serves. A proxy that rejects the question is taken for a yes.
    pub(super) async fn check_health(&self) -> Result<(), Status> {
        let mut client = HealthClient::new(self.channel.clone());
        match within(HEALTH_DEADLINE, client.check(HealthCheckRequest::default())).await {
            Ok(reply) if reply.get_ref().status() == ServingStatus::NotServing => {
                Err(Status::unavailable("it is not serving"))
            }
            Err(status) if is_transient(&status) => Err(status),
            _ => Ok(()),
        }
    }

    pub(super) async fn send<R: Request>(&self, request: &R) -> Result<R::Reply, Status> {
        let reply = self.exchange(request).await?;
        self.has_answered.store(true, Ordering::Relaxed);
        Ok(reply)
    }

    /// Sends `request` on the shared stream where it can, and as a call of its own otherwise.
    async fn exchange<R: Request>(&self, request: &R) -> Result<R::Reply, Status> {
        if let Some(call) = self.enqueue(request) {
            match call.await {
                Err(status) if status.code() == Code::Unimplemented => {
                    self.unary_only.store(true, Ordering::Relaxed);
                }
                // A batch of replies was too large, which ends the stream. Alone, this one may fit.
                Err(status) if status.code() == Code::OutOfRange => {}
                // An empty reply would read as "rolled back" or "no locks".
                reply => {
                    let wrong = || Status::data_loss("the reply is to another kind of request");
                    return reply?.and_then(R::from_reply).ok_or_else(wrong);
                }
            }
        }
        Box::pin(request.clone().send_alone(self.channel.clone())).await
    }

    fn enqueue(&self, request: &impl Request) -> Option<Call> {
        let command = request.to_command().filter(|_| !self.unary_only.load(Ordering::Relaxed))?;
        Some(self.stream().call(command))
    }

    fn stream(&self) -> Arc<BatchStream> {
        let mut stream = self.stream.lock();
        stream.take_if(|stream| stream.has_ended());
        stream
            .get_or_insert_with(|| Arc::new(BatchStream::open(tikv_client(self.channel.clone()))))
            .clone()
    }
}

pub(super) fn tikv_client(channel: Channel) -> TikvClient<Channel> {
    let client = TikvClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
    STORE_ENCODINGS.into_iter().fold(client, TikvClient::accept_compressed)
}
