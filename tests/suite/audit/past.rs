//! Time travel, and finding events.

use chrono::{DateTime, FixedOffset};
use flightdeck_adapters::store::{DatabaseUrl, EventFilter, Store, read_events};
use flightdeck_projections::{Projection, Views};
use flightdeck_scripted_model::{ScriptedModel, Step, Usage};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;
use crate::log::rebuild::{any_command, ids};

on_both_databases!(
    at_every_position_the_past_is_what_was_live,
    events_are_filtered_and_lead_to_their_causes
);

const ATTEMPT: &str = "id status settled agent model worktreePath failure { code } warning { code } rejected costUsd
    outputTokens startedAt endedAt lastEndedTurn snapshot { tree } acceptedTree landing { state commit }
    checks { state run { tree } } review { state } comments { text } collisions { attemptId files } turnSnapshots { turn }
    flight { title status } conversation { status waitingMessages costUsd transcript(first: 100) { nodes { kind text } } }";
const FLIGHT: &str = "title status group priority settled costUsd updatedAt position issues { ticket status }
    project { name } timeline(first: 100) { nodes { position summary } } attempts { id status landing { state } }";
const ISSUE: &str =
    "title status column deleted revision updatedAt position criteria { text checked } commentCount
    blockedBy { title status } blocks { title status } flight { title status attempts { status } }
    comments { nodes { body } } history { nodes { summary } }";

/// Asks about each of these things, and about the costs by a grouping that `turn` picks.
fn question(flights: &[Value], attempts: &[Value], issues: &[Value], turn: usize) -> String {
    let kinds = [
        ("flight", flights, FLIGHT),
        ("attempt", attempts, ATTEMPT),
        ("issue", issues, ISSUE),
    ];
    let things = kinds.iter().flat_map(|(kind, ids, fields)| {
        ids.iter()
            .map(move |id| format!("{}: {kind}(id: {id}, asOf: $at) {{ {fields} }}", text(id)))
    });
    let by = ["FLIGHT", "ATTEMPT", "PROJECT", "MODEL"][turn % 4];
    let costs = [format!(
        "costs(by: {by}, asOf: $at) {{ key name outputTokens costUsd }}"
    )];
    format!(
        "query($at: AsOf) {{ {} }}",
        Vec::from_iter(things.chain(costs)).join("\n")
    )
}

async fn assert_was(api: &Api, position: i64, question: &str, live: &Value) {
    let past = api
        .query(
            question,
            json!({ "at": { "position": position.to_string() } }),
        )
        .await;
    for (name, live) in live.as_object().unwrap() {
        assert!(
            past[name] == *live,
            "{name} at {position}\nas of: {}\nlive:  {live}",
            past[name]
        );
    }
}

fn any_issue_command(
    deck: &Deck,
    random: &mut StdRng,
    flights: &[Value],
    issues: &[Value],
) -> (&'static str, Value) {
    let id = issues.choose(random);
    let other = issues.choose(random);
    let title = format!("Text {}", random.random::<u8>());
    match random.random_range(0..12) {
        _ if issues.len() < 3 => (
            "createIssue",
            json!({ "projectPath": deck.repo.path, "title": title }),
        ),
        0..3 => (
            "editIssue",
            json!({ "issueId": id, "title": title, "addCriteria": [title], "addBlockers": [other] }),
        ),
        3..5 => ("commentOnIssue", json!({ "issueId": id, "body": title })),
        5 => ("moveIssue", json!({ "issueId": id, "column": "DONE" })),
        6..9 => (
            "linkIssue",
            json!({ "issueId": id, "flightId": flights.last() }),
        ),
        9 => ("unlinkIssue", json!({ "issueId": id })),
        10 => (
            "launchIssue",
            json!({ "issueId": id, "agents": ["cmd:touch new"] }),
        ),
        _ => ("deleteIssue", json!({ "issueId": issues[0] })),
    }
}

