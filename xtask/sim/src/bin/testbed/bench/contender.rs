//! The programs that can run a GC round, and the time that one takes.

use std::fmt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::time::{Instant, timeout};
use xtask::build::{self, Peer, Profile};

use crate::cluster::Cluster;
use crate::crashes::{GC, RETENTION};
use crate::program::Program;
use crate::wait::{PATIENCE, beside};

/// The workers that client-go has unless told otherwise.
pub const GO_DEFAULT: u32 = 8;

/// The floor's requests in flight at one store, enough to keep it busy.
const FLOOR_WINDOW: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Locktide,
    /// With this many workers.
    Go(u32),
    Rust,
    Floor,
}

pub struct Programs {
    locktide: PathBuf,
    floor: PathBuf,
    go: PathBuf,
    rust: PathBuf,
}

impl Programs {
    /// tikv-client is only scored and not timed, so it need not be optimized.
    pub fn build() -> Result<Self> {
        Ok(Self {
            go: Peer::Go.build(Profile::Release)?,
            rust: Peer::Rust.build(Profile::Debug)?,
            locktide: build::binary("locktide", Profile::Release)?,
            floor: build::binary("floor", Profile::Release)?,
        })
    }

    /// Makes all that the cluster holds older than the retention, and has `contender` collect it.
    pub async fn collect(&self, contender: Contender, cluster: &Cluster) -> Result<Duration> {
        let wire = &cluster.wire;
        let planted_at = wire.now().await?;
        cluster.servers.advance_clock(RETENTION + Duration::from_secs(60)).await?;
        let safe_point = wire.now().await?.saturating_sub(RETENTION);
        let peer = |path| Program::peer(path, &wire.pd_addresses()[0]);
        let locktide = Program::locktide(&self.locktide, cluster.connection_flags());
        let round = async {
            match contender {
                Contender::Locktide => time(&locktide, GC).await,
                Contender::Go(n) => time(&peer(&self.go), &format!("gc {safe_point} {n}")).await,
                Contender::Rust => time(&peer(&self.rust), &format!("gc {safe_point}")).await,
                Contender::Floor => {
                    let line = format!("{safe_point} {FLOOR_WINDOW}");
                    timeout(PATIENCE, replay(&peer(&self.floor), &line)).await?
                }
            }
        };
        let took = beside(cluster.watch(), round).await?;
        ensure!(wire.gc_safe_point().await? > planted_at, "the safe point did not move");
        Ok(took)
    }
}

async fn time(program: &Program, line: &str) -> Result<Duration> {
    let started = Instant::now();
    program.read(line).await?;
    Ok(started.elapsed())
}

/// The floor studies the cluster before its clock starts.
async fn replay(floor: &Program, line: &str) -> Result<Duration> {
    let mut floor = floor.command(line).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut stdin, stdout) = floor.stdin.take().zip(floor.stdout.take()).context("no pipes")?;
    let mut lines = BufReader::new(stdout).lines();
    lines.next_line().await?.context("the floor failed in its study")?;
    let started = Instant::now();
    stdin.write_all(b"go\n").await?;
    lines.next_line().await?.context("the floor failed in its replay")?;
    Ok(started.elapsed())
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Locktide => f.write_str("locktide"),
            Self::Go(GO_DEFAULT) => f.write_str("client-go"),
            Self::Go(workers) => write!(f, "client-go at concurrency {workers}"),
            Self::Rust => f.write_str("tikv-client"),
            Self::Floor => f.write_str("the floor"),
        }
    }
}
