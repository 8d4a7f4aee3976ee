//! Everything in one case, and the checks that run before each request reaches the cluster.

use std::hash::{DefaultHasher, Hash};
use std::sync::{Arc, Weak};
use std::time::Duration;

use gcutil::{ErrorKind, Timestamp};
use mockstore::{Cluster, Effect, Fault, Injected, Latency, LockScan, Node, Rpc};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::client::Client;
use super::cluster_event::{ClusterEvent, PD_MEMBERS};
use super::coverage::{Coverage, Milestone};
use super::ledger::{Actor, Ledger};
use super::process::Process;
use super::safe_points::SafePoints;
use super::scenario::{Action, Scenario, Setup, key};

/// Shorter than TiKV's three minutes, since a case pays for each second that it simulates.
const FLUSH_INTERVAL: Duration = Duration::from_secs(60);
/// A hundred times what the busiest case needs. A loop that never sleeps would stop virtual time.
const MOST_REQUESTS: u64 = 500_000;
/// Just enough for reclaim to think a compaction worth it.
const LITTER_VERSIONS: usize = 110;

pub(super) struct World {
    pub cluster: Cluster,
    pub setup: Setup,
    /// As the manual says, reclaim is told not to sample where clients take shared locks.
    pub may_sample: bool,
    pub handle: Handle,
    /// Client `i` has entry `i` of the ledger.
    pub clients: Vec<Client>,
    pub ledger: Ledger,
    pub processes: Vec<Process>,
    pub faults: Vec<(Effect, Injected)>,
    /// The actions that wait for a call.
    pub deferred: Vec<(Rpc, Action)>,
    /// What the next lock scans suffer, last first.
    pub scan_events: Vec<ClusterEvent>,
    /// The lock scans that rounds and samples account for, while the cluster has only ever been healthy.
    pub healthy_scans: Option<u64>,
    /// Whether only an operator who looks can reach the cluster.
    pub is_inspecting: bool,
    pub is_backup_broken: bool,
    pub coverage: Coverage,
    pub violation: Option<String>,
    pub violated: Arc<Notify>,
    pub requests: u64,
    pub digest: DefaultHasher,
    pub trace: Option<Vec<String>>,
    safe_points: SafePoints,
    began: Instant,
}

/// How tasks and hooks reach the world. It is weak, since the world owns them.
#[derive(Clone)]
pub(super) struct Handle(Weak<Mutex<World>>);

impl Handle {
    /// Returns nothing once the case is over.
    pub fn with<T>(&self, action: impl FnOnce(&mut World) -> T) -> Option<T> {
        self.0.upgrade().map(|world| action(&mut world.lock()))
    }
}

impl World {
    pub fn create(scenario: &Scenario, trace: Option<Vec<String>>) -> Arc<Mutex<Self>> {
        let setup = &scenario.setup;
        let latency = Duration::from_millis(setup.latency_ms);
        let cluster = Cluster::builder()
            .pd_api(setup.pd_api.0)
            .pd_members(PD_MEMBERS)
            .stores(setup.stores.into())
            .splits(setup.splits.iter().copied().map(key))
            .flush_interval(FLUSH_INTERVAL)
            .latency(Latency::new(latency, latency))
            .build();
        if setup.unary {
            cluster.inject(Fault::new(Effect::Unimplemented).on(Rpc::BatchCommands));
        }
        if setup.littered {
            // Between the clients' keys, so that it shares a region and files with some.
            (0..LITTER_VERSIONS).for_each(|_| _ = cluster.put_many(["f-litter"], 1));
            cluster.flush_memtables();
        }
        let mut coverage = Coverage::default();
        coverage.note(setup.pd_api.0);
        Arc::new_cyclic(|weak| {
            let handle = Handle(weak.clone());
            let (requests, scans) = (handle.clone(), handle.clone());
            cluster.on_request(move |_, node, rpc| _ = requests.with(|w| w.on_request(node, rpc)));
            cluster.on_scan_locks(move |_, scan| _ = scans.with(|world| world.on_scan(scan)));
            Mutex::new(Self {
                safe_points: SafePoints::new(&cluster),
                cluster,
                setup: setup.clone(),
                may_sample: !scenario.takes_shared_locks(),
                handle,
                clients: Vec::new(),
                ledger: Ledger::default(),
                processes: Vec::new(),
                faults: Vec::new(),
                deferred: Vec::new(),
                scan_events: Vec::new(),
                healthy_scans: Some(0),
                is_inspecting: false,
                is_backup_broken: false,
                coverage,
                violation: None,
                violated: Arc::default(),
                requests: 0,
                digest: DefaultHasher::new(),
                trace,
                began: Instant::now(),
            })
        })
    }

