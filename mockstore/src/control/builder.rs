//! The shape of a new cluster.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use gcutil::{Key, PdApi};

use crate::cluster::Cluster;
use crate::model::backup::Backup;
use crate::model::clock::Clock;
use crate::model::etcd::Etcd;
use crate::model::keys::{encode, region_key};
use crate::model::latency::Latency;
use crate::model::node::Node;
use crate::model::pd::{PdState, SafePoints};
use crate::model::state::State;
use crate::model::topology::{Role, Topology};
use crate::net::{Network, Tls};
use crate::server::start_flush_timers;

const DEFAULT_ID: u64 = 7_000_000_000_000_000_001;
/// 2026-01-01 00:00:00 UTC. A fixed start gives every run of a test the same timestamps.
const FIXED_START: Duration = Duration::from_secs(1_767_225_600);
/// TiKV's default for `log-backup.max-flush-interval`.
const DEFAULT_FLUSH_INTERVAL: Duration = Duration::from_secs(180);

/// Describes a [`Cluster`]. Leaders are spread over the stores in turn, from the first region on.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    id: u64,
    stores: usize,
    pd_members: usize,
    regions: usize,
    splits: Vec<Key>,
    pd_api: PdApi,
    flush_interval: Duration,
    latency: Latency,
    start_time: Option<SystemTime>,
    tls: Option<Tls>,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            id: DEFAULT_ID,
            stores: 3,
            pd_members: 1,
            regions: 1,
            splits: Vec::new(),
            pd_api: PdApi::Legacy,
            flush_interval: DEFAULT_FLUSH_INTERVAL,
            latency: Latency::default(),
            start_time: None,
            tls: None,
        }
    }
}

impl Cluster {
    /// Starts to describe a cluster: by default one PD, three stores and one region.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// Sets the cluster id.
    pub fn id(self, id: u64) -> Self {
        Self { id, ..self }
    }

    /// Sets the number of stores, at least one. Their ids start at 1.
    pub fn stores(self, stores: usize) -> Self {
        Self { stores: stores.max(1), ..self }
    }

    /// Sets the number of PD members, at least one. Member 0 leads.
    pub fn pd_members(self, pd_members: usize) -> Self {
        Self { pd_members: pd_members.max(1), ..self }
    }

    /// Splits the key space into `regions` regions, at each [`region_key`].
    pub fn regions(self, regions: usize) -> Self {
        Self { regions, ..self }
    }

    /// Splits the key space at these raw keys too.
    pub fn splits<K: AsRef<[u8]>>(mut self, keys: impl IntoIterator<Item = K>) -> Self {
        self.splits.extend(keys.into_iter().map(|key| Key::from(key.as_ref())));
        self
    }

    /// Chooses the generation of PD's safe point API.
    pub fn pd_api(self, pd_api: PdApi) -> Self {
        Self { pd_api, ..self }
    }

    /// Sets how often the stores flush their log backup. The default is TiKV's, three minutes.
    pub fn flush_interval(self, flush_interval: Duration) -> Self {
        Self { flush_interval, ..self }
    }

    /// Makes the stores take time to answer. By default they take none.
    pub fn latency(self, latency: Latency) -> Self {
        Self { latency, ..self }
    }

    /// Sets PD's clock. It starts on 2026-01-01 in process, and at the host's time over TCP.
    pub fn start_time(self, start_time: SystemTime) -> Self {
        Self { start_time: Some(start_time), ..self }
    }

    /// Makes every node demand mutual TLS over TCP. Calls in process need no certificate.
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// Starts a cluster that is reached through [`Cluster::connector`].
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn build(self) -> Cluster {
        self.start(Network::in_process()).expect("a cluster in process opens no socket")
    }

    /// Starts a cluster that listens on TCP: the first PD member at `address`, where port 0
    /// picks a free one, and every other node on a free port of the same interface.
    ///
    /// Sockets do not mix with paused time.
    pub async fn serve(mut self, address: SocketAddr) -> io::Result<Cluster> {
        self.start_time.get_or_insert_with(SystemTime::now);
        let tls = self.tls.take();
        self.start(Network::tcp(address, tls)?)
    }

    fn start(self, network: Network) -> io::Result<Cluster> {
        let origin = self.start_time.map_or(FIXED_START, |time| {
            time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
        });
        let clock = Arc::new(Clock::new(origin));
        let etcd = Etcd::new(self.id);
        let mut topology = Topology::default();
        let stores: Vec<_> =
            (0..self.stores).map(|_| topology.add_store(Role::Tikv, &clock)).collect();
        topology.bootstrap(self.encoded_splits());

        let state = State {
            topology,
            mvcc: Default::default(),
            disks: Default::default(),
            backup: Backup::new(self.flush_interval, &etcd),
            pd: PdState::new(self.pd_members),
            safe_points: SafePoints::new(self.id, self.pd_api, etcd.clone(), Arc::clone(&clock)),
            resolved_ts: Default::default(),
            waits: Default::default(),
            clock,
            etcd,
        };
        let cluster = Cluster::new(self.id, self.latency, network, state);

        for node in (0..self.pd_members).map(Node::Pd).chain(stores.into_iter().map(Node::Store)) {
            cluster.shared.network.open_address(node)?;
        }
        cluster.announce_etcd_members();
        cluster.accept_connections();
        start_flush_timers(&cluster);
        Ok(cluster)
    }

    fn encoded_splits(&self) -> Vec<Bytes> {
        let mut splits = Vec::from_iter((1..self.regions).map(region_key).map(encode));
        splits.extend(self.splits.iter().filter(|key| !key.as_bytes().is_empty()).map(encode));
        splits.sort();
        splits.dedup();
        splits
    }
}
