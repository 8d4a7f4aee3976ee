//! The daemon's GC job, and its log.

use std::sync::Arc;
use std::time::Duration;

use gcutil::ErrorKind::{InvalidInput, Unavailable};
use gcworker::{Config, Error, Event, Outcome, Refusal, Report, Worker};
use tokio::time::{Instant, sleep};

use super::Context;
use crate::Cluster;
use crate::units::{Age, Date};

/// Outlasts the lease of a dead owner. An abandoned backup must not stop GC for good.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn job(context: Context, config: Config) -> gcutil::Result<impl Future<Output = ()>> {
    let (Context { cluster, stop, on_event }, reader_wait) = (context, Age(config.reader_wait));
    let invalid = |error: Error| gcutil::Error::new(InvalidInput, error.to_string());
    let worker = cluster.gc(config).map_err(invalid)?;
    Ok(async move {
        if stop.run_until_cancelled(wait_for_backup_holds(&cluster, &worker)).await.is_none() {
            return;
        }
        tracing::info!("this process stands by to lead GC");
        let report = |event| {
            log_event(&event, reader_wait);
            on_event(super::Event::Gc(&event));
        };
        worker.run(Arc::new(cluster.client().clone()), stop.cancelled(), report).await;
    })
}

/// Returns once a round would break no backup, or once waiting longer will not help.
///
/// After a day without any daemon, a backup's holds have lapsed. GC and the advancer then start
/// together, and if GC were the quicker it would collect what the backup has yet to copy.
async fn wait_for_backup_holds(cluster: &Cluster, worker: &Worker) {
    let (began, mut has_warned) = (Instant::now(), false);
    while began.elapsed() < LONGEST_WAIT {
        match cluster.backups_at_risk(worker).await.as_deref() {
            Ok([]) => return,
            Ok([first, ..]) if !has_warned => {
                let wait = Age(LONGEST_WAIT);
                tracing::warn!("GC waits up to {wait} for an advancer, and then breaks {first}");
                has_warned = true;
            }
            // An outage that hides the backups counts against the same wait.
            _ => {}
        }
        sleep(LOOK_INTERVAL).await;
    }
}

/// Words a refusal, with the way past it where there is one.
pub fn explain_refusal(refusal: &Refusal) -> String {
    let advice = match refusal {
        Refusal::TidbLeftTraces(_) => "if TiDB is gone for good, pass --allow-tidb-traces",
        Refusal::StoreTooOld(_) => "upgrade to 6.5.3 or a later 6.5, or to 7.1 or later",
        _ => "`locktide status` and `locktide locks resolve` are safe to use here",
    };
    format!("refusing to collect: {refusal}; {advice}")
}

fn log_event(event: &Event, reader_wait: Age) {
    match event {
        Event::Elected => tracing::info!(
            "this process leads GC, and starts a round; an advance waits {reader_wait} for readers"
        ),
        Event::Deposed => tracing::warn!("this process no longer leads GC, and stands by"),
        Event::Round(report) => log_round(report),
        Event::RoundFailed(Error::Refused(refusal)) => {
            tracing::warn!("{}", explain_refusal(refusal))
        }
        Event::RoundFailed(error) => {
            let error =
                gcutil::Error::with_source(Unavailable, "the GC round failed", error.clone());
            tracing::error!("{error:#}");
        }
        _ => {}
    }
}

fn log_round(report: &Report) {
    let safe_point = report.gc_safe_point_after;
    let limit = report.limited_by.as_ref().map_or("the retention".to_owned(), ToString::to_string);
    match report.outcome {
        Outcome::Advanced => tracing::info!(
            %safe_point,
            regions = report.tally.regions(),
            locks = report.tally.locks(),
            committed = report.tally.committed(),
            rolled_back = report.tally.rolled_back(),
            "GC advanced to {} in {}, limited by {limit}",
            Date(safe_point),
            Age(report.took),
        ),
        Outcome::Waiting { resumes_at, .. } => tracing::info!(
            %safe_point,
            "GC has nothing to do until {}: the safe point is within the retention",
            Date(resumes_at),
        ),
        _ => tracing::warn!(%safe_point, "GC is blocked by {limit}; see `locktide status`"),
    }
}
