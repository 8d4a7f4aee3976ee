//! A TiKV store: everything between the wire and the MVCC engine.
//!
//! A request to a region takes the same way whether it came alone or in a batch:
//!
//! ```text
//! faults -> would it crash TiKV? -> store, leader, epoch -> engine -> hook -> latency -> reply
//! ```

mod batch;
mod command;
mod debug;
mod hook;
mod latency;
mod lock_wait;
mod routing;
mod service;
mod split;

use futures::FutureExt;
use locktide_proto::errorpb;
use tokio::time::Instant;
use tonic::Status;

pub(crate) use hook::ScanHook;
pub use hook::{LockScan, ScannedLock};
pub use latency::Latency;
pub(crate) use latency::Queue;
pub(crate) use lock_wait::WaitGraph;

use crate::cluster::{Cluster, State};
use crate::faults::{Refusal, Rpc};
use crate::mvcc::{Scope, Writes};
use crate::net::Node;
use command::{Command, Transactional};

/// The services of one store.
#[derive(Clone)]
pub(crate) struct Store {
    cluster: Cluster,
    id: u64,
}

/// A reply, and what was written for it.
struct Applied<R> {
    reply: R,
    writes: Writes,
}

impl Store {
    pub fn new(cluster: Cluster, id: u64) -> Self {
        Self { cluster, id }
    }

    async fn call<C: Command>(&self, command: C) -> Result<C::Reply, Status> {
        let work = self.clone().serve(command, Instant::now()).boxed();
        match self.cluster.admit(Node::Store(self.id), C::RPC, work).await {
            Ok(reply) => Ok(reply),
            Err(Refusal::Region(error)) => Ok(C::refuse(error.to_wire().into())),
            Err(Refusal::Status(status)) => Err(status),
        }
    }

    async fn serve<C: Command>(self, command: C, arrived: Instant) -> Result<C::Reply, Status> {
        let (ours, theirs) = (self.cluster.id(), command.context().map_or(0, |c| c.cluster_id));
        if theirs != 0 && theirs != ours {
            let message = format!("cluster id mismatch, request: {theirs}, store: {ours}");
            return Err(Status::invalid_argument(message));
        }
        let Applied { reply, writes } = command.run(&self).await?;
        self.wait_out_latency(arrived, writes).await;
        Ok(reply)
    }

    /// Runs one request on the engine, atomically with the checks of its region.
    fn apply<C: Transactional>(&self, command: C) -> Result<Applied<C::Reply>, Status> {
        if let Some(cause) = command.danger(&self.cluster.shared.clock) {
            return Err(self.crash::<C>(&cause));
        }
        let mut state = self.cluster.state();
        let State { topology, mvcc, .. } = &mut *state;
        let region = routing::check(topology, self.id, command.context());
        let (id, (start, end)) =
            match region.and_then(|region| command.check_keys(region).map(|()| region)) {
                Ok(region) => (region.id, region.raw_bounds()),
                Err(error) => return Ok(Applied::refusal::<C>(error)),
            };
        if C::RPC == Rpc::ScanLock {
            self.cluster.shared.traffic.lock().scanned.insert(id);
        }
        let max_ts = &mut topology.store_mut(self.id).max_ts;
        let (start, end) = (start.as_bytes(), end.as_ref().map(|end| end.as_bytes()));

        // Planted transactions reach the engine directly, and cost no time.
        mvcc.take_writes();
        let reply = command.execute(mvcc, Scope { store: self.id, start, end, max_ts });
        if let Some(cause) = mvcc.take_crash() {
            return Err(self.crash::<C>(cause));
        }
        let writes = mvcc.take_writes();
        if writes.locks > 0 {
            self.cluster.shared.locks_changed.notify_waiters();
        }
        Ok(Applied { reply, writes })
    }

    fn crash<C: Command>(&self, cause: &str) -> Status {
        let report = format!("a {} request would have crashed store {}: {cause}", C::RPC, self.id);
        self.cluster.record_crash(report.clone());
        Status::internal(report)
    }
}

impl<R> Applied<R> {
    fn refusal<C: Command<Reply = R>>(error: Box<errorpb::Error>) -> Self {
        Self { reply: C::refuse(error), writes: Writes::default() }
    }
}
