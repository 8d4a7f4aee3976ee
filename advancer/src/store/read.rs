//! Reading a store's tables, over a subscription and by polls.

use std::time::Duration;

use futures::StreamExt;
use gcutil::backup::{Flushed, Polled};
use gcutil::{ErrorKind, Region, Result};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use super::client::{StoreClient, is_same_process};
use crate::backend::Deadline;
use crate::report::sample;
use crate::state::progress::Raised;
use crate::state::table::{Arrival, TableReader};

/// As many as TiDB asks for at once.
pub(super) const POLL_BATCH: usize = 1024;
/// Several flush periods. A stream this quiet may be dead, or its store may lead no region.
const LONGEST_SILENCE: Duration = Duration::from_secs(10 * 60);

/// A table this old is worth replacing before it is confirmed.
const OLD_TABLE: Duration = Duration::from_secs(5);

impl StoreClient {
    pub(super) async fn subscribe(&self) {
        loop {
            let ended = self.follow_stream().await;
            self.context.progress().health(self.store.id).is_subscribed = false;
            match ended {
                Ok(()) => {}
                // Only a restart can change that, and a restart makes a new link.
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    return self.explain_refusal().await;
                }
                Err(error) => {
                    self.context.progress().health(self.store.id).fail(error);
                    sleep(self.context.config.tick_interval).await;
                }
            }
        }
    }

    /// An old store lacks only subscriptions. One with log backup switched off lacks polls too.
    async fn explain_refusal(&self) {
        let polling = self.context.backend.regions.poll(self.store.id, &[]);
        match self.ask("report checkpoints", Deadline::background(), polling).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.context.progress().health(self.store.id).fail(error);
            }
            _ => tracing::info!(
                store = self.store.id.0,
                "this store cannot report its flushes, so it is polled"
            ),
        }
    }

    /// Reads one subscription until it fails or falls silent.
    async fn follow_stream(&self) -> Result<()> {
        let subscribing = self.context.backend.regions.subscribe(self.store.id);
        let mut stream =
            self.ask("report its flushes", Deadline::background(), subscribing).await?;
        {
            let mut progress = self.context.progress();
            let health = progress.health(self.store.id);
            (health.is_subscribed, health.failure) = (true, None);
        }
        // The next stream may reach a restarted store, whose flushes confirm nothing of this one.
        let mut reader = TableReader::new(self.store.id, self.context.doubted_up_to);
        // The current table comes first, unless the store has none.
        let mut table_expected_until = Some(Instant::now() + self.context.config.tick_deadline());
        while let Ok(message) = timeout(LONGEST_SILENCE, stream.next()).await {
            let entries =
                message.ok_or_else(|| self.unavailable("ended its reports of flushes"))??;
            let is_asked = table_expected_until.take().is_some_and(|until| Instant::now() < until);
            let arrival = if is_asked { Arrival::Initial } else { Arrival::Pushed };
            let size = (self.store.id, entries.len());
            sample(&mut self.context.progress().activity.flush_messages, size);
            self.absorb(&mut reader, &entries, arrival).await?;
        }
        Ok(())
    }

    pub(super) async fn poll(&self, mut queued: mpsc::Receiver<Region>) {
        let mut batch = Vec::new();
        while queued.recv_many(&mut batch, POLL_BATCH).await > 0 {
            let polls = &mut *self.polls.lock().await;
            match self.poll_batch(&mut polls.reader, &batch).await {
                Ok(None) => {}
                Ok(Some(freshest)) => {
                    polls.probe = Some(freshest);
                    self.received.send_modify(|received| received.needs_confirming = true);
                }
                Err(error) => {
                    self.context.progress().health(self.store.id).fail(error);
                    // The rest would fail likewise, and may have other leaders by the next tick.
                    while queued.try_recv().is_ok() {}
                }
            }
            batch.clear();
        }
    }

    pub(super) async fn poll_probe(&self) -> Result<()> {
        let polls = &mut *self.polls.lock().await;
        if let Some(probe) = polls.probe.take() {
            polls.probe = self.poll_batch(&mut polls.reader, &[probe]).await?;
        }
        Ok(())
    }

    /// If the answers raise any span, returns the region that is furthest.
    async fn poll_batch(
        &self,
        reader: &mut TableReader,
        regions: &[Region],
    ) -> Result<Option<Region>> {
        sample(&mut self.context.progress().activity.poll_batches, regions.len());
        let polling = self.context.backend.regions.poll(self.store.id, regions);
        let answers = self.ask("report checkpoints", Deadline::background(), polling).await?;
        let (mut entries, mut answered) = (Vec::new(), Vec::new());
        {
            let mut progress = self.context.progress();
            for (region, answer) in regions.iter().zip(&answers) {
                match *answer {
                    Polled::Flushed(at) => {
                        entries.push(Flushed::new(region.range.clone(), at));
                        answered.push((at, region));
                    }
                    Polled::EpochNotMatch => progress.activity.epoch_not_match += 1,
                    _ => progress.activity.not_leader += 1,
                }
            }
            progress.activity.polled += entries.len() as u64;
            progress.health(self.store.id).denies_regions = answers.contains(&Polled::NotLeader);
        }
        // The next tick makes a new link to a store that has restarted.
        if reader.claims.confirmed_by(&entries).is_some() && self.has_restarted().await? {
            return Ok(None);
        }
        let has_raised = self.absorb(reader, &entries, Arrival::Polled).await?;
        let freshest = answered.into_iter().max_by_key(|&(at, _)| at).filter(|_| has_raised);
        Ok(freshest.map(|(_, region)| region.clone()))
    }

    /// A store tells PD of its start before it serves, so this covers every answer so far.
    async fn has_restarted(&self) -> Result<bool> {
        let listing = self.context.backend.locator.stores();
        let stores = Deadline::background().call("list the stores", listing).await?;
        Ok(!stores.iter().any(|store| is_same_process(store, &self.store)))
    }

    /// Tells whether `entries` raised any span.
    async fn absorb(
        &self,
        reader: &mut TableReader,
        entries: &[Flushed],
        arrival: Arrival,
    ) -> Result<bool> {
        let (context, store) = (&self.context, self.store.id);
        let now = Deadline::background().call("read PD's clock", context.backend.clock.now()).await;
        let mut progress = context.progress();
        let reading = now.and_then(|now| reader.read(entries, arrival, now)).map_err(|error| {
            error.context(format!("cannot use the checkpoints of store {store}"))
        })?;
        let Raised { has_raised, has_freed } = progress.absorb(entries, &reading, &context.config);
        // What an earlier stream brought and did not see confirmed has just been claimed anew.
        let is_believed = entries.iter().any(|entry| reading.believes(entry));
        let has_claimed = has_raised || (arrival == Arrival::Initial && is_believed);
        if arrival == Arrival::Initial && context.is_owner {
            // Fresh values spare a new owner the wait for the store's own next flush.
            let is_old = reading.received_at.duration_since(reading.flushed_at) > OLD_TABLE;
            let wants_fresh = if is_believed { is_old } else { progress.would_raise(entries) };
            if wants_fresh {
                self.flush_request.notify_one();
            }
        }
        self.received.send_modify(|received| {
            received.flushes += u64::from(arrival != Arrival::Polled || reading.confirms);
            received.confirmed_up_to = received.confirmed_up_to.max(reading.confirmed_up_to);
            if has_freed {
                received.freed_at = reading.received_at;
            }
            if has_claimed {
                received.raised_at = reading.received_at;
                received.needs_confirming |= !received.is_asked;
            }
        });
        Ok(has_raised)
    }
}
