//! A `locktide mock` in a process of its own, and what a command uses against it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::process::{Background, Run, without_locktide_env};

/// With latency many requests are in flight at once, which is what takes memory, and what could
/// have two regions ask about one transaction.
const MOCK: &str = "mock --listen 127.0.0.1:0 --read-latency 1ms --write-latency 5ms";
/// Planting a million locks is the slowest thing that the mock is asked.
const PATIENCE: Duration = Duration::from_secs(120);
/// The unit of `ru_maxrss`.
const RSS_PER_MIB: u64 = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };

pub struct Mock<'a> {
    locktide: &'a Path,
    process: Background,
    pd: String,
}

#[derive(Deserialize, Serialize)]
pub struct Usage {
    pub peak_mib: u64,
    pub cpu_seconds: f64,
    pub stdout: String,
}

impl<'a> Mock<'a> {
    pub fn start(locktide: &'a Path, regions: u64) -> Result<Self> {
        let mut command = without_locktide_env(locktide);
        command.args(MOCK.split(' ')).arg(format!("--regions={regions}"));
        let mut process = Background::spawn(&mut command)?;
        let greeting = process.line(PATIENCE)?;
        let pd = greeting.split(' ').find(|word| word.starts_with("127.0.0.1:"));
        let pd = pd.with_context(|| format!("no PD address in {greeting:?}"))?.to_owned();
        Ok(Self { locktide, process, pd })
    }

    pub fn ask(&mut self, command: &str) -> Result<Value> {
        self.process.send(command)?;
        let reply: Value = serde_json::from_str(&self.process.line(PATIENCE)?)?;
        if let Some(error) = reply.get("error") {
            bail!("the mock refused `{command}`: {error}");
        }
        Ok(reply)
    }

    pub fn requests(&mut self) -> Result<BTreeMap<String, u64>> {
        Ok(serde_json::from_value(self.ask("counters")?["requests"].take())?)
    }

    /// Runs locktide with the arguments in `line`.
    pub fn measure(&self, line: &str) -> Result<Usage> {
        let mut command = without_locktide_env(&env::current_exe()?);
        command.arg("usage").arg(self.locktide).args(line.split(' ')).args(["--pd", &self.pd]);
        Ok(serde_json::from_str(&command.read()?)?)
    }
}

/// Runs `command`, and prints what it used.
///
/// The kernel reports the peak memory of a process's children as one maximum, so each measured
/// program needs a parent of its own.
pub fn print_usage(command: &[OsString]) -> Result<()> {
    let (program, arguments) = command.split_first().context("name a program")?;
    let stdout = Command::new(program).args(arguments).read()?;
    let used = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let usage = Usage {
        peak_mib: u64::try_from(used.max_rss())?.div_ceil(RSS_PER_MIB),
        cpu_seconds: (used.user_time() + used.system_time()).num_microseconds() as f64 / 1e6,
        stdout,
    };
    println!("{}", serde_json::to_string(&usage)?);
    Ok(())
}
