//! Caps, rate limits and the masking of keys hold for every agent.

use serde_json::json;

use super::bench::{Bench, CALL, say};
use super::for_every_agent;
use super::rigs::{Fault, KEY, Rig};
use crate::fixture::Deck;

for_every_agent!(
    a_cap_ends_the_work_at_the_first_report,
    a_rate_limit_hands_the_work_over,
    a_key_that_is_said_is_masked
);

async fn a_cap_ends_the_work_at_the_first_report<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new()).await;
    let provider = deck
        .api()
        .query("{ agents { name provider } }", json!({}))
        .await["agents"]
        .take();
    let provider = &provider
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == R::NAME)
        .unwrap()["provider"];
    let price = [
        "price",
        "set",
        provider.as_str().unwrap(),
        R::MODELS[0],
        "--input",
        "3",
        "--output",
        "15",
    ];
    for command in [&price[..], &["cap", "set", "conversation", "0.0001"]] {
        deck.cli(command).await.exits(0);
    }
    let bench = Bench::launch_with::<R>(deck, model, json!({})).await;
    bench
        .mutate("sendToConversation", json!({ "text": "And then" }), "turn")
        .await;
    bench.go([say("One"), say("Two")]);
    assert_eq!(bench.ends("FAILED").await["failure"]["code"], "CAP_REACHED");
    assert_eq!(bench.model.requests().len(), 1);
}

async fn a_rate_limit_hands_the_work_over<R: Rig>() {
    let deck = Deck::new().with(
        "FLIGHTDECK_STALL_TIMEOUT_SECONDS",
        &R::PATIENCE_SECONDS.to_string(),
    );
    let (deck, model) = Bench::serve::<R>(deck).await;
    let settings =
        json!({ "name": R::NAME, "onRateLimit": "FALLBACK", "fallback": "cmd:cat > told" });
    deck.api()
        .mutate("configureAgent", settings, "position")
        .await;
    let bench = Bench::launch_with::<R>(deck, model, json!({})).await;
    bench.go(std::iter::repeat_n(R::error(Fault::TooManyRequests), 1000));
    let flight = bench.ends("FAILED").await["flightId"].take();
    let query = "query($id: ID!) { flight(id: $id) { attempts { id } } }";
    let attempts =
        bench.deck.api().query(query, json!({ "id": flight })).await["flight"]["attempts"].take();
    let second = bench
        .deck
        .settled(attempts[1]["id"].as_str().unwrap())
        .await;
    assert_eq!(
        (&second["status"], &second["snapshot"]["files"]),
        (&json!("REVIEWING"), &json!(1)),
        "{second:#}"
    );
}

async fn a_key_that_is_said_is_masked<R: Rig>() {
    const OTHER: &str = "tok-7d2e90b1c4";
    let bench = Bench::launch_on::<R>(Deck::new().with("DEPLOY_TOKEN", OTHER), json!({})).await;
    bench.go([
        R::shell(&format!("echo {OTHER} | tee seen")).using(CALL),
        say(&format!("They are {KEY} and {OTHER}")),
    ]);
    let is_over =
        |it: &serde_json::Value| it["settled"] == true || it["permissionRequests"][0].is_object();
    let asked =
        bench.deck.attempt_when(&bench.attempt, is_over).await["permissionRequests"][0].take();
    if asked.is_object() {
        bench.answer(&asked, "ALLOW").await;
    }
    bench.ends("REVIEWING").await;
    assert_eq!(
        bench.texts("AGENT_MESSAGE").await.concat(),
        "They are [key] and [key]"
    );
    assert_eq!(
        bench.folder.read("seen").trim(),
        OTHER,
        "the command must run as the agent wrote it"
    );
    let log = json!(bench.deck.api().events().await).to_string();
    assert!(!log.contains(KEY) && !log.contains(OTHER), "{log}");
}
