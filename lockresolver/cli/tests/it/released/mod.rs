//! What release 9d0059b offered still works.
//!
//! `api.rs` is a program that uses each of its public items, and passes by compiling. Each file in
//! `golden` lists what its binary showed in one of the tests here. Today's must show at least that.
//! Neither is ever edited to fit a change. At a new release, record them again:
//!
//! ```sh
//! RECORD_RELEASE=/path/to/locktide cargo test -p locktide --test it released
//! python3 lockresolver/cli/tests/it/released/write_api.py
//! ```

#[rustfmt::skip]
mod api;
mod commands;
mod records;
mod status;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gcutil::backup::{CheckpointStore, Task, TaskDefect};
use mockstore::Cluster;
use serde_json::Value;

use crate::harness::{Finished, RECORD_RELEASE, locktide};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// The JSON fields whose values programs match on.
const ENUMS: [&str; 8] =
    ["action", "kind", "outcome", "owner", "pd_api", "snapshot", "state", "verdict"];

/// What the binary has shown, one line for each thing that a user can rely on.
#[derive(Default)]
struct Shown(BTreeSet<String>);

impl Shown {
    fn add(&mut self, line: String) {
        self.0.insert(line);
    }

    /// Adds the path and the type of each field in `value`.
    fn fields(&mut self, path: &str, value: &Value) {
        let is_enum = ENUMS.iter().any(|name| path.ends_with(&format!(".{name}")));
        match value {
            Value::Object(fields) => {
                let kind = value["kind"].as_str().map(|it| format!("({it})")).unwrap_or_default();
                fields
                    .iter()
                    .for_each(|(name, it)| self.fields(&format!("{path}{kind}.{name}"), it));
            }
            Value::Array(items) => {
                self.add(format!("{path}: array"));
                items.iter().for_each(|item| self.fields(&format!("{path}[]"), item));
            }
            Value::String(_) if is_enum => self.add(format!("{path}: {value}")),
            Value::String(_) => self.add(format!("{path}: string")),
            Value::Number(_) => self.add(format!("{path}: number")),
            Value::Bool(_) => self.add(format!("{path}: boolean")),
            Value::Null => self.add(format!("{path}: null")),
        }
    }

    /// Runs the command, which must exit with `status`, and adds its fields under `name`.
    async fn command(&mut self, name: &str, line: &str, cluster: &Cluster, status: i32) {
        let run = run(&format!("{line} --json"), cluster).await.exits(status);
        self.fields(&format!("{name} "), &run.json());
    }

    #[track_caller]
    fn covers(self, name: &str) {
        let released = golden(name, self.0.iter().map(|line| format!("{line}\n")).collect());
        assert!(!released.is_empty());
        let lost: Vec<_> = released.lines().filter(|line| !self.0.contains(*line)).collect();
        assert!(lost.is_empty(), "the release had these, in {name}:\n{}", lost.join("\n"));
    }
}

async fn run(line: &str, cluster: &Cluster) -> Finished {
    locktide(line).on(cluster).run().await
}

fn golden_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/released/golden").join(name)
}

/// Returns what the release gave where the binary under test gives `text`.
fn golden(name: &str, text: String) -> String {
    if std::env::var_os(RECORD_RELEASE).is_some() {
        std::fs::write(golden_path(name), text).unwrap();
    }
    std::fs::read_to_string(golden_path(name)).unwrap()
}

#[tokio::test]
async fn a_mock_needs_no_expectation_for_a_method_that_came_after_the_release() {
    let task = Task::new("pitr", 1, Err(TaskDefect::NoRanges));
    let mock = gcutil::mock::MockCheckpointStore::new();
    assert_eq!(mock.unpaused_through(&task, Some(7)).await.unwrap(), Some(7));
}
