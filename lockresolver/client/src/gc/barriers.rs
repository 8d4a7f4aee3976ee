//! The new API, in which PD itself keeps the safe points below the barriers.

use std::time::Duration;

use gcutil::{Blocker, GcState, Grant, Hold, PdApi, Result, SafePoints, Timestamp, TxnSafePoint};
use locktide_proto::pdpb;

use super::{FOREVER, collected, purge};
use crate::pd::{Declined, Pd, TOO_MANY_OPERATIONS};
use crate::{Client, broken, unavailable};

// No request here has a keyspace scope. An empty one would mean keyspace 0, not the whole cluster.

/// What new PD says of GC.
pub(super) struct Listing {
    txn_safe_point: Timestamp,
    gc_safe_point: Timestamp,
    pub(super) own: Vec<Barrier>,
    /// PD 26.3 leaves these out.
    global: Option<Vec<Barrier>>,
}

#[derive(Clone)]
pub(super) struct Barrier {
    pub(super) id: String,
    at: u64,
    ttl_seconds: i64,
}

impl Listing {
    /// Returns the barriers that limit every keyspace.
    pub(super) async fn global(&self, pd: &Pd) -> Result<Vec<Barrier>> {
        if let Some(global) = &self.global {
            return Ok(global.clone());
        }
        let reply = pd.call_if_supported("list its global GC barriers", |pd| async move {
            let request = pdpb::GetAllKeyspacesGcStatesRequest {
                header: pd.header.clone(),
                exclude_gc_barriers: true,
                exclude_global_gc_barriers: false,
            };
            pd.client().get_all_keyspaces_gc_states(request).await
        });
        let listed = reply.await?.into_iter().flat_map(|reply| reply.global_gc_barriers);
        Ok(listed.map(Barrier::global).collect())
    }

    pub(super) async fn state(&self, pd: &Pd) -> Result<GcState> {
        let mut state = GcState::new(PdApi::New, self.txn_safe_point, self.gc_safe_point);
        let global = self.global(pd).await?;
        state.holds = self.own.iter().chain(&global).filter_map(Barrier::to_hold).collect();
        Ok(state)
    }

    /// A program that ran GC on legacy PD may have moved only the GC safe point.
    fn earliest_hold(&self) -> Timestamp {
        self.txn_safe_point.max(self.gc_safe_point)
    }
}

impl Barrier {
    fn own(info: pdpb::GcBarrierInfo) -> Self {
        Self { id: info.barrier_id, at: info.barrier_ts, ttl_seconds: info.ttl_seconds }
    }

    fn global(info: pdpb::GlobalGcBarrierInfo) -> Self {
        Self { id: info.barrier_id, at: info.barrier_ts, ttl_seconds: info.ttl_seconds }
    }

    /// An expired barrier is listed, with no time left, until a claim purges it.
    pub(super) fn has_time_left(&self) -> bool {
        self.ttl_seconds > 0
    }

    fn to_hold(&self) -> Option<Hold> {
        let left = Duration::from_secs(self.ttl_seconds.unsigned_abs());
        let expires_in = (self.ttl_seconds != FOREVER).then_some(left);
        self.has_time_left().then(|| Hold::new(&self.id, Timestamp::new(self.at), expires_in))
    }
}

/// Returns nothing if it is a legacy PD.
pub(super) async fn probe(pd: &Pd) -> Result<Option<Listing>> {
    let reply = pd.call_if_supported("report its GC state", |pd| async move {
        let (header, include_global_gc_barriers) = (pd.header.clone(), true);
        let request =
            pdpb::GetGcStateRequest { header, include_global_gc_barriers, ..Default::default() };
        pd.client().get_gc_state(request).await
    });
    let Some(reply) = reply.await? else { return Ok(None) };
    let found = reply.gc_state.ok_or_else(|| broken("PD's reply lacks the GC state"))?;
    Ok(Some(Listing {
        txn_safe_point: Timestamp::new(found.txn_safe_point),
        gc_safe_point: Timestamp::new(found.gc_safe_point),
        own: found.gc_barriers.into_iter().map(Barrier::own).collect(),
        global: (reply.global_gc_barriers)
            .map(|global| global.barriers.into_iter().map(Barrier::global).collect()),
    }))
}

/// As [`probe`], for a PD that was new a moment ago.
pub(super) async fn list(pd: &Pd) -> Result<Listing> {
    probe(pd)
        .await?
        .ok_or_else(|| unavailable("a PD member of an older release has become the leader"))
}

