//! `locktide mock`: its first line, and the commands on its stdin.

use std::io::{PipeWriter, Write};

use mockstore::Cluster;
use serde_json::{Value, json};

use crate::harness::{Running, assert_contains, locktide, serve};

struct Mock {
    process: Running,
    stdin: PipeWriter,
    serving: Value,
}

impl Mock {
    async fn start(flags: &str) -> Self {
        let (reader, stdin) = std::io::pipe().unwrap();
        let command = locktide(&format!("mock --json --listen 127.0.0.1:0 {flags}"));
        let mut process = command.with_stdin(reader).spawn();
        let serving = serde_json::from_str(&process.printed("pd_api").await).unwrap();
        Self { process, stdin, serving }
    }

    /// Sends `commands`, and returns the first reply so far that holds `text`.
    async fn ask(&mut self, commands: &str, text: &str) -> Value {
        writeln!(self.stdin, "{commands}").unwrap();
        serde_json::from_str(&self.process.printed(text).await).unwrap()
    }
}

#[tokio::test]
async fn gc_ends_what_was_planted_once_the_clock_has_jumped() {
    let mut mock = Mock::start("--stores 2 --regions 5 --pd-api new").await;
    assert_eq!([&mock.serving["stores"], &mock.serving["regions"]], [2, 5]);
    assert_eq!(mock.ask("plant mixed 8 3", "oldest_start_ts").await["locks"], 24);
    mock.ask("split z\nadvance 2h", "\"now\"").await;

    let gc = locktide("gc --retention 1h --reader-wait 0s --json --pd");
    let report = gc.arg(mock.serving["pd"].as_str().unwrap()).run().await.exits(0).json();

    assert_eq!([&report["pd_api"], &report["regions"]], [&json!("new"), &json!(6)]);
    assert_eq!(mock.ask("audit", "right").await, json!({"right": 8, "locked": 0, "wrong": 0}));
    let safe_points = mock.ask("safe-points", "gc_safe_point").await;
    assert_eq!(safe_points["gc_safe_point"], report["gc_safe_point_after"]);
    let counters = mock.ask("counters", "requests").await;
    assert_eq!([&counters["requests"]["ScanLock"], &counters["regions_scanned"]], [6, 6]);
    mock.process.terminate().await.exits(0);
}

#[tokio::test]
async fn a_bad_command_gets_an_error_and_the_cluster_outlives_stdin() {
    let mut mock = Mock::start("").await;
    for (commands, cause) in [
        ("frobnicate", "unknown command"),
        ("advance 5", "invalid value '5'"),
        ("stop-store 9", "there is no store 9"),
        ("checkpoint nightly", "there is no task"),
        ("start-task twice\nstart-task twice", "already running"),
    ] {
        assert_contains(mock.ask(commands, cause).await["error"].as_str().unwrap(), &[cause]);
    }
    drop(mock.stdin);

    locktide("locks list --pd").arg(mock.serving["pd"].as_str().unwrap()).run().await.exits(0);
    mock.process.terminate().await.exits(0);
}

#[tokio::test]
async fn a_taken_port_or_an_empty_cluster_is_refused() {
    let other = serve(Cluster::builder()).await;
    let taken = &other.pd_addresses()[0];
    locktide("mock --listen").arg(taken).run().await.exits(1).logs(&["cannot listen on", taken]);
    locktide("mock --listen 127.0.0.1:0 --stores 0").run().await.exits(2).logs(&["--stores"]);
}
