//! A round of polite lock resolving, over the regions that are due for it.
//!
//! TiKV itself judges whether a transaction has expired, so a round is safe at any time and may
//! be cancelled at any point. It does not move a checkpoint: only the store's next flush does.

use std::time::Duration;

use futures::{StreamExt, future, stream};
use gcutil::{
    Error, ErrorKind, Policy, Result, Tally, Timestamp, WalkOptions, resolve_locks_for_range,
};

use crate::Cause;
use crate::backend::Deadline;
use crate::pins::Scan;
use crate::session::Context;
use crate::suspect::Suspect;

/// The next round waits for this one, so a store that hangs must not keep it long. Whatever was
/// resolved stays resolved, and so a region with very many locks just takes several rounds.
const DEADLINE: Duration = Duration::from_secs(30);
/// A failed scan sits out the round after its own, so that it cannot crowd out the others.
const RETRY_AFTER: Duration = Duration::from_secs(DEADLINE.as_secs() * 3 / 2);
/// As many ranges as TiDB resolves at once.
pub(crate) const GROUPS_AT_ONCE: usize = 8;
/// The scans that a group gets in vain. More than one, as readers clear some regions by chance.
const FIRST_WAVE: usize = 4;
/// One store's default share of requests.
const LARGEST_WAVE: usize = 16;
/// Younger transactions are nearly all alive, and their writes in flight would fail the scan.
const YOUNG: Duration = Duration::from_secs(2);

/// Scans `groups`, judging expiry at `now`.
pub(crate) async fn run(context: &Context, groups: Vec<Vec<Suspect>>, now: Timestamp) {
    let round = Round { context, now, deadline: Deadline::after(DEADLINE) };
    stream::iter(groups).for_each_concurrent(GROUPS_AT_ONCE, |group| round.scan_group(group)).await;
}

struct Round<'a> {
    context: &'a Context,
    now: Timestamp,
    deadline: Deadline,
}

impl Round<'_> {
    /// Scans a group in growing waves, for as long as each wave clears something.
    async fn scan_group(&self, group: Vec<Suspect>) {
        let (mut rest, mut size) = (group.iter(), FIRST_WAVE);
        while !self.deadline.has_passed() {
            let wave: Vec<_> = {
                let pins = &self.context.progress().pins;
                rest.by_ref().filter(|it| !pins.is_store_at_fault(it.store)).take(size).collect()
            };
            let scans = future::join_all(wave.iter().map(|suspect| self.scan(suspect))).await;
            let scans: Vec<_> = scans.into_iter().flatten().collect();
            let Some(next) = rest.as_slice().first() else { return };
            if !scans.iter().any(|scan| matches!(scan.cause, Cause::Cleared))
                && let Some(until) = scans.iter().map(|scan| scan.due).min()
            {
                return self.context.progress().pins.rest(next.checkpoint, until);
            }
            size = LARGEST_WAVE.min(size * 2);
        }
    }

    /// Scans `suspect`, unless PD says that the report of it is out of date.
    async fn scan(&self, suspect: &Suspect) -> Option<Scan> {
        let Self { context, now, deadline } = *self;
        let leader = match context.backend.locate(&suspect.range).await {
            Some(region) => suspect.leader_in(&region),
            None => Some(suspect.store),
        };
        let Some(leader) = leader else {
            context.progress().pins.forget(suspect);
            return None;
        };
        // Looking past what pins the region now clears the orphans that would pin it next.
        let started_before = now.saturating_sub(YOUNG).max(suspect.latest_pin().next());
        let (policy, options) = (Policy::expired(started_before, now), WalkOptions::default());
        let resolver = &*context.backend.resolver;
        let walking = resolve_locks_for_range(resolver, &suspect.range, policy, &options);
        let walked = deadline.call("resolve its locks", walking).await;

        let mut progress = context.progress();
        progress.activity.scans += 1;
        match &walked {
            Ok(tally) => {
                progress.activity.committed += tally.committed();
                progress.activity.rolled_back += tally.rolled_back();
            }
            Err(_) => progress.activity.failed_scans += 1,
        }
        let scan = judge(suspect, walked, now, context.config.stall_age());
        match scan.cause {
            Cause::Cleared => {
                let (store, checkpoint) = (leader.0, suspect.checkpoint.get());
                tracing::info!(store, checkpoint, "a region's checkpoint is no longer pinned");
                progress.to_flush.insert(leader);
            }
            // A reader, or the scan of another region of the transaction, was there first.
            Cause::NoLock if suspect.is_worth_a_flush => {
                progress.to_flush.insert(leader);
            }
            _ => {}
        }
        progress.pins.record(suspect, scan.clone());
        Some(scan)
    }
}

/// Decides what a walk says about a suspect, and when to look again if it stays stuck.
fn judge(suspect: &Suspect, walked: Result<Tally>, now: Timestamp, patience: Duration) -> Scan {
    let much_later = now.saturating_add(patience);
    let (cause, due) = match walked.and_then(|tally| seen_far_enough(suspect, tally)) {
        Err(error) => (Cause::ScanFailed(error), now.saturating_add(RETRY_AFTER)),
        Ok(tally) => {
            let mut pinning = tally
                .alive()
                .filter(|txn| txn.changes_values && txn.start_ts <= suspect.latest_pin());
            match pinning.next() {
                // A long TTL is not waited out: the primary may commit and its client then die.
                Some(txn) => (Cause::LiveTransaction(txn.clone()), txn.expires_at.min(much_later)),
                None if suspect.was_live || tally.committed() + tally.rolled_back() > 0 => {
                    (Cause::Cleared, much_later)
                }
                None => (Cause::NoLock, much_later),
            }
        }
    };
    let blames_store = match cause {
        Cause::ScanFailed(_) => true,
        // A younger checkpoint may just be that of a transaction that has ended since the flush.
        Cause::NoLock => now.duration_since(suspect.checkpoint) > patience,
        _ => false,
    };
    Scan { at: now, cause, due, blames_store }
}

/// A write in flight makes the walk lower its bound, possibly below the lock that pins.
fn seen_far_enough(suspect: &Suspect, tally: Tally) -> Result<Tally> {
    match tally.unseen_from() {
        Some(start_ts) if start_ts <= suspect.latest_pin() => {
            let message = format!("transaction {start_ts} has a write in flight");
            Err(Error::new(ErrorKind::locked(start_ts), message))
        }
        _ => Ok(tally),
    }
}
