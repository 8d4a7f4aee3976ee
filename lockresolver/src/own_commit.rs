//! Finding a lock that lies on its own commit record.
//!
//! A prewrite that is applied again after its commit leaves one. A store that is asked to roll it
//! back panics, and so does each leader after it. Committing it again removes it.
//!
//! Only the key's history proves the state, and that is heavy to read. So a cheap read comes first:
//! a key with no record newer than the lock's start cannot have the commit.

use std::collections::BTreeMap;

use gcutil::{ErrorKind, Key, Lock, Result, Timestamp};
use locktide_client::{Client, Newest, Outcome};

use crate::histories::Histories;

/// Returns those of `locks` that the cheap read does not clear.
pub(crate) async fn suspects<'a>(client: &Client, locks: &[&'a Lock]) -> Result<Vec<Suspect<'a>>> {
    let keys: Vec<Key> = locks.iter().map(|lock| lock.key.clone()).collect();
    let mut holders: Vec<_> = locks.iter().map(|lock| lock.start_ts).collect();
    holders.dedup();
    let newest: BTreeMap<_, _> = Box::pin(client.newest_records(&keys, &holders)).await?;
    let suspect = |&lock: &&'a Lock| match newest.get(&lock.key) {
        Some(&Newest::At(newest)) => {
            (newest > lock.start_ts).then_some(Suspect { lock, newest: Some(newest) })
        }
        Some(Newest::LockedByAnother) => None,
        Some(Newest::Unknown) | None => Some(Suspect { lock, newest: None }),
    };
    Ok(locks.iter().filter_map(suspect).collect())
}

/// A lock whose key has, or may have, a record that is newer than its start.
pub(crate) struct Suspect<'a> {
    pub(crate) lock: &'a Lock,
    newest: Option<Timestamp>,
}

impl Suspect<'_> {
    /// Tells whether the newer records are all from before a pessimistic transaction took the key,
    /// which is usual. A client never commits that early.
    pub(crate) fn is_explained(&self) -> bool {
        self.newest.zip(self.lock.for_update_ts).is_some_and(|(newest, taken)| newest < taken)
    }

    /// Returns the timestamp of the lock's own commit record, if the key has one.
    pub(crate) async fn confirm(
        &self,
        client: &Client,
        histories: &Histories,
    ) -> Result<Option<Timestamp>> {
        let Lock { key, start_ts, .. } = self.lock;
        let has_the_newest = |history: &locktide_client::History| {
            self.newest.is_some_and(|newest| history.newest() >= newest)
        };
        match histories.read(client, key, has_the_newest).await {
            Ok(history) => Ok(match history.outcome(*start_ts)? {
                Some(Outcome::Committed(commit_ts)) => Some(commit_ts),
                Some(Outcome::RolledBack) | None => None,
            }),
            // A history that is too long to read gets no shorter until GC has passed this lock.
            Err(error) if error.kind() == ErrorKind::Refused && self.is_explained() => Ok(None),
            Err(error) => Err(error.context(
                "cannot rule out that the key has the lock's own commit record, and then a rollback crashes TiKV",
            )),
        }
    }
}
