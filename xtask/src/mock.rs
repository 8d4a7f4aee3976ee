//! A `locktide mock` process on loopback, steered through its stdin.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::process::{Background, without_locktide_env};

/// Loading a benchmark's million locks is the slowest thing that the mock is asked.
const PATIENCE: Duration = Duration::from_secs(120);

/// A running mock cluster, which ends when this is dropped.
pub struct Mock {
    process: Background,
    /// PD's address, as `host:port`.
    pub pd: String,
}

impl Mock {
    /// Starts `locktide mock` with `args` on a free port.
    pub fn start(program: &Path, args: &[&str]) -> Result<Self> {
        let mut command = without_locktide_env(program);
        command.args(["mock", "--listen", "127.0.0.1:0"]).args(args);
        // Or the memory that loading has freed would go back to the system during a timed run.
        let mut process = Background::spawn(command.env("MIMALLOC_PURGE_DELAY", "-1"))?;
        let greeting = process.line(PATIENCE)?;
        let mut words = greeting.split(|c: char| !(c.is_ascii_digit() || c == '.' || c == ':'));
        let pd = words.find(|word| word.starts_with("127.0.0.1:"));
        let pd = pd.with_context(|| format!("no PD address in {greeting:?}"))?.to_owned();
        Ok(Self { process, pd })
    }

    /// Sends one control command, and returns the reply.
    pub fn ask(&mut self, command: &str) -> Result<Value> {
        self.process.send(command)?;
        let reply: Value = serde_json::from_str(&self.process.line(PATIENCE)?)?;
        if let Some(error) = reply.get("error") {
            bail!("the mock refused `{command}`: {error}");
        }
        Ok(reply)
    }
}

/// Reads a timestamp from locktide's JSON, which holds them as decimal strings.
pub fn timestamp(value: &Value) -> Result<u64> {
    let parsed = value.as_str().and_then(|text| text.parse().ok());
    parsed.with_context(|| format!("{value} is not a timestamp"))
}
