//! Reading a transaction's state from its primary.

use std::collections::BTreeMap;
use std::time::Duration;

use gcutil::{
    Backoff, Error, ErrorKind, Key, KeyRange, Lock, Result, StoreId, Timestamp, WalkOptions,
};
use locktide_client::{Client, History, Newest, Outcome, SecondaryStatus};
use parking_lot::Mutex;

use super::collector::Scanned;
use super::{Transaction, TxnKind, TxnState};
use crate::histories::Histories;
use crate::own_commit;
use crate::verdict::async_outcome;

/// A write in flight hides a key for milliseconds.
const WAIT_FOR_WRITER: Duration = Duration::from_secs(2);

pub(super) struct Reader<'a> {
    client: &'a Client,
    now: Timestamp,
    histories: Histories,
    /// Stores that have already cost a whole retry budget. Thousands of primaries may lie on one.
    unreachable: Mutex<BTreeMap<Option<StoreId>, Error>>,
}

/// What one key shows of one transaction.
enum KeyState {
    Locked(Lock),
    Ended(Outcome),
    Nothing,
}

impl<'a> Reader<'a> {
    pub(super) fn new(client: &'a Client, now: Timestamp) -> Self {
        Self { client, now, histories: Histories::default(), unreachable: Mutex::default() }
    }

    pub(super) async fn describe(&self, scanned: Scanned) -> Transaction {
        let Scanned { sample, locks, keys, changes_values, region, store } = scanned;
        let (state, forced_outcome) = match self.state_of(&sample).await {
            Ok((state, outcome)) => (state, Some(outcome).filter(|_| !sample.is_pessimistic())),
            Err(error) => (TxnState::Unknown(error), None),
        };
        let kind = match (sample.is_pessimistic(), sample.async_commit) {
            (true, _) => TxnKind::Pessimistic,
            (false, true) => TxnKind::AsyncCommit,
            (false, false) => TxnKind::TwoPhase,
        };
        let Lock { start_ts, primary, key: first_key, .. } = sample;
        Transaction {
            start_ts,
            primary,
            kind,
            locks,
            changes_values,
            first_key,
            keys: keys.into_iter().collect(),
            region,
            store,
            state,
            forced_outcome,
        }
    }

    /// Returns the state, and the outcome that force would give.
    async fn state_of(&self, sample: &Lock) -> Result<(TxnState, Outcome)> {
        let mut key_state = self.key_state(&sample.primary, sample.start_ts).await?;
        // A pessimistic lock may name a former primary, whose own lock names the current one.
        if let KeyState::Locked(lock) = &key_state
            && lock.primary != lock.key
        {
            key_state = self.key_state(&lock.primary, sample.start_ts).await?;
        }
        // GC may have dropped the primary's record from under a key that was locked again.
        if matches!(key_state, KeyState::Nothing | KeyState::Ended(Outcome::RolledBack))
            && !sample.is_pessimistic()
            && let Some(commit_ts) = self.commit_under(sample).await?
        {
            key_state = KeyState::Ended(Outcome::Committed(commit_ts));
        }
        Ok(match key_state {
            KeyState::Ended(end @ Outcome::Committed(ts)) => (TxnState::Committed(ts), end),
            KeyState::Ended(end @ Outcome::RolledBack) => (TxnState::RolledBack, end),
            KeyState::Locked(primary) if primary.async_commit => {
                (self.by_ttl(&primary), self.async_forecast(&primary).await?)
            }
            KeyState::Locked(primary) => (self.by_ttl(&primary), Outcome::RolledBack),
            KeyState::Nothing => (self.by_ttl(sample), Outcome::RolledBack),
        })
    }

    fn by_ttl(&self, lock: &Lock) -> TxnState {
        if lock.is_expired(self.now) {
            return TxnState::Expired;
        }
        TxnState::Alive { expires_at: lock.expires_at() }
    }

    /// Builds the replies that checking the secondaries would get, and judges them as the resolver does.
    async fn async_forecast(&self, primary: &Lock) -> Result<Outcome> {
        let mut replies = Vec::with_capacity(primary.secondaries.len());
        for key in &primary.secondaries {
            replies.push(match self.key_state(key, primary.start_ts).await? {
                KeyState::Locked(lock) if !lock.is_pessimistic() => {
                    SecondaryStatus::Locked(vec![lock])
                }
                KeyState::Ended(outcome) => return Ok(outcome),
                KeyState::Locked(_) | KeyState::Nothing => return Ok(Outcome::RolledBack),
            });
        }
        Ok(async_outcome(primary, &replies)?.unwrap_or(Outcome::RolledBack))
    }

    async fn key_state(&self, key: &Key, start_ts: Timestamp) -> Result<KeyState> {
        let store = self.client.locate(key).await?.leader;
        if let Some(error) = self.unreachable.lock().get(&store) {
            return Err(error.clone());
        }
        self.read(key, start_ts).await.inspect_err(|error| {
            if error.kind() == ErrorKind::Unavailable {
                self.unreachable.lock().insert(store, error.clone());
            }
        })
    }

    /// A lock turns into a record and never back, so reading in this order cannot miss both.
    async fn read(&self, key: &Key, start_ts: Timestamp) -> Result<KeyState> {
        if let Some(lock) = self.locks_on(key, start_ts).await?.find(|l| l.start_ts == start_ts) {
            let commit = self.commit_under(&lock).await?.map(Outcome::Committed);
            return Ok(commit.map_or(KeyState::Locked(lock), KeyState::Ended));
        }
        let newest = self.client.newest_records(std::slice::from_ref(key), &[]).await?;
        if matches!(newest.get(key), Some(&Newest::At(newest)) if newest < start_ts) {
            return Ok(KeyState::Nothing);
        }
        let is_after_the_lock = |history: &History| !history.may_precede_end_of(start_ts);
        let history = self.histories.read(self.client, key, is_after_the_lock).await?;
        Ok(history.outcome(start_ts)?.map_or(KeyState::Nothing, KeyState::Ended))
    }

    /// Returns the timestamp of the commit record that `lock` lies on, if it does.
    async fn commit_under(&self, lock: &Lock) -> Result<Option<Timestamp>> {
        match own_commit::suspects(self.client, &[lock]).await?.pop() {
            // The running transactions of a busy cluster lie on its hottest keys.
            Some(suspect) if lock.is_expired(self.now) || !suspect.is_explained() => {
                suspect.confirm(self.client, &self.histories).await
            }
            _ => Ok(None),
        }
    }

    /// A key's history leaves out the TTL and the secondaries, which only a lock scan shows.
    async fn locks_on(&self, key: &Key, max_ts: Timestamp) -> Result<std::vec::IntoIter<Lock>> {
        let range = KeyRange::single(key.clone());
        let mut backoff = Backoff::new(Duration::from_millis(5), WAIT_FOR_WRITER, WAIT_FOR_WRITER);
        loop {
            match self.client.scan_locks(&range, max_ts, WalkOptions::default().page_size).await {
                Err(error) if matches!(error.kind(), ErrorKind::Locked { .. }) => {
                    backoff.pause_after(error).await?;
                }
                page => return Ok(page?.locks.into_iter()),
            }
        }
    }
}
