//! Choosing the ranges to compact. Nothing here does I/O.

use gcutil::KeyRange;

use crate::Counts;
use crate::counts::{Needs, share};
use crate::survey::{Leftovers, Part, span};

/// Neighbours are compacted together up to this size, which takes a store some seconds.
const LARGEST_TARGET_BYTES: u64 = 256 << 20;
/// A compaction flushes a memtable and rewrites whole files, which fewer versions do not repay,
/// unless they are large.
const LEAST_VERSIONS: u64 = 100;
const LEAST_BYTES: u64 = 1 << 20;
/// A file may span its region. So a part that is mostly garbage counts only if the region as a
/// whole reaches this fraction of the threshold.
const REGION_FRACTION: f64 = 0.2;

/// A range to compact on one store.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Target {
    /// The keys.
    pub range: KeyRange,
    /// What they hold.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub counts: Counts,
    /// Entries that are deleted already, and only wait for their files to be rewritten.
    pub leftover_entries: u64,
    /// Whether the versions were counted, and not estimated.
    pub is_exact: bool,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) needs: Needs,
}

impl Target {
    /// Returns the entries that should go.
    pub(crate) fn gain(&self) -> u64 {
        self.counts.collectable_versions.saturating_add(self.leftover_entries)
    }

    /// Returns the size of what should go. A leftover entry is taken for half a version, since
    /// about every other one is a tombstone.
    pub fn gain_bytes(&self) -> u64 {
        let each = self.counts.bytes / self.counts.versions.max(1) / 2;
        self.counts.collectable_bytes.saturating_add(self.leftover_entries.saturating_mul(each))
    }

    /// Returns the size of what stays, which is what a compaction writes again.
    pub fn rewrite_bytes(&self) -> u64 {
        self.counts.bytes.saturating_sub(self.counts.collectable_bytes)
    }

    fn absorb(&mut self, next: Self) {
        self.range = span(&self.range, &next.range);
        self.counts += next.counts;
        self.leftover_entries = self.leftover_entries.saturating_add(next.leftover_entries);
        self.is_exact &= next.is_exact;
        self.needs += next.needs;
    }
}

impl Counts {
    /// Tells whether enough can go to repay a compaction, whatever the threshold.
    pub fn repays_compacting(&self) -> bool {
        self.collectable_versions >= LEAST_VERSIONS || self.collectable_bytes >= LEAST_BYTES
    }
}

/// Returns the targets in key order. `leftovers` is empty, or has an entry for each surveyed range.
pub(crate) fn plan(parts: &[Part], leftovers: &[Leftovers], threshold: f64) -> Vec<Target> {
    let mut targets = Vec::<Target>::new();
    // Where the last target would end if it took in the empty ranges after it.
    let mut reach = None;
    for region in parts.chunk_by(|a, b| a.within == b.within) {
        let left = leftovers.get(region[0].within).copied().unwrap_or_default();
        for (piece, is_chosen) in choose(region, left, threshold) {
            let follows = reach.take().is_some_and(|end| end == *piece.range.start());
            if is_chosen || (follows && piece.is_exact && piece.counts.versions == 0) {
                reach = piece.range.end().cloned();
            }
            let fits = |last: &Target| {
                last.counts.bytes.saturating_add(piece.counts.bytes) <= LARGEST_TARGET_BYTES
            };
            match targets.last_mut() {
                _ if !is_chosen => {}
                Some(last) if follows && fits(last) => last.absorb(piece),
                _ => targets.push(piece),
            }
        }
    }
    targets.retain(|it| it.gain() >= LEAST_VERSIONS || it.counts.repays_compacting());
    targets
}

