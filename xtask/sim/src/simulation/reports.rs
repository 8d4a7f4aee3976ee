//! What the daemons say of their work.

use advancer::Problem;
use gcworker::{Error, Event, Outcome, Report};
use janitor::Orphan;
use mockstore::Rpc;
use reclaim::Setback;

use super::coverage::Milestone;
use super::world::World;

impl World {
    pub fn note_gc(&mut self, event: Event) {
        self.log(|| match &event {
            Event::Round(report) => report.to_string(),
            Event::RoundFailed(error) => format!("GC round failed: {error}"),
            other => format!("GC worker: {other:?}"),
        });
        match event {
            Event::Round(report) => self.note_round(&report),
            Event::RoundFailed(Error::Cluster { source, .. }) => self.check_error(&source),
            // `ObservedResolver` has checked the resolver's errors.
            Event::RoundFailed(Error::Incomplete { .. }) => {
                self.coverage.note(Milestone::RoundIncomplete);
            }
            Event::RoundFailed(other) => self.fail(format!("a GC round failed: {other}")),
            Event::Deposed => self.coverage.note(Milestone::GcWorkerDeposed),
            _ => {}
        }
    }

    pub fn note_tick(&mut self, report: &advancer::Report) {
        self.log(|| format!("advancer: {:?}, {:?}", report.standing, report.task));
        let ended = report.activity.committed + report.activity.rolled_back;
        self.coverage.note_times(Milestone::AdvancerEndedOrphan, ended);
        for problem in &report.problems {
            match problem {
                Problem::Cluster(error) | Problem::Store { error, .. } => self.check_error(error),
                Problem::CheckpointCollected { .. } => self.is_backup_broken = true,
                other => self.fail(format!("the advancer reports that {other}")),
            }
        }
    }

    pub fn note_janitor(&mut self, event: janitor::Event) {
        self.log(|| format!("janitor: {event:?}"));
        match event {
            janitor::Event::Tick(report) => {
                self.coverage
                    .note_times(Milestone::JanitorEndedOrphan, report.cleared.len() as u64);
                let now = self.cluster.now();
                let is_young =
                    |it: &&Orphan| now.duration_since(it.start_ts) < janitor::Config::YOUNG;
                if let Some(orphan) = report.cleared.iter().find(is_young) {
                    self.fail(format!("the janitor ended {}, which is young", orphan.start_ts));
                }
                report
                    .stores
                    .iter()
                    .filter_map(|it| it.error.as_ref())
                    .for_each(|it| self.check_error(it));
            }
            janitor::Event::TickFailed(error) => self.check_error(&error),
            _ => {}
        }
    }

    pub fn note_reclaim(&mut self, event: reclaim::Event) {
        self.log(|| format!("reclaim: {event:?}"));
        match event {
            reclaim::Event::Run(report) => {
                self.coverage.note_times(Milestone::VersionReclaimed, report.reclaimed_versions());
                for setback in report.stores.iter().filter_map(|store| store.setback.as_ref()) {
                    if let Setback::Failed(error) = setback {
                        self.coverage.note(Milestone::ReclaimLeftStore);
                        self.check_error(error);
                    }
                }
                self.require(self.ledger.check_replicas(&self.cluster));
            }
            reclaim::Event::RunFailed(reclaim::Error::Cluster(error)) => self.check_error(&error),
            _ => {}
        }
    }

    fn note_round(&mut self, report: &Report) {
        if report.limited_by.is_some() {
            self.coverage.note(Milestone::RoundLimitedByHold);
        }
        if report.outcome == Outcome::Advanced {
            self.coverage.note(Milestone::RoundAdvanced);
            if report.granted < Some(self.cluster.txn_safe_point()) {
                self.coverage.note(Milestone::RoundsOverlapped);
            }
        }
        if let Some(expected) = &mut self.healthy_scans {
            *expected += self.cluster.region_count() as u64;
            let (expected, sent) = (*expected, self.cluster.count(Rpc::ScanLock));
            self.coverage.note(Milestone::HealthyRoundCounted);
            if sent != expected {
                self.fail(format!("a healthy cluster got {sent} lock scans, not {expected}"));
            }
        }
    }
}
