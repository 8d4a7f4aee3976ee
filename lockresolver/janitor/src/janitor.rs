//! One tick: look, and then scan the regions whose leaders count a lock.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future;
use gcutil::{Clock, LockResolver, PinnedRange, RegionLocator, ResolvedTs, Result, Timestamp};
use tokio::time::Instant;

use crate::lookout::{CALLS_AT_ONCE, Lookout, Sources};
use crate::witness::Witness;
use crate::{Config, Pin, Report};

/// Outlasts the 20 s for which the resolver waits on a store that died under its write.
const SCAN_DEADLINE: Duration = Duration::from_secs(25);
/// No scan starts after this, so that a tick with a long queue still ends and looks afresh.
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

/// Clears one cluster's orphans. It spawns no task, and any of its futures may be dropped.
pub struct Janitor {
    pub(crate) config: Config,
    lookout: Lookout,
    resolver: Arc<dyn LockResolver>,
    reported: BTreeSet<Timestamp>,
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
        Ok(Self { config, lookout, resolver, reported: BTreeSet::new() })
    }

    /// Runs one tick, without an election: janitors that overlap waste work but do no harm.
    ///
    /// # Errors
    ///
    /// If PD gives no time, or no list of stores. Stores and regions that fail are in the result.
    pub async fn run_once(&mut self) -> Result<Report> {
        let mut report = self.lookout.look().await?;
        let (started, mut fruitless) = (Instant::now(), 0);
        for wave in self.lookout.pins.to_scan().chunks(CALLS_AT_ONCE) {
            if fruitless >= MOST_FRUITLESS_SCANS || started.elapsed() >= SCANNING_TIME {
                break;
            }
            fruitless += self.scan(wave, &mut report).await;
        }
        while self.reported.len() > MOST_REMEMBERED {
            self.reported.pop_first();
        }
        report.cleared.sort_by_key(|orphan| orphan.start_ts);
        report.pins = self.lookout.pins.list();
        Ok(report)
    }

    /// Scans the regions of `wave` at once, and returns in how many it cleared nothing.
    async fn scan(&mut self, wave: &[Pin], report: &mut Report) -> usize {
        let (resolver, now, deadline) =
            (&*self.resolver, report.now, Instant::now() + SCAN_DEADLINE);
        let scans = wave.iter().map(|pin| async move {
            let witness = Witness::new(resolver);
            let pinned = PinnedRange::new(&pin.region.range, pin.resolved_ts);
            let scan = pinned.free(&witness, Config::YOUNG, now, deadline).await;
            (witness.account(&scan.tally), scan.pinned_by)
        });
        let scans = future::join_all(scans).await;
        let mut fruitless = 0;
        for (pin, ((orphans, oldest_left), pinned_by)) in wave.iter().zip(scans) {
            let has_settled = !orphans.is_empty();
            self.lookout.pins.scanned(&pin.region, pinned_by, oldest_left, has_settled, now);
            fruitless += usize::from(!has_settled);
            report.scans += 1;
            report
                .cleared
                .extend(orphans.into_iter().filter(|it| self.reported.insert(it.start_ts)));
        }
        fruitless
    }
}
