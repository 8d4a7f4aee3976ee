//! "A cluster": real servers or the mock, behind the few things that only their owner can do.

mod backup_folder;
mod binaries;
mod certificates;
mod copy;
mod mock;
mod real;
mod settings;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bytes::Bytes;
use gcutil::{Key, PdApi};
use locktide_proto::metapb::PeerRole;
use locktide_proto::pdpb::Region;
use tempfile::TempDir;
use tokio::time::sleep;

pub use self::binaries::{Binaries, Search, on_the_path};
use self::certificates::Certificates;
pub use self::settings::Setting;
use crate::program::{Program, Running};
use crate::wait::{PATIENCE, beside, retry, until};
use crate::wire::{Api, Route, Wire};

/// The least `log-backup.max-flush-interval` that TiKV accepts.
pub const FLUSH_INTERVAL: Duration = Duration::from_secs(10);

/// The name of the one backup task.
pub const TASK: &str = "acceptance";

/// How long PD and the stores get to carry out a merge or a leader move.
const OPERATOR_PATIENCE: Duration = Duration::from_secs(3);

pub enum Kind {
    Mock(PdApi),
    Real(Binaries),
}

pub struct Shape {
    pub stores: usize,
    pub pd_members: usize,
    pub tls: bool,
    pub api: Api,
    /// `log-backup.max-flush-interval` and `min-ts-interval`, if they are not TiKV's defaults.
    pub flush_interval: Option<Duration>,
    pub min_ts_interval: Option<Duration>,
    /// The mock has no config files, and ignores these.
    pub pd_settings: Vec<Setting>,
    pub tikv_settings: Vec<Setting>,
}

/// A node is named by its `host:port`.
#[async_trait(?Send)]
pub trait Servers {
    fn wire(&self) -> &Wire;

    /// Fails if a server has panicked or exited, other than by `kill`.
    fn check_alive(&self) -> Result<()>;

    fn data_folder(&self, node: &str) -> Result<PathBuf>;

    async fn kill(&self, node: &str) -> Result<()>;

    /// Stops the process and leaves its sockets open.
    fn freeze(&self, node: &str) -> Result<()>;

    /// Undoes `kill` or `freeze`.
    fn revive(&self, node: &str) -> Result<()>;

    /// Restarts each member in turn, on its own data, as a PD with the new safe point API.
    async fn upgrade_pd(&self) -> Result<()>;

    /// Makes PD's clock jump. A real one then stands still until the wall clock has caught up.
    async fn advance_clock(&self, by: Duration) -> Result<()>;

    /// Asks for a change that may come later, or never.
    async fn request_leader(&self, region: &Route, store: u64) -> Result<()>;
    async fn request_merge(&self, region: &Route, right_neighbour: &Route) -> Result<()>;

    /// The encoded `StorageBackend` to give a backup task.
    fn backup_storage(&self) -> Bytes;
    fn break_uploads(&self) -> Result<()>;
    fn mend_uploads(&self) -> Result<()>;

    /// The key and timestamp of each commit that a restore would find.
    fn backed_up(&self) -> Result<BTreeSet<(Key, u64)>>;
}

pub struct Cluster {
    pub wire: Wire,
    // Before the folder, so that the servers die before their files go.
    pub servers: Box<dyn Servers>,
    certificates: Option<Certificates>,
    folder: TempDir,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            stores: 3,
            pd_members: 1,
            tls: false,
            api: Api::V1,
            flush_interval: None,
            min_ts_interval: None,
            pd_settings: Vec::new(),
            tikv_settings: Vec::new(),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mock(PdApi::Legacy) => f.write_str("mock, legacy PD"),
            Self::Mock(_) => f.write_str("mock, new PD"),
            Self::Real(_) => f.write_str("real"),
        }
    }
}

