//! With its defaults and no GC, the daemon frees a checkpoint from orphans and spares the living.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, ensure};
use gcutil::Key;
use tokio::time::sleep;

use super::backup_task::BackupTask;
use super::stage::{DATA, Stage};
use crate::wait::{PATIENCE, beside, until};
use crate::wire::txn::{Txn, USUAL_TTL};

/// A TTL, the pin threshold, a flush and a tick come to about half of this. An orphan that the
/// daemon overlooks stays for four minutes.
const PROMISE: Duration = Duration::from_secs(75);

/// Ample for a heartbeat each second, and short beside the transaction's life.
const HEARTBEAT_TTL: Duration = Duration::from_secs(15);

pub async fn run(stage: &Stage<'_>) -> Result<String> {
    let task = BackupTask::start(stage.cluster).await?;
    // Merging `d` takes `e`, and leaves the others alone.
    stage.wire.split(&["b", "c", "d", "e", "f"].map(key)).await?;
    let daemon = stage.start("run")?;
    let story = async {
        let reshaped = after_a_split_and_a_merge(stage, &task).await?;
        let plain = beside_a_live_transaction(stage, &task).await?;
        Ok(format!("orphans went in {plain:.0?}, and in {reshaped:.0?} after a split and a merge"))
    };
    let summary = beside(task.watch(), story).await?;
    daemon.kill().await?;
    Ok(format!("{summary}; {}", task.verify().await?))
}

/// The store has reported past these transactions' start, and then reports that start.
async fn after_a_split_and_a_merge(stage: &Stage<'_>, task: &BackupTask<'_>) -> Result<Duration> {
    let split = Txn::begin(stage.wire, [key("c2")]).await?;
    let merged = Txn::begin(stage.wire, [key("d1")]).await?;
    task.catches_up().await?;
    split.prewrite(USUAL_TTL).await?;
    merged.prewrite(USUAL_TTL).await?;
    stage.wire.split(&[key("c1")]).await?;
    until("the merge", PATIENCE, async || stage.cluster.merge(&key("d")).await).await?;
    let took = go(&[&split, &merged]).await?;
    split.check_ended(None).await?;
    merged.check_ended(None).await?;
    Ok(took)
}

async fn beside_a_live_transaction(stage: &Stage<'_>, task: &BackupTask<'_>) -> Result<Duration> {
    // Its secondary's lock expires, and only the primary's shows that it lives.
    let live = Txn::begin(stage.wire, ["a1", "b1"].map(key)).await?;
    live.prewrite(HEARTBEAT_TTL).await?;
    let abandoned = Txn::begin(stage.wire, ["a2", "b2"].map(key)).await?;
    abandoned.prewrite(USUAL_TTL).await?;
    let committed = Txn::begin(stage.wire, ["f3", "b3"].map(key)).await?;
    committed.prewrite(HEARTBEAT_TTL).await?;
    let commit_ts = stage.wire.now().await?;
    committed.commit_primary(commit_ts).await?;

    let took = beside(heartbeat(&live), async {
        let took = go(&[&abandoned, &committed]).await?;
        // The daemon comes back to a live transaction when its TTL would be over.
        sleep(HEARTBEAT_TTL + USUAL_TTL).await;
        Ok(took)
    })
    .await?;
    abandoned.check_ended(None).await?;
    committed.check_ended(Some(commit_ts)).await?;
    ensure!(task.checkpoint() < commit_ts, "the checkpoint passed a live transaction's locks");

    let commit_ts = live.commit().await?;
    live.check_ended(Some(commit_ts)).await?;
    task.reaches(commit_ts).await?;
    Ok(took)
}

async fn go(orphans: &[&Txn]) -> Result<Duration> {
    until("the orphans to go", PROMISE, async || {
        for orphan in orphans {
            if orphan.is_locked().await? {
                return Ok(false);
            }
        }
        Ok(true)
    })
    .await
}

async fn heartbeat(txn: &Txn) -> Result<Infallible> {
    loop {
        txn.heartbeat(HEARTBEAT_TTL).await?;
        sleep(Duration::from_secs(1)).await;
    }
}

fn key(name: &str) -> Key {
    format!("{DATA}/{name}").into()
}
