//! PD, etcd and several TiKV stores in memory, for tests of anything that speaks their gRPC.
//!
//! A [`Cluster`] implements the generated server traits and nothing above them, so a test runs
//! the real client: its retries, its region cache, its key encoding. The same services answer
//! in process, where tokio's paused clock makes hours pass at once, and over TCP.
//!
//! ```text
//! client -> Connector or TCP -> node switch -> faults, counters -> PD | etcd | TiKV -> MVCC
//! ```
//!
//! A test plants what a crashed client left behind, lets the code under test at it, and asks what
//! became of the transaction:
//!
//! ```
//! use locktide_proto::{kvrpcpb::ResolveLockRequest, tikvpb::tikv_client::TikvClient};
//! use mockstore::{Cluster, Debris, Fate, Node};
//!
//! # use locktide_proto::{kvrpcpb::Context, pdpb};
//! # async fn ask_pd_for_region(cluster: &Cluster) -> Result<Context, mockstore::BoxError> {
//! #     let channel = cluster.connector().connect(&cluster.address(Node::Pd(0)))?;
//! #     let header = Some(pdpb::RequestHeader { cluster_id: cluster.id(), ..Default::default() });
//! #     let request = pdpb::GetRegionRequest { header, ..Default::default() };
//! #     let found = pdpb::pd_client::PdClient::new(channel).get_region(request).await?.into_inner();
//! #     let region = found.region.unwrap();
//! #     let (region_id, region_epoch) = (region.id, region.region_epoch);
//! #     Ok(Context { region_id, region_epoch, peer: found.leader, ..Default::default() })
//! # }
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), mockstore::BoxError> {
//! let cluster = Cluster::builder().build();
//! let txn = cluster.plant(Debris::PrimaryCommitted, ["a", "x"]);
//! assert_eq!(txn.fate(), Fate::Locked);
//!
//! // The code under test: a resolver that wrongly rolls back what is left.
//! let context = Some(ask_pd_for_region(&cluster).await?);
//! let start_version = txn.start_ts().get();
//! let mut store = TikvClient::new(cluster.connector().connect(&cluster.address(Node::Store(1)))?);
//! store.kv_resolve_lock(ResolveLockRequest { context, start_version, ..Default::default() }).await?;
//!
//! assert_eq!(txn.fate(), Fate::Torn); // "a" is committed, and "x" is lost
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Start and connect | [`Builder::build`] and [`Cluster::connector`], or [`Builder::serve`] |
//! | Plant transactions | [`Cluster::plant`], or [`Cluster::begin`] for one step at a time |
//! | See the outcome | [`Txn::fate`], [`Cluster::locks`], [`Cluster::read`], [`Cluster::count`] |
//! | Change regions | [`Cluster::split`], [`Cluster::merge`], [`Cluster::move_leader`] |
//! | Cause faults | [`Cluster::inject`], [`Cluster::stop`], [`Cluster::host`], [`Cluster::heal`] |
//! | Act in mid-call | [`Cluster::on_request`], [`Cluster::on_scan_locks`] |
//! | Move time and GC | [`Cluster::advance_clock`], [`Cluster::gc_safe_point`], [`Cluster::holds`] |
//! | Make and count garbage | [`Cluster::put_many`], [`Cluster::flush_memtables`], [`Cluster::stored`] |
//! | Run a log backup | [`Cluster::br_log_start`], [`Cluster::flush`], [`Cluster::etcd`] |
//!
//! The mock is as unforgiving as TiKV. Its GC drops versions without a look at the locks, so a
//! missed lock shows as lost data. A request that would crash a real store fails the test that
//! sent it: the last [`Cluster`] handle panics when it is dropped.

// From the bottom up. Each module imports only those of the rows before its own.
//
//   model            what the cluster holds, and its rules; nothing in it waits
//   net              addresses, ports, and the switch before each node
//   cluster          the handle that shares those two, and the gate that every request passes
//   server           the gRPC services, in process and over TCP
//   control, plant   what a test does to a cluster
mod cluster;
mod control;
mod model;
mod net;
mod plant;
mod server;

#[doc(no_inline)]
pub use bytes::Bytes;
pub use gcutil::{Hold, Key, KeyRange, PdApi, Timestamp};
pub use locktide_proto::{BoxError, Channel, Connector};

pub use cluster::Cluster;
pub use control::{Builder, RegionView};
pub use model::backup::BackupFault;
pub use model::disk::Stored;
pub use model::etcd::{BackupTask, Change, Etcd};
pub use model::faults::{Effect, Fault, Injected, RegionError, Rpc};
pub use model::keys::region_key;
pub use model::latency::Latency;
pub use model::lock_scan::{LockScan, ScannedLock};
pub use model::node::Node;
pub use model::pd::{Misreport, PdCondition};
pub use net::Tls;
pub use plant::{Debris, Fate, HeldLock, Refused, Txn};
pub use server::Host;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
