//! Logs on stderr, as text or as one JSON object a line.

use std::io::{self, Write};

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::printable::Printable;
use super::{Brief, print_error, progress};

/// The crates that `--log-level` applies to, by prefix. The others log only warnings and errors:
/// their debug output is wire traffic, which can hold a backup task's storage credentials.
const OUR_CRATES: [&str; 6] =
    ["locktide", "gcutil", "gcworker", "advancer", "lockresolver", "mockstore"];

/// What to log, and how.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Logging {
    /// Log messages of this level and above
    #[arg(long, global = true, value_name = "LEVEL", env = "LOCKTIDE_LOG_LEVEL")]
    #[arg(default_value = "info", ignore_case = true, help_heading = "General")]
    log_level: Level,

    /// Write logs in this format
    #[arg(long, global = true, value_name = "FORMAT", env = "LOCKTIDE_LOG_FORMAT")]
    #[arg(default_value = "text", ignore_case = true, help_heading = "General")]
    log_format: Format,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Level {
    Error,
    #[value(alias = "warning")]
    Warn,
    Info,
    Debug,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Writes whole lines to stderr, escaped, and between redraws of the progress bars.
pub struct Stderr;

impl Logging {
    /// Returns the same settings with JSON as the format.
    pub fn in_json(&self) -> Self {
        Self { log_format: Format::Json, ..*self }
    }

    /// Sends the process's `tracing` events to stderr.
    pub fn install(&self) {
        let level = match self.log_level {
            Level::Error => LevelFilter::ERROR,
            Level::Warn => LevelFilter::WARN,
            Level::Info => LevelFilter::INFO,
            Level::Debug => LevelFilter::DEBUG,
        };
        let filter = Targets::new()
            .with_default(level.min(LevelFilter::WARN))
            .with_targets(OUR_CRATES.map(|name| (name, level)));
        // Reporting a failed write would go to the same closed stderr, and panic.
        let lines = tracing_subscriber::fmt::layer().log_internal_errors(false);
        let lines = lines.with_writer(|| Stderr).with_ansi(false);
        let lines = match self.log_format {
            Format::Text => lines.with_target(false).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(filter).with(lines).init();
    }

    /// Reports the error that ends the process, in a form that a reader of the logs can parse.
    pub fn report_failure(&self, error: &anyhow::Error) {
        match self.log_format {
            Format::Text => print_error(error),
            Format::Json => tracing::error!("{}", Brief::message(&format!("{error:#}"))),
        }
    }
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        progress::suspend(|| Printable(io::stderr().lock()).write(line))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
