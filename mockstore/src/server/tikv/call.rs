//! A request's way through the faults, the store and its latency.

use futures::FutureExt;
use locktide_proto::kvrpcpb::*;
use tokio::time::Instant;
use tonic::Status;

use super::command::Command;
use super::store::{Applied, Store};
use crate::cluster::gate::Failure;
use crate::model::mvcc::Writes;
use crate::model::node::Node;

/// A request that a store knows how to run.
pub(super) trait Served: Command {
    fn run(
        self,
        store: &Store,
    ) -> impl Future<Output = Result<Applied<Self::Reply>, Status>> + Send;
}

macro_rules! served {
    ($($($request:ident),+ => |$store:ident, $command:ident| $run:expr;)*) => {$($(
        impl Served for $request {
            async fn run(self, $store: &Store) -> Result<Applied<Self::Reply>, Status> {
                let $command = self;
                $run
            }
        }
    )+)*};
}

served! {
    GetRequest, BatchGetRequest, ScanRequest, PrewriteRequest, PessimisticRollbackRequest,
    CommitRequest, BatchRollbackRequest, CleanupRequest, TxnHeartBeatRequest, CheckTxnStatusRequest,
    CheckSecondaryLocksRequest, ResolveLockRequest, MvccGetByKeyRequest
        => |store, request| store.apply(request);
    PessimisticLockRequest => |store, request| store.wait_for_locks(request).await;
    ScanLockRequest => |store, request| store.scan_through_hook(request);
    SplitRegionRequest => |store, request| store.split(request);
}

impl Store {
    pub(super) async fn call<C: Served>(&self, command: C) -> Result<C::Reply, Status> {
        let work = self.clone().serve(command, Instant::now()).boxed();
        match self.cluster.admit(Node::Store(self.id), C::RPC, work).await {
            Ok(reply) => Ok(reply),
            Err(Failure::Region(error)) => Ok(C::refuse(error.to_wire().into())),
            Err(Failure::Status(status)) => Err(status),
        }
    }

    async fn serve<C: Served>(self, command: C, arrived: Instant) -> Result<C::Reply, Status> {
        let (ours, theirs) = (self.cluster.id(), command.context().map_or(0, |c| c.cluster_id));
        if theirs != 0 && theirs != ours {
            let message = format!("cluster id mismatch, request: {theirs}, store: {ours}");
            return Err(Status::invalid_argument(message));
        }
        let Applied { reply, writes } = command.run(&self).await?;
        self.wait_out_latency(arrived, writes).await;
        Ok(reply)
    }

    /// Waits until the reply to a request that made `writes` is due.
    async fn wait_out_latency(&self, arrived: Instant, writes: Writes) {
        let cost = self.cluster.shared.latency.cost(writes);
        if !cost.is_zero() {
            let due = self.cluster.state().topology.store_mut(self.id).queue.book(arrived, cost);
            tokio::time::sleep_until(due).await;
        }
    }
}
