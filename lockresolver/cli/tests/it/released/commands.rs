//! Flags, the config file, metrics, and the JSON of each command but `status`.

use std::io::Write;

use mockstore::{Debris, Effect, Fault, PdApi, RegionError, Rpc};

use super::*;
use crate::daemon::{Daemon, QUICK_GC};
use crate::harness::serve;

#[tokio::test]
async fn commands_and_flags_keep_their_names_variables_defaults_and_choices() {
    let (mut shown, mut pending) = (Shown::default(), vec![String::new()]);
    while let Some(command) = pending.pop() {
        let help = locktide(&format!("{command} --help")).run().await.exits(0).stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        pending.extend(names.filter(|&it| it != "help").map(|name| format!("{command} {name}")));

        let mut flag = format!("locktide{command}");
        for line in help.lines() {
            let text = line.trim_start();
            if text.starts_with('-') && line.len() - text.len() <= 6 {
                let usage = text.split("  ").next().unwrap();
                let value = if usage.contains('<') { " VALUE" } else { "" };
                for name in usage.split([' ', ',']).filter(|word| word.starts_with('-')) {
                    flag = format!("locktide{command} {name}{value}");
                    shown.add(flag.clone());
                }
            }
            for label in ["env", "default", "possible values"] {
                let Some(rest) = text.strip_prefix(&format!("[{label}: ")) else { continue };
                let values = rest.trim_end_matches(']').split(", ");
                values.for_each(|value| shown.add(format!("{flag} {label}: {value}")));
            }
        }
    }
    shown.covers("flags.txt");
}

#[tokio::test]
async fn a_config_file_with_every_key_is_read() {
    let path = golden_path("config.toml");
    let text = std::fs::read_to_string(&path).unwrap();
    let flags = std::fs::read_to_string(golden_path("flags.txt")).unwrap();
    for (_, variable) in flags.lines().filter_map(|line| line.split_once("env: LOCKTIDE_")) {
        let key = variable.to_lowercase().replace('_', "-");
        assert!(key == "config" || text.contains(&format!("\n{key} = ")), "the file lacks {key}");
    }

    // All of the file has been checked by the time that the certificates are missed.
    let cluster = serve(Cluster::builder()).await;
    for command in ["run", "gc", "status", "locks list", "hold list"] {
        let run = locktide(command).arg("--config").arg(&path).on(&cluster).run().await;
        run.exits(2).logs(&["cannot read the CA file", "golden/ca.pem"]);
    }

    let is_tls = |line: &&str| line.contains(".pem");
    let mut plain = tempfile::NamedTempFile::new().unwrap();
    text.lines().filter(|line| !is_tls(line)).for_each(|line| writeln!(plain, "{line}").unwrap());
    let gc = locktide("gc --config").arg(plain.path()).on(&cluster).run().await.exits(0);
    assert_eq!(gc.json()["retention_seconds"], 3.0 * 3600.0);
}

#[tokio::test]
async fn gc_and_locks_keep_their_json() {
    let mut shown = Shown::default();
    for api in [PdApi::Legacy, PdApi::New] {
        let cluster = &serve(Cluster::builder().pd_api(api)).await;
        cluster.etcd().start_backup("lapsed", cluster.now(), [("a", "z")]);
        cluster.plant(Debris::PrimaryCommitted, ["a1", "a2"]);
        cluster.plant(Debris::PrimaryRolledBack, ["b1", "b2"]);
        cluster.plant(Debris::Prewritten, ["c1", "c2"]);
        cluster.plant(Debris::Pessimistic, ["d1", "d2"]);
        cluster.plant(Debris::AsyncPrewritten, ["e1", "e2"]);
        let live = cluster.begin(["f1", "f2"]).ttl(DAY).leave(Debris::Prewritten);
        cluster.advance_clock(2 * HOUR);
        assert!(cluster.set_hold("dump", cluster.now(), DAY));
        cluster.advance_clock(2 * HOUR);

        let gc = "gc --retention 1h --reader-wait 0s";
        let dry_run = &format!("{gc} --dry-run");
        let commands = [
            ("locks list", "locks list"),
            ("gc --dry-run", dry_run),
            ("locks resolve", "locks resolve"),
            ("gc", gc),
        ];
        let refusal = Effect::Refuse(RegionError::FlashbackInProgress);
        let fault = cluster.inject(Fault::new(refusal).on(Rpc::ScanLock));
        for (name, line) in commands {
            shown.command(name, line, cluster, 1).await;
        }
        fault.clear();
        for (name, line) in &commands[..3] {
            shown.command(name, line, cluster, 0).await;
        }
        let resolve_live = format!("locks resolve --txn {}", live.start_ts());
        shown.command("locks resolve", &resolve_live, cluster, 3).await;
        for (line, status) in [(gc, 0), (gc, 3), ("gc --retention 24h", 0)] {
            shown.command("gc", line, cluster, status).await;
        }
        cluster.etcd().put("/tidb/server/info/1", "{}");
        shown.command("gc --dry-run", dry_run, cluster, 3).await;
    }
    shown.covers("gc-and-locks.txt");
}

