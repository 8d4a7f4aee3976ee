//! Regions' checkpoints, before and after a flush publishes them.

use std::collections::BTreeMap;

use bytes::Bytes;
use gcutil::{EncodedKey, Key};

use crate::model::topology::RegionInfo;

#[derive(Clone)]
pub(crate) struct Row {
    pub region: u64,
    pub version: u64,
    /// Encoded, like `end`.
    pub start: Bytes,
    pub end: Bytes,
    pub checkpoint: u64,
}

/// The highest value of each region since the last flush. One that has moved away or merged stays
/// here, and so is reported once more.
#[derive(Default)]
pub(crate) struct Rows(BTreeMap<u64, Row>);

/// What one flush of one store published, in order of region id.
#[derive(Default)]
pub(crate) struct Table(pub Vec<Row>);

impl Row {
    pub fn of(region: &RegionInfo) -> Self {
        let (start, end) = (region.start.clone(), region.end.clone());
        Self { region: region.id, version: region.version, start, end, checkpoint: 0 }
    }

    pub fn raw_bounds(&self) -> (Key, Option<Key>) {
        let raw = |bound: &Bytes| EncodedKey::from(bound.clone()).ceiling();
        (raw(&self.start), (!self.end.is_empty()).then(|| raw(&self.end)))
    }
}

impl Rows {
    /// New bounds replace the old even with a lower value.
    pub fn raise(&mut self, row: &Row) {
        let known = self.0.entry(row.region).or_insert_with(|| row.clone());
        if known.version == row.version {
            known.checkpoint = known.checkpoint.max(row.checkpoint);
        } else {
            *known = row.clone();
        }
    }
}

impl Table {
    /// A faulty store reports `false_checkpoint` in place of every checkpoint.
    pub fn new(rows: Rows, false_checkpoint: Option<u64>) -> Self {
        let report =
            |row: Row| Row { checkpoint: false_checkpoint.unwrap_or(row.checkpoint), ..row };
        Self(rows.0.into_values().map(report).collect())
    }

    pub fn find(&self, region: u64) -> Option<&Row> {
        self.0.binary_search_by_key(&region, |row| row.region).ok().map(|index| &self.0[index])
    }
}

/// Whether a range that ends at the encoded `end` reaches past `key`.
pub(crate) fn ends_after(end: &[u8], key: &[u8]) -> bool {
    end.is_empty() || key < end
}
