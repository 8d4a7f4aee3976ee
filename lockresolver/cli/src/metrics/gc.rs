//! What this process's GC rounds did.

use locktide_ops::gcworker::{Config, Error, Event, Report};
use prometheus::{GaugeVec, IntCounter, IntCounterVec, IntGauge, Result};

use super::{Catalog, UNLABELLED};
use crate::output::outcome_name;

pub struct GcMetrics {
    leader: IntGauge,
    rounds: IntCounterVec,
    sweep_seconds: GaugeVec,
    regions: IntCounter,
    locks: IntCounter,
    transactions: IntCounterVec,
    other_runners: IntCounter,
}

impl GcMetrics {
    pub(super) fn new(catalog: &Catalog, config: Option<&Config>) -> Result<Self> {
        if let Some(Config { retention, interval, .. }) = config {
            let (retention, interval) = (retention.as_secs_f64(), interval.as_secs_f64());
            catalog.constant(
                "locktide_gc_retention_seconds",
                "History that GC keeps.",
                retention,
            )?;
            catalog.constant(
                "locktide_gc_interval_seconds",
                "Time between GC rounds.",
                interval,
            )?;
        }
        Ok(Self {
            leader: catalog.gauge("locktide_gc_leader", "1 if this process leads GC.")?,
            rounds: catalog.counters(
                "locktide_gc_rounds_total",
                "GC rounds, by how they ended.",
                "outcome",
                &["advanced", "blocked", "waiting", "refused", "failed"],
            )?,
            sweep_seconds: catalog.gauges(
                "locktide_gc_last_sweep_seconds",
                "How long this process's last sweep took.",
                UNLABELLED,
            )?,
            regions: catalog.counter("locktide_gc_regions_total", "Regions that GC scanned.")?,
            locks: catalog.counter("locktide_gc_locks_total", "Locks that GC met.")?,
            transactions: catalog.counters(
                "locktide_gc_transactions_total",
                "Transactions that GC settled.",
                "outcome",
                &["committed", "rolled_back", "released"],
            )?,
            other_runners: catalog.counter(
                "locktide_gc_rival_detections_total",
                "Rounds that found the GC safe point moved by another program.",
            )?,
        })
    }

    pub fn count(&self, event: &Event) {
        let count_round = |outcome: &str| self.rounds.with_label_values(&[outcome]).inc();
        match event {
            Event::Elected => self.leader.set(1),
            Event::Deposed => self.leader.set(0),
            Event::Round(report) | Event::RoundFailed(Error::Incomplete { report, .. }) => {
                self.count_work(report);
                count_round(outcome_name(report.outcome));
            }
            Event::RoundFailed(Error::Refused(_)) => count_round("refused"),
            Event::RoundFailed(_) => count_round("failed"),
            _ => {}
        }
    }

    fn count_work(&self, report: &Report) {
        let tally = &report.tally;
        if tally.regions() > 0 {
            self.sweep_seconds.with_label_values(UNLABELLED).set(report.sweep_took.as_secs_f64());
        }
        self.regions.inc_by(tally.regions());
        self.locks.inc_by(tally.locks());
        for tally in [tally, &report.above_safe_point] {
            self.transactions.with_label_values(&["committed"]).inc_by(tally.committed());
            self.transactions.with_label_values(&["rolled_back"]).inc_by(tally.rolled_back());
            self.transactions.with_label_values(&["released"]).inc_by(tally.released());
        }
        self.other_runners.inc_by(report.rival_detected.into());
    }
}
