//! The flags that choose keys by their prefix.

use locktide_ops::gcutil::{Key, KeyRange, KeyStyle};

use crate::parse;

/// Shorter text is as likely to be a word, such as `cafe`.
const SHORTEST_HEX: usize = 6;

/// Which keys to look at.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct PrefixFlags {
    /// Only keys that begin with this text, in which \xNN or \NNN in octal is any byte
    #[arg(long, value_name = "KEY", value_parser = parse::escaped_key, help_heading = "Filters")]
    prefix: Option<Key>,

    /// Only keys that begin with these bytes, raw or encoded as pd-ctl prints them
    #[arg(long, value_name = "HEX", value_parser = parse::hex_key, help_heading = "Filters")]
    #[arg(conflicts_with = "prefix")]
    hex_prefix: Option<Key>,
}

impl PrefixFlags {
    /// Returns the prefix that was most likely meant, and then the literal one if that differs.
    pub fn readings(&self) -> Vec<Key> {
        self.literal()
            .and_then(parse::unwrapped)
            .into_iter()
            .chain(self.literal().cloned())
            .collect()
    }

    /// Returns the keys under the likeliest reading, and warns if that is not the literal one.
    pub fn range(&self) -> KeyRange {
        let readings = self.readings();
        if let [meant, _] = &readings[..] {
            tracing::warn!(
                "the prefix looks like a key as another tool prints it, and is read as {meant:#}"
            );
        }
        readings.into_iter().next().map_or(KeyRange::all(), KeyRange::prefix)
    }

    /// Returns a flag that selects the same keys, after a space, or nothing for all keys.
    pub fn as_flag(&self) -> String {
        match self.literal() {
            Some(_) if KeyStyle::Redacted.is_set() => " --prefix THE-SAME".to_owned(),
            Some(key) => format!(" --hex-prefix {key:x}"),
            None => String::new(),
        }
    }

    /// Says which keys `readings` select, for a result that is empty.
    pub fn understood(&self, readings: &[Key]) -> Option<String> {
        let spelled: Vec<_> = readings.iter().map(|key| format!("{key:#}")).collect();
        let is_hex = |key: &Key| {
            let text = str::from_utf8(key.as_bytes()).unwrap_or_default();
            text.len() >= SHORTEST_HEX && parse::hex_key(text).is_ok()
        };
        let may_be_hex = readings.len() == 1 && self.prefix.as_ref().is_some_and(is_hex);
        let hint = match may_be_hex && !KeyStyle::Redacted.is_set() {
            true => " (as text; for hex, use --hex-prefix)",
            false => "",
        };
        (!spelled.is_empty())
            .then(|| format!("keys that begin with {}{hint}", spelled.join(" or ")))
    }

    fn literal(&self) -> Option<&Key> {
        self.prefix.as_ref().or(self.hex_prefix.as_ref()).filter(|&key| *key != Key::MIN)
    }
}
