//! The regions that a store observes for a running task, and the changes that it has yet to upload.
//!
//! An observation starts afresh with a new leader, new bounds or a resumed task. It scans the
//! commits since the global checkpoint, and knows nothing of earlier values: so the region's oldest
//! lock can pin it below what was reported before.
//!
//! Commits are read from the engine when a flush seals the files, which spares each write a hook.
//! An observation that has ended by then gives only those up to its last resolved timestamp.

use std::collections::BTreeMap;

use bytes::Bytes;
use gcutil::{Key, Timestamp};

use super::storage::Files;
use super::table::{Row, Rows, ends_after};
use crate::model::etcd::BackupTask;
use crate::model::keys::encode;
use crate::model::mvcc::Engine;
use crate::model::topology::RegionInfo;

#[derive(Default)]
pub(crate) struct Observer {
    /// By region id and version.
    current: BTreeMap<(u64, u64), Observation>,
    ended: Vec<Observation>,
}

struct Observation {
    /// Its checkpoint is the resolved timestamp.
    row: Row,
    /// No commit up to this remains to be sealed. It starts at the global checkpoint.
    sealed_up_to: u64,
    is_scanning: bool,
    seen_at: u64,
}

/// The circumstances of one pass over a store's regions.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub task: &'a BackupTask,
    pub now: u64,
    pub scans_stall: bool,
}

impl Observer {
    /// Observes the task's regions among `led`, and notes their timestamps in `resolved`. `led`
    /// and the encoded keys of `pins` both come in key order, so one pass pairs them.
    pub fn resolve<'a>(
        &mut self,
        Pass { task, now, scans_stall }: Pass,
        led: impl Iterator<Item = &'a RegionInfo>,
        pins: impl Iterator<Item = (Bytes, u64)>,
        resolved: &mut Rows,
    ) {
        // An empty end is encoded like any key, so to a store it is the smallest bound there is.
        let ranges: Vec<_> = task.ranges.iter().map(|(a, b)| (encode(a), encode(b))).collect();
        let in_task = |region: &&RegionInfo| {
            ranges.iter().any(|(start, end)| region.start < end && ends_after(&region.end, start))
        };
        let global = task.checkpoint.unwrap_or_default().max(task.start_ts).get();
        let mut pins = pins.peekable();
        for region in led.filter(in_task) {
            let mut bound = now;
            while let Some((key, ts)) = pins.next_if(|(key, _)| ends_after(&region.end, key)) {
                if key >= region.start {
                    bound = bound.min(ts);
                }
            }
            let it = self.current.entry((region.id, region.version)).or_insert_with(|| {
                let row = Row::of(region);
                Observation { row, sealed_up_to: global, is_scanning: true, seen_at: now }
            });
            it.seen_at = now;
            it.is_scanning &= scans_stall;
            if it.is_scanning {
                resolved.raise(&Row { checkpoint: it.sealed_up_to.min(now), ..it.row.clone() });
            } else {
                // A region that is still observed never goes back, even for a late lock's old start.
                it.row.checkpoint = it.row.checkpoint.max(bound);
                resolved.raise(&it.row);
            }
        }
        let gone = Vec::from_iter(self.current.iter().filter(|(_, it)| it.seen_at != now));
        for id in Vec::from_iter(gone.into_iter().map(|(&id, _)| id)) {
            self.ended.extend(self.current.remove(&id));
        }
    }

    /// Moves all that has been observed since the last call into files to upload.
    pub fn seal(&mut self, task: &BackupTask, engine: &Engine) -> Files {
        let mut files = Files::default();
        let mut ended = std::mem::take(&mut self.ended);
        let ended = ended.iter_mut().map(|it| (it.row.checkpoint, it));
        let current = self.current.values_mut().map(|it| (u64::MAX, it));
        for (up_to, it) in ended.chain(current).filter(|(_, it)| !it.is_scanning) {
            let (start, end) = it.row.raw_bounds();
            let commits = engine
                .changes(start.as_bytes(), end.as_ref().map(Key::as_bytes), it.sealed_up_to)
                .filter(|&(key, commit_ts)| commit_ts <= up_to && task.covers(key));
            files.commits.extend(commits.map(|(key, ts)| (Key::from(key), Timestamp::new(ts))));
            it.sealed_up_to = it.sealed_up_to.max(it.row.checkpoint);
            files.complete.push(it.row.clone());
        }
        files
    }
}
