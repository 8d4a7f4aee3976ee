//! Getting one request to the leader of a region that keeps moving.
//!
//! Each attempt locates the key afresh and builds its request for the region found, so a split or
//! a merge changes what is asked. A store's refusal either corrects the route, or says to wait,
//! or is final. A store that does not answer says nothing, so the next attempt goes to another
//! replica: that wakes a sleeping region, whose election PD would otherwise never hear of.

use std::sync::Arc;
use std::time::Duration;

use futures::TryFutureExt;
use gcutil::{Backoff, Error, Key, Region, Result, StoreId};
use locktide_proto::kvrpcpb::Context;
use locktide_proto::{errorpb, metapb};

use super::link::Request;
use super::replies::quoted;
use super::stores::Target;
use crate::routing::{Replica, Route, Router};
use crate::{Client, refused, unavailable};

/// Outlasts an election in a region, which takes up to twenty seconds.
const RETRY_BUDGET: Duration = Duration::from_secs(40);
/// A busy store is alive, and worth waiting for through a long write stall.
const BUSY_BUDGET: Duration = Duration::from_secs(600);
const LONGEST_BUSY_PAUSE: Duration = Duration::from_secs(10);
/// News of a new leader or new bounds is followed at once this many times. More is a loop.
const FREE_CORRECTIONS: u32 = 3;
/// A store abandons a write that has waited this long, well before our own deadline.
const MAX_EXECUTION_MS: u64 = 20_000;

impl Client {
    /// Sends what `build` makes for the region that holds `key`, and returns that region with the
    /// reply. Returns nothing if `build` declines the region.
    pub(super) async fn dispatch<R: Request>(
        &self,
        key: &Key,
        build: impl Fn(&Region) -> Option<R>,
    ) -> Result<Option<(Arc<Route>, R::Reply)>> {
        let mut retries: Option<Box<Retries>> = None;
        loop {
            let route = self.0.router.locate(key).await?;
            let Some(mut request) = build(&route.region) else { return Ok(None) };
            let replica = match &retries {
                Some(retries) => retries.choose(&route),
                None => route.leader().unwrap_or(route.voters[0]),
            };
            request.set_context(self.context::<R>(&route, replica));
            let store = self.0.stores.get(replica.store);
            let (reaction, error) = match self.0.stores.send(&store, &request).await {
                Ok(mut reply) => match R::take_region_error(&mut reply) {
                    Some(error) => {
                        let (store_id, what, reason) = (replica.store, R::WHAT, reason(&error));
                        let message = format!("store {store_id} cannot {what}: {reason}");
                        match react(&self.0.router, &route, replica, &store, *error)? {
                            Reaction::Fail => (Reaction::Fail, refused(message)),
                            reaction => (reaction, unavailable(message)),
                        }
                    }
                    None if route.region.leader == Some(replica.store) => {
                        return Ok(Some((route, reply)));
                    }
                    None => return Ok(Some((self.0.router.learn(route.led_by(replica)), reply))),
                },
                Err(error) if error.is_transient() => {
                    self.0.router.forget(&route);
                    (Reaction::GoAround(replica.store), error)
                }
                Err(error) => (Reaction::Fail, error),
            };
            let id = route.region.id;
            let retries = retries.get_or_insert_with(|| Box::new(Retries::new(id.0)));
            let paused = Box::pin(retries.pause(reaction, error)).await;
            // Whoever scans has chosen the region and names it, but a key can lie anywhere.
            let place = |error: Error| error.context(format!("region {id}"));
            paused.map_err(|error| if R::IS_SCAN { error } else { place(error) })?;
        }
    }

    /// As [`dispatch`](Self::dispatch), for a request that suits any region that holds `key`.
    pub(super) fn send<R: Request>(
        &self,
        key: &Key,
        build: impl Fn(&Region) -> R,
    ) -> impl Future<Output = Result<(Arc<Route>, R::Reply)>> {
        let sent = self.dispatch(key, move |region| Some(build(region)));
        sent.map_ok(|sent| sent.expect("no region was declined"))
    }

    fn context<R: Request>(&self, route: &Route, replica: Replica) -> Context {
        let Region { id, version, .. } = route.region;
        let store_id = replica.store.0;
        Context {
            cluster_id: self.cluster_id(),
            region_id: id.0,
            region_epoch: Some(metapb::RegionEpoch { conf_ver: route.conf_version, version }),
            peer: Some(metapb::Peer { id: replica.id, store_id, ..Default::default() }),
            max_execution_duration_ms: if R::IS_SCAN { 0 } else { MAX_EXECUTION_MS },
            // TiDB's name for this work, by which stores label and throttle it as background.
            request_source: "internal_gc".into(),
            ..Default::default()
        }
    }
}

/// What to do about a failed attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reaction {
    /// The route has been corrected.
    Follow,
    /// The condition passes in moments.
    Wait,
    /// The condition takes seconds to pass.
    WaitLong,
    /// This store does not answer, or cannot serve the region. Ask another replica.
    GoAround(StoreId),
    /// The store is overloaded, and asks for at least this pause.
    SlowDown(Duration),
    Fail,
}

