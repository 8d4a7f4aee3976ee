//! Waiting for a cluster that runs in real time.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep};

/// For a step that has no promise of its own. An election takes TiKV 20 s, and more under load.
pub const PATIENCE: Duration = Duration::from_secs(120);

const PAUSE: Duration = Duration::from_millis(100);

/// Polls until `holds`, and returns how long that took. An error ends the wait.
pub async fn until(
    what: &str,
    patience: Duration,
    mut holds: impl AsyncFnMut() -> Result<bool>,
) -> Result<Duration> {
    let started = Instant::now();
    while !holds().await.with_context(|| format!("while waiting for {what}"))? {
        if started.elapsed() > patience {
            bail!("waited over {patience:?} for {what}");
        }
        sleep(PAUSE).await;
    }
    Ok(started.elapsed())
}

/// Repeats `attempt` until it succeeds, for at most `patience`.
pub async fn retry<T>(
    patience: Duration,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt().await {
            Err(_) if started.elapsed() < patience => sleep(PAUSE).await,
            outcome => return outcome,
        }
    }
}

/// Runs `work` with `background` beside it. The background ends only by failing.
pub async fn beside<T>(
    background: impl Future<Output = Result<std::convert::Infallible>>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        biased;
        Err(error) = Box::pin(background) => Err(error),
        outcome = Box::pin(work) => outcome,
    }
}
