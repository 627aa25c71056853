//! Checks the signature of a webhook's delivery, and reads the little that is used of it.

use chrono::Utc;
use flightdeck_domain::forge::InboundDelivery;
use flightdeck_domain::{Code, Problem, headline};
pub use reqwest::header::HeaderMap;
use ring::hmac;
use serde::Deserialize;
use sha2::{Digest, Sha256};

/// GitHub sends nothing larger.
pub const LARGEST_BODY: usize = 25 << 20;

/// Only the fields that are used, so that the rest of a large payload takes up no memory.
#[derive(Deserialize)]
struct Payload {
    action: Option<String>,
    repository: Option<Part>,
    issue: Option<Part>,
    pull_request: Option<Part>,
    sender: Option<Part>,
}

#[derive(Deserialize)]
struct Part {
    full_name: Option<String>,
    login: Option<String>,
    number: Option<u64>,
}

pub fn bad_signature() -> Problem {
    let hint =
        "give the forge's webhook the secret that the connection's `--webhook-secret` refers to.";
    Problem::new(
        Code::Unauthenticated,
        "the delivery's signature is missing or wrong",
        hint,
    )
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers
        .get(name)?
        .to_str()
        .ok()
        .map(str::trim)
        .filter(|value| !value.is_empty())
}

/// Gitea sends GitHub's headers too, and Forgejo sends all three.
fn branded<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    ["forgejo", "gitea", "github"]
        .iter()
        .find_map(|brand| header(headers, &format!("x-{brand}-{name}")))
}

/// The comparison takes the same time wherever the signatures differ.
fn is_signed(secret: &str, headers: &HeaderMap, bytes: &[u8]) -> bool {
    let hub =
        header(headers, "x-hub-signature-256").and_then(|value| value.strip_prefix("sha256="));
    let tag = hub
        .or_else(|| branded(headers, "signature"))
        .and_then(|tag| hex::decode(tag).ok());
    tag.is_some_and(|tag| {
        hmac::verify(
            &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
            bytes,
            &tag,
        )
        .is_ok()
    })
}

pub fn read(secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<InboundDelivery, Problem> {
    let is_form = header(headers, "content-type")
        .is_some_and(|it| it.to_lowercase().contains("x-www-form-urlencoded"));
    let field = is_form
        .then(|| url::form_urlencoded::parse(body).find(|(name, _)| name == "payload"))
        .flatten();
    let json = field
        .as_ref()
        .map_or(body, |(_, payload)| payload.as_bytes());
    // GitHub signs a form as it is sent, and Gitea signs the JSON inside it.
    if ![body, json]
        .iter()
        .any(|bytes| is_signed(secret, headers, bytes))
    {
        return Err(bad_signature());
    }
    let payload: Payload = serde_json::from_slice(json).map_err(|error| {
        let hint = "send JSON, as the body or as the `payload` field of a form.";
        Problem::invalid(
            format!(
                "the delivery cannot be read: {}",
                headline(&error.to_string(), 200)
            ),
            hint,
        )
    })?;
    let short = |text: &str| headline(text, 200);
    Ok(InboundDelivery {
        id: branded(headers, "delivery").map_or_else(|| hex::encode(Sha256::digest(json)), short),
        at: Utc::now(),
        event: short(branded(headers, "event").unwrap_or_default()),
        action: payload.action.as_deref().map(short),
        repository: payload
            .repository
            .and_then(|it| it.full_name)
            .as_deref()
            .map(short),
        number: payload
            .issue
            .or(payload.pull_request)
            .and_then(|it| it.number),
        sender: payload.sender.and_then(|it| it.login).as_deref().map(short),
        ignored: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_vector_of_githubs_manual_holds() {
        let tag = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let headers = |tag: &str| {
            HeaderMap::from_iter([(
                "x-hub-signature-256".try_into().unwrap(),
                tag.try_into().unwrap(),
            )])
        };
        let holds = |tag: &str, body: &str| {
            is_signed("It's a Secret to Everybody", &headers(tag), body.as_bytes())
        };
        assert!(holds(tag, "Hello, World!"));
        assert!(
            !holds(tag, "Hello, World")
                && !holds(&tag[..tag.len() - 2], "Hello, World!")
                && !holds("sha256=", "")
        );
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    const BODIES: &[&str] = &[
        r#"{"action":"opened","issue":{"number":7}}"#,
        "payload=%7B%22action%22%3A%22a%22%7D",
    ];

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn only_the_secret_makes_a_delivery(body in mangled(BODIES), is_form: bool) {
            let tag = hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"right"), body.as_bytes()));
            let mut headers = HeaderMap::new();
            headers.insert("x-gitea-signature", tag.parse().unwrap());
            if is_form {
                headers.insert("content-type", "application/x-www-form-urlencoded".parse().unwrap());
            }
            let refusal = |secret| read(secret, &headers, body.as_bytes()).err().map(|problem| problem.code);
            prop_assert_eq!(refusal("wrong"), Some(Code::Unauthenticated));
            prop_assert_ne!(refusal("right"), Some(Code::Unauthenticated));
        }
    }
}
