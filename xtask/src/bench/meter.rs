//! What one program uses.
//!
//! The kernel reports the peak memory of a process's children as one maximum, so each measured
//! program gets a parent of its own: this task, started again under a hidden name.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::Result;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};

use crate::process::{Run, start, without_locktide_env};

/// The unit of `ru_maxrss`.
const RSS_PER_MIB: f64 = if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 };

/// Options of the hidden `cargo xtask meter`.
#[derive(Debug, clap::Args)]
pub struct Args {
    limit_seconds: u64,
    program: OsString,
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

#[derive(Deserialize, Serialize)]
pub struct Metered {
    pub exit: Exit,
    pub seconds: f64,
    pub cpu_seconds: Option<f64>,
    pub peak_mib: Option<f64>,
}

#[derive(Debug, Deserialize, Serialize)]
pub enum Exit {
    Succeeded,
    /// With the first line of its stderr.
    Failed(String),
    Stopped,
}

/// Runs `command` to its end, or until `limit`.
pub fn measure(command: &Command, limit: Duration) -> Result<Metered> {
    let mut meter = without_locktide_env(&env::current_exe()?);
    meter.arg("meter").arg(limit.as_secs().to_string()).arg(command.get_program());
    Ok(serde_json::from_str(&meter.arg("--").args(command.get_args()).read()?)?)
}

pub fn run(args: &Args) -> Result<()> {
    let log = tempfile::NamedTempFile::new()?;
    let mut command = Command::new(&args.program);
    command.args(&args.arguments).stdout(Stdio::null()).stderr(log.reopen()?);
    let started = Instant::now();
    let (mut child, listed) = start(&mut command, Signal::SIGKILL)?;
    let pid = listed.0;
    let limit = Duration::from_secs(args.limit_seconds);
    thread::spawn(move || {
        thread::sleep(limit);
        kill(pid, Signal::SIGKILL)
    });
    let status = child.wait()?;
    let took = started.elapsed();
    drop(listed);

    let exit = if status.success() {
        Exit::Succeeded
    } else if took >= limit {
        Exit::Stopped
    } else {
        let said = String::from_utf8_lossy(&fs::read(log.path())?).into_owned();
        Exit::Failed(format!("{status}: {}", said.trim().lines().next().unwrap_or_default()))
    };
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let metered = Metered {
        exit,
        seconds: took.as_secs_f64(),
        cpu_seconds: Some(
            (usage.user_time() + usage.system_time()).num_milliseconds() as f64 / 1e3,
        ),
        peak_mib: Some(usage.max_rss() as f64 / RSS_PER_MIB),
    };
    println!("{}", serde_json::to_string(&metered)?);
    Ok(())
}
