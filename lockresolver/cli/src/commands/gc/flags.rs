//! The settings of a GC round, which `gc` and `run` share.

use std::time::Duration;

use locktide_ops::gcutil::RunnerKind;
use locktide_ops::gcworker::Config;

use crate::connection::{Connection, process_name};
use crate::output::Age;
use crate::parse;

/// How much history to keep, and what may be collected.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct RoundFlags {
    /// How much history to keep: at least 10m, and more than your longest transaction or read
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_RETENTION", help_heading = "GC")]
    #[arg(value_parser = parse::retention)]
    retention: Option<Duration>,

    /// How long readers get to hear of a new safe point before TiKV may act on it
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_READER_WAIT", help_heading = "GC")]
    #[arg(default_value = "100s", value_parser = parse::duration)]
    reader_wait: Duration,

    /// Collect although TiDB once ran on this cluster; never allowed while it runs
    #[arg(long, env = "LOCKTIDE_ALLOW_TIDB_TRACES", help_heading = "GC")]
    allow_tidb_traces: bool,
}

impl RoundFlags {
    /// Returns the worker's settings, or `None` if no retention was given.
    pub fn config(&self, connection: &Connection) -> Option<Config> {
        let mut config = Config::new(self.retention?);
        config.reader_wait = self.reader_wait;
        config.allow_tidb_traces = self.allow_tidb_traces;
        config.runner = process_name();
        config.runner_kind = RunnerKind::Command;
        config.sweep = connection.sweep_options();
        if config.reader_wait < Config::DEFAULT_READER_WAIT {
            tracing::warn!(
                "a reader wait under {} leaves client-go readers unwarned: one that reads below \
                 the safe point may get wrong data instead of an error",
                Age(Config::DEFAULT_READER_WAIT)
            );
        }
        Some(config)
    }
}
