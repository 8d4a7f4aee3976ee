//! What this process's janitor sees, and has cleared. Its gauges are absent unless it leads.

use locktide_ops::gcutil::Ending;
use locktide_ops::janitor::{Event, Report};
use prometheus::{GaugeVec, IntCounter, IntCounterVec, IntGauge, Result};

use super::{Catalog, UNLABELLED};

/// Each region that is named makes a series of its own.
const REGIONS_NAMED: usize = 5;

pub struct JanitorMetrics {
    leader: IntGauge,
    scans: IntCounter,
    orphans: IntCounterVec,
    oldest_lock: GaugeVec,
    store_lag: GaugeVec,
    pinned: GaugeVec,
    region_lag: GaugeVec,
}

impl JanitorMetrics {
    pub(super) fn new(catalog: &Catalog) -> Result<Self> {
        Ok(Self {
            leader: catalog
                .gauge("locktide_janitor_leader", "1 if this process leads the janitor.")?,
            scans: catalog
                .counter("locktide_janitor_scans_total", "Regions that the janitor scanned.")?,
            orphans: catalog.counters(
                "locktide_janitor_transactions_total",
                "Transactions that the janitor settled.",
                "outcome",
                &["committed", "rolled_back", "released"],
            )?,
            oldest_lock: catalog.gauges(
                "locktide_oldest_lock_age_seconds",
                "Age of the oldest lock left in a pinned region, or 0.",
                UNLABELLED,
            )?,
            store_lag: catalog.gauges(
                "locktide_resolved_ts_lag_seconds",
                "How far a store's lowest resolved timestamp trails PD's clock.",
                &["store"],
            )?,
            pinned: catalog.gauges(
                "locktide_pinned_regions",
                "Regions whose resolved timestamp is known to be pinned.",
                UNLABELLED,
            )?,
            region_lag: catalog.gauges(
                "locktide_pinned_region_lag_seconds",
                "How far each of the five slowest of them trails, with its oldest transaction.",
                &["region", "cause", "txn"],
            )?,
        })
    }

    pub fn count(&self, event: &Event) {
        match event {
            Event::Elected => self.leader.set(1),
            Event::Deposed => {
                self.leader.set(0);
                self.forget();
            }
            Event::Tick(report) => self.count_tick(report),
            Event::TickFailed(_) => self.forget(),
            _ => {}
        }
    }

    fn count_tick(&self, report: &Report) {
        self.scans.inc_by(report.scans);
        for orphan in &report.cleared {
            let outcome = match orphan.ending {
                Ending::Committed => "committed",
                Ending::RolledBack => "rolled_back",
                _ => "released",
            };
            self.orphans.with_label_values(&[outcome]).inc();
        }
        let age = |then| report.now.duration_since(then).as_secs_f64();
        self.oldest_lock.with_label_values(UNLABELLED).set(report.oldest_lock().map_or(0.0, age));
        self.pinned.with_label_values(UNLABELLED).set(report.pins.len() as f64);
        self.store_lag.reset();
        for lag in &report.stores {
            if let Some(resolved_ts) = lag.resolved_ts {
                self.store_lag.with_label_values(&[lag.store.to_string()]).set(age(resolved_ts));
            }
        }
        self.region_lag.reset();
        for pin in report.pins.iter().take(REGIONS_NAMED) {
            let txn = pin.oldest_lock.map(|start_ts| start_ts.to_string()).unwrap_or_default();
            let labels = [pin.region.id.to_string(), pin.cause.kind().to_owned(), txn];
            self.region_lag.with_label_values(&labels).set(age(pin.resolved_ts));
        }
    }

    fn forget(&self) {
        let gauges = [&self.oldest_lock, &self.store_lag, &self.pinned, &self.region_lag];
        gauges.into_iter().for_each(GaugeVec::reset);
    }
}
