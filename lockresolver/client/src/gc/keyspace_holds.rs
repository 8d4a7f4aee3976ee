//! Holds that were taken for one keyspace.
//!
//! Legacy PD accepts one for any keyspace, and keeps it apart, where it limits no claim of ours.
//! Yet TiKV applies our safe point to every keyspace. An upgrade leaves such a hold where it is, and
//! for a keyspace without its own GC, new PD has no call that lists or removes it. So on both
//! generations they are read from etcd, and obeyed here.

use gcutil::{Hold, Result};

use super::CLAIM_ID;
use super::stored::ServiceSafePoint;
use crate::{Client, broken};

/// Returns the live ones. Their names begin with [`Hold::KEYSPACE_PREFIX`].
pub(super) async fn list(client: &Client) -> Result<Vec<Hold>> {
    let prefix = prefix(client);
    let stored = client.etcd().list(&prefix).await?;
    if stored.is_empty() {
        return Ok(Vec::new());
    }
    let now = client.pd().now().await?;
    let mut holds = Vec::new();
    for stored in stored {
        let entry = ServiceSafePoint::decode(&stored)?;
        let path = String::from_utf8_lossy(&stored.key[prefix.len()..]);
        let (keyspace, name) = split(&path).ok_or_else(|| {
            broken(format!("the hold at {} names no keyspace", stored.key.escape_ascii()))
        })?;
        // PD makes this entry by itself, at zero, when the keyspace's first hold is set.
        if entry.service_id != CLAIM_ID {
            holds
                .extend(entry.to_hold(&format!("{}{keyspace}/{name}", Hold::KEYSPACE_PREFIX), now));
        }
    }
    Ok(holds)
}

/// Returns the key in etcd, if `id` names such a hold.
pub(super) fn key_of(client: &Client, id: &str) -> Option<String> {
    let (keyspace, name) = split(id.strip_prefix(Hold::KEYSPACE_PREFIX)?)?;
    (name != CLAIM_ID).then(|| format!("{}{keyspace:08}/{name}", prefix(client)))
}

pub(super) async fn release(client: &Client, key: &str) -> Result<()> {
    match client.etcd().get(key).await? {
        Some(stored) => client.etcd().remove_if_unchanged(&stored).await,
        None => Ok(()),
    }
}

fn prefix(client: &Client) -> String {
    format!("/pd/{}/keyspaces/service_safe_point/", client.cluster_id())
}

fn split(path: &str) -> Option<(u32, &str)> {
    let (keyspace, name) = path.split_once('/')?;
    Some((keyspace.parse().ok()?, name))
}
