//! Keys, as locktide, TiKV's tools and the logs print them.
//!
//! Any bytes can be a key. So text is first read literally, and [`unwrapped`] then says whether
//! those bytes are unmistakably some other key in a wrapping.

use locktide_ops::gcutil::{EncodedKey, Key};
use locktide_ops::layout;

const ESCAPES: &str = r#"a backslash starts \xNN, three octal digits, \n, \r, \t, \', \" or \\"#;

/// The length of a group of an encoded key, with its marker.
const GROUP: usize = 9;

/// Reads hex in either case, with or without `0x`, quotes, or spaces between the bytes.
pub fn hex_key(text: &str) -> Result<Key, String> {
    let text = super::unquoted(text).to_lowercase();
    let words = text.split(|c: char| c.is_whitespace() || c == ':');
    let words = words.map(|word| hex::decode(word.trim_start_matches("0x")));
    match words.collect::<Result<Vec<_>, _>>() {
        Ok(words) => Ok(words.concat().into()),
        Err(_) if text.contains('\\') => Err("this is escaped text; give it to --prefix".into()),
        Err(_) => Err("expected two hex digits for each byte; for text, use --prefix".into()),
    }
}

/// Reads text with the escapes of Rust, of Go, and of TiKV's tools.
pub fn escaped_key(text: &str) -> Result<Key, String> {
    let starts = ["<JuiceFS ", "<SeaweedFS ", "<SurrealDB ", "<TiDB ", "<keyspace "];
    if starts.iter().any(|start| text.starts_with(start)) {
        return Err("this describes a key; --hex shows the key itself, for --hex-prefix".into());
    }
    let (mut key, mut rest) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        key.extend(plain.bytes());
        rest = unescape(escape, &mut key).ok_or(ESCAPES)?;
    }
    key.extend(rest.bytes());
    Ok(key.into())
}

/// Adds the bytes of the escape that `text` starts with, and returns what follows it.
fn unescape<'a>(text: &'a str, key: &mut Vec<u8>) -> Option<&'a str> {
    let number = |digits: Option<&str>, radix| {
        u32::from_str_radix(digits.filter(|digits| !digits.starts_with('+'))?, radix).ok()
    };
    let (byte, length) = match *text.as_bytes() {
        [b'x', ..] => (number(text.get(1..3), 16)?, 3),
        [b'0'..=b'7', b'0'..=b'7', ..] => (number(text.get(..3), 8)?, 3),
        [b'u', ..] => {
            key.extend(char::from_u32(number(text.get(1..5), 16)?)?.to_string().bytes());
            return text.get(5..);
        }
        [letter, ..] => {
            let index = br#"0abfnrtv\'""#.iter().position(|&known| known == letter)?;
            (b"\0\x07\x08\x0c\n\r\t\x0b\\'\""[index].into(), 1)
        }
        [] => return None,
    };
    key.push(byte.try_into().ok()?);
    text.get(length..)
}

/// Returns the key that `key` stands for, if it is one in quotes, in hex, or as stores encode it.
pub fn unwrapped(key: &Key) -> Option<Key> {
    let bytes = match key.as_bytes() {
        [b'"', inner @ .., b'"'] | [b'b', b'"', inner @ .., b'"'] if !inner.is_empty() => inner,
        bytes => bytes,
    };
    // Hashes are often kept as hex, so that alone is no proof.
    let from_hex = || {
        let key = hex_key(str::from_utf8(bytes).ok()?).ok()?;
        decoded(key.as_bytes()).or(Some(key).filter(layout::is_known))
    };
    Some(decoded(bytes).or_else(from_hex).unwrap_or_else(|| bytes.into())).filter(|it| it != key)
}

