//! Building the programs that the tasks run: our own, and the drivers of outside clients.

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::metadata::Metadata;
use crate::process::{Run, cargo, require, root};

/// Whether to optimize. Only measurements are worth the longer build.
#[derive(Clone, Copy, Debug)]
pub enum Profile {
    /// As `cargo test` builds.
    Debug,
    /// As users build.
    Release,
}

impl Profile {
    fn cargo_flag(self) -> &'static str {
        match self {
            Self::Debug => "--profile=dev",
            Self::Release => "--release",
        }
    }

    fn program(self, target_directory: PathBuf, name: &str) -> PathBuf {
        let folder = match self {
            Self::Debug => "debug",
            Self::Release => "release",
        };
        target_directory.join(folder).join(format!("{name}{EXE_SUFFIX}"))
    }
}

/// Builds one of the workspace's binaries, and returns its path.
pub fn binary(name: &str, profile: Profile) -> Result<PathBuf> {
    let mut build = cargo(["build", "--workspace", profile.cargo_flag(), "--bin", name]);
    if let Profile::Debug = profile {
        // Naming a test gives every dependency the features that it has under `cargo test`,
        // so that the two share one build.
        build.args(["--test", "etcd"]);
    }
    build.run()?;
    Ok(profile.program(Metadata::load()?.target_directory, name))
}

/// Builds every example of the workspace, and returns their paths. `cargo test` has usually done
/// the work already.
pub(crate) fn examples() -> Result<Vec<PathBuf>> {
    cargo(["build", "--workspace", "--examples"]).run()?;
    let Metadata { packages, target_directory } = Metadata::load()?;
    let examples = packages.iter().flat_map(|package| package.targets_of("example"));
    let path = |name| Profile::Debug.program(target_directory.clone(), &format!("examples/{name}"));
    Ok(examples.map(|example| path(&example.name)).collect())
}

/// A TiKV client that we did not write. `xtask/peers/README.md` lists its driver's commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// The `tikv-client` crate.
    Rust,
    /// `client-go`.
    Go,
}

impl Peer {
    /// The client's own name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "tikv-client",
            Self::Go => "client-go",
        }
    }

    /// Builds the driver, and returns its path. Go optimizes whatever the profile.
    pub fn build(self, profile: Profile) -> Result<PathBuf> {
        let target = Metadata::load()?.target_directory.join("peers");
        match self {
            Self::Rust => {
                cargo(["build", "--locked", profile.cargo_flag(), "--target-dir"])
                    .arg(&target)
                    .current_dir(root().join("xtask/peers/rust"))
                    .run()?;
                Ok(profile.program(target, "peer-rust"))
            }
            Self::Go => {
                require_go()?;
                let program = target.join(format!("peer-go{EXE_SUFFIX}"));
                // Without the commit stamped in, the program changes only when its code does.
                Command::new("go")
                    .args(["build", "-buildvcs=false", "-o"])
                    .arg(&program)
                    .current_dir(root().join("xtask/peers/go"))
                    .run()?;
                Ok(program)
            }
        }
    }
}

/// Fails, and says how to install Go, unless it is on the path.
fn require_go() -> Result<()> {
    require(Command::new("go").arg("version"), "Go 1.25.12 or later, from https://go.dev/dl")
}
