//! Lists of PD's addresses, in the forms that TiKV's applications take. The client checks each one.

/// What the text after one `--pd` holds.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Addresses<'a> {
    pub members: Vec<&'a str>,
    /// Whether it was an application's URL with a path, such as a JuiceFS volume.
    pub has_path: bool,
    /// Whether that URL names TLS files.
    pub has_tls: bool,
}

/// Splits a list, or an application's `tikv://a:2379,b:2379/volume?options`.
pub fn addresses(text: &str) -> Addresses<'_> {
    let text = super::unquoted(text);
    if text.contains('@') {
        // The client refuses it without repeating it. Cut up, a part of a password could be shown.
        return Addresses { members: vec![text], ..Addresses::default() };
    }
    let (list, path, query) = match after_scheme(text) {
        Some(url) => {
            let (url, query) = url.split_once('?').unwrap_or((url, ""));
            let (list, path) = url.split_once('/').unwrap_or((url, ""));
            (list, path, query)
        }
        // An IPv6 address starts with a bracket too, but does not end with one.
        None => match text.strip_prefix('[').and_then(|list| list.strip_suffix(']')) {
            Some(list) if list.contains([',', '.', '"', '\'']) => (list, "", ""),
            _ => (text, "", ""),
        },
    };
    let members = list.split(|c: char| c.is_whitespace() || ",;，\"'".contains(c));
    let members = members.map(|member| after_scheme(member).unwrap_or(member));
    Addresses {
        members: members.filter(|member| !member.is_empty()).collect(),
        has_path: !path.is_empty(),
        has_tls: query.split('&').any(|option| option.starts_with("ca=")),
    }
}

fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once("://")?;
    // In a list of URLs, each is taken by itself.
    let is_one = !rest.to_ascii_lowercase().contains("tikv://");
    (scheme.eq_ignore_ascii_case("tikv") && is_one).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_a_list_gives_its_members() {
        for text in [
            "a:1,b:2",
            " a:1 b:2\r\n",
            "a:1; b:2;",
            r#"["a:1", "b:2"]"#,
            "'tikv://a:1,b:2/volume?gc-interval=0'",
            "TIKV://a:1,b:2?disableGC=true",
            "tikv://a:1,tikv://b:2",
        ] {
            assert_eq!(addresses(text).members, ["a:1", "b:2"], "{text}");
        }
        assert_eq!(addresses("[::1]:1,https://b:2/").members, ["[::1]:1", "https://b:2/"]);
        assert_eq!(addresses("root:my secret@a:1").members.len(), 1);
    }
}
