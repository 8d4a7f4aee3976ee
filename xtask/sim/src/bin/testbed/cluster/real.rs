//! `pd-server` and `tikv-server` processes on loopback.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bytes::Bytes;
use gcutil::Key;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::task::spawn_blocking;
use xtask::ports::free_address;

use super::backup_folder::BackupFolder;
use super::certificates::Certificates;
use super::{Binaries, Servers, Shape, settings};
use crate::program::Running;
use crate::wait::{PATIENCE, retry, until};
use crate::wire::{Route, Wire};

pub struct Real {
    wire: Wire,
    /// By address.
    nodes: RefCell<BTreeMap<String, Node>>,
    new_pd: Option<PathBuf>,
    backup: BackupFolder,
}

struct Node {
    program: PathBuf,
    flags: Vec<String>,
    /// Its data folder. Its log lies beside it.
    data: PathBuf,
    /// `None` while it is meant to be down.
    process: Option<Running>,
}

impl Real {
    pub async fn start(
        binaries: &Binaries,
        shape: &Shape,
        tls: Option<&Certificates>,
        folder: &Path,
    ) -> Result<Self> {
        let addresses = |count| (0..count).map(|_| free_address()).collect::<Result<Vec<_>>>();
        let (clients, peers) = (addresses(shape.pd_members)?, addresses(shape.pd_members)?);
        let client_config = tls.map(Certificates::client_config).transpose()?;
        let real = Self {
            wire: Wire::new(clients.clone(), client_config, shape.api),
            nodes: RefCell::default(),
            new_pd: binaries.new_pd.clone(),
            backup: BackupFolder::create(folder)?,
        };
        let config = |name: &str, text: String| {
            fs::write(folder.join(name), text)?;
            anyhow::Ok(format!("--config={}", folder.join(name).display()))
        };

        let scheme = if tls.is_some() { "https" } else { "http" };
        let member = |(n, peer)| format!("pd-{n}={scheme}://{peer}");
        let members = Vec::from_iter(peers.iter().enumerate().map(member)).join(",");
        let pd_config = config("pd.toml", settings::pd(shape, tls)?)?;
        for (n, (client, peer)) in clients.iter().zip(&peers).enumerate() {
            let flags = vec![
                pd_config.clone(),
                format!("--name=pd-{n}"),
                format!("--client-urls={scheme}://{client}"),
                format!("--peer-urls={scheme}://{peer}"),
                format!("--initial-cluster={members}"),
            ];
            real.add(client, &binaries.pd, flags, folder.join(format!("pd-{n}")))?;
        }
        real.pd_serves(&clients).await?;

        let tikv_config = config("tikv.toml", settings::tikv(shape, tls)?)?;
        for (n, address) in addresses(shape.stores)?.iter().enumerate() {
            let flags = vec![
                tikv_config.clone(),
                format!("--addr={address}"),
                format!("--status-addr={}", free_address()?),
                format!("--pd-endpoints={}", clients.join(",")),
            ];
            real.add(address, &binaries.tikv, flags, folder.join(format!("tikv-{n}")))?;
        }
        Ok(real)
    }

    fn add(&self, address: &str, program: &Path, flags: Vec<String>, data: PathBuf) -> Result<()> {
        let node = Node { program: program.into(), flags, data, process: None };
        self.nodes.borrow_mut().insert(address.to_owned(), node);
        self.revive(address)
    }

    fn node<T>(&self, address: &str, act: impl FnOnce(&mut Node) -> Result<T>) -> Result<T> {
        act(self.nodes.borrow_mut().get_mut(address).context(format!("no node is at {address}"))?)
    }

    async fn pd_serves(&self, members: &[String]) -> Result<()> {
        for member in members {
            let serves = async || {
                self.check_alive()?;
                Ok(self.wire.leader_named_by(member).await.is_ok())
            };
            until("PD to have a leader", PATIENCE, serves).await?;
        }
        Ok(())
    }