    /// Checks the invariants on whatever `actor` has done since the last check.
    pub fn check(&mut self, actor: Actor) {
        let Self { cluster, ledger, safe_points, processes, .. } = self;
        let retention = || processes.iter().filter(|p| p.may_collect()).map(|p| p.retention).min();
        let checked = ledger.reconcile(cluster, actor);
        let checked = checked.and_then(|()| safe_points.check(cluster, ledger, retention));
        self.require(checked);
    }

    pub fn require(&mut self, checked: Result<(), String>) {
        if let Err(violation) = checked {
            self.fail(violation);
        }
    }

    /// Ends the case. Only the first violation is kept, since the others may follow from it.
    pub fn fail(&mut self, violation: String) {
        self.log(|| format!("VIOLATION: {violation}"));
        self.violation.get_or_insert(violation);
        self.violated.notify_one();
    }

    /// Accepts an error that a fault can explain. No fault breaks the protocol or feeds bad input.
    pub fn check_error(&mut self, error: &gcutil::Error) {
        self.log(|| format!("error: {error:#}"));
        if matches!(error.kind(), ErrorKind::Protocol | ErrorKind::InvalidInput) {
            self.fail(format!("no fault explains this error: {error:#}"));
        }
    }

    pub fn log(&mut self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{:>9.3}  {}", self.began.elapsed().as_secs_f64(), line()));
        }
    }

    fn on_request(&mut self, node: Node, rpc: Rpc) {
        self.check(Actor::Product);
        self.log(|| format!("  {rpc} at {node}"));
        (self.began.elapsed(), node, rpc).hash(&mut self.digest);
        self.requests += 1;
        if self.requests == MOST_REQUESTS {
            self.fail(format!("{MOST_REQUESTS} requests were sent: something spins on {rpc}"));
        }
        if self.is_inspecting {
            self.require(super::inspection::check_request(rpc));
        } else if rpc == Rpc::MvccGetByKey {
            self.coverage.note(Milestone::OutcomeReadFromHistory);
        }
        if rpc != Rpc::ScanLock {
            self.perform_deferred(rpc);
        }
        self.ledger.note_look(&self.cluster, rpc);
    }

    fn on_scan(&mut self, scan: &mut LockScan) {
        // Only reclaim's sample scans without a bound, to keep clear of shared locks.
        if let Some(expected) =
            self.healthy_scans.as_mut().filter(|_| scan.max_ts() == Timestamp::MAX)
        {
            *expected += 1;
        }
        self.perform_deferred(Rpc::ScanLock);
        if let Some(event) =
            self.scan_events.pop_if(|event| event.apply_to_scan(&self.cluster, scan))
        {
            self.log(|| format!("{event:?}"));
            self.coverage.note(event);
        }
    }

    /// Performs the first action that waits for `rpc`.
    fn perform_deferred(&mut self, rpc: Rpc) {
        if let Some(index) = self.deferred.iter().position(|(awaited, _)| *awaited == rpc) {
            let (_, action) = self.deferred.remove(index);
            self.perform(&action);
        }
    }
}
