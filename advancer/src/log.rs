//! Logging what has changed since the last report, so that a lasting state takes one line.
//!
//! The words for one outage vary from tick to tick: reset, then refused, then timed out. So lines
//! are told apart by what they are about.

use std::mem::{Discriminant, discriminant};

use gcutil::{ErrorKind, StoreId, Timestamp};

use crate::{Cause, Problem, Report, Slowest, Standing, TaskReport};

#[derive(Default)]
pub(crate) struct Log {
    topics: Vec<Topic>,
    /// Most clusters have no backup, and their logs should not speak of one.
    has_seen_a_task: bool,
}

#[derive(PartialEq)]
enum Topic {
    State(String),
    Stall(Discriminant<Cause>, Option<StoreId>, Option<Timestamp>),
    Store(StoreId, ErrorKind),
    /// The kind of problem, and the task or the step that has it.
    Problem(Discriminant<Problem>, String),
}

#[derive(Debug, PartialEq)]
enum Line {
    Info(String),
    Warning(String),
    Error(String),
}

impl Log {
    pub(crate) fn note(&mut self, report: &Report) {
        for line in self.news(report) {
            match line {
                Line::Info(text) => tracing::info!("{text}"),
                Line::Warning(text) => tracing::warn!("{text}"),
                Line::Error(text) => tracing::error!("{text}"),
            }
        }
    }

    fn news(&mut self, report: &Report) -> Vec<Line> {
        self.has_seen_a_task |= report.task.is_some();
        let states = states(report).filter(|_| self.has_seen_a_task);
        let states = states.map(|text| (Topic::State(text.clone()), Line::Info(text)));
        let failure = report.task.as_ref().and_then(failure);
        let stall = report.task.as_ref().and_then(|task| stall(task.slowest.as_ref()?));
        let problems = report.problems.iter().map(|it| (topic(it), Line::Warning(it.to_string())));
        let known = std::mem::take(&mut self.topics);
        let mut news = Vec::new();
        for (topic, line) in states.chain(failure).chain(stall).chain(problems) {
            news.extend((!known.contains(&topic)).then_some(line));
            self.topics.push(topic);
        }
        news
    }
}

fn states(report: &Report) -> impl Iterator<Item = String> {
    let part = match report.standing {
        Standing::Owner => "this process owns the log-backup checkpoint",
        Standing::Standby => "this process is on standby for the log-backup checkpoint",
        Standing::Observer => {
            "this process only clears the locks that pin the log-backup checkpoint"
        }
    };
    let task = match &report.task {
        Some(task) if task.failure.is_some() => None,
        Some(task) if task.is_paused => Some(format!("backup task {:?} is paused", task.name)),
        Some(task) => Some(format!("following backup task {:?}", task.name)),
        None if report.standing == Standing::Standby || !report.problems.is_empty() => None,
        None => Some("there is no backup task".to_owned()),
    };
    [part.to_owned()].into_iter().chain(task)
}

fn failure(task: &TaskReport) -> Option<(Topic, Line)> {
    let text = format!("backup task {:?} has failed: {}", task.name, task.failure.as_ref()?);
    Some((Topic::State(text.clone()), Line::Error(text)))
}

fn stall(slowest: &Slowest) -> Option<(Topic, Line)> {
    let transaction = match &slowest.cause {
        // These pass by themselves, and the scan that frees a region says so.
        Cause::AwaitingFlush | Cause::Trailing | Cause::Cleared => return None,
        Cause::LiveTransaction(txn) => Some(txn.start_ts),
        _ => None,
    };
    let topic = Topic::Stall(discriminant(&slowest.cause), slowest.store, transaction);
    Some((topic, Line::Info(format!("the checkpoint waits: {slowest}"))))
}

fn topic(problem: &Problem) -> Topic {
    let subject = match problem {
        Problem::Store { store, error } => return Topic::Store(*store, error.kind()),
        Problem::BadTask { task, .. } | Problem::ExtraTask { task } => task.clone(),
        // Without its causes, an error says only which step failed.
        Problem::Cluster(error) => error.to_string(),
        _ => String::new(),
    };
    Topic::Problem(discriminant(problem), subject)
}

#[cfg(test)]
mod tests {
    use gcutil::{Error, KeyRange};

    use super::*;

    /// A tick at `now` that finds `store` down and PD failing, both in the words of `reason`.
    fn outage(store: u64, reason: &str, now: u64) -> Report {
        let (store, error) = (StoreId(store), Error::new(ErrorKind::Unavailable, reason));
        let (checkpoint, cause) = (Timestamp::new(9), Cause::StoreFailed(error.clone()));
        let slowest =
            Slowest { range: KeyRange::all(), checkpoint, region: None, store: Some(store), cause };
        let mut report = Report::new(Standing::Owner);
        let name = "pitr".to_owned();
        report.task = Some(TaskReport {
            name,
            is_paused: false,
            failure: None,
            checkpoint: None,
            lag: None,
            slowest: Some(slowest),
        });
        report.problems = vec![
            Problem::Store { store, error: error.clone() },
            Problem::Cluster(error.context("cannot list the stores")),
            Problem::CheckpointInFuture { checkpoint, now: Timestamp::new(now) },
        ];
        report
    }

    #[test]
    fn nothing_is_said_of_backup_until_there_is_a_task() {
        let mut log = Log::default();
        for standing in [Standing::Standby, Standing::Owner, Standing::Observer] {
            assert_eq!(log.news(&Report::new(standing)), []);
        }
        log.news(&outage(2, "reset", 1));
        let stopped = Line::Info("there is no backup task".to_owned());
        assert_eq!(log.news(&Report::new(Standing::Owner)), [stopped]);
    }

    #[test]
    fn an_outage_is_logged_when_it_begins_however_its_words_change() {
        let mut log = Log::default();
        let first = log.news(&outage(2, "reset", 1));
        assert_eq!(first.len(), 6);

        assert_eq!(log.news(&outage(2, "refused", 2)), []);

        let stall = "the checkpoint waits: a region on store 3 gives no checkpoint: refused";
        let another_store = [Line::Info(stall.to_owned()), Line::Warning("refused".to_owned())];
        assert_eq!(log.news(&outage(3, "refused", 3)), another_store);

        log.news(&Report::new(Standing::Standby));
        assert_eq!(log.news(&outage(2, "reset", 1)), first);
    }
}
