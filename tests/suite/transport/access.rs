//! Tokens, Host and Origin, and what must not reach an error or a log.

use reqwest::{Method, RequestBuilder};
use serde_json::json;
use tokio::io::AsyncReadExt;

use super::{get, post_head, refused, scenario, send};
use crate::fixture::{Api, DEADLINE, Deck};

const PING: &str = "{ __typename }";

fn upgrade(api: &Api) -> RequestBuilder {
    get(api, "/graphql")
        .header("connection", "upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==")
}

/// A request for each route, and the status that it gets when it is let in.
fn every_route(api: &Api) -> [(RequestBuilder, u16); 5] {
    [
        (api.request(PING, json!({})), 200),
        (upgrade(api), 101),
        (get(api, "/healthz"), 200),
        (get(api, "/graphiql"), 200),
        (get(api, "/nowhere"), 404),
    ]
}

#[tokio::test]
async fn a_request_without_a_valid_bearer_token_gets_401() {
    let deck = Deck::start().await;
    let api = deck.api();
    let query = || get(api, "/graphql?query=%7B__typename%7D");
    let requests = [
        query(),
        query().header("accept", "text/event-stream"),
        query().header("authorization", &api.token),
        query().query(&[("token", &api.token)]),
        api.with_token("wrong").request(PING, json!({})),
    ];
    for request in requests {
        let response = send(request).await;
        assert_eq!(
            response.headers()["www-authenticate"],
            r#"Bearer realm="flightdeck""#
        );
        refused(response, 401, "UNAUTHENTICATED").await;
    }
    assert_eq!(send(query().bearer_auth(&api.token)).await.status(), 200);
}

#[tokio::test]
async fn the_token_is_checked_before_the_body_is_read() {
    let deck = Deck::start().await;
    let mut socket = post_head(deck.api(), "wrong", 1000).await;
    let mut status_line = [0; 12];
    tokio::time::timeout(DEADLINE, socket.read_exact(&mut status_line))
        .await
        .unwrap()
        .unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 401");
}

#[tokio::test]
async fn revoking_a_token_ends_its_subscriptions_and_its_websockets() {
    let deck = Deck::start().await;
    let api = deck.api();
    let made = api
        .mutate(
            "createToken",
            json!({ "name": "reader", "scope": "READ" }),
            "secret",
        )
        .await;
    let reader = api.with_token(made["secret"].as_str().unwrap());
    let mut events = reader
        .subscribe(
            r#"subscription { events(after: "0") { position } }"#,
            json!({}),
        )
        .await;
    events.next().await;

    api.mutate("revokeToken", json!({ "name": "reader" }), "position")
        .await;
    let mut last = None;
    while let Some(reply) = events.reply().await {
        last = Some(reply);
    }
    assert_eq!(
        last.unwrap()["errors"][0]["extensions"]["code"],
        "UNAUTHENTICATED"
    );
    scenario(&deck, "websocket.mjs", &["aRevokedTokenStartsNothingMore"]).await;
}

#[tokio::test]
async fn every_route_refuses_a_foreign_host_or_origin() {
    let deck = Deck::start().await;
    let foreign = [
        ("host", "evil.test"),
        ("origin", "http://evil.test"),
        ("origin", "http://localhost:1"),
        ("origin", "null"),
    ];
    for (name, value) in foreign {
        for (request, _) in every_route(deck.api()) {
            let response = send(request.header(name, value)).await;
            assert!(
                !response
                    .headers()
                    .contains_key("access-control-allow-origin")
            );
            let told = refused(response, 403, "FORBIDDEN").await;
            assert!(
                told["hint"].as_str().unwrap().contains("`allowed_hosts`"),
                "{told}"
            );
        }
    }
}

#[tokio::test]
async fn every_route_admits_its_own_origin_and_an_allowed_host() {
    let deck = Deck::new()
        .with("FLIGHTDECK_ALLOWED_HOSTS", "Deck.Test")
        .started()
        .await;
    let own = deck.api().url.as_str();
    for (host, origin) in [
        (own.trim_start_matches("http://"), own),
        ("deck.test", "https://deck.test"),
    ] {
        for (request, status) in every_route(deck.api()) {
            assert_eq!(
                send(request.header("host", host).header("origin", origin))
                    .await
                    .status(),
                status
            );
        }
    }
}

#[tokio::test]
async fn a_page_from_an_allowed_origin_gets_cors_answers_even_to_a_refusal() {
    let deck = Deck::new()
        .with("FLIGHTDECK_ALLOWED_HOSTS", "localhost:5173")
        .started()
        .await;
    let api = deck.api();
    let origin = "http://localhost:5173";
    let preflight = |origin| {
        let request = api
            .http
            .request(Method::OPTIONS, format!("{}/graphql", api.url))
            .header("origin", origin);
        request
            .header("access-control-request-method", "POST")
            .header("access-control-request-headers", "authorization")
    };
    let terms = send(preflight(origin)).await;
    assert_eq!(terms.status(), 204);
    assert_eq!(terms.headers()["access-control-allow-origin"], origin);
    assert_eq!(terms.headers()["access-control-allow-methods"], "GET, POST");
    assert_eq!(
        terms.headers()["access-control-allow-headers"],
        "authorization"
    );
    refused(
        send(preflight("http://localhost:5174")).await,
        403,
        "FORBIDDEN",
    )
    .await;

    for (api, status) in [(api.clone(), 200), (api.with_token("wrong"), 401)] {
        let response = send(api.request(PING, json!({})).header("origin", origin)).await;
        assert_eq!(response.status(), status);
        assert_eq!(response.headers()["access-control-allow-origin"], origin);
    }
}

#[tokio::test]
async fn no_error_and_no_level_of_logging_shows_a_token_or_an_environment() {
    const SECRET: &str = "hunter2";
    let deck = Deck::new().with("FLIGHTDECK_LOG", "trace").started().await;
    let api = deck.api();
    let query = "query Probe($e: [VariableInput!]) { agents(environment: $e) { name } }";
    let misshapen = [
        json!([format!("KEY={SECRET}")]),
        json!(format!("KEY={SECRET}")),
        json!({ "KEY": SECRET }),
        json!([["KEY", SECRET]]),
        json!([{ "name": "KEY", "value": [SECRET] }]),
        json!([{ "value": SECRET }]),
    ];
    for environment in misshapen {
        let reply = api.reply(query, json!({ "e": environment })).await;
        assert_eq!(
            reply["errors"][0]["extensions"]["code"], "BAD_REQUEST",
            "{reply}"
        );
        assert!(!reply.to_string().contains(SECRET), "{reply}");
    }
    let variables = json!({ "e": [{ "name": "KEY", "value": SECRET }] }).to_string();
    let by_get = get(api, "/graphql")
        .bearer_auth(&api.token)
        .query(&[("query", query), ("variables", &variables)]);
    assert_eq!(send(by_get).await.status(), 200);
    scenario(
        &deck,
        "clients.mjs",
        &["isRefusedWithABadToken", "graphql-ws"],
    )
    .await;
    scenario(
        &deck,
        "clients.mjs",
        &["getsErrorsWithTheirCodes", "graphql-ws"],
    )
    .await;

    let log = deck.server_log();
    assert!(log.contains(r#"operation{actor=owner kind=query name="Probe"}"#));
    for private in [SECRET, &api.token, "VariableInput", "noSuchField"] {
        assert!(!log.contains(private), "{private} was logged");
    }
}
