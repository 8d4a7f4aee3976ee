//! Reading the cluster. Nothing here writes, and one part that fails does not hide the others.

mod locks;
mod quorum;
mod survey;

use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use gcutil::backup::{CheckpointStore, RegionCheckpoints, Task};
use gcutil::{
    Clock, Election, Error, ErrorKind, Redactable, RegionLocator, Result, Role, RoundLog,
    RoundRecord, SafePoints, Timestamp,
};
use locktide_client::Client;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

use super::Options;
use super::facts::{Facts, Leader, ProbedStore, Survey, Unread};
use crate::backup::{BackupState, StoredTask};

// When each stage ends, from the start. With 3 s to connect, `status` ends within 15 s.
const RECORDS_BY: Duration = Duration::from_secs(6);
const CLOCK_BY: Duration = Duration::from_secs(8);
const REGIONS_BY: Duration = Duration::from_secs(11);
/// Leaves time to look at the regions after a store has hung.
const PROBE_DEADLINE: Duration = Duration::from_secs(4);

pub async fn gather(client: &Client, options: &Options) -> Result<Facts> {
    let reader = Reader::new(client, options);
    let (mut facts, advancer, cut_off, stores) = tokio::join!(
        reader.runners(),
        reader.leader("the advancer election", Role::Advancer),
        reader.read("the advancer's list of unreachable stores", client.unreachable()),
        reader.stores(),
    );
    (facts.advancer, facts.cut_off, facts.stores) = (advancer, cut_off.unwrap_or_default(), stores);
    facts.now = reader.now().await?;

    reader.allow(REGIONS_BY);
    let (no_quorum, survey, pins) = tokio::join!(
        reader.no_quorum(&facts.stores),
        reader.survey_if_lagging(&facts),
        reader.pins(),
    );
    // What the backup's survey has scanned is not scanned again.
    let mut unscanned = pins.as_ref().map(locks::locked_ranges).unwrap_or_default();
    for found in survey.iter().flat_map(|survey| survey.stores.values()) {
        facts.pinning.extend(found.pins.iter().flatten().cloned());
        found.scanned.iter().for_each(|range| unscanned.remove(range));
    }
    if let Some(pins) = pins.as_ref().filter(|_| !unscanned.is_empty()) {
        facts.pinning.extend(reader.pinning(pins, unscanned).await);
    }
    (facts.no_quorum, facts.survey) = (no_quorum, survey);
    facts.resolved_ts = pins.map(Into::into);
    facts.unread = reader.unread.into_inner();
    facts.unread.sort();
    Ok(facts)
}

/// Reads only what shows who runs GC.
pub async fn of_runners(client: &Client) -> Result<Facts> {
    let options = Options::default();
    let reader = Reader::new(client, &options);
    let facts = reader.runners().await;
    Ok(Facts { now: reader.now().await?, ..facts })
}

struct Reader<'a> {
    client: &'a Client,
    options: &'a Options,
    started: Instant,
    deadline: Mutex<Instant>,
    unread: Mutex<Vec<Unread>>,
}

impl<'a> Reader<'a> {
    fn new(client: &'a Client, options: &'a Options) -> Self {
        let started = Instant::now();
        let deadline = Mutex::new(started + RECORDS_BY);
        Self { client, options, started, deadline, unread: Mutex::default() }
    }

    fn allow(&self, since_start: Duration) {
        *self.deadline.lock() = self.started + since_start;
    }

