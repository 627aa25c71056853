//! Which Host and Origin values are ours.
//!
//! The Host check stops a web page from reaching the port through a name that it controls (DNS rebinding), so only
//! the name matters, and a tunnel may change the port. The Origin check stops a page from calling it directly.

use std::io;
use std::net::IpAddr;

use axum::http::uri::Authority;

/// Checks one entry of the `allowed_hosts` setting, so that a bad one is reported where it is read.
pub fn check_allowed_host(entry: &str) -> Result<(), String> {
    Site::from_entry(entry).map(drop)
}

pub(super) struct Sites {
    listening: IpAddr,
    allowed: Vec<Site>,
}

impl Sites {
    pub fn new(listening: IpAddr, allowed_hosts: &[String]) -> io::Result<Self> {
        let allowed = allowed_hosts
            .iter()
            .map(|entry| Site::from_entry(entry))
            .collect::<Result<_, _>>();
        let allowed =
            allowed.map_err(|cause| io::Error::other(format!("in `allowed_hosts`, {cause}")))?;
        Ok(Self {
            listening: listening.to_canonical(),
            allowed,
        })
    }

    pub fn admits_host(&self, host: &str) -> bool {
        let Some(Site {
            scheme: None, name, ..
        }) = Site::parse(host)
        else {
            return false;
        };
        let listened_on = matches!(name, Name::Address(ip) if ip == self.listening || self.listening.is_unspecified());
        name.is_loopback() || listened_on || self.allowed.iter().any(|site| site.name == name)
    }

    /// Whether a page from `origin` may call this server under the admitted name `host`.
    pub fn admits_origin(&self, origin: &str, host: &str) -> bool {
        let Some(origin) = Site::parse(origin).filter(|origin| origin.scheme.is_some()) else {
            return false;
        };
        self.allowed.iter().any(|site| site.covers(&origin))
            || Site::parse(&format!("http://{host}"))
                .is_some_and(|own| self.is_same_server(&own, &origin))
    }

    fn is_same_server(&self, own: &Site, origin: &Site) -> bool {
        let other_spelling = own.name.is_loopback()
            && (origin.name.is_localhost() || origin.name == Name::Address(self.listening));
        (own.scheme == origin.scheme && own.port == origin.port)
            && (own.name == origin.name || other_spelling)
    }
}

/// `[SCHEME://]NAME[:PORT]`, in lower case. `http` and `https` imply their ports.
struct Site {
    scheme: Option<String>,
    name: Name,
    port: Option<u16>,
}

