//! A process that runs the product, wired as the command line wires it, on a machine of its own.

use std::future::poll_fn;
use std::num::NonZeroU32;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use advancer::{Advancer, Mode};
use futures::FutureExt;
use futures::task::AtomicWaker;
use gcutil::{Clock, KeyRange, Policy, SweepOptions, Sweeper};
use gcworker::{Event, Worker};
use janitor::Janitor;
use lockresolver::Resolver;
use locktide_client::Client;
use mockstore::{Cluster, Host, Node};
use reclaim::Reclaimer;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::observed_resolver::ObservedResolver;
use super::scenario::{Job, LONGEST_DELAY, ProcessFault};
use super::world::Handle;

// A case pays for each second that it simulates, so GC's periods are shorter than the defaults,
// and the janitor's is longer.
pub(super) const READER_WAIT: Duration = Duration::from_secs(10);
const GC_INTERVAL: Duration = Duration::from_secs(30);
const RESOLVE_INTERVAL: Duration = Duration::from_secs(15);
const RECONNECT_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Process {
    pub job: Job,
    pub retention: Duration,
    host: Host,
    gate: Arc<Gate>,
    task: JoinHandle<()>,
    shutdown: Option<oneshot::Sender<()>>,
    killed_at: Option<Instant>,
}

/// Keeps a future from being polled, as a stopped process is not scheduled.
#[derive(Default)]
struct Gate {
    is_closed: AtomicBool,
    waker: AtomicWaker,
}

/// What a process is started with.
pub(super) struct Program {
    pub job: Job,
    pub retention: Duration,
    pub page_size: NonZeroU32,
    pub may_sample: bool,
    pub world: Handle,
}

impl Process {
    pub fn start(cluster: &Cluster, program: Program) -> Self {
        let (host, gate) = (cluster.host(), Arc::<Gate>::default());
        let (job, retention) = (program.job, program.retention);
        let (shutdown, requested) = oneshot::channel();
        let main = Box::pin(program.run(host.clone(), cluster.pd_addresses(), requested));
        let task = tokio::spawn(gate.clone().guard(main));
        Self { job, retention, host, gate, task, shutdown: Some(shutdown), killed_at: None }
    }

    /// Whether it runs, and has not been asked to stop.
    pub fn is_serving(&self) -> bool {
        self.shutdown.is_some() && !self.task.is_finished()
    }

    /// Whether it runs GC, or did so recently enough that its last request may yet land.
    pub fn may_collect(&self) -> bool {
        matches!(self.job, Job::Daemon | Job::GcDaemon | Job::GcOnce)
            && self.killed_at.is_none_or(|at| at.elapsed() <= 2 * LONGEST_DELAY)
    }

    pub fn apply(&mut self, fault: ProcessFault, node: Node) {
        match fault {
            ProcessFault::Crash => {
                self.task.abort();
                (self.shutdown, self.killed_at) = (None, Some(Instant::now()));
            }
            ProcessFault::Shutdown => self.shutdown = None,
            ProcessFault::Freeze => self.freeze(),
            ProcessFault::Isolate => self.host.freeze(),
            ProcessFault::CutOff => self.host.cut_off(node),
            ProcessFault::Thaw => self.thaw(),
        }
    }

    pub fn freeze(&self) {
        self.gate.is_closed.store(true, Ordering::Relaxed);
        self.host.freeze();
    }

    pub fn thaw(&self) {
        self.gate.is_closed.store(false, Ordering::Relaxed);
        self.gate.waker.wake();
        self.host.reconnect();
    }
}

impl Gate {
    async fn guard(self: Arc<Self>, work: impl Future<Output = ()>) {
        let mut work = pin!(work);
        let polled = poll_fn(|context| {
            self.waker.register(context.waker());
            match self.is_closed.load(Ordering::Relaxed) {
                true => Poll::Pending,
                false => work.as_mut().poll(context),
            }
        });
        polled.await;
    }
}

