//! The daemon's two jobs, with their reports wired to the log and the metrics.

use std::sync::Arc;

use advancer::{Advancer, Standing};
use gcworker::{Error, Event, Outcome, Report};
use lockresolver::Resolver;
use locktide_client::Client;
use tokio::sync::watch;

use super::head_start;
use crate::commands::gc;
use crate::metrics::Metrics;
use crate::output::{Age, Date};

/// Tells the jobs to resign and return.
#[derive(Default)]
pub struct Stop(watch::Sender<bool>);

/// Whether GC runs beside the advancer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Company {
    Alone,
    WithGc,
}

impl Stop {
    pub fn announce(&self) {
        self.0.send_replace(true);
    }

    fn announced(&self) -> impl Future<Output = ()> + use<> {
        let mut stop = self.0.subscribe();
        // The sender goes only when the daemon does, which is a reason to stop too.
        async move { drop(stop.wait_for(|&stop| stop).await) }
    }
}

/// Returns the job that runs GC rounds while this process leads.
pub fn collect(
    client: &Client,
    config: gcworker::Config,
    metrics: &Arc<Metrics>,
    stop: &Stop,
) -> anyhow::Result<impl Future<Output = ()> + use<>> {
    let worker = gc::worker(client, &config)?;
    let (client, metrics, mut stop) = (client.clone(), metrics.clone(), Box::pin(stop.announced()));
    Ok(async move {
        tokio::select! {
            biased;
            () = &mut stop => return,
            () = head_start::give(&client, &worker) => {}
        }
        tracing::info!("this process stands by to lead GC");
        let on_event = |event| {
            metrics.gc.count(&event);
            log_event(event, Age(config.reader_wait));
        };
        worker.run(Arc::new(client), stop, on_event).await;
    })
}

/// Returns the job that advances the log-backup checkpoint while this process owns it.
pub fn advance(
    client: &Client,
    config: advancer::Config,
    company: Company,
    metrics: &Arc<Metrics>,
    stop: &Stop,
) -> anyhow::Result<impl Future<Output = ()> + use<>> {
    let backend = advancer::Backend::new(client.clone(), Resolver::new(client.clone()));
    let mut advancer = Advancer::new(backend, config)?;
    let (metrics, stop) = (metrics.clone(), stop.announced());
    let mut was_idle = false;
    Ok(async move {
        let on_report = |report: &advancer::Report| {
            metrics.advancer.count(report);
            if report.standing == Standing::Standby || !report.problems.is_empty() {
                return;
            }
            let is_idle = company == Company::Alone && report.task.is_none();
            if is_idle && !was_idle {
                tracing::warn!(
                    "nothing to do until a backup task starts; for GC, pass --retention"
                );
            }
            was_idle = is_idle;
        };
        advancer.run(stop, on_report).await;
    })
}

fn log_event(event: Event, reader_wait: Age) {
    match event {
        Event::Elected => tracing::info!(
            "this process leads GC, and starts a round; an advance waits {reader_wait} for readers"
        ),
        Event::Deposed => tracing::warn!("this process no longer leads GC, and stands by"),
        Event::Round(report) => log_round(&report),
        Event::RoundFailed(Error::Refused(refusal)) => tracing::warn!("{}", gc::explain(&refusal)),
        Event::RoundFailed(error) => {
            tracing::error!("the GC round failed: {:#}", anyhow::Error::from(error));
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
