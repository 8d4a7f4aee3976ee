//! What can happen to the cluster itself.

use gcutil::Timestamp;
use mockstore::{BackupFault, Cluster, LockScan, Misreport, Node};

use super::choice::listed;
use super::safe_points::task;
use super::scenario::key;

pub(super) const PD_MEMBERS: usize = 3;
/// Each store costs the advancer a subscription, and more add nothing new.
const MOST_NODES: usize = PD_MEMBERS + 6;

listed! {
    /// A change of the topology, or a fault of a server.
    ClusterEvent {
        Split,
        Merge,
        MoveLeader,
        /// A region bound that does not decode, as RawKV makes.
        SplitRaw,
        DropLeader,
        StopNode,
        HangNode,
        /// A store stops, and others take over its regions without its in-memory locks.
        FailOver,
        ReaddressStore,
        SwapAddresses,
        AddStore,
        AddTiflash,
        RemoveStore,
        DropConnections,
        ChangePdLeader,
        DropPdLeader,
        RegionMissingInPd,
        RegionLeaderlessInPd,
        ExpireLeases,
        CompactEtcd,
        RestartEtcd,
        NoSubscriptions,
        NoFlushNow,
        FlushesFail,
        UploadsFail,
        /// A flush fails, and the next one uploads only its files.
        FlushFailsOnce,
        InitialScansStall,
        /// A pause and a resume, with a new leader in between.
        BriefPause,
        ForgetsRegions,
        DropsEvents,
        /// A scan answers "locked", as during a write in flight.
        ScanAnswersLocked,
        /// A region in which a scan has just found locks merges into the next.
        MergeUnderScan,
        /// Such a region splits at its last lock.
        SplitUnderScan,
    }
}

impl ClusterEvent {
    /// Returns what the next lock scans suffer, each through [`apply_to_scan`](Self::apply_to_scan).
    pub(super) fn for_scans(self) -> &'static [Self] {
        match self {
            // One more than an expired-only walk sits out before it lowers its bound.
            Self::ScanAnswersLocked => &[Self::ScanAnswersLocked; 3],
            Self::MergeUnderScan => &[Self::MergeUnderScan],
            // A sweep walks one region at a time, so only after a split can a merge hide a lock.
            Self::SplitUnderScan => &[Self::SplitUnderScan, Self::MergeUnderScan],
            _ => &[],
        }
    }

    /// Returns whether it did anything. Only a scan that has found a lock is worth it.
    pub(super) fn apply_to_scan(self, cluster: &Cluster, scan: &mut LockScan) -> bool {
        let Some(last) = scan.locks.last() else { return false };
        let (key, start_ts) = (last.key(), last.start_ts());
        match self {
            Self::MergeUnderScan => cluster.merge(key),
            Self::SplitUnderScan => cluster.split(key),
            // The entry of a shared lock names no transaction.
            _ if start_ts == Timestamp::ZERO => false,
            _ => {
                scan.answer_locked(key, start_ts);
                true
            }
        }
    }

    /// Returns whether it did anything. `number` picks a node, a store or a PD member.
    pub(super) fn apply(self, cluster: &Cluster, key_number: u8, number: u8) -> bool {
        let (key, number) = (key(key_number), usize::from(number));
        let (nodes, stores) = (cluster.nodes(), cluster.stores());
        let (node, store) = (nodes[number % nodes.len()], stores[number % stores.len()]);
        let next_store = stores[(number + 1) % stores.len()];
        match self {
            Self::Split => return cluster.split(key),
            Self::SplitRaw => return cluster.split_encoded(key),
            Self::Merge => return cluster.merge(key),
            Self::MoveLeader => cluster.move_leader(key, store),
            Self::DropLeader => cluster.drop_leader(key),
            Self::StopNode => cluster.stop(node),
            Self::HangNode => cluster.hang(node),
            Self::FailOver => {
                cluster.stop(Node::Store(store));
                cluster.fail_over(store);
            }
            Self::ReaddressStore => drop(cluster.readdress_store(store)),
            Self::SwapAddresses | Self::RemoveStore if store == next_store => return false,
            Self::SwapAddresses => cluster.swap_store_addresses(store, next_store),
            Self::RemoveStore => cluster.remove_store(store),
            Self::AddStore | Self::AddTiflash if nodes.len() == MOST_NODES => return false,
            Self::AddStore => cluster.move_leader(key, cluster.add_store()),
            Self::AddTiflash => drop(cluster.add_tiflash()),
            Self::DropConnections => cluster.drop_connections(),
            Self::ChangePdLeader => {
                let next = cluster.pd_leader().map_or(0, |leader| leader + 1);
                cluster.set_pd_leader(Some(next % PD_MEMBERS));
            }
            Self::DropPdLeader => cluster.set_pd_leader(None),
            Self::RegionMissingInPd => cluster.misreport_region(key, Some(Misreport::Missing)),
            Self::RegionLeaderlessInPd => {
                cluster.misreport_region(key, Some(Misreport::Leaderless));
            }
            Self::ExpireLeases => cluster.etcd().expire_leases(),
            Self::CompactEtcd => cluster.etcd().compact(),
            Self::RestartEtcd => cluster.etcd().restart(),
            Self::NoSubscriptions => cluster.break_backup(store, BackupFault::NoSubscriptions),
            Self::NoFlushNow => cluster.break_backup(store, BackupFault::NoFlushNow),
            Self::FlushesFail => cluster.break_backup(store, BackupFault::FlushesFail),
            Self::UploadsFail => cluster.break_backup(store, BackupFault::UploadsFail),
            Self::FlushFailsOnce => {
                cluster.break_backup(store, BackupFault::UploadsFail);
                cluster.flush(store);
                cluster.heal_backup(store);
            }
            Self::InitialScansStall => cluster.break_backup(store, BackupFault::InitialScansStall),
            Self::BriefPause => {
                let Some(task) = task(cluster).filter(|task| !task.paused) else { return false };
                cluster.etcd().pause_backup(&task.name);
                cluster.move_leader(key, store);
                cluster.etcd().resume_backup(&task.name);
            }
            Self::ForgetsRegions => cluster.break_backup(store, BackupFault::ForgetsRegions),
            Self::DropsEvents => cluster.break_backup(store, BackupFault::DropsEvents),
            Self::ScanAnswersLocked | Self::MergeUnderScan | Self::SplitUnderScan => return false,
        }
        true
    }
}
