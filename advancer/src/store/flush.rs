//! Asking a store to flush: to show that locks are gone, and to confirm what it has claimed.
//!
//! The table of a confirming flush is itself unconfirmed, but it is only a moment newer, and so is
//! left to the store's own next flush.

use std::time::Duration;

use gcutil::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::client::{Received, StoreClient};
use crate::backend::Deadline;

/// A flush uploads up to 256 MiB, so it gets longer than other calls.
const FLUSH_DEADLINE: Duration = Duration::from_secs(3 * 60);
/// The messages of one table follow each other more closely than this.
const QUIET: Duration = Duration::from_millis(500);
/// Ends the wait for quiet on a store that flushes all the time.
const LONGEST_TABLE: Duration = Duration::from_secs(30);
/// A store sends its table before it answers a request to flush, but on another stream.
const TABLE_WAIT: Duration = Duration::from_secs(5);
/// The checkpoint waits for each confirmation, so they may come this much more often than early
/// flushes. By default that is every 10 s, the shortest period that TiKV allows itself.
const CONFIRMATIONS_PER_SPACING: u32 = 3;
/// If locks pin every region, the same table comes again and proves nothing. Most go in seconds.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

impl StoreClient {
    /// Serves requests for an early flush, and confirms claims, until the store proves too old.
    pub(super) async fn flush(&self) {
        let Some(spacing) = self.context.config.flush_spacing else { return };
        let (mut early_from, mut confirm_from) = (Instant::now(), Instant::now());
        loop {
            let is_early = tokio::select! {
                biased;
                () = async { sleep_until(early_from).await; self.flush_request.notified().await } => true,
                () = async { sleep_until(confirm_from).await; self.claims_to_confirm().await } => {
                    false
                }
            };
            let began = Instant::now();
            self.received.send_modify(|it| (it.needs_confirming, it.is_asked) = (false, true));
            let outcome = self.flush_and_confirm(is_early).await;
            self.received.send_modify(|received| received.is_asked = false);
            match outcome {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    let store = self.store.id.0;
                    tracing::info!(
                        store,
                        "this store cannot flush on request, which adds a flush period of lag"
                    );
                    return;
                }
                // Each failure brings the store closer to pausing the task, and its own timer
                // flushes anyway. So this is not tried again.
                Err(error) => {
                    self.context.progress().health(self.store.id).unreported = Some(error)
                }
            }
            match is_early {
                true => early_from = Instant::now() + spacing,
                false => confirm_from = began + spacing / CONFIRMATIONS_PER_SPACING,
            }
        }
    }

    async fn claims_to_confirm(&self) {
        let _ = self.received.subscribe().wait_for(|received| received.needs_confirming).await;
        self.quiet().await;
    }

    async fn flush_and_confirm(&self, is_early: bool) -> Result<()> {
        if is_early {
            // A store that has only just been told of a resume has no task to flush.
            sleep(QUIET).await;
            self.flush_once().await?;
        }
        let raised_at = self.received.borrow().raised_at;
        for pause in [Duration::ZERO].into_iter().chain(RETRY_PAUSES) {
            if !self.context.is_owner || self.received.borrow().confirmed_up_to >= raised_at {
                break;
            }
            sleep(pause).await;
            self.flush_once().await?;
        }
        // A lock that went just before the last flush is not to cost a whole period.
        let Received { freed_at, confirmed_up_to, .. } = *self.received.borrow();
        if self.context.is_owner && freed_at > confirmed_up_to {
            self.flush_request.notify_one();
        }
        Ok(())
    }

    /// A store answers that it has flushed even if the upload failed. Only a new table tells.
    async fn flush_once(&self) -> Result<()> {
        let before = self.received.borrow().flushes;
        let flushing = self.context.backend.regions.flush(self.store.id);
        self.ask("flush", Deadline::after(FLUSH_DEADLINE), flushing).await?;
        self.poll_probe().await?;
        let mut received = self.received.subscribe();
        if timeout(TABLE_WAIT, received.wait_for(|received| received.flushes > before))
            .await
            .is_err()
        {
            let message = format!(
                "store {} was asked to flush and published nothing; see its log for a failed upload",
                self.store.id
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        self.context.progress().activity.flushes += 1;
        self.quiet().await;
        Ok(())
    }

    /// Waits for the rest of a table.
    async fn quiet(&self) {
        let mut received = self.received.subscribe();
        let busy = async { while timeout(QUIET, received.changed()).await.is_ok() {} };
        Deadline::after(LONGEST_TABLE).wait(busy).await;
    }
}
