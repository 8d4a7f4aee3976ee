//! The parts of the TiKV, PD and etcd gRPC protocols that locktide speaks.
//!
//! Each module is generated from one file under `proto/`, which lists only the methods and fields
//! that locktide or its mock cluster use. Byte strings are [`Bytes`](prost::bytes::Bytes), so a key that came
//! off the wire is shared and never copied. A server method that is left out answers
//! `Unimplemented`. Only [`Connector`] and [`Channel`] are stable: any release may change the
//! generated modules.
//!
//! Generated clients talk through a [`Channel`], which a [`Connector`] hands out for an address.
//! A channel may be a network connection or a server in the same process:
//!
//! ```
//! use locktide_proto::Channel;
//! use locktide_proto::health::health_client::HealthClient;
//! use locktide_proto::health::health_server::{Health, HealthServer};
//! use locktide_proto::health::HealthCheckRequest;
//!
//! struct Silent;
//! impl Health for Silent {}
//!
//! # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
//! let mut client = HealthClient::new(Channel::new(HealthServer::new(Silent)));
//! let refusal = client.check(HealthCheckRequest::default()).await.unwrap_err();
//! assert_eq!(refusal.code(), tonic::Code::Unimplemented);
//! # });
//! ```

mod connector;

use std::fmt;

pub use connector::{BoxError, Channel, Connector};

macro_rules! generated {
    ($($(#[$doc:meta])* $module:ident = $package:literal;)*) => {$(
        $(#[$doc])*
        #[allow(missing_docs, clippy::all)]
        pub mod $module {
            include!(concat!("generated/", $package, ".rs"));
        }
    )*};
}

generated! {
    /// The values that log backup keeps in etcd.
    backup = "backup";
    /// A store's debug service.
    debugpb = "debugpb";
    /// Why a store refused to serve a region.
    errorpb = "errorpb";
    /// The KV, Watch, Lease and Cluster services of etcd.
    etcdserverpb = "etcdserverpb";
    /// The standard gRPC health check.
    health = "grpc.health.v1";
    /// Keyspaces and their settings.
    keyspacepb = "keyspacepb";
    /// Transactional requests and replies.
    kvrpcpb = "kvrpcpb";
    /// What a store reports about the flushes of its log backup.
    logbackup = "logbackup";
    /// Regions, replicas and stores.
    metapb = "metapb";
    /// Entries and events of etcd.
    mvccpb = "mvccpb";
    /// The placement driver: members, timestamps, routing and safe points.
    pdpb = "pdpb";
    /// The service of a TiKV store.
    tikvpb = "tikvpb";
}

/// Leaves out `storage`, which holds credentials.
impl fmt::Debug for backup::StreamBackupTaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamBackupTaskInfo")
            .field("name", &self.name)
            .field("start_ts", &self.start_ts)
            .field("end_ts", &self.end_ts)
            .finish_non_exhaustive()
    }
}
