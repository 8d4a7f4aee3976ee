//! Removing the expired barriers that new PD cannot.
//!
//! Only a claim purges them, all in one etcd transaction, which may hold 128 operations. Once too
//! many have expired, every claim fails for good.
//!
//! `DeleteGCBarrier` would also remove a barrier that its owner has just set again. So each is
//! deleted in etcd, on the condition that it has not been written since before it expired.

use std::collections::BTreeSet;
use std::time::Duration;

use gcutil::Result;
use tokio::time::sleep;

use super::{barriers, stored};
use crate::Client;

/// PD rounds the time left down, so a barrier with none may be live for this long.
const LAST_SECOND: Duration = Duration::from_secs(1);

pub(super) async fn expired_barriers(client: &Client) -> Result<()> {
    let own_prefix = stored::holds_prefix(client);
    let global_prefix = format!("/pd/{}/gc/global_gc_barriers/", client.cluster_id());
    let mut stored = client.etcd().list(&own_prefix).await?;
    stored.extend(client.etcd().list(&global_prefix).await?);

    let listing = barriers::list(client.pd()).await?;
    let global = listing.global(client.pd()).await?;
    let mut expired = BTreeSet::new();
    for (prefix, barriers) in [(own_prefix, &listing.own), (global_prefix, &global)] {
        let spent = barriers.iter().filter(|barrier| !barrier.has_time_left());
        expired.extend(spent.map(|barrier| format!("{prefix}{}", barrier.id).into_bytes()));
    }
    tracing::info!(
        count = expired.len(),
        "removing expired holds, since PD cannot purge so many at once"
    );
    sleep(LAST_SECOND).await;

    for entry in stored.iter().filter(|entry| expired.contains(&*entry.key)) {
        client.etcd().remove_if_unchanged(entry).await?;
    }
    Ok(())
}
