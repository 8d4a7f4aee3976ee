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
//! The mock is as unforgiving as TiKV. Its GC drops versions without a look at the locks, so a
//! missed lock shows as lost data. A request that would crash a real store fails the test that
//! sent it: the last [`Cluster`] handle panics when it is dropped.
//!
//! ```
//! use mockstore::{Cluster, Effect, Fault, Node, Rpc};
//!
//! # tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
//! let cluster = Cluster::builder().stores(3).splits(["m"]).build();
//! let (connector, pd) = (cluster.connector(), cluster.pd_addresses()); // for your client
//!
//! cluster.stop(Node::Store(2));
//! cluster.inject(Fault::new(Effect::DropReply).on(Rpc::ResolveLock).times(1));
//! cluster.on_scan_locks(|cluster, _scan| {
//!     cluster.merge("a"); // between the client's scan and its resolve
//! });
//!
//! assert_eq!(cluster.count(Rpc::ScanLock), 0);
//! # });
//! ```

mod backup;
mod br;
mod cluster;
mod etcd;
mod faults;
mod mvcc;
mod net;
mod pd;
mod plant;
mod tikv;
mod topology;

#[doc(no_inline)]
pub use bytes::Bytes;
pub use gcutil::{Hold, Key, KeyRange, PdApi, Timestamp};
pub use locktide_proto::{BoxError, Channel, Connector};

pub use backup::BackupFault;
pub use cluster::{Builder, Cluster};
pub use etcd::{BackupTask, Change, Etcd};
pub use faults::{Effect, Fault, Injected, RegionError, Rpc};
pub use net::{Host, Node, Tls};
pub use pd::Misreport;
pub use plant::{Debris, Fate, HeldLock, Refused, Txn};
pub use tikv::{Latency, LockScan, ScannedLock};
pub use topology::{RegionView, region_key};
