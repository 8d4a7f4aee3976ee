//! The commands that steer a running mock: one on each line of stdin, one line of JSON in reply.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use mockstore::{Cluster, Node};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::time::TimeValLike;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::workload::{Shape, Workload, overwrite};
use crate::output::Output;
use crate::parse;

/// A task's range needs an end, and no key that a client writes lies beyond this one.
const LAST_KEY: &[u8] = &[0xff; 32];

#[derive(Debug, Parser)]
#[command(multicall = true, disable_help_subcommand = true, disable_help_flag = true)]
enum Command {
    /// List these commands
    Help,
    /// Issue a timestamp
    Now,
    /// Make PD's clock jump ahead
    Advance {
        #[arg(value_name = "DURATION", value_parser = parse::duration)]
        by: Duration,
    },
    /// Start a region at a key, led by the next store in turn
    Split { key: String },
    /// Stop a store
    StopStore { id: u64 },
    /// Bring a stopped store back
    ResumeStore { id: u64 },
    /// Count the locks, and show when the oldest one's transaction started
    Locks,
    /// Spread crashed transactions over the regions; SHAPE is mixed, committed or pessimistic
    Plant { shape: Shape, transactions: u32, locks_each: u32 },
    /// Prewrite one key, in a transaction that lives for this long
    Prewrite {
        key: String,
        #[arg(value_name = "TTL", value_parser = parse::duration)]
        ttl: Duration,
    },
    /// Spread keys over the regions and write each several times, which leaves garbage
    Overwrite { keys: u32, times: u32 },
    /// Write the stores' memtables to files
    FlushMemtables,
    /// Count the planted transactions that ended right, are still locked, or ended wrong
    Audit,
    /// Show the txn and GC safe points
    SafePoints,
    /// Count the requests by kind, and list those that would have crashed TiKV
    Counters,
    /// Set the counters back to zero
    ResetCounters,
    /// Show the CPU time that the mock has used
    CpuTime,
    /// Start a log backup of every key
    StartTask { name: String },
    /// Show the stored checkpoint of a log backup
    Checkpoint { name: String },
}

/// A reply, which is JSON in either form of output.
#[derive(Serialize)]
struct Reply(Value);

/// Answers commands until stdin ends.
pub async fn obey_stdin(cluster: &Cluster, output: Output) -> anyhow::Result<()> {
    let (mut lines, mut workload) = (read_lines(), Workload::default());
    while let Some(line) = lines.recv().await {
        if !line.trim().is_empty() {
            let reply =
                parse_command(&line).and_then(|command| command.run(cluster, &mut workload));
            output
                .print(&Reply(reply.unwrap_or_else(|error| json!({"error": error.to_string()}))))?;
        }
    }
    Ok(())
}

fn read_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        // Reading a terminal from the background would suspend the whole process. With this
        // signal blocked the read fails instead, and the cluster serves on without commands.
        let _ = SigSet::from(Signal::SIGTTIN).thread_block();
        let mut read = std::io::stdin().lock().split(b'\n').map_while(Result::ok);
        read.try_for_each(|line| sender.blocking_send(String::from_utf8_lossy(&line).into_owned()))
    });
    lines
}

fn parse_command(line: &str) -> anyhow::Result<Command> {
    Command::try_parse_from(line.split_whitespace()).map_err(|error| {
        if error.kind() == ErrorKind::InvalidSubcommand {
            return anyhow::anyhow!("unknown command {:?}; `help` lists them", line.trim());
        }
        let text = error.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        anyhow::anyhow!("{}", Vec::from_iter(cause.split_whitespace()).join(" "))
    })
}

impl Command {
    fn run(self, cluster: &Cluster, workload: &mut Workload) -> anyhow::Result<Value> {
        let store = |id| {
            ensure!(cluster.stores().contains(&id), "there is no store {id}");
            Ok(Node::Store(id))
        };
        let task = |name| cluster.etcd().backup_tasks().into_iter().find(|task| task.name == name);
        Ok(match self {
            Self::Help => help(),
            Self::Now => json!({"now": cluster.now()}),
            Self::Advance { by } => {
                cluster.advance_clock(by);
                Self::Now.run(cluster, workload)?
            }
            Self::Split { key } => {
                if cluster.split(&key) {
                    let stores = cluster.stores();
                    cluster.move_leader(&key, stores[(cluster.region_count() - 1) % stores.len()]);
                }
                json!({"regions": cluster.region_count()})
            }
            Self::StopStore { id } => {
                cluster.stop(store(id)?);
                json!({"stopped": id})
            }
            Self::ResumeStore { id } => {
                cluster.resume(store(id)?);
                json!({"resumed": id})
            }
            Self::Locks => {
                let locks = cluster.locks();
                let oldest = locks.iter().map(|lock| lock.start_ts).min();
                json!({"locks": locks.len(), "oldest_start_ts": oldest})
            }
            Self::Plant { shape, transactions, locks_each } => {
                workload.plant(cluster, shape, transactions, locks_each)?;
                Self::Locks.run(cluster, workload)?
            }
            Self::Prewrite { key, ttl } => {
                let mut txn = cluster.begin([key]).ttl(ttl);
                txn.prewrite_all()?;
                json!({"start_ts": txn.start_ts()})
            }
            Self::Overwrite { keys, times } => {
                json!({"versions": overwrite(cluster, keys, times)?})
            }
            Self::FlushMemtables => {
                cluster.flush_memtables();
                json!({"flushed": cluster.stores()})
            }
            Self::Audit => json!(workload.audit()),
            Self::SafePoints => json!({
                "txn_safe_point": cluster.txn_safe_point(),
                "gc_safe_point": cluster.gc_safe_point(),
            }),
            Self::Counters => {
                let counts = cluster.counts().into_iter().map(|(rpc, n)| (rpc.to_string(), n));
                json!({
                    "requests": BTreeMap::from_iter(counts),
                    "regions_scanned": cluster.regions_scanned(),
                    "crashes": cluster.crashes(),
                })
            }
            Self::ResetCounters => {
                cluster.reset_counts();
                Self::Counters.run(cluster, workload)?
            }
            Self::CpuTime => {
                let usage = getrusage(UsageWho::RUSAGE_SELF)?;
                let used = usage.user_time() + usage.system_time();
                json!({"cpu_seconds": used.num_microseconds() as f64 / 1e6})
            }
            Self::StartTask { name } => {
                ensure!(!name.contains('/'), "a task's name cannot hold a slash");
                ensure!(task(name.clone()).is_none(), "task {name:?} is already running");
                json!({"start_ts": cluster.br_log_start(&name, [(&[][..], LAST_KEY)])})
            }
            Self::Checkpoint { name } => {
                let task =
                    task(name.clone()).with_context(|| format!("there is no task {name:?}"))?;
                json!({"checkpoint": task.checkpoint})
            }
        })
    }
}

fn help() -> Value {
    let describe = |command: &clap::Command| {
        let arguments = command.get_positionals().flat_map(|arg| arg.get_value_names());
        let words = arguments.flatten().map(|name| name.as_str());
        let usage = Vec::from_iter([command.get_name()].into_iter().chain(words)).join(" ");
        (usage, Value::from(command.get_about().map(ToString::to_string)))
    };
    Value::Object(Command::command().get_subcommands().map(describe).collect())
}

impl std::fmt::Display for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}", self.0)
    }
}
