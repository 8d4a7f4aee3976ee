//! Sharing a bounded sample among ranges. They take turns, so small ones are read whole.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::time::Duration;

use gcutil::storage::{Change, Files, Sample, Storage};
use gcutil::{ErrorKind, Key, KeyRange, Result, StoreId, Timestamp};
use tokio::time::Instant;

use super::Part;
use crate::counts::count_key;
use crate::{Config, Counts, Owner};

/// The most calls of one sample, up to the default bound. Each costs the store a lock scan too.
const PAGES: u64 = 2048;
/// A higher bound allows another call for this many versions.
const VERSIONS_PER_PAGE: u64 = 256;
/// A sample may read this much for each version of its bound: 512 MB by default.
const BYTES_PER_VERSION: u64 = 1024;
const KEYS_PER_PAGE: u64 = 1024;
const FEWEST_KEYS_PER_PAGE: u64 = 64;
/// A store builds a key's whole history in memory, so a range with a longer one is left out.
const LONGEST_HISTORY: u64 = 100_000;
/// That history includes its long values, whose size nothing tells beforehand.
const LONGEST_HISTORY_WITH_VALUES: u64 = 4096;
/// Keys that change owner more often than this in one page have no owner worth naming.
const OWNERS_PER_PAGE: usize = 16;
/// Stores that keep failing would otherwise cost a timeout for each range.
const FAILURES_IN_A_ROW: u32 = 8;
const TIME_FOR_FAILURES: Duration = Duration::from_secs(15);

/// What a sample may still read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    versions: u64,
    bytes: u64,
    pages: u64,
    /// Picks the range that has the first turn.
    draw: usize,
}

impl Budget {
    /// Returns one of `shares` equal parts of the bound.
    pub(crate) fn new(config: &Config, shares: usize) -> Self {
        let part = |whole: u64| whole.div_ceil(shares.max(1) as u64);
        let versions = part(config.sample_versions);
        let pages = part(PAGES.max(config.sample_versions / VERSIONS_PER_PAGE));
        Self { versions, bytes: versions.saturating_mul(BYTES_PER_VERSION), pages, draw: 0 }
    }

    /// A bound that ends before the ranges do must not leave out the same ones every time.
    pub(crate) fn starting_by(self, draw: usize) -> Self {
        Self { draw, ..self }
    }

    fn is_spent(self) -> bool {
        self.versions == 0 || self.bytes == 0 || self.pages == 0
    }
}

/// What the sample saw of one range.
#[derive(Clone, Debug)]
pub(crate) struct Sampled {
    pub(crate) parts: Vec<Part>,
    pub(crate) long_values: u64,
    /// The keys that it did not reach.
    pub(crate) rest: Option<KeyRange>,
}

pub(crate) struct Sampler<'a> {
    pub(crate) storage: &'a dyn Storage,
    pub(crate) safe_point: Timestamp,
    pub(crate) owner_of: fn(&Key) -> Owner,
    /// Outlives the survey.
    pub(crate) refusal: &'a OnceLock<String>,
    /// Why sampling has ended for good, if it has.
    pub(crate) stopped_by: Option<String>,
}

/// Tells whether sampling a range with these `files` could take much of a store's memory.
pub(crate) fn is_too_deep(files: &Files) -> bool {
    let has_values = files.default.entries > 0;
    files.longest_history > if has_values { LONGEST_HISTORY_WITH_VALUES } else { LONGEST_HISTORY }
}

impl Sampler<'_> {
    /// Reads one page, and remembers a refusal.
    pub(crate) async fn page(
        &self,
        stores: &[StoreId],
        range: &KeyRange,
        keys: u32,
    ) -> Result<Sample> {
        let page = self.storage.sample(stores, range, keys).await;
        if let Some(error) = page.as_ref().err().filter(|it| it.kind() == ErrorKind::Refused) {
            self.refusal.get_or_init(|| format!("{error:#}"));
        }
        page
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped_by.is_some() || self.refusal.get().is_some()
    }

    /// Reads `ranges` from `stores`, but for those that `is_too_deep` picks.
    pub(crate) async fn read(
        &mut self,
        stores: &[StoreId],
        ranges: &[KeyRange],
        is_too_deep: impl Fn(usize) -> bool,
        mut budget: Budget,
    ) -> Vec<Sampled> {
        let unread = |range: &KeyRange| Sampled {
            parts: Vec::new(),
            long_values: 0,
            rest: Some(range.clone()),
        };
        let mut sampled: Vec<_> = ranges.iter().map(unread).collect();
        let mut turns: VecDeque<_> = (0..ranges.len()).filter(|&at| !is_too_deep(at)).collect();
        turns.rotate_left(budget.draw % turns.len().max(1));
        let (mut failures, mut time_lost, mut last_failure) = (0, Duration::ZERO, None);
        while !self.is_stopped()
            && !budget.is_spent()
            && let Some(at) = turns.pop_front()
        {
            let Some(rest) = sampled[at].rest.clone() else { continue };
            let fair = budget.versions / (turns.len() as u64 + 1);
            let keys = fair.clamp(FEWEST_KEYS_PER_PAGE, KEYS_PER_PAGE).min(budget.versions) as u32;
            budget.pages -= 1;
            let began = Instant::now();
            match self.page(stores, &rest, keys).await {
                Ok(page) => {
                    let read = self.count(&page, at, &mut sampled[at]);
                    budget.versions = budget.versions.saturating_sub(read.versions);
                    budget.bytes = budget.bytes.saturating_sub(read.bytes);
                    sampled[at].rest = rest.after(&page.range);
                    turns.push_back(at);
                    failures = 0;
                }
                Err(error) => {
                    tracing::debug!("{error:#}");
                    (failures, time_lost) = (failures + 1, time_lost + began.elapsed());
                    last_failure = Some(format!("{error:#}"));
                    if failures == FAILURES_IN_A_ROW || time_lost >= TIME_FOR_FAILURES {
                        break;
                    }
                }
            }
        }
        self.stopped_by = self.stopped_by.take().or(last_failure);
        sampled
    }

    /// Adds `page` to `sampled`, as one part for each owner, and returns its total.
    fn count(&self, page: &Sample, within: usize, sampled: &mut Sampled) -> Counts {
        let (counts, needs) = Default::default();
        let empty = |range| Part { range, within, owner: None, counts, needs, is_exact: true };
        let (mut parts, mut part) = (Vec::new(), empty(page.range.clone()));
        for (key, versions) in &page.keys {
            let owner = (parts.len() < OWNERS_PER_PAGE).then(|| (self.owner_of)(key));
            if part.owner != owner
                && part.counts.versions > 0
                && let Some(before) = part.range.ending_at(Some(key))
                && let Some(from) = part.range.after(&before)
            {
                parts.push(Part { range: before, ..std::mem::replace(&mut part, empty(from)) });
            }
            let (counts, needs) = count_key(versions, self.safe_point);
            part.owner = owner;
            part.counts += counts;
            part.needs += needs;
            sampled.long_values +=
                versions.iter().filter(|version| version.change == Change::PutLong).count() as u64;
        }
        parts.push(part);
        let total = parts.iter().map(|part| part.counts).sum();
        sampled.parts.extend(parts);
        total
    }
}
