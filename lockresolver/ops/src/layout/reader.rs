//! A cursor over a key, which collects words for the parts that it has read.

use std::fmt::{self, Display, Write};

use super::KEYSPACE_BYTES;

/// File names run to 255 bytes and index values to 3 KiB, and their start is enough to find them.
const TEXT_BYTES_SHOWN: usize = 64;

/// Why a layout stopped before the end of its pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The words so far hold, but the key is cut short or goes on in a form that we do not read.
    Unread,
    /// The key is not of this layout.
    Foreign,
}

pub type Step<T = ()> = Result<T, Stop>;

pub struct Reader<'a> {
    key: &'a [u8],
    pub rest: &'a [u8],
    keyspace: Option<u32>,
    words: String,
    /// How many bytes of the key the words account for.
    said: usize,
    /// The lengths of the owner's prefix, and of its name in `words`.
    owner: Option<(usize, usize)>,
}

/// A name from a key. It is quoted unless it is plain, so it cannot pose as another part.
pub struct Text<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(key: &'a [u8]) -> Self {
        Self { key, rest: key, keyspace: None, words: String::new(), said: 0, owner: None }
    }

    pub fn in_keyspace(key: &'a [u8], id: u32) -> Self {
        Self { rest: &key[KEYSPACE_BYTES..], keyspace: Some(id), ..Self::new(key) }
    }

    /// Gives words for the bytes read so far.
    pub fn say(&mut self, part: impl Display) {
        // Writing to a string cannot fail.
        let _ = match self.keyspace {
            _ if self.has_words() => write!(self.words, ", {part}"),
            Some(id) => write!(self.words, "keyspace {id}, {part}"),
            None => write!(self.words, "{part}"),
        };
        self.said = self.key.len() - self.rest.len();
    }

    /// Says that the bytes read so far are the prefix of the owner `name`.
    pub fn say_owner(&mut self, name: impl Display) {
        self.say(name);
        self.owner = Some((self.said, self.words.len()));
    }

    /// Reads `literal` if it comes next.
    pub fn eat(&mut self, literal: impl AsRef<[u8]>) -> bool {
        self.rest.strip_prefix(literal.as_ref()).map(|rest| self.rest = rest).is_some()
    }

    /// Reads whichever of `choices` comes next.
    pub fn one_of(&mut self, choices: &[&'static str]) -> Step<&'static str> {
        match choices.iter().find(|choice| self.eat(choice)) {
            Some(choice) => Ok(choice),
            None if choices.iter().any(|it| it.as_bytes().starts_with(self.rest)) => {
                Err(Stop::Unread)
            }
            None => Err(Stop::Foreign),
        }
    }

    pub fn array<const N: usize>(&mut self) -> Step<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or(Stop::Unread)?;
        self.rest = rest;
        Ok(*array)
    }

    /// Reads a big-endian number whose sign bit is flipped, so that it sorts as bytes.
    pub fn ordered_i64(&mut self) -> Step<i64> {
        Ok(i64::from_be_bytes(self.array()?) ^ i64::MIN)
    }

    /// Reads all that is left.
    pub fn remainder(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.rest)
    }

    /// Requires the key to end here. As a bound, it may have the zero that makes its successor.
    pub fn end(&self) -> Step {
        require(matches!(self.rest, [] | [0]))
    }

    pub fn has_words(&self) -> bool {
        !self.words.is_empty()
    }

    pub fn into_words(self) -> String {
        if self.said < self.key.len() { self.words + ", ..." } else { self.words }
    }

    /// Returns the length of the owner's prefix, and its name.
    pub fn into_owner(mut self) -> Option<(usize, String)> {
        let (prefix, name) = self.owner?;
        self.words.truncate(name);
        Some((prefix, self.words))
    }
}

pub fn require(fits: bool) -> Step {
    if fits { Ok(()) } else { Err(Stop::Foreign) }
}

/// Tells whether `bytes` could have been typed as a name.
pub fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control))
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |c: char| c.is_alphanumeric() || "._-/:@+=~".contains(c);
        let shown = &self.0[..self.0.len().min(TEXT_BYTES_SHOWN)];
        let cut = if shown.len() < self.0.len() { "..." } else { "" };
        match str::from_utf8(self.0) {
            Ok(text) => {
                let end = (0..=shown.len()).rfind(|&end| text.is_char_boundary(end));
                match &text[..end.unwrap_or(0)] {
                    text if !text.is_empty() && text.chars().all(is_plain) => {
                        write!(f, "{text}{cut}")
                    }
                    text => write!(f, "{text:?}{cut}"),
                }
            }
            Err(_) => write!(f, "\"{}\"{cut}", shown.escape_ascii()),
        }
    }
}