/// Corrects what `error` shows to be wrong.
fn react(
    router: &Router,
    route: &Arc<Route>,
    asked: Replica,
    store: &Target,
    error: errorpb::Error,
) -> Result<Reaction> {
    let reload = |reaction| {
        router.forget(route);
        Ok(reaction)
    };
    if let Some(not_leader) = error.not_leader {
        let hint = not_leader.leader.as_ref().and_then(Replica::voter);
        let Some(leader) = hint.filter(|&leader| leader != asked) else {
            return reload(Reaction::GoAround(asked.store));
        };
        router.learn(route.led_by(leader));
        Ok(Reaction::Follow)
    } else if let Some(mismatch) = error.epoch_not_match {
        router.forget(route);
        let mut reaction = Reaction::Wait;
        for region in mismatch.current_regions {
            // The store may be the one that is behind. The parts of a split start on its leader.
            let current = Route::parse(region, Some(asked.store))?;
            if let Some(current) = current.filter(|new| new.region.version > route.region.version) {
                router.learn(current);
                reaction = Reaction::Follow;
            }
        }
        Ok(reaction)
    } else if let Some(busy) = error.server_is_busy {
        store.note_busy();
        Ok(Reaction::SlowDown(Duration::from_millis(busy.backoff_ms).min(LONGEST_BUSY_PAUSE)))
    } else if error.store_not_match.is_some() {
        store.unlink();
        reload(Reaction::GoAround(asked.store))
    } else if error.is_witness.is_some() || error.recovery_in_progress.is_some() {
        reload(Reaction::GoAround(asked.store))
    } else if error.disk_full.is_some() {
        Ok(Reaction::WaitLong)
    } else if error.flashback_in_progress.is_some()
        || error.flashback_not_prepared.is_some()
        || error.raft_entry_too_large.is_some()
        // A store gives this refusal no field of its own.
        || error.message.contains("invalid max_ts update")
    {
        Ok(Reaction::Fail)
    } else if error.stale_command.is_some()
        || error.region_not_initialized.is_some()
        || error.max_timestamp_not_synced.is_some()
        || error.read_index_not_ready.is_some()
        || error.proposal_in_merging_mode.is_some()
    {
        Ok(Reaction::Wait)
    } else {
        // The region, the key or the replica is elsewhere, or the error is one that we do not know.
        reload(Reaction::Wait)
    }
}

fn reason(error: &errorpb::Error) -> String {
    match &error.not_leader {
        Some(not_leader) if not_leader.leader.is_none() => "the region has no leader".to_owned(),
        _ if error.message.is_empty() => "it gave a region error without a message".to_owned(),
        _ => quoted(&error.message),
    }
}

/// The state of a request that has failed at least once.
struct Retries {
    seed: u64,
    corrections: u32,
    detours: usize,
    /// The store that the last attempt could not use.
    avoid: Option<StoreId>,
    /// Why the leader's store failed. That says more than the refusals of the other replicas.
    outage: Option<Error>,
    short: Backoff,
    long: Backoff,
    busy: Backoff,
}

impl Retries {
    fn new(seed: u64) -> Self {
        let backoff = |first_ms, longest, budget| {
            Backoff::new(Duration::from_millis(first_ms), longest, budget).seeded(seed)
        };
        Self {
            seed,
            corrections: 0,
            detours: 0,
            avoid: None,
            outage: None,
            short: backoff(2, Duration::from_secs(1), RETRY_BUDGET),
            long: backoff(50, Duration::from_secs(2), RETRY_BUDGET),
            busy: backoff(2_000, LONGEST_BUSY_PAUSE, BUSY_BUDGET),
        }
    }

    /// Prefers the leader. Failing that, it takes the voters in turn.
    fn choose(&self, route: &Route) -> Replica {
        let usable = |replica: &Replica| Some(replica.store) != self.avoid;
        let in_turn = route.voters.iter().copied().cycle().skip(self.detours % route.voters.len());
        let other = || in_turn.take(route.voters.len()).find(usable);
        route.leader().filter(usable).or_else(other).unwrap_or(route.voters[0])
    }

    async fn pause(&mut self, reaction: Reaction, error: Error) -> Result<()> {
        tracing::debug!(?reaction, "{error:#}");
        self.avoid = None;
        match reaction {
            Reaction::Fail => Err(error),
            Reaction::Follow if self.corrections < FREE_CORRECTIONS => {
                self.corrections += 1;
                Ok(())
            }
            Reaction::Follow => self.short.pause_after(self.outage.take().unwrap_or(error)).await,
            Reaction::Wait => self.short.pause_after(error).await,
            Reaction::WaitLong => self.long.pause_after(error).await,
            Reaction::GoAround(store) => {
                (self.avoid, self.outage) = (Some(store), Some(error.clone()));
                self.detours += 1;
                self.long.pause_after(error).await
            }
            Reaction::SlowDown(at_least) => {
                let (paused, ()) = tokio::join!(biased; self.busy.pause_after(error), tokio::time::sleep(at_least));
                // Time spent on a busy store is not charged to the other budgets.
                *self = Self { busy: self.busy.clone(), ..Self::new(self.seed) };
                paused
            }
        }
    }
}