impl Program {
    async fn run(self, host: Host, pd: Vec<String>, shutdown: oneshot::Receiver<()>) {
        let client = loop {
            match Client::connect_with(locktide_client::Config::new(&pd), host.connector()).await {
                Ok(client) => break client,
                Err(_) => sleep(RECONNECT_PAUSE).await,
            }
        };
        let resolver =
            ObservedResolver { resolver: Resolver::new(client.clone()), world: self.world.clone() };
        let shutdown = shutdown.map(drop).shared();
        let collect = async {
            let on_event = |event| _ = self.world.with(|world| world.note_gc(event));
            let worker = self.worker(&client, &resolver);
            worker.run(Arc::new(client.clone()), shutdown.clone(), on_event).await;
        };
        let advance = |mode| self.advance(&client, &resolver, mode, shutdown.clone());
        let clean = self.clean(&client, &resolver, shutdown.clone());
        let reclaimer = self.reclaimer(&client);
        let on_reclaim = |event| _ = self.world.with(|world| world.note_reclaim(event));
        match self.job {
            Job::Daemon => {
                let reclaim = reclaimer.run(Arc::new(client.clone()), shutdown.clone(), on_reclaim);
                futures::join!(collect, advance(Mode::Campaign), clean, reclaim);
            }
            Job::Janitor => clean.await,
            Job::ReclaimOnce => on_reclaim(match reclaimer.run_once(shutdown.clone()).await {
                Ok(report) => reclaim::Event::Run(report.into()),
                Err(error) => reclaim::Event::RunFailed(error),
            }),
            Job::GcDaemon => collect.await,
            Job::Advancer => advance(Mode::Campaign).await,
            Job::TakeOverAdvancer => advance(Mode::TakeOver).await,
            Job::Observer => advance(Mode::Observe).await,
            Job::GcOnce => {
                let ending = self.worker(&client, &resolver).run_once().await;
                let event = ending.map_or_else(Event::RoundFailed, |r| Event::Round(r.into()));
                self.world.with(|world| world.note_gc(event));
            }
            Job::ResolveExpired => tokio::select! {
                biased;
                () = shutdown.clone() => {}
                () = self.resolve_expired(&client, &resolver) => {}
            },
        }
    }

    fn worker(&self, client: &Client, resolver: &ObservedResolver) -> Worker {
        let mut config = gcworker::Config::new(self.retention);
        (config.interval, config.reader_wait) = (GC_INTERVAL, READER_WAIT);
        config.sweep = self.sweep_options();
        Worker::new(gcworker::Backend::new(client.clone(), resolver.clone()), config)
            .expect("the scenario's retention is above the floor")
    }

    fn reclaimer(&self, client: &Client) -> Reclaimer {
        let mut config = reclaim::Config::default();
        if !self.may_sample {
            config.sample_versions = 0;
        }
        Reclaimer::new(reclaim::Backend::new(client.clone()), config)
            .expect("the defaults are valid")
    }

    async fn clean(
        &self,
        client: &Client,
        resolver: &ObservedResolver,
        shutdown: impl Future<Output = ()>,
    ) {
        let mut config = janitor::Config::default();
        config.tick_interval = RESOLVE_INTERVAL;
        let backend = janitor::Backend::new(client.clone(), resolver.clone());
        let mut janitor = Janitor::new(backend, config).expect("any tick above zero is valid");
        let on_event = |event| _ = self.world.with(|world| world.note_janitor(event));
        janitor.run(Arc::new(client.clone()), shutdown, on_event).await;
    }

    async fn advance(
        &self,
        client: &Client,
        resolver: &ObservedResolver,
        mode: Mode,
        shutdown: impl Future<Output = ()>,
    ) {
        let mut config = advancer::Config::default();
        config.mode = mode;
        let backend = advancer::Backend::new(client.clone(), resolver.clone());
        let mut advancer = Advancer::new(backend, config).expect("the defaults are valid");
        advancer.run(shutdown, |report| _ = self.world.with(|world| world.note_tick(report))).await;
    }

    async fn resolve_expired(&self, client: &Client, resolver: &ObservedResolver) {
        let sweeper = Sweeper::new(
            Arc::new(resolver.clone()),
            Arc::new(client.clone()),
            self.sweep_options(),
        );
        loop {
            if let Ok(now) = client.now().await {
                let policy = Policy::expired(now, now);
                drop(sweeper.sweep(KeyRange::all(), policy).await);
            }
            sleep(RESOLVE_INTERVAL).await;
        }
    }

    fn sweep_options(&self) -> SweepOptions {
        let mut options = SweepOptions::default();
        options.walk.page_size = self.page_size;
        options
    }
}