/// Undoes the encoding of region bounds. On disk a key also has `z` before it, and a time after.
fn decoded(bytes: &[u8]) -> Option<Key> {
    let forms = || bytes.strip_prefix(b"z").into_iter().chain([bytes]);
    let whole = forms().find_map(|form| {
        let length = form.len() - if form.len() % GROUP == 8 { 8 } else { 0 };
        EncodedKey::from(form[..length].to_vec()).decode().filter(|key| *key != Key::MIN)
    });
    // Without its last marker, only a known layout shows that a key was encoded.
    let start = |form: &[u8]| {
        let groups = form.chunks(GROUP).map(|group| match group.split_at_checked(GROUP - 1) {
            Some((data, [] | [0xFF])) => Some(data),
            Some(_) => None,
            None => Some(group),
        });
        Some(groups.collect::<Option<Vec<_>>>()?.concat().into()).filter(layout::is_known)
    };
    whole.or_else(|| forms().filter(|_| !layout::is_known(&bytes.into())).find_map(start))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn meant(text: &str) -> Key {
        let key = escaped_key(text).unwrap();
        unwrapped(&key).unwrap_or(key)
    }

    #[test]
    fn a_key_is_read_as_each_tool_prints_it() {
        let row = Key::from(&b"t\x80\0\0\0\0\0\0\x2d_r\x80\0\0\0\0\0\0\x07"[..]);
        for text in [
            r"t\200\000\000\000\000\000\000-_r\200\000\000\000\000\000\000\007",
            r#""t\x80\x00\x00\x00\x00\x00\x00-_r\x80\x00\x00\x00\x00\x00\x00\a""#,
            r#"b"t\x80\0\0\0\0\0\0-_r\x80\0\0\0\0\0\0\x07""#,
            r"zt\200\000\000\000\000\000\000\377-_r\200\000\000\000\000\377\000\000\007\000\000\000\000\000\372",
            "74800000000000002D5F728000000000000007",
            "7480000000000000FF2D5F728000000000FF0000070000000000FA",
            "0X7A7480000000000000FF2D5F728000000000FF0000070000000000FAF9C3A1B2C3D3FFFE",
        ] {
            assert_eq!(meant(text), row, "{text}");
        }
        assert_eq!(meant("7480000000000000FF2D5F72").as_bytes(), &row.as_bytes()[..11]);
        assert_eq!(hex_key(" 0X74 0x80\r"), hex_key("7480"));
    }

    #[test]
    fn a_key_that_may_be_meant_as_it_stands_is_left_alone() {
        for text in ["3fa9c2d4e5f60718", "cafe", "zebra", r"zoo\xfdA", "\"", "12345678", ""] {
            assert_eq!(unwrapped(&escaped_key(text).unwrap()), None, "{text}");
        }
    }

    #[test]
    fn a_broken_escape_is_refused() {
        for text in [r"a\", r"\x", r"\x1", r"\xzz", r"\x+1", r"\q", r"\xé", r"\400", r"\12", r"\é"]
        {
            assert_eq!(escaped_key(text), Err(ESCAPES.to_owned()), "{text}");
        }
    }

    proptest! {
        #[test]
        fn a_listed_key_reads_back(bytes: Vec<u8>) {
            let key = Key::from(bytes);
            let shown = format!("{key:#}");
            prop_assert_eq!(escaped_key(&shown[1..shown.len() - 1]), Ok(key.clone()));
            prop_assert_eq!(hex_key(&hex::encode_upper(&key)), Ok(key));
        }

        #[test]
        fn an_encoded_key_reads_back(bytes in prop::collection::vec(any::<u8>(), 1..40)) {
            let key = Key::from(bytes);
            prop_assert_eq!(unwrapped(&key.encode().into_bytes().into()), Some(key));
        }

        #[test]
        fn any_text_is_refused_or_gives_a_key_no_longer_than_itself(
            text in r"(\\[xu]?|[0-9a-fé]|\PC){0,12}"
        ) {
            for key in [escaped_key(&text), hex_key(&text)].into_iter().flatten() {
                prop_assert!(unwrapped(&key).unwrap_or(key).as_bytes().len() <= text.len());
            }
        }

        #[test]
        fn text_without_a_backslash_is_its_own_key(text in r"[^\\]{0,20}") {
            prop_assert_eq!(escaped_key(&text), Ok(Key::from(text)));
        }
    }
}
