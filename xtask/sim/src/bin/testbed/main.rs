//! Clusters to test on, real or mock, and the suite and the benchmark that run on them.
//!
//! Everything here sees locktide as a user does: it runs the binary, and judges the cluster
//! through the wire. `cargo xtask cluster`, `acceptance` and `bench` build and start it.

mod bank;
mod bench;
mod cluster;
mod crashes;
mod program;
mod scenarios;
mod serve;
mod space;
mod wait;
mod wire;

use anyhow::{Result, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Start a real PD and TiKV on loopback, and stop them on exit.
    Cluster(serve::Args),
    /// Run the whole product on a real cluster, or on the mock, and judge it from outside.
    Acceptance(scenarios::Args),
    /// Measure GC beside client-go, and `reclaim` beside full compactions, on a real cluster.
    Bench(bench::Args),
}

#[tokio::main]
async fn main() -> Result<()> {
    let task = Task::parse();
    let is_open_ended = matches!(task, Task::Cluster(_));
    let work = async {
        match task {
            Task::Cluster(args) => serve::run(args).await,
            Task::Acceptance(args) => scenarios::run(args).await,
            Task::Bench(args) => bench::run(args).await,
        }
    };
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // Dropping the work kills its servers and clients, and removes their folders.
    tokio::select! {
        biased;
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        outcome = Box::pin(work) => return outcome,
    }
    if is_open_ended { Ok(()) } else { bail!("stopped by a signal") }
}
