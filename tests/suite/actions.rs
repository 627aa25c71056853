//! `Attempt.allowedActions` and the remedies of refusals, held to what the mutations really do.

use serde_json::{Value, json};

use crate::fixture::Deck;

/// Each action whose mutation needs nothing but the attempt.
const MUTATIONS: [(&str, &str); 6] = [
    ("ACCEPT", "acceptAttempt"),
    ("REJECT", "rejectAttempt"),
    ("CANCEL", "cancelAttempt"),
    ("RESUME", "resumeAttempt"),
    ("UPDATE", "updateAttempt"),
    ("LAND", "landAttempt"),
];

async fn read(deck: &Deck, id: &str, selection: &str) -> Value {
    let query = format!("query($id: ID!) {{ attempt(id: $id) {{ {selection} }} }}");
    deck.api().query(&query, json!({ "id": id })).await["attempt"].take()
}

/// Of [`MUTATIONS`], exactly `expected` are listed, and each of the others is refused.
async fn assert_allows(deck: &Deck, id: &str, expected: &[&str]) {
    let listed = read(deck, id, "allowedActions").await["allowedActions"].take();
    for (action, mutation) in MUTATIONS {
        let is_listed = listed.as_array().unwrap().contains(&json!(action));
        assert_eq!(
            is_listed,
            expected.contains(&action),
            "{action} in {listed}"
        );
        if !is_listed {
            deck.api()
                .refused(mutation, json!({ "attemptId": id }))
                .await;
        }
    }
}

#[tokio::test]
async fn what_is_listed_works_and_the_rest_is_refused() {
    let deck = Deck::start().await;
    let attempts = deck
        .launch(
            "Fix it",
            &["cmd:echo win > file", "cmd:exit 1", "cmd:sleep 600"],
        )
        .await;
    let [winner, failed, running] = &attempts[..] else {
        panic!("{attempts:?}")
    };
    assert_allows(&deck, running, &["CANCEL"]).await;
    deck.act("cancelAttempt", running).await;
    assert_allows(&deck, running, &[]).await;

    deck.settled(failed).await;
    assert_allows(&deck, failed, &["REJECT", "CANCEL", "RESUME", "UPDATE"]).await;
    deck.act("rejectAttempt", failed).await;
    assert_allows(&deck, failed, &["RESUME"]).await;

    deck.settled(winner).await;
    assert_allows(&deck, winner, &["ACCEPT", "REJECT", "CANCEL", "UPDATE"]).await;
    deck.act("acceptAttempt", winner).await;
    assert_allows(&deck, winner, &["RESUME", "UPDATE", "LAND"]).await;
    deck.act("landAttempt", winner).await;
    assert_allows(&deck, winner, &[]).await;

    let flight = read(&deck, failed, "flightId").await;
    deck.api().mutate("deleteFlight", flight, "position").await;
    assert_eq!(
        read(&deck, failed, "allowedActions").await["allowedActions"],
        json!(["RESTORE"])
    );
}

#[tokio::test]
async fn a_refusal_names_the_action_that_gets_past_it() {
    let deck = Deck::start().await;
    let id = deck.reviewed("echo mine > README.md").await;
    assert_eq!(
        deck.api()
            .refused("landAttempt", json!({ "attemptId": id }))
            .await["remedy"],
        "ACCEPT"
    );
    deck.act("acceptAttempt", &id).await;
    deck.repo.commit("README.md", "theirs\n");
    deck.act("landAttempt", &id).await;
    let problem =
        read(&deck, &id, "landing { problem { code remedy } }").await["landing"]["problem"].take();
    assert_eq!(
        problem,
        json!({ "code": "MERGE_CONFLICT", "remedy": "UPDATE" })
    );
}
