//! The janitor's settings.

use std::time::Duration;

use gcutil::{Error, ErrorKind, Result};

/// How soon the janitor notices an orphan: within the sum of the two after its prewrite.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// How often each store is asked: every 5 s by default.
    pub tick_interval: Duration,
    /// A resolved timestamp that trails PD's clock by more than this is pinned: 45 s by default.
    ///
    /// Keep it above twice TiKV's `resolved-ts.advance-ts-interval`, which is what a healthy
    /// follower trails by.
    pub threshold: Duration,
}

impl Config {
    /// No transaction younger than this is looked at, whatever its TTL.
    pub const YOUNG: Duration = Duration::from_secs(30);

    /// Checks the settings, as [`Janitor::new`](crate::Janitor::new) does, without a cluster.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] for a tick interval of zero, or a threshold below [`Self::YOUNG`].
    pub fn validate(&self) -> Result<()> {
        let message = if self.tick_interval.is_zero() {
            "the janitor's tick interval must be above zero"
        } else if self.threshold < Self::YOUNG {
            "the janitor's threshold must be at least 30s, since it touches no younger transaction"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::InvalidInput, message))
    }
}

impl Default for Config {
    fn default() -> Self {
        Self { tick_interval: Duration::from_secs(5), threshold: Duration::from_secs(45) }
    }
}
