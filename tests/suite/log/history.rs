use serde_json::{Value, json};

use super::{create, draft, position};
use crate::fixture::{Database, Deck, on_both_databases};

on_both_databases!(
    a_flight_as_of_a_position_is_what_it_was_then,
    as_of_is_inclusive_and_refuses_what_has_not_happened,
    flights_are_paged_newest_first_and_grouped,
);

const FLIGHT: &str = "query($id: ID!, $asOf: AsOf) { flight(id: $id, asOf: $asOf) {
    title status group priority updatedAt project { folders { path } } timeline(first: 100) { nodes { position summary } }
    attempts { status worktreePath endedAt snapshot { tree } landing { state } diff { fileCount } flight { title }
               conversation { transcript { nodes { text } } } } } }";

async fn a_flight_as_of_a_position_is_what_it_was_then(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    let id = create(
        api,
        json!({ "title": "Draft", "objective": "Go", "projectPath": deck.repo.path }),
    )
    .await["flight"]["id"]
        .take();
    let mut moments = Vec::new();
    let mut remember = async || {
        moments.push((
            api.head().await,
            api.query(FLIGHT, json!({ "id": id })).await,
        ))
    };

    remember().await;
    let launch = json!({ "flightId": id, "agents": ["cmd:echo hello; echo more >> file"] });
    let launched = api
        .mutate("launchAttempts", launch, "attempts { id }")
        .await;
    let attempt = launched["attempts"][0]["id"].as_str().unwrap();
    deck.settled(attempt).await;
    remember().await;
    api.mutate(
        "editFlight",
        json!({ "flightId": id, "title": "Edited", "priority": "HIGH" }),
        "position",
    )
    .await;
    deck.act_with("sendMessage", attempt, json!({ "text": "Again" }))
        .await;
    remember().await;
    deck.act("acceptAttempt", attempt).await;
    remember().await;
    deck.act("landAttempt", attempt).await;
    remember().await;
    let deleted = api
        .mutate("deleteFlight", json!({ "flightId": id }), "position")
        .await;

    let as_of = async |position: i64| {
        api.query(
            FLIGHT,
            json!({ "id": id, "asOf": { "position": position.to_string() } }),
        )
        .await
    };
    for (position, live) in &moments {
        assert_eq!(as_of(*position).await, *live, "at {position}");
    }
    let mut statuses = Vec::new();
    for position in moments[0].0..=moments[3].0 {
        statuses.push(as_of(position).await["flight"]["attempts"][0]["status"].clone());
    }
    statuses.dedup();
    let expected = json!([
        null,
        "QUEUED",
        "PROVISIONING",
        "RUNNING",
        "REVIEWING",
        "QUEUED",
        "RUNNING",
        "REVIEWING",
        "COMPLETED"
    ]);
    assert_eq!(Value::from(statuses), expected);
    assert_eq!(as_of(position(&deleted)).await["flight"], Value::Null);
    assert_eq!(
        api.query(FLIGHT, json!({ "id": id })).await["flight"],
        Value::Null
    );
}

async fn as_of_is_inclusive_and_refuses_what_has_not_happened(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    let created = api
        .mutate(
            "createFlight",
            draft("Old"),
            "position flight { id createdAt }",
        )
        .await;
    let id = &created["flight"]["id"];
    let at = position(&created);
    let edited = api
        .mutate(
            "editFlight",
            json!({ "flightId": id, "title": "New" }),
            "flight { updatedAt }",
        )
        .await;

    let query = "query($id: ID!, $asOf: AsOf) { flight(id: $id, asOf: $asOf) { title } }";
    for (as_of, title) in [
        (json!({ "position": "0" }), Value::Null),
        (json!({ "position": (at - 1).to_string() }), Value::Null),
        (json!({ "position": at.to_string() }), "Old".into()),
        (json!({ "time": "2001-01-01T00:00:00+02:00" }), Value::Null),
        (
            json!({ "time": created["flight"]["createdAt"] }),
            "Old".into(),
        ),
        (
            json!({ "time": edited["flight"]["updatedAt"] }),
            "New".into(),
        ),
    ] {
        assert_eq!(
            api.query(query, json!({ "id": id, "asOf": as_of })).await["flight"]["title"],
            title,
            "{as_of}"
        );
    }
    for (as_of, code) in [
        (
            json!({ "position": (at + 2).to_string() }),
            "POSITION_PAST_HEAD",
        ),
        (
            json!({ "time": "2999-01-01T00:00:00Z" }),
            "POSITION_PAST_HEAD",
        ),
        (json!({}), "INVALID_INPUT"),
        (
            json!({ "position": "1", "time": "2001-01-01T00:00:00Z" }),
            "INVALID_INPUT",
        ),
        (json!({ "position": "-1" }), "BAD_REQUEST"),
    ] {
        assert_eq!(
            api.refusal(query, json!({ "id": id, "asOf": as_of })).await["code"],
            code,
            "{as_of}"
        );
    }
}

async fn flights_are_paged_newest_first_and_grouped(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    for index in 0..55 {
        create(api, draft(&index.to_string())).await;
    }
    deck.reviewed("true").await;
    deck.settled(&deck.launch_script("exit 1").await).await;

    let page =
        "query($first: Int, $after: String, $group: FlightGroup) { flights(first: $first, after: $after, group: $group)
        { totalCount nodes { title } pageInfo { hasNextPage endCursor } } }";
    let first = api.query(page, json!({})).await["flights"].take();
    assert_eq!(
        (
            first["nodes"].as_array().unwrap().len(),
            &first["totalCount"]
        ),
        (50, &json!(57))
    );
    let drafts = api
        .all(
            page,
            json!({ "first": 11, "group": "DRAFTING" }),
            "/flights",
        )
        .await;
    assert!(
        drafts
            .iter()
            .map(|flight| flight["title"].as_str().unwrap())
            .eq((0..55).rev().map(|index| index.to_string()))
    );

    let groups = api
        .query(
            "{ flightGroups { group count } failed: flights(status: FAILED) { totalCount } }",
            json!({}),
        )
        .await;
    let counts = [
        ("ATTENTION", 1),
        ("ACTIVE", 1),
        ("DRAFTING", 55),
        ("RECENT", 0),
    ];
    assert_eq!(
        groups["flightGroups"],
        json!(counts.map(|(group, count)| json!({ "group": group, "count": count })))
    );
    assert_eq!(groups["failed"]["totalCount"], 1);
    for variables in [
        json!({ "first": 101 }),
        json!({ "first": -1 }),
        json!({ "after": "nonsense" }),
    ] {
        assert_eq!(api.refusal(page, variables).await["code"], "INVALID_INPUT");
    }
}
