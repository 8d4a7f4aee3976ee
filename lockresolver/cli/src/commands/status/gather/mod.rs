//! Reading the cluster. Nothing here writes, and one part that fails does not hide the others.

mod survey;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use gcutil::backup::{CheckpointStore, RegionCheckpoints, Task};
use gcutil::{
    Clock, Election, Error, ErrorKind, RegionLocator, Result, Role, RoundLog, RoundRecord,
    SafePoints,
};
use locktide_client::Client;
use tokio::time::timeout;

use super::facts::{Backup, Facts, ProbedStore, Seat, Unread};
use crate::output::{KeyStyle, Progress};

/// Outlasts the client's retries, whose last error says more than a timeout does. It ends only
/// what would go on for minutes, such as waiting for a busy store.
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn gather(
    client: &Client,
    given_retention: Option<Duration>,
    keys: KeyStyle,
) -> Result<Facts> {
    let progress = Progress::start("reading safe points, holds and backup tasks");
    let reader = Reader { client, keys, progress, unread: Mutex::default() };

    // A round is recorded before it moves the safe point, and a checkpoint is stored before its
    // hold follows. Read in this order, neither can seem to have been overtaken.
    let in_order = async {
        let state = reader.read("the safe points and holds", client.state()).await;
        (state, tokio::join!(reader.rounds(), reader.backups()))
    };
    let ((state, (rounds, mut backups)), neighbours, gc_leader, advancer, cut_off, stores) = tokio::join!(
        in_order,
        reader.read("the signs of other GC runners", client.neighbours()),
        reader.seat("the GC election", Role::GcWorker),
        reader.seat("the advancer election", Role::Advancer),
        reader.read("the advancer's notes", client.unreachable()),
        reader.stores(),
    );
    let now = client.now().await?;

    if let Some(backup) = backups.iter_mut().flatten().next()
        && let Ok(scope) = &backup.task.scope
        && backup.task.pause.is_none()
        && backup.passed_by(state.as_ref()).is_none()
        && backup.lags_at(now)
    {
        backup.survey = Some(reader.survey(&scope.ranges, &stores, now).await);
    }

    let mut unread = reader.unread.into_inner().unwrap_or_else(PoisonError::into_inner);
    unread.sort();
    Ok(Facts {
        now,
        cluster_id: client.cluster_id(),
        given_retention,
        state,
        rounds,
        neighbours,
        gc_leader,
        advancer,
        cut_off: cut_off.unwrap_or_default(),
        stores,
        backups,
        unread,
    })
}

struct Reader<'a> {
    client: &'a Client,
    keys: KeyStyle,
    progress: Progress,
    unread: Mutex<Vec<Unread>>,
}

impl Reader<'_> {
    /// Returns the result of `call`, or notes that `what` could not be read.
    async fn read<T>(&self, what: &str, call: impl Future<Output = Result<T>>) -> Option<T> {
        let late = |_| Err(Error::new(ErrorKind::Unavailable, "no answer in time"));
        let outcome = timeout(PATIENCE, call).await.unwrap_or_else(late);
        outcome.inspect_err(|error| self.note_unread(what, error)).ok()
    }

    fn note_unread(&self, what: &str, error: &Error) {
        let unread = Unread { what: what.to_owned(), error: self.keys.show_error(error) };
        self.unread.lock().unwrap_or_else(PoisonError::into_inner).push(unread);
    }

    async fn seat(&self, what: &str, role: Role) -> Seat {
        let leader = self.read(what, self.client.leader(role)).await;
        leader.map_or(Seat::Unread, |leader| leader.map_or(Seat::Vacant, Seat::Held))
    }

    async fn rounds(&self) -> Option<Vec<RoundRecord>> {
        let mut rounds = self.read("the last GC rounds", self.client.recent()).await?;
        for error in rounds.iter_mut().filter_map(|round| round.error.as_mut()) {
            *error = self.keys.show_error(&Error::new(ErrorKind::Refused, error.as_str()));
        }
        Some(rounds)
    }

    async fn backups(&self) -> Option<Vec<Backup>> {
        let mut tasks = self.read("the backup tasks", self.client.tasks()).await?;
        tasks.sort_by_key(|task| std::cmp::Reverse(task.revision));
        Some(join_all(tasks.into_iter().map(|task| self.backup(task))).await)
    }

    async fn backup(&self, task: Task) -> Backup {
        let part = |part| format!("the {part} of backup task {:?}", task.name);
        let (checkpoint, records) = (part("checkpoint"), part("store records"));
        let (stored, records) = tokio::join!(
            self.read(&checkpoint, self.client.load(&task)),
            self.read(&records, self.client.store_records(&task)),
        );
        let checkpoint = stored.and_then(|stored| match &task.scope {
            Ok(scope) => Some(scope.checkpoint(stored)),
            Err(_) => stored,
        });
        Backup { task, checkpoint, records: records.unwrap_or_default(), survey: None }
    }

    /// Asks each store about no regions, which is the cheapest call that it can answer.
    async fn stores(&self) -> Vec<ProbedStore> {
        let stores = self.read("the list of stores", self.client.stores()).await;
        let probes = stores.into_iter().flatten().map(|store| async {
            let failure = self.client.poll(store.id, &[]).await.err();
            // A store that has log backup switched off lacks the call, and answers by saying so.
            let failure = failure.filter(|error| error.kind() != ErrorKind::Unsupported);
            ProbedStore { store, failure: failure.map(|error| self.keys.show_error(&error)) }
        });
        join_all(probes).await
    }
}
