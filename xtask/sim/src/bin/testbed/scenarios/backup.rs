//! The checkpoint never passes a commit that is not in the backup's files.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use gcutil::{Key, KeyRange};
use tokio::time::sleep;
use xtask::build::Peer;

use super::backup_task::BackupTask;
use super::reshape::Reshaper;
use super::stage::{DATA, Stage};
use crate::bank::Bank;
use crate::cluster::FLUSH_INTERVAL;
use crate::wait::{PATIENCE, beside, until};
use crate::wire::txn::Txn;

/// At the usual 12 s, the next upload could mend a false value before the daemon stores it.
const EAGER_DAEMON: &str = "run --tick-interval 500ms";

/// Long enough for each store to have tried a flush. It looks at its timer every 5 s.
const A_FLUSH: Duration = FLUSH_INTERVAL.saturating_add(Duration::from_secs(3));

/// With the daemon's defaults, while clients, a store, PD's leader and the daemon are killed.
pub async fn under_load(stage: &Stage<'_>) -> Result<String> {
    let (cluster, task) = (stage.cluster, BackupTask::start(stage.cluster).await?);
    let mut daemon = stage.start("run")?;
    let mut banks = stage.open_banks(Peer::Go).await?;
    let reshaper = Reshaper::new(cluster, &banks);
    let mut work = async || {
        try_join_all(banks.iter_mut().map(|bank| bank.transfer_and_crash(8))).await.map(drop)
    };
    let faults = async {
        reshaper.has_begun().await?;
        work().await?;
        task.catches_up().await?;
        for node in [cluster.leader_of(&DATA.into()).await?, stage.wire.pd_leader().await?] {
            work().await?;
            cluster.servers.kill(&node).await?;
            stage.wire.now().await?;
            cluster.revive(&node).await?;
        }
        work().await?;
        std::mem::replace(&mut daemon, stage.start("run")?).kill().await?;
        work().await
    };
    let whole = async {
        beside(reshaper.run(), faults).await?;
        // The last kills' orphans are the daemon's to clear, once the dead one's lease is over.
        task.catches_up().await
    };
    beside(task.watch(), whole).await?;
    daemon.kill().await?;

    let mut left = stage.wire.locks(&KeyRange::prefix(DATA)).await?;
    left.retain(|lock| lock.lock_type() != locktide_proto::kvrpcpb::Op::PessimisticLock);
    ensure!(left.is_empty(), "the checkpoint passed {left:?}");
    ensure!(stage.wire.gc_safe_point().await?.get() == 0, "the daemon ran GC without a retention");
    try_join_all(banks.iter().map(Bank::audit)).await?;
    Ok(format!("{}, {reshaper}", task.verify().await?))
}

/// A store that retries an upload sends only the files of the first try, and reports the present.
pub async fn after_failed_uploads(stage: &Stage<'_>) -> Result<String> {
    let (servers, task) = (&stage.cluster.servers, BackupTask::start(stage.cluster).await?);
    let daemon = stage.start(EAGER_DAEMON)?;
    let story = async {
        task.catches_up().await?;
        servers.break_uploads()?;
        Txn::put(stage.wire, &format!("{DATA}/before-the-failure")).await?;
        sleep(A_FLUSH).await;
        let during = Txn::put(stage.wire, &format!("{DATA}/during-the-failure")).await?;
        sleep(A_FLUSH).await;
        servers.mend_uploads()?;
        task.reaches(during).await
    };
    beside(task.watch(), story).await?;
    daemon.kill().await?;
    task.verify().await
}

/// A pause drops a store's files, and not its notes of progress. If the region has moved away by
/// the resume, the store's first flush reports it as far along as it was at the pause.
pub async fn after_a_pause(stage: &Stage<'_>) -> Result<String> {
    let (cluster, task) = (stage.cluster, BackupTask::start(stage.cluster).await?);
    let key = format!("{DATA}/before-the-pause");
    let region = Key::from(key.as_str());
    let daemon = stage.start(EAGER_DAEMON)?;
    let story = async {
        task.catches_up().await?;
        let old_leader = stage.wire.route(&region).await?.leader.store_id;
        // This restarts its timer, so that the commit is not flushed before the pause.
        stage.wire.flush(old_leader).await?;
        let commit_ts = Txn::put(stage.wire, &key).await?;
        sleep(Duration::from_secs(3)).await;
        task.pause().await?;
        sleep(Duration::from_secs(1)).await;
        until("the leader to move", PATIENCE, async || cluster.move_leader(&region).await).await?;
        task.resume().await?;
        sleep(Duration::from_secs(2)).await;
        stage.wire.flush(old_leader).await?;
        task.reaches(commit_ts).await
    };
    beside(task.watch(), story).await?;
    daemon.kill().await?;
    task.verify().await
}
