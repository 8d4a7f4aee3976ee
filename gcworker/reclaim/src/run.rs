//! One run: for each store in turn, survey, compact, and survey again.

use std::cmp::Reverse;
use std::time::Duration;

use gcutil::storage::{Condition, Placement};
use gcutil::{KeyRange, StoreId, Timestamp};
use tokio::time::{Instant, sleep_until};

use crate::compactor::{Compactor, check};
use crate::counts::share;
use crate::plan::plan;
use crate::survey::{self, Budget, Sampler};
use crate::{
    Counts, Ending, Error, Measure, Phase, Reclaimer, Report, Setback, StoreReport, Target,
};

/// A store's regions are surveyed this many at a time, which bounds the memory.
const REGIONS_PER_BATCH: usize = 512;
/// Space comes back after each group of this many ranges.
const TARGETS_TOGETHER: usize = 16;
/// A group is finished even after a time limit, so under one it is smaller.
const TARGETS_TOGETHER_IN_HASTE: usize = 4;
/// A store measures its own size every ten seconds.
const SIZE_DELAY: Duration = Duration::from_secs(11);
/// Garbage counts as unchanged within this share, since estimates move as files do.
const TOLERANCE: f64 = 0.1;

/// Whether a run compacts, and for how long.
#[derive(Clone, Copy)]
pub(crate) enum Mode {
    Plan,
    Compact(Option<Duration>),
}

struct Run<'a> {
    reclaimer: &'a Reclaimer,
    sampler: Sampler<'a>,
    placements: Vec<Placement>,
    /// Differs from run to run, and so does whatever it picks to go first.
    draw: usize,
    last_compaction: Option<Instant>,
}

/// What a survey of some regions of one store found.
#[derive(Clone)]
struct Batch {
    counts: Counts,
    is_exact: bool,
    targets: Vec<Target>,
}

impl Reclaimer {
    /// Says what [`run_once`](Self::run_once) would compact, and changes nothing.
    pub async fn plan(&self) -> Result<Report, Error> {
        self.perform(Mode::Plan, std::future::pending()).await
    }

    /// Compacts the ranges that are mostly garbage, on every replica, until `stop` completes.
    ///
    /// It can be stopped or dropped at any point. The next run finds what is left.
    pub async fn run_once(&self, stop: impl Future<Output = ()>) -> Result<Report, Error> {
        self.perform(Mode::Compact(self.config.time_limit), stop).await
    }

    pub(crate) async fn perform(
        &self,
        mode: Mode,
        stop: impl Future<Output = ()>,
    ) -> Result<Report, Error> {
        let began = Instant::now();
        let mut report = Report {
            safe_point: Timestamp::ZERO,
            ending: Ending::Stopped,
            stores: Vec::new(),
            sample_stopped_by: None,
            took: Duration::ZERO,
        };
        let ending = tokio::select! {
            biased;
            () = stop => Ok(Ending::Stopped),
            ending = self.visit_stores(mode, began, &mut report) => ending,
        };
        *self.phase.lock() = Phase::Idle;
        Ok(Report { ending: ending?, took: began.elapsed(), ..report })
    }

