//! Leases: timers that take their keys with them when they run out.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;
use tonic::Status;

#[derive(Default)]
pub(crate) struct Leases {
    pub live: BTreeMap<i64, Lease>,
    pub granted: i64,
}

#[derive(Clone, Copy)]
pub(crate) struct Lease {
    pub ttl_secs: i64,
    pub deadline: Instant,
}

impl Lease {
    pub fn starting_now(ttl_secs: i64) -> Self {
        Self { ttl_secs, deadline: Instant::now() + Duration::from_secs(ttl_secs.unsigned_abs()) }
    }
}

impl Leases {
    pub(crate) fn get(&self, id: i64) -> Option<Lease> {
        self.live.get(&id).copied()
    }

    pub(crate) fn ids(&self) -> Vec<i64> {
        self.live.keys().copied().collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.live.len()
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.live.values().map(|lease| lease.deadline).min()
    }

    /// Returns the leases that have run out, in the order in which they did.
    pub(crate) fn expired(&self) -> Vec<i64> {
        let mut ids = self.ids();
        ids.retain(|id| self.live[id].deadline <= Instant::now());
        ids.sort_by_key(|id| self.live[id].deadline);
        ids
    }

    pub(crate) fn renew_all(&mut self) {
        self.live.values_mut().for_each(|lease| *lease = Lease::starting_now(lease.ttl_secs));
    }
}

pub(crate) fn lease_not_found() -> Status {
    Status::not_found("etcdserver: requested lease not found")
}
