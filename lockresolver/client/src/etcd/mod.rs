//! The etcd that PD embeds: elections, the log of GC rounds, and backup tasks.
//!
//! A call whose reply is lost may have been applied, and may even be applied later. So each write
//! here is conditional on the revision that it was computed from. Repeating it is then harmless,
//! and one that lands late cannot undo a newer value.
//!
//! A watch only ever says "look again". Decisions come from reads, so a compaction, a restart or a
//! broken stream costs one more read and loses nothing.

pub(crate) mod deaths;
mod election;
mod identity;
mod kv;
mod lease;
mod ops;
mod pause;
mod pause_history;
pub(crate) mod roster;
mod rounds;
mod tasks;
#[cfg(test)]
mod tests;
mod unreachable;
mod watch;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use gcutil::{Backoff, Error, ErrorKind, Result};
use locktide_proto::Channel;
use parking_lot::Mutex;
use tonic::{Code, Status};

pub(crate) use self::kv::{decimal_timestamp, published_timestamp};
use crate::transport::{describe, is_transient, within};

/// etcd answers in milliseconds or is in trouble, and then another member is the better bet.
const ATTEMPT_DEADLINE: Duration = Duration::from_secs(3);
/// Outlasts an election among PD's members, which takes up to 6 s.
const RETRY_BUDGET: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The members of PD, each of which serves etcd on its client port.
#[async_trait]
pub(crate) trait Members: Send + Sync {
    /// Returns PD's id for the cluster, which is not etcd's.
    fn cluster_id(&self) -> u64;

    /// Returns each member's address and a channel to it, the leader first.
    fn channels(&self) -> Vec<(String, Channel)>;

    /// Reads the list of members again, if it can.
    async fn refresh(&self);
}

/// A connection to etcd that moves from member to member as they fail.
#[derive(Clone)]
pub(crate) struct Etcd(Arc<Shared>);

struct Shared {
    members: Arc<dyn Members>,
    /// The address that calls go to. Any member will do, so it changes only after a failure.
    current: Mutex<String>,
    /// etcd's id for its cluster, once our PD has been found at the same address.
    verified_id: Mutex<Option<u64>>,
    /// Leases that were given up without being revoked.
    abandoned: Mutex<BTreeSet<i64>>,
}

impl Etcd {
    pub(crate) fn new(members: Arc<dyn Members>) -> Self {
        let (current, verified_id, abandoned) = Default::default();
        Self(Arc::new(Shared { members, current, verified_id, abandoned }))
    }

    /// Makes a repeatable call. `what` completes the sentence "cannot ... in etcd".
    async fn call<T, F>(&self, what: &str, attempt: impl Fn(Channel) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE, RETRY_BUDGET);
        loop {
            let (address, channel) = self.member()?;
            let status = match within(ATTEMPT_DEADLINE, attempt(channel)).await {
                Ok(reply) => return Ok(reply),
                Err(status) => status,
            };
            let message = format!("cannot {what} in etcd at {address}: {}", describe(&status));
            if !is_transient(&status) {
                return Err(Error::new(kind_of(&status), message));
            }
            backoff.pause_after(Error::new(ErrorKind::Unavailable, message)).await?;
            self.move_on_from(&address).await;
        }
    }

    fn member(&self) -> Result<(String, Channel)> {
        let members = self.0.members.channels();
        let current = self.0.current.lock();
        let member = members.iter().find(|(address, _)| *address == *current).or(members.first());
        member.cloned().ok_or_else(|| Error::new(ErrorKind::Unavailable, "PD lists no members"))
    }

    /// Turns to the member after `failed`. After the last one, it asks who the members are now.
    async fn move_on_from(&self, failed: &str) {
        let addresses = self.0.members.channels().into_iter().map(|(address, _)| address);
        let next = addresses.skip_while(|address| address != failed).nth(1);
        if next.is_none() {
            let _ = tokio::time::timeout(ATTEMPT_DEADLINE, self.0.members.refresh()).await;
        }
        *self.0.current.lock() = next.unwrap_or_default();
    }
}

fn kind_of(status: &Status) -> ErrorKind {
    match status.code() {
        // A compaction overtook a paged read. Starting over helps.
        Code::OutOfRange => ErrorKind::Unavailable,
        Code::Unimplemented => ErrorKind::Unsupported,
        _ => ErrorKind::Refused,
    }
}
