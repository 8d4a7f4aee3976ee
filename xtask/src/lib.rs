//! The repository's own tasks: CI, code generation, test clusters and benchmarks.
//!
//! This crate depends on none of the product's crates, so that it starts fast and can
//! regenerate code that does not compile. The tasks that need them are programs of `xtask/sim`,
//! which it builds and starts.

mod bench;
pub mod build;
mod children;
mod ci;
mod codegen;
mod dependencies;
mod interop;
mod layers;
mod metadata;
mod package;
pub mod ports;
mod process;

use std::ffi::OsString;
use std::process::{Command, exit};

use anyhow::Result;
use clap::Parser;

use crate::build::Profile;

/// The repository's own tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the checks that need only Rust: format, lints, docs, tests and examples.
    Ci(ci::Args),
    /// Generate locktide-proto from its .proto files.
    Codegen(codegen::Args),
    /// Check that each crate depends only on the layers below it.
    Layers,
    /// Simulate the whole product under faults.
    Prop(PassedOn),
    /// Start a real PD and TiKV on loopback, and stop them on exit.
    Cluster(PassedOn),
    /// Run the whole product on a real cluster, or on the mock, and judge it from outside.
    Acceptance(PassedOn),
    /// Run the client's etcd tests on a real etcd.
    Interop,
    /// Count requests, memory and lag on the mock, or with --real time a real cluster.
    Bench(bench::Args),
    /// Run one program for `bench`, and print what it used.
    #[command(hide = true)]
    Usage(PassedOn),
    /// Build every crate from its archive, and run three programs on them. Publishes nothing.
    Package,
}

/// Options that another program reads, `--help` among them.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct PassedOn {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    options: Vec<OsString>,
}

/// Runs the task that the command line names.
pub fn run() -> Result<()> {
    children::end_on_signal()?;
    match Task::parse() {
        Task::Ci(args) => ci::run(&args),
        Task::Codegen(args) => codegen::run(&args),
        Task::Layers => layers::run(),
        Task::Prop(args) => {
            hand_over(Command::new(build::binary("prop", Profile::Release)?).args(args.options))
        }
        Task::Cluster(args) => testbed("cluster", &args.options),
        Task::Acceptance(args) => testbed("acceptance", &args.options),
        Task::Interop => interop::run(),
        Task::Bench(bench::Args { real: Some(options), .. }) => testbed("bench", &options),
        Task::Bench(args) => bench::run(&args),
        Task::Usage(args) => bench::print_usage(&args.options),
        Task::Package => package::run(),
    }
}

fn testbed(task: &str, options: &[OsString]) -> Result<()> {
    hand_over(Command::new(build::binary("testbed", Profile::Debug)?).arg(task).args(options))
}

/// Ends as `command` does, which has said for itself what went wrong.
fn hand_over(command: &mut Command) -> Result<()> {
    exit(process::finish(command)?.status.code().unwrap_or(1))
}
