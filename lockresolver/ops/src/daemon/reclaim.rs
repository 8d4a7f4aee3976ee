//! The daemon's reclaim job, and its log.

use std::sync::Arc;

use gcutil::ErrorKind::InvalidInput;
use reclaim::{Config, Ending, Event, Report};

use super::Context;
use crate::units::{Age, Count, Size};

pub(super) fn job(context: Context, config: Config) -> gcutil::Result<impl Future<Output = ()>> {
    let Context { cluster, stop, on_event, .. } = context;
    let invalid = |error: reclaim::Error| gcutil::Error::new(InvalidInput, error.to_string());
    let reclaimer = cluster.reclaimer(config).map_err(invalid)?;
    Ok(async move {
        let report = |event| {
            log_event(&event);
            on_event(super::Event::Reclaim(&event));
        };
        reclaimer.run(Arc::new(cluster.client().clone()), stop.cancelled(), report).await;
    })
}

fn log_event(event: &Event) {
    match event {
        Event::Elected => tracing::info!("this process leads reclaim"),
        Event::Deposed => tracing::warn!("this process no longer leads reclaim, and stands by"),
        Event::Run(report) => log_run(report),
        Event::RunFailed(reclaim::Error::Cluster(error)) => {
            tracing::warn!("reclaim failed: {error:#}")
        }
        Event::RunFailed(error) => tracing::warn!("reclaim failed: {error}"),
        _ => {}
    }
}

/// A run that finds nothing to do is the usual one, and says nothing.
fn log_run(report: &Report) {
    for store in &report.stores {
        if let Some(setback) = &store.setback {
            tracing::warn!("reclaim leaves store {}: {setback}", store.store);
        }
    }
    let compacted: usize = report.stores.iter().map(|store| store.compacted).sum();
    if compacted > 0 {
        tracing::info!(
            "reclaim freed {} and {} on all replicas, compacting {} in {}{}",
            Size(report.reclaimed_bytes()),
            Count(report.reclaimed_versions(), "version"),
            Count(compacted as u64, "range"),
            Age(report.took),
            if report.ending == Ending::OutOfTime { "; the rest must wait" } else { "" },
        );
    }
}
