//! One round: claim, publish, sweep, wait, advance. The order is the safety.

use std::error::Error as _;
use std::sync::Arc;

use gcutil::{
    ErrorKind, KeyRange, Policy, RoundOutcome, RoundRecord, RunnerKind, Sweeper, Swept,
    TxnSafePoint, moved_by_rival,
};
use tokio::time::{Instant, sleep};

use crate::lookahead::Lookahead;
use crate::plan::find_refusal;
use crate::{Clearance, Error, Outcome, Phase, Plan, Report, Step, Worker};

pub(crate) async fn run(worker: &Worker, runner_kind: RunnerKind) -> Result<Report, Error> {
    worker.enter(Phase::Claiming);
    let (started, plan) = cleared_plan(worker).await?;
    let mut round = Round { worker, runner_kind, started, report: Report::begin(&plan) };
    round.look_for_other_runner().await;
    let ending = round.collect(&plan).await;
    round.finish(ending).await
}

/// Returns a plan that is not refused and has passed the check, and when it was drawn.
async fn cleared_plan(worker: &Worker) -> Result<(Instant, Plan), Error> {
    loop {
        let started = Instant::now();
        let plan = worker.plan().await?;
        if let Some(refusal) = plan.refusal {
            return Err(Error::Refused(refusal));
        }
        let Some(check) = &worker.backend.check else { return Ok((started, plan)) };
        match check.check(&plan).await.map_err(Step::Check.failed())? {
            Clearance::Go => return Ok((started, plan)),
            Clearance::AskAgainIn(wait) => sleep(wait).await,
        }
    }
}

struct Round<'a> {
    worker: &'a Worker,
    runner_kind: RunnerKind,
    started: Instant,
    report: Report,
}

impl Round<'_> {
    async fn collect(&mut self, plan: &Plan) -> Result<Outcome, Error> {
        // Only the retention is taken from the plan. What the holds allow is for PD to say.
        if let Outcome::Waiting { .. } = plan.outcome {
            return Ok(self.stand_still(plan, plan.outcome).await);
        }
        let safe_point = self.claim().await?;
        let published = Instant::now();
        if safe_point.timestamp() <= self.report.gc_safe_point_before {
            return Ok(self.stand_still(plan, Outcome::Blocked).await);
        }
        *self.worker.open_round.lock() = Some((self.started, self.record()));
        self.log(&self.record()).await;

        let resolver = Arc::new(Lookahead::new(self.worker.backend.resolver.clone(), plan.now));
        let swept = self.sweep(resolver.clone(), safe_point).await?;
        self.report.above_safe_point = resolver.settle_noted(self.worker).await;

        let left = self.worker.config.reader_wait.saturating_sub(published.elapsed());
        self.worker.enter(Phase::WaitingForReaders { left });
        sleep(left).await;

        self.advance(swept).await?;
        Ok(Outcome::Advanced)
    }

    /// The safe point may stand for days, in which nothing else finds the locks that pin nothing.
    async fn stand_still(&mut self, plan: &Plan, outcome: Outcome) -> Outcome {
        if self.runner_kind == RunnerKind::Daemon {
            self.worker.enter(Phase::Sweeping);
            let lookahead = Lookahead::new(self.worker.backend.resolver.clone(), plan.now);
            self.report.above_safe_point = lookahead.settle_all(self.worker).await;
        }
        outcome
    }

    async fn claim(&mut self) -> Result<TxnSafePoint, Error> {
        let report = &mut self.report;
        let grant = self.worker.backend.safe_points.advance_txn_safe_point(report.target).await;
        let grant = grant.map_err(Step::Claim.failed())?;
        // An interrupted round may have claimed more, under a retention that no longer applies.
        let safe_point = grant.safe_point.at_most(report.target);
        report.granted = Some(safe_point.timestamp());
        report.limited_by = grant.blocker;
        report.txn_safe_point_after = report.txn_safe_point_before.max(safe_point.timestamp());
        Ok(safe_point)
    }

    async fn sweep(
        &mut self,
        resolver: Arc<Lookahead>,
        safe_point: TxnSafePoint,
    ) -> Result<Swept, Error> {
        let Worker { backend, config, .. } = self.worker;
        self.worker.enter(Phase::Sweeping);
        let started = Instant::now();
        let sweep = Sweeper::new(resolver, backend.locator.clone(), config.sweep.clone())
            .sweep(KeyRange::all(), Policy::Force(safe_point))
            .await;
        let swept = sweep.swept();
        self.report.sweep_took = started.elapsed();
        self.report.tally = sweep.tally;
        self.report.failures = sweep.failures;
        swept.ok_or_else(|| {
            let report = Box::new(Report { took: self.started.elapsed(), ..self.report.clone() });
            let source = report.failures.first().expect("an incomplete sweep says why").to_error();
            Error::Incomplete { report, source }
        })
    }

    async fn advance(&mut self, swept: Swept) -> Result<(), Error> {
        let Worker { backend, config, .. } = self.worker;
        self.worker.enter(Phase::Advancing);
        // Minutes have passed since the first look, and this step cannot be undone.
        if let Some(refusal) = find_refusal(backend, config).await? {
            return Err(Error::Refused(refusal));
        }
        let stored = backend.safe_points.advance_gc_safe_point(swept).await;
        let (stored, asked) = (stored.map_err(Step::Advance.failed())?, swept.safe_point());
        if stored < asked {
            let message = format!("PD was given {asked}, and answered that it has {stored}");
            return Err(Step::Advance.failed()(gcutil::Error::new(ErrorKind::Protocol, message)));
        }
        self.report.gc_safe_point_after = stored;
        if stored != asked {
            self.look_for_other_runner().await;
        }
        Ok(())
    }

    async fn finish(mut self, ending: Result<Outcome, Error>) -> Result<Report, Error> {
        self.report.took = self.started.elapsed();
        self.report.outcome = *ending.as_ref().unwrap_or(&Outcome::Incomplete);
        let mut record = self.record();
        record.took = Some(self.report.took);
        if let Err(error) = &ending {
            record.outcome = RoundOutcome::Failed;
            record.error = Some(with_causes(error));
        }
        self.log(&record).await;
        *self.worker.open_round.lock() = None;
        ending.map(|_| self.report)
    }

    async fn look_for_other_runner(&mut self) {
        let safe_point = self.report.gc_safe_point_after;
        match self.worker.backend.round_log.recent().await {
            Ok(rounds) if moved_by_rival(&rounds, safe_point) => {
                self.report.rival_detected = true;
                tracing::warn!(
                    %safe_point,
                    "another program moves the GC safe point; it may ignore this retention and the holds"
                );
            }
            Ok(_) => {}
            Err(error) => tracing::warn!("cannot read the last GC rounds: {error:#}"),
        }
    }

    fn record(&self) -> RoundRecord {
        let mut record = self.report.to_record(&self.worker.config);
        record.runner_kind = self.runner_kind;
        record
    }

    /// The log only serves diagnosis, so a round goes on without it.
    async fn log(&self, record: &RoundRecord) {
        if let Err(error) = self.worker.backend.round_log.record(record).await {
            tracing::warn!("cannot record the GC round: {error:#}");
        }
    }
}

fn with_causes(error: &Error) -> String {
    std::iter::successors(error.source(), |&cause| cause.source())
        .fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
