//! The hosts that a sandbox may reach. One is written `NAME`, `*.NAME` or either with `:PORT`.

use crate::{Problem, headline};

/// A name with no port stands for these.
const WEB_PORTS: [u16; 2] = [80, 443];

fn split(host: &str) -> (&str, Option<u16>) {
    let port = host
        .rsplit_once(':')
        .and_then(|(name, port)| Some((name, Some(port.parse().ok()?))));
    match port.unwrap_or((host, None)) {
        ("127.0.0.1" | "[::1]", port) => ("localhost", port),
        other => other,
    }
}

/// In lower case.
pub fn check_host(typed: &str) -> Result<String, Problem> {
    let host = typed.trim().to_ascii_lowercase();
    let name = split(&host).0;
    let name = name.strip_prefix("*.").unwrap_or(name);
    let is_label = |it: &str| {
        !it.is_empty()
            && it
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if name.len() > 253 || !name.split('.').all(is_label) {
        let hint = "write it as `example.com`, `*.example.com` or `localhost:4873`.";
        return Err(Problem::invalid(
            format!("`{}` is not the name of a host", headline(typed, 80)),
            hint,
        ));
    }
    Ok(host)
}

/// `address` is `HOST:PORT`.
pub fn host_matches(host: &str, address: &str) -> bool {
    let ((pattern, port), (name, Some(wanted))) = (split(host), split(address)) else {
        return false;
    };
    let is_named = pattern
        .strip_prefix('*')
        .map_or(pattern == name, |domain| name.ends_with(domain));
    is_named && port.map_or(WEB_PORTS.contains(&wanted), |port| port == wanted)
}

/// Its port, if it is on this machine.
pub fn loopback_port(host: &str) -> Option<u16> {
    if let ("localhost", port) = split(host) {
        port
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_stands_for_its_own_name_and_port() {
        for (host, address, matches) in [
            ("example.com", "example.com:443", true),
            ("example.com", "example.com:22", false),
            ("example.com", "a.example.com:443", false),
            ("*.example.com", "a.example.com:80", true),
            ("*.example.com", "badexample.com:80", false),
            ("localhost:9", "127.0.0.1:9", true),
            ("localhost:9", "localhost:10", false),
        ] {
            assert_eq!(host_matches(host, address), matches, "{host} {address}");
        }
        assert!(
            ["", "*", "https://a.b", "a b", "a:99999"]
                .iter()
                .all(|typed| check_host(typed).is_err())
        );
    }
}
