//! The names of the calls that are counted and that faults can pick.

use std::fmt;

macro_rules! rpcs {
    (
        regional { $($regional:ident),* $(,)? }
        per_message { $($message:ident),* $(,)? }
        per_call { $($call:ident = $path:literal),* $(,)? }
    ) => {
        /// A kind of request.
        ///
        /// A command inside `BatchCommands` counts under its own name, as if it came alone, and so
        /// does each message of `Tso` and `QueryRegion`. Other streams count once, when opened.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rpc {
            $(#[doc = concat!("TiKV's `", stringify!($regional), "`.")] $regional,)*
            $(#[doc = concat!("PD's `", stringify!($message), "`.")] $message,)*
            $(#[doc = concat!("`", $path, "`.")] $call,)*
        }

        impl Rpc {
            /// Whether the request names a region, and so can get a region error.
            pub(crate) fn is_regional(self) -> bool {
                matches!(self, $(Self::$regional)|*)
            }

            /// The calls that are known by their path alone. Services name the others.
            pub(crate) fn from_path(path: &str) -> Option<Self> {
                match path {
                    $($path => Some(Self::$call),)*
                    _ => None,
                }
            }
        }
    };
}

rpcs! {
    regional {
        Get, BatchGet, Scan, Prewrite, PessimisticLock, PessimisticRollback, Commit, BatchRollback,
        Cleanup, TxnHeartBeat, CheckTxnStatus, CheckSecondaryLocks, ScanLock, ResolveLock,
        MvccGetByKey, SplitRegion,
    }
    per_message { Tso, QueryRegion }
    per_call {
        BatchCommands = "/tikvpb.Tikv/BatchCommands",
        GetStoreSafeTs = "/tikvpb.Tikv/GetStoreSafeTS",
        ScanMvcc = "/debugpb.Debug/ScanMvcc",
        GetLastFlushTsOfRegion = "/logbackup.LogBackup/GetLastFlushTSOfRegion",
        SubscribeFlushEvent = "/logbackup.LogBackup/SubscribeFlushEvent",
        FlushNow = "/logbackup.LogBackup/FlushNow",
        GetClusterInfo = "/pdpb.PD/GetClusterInfo",
        GetMembers = "/pdpb.PD/GetMembers",
        GetStore = "/pdpb.PD/GetStore",
        GetAllStores = "/pdpb.PD/GetAllStores",
        GetRegion = "/pdpb.PD/GetRegion",
        GetPrevRegion = "/pdpb.PD/GetPrevRegion",
        GetRegionById = "/pdpb.PD/GetRegionByID",
        ScanRegions = "/pdpb.PD/ScanRegions",
        BatchScanRegions = "/pdpb.PD/BatchScanRegions",
        GetGcSafePoint = "/pdpb.PD/GetGCSafePoint",
        UpdateGcSafePoint = "/pdpb.PD/UpdateGCSafePoint",
        UpdateServiceGcSafePoint = "/pdpb.PD/UpdateServiceGCSafePoint",
        AdvanceGcSafePoint = "/pdpb.PD/AdvanceGCSafePoint",
        AdvanceTxnSafePoint = "/pdpb.PD/AdvanceTxnSafePoint",
        SetGcBarrier = "/pdpb.PD/SetGCBarrier",
        DeleteGcBarrier = "/pdpb.PD/DeleteGCBarrier",
        DeleteGlobalGcBarrier = "/pdpb.PD/DeleteGlobalGCBarrier",
        GetGcState = "/pdpb.PD/GetGCState",
        GetAllKeyspacesGcStates = "/pdpb.PD/GetAllKeyspacesGCStates",
        LoadKeyspace = "/keyspacepb.Keyspace/LoadKeyspace",
        GetAllKeyspaces = "/keyspacepb.Keyspace/GetAllKeyspaces",
        EtcdRange = "/etcdserverpb.KV/Range",
        EtcdPut = "/etcdserverpb.KV/Put",
        EtcdDeleteRange = "/etcdserverpb.KV/DeleteRange",
        EtcdTxn = "/etcdserverpb.KV/Txn",
        EtcdCompact = "/etcdserverpb.KV/Compact",
        EtcdWatch = "/etcdserverpb.Watch/Watch",
        LeaseGrant = "/etcdserverpb.Lease/LeaseGrant",
        LeaseRevoke = "/etcdserverpb.Lease/LeaseRevoke",
        LeaseKeepAlive = "/etcdserverpb.Lease/LeaseKeepAlive",
        LeaseTimeToLive = "/etcdserverpb.Lease/LeaseTimeToLive",
        MemberList = "/etcdserverpb.Cluster/MemberList",
        HealthCheck = "/grpc.health.v1.Health/Check",
        Compact = "/debugpb.Debug/Compact",
        GetMetrics = "/debugpb.Debug/GetMetrics",
        GetStoreInfo = "/debugpb.Debug/GetStoreInfo",
        GetRangeProperties = "/debugpb.Debug/GetRangeProperties",
        GetRegionReadProgress = "/debugpb.Debug/GetRegionReadProgress",
    }
}

impl Rpc {
    /// Whether a request to a region is served without a Raft entry.
    pub(crate) fn only_reads(self) -> bool {
        matches!(
            self,
            Self::Get | Self::BatchGet | Self::Scan | Self::ScanLock | Self::MvccGetByKey
        )
    }
}

impl fmt::Display for Rpc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
