//! What a disk tells of itself: properties, metrics and versions.

use bytes::Bytes;
use itertools::{EitherOrBoth, Itertools};
use locktide_proto::debugpb::{ScanMvccRequest, ScanMvccResponse};
use locktide_proto::kvrpcpb::{MvccInfo, MvccValue, Op};

use super::family::Family;
use super::file::{Entry, Properties, Span};
use super::{Disk, at, row, stored_row, timestamp};
use crate::model::state::State;

/// What RocksDB reports for a memtable with nothing in it.
const EMPTY_MEMTABLE_BYTES: u64 = 2048;

/// Exactly what one store holds in a range, in memtables and files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stored {
    /// Commit and rollback records that no tombstone covers.
    pub versions: u64,
    /// The versions that are deletes.
    pub delete_marks: u64,
    /// Values of over 255 bytes that still take space, under a tombstone or not.
    pub long_values: u64,
    /// The size of all entries, tombstones and what they cover included. Nothing is compressed.
    pub bytes: u64,
}

/// The sizes of `default` and `write` at the last poll.
#[derive(Default)]
pub(super) struct Gauges([Sizes; 2]);

#[derive(Clone, Copy, Default)]
struct Sizes {
    files: u64,
    memtable: u64,
}

impl Disk {
    /// The reply to `GetRangeProperties`.
    pub fn properties(&self, span: &Span) -> Vec<(&'static str, String)> {
        let [(write, write_files), (default, default_files)] =
            [&self.write, &self.default].map(|family| {
                let sum = family.files(span).map(|file| file.properties);
                let names = family.files(span).map(|file| format!("{:06}.sst", file.number));
                (sum.fold(Properties::default(), Properties::plus), Vec::from_iter(names))
            });
        vec![
            ("mvcc.min_ts", write.min_ts.unwrap_or(0).to_string()),
            ("mvcc.max_ts", write.max_ts.to_string()),
            ("mvcc.num_rows", write.rows.to_string()),
            ("mvcc.num_puts", write.puts.to_string()),
            ("mvcc.num_deletes", write.deletes.to_string()),
            ("mvcc.num_versions", write.versions.to_string()),
            ("mvcc.max_row_versions", write.max_row_versions.to_string()),
            ("writecf.num_entries", write.entries.to_string()),
            ("writecf.num_deletes", (write.entries - write.versions).to_string()),
            ("writecf.num_files", write_files.len().to_string()),
            ("writecf.sst_files", write_files.join(", ")),
            ("defaultcf.num_entries", default.entries.to_string()),
            ("defaultcf.num_files", default_files.len().to_string()),
            ("defaultcf.sst_files", default_files.join(", ")),
        ]
    }

