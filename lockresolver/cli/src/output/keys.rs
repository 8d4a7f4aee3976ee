//! The flags that say how keys are shown.

use locktide_ops::gcutil::KeyStyle;

/// Whether to hide keys.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct RedactFlag {
    /// Show `?` in place of every key, and of error text that may quote one: keys can hold user data
    #[arg(long, env = "LOCKTIDE_REDACT")]
    redact: bool,
}

/// How to show keys.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct KeyFlags {
    /// Show keys in hex instead of as escaped text
    #[arg(long, env = "LOCKTIDE_HEX")]
    hex: bool,

    #[command(flatten)]
    redact: RedactFlag,
}

impl RedactFlag {
    pub fn apply(self) {
        if self.redact {
            KeyStyle::Redacted.set();
        }
    }
}

impl KeyFlags {
    pub fn apply(self) {
        if self.hex {
            KeyStyle::Hex.set();
        }
        self.redact.apply();
    }
}
