use std::collections::HashSet;

use futures::future::join_all;
use serde_json::{Value, json};

use super::{create, draft, position, sql, store};
use crate::fixture::{Database, Deck, on_both_databases};
use crate::hosts::cluster;

on_both_databases!(
    a_repeat_gets_the_first_answer_and_other_input_is_a_conflict,
    a_refused_command_does_not_spoil_its_batch,
    text_is_content_and_never_data,
    no_input_can_wedge_a_projector,
    verification_names_the_first_event_that_was_altered,
    a_failed_commit_loses_nothing_and_service_resumes,
);

async fn a_repeat_gets_the_first_answer_and_other_input_is_a_conflict(database: Database) {
    let mut deck = Deck::new().on(&database).started().await;
    let keyed = |title: &str, key: &str| {
        let mut input = draft(title);
        input["idempotencyKey"] = key.into();
        input
    };
    let answers = join_all((0..16).map(|_| create(deck.api(), keyed("Once", "key-1")))).await;
    assert!(
        answers.iter().all(|answer| *answer == answers[0]),
        "{answers:#?}"
    );
    assert_eq!(deck.api().head().await, position(&answers[0]));

    deck.crash_and_restart().await;
    let api = deck.api();
    api.mutate("rebuildViews", json!({}), "position").await;
    assert_eq!(create(api, keyed("Once", "key-1")).await, answers[0]);
    assert_eq!(
        api.refused("createFlight", keyed("Other", "key-1")).await["code"],
        "IDEMPOTENCY_CONFLICT"
    );

    assert_eq!(
        api.refused("createFlight", keyed(" ", "key-2")).await["code"],
        "INVALID_INPUT"
    );
    create(api, keyed("A refusal is not remembered", "key-2")).await;

    let token = api
        .mutate(
            "createToken",
            json!({ "name": "other", "scope": "OPERATE" }),
            "secret",
        )
        .await;
    let theirs = create(
        &api.with_token(token["secret"].as_str().unwrap()),
        keyed("Once", "key-1"),
    )
    .await;
    assert_ne!(
        theirs["flight"], answers[0]["flight"],
        "a key belongs to one actor"
    );
    let edit =
        json!({ "flightId": theirs["flight"]["id"], "title": "Edited", "idempotencyKey": "key-1" });
    assert_eq!(
        api.mutate("editFlight", edit, "flight { title }").await["flight"]["title"],
        "Edited"
    );
}

async fn a_refused_command_does_not_spoil_its_batch(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    let deleted = create(api, draft("Deleted")).await["flight"]["id"].take();
    let before = position(
        &api.mutate("deleteFlight", json!({ "flightId": deleted }), "position")
            .await,
    );

    let replies = join_all((0..64).map(|index| match index % 2 {
        0 => api.try_mutate("createFlight", draft("Kept")),
        _ => api.try_mutate(
            "editFlight",
            json!({ "flightId": deleted, "title": "Refused" }),
        ),
    }));
    for (index, reply) in replies.await.iter().enumerate() {
        let expected = if index % 2 == 0 {
            Value::Null
        } else {
            "NOT_FOUND".into()
        };
        assert_eq!(
            reply["errors"][0]["extensions"]["code"], expected,
            "{reply}"
        );
    }
    assert_eq!(api.head().await, before + 32);
}

async fn text_is_content_and_never_data(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let long = "MARK-long 界".repeat(3000);
    let input = json!({ "title": "MARK-title", "prompt": long, "agents": ["cmd:echo MARK-out; echo MARK-err >&2; exit 1"], "projectPath": deck.repo.path });
    let launched = deck
        .api()
        .mutate(
            "launchFlight",
            input,
            "flight { objective } attempts { id }",
        )
        .await;
    assert_eq!(launched["flight"]["objective"], long);
    let attempt = launched["attempts"][0]["id"].as_str().unwrap();
    deck.settled(attempt).await;
    deck.act_with("rejectAttempt", attempt, json!({ "reason": "MARK-reason" }))
        .await;

    let events = deck.api().events().await;
    let joined = |field: &str| {
        events
            .iter()
            .map(|event| event[field].to_string())
            .collect::<String>()
    };
    assert!(!joined("data").contains("MARK"), "{}", joined("data"));
    for mark in [
        "MARK-title",
        "MARK-long",
        "echo MARK-out",
        "MARK-err",
        "MARK-reason",
    ] {
        assert!(joined("content").contains(mark), "{mark}");
    }
    assert!(
        joined("content").len() < long.len(),
        "text over 16 KiB stays out of the log"
    );
    let records = sqlx::query_scalar::<_, String>("SELECT record FROM events");
    let records = records
        .fetch_all(&mut *store(&deck, &database).await.read().await.unwrap())
        .await
        .unwrap();
    assert!(
        !records.concat().contains("MARK"),
        "the hashed bytes hold no text"
    );
}

