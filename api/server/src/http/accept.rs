//! Media types: what a client sent, and which it wants back.

use axum::http::{HeaderMap, header};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    /// Every well-formed request gets status 200, as older clients expect.
    Json,
    /// A request that could not be executed gets status 400.
    GraphqlResponse,
    EventStream,
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Json => "application/json; charset=utf-8",
            Self::GraphqlResponse => "application/graphql-response+json; charset=utf-8",
            Self::EventStream => "text/event-stream; charset=utf-8",
        }
    }

    fn matching(essence: &str) -> Option<Self> {
        match essence {
            "application/json" | "application/*" | "*/*" => Some(Self::Json),
            "application/graphql-response+json" => Some(Self::GraphqlResponse),
            "text/event-stream" => Some(Self::EventStream),
            _ => None,
        }
    }
}

/// The formats that the client accepts, best first.
pub(super) fn formats(headers: &HeaderMap) -> Vec<Format> {
    let mut ranges = ranges(headers);
    if ranges.is_empty() {
        return vec![Format::Json];
    }
    ranges.sort_by(|a, b| {
        b.quality()
            .total_cmp(&a.quality())
            .then(a.is_wildcard().cmp(&b.is_wildcard()))
    });
    ranges
        .iter()
        .filter(|range| range.quality() > 0.0)
        .filter_map(|range| Format::matching(range.essence()))
        .collect()
}

pub(super) fn wants_a_page(headers: &HeaderMap) -> bool {
    ranges(headers)
        .iter()
        .any(|range| range.essence() == "text/html")
}

pub(super) fn body_is_json(headers: &HeaderMap) -> bool {
    let sent = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .map(MediaType::new);
    sent.is_some_and(|sent| {
        sent.essence() == "application/json"
            && matches!(sent.parameter("charset"), None | Some("utf-8" | "utf8"))
    })
}

fn ranges(headers: &HeaderMap) -> Vec<MediaType> {
    let lists = headers
        .get_all(header::ACCEPT)
        .iter()
        .filter_map(|value| value.to_str().ok());
    lists
        .flat_map(|list| list.split(','))
        .map(MediaType::new)
        .filter(|range| !range.essence().is_empty())
        .collect()
}

struct MediaType(String);

impl MediaType {
    fn new(text: &str) -> Self {
        Self(text.to_ascii_lowercase())
    }

    fn essence(&self) -> &str {
        self.0.split(';').next().unwrap_or_default().trim()
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        let mut parameters = self
            .0
            .split(';')
            .filter_map(|parameter| parameter.trim().split_once('='));
        parameters
            .find(|(key, _)| *key == name)
            .map(|(_, value)| value.trim_matches('"'))
    }

    fn quality(&self) -> f32 {
        self.parameter("q")
            .and_then(|quality| quality.parse().ok())
            .unwrap_or(1.0)
    }

    fn is_wildcard(&self) -> bool {
        self.essence().ends_with('*')
    }
}

#[cfg(test)]
mod tests {
    use super::Format::*;
    use super::*;

    #[test]
    fn formats_are_ranked_by_quality_then_by_precision_then_by_order() {
        let ranked = |accept: &str| {
            formats(&HeaderMap::from_iter([(
                header::ACCEPT,
                accept.parse().unwrap(),
            )]))
        };
        assert_eq!(
            ranked("application/json;q=0.9, Application/GraphQL-Response+JSON"),
            [GraphqlResponse, Json]
        );
        assert_eq!(ranked("*/*, text/event-stream"), [EventStream, Json]);
        assert_eq!(
            ranked("application/json, text/event-stream"),
            [Json, EventStream]
        );
        assert_eq!(ranked("text/event-stream; q=0, image/png"), []);
        assert_eq!(ranked(""), [Json]);
    }

    #[test]
    fn a_body_is_json_in_utf_8() {
        let is_json = |sent: &str| {
            body_is_json(&HeaderMap::from_iter([(
                header::CONTENT_TYPE,
                sent.parse().unwrap(),
            )]))
        };
        assert!(is_json("application/json") && is_json(r#"Application/JSON; charset="UTF-8""#));
        assert!(!is_json("text/plain") && !is_json("application/json; charset=utf-16"));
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
        fn only_a_format_that_was_asked_for_is_chosen(text in mangled(&["application/json;q=0.5, text/event-stream, */*;q=0"])) {
            let Ok(value) = text.parse() else { return Ok(()) };
            let chosen = formats(&HeaderMap::from_iter([(header::ACCEPT, value)]));
            prop_assert!(!chosen.contains(&Format::EventStream) || text.contains("text/"));
        }
    }
}
