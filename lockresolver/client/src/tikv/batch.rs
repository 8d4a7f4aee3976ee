//! Many calls on one `BatchCommands` stream.
//!
//! A unary call costs an HTTP/2 stream, headers both ways and usually a system call of its own,
//! which for a clean region is far more than the scan. Here callers append to a queue. Whenever
//! the connection is ready to write it takes the whole queue as one message, so batches grow with
//! the load and no request waits for others. One task reads the replies, which come in any order,
//! and hands each to its caller by id.

use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures::Stream;
use locktide_proto::Channel;
use locktide_proto::tikvpb::batch_commands_request::{self as request, request::Cmd as Command};
use locktide_proto::tikvpb::batch_commands_response::response::Cmd as Reply;
use locktide_proto::tikvpb::tikv_client::TikvClient;
use locktide_proto::tikvpb::{BatchCommandsRequest, BatchCommandsResponse};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

/// The largest batch that client-go sends, and so the largest that stores are used to.
const MAX_BATCH: usize = 128;

/// The answer to one command. `None` is a reply of a kind that this client does not know.
type Answer = Result<Option<Reply>, Status>;

/// One stream to one store. Once it has failed, every call on it fails the same way.
pub(super) struct BatchStream {
    shared: Arc<Mutex<Shared>>,
    _reader: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shared {
    last_id: u64,
    unsent: VecDeque<(u64, Command)>,
    writer: Option<Waker>,
    callers: BTreeMap<u64, oneshot::Sender<Answer>>,
    ended: Option<Status>,
}

impl BatchStream {
    pub(super) fn open(client: TikvClient<Channel>) -> Self {
        let shared = Arc::<Mutex<Shared>>::default();
        let reader = tokio::spawn({
            let shared = shared.clone();
            async move {
                let Err(status) = read_replies(client, &shared).await;
                shared.lock().end(status);
            }
        });
        Self { shared, _reader: AbortOnDropHandle::new(reader) }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.shared.lock().ended.is_some()
    }

    /// Queues `command`, and returns the future of its reply.
    pub(super) fn call(self: Arc<Self>, command: Command) -> Call {
        let (sender, answer) = oneshot::channel();
        let (id, writer) = self.shared.lock().enqueue(command, sender);
        if let Some(writer) = writer {
            writer.wake();
        }
        Call { stream: self, id, answer }
    }
}

impl Drop for BatchStream {
    fn drop(&mut self) {
        self.shared.lock().end(Status::cancelled("the stream was closed"));
    }
}

impl Shared {
    /// Returns the command's id, and the writer if it has to be woken.
    fn enqueue(
        &mut self,
        command: Command,
        caller: oneshot::Sender<Answer>,
    ) -> (u64, Option<Waker>) {
        self.last_id += 1;
        if let Some(status) = &self.ended {
            let _ = caller.send(Err(status.clone()));
        } else {
            self.unsent.push_back((self.last_id, command));
            self.callers.insert(self.last_id, caller);
        }
        (self.last_id, self.writer.take())
    }

    fn end(&mut self, status: Status) {
        self.unsent.clear();
        for caller in std::mem::take(&mut self.callers).into_values() {
            let _ = caller.send(Err(status.clone()));
        }
        self.ended.get_or_insert(status);
        if let Some(writer) = self.writer.take() {
            writer.wake();
        }
    }

    fn deliver(&mut self, batch: BatchCommandsResponse) -> Result<(), Status> {
        let (ids, replies) = (batch.request_ids, batch.responses);
        if ids.len() != replies.len() {
            let (ids, replies) = (ids.len(), replies.len());
            return Err(Status::data_loss(format!("a batch has {replies} replies for {ids} ids")));
        }
        for (id, reply) in ids.into_iter().zip(replies) {
            // A caller that has timed out is no longer listed.
            if let Some(caller) = self.callers.remove(&id) {
                let _ = caller.send(Ok(reply.cmd));
            }
        }
        Ok(())
    }
}

async fn read_replies(
    mut client: TikvClient<Channel>,
    shared: &Arc<Mutex<Shared>>,
) -> Result<std::convert::Infallible, Status> {
    let mut replies = client.batch_commands(Batches(shared.clone())).await?.into_inner();
    while let Some(batch) = replies.message().await? {
        shared.lock().deliver(batch)?;
    }
    Err(Status::unavailable("the store ended the stream"))
}

/// A command in flight. Dropping it withdraws the command if that is still unsent, so that a hung
/// store makes nothing pile up.
pub(super) struct Call {
    stream: Arc<BatchStream>,
    id: u64,
    answer: oneshot::Receiver<Answer>,
}

impl Future for Call {
    type Output = Answer;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Answer> {
        let closed = |_| Err(Status::cancelled("the stream was closed"));
        Pin::new(&mut self.answer).poll(cx).map(|answer| answer.unwrap_or_else(closed))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.answer.is_terminated() {
            let mut shared = self.stream.shared.lock();
            shared.callers.remove(&self.id);
            shared.unsent.retain(|(id, _)| *id != self.id);
        }
    }
}

/// The request side of the stream, polled by the connection.
struct Batches(Arc<Mutex<Shared>>);

impl Stream for Batches {
    type Item = BatchCommandsRequest;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut shared = self.0.lock();
        if shared.ended.is_some() {
            return Poll::Ready(None);
        }
        if shared.unsent.is_empty() {
            shared.writer = Some(cx.waker().clone());
            return Poll::Pending;
        }
        let count = shared.unsent.len().min(MAX_BATCH);
        let (request_ids, requests) = (shared.unsent.drain(..count))
            .map(|(id, command)| (id, request::Request { cmd: Some(command) }))
            .unzip();
        Poll::Ready(Some(BatchCommandsRequest { requests, request_ids }))
    }
}
