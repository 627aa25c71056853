//! Profiles: how they are kept, and what they do to an agent.

use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use crate::claude::with_claude;
use crate::conversations::{CLAUDE, act, opening, settled, start};
use crate::fixture::{Database, Deck, on_both_databases};

const FIELDS: &str = "name builtIn instructions tools permissions model";

async fn set(deck: &Deck, input: Value) -> Value {
    deck.api()
        .mutate("setProfile", input, &format!("profile {{ {FIELDS} }}"))
        .await["profile"]
        .take()
}

async fn names(deck: &Deck) -> Vec<Value> {
    let listed = deck.api().query("{ profiles { name } }", json!({})).await;
    listed["profiles"]
        .as_array()
        .unwrap()
        .iter()
        .map(|profile| profile["name"].clone())
        .collect()
}

async fn a_clone_is_changed_a_field_at_a_time_deleted_and_made_afresh(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let clone = set(
        &deck,
        json!({ "name": "Mine", "from": "REVIEWER", "model": "small" }),
    )
    .await;
    assert_eq!(
        (&clone["name"], &clone["builtIn"]),
        (&json!("mine"), &json!(false))
    );
    assert_eq!(
        clone["tools"],
        json!(["READ_FILE", "LIST_DIRECTORY", "GREP"])
    );

    let long = "Be brief. ".repeat(2000);
    let changed = set(
        &deck,
        json!({ "name": "mine", "instructions": long, "tools": null }),
    )
    .await;
    let expected = json!({
        "name": "mine", "builtIn": false, "instructions": long, "tools": null, "permissions": "PLAN", "model": "small",
    });
    assert_eq!(changed, expected);
    deck.api()
        .mutate("rebuildViews", json!({}), "position")
        .await;
    let head = deck.api().head().await;
    assert_eq!(
        (
            set(&deck, json!({ "name": "mine" })).await,
            deck.api().head().await
        ),
        (expected, head)
    );
    assert_eq!(names(&deck).await, ["default", "scout", "reviewer", "mine"]);

    deck.api()
        .mutate("deleteProfile", json!({ "name": "mine" }), "position")
        .await;
    assert_eq!(names(&deck).await.len(), 3);
    assert_eq!(
        deck.api()
            .refused("deleteProfile", json!({ "name": "mine" }))
            .await["code"],
        "NOT_FOUND"
    );
    assert_eq!(
        set(&deck, json!({ "name": "mine" })).await["model"],
        Value::Null
    );
}

on_both_databases!(a_clone_is_changed_a_field_at_a_time_deleted_and_made_afresh);

#[tokio::test]
async fn built_in_profiles_bad_input_and_agents_that_cannot_be_held_are_refused() {
    let deck = Deck::start().await;
    for (mutation, input, code) in [
        (
            "setProfile",
            json!({ "name": "Scout", "permissions": "AUTO" }),
            "ILLEGAL_TRANSITION",
        ),
        (
            "deleteProfile",
            json!({ "name": "default" }),
            "ILLEGAL_TRANSITION",
        ),
        (
            "setProfile",
            json!({ "name": "two words" }),
            "INVALID_INPUT",
        ),
        (
            "setProfile",
            json!({ "name": "x", "instructions": " " }),
            "INVALID_INPUT",
        ),
        (
            "setProfile",
            json!({ "name": "x", "model": "" }),
            "INVALID_INPUT",
        ),
        (
            "setProfile",
            json!({ "name": "x", "from": "nothing" }),
            "NOT_FOUND",
        ),
        (
            "startConversation",
            opening(&deck, "cmd:true", json!({ "profile": "scout" })),
            "UNSUPPORTED",
        ),
        (
            "startConversation",
            opening(&deck, "cmd:true", json!({ "profile": "scuot" })),
            "NOT_FOUND",
        ),
    ] {
        assert_eq!(
            deck.api().refused(mutation, input.clone()).await["code"],
            code,
            "{input}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_profile_reaches_the_model_and_a_later_change_of_it_does_not() {
    let (deck, model) = with_claude(Deck::new(), ["One", "Two"].map(Step::text)).await;
    let terse = json!({ "name": "terse", "from": "reviewer", "instructions": "Answer in rhyme", "model": "claude-haiku-4-5" });
    set(&deck, terse).await;
    let id = start(
        &deck,
        CLAUDE,
        json!({ "profile": "terse", "permissions": "AUTO" }),
    )
    .await;
    let started = settled(&deck, &id).await;
    assert_eq!(
        (&started["profile"], &started["permissions"]),
        (&json!("terse"), &json!("AUTO"))
    );

    set(&deck, json!({ "name": "terse", "from": "default" })).await;
    act(&deck, "discardConversation", &id, json!({})).await;
    act(
        &deck,
        "sendToConversation",
        &id,
        json!({ "text": "Second" }),
    )
    .await;
    assert_eq!(model.requests().len(), 2);
    for request in model.requests() {
        assert!(
            request.mentions("Answer in rhyme") && request.model.contains("haiku"),
            "{}",
            request.model
        );
        let has = |tool: &str| request.tools.iter().any(|offered| offered == tool);
        assert!(
            has("Read") && !has("Bash") && !has("Write"),
            "{:?}",
            request.tools
        );
    }
}
