//! The repository's own tasks: CI, code generation, interop and benchmarks.
//!
//! This crate depends on none of the product's crates, so that it starts fast and can
//! regenerate code that does not compile. It reaches the product as a user would: by
//! building programs and running them.

mod acceptance;
mod bench;
mod build;
mod children;
mod ci;
mod codegen;
mod dependencies;
mod interop;
mod layers;
mod metadata;
mod mock;
mod package;
mod process;
mod prop;

use clap::Parser;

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
    /// Simulate the whole product under faults. `--help` lists the options.
    Prop(prop::Args),
    /// Run locktide beside outside clients and a real etcd. Needs Go and etcd.
    Interop(interop::Args),
    /// Plant every kind of crash debris in a cluster, run locktide, and check each outcome.
    Acceptance(acceptance::Args),
    /// Measure the lock sweep beside client-go and tikv-client, and log backup. Needs Go.
    Bench(bench::Args),
    /// Run one program for `bench`, and print what it used.
    #[command(hide = true)]
    Meter(bench::meter::Args),
    /// Build every crate from its archive, and run three programs on them. Publishes nothing.
    Package,
}

fn main() -> anyhow::Result<()> {
    children::end_on_signal()?;
    match Task::parse() {
        Task::Ci(args) => ci::run(&args),
        Task::Codegen(args) => codegen::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Meter(args) => bench::meter::run(&args),
        Task::Package => package::run(),
        Task::Layers => layers::run(),
        Task::Prop(args) => prop::run(&args),
        Task::Interop(args) => interop::run(&args),
        Task::Acceptance(args) => acceptance::run(&args),
    }
}
