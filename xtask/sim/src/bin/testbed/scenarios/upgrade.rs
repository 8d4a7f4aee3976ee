//! PD is upgraded in place under a running daemon, while a hold keeps GC from an old transaction.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::stage::{DATA, Stage};
use crate::crashes::GC;
use crate::wait::{PATIENCE, until};
use crate::wire::txn::Txn;

const MINUTE: Duration = Duration::from_secs(60);

pub async fn run(stage: &Stage<'_>) -> Result<String> {
    let (wire, now) = (stage.wire, stage.wire.now().await?);
    let held_at = now.saturating_sub(20 * MINUTE);
    stage.locktide.read(&format!("hold add dump --at {held_at} --ttl 1h")).await?;
    let keys = [format!("{DATA}/primary"), format!("{DATA}/secondary")];
    let old = Txn::begin_at(wire, keys, now.saturating_sub(15 * MINUTE));
    // Within its TTL, only a round that passes it may end it.
    old.prewrite(60 * MINUTE).await?;

    let daemon = stage.start("run --retention 10m --reader-wait 0s --gc-interval 2s")?;
    let reaches = async |target| {
        let what = format!("the safe point to reach {target}");
        until(&what, PATIENCE, async || Ok(wire.gc_safe_point().await? >= target)).await
    };
    reaches(held_at).await?;
    let before = pd_api(stage).await?;

    stage.cluster.servers.upgrade_pd().await?;
    let upgraded_at = wire.now().await?.get();
    until("a round on the new PD to meet the hold", PATIENCE, async || {
        let Some(round) = stage.rounds().await?.pop() else { return Ok(false) };
        Ok(round.started_at.parse::<u64>()? > upgraded_at && round.outcome == "blocked")
    })
    .await?;
    let (after, safe_point) = (pd_api(stage).await?, wire.gc_safe_point().await?);
    ensure!(after == "new", "the upgraded PD has the {after} safe point API");
    ensure!(safe_point == held_at, "the safe point is {safe_point}, and the hold at {held_at}");
    ensure!(old.is_locked().await?, "GC ended a live transaction above its safe point");

    stage.locktide.read("hold remove dump").await?;
    reaches(old.start_ts.saturating_add(MINUTE)).await?;
    old.check_ended(None).await?;
    daemon.kill().await?;
    Ok(format!("the hold and the daemon went from the {before} safe point API to the {after} one"))
}

async fn pd_api(stage: &Stage<'_>) -> Result<String> {
    let plan = stage.locktide.output(&format!("{GC} --dry-run --json")).await?;
    let plan: Value = serde_json::from_slice(&plan.stdout)?;
    Ok(plan["pd_api"].as_str().unwrap_or("unknown").to_owned())
}
