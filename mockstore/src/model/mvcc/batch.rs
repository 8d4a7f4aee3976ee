//! The edits of one request, which apply together or not at all.
//!
//! A request reads the state as it was before the request, and collects its edits aside.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use locktide_proto::kvrpcpb::Op;

use super::history::{History, Journaled, Record};
use super::lock::{Held, Lock};
use super::{Engine, Refusal, Scope};

/// TiKV's limit on an encoded key, which takes 9 bytes for each started group of 8.
const MAX_ENCODED_KEY: usize = 8 * 1024;

pub(super) struct Batch<'a, 's> {
    pub engine: &'a Engine,
    pub scope: &'a mut Scope<'s>,
    edits: Vec<(Bytes, Edit)>,
    /// What the edits leave on each key whose stored lock they change.
    edited_locks: BTreeMap<Bytes, Option<Held>>,
    commits: Vec<u64>,
}

enum Edit {
    /// Stores or removes a lock, and drops the in-memory one with it.
    Store(Option<Held>),
    HoldInMemory(Held),
    Record(Record),
    RemoveRecord(u64),
}

impl Engine {
    /// Runs `request`, and applies its edits unless it is refused.
    pub(super) fn write<T>(
        &mut self,
        scope: &mut Scope<'_>,
        request: impl FnOnce(&mut Batch<'_, '_>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let store = scope.store;
        let (edits, edited_locks, commits) = Default::default();
        let mut batch = Batch { engine: self, scope, edits, edited_locks, commits };
        let mut result = request(&mut batch);
        let Batch { edits, commits, .. } = batch;
        if result.is_ok() && !self.lacks_resolved_ts && writes_a_key_twice(&edits) {
            result = Err(Refusal::Crash("one Raft command writes a key's lock or record twice"));
        }
        match &result {
            Ok(_) => {
                edits.into_iter().for_each(|(key, edit)| self.apply(key, edit));
                self.known_commits.extend(commits.into_iter().map(|start_ts| (start_ts, store)));
            }
            Err(Refusal::Crash(reason)) => self.crash = Some(reason),
            Err(_) => {}
        }
        result
    }

    /// Leaves on `key` what a whole transaction would.
    pub fn commit_unlocked(
        &mut self,
        key: Bytes,
        op: Op,
        value: Bytes,
        start_ts: u64,
        commit_ts: u64,
    ) {
        assert!(self.lock(&key).is_none(), "cannot write {key:?}, which is locked");
        self.apply(
            key,
            Edit::Record(Record { op, value, start_ts, commit_ts, ..Record::default() }),
        );
    }

    fn apply(&mut self, key: Bytes, edit: Edit) {
        match edit {
            Edit::Store(_) | Edit::HoldInMemory(_) => self.writes.locks += 1,
            Edit::Record(_) | Edit::RemoveRecord(_) => self.writes.records += 1,
        }
        match edit {
            Edit::Store(held) => {
                self.in_memory.remove(&key);
                match held {
                    Some(held) => self.stored.insert(key, held),
                    None => self.stored.remove(&key),
                };
            }
            Edit::HoldInMemory(lock) => _ = self.in_memory.insert(key, lock),
            Edit::Record(record) => {
                self.journal.push((key.clone(), Journaled::Put(record.clone())));
                self.histories.entry(key).or_default().put(record);
            }
            Edit::RemoveRecord(commit_ts) => {
                if let Some(history) = self.histories.get_mut(&key) {
                    history.remove(commit_ts);
                    self.journal.push((key, Journaled::Remove(commit_ts)));
                }
            }
        }
    }
}

impl<'a> Batch<'a, '_> {
    /// What held `key` when the request began.
    pub fn lock(&self, key: &[u8]) -> Result<Option<&'a Held>, Refusal> {
        self.scope.check(key)?;
        Ok(self.engine.lock(key))
    }

    /// What holds `key` after the edits so far. One request can end several holders of a key.
    pub fn edited_lock(&self, key: &[u8]) -> Result<Option<Held>, Refusal> {
        match self.edited_locks.get(key) {
            Some(edited) => Ok(edited.clone()),
            None => Ok(self.lock(key)?.cloned()),
        }
    }

    pub fn history(&self, key: &[u8]) -> &'a History {
        self.engine.history(key)
    }

    pub fn store_lock(&mut self, key: &[u8], held: impl Into<Held>) {
        self.push(key, Edit::Store(Some(held.into())));
    }

    pub fn hold_in_memory(&mut self, key: &[u8], lock: Lock) {
        self.push(key, Edit::HoldInMemory(lock.into()));
    }

    /// Takes the lock of the transaction `start_ts` out of `held`.
    pub fn unlock(&mut self, key: &[u8], held: &Held, start_ts: u64) {
        self.push(key, Edit::Store(held.filter(|lock| lock.start_ts != start_ts)));
    }

    pub fn record(&mut self, key: &[u8], record: Record) {
        self.push(key, Edit::Record(record));
    }

    pub fn remove_record(&mut self, key: &[u8], commit_ts: u64) {
        self.push(key, Edit::RemoveRecord(commit_ts));
    }

    /// Lets the store remember that the transaction `start_ts` has committed.
    pub fn note_commit(&mut self, start_ts: u64) {
        self.commits.push(start_ts);
    }

    pub fn discard_edits(&mut self) {
        self.edits.clear();
        self.edited_locks.clear();
    }

    fn push(&mut self, key: &[u8], edit: Edit) {
        let key = Bytes::copy_from_slice(key);
        if let Edit::Store(held) = &edit {
            self.edited_locks.insert(key.clone(), held.clone());
        }
        self.edits.push((key, edit));
    }
}

/// The observer of resolved timestamps asserts that a command adds one record to a key at most,
/// and stores no lock after another edit of that lock. Ending two holders of a shared lock does so.
fn writes_a_key_twice(edits: &[(Bytes, Edit)]) -> bool {
    let (mut recorded, mut locked) = (HashSet::new(), HashSet::new());
    edits.iter().any(|(key, edit)| match edit {
        Edit::Record(_) => !recorded.insert(&key[..]),
        Edit::Store(held) => !locked.insert(&key[..]) && held.is_some(),
        Edit::HoldInMemory(_) | Edit::RemoveRecord(_) => false,
    })
}

pub(super) fn check_key_size(key: &[u8]) -> Result<(), Refusal> {
    if (key.len() / 8 + 1) * 9 > MAX_ENCODED_KEY {
        return Err(Refusal::Abort("KeyTooLarge"));
    }
    Ok(())
}
