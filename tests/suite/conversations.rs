//! Conversations on their own, through the API.

use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use crate::claude::with_claude;
use crate::fixture::{Database, Deck, on_both_databases};

const FIELDS: &str = "id shortId title status settled folder flightId asideOfId agent model profile permissions
    sessionId lastEndedTurn waitingMessages failure { code hint } snapshot { files } landing { state problem { code } }
    permissionRequests { shortId kind patch questions { text options } }";
pub const CLAUDE: &str = "claude:claude-sonnet-4-6";

/// Gives the conversation's short id. `input` is laid over a first message in the repository.
pub async fn start(deck: &Deck, agent: &str, input: Value) -> String {
    let started = deck
        .api()
        .mutate(
            "startConversation",
            opening(deck, agent, input),
            "conversation { shortId }",
        )
        .await;
    started["conversation"]["shortId"]
        .as_str()
        .unwrap()
        .to_owned()
}

pub fn opening(deck: &Deck, agent: &str, input: Value) -> Value {
    let mut whole = json!({ "text": "First", "agent": agent, "projectPath": deck.repo.path });
    whole
        .as_object_mut()
        .unwrap()
        .extend(input.as_object().unwrap().clone());
    whole
}

pub async fn when(deck: &Deck, id: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let query = format!("subscription($id: ID!) {{ conversation(id: $id) {{ {FIELDS} }} }}");
    deck.api()
        .subscribe(&query, json!({ "id": id }))
        .await
        .until(holds)
        .await
}

pub async fn settled(deck: &Deck, id: &str) -> Value {
    when(deck, id, |it| it["settled"] == true).await
}

pub async fn act(deck: &Deck, mutation: &str, id: &str, mut input: Value) -> Value {
    input["conversationId"] = id.into();
    deck.api().mutate(mutation, input, "position").await;
    settled(deck, id).await
}

async fn said(deck: &Deck, id: &str) -> Vec<String> {
    let query = "query($id: ID!) { conversation(id: $id) { transcript(first: 100) { nodes { kind text } } } }";
    let found = deck.api().query(query, json!({ "id": id })).await;
    let entries = found["conversation"]["transcript"]["nodes"]
        .as_array()
        .unwrap()
        .iter();
    let words = entries.filter(|it| {
        ["USER_MESSAGE", "AGENT_MESSAGE", "STDOUT"].contains(&it["kind"].as_str().unwrap())
    });
    words
        .map(|entry| entry["text"].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn without_a_worktree_it_works_in_the_folder_itself_and_has_nothing_to_land() {
    let deck = Deck::start().await;
    let id = start(&deck, "cmd:cat >> heard", json!({})).await;
    settled(&deck, &id).await;
    let after = act(
        &deck,
        "sendToConversation",
        &id,
        json!({ "text": "Second" }),
    )
    .await;
    assert_eq!(
        (&after["status"], &after["title"], &after["snapshot"]),
        (&json!("IDLE"), &json!("First"), &Value::Null)
    );
    assert_eq!(deck.repo.read("heard"), "FirstSecond");

    for mutation in [
        "landConversation",
        "resumeConversation",
        "interruptConversation",
    ] {
        assert_eq!(
            deck.api()
                .refused(mutation, json!({ "conversationId": id }))
                .await["code"],
            "ILLEGAL_TRANSITION"
        );
    }
    act(&deck, "discardConversation", &id, json!({})).await;
    assert_eq!(deck.repo.read("heard"), "FirstSecond");
}

async fn a_discarded_worktree_comes_back_with_the_next_message_and_lands(database: Database) {
    let mut deck = Deck::new().on(&database).started().await;
    let id = start(&deck, "cmd:cat >> heard", json!({ "worktree": true })).await;
    let folder = settled(&deck, &id).await["folder"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        act(&deck, "discardConversation", &id, json!({})).await["folder"],
        Value::Null
    );
    assert!(!std::path::Path::new(&folder).exists() && !deck.repo.path.join("heard").exists());

    deck.crash_and_restart().await;
    act(
        &deck,
        "sendToConversation",
        &id,
        json!({ "text": "Second" }),
    )
    .await;
    let landed = act(&deck, "landConversation", &id, json!({})).await;
    assert_eq!(
        (&landed["landing"]["state"], &landed["folder"]),
        (&json!("LANDED"), &Value::Null)
    );
    assert_eq!(
        (deck.repo.commits(), deck.repo.read("heard")),
        (2, "FirstSecond".into())
    );
    let late = json!({ "conversationId": id, "text": "More" });
    assert_eq!(
        deck.api().refused("sendToConversation", late).await["code"],
        "ILLEGAL_TRANSITION"
    );
}

on_both_databases!(a_discarded_worktree_comes_back_with_the_next_message_and_lands);

#[tokio::test]
async fn conversations_are_listed_newest_first_and_by_flight_without_those_of_attempts() {
    let deck = Deck::start().await;
    let attempt = deck.reviewed("true").await;
    let flight = deck.attempt(&attempt).await["flightId"].take();
    let linked = start(&deck, "cmd:true", json!({ "flightId": flight })).await;
    let alone = start(&deck, "cmd:true", json!({})).await;
    let query = "query($flight: ID, $after: String) { conversations(first: 1, after: $after, flightId: $flight) {
        nodes { shortId } pageInfo { hasNextPage endCursor } } }";
    let all = deck.api().all(query, json!({}), "/conversations").await;
    assert_eq!(
        all,
        [json!({ "shortId": alone }), json!({ "shortId": linked })]
    );
    assert_eq!(
        deck.api()
            .all(query, json!({ "flight": flight }), "/conversations")
            .await,
        all[1..]
    );
}

