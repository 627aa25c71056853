use std::collections::{BTreeMap, HashSet};

use futures::future::join_all;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::{create, draft, position};
use crate::fixture::{Api, Database, Deck, on_both_databases};

on_both_databases!(
    sixty_four_writers_and_subscribers_that_drop_see_every_event_once_in_order,
    a_subscription_starts_where_it_is_told_or_is_refused,
    a_flight_is_followed_until_it_is_deleted,
    a_reader_far_behind_catches_up_from_the_database,
);

const EVENTS: &str = "subscription($after: Position, $flight: ID, $log: ID) {
    events(after: $after, flightId: $flight, logId: $log) { position type streamId at } }";

/// Reads the whole log through `last`, hanging up and resuming at random.
async fn read_with_drops(api: Api, seed: u64, last: i64) -> Vec<Value> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut seen = Vec::new();
    while (seen.len() as i64) < last {
        let after = seen.last().map_or(0, position).to_string();
        let mut events = api.subscribe(EVENTS, json!({ "after": after })).await;
        for _ in 0..random.random_range(1..=120).min(last - seen.len() as i64) {
            seen.push(events.next().await);
        }
    }
    seen
}

async fn sixty_four_writers_and_subscribers_that_drop_see_every_event_once_in_order(
    database: Database,
) {
    const EACH: i64 = 8;
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    let before = position(&create(api, draft("Registers the project")).await);
    let last = before + 64 * EACH;

    let readers: Vec<_> = (0..64)
        .map(|seed| tokio::spawn(read_with_drops(api.clone(), seed, last)))
        .collect();
    let writers = (0..64).map(async |writer| {
        let mut acknowledged = Vec::new();
        for index in 0..EACH {
            acknowledged.push(create(api, draft(&format!("{writer}.{index}"))).await);
        }
        acknowledged
    });
    let acknowledged: Vec<_> = join_all(writers).await.into_iter().flatten().collect();
    let written: BTreeMap<_, _> = acknowledged
        .iter()
        .map(|it| (position(it), it["flight"]["id"].clone()))
        .collect();
    assert!(written.keys().copied().eq(before + 1..=last));
    assert_eq!(
        acknowledged
            .iter()
            .map(|it| &it["flight"]["shortId"])
            .collect::<HashSet<_>>()
            .len(),
        written.len()
    );

    for reader in readers {
        let seen = reader.await.unwrap();
        assert!(seen.iter().map(position).eq(1..=last));
        assert!(
            seen[before as usize..]
                .iter()
                .map(|event| &event["streamId"])
                .eq(written.values())
        );
        assert!(seen.is_sorted_by_key(|event| event["at"].as_str().unwrap().to_owned()));
    }
    let verified = api
        .query("{ verifyLog { position problem { message } } }", json!({}))
        .await;
    assert_eq!(
        verified["verifyLog"],
        json!({ "position": last.to_string(), "problem": null })
    );
}

async fn a_subscription_starts_where_it_is_told_or_is_refused(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    let first = create(api, draft("First")).await;
    let second = create(api, draft("Second")).await;
    let log = api.query("{ server { logId } }", json!({})).await["server"]["logId"].take();

    for (variables, code) in [
        (
            json!({ "after": (position(&second) + 1).to_string() }),
            "POSITION_PAST_HEAD",
        ),
        (json!({ "after": "1", "log": "log_other" }), "WRONG_LOG"),
        (json!({ "flight": "F-NONE" }), "NOT_FOUND"),
    ] {
        assert_eq!(
            api.subscribe(EVENTS, variables).await.refusal().await["code"],
            code
        );
    }

    let mut of_first = api
        .subscribe(
            EVENTS,
            json!({ "after": "0", "flight": first["flight"]["shortId"], "log": log }),
        )
        .await;
    assert_eq!(position(&of_first.next().await), position(&first));
    let mut from_now = api.subscribe(EVENTS, json!({})).await;
    // The stream is open before the server has read the head, so events are made until one comes through.
    let keep_creating = async {
        loop {
            create(api, draft("Later")).await;
        }
    };
    let next = tokio::select! { next = from_now.next() => next, never = keep_creating => never };
    assert!(position(&next) > position(&second));

    let edited = api
        .mutate(
            "editFlight",
            json!({ "flightId": first["flight"]["id"], "title": "New" }),
            "position",
        )
        .await;
    assert_eq!(position(&of_first.next().await), position(&edited));
}

async fn a_flight_is_followed_until_it_is_deleted(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    let id = create(api, draft("Old")).await["flight"]["id"].take();
    let query = "subscription($id: ID!) { flight(id: $id) { title status } }";
    let mut flight = api.subscribe(query, json!({ "id": id })).await;
    assert_eq!(
        flight.next().await,
        json!({ "title": "Old", "status": "DRAFT" })
    );

    create(api, draft("Another Flight, which is no change to this one")).await;
    api.mutate(
        "editFlight",
        json!({ "flightId": id, "title": "New" }),
        "position",
    )
    .await;
    assert_eq!(flight.next().await["title"], "New");
    api.mutate("deleteFlight", json!({ "flightId": id }), "position")
        .await;
    assert_eq!(flight.reply().await, None);
    assert_eq!(
        api.subscribe(query, json!({ "id": id }))
            .await
            .refusal()
            .await["code"],
        "NOT_FOUND"
    );
}

async fn a_reader_far_behind_catches_up_from_the_database(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    // 3 MB of events, of which the server keeps the last 1 MiB in memory.
    let large = json!({ "title": "Large", "objective": "x".repeat(15_000), "projectPath": "/p" });
    join_all((0..200).map(|_| create(api, large.clone()))).await;
    let mut events = api.subscribe(EVENTS, json!({ "after": "0" })).await;
    let last = position(&create(api, draft("Live")).await);
    for expected in 1..=last {
        assert_eq!(position(&events.next().await), expected);
    }
}
