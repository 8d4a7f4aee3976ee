//! Reading the cluster. Nothing here writes, and one part that fails does not hide the others.

mod survey;

use std::time::Duration;

use futures::future::join_all;
use gcutil::backup::{CheckpointStore, RegionCheckpoints, Task};
use gcutil::{
    Clock, Election, Error, ErrorKind, Redactable, RegionLocator, Result, Role, RoundLog,
    RoundRecord, SafePoints,
};
use locktide_client::Client;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::Options;
use super::facts::{Facts, Leader, ProbedStore, Unread};
use crate::backup::{BackupState, StoredTask};

/// Outlasts the client's retries, whose last error says more than a timeout does. It ends only
/// what would go on for minutes, such as waiting for a busy store.
const READ_DEADLINE: Duration = Duration::from_secs(60);

pub async fn gather(client: &Client, options: &Options) -> Result<Facts> {
    let reader = Reader { client, options, unread: Mutex::default() };

    // A round is recorded before it moves the safe point, and a checkpoint is stored before its
    // hold follows. Read in this order, neither can seem to have been overtaken.
    let in_order = async {
        let state = reader.read("the safe points and holds", client.state()).await;
        (state, tokio::join!(reader.rounds(), reader.backups()))
    };
    let ((state, (rounds, backups)), neighbours, gc_leader, advancer, cut_off, stores) = tokio::join!(
        in_order,
        reader.read("the signs of other GC runners", client.neighbours()),
        reader.leader("the GC election", Role::GcWorker),
        reader.leader("the advancer election", Role::Advancer),
        reader.read("the advancer's list of unreachable stores", client.unreachable()),
        reader.stores(),
    );
    let now = client.now().await?;

    let mut survey = None;
    if let Some(newest) = backups.iter().flatten().next()
        && let Ok(scope) = &newest.task.scope
        && newest.state(state.as_ref(), now) == BackupState::Running
        && newest.lags_at(now)
    {
        survey = Some(reader.survey(&scope.ranges, &stores, now).await);
    }

    let mut unread = reader.unread.into_inner();
    unread.sort();
    Ok(Facts {
        now,
        given_retention: options.retention,
        state,
        rounds,
        neighbours,
        gc_leader,
        advancer,
        cut_off: cut_off.unwrap_or_default(),
        stores,
        backups,
        survey,
        unread,
    })
}

struct Reader<'a> {
    client: &'a Client,
    options: &'a Options,
    unread: Mutex<Vec<Unread>>,
}

impl Reader<'_> {
    /// Returns the result of `call`, or notes that `what` could not be read.
    async fn read<T>(&self, what: &str, call: impl Future<Output = Result<T>>) -> Option<T> {
        let late = |_| Err(Error::new(ErrorKind::Unavailable, "no answer in time"));
        let outcome = timeout(READ_DEADLINE, call).await.unwrap_or_else(late);
        outcome.inspect_err(|error| self.note_unread(what, error)).ok()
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
            let failure = self.client.poll(store.id, &[]).await.err();
            // A store that has log backup switched off lacks the call, and answers by saying so.
            let failure = failure.filter(|error| error.kind() != ErrorKind::Unsupported);
            ProbedStore { store, failure: failure.map(|error| format!("{error:#}")) }
        });
        join_all(probes).await
    }
}
