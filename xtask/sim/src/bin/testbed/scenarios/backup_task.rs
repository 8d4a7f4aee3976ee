//! A log-backup task, driven as `br log` drives it, and the check of its checkpoint.
//!
//! Each new checkpoint is noted with the commits that the backup's storage holds just after it.
//! In the end the stores say what was committed, and every note must cover its checkpoint.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use gcutil::{Key, KeyRange, Timestamp};
use locktide_proto::backup::{CompressionType, StreamBackupTaskInfo};
use prost::Message;
use tokio::time::sleep;

use super::stage::DATA;
use crate::cluster::{Cluster, TASK};
use crate::wait::{PATIENCE, until};

const ROOT: &str = "/tidb/br-stream";

/// Far shorter than a flush period, in which a later upload could hide a false promise.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

pub struct BackupTask<'a> {
    cluster: &'a Cluster,
    start_ts: Timestamp,
    promises: RefCell<Vec<Promise>>,
}

struct Promise {
    checkpoint: Timestamp,
    backed_up: BTreeSet<(Key, u64)>,
}

impl<'a> BackupTask<'a> {
    pub async fn start(cluster: &'a Cluster) -> Result<Self> {
        let (wire, range) = (&cluster.wire, KeyRange::prefix(DATA));
        let end = range.end().cloned().expect("the prefix is text");
        wire.split(&[range.start().clone(), end.clone()]).await?;
        let start_ts = wire.now().await?;
        let info = StreamBackupTaskInfo {
            storage: cluster.servers.backup_storage(),
            start_ts: start_ts.get(),
            end_ts: 1 << 62,
            name: TASK.to_owned(),
            table_filter: vec!["*.*".to_owned()],
            compression_type: CompressionType::Zstd.into(),
        };
        wire.etcd_put(format!("{ROOT}/ranges/{TASK}/{DATA}"), end.into_bytes()).await?;
        wire.etcd_put(format!("{ROOT}/info/{TASK}"), info.encode_to_vec()).await?;
        Ok(Self { cluster, start_ts, promises: RefCell::default() })
    }

    pub async fn pause(&self) -> Result<()> {
        self.cluster.wire.etcd_put(format!("{ROOT}/pause/{TASK}"), "").await
    }

    pub async fn resume(&self) -> Result<()> {
        self.cluster.wire.etcd_delete(format!("{ROOT}/pause/{TASK}")).await
    }

    /// The last checkpoint that `watch` has seen.
    pub fn checkpoint(&self) -> Timestamp {
        self.promises.borrow().last().map_or(self.start_ts, |promise| promise.checkpoint)
    }

    /// Waits, beside `watch`, for the checkpoint to reach `target`.
    pub async fn reaches(&self, target: Timestamp) -> Result<Duration> {
        let what = format!("the checkpoint to reach {target}");
        until(&what, PATIENCE, async || Ok(self.checkpoint() >= target)).await
    }

    pub async fn catches_up(&self) -> Result<Duration> {
        self.reaches(self.cluster.wire.now().await?).await
    }

    pub async fn watch(&self) -> Result<Infallible> {
        let key = format!("{ROOT}/checkpoint/{TASK}/central_global");
        loop {
            if let Some(value) = self.cluster.wire.etcd_values(&key).await?.pop() {
                let checkpoint = Timestamp::new(u64::from_be_bytes(value[..].try_into()?));
                let last = self.checkpoint();
                ensure!(checkpoint >= last, "the checkpoint fell from {last} to {checkpoint}");
                if checkpoint > last {
                    let backed_up = self.cluster.servers.backed_up()?;
                    self.promises.borrow_mut().push(Promise { checkpoint, backed_up });
                }
            }
            sleep(LOOK_INTERVAL).await;
        }
    }

    /// Fails if a checkpoint passed a commit that was in no file. No version may have been
    /// collected, and no lock may be left.
    pub async fn verify(&self) -> Result<String> {
        let mut commits = self.cluster.wire.commits(&KeyRange::prefix(DATA)).await?;
        let covered = self.start_ts.get()..=self.checkpoint().get();
        commits.retain(|(_, commit_ts)| covered.contains(commit_ts));
        ensure!(!commits.is_empty(), "the checkpoint passed no commit");
        let promises = self.promises.borrow();
        promises.iter().try_for_each(|promise| promise.check(&commits))?;
        Ok(format!("{} checkpoints held, over {} commits", promises.len(), commits.len()))
    }
}

impl Promise {
    fn check(&self, commits: &[(Key, u64)]) -> Result<()> {
        let mut promised = commits.iter().filter(|(_, at)| *at <= self.checkpoint.get());
        match promised.find(|commit| !self.backed_up.contains(commit)) {
            Some((key, at)) => bail!(
                "checkpoint {} passed the commit of {key} at {at}, which was in no file",
                self.checkpoint
            ),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_promises_the_commits_up_to_and_at_it() {
        let commits = [("a".into(), 10), ("a".into(), 20)];
        let promise = |checkpoint| Promise {
            checkpoint: Timestamp::new(checkpoint),
            backed_up: [commits[0].clone()].into(),
        };
        assert!(promise(19).check(&commits).is_ok());
        assert!(promise(20).check(&commits).is_err());
    }
}
