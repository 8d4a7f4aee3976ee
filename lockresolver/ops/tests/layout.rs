//! Keys as their applications write them, and keys that only look like those.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use locktide_ops::gcutil::Key;
use locktide_ops::layout::{declare_seaweedfs, describe, owner};

/// A key, the length of its owner's prefix, and its words.
const KNOWN: &[(&[u8], usize, &str)] = &[
    (b"volc\xfdA\x01\0\0\0\0\0\0\0I", 5, "JuiceFS volume volc, inode 1, attributes"),
    (b"a/b\xfdA\x02\x01\0\0\0\0\0\0C\0\0\0\x03", 4, "JuiceFS volume a/b, inode 258, chunk 3"),
    (b"\xfdsetting", 1, r#"JuiceFS volume "", settings"#),
    (b"myvolume1\xfdCnextInode", 10, "JuiceFS volume myvolume1, counter nextInode"),
    (b"xyzw\xfdSE\0\0\0\0\0\0\0\x09", 5, "JuiceFS volume xyzw, session 9, expiry"),
    (
        b"v\xfdA\0\0\0\x10\xff\xff\xff\x7fDa, b\x1b",
        2,
        r#"JuiceFS volume v, directory inode 9223372032828243968, entry "a, b\u{1b}""#,
    ),
    (b"volc\xfd", 5, "JuiceFS volume volc"),
    (b"volc\xfdA\x04\x10", 5, "JuiceFS volume volc, ..."),
    (b"t\x80\0\0\0\0\0\0\x2d", 9, "TiDB table 45"),
    (b"t\x80\0\0\0\0\0\0\x2d_r\x80\0\0\0\0\0\0\x07", 9, "TiDB table 45, row 7"),
    (b"t\x80\0\0\0\0\0\0\x2d_r\x01ab\0\0\0\0\0\0\xf9", 9, "TiDB table 45, row (ab)"),
    (
        b"t\x80\0\0\0\0\0\0\x2d_i\x80\0\0\0\0\0\0\x02\x03\x7f\xff\xff\xff\xff\xff\xff\xff\0\x06\x01",
        9,
        "TiDB table 45, index 2, entry (-1, NULL), ...",
    ),
    (b"x\0\0\x07t\x80\0\0\0\0\0\0\x2d_r", 13, "keyspace 7, TiDB table 45, rows"),
    (
        b"mDB:2\0\0\0\0\xfb\0\0\0\0\0\0\0hTable:45\xff\0\0\0\0\0\0\0\0\xf7",
        1,
        "TiDB metadata, DB:2, field Table:45",
    ),
    (
        b"/*shop\0*eu\0*user\0*\0\0\0\x01ann\0",
        7,
        "SurrealDB namespace shop, database eu, table user, record ann",
    ),
    (
        b"/*\0\0\0\x01*\0\0\0\x02*user\0*\x03ann\0",
        6,
        "SurrealDB namespace #1, database #2, table user, record ann",
    ),
    (
        b"/*shop\0*eu\0*user\0+mail\0*\0",
        7,
        "SurrealDB namespace shop, database eu, table user, index mail, ...",
    ),
    (b"/!nsshop\0", 2, "SurrealDB metadata, definition !ns, shop"),
];

fn hashes() -> impl Iterator<Item = [u8; 32]> {
    (0..20_000).map(|seed| {
        std::array::from_fn(|index| {
            let mut hasher = DefaultHasher::new();
            (seed, index).hash(&mut hasher);
            hasher.finish() as u8
        })
    })
}

#[test]
fn known_keys_are_named_with_their_owner() {
    for &(bytes, prefix, words) in KNOWN {
        let key = Key::from(bytes);
        assert_eq!(describe(&key).as_deref(), Some(words));
        let owner = owner(&key);
        assert_eq!(owner.prefix.as_bytes(), &bytes[..prefix], "{words}");
        assert!(words.starts_with(&owner.name.unwrap()), "{words}");
    }
}

#[test]
fn a_key_cut_anywhere_has_the_same_owner_or_none() {
    for &(bytes, ..) in KNOWN {
        let whole = owner(&bytes.into());
        for length in 0..bytes.len() {
            let cut = owner(&bytes[..length].into());
            assert!(bytes[..length].starts_with(cut.prefix.as_bytes()));
            assert!(cut.name.is_none() || cut == whole, "{cut:?} is not {whole:?}");
        }
    }
}

#[test]
fn lookalikes_are_not_guessed() {
    let lookalikes: [(&[u8], &[u8]); 9] = [
        (b"", b""),
        (b"table_row_1", b"table_"),
        (b"metadata:1234567890", b"metadata:"),
        (b"/*comment*/", b"/"),
        (b"/!nice", b"/"),
        (b"/registry/pods/a", b"/registry/"),
        (b"volc\xfdA12345678I", b"volc\xfd"),
        (b"x\0\0\x07user:1", b"x\0\0\x07"),
        (b"k000123", b"k"),
    ];
    for (bytes, prefix) in lookalikes {
        assert_eq!(describe(&bytes.into()), None);
        let owner = owner(&bytes.into());
        assert_eq!((owner.prefix, owner.name), (prefix.into(), None));
    }
}

#[test]
fn hashed_and_numbered_keys_have_no_name_and_few_owners() {
    let (mut binary, mut text) = (BTreeSet::new(), BTreeSet::new());
    for (number, hash) in hashes().enumerate() {
        let key = Key::from(&hash[..]);
        assert_eq!(describe(&key), None, "{key}");
        binary.insert(owner(&key).prefix);
        text.insert(owner(&format!("{:x}-4000", Key::from(&hash[..4])).into()).prefix);
        text.insert(owner(&format!("user{number}:name").into()).prefix);
    }
    assert!(binary.len() < 320 && text.len() < 32, "{} and {}", binary.len(), text.len());
}

#[test]
fn any_bytes_after_a_known_start_are_shown_briefly_and_safely() {
    for (hash, &(bytes, ..)) in hashes().zip(KNOWN.iter().cycle()).take(5_000) {
        let start = &bytes[..usize::from(hash[0]) % (bytes.len() + 1)];
        let tail = hash[2..][..usize::from(hash[1]) % 30].repeat(1 + usize::from(hash[2] % 2) * 99);
        let shown = describe(&Key::from([start, &tail].concat())).unwrap_or_default();
        assert!(shown.len() < 500 && !shown.contains(char::is_control), "{shown}");
    }
}

#[test]
fn seaweedfs_is_read_in_a_known_directory_or_once_declared() {
    let root = b"\x42\x09\x9b\x4a\xf0\x21\xe5\x3f\xd8\xfd\x4e\x05\x6c\x25\x68\xd7\xc2\xe3\xff\xa8";
    let key = |hash: &[u8]| Key::from([b"weed1", hash, b"a.txt"].concat());
    assert_eq!(describe(&key(root)).unwrap(), "SeaweedFS filer, directory /, entry a.txt");
    assert_eq!(describe(&key(&[0xab; 20])), None);

    declare_seaweedfs("weed1".into());
    let words = format!("SeaweedFS filer, directory with SHA-1 {}, entry a.txt", "ab".repeat(20));
    assert_eq!(describe(&key(&[0xab; 20])), Some(words));
    assert_eq!(owner(&key(root)).prefix, "weed1".into());
}
