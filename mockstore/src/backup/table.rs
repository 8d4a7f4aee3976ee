//! The checkpoints that one flush of one store published.

use bytes::Bytes;

use crate::etcd::BackupTask;
use crate::topology::{RegionInfo, encode};

#[derive(Default)]
pub(super) struct Table {
    /// The revision that created the task.
    pub task: i64,
    /// In key order.
    pub rows: Vec<Row>,
    /// The last table's rows of regions that have since moved away or merged, in order of region
    /// id. TiKV reports such a region once more, at the value that it had reached.
    pub departed: Vec<Row>,
    /// Positions in `rows`, in order of region id.
    by_id: Vec<u32>,
    /// What a faulty store reports in place of every checkpoint.
    lie: Option<u64>,
}

#[derive(Clone)]
pub(super) struct Row {
    pub region: u64,
    pub version: u64,
    /// Encoded, like `end`.
    pub start: Bytes,
    pub end: Bytes,
    pub checkpoint: u64,
}

impl Table {
    /// The table that a flush at `now` puts in this one's place. `regions` and the raw keys of
    /// `pins` both come in key order, so one pass pairs them.
    pub fn next<'a>(
        &self,
        task: &BackupTask,
        regions: impl Iterator<Item = &'a RegionInfo>,
        pins: impl Iterator<Item = (&'a [u8], u64)>,
        now: u64,
    ) -> Self {
        // An empty end is encoded like any key, so to a store it is the smallest bound there is.
        let ranges: Vec<_> = task.ranges.iter().map(|(a, b)| (encode(a), encode(b))).collect();
        let in_task = |region: &&RegionInfo| {
            let mut ranges = ranges.iter();
            ranges.any(|(start, end)| region.start < end && ends_after(&region.end, start))
        };
        let mut pins = pins.map(|(key, start_ts)| (encode(key), start_ts)).peekable();
        let row = |region: &RegionInfo| {
            let mut checkpoint = now;
            while let Some((key, ts)) = pins.next_if(|(key, _)| ends_after(&region.end, key)) {
                if key >= region.start {
                    checkpoint = checkpoint.min(ts);
                }
            }
            // A region that is still observed never goes back, even for a late lock's old start.
            let previous = self.find(region.id).filter(|row| row.version == region.version);
            if let Some(previous) = previous.filter(|_| self.task == task.created) {
                checkpoint = checkpoint.max(previous.checkpoint);
            }
            let (start, end) = (region.start.clone(), region.end.clone());
            Row { region: region.id, version: region.version, start, end, checkpoint }
        };
        let rows: Vec<_> = regions.filter(in_task).map(row).collect();
        let mut by_id: Vec<_> = (0..rows.len() as u32).collect();
        by_id.sort_unstable_by_key(|&position| rows[position as usize].region);
        let mut next = Self { task: task.created, rows, departed: Vec::new(), by_id, lie: None };
        if self.task == next.task {
            let by_id = self.by_id.iter().map(|&position| &self.rows[position as usize]);
            next.departed = by_id.filter(|row| next.find(row.region).is_none()).cloned().collect();
        }
        next
    }

    pub fn find(&self, region: u64) -> Option<&Row> {
        let row = |&position: &u32| &self.rows[position as usize];
        let found = self.by_id.binary_search_by_key(&region, |position| row(position).region);
        found.ok().map(|index| row(&self.by_id[index]))
    }

    pub fn find_departed(&self, region: u64) -> Option<&Row> {
        let found = self.departed.binary_search_by_key(&region, |row| row.region);
        found.ok().map(|index| &self.departed[index])
    }

    pub fn reporting(self, lie: Option<u64>) -> Self {
        Self { lie, ..self }
    }

    /// What the store says that `row`'s checkpoint is.
    pub fn reported(&self, row: &Row) -> u64 {
        self.lie.unwrap_or(row.checkpoint)
    }
}

/// Whether a range that ends at the encoded `end` reaches past `key`.
pub(super) fn ends_after(end: &[u8], key: &[u8]) -> bool {
    end.is_empty() || key < end
}
