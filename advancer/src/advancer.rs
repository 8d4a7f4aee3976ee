//! The tick.
//!
//! Each tick reads the tasks and the checkpoint from etcd afresh and acts on what it finds, so no
//! missed event can leave it with a wrong idea of them. It talks to PD and etcd alone. The stores
//! are left to the session's background work, whose results the following ticks pick up.

use gcutil::backup::{Task, TaskScope};
use gcutil::{ErrorKind, Fence, Timestamp};
use tokio::time::Instant;

use crate::backend::Deadline;
use crate::publish::{self, Publisher, UnreachableNote};
use crate::session::Session;
use crate::{Backend, Config, Problem, Report, Slowest, Standing, TaskReport};

/// Follows a cluster's log-backup task.
///
/// [`run`](Self::run) is the whole job. [`tick`](Self::tick) and [`observe`](Self::observe) are its
/// steps, for callers with a loop of their own. Between them, tasks on the current tokio runtime
/// listen to the stores and resolve locks, until the advancer is dropped.
pub struct Advancer {
    pub(crate) backend: Backend,
    pub(crate) config: Config,
    session: Option<Session>,
    /// Outlives a tick, so that an etcd outage does not look like a stopped task.
    followed: Option<(i64, TaskReport)>,
    /// The revisions of the tasks that existed at the last clean-up.
    cleaned_up_at: Option<Vec<i64>>,
    unreachable: UnreachableNote,
}

/// What the steps of one tick share.
struct Tick<'a> {
    /// An observer has none.
    fence: Option<&'a Fence>,
    deadline: Deadline,
    problems: Vec<Problem>,
    /// What held the checkpoint back at the tick before.
    last_slowest: Option<Slowest>,
}

impl Advancer {
    /// Prepares an advancer. Nothing is sent until it ticks.
    ///
    /// # Errors
    ///
    /// Those of [`Config::validate`].
    pub fn new(backend: Backend, config: Config) -> gcutil::Result<Self> {
        config.validate()?;
        let unreachable = UnreachableNote::default();
        Ok(Self {
            backend,
            config,
            session: None,
            followed: None,
            cleaned_up_at: None,
            unreachable,
        })
    }

    /// Ticks once as the owner: stores what the stores have flushed, and keeps the hold.
    ///
    /// The report says [`Standing::Standby`] if the term of `fence` turned out to be over.
    pub async fn tick(&mut self, fence: &Fence) -> Report {
        self.tick_as(Some(fence)).await
    }

    /// Ticks once without writing a checkpoint, a hold or a pause.
    pub async fn observe(&mut self) -> Report {
        self.tick_as(None).await
    }

    /// Stops all background work, and forgets the task.
    pub(crate) fn stand_down(&mut self) {
        (self.session, self.followed, self.cleaned_up_at) = (None, None, None);
        self.unreachable = UnreachableNote::default();
    }

    async fn tick_as(&mut self, fence: Option<&Fence>) -> Report {
        let began = Instant::now();
        let deadline = Deadline::after(self.config.tick_deadline());
        let mut tick = Tick { fence, deadline, problems: Vec::new(), last_slowest: None };
        if let Some((_, task)) = &mut self.followed {
            (task.lag, tick.last_slowest) = (None, task.slowest.take());
        }
        if let Err(problem) = self.step(&mut tick).await {
            tick.problems.push(problem);
        }
        let mut report = Report::new(fence.map_or(Standing::Observer, |_| Standing::Owner));
        report.problems = tick.problems;
        if let Some(session) = &self.session {
            session.account(&mut report);
        }
        if report.problems.iter().any(has_lost_election) {
            report.standing = Standing::Standby;
            self.stand_down();
        }
        report.task = self.followed.as_ref().map(|(_, task)| task.clone());
        report.took = began.elapsed();
        report
    }

    async fn step(&mut self, tick: &mut Tick<'_>) -> Result<(), Problem> {
        let tasks = tick.deadline.call("list backup tasks", self.backend.tasks.tasks()).await?;
        let chosen = choose(&tasks, &mut tick.problems);
        self.session.take_if(|it| !chosen.is_some_and(|(task, _)| it.follows(task, tick.fence)));
        self.followed.take_if(|(revision, _)| chosen.is_none_or(|(t, _)| t.revision != *revision));

        let revisions = Some(tasks.iter().map(|task| task.revision).collect());
        if let Some(fence) = tick.fence.filter(|_| self.cleaned_up_at != revisions) {
            match publish::clean_up(&self.backend, fence, &tasks, tick.deadline).await {
                Ok(()) => self.cleaned_up_at = revisions,
                Err(error) => tick.problems.push(error.into()),
            }
        }
        if let Some((task, scope)) = chosen {
            self.follow(task, scope, tick).await?;
        }
        if let Some(fence) = tick.fence {
            let stores = self.session.as_ref().map(Session::unreachable).unwrap_or_default();
            self.unreachable.update(&self.backend, fence, &stores, tick.deadline).await?;
        }
        Ok(())
    }

