//! What a store's refusal to serve a region means.

use std::sync::Arc;
use std::time::Duration;

use gcutil::{Result, StoreId};
use locktide_proto::errorpb;

use super::replies::quoted;
use super::stores::StoreHandle;
use crate::routing::{Replica, Route, Router};

pub(super) const LONGEST_BUSY_PAUSE: Duration = Duration::from_secs(10);

/// What to do about a failed attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reaction {
    /// The route has been corrected.
    Follow,
    /// The condition passes in moments.
    Wait,
    /// The condition takes seconds to pass.
    WaitLong,
    /// This store does not answer, or cannot serve the region. Ask another replica.
    AskAnother(StoreId),
    /// The store is overloaded, and asks for at least this pause.
    SlowDown(Duration),
    Fail,
}

/// Corrects what `error` shows to be wrong.
pub(super) fn react(
    router: &Router,
    route: &Arc<Route>,
    asked: Replica,
    store: &StoreHandle,
    error: errorpb::Error,
) -> Result<Reaction> {
    let reload = |reaction| {
        router.forget(route);
        Ok(reaction)
    };
    if let Some(not_leader) = error.not_leader {
        let hint = not_leader.leader.as_ref().and_then(Replica::voter);
        let Some(leader) = hint.filter(|&leader| leader != asked) else {
            return reload(Reaction::AskAnother(asked.store));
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
        reload(Reaction::AskAnother(asked.store))
    } else if error.is_witness.is_some() || error.recovery_in_progress.is_some() {
        reload(Reaction::AskAnother(asked.store))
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

/// Words a refusal. Many come with no message, the usual "busy" among them, so the kind leads.
pub(super) fn reason(error: &errorpb::Error) -> String {
    let busy = error.server_is_busy.as_ref();
    let kinds = [
        (
            error.not_leader.as_ref().is_some_and(|it| it.leader.is_none()),
            "the region has no leader",
        ),
        (busy.is_some(), "it is busy"),
        (error.disk_full.is_some(), "a disk is full"),
        (error.stale_command.is_some(), "the leader changed under the request"),
        (error.epoch_not_match.is_some(), "the region has split or merged"),
        (error.max_timestamp_not_synced.is_some(), "its new leader has yet to get a time from PD"),
        (error.flashback_in_progress.is_some(), "the region is in a flashback"),
        (error.flashback_not_prepared.is_some(), "the region's flashback is not prepared"),
    ];
    let kind = kinds.into_iter().find_map(|(is_set, kind)| is_set.then_some(kind));
    let texts = busy.map(|busy| &busy.reason).into_iter().chain([&error.message]);
    match (kind, texts.into_iter().find(|text| !text.is_empty())) {
        (Some(kind), Some(text)) => format!("{kind}: {}", quoted(text)),
        (Some(kind), None) => kind.to_owned(),
        (None, Some(text)) => quoted(text),
        (None, None) => "it gave a region error without a message".to_owned(),
    }
}
