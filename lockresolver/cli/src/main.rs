//! `locktide` keeps a TiKV cluster's locks, garbage collection and log-backup checkpoint moving.
//!
//! The binary only talks to the operator. The work is done by `locktide-ops`.
//!
//! - `commands` has one module for each command, with its flags and its report;
//! - `config` layers flags over variables over a file, and `parse` reads their values;
//! - `output` writes results to stdout, and logs and progress to stderr;
//! - `metrics` counts the daemon's reports for Prometheus;
//! - `exit` decides the exit status.

mod commands;
mod config;
mod connection;
mod exit;
mod metrics;
mod output;
mod parse;
mod prefix;
mod signal;

use std::process::ExitCode;

use anyhow::Context;
use locktide_ops::{KeyStyle, layout};

use crate::commands::Cli;
use crate::exit::Exit;

/// A sweep makes many small allocations, and takes about a tenth longer on glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    KeyStyle::describe_with(layout::describe);
    let (cli, warnings) = match config::load::<Cli>() {
        Ok(loaded) => loaded,
        Err(exit) => return exit.into(),
    };
    let logging = cli.logging();
    logging.install();
    for warning in warnings {
        tracing::warn!("{warning}");
    }
    let exit = run(cli).unwrap_or_else(|error| {
        logging.report_failure(&error);
        Exit::for_error(&error)
    });
    exit.into()
}

fn run(cli: Cli) -> anyhow::Result<Exit> {
    let runtime = cli.runtime().enable_all().build().context("cannot start the async runtime")?;
    let exit = runtime.block_on(cli.run());
    // A name lookup that hangs occupies a blocking thread, and must not delay the exit.
    runtime.shutdown_background();
    exit
}