/// `FLIGHTDECK_TEST_SEED` tries another history.
async fn at_every_position_the_past_is_what_was_live(database: Database) {
    let seed = std::env::var("FLIGHTDECK_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let step = Step::text("Done").using(Usage {
        input: 1000,
        cache_read: 0,
        cache_write: 0,
        output: 50,
    });
    let model = ScriptedModel::start(vec![step; 50]).await.unwrap();
    let deck = Deck::new()
        .on(&database)
        .with("ANTHROPIC_BASE_URL", model.url())
        .with("ANTHROPIC_API_KEY", "dummy");
    let deck = deck.started().await;
    let api = deck.api();
    let store = store(&deck, &database).await;
    let mut random = StdRng::seed_from_u64(seed);
    let mut flights = Vec::new();
    let mut attempts = Vec::new();
    let mut issues = Vec::new();
    let mut seen = Vec::new();
    let latest = |all: &[Value]| all[all.len().saturating_sub(1)..].to_vec();
    for step in 0..35 {
        let paid = json!({ "prompt": "Go", "agents": ["anthropic:claude-sonnet-4-6"], "projectPath": deck.repo.path });
        let (name, input) = match step {
            0 | 34 => ("launchFlight", paid),
            _ if step % 5 < 2 => any_issue_command(&deck, &mut random, &flights, &issues),
            _ => any_command(&deck, &mut random, &flights, &attempts).await,
        };
        api.try_mutate(name, input).await;
        flights = ids(&store, "flight.created").await;
        attempts = ids(&store, "attempt.launched").await;
        issues = ids(&store, "issue.created").await;
        let head = api.head().await;
        let question = question(&latest(&flights), &latest(&attempts), &issues, step);
        let live = api.query(&question, json!({})).await;
        seen.extend((api.head().await == head).then_some((head, question, live)));
    }
    for attempt in &attempts {
        deck.settled(text(attempt)).await;
    }
    let paid = flights.last();
    api.mutate(
        "editFlight",
        json!({ "flightId": paid, "title": "Renamed" }),
        "position",
    )
    .await;
    let costs = "query($at: AsOf) { costs(by: FLIGHT, asOf: $at) { key name costUsd } }".to_owned();
    seen.push((
        api.head().await,
        costs.clone(),
        api.query(&costs, json!({})).await,
    ));
    api.mutate(
        "editFlight",
        json!({ "flightId": paid, "title": "Renamed again" }),
        "position",
    )
    .await;
    api.mutate("deleteFlight", json!({ "flightId": paid }), "position")
        .await;
    for (position, question, live) in &seen {
        assert_was(api, *position, question, live).await;
    }

    // The folds know nothing of the database, so the slow half is done on one.
    if matches!(database, Database::Sqlite) {
        assert_every_position(api, &store, &mut random).await;
    }
}

/// A server shows only the positions at which a commit ends. So the events are fed one by one to the views of a second
/// server, which is asked about its present.
async fn assert_every_position(api: &Api, store: &Store, random: &mut StdRng) {
    let flights = ids(store, "flight.created").await;
    let attempts = ids(store, "attempt.launched").await;
    let issues = ids(store, "issue.created").await;
    let mut second = Deck::new();
    fs::create_dir(second.path("data")).unwrap();
    let url = DatabaseUrl::sqlite(&second.path("data/flightdeck.db"));
    let fed = Store::open(&url, store.head().await.unwrap().log)
        .await
        .unwrap();
    for projection in Projection::ALL {
        projection
            .recreate(&mut fed.read().await.unwrap())
            .await
            .unwrap();
    }
    second
        .serve_as(second.command(&["serve", "--read-only"]))
        .await;
    let events = read_events(
        &mut store.read().await.unwrap(),
        &EventFilter::default(),
        10_000,
    )
    .await
    .unwrap();
    for (index, stored) in events.iter().enumerate() {
        let recorded = stored.read().unwrap();
        let mut transaction = fed.begin().await.unwrap();
        let mut views = Views::default();
        transaction
            .append(&[(&recorded.envelope, stored)])
            .await
            .unwrap();
        views
            .apply(Some(transaction.connection()), Projection::ALL, &recorded)
            .await
            .unwrap();
        views.save(transaction.connection()).await.unwrap();
        transaction.commit().await.unwrap();

        let flight = recorded
            .envelope
            .flight
            .map_or(flights[index % flights.len()].clone(), |id| json!(id));
        let own = "query($id: ID!) { flight(id: $id) { attempts { id } } }";
        let own =
            second.api().query(own, json!({ "id": flight })).await["flight"]["attempts"].take();
        let own = own
            .as_array()
            .and_then(|own| own.choose(random))
            .map(|it| it["id"].clone());
        let attempt = own.unwrap_or(attempts[index % attempts.len()].clone());
        let issue = issues
            .iter()
            .find(|id| **id == recorded.envelope.stream)
            .unwrap_or(&issues[index % issues.len()]);
        let question = question(&[flight], &[attempt], std::slice::from_ref(issue), index);
        assert_was(
            api,
            stored.position.0,
            &question,
            &second.api().query(&question, json!({})).await,
        )
        .await;
    }
    for outcome in [
        "conversation.usage_reported",
        "issue.linked",
        "flight.deleted",
    ] {
        assert!(
            events.iter().any(|it| it.record.contains(outcome)),
            "the history has no {outcome}"
        );
    }
    println!("{} positions", events.len());
}

