//! What the operator sees. Results go to stdout; logs and progress go to stderr.
//!
//! A command's result is one value that implements both `Display` and `Serialize`, so its text and
//! its JSON cannot tell different stories. The types here give every command the same spelling of
//! times, counts and keys in both forms.

mod keys;
mod logging;
mod printable;
mod progress;
mod shell;
mod sweep;
mod table;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::Context;
use locktide_ops::gcworker::Outcome;
pub use locktide_ops::units::{Age, Count, Date, Grouped, Size, part};
use serde::Serialize;

pub use self::keys::{KeyFlags, LayoutFlag, RedactFlag};
pub use self::logging::{Logging, Stderr};
use self::printable::Printable;
pub use self::printable::{Brief, Escaped, printable_metrics};
pub use self::progress::Progress;
pub use self::shell::{ClusterFlags, quoted};
pub use self::sweep::{Failures, SweepBar};
pub use self::table::Table;

/// Prints results in the form that the user chose.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Output {
    /// Print the result as JSON, with timestamps as decimal strings and keys in hex
    #[arg(long, global = true, env = "LOCKTIDE_JSON", help_heading = "General")]
    json: bool,
}

impl Output {
    /// Tells whether the user asked for JSON.
    pub fn is_json(self) -> bool {
        self.json
    }

    /// Prints `result` as text, which should end in a newline, or as one line of JSON.
    ///
    /// A closed pipe is not an error: the reader has what it wanted, and the command's exit status
    /// still tells how the work went.
    pub fn print(self, result: &(impl Display + Serialize)) -> anyhow::Result<()> {
        match progress::suspend(|| self.write(io::stdout().lock(), result)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to stdout"),
        }
    }

    /// Prints `result` on stderr, for a command whose stdout belongs to another program.
    pub fn print_aside(self, result: &(impl Display + Serialize)) {
        // With stderr closed there is nobody left to tell.
        let _ = progress::suspend(|| self.write(io::stderr().lock(), result));
    }

    fn write(self, stream: impl Write, result: &(impl Display + Serialize)) -> io::Result<()> {
        let mut stream = Printable(BufWriter::new(stream));
        if self.json {
            serde_json::to_writer(&mut stream, result)?;
            writeln!(stream)?;
        } else {
            write!(stream, "{result}")?;
        }
        stream.flush()
    }
}

/// Prints `error` and its causes on one line of stderr.
pub fn print_error(error: &anyhow::Error) {
    // With stderr closed there is nobody left to tell.
    let _ =
        Stderr.write_all(format!("error: {}\n", Brief::message(&format!("{error:#}"))).as_bytes());
}

/// Returns the word for a GC round's `outcome` in JSON and in metrics.
pub fn outcome_name(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Advanced => "advanced",
        Outcome::Blocked => "blocked",
        Outcome::Waiting { .. } => "waiting",
        Outcome::Refused => "refused",
        _ => "failed",
    }
}