async fn no_input_can_wedge_a_projector(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    let path: String = (0..400)
        .map(|_| format!("/{:08x}", rand::random::<u32>()))
        .collect();
    let title = "nul\0 '); DROP TABLE events; -- 100% Ünï_code";
    create(
        api,
        json!({ "title": title, "objective": "\0", "projectPath": path }),
    )
    .await;
    create(api, draft("100 percent ünïXcode")).await;

    let search = "query($search: String) { flights(search: $search) { nodes { title } } }";
    for words in ["NUL\0", "100%", "ünï_CODE table", "');"] {
        let found = api.query(search, json!({ "search": words })).await;
        assert_eq!(
            found["flights"]["nodes"],
            json!([{ "title": title }]),
            "{words}"
        );
    }
    let lookups = "query($id: ID!) { flight(id: $id) { id } attempt(id: $id) { id } conversation(id: $id) { id } }";
    let nothing = json!({ "flight": null, "attempt": null, "conversation": null });
    assert_eq!(api.query(lookups, json!({ "id": "\0" })).await, nothing);
    assert_eq!(
        api.refused("revokeToken", json!({ "name": "\0" })).await["code"],
        "NOT_FOUND"
    );
}

async fn verification_names_the_first_event_that_was_altered(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    let store = store(&deck, &database).await;
    let mut positions = Vec::new();
    for _ in 0..5 {
        let input = json!({ "title": "Title", "objective": format!("{positions:?}").repeat(9000), "projectPath": "/p" });
        positions.push(position(&create(api, input).await));
    }
    let verify = async || {
        api.query("{ verifyLog { problem { code message } } }", json!({}))
            .await["verifyLog"]["problem"]
            .take()
    };
    assert_eq!(verify().await, Value::Null);

    // From the last event to the first, so that each is the first that is wrong.
    let tamperings = [
        "DELETE FROM events",
        "UPDATE events SET record = REPLACE(record, 'owner', 'other')",
        "UPDATE events SET content = REPLACE(content, 'Title', 'Other')",
        "UPDATE events SET flight = 'hidden'",
    ];
    let assert_caught_at = async |position: i64| {
        let problem = verify().await;
        assert!(
            problem["message"]
                .as_str()
                .unwrap()
                .contains(&format!("at event {position}:")),
            "{problem}"
        );
    };
    for (tampering, position) in tamperings.into_iter().zip(positions.iter().rev()) {
        sql(&store, format!("{tampering} WHERE position = {position}")).await;
        assert_caught_at(*position).await;
    }
    std::fs::remove_dir_all(deck.path("data/texts")).unwrap();
    assert_caught_at(positions[0]).await;
}

async fn a_failed_commit_loses_nothing_and_service_resumes(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    let store = store(&deck, &database).await;
    let flight = create(api, draft("Before")).await;
    let edit = |title: &str| json!({ "flightId": flight["flight"]["id"], "title": title });

    sql(&store, "ALTER TABLE events RENAME TO events_away".into()).await;
    assert_eq!(
        api.refused("editFlight", edit("Lost")).await["code"],
        "STORE_UNAVAILABLE"
    );
    sql(&store, "ALTER TABLE events_away RENAME TO events".into()).await;

    let edited = api
        .mutate("editFlight", edit("Lost"), "position flight { title }")
        .await;
    assert_eq!(
        (position(&edited), &edited["flight"]["title"]),
        (position(&flight) + 1, &json!("Lost"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn two_servers_on_one_postgres_write_one_chain_and_see_each_others_changes() {
    let database = Database::postgres().await;
    let first = cluster::first_on(&database).started().await;
    let second = cluster::beside(&first).started().await;
    let decks = [first, second];
    let flight = create(decks[0].api(), draft("Shared")).await;
    let after = json!({ "after": flight["position"] });
    let mut events = decks[1]
        .api()
        .subscribe(
            "subscription($after: Position) { events(after: $after) { position } }",
            after,
        )
        .await;

    let edit = |index: usize| json!({ "flightId": flight["flight"]["id"], "title": format!("Title {index}") });
    let edits = join_all((0..60).map(|index| {
        decks[index % 2]
            .api()
            .mutate("editFlight", edit(index), "position")
    }))
    .await;
    let last = create(decks[0].api(), draft("From the other server")).await;

    assert_eq!(edits.iter().map(position).collect::<HashSet<_>>().len(), 60);
    for expected in position(&flight) + 1..=position(&last) {
        assert_eq!(position(&events.next().await), expected);
    }
    let verified = decks[1]
        .api()
        .query("{ verifyLog { problem { message } } }", json!({}))
        .await;
    assert_eq!(verified["verifyLog"]["problem"], Value::Null);
}
