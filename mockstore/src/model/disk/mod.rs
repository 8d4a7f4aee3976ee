//! What each store keeps on its disk: memtables and files, with garbage until they are compacted.
//!
//! The MVCC engine answers transactions and forgets a version as soon as the safe point allows,
//! which is the worst that a reader can meet. A disk is the other extreme: it forgets nothing until
//! `Compact` asks, which is the worst for space. Only the debug calls read it.
//!
//! A disk follows the engine's journal when it is looked at, so a test that never looks pays for
//! the journal alone. Keys are as stored: `z`, the encoded key, and the inverted timestamp.

mod compaction;
mod family;
mod file;
mod report;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

pub(crate) use compaction::Cf;
pub(crate) use file::Span;
pub use report::Stored;

use super::keys::encode;
use super::mvcc::Journaled;
use super::state::State;
use family::{Family, FileWriter};
use file::Entry;

const TIMESTAMP_BYTES: usize = 8;

/// The disks of all stores.
pub(crate) struct Disks {
    by_store: BTreeMap<u64, Disk>,
    started: Instant,
    /// How often a store asks PD for the safe point, and renews its gauges of sizes.
    pub poll_interval: Duration,
    /// Each GC safe point, and when it was set.
    pub safe_points: Vec<(Instant, u64)>,
    pub file_bytes: u64,
    /// The most stores that have been compacting at once.
    pub peak_compacting: usize,
}

pub(crate) struct Disk {
    write: Family,
    default: Family,
    writer: FileWriter,
    /// How much of the journal is applied.
    applied: usize,
    /// The topology's count of edits when the replicas were last placed.
    placed: u64,
    polled_at: Option<Instant>,
    safe_point: u64,
    gauges: report::Gauges,
    marks: compaction::Marks,
    pub thread: DebugThread,
    pub capacity: u64,
    pub available: u64,
    pub pending_compaction_bytes: u64,
    pub compaction_time: Duration,
    /// The `Compact` calls that arrived while another was running or queued.
    pub overlapping_compactions: u64,
}

/// The one thread that serves a store's debug calls. A restart replaces it.
#[derive(Default)]
pub(crate) struct DebugThread {
    pub turn: Arc<tokio::sync::Mutex<()>>,
    /// The `Compact` calls that are running or queued.
    pub compactions: usize,
}

impl Default for Disks {
    fn default() -> Self {
        Self {
            by_store: BTreeMap::new(),
            started: Instant::now(),
            poll_interval: Duration::from_secs(10),
            safe_points: Vec::new(),
            file_bytes: 64 << 10,
            peak_compacting: 0,
        }
    }
}

impl Default for Disk {
    fn default() -> Self {
        Self {
            write: Family::default(),
            default: Family::default(),
            writer: FileWriter { next_number: 1, file_bytes: 0, bytes_written: 0 },
            applied: 0,
            placed: 0,
            polled_at: None,
            safe_point: 0,
            gauges: Default::default(),
            marks: Default::default(),
            thread: DebugThread::default(),
            capacity: 1 << 40,
            available: 1 << 39,
            pending_compaction_bytes: 0,
            compaction_time: Duration::from_millis(10),
            overlapping_compactions: 0,
        }
    }
}

impl Disks {
    /// The disk of `store` for its settings and its thread. Its data may be behind.
    pub fn of(&mut self, store: u64) -> &mut Disk {
        self.by_store.entry(store).or_default()
    }

    /// Notes that a `Compact` has reached `store`.
    pub fn queue_compaction(&mut self, store: u64) {
        let disk = self.of(store);
        disk.overlapping_compactions += u64::from(disk.thread.compactions > 0);
        disk.thread.compactions += 1;
        let compacting = self.by_store.values().filter(|disk| disk.thread.compactions > 0);
        self.peak_compacting = self.peak_compacting.max(compacting.count());
    }

    /// When `store` last polled. The stores take turns, so they learn of a safe point one by one.
    fn last_poll(&self, store: u64) -> Instant {
        let now = Instant::now();
        let phase = self.poll_interval / 7 * (store % 7) as u32;
        let elapsed = (now - self.started).saturating_add(phase).as_nanos();
        let since = elapsed.checked_rem(self.poll_interval.as_nanos()).unwrap_or(0);
        now - Duration::from_nanos(since as u64).min(now - self.started)
    }
}

impl State {
    /// The disk of `store`, brought up to date.
    pub fn disk(&mut self, store: u64) -> &mut Disk {
        let Self { disks, topology, mvcc, .. } = self;
        let (polled_at, file_bytes) = (disks.last_poll(store), disks.file_bytes);
        let polled = disks.safe_points.iter().rfind(|(set_at, _)| *set_at <= polled_at);
        let safe_point = polled.map_or(0, |&(_, safe_point)| safe_point);
        let is_here = |key: &[u8]| topology.locate(&row(key)[1..]).has_replica_on(store);

        let disk = disks.of(store);
        disk.writer.file_bytes = file_bytes;
        disk.safe_point = disk.safe_point.max(safe_point);
        if std::mem::replace(&mut disk.placed, topology.edits) != topology.edits {
            disk.write.keep_only(is_here);
            disk.default.keep_only(is_here);
        }
        for (key, change) in &mvcc.journal[disk.applied..] {
            disk.apply(&stored_row(key), change, is_here);
        }
        disk.applied = mvcc.journal.len();
        disk.delete_queued_marks(is_here);
        if disk.polled_at.replace(polled_at) != Some(polled_at) {
            disk.renew_gauges();
        }
        disk
    }
}

impl Disk {
    fn apply(&mut self, row: &[u8], change: &Journaled, is_here: impl Fn(&[u8]) -> bool) {
        let (key, entry) = match change {
            Journaled::Put(record) => (at(row, record.commit_ts), Entry::Record(record.clone())),
            Journaled::Remove(commit_ts) => (at(row, *commit_ts), Entry::Tombstone),
        };
        let [write, default] = match is_here(&key) {
            true => [&mut self.write.memtable, &mut self.default.memtable],
            false => [&mut self.write.elsewhere, &mut self.default.elsewhere],
        };
        if let Some(record) = entry.record().filter(|record| record.has_long_value()) {
            default.insert(at(row, record.start_ts), Entry::LongValue(record.value.clone()));
        }
        write.insert(key, entry);
    }
}

/// A raw key as stored, without a timestamp.
pub(crate) fn stored_row(raw: &[u8]) -> Bytes {
    [b"z", &encode(raw)[..]].concat().into()
}

fn at(row: &[u8], ts: u64) -> Bytes {
    [row, &(!ts).to_be_bytes()].concat().into()
}

fn row(key: &[u8]) -> &[u8] {
    &key[..key.len() - TIMESTAMP_BYTES]
}

fn timestamp(key: &[u8]) -> u64 {
    !u64::from_be_bytes(*key.last_chunk().expect("a stored key ends with a timestamp"))
}
