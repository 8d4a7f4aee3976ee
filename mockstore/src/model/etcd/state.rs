//! The keys and the leases together, and the calls on leases.

use locktide_proto::etcdserverpb::{
    LeaseGrantRequest, LeaseGrantResponse, LeaseKeepAliveResponse, LeaseTimeToLiveRequest,
    LeaseTimeToLiveResponse, Member, ResponseHeader,
};
use tokio::time::Instant;
use tonic::Status;

use super::lease::{Lease, Leases};
use super::store::{Span, Store};

/// etcd raises a shorter TTL, so that a lease outlasts an election.
const MIN_TTL_SECS: i64 = 2;
/// etcd refuses a longer TTL.
const MAX_TTL_SECS: i64 = 9_000_000_000;
/// Ids as long as etcd's, with letters in their hexadecimal form.
const FIRST_ID: i64 = 0x694d_8a2f_c0de_0000;

pub(crate) struct State {
    pub cluster_id: u64,
    pub store: Store,
    pub leases: Leases,
    pub members: Vec<Member>,
    /// Rises with each restart. A stream lives as long as the term in which it was opened.
    pub term: u64,
}

impl State {
    pub fn header(&self) -> Option<ResponseHeader> {
        Some(ResponseHeader {
            cluster_id: self.cluster_id,
            member_id: 1,
            revision: self.store.revision(),
            raft_term: self.term,
        })
    }

    /// Ends a lease and deletes its keys, in a revision of their own.
    pub(crate) fn revoke(&mut self, id: i64) {
        self.leases.live.remove(&id);
        for key in self.store.attached_to(id) {
            self.store.delete(&Span::key(&key));
        }
        self.store.commit();
    }

    pub(crate) fn grant(
        &mut self,
        request: LeaseGrantRequest,
    ) -> Result<LeaseGrantResponse, Status> {
        if request.ttl > MAX_TTL_SECS {
            return Err(Status::out_of_range("etcdserver: too large lease TTL"));
        }
        self.leases.granted += 1;
        let id = if request.id == 0 { FIRST_ID + self.leases.granted } else { request.id };
        if self.leases.get(id).is_some() {
            return Err(Status::failed_precondition("etcdserver: lease already exists"));
        }
        let ttl = request.ttl.max(MIN_TTL_SECS);
        self.leases.live.insert(id, Lease::starting_now(ttl));
        Ok(LeaseGrantResponse { header: self.header(), id, ttl, error: String::new() })
    }

    /// Renews a lease. One that is gone gets the TTL 0, and no error.
    pub(crate) fn keep_alive(&mut self, id: i64) -> LeaseKeepAliveResponse {
        let ttl = self.leases.live.get_mut(&id).map_or(0, |lease| {
            *lease = Lease::starting_now(lease.ttl_secs);
            lease.ttl_secs
        });
        LeaseKeepAliveResponse { header: self.header(), id, ttl }
    }

    /// Describes a lease. One that is gone gets the TTL -1, and no error.
    pub(crate) fn time_to_live(&self, request: LeaseTimeToLiveRequest) -> LeaseTimeToLiveResponse {
        let (header, id) = (self.header(), request.id);
        let Some(lease) = self.leases.get(id) else {
            return LeaseTimeToLiveResponse { header, id, ttl: -1, ..Default::default() };
        };
        LeaseTimeToLiveResponse {
            header,
            id,
            ttl: (lease.deadline - Instant::now()).as_secs() as i64,
            granted_ttl: lease.ttl_secs,
            keys: if request.keys { self.store.attached_to(id) } else { Vec::new() },
        }
    }
}
