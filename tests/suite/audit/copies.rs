//! Exports, imports and backups, and what a copy may do before it is activated.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::*;

on_both_databases!(
    an_import_does_nothing_until_it_is_activated,
    a_backup_under_load_moves_a_deployment_from_sqlite,
    a_read_only_server_neither_makes_nor_migrates_nor_rebuilds,
);

const FLIGHTS: &str =
    "{ flights { nodes { id title objective status attempts { status diff { fileCount }
    conversation { transcript { nodes { text } } } } } } issues { nodes { ticket title } } }";

/// An endpoint on loopback, and what it has been sent: a line for each, with its id and its body.
async fn endpoint() -> (String, Arc<Mutex<String>>) {
    let heard = Arc::new(Mutex::new(String::new()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let shared = heard.clone();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let answer = async move |headers: axum::http::HeaderMap, body: String| {
        *shared.lock().unwrap() += &format!("{} {body}\n", headers["webhook-id"].to_str().unwrap());
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (url, heard)
}

async fn an_import_does_nothing_until_it_is_activated(database: Database) {
    let (url, heard) = endpoint().await;
    let mut original = with_hook(Deck::new())
        .with("FLIGHTDECK_MAX_RUNNING_TURNS", "1")
        .started()
        .await;
    ok(
        &original,
        &[
            "webhook", "add", "ci", "--url", &url, "--secret", "env:HOOK", "--type", "issue.*",
        ],
    )
    .await;
    original
        .settled(
            &original
                .launch(&long_text(), &["cmd:echo hello; touch new"])
                .await[0],
        )
        .await;
    original
        .launch_script("echo > $SANDBOX/busy; sleep 600")
        .await;
    original.marked("busy").await;
    let queued = original.launch_script("echo once >> $SANDBOX/ran").await;
    ok(&original, &["issue", "create", "Unheard"]).await;
    let lines = export(&original).await;
    let log = server(&original).await["logId"].take();
    let events = original.api().events().await[..lines.lines().count() - 1].to_vec();
    original.kill();
    heard.lock().unwrap().clear();

    let mut copy = with_hook(Deck::new().on(&database));
    let path = file(&copy, "log.jsonl", &lines);
    assert_eq!(
        ok(&copy, &["log", "import", &path]).await["position"],
        events.len().to_string()
    );
    refused(&copy, "ALREADY_EXISTS", &["log", "import", &path]).await;
    let standing =
        |mode| json!({ "logId": log, "position": events.len().to_string(), "mode": mode });

    copy.serve_as(copy.command(&["serve", "--read-only"])).await;
    assert_eq!(copy.api().events().await, events);
    assert_no_mutation_runs(copy.api(), "READ_ONLY", &[]).await;
    let flights = copy.api().query(FLIGHTS, json!({})).await;
    assert_eq!(
        flights["flights"]["nodes"][2]["attempts"][0]["diff"]["fileCount"],
        1
    );
    ok(&copy, &["log", "verify"]).await;
    ok(&copy, &["log", "rebuild", "--check"]).await;
    assert!(
        export(&copy)
            .await
            .lines()
            .take(events.len())
            .eq(lines.lines().take(events.len()))
    );
    assert_eq!(server(&copy).await, standing("READ_ONLY"));

    copy.crash_and_restart().await;
    assert_no_mutation_runs(copy.api(), "READ_ONLY", &["activateLog"]).await;
    assert_mentions(
        &refused(&copy, "READ_ONLY", &["issue", "create", "Early"]).await,
        &["log activate"],
    );
    ok(&copy, &["log", "rebuild", "--check"]).await;
    assert_eq!(server(&copy).await, standing("DORMANT"));
    assert!(!copy.path("ran").exists() && heard.lock().unwrap().is_empty());

    ok(&copy, &["log", "activate"]).await;
    ok(&copy, &["log", "activate"]).await;
    assert_eq!(copy.settled(&queued).await["status"], "REVIEWING");
    assert_eq!(copy.marked("ran").await, "once");
    ok(&copy, &["issue", "create", "Awake"]).await;
    until("the webhook is sent", async || {
        heard.lock().unwrap().contains("Awake")
    })
    .await;
    assert!(
        !heard.lock().unwrap().contains("Unheard"),
        "the original's events were sent again"
    );
    copy.crash_and_restart().await;
    assert_eq!(server(&copy).await["mode"], "ACTIVE");
    assert_eq!(
        ok(&copy, &["log", "events", "--type", "log.activated"])
            .await
            .as_array()
            .unwrap()
            .len(),
        1
    );
    ok(&copy, &["log", "verify"]).await;
}

#[tokio::test]
async fn a_cursor_or_a_checkpoint_from_another_log_is_refused() {
    let one = Deck::start().await;
    let other = Deck::start().await;
    let follow = r#"subscription($log: ID) { events(after: "1", logId: $log) { position } }"#;
    let log = json!({ "log": server(&one).await["logId"] });
    assert_eq!(
        one.api().subscribe(follow, log.clone()).await.next().await["position"],
        "2"
    );
    assert_eq!(
        other.api().subscribe(follow, log).await.refusal().await["code"],
        "WRONG_LOG"
    );
    let checkpoint = file(
        &one,
        "checkpoint",
        printed(&one, &["log", "checkpoint"]).await,
    );
    refused(
        &other,
        "WRONG_LOG",
        &["log", "verify", "--checkpoint", &checkpoint],
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_export_of_many_parts_is_imported_whole() {
    let original = Deck::start().await;
    for _ in 0..11 {
        let drafts = (0..100).map(|_| {
            original
                .api()
                .mutate("createFlight", draft("One of many"), "position")
        });
        futures::future::join_all(drafts).await;
    }
    let copy = Deck::new();
    ok(
        &copy,
        &[
            "log",
            "import",
            &file(&copy, "log.jsonl", export(&original).await),
        ],
    )
    .await;
    let copy = copy.started().await;
    let query = "{ flights { totalCount } verifyLog { hash problem { message } } }";
    let seen = copy.api().query(query, json!({})).await;
    assert_eq!(
        (
            &seen["flights"]["totalCount"],
            &seen["verifyLog"]["problem"]
        ),
        (&json!(1100), &Value::Null)
    );
    assert_eq!(seen, original.api().query(query, json!({})).await);
}

async fn a_backup_under_load_moves_a_deployment_from_sqlite(database: Database) {
    let mut original = Deck::start().await;
    let attempt = original
        .launch(&long_text(), &["cmd:cat > prompt"])
        .await
        .remove(0);
    original.settled(&attempt).await;
    file(&original, "data/config.toml", "max_running_turns = 7\n");
    let reader = token(&original, "auditor", &[]).await;
    let key = ok(&original, &["log", "checkpoint"]).await;
    let folder = original.path("backup").to_str().unwrap().to_owned();
    let is_done = AtomicBool::new(false);
    let write = async {
        let mut written = Vec::new();
        while !is_done.load(Ordering::SeqCst) {
            written.push(position(
                &original
                    .api()
                    .mutate("createFlight", draft("Meanwhile"), "position")
                    .await,
            ));
        }
        written
    };
    let back_up = async {
        let reached = position(&ok(&original, &["log", "backup", &folder]).await);
        is_done.store(true, Ordering::SeqCst);
        reached
    };
    let (written, reached) = tokio::join!(write, back_up);
    refused(&original, "ALREADY_EXISTS", &["log", "backup", &folder]).await;
    original.kill();

    let copy = Deck::new().on(&database);
    assert_eq!(
        position(
            &ok(
                &copy,
                &["log", "restore", &folder, "--key", text(&key["publicKey"])]
            )
            .await
        ),
        reached
    );
    let copy = copy.started().await;
    let drafts = "{ flights(group: DRAFTING) { totalCount } }";
    let drafts = copy
        .api()
        .with_token(&reader.token)
        .query(drafts, json!({}))
        .await;
    assert_eq!(
        drafts["flights"]["totalCount"],
        written.iter().filter(|it| **it <= reached).count()
    );
    assert_mentions(
        &fs::read_to_string(copy.path("data/config.toml")).unwrap(),
        &["max_running_turns = 7"],
    );

    ok(&copy, &["log", "activate"]).await;
    copy.act("acceptAttempt", &attempt).await;
    assert_eq!(
        copy.act("landAttempt", &attempt).await["landing"]["state"],
        "LANDED"
    );
    let why = ok(&copy, &["why", &original.repo.head()]).await;
    assert!(
        why["work"][0]["prompts"][0]["text"] == long_text(),
        "the long prompt did not come along"
    );
    let checkpoint = file(&copy, "checkpoint", key.to_string());
    ok(
        &copy,
        &[
            "log",
            "verify",
            "--checkpoint",
            &checkpoint,
            "--key",
            text(&key["publicKey"]),
        ],
    )
    .await;
    assert_eq!(
        ok(&copy, &["log", "checkpoint"]).await["publicKey"],
        key["publicKey"]
    );
    ok(&copy, &["log", "rebuild", "--check"]).await;
}

#[tokio::test]
async fn a_restore_takes_only_a_backup_and_leaves_another_log_as_it_is() {
    let original = Deck::start().await;
    let mut other = Deck::start().await;
    let folder = original.path("backup").to_str().unwrap().to_owned();
    ok(&original, &["log", "backup", &folder]).await;
    let empty = Deck::new();
    let log = format!("{folder}/log.jsonl");
    assert_mentions(
        &refused(&empty, "INVALID_INPUT", &["log", "import", &folder]).await,
        &["log restore"],
    );
    assert_mentions(
        &refused(&empty, "INVALID_INPUT", &["log", "restore", &log]).await,
        &["log import"],
    );

    let before = (server(&other).await, other.api().token.clone());
    other.kill();
    refused(&other, "ALREADY_EXISTS", &["log", "restore", &folder]).await;
    other.serve().await;
    assert_eq!(
        (server(&other).await["logId"].take(), &other.api().token),
        (before.0["logId"].clone(), &before.1)
    );
}

#[tokio::test]
async fn a_restore_goes_on_with_each_webhook_and_with_a_queued_attempts_environment() {
    let (url, heard) = endpoint().await;
    let (paused_url, heard_later) = endpoint().await;
    let mut original = with_hook(Deck::new())
        .with("FLIGHTDECK_MAX_RUNNING_TURNS", "1")
        .started()
        .await;
    for (name, url) in [("ci", &url), ("paused", &paused_url)] {
        ok(
            &original,
            &[
                "webhook",
                "add",
                name,
                "--url",
                url,
                "--secret",
                "env:HOOK",
                "--type",
                "issue.created",
            ],
        )
        .await;
    }
    ok(&original, &["webhook", "pause", "paused"]).await;
    ok(&original, &["issue", "create", "Before"]).await;
    until("its try is kept", async || {
        ok(&original, &["webhook", "log", "ci"]).await[0].is_object()
    })
    .await;
    original
        .launch_script("echo > $SANDBOX/busy; sleep 600")
        .await;
    original.marked("busy").await;
    let launch = json!({
        "prompt": "Go", "projectPath": original.repo.path, "agents": ["cmd:echo $GREETING"],
        "environment": [{ "name": "GREETING", "value": "from the caller" }],
    });
    let queued = original
        .api()
        .mutate("launchFlight", launch, "attempts { id }")
        .await["attempts"][0]["id"]
        .take();
    let folder = original.path("backup").to_str().unwrap().to_owned();
    ok(&original, &["log", "backup", &folder]).await;
    original.kill();

    let copy = with_hook(Deck::new());
    ok(&copy, &["log", "restore", &folder]).await;
    let copy = copy.started().await;
    ok(&copy, &["log", "activate"]).await;
    copy.settled(text(&queued)).await;
    assert_eq!(copy.stdout(text(&queued)).await, "from the caller\n");
    ok(&copy, &["issue", "create", "After"]).await;
    ok(&copy, &["webhook", "resume", "paused"]).await;
    for heard in [heard, heard_later] {
        until("the webhook is sent", async || {
            heard.lock().unwrap().contains("After")
        })
        .await;
        assert_eq!(heard.lock().unwrap().matches("Before").count(), 1);
    }
}

#[tokio::test]
async fn after_going_back_to_a_backup_a_position_that_is_given_again_is_told_apart() {
    let (url, heard) = endpoint().await;
    let original = with_hook(Deck::new()).started().await;
    ok(
        &original,
        &[
            "webhook",
            "add",
            "ci",
            "--url",
            &url,
            "--secret",
            "env:HOOK",
            "--type",
            "flight.created",
        ],
    )
    .await;
    let folder = original.path("backup").to_str().unwrap().to_owned();
    let copy = with_hook(Deck::new());
    let shared = position(&ok(&original, &["log", "backup", &folder]).await);
    ok(&copy, &["log", "restore", &folder]).await;
    let copy = copy.started().await;
    ok(&copy, &["log", "activate"]).await;
    let mut positions = Vec::new();
    for deck in [&original, &copy] {
        for _ in 0..4 {
            positions.push(position(
                &deck
                    .api()
                    .mutate("createFlight", draft("Apart"), "position")
                    .await,
            ));
        }
    }
    let lost = positions[3];
    assert!(positions[4..].contains(&lost));

    until("all are sent", async || {
        heard.lock().unwrap().lines().count() == 8
    })
    .await;
    let heard = heard.lock().unwrap().clone();
    assert_eq!(
        std::collections::BTreeSet::from_iter(heard.lines().map(|line| line.split(' ').next()))
            .len(),
        8
    );

    let follow = "subscription($after: Position, $hash: String) { events(after: $after, hash: $hash) { position } }";
    let cursor = async |at: i64| {
        let event = original
            .api()
            .query(
                &format!(r#"{{ event(position: "{at}") {{ hash }} }}"#),
                json!({}),
            )
            .await;
        json!({ "after": at.to_string(), "hash": event["event"]["hash"] })
    };
    assert_eq!(
        position(
            &copy
                .api()
                .subscribe(follow, cursor(shared).await)
                .await
                .next()
                .await
        ),
        shared + 1
    );
    assert_eq!(
        copy.api()
            .subscribe(follow, cursor(lost).await)
            .await
            .refusal()
            .await["code"],
        "WRONG_LOG"
    );
}

async fn a_read_only_server_neither_makes_nor_migrates_nor_rebuilds(database: Database) {
    let mut deck = Deck::new().on(&database);
    refused(&deck, "NOT_FOUND", &["serve", "--read-only"]).await;
    assert!(!deck.path("data/flightdeck.db").exists());
    deck.serve().await;
    deck.kill();

    let store = store(&deck, &database).await;
    let count = async |rows: &str| {
        let count = sqlx::query_scalar::<_, i64>(sqlx::AssertSqlSafe(format!(
            "SELECT COUNT(*) FROM {rows}"
        )));
        count
            .fetch_one(&mut *store.read().await.unwrap())
            .await
            .unwrap()
    };
    sql(&store, "UPDATE projections SET version = -version".into()).await;
    assert_mentions(
        &refused(&deck, "READ_ONLY", &["serve", "--read-only"]).await,
        &["another version"],
    );
    assert_eq!(count("projections WHERE version > 0").await, 0);

    sql(&store, "UPDATE projections SET version = -version".into()).await;
    sql(
        &store,
        "ALTER TABLE log_head DROP COLUMN lacks_deliveries".into(),
    )
    .await;
    sql(
        &store,
        "DELETE FROM _sqlx_migrations WHERE version = 5".into(),
    )
    .await;
    refused(&deck, "READ_ONLY", &["serve", "--read-only"]).await;
    assert_eq!(count("_sqlx_migrations WHERE version = 5").await, 0);
}
