//! Scrubbing a secret that has been stored, and masking those that the server knows.

use std::path::{Path, PathBuf};

use flightdeck_scripted_model::{ScriptedModel, Step};

use super::*;

on_both_databases!(
    a_redaction_leaves_no_trace_in_the_data_folder,
    a_redaction_reaches_the_tries_of_a_webhook
);

const SECRET: &str = r#"Xq7Lm2Pz"Vb9Rt4Kd\Hs5Wn8Jc"#;
/// What every form of it holds, whatever the escapes or the case.
const TRACES: [&str; 3] = ["xq7lm2pz", "vb9rt4kd", "hs5wn8jc"];

fn has_trace(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    TRACES.iter().any(|trace| text.contains(trace))
}

fn traces(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flatten()
            .flat_map(|entry| traces(&entry.path()))
            .collect(),
        Err(_)
            if path.is_file()
                && has_trace(&String::from_utf8_lossy(
                    &fs::read(path).unwrap_or_default(),
                )) =>
        {
            vec![path.to_owned()]
        }
        Err(_) => Vec::new(),
    }
}

async fn a_redaction_leaves_no_trace_in_the_data_folder(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    file(&deck, "secret", format!("{SECRET}\n"));
    file(
        &deck,
        "secret.json",
        json!({ "frame": json!({ "key": SECRET }).to_string() }).to_string(),
    );
    let said = format!("Use {SECRET} here");
    let long = format!("{} {SECRET} {}", "x".repeat(2030), long_text());
    let agent = "cmd:cat; cat $SANDBOX/secret.json >&2; touch new";
    let flags = ["--agent", agent, "--check", "cat $SANDBOX/secret"];
    let first = ok(&deck, &[&["run", &said], &flags[..]].concat()).await;
    deck.settled(
        &deck
            .launch(&long, &["cmd:cat; cat $SANDBOX/secret >&2; exit 1"])
            .await[0],
    )
    .await;
    let issue = ok(
        &deck,
        &[
            "issue",
            "create",
            &said,
            "--description",
            &said,
            "--criterion",
            &said,
        ],
    )
    .await;
    deck.api()
        .mutate(
            "commentOnIssue",
            json!({ "issueId": issue["id"], "body": said }),
            "position",
        )
        .await;
    let script = "cmd:cat; echo; until [ -e $SANDBOX/go ]; do sleep 0.05; done; echo after";
    let running = deck.launch(&said, &[script]).await.remove(0);
    until("it has printed the secret", async || {
        deck.stdout(&running).await.contains(SECRET)
    })
    .await;
    let checkpoint = file(&deck, "kept", printed(&deck, &["log", "checkpoint"]).await);
    let head = deck.api().head().await;
    // What a server that was killed leaves of a run that it was deleting.
    let scratch = deck.run_folders()[0].join(".scratch-left/run");
    fs::create_dir_all(&scratch).unwrap();
    fs::write(scratch.join("stdout"), &said).unwrap();
    let before = traces(&deck.path("data"));
    for folder in ["data/texts", "data/runs"] {
        assert!(
            before
                .iter()
                .any(|path| path.starts_with(deck.path(folder))),
            "{folder} is not in {before:?}"
        );
    }

    let counted = redact(&deck, SECRET, &["--dry-run"]).await.exits(0).json();
    assert!(
        counted["events"].as_u64() >= Some(10) && counted["files"].as_u64() >= Some(2),
        "{counted}"
    );
    assert!(has_trace(&export(&deck).await) && before.iter().all(|path| !traces(path).is_empty()));
    assert_eq!(
        ok(&deck, &["log", "events", "--type", "log.redacted"]).await,
        json!([])
    );

    let done = redact(&deck, SECRET, &[]).await.exits(0).json();
    assert_eq!(
        (&done["texts"], &done["unreachable"]),
        (&counted["texts"], &json!([]))
    );
    assert_eq!(traces(&deck.path("data")), Vec::<PathBuf>::new());
    let lines = export(&deck).await;
    assert_eq!(lines.lines().find(|line| has_trace(line)), None);
    let views =
        flightdeck_projections::dump(&mut store(&deck, &database).await.read().await.unwrap())
            .await
            .unwrap();
    assert_eq!(views.iter().find(|row| has_trace(row)), None);
    let mut followed = deck
        .api()
        .subscribe(
            r#"subscription { events(after: "0") { type content } }"#,
            json!({}),
        )
        .await;
    let event = followed
        .until(|it| has_trace(&it.to_string()) || it["type"] == "log.redacted")
        .await;
    assert_eq!(event["content"]["reason"], "It leaked");
    assert_eq!(
        ok(&deck, &["show", id(&first), "--as-of", &head.to_string()]).await["title"],
        "Use [redacted] here"
    );

    deck.mark("go");
    assert_eq!(deck.settled(&running).await["status"], "REVIEWING");
    assert!(deck.stdout(&running).await.ends_with("\nafter\n"));
    deck.api()
        .mutate(
            "editIssue",
            json!({ "issueId": issue["id"], "priority": "HIGH" }),
            "position",
        )
        .await;
    assert_eq!(
        ok(&deck, &["log", "verify", "--checkpoint", &checkpoint]).await["redactions"],
        1
    );
    ok(&deck, &["log", "rebuild", "--check"]).await;
    let again = redact(&deck, SECRET, &["--dry-run"]).await.exits(0).json();
    assert_eq!((&again["texts"], &again["files"]), (&json!(0), &json!(0)));
    assert_eq!(traces(&deck.path("data")), Vec::<PathBuf>::new());
}

