//! Prometheus metrics. The libraries return reports, and this module counts them.
//!
//! There are two kinds. `gc` and `advancer` count what this process did. `cluster` reads what the
//! cluster has stored, so alerts can rest on it whichever process leads, and when none does.

mod advancer;
mod cluster;
mod gc;
mod janitor;
mod reclaim;

use locktide_ops::Event;
use prometheus::core::Collector;
use prometheus::{
    GaugeVec, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry,
    Result, TextEncoder,
};

use self::advancer::AdvancerMetrics;
use self::cluster::ClusterMetrics;
use self::gc::GcMetrics;
use self::janitor::JanitorMetrics;
use self::reclaim::ReclaimMetrics;

/// The labels of a gauge that has none, and that is left out until it is set.
const UNLABELLED: &[&str] = &[];

/// Everything that `/metrics` serves.
pub struct Metrics {
    gc: GcMetrics,
    janitor: JanitorMetrics,
    advancer: AdvancerMetrics,
    reclaim: ReclaimMetrics,
    pub cluster: ClusterMetrics,
    catalog: Catalog,
}

/// Creates metrics and registers them in one step.
#[derive(Default)]
struct Catalog(Registry);

impl Metrics {
    /// Registers every metric. `gc` holds the settings of GC, if it is on.
    pub fn new(gc: Option<&locktide_ops::GcConfig>) -> Result<Self> {
        let catalog = Catalog::default();
        let build = catalog.gauges("locktide_build_info", "Always 1.", &["version"])?;
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
        Ok(Self {
            gc: GcMetrics::new(&catalog, gc)?,
            janitor: JanitorMetrics::new(&catalog)?,
            advancer: AdvancerMetrics::new(&catalog)?,
            reclaim: ReclaimMetrics::new(&catalog)?,
            cluster: ClusterMetrics::default(),
            catalog,
        })
    }

    pub fn count(&self, event: Event<'_>) {
        match event {
            Event::Gc(event) => self.gc.count(event),
            Event::Janitor(event) => self.janitor.count(event),
            Event::Advancer(report) => self.advancer.count(report),
            Event::Reclaim(event) => self.reclaim.count(event),
            _ => {}
        }
    }

    /// Returns all metrics in Prometheus's text format.
    pub async fn render(&self) -> Result<String> {
        let stored = Catalog::default();
        self.cluster.read().await.export(&stored)?;
        let families = [self.catalog.0.gather(), stored.0.gather()].concat();
        TextEncoder::new()
            .encode_to_string(&families)
            .map(|text| crate::output::printable_metrics(&text))
    }
}

impl Catalog {
    fn gauge(&self, name: &str, help: &str) -> Result<IntGauge> {
        self.add(IntGauge::new(name, help)?)
    }

    fn gauges(&self, name: &str, help: &str, labels: &[&str]) -> Result<GaugeVec> {
        self.add(GaugeVec::new(Opts::new(name, help), labels)?)
    }

    /// Adds a gauge whose value does not change.
    fn constant(&self, name: &str, help: &str, value: f64) -> Result<()> {
        self.gauges(name, help, UNLABELLED)?.with_label_values(UNLABELLED).set(value);
        Ok(())
    }

    fn counter(&self, name: &str, help: &str) -> Result<IntCounter> {
        self.add(IntCounter::new(name, help)?)
    }

    /// Adds a counter for each of a label's `values`. They start at 0 rather than absent, or
    /// `increase` would miss the first event.
    fn counters(
        &self,
        name: &str,
        help: &str,
        label: &str,
        values: &[&str],
    ) -> Result<IntCounterVec> {
        let counters = self.add(IntCounterVec::new(Opts::new(name, help), &[label])?)?;
        values.iter().for_each(|value| counters.with_label_values(&[value]).reset());
        Ok(counters)
    }

    fn histograms(
        &self,
        name: &str,
        help: &str,
        label: &str,
        buckets: Vec<f64>,
    ) -> Result<HistogramVec> {
        self.add(HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets), &[label])?)
    }

    fn add<M: Collector + Clone + 'static>(&self, metric: M) -> Result<M> {
        self.0.register(Box::new(metric.clone()))?;
        Ok(metric)
    }
}
