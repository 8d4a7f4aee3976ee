//! What the crates pull in: nothing unused, and nothing heavy twice.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::metadata::{Metadata, Package};
use crate::process::{Run, cargo, finish};

/// A second major version of one of these costs every user real build time and binary size.
const HEAVY: [&str; 9] =
    ["aws-lc-sys", "axum", "clap", "h2", "hyper", "prost", "rustls", "tokio", "tonic"];

pub fn check() -> Result<()> {
    // Clippy is here only to pass these flags to every crate of ours, and to no other.
    let mut clippy = cargo(["clippy", "--workspace", "--message-format=json", "--"]);
    clippy.args(["--allow=clippy::all", "--warn=unused-crate-dependencies"]);
    let linted = finish(clippy.stdout(Stdio::piped()))?;
    ensure!(linted.status.success(), "the code does not compile; `cargo check` shows why");
    let mut unused = unused(str::from_utf8(&linted.stdout)?)?;
    unused.extend(unused_in_tests(&Metadata::load()?.packages)?);
    ensure!(unused.is_empty(), "dependencies are unused:\n{}", unused.join("\n"));

    let tree = ["tree", "--package=locktide", "--edges=normal", "--duplicates", "--depth=0"];
    let duplicates = cargo(tree).read()?;
    let is_heavy = |line: &&str| line.split(' ').next().is_some_and(|name| HEAVY.contains(&name));
    let doubled: Vec<_> = duplicates.lines().filter(is_heavy).collect();
    ensure!(doubled.is_empty(), "heavy crates are built twice: {}", doubled.join(", "));
    Ok(())
}

/// The compiler judges each target alone. A dependency is unused if all of its package's say so.
fn unused(cargo_messages: &str) -> Result<Vec<String>> {
    let mut targets = BTreeMap::<String, usize>::new();
    let mut complaints = BTreeMap::<(String, String), usize>::new();
    for line in cargo_messages.lines() {
        let line: Value = serde_json::from_str(line)?;
        let manifest = line["manifest_path"].as_str().unwrap_or_default().to_owned();
        if line["reason"] == "compiler-artifact" {
            *targets.entry(manifest).or_default() += 1;
        } else if line["message"]["code"]["code"] == "unused_crate_dependencies" {
            let text = line["message"]["message"].as_str().unwrap_or_default();
            let name = text.split('`').nth(1).unwrap_or(text);
            *complaints.entry((manifest, name.to_owned())).or_default() += 1;
        }
    }
    complaints.retain(|(manifest, _), count| targets.get(manifest) <= Some(count));
    Ok(complaints.into_keys().map(|(manifest, name)| format!("{name} in {manifest}")).collect())
}

/// The dev-dependencies with which no path in their package's source begins. The compiler's lint
/// cannot judge these, since it does not see doctests.
fn unused_in_tests(packages: &[Package]) -> Result<Vec<String>> {
    let mut unused = Vec::new();
    for package in packages {
        let folders = package.targets.iter().filter_map(|target| target.src_path.parent());
        let source = folders.map(rust_source).collect::<Result<String>>()?;
        for dependency in package.dependencies.iter().filter(|dependency| dependency.is_dev()) {
            let ours = packages.iter().find(|other| other.name == dependency.name);
            let library = ours.and_then(|ours| ours.targets_of("lib").next());
            let name = library.map_or(&dependency.name, |library| &library.name).replace('-', "_");
            let mut words = source.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
            let prefix = format!("{name}::");
            if !words.any(|word| word.trim_start_matches(':').starts_with(&prefix)) {
                unused.push(format!("{} in the tests of {}", dependency.name, package.name));
            }
        }
    }
    Ok(unused)
}

/// The text of every Rust file at or under `path`.
fn rust_source(path: &Path) -> Result<String> {
    if path.is_dir() {
        fs::read_dir(path)?.map(|entry| rust_source(&entry?.path())).collect()
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        Ok(fs::read_to_string(path)?)
    } else {
        Ok(String::new())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_dev_dependency_that_no_source_names_is_unused() {
        let folder = tempfile::tempdir().unwrap();
        let library = folder.path().join("lib.rs");
        fs::write(&library, "//! own::start();\nuse my_idle::Thing; // idle\n").unwrap();
        fs::create_dir(folder.path().join("part")).unwrap();
        fs::write(folder.path().join("part/tests.rs"), "use in_use::Thing;\n").unwrap();
        let names = ["in-use", "idle", "locktide-own"];
        let package = json!({
            "name": "locktide-own",
            "version": "1.0.0",
            "dependencies": names.map(|name| json!({"name": name, "kind": "dev"})),
            "targets": [{"name": "own", "kind": ["lib"], "src_path": library}],
        });
        let unused = unused_in_tests(&[serde_json::from_value(package).unwrap()]).unwrap();
        assert_eq!(unused, ["idle in the tests of locktide-own"]);
    }
}
