//! Keeps control characters away from the terminal.
//!
//! Hold names, task names and error texts come from the cluster, and an escape sequence in one
//! could rewrite the screen. All output passes through [`Printable`], so forgetting to escape a
//! value is harmless. It writes `\u001b`, which is also how JSON spells the character.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, Write};

/// Shows a name from the cluster on one line, so that it cannot pose as a line of our own.
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a str);

/// Shows text that may be of any length by its start and its end.
#[derive(Clone, Copy, Debug)]
pub struct Brief<'a> {
    text: &'a str,
    chars: usize,
}

/// Escapes what is written to it, apart from newlines. Each write must be whole characters.
pub struct Printable<W>(pub W);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&escape(self.0, r"\", is_control))
    }
}

impl<'a> Brief<'a> {
    /// For a name or a value that is repeated to the user.
    pub fn value(text: &'a str) -> Self {
        Self { text, chars: 100 }
    }

    /// For a raw key, of which a byte can take four characters.
    pub fn key(text: &'a str) -> Self {
        Self { text, chars: 300 }
    }

    /// For a whole message, in case a part of it has come from outside unchecked.
    pub fn message(text: &'a str) -> Self {
        Self { text, chars: 3000 }
    }
}

impl Display for Brief<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let starts = || self.text.char_indices().map(|(start, _)| start);
        match (starts().nth(self.chars / 2), starts().nth_back(self.chars / 2)) {
            (Some(head), Some(tail)) if head < tail => {
                write!(
                    f,
                    "{}[{} bytes left out]{}",
                    &self.text[..head],
                    tail - head,
                    &self.text[tail..]
                )
            }
            _ => f.write_str(self.text),
        }
    }
}

/// Escapes Prometheus's text format, whose labels hold names from the cluster. A backslash is
/// itself escaped there.
pub fn printable_metrics(text: &str) -> String {
    escape(text, r"\\", |c| c != '\n' && is_control(c)).into_owned()
}

impl<W: Write> Write for Printable<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        self.0.write_all(escape(&text, r"\", |c| c != '\n' && is_control(c)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Includes the characters that reverse the direction of the text after them.
fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape<'a>(text: &'a str, backslash: &str, is_unsafe: impl Fn(char) -> bool) -> Cow<'a, str> {
    if !text.contains(&is_unsafe) {
        return text.into();
    }
    let spell =
        |c| if is_unsafe(c) { format!("{backslash}u{:04x}", u32::from(c)) } else { c.to_string() };
    text.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_stays_on_one_line() {
        assert_eq!(Escaped("备份\x1b[2J\nx").to_string(), r"备份\u001b[2J\u000ax");
    }

    proptest! {
        #[test]
        fn json_loses_its_control_characters_but_not_its_meaning(
            text in r"[\x00-\xff\u{202e}]{0,20}"
        ) {
            let mut json = Printable(Vec::new());
            serde_json::to_writer(&mut json, &text).unwrap();
            let json = String::from_utf8(json.0).unwrap();
            prop_assert!(!json.contains(is_control));
            prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }
}
