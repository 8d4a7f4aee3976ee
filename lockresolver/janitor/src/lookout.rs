//! The half of a tick that only reads: which regions are pinned, and which of them hold a lock.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, future, stream};
use gcutil::{
    Clock, Error, ErrorKind, KeyRange, LeaderProgress, Listing, Region, RegionLocator, ResolvedTs,
    Result, StoreId, Timestamp,
};
use tokio::time::{sleep, timeout};

use crate::landmarks::Landmarks;
use crate::pins::{Moment, Pins};
use crate::search::{Probe, Search};
use crate::{Config, Report, StoreLag};

/// Each step ends within this, so that a peer that hangs delays the others' orphans only a little.
pub(crate) const STEP_DEADLINE: Duration = Duration::from_secs(5);
/// About 5 MiB. Beyond this, regions are found as others are freed.
const MOST_PINS: usize = 16_384;
/// A store that has fallen behind as a whole yields such regions without end, and none to clear.
const MOST_LOCKLESS_PER_SEARCH: usize = 64;
/// Each costs PD one call and the leader another.
const MOST_REVIEWS_PER_TICK: usize = 512;
/// One store's default share of requests.
pub(crate) const CALLS_AT_ONCE: usize = 16;
/// Enough for a survey to tell one stuck transaction from many.
const MOST_PINS_SURVEYED: usize = 32;

pub(crate) struct Lookout {
    pub(crate) sources: Sources,
    threshold: Duration,
    landmarks: Landmarks,
    /// The stores that have failed in this tick. Each region that they lead would cost a timeout.
    silent: Vec<(StoreId, Error)>,
    pub(crate) pins: Pins,
}

#[derive(Clone)]
pub(crate) struct Sources {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) locator: Arc<dyn RegionLocator>,
    pub(crate) resolved_ts: Arc<dyn ResolvedTs>,
}

/// Reads each store's resolved timestamp, and finds some of the pinned regions, among them the
/// one that trails most. It scans no lock and changes nothing.
///
/// # Errors
///
/// If PD gives no time, or no list of stores. Stores that fail are in the result.
pub async fn survey<C>(client: C, config: &Config) -> Result<Report>
where
    C: Clock + RegionLocator + ResolvedTs + 'static,
{
    let mut lookout = Lookout::new(Sources::of(client), config);
    let (moment, mut report) = lookout.ask_stores().await?;
    let slowest = report.stores.iter().filter_map(|lag| Some((lag.resolved_ts?, lag.store))).min();
    if let Some((lowest, store)) = slowest.filter(|(lowest, _)| *lowest < moment.cutoff()) {
        // A failure here recurs in the search of that store, which reports it.
        _ = in_time(lookout.search(store, lowest, lowest.next(), moment, 1)).await;
    }
    lookout.search_stores(&mut report.stores, moment, MOST_PINS_SURVEYED).await;
    (report.pins, report.is_partial) =
        (lookout.pins.list_unconfirmed(), lookout.pins.len() >= MOST_PINS_SURVEYED);
    Ok(report)
}

impl Sources {
    pub(crate) fn of(client: impl Clock + RegionLocator + ResolvedTs + 'static) -> Self {
        let client = Arc::new(client);
        Self { clock: client.clone(), locator: client.clone(), resolved_ts: client }
    }

    async fn at_leader(
        &self,
        region: &Region,
        silent: &[(StoreId, Error)],
    ) -> Result<LeaderProgress> {
        match silent.iter().find(|(store, _)| Some(*store) == region.leader) {
            Some((_, error)) => Err(error.clone()),
            None => self.resolved_ts.at_leader(region).await,
        }
    }

    /// Returns the answer of the leader of `region`, unless its bounds have changed.
    async fn ask_again(
        &self,
        region: Region,
        silent: &[(StoreId, Error)],
    ) -> (Region, Option<Result<LeaderProgress>>) {
        let listing = match Listing::fetch(&*self.locator, &region.range, NonZeroU32::MIN).await {
            Ok(listing) => listing,
            Err(error) => return (region, Some(Err(error))),
        };
        let current = listing.regions().find(|current| current.range == region.range).cloned();
        let Some(current) = current else { return (region, None) };
        let answer = self.at_leader(&current, silent).await;
        (current, Some(answer))
    }
}

impl Lookout {
    pub(crate) fn new(sources: Sources, config: &Config) -> Self {
        let threshold = config.threshold;
        Self {
            sources,
            threshold,
            landmarks: Landmarks::new(),
            silent: Vec::new(),
            pins: Pins::default(),
        }
    }

