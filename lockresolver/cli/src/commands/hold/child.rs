//! The program that runs under a hold. Its exit statuses are those that a shell would give.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use anyhow::Context;
use locktide_ops::client::HoldGuard;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Command;
use tokio::signal::unix::{self, SignalKind};
use tokio::time::{sleep, timeout};

use super::descendants::Descendants;

const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED_BY_SIGNAL: i32 = 128;

/// How long a program gets to act on SIGTERM before it is killed.
const GRACE: Duration = Duration::from_secs(10);

/// Nothing announces the end of a process that is not our child.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Child {
    program: tokio::process::Child,
    descendants: Descendants,
}

/// Catches SIGHUP, which would end this process and leave the program without its hold.
pub struct Hangup(Option<unix::Signal>);

impl Child {
    /// Starts `command` on our stdin, stdout and stderr. A failure comes with its exit status.
    pub fn spawn(command: &[OsString], hold: &HoldGuard) -> Result<Self, (u8, anyhow::Error)> {
        let (program, arguments) = command.split_first().expect("the parser requires a command");
        let mut command = Command::new(program);
        command.args(arguments).kill_on_drop(true);
        command.env("LOCKTIDE_HOLD_ID", hold.id()).env("LOCKTIDE_HOLD_TS", hold.at().to_string());
        let descendants = Descendants::track();
        command.spawn().map(|program| Self { program, descendants }).map_err(|error| {
            let is_missing = error.kind() == io::ErrorKind::NotFound;
            let error = anyhow::Error::new(error).context(format!("cannot run {program:?}"));
            (if is_missing { NOT_FOUND } else { NOT_EXECUTABLE }, error)
        })
    }

    /// Waits for the exit status. It is safe to use in `select!`.
    pub async fn wait(&mut self) -> anyhow::Result<u8> {
        let status = self.program.wait().await.context("cannot wait for the command")?;
        let code = status.code().or(status.signal().map(|signal| KILLED_BY_SIGNAL + signal));
        Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX))
    }

    /// Passes on a signal that this process got.
    pub fn forward(&self, signal: Signal) {
        // A terminal sends Ctrl-C to the program too, and many take a second one as "abort".
        let is_from_terminal = signal == Signal::SIGINT && io::stdin().is_terminal();
        if !is_from_terminal {
            self.send(signal);
        }
    }

    /// Ends the program and all that it started, by force if need be, and returns its exit status.
    pub async fn stop(mut self) -> anyhow::Result<u8> {
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            self.send(signal);
            if let Ok(status) = timeout(GRACE, self.wait_for_all()).await {
                return status;
            }
        }
        anyhow::bail!("cannot stop the command, or a process that it started")
    }

    async fn wait_for_all(&mut self) -> anyhow::Result<u8> {
        let status = self.wait().await?;
        while !self.descendants.running().is_empty() {
            sleep(POLL_INTERVAL).await;
        }
        Ok(status)
    }

    /// A shell passes no signal on, so the processes below the program get it too.
    fn send(&self, signal: Signal) {
        // There is no id once the program has been waited for, so a reused one is never hit.
        let program = self.program.id().map(|id| Pid::from_raw(id.cast_signed()));
        let below = self.descendants.running().into_iter().filter(|&id| Some(id) != program);
        for id in program.into_iter().chain(below) {
            if let Err(error) = kill(id, signal)
                && error != Errno::ESRCH
            {
                tracing::warn!("cannot send {signal} to process {id}: {error}");
            }
        }
    }
}

impl Hangup {
    /// Starts catching the signal, unless `nohup` may have had it ignored: the program would not
    /// inherit that from a process that catches it.
    pub fn listen() -> anyhow::Result<Self> {
        // SIGHUP is signal 1, and so the lowest bit.
        #[cfg(target_os = "linux")]
        let is_fatal = procfs::process::Process::myself()
            .and_then(|process| process.status())
            .is_ok_and(|status| status.sigign & 1 == 0);
        #[cfg(not(target_os = "linux"))]
        let is_fatal = false;
        let caught = is_fatal.then(|| unix::signal(SignalKind::hangup())).transpose();
        caught.map(Self).context("cannot catch SIGHUP")
    }

    /// Waits for the next signal.
    pub async fn received(&mut self) -> Signal {
        match &mut self.0 {
            Some(hangups) => _ = hangups.recv().await,
            None => std::future::pending().await,
        }
        Signal::SIGHUP
    }
}
