//! The daemon's janitor job, and its log: a line for each tick that clears orphans, and one for each lasting trouble.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use gcutil::{Ending, RegionId, Timestamp};
use janitor::{Backend, Cause, Config, Event, Janitor, Orphan, Pin, Report};
use tokio::time::Instant;

use super::Context;
use crate::units::{Age, Count};

/// An election, a restart and a lock that a reader has cleared all pass unmentioned in this time.
const LASTING: Duration = Duration::from_secs(60);

pub(super) fn job(context: Context, config: Config) -> gcutil::Result<impl Future<Output = ()>> {
    let Context { cluster, stop, on_event, .. } = context;
    let backend = Backend::new(cluster.client().clone(), cluster.resolver());
    let mut janitor = Janitor::new(backend, config)?;
    Ok(async move {
        let mut log = Log::default();
        let report = |event| {
            log.note(&event);
            on_event(super::Event::Janitor(&event));
        };
        janitor.run(Arc::new(cluster.client().clone()), stop.cancelled(), report).await;
    })
}

/// When each present trouble began, or `None` once it has been logged.
#[derive(Default)]
struct Log(BTreeMap<Trouble, Option<Instant>>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Pd,
    ResolvedTsOff,
    Store(gcutil::StoreId),
    /// All the regions that it pins.
    LiveTxn(Timestamp),
    /// All the regions with one kind of cause, known by the slowest. So the brief pins of a busy
    /// cluster, in one region after another, do not add up to a lasting one.
    Pins(&'static str, RegionId),
}

impl Log {
    fn note(&mut self, event: &Event) {
        match event {
            Event::Elected => tracing::info!("this process leads the janitor"),
            Event::Deposed => {
                tracing::warn!("this process no longer leads the janitor, and stands by");
                self.0.clear();
            }
            Event::Tick(report) => {
                log_orphans(report);
                self.log_lasting(troubles(report));
            }
            Event::TickFailed(error) => {
                self.log_lasting(vec![(Trouble::Pd, format!("the janitor waits: {error:#}"))]);
            }
            _ => {}
        }
    }

    fn log_lasting(&mut self, troubles: Vec<(Trouble, String)>) {
        let before = std::mem::take(&mut self.0);
        for (trouble, line) in troubles {
            let mut since = before.get(&trouble).copied().unwrap_or(Some(Instant::now()));
            match (since.take_if(|since| since.elapsed() >= LASTING), trouble) {
                (None, _) => {}
                (_, Trouble::ResolvedTsOff | Trouble::LiveTxn(_)) => tracing::info!("{line}"),
                _ => tracing::warn!("{line}"),
            }
            self.0.insert(trouble, since);
        }
    }
}

/// A client that dies leaves an orphan for each of its threads, and a line for each would drown GC's.
fn log_orphans(Report { now, cleared, .. }: &Report) {
    let Some(oldest) = cleared.first() else { return };
    let count = |ending| cleared.iter().filter(|orphan| orphan.ending == ending).count();
    let place = |Orphan { start_ts, key, .. }: &Orphan| {
        format!("{} old, on {key}", Age(now.duration_since(*start_ts)))
    };
    let (txn, region) = (oldest.start_ts, oldest.region.0);
    if cleared.len() == 1 {
        return tracing::info!(%txn, region, "{} an orphan, {}", verb(oldest), place(oldest));
    }
    tracing::info!(
        committed = count(Ending::Committed),
        rolled_back = count(Ending::RolledBack),
        released = count(Ending::Released),
        "cleared {}; the oldest was {}",
        Count(cleared.len() as u64, "orphan"),
        place(oldest),
    );
    for orphan in cleared {
        let (txn, region) = (orphan.start_ts, orphan.region.0);
        tracing::debug!(%txn, region, "{} an orphan, {}", verb(orphan), place(orphan));
    }
}

fn verb(orphan: &Orphan) -> &'static str {
    match orphan.ending {
        Ending::Committed => "committed",
        Ending::RolledBack => "rolled back",
        _ => "released",
    }
}

fn troubles(report: &Report) -> Vec<(Trouble, String)> {
    let mut troubles = Vec::new();
    if report.is_resolved_ts_off() {
        let line = "the stores keep no resolved timestamps, so orphans wait for the next GC round";
        troubles.push((Trouble::ResolvedTsOff, line.to_owned()));
    }
    for lag in &report.stores {
        if let Some(error) = &lag.error {
            let line = format!("the janitor cannot watch store {}: {error:#}", lag.store);
            troubles.push((Trouble::Store(lag.store), line));
        }
    }
    let mut alike = BTreeMap::new();
    for pin in &report.pins {
        let txn =
            if let Cause::LiveTransaction(txn) = &pin.cause { Some(txn.start_ts) } else { None };
        alike.entry((pin.cause.kind(), txn)).or_insert((pin, 0)).1 += 1;
    }
    for ((kind, txn), (slowest, count)) in alike {
        let trouble = txn.map_or(Trouble::Pins(kind, slowest.region.id), Trouble::LiveTxn);
        troubles.extend(describe(slowest, count, report.now).map(|line| (trouble, line)));
    }
    troubles
}

fn describe(pin: &Pin, regions: u64, now: Timestamp) -> Option<String> {
    let why = match &pin.cause {
        Cause::LiveTransaction(txn) => {
            format!("transaction {} is alive, with its primary at {}", txn.start_ts, txn.primary)
        }
        Cause::NoLock => "no lock is there".to_owned(),
        Cause::ReplicaBehind(store) => format!("the replica on store {store} is behind"),
        Cause::Failed(error) => format!("{error:#}"),
        _ => return None,
    };
    let others = if regions > 1 { format!(" and {} more", regions - 1) } else { String::new() };
    let lag = Age(now.duration_since(pin.resolved_ts));
    Some(format!("the resolved ts trails by {lag} in region {}{others}: {why}", pin.region.id))
}