impl Site {
    fn from_entry(entry: &str) -> Result<Self, String> {
        Self::parse(entry.trim().trim_end_matches('/')).ok_or_else(|| {
            format!("`{entry}` is not of the form [SCHEME://]NAME[:PORT], such as deck.example.com")
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (scheme, rest) = text
            .split_once("://")
            .map_or((None, &*text), |(scheme, rest)| (Some(scheme), rest));
        let (name, port) = match rest.parse::<IpAddr>() {
            // An IPv6 address without brackets, as a person may write it in the setting.
            Ok(address) => (Name::Address(address.to_canonical()), None),
            Err(_) => {
                let authority = rest.parse::<Authority>().ok()?;
                let port = match rest.strip_prefix(authority.host())? {
                    "" => None,
                    suffix => Some(suffix.strip_prefix(':')?.parse().ok()?),
                };
                (Name::parse(authority.host())?, port)
            }
        };
        let implied = match scheme {
            Some("http") => Some(80),
            Some("https") => Some(443),
            _ => None,
        };
        Some(Self {
            scheme: scheme.map(str::to_owned),
            name,
            port: port.or(implied),
        })
    }

    /// A part that an entry leaves out matches anything.
    fn covers(&self, origin: &Self) -> bool {
        self.name == origin.name
            && (self.scheme.is_none() || self.scheme == origin.scheme)
            && (self.port.is_none() || self.port == origin.port)
    }
}

#[derive(PartialEq)]
enum Name {
    Address(IpAddr),
    Domain(String),
}

impl Name {
    fn parse(host: &str) -> Option<Self> {
        if let Ok(address) = host.trim_matches(['[', ']']).parse::<IpAddr>() {
            return Some(Self::Address(address.to_canonical()));
        }
        let well_formed = !host.is_empty()
            && host
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        well_formed.then(|| Self::Domain(host.to_owned()))
    }

    fn is_localhost(&self) -> bool {
        matches!(self, Self::Domain(name) if name == "localhost")
    }

    fn is_loopback(&self) -> bool {
        self.is_localhost() || matches!(self, Self::Address(address) if address.is_loopback())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sites(listening: &str, allowed: &[&str]) -> io::Result<Sites> {
        Sites::new(
            listening.parse().unwrap(),
            &allowed
                .iter()
                .map(|&entry| entry.to_owned())
                .collect::<Vec<_>>(),
        )
    }

    #[track_caller]
    fn assert_divides(admits: impl Fn(&str) -> bool, admitted: &[&str], refused: &[&str]) {
        for value in admitted.iter().chain(refused) {
            assert_eq!(admits(value), admitted.contains(value), "{value}");
        }
    }

    #[test]
    fn by_default_the_host_is_a_loopback_name_on_any_port() {
        let sites = sites("127.0.0.1", &[]).unwrap();
        assert_divides(
            |host| sites.admits_host(host),
            &[
                "localhost",
                "LocalHost:4790",
                "127.0.0.1:9",
                "127.8.8.8",
                "[::1]:4790",
                "[::ffff:127.0.0.1]",
            ],
            &[
                "",
                "evil.test",
                "localhost.evil.test",
                "127.0.0.1.evil.test",
                "192.0.2.7",
                "0.0.0.0:4790",
            ],
        );
    }

    #[test]
    fn a_host_that_is_more_than_a_name_and_a_port_is_refused() {
        let sites = sites("127.0.0.1", &[]).unwrap();
        for host in [
            "a@localhost",
            "localhost:1@localhost",
            "localhost/x",
            "http://localhost",
            "localhost:x",
        ] {
            assert!(!sites.admits_host(host), "{host}");
        }
    }

    #[test]
    fn the_listening_address_is_a_host_and_a_wildcard_stands_for_every_address() {
        let one = sites("192.0.2.7", &[]).unwrap();
        let all = sites("::", &[]).unwrap();
        assert_divides(
            |host| one.admits_host(host),
            &["192.0.2.7:4790"],
            &["192.0.2.8:4790"],
        );
        assert_divides(
            |host| all.admits_host(host),
            &["192.0.2.8:4790", "[2001:db8::1]"],
            &["evil.test"],
        );
    }

    #[test]
    fn an_allowed_host_may_be_written_in_any_case_and_with_a_port_or_scheme() {
        for entry in [
            "deck.test",
            "Deck.TEST",
            "deck.test:8443",
            "https://deck.test/",
            " HTTPS://deck.test:8443",
        ] {
            let sites = sites("127.0.0.1", &[entry]).unwrap();
            assert_divides(
                |host| sites.admits_host(host),
                &["deck.test", "DECK.test:8443"],
                &["a.deck.test"],
            );
        }
        assert!(
            sites("127.0.0.1", &["2001:db8::1"])
                .unwrap()
                .admits_host("[2001:DB8::1]:80")
        );
    }

    #[test]
    fn an_entry_that_could_never_match_is_an_error() {
        for entry in [
            "",
            "*",
            "*.deck.test",
            "deck.test/path",
            "deck.test:99999",
            "a b",
        ] {
            let error = sites("127.0.0.1", &[entry]).err().unwrap();
            assert!(error.to_string().contains("allowed_hosts"), "{entry}");
        }
    }

    #[test]
    fn by_default_the_origin_is_this_server_and_no_other_local_port() {
        let sites = sites("127.0.0.1", &[]).unwrap();
        assert_divides(
            |origin| sites.admits_origin(origin, "127.0.0.1:4790"),
            &["http://127.0.0.1:4790", "http://localhost:4790"],
            &[
                "null",
                "",
                "http://localhost:3000",
                "http://127.0.0.1",
                "http://127.0.0.2:4790",
                "127.0.0.1:4790",
            ],
        );
    }

    #[test]
    fn listening_on_every_address_does_not_admit_pages_from_every_address() {
        let sites = sites("0.0.0.0", &[]).unwrap();
        assert_divides(
            |origin| sites.admits_origin(origin, "192.0.2.7:4790"),
            &["http://192.0.2.7:4790"],
            &[
                "http://192.0.2.8:4790",
                "http://localhost:4790",
                "https://192.0.2.7:4790",
            ],
        );
    }

    #[test]
    fn an_origin_must_match_every_part_that_its_entry_gives() {
        let sites = sites(
            "127.0.0.1",
            &["any.test", "localhost:5173", "https://tls.test", "null"],
        )
        .unwrap();
        assert_divides(
            |origin| sites.admits_origin(origin, "localhost:4790"),
            &[
                "http://any.test:81",
                "https://any.test",
                "http://localhost:5173",
                "https://tls.test:443",
            ],
            &[
                "http://localhost:5174",
                "http://tls.test",
                "https://tls.test:8443",
                "null",
            ],
        );
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_spelling_of_a_strange_name_is_admitted(text in mangled(&["http://evil.test:80", "evil.test:1@evil.test"])) {
            let sites = Sites::new([127, 0, 0, 1].into(), &["https://deck.test".into()]).unwrap();
            let is_admitted = sites.admits_host(&text) || sites.admits_origin(&text, "localhost");
            prop_assert!(!(is_admitted && text.contains("evil")));
        }
    }
}
