//! Of two daemons one works. The other takes over after a kill, and sooner after a clean stop.

use std::time::Duration;

use anyhow::{Result, ensure};
use nix::sys::signal::Signal;

use super::backup_task::BackupTask;
use super::stage::{DATA, Stage};
use crate::program::Running;
use crate::wait::{PATIENCE, beside, until};
use crate::wire::txn::{Txn, USUAL_TTL};

const DAEMON: &str = "run --retention 10m --reader-wait 0s";
const ELECTIONS: [&str; 2] = ["/locktide/gc/owner/", "/tidb/br-stream/owner/"];

/// Half of a lease, so that waiting for the lease does not pass.
const HANDOVER: Duration = Duration::from_secs(30);

pub async fn run(stage: &Stage<'_>) -> Result<String> {
    let task = BackupTask::start(stage.cluster).await?;
    let summary = beside(task.watch(), story(stage, &task)).await?;
    Ok(format!("{summary}; {}", task.verify().await?))
}

async fn story(stage: &Stage<'_>, task: &BackupTask<'_>) -> Result<String> {
    let first = stage.start(DAEMON)?;
    queue_is(stage, &[&first], PATIENCE).await?;
    runs_a_round(stage, &first).await?;
    let mut second = stage.start(DAEMON)?;
    queue_is(stage, &[&first, &second], PATIENCE).await?;
    task.catches_up().await?;
    ensure!(stage.rounds().await?.len() == 1, "the standby ran a round");

    // Only GC may end the first of these, and only the advancer is in time for the second.
    let just_above = stage.wire.gc_safe_point().await?.next();
    let old = Txn::begin_at(stage.wire, ["outside-the-backup"], just_above);
    old.prewrite(Duration::from_secs(3600)).await?;
    first.kill().await?;
    let orphan = Txn::begin(stage.wire, [format!("{DATA}/orphan")]).await?;
    orphan.prewrite(USUAL_TTL).await?;
    let commit_ts = Txn::put(stage.wire, &format!("{DATA}/committed")).await?;

    let takeover = queue_is(stage, &[&second], PATIENCE).await?;
    runs_a_round(stage, &second).await?;
    old.check_ended(None).await?;
    task.reaches(commit_ts).await?;
    orphan.check_ended(None).await?;

    let third = stage.start(DAEMON)?;
    queue_is(stage, &[&second, &third], PATIENCE).await?;
    second.signal(Signal::SIGTERM)?;
    let handover = queue_is(stage, &[&third], HANDOVER).await?;
    second.finish().await?;
    runs_a_round(stage, &third).await?;
    third.kill().await?;
    Ok(format!("took over {takeover:.0?} after a kill, and {handover:.0?} after a stop"))
}

/// Waits until exactly these stand in both elections, in this order.
async fn queue_is(stage: &Stage<'_>, daemons: &[&Running], patience: Duration) -> Result<Duration> {
    let expected = Vec::from_iter(daemons.iter().map(|daemon| Some(daemon.pid())));
    until(&format!("the candidates to be {expected:?}"), patience, async || {
        for election in ELECTIONS {
            let candidates = stage.wire.etcd_values(election).await?;
            let pids = candidates.iter().map(|name| pid_of(&String::from_utf8_lossy(name)));
            if Vec::from_iter(pids) != expected {
                return Ok(false);
            }
        }
        Ok(true)
    })
    .await
}

async fn runs_a_round(stage: &Stage<'_>, daemon: &Running) -> Result<Duration> {
    until("a round of the new leader", PATIENCE, async || {
        let last = stage.rounds().await?.pop();
        Ok(last.is_some_and(|round| {
            round.outcome == "advanced" && pid_of(&round.runner) == Some(daemon.pid())
        }))
    })
    .await
}

/// A daemon's name is `host:pid`.
fn pid_of(name: &str) -> Option<u32> {
    name.rsplit_once(':')?.1.parse().ok()
}