    async fn follow(
        &mut self,
        task: &Task,
        scope: &TaskScope,
        tick: &mut Tick<'_>,
    ) -> Result<(), Problem> {
        let Self { backend, config, session, followed, .. } = self;
        let (_, report) = followed.get_or_insert_with(|| (task.revision, TaskReport::new(task)));
        report.is_paused = task.pause.is_some();
        report.failure = failure(backend, task, tick.deadline).await?;

        // A new session doubts all values up to `now`, which covers any pause before this look.
        let mut unpaused_through = session.as_ref().and_then(|session| session.unpaused_through);
        if unpaused_through.is_none() && tick.fence.is_some() && !report.is_paused {
            let looking = backend.tasks.unpaused_through(task, None);
            unpaused_through =
                tick.deadline.call("check whether the task was paused", looking).await?;
            report.is_paused = unpaused_through.is_none();
        }
        // The clock is read second, so that a value just stored cannot seem to lie in the future.
        let loaded = tick.deadline.call("read the checkpoint", backend.tasks.load(task)).await?;
        let now = tick.deadline.call("read PD's clock", backend.clock.now()).await?;
        let stored = scope.checkpoint(loaded);
        if stored > now {
            return Err(Problem::CheckpointInFuture { checkpoint: stored, now });
        }
        report.set_checkpoint(stored, now);
        if report.is_paused {
            return Ok(());
        }

        let session = session.get_or_insert_with(|| {
            let (backend, config) = (backend.clone(), config.clone());
            Session::new(backend, config, (task, scope), stored, now, unpaused_through)
        });
        session.note_stored(stored);
        let (confirmed, claimed) = (session.confirmed(), session.claimed());
        // Only an advancer that has had time to hear from every store may call a task stuck.
        let lag_limit = config.checkpoint_lag_limit.filter(|_| session.age() >= config.stall_age());
        let deadline = tick.deadline;
        let publishing = async {
            let Some(fence) = tick.fence else { return Ok(()) };
            let mut publisher = Publisher { backend, fence, task, deadline, stored };
            let advanced = publisher.advance(confirmed, &mut unpaused_through).await;
            report.set_checkpoint(publisher.stored, now);
            match advanced {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(broken @ Problem::CheckpointCollected { .. }) => tick.problems.push(broken),
                Err(problem) => return Err(problem),
            }
            let lag = now.duration_since(publisher.stored);
            // A task whose stores have caught up is only waiting for the flushes that confirm it.
            if let Some(limit) = lag_limit.filter(|&it| lag.min(now.duration_since(claimed)) > it) {
                let cause = tick.last_slowest.as_ref().map(ToString::to_string);
                let reason = Problem::LagLimit { lag, limit, cause };
                report.is_paused = publisher.pause(&reason, now).await?;
                report.failure = report.is_paused.then(|| reason.to_string());
                tick.problems.extend(report.is_paused.then_some(reason));
            }
            Ok(())
        };
        let (published, driven) = futures::join!(publishing, session.drive(now, deadline));
        // If a pause has come to light, the next tick starts a new session.
        session.unpaused_through = unpaused_through;
        session.note_stored(report.checkpoint.unwrap_or(stored));
        tick.problems.extend(driven.err().map(Problem::from));
        report.slowest = session.slowest(now).await;
        published
    }
}

impl TaskReport {
    fn new(task: &Task) -> Self {
        let name = task.name.clone();
        Self { name, is_paused: false, failure: None, checkpoint: None, lag: None, slowest: None }
    }

    fn set_checkpoint(&mut self, stored: Timestamp, now: Timestamp) {
        (self.checkpoint, self.lag) = (Some(stored), Some(now.duration_since(stored)));
    }
}

/// Returns the error that has paused `task`. Older stores leave it only under a key of their own.
async fn failure(
    backend: &Backend,
    task: &Task,
    deadline: Deadline,
) -> gcutil::Result<Option<String>> {
    let Some(pause) = &task.pause else { return Ok(None) };
    let records =
        deadline.call("read the stores' errors", backend.tasks.store_records(task)).await?;
    let of_a_store = records
        .into_iter()
        .find_map(|record| Some(format!("store {} says: {}", record.store, record.last_error?)));
    let noted = || pause.message.clone().unwrap_or("no reason is recorded".to_owned());
    Ok(of_a_store.or_else(|| pause.is_error.then(noted)))
}

/// Picks the newest usable task, as TiDB does, and says why each other one is passed over.
fn choose<'a>(tasks: &'a [Task], problems: &mut Vec<Problem>) -> Option<(&'a Task, &'a TaskScope)> {
    let usable = tasks.iter().filter_map(|task| Some((task, task.scope.as_ref().ok()?)));
    let chosen = usable.max_by_key(|(task, _)| task.revision);
    for other in tasks.iter().filter(|other| chosen.is_none_or(|(task, _)| task.name != other.name))
    {
        let task = other.name.clone();
        problems.push(match other.scope {
            Ok(_) => Problem::ExtraTask { task },
            Err(defect) => Problem::BadTask { task, defect },
        });
    }
    chosen
}

fn has_lost_election(problem: &Problem) -> bool {
    matches!(problem, Problem::Cluster(error) if error.kind() == ErrorKind::Deposed)
}
