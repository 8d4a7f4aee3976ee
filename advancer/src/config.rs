//! The advancer's settings.

use std::time::Duration;

use gcutil::{Error, ErrorKind, Result};

/// A very short tick interval must not starve a tick of the time for its few calls.
const SHORTEST_TICK_DEADLINE: Duration = Duration::from_secs(5);
/// The hold lasts 24 hours and is renewed by ticks, so it has to outlive many failed ones.
const LONGEST_INTERVAL: Duration = Duration::from_secs(60 * 60);
/// Longer than TiKV's default flush period, so no healthy region's checkpoint is this old.
const STALL_AGE: Duration = Duration::from_secs(4 * 60);

/// How an [`Advancer`](crate::Advancer) runs. The settings that `br log advancer` has too keep
/// its names and defaults.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// Its part in the election.
    pub mode: Mode,
    /// How often the checkpoint is stored: 12 s by default.
    pub tick_interval: Duration,
    /// The wait before a broken task watch is opened again: 5 s by default.
    pub backoff_time: Duration,
    /// The age at which a range's checkpoint is polled for: 4 min by default, and 9/20 of it on a
    /// store without a subscription. Keep it above the stores' flush period.
    pub try_advance_threshold: Duration,
    /// The lag at which the task is paused: 48 h by default. `None` never pauses it.
    pub checkpoint_lag_limit: Option<Duration>,
    /// How far a region must trail its own flush to be scanned for locks: 8 s by default.
    /// Shorter transactions never cause a scan.
    pub pin_threshold: Duration,
    /// The least time between two early flushes of one store, each of which makes small files:
    /// 30 s by default. The flushes that confirm a store's checkpoints keep a third of it.
    /// `None` asks for neither, which adds a flush period to the lag.
    pub flush_spacing: Option<Duration>,
}

/// An advancer's part in the election.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Queue behind the current candidates, TiDB servers included.
    #[default]
    Campaign,
    /// Take ownership from them once, at the start.
    TakeOver,
    /// Stay out of it. Clear pinning locks and report, but write no checkpoint, hold or pause.
    Observe,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            tick_interval: Duration::from_secs(12),
            backoff_time: Duration::from_secs(5),
            try_advance_threshold: STALL_AGE,
            checkpoint_lag_limit: Some(Duration::from_secs(48 * 60 * 60)),
            pin_threshold: Duration::from_secs(8),
            flush_spacing: Some(Duration::from_secs(30)),
        }
    }
}

impl Config {
    /// Checks the settings, as [`Advancer::new`](crate::Advancer::new) does.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`], naming the first setting that is out of range.
    pub fn validate(&self) -> Result<()> {
        let settings = [
            ("tick interval", Some(self.tick_interval), LONGEST_INTERVAL),
            ("backoff time", Some(self.backoff_time), LONGEST_INTERVAL),
            ("try-advance threshold", Some(self.try_advance_threshold), Duration::MAX),
            ("checkpoint lag limit", self.checkpoint_lag_limit, Duration::MAX),
            ("pin threshold", Some(self.pin_threshold), Duration::MAX),
            ("flush spacing", self.flush_spacing, LONGEST_INTERVAL),
        ];
        for (name, value, longest) in settings {
            let fault = match value {
                Some(value) if value.as_millis() == 0 => "must be at least 1ms".to_owned(),
                Some(value) if value > longest => format!("must be at most {longest:?}"),
                _ => continue,
            };
            return Err(Error::new(ErrorKind::InvalidInput, format!("the {name} {fault}")));
        }
        Ok(())
    }

    pub(crate) fn tick_deadline(&self) -> Duration {
        self.tick_interval.max(SHORTEST_TICK_DEADLINE)
    }

    /// The age at which a range is polled for when no subscription reports it.
    pub(crate) fn unsubscribed_threshold(&self) -> Duration {
        self.try_advance_threshold / 20 * 9
    }

    /// The age at which a checkpoint has missed a flush for certain.
    pub(crate) fn stall_age(&self) -> Duration {
        self.try_advance_threshold.max(STALL_AGE)
    }
}
