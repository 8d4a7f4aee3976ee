//! Keys in the words of the application that wrote them.
//!
//! The layouts are those of JuiceFS, SurrealDB, SeaweedFS and TiDB, alone or behind an API V2
//! keyspace prefix. A key gets a name only if its bytes fit a layout: a wrong name would send an
//! operator to the wrong application. Names are safe on a terminal, and absent while keys are
//! [redacted](KeyStyle::Redacted). They are for people, so their wording may change.
//!
//! ```
//! use locktide_ops::gcutil::{Key, KeyStyle};
//! use locktide_ops::layout;
//!
//! let key = Key::from(&b"volc\xfdA\x04\x10\0\0\0\0\0\0Dfile.17"[..]);
//! assert_eq!(layout::owner(&key).prefix.as_bytes(), b"volc\xfd");
//!
//! // From here on, reports, errors and logs show keys in words.
//! KeyStyle::describe_with(layout::describe);
//! assert_eq!(key.to_string(), "<JuiceFS volume volc, directory inode 4100, entry file.17>");
//! assert_eq!(Key::from("user:7").to_string(), r#""user:7""#);
//! ```

mod juicefs;
mod reader;
mod seaweedfs;
mod surrealdb;
mod tidb;

use gcutil::{Key, KeyStyle};

use self::reader::{Reader, Stop};
pub use self::seaweedfs::declare_seaweedfs;

/// `x` and a three-byte id.
const KEYSPACE_BYTES: usize = 4;

/// Whom a key belongs to: a JuiceFS volume, a SurrealDB namespace, a TiDB table, TiDB's metadata.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Owner {
    /// What every key of this owner starts with. Another owner's prefix may start with it too:
    /// TiDB's metadata is under `m`, and so is the volume `myjfs`.
    pub prefix: Key,
    /// Such as "JuiceFS volume volc". There is none for an unknown layout, or if keys are redacted.
    pub name: Option<String>,
}

/// Returns the top-level owner of a key, or of a region bound, which may be a key cut short.
///
/// Keys of an unknown layout are grouped by their leading word, or else by their first byte.
pub fn owner(key: &Key) -> Owner {
    let bytes = key.as_bytes();
    let (length, name) = match decode(bytes).and_then(Reader::into_owner) {
        Some((length, name)) => (length, Some(name).filter(|_| !KeyStyle::Redacted.is_set())),
        None => (common_prefix(bytes), None),
    };
    Owner { prefix: bytes[..length].into(), name }
}

/// Returns what `key` is to its application, unless its layout is unknown or keys are redacted.
pub fn describe(key: &Key) -> Option<String> {
    decode(key.as_bytes()).filter(|_| !KeyStyle::Redacted.is_set()).map(Reader::into_words)
}

/// Tells whether `key` fits a layout, even while keys are redacted.
pub fn is_known(key: &Key) -> bool {
    decode(key.as_bytes()).is_some()
}

fn decode(key: &[u8]) -> Option<Reader<'_>> {
    let layouts = [tidb::read, surrealdb::read, juicefs::read, seaweedfs::read];
    let keyspace = keyspace(key);
    layouts.into_iter().find_map(|read| {
        let attempt = |mut reader| match read(&mut reader) {
            Ok(()) | Err(Stop::Unread) => Some(reader).filter(Reader::has_words),
            Err(Stop::Foreign) => None,
        };
        attempt(Reader::new(key)).or_else(|| attempt(Reader::in_keyspace(key, keyspace?)))
    })
}

/// Returns the id of the API V2 keyspace that `key` may be in. A word that starts with x is none.
fn keyspace(key: &[u8]) -> Option<u32> {
    let &[b'x', high, middle, low, ..] = key else { return None };
    (!high.is_ascii_graphic()).then(|| u32::from_be_bytes([0, high, middle, low]))
}

/// Returns how many bytes `key` is likely to share with the other keys of its kind.
fn common_prefix(key: &[u8]) -> usize {
    const LONGEST_WORD: usize = 32;
    let is_separator = |byte: &u8| b":/_-.|#!@$ \0\xfd".contains(byte);
    if keyspace(key).is_some_and(|id| id <= u16::MAX.into()) {
        return KEYSPACE_BYTES;
    }
    let start = usize::from(key.first().is_some_and(is_separator));
    let length = key[start..].iter().take(LONGEST_WORD + 1).position(is_separator);
    match length {
        Some(length) if is_word(&key[start..][..length]) => start + length + 1,
        _ => key.len().min(1),
    }
}

/// Tells a word from a number or a hash, which would give each key an owner of its own.
fn is_word(text: &[u8]) -> bool {
    let count = |is: fn(&u8) -> bool| text.iter().filter(|&byte| is(byte)).count();
    let (upper, lower) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    let digits = count(u8::is_ascii_digit);
    text.len() >= 2
        && upper + lower + digits == text.len()
        && text[0].is_ascii_alphabetic()
        && digits <= 1
        && (lower == 0 || upper * 4 <= text.len())
        && (text.len() < 8 || count(u8::is_ascii_hexdigit) < text.len())
}
