//! The flags that say how keys are shown.

use locktide_ops::gcutil::{Key, KeyStyle};
use locktide_ops::layout;

use crate::parse;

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
    /// Show raw keys in hex, instead of decoded or as escaped text
    #[arg(long, env = "LOCKTIDE_HEX")]
    hex: bool,

    #[command(flatten)]
    redact: RedactFlag,
}

/// What the keys cannot show by themselves.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct LayoutFlag {
    /// Decode keys as SeaweedFS's: `seaweedfs`, or `seaweedfs:KEY_PREFIX`; others need no flag
    #[arg(long, global = true, value_name = "LAYOUT", env = "LOCKTIDE_LAYOUT")]
    #[arg(value_parser = seaweedfs_prefix, help_heading = "General")]
    layout: Option<Key>,
}

impl LayoutFlag {
    pub fn apply(self) {
        if let Some(prefix) = self.layout {
            layout::declare_seaweedfs(prefix);
        }
    }
}

fn seaweedfs_prefix(text: &str) -> Result<Key, String> {
    let (name, prefix) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
    if !name.eq_ignore_ascii_case("seaweedfs") {
        return Err("expected seaweedfs or seaweedfs:KEY_PREFIX; the keys of JuiceFS, SurrealDB \
                    and TiDB are recognised without this"
            .to_owned());
    }
    parse::escaped_key(prefix)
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
