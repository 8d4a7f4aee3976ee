//! The daemon: a list of jobs, each of which stands in its own election and outlives any outage.
//!
//! A new job is one method of [`Daemon`], and a variant of [`Event`] for its reports.

mod backups;
mod gc;
mod janitor;
pub(crate) mod peers;
mod reclaim;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use advancer::Advancer;
use futures::FutureExt;
use futures::future::BoxFuture;
use gcutil::{Error, ErrorKind, Result};
use locktide_client::Settings;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::gc::explain_refusal;
use crate::Cluster;

/// The jobs of `locktide run`, to be run in this process. See [`Cluster::daemon`].
#[must_use = "no job starts before `run`"]
pub struct Daemon {
    context: Context,
    jobs: Vec<Job>,
    /// What `status` shows of each job, by its name.
    settings: BTreeMap<String, Settings>,
}

/// What a job reports. The job has logged it already.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A change of GC's leader, or the end of a round.
    Gc(&'a gcworker::Event),
    /// A change of the janitor's leader, or a tick of it.
    Janitor(&'a ::janitor::Event),
    /// A tick of the advancer.
    Advancer(&'a advancer::Report),
    /// A change of reclaim's leader, or the end of a run.
    Reclaim(&'a ::reclaim::Event),
}

/// Checks a job's settings, and returns the work that ends once [`Context::stop`] is cancelled.
type Job = Box<dyn FnOnce(Context) -> Result<BoxFuture<'static, ()>> + Send>;

#[derive(Clone)]
struct Context {
    cluster: Cluster,
    stop: CancellationToken,
    on_event: Arc<dyn Fn(Event<'_>) + Send + Sync>,
    /// How far a backup may lag before it counts as abandoned.
    lag_limit: Duration,
}

impl Cluster {
    /// Returns a daemon with no job yet.
    pub fn daemon(&self) -> Daemon {
        let (cluster, stop) = (self.clone(), CancellationToken::new());
        let lag_limit = advancer::Config::default().checkpoint_lag_limit.unwrap_or_default();
        let context = Context { cluster, stop, on_event: Arc::new(|_| {}), lag_limit };
        Daemon { context, jobs: Vec::new(), settings: BTreeMap::new() }
    }

    /// Lists this process while `round` runs, so that a diagnosis can tell it from one that crashed.
    #[doc(hidden)]
    pub async fn listed_for<T>(
        &self,
        config: &gcworker::Config,
        round: impl Future<Output = T>,
    ) -> T {
        let mut settings = peers::of_gc(config);
        settings.remove("gc-interval");
        self.client().listed_while([(peers::ONE_ROUND.to_owned(), settings)].into(), round).await
    }
}

impl Daemon {
    /// Adds GC: a round every [`interval`](gcworker::Config::interval), while this process leads.
    ///
    /// Before each round, a running backup that has lost its hold is held again, and one that the
    /// round would break is named in the log.
    pub fn gc(self, config: gcworker::Config) -> Self {
        self.listing("gc", peers::of_gc(&config)).job(|context| gc::job(context, config))
    }

    /// Adds the janitor, which clears the locks of crashed clients within a minute.
    pub fn janitor(self, config: ::janitor::Config) -> Self {
        self.listing("janitor", peers::of_janitor(&config))
            .job(|context| janitor::job(context, config))
    }

    /// Adds the log-backup advancer, which also clears the locks that pin the checkpoint.
    ///
    /// Its lag limit becomes the [`backup_lag_limit`](Self::backup_lag_limit).
    pub fn advancer(self, config: advancer::Config) -> Self {
        let daemon = self.backup_lag_limit(config.checkpoint_lag_limit);
        let daemon = daemon.listing("advancer", peers::of_advancer(&config));
        daemon.job(|Context { cluster, stop, on_event, .. }| {
            let backend = advancer::Backend::new(cluster.client().clone(), cluster.resolver());
            let mut advancer = Advancer::new(backend, config)?;
            Ok(async move {
                advancer.run(stop.cancelled(), |report| on_event(Event::Advancer(report))).await;
            })
        })
    }

    /// Adds reclaim: a run whenever the GC safe point has moved, while this process leads.
    pub fn reclaim(self, config: ::reclaim::Config) -> Self {
        self.listing("reclaim", peers::of_reclaim(&config))
            .job(|context| reclaim::job(context, config))
    }

    /// Sets the lag from which a backup counts as abandoned, and GC no longer holds it again:
    /// 48 hours by default. With `None`, a backup that runs is always held.
    pub fn backup_lag_limit(mut self, limit: Option<Duration>) -> Self {
        self.context.lag_limit = limit.unwrap_or(Duration::MAX);
        self
    }

    /// Sets the function that gets every job's reports. The job waits for it to return.
    pub fn on_event(mut self, on_event: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.context.on_event = Arc::new(on_event);
        self
    }

    /// Runs the jobs until `shutdown` completes, and then lets each of them resign.
    ///
    /// Dropping the future stops them too, but a standby then has to wait for their leases to end.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`], before anything starts, for a bad setting or an empty list.
    /// [`ErrorKind::Unavailable`] if a job panics. The others are then stopped: a daemon that
    /// looks alive and does half its work is worse than none.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        if self.jobs.is_empty() {
            return Err(Error::new(ErrorKind::InvalidInput, "the daemon has been given no job"));
        }
        let jobs = self.jobs.into_iter().map(|job| job(self.context.clone()));
        let mut running = JoinSet::from_iter(jobs.collect::<Result<Vec<_>>>()?);
        let client = self.context.cluster.client();
        let jobs = async {
            let mut ending = tokio::select! {
                biased;
                () = shutdown => Ok(()),
                Some(ended) = running.join_next() => ended,
                () = peers::watch(client) => Ok(()),
            };
            self.context.stop.cancel();
            while let Some(ended) = running.join_next().await {
                ending = ending.and(ended);
            }
            ending
        };
        let ending = client.listed_while(self.settings, jobs).await;
        ending.map_err(|panic| Error::with_source(ErrorKind::Unavailable, "a job crashed", panic))
    }

    /// Has `status` show a job's settings. `name` is the one in the key of its election.
    fn listing(mut self, name: &str, settings: Settings) -> Self {
        self.settings.insert(name.to_owned(), settings);
        self
    }

    fn job<F>(mut self, prepare: impl FnOnce(Context) -> Result<F> + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.jobs.push(Box::new(|context| Ok(prepare(context)?.boxed())));
        self
    }
}
