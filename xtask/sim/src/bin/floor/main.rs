//! The floor of the sweep benchmark: the fewest RPCs that a GC round needs, from a bare client.
//!
//! `floor PD SAFE_POINT WINDOW` first studies the cluster, which changes nothing, and writes a
//! script. It prints `ready`, waits for a line on stdin, replays the script with `WINDOW` requests
//! in flight per store, and prints `done`. Only the replay is timed.
//!
//! It retries nothing and reads no error. The benchmark checks the state that it leaves.

mod script;
mod wire;

use std::collections::BTreeMap;
use std::io::stdin;
use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Parser;
use futures::future::try_join;

use crate::script::Script;
use crate::wire::Wire;

/// locktide's, so that the floor is not slowed by a worse one.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    pd: String,
    safe_point: u64,
    window: NonZeroUsize,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Args { pd, safe_point, window } = Args::parse();
    let wire = Wire::connect(&pd, window).await?;
    let mut script = Script::write(&wire, safe_point).await?;
    println!("ready");
    stdin().read_line(&mut String::new())?;

    let sweep = async {
        let (questions, mut verdicts) = (std::mem::take(&mut script.questions), BTreeMap::new());
        wire.send(questions, |txn, reply| script::note_answer(&mut verdicts, txn, reply)).await?;
        wire.send(script.resolutions(&verdicts), |_, _| {}).await
    };
    try_join(wire.list_regions(drop), sweep).await?;
    wire.advance_gc_safe_point(safe_point).await?;
    println!("done");
    Ok(())
}
