//! The placement driver: members, timestamps, routing, keyspaces and safe points.
//!
//! All members share one state, and only the leader serves it. Any member answers `GetMembers`
//! and etcd. PD reports most failures inside an otherwise valid reply, in `header.error`, and so
//! does this one.

mod gc_state;
mod keyspaces;
mod routing;
mod service;

use locktide_proto::pdpb;
use parking_lot::MutexGuard;
use tonic::Status;

use crate::cluster::Cluster;
use crate::model::state::State;

/// Keyspace ids have 24 bits.
const MAX_KEYSPACE: u32 = 0xFF_FFFF;

/// The services of one PD member.
#[derive(Clone)]
pub(crate) struct Member {
    cluster: Cluster,
    index: usize,
}

impl Member {
    pub fn new(cluster: Cluster, index: usize) -> Self {
        Self { cluster, index }
    }

    /// The cluster's state, if this member leads and the request is meant for this cluster.
    fn lead(&self, header: &Option<pdpb::RequestHeader>) -> Result<MutexGuard<'_, State>, Status> {
        let state = self.cluster.state();
        if state.pd.leader != Some(self.index) {
            return Err(Status::unavailable("not leader"));
        }
        let (ours, theirs) = (self.cluster.id(), header.as_ref().map_or(0, |h| h.cluster_id));
        if ours != theirs {
            let message = format!("mismatch cluster id, need {ours} but got {theirs}");
            return Err(Status::failed_precondition(message));
        }
        Ok(state)
    }

    fn header(&self) -> Option<pdpb::ResponseHeader> {
        Some(pdpb::ResponseHeader { cluster_id: self.cluster.id(), error: None })
    }

    fn failure(&self, kind: pdpb::ErrorType, message: String) -> Option<pdpb::ResponseHeader> {
        let error = pdpb::Error { r#type: kind.into(), message };
        Some(pdpb::ResponseHeader { cluster_id: self.cluster.id(), error: Some(error) })
    }

    /// Splits an outcome into a header and a value, which is all zero after a failure.
    fn report<T: Default>(&self, outcome: Result<T, String>) -> (Option<pdpb::ResponseHeader>, T) {
        match outcome {
            Ok(value) => (self.header(), value),
            Err(message) => (self.failure(pdpb::ErrorType::Unknown, message), T::default()),
        }
    }
}