async fn events_are_filtered_and_lead_to_their_causes(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let operator = token(&deck, "ci", &["--scope", "operate"]).await;
    let attempt = run(&deck, "touch new", &[]).await;
    for title in ["One", "Two", "Three"] {
        operator
            .mutate(
                "createIssue",
                json!({ "projectPath": deck.repo.path, "title": title }),
                "position",
            )
            .await;
        deck.api()
            .mutate("createFlight", draft(title), "position")
            .await;
    }
    let all = deck.api().events().await;
    let caused = all
        .iter()
        .rfind(|it| it["causation"].is_string() && it["actor"] == "flightdeck")
        .unwrap();
    let middle = &all[all.len() / 2];
    let time = |it: &Value| DateTime::parse_from_rfc3339(text(&it["at"])).unwrap();
    let assert_gives = async |filter: Value, holds: &dyn Fn(&Value) -> bool| {
        let query = "query($filter: EventFilter, $after: String) { events(first: 2, after: $after, filter: $filter) {
            nodes { position } pageInfo { hasNextPage endCursor } } }";
        let found = deck
            .api()
            .all(query, json!({ "filter": filter }), "/events")
            .await;
        let expected = Vec::from_iter(all.iter().filter(|it| holds(it)).map(position));
        assert!(
            !expected.is_empty() && expected.len() < all.len(),
            "{filter} shows nothing"
        );
        assert_eq!(
            Vec::from_iter(
                found
                    .iter()
                    .map(position)
                    .filter(|it| *it <= all.len() as i64)
            ),
            expected,
            "{filter}"
        );
    };
    assert_gives(json!({ "actor": "ci" }), &|it| it["actor"] == "ci").await;
    for name in [
        text(&attempt["id"]),
        id(&attempt),
        &id(&attempt).to_lowercase(),
    ] {
        assert_gives(json!({ "streamId": name }), &|it| {
            it["streamId"] == attempt["id"]
        })
        .await;
    }
    refused(&deck, "NOT_FOUND", &["log", "events", "--stream", "A-NONE"]).await;
    assert_gives(json!({ "since": middle["at"] }), &|it| {
        time(it) >= time(middle)
    })
    .await;
    assert_gives(json!({ "until": middle["at"] }), &|it| {
        time(it) <= time(middle)
    })
    .await;
    for link in ["causation", "correlation"] {
        assert_gives(json!({ link: caused[link] }), &|it| {
            it[link] == caused[link]
        })
        .await;
    }
    let filter =
        json!({ "types": ["issue.*", "flight.created"], "actor": "owner", "since": middle["at"] });
    assert_gives(filter, &|it| {
        it["type"] == "flight.created" && time(it) >= time(middle)
    })
    .await;

    let query = "query($at: Position!) { event(position: $at) { cause { position } } }";
    let event = deck
        .api()
        .query(query, json!({ "at": caused["position"] }))
        .await;
    assert_eq!(event["event"]["cause"]["position"], caused["causation"]);
    let listed = ok(
        &deck,
        &[
            "log", "events", "--type", "issue.*", "--actor", "ci", "--since", "2h ago", "-n", "2",
        ],
    )
    .await;
    assert_eq!(each(&listed, "/content/title"), ["One", "Two"]);
    let listed = ok(
        &deck,
        &[
            "log",
            "events",
            "--flight",
            text(&attempt["flightId"]),
            "--type",
            "flight.created",
        ],
    )
    .await;
    assert_eq!(each(&listed, "/streamId"), [&attempt["flightId"]]);
    assert_eq!(
        ok(&deck, &["log", "events", "--until", "2001-01-01"]).await,
        json!([])
    );
    refused(
        &deck,
        "INVALID_INPUT",
        &["log", "events", "--type", "flight.crated"],
    )
    .await;
}

