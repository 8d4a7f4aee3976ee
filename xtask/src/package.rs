//! Proves that the crates work as they would be published. Publishes nothing.
//!
//! Inside the workspace a crate can lean on a file that its archive lacks, or on a feature that
//! a sibling switches on. So the archives are unpacked in a temporary folder, where they stand
//! in for crates.io, and are built there together with four small programs that use them.

use std::env::consts::EXE_SUFFIX;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::metadata::{Metadata, Package};
use crate::process::{Run, cargo, root};

/// A program made of one crate's example.
struct Program {
    example_of: &'static str,
    /// The only other crates of ours that it may use.
    with: &'static [&'static str],
}

const STACK: &[&str] =
    &["locktide-gcutil", "locktide-client", "locktide-lockresolver", "locktide-mockstore"];

const PROGRAMS: [Program; 5] = [
    Program { example_of: "locktide-gcutil", with: &[] },
    Program { example_of: "locktide-gcworker", with: STACK },
    Program { example_of: "locktide-advancer", with: STACK },
    Program { example_of: "locktide-janitor", with: STACK },
    Program { example_of: "locktide-ops", with: &["locktide-mockstore"] },
];

pub fn run() -> Result<()> {
    let Metadata { mut packages, target_directory } = Metadata::load()?;
    packages.retain(Package::is_published);
    let names = packages.iter().flat_map(|package| ["--package", &package.name]);
    cargo(["package", "--no-verify", "--allow-dirty"]).args(names).run()?;

    let folder = tempfile::tempdir()?;
    let (outside, target) = (folder.path(), target_directory.join("outside"));
    for package in &packages {
        unpack(package, &target_directory.join("package"), outside)?;
    }
    for program in &PROGRAMS {
        program.write(outside)?;
    }
    write_workspace(&packages, outside)?;

    let cargo_outside =
        |args: &[&str]| cargo(args).current_dir(outside).env("CARGO_TARGET_DIR", &target).run();
    // One at a time, each gets only the features that it asks for. What will not be run is only
    // checked, which is quicker.
    for package in packages.iter().filter(|package| package.name != "locktide") {
        cargo_outside(&["check", "--package", &package.name])?;
    }
    for name in PROGRAMS.iter().map(Program::name).chain(["locktide".to_owned()]) {
        cargo_outside(&["build", "--package", &name])?;
    }

    let built = |name: &str| Command::new(target.join(format!("debug/{name}{EXE_SUFFIX}")));
    for program in &PROGRAMS {
        println!("== {}", program.name());
        built(&program.name()).run()?;
    }
    println!("== locktide demo");
    built("locktide").arg("demo").run()?;
    let completions = built("locktide").args(["completions", "bash"]).read()?;
    ensure!(completions.contains("--retention"), "the completions lack the flags");
    println!("{} archives build, and {} programs run on them", packages.len(), PROGRAMS.len());
    Ok(())
}

fn unpack(package: &Package, archives: &Path, outside: &Path) -> Result<()> {
    let (name, folder) = (&package.name, outside.join(&package.name));
    fs::create_dir(&folder)?;
    Command::new("tar")
        .arg("-xzf")
        .arg(archives.join(format!("{name}-{}.crate", package.version)))
        .arg("--strip-components=1")
        // Every archive has the same file times, so cargo would reuse the build of an earlier one.
        .arg("-m")
        .current_dir(&folder)
        .run()?;
    for file in ["LICENSE", "README.md"] {
        ensure!(folder.join(file).is_file(), "the archive of {name} has no {file}");
    }
    Ok(())
}

fn write_workspace(packages: &[Package], outside: &Path) -> Result<()> {
    let mut manifest = "[workspace]\nresolver = '3'\nmembers = ['locktide*']\n\
                        [profile.dev]\ndebug = false\nincremental = false\n[patch.crates-io]\n"
        .to_owned();
    for Package { name, .. } in packages {
        writeln!(manifest, "{name} = {{ path = '{name}' }}")?;
    }
    fs::write(outside.join("Cargo.toml"), manifest)?;
    // Everyone else's crates keep the versions that were tested.
    fs::copy(root().join("Cargo.lock"), outside.join("Cargo.lock"))?;
    Ok(())
}

impl Program {
    fn name(&self) -> String {
        format!("{}-program", self.example_of)
    }

    fn write(&self, outside: &Path) -> Result<()> {
        let examples = fs::read_dir(outside.join(self.example_of).join("examples"));
        let examples: Vec<_> = examples.into_iter().flatten().flatten().collect();
        let [example] = &examples[..] else {
            bail!("{} has {} examples, and needs exactly one", self.example_of, examples.len());
        };

        let mut manifest = format!(
            "[package]\nname = '{}'\nedition = '2024'\n[dependencies]\n\
             tokio = {{ version = '1', features = ['macros', 'rt-multi-thread', 'test-util'] }}\n",
            self.name()
        );
        for name in [self.example_of].iter().chain(self.with) {
            writeln!(manifest, "{name} = '{}'", env!("CARGO_PKG_VERSION"))?;
        }
        let folder = outside.join(self.name());
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::copy(example.path(), folder.join("src/main.rs"))?;
        Ok(())
    }
}
