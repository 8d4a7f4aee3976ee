//! A run after each GC round, on whichever machine leads.
//!
//! It follows the safe point in PD and not a worker in this process. So it also follows TiDB's
//! rounds, and GC never waits for it.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use gcutil::{Campaign, Election, Role, Timestamp};
use tokio::time::{Instant, sleep};

use crate::run::Mode;
use crate::{Ending, Error, Reclaimer, Report};

const POLL_INTERVAL: Duration = Duration::from_secs(15);
/// A run that left work undone is repeated after this long, even if the safe point stands still.
const RETRY_INTERVAL: Duration = Duration::from_secs(10 * 60);

/// Something that happened in [`Reclaimer::run`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// This process leads.
    Elected,
    /// It no longer leads. Any run in progress was dropped.
    Deposed,
    /// A run ended. Outside the window it only planned.
    Run(Box<Report>),
    /// A run could not start. Another will follow.
    RunFailed(Error),
}

/// The last run, which decides when the next is due.
struct Last {
    safe_point: Timestamp,
    at: Instant,
    was_open: bool,
    is_done: bool,
}

impl Reclaimer {
    /// Runs whenever the GC safe point has moved, while this process leads `election`, until
    /// `shutdown` completes. Then it resigns.
    ///
    /// No failure ends the loop. Each is passed to `on_event`.
    pub async fn run(
        &self,
        election: Arc<dyn Election>,
        shutdown: impl Future<Output = ()>,
        mut on_event: impl FnMut(Event),
    ) {
        let mut campaign = Campaign::new(election, Role::Reclaimer);
        let terms = async {
            loop {
                campaign.win().await;
                on_event(Event::Elected);
                tokio::select! {
                    biased;
                    () = campaign.lost() => {}
                    () = self.follow_safe_point(&mut on_event) => {}
                }
                on_event(Event::Deposed);
            }
        };
        tokio::select! {
            biased;
            () = shutdown => {}
            () = terms => {}
        }
        campaign.resign().await;
    }

    async fn follow_safe_point(&self, on_event: &mut impl FnMut(Event)) {
        let mut last: Option<Last> = None;
        loop {
            // The other jobs report an outage of PD.
            if let Ok((safe_point, mode)) = self.look().await {
                let is_open = matches!(mode, Mode::Compact(_));
                let is_due = last.as_ref().is_none_or(|last| {
                    let is_retry = !last.is_done && last.at.elapsed() >= RETRY_INTERVAL;
                    safe_point > last.safe_point || (is_open && (is_retry || !last.was_open))
                });
                if is_due && safe_point > Timestamp::ZERO {
                    let ending = self.perform(mode, pending()).await;
                    let is_done = ending.as_ref().is_ok_and(|report| {
                        let is_whole = report.stores.iter().all(|it| it.setback.is_none());
                        is_whole && report.ending == Ending::Finished
                    });
                    last =
                        Some(Last { safe_point, at: Instant::now(), was_open: is_open, is_done });
                    on_event(ending.map_or_else(Event::RunFailed, |it| Event::Run(it.into())));
                }
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn look(&self) -> gcutil::Result<(Timestamp, Mode)> {
        let limit = self.config.time_limit;
        let mode = match self.config.window {
            None => Mode::Compact(limit),
            Some(window) => match window.left(self.backend.clock.now().await?) {
                Some(left) => Mode::Compact(Some(limit.map_or(left, |limit| limit.min(left)))),
                None => Mode::Plan,
            },
        };
        Ok((self.safe_point().await?, mode))
    }
}
