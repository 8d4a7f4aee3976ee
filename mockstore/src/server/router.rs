//! From an address and a method to the service that answers.

use std::convert::Infallible;

use futures::{FutureExt, TryFutureExt};
use locktide_proto::debugpb::debug_server::DebugServer;
use locktide_proto::etcdserverpb::cluster_server::ClusterServer;
use locktide_proto::etcdserverpb::kv_server::KvServer;
use locktide_proto::etcdserverpb::lease_server::LeaseServer;
use locktide_proto::etcdserverpb::watch_server::WatchServer;
use locktide_proto::health::health_check_response::ServingStatus;
use locktide_proto::health::health_server::{Health, HealthServer};
use locktide_proto::health::{HealthCheckRequest, HealthCheckResponse};
use locktide_proto::keyspacepb::keyspace_server::KeyspaceServer;
use locktide_proto::logbackup::log_backup_server::LogBackupServer;
use locktide_proto::pdpb::pd_server::PdServer;
use locktide_proto::tikvpb::tikv_server::TikvServer;
use tonic::Status;
use tonic::body::Body;
use tower::{Service, ServiceExt};

use super::{backup, etcd, pd, tikv};
use crate::cluster::Cluster;
use crate::model::faults::Rpc;
use crate::model::node::Node;
use crate::model::topology::Role;
use crate::net::switch::{Reply, Request};

/// Delivers `request` to whichever node listens at `address` now.
pub(super) fn deliver(cluster: &Cluster, address: &str, request: Request) -> Reply {
    let (node, connection) = match cluster.shared.network.dial(address) {
        Ok(found) => found,
        Err(status) => return fail(status),
    };
    let cluster = cluster.internal();
    connection.carry(request, |request| {
        let rpc = Rpc::from_path(request.uri().path());
        let reply = route(&cluster, node, request);
        match rpc {
            Some(rpc) => async move { Ok(cluster.admit(node, rpc, reply).await?) }.boxed(),
            None => reply,
        }
    })
}

pub(super) fn fail(status: Status) -> Reply {
    std::future::ready(Err(status)).boxed()
}

fn route(cluster: &Cluster, node: Node, request: Request) -> Reply {
    let is_tikv = |id| cluster.state().topology.store(id).is_some_and(|s| s.role == Role::Tikv);
    let etcd = || etcd::Service(cluster.etcd().clone());
    let member = |index| pd::Member::new(cluster.clone(), index);
    match (node, request.uri().path().split('/').nth(1).unwrap_or_default()) {
        (_, "grpc.health.v1.Health") => call(HealthServer::new(Serving), request),
        (Node::Pd(index), "pdpb.PD") => call(PdServer::new(member(index)), request),
        (Node::Pd(index), "keyspacepb.Keyspace") => {
            call(KeyspaceServer::new(member(index)), request)
        }
        (Node::Pd(_), "etcdserverpb.KV") => call(KvServer::new(etcd()), request),
        (Node::Pd(_), "etcdserverpb.Watch") => call(WatchServer::new(etcd()), request),
        (Node::Pd(_), "etcdserverpb.Lease") => call(LeaseServer::new(etcd()), request),
        (Node::Pd(_), "etcdserverpb.Cluster") => call(ClusterServer::new(etcd()), request),
        (Node::Store(id), "tikvpb.Tikv") if is_tikv(id) => {
            let server = TikvServer::new(tikv::Store::new(cluster.clone(), id));
            call(server.max_decoding_message_size(usize::MAX), request)
        }
        (Node::Store(id), "debugpb.Debug") if is_tikv(id) => {
            call(DebugServer::new(tikv::Store::new(cluster.clone(), id)), request)
        }
        (Node::Store(id), "logbackup.LogBackup") if is_tikv(id) => {
            let server = LogBackupServer::new(backup::Service::new(cluster.clone(), id));
            call(server.max_decoding_message_size(usize::MAX), request)
        }
        (_, service) => fail(Status::unimplemented(format!("unknown service {service}"))),
    }
}

fn call<S>(server: S, request: Request) -> Reply
where
    S: Service<Request, Response = http::Response<Body>, Error = Infallible> + Send + 'static,
    S::Future: Send,
{
    server.oneshot(request).map_err(|never| match never {}).boxed()
}

/// A node that can be reached is healthy.
struct Serving;

#[tonic::async_trait]
impl Health for Serving {
    async fn check(
        &self,
        _: tonic::Request<HealthCheckRequest>,
    ) -> Result<tonic::Response<HealthCheckResponse>, Status> {
        Ok(HealthCheckResponse { status: ServingStatus::Serving.into() }.into())
    }
}
