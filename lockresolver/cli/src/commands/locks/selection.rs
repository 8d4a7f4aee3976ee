//! The flags that choose locks, which `list` and `resolve` share.

use anyhow::bail;
use locktide_ops::client::Client;
use locktide_ops::gcutil::{Clock, Key, KeyRange, RegionId};
use locktide_ops::lockresolver::Filter;

use crate::connection::Connection;
use crate::exit::Usage;
use crate::parse::{self, TimeSpec};

const ESCAPES: &str = r#"a backslash starts \xNN, \n, \r, \t, \', \" or \\"#;

/// Which locks to look at. A lock must match every flag that is given.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Selection {
    /// Only transactions that started before this: an age such as 10m, a date or a TSO
    #[arg(long, value_name = "TIME", value_parser = parse::time, help_heading = "Filters")]
    older_than: Option<TimeSpec>,

    /// Only keys that begin with this text, in which \xNN is any byte
    #[arg(long, value_name = "KEY", value_parser = escaped_key, help_heading = "Filters")]
    prefix: Option<Key>,

    /// Only keys that begin with these bytes
    #[arg(long, value_name = "HEX", value_parser = hex_key, help_heading = "Filters")]
    #[arg(conflicts_with = "prefix")]
    hex_prefix: Option<Key>,

    /// Only keys in this region
    #[arg(long, value_name = "ID", help_heading = "Filters")]
    region: Option<u64>,

    /// Only the transaction with this start timestamp
    #[arg(long, value_name = "TSO", value_parser = start_ts, help_heading = "Filters")]
    txn: Option<TimeSpec>,
}

impl Selection {
    /// Turns the flags into a filter. It asks only PD, so no store sees a time that is refused.
    pub async fn filter(&self, client: &Client, connection: &Connection) -> anyhow::Result<Filter> {
        let now = client.now().await?;
        let mut filter = Filter::default();
        filter.started_before = self.older_than.map(|time| time.resolve(now)).transpose()?;
        filter.txn = self.txn.map(|time| time.resolve(now)).transpose()?;
        filter.ranges = self.range(client).await?.into();
        filter.sweep = connection.sweep_options();
        Ok(filter)
    }

    /// Returns flags that select the same locks as `filter`, which came from these.
    pub fn as_flags(&self, filter: &Filter) -> String {
        let flags = [
            filter.started_before.map(|ts| format!(" --older-than {ts}")),
            self.prefix().map(|key| format!(" --hex-prefix {key:x}")),
            self.region.map(|id| format!(" --region {id}")),
            filter.txn.map(|ts| format!(" --txn {ts}")),
        ];
        flags.into_iter().flatten().collect()
    }

    fn prefix(&self) -> Option<&Key> {
        self.prefix.as_ref().or(self.hex_prefix.as_ref()).filter(|&key| *key != Key::MIN)
    }

    async fn range(&self, client: &Client) -> anyhow::Result<KeyRange> {
        let keys = self.prefix().cloned().map_or(KeyRange::all(), KeyRange::prefix);
        let Some(id) = self.region else { return Ok(keys) };
        let Some(region) = client.region(RegionId(id)).await? else {
            bail!(Usage(format!("PD knows no region {id}; it may have been merged into another")));
        };
        let apart = || Usage(format!("no key in region {id} can begin with that prefix"));
        Ok(region.range.intersection(&keys).ok_or_else(apart)?)
    }
}

/// A date or an age would name no transaction, and so select nothing without a word.
fn start_ts(text: &str) -> Result<TimeSpec, String> {
    let is_number = text.trim().bytes().all(|byte| byte.is_ascii_digit());
    parse::time(text).ok().filter(|_| is_number).ok_or_else(|| {
        "expected a start timestamp of 18 digits, as `locktide locks list` shows it".to_owned()
    })
}

fn hex_key(text: &str) -> Result<Key, String> {
    let digits = text.trim().trim_start_matches("0x");
    hex::decode(digits).map(Key::from).map_err(|_| "expected two hex digits for each byte".into())
}

/// Reads a key as the listings show it, without the quotes around it.
fn escaped_key(text: &str) -> Result<Key, String> {
    let mut key = Vec::new();
    let mut rest = text.as_bytes();
    loop {
        rest = match rest {
            [] => return Ok(key.into()),
            [b'\\', b'x', high, low, rest @ ..] => {
                key.extend(hex::decode([*high, *low]).map_err(|_| ESCAPES)?);
                rest
            }
            [b'\\', letter, rest @ ..] => {
                key.push(match letter {
                    b'n' => b'\n',
                    b'r' => b'\r',
                    b't' => b'\t',
                    b'\\' | b'\'' | b'"' => *letter,
                    _ => return Err(ESCAPES.into()),
                });
                rest
            }
            [b'\\'] => return Err(ESCAPES.into()),
            [byte, rest @ ..] => {
                key.push(*byte);
                rest
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_broken_escape_is_refused() {
        for text in [r"a\", r"\x", r"\x1", r"\xzz", r"\q", r"\xé"] {
            assert_eq!(escaped_key(text), Err(ESCAPES.to_owned()), "{text}");
        }
    }

    proptest! {
        #[test]
        fn a_listed_key_reads_back(bytes: Vec<u8>) {
            let key = Key::from(bytes);
            let shown = key.to_string();
            prop_assert_eq!(escaped_key(&shown[1..shown.len() - 1]), Ok(key.clone()));
            prop_assert_eq!(hex_key(&hex::encode_upper(&key)), Ok(key));
        }

        #[test]
        fn any_text_is_refused_or_gives_a_key_no_longer_than_itself(
            text in r"(\\x?|[0-9a-fé]|\PC){0,12}"
        ) {
            for key in [escaped_key(&text), hex_key(&text)].into_iter().flatten() {
                prop_assert!(key.as_bytes().len() <= text.len());
            }
        }

        #[test]
        fn text_without_a_backslash_is_its_own_key(text in r"[^\\]{0,20}") {
            prop_assert_eq!(escaped_key(&text), Ok(Key::from(text)));
        }
    }
}
