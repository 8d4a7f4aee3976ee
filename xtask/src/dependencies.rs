//! What the crates pull in: nothing unused, and nothing heavy twice.

use std::collections::BTreeMap;
use std::process::Stdio;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::process::{Run, cargo, finish};

/// A second major version of one of these costs every user real build time and binary size.
const HEAVY: [&str; 9] =
    ["aws-lc-sys", "axum", "clap", "h2", "hyper", "prost", "rustls", "tokio", "tonic"];

pub fn check() -> Result<()> {
    // Clippy is here only to pass these flags to every crate of ours, and to no other.
    let mut clippy = cargo(["clippy", "--message-format=json", "--"]);
    clippy.args(["--allow=clippy::all", "--warn=unused-crate-dependencies"]);
    let linted = finish(clippy.stdout(Stdio::piped()))?;
    ensure!(linted.status.success(), "the code does not compile; `cargo check` shows why");
    let unused = unused(str::from_utf8(&linted.stdout)?)?;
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
