//! Keys as applications write them.

use std::fmt;

use bytes::Bytes;

use crate::key_style::DESCRIBE;
use crate::{KeyStyle, Redactable};

/// Enough of a key to recognise it, on a line that can still be read.
const BYTES_SHOWN: usize = 128;

/// A raw key, as it appears in TiKV's requests and locks. Clones share the bytes.
///
/// It displays in the process's [`KeyStyle`], each of which is safe on a terminal. Escaped
/// text is cut short if it is long. `{:#}`, `{:?}` and hex always give the raw key, and all of it.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(Bytes);

impl Key {
    /// The empty key, which sorts before every other.
    pub const MIN: Self = Self(Bytes::new());

    /// Returns the bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Returns the bytes without copying them.
    pub fn into_bytes(self) -> Bytes {
        self.0
    }

    /// Returns the smallest key that sorts after this one.
    #[must_use]
    pub fn successor(&self) -> Self {
        [self.as_bytes(), &[0]].concat().into()
    }

    /// Copies the key for keeping. One that came in a reply holds that whole reply in memory.
    #[must_use]
    pub fn detached(&self) -> Self {
        self.as_bytes().into()
    }
}

impl From<Bytes> for Key {
    fn from(bytes: Bytes) -> Self {
        Self(bytes)
    }
}

impl From<Vec<u8>> for Key {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl From<&[u8]> for Key {
    fn from(bytes: &[u8]) -> Self {
        Self(Bytes::copy_from_slice(bytes))
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !KeyStyle::Escaped.is_set() || f.alternate() {
            fmt::Debug::fmt(self, f)
        } else if let Some(words) = DESCRIBE.get().and_then(|describe| describe(self)) {
            write!(f, "<{words}>")
        } else if self.0.len() > BYTES_SHOWN {
            write!(f, "{:?}... ({} bytes)", Self(self.0.slice(..BYTES_SHOWN)), self.0.len())
        } else {
            fmt::Debug::fmt(self, f)
        }
    }
}

impl fmt::LowerHex for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Redactable(format_args!("{:x}", self.0)))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if KeyStyle::Hex.is_set() {
            return write!(f, "{self:x}");
        }
        write!(f, "{}", Redactable(format_args!("\"{}\"", self.0.escape_ascii())))
    }
}
