//! `locktide hold run`, around real processes.

use mockstore::{Cluster, Effect, Fault, Rpc};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::{Finished, assert_contains, eventually, serve};
use crate::hold::{HOUR, both_generations, hold, hours_ago, names, under_a_hold};

/// Announces itself, waits for a signal, and then says which one came and exits with 7.
const WAITS: &str = "trap 'echo TERM; exit 7' TERM; trap 'echo INT; exit 7' INT; \
                     echo ready; while kill -0 $PPID; do sleep 0.05; done";

fn report_on_stderr(run: &Finished) -> Value {
    serde_json::from_str(run.stderr.lines().last().unwrap()).unwrap()
}

#[tokio::test]
async fn a_command_gets_its_snapshot_and_stdout_and_its_status_is_passed_on() {
    for cluster in both_generations().await {
        let at = hours_ago(&cluster, 1);
        let script = "echo $LOCKTIDE_HOLD_ID $LOCKTIDE_HOLD_TS; exit 42";
        let flags = format!("--id dump --at {at} --json");
        let run = under_a_hold(&flags, script, &cluster).run().await.exits(42);
        assert_eq!(run.stdout, format!("dump {at}\n"));
        let expected = json!({
            "id": "dump", "at": at.to_string(), "exit_status": 42, "snapshot": "protected",
            "released": true, "errors": [],
        });
        assert_eq!(serde_json::from_str::<Value>(&run.stderr).unwrap(), expected);
        assert!(names(&cluster).is_empty());
    }
}

#[tokio::test]
async fn a_command_that_is_killed_or_cannot_start_ends_as_in_a_shell_and_frees_the_hold() {
    let cluster = serve(Cluster::builder()).await;
    under_a_hold("", "true", &cluster).run().await.exits(0).logs(&["status 0", "is released"]);
    under_a_hold("", "kill -KILL $$", &cluster).run().await.exits(137);
    hold("run -- ./no-such-program", &cluster).await.exits(127).logs(&["no-such-program"]);
    hold("run -- ./Cargo.toml", &cluster).await.exits(126);
    assert!(names(&cluster).is_empty());
}

#[tokio::test]
async fn the_hold_is_renewed_until_a_forwarded_signal_ends_the_command() {
    for (signal, name) in [(Signal::SIGTERM, "TERM"), (Signal::SIGINT, "INT")] {
        let cluster = serve(Cluster::builder()).await;
        let mut running = under_a_hold("--ttl 3s", WAITS, &cluster).spawn();
        running.printed("ready").await;
        assert!(names(&cluster)[0].starts_with("locktide-run-"));
        cluster.advance_clock(HOUR);
        eventually("the hold is renewed", async || names(&cluster).len() == 1).await;

        running.signal(signal);
        running.finish().await.exits(7).prints(&[name]);
        assert!(names(&cluster).is_empty());
    }
}

#[tokio::test]
async fn a_hold_that_someone_else_has_is_not_taken_over() {
    let cluster = serve(Cluster::builder()).await;
    let at = hours_ago(&cluster, 5);
    cluster.set_hold("dump", at, HOUR);
    let run = under_a_hold("--id dump", "echo ran", &cluster).run().await.exits(3);
    assert_eq!(run.logs(&["exists already"]).stdout, "");
    assert_eq!(cluster.holds()[0].at, at);
}

#[tokio::test]
async fn the_command_is_stopped_when_another_runner_collects_its_snapshot() {
    let cluster = serve(Cluster::builder()).await;
    let mut running = under_a_hold("--ttl 3s --json", WAITS, &cluster).spawn();
    running.printed("ready").await;
    cluster.force_gc_safe_point(cluster.now());
    let run = running.finish().await.exits(3).prints(&["TERM"]);
    let report = report_on_stderr(&run);
    assert_eq!(report["snapshot"], "lost");
    assert_contains(report["errors"][0].as_str().unwrap(), &["lost the hold"]);
    assert!(names(&cluster).is_empty());
}

#[tokio::test]
async fn success_is_not_passed_on_if_gc_got_past_since_the_last_renewal() {
    let cluster = serve(Cluster::builder()).await;
    let mut running = under_a_hold("", &WAITS.replace("exit 7", "exit 0"), &cluster).spawn();
    running.printed("ready").await;
    cluster.force_gc_safe_point(cluster.now());
    running.terminate().await.exits(3).logs(&["status 0", "NOT TRUST", "GC has passed the hold"]);
}

#[tokio::test]
async fn success_is_not_passed_on_if_pd_cannot_confirm_it() {
    let cluster = serve(Cluster::builder()).await;
    let mut running = under_a_hold("", &WAITS.replace("exit 7", "exit 0"), &cluster).spawn();
    running.printed("ready").await;
    cluster.inject(Fault::new(Effect::Unimplemented).on(Rpc::GetGcSafePoint));
    running.terminate().await.exits(1).logs(&["status 0", "UNVERIFIED", "the GC safe point"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_subprocess_of_a_stopped_command_ends_before_the_hold_does() {
    // A signal that is caught here is not ignored in a child, even if the tests run under `nohup`.
    let _caught = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()).unwrap();
    // The outer shell dies at once and passes nothing on. The inner one is slow to wind down.
    let script = r#"sh -c 'trap "trap \"\" TERM HUP; sleep 0.3; echo done >&2; exit" TERM HUP
                           echo ready; while kill -0 $0; do sleep 0.05; done' $PPID; true"#;
    for (signal, status) in [(Some(Signal::SIGTERM), 143), (Some(Signal::SIGHUP), 129), (None, 3)] {
        let cluster = serve(Cluster::builder()).await;
        let mut running = under_a_hold("--ttl 3s", script, &cluster).spawn();
        running.printed("ready").await;
        match signal {
            Some(signal) => running.signal(signal),
            None => cluster.force_gc_safe_point(cluster.now()),
        }
        let log = running.finish().await.exits(status).logs(&["done\n", "is released"]).stderr;
        assert!(log.find("done\n") < log.find("is released"), "{log}");
    }
}

#[tokio::test]
async fn a_process_that_the_command_did_not_start_is_left_alone() {
    // The outer `hold run` only provides a shell, which leaves the inner one a child.
    let script = r#"(while kill -0 $$; do sleep 0.05; done; echo spared) &
                    exec "$0" hold run -- sh -c 'kill $PPID; exec sleep 60'"#;
    let cluster = serve(Cluster::builder()).await;
    let run = under_a_hold("", script, &cluster).arg(env!("CARGO_BIN_EXE_locktide")).run().await;
    run.exits(143).prints(&["spared"]);
}
