//! How much of some data is garbage.

use std::iter::Sum;
use std::ops::AddAssign;

use gcutil::Timestamp;
use gcutil::storage::{Change, Version};

/// The versions of some keys on one replica. Bytes are those of keys and values before compression.
///
/// *Garbage* is every version but the newest of a live key. The part of it that no snapshot at or
/// after the GC safe point needs is *collectable*. The rest is history that is still retained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Counts {
    /// All versions.
    pub versions: u64,
    /// The keys that have a value now.
    pub live_keys: u64,
    /// The versions that are garbage.
    pub garbage_versions: u64,
    /// The garbage that can go now.
    pub collectable_versions: u64,
    /// The size of all versions.
    pub bytes: u64,
    /// The size of the garbage.
    pub garbage_bytes: u64,
    /// The size of the garbage that can go now.
    pub collectable_bytes: u64,
}

impl Counts {
    /// Returns the share that is garbage, of the versions or of the bytes, whichever is larger.
    pub fn garbage_share(&self) -> f64 {
        share(self.garbage_versions, self.versions).max(share(self.garbage_bytes, self.bytes))
    }

    /// As [`garbage_share`](Self::garbage_share), for what can go now.
    pub fn collectable_share(&self) -> f64 {
        let of_bytes = share(self.collectable_bytes, self.bytes);
        share(self.collectable_versions, self.versions).max(of_bytes)
    }

    /// Returns the garbage that the retention or a hold still keeps.
    pub fn retained_versions(&self) -> u64 {
        self.garbage_versions.saturating_sub(self.collectable_versions)
    }

    /// Sizes an estimate. The arguments are cut to fit each other, since stores' figures need not.
    pub(crate) fn estimated(versions: f64, garbage: f64, collectable: f64, each: f64) -> Self {
        let versions = versions.round() as u64;
        let garbage_versions = (garbage.round() as u64).min(versions);
        let collectable_versions = (collectable.round() as u64).min(garbage_versions);
        let size = |versions: u64| (versions as f64 * each) as u64;
        Self {
            versions,
            live_keys: versions - garbage_versions,
            garbage_versions,
            collectable_versions,
            bytes: size(versions),
            garbage_bytes: size(garbage_versions),
            collectable_bytes: size(collectable_versions),
        }
    }
}

/// The compactions that some garbage needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    /// A pass over `write`.
    pub(crate) records: bool,
    /// Further passes, for deleted keys.
    pub(crate) marks: bool,
    /// A compaction of `default`.
    pub(crate) values: bool,
}

impl Needs {
    pub(crate) const ALL: Self = Self { records: true, marks: true, values: true };
}

/// Counts one key as TiKV's compaction filter would treat it. `versions` has the newest first.
pub(crate) fn count_key(versions: &[Version], safe_point: Timestamp) -> (Counts, Needs) {
    let (mut counts, mut needs) = (Counts::default(), Needs::default());
    let (mut is_overwritten, mut is_overwritten_at_safe_point) = (false, false);
    for &Version { commit_ts, change, bytes, .. } in versions {
        let is_put = matches!(change, Change::PutShort | Change::PutLong);
        let is_old = commit_ts <= safe_point;
        counts.versions += 1;
        counts.bytes += bytes;
        if is_put && !is_overwritten {
            counts.live_keys += 1;
        } else {
            counts.garbage_versions += 1;
            counts.garbage_bytes += bytes;
        }
        if is_old && (is_overwritten_at_safe_point || !is_put) {
            counts.collectable_versions += 1;
            counts.collectable_bytes += bytes;
            needs.records = true;
            needs.marks |= change == Change::Delete && !is_overwritten_at_safe_point;
            needs.values |= change == Change::PutLong;
        }
        is_overwritten |= change != Change::None;
        is_overwritten_at_safe_point |= change != Change::None && is_old;
    }
    (counts, needs)
}

pub(crate) fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (part as f64 / whole as f64).min(1.0) }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        for (sum, more) in [
            (&mut self.versions, other.versions),
            (&mut self.live_keys, other.live_keys),
            (&mut self.garbage_versions, other.garbage_versions),
            (&mut self.collectable_versions, other.collectable_versions),
            (&mut self.bytes, other.bytes),
            (&mut self.garbage_bytes, other.garbage_bytes),
            (&mut self.collectable_bytes, other.collectable_bytes),
        ] {
            *sum = sum.saturating_add(more);
        }
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|counts| sum += counts);
        sum
    }
}

impl AddAssign for Needs {
    fn add_assign(&mut self, other: Self) {
        self.records |= other.records;
        self.marks |= other.marks;
        self.values |= other.values;
    }
}

#[cfg(test)]
mod tests {
    use Change::{Delete, PutLong, PutShort};

    use super::*;

    #[test]
    fn a_key_is_counted_as_the_filter_treats_it() {
        // The safe point is 10. Each row gives live keys, collectable versions, and what is needed.
        let cases: [(&[(u64, Change)], _, _, _); 7] = [
            (&[(5, PutLong)], 1, 0, ""),
            (&[(10, PutShort), (5, PutLong)], 1, 1, "records values"),
            (&[(11, PutShort), (5, PutLong)], 1, 0, ""),
            (&[(11, Delete), (9, PutShort), (5, PutShort)], 0, 1, "records"),
            (&[(9, Delete), (8, PutShort), (7, Delete), (6, PutShort)], 0, 4, "records marks"),
            (&[(9, PutShort), (7, Delete), (6, PutShort)], 1, 2, "records"),
            (&[(12, Change::None), (9, Change::None), (5, PutLong)], 1, 1, "records"),
        ];
        for (history, live, collectable, needed) in cases {
            let version = |&(ts, change)| Version::new(Timestamp::new(ts), change, 10);
            let versions: Vec<_> = history.iter().map(version).collect();
            let (counts, Needs { records, marks, values }) =
                count_key(&versions, Timestamp::new(10));
            assert_eq!((counts.live_keys, counts.collectable_versions), (live, collectable));
            assert_eq!(counts.garbage_bytes, 10 * (history.len() as u64 - live), "{history:?}");
            let expected = ["records", "marks", "values"].map(|step| needed.contains(step));
            assert_eq!([records, marks, values], expected, "{history:?}");
        }
    }
}
