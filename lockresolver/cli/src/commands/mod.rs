//! The command line: one module for each command.
//!
//! A command's module has an `Args` and a `run`. Giving a flag an `env` name makes it a setting,
//! which the configuration file may hold too. A switch named `--dry-run` needs no such name.

mod completions;
#[cfg(feature = "mock")]
mod demo;
mod gc;
mod hold;
mod locks;
#[cfg(feature = "mock")]
mod mock;
mod run;
mod space;
mod status;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use tokio::runtime::Builder;

use crate::exit::Exit;
use crate::output::{LayoutFlag, Logging, Output};

const AFTER_HELP: &str = "\
Examples:
  locktide status --pd 10.0.0.1:2379
  locktide gc --pd 10.0.0.1:2379 --retention 24h --dry-run
  locktide space --pd 10.0.0.1:2379
  locktide run --pd 10.0.0.1:2379 --retention 24h

Exit status:
  0  done, or healthy
  1  failed
  2  bad usage or configuration
  3  blocked, stalled, or refused for safety";

/// Keeps a TiKV cluster's locks, garbage collection and log-backup checkpoint moving
#[derive(Debug, Parser)]
#[command(name = "locktide", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Read settings from this TOML file; flags and LOCKTIDE_* variables override it
    #[arg(long, global = true, value_name = "FILE", env = "LOCKTIDE_CONFIG")]
    #[arg(help_heading = "General")]
    config: Option<PathBuf>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    logging: Logging,

    #[command(flatten)]
    layout: LayoutFlag,
}

#[derive(Debug, Subcommand)]
enum Command {
    #[cfg(feature = "mock")]
    Demo(demo::Args),
    Status(status::Args),
    Gc(gc::Args),
    Space(space::Args),
    Reclaim(space::reclaim::Args),
    Run(run::Args),
    Locks(locks::Args),
    Hold(hold::Args),
    #[cfg(feature = "mock")]
    Mock(mock::Args),
    Completions(completions::Args),
}

impl Cli {
    /// Returns what to log, and how. The daemon has no result but its log, so `--json` applies to that.
    pub fn logging(&self) -> Logging {
        match self.command {
            Command::Run(_) if self.output.is_json() => self.logging.in_json(),
            _ => self.logging.clone(),
        }
    }

    /// Chooses the threads. A lone sweep is one task and the mock's state has one lock, so for
    /// those a second thread only adds handovers.
    pub fn runtime(&self) -> Builder {
        match self.command {
            Command::Gc(_) | Command::Locks(_) => Builder::new_current_thread(),
            #[cfg(feature = "mock")]
            Command::Mock(_) => Builder::new_current_thread(),
            _ => Builder::new_multi_thread(),
        }
    }

    /// Runs the chosen command.
    pub async fn run(self) -> anyhow::Result<Exit> {
        self.layout.apply();
        let (config_file, output) = (self.config.as_deref(), self.output);
        match self.command {
            #[cfg(feature = "mock")]
            Command::Demo(args) => demo::run(args, output).await,
            Command::Status(args) => status::run(args, config_file, output).await,
            Command::Gc(args) => gc::run(args, config_file, output).await,
            Command::Space(args) => space::run(args, config_file, output).await,
            Command::Reclaim(args) => space::reclaim::run(args, output).await,
            Command::Run(args) => run::run(args).await,
            Command::Locks(args) => locks::run(args, config_file, output).await,
            Command::Hold(args) => hold::run(args, output).await,
            #[cfg(feature = "mock")]
            Command::Mock(args) => mock::run(args, output).await,
            Command::Completions(args) => completions::run(args, output),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::config::all_commands;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn every_command_has_help_with_an_example() {
        for command in all_commands(&Cli::command()) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(command.get_about().is_some(), "{command} has no summary");
            assert!(help.contains("\n  locktide "), "{command} has no example");
        }
    }
}
