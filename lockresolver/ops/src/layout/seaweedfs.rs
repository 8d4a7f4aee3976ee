//! SeaweedFS: an optional prefix, the SHA-1 of a directory's path, and the name of an entry.
//!
//! Any twenty bytes could be a SHA-1. So a key shows itself to be SeaweedFS's only in the few
//! directories whose path is known, and the others are read only once the user has said so.

use std::sync::OnceLock;

use gcutil::Key;

use super::reader::{Reader, Step, Stop, Text, is_text, require};

const HASH_BYTES: usize = 20;

/// Bounds the search for a known directory.
const LONGEST_PREFIX: usize = 64;

/// The directories that every filer has.
const KNOWN: [(&[u8; HASH_BYTES], &str); 4] = [
    (b"\x42\x09\x9b\x4a\xf0\x21\xe5\x3f\xd8\xfd\x4e\x05\x6c\x25\x68\xd7\xc2\xe3\xff\xa8", "/"),
    (
        b"\xdf\xc7\x9d\x9c\xea\xd7\xf4\xfb\x5f\x5f\x79\x9b\x8c\x0b\x03\x7f\xb4\x13\xe9\x48",
        "/buckets",
    ),
    (b"\xc0\xbc\x6f\x00\xfb\x44\xf0\x15\xc1\xed\x11\x3e\x5b\xb2\x02\xfd\x05\x97\xbe\xc2", "/etc"),
    (
        b"\x72\x21\xd0\xf8\x67\xe1\x5b\x59\xed\x8c\x82\xef\xaa\x5e\x7c\x89\x23\x47\xd3\x39",
        "/topics",
    ),
];

static DECLARED: OnceLock<Key> = OnceLock::new();

/// Says, for the whole process, that the keys under `key_prefix` which fit no other layout are
/// those of a SeaweedFS filer. The prefix may be empty. Only the first call counts.
pub fn declare_seaweedfs(key_prefix: Key) {
    DECLARED.get_or_init(|| key_prefix);
}

pub fn read(key: &mut Reader<'_>) -> Step {
    if DECLARED.get().is_some_and(|prefix| key.eat(prefix)) {
        key.say_owner("SeaweedFS filer");
    } else {
        let mut hashes = key.rest.windows(HASH_BYTES).take(LONGEST_PREFIX + 1);
        let start = hashes.position(|hash| known_path(hash).is_some()).ok_or(Stop::Foreign)?;
        let (prefix, rest) = key.rest.split_at(start);
        require(is_text(prefix))?;
        key.rest = rest;
        // It is no owner, since the keys of its other directories would not be counted with it.
        key.say("SeaweedFS filer");
    }
    // The filer's own records have no hash, and lie among the others.
    let (hash, name) = key.rest.split_at_checked(HASH_BYTES).ok_or(Stop::Unread)?;
    if is_text(hash) || !is_text(name) {
        return Err(Stop::Unread);
    }
    key.rest = name;
    match known_path(hash) {
        Some(path) => key.say(format_args!("directory {path}")),
        None => key.say(format_args!("directory with SHA-1 {:x}", Key::from(hash))),
    }
    if !key.remainder().is_empty() {
        key.say(format_args!("entry {}", Text(name)));
    }
    Ok(())
}

fn known_path(hash: &[u8]) -> Option<&'static str> {
    KNOWN.iter().find(|(known, _)| known[0] == hash[0] && *known == hash).map(|(_, path)| *path)
}
