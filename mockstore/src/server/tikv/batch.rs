//! `BatchCommands`: many requests on one stream, each answered under its id when it is ready.
//!
//! Commands run concurrently. In sequence, a request that waits for a lock would hold up the
//! commit that releases it. They share the task of their stream, so the replies that fall due
//! together leave in one message.

use std::future::ready;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use locktide_proto::kvrpcpb::{GetHealthFeedbackResponse, HealthFeedback};
use locktide_proto::tikvpb::batch_commands_request::request::Cmd as Request;
use locktide_proto::tikvpb::batch_commands_response::Response;
use locktide_proto::tikvpb::batch_commands_response::response::Cmd as Reply;
use locktide_proto::tikvpb::{
    BatchCommandsEmptyResponse, BatchCommandsRequest, BatchCommandsResponse,
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::unconstrained;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::codegen::BoxStream;
use tonic::{Status, Streaming};

use super::store::Store;

/// As many replies as client-go puts requests in one batch.
const MAX_REPLIES: usize = 128;
/// TiKV's score for a store that is not slow.
const HEALTHY: i32 = 1;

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
        let mut running = FuturesUnordered::new();
        while !(requests.is_done() && running.is_empty()) {
            let mut finished = running.by_ref().ready_chunks(MAX_REPLIES);
            tokio::select! {
                // In this order, and with no yield to the scheduler in between, whatever has
                // arrived is applied even if its caller is gone.
                biased;
                Some(answers) = unconstrained(finished.next()) => drop(replies.send(gather(answers))),
                batch = requests.next(), if !requests.is_done() => {
                    let Some(Ok(batch)) = batch else { continue };
                    let commands = batch.request_ids.into_iter().zip(batch.requests);
                    running.extend(commands.map(|(id, request)| self.answer(id, request.cmd)));
                }
                () = replies.closed() => return,
            }
        }
    }

    async fn answer(&self, id: u64, request: Option<Request>) -> Result<(u64, Response), Status> {
        macro_rules! dispatch {
            ($($kind:ident),*) => {
                match request {
                    $(Some(Request::$kind(command)) => Some(Reply::$kind(self.call(command).await?)),)*
                    Some(Request::GetHealthFeedback(_)) => Some(self.health_feedback()),
                    Some(Request::Empty(empty)) => {
                        Some(Reply::Empty(BatchCommandsEmptyResponse { test_id: empty.test_id }))
                    }
                    None => None,
                }
            };
        }
        let cmd = dispatch! {
            Get, Scan, BatchGet, Prewrite, PessimisticLock, PessimisticRollback, Commit,
            BatchRollback, Cleanup, TxnHeartBeat, CheckTxnStatus, CheckSecondaryLocks, ScanLock,
            ResolveLock
        };
        Ok((id, Response { cmd }))
    }

    fn health_feedback(&self) -> Reply {
        let feedback =
            HealthFeedback { store_id: self.id, feedback_seq_no: 0, slow_score: HEALTHY };
        let health_feedback = Some(feedback);
        Reply::GetHealthFeedback(GetHealthFeedbackResponse { region_error: None, health_feedback })
    }
}

/// A failure ends the stream, and loses the other answers with it.
fn gather(answers: Vec<Result<(u64, Response), Status>>) -> Result<BatchCommandsResponse, Status> {
    let (request_ids, responses) = answers.into_iter().collect::<Result<_, _>>()?;
    Ok(BatchCommandsResponse { request_ids, responses })
}
