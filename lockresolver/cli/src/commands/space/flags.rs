//! The flags that `space`, `reclaim` and `run` share.

use locktide_ops::reclaim::{Config, Window};

use crate::parse;

/// The bound of a sample.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct SampleFlag {
    /// Stop reading into memtables after this many versions; 0 if a client takes shared locks
    #[arg(long, value_name = "N", env = "LOCKTIDE_SAMPLE_VERSIONS", default_value = "500000")]
    #[arg(value_parser = parse::count)]
    sample_versions: u64,
}

/// Whether and when the daemon reclaims.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Reclaim")]
pub struct DaemonFlags {
    /// After each GC round, compact the ranges that are mostly garbage
    #[arg(long, env = "LOCKTIDE_RECLAIM")]
    reclaim: bool,

    /// Begin ranges only at these hours: 01:00-05:00 in UTC, or "01:00-05:00 +08:00" [default: any]
    #[arg(long, value_name = "HOURS", env = "LOCKTIDE_RECLAIM_WINDOW", value_parser = parse::window)]
    reclaim_window: Option<Window>,

    /// Compact a range once this share of it can go
    #[arg(long, value_name = "SHARE", env = "LOCKTIDE_RECLAIM_THRESHOLD")]
    #[arg(default_value = "50%", value_parser = parse::share)]
    reclaim_threshold: f64,

    #[command(flatten)]
    sample: SampleFlag,
}

impl SampleFlag {
    pub fn versions(self) -> u64 {
        self.sample_versions
    }
}

impl DaemonFlags {
    /// Returns the job's settings, or `None` if it is not to run.
    pub fn config(&self) -> Option<Config> {
        match (self.reclaim, self.reclaim_window) {
            (false, None) => return None,
            (false, Some(_)) => {
                tracing::warn!("--reclaim-window has no effect without --reclaim");
                return None;
            }
            (true, Some(window)) => tracing::info!("reclaim follows GC, within {window}"),
            (true, None) => {}
        }
        let mut config = Config::default();
        (config.window, config.threshold) = (self.reclaim_window, self.reclaim_threshold);
        config.sample_versions = self.sample.versions();
        Some(config)
    }
}
