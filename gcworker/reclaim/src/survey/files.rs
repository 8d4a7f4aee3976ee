//! Counting each file once, though a store only gives sums over all files that overlap a range.
//!
//! Going through the ranges in order, the sum over two neighbours less the sum over the first is
//! the sum over the files that *begin* in the second. That is spread over the ranges they cover.

use std::collections::BTreeMap;

use gcutil::storage::{FileSet, Files, Storage};
use gcutil::{KeyRange, Result, StoreId, Timestamp};

use super::{is_too_deep, span};
use crate::counts::share;

/// Estimated numbers of versions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Volume {
    pub(crate) versions: f64,
    pub(crate) garbage: f64,
    pub(crate) collectable: f64,
}

/// What one store's files say of one range.
#[derive(Clone, Debug, Default)]
pub(crate) struct FileShare {
    /// Its part of the files that overlap it.
    pub(crate) volume: Volume,
    /// With several files, a key's versions may lie one in each, and look live.
    pub(crate) has_several_files: bool,
    pub(crate) is_too_deep: bool,
    /// Whether one of its files goes beyond the survey, and so has counted other keys too.
    pub(crate) has_edge_file: bool,
    /// The Put records of all files that overlap it.
    pub(crate) puts: u64,
    pub(crate) tombstones: u64,
    /// For `write` and `default`, the files that begin in it, unless they go beyond the survey.
    pub(crate) begun: [Option<Begun>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Begun {
    pub(crate) entries: u64,
    /// The index of the last range that they overlap.
    pub(crate) through: usize,
}

impl Volume {
    /// A store does not say how much of the garbage is below the safe point. Like TiKV's own
    /// check, this takes the versions to be spread evenly between the oldest and the newest.
    pub(crate) fn of(files: &Files, safe_point: Timestamp) -> Self {
        let live = files.rows.saturating_sub(files.marks).min(files.puts);
        let garbage = files.versions.saturating_sub(live) as f64;
        let since_oldest = |ts: Timestamp| ts.get().saturating_sub(files.oldest.get());
        let old = match files.newest <= safe_point {
            true => 1.0,
            false => share(since_oldest(safe_point), since_oldest(files.newest)),
        };
        Self { versions: files.versions as f64, garbage, collectable: garbage * old }
    }

    pub(crate) fn add(&mut self, other: Self, factor: f64) {
        self.versions += other.versions * factor;
        self.garbage += other.garbage * factor;
        self.collectable += other.collectable * factor;
    }
}

/// Reads `ranges`, which are in order, in at most two calls each and three more.
///
/// The files that overlap `counted`, which lies just before them, are left out.
pub(crate) async fn read_files(
    storage: &dyn Storage,
    store: StoreId,
    counted: Option<&KeyRange>,
    ranges: &[KeyRange],
    safe_point: Timestamp,
) -> Result<Vec<FileShare>> {
    let mut found = Vec::<(Files, Files)>::with_capacity(ranges.len());
    let mut previous = match counted {
        Some(range) => Some((range, storage.files(store, range).await?)),
        None => None,
    };
    for range in ranges {
        let own = storage.files(store, range).await?;
        let begun = match &previous {
            Some((_, before))
                if own.write.names == before.write.names && own.default == before.default =>
            {
                Files::default()
            }
            Some((neighbour, before)) if shares_files(before, &own) => {
                let both = storage.files(store, &span(neighbour, range)).await?;
                begun_after(before, &both, &own)
            }
            _ => own.clone(),
        };
        previous = Some((range, own.clone()));
        found.push((own, begun));
    }
    let start = ranges.first().map(KeyRange::start).filter(|key| !key.as_bytes().is_empty());
    let mut at_edges = Vec::new();
    for key in start.into_iter().chain(ranges.last().and_then(KeyRange::end)) {
        at_edges.push(storage.files(store, &KeyRange::single(key.clone())).await?);
    }
    Ok(spread(&found, &at_edges, safe_point))
}

fn families(files: &Files) -> [&FileSet; 2] {
    [&files.write, &files.default]
}

fn has(set: &FileSet, name: &String) -> bool {
    set.names.binary_search(name).is_ok()
}

fn shares_files(a: &Files, b: &Files) -> bool {
    let mut pairs = families(a).into_iter().zip(families(b));
    pairs.any(|(a, b)| a.names.iter().any(|name| has(b, name)))
}

/// A compaction between the calls can make the difference wrong, so it is kept within `own`.
fn begun_after(before: &Files, both: &Files, own: &Files) -> Files {
    let rise = |of: fn(&Files) -> u64| of(both).saturating_sub(of(before)).min(of(own));
    let mut begun = own.clone();
    begun.write.names.retain(|name| !has(&before.write, name));
    begun.default.names.retain(|name| !has(&before.default, name));
    begun.write.entries = rise(|files| files.write.entries);
    begun.default.entries = rise(|files| files.default.entries);
    begun.versions = rise(|files| files.versions);
    begun.rows = rise(|files| files.rows);
    begun.puts = rise(|files| files.puts);
    begun.marks = rise(|files| files.marks);
    begun
}

/// `found` has, for each range, the files that overlap it and those that begin in it.
fn spread(found: &[(Files, Files)], at_edges: &[Files], safe_point: Timestamp) -> Vec<FileShare> {
    let mut last_range = BTreeMap::new();
    for (at, (own, _)) in found.iter().enumerate() {
        last_range.extend(families(own).into_iter().flat_map(|set| &set.names).map(|it| (it, at)));
    }
    let mut shares = vec![FileShare::default(); found.len()];
    for (at, (own, begun)) in found.iter().enumerate() {
        let volume = Volume::of(begun, safe_point);
        for name in &begun.write.names {
            let covered = &mut shares[at..=last_range[name]];
            let factor = 1.0 / (begun.write.names.len() * covered.len()) as f64;
            covered.iter_mut().for_each(|share| share.volume.add(volume, factor));
        }
        let share = &mut shares[at];
        share.has_several_files = own.write.names.len() > 1;
        share.has_edge_file =
            at_edges.iter().any(|edge| own.write.names.iter().any(|name| has(&edge.write, name)));
        (share.is_too_deep, share.puts) = (is_too_deep(own), own.puts);
        share.tombstones = begun.write.entries.saturating_sub(begun.versions);
        share.begun = [0, 1].map(|family| {
            let FileSet { names, entries, .. } = families(begun)[family];
            let is_at_edge = |name| at_edges.iter().any(|edge| has(families(edge)[family], name));
            let through = names.iter().map(|name| last_range[name]).max()?;
            (!names.iter().any(is_at_edge)).then_some(Begun { entries: *entries, through })
        });
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(names: &str, versions: u64, rows: u64) -> Files {
        let mut files = Files::default();
        files.write.names = names.split_whitespace().map(str::to_owned).collect();
        (files.write.entries, files.versions, files.puts) = (versions, versions, versions);
        files.rows = rows;
        files
    }

    #[test]
    fn a_file_that_two_ranges_share_counts_once() {
        // File a is all live and lies in both ranges. File b lies in the second.
        let (first, second) = (files("a", 100, 100), files("a b", 600, 200));
        let begun = begun_after(&first, &second, &second);
        let shares = spread(&[(first.clone(), first), (second, begun)], &[], Timestamp::ZERO);
        let volumes: Vec<_> =
            shares.iter().map(|it| (it.volume.versions, it.volume.garbage)).collect();
        assert_eq!(volumes, [(50.0, 0.0), (550.0, 400.0)]);
        assert_eq!(shares[0].begun[0], Some(Begun { entries: 100, through: 1 }));
    }

    #[test]
    fn a_file_that_goes_beyond_the_survey_vouches_for_nothing() {
        let a = files("a", 100, 100);
        let shares = spread(&[(a.clone(), a.clone())], &[a], Timestamp::ZERO);
        assert_eq!(shares[0].begun[0], None);
    }

    #[test]
    fn garbage_above_the_safe_point_is_not_collectable() {
        let mut files = files("a", 500, 100);
        (files.oldest, files.newest) = (Timestamp::new(100), Timestamp::new(200));
        let collectable = |at| Volume::of(&files, Timestamp::new(at)).collectable;
        assert_eq!([50, 150, 200].map(collectable), [0.0, 200.0, 400.0]);
    }
}
