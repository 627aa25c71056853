//! Every agent can review, forgets what was rewound, and hears the inbox.

use flightdeck_scripted_model::Hold;
use serde_json::json;

use super::bench::{Bench, CALL, say};
use super::for_every_agent;
use super::rigs::Rig;
use crate::fixture::Deck;

for_every_agent!(
    reviews_read_only_and_repairs_its_verdict,
    forgets_what_was_rewound,
    hears_a_message_from_the_inbox
);

async fn reviews_read_only_and_repairs_its_verdict<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new()).await;
    let verdict = r#"{"schemaVersion": 1, "verdict": "pass", "summary": "Fine", "findings": [], "evidence": []}"#;
    let escape = R::shell(&format!("touch {}", deck.path("escaped").display())).using(CALL);
    model.extend([
        escape,
        say("It passes."),
        say(&format!("```packetbench-review-gate\n{verdict}\n```")),
    ]);
    let reviewer = R::agent();
    let args = [
        "run",
        "Go",
        "--json",
        "--agent",
        "cmd:echo albatross > a",
        "--reviewer",
        &reviewer,
        "--criterion",
        "It flies",
    ];
    let flight = deck.cli(&args).await.exits(0).json();
    assert_eq!(
        flight["attempts"][0]["review"]["state"], "PASSED",
        "{flight:#}"
    );
    let requests = model.requests();
    assert!(
        requests[0].mentions("+albatross")
            && requests[0].mentions("It flies")
            && requests[2].mentions("cannot be read")
    );
    assert!(!deck.path("escaped").exists() && flight["outputTokens"] != "0");
}

async fn forgets_what_was_rewound<R: Rig>() {
    let bench = Bench::launch::<R>("AUTO").await;
    bench.go([
        say("I have the albatross"),
        say("And the badger"),
        say("Only the first"),
    ]);
    bench.ends("REVIEWING").await;
    for command in [
        ["send", &bench.attempt, "Remember the badger"],
        ["rewind", &bench.attempt, "1"],
        ["send", &bench.attempt, "What now?"],
    ] {
        bench.deck.cli(&command).await.exits(0);
    }
    let last = bench.model.requests().pop().unwrap();
    assert!(
        [
            "Remember the albatross",
            "I have the albatross",
            "What now?"
        ]
        .iter()
        .all(|it| last.mentions(it)),
        "{:#}",
        last.body
    );
    assert!(!last.mentions("badger"), "{:#}", last.body);
    bench.assert_tokens_are_right().await;
}

async fn hears_a_message_from_the_inbox<R: Rig>() {
    let bench = Bench::launch::<R>("AUTO").await;
    let hold = Hold::default();
    bench.go([
        bench.write::<R>("a", "1").held_by(&hold),
        say("Done"),
        say("Heard"),
    ]);
    bench.model.wait_for_requests(1).await;
    let message = json!({ "flightId": bench.deck.attempt(&bench.attempt).await["flightId"], "body": "Mind the cormorant" });
    let posted = bench
        .deck
        .api()
        .mutate("postMessage", message, "messages { receipts { turn } }")
        .await;
    assert_eq!(
        posted["messages"][0]["receipts"][0]["turn"],
        if bench.can("STEER") { 1 } else { 2 }
    );
    hold.release();
    bench.ends("REVIEWING").await;
    assert!(
        bench
            .model
            .requests()
            .pop()
            .unwrap()
            .mentions("Mind the cormorant")
    );
}
