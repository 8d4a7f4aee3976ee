//! Starting a real cluster again and again from the same data.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use gcutil::KeyRange;
use tokio::process::Command;

use super::Cluster;

/// Each node, PD's members first, with a copy of its data folder.
pub struct SavedData(Vec<(String, PathBuf)>);

impl Cluster {
    pub async fn stop_and_copy(&self) -> Result<SavedData> {
        let nodes = [self.wire.pd_addresses(), &self.wire.store_addresses().await?].concat();
        let mut saved = Vec::new();
        for node in nodes.into_iter().rev() {
            self.servers.kill(&node).await?;
            let data = self.servers.data_folder(&node)?;
            saved.insert(0, (node, data.with_extension("copy")));
            fs::rename(&data, &saved[0].1)?;
        }
        Ok(SavedData(saved))
    }

    /// Returns once every region is served again.
    pub async fn restart_from(&self, SavedData(saved): &SavedData) -> Result<()> {
        for (node, copy) in saved.iter().rev() {
            let data = self.servers.data_folder(node)?;
            if data.exists() {
                self.servers.kill(node).await?;
                fs::remove_dir_all(&data)?;
            }
            let status = Command::new("cp").arg("-a").args([copy, &data]).status().await?;
            ensure!(status.success(), "cannot copy {}", copy.display());
        }
        let (members, stores) = saved.split_at(self.wire.pd_addresses().len());
        for nodes in [members, stores] {
            try_join_all(nodes.iter().map(|(node, _)| self.revive(node))).await?;
        }
        self.wire.locks(&KeyRange::all()).await.map(drop)
    }
}
