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
mod outbox;
mod routing;
mod service;
mod split;
#[cfg_attr(not(target_os = "linux"), path = "coarse_timer.rs")]
mod timer;

use futures::FutureExt;
use futures::future::BoxFuture;
use locktide_proto::errorpb;
use tokio::time::Instant;
use tonic::Status;

pub(crate) use hook::ScanHook;
pub use hook::{LockScan, ScannedLock};
pub use latency::Latency;
pub(crate) use latency::Queue;
pub(crate) use lock_wait::WaitGraph;
pub(crate) use timer::Timer;

use crate::cluster::{Cluster, State};
use crate::faults::{Arrival, Refusal, Rpc};
use crate::mvcc::{Scope, Writes};
use crate::net::Node;
use command::{Command, Progress, Transactional};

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

/// A request that has arrived.
enum Call<'a, R> {
    /// Only the latency is left, as for most requests.
    Served { reply: R, due: Instant, arrival: Arrival<'a> },
    /// A fault or a lock may hold it up.
    Running(BoxFuture<'a, Result<R, Status>>),
}

impl Store {
    pub fn new(cluster: Cluster, id: u64) -> Self {
        Self { cluster, id }
    }

    async fn call<C: Command>(&self, command: C, arrived: Instant) -> Result<C::Reply, Status> {
        match self.start(command, arrived) {
            Call::Served { reply, due, arrival: _in_flight } => {
                self.wait_until(due).await;
                Ok(reply)
            }
            Call::Running(reply) => reply.await,
        }
    }

    /// Takes `command` as far as it can go without waiting.
    fn start<C: Command>(&self, command: C, arrived: Instant) -> Call<'_, C::Reply> {
        let (arrival, effect) = self.cluster.arrive(Node::Store(self.id), C::RPC);
        let work = if effect.is_some() {
            let store = self.clone();
            async move { store.finish(store.run(command), arrived).await }.boxed()
        } else {
            match self.run(command) {
                Progress::Ended(Ok(Applied { reply, writes })) => {
                    let due = self.book(arrived, writes);
                    return Call::Served { reply, due, arrival };
                }
                progress => {
                    let store = self.clone();
                    async move { store.finish(progress, arrived).await }.boxed()
                }
            }
        };
        Call::Running(Box::pin(arrival.undergo(effect, work).map(|outcome| match outcome {
            Ok(reply) => Ok(reply),
            Err(Refusal::Region(error)) => Ok(C::refuse(error.to_wire().into())),
            Err(Refusal::Status(status)) => Err(status),
        })))
    }

    fn run<C: Command>(&self, command: C) -> Progress<C::Reply> {
        let (ours, theirs) = (self.cluster.id(), command.context().map_or(0, |c| c.cluster_id));
        if theirs != 0 && theirs != ours {
            let message = format!("cluster id mismatch, request: {theirs}, store: {ours}");
            return Progress::Ended(Err(Status::invalid_argument(message)));
        }
        command.run(self)
    }

    async fn finish<R>(&self, progress: Progress<R>, arrived: Instant) -> Result<R, Status> {
        let Applied { reply, writes } = match progress {
            Progress::Ended(applied) => applied?,
            Progress::Waiting(applied) => applied.await?,
        };
        self.wait_until(self.book(arrived, writes)).await;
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
            self.cluster.shared.traffic.lock().note_scan(id);
        }
        let max_ts = &mut topology.store_mut(self.id).max_ts;
        let (start, end) = (start.as_bytes(), end.as_ref().map(|end| end.as_bytes()));

        let engine = mvcc.engine();
        // Planted transactions reach the engine directly, and cost no time.
        engine.take_writes();
        let reply = command.execute(engine, Scope { store: self.id, start, end, max_ts });
        if let Some(cause) = engine.take_crash() {
            return Err(self.crash::<C>(cause));
        }
        let writes = engine.take_writes();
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
