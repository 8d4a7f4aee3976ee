//! Ticks on a timer, on whichever machine leads.

use std::sync::Arc;

use gcutil::{Campaign, Election, Error, Role};
use tokio::time::{Instant, sleep};

use crate::{Janitor, Report};

/// Something that happened in [`Janitor::run`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// This janitor leads, and ticks at once.
    Elected,
    /// It no longer leads.
    Deposed,
    /// A tick finished.
    Tick(Report),
    /// A tick could not reach PD. Another will follow.
    TickFailed(Error),
}

impl Janitor {
    /// Ticks while this janitor leads `election`, until `shutdown` completes. Then it resigns.
    ///
    /// No failure ends the loop. Each is passed to `on_event`.
    pub async fn run(
        &mut self,
        election: Arc<dyn Election>,
        shutdown: impl Future<Output = ()>,
        mut on_event: impl FnMut(Event),
    ) {
        let mut campaign = Campaign::new(election, Role::Janitor);
        tokio::select! {
            biased;
            () = shutdown => {}
            () = self.serve_terms(&mut campaign, &mut on_event) => {}
        }
        self.unfinished = Default::default();
        campaign.resign().await;
    }

    async fn serve_terms(&mut self, campaign: &mut Campaign, on_event: &mut impl FnMut(Event)) {
        loop {
            campaign.win().await;
            on_event(Event::Elected);
            tokio::select! {
                biased;
                () = campaign.lost() => on_event(Event::Deposed),
                () = self.keep_ticking(on_event) => {}
            }
            self.unfinished = Default::default();
        }
    }

    async fn keep_ticking(&mut self, on_event: &mut impl FnMut(Event)) {
        loop {
            let started = Instant::now();
            on_event(self.run_once().await.map_or_else(Event::TickFailed, Event::Tick));
            sleep(self.config.tick_interval.saturating_sub(started.elapsed())).await;
        }
    }
}
