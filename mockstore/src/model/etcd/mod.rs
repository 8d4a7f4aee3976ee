//! The etcd that PD embeds.
//!
//! etcd numbers every change with a revision, and the rest follows from that: a transaction is
//! the changes of one revision, a watch replays changes from a revision on, a past read undoes
//! them, and a compaction forgets the old ones.
//!
//! Nothing runs in the background. Each access first revokes the leases that have run out, and an
//! open watch sleeps until the next one is due. Leases follow tokio's clock, not PD's.

mod backup;
mod kv;
pub(crate) mod lease;
pub(crate) mod state;
mod store;
pub(crate) mod watch;

use std::fmt;
use std::sync::{Arc, mpsc};

use bytes::Bytes;
use locktide_proto::etcdserverpb::Member;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use backup::BackupTask;
use state::State;
pub use store::Change;
use store::Span;

/// The etcd that a [`Cluster`](crate::Cluster)'s PD embeds. Clones share their data.
///
/// Each PD member serves its KV, Watch, Lease and Cluster services. The methods here reach the
/// same data without a call, and inject faults.
#[derive(Clone)]
pub struct Etcd {
    pub(crate) state: Arc<Mutex<State>>,
    /// Tells open streams of a new revision, a new lease or a restart.
    pub(crate) wake: Arc<Notify>,
}

impl Etcd {
    /// Returns an empty etcd whose replies carry `cluster_id`.
    pub(crate) fn new(cluster_id: u64) -> Self {
        let (store, leases) = Default::default();
        let state = State { cluster_id, store, leases, members: Vec::new(), term: 1 };
        Self { state: Arc::new(Mutex::new(state)), wake: Default::default() }
    }

    /// Returns the value of `key`.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Bytes> {
        self.access(|state| Some(state.store.get(key.as_ref())?.value.clone()))
    }

    /// Returns the keys that begin with `prefix` and their values, in key order.
    pub fn list(&self, prefix: impl AsRef<[u8]>) -> Vec<(Bytes, Bytes)> {
        let span = Span::prefix(prefix.as_ref());
        self.access(|state| {
            state.store.scan(&span).map(|entry| (entry.key.clone(), entry.value.clone())).collect()
        })
    }

    /// Sets `key` to `value`, without a lease.
    pub fn put(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.access(|state| state.store.put(key.as_ref(), value.as_ref(), 0));
    }

    /// Deletes `key`, if it exists.
    pub fn delete(&self, key: impl AsRef<[u8]>) {
        self.access(|state| state.store.delete(&Span::key(key.as_ref())));
    }

    /// Deletes every key that begins with `prefix`, in one revision.
    pub fn delete_prefix(&self, prefix: impl AsRef<[u8]>) {
        self.access(|state| state.store.delete(&Span::prefix(prefix.as_ref())));
    }

    /// Returns the current revision. It stands still exactly as long as nothing is written.
    pub fn revision(&self) -> i64 {
        self.access(|state| state.store.revision())
    }

    /// Reports each later write under `prefix`, in order, whatever is compacted meanwhile.
    pub fn record(&self, prefix: impl AsRef<[u8]>) -> mpsc::Receiver<Change> {
        self.access(|state| state.store.record(Span::prefix(prefix.as_ref())))
    }

    /// Sets the client URLs that `MemberList` answers with, one for each member.
    pub(crate) fn set_members(&self, urls: impl IntoIterator<Item = impl Into<String>>) {
        let members = urls.into_iter().zip(1..).map(|(url, id)| Member {
            id,
            name: format!("pd-{id}"),
            client_ur_ls: vec![url.into()],
            ..Member::default()
        });
        self.state.lock().members = members.collect();
    }

    /// Forgets all history. A watch that has not caught up is cancelled.
    pub fn compact(&self) {
        self.access(|state| state.store.compact(state.store.revision()));
    }

    /// Breaks every open stream. As in etcd, the data stays and each lease starts afresh.
    pub fn restart(&self) {
        self.access(|state| {
            state.term += 1;
            state.leases.renew_all();
        });
    }

    /// Ends every lease now, and deletes the keys attached to them.
    pub fn expire_leases(&self) {
        self.access(|state| state.leases.ids().into_iter().for_each(|id| state.revoke(id)));
    }

    /// Runs `action` on up-to-date state. Its writes share one revision.
    pub(crate) fn access<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let mark = |state: &State| (state.store.revision(), state.leases.len(), state.term);
        let before = mark(&state);
        for id in state.leases.expired() {
            state.revoke(id);
        }
        let result = action(&mut state);
        state.store.commit();
        if mark(&state) != before {
            self.wake.notify_waiters();
        }
        result
    }
}

impl fmt::Debug for Etcd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Etcd").finish_non_exhaustive()
    }
}
