//! The check that a command has only looked.

use mockstore::{Cluster, Rpc};

/// The calls that change nothing. Naming these, and not the writes, makes a new call a failure.
const READS: &[Rpc] = &[
    Rpc::BatchCommands,
    Rpc::BatchGet,
    Rpc::EtcdRange,
    Rpc::GetAllKeyspaces,
    Rpc::GetAllStores,
    Rpc::GetGcSafePoint,
    Rpc::GetGcState,
    Rpc::GetLastFlushTsOfRegion,
    Rpc::GetMembers,
    Rpc::GetMetrics,
    Rpc::GetRangeProperties,
    Rpc::GetRegionById,
    Rpc::GetRegionReadProgress,
    Rpc::GetStore,
    Rpc::GetStoreSafeTs,
    Rpc::HealthCheck,
    Rpc::LeaseTimeToLive,
    Rpc::MvccGetByKey,
    Rpc::ScanLock,
    Rpc::ScanMvcc,
    Rpc::ScanRegions,
    Rpc::Tso,
];

/// Fails the test if `cluster` has had any request that can change PD, etcd or a store.
#[track_caller]
pub fn assert_only_looked(cluster: &Cluster) {
    let mut writes = cluster.counts();
    writes.retain(|rpc, count| *count > 0 && !READS.contains(rpc));
    assert!(writes.is_empty(), "these calls can write: {writes:?}");
}
