//! The key space and its history.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc;

use bytes::Bytes;
use locktide_proto::mvccpb::event::EventType;
use locktide_proto::mvccpb::{Event, KeyValue};

/// PD compacts its etcd every hour. Here size decides, so that a long run stays small.
const MAX_HISTORY: usize = 1 << 16;

/// One write to etcd, as [`Etcd::record`](crate::Etcd::record) reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The key that was written.
    pub key: Bytes,
    /// Its new value, or `None` if it was deleted.
    pub value: Option<Bytes>,
}

/// The keys that a request names.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    start: Bytes,
    end: Option<Bytes>,
}

impl Span {
    /// Reads etcd's convention: no end names one key, and the end `\0` is unbounded.
    pub(crate) fn new(key: &Bytes, range_end: &Bytes) -> Self {
        match &range_end[..] {
            [] => Self::key(key),
            [0] => Self { start: key.clone(), end: None },
            _ => Self { start: key.clone(), end: Some(range_end.clone()) },
        }
    }

    pub(crate) fn key(key: &[u8]) -> Self {
        Self { start: Bytes::copy_from_slice(key), end: Some([key, &[0]].concat().into()) }
    }

    pub(crate) fn prefix(prefix: &[u8]) -> Self {
        let last = prefix.iter().rposition(|&byte| byte != 0xff);
        let end = last.map(|last| [&prefix[..last], &[prefix[last] + 1]].concat().into());
        Self { start: Bytes::copy_from_slice(prefix), end }
    }

    pub(crate) fn contains(&self, key: &[u8]) -> bool {
        self.start[..] <= *key && self.end.as_ref().is_none_or(|end| *key < end[..])
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.contains(&self.start)
    }
}

/// The live entries, and the events that led to them since the last compaction.
pub(crate) struct Store {
    entries: BTreeMap<Bytes, KeyValue>,
    /// In order of revision. Each event has its `prev_kv`, so that it can be undone.
    history: VecDeque<Event>,
    revision: i64,
    compacted: i64,
    /// Whether `revision` still takes writes.
    is_open: bool,
    recorders: Vec<(Span, mpsc::Sender<Change>)>,
}

impl Default for Store {
    fn default() -> Self {
        let (entries, history, recorders) = Default::default();
        Self { entries, history, revision: 1, compacted: 0, is_open: false, recorders }
    }
}

impl Store {
    pub(crate) fn revision(&self) -> i64 {
        self.revision
    }

    /// The oldest revision that can still be read or watched.
    pub(crate) fn compacted(&self) -> i64 {
        self.compacted
    }

    pub(crate) fn get(&self, key: &[u8]) -> Option<&KeyValue> {
        self.entries.get(key)
    }

    pub(crate) fn scan<'a>(&'a self, span: &'a Span) -> impl Iterator<Item = &'a KeyValue> {
        let from_start = self.entries.range(span.start.clone()..).map(|(_, entry)| entry);
        from_start.take_while(|entry| span.contains(&entry.key))
    }

    /// Returns the entries of `span` as they were at `revision`.
    pub(crate) fn scan_at(&self, span: &Span, revision: i64) -> Vec<KeyValue> {
        let mut entries: BTreeMap<_, _> = self.scan(span).map(|kv| (&kv.key, kv)).collect();
        for event in self.events(span, revision + 1).rev() {
            match &event.prev_kv {
                Some(previous) => entries.insert(&previous.key, previous),
                None => entries.remove(&subject(event).key),
            };
        }
        entries.into_values().cloned().collect()
    }

    /// Returns the events within `span` from `revision` on, oldest first.
    pub(crate) fn events<'a>(
        &'a self,
        span: &'a Span,
        revision: i64,
    ) -> impl DoubleEndedIterator<Item = &'a Event> {
        let events = self.history.range(self.position(revision)..);
        events.filter(|event| span.contains(&subject(event).key))
    }

    pub(crate) fn attached_to(&self, lease: i64) -> Vec<Bytes> {
        self.entries.values().filter(|kv| kv.lease == lease).map(|kv| kv.key.clone()).collect()
    }

    /// Writes an entry and returns the one it replaced.
    pub(crate) fn put(&mut self, key: &[u8], value: &[u8], lease: i64) -> Option<KeyValue> {
        let revision = self.open_revision();
        let previous = self.entries.get(key).cloned();
        let entry = KeyValue {
            key: Bytes::copy_from_slice(key),
            value: Bytes::copy_from_slice(value),
            create_revision: previous.as_ref().map_or(revision, |kv| kv.create_revision),
            mod_revision: revision,
            version: previous.as_ref().map_or(1, |kv| kv.version + 1),
            lease,
        };
        self.entries.insert(entry.key.clone(), entry.clone());
        self.log(EventType::Put, entry, previous.clone());
        previous
    }

    /// Deletes the entries of `span` and returns them.
    pub(crate) fn delete(&mut self, span: &Span) -> Vec<KeyValue> {
        let deleted: Vec<_> = self.scan(span).cloned().collect();
        for entry in &deleted {
            self.entries.remove(&entry.key);
            let mod_revision = self.open_revision();
            let tombstone = KeyValue { key: entry.key.clone(), mod_revision, ..Default::default() };
            self.log(EventType::Delete, tombstone, Some(entry.clone()));
        }
        deleted
    }

    /// Closes the current revision, so that the next write opens a new one.
    pub(crate) fn commit(&mut self) {
        self.is_open = false;
        if self.history.len() > MAX_HISTORY {
            self.compact(subject(&self.history[MAX_HISTORY / 2]).mod_revision);
        }
    }

    pub(crate) fn compact(&mut self, revision: i64) {
        self.history.drain(..self.position(revision));
        self.compacted = revision;
    }

    pub(crate) fn record(&mut self, span: Span) -> mpsc::Receiver<Change> {
        let (sender, receiver) = mpsc::channel();
        self.recorders.push((span, sender));
        receiver
    }

    fn position(&self, revision: i64) -> usize {
        self.history.partition_point(|event| subject(event).mod_revision < revision)
    }

    fn open_revision(&mut self) -> i64 {
        if !std::mem::replace(&mut self.is_open, true) {
            self.revision += 1;
        }
        self.revision
    }

    fn log(&mut self, kind: EventType, entry: KeyValue, prev_kv: Option<KeyValue>) {
        let value = (kind == EventType::Put).then(|| entry.value.clone());
        let change = Change { key: entry.key.clone(), value };
        self.recorders
            .retain(|(span, to)| !span.contains(&change.key) || to.send(change.clone()).is_ok());
        self.history.push_back(Event { r#type: kind.into(), kv: Some(entry), prev_kv });
    }
}

fn subject(event: &Event) -> &KeyValue {
    event.kv.as_ref().expect("every logged event has an entry")
}
