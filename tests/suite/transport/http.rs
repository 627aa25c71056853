//! GraphQL over plain HTTP, and the routes beside it.

use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor};
use tokio::io::AsyncWriteExt;

use super::{flight, get, post_head, refused, scenario, send};
use crate::component;
use crate::fixture::{Database, Deck, until};

const GRAPHQL_RESPONSE: &str = "application/graphql-response+json";

#[tokio::test]
async fn the_graphql_http_audit_passes_every_check() {
    scenario(&Deck::start().await, "audit.mjs", &["everyCheckPasses"]).await;
}

#[tokio::test]
async fn every_refusal_has_a_code_and_a_hint() {
    let deck = Deck::start().await;
    let api = deck.api();
    let url = format!("{}/graphql", api.url);
    let asking = |query: &str| {
        api.request(query, json!({}))
            .header("accept", GRAPHQL_RESPONSE)
    };
    let post = || api.http.post(&url).bearer_auth(&api.token);
    let requests = [
        (asking("{"), 400),
        (asking("{ noSuchField }"), 400),
        (asking("query($id: ID!) { flight(id: $id) { id } }"), 400),
        (asking("subscription { events { position } }"), 400),
        (post().json(&json!([{ "query": "{ __typename }" }])), 400),
        (
            get(api, "/graphql")
                .bearer_auth(&api.token)
                .query(&[("query", "mutation { __typename }")]),
            405,
        ),
        (api.http.put(&url), 405),
        (post().header("accept", "image/png"), 406),
        (post().body("{ __typename }"), 415),
    ];
    for (request, status) in requests {
        refused(send(request).await, status, "BAD_REQUEST").await;
    }
    refused(send(get(api, "/nowhere")).await, 404, "NOT_FOUND").await;
}

#[tokio::test]
async fn a_query_that_would_overflow_the_stack_is_refused() {
    let deck = Deck::start().await;
    let chain: String = (0..20_000)
        .map(|n| format!("fragment F{n} on Query {{ ...F{} }} ", n + 1))
        .collect();
    for query in [
        format!("{{ flight(id: {}", "[".repeat(100_000)),
        format!("{{ __typename }} {chain}"),
    ] {
        let request = deck
            .api()
            .request(&query, json!({}))
            .header("accept", GRAPHQL_RESPONSE);
        refused(send(request).await, 400, "BAD_REQUEST").await;
    }
}

#[tokio::test]
async fn a_resolvers_refusal_is_a_result_with_status_200() {
    let deck = Deck::start().await;
    let request = deck
        .api()
        .request("{ flights(first: 101) { edges { cursor } } }", json!({}));
    let response = send(request.header("accept", GRAPHQL_RESPONSE)).await;
    assert_eq!(response.status(), 200);
    let reply: Value = response.json().await.unwrap();
    assert_eq!(reply.get("data"), Some(&Value::Null));
    assert_eq!(reply["errors"][0]["extensions"]["code"], "INVALID_INPUT");
}

#[tokio::test]
async fn a_body_may_hold_8_mib_and_no_more() {
    const LIMIT: usize = 8 * 1024 * 1024;
    let deck = Deck::start().await;
    let padded = |length: usize| {
        let mut body = br#"{"query": "{ __typename }"}"#.to_vec();
        body.resize(length, b' ');
        deck.api().request("", json!({})).body(body)
    };
    assert_eq!(send(padded(LIMIT)).await.status(), 200);
    for length in [LIMIT + 1, LIMIT * 4] {
        let told = refused(send(padded(length)).await, 413, "BAD_REQUEST").await;
        assert_eq!(told["cause"], "the body is larger than 8 MiB");
    }
}

#[tokio::test]
async fn a_mutation_runs_to_its_end_when_its_client_hangs_up() {
    const STEPS: usize = 100;
    let deck = Deck::start().await;
    let api = deck.api();
    let steps: String = (0..STEPS)
        .map(|step| format!("step{step}: createFlight(input: $input) {{ position }} "))
        .collect();
    let query = format!("mutation($input: CreateFlightInput!) {{ {steps} }}");
    let body = json!({ "query": query, "variables": { "input": flight(&deck, "one of many") } })
        .to_string();
    let flights = async || {
        let page = api
            .query("{ flights(first: 100) { edges { cursor } } }", json!({}))
            .await;
        page["flights"]["edges"].as_array().unwrap().len()
    };

    let mut socket = post_head(api, &api.token, body.len()).await;
    socket.write_all(body.as_bytes()).await.unwrap();
    until("the mutation has begun", async || flights().await > 0).await;
    drop(socket);
    until("the mutation has ended", async || flights().await == STEPS).await;
}

#[tokio::test]
async fn a_browser_is_sent_to_graphiql_which_holds_no_token() {
    let deck = Deck::start().await;
    let api = deck.api();
    for path in ["/graphql", "/graphiql"] {
        let page = send(get(api, path).header("accept", "text/html,*/*;q=0.8")).await;
        assert_eq!(page.url().path(), "/graphiql");
        let page = page.text().await.unwrap();
        assert!(page.contains(r#"src="graphiql/start.js""#) && !page.contains(&api.token));
        assert_eq!(
            page.matches("https://").count(),
            page.matches("integrity=").count()
        );
    }
    let script = send(get(api, "/graphiql/start.js"))
        .await
        .text()
        .await
        .unwrap();
    assert!(script.contains("Bearer TOKEN") && !script.contains(&api.token));
}

#[tokio::test]
async fn health_needs_no_token_and_fails_with_the_database() {
    let database @ Database::Postgres { url } = &Database::postgres().await else {
        unreachable!()
    };
    let deck = Deck::new().on(database).started().await;
    let healthy = send(get(deck.api(), "/healthz")).await;
    assert_eq!(
        healthy.json::<Value>().await.unwrap(),
        json!({ "status": "ok" })
    );

    let name = url.rsplit('/').next().unwrap();
    let mut superuser = sqlx::PgConnection::connect(&component::postgres_url())
        .await
        .unwrap();
    superuser
        .execute(AssertSqlSafe(format!("DROP DATABASE {name} WITH (FORCE)")))
        .await
        .unwrap();
    let told = refused(
        send(get(deck.api(), "/healthz")).await,
        503,
        "STORE_UNAVAILABLE",
    )
    .await;
    assert!(!told.to_string().contains(name), "{told}");
}
