//! A client's rollback hides another's lock from the resolved timestamp, and that lock still goes.

use std::time::Duration;

use anyhow::Result;
use gcutil::Key;
use tokio::time::Instant;

use super::stage::{DATA, Stage};
use crate::wait::until;
use crate::wire::txn::{Txn, USUAL_TTL};

/// From the prewrite until the lock is gone.
const PROMISE: Duration = USUAL_TTL.saturating_add(Duration::from_secs(60));

pub async fn run(stage: &Stage<'_>) -> Result<String> {
    let [primary, contended, elsewhere] =
        ["a", "b", "c"].map(|name| Key::from(format!("{DATA}/{name}")));
    stage.wire.split(&[contended.clone(), elsewhere.clone()]).await?;
    // A leader that has just begun to track its region reads the locks afresh, hidden ones too.
    let split_at = stage.wire.now().await?;
    let has_passed = async |at| Ok(stage.wire.resolved_ts(&contended).await? > at);
    until("the new region's resolved ts", PROMISE, async || has_passed(split_at).await).await?;
    let daemon = stage.start("run")?;

    let crashed_at = Instant::now();
    let seen = Txn::begin(stage.wire, [elsewhere]).await?;
    seen.prewrite(USUAL_TTL).await?;
    let hidden = Txn::begin(stage.wire, [primary, contended.clone()]).await?;
    hidden.prewrite(USUAL_TTL).await?;
    let commit_ts = stage.wire.now().await?;
    hidden.commit_primary(commit_ts).await?;
    Txn::begin(stage.wire, [contended.clone()]).await?.roll_back().await?;

    until("the resolved ts to pass the lock", PROMISE, async || {
        Ok(has_passed(commit_ts).await? && hidden.is_locked().await?)
    })
    .await?;
    let left = PROMISE.saturating_sub(crashed_at.elapsed());
    until("the hidden lock to go", left, async || Ok(!hidden.is_locked().await?)).await?;
    let took = crashed_at.elapsed();
    daemon.kill().await?;
    hidden.check_ended(Some(commit_ts)).await?;
    seen.check_ended(None).await?;
    Ok(format!("the resolved ts passed a lock, which was committed {took:.0?} after the crash"))
}
