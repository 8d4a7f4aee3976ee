//! What this process's reclaim runs found, and gave back.

use std::collections::BTreeMap;

use locktide_ops::gcutil::StoreId;
use locktide_ops::reclaim::{Counts, Event, Report};
use parking_lot::Mutex;
use prometheus::{GaugeVec, IntCounter, IntCounterVec, IntGauge, Result};

use super::Catalog;

pub struct ReclaimMetrics {
    leader: IntGauge,
    runs: IntCounterVec,
    bytes: IntCounter,
    versions: IntCounter,
    /// The versions, the garbage, the collectable garbage and its bytes.
    found: [GaugeVec; 4],
    setbacks: GaugeVec,
    last_turns: Mutex<BTreeMap<StoreId, Turn>>,
}

/// What a store's turn in a run came to.
#[derive(Clone, Copy)]
struct Turn {
    counts: Option<Counts>,
    setback: Option<&'static str>,
}

impl ReclaimMetrics {
    pub(super) fn new(catalog: &Catalog) -> Result<Self> {
        let of_store = |name, help| catalog.gauges(name, help, &["store"]);
        Ok(Self {
            leader: catalog.gauge("locktide_reclaim_leader", "1 if this process leads reclaim.")?,
            runs: catalog.counters(
                "locktide_reclaim_runs_total",
                "Reclaim runs, by whether every store could take part.",
                "outcome",
                &["complete", "partial", "failed"],
            )?,
            bytes: catalog
                .counter("locktide_reclaimed_bytes_total", "Bytes that the stores gave back.")?,
            versions: catalog.counter(
                "locktide_reclaimed_versions_total",
                "Versions that the stores dropped.",
            )?,
            found: [
                of_store("locktide_store_versions", "A store's versions, as last estimated.")?,
                of_store("locktide_garbage_versions", "Those that are garbage.")?,
                of_store("locktide_collectable_versions", "The garbage that GC has given up.")?,
                of_store("locktide_collectable_bytes", "Its size before compression.")?,
            ],
            setbacks: catalog.gauges(
                "locktide_reclaim_store_left",
                "1 for each store that the last run had to leave.",
                &["store", "reason"],
            )?,
            last_turns: Mutex::default(),
        })
    }

    pub fn count(&self, event: &Event) {
        match event {
            Event::Elected => self.leader.set(1),
            Event::Deposed => {
                self.leader.set(0);
                self.forget_stores();
                self.last_turns.lock().clear();
            }
            Event::Run(report) => self.count_run(report),
            Event::RunFailed(_) => self.runs.with_label_values(&["failed"]).inc(),
            _ => {}
        }
    }

    fn count_run(&self, report: &Report) {
        let is_whole = report.stores.iter().all(|store| store.setback.is_none());
        self.runs.with_label_values(&[if is_whole { "complete" } else { "partial" }]).inc();
        self.bytes.inc_by(report.reclaimed_bytes());
        self.versions.inc_by(report.reclaimed_versions());
        // A store whose turn never came keeps its figures, or an alert on them would start over.
        let mut turns = self.last_turns.lock();
        turns.retain(|id, _| report.stores.iter().any(|it| it.store == *id));
        for store in report.stores.iter().filter(|it| it.before.is_some() || it.setback.is_some()) {
            let counts = store.latest().map(|measure| measure.counts);
            let setback = store.setback.as_ref().map(|it| it.kind());
            turns.insert(store.store, Turn { counts, setback });
        }
        self.forget_stores();
        for (store, turn) in turns.iter() {
            let id = &store.to_string();
            if let Some(setback) = turn.setback {
                self.setbacks.with_label_values(&[id, setback]).set(1.0);
            }
            let Some(it) = turn.counts else { continue };
            let values =
                [it.versions, it.garbage_versions, it.collectable_versions, it.collectable_bytes];
            for (gauge, value) in self.found.iter().zip(values) {
                gauge.with_label_values(&[id]).set(value as f64);
            }
        }
    }

    fn forget_stores(&self) {
        self.found.iter().chain([&self.setbacks]).for_each(GaugeVec::reset);
    }
}
