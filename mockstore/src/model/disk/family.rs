//! One column family: a memtable above sorted runs of files, as RocksDB keeps them.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

use bytes::Bytes;
use itertools::Itertools;

use super::file::{Entry, File, Span};

/// Files in key order that do not overlap.
type Run = Vec<File>;
pub(super) type Entries = BTreeMap<Bytes, Entry>;

#[derive(Default)]
pub(super) struct Family {
    pub memtable: Entries,
    /// One run for each flush, oldest first.
    upper: Vec<Run>,
    bottom: Run,
    /// The entries of regions that have no replica here, for the day that one moves in.
    pub elsewhere: Entries,
}

/// Numbers a store's files and cuts them to size.
pub(super) struct FileWriter {
    pub next_number: u64,
    pub file_bytes: u64,
    pub bytes_written: u64,
}

impl Family {
    /// The files that overlap `span`, oldest first.
    pub fn files<'a>(&'a self, span: &'a Span) -> impl Iterator<Item = &'a File> {
        self.runs().flat_map(|run| &run[overlap(run, span)])
    }

    /// What a reader sees in `span`, in key order.
    pub fn scan<'a>(&'a self, span: &'a Span) -> impl Iterator<Item = (&'a Bytes, &'a Entry)> {
        type Source<'a> = Box<dyn Iterator<Item = (&'a Bytes, &'a Entry)> + 'a>;
        let of_run = |run: &'a Run| -> Source<'a> {
            Box::new(run[overlap(run, span)].iter().flat_map(|file| file.starting_at(&span.from)))
        };
        let memtable: Source<'a> = Box::new(self.unflushed(span));
        let newest_first = [memtable].into_iter().chain(self.runs().rev().map(of_run));
        (newest_first.enumerate())
            .map(|(age, source)| source.map(move |(key, entry)| (key, age, entry)))
            .kmerge_by(|a, b| (a.0, a.1) < (b.0, b.1))
            .dedup_by(|a, b| a.0 == b.0)
            .take_while(|(key, ..)| span.contains(key))
            .filter_map(|(key, _, entry)| (!entry.is_tombstone()).then_some((key, entry)))
    }

    pub fn unflushed<'a>(&'a self, span: &'a Span) -> impl Iterator<Item = (&'a Bytes, &'a Entry)> {
        let rest = self.memtable.range::<[u8], _>((Included(&span.from[..]), Unbounded));
        rest.take_while(|(key, _)| span.contains(key))
    }

    /// Writes the memtable out as it is: a flush runs no filter.
    pub fn flush(&mut self, writer: &mut FileWriter, file_bytes: u64) {
        if !self.memtable.is_empty() {
            self.upper.push(writer.write(std::mem::take(&mut self.memtable), file_bytes));
        }
    }

    /// Merges the upper files that overlap `span` into the bottom, with all files that they touch.
    pub fn push_down(
        &mut self,
        span: &Span,
        writer: &mut FileWriter,
        filter: &mut dyn FnMut(&mut Entries),
    ) {
        let reach =
            |span: &Span| Span::around(self.upper.iter().flat_map(|run| &run[overlap(run, span)]));
        let Some(mut taken) = reach(span) else { return };
        while let Some(wider) = reach(&taken).filter(|wider| *wider != taken) {
            taken = wider;
        }
        let place = overlap(&self.bottom, &taken);
        let mut inputs = Vec::from_iter(self.bottom.drain(place.clone()));
        for run in &mut self.upper {
            inputs.extend(run.drain(overlap(run, &taken)));
        }
        self.upper.retain(|run| !run.is_empty());
        self.bottom.splice(place.start..place.start, writer.merge(inputs, filter));
    }

    /// Rewrites the bottom files that overlap `span` and are numbered below `older_than`.
    pub fn rewrite_bottom(
        &mut self,
        span: &Span,
        older_than: u64,
        writer: &mut FileWriter,
        filter: &mut dyn FnMut(&mut Entries),
    ) {
        let place = overlap(&self.bottom, span);
        let files = Vec::from_iter(self.bottom.drain(place.clone()));
        let mut outputs = Vec::new();
        for (is_old, files) in &files.into_iter().chunk_by(|file| file.number < older_than) {
            match is_old {
                true => outputs.extend(writer.merge(files.collect(), filter)),
                false => outputs.extend(files),
            }
        }
        self.bottom.splice(place.start..place.start, outputs);
    }

    /// Follows replicas that have left or come. Those that come land in the memtable.
    pub fn keep_only(&mut self, is_here: impl Fn(&[u8]) -> bool) {
        for run in [&mut self.bottom].into_iter().chain(&mut self.upper) {
            *run = Vec::from_iter(run.drain(..).filter_map(|file| {
                if file.entries.iter().all(|(key, _)| is_here(key)) {
                    return Some(file);
                }
                let (kept, gone): (Vec<_>, Vec<_>) =
                    file.entries.into_iter().partition(|(key, _)| is_here(key));
                self.elsewhere.extend(gone);
                (!kept.is_empty()).then(|| File::new(file.number, kept))
            }));
        }
        let mut all = std::mem::take(&mut self.elsewhere);
        all.append(&mut self.memtable);
        (self.memtable, self.elsewhere) = all.into_iter().partition(|(key, _)| is_here(key));
    }

    fn runs(&self) -> impl DoubleEndedIterator<Item = &Run> {
        [&self.bottom].into_iter().chain(&self.upper)
    }
}

impl FileWriter {
    /// Merges `inputs`, which come oldest first, into bottom files, where no tombstone is needed.
    fn merge(&mut self, inputs: Vec<File>, filter: &mut dyn FnMut(&mut Entries)) -> Run {
        let mut entries = Entries::new();
        entries.extend(inputs.into_iter().flat_map(|file| file.entries));
        entries.retain(|_, entry| !entry.is_tombstone());
        filter(&mut entries);
        let outputs = self.write(entries, self.file_bytes);
        self.bytes_written += outputs.iter().map(|file| file.bytes).sum::<u64>();
        outputs
    }

    /// Cuts between keys, with no regard to regions, so that neighbours share files.
    fn write(&mut self, entries: Entries, file_bytes: u64) -> Run {
        let (mut run, mut pending, mut bytes) = (Run::new(), Vec::new(), 0);
        let mut entries = entries.into_iter().peekable();
        while let Some((key, entry)) = entries.next() {
            bytes += entry.bytes(&key);
            let is_full =
                |next: &Bytes| bytes >= file_bytes && super::row(next) != super::row(&key);
            let ends_file = entries.peek().is_none_or(|(next, _)| is_full(next));
            pending.push((key, entry));
            if ends_file {
                run.push(File::new(self.next_number, std::mem::take(&mut pending)));
                self.next_number += 1;
                bytes = 0;
            }
        }
        run
    }
}

fn overlap(run: &[File], span: &Span) -> std::ops::Range<usize> {
    let start = run.partition_point(|file| *file.last() < span.from);
    start..start + run[start..].partition_point(|file| span.ends_after(file.first()))
}
