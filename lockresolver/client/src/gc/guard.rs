//! A hold that lasts as long as the work that needs it.
//!
//! A long TTL blocks GC long after a crash, and a short one lapses under a slow job. So the guard
//! takes a short one and keeps renewing it. It measures the time left from when a renewal was
//! *sent*, so it gives up before PD does.

use std::time::Duration;

use gcutil::{Error, ErrorKind, Holds, Result, Timestamp};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{Client, unavailable};

/// Two renewals in a row may be slow or fail before the hold lapses.
const RENEWALS_PER_TTL: u32 = 3;
/// A renewal has retried by itself before it fails, so this only prevents a busy loop.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Keeps renewing a hold. See [`Client::keep_hold`].
///
/// End it with [`release`](Self::release). If it is dropped instead, or the process dies, the
/// renewals stop and the hold lapses within its TTL.
#[derive(Debug)]
#[must_use = "dropping the guard lets the hold lapse"]
pub struct HoldGuard {
    client: Client,
    id: String,
    at: Timestamp,
    stop: Option<oneshot::Sender<()>>,
    renewals: AbortOnDropHandle<Result<()>>,
    ended: Option<Result<()>>,
}

impl Client {
    /// Keeps GC from passing `at` until the guard is released, replacing any hold named `id`.
    ///
    /// `ttl` is how long the hold outlives a crash, and so the longest outage of PD that it survives.
    ///
    /// # Errors
    ///
    /// [`Collected`](gcutil::ErrorKind::Collected) if GC is already past `at`.
    pub async fn keep_hold(&self, id: &str, at: Timestamp, ttl: Duration) -> Result<HoldGuard> {
        let sent = Instant::now();
        self.hold(id, at, ttl).await?;
        let (stop, stopped) = oneshot::channel();
        // PD rounds a TTL up to whole seconds.
        let hold = Renewed { id: id.to_owned(), at, ttl: ttl.max(Duration::from_secs(1)), sent };
        let renewals =
            AbortOnDropHandle::new(tokio::spawn(hold.renew_until(stopped, self.clone())));
        let (client, id) = (self.clone(), id.to_owned());
        Ok(HoldGuard { client, id, at, stop: Some(stop), renewals, ended: None })
    }
}

impl HoldGuard {
    /// Returns the name of the hold.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Returns the timestamp that it keeps readable.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// Waits until the snapshot is no longer protected, and says why: the hold could not be renewed
    /// in time, or a GC runner that ignores holds has passed it. It is safe to use in `select!`.
    pub async fn lost(&mut self) -> Error {
        self.ended().await.expect_err("only `release`, which takes the guard, stops the renewals")
    }

    /// Removes the hold.
    ///
    /// # Errors
    ///
    /// If PD cannot be reached, in which case the hold lapses within its TTL.
    pub async fn release(mut self) -> Result<()> {
        // A renewal that is cut short could land after the removal, so it is allowed to finish.
        self.stop = None;
        let _ = self.ended().await;
        self.client.release(&self.id).await
    }

    async fn ended(&mut self) -> Result<()> {
        if let Some(ended) = &self.ended {
            return ended.clone();
        }
        let ended = (&mut self.renewals).await;
        let ended = ended.unwrap_or_else(|_| Err(unavailable("the renewals were stopped")));
        let lost = |error: Error| error.context(format!("lost the hold {:?}", self.id));
        self.ended.insert(ended.map_err(lost)).clone()
    }
}

struct Renewed {
    id: String,
    at: Timestamp,
    ttl: Duration,
    /// When the last successful renewal was sent.
    sent: Instant,
}

impl Renewed {
    async fn renew_until(mut self, mut stop: oneshot::Receiver<()>, client: Client) -> Result<()> {
        let period = self.ttl / RENEWALS_PER_TTL;
        let mut pause = period.saturating_sub(self.sent.elapsed());
        let mut cause = unavailable("PD did not answer");
        loop {
            tokio::select! {
                biased;
                _ = &mut stop => return Ok(()),
                () = sleep(pause) => {}
            }
            let (now, left) = (Instant::now(), self.ttl.saturating_sub(self.sent.elapsed()));
            match timeout(left, client.hold(&self.id, self.at, self.ttl)).await {
                Ok(Ok(())) => (self.sent, pause) = (now, period.saturating_sub(now.elapsed())),
                // Whatever else PD says, the last renewal stands until its TTL ends.
                Ok(Err(error)) if matches!(error.kind(), ErrorKind::Collected { .. }) => {
                    return Err(error);
                }
                Ok(Err(error)) if !left.is_zero() => (cause, pause) = (error, RETRY_PAUSE),
                _ => return Err(cause.context(format!("not renewed within {:?}", self.ttl))),
            }
        }
    }
}
