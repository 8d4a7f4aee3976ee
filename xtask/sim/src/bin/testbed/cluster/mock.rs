//! mockstore on loopback, in real time.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use gcutil::{EncodedKey, Key, PdApi};
use mockstore::{BackupFault, Latency, Node, Tls};

use super::certificates::Certificates;
use super::{Servers, Shape, TASK};
use crate::wire::{Route, Wire};

/// Slow writes keep a client inside a commit for most of its life, so that a kill leaves locks.
const WRITE_LATENCY: Duration = Duration::from_millis(5);

pub struct Mock {
    cluster: mockstore::Cluster,
    wire: Wire,
    down: RefCell<BTreeSet<Node>>,
}

impl Mock {
    pub async fn start(pd_api: PdApi, shape: &Shape, tls: Option<&Certificates>) -> Result<Self> {
        let mut builder = mockstore::Cluster::builder()
            .stores(shape.stores)
            .pd_members(shape.pd_members)
            .pd_api(pd_api)
            .latency(Latency::new(Duration::ZERO, WRITE_LATENCY));
        if let Some(interval) = shape.flush_interval {
            builder = builder.flush_interval(interval);
        }
        if let Some(Certificates { ca, server, .. }) = tls {
            let (cert, key) = (fs::read(&server.cert)?, fs::read(&server.key)?);
            builder = builder.tls(Tls::new(fs::read(ca)?, cert, key));
        }
        let cluster = builder.serve((Ipv4Addr::LOCALHOST, 0).into()).await?;
        if let Some(interval) = shape.min_ts_interval {
            cluster.set_min_ts_interval(interval);
        }
        let tls = tls.map(Certificates::client_config).transpose()?;
        Ok(Self {
            wire: Wire::new(cluster.pd_addresses(), tls, shape.api),
            cluster,
            down: RefCell::default(),
        })
    }

    fn node(&self, address: &str) -> Result<Node> {
        let mut nodes = self.cluster.nodes().into_iter();
        nodes.find(|&node| self.cluster.address(node) == address).context("no such node")
    }

    /// Real nodes elect another leader by themselves.
    fn depose(&self, node: Node) {
        self.down.borrow_mut().insert(node);
        match node {
            Node::Store(id) => self.cluster.fail_over(id),
            Node::Pd(member) if self.cluster.pd_leader() == Some(member) => {
                self.cluster.set_pd_leader(Some((member + 1) % self.wire.pd_addresses().len()));
            }
            _ => {}
        }
    }
}

/// A crash has already failed the scenario, or the cluster's own drop would panic over it.
impl Drop for Mock {
    fn drop(&mut self) {
        self.cluster.take_crashes();
    }
}

#[async_trait(?Send)]
impl Servers for Mock {
    fn wire(&self) -> &Wire {
        &self.wire
    }

    fn check_alive(&self) -> Result<()> {
        let crashes = self.cluster.crashes();
        ensure!(crashes.is_empty(), "TiKV would have crashed: {crashes:?}");
        Ok(())
    }

    fn data_folder(&self, _: &str) -> Result<PathBuf> {
        bail!("the mock keeps its data in memory")
    }

    async fn kill(&self, node: &str) -> Result<()> {
        let node = self.node(node)?;
        self.cluster.stop(node);
        self.depose(node);
        Ok(())
    }

    fn freeze(&self, node: &str) -> Result<()> {
        let node = self.node(node)?;
        self.cluster.hang(node);
        self.depose(node);
        Ok(())
    }

    fn revive(&self, node: &str) -> Result<()> {
        let node = self.node(node)?;
        self.down.borrow_mut().remove(&node);
        self.cluster.resume(node);
        Ok(())
    }

    async fn upgrade_pd(&self) -> Result<()> {
        self.cluster.drop_connections();
        self.cluster.set_pd_api(PdApi::New);
        Ok(())
    }

    async fn advance_clock(&self, by: Duration) -> Result<()> {
        self.cluster.advance_clock(by);
        Ok(())
    }

    async fn request_leader(&self, route: &Route, store: u64) -> Result<()> {
        if !self.down.borrow().contains(&Node::Store(store)) {
            self.cluster.move_leader(start(route), store);
        }
        Ok(())
    }

    async fn request_merge(&self, route: &Route, _: &Route) -> Result<()> {
        self.cluster.merge(start(route));
        Ok(())
    }

    fn backup_storage(&self) -> Bytes {
        Bytes::new()
    }

    fn break_uploads(&self) -> Result<()> {
        let stores = self.cluster.stores().into_iter();
        stores.for_each(|store| self.cluster.break_backup(store, BackupFault::UploadsFail));
        Ok(())
    }

    fn mend_uploads(&self) -> Result<()> {
        self.cluster.stores().into_iter().for_each(|store| self.cluster.heal_backup(store));
        Ok(())
    }

    fn backed_up(&self) -> Result<BTreeSet<(Key, u64)>> {
        Ok(self.cluster.backed_up(TASK).into_iter().map(|(key, ts)| (key, ts.get())).collect())
    }
}

fn start(route: &Route) -> Key {
    EncodedKey::from(route.region.start_key.clone()).ceiling()
}
