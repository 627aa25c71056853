use flightdeck_adapters::store::{EventFilter, Store, read_events};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::{create, draft, sql, store};
use crate::fixture::{Database, Deck, on_both_databases, until};

on_both_databases!(
    after_any_sequence_of_commands_rebuilt_views_equal_live_ones,
    a_projection_of_another_version_rebuilds_itself_at_start,
);

const AGENTS: [&str; 5] = [
    "cmd:cat >> $FLIGHTDECK_ATTEMPT_ID.txt; echo done",
    "cmd:cat > README.md",
    "cmd:true",
    "cmd:echo rate limit >&2; exit 1",
    "cmd:echo started; sleep 0.3; date +%N > slow.txt",
];
const ON_ATTEMPT: [&str; 19] = [
    "acceptAttempt",
    "acceptAttempt",
    "acceptAttempt",
    "addComment",
    "cancelAttempt",
    "checkAttempt",
    "landAttempt",
    "landAttempt",
    "postMessage",
    "reassignAttempt",
    "rejectAttempt",
    "removeWorktree",
    "resumeAttempt",
    "rewindAttempt",
    "sendComments",
    "sendFindings",
    "sendMessage",
    "snapshotAttempt",
    "updateAttempt",
];

async fn dump(store: &Store) -> Vec<String> {
    flightdeck_projections::dump(&mut store.read().await.unwrap())
        .await
        .unwrap()
}

/// The streams that have an event of this type, oldest first.
pub async fn ids(store: &Store, event_type: &'static str) -> Vec<Value> {
    let filter = EventFilter {
        types: vec![event_type],
        ..EventFilter::default()
    };
    let events = read_events(&mut store.read().await.unwrap(), &filter, 10_000)
        .await
        .unwrap();
    events
        .iter()
        .map(|stored| stored.read().unwrap().envelope.stream.into())
        .collect()
}

/// Any command, legal or not, mostly on one of the latest Flights or attempts.
pub async fn any_command(
    deck: &Deck,
    random: &mut StdRng,
    flights: &[Value],
    attempts: &[Value],
) -> (&'static str, Value) {
    let mut recent = |all: &[Value]| all[all.len().saturating_sub(4)..].choose(random).cloned();
    let flight = recent(flights);
    let attempt = recent(attempts);
    let agents: Vec<_> = AGENTS.choose_multiple(random, 2).collect();
    let text = format!("Text {}", random.random::<u8>());
    let checks = [vec![], vec![], vec!["touch left"], vec!["test -e slow.txt"]]
        .choose(random)
        .cloned();
    match (random.random_range(0..30), flight, attempt) {
        (0, ..) => ("createFlight", draft(&text)),
        (1, ..) => (
            "createToken",
            json!({ "name": format!("t{}", random.random_range(0..3)), "scope": "READ" }),
        ),
        (2, ..) => (
            "configureAgent",
            json!({ "name": "claude", "model": text.replace(' ', "-") }),
        ),
        (3, Some(id), _) => (
            "editFlight",
            json!({ "flightId": id, "title": text, "priority": "HIGH" }),
        ),
        (4, Some(id), _) => (
            "launchAttempts",
            json!({ "flightId": id, "agents": agents }),
        ),
        (5, Some(id), _) => ("deleteFlight", json!({ "flightId": id })),
        (8.., _, Some(id)) => {
            if random.random_bool(0.7) {
                deck.settled(id.as_str().unwrap()).await;
            }
            match *ON_ATTEMPT.choose(random).unwrap() {
                name @ "sendMessage" => (name, json!({ "attemptId": id, "text": text })),
                name @ "addComment" => (
                    name,
                    json!({ "attemptId": id, "path": "README.md", "line": 1, "text": text }),
                ),
                name @ "rewindAttempt" => (
                    name,
                    json!({ "attemptId": id, "turn": random.random_range(0..2) }),
                ),
                name @ "postMessage" => {
                    let flight = deck.attempt(id.as_str().unwrap()).await["flightId"].take();
                    (
                        name,
                        json!({ "flightId": flight, "body": text, "to": [{ "kind": "ATTEMPT", "id": id }] }),
                    )
                }
                name @ "reassignAttempt" => (name, json!({ "attemptId": id, "agent": agents[0] })),
                name @ "landAttempt" => (
                    name,
                    json!({ "attemptId": id, "rejectOthers": random.random::<bool>() }),
                ),
                name => (name, json!({ "attemptId": id })),
            }
        }
        _ => (
            "launchFlight",
            json!({ "prompt": text, "agents": agents, "checks": checks, "projectPath": deck.repo.path }),
        ),
    }
}

