//! Runs the real binary, against a mock cluster that the test serves on loopback.
//!
//! The cluster shares the test's runtime, so every wait here is asynchronous. Sockets rule out
//! paused time: move the cluster's clock instead.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use mockstore::{Builder, Cluster};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

/// Only a hung test waits this long, so it can be generous to a loaded machine.
const PATIENCE: Duration = Duration::from_secs(90);

/// The variable that names a released binary, to run in place of ours and record.
pub const RECORD_RELEASE: &str = "RECORD_RELEASE";

/// A command line that has not run yet.
pub struct Invocation(Command);

/// A process that is killed if the test ends first.
pub struct Running {
    child: Child,
    stdout: watch::Receiver<String>,
    stderr: watch::Receiver<String>,
}

/// What a process left behind.
#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Serves the cluster that `builder` describes, on free ports.
pub async fn serve(builder: Builder) -> Cluster {
    builder.serve(([127, 0, 0, 1], 0).into()).await.unwrap()
}

/// Prepares `locktide` with `arguments`, split at spaces, and none of the caller's settings.
pub fn locktide(arguments: &str) -> Invocation {
    let program = std::env::var_os(RECORD_RELEASE);
    let mut command = Command::new(program.unwrap_or(env!("CARGO_BIN_EXE_locktide").into()));
    command.args(arguments.split_whitespace()).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("LOCKTIDE_") {
            command.env_remove(name);
        }
    }
    Invocation(command)
}

/// Returns the path of `name`, which starts from the root of the workspace.
pub fn project_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)
}

/// Reads the file at [`project_path`].
pub fn project_file(name: &str) -> String {
    std::fs::read_to_string(project_path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// Waits until `holds` returns true, and fails the test if it never does.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            sleep(Duration::from_millis(25)).await;
        }
    };
    timeout(PATIENCE, poll).await.unwrap_or_else(|_| panic!("timed out waiting until {what}"));
}

/// Fails the test unless `text` holds each of `parts`.
#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

impl Invocation {
    /// Adds one argument, which may hold spaces.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    /// Points the command at `cluster`.
    pub fn on(self, cluster: &Cluster) -> Self {
        self.env("LOCKTIDE_PD", cluster.pd_addresses().join(","))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn in_folder(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.current_dir(folder);
        self
    }

    /// Connects stdout and stderr to a pipe whose reader has gone.
    pub fn with_closed_pipes(mut self) -> Self {
        let (_, writer) = std::io::pipe().unwrap();
        self.0.stdout(writer.try_clone().unwrap()).stderr(writer);
        self
    }

    pub fn with_stdin(mut self, stdin: impl Into<Stdio>) -> Self {
        self.0.stdin(stdin);
        self
    }

    pub fn with_stderr(mut self, stderr: impl Into<Stdio>) -> Self {
        self.0.stderr(stderr);
        self
    }

    pub fn spawn(mut self) -> Running {
        let mut child = self.0.spawn().unwrap();
        let (stdout, stderr) = (collect(child.stdout.take()), collect(child.stderr.take()));
        Running { child, stdout, stderr }
    }

    pub async fn run(self) -> Finished {
        self.spawn().finish().await
    }
}

impl Running {
    /// Returns the first line of stdout that holds `text`, waiting for it if need be.
    pub async fn printed(&mut self, text: &str) -> String {
        line_with(&mut self.stdout, text, &self.stderr).await
    }

    /// Returns the first line of stderr that holds `text`, waiting for it if need be.
    pub async fn logged(&mut self, text: &str) -> String {
        line_with(&mut self.stderr.clone(), text, &self.stderr).await
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().unwrap() as i32), signal).unwrap();
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(self) -> Finished {
        self.signal(Signal::SIGTERM);
        self.finish().await
    }

    pub async fn finish(mut self) -> Finished {
        let exit = async {
            while self.stdout.changed().await.is_ok() {}
            while self.stderr.changed().await.is_ok() {}
            self.child.wait().await.unwrap()
        };
        let exit = timeout(PATIENCE, exit).await;
        let (stdout, stderr) = (self.stdout.borrow().clone(), self.stderr.borrow().clone());
        let exit = exit.unwrap_or_else(|_| panic!("still running after:\n{stdout}\n{stderr}"));
        Finished { status: exit.code(), stdout, stderr }
    }
}

impl Finished {
    /// Fails the test unless the process exited with `status`.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Fails the test unless stdout holds each of `parts`.
    #[track_caller]
    pub fn prints(self, parts: &[&str]) -> Self {
        assert_contains(&self.stdout, parts);
        self
    }

    /// Fails the test unless stderr holds each of `parts`.
    #[track_caller]
    pub fn logs(self, parts: &[&str]) -> Self {
        assert_contains(&self.stderr, parts);
        self
    }

    /// Returns stdout, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|e| panic!("{e} in:\n{}", self.stdout))
    }
}

/// Drains `pipe` in the background. The channel closes when the pipe does.
fn collect(pipe: Option<impl AsyncRead + Send + Unpin + 'static>) -> watch::Receiver<String> {
    let (sender, receiver) = watch::channel(String::new());
    if let Some(mut pipe) = pipe.map(BufReader::new) {
        tokio::spawn(async move {
            let mut line = String::new();
            while pipe.read_line(&mut line).await.unwrap() > 0 {
                sender.send_modify(|text| text.extend(line.drain(..)));
            }
        });
    }
    receiver
}

async fn line_with(
    stream: &mut watch::Receiver<String>,
    text: &str,
    log: &watch::Receiver<String>,
) -> String {
    let _ = timeout(PATIENCE, stream.wait_for(|seen| seen.contains(text))).await;
    let line = stream.borrow().lines().find(|line| line.contains(text)).map(str::to_owned);
    line.unwrap_or_else(|| panic!("no line holds {text:?}; the log is:\n{}", *log.borrow()))
}
