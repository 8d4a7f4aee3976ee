//! The daemon's GC job, and its log.

use std::sync::Arc;

use gcutil::ErrorKind::{InvalidInput, Unavailable};
use gcworker::{Backend, Config, Error, Event, Outcome, Refusal, Report, Worker};

use super::Context;
use super::backups::BackupCheck;
use crate::units::{Age, Date};

pub(super) fn job(context: Context, config: Config) -> gcutil::Result<impl Future<Output = ()>> {
    let Context { cluster, stop, on_event, lag_limit } = context;
    let reader_wait = Age(config.reader_wait);
    let check = BackupCheck::new(cluster.clone(), lag_limit);
    let backend = Backend::new(cluster.client().clone(), cluster.resolver()).checked_by(check);
    let invalid = |error: Error| gcutil::Error::new(InvalidInput, error.to_string());
    let worker = Worker::new(backend, config).map_err(invalid)?;
    Ok(async move {
        tracing::info!("this process stands by to lead GC");
        let report = |event| {
            log_event(&event, reader_wait);
            on_event(super::Event::Gc(&event));
        };
        worker.run(Arc::new(cluster.client().clone()), stop.cancelled(), report).await;
    })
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
    let above = &report.above_safe_point;
    let (committed, rolled_back, released) =
        (above.committed(), above.rolled_back(), above.released());
    if committed + rolled_back + released > 0 {
        tracing::info!(committed, rolled_back, released, "GC settled orphans above the safe point");
    }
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
