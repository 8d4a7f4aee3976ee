//! Rounds on a timer, on whichever machine leads.

use std::sync::Arc;
use std::time::Duration;

use gcutil::{Campaign, Election, Role, RunnerKind};
use tokio::time::{Instant, sleep};

use crate::{Error, Report, Step, Worker};

/// A round that stopped before its sweep cost the stores nothing, so it is tried again this soon.
const CHEAP_RETRY: Duration = Duration::from_secs(60);

/// Something that happened in [`Worker::run`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// This worker leads, and starts a round at once.
    Elected,
    /// It no longer leads. Any round in progress was dropped.
    Deposed,
    /// A round finished.
    Round(Box<Report>),
    /// A round failed or was refused. Another will follow.
    RoundFailed(Error),
}

impl Worker {
    /// Runs a round each [`interval`](crate::Config::interval) while this worker
    /// leads `election`, until `shutdown` completes. Then it resigns.
    ///
    /// No failure ends the loop. Each is passed to `on_event`.
    pub async fn run(
        &self,
        election: Arc<dyn Election>,
        shutdown: impl Future<Output = ()>,
        mut on_event: impl FnMut(Event),
    ) {
        let mut campaign = Campaign::new(election, Role::GcWorker);
        let terms = async {
            loop {
                campaign.win().await;
                on_event(Event::Elected);
                // A process that wakes from a freeze must see its loss before it takes another step.
                tokio::select! {
                    biased;
                    () = campaign.lost() => {}
                    () = self.run_rounds(&mut on_event) => {}
                }
                on_event(Event::Deposed);
                self.record_stop("stopped on losing the election").await;
            }
        };
        tokio::select! {
            biased;
            () = shutdown => {}
            () = terms => {}
        }
        tokio::join!(self.record_stop("stopped by a shutdown"), campaign.resign());
    }

    async fn run_rounds(&self, on_event: &mut impl FnMut(Event)) {
        loop {
            let started = Instant::now();
            let ending = self.run_as(RunnerKind::Daemon).await;
            let period = match &ending {
                Err(Error::Cluster { step: Step::Inspect | Step::Check | Step::Claim, .. }) => {
                    CHEAP_RETRY
                }
                _ => Duration::MAX,
            };
            on_event(ending.map_or_else(Event::RoundFailed, |report| Event::Round(report.into())));
            sleep(period.min(self.config.interval).saturating_sub(started.elapsed())).await;
        }
    }
}