#[tokio::test]
async fn a_text_that_was_redacted_twice_is_exported_and_imported() {
    let deck = Deck::start().await;
    let objective = format!("first-secret second-secret {}", long_text());
    let input = json!({ "title": "first-secret second-secret", "objective": objective, "projectPath": "/first-secret" });
    let created = deck.api().mutate("createFlight", input, "position").await;
    let ran = redact(&deck, "first-secret", &[]).await.exits(0);
    assert!(
        ran.json()["unreachable"]
            .as_array()
            .unwrap()
            .contains(&created["position"]),
        "{ran:?}"
    );
    redact(&deck, "second-secret", &[]).await.exits(0);

    let path = file(&deck, "log.jsonl", export(&deck).await);
    let copy = Deck::new();
    assert_eq!(ok(&copy, &["log", "import", &path]).await["redactions"], 2);
    let copy = copy.started().await;
    let flights = copy
        .api()
        .query("{ flights { nodes { title } } }", json!({}))
        .await;
    assert_eq!(
        flights["flights"]["nodes"][0]["title"],
        "[redacted] [redacted]"
    );
    let second = copy.api().head().await.to_string();
    let query = "query($at: Position!) { event(position: $at) { redactedBy } }";
    let event = copy
        .api()
        .query(query, json!({ "at": created["position"] }))
        .await;
    assert_eq!(
        event["event"]["redactedBy"],
        json!({ "title": second, "objective": second })
    );

    // The copy signs with a key of its own.
    let old = ok(&deck, &["log", "verify"]).await;
    let new = ok(&copy, &["log", "verify"]).await;
    assert_eq!(new["redacted"], old["redacted"]);
    refused(
        &copy,
        "LOG_UNREADABLE",
        &["log", "verify", "--key", text(&new["publicKey"])],
    )
    .await;
    let keys = format!("{},{}", text(&old["publicKey"]), text(&new["publicKey"]));
    for told in [
        printed(&copy, &["log", "verify", "--key", &keys]).await,
        printed(&deck, &["log", "verify"]).await,
    ] {
        assert!(
            told.matches("It leaked").count() == 2 && !told.contains("Caution"),
            "{told}"
        );
    }
}

#[tokio::test]
async fn a_short_secret_is_refused_and_only_an_admin_redacts() {
    let deck = Deck::start().await;
    let operator = token(&deck, "ci", &["--scope", "operate"]).await;
    let head = deck.api().head().await;
    for secret in ["seven77", "", "          "] {
        assert_eq!(
            redact(&deck, secret, &[]).await.exits(1).json()["error"]["code"],
            "INVALID_INPUT"
        );
    }
    let input = json!({ "secret": SECRET, "reason": "It leaked", "dryRun": true });
    assert_eq!(operator.refused("redact", input).await["code"], "FORBIDDEN");
    assert_eq!(deck.api().head().await, head);
    redact(&deck, "eight888", &[]).await.exits(0);
}

#[tokio::test]
async fn the_servers_own_credentials_are_masked_before_they_are_stored() {
    let hook = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
    let mut deck = Deck::new().with("HOOK", hook).started().await;
    let url = format!("{}/nowhere", deck.api().url);
    ok(
        &deck,
        &[
            "webhook",
            "add",
            "ci",
            "--url",
            &url,
            "--secret",
            "env:HOOK",
            "--type",
            "worktree.landed",
        ],
    )
    .await;
    let owner = deck.api().token.clone();
    let made = token(&deck, "ci", &[]).await.token;
    for _ in 0..2 {
        let issue = ok(
            &deck,
            &[
                "issue",
                "create",
                "Keys",
                "--description",
                &format!("{owner} {hook} {made}"),
            ],
        )
        .await;
        assert_eq!(issue["description"], "[key] [key] [key]");
        deck.settled(
            &deck
                .launch(&format!("{} {owner} {hook}", long_text()), &["cmd:cat"])
                .await[0],
        )
        .await;
        deck.settled(
            &deck
                .launch(&format!("Use {made} {} {made}", long_text()), &["cmd:cat"])
                .await[0],
        )
        .await;
        let lines = export(&deck).await;
        assert!(
            !lines.contains(&owner)
                && !lines.contains(hook)
                && lines.contains("its end [key] [key]")
        );
        assert!(
            !lines.contains(&made[..20]),
            "not even in a title that was cut"
        );
        ok(&deck, &["log", "verify"]).await;
        deck.crash_and_restart().await;
    }
}

