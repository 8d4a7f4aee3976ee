//! A round that someone is waiting for: its progress, and its end on a signal.

use anyhow::bail;
use locktide_ops::client::Client;
use locktide_ops::gcutil::KeyRange;
use locktide_ops::gcworker::{Config, Error, Phase, Report, Worker};
use tokio::time::Instant;

use crate::output::{Age, Progress, SweepBar};
use crate::signal::Shutdown;

/// Runs a round to its end, or fails if a signal comes first.
pub async fn round(
    client: &Client,
    worker: &Worker,
    config: &Config,
) -> anyhow::Result<Result<Report, Error>> {
    let mut shutdown = Shutdown::listen()?;
    // The round is dropped, which resets its phase, before a branch's body runs.
    let signalled = async { (shutdown.requested().await, worker.phase()) };
    let (signal, phase) = tokio::select! {
        biased;
        ending = show_progress(client, worker, config) => return Ok(ending),
        stop = signalled => stop,
    };
    let reason = format!("stopped by {signal}");
    worker.record_stop(&reason).await;
    match phase {
        Phase::Advancing => bail!("{reason}; the GC safe point may have moved"),
        _ => bail!("{reason}; the GC safe point stays, and the next round starts over"),
    }
}

async fn show_progress(client: &Client, worker: &Worker, config: &Config) -> Result<Report, Error> {
    let progress = Progress::start("claiming a safe point");
    let bar = SweepBar::new(&progress, client, KeyRange::all().into(), &config.sweep.progress);
    let mut wait_began = None;
    let update = || match worker.phase() {
        Phase::Sweeping => bar.redraw(),
        Phase::WaitingForReaders { left, .. } => {
            let began = wait_began.get_or_insert_with(|| {
                tracing::info!("locks are settled; waiting {} for readers", Age(left));
                progress.stage("seconds waited for readers");
                Instant::now()
            });
            progress.set(began.elapsed().as_secs(), left.as_secs());
        }
        Phase::Advancing => progress.stage("moving the GC safe point"),
        _ => {}
    };
    progress.follow(worker.run_once(), update).await
}
