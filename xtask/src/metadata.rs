//! The part of `cargo metadata` that the tasks read.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::process::{Run, cargo};

/// The workspace, as its manifests declare it.
#[derive(Deserialize)]
pub struct Metadata {
    pub packages: Vec<Package>,
    pub target_directory: PathBuf,
}

/// One member of the workspace.
#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// The registries that may take it. Absent means all, and empty means none.
    pub publish: Option<Vec<String>>,
    pub dependencies: Vec<Dependency>,
    #[serde(default)]
    pub targets: Vec<Target>,
}

/// A library, binary, test or example.
#[derive(Deserialize)]
pub struct Target {
    pub name: String,
    pub kind: Vec<String>,
    pub src_path: PathBuf,
}

/// One line of a dependency table.
#[derive(Deserialize)]
pub struct Dependency {
    pub name: String,
    /// `dev` or `build`, and absent for `[dependencies]`.
    pub kind: Option<String>,
}

impl Metadata {
    pub fn load() -> Result<Self> {
        let json = cargo(["metadata", "--format-version=1", "--no-deps"]).read()?;
        serde_json::from_str(&json).context("cannot read the output of `cargo metadata`")
    }
}

impl Package {
    pub fn is_published(&self) -> bool {
        self.publish.as_ref().is_none_or(|registries| !registries.is_empty())
    }

    /// Its targets of one kind, such as `lib` or `example`.
    pub fn targets_of(&self, kind: &str) -> impl Iterator<Item = &Target> {
        self.targets.iter().filter(move |target| target.kind.iter().any(|own| own == kind))
    }
}

impl Dependency {
    /// Whether only tests and examples use it.
    pub fn is_dev(&self) -> bool {
        self.kind.as_deref() == Some("dev")
    }
}
