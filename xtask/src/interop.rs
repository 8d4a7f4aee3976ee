//! The suite that `cargo test` runs on mockstore's etcd, run on a real one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::ports::free_address;
use crate::process::{self, Background, Run, cargo, wait_for};

const STARTUP: Duration = Duration::from_secs(30);

pub fn run() -> Result<()> {
    let advice = "etcd 3.4 or later: `apt-get install etcd-server` or `brew install etcd`";
    process::require(Command::new("etcd").arg("--version"), advice)?;
    let folder = tempfile::tempdir()?;
    let log = folder.path().join("log");
    let (client, peer) = (free_address()?, free_address()?);
    let (client_url, peer_url) = (format!("http://{client}"), format!("http://{peer}"));
    let _etcd = Background::spawn(
        Command::new("etcd")
            .arg("--data-dir")
            .arg(folder.path().join("data"))
            .args(["--listen-client-urls", &client_url, "--advertise-client-urls", &client_url])
            .args(["--listen-peer-urls", &peer_url, "--initial-advertise-peer-urls", &peer_url])
            .args(["--initial-cluster", &format!("default={peer_url}")])
            .stderr(File::create(&log)?),
    )?;
    wait_for("etcd to listen", STARTUP, || Ok(TcpStream::connect(&client).ok())).with_context(
        || format!("etcd's log:\n{}", fs::read_to_string(&log).unwrap_or_default()),
    )?;

    // Each test wipes the one etcd, so they take turns.
    cargo(["test", "--workspace", "--test", "etcd", "--", "--test-threads=1"])
        .env("LOCKTIDE_TEST_ETCD", &client)
        .run()?;
    // The suite would pass just as well if it had fallen back to the mock.
    let writes = writes_served(&client)?;
    ensure!(writes > 0, "the suite wrote nothing to the real etcd");
    println!("  the real etcd served {writes} writes");
    Ok(())
}

fn writes_served(etcd: &str) -> Result<u64> {
    let mut stream = TcpStream::connect(etcd)?;
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
    let metrics = io::read_to_string(stream)?;
    let count = metrics.lines().find_map(|line| line.strip_prefix("etcd_mvcc_put_total "));
    Ok(count.context("etcd's metrics hold no count of writes")?.parse()?)
}
