//! Running other programs, with errors that name the command.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::Signal;

use crate::children::{self, Listed};

/// Short beside anything that the tasks wait for, and long enough to leave it the CPU.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The workspace's root folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask sits in the workspace root")
}

/// A `cargo` command in the workspace root.
pub fn cargo(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args(args).current_dir(root());
    // `cargo run` sets these for xtask. Build scripts watch some of them, so passing them on
    // would rebuild whatever a plain `cargo` command has built, and the other way round.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            command.env_remove(name);
        }
    }
    command
}

/// A command that the caller's `LOCKTIDE_*` variables cannot steer, nor what it starts in turn.
pub fn without_locktide_env(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with("LOCKTIDE_") {
            command.env_remove(name);
        }
    }
    command
}

/// Runs a command to its end, and treats a nonzero exit status as an error.
pub trait Run {
    /// Runs the command on our own stdout and stderr.
    fn run(&mut self) -> Result<()>;

    /// Runs the command and returns its stdout.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = finish(self)?.status;
        ensure!(status.success(), "`{}` failed ({status})", shown(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        capture(self.stderr(Stdio::inherit()))
    }
}

/// Runs a command to its end, and returns its status with whatever it wrote to a pipe.
pub fn finish(command: &mut Command) -> Result<Output> {
    // SIGTERM, unlike SIGKILL, lets it end its own children.
    let (child, _listed) = start(command, Signal::SIGTERM)?;
    Ok(child.wait_with_output()?)
}

/// Starts a command, which gets `last_signal` if a signal ends this task.
fn start(command: &mut Command, last_signal: Signal) -> Result<(Child, Listed)> {
    children::spawn(command, last_signal)
        .with_context(|| format!("cannot start `{}`", shown(command)))
}

fn capture(command: &mut Command) -> Result<String> {
    let name = shown(command);
    let Output { status, stdout, stderr } =
        finish(command.stdin(Stdio::null()).stdout(Stdio::piped()))?;
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    ensure!(status.success(), "`{name}` failed ({status})\n{stdout}{stderr}");
    Ok(stdout.into_owned())
}

/// The command as a user would type it.
pub fn shown(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = [program].into_iter().chain(command.get_args());
    words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}

/// A program that runs beside the task, and is killed when this is dropped or a signal ends us.
pub struct Background {
    child: Child,
    _listed: Listed,
    name: String,
    lines: Receiver<String>,
}

impl Background {
    /// Starts `command`. A thread drains its stdout, so that it never blocks on a full pipe.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let name = shown(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut child, _listed) = start(command, Signal::SIGKILL)?;
        let stdout = BufReader::new(child.stdout.take().expect("stdout is piped"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Ok(Self { child, _listed, name, lines })
    }

    /// Writes one line to the program's stdin.
    pub fn send(&mut self, line: &str) -> Result<()> {
        let stdin = self.child.stdin.as_mut().expect("stdin is piped");
        writeln!(stdin, "{line}").with_context(|| format!("`{}` has exited", self.name))
    }

    /// Waits for the next line of the program's stdout.
    pub fn line(&mut self, patience: Duration) -> Result<String> {
        match self.lines.recv_timeout(patience) {
            Ok(line) => Ok(line),
            Err(RecvTimeoutError::Timeout) => bail!("`{}` was silent for {patience:?}", self.name),
            Err(RecvTimeoutError::Disconnected) => bail!("`{}` has exited", self.name),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // Killing fails only if the program has already exited.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Fails with advice on what to install, unless `probe` runs.
pub fn require(probe: &mut Command, advice: &str) -> Result<()> {
    probe.read().map(drop).with_context(|| format!("this task needs {advice}"))
}

/// Polls `probe` until it yields a value, for at most `patience`.
pub fn wait_for<T>(
    what: &str,
    patience: Duration,
    mut probe: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let started = Instant::now();
    loop {
        let found = probe()?;
        ensure!(started.elapsed() <= patience, "waited over {patience:?} for {what}");
        match found {
            Some(value) => return Ok(value),
            None => thread::sleep(POLL_INTERVAL),
        }
    }
}
