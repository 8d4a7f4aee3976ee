//! etcd's election recipe, which TiDB follows too.
//!
//! Each candidate creates one key under the role's prefix, attached to its lease. The oldest key
//! leads. A candidate watches only the key just ahead of its own, so a hand-over wakes one process.
//!
//! A leader may be frozen past the end of its lease and not know it. What keeps it harmless is the
//! [`Fence`]: each of its writes asks etcd whether that very key still exists.

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use gcutil::{Candidacy, Election, Error, ErrorKind, Fence, Result, Role};
use locktide_proto::etcdserverpb::RangeRequest;
use locktide_proto::etcdserverpb::range_request::{SortOrder, SortTarget};
use locktide_proto::mvccpb::KeyValue;
use tokio::task::AbortHandle;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::lease::Lease;
use super::ops::{Keys, absent, delete, get, put_leased, read, when};
use super::{Etcd, LONGEST_PAUSE};
use crate::{Client, broken};

#[async_trait]
impl Election for Client {
    async fn enter(&self, role: Role) -> Result<Box<dyn Candidacy>> {
        let (etcd, prefix) = (self.etcd(), prefix_of(role)?);
        let lease = etcd.grant().await?;
        let key = format!("{prefix}{:x}", lease.id());
        // TiDB takes whatever follows an underscore for an instruction to the owner.
        let name = self.name().replace('_', "-");

        let mut join = when([absent(&key)], [put_leased(&key, name, lease.id()), get(&key)]);
        join.failure.push(get(&key));
        let entry = etcd.txn("join an election", join).await?.take_read()?;
        let entry = entry.ok_or_else(|| broken("etcd lost a candidate's key as it wrote it"))?;
        let fence = Fence::new(key.into(), entry.create_revision);
        Ok(Box::new(Candidate::keep(Queue { etcd: etcd.clone(), prefix, fence }, lease)))
    }

    async fn leader(&self, role: Role) -> Result<Option<String>> {
        Ok(self.etcd().leader(role).await?.map(|entry| {
            let name = entry.value.split(|&byte| byte == b'_').next().unwrap_or_default();
            String::from_utf8_lossy(name).into_owned()
        }))
    }
}

impl Etcd {
    /// Returns the oldest candidate's entry.
    pub(super) async fn leader(&self, role: Role) -> Result<Option<KeyValue>> {
        Ok(self.range(by_age(prefix_of(role)?, SortOrder::Ascend)).await?.kvs.pop())
    }
}

fn prefix_of(role: Role) -> Result<&'static str> {
    match role {
        Role::GcWorker => Ok("/locktide/gc/owner/"),
        Role::Reclaimer => Ok("/locktide/reclaim/owner/"),
        Role::Advancer => Ok("/tidb/br-stream/owner/"),
        Role::Janitor => Ok("/locktide/janitor/owner/"),
        _ => Err(Error::new(ErrorKind::Unsupported, format!("there is no election for {role:?}"))),
    }
}

/// Reads the one candidate that comes first in `order` of creation.
fn by_age(prefix: &str, order: SortOrder) -> RangeRequest {
    let (sort_target, sort_order) = (SortTarget::Create.into(), order.into());
    RangeRequest { sort_target, sort_order, limit: 1, ..Keys::prefix(prefix).request() }
}

/// An election as one candidate sees it.
#[derive(Clone)]
struct Queue {
    etcd: Etcd,
    prefix: &'static str,
    fence: Fence,
}

impl Queue {
    /// Returns true if no candidate is ahead. Otherwise it waits for the next ahead to change.
    async fn is_first(&self) -> Result<bool> {
        // A candidate's revision is at least 2, so this is never the 0 that means "no bound".
        let max_create_revision = self.fence.revision.saturating_sub(1);
        let ahead = RangeRequest { max_create_revision, ..by_age(self.prefix, SortOrder::Descend) };
        let look = when([], [read(ahead)]);
        let mut reply = self.etcd.fenced(&self.fence, "wait for leadership", look).await?;
        let Some(ahead) = reply.take_read()? else { return Ok(true) };
        self.etcd.changed(&ahead.key, reply.revision).await.map(|()| false)
    }

    /// Returns once this candidate's key is gone.
    async fn evicted(&self) {
        loop {
            let watch = async {
                let reply =
                    self.etcd.fenced(&self.fence, "check our election key", when([], [])).await?;
                self.etcd.changed(&self.fence.key, reply.revision).await
            };
            match watch.await {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::Deposed => return,
                Err(error) => pause_after(&error).await,
            }
        }
    }
}

/// A place in the queue, and the task that keeps it.
struct Candidate {
    queue: Queue,
    lease: Lease,
    keeper: AbortHandle,
    /// Owns the task, and aborts it when dropped.
    keeper_ended: Shared<BoxFuture<'static, ()>>,
}

impl Candidate {
    fn keep(queue: Queue, lease: Lease) -> Self {
        let (watched, renewals) = (queue.clone(), lease.keep_alive());
        let keeper = tokio::spawn(async move {
            tokio::select! {
                biased;
                () = renewals => {}
                () = watched.evicted() => {}
            }
        });
        let abort = keeper.abort_handle();
        let keeper_ended = AbortOnDropHandle::new(keeper).map(drop).boxed().shared();
        Self { queue, lease, keeper: abort, keeper_ended }
    }

    /// Rides out outages, since the lease bounds the wait and giving up would forfeit the place.
    async fn reach_the_front(&self) -> Result<Fence> {
        loop {
            match self.queue.is_first().await {
                Ok(true) => return Ok(self.queue.fence.clone()),
                Ok(false) => {}
                Err(error) if error.is_transient() => pause_after(&error).await,
                Err(error) => return Err(error),
            }
        }
    }
}

#[async_trait]
impl Candidacy for Candidate {
    async fn elected(&self) -> Result<Fence> {
        tokio::select! {
            biased;
            () = self.lost() => {
                Err(Error::new(ErrorKind::Deposed, "this process has lost its place in the election"))
            }
            reply = self.reach_the_front() => reply,
        }
    }

    /// Removes all others in one revision, so that none leads in between. They queue again.
    async fn seize(&self) -> Result<()> {
        let Queue { etcd, prefix, fence } = &self.queue;
        let before = Keys::between(prefix, &fence.key);
        let after = Keys::between([&fence.key[..], &[0]].concat(), Keys::prefix(prefix).range_end);
        etcd.fenced(fence, "take over the leadership", when([], [delete(before), delete(after)]))
            .await?;
        Ok(())
    }

    async fn lost(&self) {
        self.keeper_ended.clone().await;
    }

    async fn resign(&self) -> Result<()> {
        self.keeper.abort();
        self.lease.revoke().await
    }
}

async fn pause_after(error: &Error) {
    tracing::debug!("cannot follow the election: {error:#}");
    sleep(LONGEST_PAUSE).await;
}
