//! Leases, which take a dead process's keys away.
//!
//! etcd starts a lease's timer when it receives a renewal. Counting from just before that renewal
//! was *sent* errs on the safe side: this process gives the lease up no later than etcd does.

use std::time::Duration;

use futures::stream::{self, StreamExt};
use gcutil::Result;
use locktide_proto::Channel;
use locktide_proto::etcdserverpb::lease_client::LeaseClient;
use locktide_proto::etcdserverpb::{
    LeaseGrantRequest, LeaseKeepAliveRequest, LeaseRevokeRequest, LeaseTimeToLiveRequest,
};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tonic::{Code, Status};

use super::{Etcd, LONGEST_PAUSE};
use crate::broken;

/// As long as TiDB's, and so the longest that a crashed leader is missed.
const TTL: Duration = Duration::from_secs(60);
/// Leaves two thirds of the lease for riding out an outage.
const RENEW_AFTER: Duration = Duration::from_secs(TTL.as_secs() / 3);
/// How late a renewal may be before its sender counts as silent. etcd rounds to seconds.
const LATE_RENEWAL_SECONDS: i64 = 5;

/// A lease of ours. If it is dropped, the next grant revokes it.
pub(super) struct Lease {
    etcd: Etcd,
    id: i64,
    requested_at: Instant,
}

impl Etcd {
    pub(super) async fn grant(&self) -> Result<Lease> {
        // etcd gives each lease a fresh term after an outage. Without this, a process would then
        // queue for a minute behind its own former self.
        let abandoned = self.0.abandoned.lock().clone();
        for id in abandoned {
            self.revoke(id).await?;
            self.0.abandoned.lock().remove(&id);
        }

        let requested_at = Instant::now();
        let request = LeaseGrantRequest { ttl: TTL.as_secs() as i64, id: 0 };
        let attempt = |channel: Channel| async move {
            self.check_member(channel.clone()).await?;
            LeaseClient::new(channel).lease_grant(request).await
        };
        let reply = self.call("take a lease", attempt).await?.into_inner();
        if reply.id == 0 || reply.ttl < request.ttl {
            return Err(broken(format!("etcd granted no lease of {TTL:?}: {:?}", reply.error)));
        }
        Ok(Lease { etcd: self.clone(), id: reply.id, requested_at })
    }

    async fn revoke(&self, id: i64) -> Result<()> {
        let attempt = |channel| async move {
            match LeaseClient::new(channel).lease_revoke(LeaseRevokeRequest { id }).await {
                Err(status) if status.code() != Code::NotFound => Err(status),
                _ => Ok(()),
            }
        };
        self.call("revoke a lease", attempt).await
    }

    /// Tells whether the holder of a lease has missed a renewal, which shows a death well before
    /// the lease ends. Like etcd's own client, every holder renews after a third of the TTL.
    pub(super) async fn is_overdue(&self, id: i64) -> Result<bool> {
        let attempt = |channel: Channel| async move {
            let request = LeaseTimeToLiveRequest { id, ..Default::default() };
            let reply = LeaseClient::new(channel.clone()).lease_time_to_live(request).await?;
            let reply = reply.into_inner();
            self.check_answer(channel, reply.header.as_ref()).await.map(|()| reply)
        };
        let reply = self.call("look at a lease", attempt).await?;
        let silence = reply.granted_ttl.saturating_sub(reply.ttl);
        Ok(reply.ttl < 0 || silence > reply.granted_ttl / 3 + LATE_RENEWAL_SECONDS)
    }

    /// Returns false if the lease is gone.
    async fn renew(&self, id: i64) -> Result<bool> {
        let attempt = |channel: Channel| async move {
            let requests = stream::iter([LeaseKeepAliveRequest { id }]).chain(stream::pending());
            let replies = LeaseClient::new(channel.clone()).lease_keep_alive(requests).await?;
            let reply = replies.into_inner().message().await?;
            let reply = reply.ok_or_else(|| Status::unavailable("the stream ended"))?;
            self.check_answer(channel, reply.header.as_ref()).await.map(|()| reply.ttl > 0)
        };
        self.call("renew a lease", attempt).await
    }
}

impl Lease {
    pub(super) fn id(&self) -> i64 {
        self.id
    }

    /// Ends the lease and deletes its keys.
    pub(super) async fn revoke(&self) -> Result<()> {
        self.etcd.revoke(self.id).await
    }

    /// Renews the lease, and finishes once it is gone or may be.
    pub(super) fn keep_alive(&self) -> impl Future<Output = ()> + use<> {
        let (etcd, id, mut renewed_at) = (self.etcd.clone(), self.id, self.requested_at);
        async move {
            loop {
                sleep_until(renewed_at + RENEW_AFTER).await;
                let requested_at = Instant::now();
                match timeout_at(renewed_at + TTL, etcd.renew(id)).await {
                    Ok(Ok(true)) => renewed_at = requested_at,
                    Ok(Err(error)) if requested_at + LONGEST_PAUSE < renewed_at + TTL => {
                        tracing::warn!("{error:#}");
                        let _ = timeout_at(renewed_at + TTL, sleep(LONGEST_PAUSE)).await;
                    }
                    _ => return,
                }
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.etcd.0.abandoned.lock().insert(self.id);
    }
}
