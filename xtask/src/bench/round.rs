//! One GC round of `locktide gc` on a fresh `locktide mock`, and a check of what it leaves.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::process::{Background, Run, without_locktide_env};

/// With latency many requests are in flight at once, which is what takes memory, and what could
/// have two regions ask about one transaction.
const MOCK: &str = "mock --listen 127.0.0.1:0 --read-latency 1ms --write-latency 5ms";
const GC: &str = "gc --retention 1h --reader-wait 0s --store-concurrency 64";
/// Planting a million locks is the slowest thing that the mock is asked.
const PATIENCE: Duration = Duration::from_secs(120);
/// The unit of `ru_maxrss`.
const RSS_PER_MIB: u64 = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };

/// A cluster, and the crashed transactions in it.
#[derive(Clone, Copy)]
pub struct Workload {
    pub regions: u64,
    /// A shape of the mock's `plant`.
    pub shape: &'static str,
    pub transactions: u64,
    pub locks_each: u64,
}

/// What a round cost.
pub struct Round {
    pub requests: BTreeMap<String, u64>,
    pub usage: Usage,
}

#[derive(Deserialize, Serialize)]
pub struct Usage {
    pub peak_mib: u64,
    pub cpu_seconds: f64,
}

impl Round {
    /// Fails unless the round scans every region and ends every transaction rightly.
    pub fn run(locktide: &Path, workload: Workload) -> Result<Self> {
        let Workload { regions, shape, transactions, locks_each } = workload;
        let mut command = without_locktide_env(locktide);
        command.args(MOCK.split(' ')).arg(format!("--regions={regions}"));
        let mut mock = Background::spawn(&mut command)?;
        let greeting = mock.line(PATIENCE)?;
        let pd = greeting.split(' ').find(|word| word.starts_with("127.0.0.1:"));
        let pd = pd.with_context(|| format!("no PD address in {greeting:?}"))?;
        if transactions > 0 {
            ask(&mut mock, &format!("plant {shape} {transactions} {locks_each}"))?;
        }
        ask(&mut mock, "advance 2h")?;

        let mut gc = without_locktide_env(&env::current_exe()?);
        gc.arg("usage").arg(locktide).args(GC.split(' ')).args(["--pd", pd]);
        let usage = serde_json::from_str(&gc.read()?)?;

        let mut counters = ask(&mut mock, "counters")?;
        check(workload, &counters, &ask(&mut mock, "audit")?, &ask(&mut mock, "safe-points")?)?;
        Ok(Self { requests: serde_json::from_value(counters["requests"].take())?, usage })
    }

    pub fn count(&self, rpc: &str) -> u64 {
        self.requests.get(rpc).copied().unwrap_or(0)
    }
}

/// Runs `command`, and prints what it used.
///
/// The kernel reports the peak memory of a process's children as one maximum, so each measured
/// program needs a parent of its own.
pub fn print_usage(command: &[OsString]) -> Result<()> {
    let (program, arguments) = command.split_first().context("name a program")?;
    Command::new(program).args(arguments).read()?;
    let used = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let usage = Usage {
        peak_mib: u64::try_from(used.max_rss())?.div_ceil(RSS_PER_MIB),
        cpu_seconds: (used.user_time() + used.system_time()).num_microseconds() as f64 / 1e6,
    };
    println!("{}", serde_json::to_string(&usage)?);
    Ok(())
}

fn ask(mock: &mut Background, command: &str) -> Result<Value> {
    mock.send(command)?;
    let reply: Value = serde_json::from_str(&mock.line(PATIENCE)?)?;
    if let Some(error) = reply.get("error") {
        bail!("the mock refused `{command}`: {error}");
    }
    Ok(reply)
}

fn check(workload: Workload, counters: &Value, audit: &Value, safe_points: &Value) -> Result<()> {
    let Workload { regions, transactions, .. } = workload;
    let (crashes, scanned) = (&counters["crashes"], &counters["regions_scanned"]);
    ensure!(crashes.as_array().is_some_and(Vec::is_empty), "TiKV would have crashed: {crashes}");
    // Regions and not requests, so that scanning one twice does not make up for another.
    ensure!(*scanned == regions, "{scanned} of {regions} regions were scanned");
    ensure!(audit["right"] == transactions, "not every transaction ended rightly: {audit}");
    let has_moved = safe_points["gc_safe_point"].as_str().is_some_and(|ts| ts != "0");
    ensure!(has_moved, "the GC safe point did not move");
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_one_fault_fails_a_round() {
        let workload = Workload { regions: 3, shape: "mixed", transactions: 2, locks_each: 1 };
        let sound = json!({"crashes": [], "regions_scanned": 3, "right": 2, "gc_safe_point": "7"});
        check(workload, &sound, &sound, &sound).unwrap();

        let faults =
            json!({"crashes": ["why"], "regions_scanned": 2, "right": 1, "gc_safe_point": "0"});
        for (field, fault) in faults.as_object().unwrap() {
            for value in [fault.clone(), Value::Null] {
                let mut state = sound.clone();
                state[field] = value;
                assert!(check(workload, &state, &state, &state).is_err(), "{state}");
            }
        }
    }
}