    /// Brings the pins up to date. The report has only its time and its stores.
    pub(crate) async fn look(&mut self) -> Result<Report> {
        let (moment, mut report) = self.ask_stores().await?;
        if report.resolved_ts().is_none_or(|lowest| lowest >= moment.cutoff()) {
            self.pins = Pins::default();
        } else {
            self.review(moment).await;
            self.search_stores(&mut report.stores, moment, MOST_PINS).await;
            report.is_partial = self.pins.len() >= MOST_PINS;
        }
        Ok(report)
    }

    async fn ask_stores(&mut self) -> Result<(Moment, Report)> {
        let Sources { clock, locator, resolved_ts } = &self.sources;
        let stores =
            in_time(locator.stores()).await.map_err(|e| e.context("cannot list stores"))?;
        let now = in_time(clock.now()).await.map_err(|e| e.context("cannot read PD's clock"))?;
        let ask = |store: StoreId| async move {
            match in_time(resolved_ts.lowest_on(store, &KeyRange::all())).await {
                Ok(resolved_ts) => StoreLag { store, resolved_ts, error: None },
                Err(error) => StoreLag { store, resolved_ts: None, error: Some(error) },
            }
        };
        let stores = future::join_all(stores.iter().map(|store| ask(store.id))).await;
        self.silent = stores.iter().filter_map(|it| Some((it.store, it.error.clone()?))).collect();
        let report = Report {
            now,
            stores,
            pins: Vec::new(),
            is_partial: false,
            cleared: Vec::new(),
            scans: 0,
        };
        Ok((Moment { now, threshold: self.threshold }, report))
    }

    /// Asks the leaders of the known regions that are due. Those not reached stay due.
    async fn review(&mut self, moment: Moment) {
        let Self { sources, silent, pins, .. } = self;
        pins.begin_tick();
        let due = pins.to_review(moment.now).into_iter().take(MOST_REVIEWS_PER_TICK);
        let asking = Vec::from_iter(due.map(|pin| sources.ask_again(pin.region, silent)));
        let answers = stream::iter(asking).buffer_unordered(CALLS_AT_ONCE);
        let mut answers = std::pin::pin!(answers.take_until(sleep(STEP_DEADLINE)));
        while let Some((region, answer)) = answers.next().await {
            match answer {
                Some(answer) => pins.review(&region, answer, moment),
                // The search that follows finds whichever of its parts is pinned.
                None => pins.forget(&region),
            }
        }
    }

    /// One store after another, since a region's other replicas need not find it again.
    async fn search_stores(&mut self, stores: &mut [StoreLag], moment: Moment, most_pins: usize) {
        let cutoff = moment.cutoff();
        for StoreLag { store, resolved_ts, error } in stores {
            if let Some(lowest) = resolved_ts.filter(|&lowest| lowest < cutoff) {
                let searched =
                    in_time(self.search(*store, lowest, cutoff, moment, most_pins)).await;
                *error = searched.err().map(|e| e.context("cannot find its pinned regions"));
            }
        }
    }

    /// Adds the regions that are below `cutoff` on `store`. What it has found stays if it is dropped.
    async fn search(
        &mut self,
        store: StoreId,
        lowest: Timestamp,
        cutoff: Timestamp,
        moment: Moment,
        most_pins: usize,
    ) -> Result<()> {
        let Self { sources, landmarks, silent, pins, .. } = self;
        let Sources { locator, resolved_ts, .. } = &*sources;
        let probe = Probe { resolved_ts: &**resolved_ts, store, cutoff };
        let mut search = Search::new(probe, &**locator, lowest, &pins.gaps());
        let mut lockless = 0;
        while pins.len() < most_pins
            && lockless < MOST_LOCKLESS_PER_SEARCH
            && let Some((region, value)) = search.next(landmarks).await?
        {
            let answer = sources.at_leader(&region, silent).await;
            let leader = answer.as_ref().ok();
            let has_caught_up = leader.is_some_and(|it| it.resolved_ts >= moment.cutoff());
            lockless += usize::from(has_caught_up || leader.is_none_or(|it| it.locks == Some(0)));
            // If the pin lifts during a search, that ends on a region which never had one.
            if !has_caught_up || probe.pinned(&region.range).await?.is_some() {
                pins.add(&region, (store, value), answer, moment);
            }
        }
        Ok(())
    }
}

pub(crate) async fn in_time<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Err(Error::new(ErrorKind::Unavailable, "no answer in time"));
    timeout(STEP_DEADLINE, step).await.unwrap_or_else(late)
}
