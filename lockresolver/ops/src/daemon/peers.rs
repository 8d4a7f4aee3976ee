//! What a daemon says of its settings, and where the daemons of a cluster disagree.
//!
//! A standby takes over with its own settings. With a shorter retention it then collects what the
//! leader had kept, so a difference is worth a warning long before that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use locktide_client::{Client, Process, Settings};
use tokio::time::sleep;

use crate::diagnosis::{Cause, DaemonSetting};
use crate::units::Exact;

/// The job of a process that runs one round.
pub(crate) const ONE_ROUND: &str = "round";
/// A newcomer warns within this time of its start, by when it has listed itself.
const FIRST_LOOK: Duration = Duration::from_secs(2);
const LOOK_INTERVAL: Duration = Duration::from_secs(60);

fn settings<const N: usize>(values: [(&str, String); N]) -> Settings {
    values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Spells a duration as its flag takes it. Zero stands for none.
fn spelled(duration: impl Into<Option<Duration>>) -> String {
    Exact(duration.into().unwrap_or_default()).to_string()
}

pub(crate) fn of_gc(config: &gcworker::Config) -> Settings {
    settings([
        ("retention", spelled(config.retention)),
        ("gc-interval", spelled(config.interval)),
        ("reader-wait", spelled(config.reader_wait)),
        ("allow-tidb-traces", config.allow_tidb_traces.to_string()),
    ])
}

pub(super) fn of_advancer(config: &advancer::Config) -> Settings {
    settings([
        ("observe", (config.mode == advancer::Mode::Observe).to_string()),
        ("tick-interval", spelled(config.tick_interval)),
        ("check-point-lag-limit", spelled(config.checkpoint_lag_limit)),
        ("pin-threshold", spelled(config.pin_threshold)),
        ("flush-spacing", spelled(config.flush_spacing)),
    ])
}

pub(super) fn of_janitor(config: &janitor::Config) -> Settings {
    settings([("janitor-threshold", spelled(config.threshold))])
}

pub(super) fn of_reclaim(config: &reclaim::Config) -> Settings {
    settings([
        ("reclaim-threshold", format!("{:.0}%", config.threshold * 100.0)),
        ("reclaim-window", config.window.map_or("any".to_owned(), |it| it.to_string())),
    ])
}

/// Returns each setting to which the live daemons of one job give different values.
pub(crate) fn disagreements(processes: &[Process]) -> Vec<Cause> {
    let mut by_setting = BTreeMap::<_, Vec<_>>::new();
    for process in processes.iter().filter(|process| !process.is_silent) {
        for job in process.jobs.iter().filter(|job| job.job != ONE_ROUND) {
            for (setting, value) in &job.settings {
                let value = DaemonSetting { daemon: process.name.clone(), value: value.clone() };
                by_setting.entry((&job.job, setting)).or_default().push(value);
            }
        }
    }
    by_setting.retain(|_, values| values.iter().any(|it| it.value != values[0].value));
    let causes = by_setting.into_iter().map(|((job, setting), values)| Cause::SettingsDiffer {
        job: job.clone(),
        setting: setting.clone(),
        values,
    });
    causes.collect()
}

/// Warns of each disagreement once, for as long as it is polled.
pub(super) async fn watch(client: &Client) {
    let mut said = BTreeSet::new();
    sleep(FIRST_LOOK).await;
    loop {
        // The jobs report an outage.
        if let Ok(processes) = client.processes().await {
            let lines = disagreements(&processes).iter().map(Cause::to_string).collect();
            let known = std::mem::replace(&mut said, lines);
            said.difference(&known).for_each(|line| tracing::warn!("{line}"));
        }
        sleep(LOOK_INTERVAL).await;
    }
}
