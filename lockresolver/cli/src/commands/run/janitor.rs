//! The janitor's settings.

use std::time::Duration;

use locktide_ops::JanitorConfig;

use crate::parse;

/// Whether and when to clear the locks of crashed clients.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Janitor")]
pub struct JanitorFlags {
    /// Leave the locks of crashed clients to readers, the advancer and GC
    #[arg(long, env = "LOCKTIDE_NO_JANITOR")]
    no_janitor: bool,

    /// Look for a lock once a resolved timestamp trails by this much; keep it above twice TiKV's resolved-ts.advance-ts-interval
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_JANITOR_THRESHOLD")]
    #[arg(default_value = "45s", value_parser = parse::positive_duration)]
    janitor_threshold: Duration,
}

impl JanitorFlags {
    /// Returns the janitor's settings, or `None` if it is not to run.
    pub fn config(&self) -> anyhow::Result<Option<JanitorConfig>> {
        let mut config = JanitorConfig::default();
        config.threshold = self.janitor_threshold;
        config.validate()?;
        Ok((!self.no_janitor).then_some(config))
    }
}
