//! What is really in external storage, which is what a global checkpoint is judged by.
//!
//! Only an upload adds to it. What a store publishes has no bearing on it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included, Unbounded};

use bytes::Bytes;
use gcutil::{Key, Timestamp};

use super::table::{Row, ends_after};
use crate::model::etcd::BackupTask;

/// The files of one flush.
#[derive(Default)]
pub(crate) struct Files {
    pub commits: Vec<(Key, Timestamp)>,
    /// The timestamp up to which these and the earlier files hold each region's commits.
    pub complete: Vec<Row>,
}

/// The storage of the last task to flush.
#[derive(Default)]
pub(crate) struct Storage {
    /// The revision that created the task.
    pub task: i64,
    pub commits: BTreeSet<(Key, Timestamp)>,
    /// A step function over encoded keys: each entry holds until the next. Before the first it is 0.
    complete: BTreeMap<Bytes, u64>,
}

impl Storage {
    pub fn upload(&mut self, task: &BackupTask, files: Files) {
        if self.task != task.created {
            *self = Self { task: task.created, ..Self::default() };
        }
        self.commits.extend(files.commits);
        for row in files.complete {
            let end = Some(&row.end).filter(|end| !end.is_empty());
            for bound in [&row.start].into_iter().chain(end) {
                self.complete.insert(bound.clone(), self.complete_at(bound));
            }
            let steps = (Included(&row.start), end.map_or(Unbounded, Excluded));
            for (_, up_to) in self.complete.range_mut::<Bytes, _>(steps) {
                *up_to = row.checkpoint.max(*up_to);
            }
        }
    }

    /// The time up to which all of the encoded range is complete. An empty `end` is unbounded.
    pub fn complete_up_to(&self, start: &[u8], end: &[u8]) -> u64 {
        let rest = self.complete.range::<[u8], _>((Included(start), Unbounded));
        let rest = rest.take_while(|(key, _)| ends_after(end, key)).map(|(_, &up_to)| up_to);
        rest.fold(self.complete_at(start), u64::min)
    }

    fn complete_at(&self, key: &[u8]) -> u64 {
        let step = self.complete.range::<[u8], _>((Unbounded, Included(key))).next_back();
        step.map_or(0, |(_, &up_to)| up_to)
    }
}
