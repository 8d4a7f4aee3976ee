//! Putting the files' view and the sample's together. Nothing here does I/O.

use gcutil::KeyRange;
use gcutil::storage::Condition;

use super::{FileShare, Part, Sampled, Volume};
use crate::counts::{Needs, share};
use crate::{Counts, Owner};

/// A sample of fewer versions says too little about the rest of its range.
const TELLING_VERSIONS: u64 = 200;
/// No record takes less of a memtable.
const SMALLEST_RECORD_BYTES: u64 = 32;

/// Returns the sampled parts, and an estimated one for each rest that the sample did not reach.
///
/// `bytes_per_version` serves where nothing was sampled. `owner_of_rest` is given a range's index.
pub(crate) fn estimate(
    volumes: &[(Volume, bool)],
    sampled: &[Sampled],
    bytes_per_version: f64,
    owner_of_rest: impl Fn(usize, &KeyRange) -> Option<Owner>,
) -> Vec<Part> {
    let heads: Vec<Counts> = sampled.iter().map(total).collect();
    let all: Counts = heads.iter().copied().sum();
    // Files were spread evenly, but what the sample did not find in one range must lie in others.
    let in_files: f64 = volumes.iter().map(|(volume, _)| volume.versions).sum();
    let unread = (in_files - all.versions as f64).max(0.0);
    let unfinished = volumes.iter().zip(sampled).filter(|(_, sampled)| sampled.rest.is_some());
    let weights: f64 = unfinished.map(|((volume, _), _)| volume.versions).sum();

    let mut parts = Vec::new();
    for (at, (&(volume, has_several_files), sampled)) in volumes.iter().zip(sampled).enumerate() {
        parts.extend_from_slice(&sampled.parts);
        let Some(range) = sampled.rest.clone() else { continue };
        let head = heads[at];
        let versions = if weights > 0.0 { unread * volume.versions / weights } else { 0.0 };
        let scale = (versions + head.versions as f64) / volume.versions.max(1.0);
        let mut garbage = (volume.garbage * scale - head.garbage_versions as f64).max(0.0);
        if has_several_files && head.versions >= TELLING_VERSIONS {
            garbage = garbage.max(versions * share(head.garbage_versions, head.versions));
        }
        let ready = match head.garbage_versions >= TELLING_VERSIONS {
            true => share(head.collectable_versions, head.garbage_versions),
            false => volume.collectable / volume.garbage.max(1.0),
        };
        let seen = [head, all].into_iter().find(|counts| counts.versions > 0);
        let each = seen.map_or(bytes_per_version, |it| it.bytes as f64 / it.versions as f64);
        let counts = Counts::estimated(versions, garbage, garbage.min(versions) * ready, each);
        let needs = if counts.collectable_versions > 0 { Needs::ALL } else { Needs::default() };
        let owner = owner_of_rest(at, &range);
        parts.push(Part { range, within: at, owner, counts, needs, is_exact: false });
    }
    parts
}

/// Entries that are still in files, though no read can reach them: what a tombstone covers, and
/// the tombstones. A compaction of `write` that nothing followed leaves these.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Leftovers {
    /// For `write` and `default`, the least number of them.
    pub(crate) dead: [u64; 2],
    /// For each, the entries of the same files.
    pub(crate) of: [u64; 2],
}

/// Finds the leftovers in the files that begin in each range, by counting what could be alive there.
pub(crate) fn leftovers(
    shares: &[FileShare],
    sampled: &[Sampled],
    condition: &Condition,
) -> Vec<Leftovers> {
    let of_range = |(at, share): (usize, &FileShare)| {
        let mut found = Leftovers::default();
        for (family, begun) in share.begun.iter().enumerate() {
            let Some(begun) = begun else { continue };
            let covered = &sampled[at..=begun.through];
            let is_read = covered.iter().all(|sampled| sampled.rest.is_none());
            let alive = match (family, is_read) {
                (0, true) => covered.iter().map(|sampled| total(sampled).versions).sum(),
                (0, false) => begun.entries.saturating_sub(share.tombstones),
                (_, true) => covered.iter().map(|sampled| sampled.long_values).sum(),
                // A value is often flushed before its record is.
                (_, false) => shares[at..=begun.through].iter().map(|it| it.puts).fold(
                    condition.write_memtable_bytes / SMALLEST_RECORD_BYTES,
                    u64::saturating_add,
                ),
            };
            (found.dead[family], found.of[family]) =
                (begun.entries.saturating_sub(alive), begun.entries);
        }
        found
    };
    shares.iter().enumerate().map(of_range).collect()
}

fn total(sampled: &Sampled) -> Counts {
    sampled.parts.iter().map(|part| part.counts).sum()
}