    async fn visit_stores(
        &self,
        mode: Mode,
        began: Instant,
        report: &mut Report,
    ) -> Result<Ending, Error> {
        report.safe_point = self.safe_point().await?;
        if report.safe_point == Timestamp::ZERO {
            return Err(Error::NoSafePoint);
        }
        let stores = self.backend.regions.stores().await?;
        report.stores = stores.iter().map(|store| StoreReport::new(store.id)).collect();
        let sampler = self.sampler(report.safe_point).await?;
        let placements = survey::placements(sampler.storage, &self.config.range).await?;
        let draw = self.backend.clock.now().await?.physical_ms() as usize;
        let mut run = Run { reclaimer: self, sampler, placements, draw, last_compaction: None };

        let is_late = || matches!(mode, Mode::Compact(Some(limit)) if began.elapsed() >= limit);
        let mut ending =
            if matches!(mode, Mode::Plan) { Ending::Planned } else { Ending::Finished };
        // Under a limit, a store that always went first could take all the time.
        let (count, has_limit) = (report.stores.len(), matches!(mode, Mode::Compact(Some(_))));
        let first = if has_limit { self.next_turn.lock().unwrap_or(draw) } else { 0 };
        for turn in (0..count).map(|n| (first % count + n) % count) {
            if is_late() {
                ending = Ending::OutOfTime;
                break;
            }
            if has_limit {
                *self.next_turn.lock() = Some(turn + 1);
            }
            let store = &mut report.stores[turn];
            let visit = run.visit(store, mode, &is_late).await;
            store.setback = visit.and_then(|()| run.check_ignored(store.store)).err();
            if ending == Ending::Finished
                && store.setback.is_none()
                && store.compacted < store.targets.len()
            {
                ending = Ending::OutOfTime;
            }
            let stopped_by = run.sampler.stopped_by.take();
            if store.setback.is_none() && stopped_by.is_some() {
                report.sample_stopped_by = stopped_by;
            }
        }
        if let Some(last) = run.last_compaction {
            sleep_until(last + SIZE_DELAY).await;
            for StoreReport { store, after, .. } in &mut report.stores {
                if let Some(after) = after
                    && let Ok(condition) = self.backend.storage.condition(*store).await
                {
                    after.store_bytes = condition.bytes;
                }
            }
        }
        Ok(ending)
    }
}

