//! Metrics, logs, rebuilds, and a store that fails.

use std::sync::atomic::{AtomicBool, Ordering};

use sqlx::{AssertSqlSafe, Connection, Executor};

use super::*;

on_both_databases!(a_check_finds_an_edited_view_and_reads_go_on_through_a_rebuild);

async fn metric(api: &Api, name: &str) -> Option<f64> {
    let request = api
        .http
        .get(format!("{}/metrics", api.url))
        .bearer_auth(&api.token);
    let page = request
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap()
        .text()
        .await
        .unwrap();
    assert!(page.ends_with("# EOF\n"), "{page}");
    page.lines().find_map(|line| {
        line.strip_prefix(&format!("flightdeck_{name} "))?
            .parse()
            .ok()
    })
}

async fn count(api: &Api) -> Value {
    api.query("{ flights { totalCount } }", json!({})).await["flights"]["totalCount"].take()
}

#[tokio::test]
async fn metrics_need_a_token_and_follow_what_happens() {
    let deck = Deck::start().await;
    let api = token(&deck, "prometheus", &[]).await;
    assert_eq!(
        api.http
            .get(format!("{}/metrics", api.url))
            .send()
            .await
            .unwrap()
            .status(),
        401
    );
    let appends = metric(&api, "append_seconds_count").await;
    let created = deck
        .api()
        .mutate("createFlight", draft("One"), "position")
        .await;
    assert!(metric(&api, "append_seconds_count").await > appends);
    assert_eq!(
        metric(&api, "log_position").await,
        Some(position(&created) as f64)
    );
    assert_eq!(metric(&api, "projection_lag_events").await, Some(0.0));

    let becomes = async |name: &str, value| {
        until(name, async || metric(&api, name).await == Some(value)).await
    };
    let mut events = api
        .subscribe(
            r#"subscription { events(after: "0") { position } }"#,
            json!({}),
        )
        .await;
    events
        .until(|it| it["position"] == created["position"])
        .await;
    becomes("subscribers", 1.0).await;
    becomes("subscriber_lag_events", 0.0).await;
    drop(events);
    becomes("subscribers", 0.0).await;

    let attempt = deck
        .launch_script("echo > $SANDBOX/began; until [ -e $SANDBOX/go ]; do sleep 0.05; done")
        .await;
    deck.marked("began").await;
    becomes(r#"pending_intents{reconciler="conversation"}"#, 1.0).await;
    deck.mark("go");
    deck.settled(&attempt).await;
    becomes(r#"pending_intents{reconciler="conversation"}"#, 0.0).await;
}

#[tokio::test]
async fn with_json_logs_each_line_is_an_object() {
    let deck = Deck::new()
        .with("FLIGHTDECK_LOG_FORMAT", "json")
        .with("FLIGHTDECK_LOG", "debug")
        .started()
        .await;
    deck.reviewed("true").await;
    ok(&deck, &["stop"]).await;
    let log = deck.server_log();
    for line in log.lines() {
        let line: Value =
            serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
        assert!(
            line["timestamp"].is_string() && line["level"].is_string(),
            "{line}"
        );
    }
    assert_mentions(&log, &[r#""message":"ready""#, "stopping"]);
}

async fn a_check_finds_an_edited_view_and_reads_go_on_through_a_rebuild(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let api = deck.api();
    let store = store(&deck, &database).await;
    futures::future::join_all(
        (0..200).map(|_| api.mutate("createFlight", draft("Honest"), "position")),
    )
    .await;
    let last = api
        .mutate("createFlight", draft("Honest"), "flight { id }")
        .await["flight"]["id"]
        .take();
    ok(&deck, &["log", "rebuild", "--check"]).await;
    let edit = format!(
        "UPDATE view_flights SET doc = REPLACE(doc, 'Honest', 'Edited') WHERE id = '{}'",
        text(&last)
    );
    sql(&store, edit).await;
    ok(&deck, &["log", "rebuild", "catalogue"]).await;
    assert_mentions(
        &refused(&deck, "LOG_UNREADABLE", &["log", "rebuild", "--check"]).await,
        &["1 row", text(&last)],
    );
    assert_eq!(
        ok(&deck, &["show", text(&last)]).await["title"],
        "Edited",
        "a check changes nothing"
    );

    // A rebuild is short, so it is repeated until a read has fallen into one.
    let is_caught = AtomicBool::new(false);
    let rebuild = crate::fixture::until("a read is answered during a rebuild", async || {
        ok(&deck, &["log", "rebuild", "work"]).await;
        is_caught.load(Ordering::SeqCst)
    });
    let read = async {
        while !is_caught.load(Ordering::SeqCst) {
            let seen = api
                .query(
                    "{ flights { totalCount } server { eventsLeftToRebuild } }",
                    json!({}),
                )
                .await;
            assert_eq!(seen["flights"]["totalCount"], 201);
            is_caught.store(
                seen["server"]["eventsLeftToRebuild"].is_string(),
                Ordering::SeqCst,
            );
        }
    };
    tokio::join!(rebuild, read);
    assert_eq!(ok(&deck, &["show", text(&last)]).await["title"], "Honest");
    ok(&deck, &["log", "rebuild", "--check"]).await;
}

/// A limit on the size of the server's files stands for the disk, since mounting one takes privileges.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_fails_the_write_and_service_resumes() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let mut deck = Deck::new();
    let mut shell = std::process::Command::new("/bin/sh");
    shell
        .args([
            "-c",
            r#"trap '' XFSZ; exec "$0" serve"#,
            crate::fixture::PROGRAM,
        ])
        .env_clear()
        .envs(&deck.environment);
    deck.serve_as(shell).await;
    let api = deck.api();
    let usual = getrlimit(Resource::Fsize);
    let before = api
        .mutate("createFlight", draft("Before"), "position")
        .await;

    prlimit(
        Some(pid(&deck)),
        Resource::Fsize,
        Rlimit {
            current: Some(1024),
            ..usual
        },
    )
    .unwrap();
    let told = api.refused("createFlight", draft("Lost")).await;
    assert_eq!(told["code"], "STORE_UNAVAILABLE", "{told}");
    assert_mentions(&told.to_string(), &["disk"]);
    let long = json!({ "title": "Lost", "objective": long_text(), "projectPath": "/p" });
    assert_mentions(
        text(&api.refused("createFlight", long).await["cause"]),
        &["cannot write"],
    );
    assert_eq!(
        (count(api).await, metric(api, "failed_batches_total").await),
        (json!(1), Some(1.0))
    );

    prlimit(Some(pid(&deck)), Resource::Fsize, usual).unwrap();
    assert_eq!(
        position(&api.mutate("createFlight", draft("After"), "position").await),
        position(&before) + 1
    );
    ok(&deck, &["log", "verify"]).await;
    ok(&deck, &["log", "rebuild", "--check"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_database_fails_the_write_and_service_resumes() {
    let Database::Postgres { url } = Database::postgres().await else {
        unreachable!()
    };
    let deck = Deck::new()
        .with("FLIGHTDECK_DATABASE_URL", &url)
        .started()
        .await;
    let script = "echo > $SANDBOX/began; until [ -e $SANDBOX/go ]; do sleep 0.05; done; echo meanwhile | tee $SANDBOX/ended";
    let api = deck.api();
    let attempt = deck.launch_script(script).await;
    deck.marked("began").await;
    let mut server = sqlx::PgConnection::connect(&component::postgres_url())
        .await
        .unwrap();
    let name = reqwest::Url::parse(&url).unwrap().path()[1..].to_owned();
    let allow =
        |allowed: bool| AssertSqlSafe(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS {allowed}"));
    server.execute(allow(false)).await.unwrap();
    let cut = format!(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
    );
    server.execute(AssertSqlSafe(cut)).await.unwrap();

    deck.mark("go");
    deck.marked("ended").await;
    assert_eq!(
        api.refused("createFlight", draft("Lost")).await["code"],
        "STORE_UNAVAILABLE"
    );
    assert_eq!(
        api.http
            .get(format!("{}/healthz", api.url))
            .send()
            .await
            .unwrap()
            .status(),
        503
    );

    server.execute(allow(true)).await.unwrap();
    api.mutate("createFlight", draft("After"), "position").await;
    assert_eq!(deck.settled(&attempt).await["status"], "REVIEWING");
    assert_eq!(
        (count(api).await, deck.stdout(&attempt).await),
        (json!(2), "meanwhile\n".into())
    );
    ok(&deck, &["log", "verify"]).await;
}
