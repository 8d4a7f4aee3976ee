//! What pins a resolved timestamp.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::time::Duration;

use gcutil::{RegionId, Timestamp};

use crate::diagnosis::LockStatus;
use crate::diagnosis::cause::{Cause, PinningTxn, PrimaryState};
use crate::diagnosis::facts::Facts;

/// One command clears all the rest.
const NAMED_TRANSACTIONS: usize = 3;
/// A janitor has cleared an orphan well before this, so a strict probe does not flap beside one.
const NOTED_LAG: Duration = Duration::from_secs(2 * 60);

pub(super) fn status(facts: &Facts) -> Option<LockStatus> {
    let found = facts.resolved_ts.as_ref()?;
    Some(LockStatus {
        resolved_ts_lag: found.lowest.map(|lowest| facts.age(lowest)),
        resolved_ts_off: found.is_off,
        region: found.pins.first().map(|(region, ..)| *region),
        oldest: by_transaction(&facts.pinning).into_iter().next(),
    })
}

/// Returns the pins that have lasted: the oldest transactions, and one region for each other reason.
pub(super) fn notes(facts: &Facts) -> Vec<Cause> {
    let mut notes = older_than(facts, facts.now.saturating_sub(NOTED_LAG));
    // A store that is silent has a note of its own, and explains any region.
    let is_explained = facts.stores.iter().any(|probed| probed.failure.is_some());
    let Some(found) = facts.resolved_ts.as_ref().filter(|_| !is_explained) else { return notes };
    let lasting = |at| Some(facts.age(at)).filter(|&lag| lag >= NOTED_LAG);
    let regions = found.pins.iter().filter_map(|(region, at, cause)| {
        let (region, lag) = (*region, lasting(*at)?);
        Some(match cause {
            janitor::Cause::ReplicaBehind(store) => {
                Cause::ReplicaBehind { region, store: *store, lag }
            }
            janitor::Cause::Failed(error) => {
                Cause::ResolvedTsTrailing { region: Some(region), lag, error: format!("{error:#}") }
            }
            // The leader counts a lock. If no scan met it, a range deletion has erased it.
            janitor::Cause::Unscanned if !is_lockless(facts, region, *at) => return None,
            cause => {
                let leader_counts_lock = matches!(cause, janitor::Cause::Unscanned);
                Cause::ResolvedTsStuck { region, lag, leader_counts_lock }
            }
        })
    });
    let unfound = found.failure.clone().zip(found.lowest.and_then(lasting));
    let unfound =
        unfound.map(|(error, lag)| Cause::ResolvedTsTrailing { region: None, lag, error });
    for cause in regions.chain(unfound) {
        if notes.iter().all(|noted| discriminant(noted) != discriminant(&cause)) {
            notes.push(cause);
        }
    }
    notes
}

/// Names the transactions that pin a resolved timestamp and started before `limit`.
pub(super) fn older_than(facts: &Facts, limit: Timestamp) -> Vec<Cause> {
    name(by_transaction(facts.pinning.iter().filter(|pin| pin.start_ts < limit)))
}

/// Adds up what each transaction holds on the several stores. The oldest comes first.
pub(super) fn by_transaction<'a>(
    pins: impl IntoIterator<Item = &'a PinningTxn>,
) -> Vec<PinningTxn> {
    let (mut totals, mut sampled) = (BTreeMap::<_, PinningTxn>::new(), false);
    for pin in pins {
        totals.entry(pin.start_ts).or_insert(PinningTxn { locks: 0, ..pin.clone() }).locks +=
            pin.locks;
        sampled |= pin.sampled;
    }
    totals.into_values().map(|pin| PinningTxn { sampled, ..pin }).collect()
}

/// Names the first few, and counts the rest.
pub(super) fn name(pins: Vec<PinningTxn>) -> Vec<Cause> {
    let unnamed = pins.len().saturating_sub(NAMED_TRANSACTIONS) as u64;
    let named = pins.into_iter().take(NAMED_TRANSACTIONS).map(|pin| match pin.state {
        PrimaryState::Alive => Cause::LiveTransaction(pin),
        _ => Cause::OrphanTransaction(pin),
    });
    named.chain((unnamed > 0).then_some(Cause::MoreTransactions { count: unnamed })).collect()
}

/// Tells whether the scans left nothing out, and met no transaction that could pin `region` at `at`.
fn is_lockless(facts: &Facts, region: RegionId, at: Timestamp) -> bool {
    // A transaction is listed under the region of its first lock.
    let could_pin = |pin: &PinningTxn| {
        pin.sampled || pin.start_ts <= at.next() && (pin.region == region || pin.locks > 1)
    };
    facts.unread.is_empty() && !facts.pinning.iter().any(could_pin)
}
