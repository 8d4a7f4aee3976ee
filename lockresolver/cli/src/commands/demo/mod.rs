//! `locktide demo`: the whole story, on an embedded cluster.
//!
//! The real GC worker, advancer, resolver and client run against mockstore. Time is virtual, so
//! their default intervals apply and an hour passes in about a second.

mod script;
mod story;
mod workload;

use anyhow::Context;
use tracing::subscriber::NoSubscriber;

use crate::exit::Exit;
use crate::output::{Output, Progress};

const EXAMPLES: &str = "\
Examples:
  locktide demo
  locktide demo --json";

/// Show orphan locks stalling a backup and GC, and being cleared, on a cluster in memory
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub async fn run(Args {}: Args, output: Output) -> anyhow::Result<Exit> {
    let progress = Progress::start("running an hour of cluster time");
    let story = tokio::task::spawn_blocking(|| {
        // Retries draw their jitter from this thread's generator, and the story must not vary.
        fastrand::seed(0);
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build()?;
        // Log lines would carry the wall clock's time, which means nothing here.
        tracing::subscriber::with_default(NoSubscriber::new(), || runtime.block_on(script::play()))
    });
    let story = story.await?.context("the demo went wrong")?;
    drop(progress);
    output.print(&story)?;
    Ok(Exit::Done)
}
