//! Flags, variables and the configuration file, as users write them.

use std::path::PathBuf;

use mockstore::Cluster;
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Finished, Invocation, locktide, serve};

const HOUR: f64 = 3600.0;

/// A configuration file in a folder of its own.
struct File {
    path: PathBuf,
    folder: TempDir,
}

impl File {
    fn new(content: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("locktide.toml");
        std::fs::write(&path, content).unwrap();
        Self { path, folder }
    }

    /// A dry run, because it reports the retention that it was given.
    fn dry_run(&self, flags: &str) -> Invocation {
        locktide(&format!("gc --dry-run {flags} --config")).arg(&self.path)
    }
}

async fn retention(invocation: Invocation) -> Value {
    invocation.arg("--json").run().await.exits(0).json()["retention_seconds"].take()
}

async fn refusal(content: impl AsRef<[u8]>) -> Finished {
    File::new(content).dry_run("").run().await.exits(2)
}

#[tokio::test]
async fn flags_beat_variables_which_beat_the_file() {
    let cluster = serve(Cluster::builder()).await;
    let file = File::new(format!("pd = {:?}\nretention = \"1h\"", cluster.pd_addresses()));
    let with_variable = |flags, value| file.dry_run(flags).env("LOCKTIDE_RETENTION", value);

    assert_eq!(retention(file.dry_run("")).await, HOUR);
    assert_eq!(retention(with_variable("", "2h")).await, 2.0 * HOUR);
    assert_eq!(retention(with_variable("--retention 3h", "2h")).await, 3.0 * HOUR);
    assert_eq!(retention(with_variable("--retention 3h", "bad")).await, 3.0 * HOUR);
    assert_eq!(retention(with_variable("", "")).await, HOUR, "an empty variable is unset");
}

#[tokio::test]
async fn the_file_is_found_wherever_it_is_named() {
    let cluster = serve(Cluster::builder()).await;
    let file = File::new("retention = \"1h\"\njson = true");
    let before_the_command = locktide("--config").arg(&file.path).arg("gc").arg("--dry-run");
    for invocation in [
        locktide("gc --dry-run").env("LOCKTIDE_CONFIG", &file.path),
        before_the_command.env("LOCKTIDE_CONFIG", "overridden.toml"),
        locktide("gc --config=locktide.toml --dry-run").in_folder(&file.folder),
    ] {
        let report = invocation.on(&cluster).run().await.exits(0).json();
        assert_eq!(report["retention_seconds"], HOUR);
    }
    let text = file.dry_run("").env("LOCKTIDE_JSON", "0").on(&cluster).run().await;
    text.exits(0).prints(&["Dry run"]);
}

#[tokio::test]
async fn ordinary_variations_of_the_file_read_alike() {
    let cluster = serve(Cluster::builder()).await;
    let pd = &cluster.pd_addresses()[0];
    let plain = format!("# Réglages\npd = \"{pd}\"\nretention = \"90m\"\nscan-rate = 1_000\n");
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = plain.chars().map(|c| c as u8).collect();
    let variations: [Vec<u8>; 7] = [
        format!("{plain}ca = ''\ncert = ' '\nlog-level = ''\nredact = 'No'").into(),
        format!("\u{feff}{plain}").into(),
        plain.replace('\n', " \r\n\r\n\t").into(),
        utf16,
        latin1,
        format!("pd=[' http://{pd}/ ',]\n'retention'=' 1h30m ' # why\nscan-rate='9'").into(),
        format!("pd = '{pd} , {pd}/'\nretention = '1.5h'\nlog-level = 'WARN'").into(),
    ];
    for content in variations {
        assert_eq!(retention(File::new(content).dry_run("")).await, 1.5 * HOUR);
    }
}

#[tokio::test]
async fn an_unknown_key_is_refused_with_its_line_and_the_nearest_name() {
    for (key, nearest) in [
        ("retension", "retention"),
        ("gc_interval", "gc-interval"),
        ("PD", "pd"),
        ("gc-life-time", "retention"),
        ("tidb_gc_life_time", "retention"),
        ("ca-path", "ca"),
        ("dry_run", "dry-run"),
        ("checkpoint-lag-limit", "check-point-lag-limit"),
    ] {
        refusal(format!("# settings\r\n\r\n{key} = \"1h\"\r\n")).await.logs(&[
            "locktide.toml, line 3",
            &format!("`{key}`"),
            &format!("is `{nearest}`"),
        ]);
    }
}

#[tokio::test]
async fn a_bad_line_is_named_even_if_another_command_would_use_it() {
    for (line, cause) in [
        ("retention = 600", "600 has no unit"),
        ("retention = 24h", "name = \"value\""),
        ("retention = \"5m\"", "at least 10m"),
        ("tick-interval = \"0s\"", "cannot be zero"),
        ("scan-rate = 0", "whole number from 1"),
        ("log-format = \"xml\"", "one of text, json"),
        ("json = false", "duplicate key"),
        ("[gc]", "top level"),
        ("dry-run = 'perhaps'", "true or false"),
        ("take-ownership = true", "--take-ownership can be given only as a flag"),
        ("colour = true", "`colour`; the settings are the flags"),
    ] {
        refusal(format!("json = true\n{line}\n")).await.logs(&["line 2", cause]);
    }
}

#[tokio::test]
async fn a_file_that_is_no_configuration_is_refused_and_not_echoed() {
    let run = refusal("-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n").await.logs(&["line 1"]);
    assert!(!run.stderr.contains("BEGIN") && !run.stderr.contains("c2VjcmV0"), "{}", run.stderr);

    refusal(vec![b'#'; (1 << 20) + 1]).await.logs(&["larger than 1 MiB"]);
    refusal(vec![b'#'; 1 << 20]).await.logs(&["--retention"]);
    locktide("gc --config missing.toml").run().await.exits(2).logs(&["missing.toml", "No such"]);
}

#[tokio::test]
async fn a_path_in_the_file_starts_from_the_files_folder() {
    let cluster = serve(Cluster::builder()).await;
    let file = File::new("retention = '1h'\nca = 'ca.pem'\ncert = 'ca.pem'\nkey = 'ca.pem'");
    let expected = file.folder.path().join("ca.pem");
    file.dry_run("").on(&cluster).run().await.exits(2).logs(&[expected.to_str().unwrap()]);
}

#[tokio::test]
async fn a_bad_variable_is_named() {
    let run = locktide("gc").env("LOCKTIDE_RETENTION", "24").run().await;
    run.exits(2).logs(&["LOCKTIDE_RETENTION", "24 has no unit"]);
}

#[tokio::test]
async fn missing_connection_settings_are_named() {
    let cluster = serve(Cluster::builder()).await;
    locktide("gc --retention 1h").run().await.exits(2).logs(&["--pd", "LOCKTIDE_PD"]);
    let half_of_tls = locktide("gc --retention 1h --ca ca.pem --cert client.pem").on(&cluster);
    half_of_tls.run().await.exits(2).logs(&["--key is missing"]);
}

#[tokio::test]
async fn a_value_in_another_encoding_is_refused_with_its_line() {
    let latin1 = b"# R\xe9glages\nca = \"autorit\xe9.pem\"\n";
    refusal(latin1).await.logs(&["locktide.toml, line 2", "not valid UTF-8"]);
}
