//! A manual compaction, and the filter by which it collects garbage.
//!
//! A deleted key takes three passes over the bottom files:
//!
//! ```text
//! first    drops the versions under its delete mark
//! second   finds the mark alone and queues it; soon the GC worker writes a tombstone over it
//! third    flushes that tombstone, and drops both
//! ```
//!
//! A long value only gets a tombstone when its record goes, so `default` must compact afterwards.

use std::time::Duration;

use bytes::Bytes;
use itertools::Itertools;
use locktide_proto::debugpb::BottommostLevelCompaction as Bottommost;
use locktide_proto::kvrpcpb::Op;
use tokio::time::Instant;

use super::family::Entries;
use super::file::{Entry, Span};
use super::{Disk, at, row};

/// How long a queued mark waits for the GC worker, so that a pass sent at once comes too early.
const GC_WORKER_DELAY: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cf {
    Write,
    Default,
}

/// The delete marks that the filter has come across.
#[derive(Default)]
pub(super) struct Marks {
    /// Counts a mark in every pass that sees it, alone or not.
    pub met: u64,
    pub handled: u64,
    queued: Vec<(Instant, Bytes)>,
}

impl Disk {
    pub fn compact(&mut self, cf: Cf, span: &Span, bottommost: Bottommost) {
        let Self { write, default, writer, marks, safe_point, .. } = self;
        let (family, mut long_values) = match cf {
            Cf::Write => (write, Some(&mut default.memtable)),
            Cf::Default => (default, None),
        };
        let mut filter = |entries: &mut Entries| {
            if let Some(long_values) = &mut long_values {
                collect_garbage(entries, *safe_point, marks, long_values);
            }
        };
        if family.unflushed(span).next().is_some() {
            // One file, however wide, which then drags in all that lies under it.
            family.flush(writer, u64::MAX);
        }
        let first_output = writer.next_number;
        family.push_down(span, writer, &mut filter);
        let older_than = match bottommost {
            Bottommost::Force => u64::MAX,
            Bottommost::IfHaveCompactionFilter if cf == Cf::Write => first_output,
            _ => return,
        };
        family.rewrite_bottom(span, older_than, writer, &mut filter);
    }

    pub fn flush(&mut self) {
        let file_bytes = self.writer.file_bytes;
        self.write.flush(&mut self.writer, file_bytes);
        self.default.flush(&mut self.writer, file_bytes);
        self.renew_gauges();
    }

    /// Merges all files into the bottom, with no filter and at no count of bytes.
    pub fn sink(&mut self) {
        let bytes_written = self.writer.bytes_written;
        for family in [&mut self.write, &mut self.default] {
            family.push_down(&Span::default(), &mut self.writer, &mut |_| {});
        }
        self.writer.bytes_written = bytes_written;
        self.renew_gauges();
    }

    pub fn bytes_rewritten(&self) -> u64 {
        self.writer.bytes_written
    }

    /// Does the GC worker's part.
    pub(super) fn delete_queued_marks(&mut self, is_here: impl Fn(&[u8]) -> bool) {
        let now = Instant::now();
        let due = self.marks.queued.partition_point(|(due, _)| *due <= now);
        for (_, key) in self.marks.queued.drain(..due).filter(|(_, key)| is_here(key)) {
            let only = Span { from: key.clone(), to: [&key, &[0][..]].concat().into() };
            if self.write.scan(&only).next().is_some() {
                self.write.memtable.insert(key, Entry::Tombstone);
                self.marks.handled += 1;
            }
        }
    }
}

/// Keeps, of each key's records at or before `safe_point`, only the newest put or delete.
fn collect_garbage(
    entries: &mut Entries,
    safe_point: u64,
    marks: &mut Marks,
    long_values: &mut Entries,
) {
    let records = entries.iter().filter_map(|(key, entry)| Some((key, entry.record()?)));
    let old = records.filter(|(_, record)| record.commit_ts <= safe_point);
    let mut dropped = Vec::new();
    for (row, versions) in &old.chunk_by(|(key, _)| row(key)) {
        let mut versions = Vec::from_iter(versions);
        let newest = versions.iter().position(|(_, it)| matches!(it.op, Op::Put | Op::Del));
        if let Some(index) = newest {
            let (key, kept) = versions.remove(index);
            marks.met += u64::from(kept.op == Op::Del);
            if kept.op == Op::Del && index == versions.len() {
                marks.queued.push((Instant::now() + GC_WORKER_DELAY, key.clone()));
            }
        }
        for (key, record) in versions {
            if record.has_long_value() {
                long_values.insert(at(row, record.start_ts), Entry::Tombstone);
            }
            dropped.push(key.clone());
        }
    }
    for key in dropped {
        entries.remove(&key);
    }
}
