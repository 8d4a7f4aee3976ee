//! Child processes, which die with the value that owns them.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use crate::wait::PATIENCE;

/// A program, with the arguments that point it at one cluster.
#[derive(Clone, Default)]
pub struct Program {
    path: PathBuf,
    before: Vec<OsString>,
    after: Vec<OsString>,
    variable: Option<(&'static str, String)>,
    folder: Option<PathBuf>,
    extra_patience: Duration,
}

impl Program {
    /// `connection` holds `--pd`, and the flags for TLS if there are any.
    pub fn locktide(path: &Path, connection: Vec<OsString>) -> Self {
        Self { path: path.into(), after: connection, ..Self::default() }
    }

    /// A driver of an outside client, or the floor. They take PD's address first.
    pub fn peer(path: &Path, pd: &str) -> Self {
        Self { path: path.into(), before: vec![pd.into()], ..Self::default() }
    }

    /// It runs in `folder`, opens no port, and knows the volume at `url` as `jfs://volume`.
    pub fn juicefs(path: &Path, folder: &Path, url: &str) -> Self {
        Self {
            path: path.into(),
            before: vec!["--no-agent".into()],
            variable: Some(("volume", url.to_owned())),
            folder: Some(folder.into()),
            ..Self::default()
        }
    }

    /// For `reclaim`, which rests after each call and takes one store at a time.
    pub fn patiently(&self) -> Self {
        Self { extra_patience: 9 * PATIENCE, ..self.clone() }
    }

    /// `line` holds the arguments, separated by spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.bare_command();
        command.args(&self.before).args(line.split(' ')).args(&self.after);
        command
    }

    /// With no arguments at all.
    pub fn bare_command(&self) -> Command {
        let mut command = Command::new(&self.path);
        // With no environment, no `LOCKTIDE_*` variable can change what the command does.
        command.env_clear().envs(self.variable.clone()).stdin(Stdio::null()).kill_on_drop(true);
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }

    /// Runs a command to its end, whatever its exit status.
    pub async fn output(&self, line: &str) -> Result<Output> {
        let patience = PATIENCE + self.extra_patience;
        let output = timeout(patience, self.command(line).output()).await;
        let output = output.with_context(|| format!("`{line}` ran for over {patience:?}"))?;
        output.with_context(|| format!("cannot start {}", self.path.display()))
    }

    /// Runs a command that must succeed, and returns its stdout.
    pub async fn read(&self, line: &str) -> Result<String> {
        let Output { status, stdout, stderr } = self.output(line).await?;
        let [stdout, stderr] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let name = self.path.file_name().unwrap_or_default().display();
        ensure!(status.success(), "`{name} {line}` failed ({status})\n{stdout}{stderr}");
        Ok(stdout.into_owned())
    }
}

/// A process that runs beside the test, and writes to a log file.
pub struct Running {
    child: Child,
    pid: u32,
    log: PathBuf,
}

impl Running {
    pub fn start(command: &mut Command, log: PathBuf) -> Result<Self> {
        let file = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).kill_on_drop(true);
        let program = PathBuf::from(command.as_std().get_program());
        let child =
            command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        Ok(Self { pid: child.id().context("a new process has no id")?, child, log })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Fails, with what the log says of it, if the process has ended.
    pub fn check_alive(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => Err(self.failure(status)),
            None => Ok(()),
        }
    }

    /// Ends with an error as soon as the process does.
    pub async fn watch(&mut self) -> Result<Infallible> {
        loop {
            self.check_alive()?;
            sleep(Duration::from_secs(1)).await;
        }
    }

    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        // Once it has been waited for, its id may be another process's.
        self.check_alive()?;
        Ok(kill(Pid::from_raw(self.pid.cast_signed()), signal)?)
    }

    /// Waits for the process to end, which must be with success.
    pub async fn finish(mut self) -> Result<()> {
        let status = timeout(PATIENCE, self.child.wait()).await;
        let status = status.with_context(|| format!("{} did not end", self.log.display()))??;
        if status.success() { Ok(()) } else { Err(self.failure(status)) }
    }

    /// Kills the process with no chance to clean up. Fails if it had already ended.
    pub async fn kill(mut self) -> Result<()> {
        self.check_alive()?;
        Ok(self.child.kill().await?)
    }

    fn failure(&self, status: ExitStatus) -> anyhow::Error {
        let log = fs::read(&self.log).unwrap_or_default();
        let name = self.log.file_stem().unwrap_or_default().display();
        anyhow::anyhow!("{name} exited ({status}): {}", last_words(&String::from_utf8_lossy(&log)))
    }
}

/// The line of a log that best explains its end, without the backtrace that TiKV puts on it.
fn last_words(log: &str) -> String {
    let is_panic = |line: &&str| line.contains("[FATAL]") || line.starts_with("panic:");
    let line = log.lines().rfind(is_panic).or_else(|| log.lines().next_back()).unwrap_or_default();
    line.split(" [backtrace=").next().unwrap_or(line).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wait::until;

    #[tokio::test]
    async fn a_server_that_exits_is_reported_with_its_panic() {
        let folder = tempfile::tempdir().unwrap();
        let script = "echo '[FATAL] [\"oops\"] [backtrace=long]'; echo goodbye; exit 1";
        let log = folder.path().join("tikv-1.log");
        let mut server = Running::start(Command::new("sh").args(["-c", script]), log).unwrap();

        let death = until("nothing", PATIENCE, async || server.check_alive().map(|()| false)).await;

        let said = death.unwrap_err().root_cause().to_string();
        assert_eq!(said, "tikv-1 exited (exit status: 1): [FATAL] [\"oops\"]");
        assert!(server.kill().await.is_err(), "a kill must not hide an earlier death");
    }
}
