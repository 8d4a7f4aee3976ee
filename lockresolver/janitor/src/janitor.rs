//! One tick: look, and then scan the regions whose leaders count a lock.

use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use gcutil::{
    Clock, Key, LiveTxn, LockResolver, PinnedRange, Region, RegionLocator, ResolvedTs, Result,
    Timestamp,
};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use crate::hidden::Hidden;
use crate::lookout::{CALLS_AT_ONCE, Lookout, Sources};
use crate::witness::Witness;
use crate::{Config, Orphan, Pin, Report};

/// Outlasts the 20 s for which the resolver waits on a store that died under its write.
const SCAN_DEADLINE: Duration = Duration::from_secs(25);
/// A tick then ends and looks afresh, so that a scan which waits for a lost region delays no other.
const SCANNING_TIME: Duration = Duration::from_secs(5);
/// Bounds what live transactions cost the stores. Scans that clear something are not counted.
const MOST_FRUITLESS_SCANS: usize = 256;
/// A transaction's regions are freed within a few ticks of each other. Forgetting repeats a report.
const MOST_REMEMBERED: usize = 4096;

/// The cluster, behind gcutil's traits.
#[derive(Clone)]
pub struct Backend {
    sources: Sources,
    resolver: Arc<dyn LockResolver>,
}

/// Clears one cluster's orphans. Any of its futures may be dropped, and dropping it ends its scans.
pub struct Janitor {
    pub(crate) config: Config,
    lookout: Lookout,
    resolver: Arc<dyn LockResolver>,
    hidden: Hidden,
    reported: BTreeSet<Timestamp>,
    /// The scans that outlast a tick, and the starts of their regions. They are tasks because one
    /// that nobody polled could keep a lock of the client's, and so stop every job that shares it.
    pub(crate) unfinished: (JoinSet<Scanned>, BTreeSet<Key>),
}

pub(crate) struct Scanned {
    region: Region,
    began: Timestamp,
    orphans: Vec<Orphan>,
    oldest_left: Option<Timestamp>,
    pinned_by: Result<Option<LiveTxn>>,
}

impl Backend {
    /// Takes everything but the resolver from one `client`.
    pub fn new<C>(client: C, resolver: impl LockResolver + 'static) -> Self
    where
        C: Clock + RegionLocator + ResolvedTs + 'static,
    {
        Self { sources: Sources::of(client), resolver: Arc::new(resolver) }
    }

    /// Takes each trait from an object of its own.
    pub fn from_parts(
        clock: Arc<dyn Clock>,
        locator: Arc<dyn RegionLocator>,
        resolved_ts: Arc<dyn ResolvedTs>,
        resolver: Arc<dyn LockResolver>,
    ) -> Self {
        Self { sources: Sources { clock, locator, resolved_ts }, resolver }
    }
}

impl Janitor {
    /// Checks `config`, and sends nothing yet.
    ///
    /// # Errors
    ///
    /// Those of [`Config::validate`].
    pub fn new(Backend { sources, resolver }: Backend, config: Config) -> Result<Self> {
        config.validate()?;
        let lookout = Lookout::new(sources, &config);
        Ok(Self {
            config,
            lookout,
            resolver,
            hidden: Hidden::default(),
            reported: BTreeSet::new(),
            unfinished: Default::default(),
        })
    }

    /// Runs one tick, without an election: janitors that overlap waste work but do no harm.
    /// A scan that takes over five seconds goes on in a task, and a later call reports it.
    ///
    /// # Errors
    ///
    /// If PD gives no time, or no list of stores. Stores and regions that fail are in the result.
    pub async fn run_once(&mut self) -> Result<Report> {
        let mut report = self.lookout.look().await?;
        self.scan(&mut report).await;
        let Lookout { sources, pins, .. } = &self.lookout;
        self.hidden.scan(&*sources.locator, &*self.resolver, pins, &mut report).await;
        report.cleared.retain(|orphan| self.reported.insert(orphan.start_ts));
        while self.reported.len() > MOST_REMEMBERED {
            self.reported.pop_first();
        }
        report.cleared.sort_by_key(|orphan| orphan.start_ts);
        report.pins = self.lookout.pins.list();
        Ok(report)
    }

    async fn scan(&mut self, report: &mut Report) {
        let (end, (running, regions)) = (Instant::now() + SCANNING_TIME, &mut self.unfinished);
        let mut due = self.lookout.pins.to_scan();
        due.retain(|pin| !regions.contains(pin.region.range.start()));
        // Those of earlier ticks are waiting for something, and take no share of this one.
        let (mut due, mut in_flight, mut fruitless) = (due.into_iter(), 0, 0);
        loop {
            while in_flight < CALLS_AT_ONCE
                && fruitless + in_flight < MOST_FRUITLESS_SCANS
                && let Some(pin) = due.next()
            {
                regions.insert(pin.region.range.start().clone());
                running.spawn(scan(self.resolver.clone(), pin, report.now));
                in_flight += 1;
            }
            let Ok(Some(scanned)) = timeout_at(end, running.join_next()).await else { return };
            let scanned = match scanned {
                Ok(scanned) => scanned,
                Err(error) if error.is_panic() => resume_unwind(error.into_panic()),
                // The runtime is shutting down.
                Err(_) => return,
            };
            let Scanned { region, began, orphans, oldest_left, pinned_by } = scanned;
            let has_settled = !orphans.is_empty();
            regions.remove(region.range.start());
            self.lookout.pins.scanned(&region, pinned_by, oldest_left, has_settled, report.now);
            in_flight -= usize::from(began == report.now);
            fruitless += usize::from(!has_settled);
            report.scans += 1;
            report.cleared.extend(orphans);
        }
    }
}

async fn scan(resolver: Arc<dyn LockResolver>, pin: Pin, now: Timestamp) -> Scanned {
    let witness = Witness::new(&*resolver);
    let pinned = PinnedRange::new(&pin.region.range, pin.resolved_ts);
    let scan = pinned.free(&witness, Config::YOUNG, now, Instant::now() + SCAN_DEADLINE).await;
    let (orphans, oldest_left) = witness.account(&scan.tally);
    Scanned { region: pin.region, began: now, orphans, oldest_left, pinned_by: scan.pinned_by }
}