impl Run<'_> {
    async fn visit(
        &mut self,
        report: &mut StoreReport,
        mode: Mode,
        is_late: &impl Fn() -> bool,
    ) -> Result<(), Setback> {
        let (store, storage) = (report.store, self.sampler.storage);
        let enter = |phase| *self.reclaimer.phase.lock() = phase;
        let held = self.placements.iter().filter(|placement| placement.stores.contains(&store));
        let regions: Vec<_> = held.map(|placement| placement.range.clone()).collect();
        let shares = regions.len().div_ceil(REGIONS_PER_BATCH);
        let budget = Budget::new(&self.reclaimer.config, shares).starting_by(self.draw);

        enter(Phase::Surveying(store));
        // One store's failures say nothing of the next, and TiDB may have started since.
        self.sampler = self.reclaimer.sampler(self.sampler.safe_point).await?;
        let condition = storage.condition(store).await?;
        let mut batches = Vec::new();
        for number in 0..shares {
            batches.push(self.survey(store, &condition, &regions, number, budget).await?);
        }
        report.before = Some(measure(&batches, &condition));
        report.targets = self.worth_trying(store, &batches);
        let Some(first) = report.targets.first() else { return Ok(()) };
        check(&condition, first)?;
        if matches!(mode, Mode::Plan) {
            return Ok(());
        }

        enter(Phase::Waiting(store));
        let may_sample = self.reclaimer.config.sample_versions > 0;
        let compactor = Compactor::ready(&self.sampler, store, may_sample).await?;
        let ending = self.compact(compactor, report, mode, is_late).await;
        if report.compacted > 0 {
            self.last_compaction = Some(Instant::now());
        }
        if report.compacted == 0 || matches!(ending, Err(Setback::Failed(_))) {
            return ending;
        }

        enter(Phase::Surveying(store));
        let condition = storage.condition(store).await?;
        for (number, batch) in batches.iter_mut().enumerate() {
            if !batch.targets.is_empty() {
                *batch = self.survey(store, &condition, &regions, number, budget).await?;
            }
        }
        report.after = Some(measure(&batches, &condition));
        self.note_fruitless(report, &batches);
        ending
    }

    /// A pass over one range's records also gives tombstones to the values of those that share its
    /// files. So all records go first, or each flush of tombstones would rewrite the same values.
    async fn compact(
        &self,
        mut compactor: Compactor<'_>,
        report: &mut StoreReport,
        mode: Mode,
        is_late: &impl Fn() -> bool,
    ) -> Result<(), Setback> {
        let together = match mode {
            Mode::Compact(Some(_)) => TARGETS_TOGETHER_IN_HASTE,
            _ => TARGETS_TOGETHER,
        };
        let (store, total) = (report.store, 2 * report.targets.len());
        let mut steps = 0..total;
        let mut step = || {
            let done = steps.next().unwrap_or(total);
            *self.reclaimer.phase.lock() = Phase::Compacting { store, done, total };
        };
        for targets in report.targets.chunks(together) {
            let mut begun = 0;
            for target in targets.iter().take_while(|_| !is_late()) {
                step();
                compactor.compact_records(target).await?;
                begun += 1;
            }
            for target in &targets[..begun] {
                step();
                compactor.compact_values(target).await?;
                report.compacted += 1;
            }
        }
        Ok(())
    }

    /// Surveys the batch of this `number` among `all` of the store's regions.
    async fn survey(
        &mut self,
        store: StoreId,
        condition: &Condition,
        all: &[KeyRange],
        number: usize,
        budget: Budget,
    ) -> gcutil::Result<Batch> {
        let (storage, safe_point) = (self.sampler.storage, self.sampler.safe_point);
        let (earlier, rest) = all.split_at(number * REGIONS_PER_BATCH);
        let regions = &rest[..rest.len().min(REGIONS_PER_BATCH)];
        let shares =
            survey::read_files(storage, store, earlier.last(), regions, safe_point).await?;
        let is_too_deep = |at: usize| shares[at].is_too_deep;
        let sampled = self.sampler.read(&[store], regions, is_too_deep, budget).await;
        let each = match sampled.iter().all(|sampled| sampled.parts.is_empty()) {
            true => survey::bytes_per_version(storage, store, condition).await?,
            false => 0.0,
        };
        let volumes: Vec<_> = shares.iter().map(|it| (it.volume, it.has_several_files)).collect();
        let parts = survey::estimate(&volumes, &sampled, each, |_, _| None);
        let leftovers = survey::leftovers(&shares, &sampled, condition);
        Ok(Batch {
            counts: parts.iter().map(|part| part.counts).sum(),
            is_exact: parts.iter().all(|part| part.is_exact),
            targets: plan(&parts, &leftovers, self.reclaimer.config.threshold),
        })
    }

    /// Leaves out the ranges that gained nothing before, and forgets those that have changed since.
    fn worth_trying(&self, store: StoreId, batches: &[Batch]) -> Vec<Target> {
        let mut targets: Vec<_> = batches.iter().flat_map(|it| &it.targets).cloned().collect();
        let mut fruitless = self.reclaimer.fruitless.lock();
        fruitless
            .retain(|(id, old)| *id != store || targets.iter().any(|it| is_unchanged(old, it)));
        targets
            .retain(|it| !fruitless.iter().any(|(id, old)| *id == store && is_unchanged(old, it)));
        targets.sort_by_key(|it| Reverse((it.gain_bytes(), it.gain())));
        targets
    }

    /// Notes the compacted ranges whose garbage is still there.
    fn note_fruitless(&self, report: &mut StoreReport, batches: &[Batch]) {
        for left in batches.iter().flat_map(|batch| &batch.targets) {
            if report.targets[..report.compacted].iter().any(|before| is_unchanged(before, left)) {
                report.unchanged += 1;
                self.reclaimer.fruitless.lock().push((report.store, left.clone()));
            }
        }
    }

    /// Fails for as long as such a range is left out. An estimate may have been wrong, but a count not.
    fn check_ignored(&self, store: StoreId) -> Result<(), Setback> {
        let is_ignored = self.reclaimer.fruitless.lock().iter().any(|(id, left)| {
            *id == store
                && left.is_exact
                && left.counts.collectable_versions > left.leftover_entries
        });
        if is_ignored { Err(Setback::NothingDropped) } else { Ok(()) }
    }
}

fn is_unchanged(before: &Target, now: &Target) -> bool {
    before.range.intersection(&now.range).is_some()
        && share(before.gain().abs_diff(now.gain()), before.gain()) <= TOLERANCE
}

fn measure(batches: &[Batch], condition: &Condition) -> Measure {
    Measure {
        counts: batches.iter().map(|batch| batch.counts).sum(),
        is_exact: batches.iter().all(|batch| batch.is_exact),
        store_bytes: condition.bytes,
    }
}
