//! WebSockets and SSE, mostly through the stock clients.

use serde_json::json;

use super::{flight, get, scenario, send};
use crate::fixture::{Deck, is_running, until};

const STOCK_CLIENTS: [&str; 2] = ["graphql-ws", "graphql-sse"];

async fn with_each_stock_client(name: &str) {
    let deck = Deck::start().await;
    for client in STOCK_CLIENTS {
        scenario(&deck, "clients.mjs", &[name, client]).await;
    }
}

async fn with_a_bare_websocket(name: &str) {
    scenario(&Deck::start().await, "websocket.mjs", &[name]).await;
}

#[tokio::test]
async fn the_stock_clients_follow_the_log_live_and_resume_by_position() {
    with_each_stock_client("followsLiveAndResumes").await;
}

#[tokio::test]
async fn the_stock_clients_run_mutations_and_queries() {
    with_each_stock_client("runsMutationsAndQueries").await;
}

#[tokio::test]
async fn the_stock_clients_are_refused_with_a_bad_token() {
    with_each_stock_client("isRefusedWithABadToken").await;
}

#[tokio::test]
async fn the_stock_clients_get_errors_with_their_codes() {
    with_each_stock_client("getsErrorsWithTheirCodes").await;
}

#[tokio::test]
async fn a_stopping_server_cuts_subscriptions_and_does_not_complete_them() {
    let _ = crate::component::node();
    for client in STOCK_CLIENTS {
        let deck = Deck::start().await;
        let pid = deck.server_pid().to_string();
        scenario(
            &deck,
            "clients.mjs",
            &["isCutWhenTheServerStops", client, &pid],
        )
        .await;
        until("the server has ended", async || !is_running(&pid)).await;
    }
}

#[tokio::test]
async fn each_breach_of_the_websocket_protocol_has_its_close_code() {
    with_a_bare_websocket("eachBreachHasItsCloseCode").await;
}

#[tokio::test]
async fn a_token_on_the_websocket_upgrade_counts() {
    with_a_bare_websocket("aTokenOnTheUpgradeCounts").await;
}

#[tokio::test]
async fn a_websocket_id_is_free_once_its_operation_ends() {
    with_a_bare_websocket("anIdIsFreeOnceItsOperationEnds").await;
}

#[tokio::test]
async fn a_mutation_outlives_its_websocket() {
    with_a_bare_websocket("aMutationOutlivesItsClient").await;
}

#[tokio::test]
async fn sse_works_over_get_in_the_form_that_event_source_needs() {
    let deck = Deck::start().await;
    let request = get(deck.api(), "/graphql")
        .bearer_auth(&deck.api().token)
        .query(&[("query", "{ __typename }")]);
    let stream = send(request.header("accept", "text/event-stream"))
        .await
        .text()
        .await
        .unwrap();
    assert_eq!(
        stream,
        ":\n\nevent: next\ndata: {\"data\":{\"__typename\":\"Query\"}}\n\nevent: complete\ndata:\n\n"
    );
}

#[tokio::test]
#[ignore = "waits out the 12 s keep-alive interval"]
async fn an_idle_subscription_sends_only_comments() {
    let deck = Deck::start().await;
    let request = deck
        .api()
        .request("subscription { events { position } }", json!({}));
    let mut response = send(request.header("accept", "text/event-stream")).await;
    for _ in ["on opening", "to keep alive"] {
        assert_eq!(response.chunk().await.unwrap().unwrap(), ":\n\n");
    }
}

#[tokio::test]
#[ignore = "waits out the 30 s send deadline"]
async fn a_reader_that_stalls_holds_up_nobody_and_is_dropped() {
    const DROPPED: &str = "dropped a client that stopped reading";
    let deck = Deck::start().await;
    let api = deck.api();
    // About 3 MB an event, which soon fills every buffer on the way.
    let copies: String = (0..200)
        .map(|copy| format!("copy{copy}: content "))
        .collect();
    let _stalled = api
        .subscribe(
            &format!(r#"subscription {{ events(after: "0") {{ {copies} }} }}"#),
            json!({}),
        )
        .await;
    let mut reading = api
        .subscribe(
            r#"subscription { events(after: "0") { position } }"#,
            json!({}),
        )
        .await;
    for _ in 0..20 {
        let created = api
            .mutate(
                "createFlight",
                flight(&deck, &"x".repeat(16_000)),
                "position",
            )
            .await;
        reading
            .until(|event| event["position"] == created["position"])
            .await;
    }
    assert!(!deck.server_log().contains(DROPPED));
    until("the stalled reader is dropped", async || {
        deck.server_log().contains(DROPPED)
    })
    .await;
}
