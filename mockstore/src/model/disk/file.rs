//! An SST file: its entries, and the properties that TiKV records when it writes one.

use bytes::Bytes;
use itertools::Itertools;
use locktide_proto::kvrpcpb::Op;

use super::{row, timestamp};
use crate::model::mvcc::Record;

/// A record's type and start timestamp.
const RECORD_HEADER_BYTES: usize = 10;

#[derive(Clone)]
pub(super) enum Entry {
    /// RocksDB's deletion of the entry with this key in older files.
    Tombstone,
    /// An entry of `write`.
    Record(Record),
    /// An entry of `default`.
    LongValue(Bytes),
}

pub(super) struct File {
    pub number: u64,
    /// In key order, and never empty.
    pub entries: Vec<(Bytes, Entry)>,
    pub bytes: u64,
    pub properties: Properties,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Properties {
    pub entries: u64,
    pub versions: u64,
    pub rows: u64,
    pub puts: u64,
    pub deletes: u64,
    pub max_row_versions: u64,
    pub min_ts: Option<u64>,
    pub max_ts: u64,
}

/// The stored keys in `[from, to)`. An empty `to` is no bound.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Span {
    pub from: Bytes,
    pub to: Bytes,
}

impl Entry {
    pub fn is_tombstone(&self) -> bool {
        matches!(self, Self::Tombstone)
    }

    pub fn record(&self) -> Option<&Record> {
        match self {
            Self::Record(record) => Some(record),
            _ => None,
        }
    }

    /// Its size under `key`, with no compression.
    pub fn bytes(&self, key: &[u8]) -> u64 {
        let value = match self {
            Self::Tombstone => 0,
            Self::Record(record) => RECORD_HEADER_BYTES + record.short_value().len(),
            Self::LongValue(value) => value.len(),
        };
        (key.len() + value) as u64
    }
}

impl File {
    pub fn new(number: u64, entries: Vec<(Bytes, Entry)>) -> Self {
        let records = || entries.iter().filter_map(|(key, entry)| Some((key, entry.record()?)));
        let count = |op| records().filter(|(_, record)| record.op == op).count() as u64;
        let rows = || records().map(|(key, _)| row(key)).dedup_with_count();
        let timestamps = || entries.iter().map(|(key, _)| timestamp(key));
        let properties = Properties {
            entries: entries.len() as u64,
            versions: records().count() as u64,
            rows: rows().count() as u64,
            puts: count(Op::Put),
            deletes: count(Op::Del),
            max_row_versions: rows().map(|(versions, _)| versions as u64).max().unwrap_or(0),
            min_ts: timestamps().min(),
            max_ts: timestamps().max().unwrap_or(0),
        };
        let bytes = entries.iter().map(|(key, entry)| entry.bytes(key)).sum();
        Self { number, entries, bytes, properties }
    }

    pub fn first(&self) -> &Bytes {
        &self.entries[0].0
    }

    pub fn last(&self) -> &Bytes {
        &self.entries[self.entries.len() - 1].0
    }

    pub fn starting_at(&self, from: &[u8]) -> impl Iterator<Item = (&Bytes, &Entry)> + use<'_> {
        let start = self.entries.partition_point(|(key, _)| key[..] < *from);
        self.entries[start..].iter().map(|(key, entry)| (key, entry))
    }
}

impl Properties {
    pub fn plus(self, other: Self) -> Self {
        Self {
            entries: self.entries + other.entries,
            versions: self.versions + other.versions,
            rows: self.rows + other.rows,
            puts: self.puts + other.puts,
            deletes: self.deletes + other.deletes,
            max_row_versions: self.max_row_versions.max(other.max_row_versions),
            min_ts: self.min_ts.into_iter().chain(other.min_ts).min(),
            max_ts: self.max_ts.max(other.max_ts),
        }
    }
}

impl Span {
    /// The span of encoded bounds, of which an empty end is the end of all data.
    pub fn of_encoded(start: &[u8], end: &[u8]) -> Self {
        let stored = |encoded: &[u8]| Bytes::from([b"z", encoded].concat());
        Self { from: stored(start), to: if end.is_empty() { "{".into() } else { stored(end) } }
    }

    /// The least span that holds all of `files`, if there are any.
    pub(super) fn around<'a>(files: impl Iterator<Item = &'a File>) -> Option<Self> {
        let bounds = files.map(|file| (file.first(), file.last()));
        let (first, last) = bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        Some(Self { from: first.clone(), to: [last, &[0][..]].concat().into() })
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.from <= key && self.ends_after(key)
    }

    pub fn ends_after(&self, key: &[u8]) -> bool {
        self.to.is_empty() || self.to > key
    }
}
