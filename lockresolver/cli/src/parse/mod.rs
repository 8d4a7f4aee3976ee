//! Readers for the values of flags. Each error says what to write instead.

mod address;
mod date;
mod duration;
mod key;
mod share;
mod time;
mod window;

use std::ffi::OsStr;
use std::num::NonZeroU32;
use std::time::Duration;

use clap::builder::{BoolishValueParser, TypedValueParser};
use locktide_ops::gcworker::Config;

pub use self::address::addresses;
pub use self::duration::{duration, positive_duration};
pub use self::key::{escaped_key, hex_key, unwrapped};
pub use self::share::{count, share};
pub use self::time::{TimeSpec, time};
pub use self::window::window;
use crate::output::Age;

/// Drops the white space around `text`, and the quotes that JSON or a shell had put around it.
pub fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside =
        |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote));
    inside('"').or_else(|| inside('\'')).map_or(text, str::trim)
}

/// Reads whether a switch is on, from a variable or the file.
pub fn switch(text: &str) -> Result<bool, String> {
    let (probe, text) = (clap::Command::new("probe"), OsStr::new(unquoted(text)));
    let is_on = BoolishValueParser::new().parse_ref(&probe, None, text);
    is_on.map_err(|_| "expected true or false".to_owned())
}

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
