//! `locktide mock`: an in-memory cluster on TCP, to try commands and clients against.

mod control;
mod workload;

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, ensure};
use mockstore::{Cluster, Latency, PdApi};
use serde::Serialize;

use crate::exit::Exit;
use crate::output::{Count, Output};
use crate::parse;
use crate::signal::Shutdown;

/// Each store has a listener of its own, and a process may often open only 1,024 files.
const MAX_STORES: i64 = 256;
/// A region costs the mock about 200 bytes.
const MAX_REGIONS: i64 = 10_000_000;

const EXAMPLES: &str = "\
Examples:
  locktide mock
  locktide mock --listen 127.0.0.1:0 --regions 100000 --pd-api new

The first line of output holds PD's address. After that, each line of stdin is a command, and is
answered with one line of JSON; `help` lists them. The cluster runs until SIGINT or SIGTERM, and
exits with status 1 if it was sent a request that would have crashed a real TiKV.";

/// Serve an in-memory PD and TiKV cluster, for trials and tests
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where PD listens; port 0 picks a free one. Stores take free ports beside it
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:2379")]
    listen: SocketAddr,

    /// How many TiKV stores to run
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_STORES))]
    stores: u32,

    /// How many regions to start with, cut at k00000001, k00000002 and so on
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_REGIONS))]
    regions: u32,

    /// The generation of PD's safe point API
    #[arg(long, value_enum, ignore_case = true, default_value_t = Generation::Legacy)]
    pd_api: Generation,

    /// How often the stores flush a log backup
    #[arg(long, value_name = "D", default_value = "3m", value_parser = parse::positive_duration)]
    flush_interval: Duration,

    /// What a read costs a store, which serves 64 requests at once
    #[arg(long, value_name = "D", default_value = "0s", value_parser = parse::duration)]
    read_latency: Duration,

    /// What a write costs a store, for each 256 locks
    #[arg(long, value_name = "D", default_value = "0s", value_parser = parse::duration)]
    write_latency: Duration,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
enum Generation {
    /// Service safe points, as in every 8.5 release
    Legacy,
    /// A txn safe point and GC barriers
    New,
}

#[derive(Serialize)]
struct Serving {
    pd: String,
    pd_api: Generation,
    stores: u32,
    regions: u32,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Exit> {
    let mut shutdown = Shutdown::listen()?;
    let cluster = serve(&args).await?;
    let Args { pd_api, stores, regions, .. } = args;
    output.print(&Serving { pd: cluster.pd_addresses().join(","), pd_api, stores, regions })?;

    let stopped = tokio::select! {
        biased;
        _ = shutdown.requested() => Ok(()),
        Err(error) = control::obey_stdin(&cluster, output) => Err(error),
    };
    let crashes = cluster.take_crashes();
    ensure!(crashes.is_empty(), "{}", crashes.join("; "));
    stopped.map(|()| Exit::Done)
}

async fn serve(args: &Args) -> anyhow::Result<Cluster> {
    let api = match args.pd_api {
        Generation::Legacy => PdApi::Legacy,
        Generation::New => PdApi::New,
    };
    let builder = Cluster::builder()
        .stores(args.stores as usize)
        .regions(args.regions as usize)
        .pd_api(api)
        .flush_interval(args.flush_interval)
        .latency(Latency::new(args.read_latency, args.write_latency));
    builder.serve(args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))
}

impl fmt::Display for Serving {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stores = Count(self.stores.into(), "store");
        let regions = Count(self.regions.into(), "region");
        writeln!(f, "Mock PD at {} with {stores} and {regions}, all in memory", self.pd)
    }
}