    /// Prometheus text. As in TiKV, a series is missing until it is first set, and every value
    /// passes through a float, which rounds the safe point either way.
    pub fn metrics(&self) -> String {
        let mut text = String::new();
        let mut family = |name: &str, kind: &str, series: Vec<(String, u64)>| {
            if !series.is_empty() {
                text += &format!("# HELP {name} As in TiKV\n# TYPE {name} {kind}\n");
            }
            for (labels, value) in series {
                text += &format!("{name}{labels} {}\n", value as f64);
            }
        };
        let [default, write] = self.gauges.0;
        let idle = Sizes { files: 0, memtable: EMPTY_MEMTABLE_BYTES };
        let cfs = [("default", default), ("lock", idle), ("raft", idle), ("write", write)];
        let each = |series: &dyn Fn(&str, Sizes) -> (String, u64)| {
            cfs.map(|(cf, sizes)| series(cf, sizes)).to_vec()
        };
        let once_set =
            |labels: &str, value| Vec::from_iter((value > 0).then(|| (labels.into(), value)));

        let memory = each(&|cf, sizes| {
            (format!(r#"{{cf="{cf}",db="kv",type="mem-tables"}}"#), sizes.memtable)
        });
        family("tikv_engine_memory_bytes", "gauge", memory);
        let pending = each(&|cf, _| {
            let bytes = if cf == "write" { self.pending_compaction_bytes } else { 0 };
            (format!(r#"{{cf="{cf}",db="kv"}}"#), bytes)
        });
        family("tikv_engine_pending_compaction_bytes", "gauge", pending);
        let size = each(&|cf, sizes| {
            (format!(r#"{{db="kv",type="{cf}"}}"#), sizes.files + sizes.memtable)
        });
        family("tikv_engine_size_bytes", "gauge", size);
        for (name, count) in [("handled", self.marks.handled), ("met", self.marks.met)] {
            let name = format!("tikv_gc_compaction_filter_mvcc_deletion_{name}");
            family(&name, "counter", once_set(r#"{key_mode="txn"}"#, count));
        }
        family("tikv_gcworker_autogc_safe_point", "gauge", once_set("", self.safe_point));
        text
    }

    pub(super) fn renew_gauges(&mut self) {
        self.gauges.0 = [&self.default, &self.write].map(|family| Sizes {
            files: family.files(&Span::default()).map(|file| file.bytes).sum(),
            memtable: EMPTY_MEMTABLE_BYTES
                + family.memtable.iter().map(|(key, entry)| entry.bytes(key)).sum::<u64>(),
        });
    }

    pub fn stored(&self, span: &Span) -> Stored {
        let mut stored = Stored::default();
        for record in self.write.scan(span).filter_map(|(_, entry)| entry.record()) {
            stored.versions += 1;
            stored.delete_marks += u64::from(record.op == Op::Del);
        }
        for family in [&self.write, &self.default] {
            let flushed = family.files(span).flat_map(|file| file.starting_at(&span.from));
            let flushed = flushed.filter(|(key, _)| span.contains(key));
            for (key, entry) in flushed.chain(family.unflushed(span)) {
                stored.bytes += entry.bytes(key);
                stored.long_values += u64::from(matches!(entry, Entry::LongValue(_)));
            }
        }
        stored
    }

    /// The value of the raw `key` at `ts`, by this disk alone.
    pub fn read(&self, key: &[u8], ts: u64) -> Option<Bytes> {
        let row = stored_row(key);
        let older = |ts| Span { from: at(&row, ts), to: [&row, &[0xff; 9][..]].concat().into() };
        let (records, is_change) = (older(ts), |op| matches!(op, Op::Put | Op::Del));
        let newest = (self.write.scan(&records).filter_map(|(_, entry)| entry.record()))
            .find(|record| is_change(record.op));
        let put = newest.filter(|record| record.op == Op::Put)?;
        let is_whole = !put.has_long_value()
            || (self.default.scan(&older(put.start_ts)).next())
                .is_some_and(|(key, _)| timestamp(key) == put.start_ts);
        is_whole.then(|| put.value.clone())
    }
}

impl State {
    /// The reply to `ScanMvcc`. Fails with the reason if the scan would crash TiKV.
    pub fn scan_mvcc(
        &mut self,
        store: u64,
        request: ScanMvccRequest,
    ) -> Result<Vec<ScanMvccResponse>, &'static str> {
        let limit = if request.limit == 0 { usize::MAX } else { request.limit as usize };
        let span = Span { from: request.from_key, to: request.to_key };
        self.disk(store);
        let Self { disks, topology, mvcc, .. } = self;
        let Disk { write, default, .. } = &*disks.of(store);

        let locks = mvcc.stored_locks().map(|(key, info)| (stored_row(key), info));
        let locks = locks.filter(|(row, _)| {
            span.contains(row) && topology.locate(&row[1..]).has_replica_on(store)
        });
        let versions = rows(write, &span).merge_by(rows(default, &span), |a, b| a.0 <= b.0);
        #[allow(clippy::result_large_err, reason = "`coalesce` hands both items back in its `Err`")]
        let versions = versions.coalesce(|mut a, b| match a.0 == b.0 {
            true => {
                a.1.writes.extend(b.1.writes);
                a.1.values.extend(b.1.values);
                Ok(a)
            }
            false => Err((a, b)),
        });
        let found = locks.merge_join_by(versions, |a, b| a.0.cmp(&b.0)).take(limit);
        Result::from_iter(found.map(|found| {
            let (key, info) = match found {
                EitherOrBoth::Left((key, lock)) => (key, lock?),
                EitherOrBoth::Right(versions) => versions,
                EitherOrBoth::Both((key, lock), (_, versions)) => {
                    let mut info = MvccInfo { writes: versions.writes, ..lock? };
                    info.values.extend(versions.values);
                    (key, info)
                }
            };
            Ok(ScanMvccResponse { key, info: Some(info) })
        }))
    }
}

/// Each entry of `family` under its key without the timestamp.
fn rows<'a>(family: &'a Family, span: &'a Span) -> impl Iterator<Item = (Bytes, MvccInfo)> {
    family.scan(span).map(|(key, entry)| {
        let mut info = MvccInfo::default();
        info.writes.extend(entry.record().map(|record| record.to_wire()));
        if let Entry::LongValue(value) = entry {
            info.values.push(MvccValue { start_ts: timestamp(key), value: value.clone() });
        }
        (key.slice_ref(row(key)), info)
    })
}
