//! What this process's advancer did.
//!
//! The `tidb_log_backup_*` metrics have TiDB's names, labels and buckets, so that its dashboards
//! and alerts keep working. That is why their counters lack `_total`.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use locktide_ops::advancer::{Activity, Report, Standing};
use locktide_ops::gcutil::Timestamp;
use prometheus::{
    GaugeVec, HistogramVec, IntCounter, IntCounterVec, IntGauge, Result, exponential_buckets,
};

use super::Catalog;

pub struct AdvancerMetrics {
    tidb: TidbMetrics,
    scans: IntCounterVec,
    transactions: IntCounterVec,
    flushes: IntCounter,
    problems: IntGauge,
}

struct TidbMetrics {
    last_checkpoint: GaugeVec,
    /// The task that has a series in `last_checkpoint`.
    shown_task: Mutex<Option<String>>,
    owner: IntGauge,
    step_seconds: HistogramVec,
    batch_size: HistogramVec,
    region_requests: IntCounterVec,
    region_failures: IntCounterVec,
    events_per_message: HistogramVec,
    slowest_region: IntGauge,
    slowest_store: IntGauge,
}

impl AdvancerMetrics {
    pub(super) fn new(catalog: &Catalog) -> Result<Self> {
        Ok(Self {
            tidb: TidbMetrics::new(catalog)?,
            scans: catalog.counters(
                "locktide_advancer_scans_total",
                "Pinned ranges that the advancer scanned for locks.",
                "outcome",
                &["finished", "failed"],
            )?,
            transactions: catalog.counters(
                "locktide_advancer_transactions_total",
                "Transactions that the advancer settled, once for each range.",
                "outcome",
                &["committed", "rolled_back"],
            )?,
            flushes: catalog.counter(
                "locktide_advancer_flushes_total",
                "Flushes that stores made on request.",
            )?,
            problems: catalog
                .gauge("locktide_advancer_problems", "Problems in the last tick; see the log.")?,
        })
    }

    pub fn count(&self, report: &Report) {
        let activity = &report.activity;
        self.tidb.count(report);
        add(&self.scans, "finished", activity.scans.saturating_sub(activity.failed_scans));
        add(&self.scans, "failed", activity.failed_scans);
        add(&self.transactions, "committed", activity.committed);
        add(&self.transactions, "rolled_back", activity.rolled_back);
        self.flushes.inc_by(activity.flushes);
        self.problems.set(report.problems.len() as i64);
    }
}

impl TidbMetrics {
    fn new(catalog: &Catalog) -> Result<Self> {
        Ok(Self {
            last_checkpoint: catalog.gauges(
                "tidb_log_backup_last_checkpoint",
                "The stored global checkpoint, as a TSO. Only the owner exports it.",
                &["task"],
            )?,
            shown_task: Mutex::default(),
            owner: catalog.gauge(
                "tidb_log_backup_advancer_owner",
                "1 if this process owns the checkpoint.",
            )?,
            step_seconds: catalog.histograms(
                "tidb_log_backup_advancer_tick_duration_sec",
                "The time of each step of the advancer.",
                "step",
                exponential_buckets(0.01, 3.0, 8)?,
            )?,
            batch_size: catalog.histograms(
                "tidb_log_backup_advancer_batch_size",
                "Regions in each poll of a store.",
                "type",
                exponential_buckets(1.0, 2.0, 12)?,
            )?,
            region_requests: catalog.counters(
                "tidb_log_backup_region_request",
                "Regions polled for their checkpoint.",
                "result",
                &["success", "fail"],
            )?,
            region_failures: catalog.counters(
                "tidb_log_backup_region_request_failure",
                "Failures while polling for checkpoints.",
                "reason",
                &["epoch-not-match", "not-leader", "retryable-scan-region"],
            )?,
            events_per_message: catalog.histograms(
                "tidb_log_backup_region_checkpoint_event",
                "Regions in each message of a flush subscription.",
                "store",
                exponential_buckets(8.0, 2.0, 12)?,
            )?,
            slowest_region: catalog.gauge(
                "tidb_log_backup_current_last_region_id",
                "The region with the lowest checkpoint, or 0.",
            )?,
            slowest_store: catalog.gauge(
                "tidb_log_backup_current_last_region_leader_store_id",
                "The store that leads that region, or 0.",
            )?,
        })
    }

    fn count(&self, report: &Report) {
        let is_owner = report.standing == Standing::Owner;
        self.owner.set(is_owner.into());
        // TiDB's alerts take the greatest lag of any process, so a former owner must fall silent.
        let owned = report.task.as_ref().filter(|_| is_owner);
        self.show_checkpoint(owned.and_then(|task| Some((task.name.as_str(), task.checkpoint?))));

        let slowest = report.task.as_ref().and_then(|task| task.slowest.as_ref());
        self.slowest_region.set(slowest.and_then(|s| s.region).map_or(0, |id| id.0 as i64));
        self.slowest_store.set(slowest.and_then(|s| s.store).map_or(0, |id| id.0 as i64));

        if report.standing != Standing::Standby {
            self.time_steps("tick", &[report.took]);
        }
        self.count_activity(&report.activity);
    }

    fn show_checkpoint(&self, checkpoint: Option<(&str, Timestamp)>) {
        let mut shown = self.shown_task.lock().unwrap_or_else(PoisonError::into_inner);
        let task = checkpoint.map(|(task, _)| task);
        if shown.as_deref() != task {
            self.last_checkpoint.reset();
            *shown = task.map(str::to_owned);
        }
        if let Some((task, checkpoint)) = checkpoint {
            self.last_checkpoint.with_label_values(&[task]).set(checkpoint.get() as f64);
        }
    }

    fn count_activity(&self, activity: &Activity) {
        self.time_steps("try-advance", &activity.poll_passes);
        self.time_steps("get-regions-in-range", &activity.region_listings);
        let batch_size = self.batch_size.with_label_values(&["checkpoint"]);
        activity.poll_batches.iter().for_each(|&regions| batch_size.observe(regions as f64));
        for &(store, regions) in &activity.flush_messages {
            self.events_per_message.with_label_values(&[store.to_string()]).observe(regions as f64);
        }
        add(&self.region_requests, "success", activity.polled);
        add(&self.region_requests, "fail", activity.not_leader + activity.epoch_not_match);
        add(&self.region_failures, "not-leader", activity.not_leader);
        add(&self.region_failures, "epoch-not-match", activity.epoch_not_match);
        add(&self.region_failures, "retryable-scan-region", activity.failed_listings);
    }

    fn time_steps(&self, step: &str, times: &[Duration]) {
        let seconds = self.step_seconds.with_label_values(&[step]);
        times.iter().for_each(|time| seconds.observe(time.as_secs_f64()));
    }
}

fn add(counters: &IntCounterVec, label: &str, amount: u64) {
    counters.with_label_values(&[label]).inc_by(amount);
}
