//! Why a running backup's checkpoint lags.

use std::time::Duration;

use gcutil::StoreId;

use super::{holds, locks, store_fault};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::facts::{Facts, STALL_LAG, StoreSurvey, Survey};

/// A store renews its hold for this long at each flush.
const FLUSH_HOLD_TTL: Duration = Duration::from_secs(2 * 60 * 60);

/// Returns the causes, the one that keeps the checkpoint furthest back first.
pub(super) fn explain(facts: &Facts, task: &str, survey: &Survey) -> Vec<Cause> {
    let stores = survey.stores.iter();
    let mut causes: Vec<_> =
        stores.filter_map(|(&store, found)| store_cause(facts, task, store, found)).collect();
    causes.extend(survey.leaderless.map(|region| Cause::RegionLeaderless { region }));
    let advancer = facts.advancer.name();
    if let Some(advancer) = advancer {
        // A store that we cannot reach either has been named above, and a hand-over would not help.
        let reachable = facts.cut_off.iter().filter(|&&id| store_fault(facts, id).is_none());
        causes.extend(
            reachable.map(|&store| Cause::AdvancerCutOff { advancer: advancer.into(), store }),
        );
    }
    let pins = survey.stores.values().filter_map(|found| found.pins.as_ref()).flatten();
    causes.extend(locks::name(locks::by_transaction(pins)));
    causes.sort_by_key(|cause| std::cmp::Reverse(lag_behind(cause)));

    if causes.is_empty() {
        // After a split or a leader change, a region goes unreported until the next flush. That is
        // worth a mention only where nothing else explains the lag.
        causes.extend(survey.stores.iter().find_map(|(&store, found)| {
            Some(Cause::RegionUnreported { region: found.unreported?, store })
        }));
        let is_all_flushed =
            survey.is_complete && survey.stores.values().all(|found| found.slowest.is_none());
        let idle = advancer.filter(|_| is_all_flushed);
        causes.extend(idle.map(|advancer| Cause::AdvancerIdle { advancer: advancer.into() }));
    }
    causes
}

/// Says what is wrong with one store, other than locks.
fn store_cause(facts: &Facts, task: &str, store: StoreId, found: &StoreSurvey) -> Option<Cause> {
    if let Some(error) = found.failure.clone() {
        return store_fault(facts, store).or(Some(Cause::StoreUnreachable { store, error }));
    }
    if found.is_switched_off {
        return Some(Cause::StoreBackupOff { store });
    }
    let Some(newest) = found.newest else { return Some(Cause::StoreNotServing { store }) };
    let (region, checkpoint) = found.slowest?;
    if !found.pins.as_ref()?.is_empty() {
        return None;
    }
    // If all its regions were pinned until a moment ago, only its hold shows that it flushes.
    let hold = facts.holds().iter().find(|hold| hold.id == holds::flush_hold(task, store));
    let renewed = hold.and_then(|hold| hold.expires_in).map(|it| FLUSH_HOLD_TTL.saturating_sub(it));
    let is_flushing = facts.age(newest) < STALL_LAG || renewed.is_some_and(|ago| ago < STALL_LAG);
    let lag = facts.age(checkpoint);
    Some(match is_flushing {
        true => Cause::RegionTrailing { region, store, lag },
        false => Cause::StoreNotFlushing { store, lag },
    })
}

/// Returns how far back `cause` keeps the checkpoint. Where nothing is reported, it cannot move.
fn lag_behind(cause: &Cause) -> Duration {
    match cause {
        Cause::OrphanTransaction(pin) | Cause::LiveTransaction(pin) => pin.age,
        Cause::RegionTrailing { lag, .. } | Cause::StoreNotFlushing { lag, .. } => *lag,
        Cause::MoreTransactions { .. } => Duration::ZERO,
        _ => Duration::MAX,
    }
}