impl Cluster {
    /// Returns once every region has all its replicas.
    pub async fn start(kind: &Kind, shape: &Shape) -> Result<Self> {
        let folder = TempDir::with_prefix("locktide-cluster-")?;
        let certificates = shape.tls.then(|| Certificates::issue(folder.path())).transpose()?;
        let tls = certificates.as_ref();
        let servers: Box<dyn Servers> = match kind {
            Kind::Mock(pd_api) => Box::new(mock::Mock::start(*pd_api, shape, tls).await?),
            Kind::Real(binaries) => {
                Box::new(real::Real::start(binaries, shape, tls, folder.path()).await?)
            }
        };
        let cluster = Self { wire: servers.wire().clone(), servers, certificates, folder };
        beside(cluster.watch(), cluster.replicated(shape.stores)).await?;
        Ok(cluster)
    }

    /// Ends with an error as soon as a server panics or exits.
    pub async fn watch(&self) -> Result<Infallible> {
        loop {
            self.servers.check_alive()?;
            sleep(Duration::from_millis(100)).await;
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Stops the servers, and leaves their folder for whoever reads `failure`.
    pub fn keep_logs(self, failure: anyhow::Error) -> anyhow::Error {
        failure.context(format!("the logs are kept in {}", self.folder.keep().display()))
    }

    pub fn connection_flags(&self) -> Vec<OsString> {
        let mut flags = vec!["--pd".into(), self.wire.pd_addresses().join(",").into()];
        flags.extend(self.certificates.iter().flat_map(Certificates::client_flags));
        flags
    }

    /// Starts a process whose log lies beside those of the servers.
    pub fn run_beside(&self, program: &Program, line: &str, name: &str) -> Result<Running> {
        Running::start(&mut program.command(line), self.folder().join(format!("{name}.log")))
    }

    /// Undoes a kill or a freeze, and waits until the node answers.
    pub async fn revive(&self, node: &str) -> Result<()> {
        self.servers.revive(node)?;
        retry(PATIENCE, async || match self.wire.pd_addresses().iter().any(|pd| pd == node) {
            true => self.wire.leader_named_by(node).await.map(drop),
            false => self.wire.ping_store(node).await,
        })
        .await
    }

    pub async fn leader_of(&self, key: &Key) -> Result<String> {
        self.wire.store_address(self.wire.route(key).await?.leader.store_id).await
    }

    /// Tries to give the region of `key` another leader, and tells whether it has one.
    pub async fn move_leader(&self, key: &Key) -> Result<bool> {
        let route = self.wire.route(key).await?;
        let others = route.region.peers.iter().filter(|peer| peer.id != route.leader.id);
        let target = fastrand::choice(Vec::from_iter(others)).context("there is one replica")?;
        self.servers.request_leader(&route, target.store_id).await?;
        self.changes(key, |now| now.leader.store_id != route.leader.store_id).await
    }

    /// Tries to merge the region of `key` with the next one, and tells whether it has grown.
    pub async fn merge(&self, key: &Key) -> Result<bool> {
        let route = self.wire.route(key).await?;
        let Some(end) = route.end()? else { return Ok(false) };
        self.servers.request_merge(&route, &self.wire.route(&end).await?).await?;
        self.changes(key, |now| now.region.end_key != route.region.end_key).await
    }

    /// Waits until PD knows `stores` stores, and every region has a leader and all its replicas.
    pub async fn replicated(&self, stores: usize) -> Result<()> {
        let is_whole = |listed: &Region| {
            let peers = listed.region.iter().flat_map(|region| &region.peers);
            let voters = peers.filter(|peer| peer.role() == PeerRole::Voter);
            voters.count() >= stores.min(3) && listed.leader.is_some_and(|leader| leader.id != 0)
        };
        let is_ready = async || {
            let regions = self.wire.regions().await?;
            let has_stores = self.wire.stores().await?.len() == stores;
            Ok(has_stores && !regions.is_empty() && regions.iter().all(is_whole))
        };
        until("every region to have its replicas", PATIENCE, is_ready).await.map(drop)
    }

    async fn changes(&self, key: &Key, has_changed: impl Fn(&Route) -> bool) -> Result<bool> {
        let look = async || Ok(has_changed(&self.wire.route(key).await?));
        Ok(until("a change", OPERATOR_PATIENCE, look).await.is_ok())
    }
}
