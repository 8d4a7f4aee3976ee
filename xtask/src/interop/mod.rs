//! locktide beside programs that we did not write.
//!
//! Our own tests run our client on our mock, so a misconception that the two share would pass.
//! Here the debris comes from unmodified outside clients, the same clients judge the result,
//! and the etcd suite runs on a real etcd.

mod bank;
mod checkpoint;
mod crashes;
mod etcd;
mod ledger;

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::build::{self, Peer, Profile};
use crate::mock::{self, Mock, PD_GENERATIONS};
use crate::process::{Run, without_locktide_env};

/// Options of `cargo xtask interop`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Part {
    /// Outside clients are killed mid-commit, and `locktide gc` cleans up after them.
    Crashes,
    /// `locktide run` frees a checkpoint from their orphans, and spares a live transaction.
    Checkpoint,
    /// The etcd suite passes on a real etcd.
    Etcd,
}

pub fn run(args: &Args) -> Result<()> {
    let parts = if args.parts.is_empty() { Part::value_variants() } else { &args.parts };
    let needs_peers = parts.iter().any(|&part| part != Part::Etcd);
    // A missing tool is reported before minutes of building.
    if needs_peers {
        build::require_go()?;
    }
    if parts.contains(&Part::Etcd) {
        etcd::require()?;
    }
    let programs = needs_peers.then(Programs::build).transpose()?;
    let programs = || programs.as_ref().expect("they are built for every part but etcd");
    for part in parts {
        println!("== {part:?}");
        match part {
            Part::Crashes => on_both_generations(programs(), crashes::MOCK_ARGS, crashes::run)?,
            Part::Checkpoint => {
                on_both_generations(programs(), checkpoint::MOCK_ARGS, checkpoint::run)?;
            }
            Part::Etcd => etcd::run()?,
        }
    }
    println!("interop passed");
    Ok(())
}

fn on_both_generations(
    programs: &Programs,
    mock_args: &[&str],
    scenario: fn(&mut Stage) -> Result<()>,
) -> Result<()> {
    PD_GENERATIONS.into_iter().try_for_each(|generation| {
        println!("{generation} PD");
        let mock =
            Mock::start(&programs.locktide, &[mock_args, &["--pd-api", generation]].concat())?;
        let mut stage = Stage { programs, mock };
        scenario(&mut stage)?;
        stage.mock.finish()
    })
}

struct Programs {
    locktide: PathBuf,
    rust: PathBuf,
    go: PathBuf,
}

impl Programs {
    fn build() -> Result<Self> {
        Ok(Self {
            locktide: build::binary("locktide", Profile::Debug)?,
            rust: Peer::Rust.build(Profile::Debug)?,
            go: Peer::Go.build(Profile::Debug)?,
        })
    }
}

/// A fresh cluster, and the programs that a scenario points at it.
struct Stage<'a> {
    programs: &'a Programs,
    mock: Mock,
}

impl Stage<'_> {
    fn locktide(&self, args: &[&str]) -> Command {
        let mut command = without_locktide_env(&self.programs.locktide);
        command.args(args).args(["--pd", &self.mock.pd]);
        command
    }

    fn peer(&self, peer: Peer, args: &[&str]) -> Command {
        let mut command = Command::new(match peer {
            Peer::Rust => &self.programs.rust,
            Peer::Go => &self.programs.go,
        });
        command.arg(&self.mock.pd).args(args);
        command
    }

    /// The start timestamp of every lock, as an outside client sees them.
    fn locks(&self) -> Result<Vec<u64>> {
        let listing = self.peer(Peer::Rust, &["locks"]).read()?;
        Ok(listing.lines().map(str::parse).collect::<Result<_, _>>()?)
    }

    fn gc_safe_point(&mut self) -> Result<u64> {
        mock::timestamp(&self.mock.ask("safe-points")?["gc_safe_point"])
    }

    fn now(&mut self) -> Result<u64> {
        mock::timestamp(&self.mock.ask("now")?["now"])
    }
}