/// `FLIGHTDECK_TEST_SEED` tries another sequence.
async fn after_any_sequence_of_commands_rebuilt_views_equal_live_ones(database: Database) {
    let seeds = std::env::var("FLIGHTDECK_TEST_SEED")
        .map_or(vec![1, 2, 3], |seed| vec![seed.parse().unwrap()]);
    let deck = Deck::new()
        .on(&database)
        .with("FLIGHTDECK_MAX_RUNNING_TURNS", "3")
        .started()
        .await;
    let api = deck.api();
    let store = store(&deck, &database).await;
    for seed in seeds {
        let mut random = StdRng::seed_from_u64(seed);
        let mut flights = Vec::new();
        let mut attempts = Vec::new();
        for step in 0..80 {
            let (name, mut input) = any_command(&deck, &mut random, &flights, &attempts).await;
            if random.random() {
                input["idempotencyKey"] = format!("{seed}.{step}").into();
            }
            let reply = api.try_mutate(name, input).await;
            let code = reply["errors"][0]["extensions"]["code"]
                .as_str()
                .unwrap_or_default();
            assert!(
                !["INTERNAL", "BAD_REQUEST", "STORE_UNAVAILABLE"].contains(&code),
                "seed {seed}, {name}: {reply}"
            );
            if code.is_empty()
                && [
                    "createFlight",
                    "launchFlight",
                    "launchAttempts",
                    "reassignAttempt",
                ]
                .contains(&name)
            {
                flights = ids(&store, "flight.created").await;
                attempts = ids(&store, "attempt.launched").await;
            }
        }
        for attempt in &attempts {
            deck.settled(attempt.as_str().unwrap()).await;
        }

        // Warnings come in their own time, after everything has settled. A rebuild that one overtakes is done again.
        until("a rebuild is undisturbed", async || {
            let head = api.head().await;
            let live = dump(&store).await;
            sql(&store, "DELETE FROM view_attempts".into()).await;
            api.mutate("rebuildViews", json!({}), "position").await;
            let rebuilt = dump(&store).await;
            let is_undisturbed = api.head().await == head;
            assert!(
                !is_undisturbed || rebuilt == live,
                "seed {seed}:\n{rebuilt:#?}\n{live:#?}"
            );
            is_undisturbed
        })
        .await;
    }
    for outcome in [
        "attempt.accepted",
        "message.delivered",
        "worktree.checks_ended",
        "attempt.rejected",
        "attempt.resumed",
        "flight.deleted",
        "worktree.removed",
    ] {
        assert!(
            !ids(&store, outcome).await.is_empty(),
            "no sequence reached {outcome}"
        );
    }
}

async fn a_projection_of_another_version_rebuilds_itself_at_start(database: Database) {
    let mut deck = Deck::new().on(&database).started().await;
    let store = store(&deck, &database).await;
    create(deck.api(), draft("A draft")).await;
    let attempt = deck.reviewed("echo x >> $SANDBOX/runs").await;
    let live = dump(&store).await;

    deck.kill();
    sql(
        &store,
        "UPDATE projections SET version = 0 WHERE name = 'work'".into(),
    )
    .await;
    sql(&store, "DROP TABLE view_flights".into()).await;
    deck.serve().await;

    assert_eq!(dump(&store).await, live);
    assert_eq!(deck.settled(&attempt).await["status"], "REVIEWING");
    assert_eq!(
        deck.marked("runs").await,
        "x",
        "replaying history causes no effects"
    );
}
