//! The flags that choose keys by their prefix.

use locktide_ops::gcutil::{Key, KeyRange};

const ESCAPES: &str = r#"a backslash starts \xNN, \n, \r, \t, \', \" or \\"#;

/// Which keys to look at.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct PrefixFlags {
    /// Only keys that begin with this text, in which \xNN is any byte
    #[arg(long, value_name = "KEY", value_parser = escaped_key, help_heading = "Filters")]
    prefix: Option<Key>,

    /// Only keys that begin with these bytes
    #[arg(long, value_name = "HEX", value_parser = hex_key, help_heading = "Filters")]
    #[arg(conflicts_with = "prefix")]
    hex_prefix: Option<Key>,
}

impl PrefixFlags {
    pub fn range(&self) -> KeyRange {
        self.key().cloned().map_or(KeyRange::all(), KeyRange::prefix)
    }

    /// Returns a flag that selects the same keys, after a space, or nothing for all keys.
    pub fn as_flag(&self) -> String {
        self.key().map(|key| format!(" --hex-prefix {key:x}")).unwrap_or_default()
    }

    fn key(&self) -> Option<&Key> {
        self.prefix.as_ref().or(self.hex_prefix.as_ref()).filter(|&key| *key != Key::MIN)
    }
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
