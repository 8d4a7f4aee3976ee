//! `BatchCommands`: many requests on one stream, each answered under its id when it is ready.
//!
//! Commands run concurrently. In sequence, a request that waits for a lock would hold up the
//! commit that releases it. They share the task of their stream, so the replies that fall due
//! together leave in one message.

use std::collections::VecDeque;
use std::future::ready;
use std::mem::take;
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

use super::outbox::Outbox;
use super::{Call, Store};
use crate::faults::Arrival;
use crate::net::Receipt;

/// As many replies as client-go puts requests in one batch.
const MAX_REPLIES: usize = 128;
/// The stores may share one thread. A batch of heavy commands gives it up this often, so that
/// replies which are due can leave and other requests can arrive.
const LONGEST_TURN: Duration = Duration::from_micros(500);
/// The most commands that start between two looks at the replies that are due.
const STARTED_TOGETHER: usize = 8;
/// TiKV's score for a store that is not slow.
const HEALTHY: i32 = 1;

type Answer = (u64, Option<Reply>);

/// The commands of a stream that have started and are not yet answered.
struct Started<'a> {
    running: FuturesUnordered<BoxFuture<'a, Result<Answer, Status>>>,
    served: Outbox<'a, (Answer, Arrival<'a>)>,
}

impl Store {
    pub(super) fn serve_batches(
        &self,
        requests: Streaming<BatchCommandsRequest>,
        receipt: Receipt,
    ) -> BoxStream<BatchCommandsResponse> {
        let (sender, replies) = unbounded_channel();
        self.cluster.spawn(self.clone().answer_batches(requests, receipt, sender));
        Box::pin(UnboundedReceiverStream::new(replies))
    }

    async fn answer_batches(
        self,
        requests: Streaming<BatchCommandsRequest>,
        receipt: Receipt,
        replies: UnboundedSender<Result<BatchCommandsResponse, Status>>,
    ) {
        let mut requests = requests.take_while(|batch| ready(batch.is_ok())).fuse();
        let mut waiting = VecDeque::new();
        let mut started = Started { running: FuturesUnordered::new(), served: Outbox::new(&self) };
        let mut must_yield = false;
        let mut turn_began = Instant::now();
        while !(requests.is_done() && waiting.is_empty() && started.is_empty()) {
            let mut finished = started.running.by_ref().ready_chunks(MAX_REPLIES);
            tokio::select! {
                // In this order, whatever has arrived is applied even if its caller is gone.
                biased;
                Some(due) = started.served.take_due() => {
                    let mut answers = due.into_iter().map(|(answer, _)| answer);
                    while answers.len() > 0 {
                        drop(replies.send(Ok(gather(answers.by_ref().take(MAX_REPLIES)))));
                    }
                }
                Some(answers) = unconstrained(finished.next()) => {
                    // A failure ends the stream and loses the rest with it.
                    let answers: Result<Vec<_>, _> = answers.into_iter().collect();
                    drop(replies.send(answers.map(|answers| gather(answers.into_iter()))));
                }
                batch = requests.next(), if !requests.is_done() => {
                    let Some(Ok(batch)) = batch else { continue };
                    // Replies that wait for a socket should not also wait for this batch's work.
                    (must_yield, turn_began) = (receipt.has_socket(), Instant::now());
                    let commands = batch.request_ids.into_iter().zip(batch.requests);
                    waiting.extend((commands.len() > 0).then(|| (receipt.time(), commands)));
                }
                () = ready(()), if !waiting.is_empty() => {
                    if take(&mut must_yield) || turn_began.elapsed() > LONGEST_TURN {
                        yield_now().await;
                        turn_began = Instant::now();
                    }
                    let (arrived, commands) = &mut waiting[0];
                    let running = started.running.len();
                    for (id, request) in commands.by_ref().take(STARTED_TOGETHER) {
                        self.start_batched(id, request.cmd, *arrived, &mut started);
                        // One that runs must be polled first, or the next would overtake it.
                        if started.running.len() > running || turn_began.elapsed() > LONGEST_TURN {
                            break;
                        }
                    }
                    if commands.len() == 0 {
                        waiting.pop_front();
                    }
                }
                () = replies.closed() => return,
            }
        }
    }

    fn start_batched<'a>(
        &'a self,
        id: u64,
        request: Option<Request>,
        arrived: Instant,
        Started { running, served }: &mut Started<'a>,
    ) {
        let at_once = |reply| running.push(ready(Ok((id, reply))).boxed());
        macro_rules! dispatch {
            ($($kind:ident),*) => {
                match request {
                    $(Some(Request::$kind(command)) => {
                        let answer = move |reply| (id, Some(Reply::$kind(reply)));
                        match self.start(command, arrived) {
                            Call::Served { reply, due, arrival } => {
                                served.put(due, (answer(reply), arrival));
                            }
                            Call::Running(reply) => running.push(reply.map_ok(answer).boxed()),
                        }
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

impl Started<'_> {
    fn is_empty(&self) -> bool {
        self.running.is_empty() && self.served.is_empty()
    }
}

fn gather(answers: impl Iterator<Item = Answer>) -> BatchCommandsResponse {
    let (request_ids, responses) = answers.map(|(id, cmd)| (id, Response { cmd })).unzip();
    BatchCommandsResponse { request_ids, responses }
}
