//! The checks of the workspace that need only Rust, in one command.
//!
//! `.ci/run` calls rustfmt, Clippy and the tests itself, and this for the other checks here. It
//! also runs the slower tasks, and those that need Go, etcd or Prometheus.

use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::process::{Run, cargo};
use crate::{build, codegen, dependencies, layers};

/// Options of `cargo xtask ci`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The checks to run [default: all]
    checks: Vec<Check>,
}

/// The quickest come first, so that a slip is reported early.
#[derive(Clone, Copy, Debug, ValueEnum)]
enum Check {
    /// The code is formatted.
    Fmt,
    /// Each crate keeps to its layer.
    Layers,
    /// The generated code matches the .proto files.
    Codegen,
    /// Clippy has no warning, on any target.
    Clippy,
    /// No dependency is unused, and no heavy one is there twice.
    Dependencies,
    /// Rustdoc has no warning.
    Doc,
    /// The tests pass.
    Test,
    /// Every example runs to its end. The tests only build them.
    Examples,
}

pub fn run(args: &Args) -> Result<()> {
    let checks = if args.checks.is_empty() { Check::value_variants() } else { &args.checks };
    for check in checks {
        println!("== {check:?}");
        check.run().with_context(|| format!("the {check:?} check failed"))?;
    }
    Ok(())
}

impl Check {
    fn run(self) -> Result<()> {
        match self {
            Self::Fmt => cargo(["fmt", "--all", "--check"]).run(),
            Self::Layers => layers::run(),
            Self::Codegen => codegen::run(&codegen::Args { check: true }),
            Self::Clippy => {
                cargo(["clippy", "--workspace", "--all-targets", "--", "--deny=warnings"]).run()
            }
            Self::Dependencies => dependencies::check(),
            Self::Doc => cargo(["doc", "--workspace", "--no-deps"])
                .env("RUSTDOCFLAGS", "--deny=warnings")
                .run(),
            Self::Test => cargo(["test", "--workspace"]).run(),
            Self::Examples => build::examples()?.iter().try_for_each(|e| Command::new(e).run()),
        }
    }
}
