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
use locktide_proto::metapb;

use super::cause::Cause;
use super::refusals::{LONGEST_BUSY_PAUSE, Reaction, react, reason};
use super::request::Request;
use super::stores::Unanswered;
use crate::routing::{Replica, Route};
use crate::{Client, refused, unavailable};

/// Outlasts an election in a region, which takes up to twenty seconds.
const RETRY_BUDGET: Duration = Duration::from_secs(40);
/// A busy store is alive, and worth waiting for through a long write stall.
const BUSY_BUDGET: Duration = Duration::from_secs(600);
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
            let context = self.context::<R>(&route, replica, request.take_context());
            request.set_context(context);
            let transactions = request.writes_for();
            if self.0.guard.suspects_any(&transactions) {
                Box::pin(self.admit(&transactions)).await?;
            }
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
                Err(Unanswered { error, was_sent }) if error.is_transient() => {
                    self.0.router.forget(&route);
                    if was_sent && !transactions.is_empty() {
                        let store = replica.store;
                        Box::pin(self.look_for_death(store, R::WHAT, key, &transactions)).await?;
                    }
                    if request.history_of().is_some() && Cause::TimedOut.marks(&error) {
                        (Reaction::Fail, error)
                    } else {
                        (Reaction::AskAnother(replica.store), error)
                    }
                }
                Err(Unanswered { error, .. }) => (Reaction::Fail, error),
            };
            let id = route.region.id;
            let retries = retries.get_or_insert_with(|| Box::new(Retries::new()));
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

    pub(super) fn context<R: Request>(
        &self,
        route: &Route,
        replica: Replica,
        own: Context,
    ) -> Context {
        let Region { id, version, .. } = route.region;
        let store_id = replica.store.0;
        Context {
            cluster_id: self.cluster_id(),
            region_id: id.0,
            region_epoch: Some(metapb::RegionEpoch { conf_ver: route.conf_version, version }),
            peer: Some(metapb::Peer { id: replica.id, store_id, ..Default::default() }),
            max_execution_duration_ms: if R::IS_SCAN { 0 } else { MAX_EXECUTION_MS },
            // TiDB's name for this work. Stores label their metrics with it, and throttle it only
            // if a resource group lists `gc` as a background type.
            request_source: "internal_gc".into(),
            ..own
        }
    }
}

/// The state of a request that has failed at least once.
struct Retries {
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
    fn new() -> Self {
        let backoff = |first_ms, longest, budget| {
            Backoff::new(Duration::from_millis(first_ms), longest, budget)
        };
        Self {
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
            Reaction::AskAnother(store) => {
                (self.avoid, self.outage) = (Some(store), Some(error.clone()));
                self.detours += 1;
                self.long.pause_after(error).await
            }
            Reaction::SlowDown(at_least) => {
                let (paused, ()) = tokio::join!(biased; self.busy.pause_after(error), tokio::time::sleep(at_least));
                // Time spent on a busy store is not charged to the other budgets.
                *self = Self { busy: self.busy.clone(), ..Self::new() };
                paused
            }
        }
    }
}