    async fn in_time<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let deadline = *self.deadline.lock();
        timeout_at(deadline, call).await.unwrap_or_else(|_| Err(no_answer()))
    }

    /// Returns the result of `call`, or notes that `what` could not be read.
    async fn read<T>(&self, what: &str, call: impl Future<Output = Result<T>>) -> Option<T> {
        self.in_time(call).await.inspect_err(|error| self.note_unread(what, error)).ok()
    }

    async fn now(&self) -> Result<Timestamp> {
        self.allow(CLOCK_BY);
        self.in_time(self.client.now()).await.map_err(|error| match self.client.pd_leader() {
            Ok(_) if !error.is_transient() => error,
            Ok(leader) => error.context(format!("PD {leader} gives no time, as without a quorum")),
            Err(error) => error.context("PD may have lost its quorum"),
        })
    }

    /// Reads what PD and etcd hold of GC and of the backups.
    async fn runners(&self) -> Facts {
        let client = self.client;
        // A runner lists itself before it records a round, records that before it moves the safe
        // point, and stores a checkpoint before its hold follows. Read in this order, none can seem
        // to have been overtaken.
        let in_order = async {
            let (state, processes) = tokio::join!(
                self.read("the safe points and holds", client.state()),
                self.read("the list of daemons", client.processes()),
            );
            let start_ts = state.as_ref().and_then(|state| state.tidb_min_start_ts);
            let server = start_ts.map(|at| self.in_time(client.tidb_server_of(at)));
            let (rounds, backups, server) =
                tokio::join!(self.rounds(), self.backups(), OptionFuture::from(server));
            let tidb_server = server.and_then(Result::ok).flatten();
            Facts { state, processes, rounds, backups, tidb_server, ..Facts::default() }
        };
        let (facts, neighbours, gc_leader) = tokio::join!(
            in_order,
            self.read("the signs of other GC runners", client.neighbours()),
            self.leader("the GC election", Role::GcWorker),
        );
        Facts { given_retention: self.options.retention, neighbours, gc_leader, ..facts }
    }

    async fn survey_if_lagging(&self, facts: &Facts) -> Option<Survey> {
        let newest = facts.backups().first().filter(|newest| newest.lags_at(facts.now))?;
        let is_running = newest.state(facts.state.as_ref(), facts.now) == BackupState::Running;
        let scope = newest.task.scope.as_ref().ok().filter(|_| is_running)?;
        Some(self.survey(&scope.ranges, &facts.stores, facts.now).await)
    }

    fn note_unread(&self, what: &str, error: &Error) {
        let unread = Unread { what: what.to_owned(), error: format!("{error:#}") };
        self.unread.lock().push(unread);
    }

    async fn leader(&self, what: &str, role: Role) -> Leader {
        let leader = self.read(what, self.client.leader(role)).await;
        leader.map_or(Leader::Unread, |leader| leader.map_or(Leader::Vacant, Leader::Known))
    }

    async fn rounds(&self) -> Option<Vec<RoundRecord>> {
        let mut rounds = self.read("the last GC rounds", self.client.recent()).await?;
        // Another process worded these, and may have quoted keys.
        for error in rounds.iter_mut().filter_map(|round| round.error.as_mut()) {
            *error = Redactable(&error).to_string();
        }
        Some(rounds)
    }

    async fn backups(&self) -> Option<Vec<StoredTask>> {
        let mut tasks = self.read("the backup tasks", self.client.tasks()).await?;
        tasks.sort_by_key(|task| std::cmp::Reverse(task.revision));
        Some(join_all(tasks.into_iter().map(|task| self.backup(task))).await)
    }

    async fn backup(&self, task: Task) -> StoredTask {
        let part = |part| format!("the {part} of backup task {:?}", task.name);
        let (checkpoint, records) = (part("checkpoint"), part("store records"));
        let (stored, records) = tokio::join!(
            self.read(&checkpoint, self.client.load(&task)),
            self.read(&records, self.client.store_records(&task)),
        );
        StoredTask::new(task, stored, records)
    }

    /// Asks each store about no regions, which is the cheapest call that it can answer.
    async fn stores(&self) -> Vec<ProbedStore> {
        let stores = self.read("the list of stores", self.client.stores()).await;
        let probes = stores.into_iter().flatten().map(|store| async {
            let answer = timeout(PROBE_DEADLINE, self.in_time(self.client.poll(store.id, &[])));
            let failure = answer.await.unwrap_or_else(|_| Err(no_answer())).err();
            // A store that has log backup switched off lacks the call, and answers by saying so.
            let failure = failure.filter(|error| error.kind() != ErrorKind::Unsupported);
            ProbedStore { store, failure: failure.map(|error| format!("{error:#}")) }
        });
        join_all(probes).await
    }
}

fn no_answer() -> Error {
    Error::new(ErrorKind::Unavailable, "no answer in time")
}
