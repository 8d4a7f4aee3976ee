//! One daemon with the sample config is left alone, beside clients that are killed and ones that live.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use gcutil::KeyRange;
use nix::sys::signal::Signal;
use tokio::time::{Instant, sleep};
use xtask::build::Peer;
use xtask::ports::free_address;

use super::deadlines::Deadlines;
use super::stage::Stage;
use crate::bank::Bank;
use crate::program::Running;
use crate::wait::beside;
use crate::wire::txn::Txn;

const SAMPLE_CONFIG: &str = include_str!("../../../../../../docs/deploy/locktide.toml");

/// With the sample's day, no round would have anything to collect.
const RETENTION: &str = "10m";

const MAX_MEMORY_MIB: f64 = 50.0;

/// How long a live transaction stays open: far past the TTL of its secondary's lock.
const LIFETIME: Duration = Duration::from_secs(150);
const HEARTBEAT_TTL: Duration = Duration::from_secs(20);
const HEARTBEAT: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
pub struct Options {
    pub duration: Duration,
    /// A debug build's memory says nothing of the product's.
    pub judges_memory: bool,
}

pub async fn run(stage: &Stage<'_>, options: Options) -> Result<String> {
    let mut banks = stage.open_banks(Peer::Go).await?;
    let log = tempfile::Builder::new().prefix("locktide-unattended-").suffix(".log").tempfile()?;
    let log = log.into_temp_path().keep()?;
    println!("The sample config runs with a retention of {RETENTION}. Its log: {}", log.display());
    let mut command = stage.locktide.bare_command();
    command.arg("run").arg("--config").arg(write_config(stage)?);
    let mut daemon = Running::start(&mut command, log.clone())?;

    let end = Instant::now() + options.duration;
    // Just past a bank's entries, so in a region where its orphans lie too.
    let live_keys = |name| [0, 1].map(|n| format!("{}~{name}", banks[n].name));
    let (prewritten, locked) = (live_keys("prewritten"), live_keys("locked"));
    let work = async {
        tokio::try_join!(
            try_join_all(banks.iter_mut().map(|bank| kill_clients(stage, bank, end))),
            live_transactions(stage, prewritten, Locks::Prewritten, end),
            live_transactions(stage, locked, Locks::Pessimistic, end),
        )
    };
    let (tallies, prewritten, locked) = beside(daemon.watch(), work).await?;
    let memory = peak_memory_mib(daemon.pid())?;
    daemon.signal(Signal::SIGTERM)?;
    daemon.finish().await?;

    let (mut kills, mut deadlines) = (0, Deadlines::default());
    for (of_bank, seen) in tallies {
        kills += of_bank;
        deadlines.add(seen);
    }
    // The audit's own client settles what was not due yet.
    try_join_all(banks.iter().map(Bank::audit)).await?;
    let rounds = stage.rounds().await?.into_iter().filter(|round| !round.stopped);
    let outcomes = Vec::from_iter(rounds.map(|round| round.outcome));
    let summary = format!(
        "{} transfers survived {kills} kills; {deadlines}; {} live transactions committed; rounds: \
         {outcomes:?}; {memory:.1} MiB at the peak{}; {}",
        banks.iter().map(Bank::acknowledged).sum::<usize>(),
        prewritten + locked,
        if options.judges_memory { "" } else { ", NOT JUDGED without --locktide" },
        describe(&log)?,
    );
    deadlines.check().context(summary.clone())?;
    ensure!(deadlines.has_seen_writes(), "no kill left an orphan: {summary}");
    let has_collected = outcomes.iter().any(|outcome| outcome == "advanced");
    let has_failed = outcomes.iter().any(|outcome| outcome == "failed");
    ensure!(has_collected && !has_failed, "GC did not go well: {summary}");
    ensure!(memory < MAX_MEMORY_MIB || !options.judges_memory, "too much memory: {summary}");
    Ok(summary)
}

fn write_config(stage: &Stage<'_>) -> Result<PathBuf> {
    let mut config: toml::Table = SAMPLE_CONFIG.parse()?;
    for (key, value) in [
        ("pd", stage.wire.pd_addresses().to_vec().into()),
        ("status-addr", free_address()?.into()),
        ("retention", RETENTION.into()),
    ] {
        *config.get_mut(key).with_context(|| format!("the sample config has no {key}"))? = value;
    }
    let file = stage.cluster.folder().join("locktide.toml");
    fs::write(&file, config.to_string())?;
    Ok(file)
}

/// The next client starts only when the last one's locks are gone, so each verdict is the daemon's.
async fn kill_clients(
    stage: &Stage<'_>,
    bank: &mut Bank,
    end: Instant,
) -> Result<(usize, Deadlines)> {
    let range = KeyRange::prefix(format!("{}/", bank.name));
    let (mut kills, mut deadlines) = (0, Deadlines::default());
    while Instant::now() < end {
        bank.transfer_and_crash(fastrand::usize(5..15)).await?;
        kills += 1;
        if deadlines.watch(stage, &range, end).await? {
            bank.audit().await?;
        }
        // Or every kill would fall at the same phase of the daemon's tick.
        sleep(Duration::from_millis(fastrand::u64(..20_000))).await;
    }
    Ok((kills, deadlines))
}

#[derive(Clone, Copy)]
enum Locks {
    Prewritten,
    Pessimistic,
}

/// Keeps one transaction after another open, and returns how many have committed.
async fn live_transactions(
    stage: &Stage<'_>,
    keys: [String; 2],
    locks: Locks,
    end: Instant,
) -> Result<usize> {
    let mut committed = 0;
    // The first is shorter, so that no later one begins together with a round.
    let mut lifetime = LIFETIME / 2;
    while Instant::now() < end {
        let mut txn = Txn::begin(stage.wire, keys.clone()).await?;
        match locks {
            Locks::Prewritten => txn.prewrite(HEARTBEAT_TTL).await?,
            Locks::Pessimistic => txn.lock(HEARTBEAT_TTL).await?,
        }
        let commit_at = end.min(Instant::now() + std::mem::replace(&mut lifetime, LIFETIME));
        while Instant::now() < commit_at {
            sleep(HEARTBEAT).await;
            txn.heartbeat(HEARTBEAT_TTL).await?;
        }
        // TiKV would let a prewrite make up for a pessimistic lock that is lost.
        for key in &txn.keys {
            let held = stage.wire.locks(&KeyRange::prefix(key.clone())).await?;
            ensure!(!held.is_empty(), "live transaction {} lost its lock on {key}", txn.start_ts);
        }
        if let Locks::Pessimistic = locks {
            txn.prewrite(HEARTBEAT_TTL).await?;
        }
        txn.check_ended(Some(txn.commit().await?)).await?;
        committed += 1;
    }
    Ok(committed)
}

fn peak_memory_mib(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).context("it needs Linux")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("the kernel tells no peak memory")?.trim().parse::<f64>()? / 1024.0)
}

fn describe(log: &Path) -> Result<String> {
    let text = fs::read_to_string(log)?;
    let is_alarming = |line: &&str| line.contains("WARN") || line.contains("ERROR");
    let (lines, alarming) = (text.lines().count(), text.lines().filter(is_alarming).count());
    Ok(format!("{lines} lines, {alarming} of them warnings or errors, in {}", log.display()))
}
