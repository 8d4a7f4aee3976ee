//! Addresses as people type them and as PD advertises them.

use std::fmt;

use http::uri::Authority;

/// A host name has at most 253 bytes. Longer text is no address, and is not repeated.
const LONGEST: usize = 300;

/// A checked `host:port`, and whether it came with the `https` scheme.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    authority: Authority,
    port: u16,
    demands_tls: bool,
}

impl Address {
    /// Accepts `host:port` with an optional `http` or `https` scheme, surrounding spaces and
    /// trailing slashes. The error is a sentence for the user.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.contains('@') {
            // The text may hold a password, so it is not repeated.
            return Err("an address cannot hold a user name or a password".to_owned());
        }
        if text.len() > LONGEST {
            return Err(format!("bad address: it is {} bytes long", text.len()));
        }
        let refuse = |why: &str| format!("bad address {text:?}: {why}");
        if text.contains(char::is_whitespace) {
            return Err(refuse("expected host:port, and commas between addresses"));
        }
        let (demands_tls, rest) = match text.split_once("://") {
            None => (false, text),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            Some(_) => return Err(refuse("the scheme must be http or https, or left out")),
        };
        let rest = rest.trim_end_matches('/');
        if rest.contains(['/', '?', '#']) {
            return Err(refuse("expected host:port, with no path"));
        }
        let authority = (rest.to_ascii_lowercase().parse::<Authority>().ok())
            .filter(|authority| !authority.host().is_empty())
            .ok_or_else(|| refuse("expected host:port, with an IPv6 host in brackets"))?;
        match authority.port_u16() {
            Some(port) if port > 0 => Ok(Self { authority, port, demands_tls }),
            _ => Err(refuse("expected a port from 1 to 65535 after the host; PD's is often 2379")),
        }
    }

    /// Parses every address in `entries`, each of which may be a list with commas.
    pub(crate) fn parse_all(entries: &[String]) -> Result<Vec<Self>, String> {
        let items = entries.iter().flat_map(|entry| entry.split(','));
        items.filter(|item| !item.trim().is_empty()).map(Self::parse).collect()
    }

    /// The host name or IP address, without the brackets of IPv6.
    pub(crate) fn host(&self) -> &str {
        self.authority.host().trim_start_matches('[').trim_end_matches(']')
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn authority(&self) -> &str {
        self.authority.as_str()
    }

    pub(crate) fn demands_tls(&self) -> bool {
        self.demands_tls
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.demands_tls { "https://" } else { "" };
        write!(f, "{scheme}{}", self.authority)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_variations_name_the_same_address() {
        for text in ["pd:2379", " pd:2379\t", "http://pd:2379", "HTTP://PD:2379/", "pd:2379//"] {
            assert_eq!(Address::parse(text).unwrap().to_string(), "pd:2379", "{text:?}");
        }
    }

    #[test]
    fn https_is_remembered_and_ipv6_loses_its_brackets() {
        let address = Address::parse("https://[::1]:2379/").unwrap();
        assert_eq!((address.host(), address.port(), address.demands_tls()), ("::1", 2379, true));
    }

    #[test]
    fn lists_may_have_spaces_and_stray_commas() {
        let parsed = Address::parse_all(&["a:1, b:2,".to_owned(), "c:3".to_owned()]).unwrap();
        assert_eq!(
            parsed.iter().map(Address::authority).collect::<Vec<_>>(),
            ["a:1", "b:2", "c:3"]
        );
    }

    #[test]
    fn a_bad_address_is_refused_with_the_reason() {
        for (text, reason) in [
            ("pd", "expected a port"),
            ("pd:0", "expected a port"),
            ("pd:70000", "expected a port"),
            (":2379", "expected host:port"),
            ("::1:2379", "in brackets"),
            ("a:1 b:2", "commas between addresses"),
            ("tikv://pd:2379", "scheme"),
            ("http://pd:2379/dashboard", "no path"),
        ] {
            let error = Address::parse(text).unwrap_err();
            assert!(error.contains(reason), "{text:?} gave {error:?}");
        }
    }

    #[test]
    fn a_password_in_an_address_is_not_repeated() {
        assert!(!Address::parse("http://root:hunter2@pd:2379").unwrap_err().contains("hunter2"));
    }

    proptest::proptest! {
        #[test]
        fn whatever_parses_prints_as_itself(text in "(https?://)?[a-c0-9:.\\[\\]/ %é-]{0,12}") {
            if let Ok(address) = Address::parse(&text) {
                assert_eq!(Address::parse(&address.to_string()), Ok(address));
            }
        }
    }
}