#[tokio::test]
async fn a_redaction_reaches_an_agents_tool_calls_and_it_talks_on() {
    let steps = [
        Step::tool("write_file", json!({ "path": "key", "content": SECRET })),
        Step::tool(
            "bash",
            json!({ "command": format!("cat key; test -n '{SECRET}'") }),
        ),
        Step::text(format!("It is {SECRET}")),
        Step::text("Again"),
    ];
    let model = ScriptedModel::start(steps).await.unwrap();
    let deck = Deck::new()
        .with("ANTHROPIC_BASE_URL", model.url())
        .with("ANTHROPIC_API_KEY", "dummy")
        .started()
        .await;
    let attempt = deck
        .launch("Go", &["anthropic:claude-sonnet-4-6"])
        .await
        .remove(0);
    let asking = deck
        .attempt_when(&attempt, |it| it["permissionRequests"][0].is_object())
        .await;
    ok(
        &deck,
        &["answer", id(&asking["permissionRequests"][0]), "always"],
    )
    .await;
    assert_eq!(
        deck.attempt_when(&attempt, |it| it["status"] == "REVIEWING")
            .await["failure"],
        Value::Null
    );
    deck.settled(&attempt).await;
    assert!(has_trace(&model.requests().pop().unwrap().body.to_string()));

    assert_eq!(
        redact(&deck, SECRET, &[]).await.exits(0).json()["unreachable"],
        json!([])
    );
    // The file that the agent wrote is its work, which a redaction leaves alone.
    assert_eq!(
        traces(&deck.path("data")),
        [deck.path("data/worktrees").join(&attempt).join("key")]
    );
    assert_eq!(
        deck.act_with("sendMessage", &attempt, json!({ "text": "More" }))
            .await["status"],
        "REVIEWING"
    );
    let sent = model.requests().pop().unwrap().body.to_string();
    assert!(
        !has_trace(&sent) && sent.contains("cat key; test -n '[redacted]'"),
        "{sent}"
    );
    ok(&deck, &["log", "rebuild", "--check"]).await;
}

/// A try holds only the cause of its failure, so a part of that stands for the secret.
async fn a_redaction_reaches_the_tries_of_a_webhook(database: Database) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(
            listener,
            axum::Router::new().fallback(axum::http::StatusCode::GONE),
        )
        .into_future(),
    );
    let deck = with_hook(Deck::new().on(&database)).started().await;
    ok(
        &deck,
        &[
            "webhook", "add", "ci", "--url", &url, "--secret", "env:HOOK",
        ],
    )
    .await;
    until("it is paused", async || {
        ok(&deck, &["webhook", "list"]).await[0]["state"] == "PAUSED"
    })
    .await;

    let before = ok(&deck, &["webhook", "log", "ci"]).await.to_string();
    assert_mentions(&before, &["410 Gone"]);
    redact(&deck, "410 Gone", &[]).await.exits(0);
    assert_eq!(
        ok(&deck, &["webhook", "log", "ci"]).await.to_string(),
        before.replace("410 Gone", "[redacted]")
    );
}

#[tokio::test]
async fn an_export_that_a_redaction_overtakes_gets_no_last_line() {
    let deck = Deck::start().await;
    let through = deck
        .api()
        .mutate("createFlight", draft(SECRET), "position")
        .await["position"]
        .take();
    let part = "query($through: Position!, $after: Position) { logExport(through: $through, after: $after) { next } }";
    let next =
        deck.api().query(part, json!({ "through": through })).await["logExport"]["next"].take();
    let rest = json!({ "through": through, "after": next });
    assert_eq!(
        deck.api().query(part, rest.clone()).await["logExport"]["next"],
        Value::Null
    );
    redact(&deck, SECRET, &[]).await.exits(0);
    assert_eq!(deck.api().refusal(part, rest).await["code"], "OVERTAKEN");
}

#[tokio::test]
async fn a_redaction_scrubs_a_text_that_was_tampered_with_and_does_not_vouch_for_it() {
    let deck = Deck::start().await;
    let at = position(
        &deck
            .api()
            .mutate(
                "createFlight",
                draft(&format!("Honest {SECRET}")),
                "position",
            )
            .await,
    );
    let edit = format!(
        "UPDATE events SET content = REPLACE(content, 'Honest', 'Edited') WHERE position = {at}"
    );
    sql(&store(&deck, &Database::Sqlite).await, edit).await;
    redact(&deck, SECRET, &[]).await.exits(0);
    assert_eq!(traces(&deck.path("data")), Vec::<PathBuf>::new());
    assert_mentions(
        &refused(&deck, "LOG_UNREADABLE", &["log", "verify"]).await,
        &[&format!("at event {at}:")],
    );
}
