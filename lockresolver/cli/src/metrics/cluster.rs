//! What the cluster has stored, read when a scrape or a readiness probe asks.
//!
//! Ages are measured on PD's clock. What cannot be read is left out, never repeated from an
//! earlier reading.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use locktide_ops::{BackupState, Cluster, Error, ErrorKind, Overview, Timestamp};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::Catalog;

/// Well inside Prometheus's 10 s scrape timeout, so that an outage still yields the other metrics.
const READ_DEADLINE: Duration = Duration::from_secs(3);

/// The endpoints need no credentials, so callers share a reading instead of each loading PD.
const REUSE_FOR: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct ClusterMetrics {
    cluster: OnceLock<Cluster>,
    last: Mutex<Option<Arc<Reading>>>,
}

/// One attempt to read the cluster.
pub struct Reading {
    pub state: locktide_ops::Result<Overview>,
    finished: Instant,
}

impl ClusterMetrics {
    /// Supplies the cluster, once the daemon has connected.
    pub fn read_through(&self, cluster: Cluster) {
        self.cluster.get_or_init(|| cluster);
    }

    pub async fn read(&self) -> Arc<Reading> {
        let unavailable = |message| Err(Error::new(ErrorKind::Unavailable, message));
        let Some(cluster) = self.cluster.get() else {
            return Reading::new(unavailable("not connected to PD yet; the log says why"));
        };
        let mut last = self.last.lock().await;
        if let Some(reading) = last.as_ref().filter(|last| last.finished.elapsed() < REUSE_FOR) {
            return reading.clone();
        }
        let state = timeout(READ_DEADLINE, cluster.overview()).await;
        let state = state.unwrap_or_else(|_| unavailable("PD does not answer"));
        last.insert(Reading::new(state)).clone()
    }
}

impl Reading {
    fn new(state: locktide_ops::Result<Overview>) -> Arc<Self> {
        Arc::new(Self { state, finished: Instant::now() })
    }

    pub(super) fn export(&self, catalog: &Catalog) -> prometheus::Result<()> {
        let readable = f64::from(self.state.is_ok());
        catalog.constant("locktide_cluster_readable", "1 if PD and etcd answer.", readable)?;
        let Ok(Overview { now, gc, backups, .. }) = &self.state else { return Ok(()) };
        let age = |at: Timestamp| now.duration_since(at).as_secs_f64();
        catalog.constant(
            "locktide_gc_safe_point_age_seconds",
            "Age of the GC safe point. It counts from 1970 if GC has never run.",
            age(gc.gc_safe_point),
        )?;
        catalog.constant(
            "locktide_txn_safe_point_age_seconds",
            "Age of the safe point that is published to readers.",
            age(gc.txn_safe_point),
        )?;
        let oldest_hold = catalog.gauges(
            "locktide_oldest_hold_age_seconds",
            "Age of the timestamp that the oldest hold protects.",
            &["hold"],
        )?;
        if let Some(hold) = gc.holds.first() {
            oldest_hold.with_label_values(&[&hold.id]).set(age(hold.at));
        }

        let lags = catalog.gauges(
            "locktide_backup_lag_seconds",
            "Age of the stored log-backup checkpoint.",
            &["task"],
        )?;
        let states = catalog.gauges(
            "locktide_backup_state",
            "1 for the state that the backup task is in.",
            &["task", "state"],
        )?;
        let protections = catalog.gauges(
            "locktide_backup_protection_seconds",
            "Time until the backup's last hold on its checkpoint lapses, unless it is renewed.",
            &["task"],
        )?;
        let copies = catalog.gauges(
            "tidb_log_backup_external_storage_checkpoint",
            "The global checkpoint that the stores have copied to the backup's storage, as a TSO.",
            &["task"],
        )?;
        for backup in backups {
            let task = backup.task.as_str();
            let state = match backup.state {
                BackupState::Running => "running",
                BackupState::Paused => "paused",
                BackupState::Failed => "failed",
                BackupState::Broken => "broken",
                _ => "invalid",
            };
            states.with_label_values(&[task, state]).set(1.0);
            if let Some(checkpoint) = backup.checkpoint {
                lags.with_label_values(&[task]).set(age(checkpoint));
            }
            if let Some(left) = backup.protected_for {
                protections.with_label_values(&[task]).set(left.as_secs_f64());
            }
            if let Some(copied) = backup.storage_checkpoint {
                copies.with_label_values(&[task]).set(copied.get() as f64);
            }
        }
        Ok(())
    }
}
