//! One attempt at everything that a sweep has left.

use std::collections::VecDeque;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::task::unconstrained;

use super::queues::{StoreHealth, StoreQueues};
use super::{FailedRange, Sweep, Sweeper};
use crate::listing::{Listing, Piece};
use crate::walk::Walk;
use crate::{KeyRange, Policy, Result, Tally};

/// Listing runs this far ahead of the walks, so memory does not grow with the cluster.
const LOOKAHEAD: usize = 4 * Listing::PAGE.get() as usize;
/// A walk spends part of its time waiting on other stores, so a store needs spare ones to stay busy.
const WALKS_PER_REQUEST: usize = 2;
/// More failures than this are an outage: listing them helps nobody, and nor does a retry.
const MOST_FAILURES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    /// A few ranges met transient failures.
    Retry,
    /// The sweep is complete, or cannot be completed now.
    Stop,
}

pub(super) async fn run(sweeper: &Sweeper, policy: Policy, sweep: &mut Sweep) -> Next {
    sweep.failures.clear();
    let requests = sweeper.options.store_concurrency.get() as usize;
    let mut queues = StoreQueues::new(requests.saturating_mul(WALKS_PER_REQUEST));
    let mut unlisted: VecDeque<KeyRange> = sweep.unfinished.iter().cloned().collect();
    let mut listings = FuturesUnordered::new();
    let mut walks = FuturesUnordered::new();
    loop {
        if listings.is_empty() && queues.queued() < LOOKAHEAD {
            listings.extend(unlisted.pop_front().map(|range| async move {
                (Listing::fetch(&*sweeper.locator, &range, Listing::PAGE).await, range)
            }));
        }
        tokio::select! {
            biased;
            Some((listed, range)) = listings.next() => match listed {
                Ok(listing) => {
                    listing.rest.into_iter().for_each(|rest| unlisted.push_front(rest));
                    let ready = listing.pieces.into_iter().filter_map(|piece| queues.admit(piece));
                    walks.extend(ready.map(|piece| walk(sweeper, policy, piece)));
                }
                Err(error) => note_failure(sweep, FailedRange { range, region: None, error }),
            },
            // The walks share one task, and so one budget of tokio's. Once that is spent, every
            // other walk that is ready would be polled in vain, again after each yield.
            Some((piece, tally, walked)) = unconstrained(walks.next()) => {
                let store = piece.region.leader;
                let next = queues.finish(store, note_walk(sweep, piece, tally, walked));
                walks.extend(next.map(|piece| walk(sweeper, policy, piece)));
                sweeper.options.progress.show(&sweep.tally);
            }
            else => break,
        }
    }
    sweep.failures.sort_by(|a, b| a.range.start().cmp(b.range.start()));
    let is_outage = queues.any_closed() || sweep.failures.len() == MOST_FAILURES;
    let is_transient = sweep.failures.iter().any(|failure| failure.error.is_transient());
    if is_transient && !is_outage { Next::Retry } else { Next::Stop }
}

async fn walk(sweeper: &Sweeper, policy: Policy, piece: Piece) -> (Piece, Tally, Result<()>) {
    let mut walk = Walk::new(&*sweeper.resolver, policy, &sweeper.options.walk);
    let walked = walk.run(&piece.range).await;
    (piece, walk.tally, walked)
}

fn note_walk(sweep: &mut Sweep, piece: Piece, tally: Tally, walked: Result<()>) -> StoreHealth {
    sweep.tally.merge(tally);
    let Err(error) = walked else {
        sweep.unfinished.remove(&piece.range);
        return StoreHealth::Answered;
    };
    let is_outage = error.is_transient() && !error.is_elsewhere();
    let health = if is_outage { StoreHealth::Unavailable } else { StoreHealth::Answered };
    note_failure(sweep, FailedRange { range: piece.range, region: Some(piece.region), error });
    health
}

fn note_failure(sweep: &mut Sweep, failure: FailedRange) {
    tracing::debug!("{:#}", failure.to_error());
    if sweep.failures.len() < MOST_FAILURES {
        sweep.failures.push(failure);
    }
}
