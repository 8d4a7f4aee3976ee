//! One store, and the checks between a request and the MVCC engine.

use locktide_proto::errorpb;
use tonic::Status;

use super::command::{Command, Transactional};
use super::routing;
use crate::cluster::Cluster;
use crate::model::faults::Rpc;
use crate::model::mvcc::{Scope, Writes};
use crate::model::state::State;

/// The services of one store.
#[derive(Clone)]
pub(crate) struct Store {
    pub(super) cluster: Cluster,
    pub(super) id: u64,
}

/// A reply, and what was written for it.
pub(super) struct Applied<R> {
    pub reply: R,
    pub writes: Writes,
}

impl Store {
    pub fn new(cluster: Cluster, id: u64) -> Self {
        Self { cluster, id }
    }

    /// Runs one request on the engine, atomically with the checks of its region.
    pub(super) fn apply<C: Transactional>(&self, command: C) -> Result<Applied<C::Reply>, Status> {
        if let Some(cause) = command.crash_cause(&self.cluster.shared.clock) {
            return Err(self.crash::<C>(&cause));
        }
        let mut state = self.cluster.state();
        let State { topology, mvcc, .. } = &mut *state;
        let region = routing::check(topology, self.id, command.context(), C::RPC);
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
    pub fn refusal<C: Command<Reply = R>>(error: Box<errorpb::Error>) -> Self {
        Self { reply: C::refuse(error), writes: Writes::default() }
    }
}
