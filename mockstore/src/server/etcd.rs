//! etcd's gRPC services.

use std::future::pending;

use futures::stream::{self, Fuse, StreamExt};
use locktide_proto::etcdserverpb::request_op::Request as Op;
use locktide_proto::etcdserverpb::response_op::Response as Reply;
use locktide_proto::etcdserverpb::*;
use tokio::time::sleep_until;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use crate::model::etcd::Etcd;
use crate::model::etcd::lease::lease_not_found;
use crate::model::etcd::state::State;
use crate::model::etcd::watch::Watchers;

type Answer<T> = Result<Response<T>, Status>;

macro_rules! execute {
    ($etcd:expr, $op:ident($request:expr), $reply:ident) => {
        match $etcd.access(|state| state.execute(&Op::$op($request.into_inner())))? {
            Reply::$reply(reply) => Ok(Response::new(reply)),
            _ => unreachable!("a reply is of its request's kind"),
        }
    };
}

/// Keeps the generated traits, which may change in any release, off the public [`Etcd`].
pub(crate) struct Service(pub Etcd);

#[tonic::async_trait]
impl kv_server::Kv for Service {
    async fn range(&self, request: Request<RangeRequest>) -> Answer<RangeResponse> {
        execute!(self.0, RequestRange(request), ResponseRange)
    }

    async fn put(&self, request: Request<PutRequest>) -> Answer<PutResponse> {
        execute!(self.0, RequestPut(request), ResponsePut)
    }

    async fn delete_range(
        &self,
        request: Request<DeleteRangeRequest>,
    ) -> Answer<DeleteRangeResponse> {
        execute!(self.0, RequestDeleteRange(request), ResponseDeleteRange)
    }

    async fn txn(&self, request: Request<TxnRequest>) -> Answer<TxnResponse> {
        execute!(self.0, RequestTxn(request), ResponseTxn)
    }

    async fn compact(&self, request: Request<CompactionRequest>) -> Answer<CompactionResponse> {
        self.0.access(|state| {
            state.compact(request.get_ref().revision)?;
            Ok(Response::new(CompactionResponse { header: state.header() }))
        })
    }
}

#[tonic::async_trait]
impl lease_server::Lease for Service {
    async fn lease_grant(&self, request: Request<LeaseGrantRequest>) -> Answer<LeaseGrantResponse> {
        self.0.access(|state| state.grant(request.into_inner())).map(Response::new)
    }

    async fn lease_revoke(
        &self,
        request: Request<LeaseRevokeRequest>,
    ) -> Answer<LeaseRevokeResponse> {
        let id = request.get_ref().id;
        self.0.access(|state| {
            state.leases.get(id).ok_or_else(lease_not_found)?;
            state.revoke(id);
            Ok(Response::new(LeaseRevokeResponse { header: state.header() }))
        })
    }

    async fn lease_keep_alive(
        &self,
        request: Request<Streaming<LeaseKeepAliveRequest>>,
    ) -> Answer<BoxStream<LeaseKeepAliveResponse>> {
        Ok(self.0.serve(request.into_inner(), KeepAlive))
    }

    async fn lease_time_to_live(
        &self,
        request: Request<LeaseTimeToLiveRequest>,
    ) -> Answer<LeaseTimeToLiveResponse> {
        Ok(Response::new(self.0.access(|state| state.time_to_live(request.into_inner()))))
    }
}

#[tonic::async_trait]
impl watch_server::Watch for Service {
    async fn watch(
        &self,
        request: Request<Streaming<WatchRequest>>,
    ) -> Answer<BoxStream<WatchResponse>> {
        Ok(self.0.serve(request.into_inner(), Watchers::default()))
    }
}

#[tonic::async_trait]
impl cluster_server::Cluster for Service {
    async fn member_list(&self, _: Request<MemberListRequest>) -> Answer<MemberListResponse> {
        let state = self.0.state.lock();
        Ok(Response::new(MemberListResponse {
            header: state.header(),
            members: state.members.clone(),
        }))
    }
}

/// The server's side of a two-way stream.
trait StreamHandler: Send + 'static {
    type Request: Send;
    type Reply: Send;

    /// Whether the stream stays open after the client has finished sending.
    const OUTLIVES_REQUESTS: bool;

    fn answer(&mut self, state: &mut State, request: Self::Request) -> Option<Self::Reply>;

    /// Returns a reply that no request has asked for.
    fn unsolicited(&mut self, _: &State) -> Option<Self::Reply> {
        None
    }
}

struct KeepAlive;

impl StreamHandler for KeepAlive {
    type Request = LeaseKeepAliveRequest;
    type Reply = LeaseKeepAliveResponse;
    const OUTLIVES_REQUESTS: bool = false;

    fn answer(&mut self, state: &mut State, request: Self::Request) -> Option<Self::Reply> {
        Some(state.keep_alive(request.id))
    }
}

impl StreamHandler for Watchers {
    type Request = WatchRequest;
    type Reply = WatchResponse;
    const OUTLIVES_REQUESTS: bool = true;

    fn answer(&mut self, state: &mut State, request: WatchRequest) -> Option<WatchResponse> {
        self.handle(state, request)
    }

    fn unsolicited(&mut self, state: &State) -> Option<WatchResponse> {
        self.due(state)
    }
}

struct Session<H: StreamHandler> {
    etcd: Etcd,
    term: u64,
    requests: Fuse<Streaming<H::Request>>,
    handler: H,
}

impl Etcd {
    fn serve<H: StreamHandler>(
        &self,
        requests: Streaming<H::Request>,
        handler: H,
    ) -> Response<BoxStream<H::Reply>> {
        let term = self.state.lock().term;
        let session = Session { etcd: self.clone(), term, requests: requests.fuse(), handler };
        Response::new(Box::pin(stream::try_unfold(session, |mut session| async move {
            Ok(session.next_reply().await?.map(|reply| (reply, session)))
        })))
    }
}

impl<H: StreamHandler> Session<H> {
    async fn next_reply(&mut self) -> Result<Option<H::Reply>, Status> {
        let mut request = None;
        loop {
            // Created before the look at the state, so that no change slips in between.
            let changed = self.etcd.wake.notified();
            let (reply, next_expiry) = self.etcd.access(|state| {
                if state.term != self.term {
                    return Err(Status::unavailable("etcdserver: server stopped"));
                }
                let answer = request.take().and_then(|it| self.handler.answer(state, it));
                Ok((
                    answer.or_else(|| self.handler.unsolicited(state)),
                    state.leases.next_deadline(),
                ))
            })?;
            if reply.is_some() || (self.requests.is_done() && !H::OUTLIVES_REQUESTS) {
                return Ok(reply);
            }
            let expiry = async {
                match next_expiry {
                    Some(deadline) => sleep_until(deadline).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                () = changed => {}
                () = expiry => {}
                next = self.requests.next(), if !self.requests.is_done() => {
                    request = next.transpose()?;
                }
            }
        }
    }
}
