//! The advancer's memory and CPU time, in a process of its own that reaches mockstore over TCP.
//!
//! The subject reads PD's address from its input. It answers each further line with its peak
//! memory, its CPU time and its count of ticks, and exits when the input ends.

use std::io::{BufRead, BufReader, Write, stdin};
use std::net::Ipv4Addr;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use advancer::{Advancer, Backend, Config};
use anyhow::{Context, Result};
use lockresolver::Resolver;
use locktide_client::Client;
use mockstore::{BackupFault, Cluster};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use crate::hour::TASK;

const TICK: Duration = Duration::from_millis(20);
const IDLE_FOR: Duration = Duration::from_secs(4);
/// TiDB's row keys have 19 bytes, and its index keys more.
const KEY_BYTES: usize = 32;
const PATIENCE: Duration = Duration::from_secs(120);
/// The unit in which the system reports peak memory.
const RSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

pub struct Cost {
    pub peak_mib: u64,
    pub tick: Duration,
}

#[derive(Deserialize, Serialize)]
struct Usage {
    peak_bytes: u64,
    cpu: Duration,
    ticks: u32,
}

/// Measures an advancer on a cluster of each size.
pub fn measure([small, large]: [usize; 2]) -> Result<[Cost; 2]> {
    // A child inherits its parent's peak memory, so both start while this process is small.
    let (first, second) = (Subject::start()?, Subject::start()?);
    Ok([exercise(first, small)?, exercise(second, large)?])
}

/// Takes the subject through two flushes, a quiet spell and a poll of every region.
#[tokio::main(flavor = "current_thread")]
async fn exercise(mut subject: Subject, regions: usize) -> Result<Cost> {
    let splits = (1..regions).map(|index| format!("k{index:0width$}", width = KEY_BYTES - 1));
    let builder = Cluster::builder().splits(splits).flush_interval(PATIENCE * 10);
    let cluster = builder.serve((Ipv4Addr::LOCALHOST, 0).into()).await?;
    cluster.set_min_ts_interval(PATIENCE * 10);
    cluster.etcd().start_backup(TASK, cluster.now(), [("a", "z")]);
    subject.send(&cluster.pd_addresses().join(","))?;
    let is_subscribed = |store| cluster.subscribers(store) > 0;
    until("subscriptions", || cluster.stores().into_iter().all(is_subscribed)).await?;

    for _ in 0..2 {
        flush_and_wait(&cluster).await?;
    }

    // The flushes that confirm these are no part of a quiet spell.
    sleep(PATIENCE / 5).await;
    let before = subject.usage()?;
    sleep(IDLE_FOR).await;
    let after = subject.usage()?;
    let tick = (after.cpu - before.cpu).checked_div(after.ticks - before.ticks);

    // With every range stale and no events, the checkpoint moves only once all have been polled.
    for store in cluster.stores() {
        cluster.break_backup(store, BackupFault::DropsEvents);
    }
    cluster.advance_clock(Config::default().try_advance_threshold);
    flush_and_wait(&cluster).await.context("not every region was polled")?;
    let peak_mib = subject.usage()?.peak_bytes.div_ceil(1 << 20);
    Ok(Cost { peak_mib, tick: tick.context("the advancer did not tick")? })
}

/// The advancer leaves a table that follows its own request closely for the store's next flush to
/// confirm, so one flush may not be enough.
async fn flush_and_wait(cluster: &Cluster) -> Result<()> {
    let before = Some(cluster.now());
    let stored = || cluster.etcd().backup_tasks().pop().and_then(|task| task.checkpoint);
    let flush_periodically = async {
        loop {
            cluster.flush_all();
            sleep(PATIENCE / 6).await;
        }
    };
    tokio::select! {
        moved = until("a new checkpoint", || stored() > before) => moved,
        never = flush_periodically => never,
    }
}

async fn until(what: &str, is_done: impl Fn() -> bool) -> Result<()> {
    let waiting = async {
        while !is_done() {
            sleep(TICK).await;
        }
    };
    timeout(PATIENCE, waiting).await.with_context(|| format!("waited in vain for {what}"))
}

struct Subject(Child);

impl Subject {
    fn start() -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        Ok(Self(command.arg("--subject").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?))
    }

    fn send(&mut self, line: &str) -> Result<()> {
        Ok(writeln!(self.0.stdin.as_ref().context("the subject has no input")?, "{line}")?)
    }

    fn usage(&mut self) -> Result<Usage> {
        self.send("")?;
        let output = self.0.stdout.as_mut().context("the subject has no output")?;
        let line = BufReader::new(output).lines().next().context("the subject has exited")??;
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

pub fn subject() -> Result<()> {
    let mut lines = stdin().lines();
    let Some(pd) = lines.next().transpose()? else { return Ok(()) };
    let ticks = Arc::new(AtomicU32::new(0));
    let counter = ticks.clone();
    let runtime = tokio::runtime::Runtime::new()?;
    let client = runtime.block_on(Client::connect(locktide_client::Config::new([pd])))?;
    let mut config = Config::default();
    config.tick_interval = TICK;
    let mut advancer = Advancer::new(Backend::new(client.clone(), Resolver::new(client)), config)?;
    runtime.spawn(async move {
        let count = |_: &_| _ = counter.fetch_add(1, Ordering::Relaxed);
        advancer.run(std::future::pending(), count).await;
    });
    for _ in lines.map_while(Result::ok) {
        let used = getrusage(UsageWho::RUSAGE_SELF)?;
        let micros = (used.user_time() + used.system_time()).num_microseconds();
        let usage = Usage {
            peak_bytes: u64::try_from(used.max_rss())? * RSS_UNIT,
            cpu: Duration::from_micros(micros.try_into()?),
            ticks: ticks.load(Ordering::Relaxed),
        };
        println!("{}", serde_json::to_string(&usage)?);
    }
    Ok(())
}
