//! Taking ranges through their compactions on one store, one call at a time.

use std::collections::BTreeSet;
use std::time::Duration;

use gcutil::storage::{Condition, Family, Files, Storage};
use gcutil::{KeyRange, Result, StoreId};
use tokio::time::{Instant, sleep};

use crate::counts::count_key;
use crate::survey::{Sampler, is_too_deep};
use crate::{Setback, Target};

/// A store asks PD for the safe point every ten seconds.
const SAFE_POINT_WAIT: Duration = Duration::from_secs(45);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The GC worker's queue takes half a million marks a pass, and needs far less than this for them.
const MARKS_WAIT: Duration = Duration::from_secs(120);
/// A mark takes three passes. When that many leave as many marks, the rest is not collectable.
const PASSES_PER_MARK: u32 = 3;
const MOST_PASSES: u32 = 12;
/// A sixth of the backlog at which TiKV starts to throttle writes.
const MOST_PENDING_BYTES: u64 = 32 << 30;
/// TiKV refuses writes with a twentieth of its disk left, so that much is never touched.
const DISK_RESERVE_DIVISOR: u64 = 20;
/// Enough to tell whether a range's garbage went with a file that it shared.
const KEYS_TO_CHECK: u32 = 256;

pub(crate) struct Compactor<'a> {
    storage: &'a dyn Storage,
    store: StoreId,
    sampler: &'a Sampler<'a>,
    may_sample: bool,
    /// The files of `write` that this run has made.
    written: BTreeSet<String>,
}

impl<'a> Compactor<'a> {
    /// Waits until the store compacts by the sampler's safe point.
    pub(crate) async fn ready(
        sampler: &'a Sampler<'a>,
        store: StoreId,
        may_sample: bool,
    ) -> Result<Self, Setback> {
        let (began, &Sampler { storage, safe_point, .. }) = (Instant::now(), sampler);
        // The store's figure has passed through a float.
        let rounded = safe_point.saturating_sub(Duration::from_millis(1));
        while storage.condition(store).await?.safe_point < rounded {
            if began.elapsed() >= SAFE_POINT_WAIT {
                return Err(Setback::SafePointUnknown);
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(Self { storage, store, sampler, may_sample, written: BTreeSet::new() })
    }

    /// Makes as many passes over `write` as the range needs.
    pub(crate) async fn compact_records(&mut self, target: &Target) -> Result<(), Setback> {
        if !target.needs.records || self.was_cleaned(target).await? {
            return Ok(());
        }
        let mut before = self.storage.condition(self.store).await?;
        check(&before, target)?;
        let (mut fewest_marks, mut fruitless) = (u64::MAX, 0);
        for _ in 0..MOST_PASSES {
            self.call(Family::Write, &target.range).await?;
            let files = self.storage.files(self.store, &target.range).await?;
            self.written.extend(files.write.names);
            fruitless = if files.marks < fewest_marks { 0 } else { fruitless + 1 };
            fewest_marks = fewest_marks.min(files.marks);
            if !target.needs.marks || files.marks == 0 || fruitless == PASSES_PER_MARK {
                break;
            }
            let after = self.await_gc_worker().await?;
            // The filter meets only marks below the safe point. Those that are left are retained.
            if after.marks_met == before.marks_met {
                break;
            }
            before = after;
        }
        Ok(())
    }

    /// Drops the long values whose records are gone.
    pub(crate) async fn compact_values(&self, target: &Target) -> Result<(), Setback> {
        if target.needs.values {
            check(&self.storage.condition(self.store).await?, target)?;
            self.call(Family::Default, &target.range).await?;
        }
        Ok(())
    }

    /// A pass filters whole files, and so may have done another range's work too.
    async fn was_cleaned(&self, target: &Target) -> Result<bool> {
        if self.written.is_empty() {
            return Ok(false);
        }
        let files = self.storage.files(self.store, &target.range).await?;
        let names = &files.write.names;
        let is_rewritten = !names.is_empty() && names.iter().all(|it| self.written.contains(it));
        let has_marks = target.needs.marks && files.marks > 0;
        Ok(is_rewritten && !has_marks && !self.sees_garbage(&target.range, &files).await)
    }

    /// Waits while the store is still deleting the marks that a pass has handed over.
    async fn await_gc_worker(&self) -> Result<Condition> {
        let began = Instant::now();
        let mut last = self.storage.condition(self.store).await?;
        loop {
            sleep(POLL_INTERVAL).await;
            let now = self.storage.condition(self.store).await?;
            if now.marks_handled == last.marks_handled || began.elapsed() >= MARKS_WAIT {
                return Ok(now);
            }
            last = now;
        }
    }

    /// Sends one compaction, and then rests for as long as it took.
    async fn call(&self, family: Family, range: &KeyRange) -> Result<()> {
        let began = Instant::now();
        match self.storage.compact(self.store, family, range).await {
            // It may be running still. Whether it did its work shows in the next measurement.
            Err(error) if error.is_transient() => {
                tracing::warn!("{error:#}; waiting until the store answers again");
                self.storage.idle(self.store).await?;
            }
            ending => ending?,
        }
        sleep(began.elapsed()).await;
        Ok(())
    }

    /// Files say nothing of a memtable that no compaction has flushed yet.
    async fn sees_garbage(&self, range: &KeyRange, files: &Files) -> bool {
        let has_garbage =
            |(_, versions): &(_, Vec<_>)| count_key(versions, self.sampler.safe_point).1.records;
        if !self.may_sample || self.sampler.is_stopped() || is_too_deep(files) {
            return false;
        }
        let sample = self.sampler.page(&[self.store], range, KEYS_TO_CHECK).await;
        sample.ok().is_none_or(|sample| sample.keys.iter().any(has_garbage))
    }
}

/// Fails if the store cannot spare the work of compacting `target`.
pub(crate) fn check(condition: &Condition, target: &Target) -> Result<(), Setback> {
    let &Condition { capacity_bytes, available_bytes, pending_compaction_bytes, .. } = condition;
    let needed_bytes = (capacity_bytes / DISK_RESERVE_DIVISOR).saturating_add(target.counts.bytes);
    if capacity_bytes > 0 && available_bytes < needed_bytes {
        return Err(Setback::ShortOfDisk { available_bytes, needed_bytes });
    }
    if pending_compaction_bytes >= MOST_PENDING_BYTES {
        return Err(Setback::BehindOnCompaction { pending_bytes: pending_compaction_bytes });
    }
    Ok(())
}