    /// PD's HTTP API has the calls that its gRPC lacks. Only plaintext clusters need them.
    async fn post(&self, path: &str, body: Value) -> Result<()> {
        let url = format!("http://{}/pd/api/v1/{path}", self.wire.pd_leader().await?);
        let request = ureq::post(&url).config().proxy(None).timeout_global(Some(PATIENCE)).build();
        let sent = spawn_blocking(move || request.send(body.to_string()).map(drop)).await?;
        sent.with_context(|| format!("PD refused {url}"))
    }

    /// PD refuses an operator for a region that has one, or that has just changed.
    async fn request_operator(&self, operator: Value) -> Result<()> {
        let _may_be_refused = self.post("operators", operator).await;
        Ok(())
    }
}

#[async_trait(?Send)]
impl Servers for Real {
    fn wire(&self) -> &Wire {
        &self.wire
    }

    /// Both servers exit on any panic.
    fn check_alive(&self) -> Result<()> {
        let mut nodes = self.nodes.borrow_mut();
        nodes.values_mut().flat_map(|node| &mut node.process).try_for_each(Running::check_alive)
    }

    fn data_folder(&self, node: &str) -> Result<PathBuf> {
        self.node(node, |node| Ok(node.data.clone()))
    }

    async fn kill(&self, node: &str) -> Result<()> {
        self.node(node, |node| node.process.take().context("it is already down"))?.kill().await
    }

    fn freeze(&self, node: &str) -> Result<()> {
        self.node(node, |node| node.process.as_mut().context("it is down")?.signal(Signal::SIGSTOP))
    }

    fn revive(&self, node: &str) -> Result<()> {
        self.node(node, |node| {
            if let Some(frozen) = &mut node.process {
                return frozen.signal(Signal::SIGCONT);
            }
            let mut command = Command::new(&node.program);
            // In a group of its own, so that Ctrl-C does not read as the death of a server.
            command.args(&node.flags).arg("--data-dir").arg(&node.data).process_group(0);
            node.process = Some(Running::start(&mut command, node.data.with_extension("log"))?);
            Ok(())
        })
    }

    async fn upgrade_pd(&self) -> Result<()> {
        let new_pd = self.new_pd.as_ref().context("no newer pd-server was named")?;
        for member in self.wire.pd_addresses() {
            self.kill(member).await?;
            self.node(member, |node| Ok(std::mem::replace(&mut node.program, new_pd.clone())))?;
            self.revive(member)?;
            self.pd_serves(std::slice::from_ref(member)).await?;
        }
        Ok(())
    }

    async fn advance_clock(&self, by: Duration) -> Result<()> {
        let target = self.wire.now().await?.saturating_add(by);
        // A leader that has just been elected refuses until its clock has started.
        let reset =
            async || self.post("admin/reset-ts", json!({ "tso": target.to_string() })).await;
        retry(PATIENCE, reset).await
    }

    async fn request_leader(&self, route: &Route, store: u64) -> Result<()> {
        let region = route.region.id;
        let operator =
            json!({ "name": "transfer-leader", "region_id": region, "to_store_id": store });
        self.request_operator(operator).await
    }

    async fn request_merge(&self, route: &Route, right_neighbour: &Route) -> Result<()> {
        let (source, target) = (route.region.id, right_neighbour.region.id);
        self.request_operator(
            json!({ "name": "merge-region", "source_region_id": source, "target_region_id": target }),
        )
        .await
    }

    fn backup_storage(&self) -> Bytes {
        self.backup.storage_backend()
    }

    fn break_uploads(&self) -> Result<()> {
        self.backup.break_uploads()
    }

    fn mend_uploads(&self) -> Result<()> {
        self.backup.mend_uploads()
    }

    fn backed_up(&self) -> Result<BTreeSet<(Key, u64)>> {
        self.backup.commits()
    }
}