#[tokio::test]
async fn show_takes_a_moment_as_people_type_it_and_replay_tells_each_step() {
    let deck = Deck::new()
        .with("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        .started()
        .await;
    let attempt = run(&deck, "echo hello; touch new", &[]).await;
    let flight = text(&attempt["flightId"]);
    let then = deck.api().events().await.pop().unwrap();
    ok(&deck, &["accept", id(&attempt)]).await;
    ok(&deck, &["land", id(&attempt)]).await;

    let at = DateTime::parse_from_rfc3339(text(&then["at"])).unwrap();
    let elsewhere = at
        .with_timezone(&FixedOffset::west_opt(5 * 3600).unwrap())
        .format("%F %T%.f %:z")
        .to_string();
    for (moment, status) in [
        (text(&then["position"]), "REVIEWING"),
        (text(&then["at"]), "REVIEWING"),
        (&elsewhere, "REVIEWING"),
        ("now", "COMPLETED"),
        ("today", "COMPLETED"),
    ] {
        assert_eq!(
            ok(&deck, &["show", flight, "--as-of", moment]).await["attempts"][0]["status"],
            status,
            "{moment}"
        );
        assert_eq!(
            ok(&deck, &["show", id(&attempt), "--as-of", moment]).await["status"],
            status,
            "{moment}"
        );
    }
    for (moment, code) in [
        ("2h ago", "NOT_FOUND"),
        ("2001-01-01", "NOT_FOUND"),
        ("2999-01-01", "POSITION_PAST_HEAD"),
    ] {
        refused(&deck, code, &["show", flight, "--as-of", moment]).await;
    }
    for (moment, says) in [
        ("03/04/2026", "several things"),
        ("2025-10-26 02:30", "twice or never"),
    ] {
        assert_mentions(
            &deck
                .cli(&["show", flight, "--as-of", moment])
                .await
                .exits(2)
                .stderr,
            &[says],
        );
    }

    deck.api()
        .mutate("deleteFlight", json!({ "flightId": flight }), "position")
        .await;
    assert_mentions(
        &printed(&deck, &["show", flight, "--as-of", text(&then["position"])]).await,
        &["Do the task"],
    );
    let steps = ok(&deck, &["replay", flight]).await;
    let statuses = steps
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["flight"]["attempts"][0]["status"].as_str());
    let mut statuses = Vec::from_iter(statuses);
    statuses.dedup();
    assert_eq!(
        statuses,
        [
            "QUEUED",
            "PROVISIONING",
            "RUNNING",
            "REVIEWING",
            "COMPLETED"
        ]
    );
    let brief = printed(&deck, &["replay", flight]).await;
    let whole = printed(&deck, &["replay", flight, "--all"]).await;
    assert_mentions(
        &brief,
        &[
            "worktree.landed",
            &format!("[{} running]", id(&attempt)),
            "flight.deleted",
        ],
    );
    assert!(
        whole.contains("conversation.output_") && !brief.contains("conversation.output_"),
        "{whole}"
    );
}
