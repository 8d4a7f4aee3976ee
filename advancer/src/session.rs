//! The background work for one unbroken run of one task.
//!
//! The session is dropped when the task is paused, stopped or started anew, or the election is lost.
//! That cancels all its work and forgets all it knew. An owner also looks for a pause that came and
//! went between two ticks, since it voids the claims that the session has gathered.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gcutil::backup::{Task, TaskScope};
use gcutil::{Error, ErrorKind, Fence, Result, Store, StoreId, Timestamp};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::backend::Deadline;
use crate::context::Context;
use crate::state::progress::{Health, Progress};
use crate::state::staleness::Staleness;
use crate::store::StoreLink;
use crate::{Backend, Config, Report, Slowest, poll, scans};

pub(crate) struct Session {
    task: Task,
    began: Instant,
    /// The etcd revision up to which the task is known not to have been paused. Only an owner looks.
    pub(crate) unpaused_through: Option<i64>,
    context: Arc<Context>,
    links: BTreeMap<StoreId, StoreLink>,
    poll_pass: Option<AbortOnDropHandle<()>>,
    scan_pass: Option<AbortOnDropHandle<()>>,
}

impl Session {
    /// Starts from `stored`, the task's checkpoint at `now`. An owner has seen the task running at
    /// the revision `unpaused_through`, before `now`.
    pub(crate) fn new(
        backend: Backend,
        config: Config,
        (task, scope): (&Task, &TaskScope),
        stored: Timestamp,
        now: Timestamp,
        unpaused_through: Option<i64>,
    ) -> Self {
        let is_owner = unpaused_through.is_some();
        let progress = Mutex::new(Progress::new(&scope.ranges, stored));
        Self {
            task: task.clone(),
            began: Instant::now(),
            unpaused_through,
            context: Arc::new(Context { backend, config, doubted_up_to: now, is_owner, progress }),
            links: BTreeMap::new(),
            poll_pass: None,
            scan_pass: None,
        }
    }

    pub(crate) fn follows(&self, task: &Task, fence: Option<&Fence>) -> bool {
        self.task == *task && self.unpaused_through.is_some() == fence.is_some()
    }

    pub(crate) fn age(&self) -> Duration {
        self.began.elapsed()
    }

    /// Returns the timestamp up to which every commit of the task is in storage, unless the task
    /// has been paused in the meantime.
    pub(crate) fn confirmed(&self) -> Timestamp {
        self.context.progress().confirmed()
    }

    pub(crate) fn note_stored(&self, checkpoint: Timestamp) {
        self.context.progress().note_stored(checkpoint);
    }

    /// Returns the timestamp up to which the stores claim to have flushed every key of the task.
    pub(crate) fn claimed(&self) -> Timestamp {
        self.context.progress().spans.slowest().map_or(Timestamp::ZERO, |(_, mark)| mark.checkpoint)
    }

    /// Starts whatever background work is due, and waits for none of it.
    pub(crate) async fn drive(&mut self, now: Timestamp, deadline: Deadline) -> Result<()> {
        self.start_scans(now);
        // Without links this is the first tick, and new subscriptions bring every table anyway.
        if !self.links.is_empty() && !is_running(self.poll_pass.as_ref()) {
            let queues = self.links.iter().map(|(&id, link)| (id, link.poll_queue.clone()));
            let pass = poll::pass(self.context.clone(), queues.collect(), now);
            self.poll_pass = Some(AbortOnDropHandle::new(tokio::spawn(pass)));
        }
        let stores =
            deadline.call("list the stores", self.context.backend.locator.stores()).await?;
        self.link(stores);
        Ok(())
    }

    pub(crate) async fn slowest(&self, now: Timestamp) -> Option<Slowest> {
        let span = self.context.progress().spans.slowest()?;
        let region = self.context.backend.locate(&span.0).await;
        let progress = self.context.progress();
        let staleness = Staleness::new(&progress, &self.context.config, now);
        Some(Slowest::explain(span, region.as_ref(), &progress, &staleness))
    }

    /// Returns the stores that do not answer.
    pub(crate) fn unreachable(&self) -> Vec<StoreId> {
        let is_silent = |error: &Error| error.kind() == ErrorKind::Unavailable;
        let progress = self.context.progress();
        let stores = progress.stores.iter();
        let silent = stores.filter(|(_, health)| health.failure.as_ref().is_some_and(is_silent));
        silent.map(|(&store, _)| store).collect()
    }

    /// Moves the background work's counts and failures into `report`.
    pub(crate) fn account(&self, report: &mut Report) {
        let mut progress = self.context.progress();
        report.activity = std::mem::take(&mut progress.activity);
        report.problems.extend(progress.take_problems());
    }

    fn start_scans(&mut self, now: Timestamp) {
        let flush_requests: BTreeMap<_, _> =
            self.links.iter().map(|(&id, link)| (id, link.flush_request.clone())).collect();
        // A scan pass that one store holds up must not hold up the flushes of the others.
        request_flushes(&self.context, &flush_requests);
        if is_running(self.scan_pass.as_ref()) {
            return;
        }
        let groups = {
            let Progress { pins, spans, .. } = &mut *self.context.progress();
            pins.prune(spans, now);
            pins.due(now)
        };
        let context = self.context.clone();
        self.scan_pass = (!groups.is_empty()).then(|| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                scans::run(&context, groups, now).await;
                request_flushes(&context, &flush_requests);
            }))
        });
    }

    /// Keeps exactly one link to each of `stores`.
    fn link(&mut self, stores: Vec<Store>) {
        let mut old_links = std::mem::take(&mut self.links);
        let mut progress = self.context.progress();
        for store in stores {
            let id = store.id;
            let link = old_links.remove(&id).filter(|link| link.serves(&store));
            let link = link.unwrap_or_else(|| {
                progress.stores.insert(id, Health::default());
                StoreLink::open(self.context.clone(), store)
            });
            self.links.insert(id, link);
        }
        progress.stores.retain(|id, _| self.links.contains_key(id));
    }
}

fn request_flushes(context: &Context, requests: &BTreeMap<StoreId, Arc<Notify>>) {
    let stores = std::mem::take(&mut context.progress().to_flush);
    stores.iter().filter_map(|store| requests.get(store)).for_each(|request| request.notify_one());
}

fn is_running(work: Option<&AbortOnDropHandle<()>>) -> bool {
    work.is_some_and(|task| !task.is_finished())
}
