//! Clients are killed mid-commit again and again, and `locktide gc` cleans up after each kill.
//!
//! No client ever meets an orphan, so every verdict is locktide's. A lock that it missed or
//! decided wrongly ends as a bank that does not balance.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use gcutil::{Key, KeyRange, Timestamp};
use xtask::build::Peer;

use super::reshape::Reshaper;
use super::stage::{DATA, Stage};
use crate::bank::Bank;
use crate::crashes::{GC, RETENTION};
use crate::wait::{PATIENCE, beside, until};

/// Where a kill lands is chance, so rounds go on until the orphans have had both verdicts.
const MAX_ROUNDS: usize = 40;
const MIN_ROUNDS: usize = 4;

/// What strikes in the middle of a GC round.
#[derive(Clone, Copy, Debug)]
enum Fault {
    KillStore,
    FreezeStore,
    KillPdLeader,
    KillLocktide,
}

#[derive(Default)]
struct Tally {
    kills: usize,
    committed: usize,
    rolled_back: usize,
}

pub async fn of_client_go(stage: &Stage<'_>) -> Result<String> {
    let mut banks = stage.open_banks(Peer::Go).await?;
    let opened_at = stage.wire.now().await?;
    let reshaper = Reshaper::new(stage.cluster, &banks);
    let faults = [Fault::KillStore, Fault::KillPdLeader, Fault::KillLocktide, Fault::FreezeStore];
    let tally = beside(reshaper.run(), async {
        reshaper.has_begun().await?;
        rounds(stage, &mut banks, &faults).await
    })
    .await?;
    let account = banks[0].account_keys().next().context("there is no account")?;
    go_refuses_a_collected_snapshot(stage, &account, opened_at).await?;
    Ok(format!("{}; {reshaper}", tally.summary(&banks)))
}

/// It gives up on many region errors, so it gets a cluster that stands still.
pub async fn of_tikv_client(stage: &Stage<'_>) -> Result<String> {
    let mut banks = stage.open_banks(Peer::Rust).await?;
    Ok(rounds(stage, &mut banks, &[]).await?.summary(&banks))
}

impl Tally {
    fn summary(&self, banks: &[Bank]) -> String {
        let Self { kills, committed, rolled_back } = self;
        let transfers: usize = banks.iter().map(Bank::acknowledged).sum();
        format!(
            "{transfers} transfers survived {kills} kills, whose orphans were {committed} \
             committed and {rolled_back} rolled back"
        )
    }
}

/// One round with each of `faults`, and then rounds with none.
async fn rounds(stage: &Stage<'_>, banks: &mut [Bank], faults: &[Fault]) -> Result<Tally> {
    let mut tally = Tally::default();
    for number in 0..MAX_ROUNDS {
        if number >= faults.len().max(MIN_ROUNDS) && tally.committed > 0 && tally.rolled_back > 0 {
            return Ok(tally);
        }
        let fault = faults.get(number).copied();
        let round = round(stage, banks, fault, &mut tally).await;
        round.with_context(|| format!("round {number}, with fault {fault:?}"))?;
    }
    anyhow::bail!("{MAX_ROUNDS} rounds of kills did not bring both verdicts")
}

async fn round(
    stage: &Stage<'_>,
    banks: &mut [Bank],
    fault: Option<Fault>,
    tally: &mut Tally,
) -> Result<()> {
    try_join_all(banks.iter_mut().map(|bank| bank.transfer_and_crash(fastrand::usize(5..15))))
        .await?;
    tally.kills += banks.len();
    let locks = async || stage.wire.locks(&KeyRange::prefix(DATA)).await;
    let orphans = locks().await?;
    let killed_at = stage.wire.now().await?;

    // Retention cannot be under 10 minutes, so the clock has to jump.
    stage.cluster.servers.advance_clock(RETENTION + Duration::from_secs(60)).await?;
    match fault {
        None => drop(stage.locktide.read(GC).await?),
        Some(fault) => {
            let key = orphans.last().map_or(Key::from(DATA), |lock| lock.key.clone().into());
            collect_under(stage, fault, &key).await?;
        }
    }
    let safe_point = stage.wire.gc_safe_point().await?;
    ensure!(safe_point > killed_at, "GC stopped at {safe_point}, before {killed_at}");
    let left = locks().await?;
    ensure!(left.is_empty(), "GC left {left:?}");

    let audits = try_join_all(banks.iter().map(Bank::audit)).await?;
    for orphan in BTreeSet::from_iter(orphans.iter().map(|lock| lock.lock_version)) {
        match audits.iter().any(|committed| committed.contains(&orphan)) {
            true => tally.committed += 1,
            false => tally.rolled_back += 1,
        }
    }
    Ok(())
}

/// Runs a slow round, and strikes once it has claimed its safe point. A store that is struck is
/// the one that leads `key`. Unless locktide itself is killed, the round must outlast the fault.
async fn collect_under(stage: &Stage<'_>, fault: Fault, key: &Key) -> Result<()> {
    let servers = &stage.cluster.servers;
    let last_round = async || anyhow::Ok(stage.rounds().await?.pop().map(|round| round.started_at));
    let before = last_round().await?;
    let gc = stage.start(&format!("{GC} --scan-rate 5"))?;
    until("the round to begin", PATIENCE, async || Ok(last_round().await? != before)).await?;

    let node = match fault {
        Fault::KillStore | Fault::FreezeStore => stage.cluster.leader_of(key).await?,
        Fault::KillPdLeader => stage.wire.pd_leader().await?,
        Fault::KillLocktide => {
            gc.kill().await?;
            return stage.locktide.read(GC).await.map(drop);
        }
    };
    match fault {
        Fault::FreezeStore => servers.freeze(&node)?,
        _ => servers.kill(&node).await?,
    }
    gc.finish().await?;
    stage.cluster.revive(&node).await
}

/// TiKV serves a read below the safe point from whatever is left. Only the client can refuse it.
async fn go_refuses_a_collected_snapshot(
    stage: &Stage<'_>,
    key: &Key,
    collected: Timestamp,
) -> Result<()> {
    let key = key.as_bytes().escape_ascii();
    let read_at = async |at| stage.peer(Peer::Go)?.read(&format!("read {key} {at}")).await;
    let (old, fresh) = tokio::try_join!(read_at(collected), read_at(stage.wire.now().await?))?;
    ensure!(old.trim() == "too old", "client-go read {old:?} below the safe point");
    ensure!(fresh.trim().parse::<i64>().is_ok(), "client-go read {fresh:?} above the safe point");
    Ok(())
}
