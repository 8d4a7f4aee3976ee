//! Readers for the values of flags. Each error says what to write instead.

mod duration;
mod share;
mod time;
mod window;

use std::num::NonZeroU32;
use std::time::Duration;

use locktide_ops::gcworker::Config;

pub use self::duration::{duration, positive_duration};
pub use self::share::{count, share};
pub use self::time::{TimeSpec, time};
pub use self::window::window;
use crate::output::Age;

/// Reads a limit on load. Zero is refused, since it could mean either "nothing" or "no limit".
pub fn limit(text: &str) -> Result<NonZeroU32, String> {
    text.trim().parse().map_err(|_| format!("expected a whole number from 1 to {}", u32::MAX))
}

/// Reads how much history GC keeps.
pub fn retention(text: &str) -> Result<Duration, String> {
    let retention = duration(text)?;
    if retention < Config::MIN_RETENTION {
        return Err(format!(
            "the retention must be at least {}, since nothing else protects running transactions",
            Age(Config::MIN_RETENTION)
        ));
    }
    Ok(retention)
}
