//! The advancer's settings. Those that `br log advancer` has keep its names and defaults.

use std::time::Duration;

use anyhow::bail;
use locktide_ops::advancer::{Config, Mode};

use crate::exit::Usage;
use crate::parse;

/// Whether and how to advance the log-backup checkpoint.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Log backup")]
pub struct AdvancerFlags {
    /// Leave log backup alone, and run only GC
    #[arg(long, env = "LOCKTIDE_NO_ADVANCER")]
    no_advancer: bool,

    /// Work beside TiDB's advancer: clear pinning locks, and leave the checkpoint to it
    #[arg(long, env = "LOCKTIDE_OBSERVE")]
    observe: bool,

    /// Take the checkpoint from its current owner, such as a TiDB server, instead of queueing
    #[arg(long, conflicts_with_all = ["no_advancer", "observe"])]
    take_ownership: bool,

    /// How often to store the checkpoint
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_TICK_INTERVAL")]
    #[arg(default_value = "12s", value_parser = parse::positive_duration)]
    tick_interval: Duration,

    /// How long to wait before watching the backup task again, after the watch breaks
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_BACKOFF_TIME")]
    #[arg(default_value = "5s", value_parser = parse::positive_duration)]
    backoff_time: Duration,

    /// Poll for a region's checkpoint once it is this old; keep it above the flush period
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_TRY_ADVANCE_THRESHOLD")]
    #[arg(default_value = "4m", value_parser = parse::positive_duration)]
    try_advance_threshold: Duration,

    /// Pause the backup task when its checkpoint is this far behind; 0 never pauses it
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_CHECK_POINT_LAG_LIMIT")]
    #[arg(default_value = "48h", value_parser = lag_limit, allow_hyphen_values = true)]
    check_point_lag_limit: Duration,

    /// Scan a region for locks once it trails its own flush by this much
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_PIN_THRESHOLD")]
    #[arg(default_value = "8s", value_parser = parse::positive_duration)]
    pin_threshold: Duration,

    /// Least time between two early flushes of one store; 0 never asks, and adds a flush period of lag
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_FLUSH_SPACING")]
    #[arg(default_value = "30s", value_parser = parse::duration)]
    flush_spacing: Duration,
}

impl AdvancerFlags {
    /// Returns the advancer's settings, or `None` if it is not to run.
    pub fn config(&self) -> anyhow::Result<Option<Config>> {
        let mut config = Config::default();
        config.mode = match (self.no_advancer, self.observe, self.take_ownership) {
            // Only a flag can set this, so it beats what a file says of the other two.
            (_, _, true) => Mode::TakeOver,
            (true, false, false) => return Ok(None),
            (false, false, false) => Mode::Campaign,
            (false, true, false) => Mode::Observe,
            _ => bail!(Usage("choose at most one of --no-advancer and --observe".to_owned())),
        };
        config.tick_interval = self.tick_interval;
        config.backoff_time = self.backoff_time;
        config.try_advance_threshold = self.try_advance_threshold;
        config.checkpoint_lag_limit = self.lag_limit();
        config.pin_threshold = self.pin_threshold;
        config.flush_spacing = unless_zero(self.flush_spacing);
        config.validate()?;
        Ok(Some(config))
    }

    /// GC goes by this limit too, with or without the advancer.
    pub fn lag_limit(&self) -> Option<Duration> {
        unless_zero(self.check_point_lag_limit)
    }
}

fn unless_zero(duration: Duration) -> Option<Duration> {
    Some(duration).filter(|it| !it.is_zero())
}

/// To `br`, a negative limit means none, as zero does.
fn lag_limit(text: &str) -> Result<Duration, String> {
    match text.trim().strip_prefix('-') {
        Some(size) => parse::duration(size).map(|_| Duration::ZERO),
        None => parse::duration(text),
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        flags: AdvancerFlags,
    }

    fn config(flags: &str) -> Option<Config> {
        Line::parse_from(format!("run {flags}").split_whitespace()).flags.config().unwrap()
    }

    #[test]
    fn the_defaults_are_the_librarys() {
        assert_eq!(config(""), Some(Config::default()));
    }

    #[test]
    fn each_flag_reaches_its_setting() {
        let mut expected = Config::default();
        expected.mode = Mode::TakeOver;
        expected.tick_interval = Duration::from_millis(200);
        expected.backoff_time = Duration::from_secs(2);
        expected.try_advance_threshold = Duration::from_secs(600);
        expected.checkpoint_lag_limit = None;
        expected.pin_threshold = Duration::from_secs(3);
        expected.flush_spacing = Some(Duration::from_secs(4));
        let flags = "--take-ownership --tick-interval 200ms --backoff-time 2s --pin-threshold 3s \
                     --try-advance-threshold 10m0s --check-point-lag-limit 0 --flush-spacing 4s";
        assert_eq!(config(flags), Some(expected));
        assert_eq!(config("--check-point-lag-limit -1s").unwrap().checkpoint_lag_limit, None);
        assert_eq!(config("--observe").unwrap().mode, Mode::Observe);
        assert_eq!(config("--no-advancer"), None);
    }
}
