//! What a client or a program gets when it asks for too much.

use serde_json::json;

use crate::fixture::{Deck, resident_megabytes, until};
use crate::spoken::{assert_mentions, ok, text};

#[tokio::test(flavor = "multi_thread")]
async fn a_token_past_its_rate_or_its_subscriptions_is_refused_and_others_are_not() {
    let deck = Deck::new()
        .with("FLIGHTDECK_MAX_REQUESTS_PER_SECOND", "3")
        .with("FLIGHTDECK_MAX_SUBSCRIPTIONS", "2");
    let deck = deck.started().await;
    let token = async |name| {
        deck.api()
            .with_token(text(&ok(&deck, &["token", "create", name]).await["secret"]))
    };
    let greedy = token("greedy").await;
    let follower = token("follower").await;
    let mut answered = 0;
    let refusal = loop {
        match greedy.reply("{ __typename }", json!({})).await["errors"]
            .get(0)
            .map(|it| it["extensions"].clone())
        {
            Some(refusal) => break refusal,
            None => answered += 1,
        }
        assert!(answered < 1000, "it is never refused");
    };
    assert!(
        answered >= 30 && refusal["code"] == "RATE_LIMITED",
        "{answered}: {refusal}"
    );
    let mcp = async || {
        greedy
            .http
            .post(format!("{}/mcp", greedy.url))
            .bearer_auth(&greedy.token)
            .send()
            .await
            .unwrap()
    };
    until("MCP counts too", async || mcp().await.status() == 429).await;
    until("it may go on", async || {
        greedy.reply("{ __typename }", json!({})).await["data"].is_object()
    })
    .await;

    let events = r#"subscription { events(after: "0") { position } }"#;
    let mut open = vec![
        follower.subscribe(events, json!({})).await,
        follower.subscribe(events, json!({})).await,
    ];
    open[1].next().await;
    assert_mentions(
        &follower
            .subscribe(events, json!({}))
            .await
            .refusal()
            .await
            .to_string(),
        &["RATE_LIMITED", "max_subscriptions"],
    );
    deck.api().subscribe(events, json!({})).await.next().await;
    open.pop();
    until("its place is free", async || {
        follower
            .subscribe(events, json!({}))
            .await
            .reply()
            .await
            .unwrap()["data"]
            .is_object()
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_that_multiplies_itself_is_refused_in_bounded_memory() {
    let deck = Deck::start().await;
    let attempt = deck
        .launch(&"a prompt ".repeat(1000), &["cmd:true"; 4])
        .await
        .remove(0);
    let aliases =
        |count| String::from_iter((0..count).map(|number| format!("a{number}: __typename ")));
    deck.api()
        .query(&format!("{{ {} }}", aliases(500)), json!({}))
        .await;
    assert_mentions(
        &deck
            .api()
            .refusal(&format!("{{ {} }}", aliases(501)), json!({}))
            .await
            .to_string(),
        &["500 aliases"],
    );

    // It asks for 4 to the power of 14 attempts.
    let circles = format!(
        "query($id: ID!) {{ attempt(id: $id) {{ {}id{} }} }}",
        "flight { attempts { ".repeat(14),
        " } }".repeat(14)
    );
    let refusal = deck.api().refusal(&circles, json!({ "id": attempt })).await;
    assert_mentions(
        &refusal.to_string(),
        &["BAD_REQUEST", "250000 values", "select less"],
    );
    let resident = resident_megabytes(deck.server_pid());
    println!("the server then holds {resident} MB");
    assert!(resident < 600 && deck.attempt(&attempt).await["id"] == attempt);
}
