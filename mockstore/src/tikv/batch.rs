//! `BatchCommands`: many requests on one stream, each answered under its id when it is ready.
//!
//! Commands run concurrently. In sequence, a request that waits for a lock would hold up the
//! commit that releases it. They share the task of their stream, so the replies that fall due
//! together leave in one message.

use std::collections::VecDeque;
use std::future::ready;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt, TryFutureExt};
use locktide_proto::kvrpcpb::{GetHealthFeedbackResponse, HealthFeedback};
use locktide_proto::tikvpb::batch_commands_request::request::Cmd as Request;
use locktide_proto::tikvpb::batch_commands_response::Response;
use locktide_proto::tikvpb::batch_commands_response::response::Cmd as Reply;
use locktide_proto::tikvpb::{
    BatchCommandsEmptyResponse, BatchCommandsRequest, BatchCommandsResponse,
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::{unconstrained, yield_now};
use tokio::time::Instant;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::codegen::BoxStream;
use tonic::{Status, Streaming};

use super::Store;

/// As many replies as client-go puts requests in one batch.
const MAX_REPLIES: usize = 128;
/// The stores may share one thread. A batch of heavy commands gives it up this often, so that
/// replies which are due can leave and other requests can arrive.
const LONGEST_TURN: Duration = Duration::from_micros(500);
/// How many commands start between two looks at the clock.
const STARTED_TOGETHER: usize = 8;
/// TiKV's score for a store that is not slow.
const HEALTHY: i32 = 1;

type Answered = Result<(u64, Option<Reply>), Status>;

impl Store {
    pub(super) fn serve_batches(
        &self,
        requests: Streaming<BatchCommandsRequest>,
    ) -> BoxStream<BatchCommandsResponse> {
        let (sender, replies) = unbounded_channel();
        self.cluster.spawn(self.clone().answer_batches(requests, sender));
        Box::pin(UnboundedReceiverStream::new(replies))
    }

    async fn answer_batches(
        self,
        requests: Streaming<BatchCommandsRequest>,
        replies: UnboundedSender<Result<BatchCommandsResponse, Status>>,
    ) {
        let mut requests = requests.take_while(|batch| ready(batch.is_ok())).fuse();
        let (mut waiting, mut running) = (VecDeque::new(), FuturesUnordered::new());
        let mut turn_began = Instant::now();
        while !(requests.is_done() && waiting.is_empty() && running.is_empty()) {
            let mut finished = running.by_ref().ready_chunks(MAX_REPLIES);
            tokio::select! {
                // In this order, whatever has arrived is applied even if its caller is gone.
                biased;
                Some(answers) = unconstrained(finished.next()) => drop(replies.send(gather(answers))),
                batch = requests.next(), if !requests.is_done() => {
                    let Some(Ok(batch)) = batch else { continue };
                    let arrived = Instant::now();
                    let commands = batch.request_ids.into_iter().zip(batch.requests);
                    waiting.extend(commands.map(|(id, request)| self.answer(id, request.cmd, arrived)));
                    turn_began = arrived;
                }
                () = ready(()), if !waiting.is_empty() => {
                    if turn_began.elapsed() > LONGEST_TURN {
                        yield_now().await;
                        turn_began = Instant::now();
                    }
                    running.extend(waiting.drain(..waiting.len().min(STARTED_TOGETHER)));
                }
                () = replies.closed() => return,
            }
        }
    }

    fn answer(
        &self,
        id: u64,
        request: Option<Request>,
        arrived: Instant,
    ) -> BoxFuture<'_, Answered> {
        let at_once = |reply| ready(Ok((id, reply))).boxed();
        macro_rules! dispatch {
            ($($kind:ident),*) => {
                match request {
                    $(Some(Request::$kind(command)) => {
                        let answer = move |reply| (id, Some(Reply::$kind(reply)));
                        self.call(command, arrived).map_ok(answer).boxed()
                    })*
                    Some(Request::GetHealthFeedback(_)) => at_once(Some(self.health_feedback())),
                    Some(Request::Empty(empty)) => {
                        let reply = BatchCommandsEmptyResponse { test_id: empty.test_id };
                        at_once(Some(Reply::Empty(reply)))
                    }
                    None => at_once(None),
                }
            };
        }
        dispatch! {
            Get, Scan, BatchGet, Prewrite, PessimisticLock, PessimisticRollback, Commit,
            BatchRollback, Cleanup, TxnHeartBeat, CheckTxnStatus, CheckSecondaryLocks, ScanLock,
            ResolveLock
        }
    }

    fn health_feedback(&self) -> Reply {
        let feedback =
            HealthFeedback { store_id: self.id, feedback_seq_no: 0, slow_score: HEALTHY };
        let health_feedback = Some(feedback);
        Reply::GetHealthFeedback(GetHealthFeedbackResponse { region_error: None, health_feedback })
    }
}

/// One message for all that is ready. A failure ends the stream and loses the rest with it.
fn gather(answers: Vec<Answered>) -> Result<BatchCommandsResponse, Status> {
    let mut batch = BatchCommandsResponse::default();
    batch.responses.reserve(answers.len());
    for answer in answers {
        let (id, cmd) = answer?;
        batch.request_ids.push(id);
        batch.responses.push(Response { cmd });
    }
    Ok(batch)
}
