//! The cluster handle and the state that all its services share.
//!
//! Regions, data and safe points sit behind one mutex, so every request is atomic and sees one
//! consistent cluster. That mutex is never held across an await or while a hook runs. It may be
//! held while taking the network's lock, etcd's or the clock's, never the other way round.

pub(crate) mod gate;
mod hook;

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use gcutil::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::model::clock::Clock;
use crate::model::etcd::Etcd;
use crate::model::faults::{Rpc, Traffic};
use crate::model::latency::Latency;
use crate::model::lock_scan::LockScan;
use crate::model::node::Node;
use crate::model::state::State;
use crate::net::Network;
use hook::Hook;

type RequestHook = dyn FnMut(&Cluster, Node, Rpc) + Send;
type ScanHook = dyn FnMut(&Cluster, &mut LockScan) + Send;

/// A mock cluster: PD with its etcd, and TiKV stores. Clones are handles to the same cluster.
///
/// # Shutdown
///
/// Dropping the last handle shuts the cluster down: its tasks end, its ports close, open calls
/// break, new ones are refused, and its hooks are dropped. A [connector](Self::connector), a
/// [`Host`](crate::Host) or a [`Txn`](crate::Txn) is not a handle, so keep one for as long as
/// the test runs.
///
/// A hook must use the `&Cluster` that it is given. If it captures a clone, the cluster owns a
/// handle to itself: it never shuts down, and its crashes are never reported.
///
/// # Panics
///
/// Dropping the last handle panics if a request would have crashed a real TiKV or a hook
/// panicked, unless [`take_crashes`](Self::take_crashes) has collected it.
///
/// A method panics if it is given a node or a store id that the cluster has never had.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) shared: Arc<Shared>,
    /// Only the user's handles have one, so its panic is raised in the test and not in a task.
    _guard: Option<Arc<ShutdownGuard>>,
}

pub(crate) struct Shared {
    pub id: u64,
    pub latency: Latency,
    pub clock: Arc<Clock>,
    pub etcd: Etcd,
    pub network: Network,
    pub traffic: Mutex<Traffic>,
    pub request_hook: Hook<RequestHook>,
    pub scan_hook: Hook<ScanHook>,
    /// Wakes the pessimistic lock requests that wait for a key.
    pub locks_changed: Notify,
    state: Mutex<State>,
    /// `None` once the cluster has shut down.
    tasks: Mutex<Option<JoinSet<()>>>,
    crashes: Mutex<Vec<String>>,
}

/// A handle that does not keep the state alive.
#[derive(Clone)]
pub(crate) struct WeakCluster(Weak<Shared>);

/// Shuts the cluster down. `Shared` cannot, since every open stream and task keeps it alive.
struct ShutdownGuard(Arc<Shared>);

impl Cluster {
    pub(crate) fn new(id: u64, latency: Latency, network: Network, state: State) -> Self {
        let shared = Arc::new(Shared {
            id,
            latency,
            clock: Arc::clone(&state.clock),
            etcd: state.etcd.clone(),
            network,
            traffic: Mutex::default(),
            request_hook: Default::default(),
            scan_hook: Default::default(),
            locks_changed: Default::default(),
            state: Mutex::new(state),
            tasks: Mutex::new(Some(JoinSet::new())),
            crashes: Mutex::default(),
        });
        Self { _guard: Some(Arc::new(ShutdownGuard(Arc::clone(&shared)))), shared }
    }

    /// The id that PD reports and that every request must carry.
    pub fn id(&self) -> u64 {
        self.shared.id
    }

    /// The etcd that PD embeds.
    pub fn etcd(&self) -> &Etcd {
        &self.shared.etcd
    }

    /// Issues a timestamp, as PD does.
    pub fn now(&self) -> Timestamp {
        Timestamp::new(self.shared.clock.issue(1))
    }

    /// Makes PD's clock jump ahead. Timers and etcd leases follow tokio's clock and do not jump.
    pub fn advance_clock(&self, by: Duration) {
        self.shared.clock.jump(by);
    }

    /// What would have crashed a real TiKV so far, and the panics of hooks.
    pub fn crashes(&self) -> Vec<String> {
        self.shared.crashes.lock().clone()
    }

    /// Returns the [`crashes`](Self::crashes) and forgets them, for a test that expects some.
    pub fn take_crashes(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.crashes.lock())
    }

    /// Acts as stores with `resolved-ts.enable = false`, which report no resolved timestamp, and
    /// survive a Raft command that writes one key twice.
    pub fn disable_resolved_ts(&self) {
        self.state().mvcc.lacks_resolved_ts = true;
    }

    /// A panic inside a server task would look like a lost connection and be retried, so that of
    /// a hook is recorded as a crash, which fails the test.
    pub(crate) fn run_hook<F: ?Sized>(&self, hook: &Hook<F>, call: impl FnOnce(&mut F)) {
        if let Err(panic) = hook.run(call) {
            self.record_crash(format!("a hook panicked: {panic}"));
        }
    }

    pub(crate) fn assert_has(&self, node: Node) {
        self.shared.network.address(node);
    }

    pub(crate) fn record_crash(&self, cause: String) {
        tracing::error!("{cause}");
        self.shared.crashes.lock().push(cause);
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }

    /// Runs `task` until it ends or the cluster is dropped.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.shared.tasks.lock();
        let Some(tasks) = tasks.as_mut() else { return };
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task);
    }

    pub(crate) fn downgrade(&self) -> WeakCluster {
        WeakCluster(Arc::downgrade(&self.shared))
    }

    /// A handle that keeps the state alive, but neither delays the shutdown nor reports crashes.
    pub(crate) fn internal(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), _guard: None }
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("id", &self.id()).finish_non_exhaustive()
    }
}

impl WeakCluster {
    pub fn upgrade(&self) -> Option<Cluster> {
        self.0.upgrade().map(|shared| Cluster { shared, _guard: None })
    }
}

impl Drop for ShutdownGuard {
    fn drop(&mut self) {
        let Shared { network, tasks, request_hook, scan_hook, crashes, .. } = &*self.0;
        network.close();
        let running = tasks.lock().take();
        drop(running);
        request_hook.close();
        scan_hook.close();

        let crashes = crashes.lock();
        if !crashes.is_empty() && !std::thread::panicking() {
            panic!("{}", crashes.join("\n"));
        }
    }
}