pub(super) async fn claim(client: &Client, listing: &Listing, target: Timestamp) -> Result<Grant> {
    // PD grants again what it has granted before, even past a hold that an older member accepted
    // since. Nor does it obey the holds of keyspaces.
    let (wanted, mut blocker) = client.state_from(Some(listing)).await?.limit(target);
    let mut reply = advance_txn(client.pd(), wanted).await?;
    if reply.as_ref().is_err_and(|declined| declined.is(TOO_MANY_OPERATIONS)) {
        purge::expired_barriers(client).await?;
        reply = advance_txn(client.pd(), wanted).await?;
    }
    let (granted, description) = match reply {
        Ok(reply) => {
            (wanted.min(Timestamp::new(reply.new_txn_safe_point)), reply.blocker_description)
        }
        // More than this was granted before, which includes this.
        Err(declined) if declined.is("ErrDecreasingTxnSafePoint") => (wanted, String::new()),
        Err(declined) => return Err(declined.into()),
    };
    if granted < wanted {
        // PD names the blocker only in prose, which serves if the state does not show it.
        let limit = client.state().await.ok().map(|state| state.limit(target));
        let named = limit.filter(|(at, _)| *at <= granted).and_then(|(_, blocker)| blocker);
        blocker = named.or(Some(Blocker::Other(description)));
    }
    Ok(Grant::new(TxnSafePoint::granted(granted), blocker))
}

async fn advance_txn(
    pd: &Pd,
    target: Timestamp,
) -> Result<Result<pdpb::AdvanceTxnSafePointResponse, Declined>> {
    let reply = pd.try_call("advance the transaction safe point", |pd| async move {
        let (header, target) = (pd.header.clone(), target.get());
        let request = pdpb::AdvanceTxnSafePointRequest { header, keyspace_scope: None, target };
        pd.client().advance_txn_safe_point(request).await
    });
    reply.await
}

pub(super) async fn collect(pd: &Pd, target: Timestamp) -> Result<Timestamp> {
    let reply = pd.try_call("advance the GC safe point", |pd| async move {
        let (header, target) = (pd.header.clone(), target.get());
        let request = pdpb::AdvanceGcSafePointRequest { header, keyspace_scope: None, target };
        pd.client().advance_gc_safe_point(request).await
    });
    match reply.await? {
        Ok(reply) => Ok(Timestamp::new(reply.new_gc_safe_point)),
        Err(declined) if declined.is("ErrDecreasingGCSafePoint") => {
            Ok(list(pd).await?.gc_safe_point)
        }
        Err(declined) => Err(declined.into()),
    }
}

pub(super) async fn hold(
    pd: &Pd,
    listing: &Listing,
    id: &str,
    at: Timestamp,
    ttl_seconds: i64,
) -> Result<()> {
    // PD compares a barrier only with the transaction safe point.
    if listing.gc_safe_point > at {
        return Err(collected(at, listing.earliest_hold()));
    }
    let reply = pd.try_call("set a hold", |pd| async move {
        let request = pdpb::SetGcBarrierRequest {
            header: pd.header.clone(),
            keyspace_scope: None,
            barrier_id: id.to_owned(),
            barrier_ts: at.get(),
            ttl_seconds,
        };
        pd.client().set_gc_barrier(request).await
    });
    match reply.await? {
        Ok(_) => Ok(()),
        Err(declined) if declined.is("ErrGCBarrierTSBehindTxnSafePoint") => {
            Err(collected(at, list(pd).await?.earliest_hold()))
        }
        Err(declined) => Err(declined.into()),
    }
}

/// Of a barrier and a global one with the same name, the global one is another owner's, and stays.
pub(super) async fn release(pd: &Pd, listing: &Listing, id: &str) -> Result<()> {
    let reply = pd.call("remove a hold", |pd| async move {
        let (header, barrier_id) = (pd.header.clone(), id.to_owned());
        let request = pdpb::DeleteGcBarrierRequest { header, keyspace_scope: None, barrier_id };
        pd.client().delete_gc_barrier(request).await
    });
    reply.await?;
    let has = |barriers: &[Barrier]| barriers.iter().any(|it| it.id == id && it.has_time_left());
    if has(&listing.own) || !has(&listing.global(pd).await?) {
        return Ok(());
    }
    let reply = pd.call("remove a global GC barrier", |pd| async move {
        let (header, barrier_id) = (pd.header.clone(), id.to_owned());
        let request = pdpb::DeleteGlobalGcBarrierRequest { header, barrier_id };
        pd.client().delete_global_gc_barrier(request).await
    });
    reply.await.map(drop)
}
