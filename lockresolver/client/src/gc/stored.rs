//! Holds as PD keeps them in etcd, for those that no gRPC call lists.

use std::time::Duration;

use gcutil::{Hold, Result, Timestamp};
use locktide_proto::mvccpb::KeyValue;
use serde::Deserialize;

use super::FOREVER;
use crate::{Client, broken};

#[derive(Deserialize)]
pub(super) struct ServiceSafePoint {
    pub(super) service_id: String,
    /// In Unix seconds. The entry is live throughout that second.
    expired_at: i64,
    safe_point: u64,
}

impl ServiceSafePoint {
    pub(super) fn decode(stored: &KeyValue) -> Result<Self> {
        serde_json::from_slice(&stored.value).map_err(|error| {
            broken(format!("the hold at {} is unreadable: {error}", stored.key.escape_ascii()))
        })
    }

    pub(super) fn at(&self) -> Timestamp {
        Timestamp::new(self.safe_point)
    }

    /// Describes the entry under the name `id`, unless it has expired.
    pub(super) fn to_hold(&self, id: &str, now: Timestamp) -> Option<Hold> {
        let now_seconds = (now.physical_ms() / 1000).cast_signed();
        let left = Duration::from_secs(self.expired_at.abs_diff(now_seconds));
        let expires_in = (self.expired_at != FOREVER).then_some(left);
        (self.expired_at >= now_seconds).then(|| Hold::new(id, self.at(), expires_in))
    }
}

/// Where legacy PD keeps its service safe points, and new PD its barriers.
pub(super) fn holds_prefix(client: &Client) -> String {
    format!("/pd/{}/gc/safe_point/service/", client.cluster_id())
}
