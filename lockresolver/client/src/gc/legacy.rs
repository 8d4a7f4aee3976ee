//! The legacy API, in which PD checks almost nothing and the caller has to.
//!
//! PD keeps a list of service safe points, and stores no entry below the lowest that it has. Every
//! update is answered with that lowest entry, and never with an error. The GC safe point is a
//! separate number that accepts any rise, whatever the list says.

use bytes::Bytes;
use gcutil::{Blocker, GcState, Grant, PdApi, Result, Timestamp, TxnSafePoint};
use locktide_proto::pdpb;

use super::stored::{ServiceSafePoint, holds_prefix};
use super::{CLAIM_ID, FOREVER, collected, keyspace_holds, neighbours};
use crate::Client;
use crate::etcd::published_timestamp;
use crate::pd::Pd;

/// client-go polls this key, and fails a read below it rather than return collected data.
const READERS_KEY: &str = "/tidb/store/gcworker/saved_safe_point";

pub(super) async fn state(client: &Client) -> Result<GcState> {
    // In the order that a round does not write them, so the GC safe point never seems to lead.
    let gc_safe_point = gc_safe_point(client.pd()).await?;
    let published = published_timestamp(client.etcd().get(READERS_KEY).await?.as_ref())?;
    let mut state = GcState::new(PdApi::Legacy, published, gc_safe_point);
    let stored = client.etcd().list(holds_prefix(client)).await?;
    let now = client.pd().now().await?;
    for stored in stored {
        let entry = ServiceSafePoint::decode(&stored)?;
        if entry.service_id == CLAIM_ID {
            // PD makes this entry by itself, at zero, when the first hold is set.
            state.claim = Some(entry.at()).filter(|&at| at > Timestamp::ZERO);
        } else {
            state.holds.extend(entry.to_hold(&entry.service_id, now));
        }
    }
    Ok(state)
}

pub(super) async fn claim(client: &Client, target: Timestamp) -> Result<Grant> {
    // An upgrade voids the claim below: new PD accepts any barrier above what is published. It
    // counts its writes under this key, so the publication is conditional on there being none.
    let writes_key = format!("/pd/{}/gc/gc_state_revision", client.cluster_id());
    let writes = client.etcd().get(&writes_key).await?;

    let mut unknown_to_pd = GcState::new(PdApi::Legacy, Timestamp::ZERO, Timestamp::ZERO);
    unknown_to_pd.holds = keyspace_holds::list(client).await?;
    unknown_to_pd.tidb_min_start_ts = neighbours::tidb_min_start_ts(client.etcd()).await?;
    let (wanted, mut blocker) = unknown_to_pd.limit(target);
    // From here on PD accepts no hold below the grant.
    let lowest = update(client.pd(), "accept GC's claim", CLAIM_ID, wanted, FOREVER).await?;
    if lowest.at < wanted {
        blocker = Some(match lowest.id.as_str() {
            CLAIM_ID => Blocker::Other("another GC runner's claim".to_owned()),
            _ => Blocker::Hold(lowest.id),
        });
    }
    let granted = wanted.min(lowest.at);
    client.etcd().raise_decimal(READERS_KEY, granted.get(), (&writes_key, writes.as_ref())).await?;
    // Left at the target, the claim would block holds on intact data once the blocker has gone. PD
    // stores nothing below its lowest entry, so this cannot take back another runner's grant.
    if granted < wanted
        && let Err(error) =
            update(client.pd(), "lower GC's claim", CLAIM_ID, granted, FOREVER).await
    {
        tracing::warn!("{error:#}");
    }
    Ok(Grant::new(TxnSafePoint::granted(granted), blocker))
}

pub(super) async fn collect(pd: &Pd, target: Timestamp) -> Result<Timestamp> {
    let reply = pd.call("advance the GC safe point", |pd| async move {
        let (header, safe_point) = (pd.header.clone(), target.get());
        pd.client()
            .update_gc_safe_point(pdpb::UpdateGcSafePointRequest { header, safe_point })
            .await
    });
    Ok(Timestamp::new(reply.await?.new_safe_point))
}

pub(super) async fn hold(client: &Client, id: &str, at: Timestamp, ttl_seconds: i64) -> Result<()> {
    let pd = client.pd();
    let not_past =
        |safe_point| if safe_point > at { Err(collected(at, safe_point)) } else { Ok(()) };
    // In a rolling upgrade, a newer member may have granted a claim that this one knows nothing of.
    // A value that does not parse stops GC, and must not stop a hold too.
    let published = client.etcd().get(READERS_KEY).await?;
    let published = published_timestamp(published.as_ref()).unwrap_or(Timestamp::ZERO);
    // Applications that run GC themselves move only the GC safe point, so PD would store a hold
    // on data that is gone. The first look keeps it out of the list, and the second closes the race.
    not_past(gc_safe_point(pd).await?.max(published))?;
    not_past(update(pd, "set a hold", id, at, ttl_seconds).await?.at)?;
    not_past(gc_safe_point(pd).await?)
}

pub(super) async fn release(pd: &Pd, id: &str) -> Result<()> {
    update(pd, "remove a hold", id, Timestamp::MAX, 0).await.map(drop)
}

async fn gc_safe_point(pd: &Pd) -> Result<Timestamp> {
    let reply = pd.call("report the GC safe point", |pd| async move {
        pd.client().get_gc_safe_point(pdpb::GetGcSafePointRequest { header: pd.header }).await
    });
    Ok(Timestamp::new(reply.await?.safe_point))
}

struct Lowest {
    id: String,
    at: Timestamp,
}

async fn update(pd: &Pd, what: &str, id: &str, at: Timestamp, ttl: i64) -> Result<Lowest> {
    let reply = pd.call(what, |pd| async move {
        let request = pdpb::UpdateServiceGcSafePointRequest {
            header: pd.header.clone(),
            service_id: Bytes::copy_from_slice(id.as_bytes()),
            ttl,
            safe_point: at.get(),
        };
        pd.client().update_service_gc_safe_point(request).await
    });
    let reply = reply.await?;
    let id = String::from_utf8_lossy(&reply.service_id).into_owned();
    Ok(Lowest { id, at: Timestamp::new(reply.min_safe_point) })
}
