//! The `web_fetch` tool. A page must not be able to talk a model into reading the user's own network.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Response, Url};

use super::{Told, ToolError};
use crate::http;

const MOST_REDIRECTS: usize = 5;
const LONGEST_LINE: usize = 400;
const LARGEST_PAGE: usize = 2 * 1024 * 1024;
const TIMEOUT: Duration = Duration::from_secs(60);

/// `private_hosts` are the names and addresses that may be fetched although they are not public.
pub async fn fetch(url: &str, private_hosts: &[String]) -> Told {
    let follow = async {
        let invalid = |error| ToolError(format!("That is not a URL: {error}."));
        let mut url = Url::parse(url).map_err(invalid)?;
        for _ in 0..=MOST_REDIRECTS {
            let response = get(&url, private_hosts).await?;
            match response
                .headers()
                .get(LOCATION)
                .and_then(|location| location.to_str().ok())
            {
                Some(next) if response.status().is_redirection() => {
                    url = url.join(next).map_err(invalid)?
                }
                _ => return read(response).await,
            }
        }
        Err(ToolError(format!(
            "It redirects more than {MOST_REDIRECTS} times."
        )))
    };
    let late = |_| {
        ToolError(format!(
            "The page did not come within {} seconds.",
            TIMEOUT.as_secs()
        ))
    };
    tokio::time::timeout(TIMEOUT, follow).await.map_err(late)?
}

async fn get(url: &Url, private_hosts: &[String]) -> Told<Response> {
    let (Some(host), Some(port), "http" | "https") =
        (url.host_str(), url.port_or_known_default(), url.scheme())
    else {
        return Err(ToolError("Only http and https URLs can be fetched.".into()));
    };
    let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await;
    let addresses: Vec<SocketAddr> = found
        .map_err(|error| ToolError(format!("Cannot find {host}: {error}.")))?
        .collect();
    let names = [host.to_owned(), format!("{host}:{port}")];
    let is_allowed = private_hosts
        .iter()
        .any(|allowed| names.contains(&allowed.to_ascii_lowercase()));
    if !is_allowed && !addresses.iter().all(|address| is_public(address.ip())) {
        let way_out = "The user can allow it with the setting `web_fetch_private_hosts`";
        return Err(ToolError(format!(
            "{host} is a private address, so it was not fetched. {way_out}."
        )));
    }
    // It connects to the addresses that were checked. A second lookup, or a proxy's, could give others.
    let client = http::builder(url.as_str())
        .no_proxy()
        .resolve_to_addrs(host, &addresses)
        .build()
        .map_err(failed)?;
    client.get(url.clone()).send().await.map_err(failed)
}

async fn read(mut response: Response) -> Told {
    let is_html = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|it| it.to_str().ok())
        .is_some_and(|it| it.contains("html"));
    let mut body = Vec::new();
    while body.len() < LARGEST_PAGE
        && let Some(chunk) = response.chunk().await.map_err(failed)?
    {
        body.extend(chunk);
    }
    if body.contains(&0) {
        return Err(ToolError("That is not text.".into()));
    }
    let text = match is_html {
        true => tokio::task::spawn_blocking(move || text_of_page(&body))
            .await
            .map_err(unreadable)??,
        false => String::from_utf8_lossy(&body).into_owned(),
    };
    if response.status().is_success() {
        Ok(text)
    } else {
        Err(ToolError(format!("{}\n{text}", response.status())))
    }
}

/// Links become footnotes, so that the model can follow them.
fn text_of_page(html: &[u8]) -> Told {
    let plain = html2text::config::plain()
        .raw_mode(true)
        .allow_width_overflow()
        .no_link_wrapping();
    Ok(plain
        .string_from_read(html, LONGEST_LINE)
        .map_err(unreadable)?
        .trim_end()
        .to_owned())
}

fn unreadable(error: impl std::fmt::Display) -> ToolError {
    ToolError(format!("The page cannot be read: {error}."))
}

fn failed(error: reqwest::Error) -> ToolError {
    ToolError(format!("The request failed: {}.", http::cause(error)))
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let special = matches!(
                address.octets(),
                [0 | 127 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            !(special
                || address.is_private()
                || address.is_link_local()
                || address.is_documentation())
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address, and lead to it.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [0x2001, ..0x200 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_page_keeps_its_words_and_links_and_loses_its_scripts() {
        let html = "<h1>Gr&ouml;&szlig;e</h1><script>if (a > b) {}</script><!-- x --><p>a &lt; <a href='/next'>b</a><a";
        let text = super::text_of_page(html.as_bytes())
            .map_err(|error| error.0)
            .unwrap();
        assert_eq!(text, "# Größe\n\na < [b][1]\n\n[1]: /next");
    }

    #[test]
    fn a_deeply_nested_page_is_read() {
        for tag in ["<div>", "<b>", "<table><td>"] {
            let html = tag.repeat(3000) + "bottom";
            assert!(
                super::text_of_page(html.as_bytes()).is_ok_and(|text| text.contains("bottom")),
                "{tag}"
            );
        }
    }

    use super::is_public;

    #[test]
    fn only_addresses_of_the_open_internet_are_public() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.0.1 198.18.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001::1 fc00::1 fe80::1 ff02::1";
        let public = "93.184.216.34 172.32.0.1 100.128.0.1 ::ffff:93.184.216.34 64:ff9b::5db8:d822 2606:2800::1";
        for (addresses, expected) in [(private, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