#[tokio::test]
async fn holds_keep_their_json() {
    let (mut shown, cluster) = (Shown::default(), &serve(Cluster::builder()).await);
    run("gc --retention 3h --reader-wait 0s", cluster).await.exits(0);
    assert!(cluster.set_hold("forever", cluster.now(), Duration::MAX));
    for (name, line) in [
        ("hold add", "hold add dump --ttl 1h --at 2h"),
        ("hold add", "hold add dump --ttl 2h"),
        ("hold list", "hold list"),
        ("hold remove", "hold remove dump --dry-run"),
        ("hold remove", "hold remove dump"),
    ] {
        shown.command(name, line, cluster, 0).await;
    }
    let held = run("hold run --json -- printenv LOCKTIDE_HOLD_TS LOCKTIDE_HOLD_ID", cluster).await;
    let report = held.exits(0).stderr;
    shown.fields("hold run ", &serde_json::from_str(report.lines().last().unwrap()).unwrap());
    shown.covers("hold.txt");
}

#[tokio::test]
async fn the_mock_and_the_demo_keep_their_json() {
    const COMMANDS: [&str; 14] = [
        "now",
        "advance 1h",
        "split m",
        "stop-store 1",
        "resume-store 1",
        "plant mixed 8 3",
        "locks",
        "audit",
        "safe-points",
        "reset-counters",
        "counters",
        "cpu-time",
        "start-task pitr",
        "checkpoint pitr",
    ];
    let (reader, mut stdin) = std::io::pipe().unwrap();
    let mut mock = locktide("mock --json --listen 127.0.0.1:0").with_stdin(reader).spawn();
    writeln!(stdin, "{}\nlast", COMMANDS.join("\n")).unwrap();
    mock.printed("unknown command").await;

    let mut shown = Shown::default();
    let replies = mock.terminate().await.exits(0).stdout;
    for (command, reply) in ["starts"].iter().chain(&COMMANDS).zip(replies.lines()) {
        shown.fields(&format!("mock {command} "), &serde_json::from_str(reply).unwrap());
    }
    shown.fields("demo ", &locktide("demo --json").run().await.exits(0).json());
    shown.covers("mock-and-demo.txt");
}

#[tokio::test]
async fn metrics_keep_their_names_types_labels_and_buckets() {
    let cluster = serve(Cluster::builder().flush_interval(Duration::from_millis(200))).await;
    cluster.br_log_start("pitr", [("a", "z")]);
    let daemon = Daemon::start(&cluster, QUICK_GC).await;
    for series in [
        r#"tidb_log_backup_external_storage_checkpoint{task="pitr"}"#,
        r#"tidb_log_backup_last_checkpoint{task="pitr"}"#,
        r#"tidb_log_backup_region_checkpoint_event_count{store="1"}"#,
        r#"locktide_backup_state{state="running",task="pitr"}"#,
        r#"locktide_gc_rounds_total{outcome="advanced"}"#,
    ] {
        daemon.reaches(series, 1.0).await;
    }
    daemon.reaches("locktide_gc_safe_point_age_seconds", 1.0).await;

    let mut shown = Shown::default();
    for line in daemon.metrics().await.lines().filter(|line| !line.starts_with("# HELP")) {
        let series = if line.starts_with('#') { line } else { line.rsplit_once(' ').unwrap().0 };
        // Which stores and holds appear depends on timing, and the rest of a series does not.
        let mut series = series.to_owned();
        for label in ["store=\"", "hold=\""] {
            if let Some((before, after)) = series.split_once(label) {
                series = format!("{before}{label}*\"{}", after.split_once('"').unwrap().1);
            }
        }
        shown.add(series);
    }
    for route in ["/healthz", "/readyz"] {
        shown.add(format!("GET {route} {}", daemon.get(route).await.0));
    }
    shown.covers("metrics.txt");
}