/// Cuts one region into pieces, and says of each whether to compact it.
fn choose(region: &[Part], left: Leftovers, threshold: f64) -> Vec<(Target, bool)> {
    let piece = |part: &Part| Target {
        range: part.range.clone(),
        counts: part.counts,
        leftover_entries: 0,
        is_exact: part.is_exact,
        needs: part.needs,
    };
    let total: Counts = region.iter().map(|part| part.counts).sum();
    let [records, values] = [0, 1].map(|it| share(left.dead[it], left.of[it]) >= threshold);
    if records || values || total.collectable_share() >= threshold {
        let mut whole = piece(&region[0]);
        region[1..].iter().for_each(|part| whole.absorb(piece(part)));
        let counted = [records, values].into_iter().zip(left.dead).filter(|&(is_many, _)| is_many);
        whole.leftover_entries = counted.map(|(_, dead)| dead).fold(0, u64::saturating_add);
        whole.needs += Needs { records, marks: false, values };
        return vec![(whole, true)];
    }
    let is_worth_it = total.collectable_share() >= threshold * REGION_FRACTION;
    let is_dense = |part: &Part| is_worth_it && part.counts.collectable_share() >= threshold;
    let pieces = region.iter().enumerate().map(|(at, part)| {
        // Garbage seldom ends where a page of the sample does.
        let around = &region[at.saturating_sub(1)..region.len().min(at + 2)];
        let is_fringe = part.is_exact && part.needs.records && around.iter().any(is_dense);
        (piece(part), is_dense(part) || is_fringe)
    });
    pieces.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each region lists its parts' versions and collectable versions. Part `n` starts at key `n`.
    fn planned(regions: &[&[(u64, u64)]], each: f64, leftovers: &[Leftovers]) -> Vec<(u8, u8)> {
        let numbered =
            regions.iter().enumerate().flat_map(|(at, it)| it.iter().map(move |it| (at, it)));
        let parts = numbered.zip(0u8..).map(|((within, &(versions, garbage)), n)| Part {
            range: KeyRange::new(vec![n].into(), Some(vec![n + 1].into())).unwrap(),
            within,
            owner: None,
            counts: Counts::estimated(versions as f64, garbage as f64, garbage as f64, each),
            needs: if garbage > 0 { Needs::ALL } else { Needs::default() },
            is_exact: true,
        });
        let targets = plan(&parts.collect::<Vec<_>>(), leftovers, 0.5);
        let bounds =
            |it: &Target| (it.range.start().as_bytes()[0], it.range.end().unwrap().as_bytes()[0]);
        targets.iter().map(bounds).collect()
    }

    #[test]
    fn neighbours_that_are_mostly_garbage_go_together_across_empty_regions() {
        let (live, dead): (&[_], &[_]) = (&[(1000, 499)], &[(1000, 500)]);
        assert_eq!(planned(&[live, dead, &[(0, 0)], dead, live, dead], 1.0, &[]), [(1, 4), (5, 6)]);
    }

    #[test]
    fn a_target_stays_small() {
        let dead: &[_] = &[(1000, 900)];
        assert_eq!(planned(&[dead, dead, dead], 100_000.0, &[]), [(0, 2), (2, 3)]);
    }

    #[test]
    fn a_little_garbage_is_left_unless_it_is_large() {
        assert_eq!(planned(&[&[(99, 99)]], 1.0, &[]), []);
        assert_eq!(planned(&[&[(2, 1)]], 2e6, &[]), [(0, 1)]);
    }

    #[test]
    fn garbage_in_part_of_a_region_goes_with_its_fringe_if_the_region_repays_it() {
        let parts = [(1000, 0), (1000, 10), (1000, 900), (1000, 0), (1000, 10)];
        assert_eq!(planned(&[&parts], 1.0, &[]), [(1, 3)]);
        assert_eq!(planned(&[&[(1000, 900), (9000, 0)]], 1.0, &[]), []);
    }

    #[test]
    fn values_that_an_interrupted_run_left_are_planned() {
        let left = |dead| [Leftovers { dead: [0, dead], of: [1000, 6000] }];
        assert_eq!(planned(&[&[(1000, 0)]], 1.0, &left(5000)), [(0, 1)]);
        assert_eq!(planned(&[&[(1000, 0)]], 1.0, &left(2000)), []);
    }
}