#[tokio::test]
async fn bad_input_is_refused_and_opens_nothing() {
    let deck = Deck::start().await;
    let before = deck.api().head().await;
    for (input, code) in [
        (json!({ "text": " " }), "INVALID_INPUT"),
        (json!({ "agent": "clawed" }), "UNKNOWN_AGENT"),
        (
            json!({ "projectPath": deck.path("nowhere") }),
            "INVALID_INPUT",
        ),
        (
            json!({ "projectPath": deck.path("home"), "worktree": true }),
            "NOT_A_REPOSITORY",
        ),
        (json!({ "flightId": "F-0000" }), "NOT_FOUND"),
        (json!({ "sessionId": "abc" }), "UNSUPPORTED"),
        (json!({ "permissions": "PLAN" }), "UNSUPPORTED"),
    ] {
        let refusal = deck
            .api()
            .refused(
                "startConversation",
                opening(&deck, "cmd:true", input.clone()),
            )
            .await;
        assert_eq!(refusal["code"], code, "{input}: {refusal}");
    }
    assert_eq!(deck.api().head().await, before);
}

#[tokio::test]
async fn a_repeated_start_gives_the_first_conversation_also_outside_a_repository() {
    let deck = Deck::start().await;
    let input = json!({ "idempotencyKey": "once", "projectPath": deck.path("home") });
    let id = start(&deck, "cmd:pwd", input.clone()).await;
    assert_eq!(start(&deck, "cmd:pwd", input).await, id);
    settled(&deck, &id).await;
    assert_eq!(
        said(&deck, &id).await,
        [
            "First".to_owned(),
            format!("{}\n", deck.path("home").display())
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_side_question_knows_the_session_and_leaves_it_as_it_was() {
    let steps = ["It is teal", "You said teal", "Going on"].map(Step::text);
    let (deck, model) = with_claude(Deck::new(), steps).await;
    let id = start(&deck, CLAUDE, json!({})).await;
    let main = settled(&deck, &id).await;

    let input = json!({ "conversationId": id, "text": "Which colour, again?" });
    let aside = deck
        .api()
        .mutate("askAside", input, "conversation { id }")
        .await;
    let aside = settled(&deck, aside["conversation"]["id"].as_str().unwrap()).await;
    assert_eq!(
        (&aside["asideOfId"], &aside["permissions"]),
        (&main["id"], &json!("PLAN"))
    );
    assert_eq!(
        said(&deck, aside["id"].as_str().unwrap()).await,
        ["Which colour, again?", "You said teal"]
    );

    act(
        &deck,
        "changeConversation",
        &id,
        json!({ "model": "claude-haiku-4-5" }),
    )
    .await;
    act(
        &deck,
        "sendToConversation",
        &id,
        json!({ "text": "Second" }),
    )
    .await;
    let requests = model.requests();
    assert!(requests[1].mentions("It is teal") && requests[2].mentions("It is teal"));
    assert!(!requests[2].mentions("Which colour") && requests[2].model.contains("haiku"));
    assert_eq!(
        said(&deck, &id).await,
        ["First", "It is teal", "Second", "Going on"]
    );
}
