//! Tokens, and what agents inherit.

use std::path::Path;

use serde_json::{Value, json};

use crate::fixture::{Api, Deck};

async fn token(deck: &Deck, name: &str, scope: &str) -> Api {
    let made = deck
        .api()
        .mutate(
            "createToken",
            json!({ "name": name, "scope": scope }),
            "secret",
        )
        .await;
    deck.api().with_token(made["secret"].as_str().unwrap())
}

async fn status(api: &Api) -> u16 {
    api.request("{ viewer { name } }", json!({}))
        .send()
        .await
        .unwrap()
        .status()
        .as_u16()
}

fn files_holding(folder: &Path, secret: &str) -> Vec<String> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            found.extend(files_holding(&path, secret));
        } else if path.is_file()
            && String::from_utf8_lossy(&std::fs::read(&path).unwrap_or_default()).contains(secret)
        {
            found.push(path.file_name().unwrap().to_string_lossy().into_owned());
        }
    }
    found
}

#[tokio::test]
async fn a_token_has_its_scope_is_the_actor_and_can_be_revoked() {
    let deck = Deck::start().await;
    let reader = token(&deck, "wall", "READ").await;
    let operator = token(&deck, "ci", "OPERATE").await;
    let draft = json!({ "title": "T", "objective": "O", "projectPath": "/p" });
    assert_eq!(
        reader.refused("createFlight", draft.clone()).await["code"],
        "FORBIDDEN"
    );
    operator.mutate("createFlight", draft, "position").await;
    assert_eq!(reader.events().await.last().unwrap()["actor"], "ci");
    for (mutation, input) in [
        ("createToken", json!({ "name": "x", "scope": "ADMIN" })),
        ("revokeToken", json!({ "name": "wall" })),
        (
            "configureAgent",
            json!({ "name": "claude", "program": "/bin/true" }),
        ),
        ("rebuildViews", json!({})),
    ] {
        assert_eq!(
            operator.refused(mutation, input).await["code"],
            "FORBIDDEN",
            "{mutation}"
        );
    }
    assert_eq!(
        operator
            .refusal("{ tokens { nodes { name } } }", json!({}))
            .await["code"],
        "FORBIDDEN"
    );

    deck.api()
        .mutate("revokeToken", json!({ "name": "ci" }), "position")
        .await;
    assert_eq!((status(&operator).await, status(&reader).await), (401, 200));
    assert_eq!(
        deck.api()
            .refused("createToken", json!({ "name": "CI", "scope": "READ" }))
            .await["code"],
        "ALREADY_EXISTS"
    );
    assert_eq!(
        files_holding(&deck.path(""), &reader.token),
        Vec::<String>::new()
    );
}

#[tokio::test]
async fn the_owner_token_lasts_until_its_file_is_deleted() {
    let mut deck = Deck::start().await;
    let first = deck.api().token.clone();
    deck.crash_and_restart().await;
    assert_eq!(deck.api().token, first);
    std::fs::remove_file(deck.path("data/owner.token")).unwrap();
    deck.crash_and_restart().await;
    assert_eq!(
        (
            status(&deck.api().with_token(&first)).await,
            status(deck.api()).await
        ),
        (401, 200)
    );
}

#[tokio::test]
async fn an_agents_token_reads_its_own_attempt_only_and_ends_with_its_run() {
    let deck = Deck::start().await;
    let other = deck.attempt(&deck.reviewed("true").await).await;
    let own = deck
        .launch_script("echo $FLIGHTDECK_URL $FLIGHTDECK_TOKEN > $SANDBOX/login; sleep 600")
        .await;
    let login = deck.marked("login").await;
    let (url, secret) = login.split_once(' ').unwrap();
    let agent = Api::new(url, secret);

    let seen = agent
        .query(
            "query($id: ID!) { viewer { name scope } attempt(id: $id) { shortId status } }",
            json!({ "id": own }),
        )
        .await;
    assert_eq!(
        seen["viewer"],
        json!({ "name": format!("agent:{}", seen["attempt"]["shortId"].as_str().unwrap()), "scope": null })
    );
    for (field, id) in [
        ("attempt(id: $id) { id }", &other["id"]),
        ("attempt(id: $id) { flight { id } }", &json!(own)),
        ("conversation(id: $id) { id }", &other["conversation"]["id"]),
        ("flight(id: $id) { id }", &other["flightId"]),
        (
            "events(flightId: $id) { nodes { type } }",
            &other["flightId"],
        ),
    ] {
        assert_eq!(
            agent
                .refusal(
                    &format!("query($id: ID!) {{ {field} }}"),
                    json!({ "id": id })
                )
                .await["code"],
            "FORBIDDEN",
            "{field}"
        );
    }
    assert_eq!(
        agent
            .subscribe("subscription { events { type } }", json!({}))
            .await
            .refusal()
            .await["code"],
        "FORBIDDEN"
    );
    for mutation in ["acceptAttempt", "landAttempt", "cancelAttempt"] {
        assert_eq!(
            agent.refused(mutation, json!({ "attemptId": own })).await["code"],
            "FORBIDDEN"
        );
    }
    assert_eq!(
        agent
            .refused("answerPermission", json!({ "id": own, "answer": "ALWAYS" }))
            .await["code"],
        "FORBIDDEN"
    );

    deck.act("cancelAttempt", &own).await;
    assert_eq!(status(&agent).await, 401);
}

#[tokio::test]
async fn the_callers_environment_reaches_a_queued_attempt_after_a_restart_and_is_never_stored_in_the_clear()
 {
    let deck = Deck::new()
        .with("FLIGHTDECK_MAX_RUNNING_TURNS", "1")
        .with("FLIGHTDECK_LOG", "trace");
    let mut deck = deck
        .with("KEY", "the server's")
        .with("ONLY_SERVER", "kept")
        .with("GITHUB_TOKEN", "forge")
        .started()
        .await;
    deck.launch_script("until [ -e $SANDBOX/go ]; do sleep 0.05; done")
        .await;
    let secret = "sk-0123456789abcdef";
    let variables = [
        ("KEY", secret),
        ("FLIGHTDECK_TOKEN", &deck.api().token),
        ("GIT_DIR", "/elsewhere"),
    ];
    let launch = json!({
        "prompt": "Go", "projectPath": deck.repo.path, "idempotencyKey": "k",
        "agents": ["cmd:echo ${#KEY} $ONLY_SERVER ${GITHUB_TOKEN-unset} ${GIT_DIR-unset} ${FLIGHTDECK_DATA_DIR-unset}; echo $FLIGHTDECK_TOKEN > $SANDBOX/token"],
        "environment": variables.map(|(name, value)| json!({ "name": name, "value": value })),
    });
    let attempt: Value = deck
        .api()
        .mutate("launchFlight", launch, "attempts { id }")
        .await["attempts"][0]["id"]
        .take();
    let attempt = attempt.as_str().unwrap();
    deck.crash_and_restart().await;
    deck.mark("go");
    deck.settled(attempt).await;

    assert_eq!(deck.stdout(attempt).await, "19 kept unset unset unset\n");
    let token = deck.marked("token").await;
    assert!(
        token.starts_with("fdk_") && token != deck.api().token,
        "{token}"
    );
    assert_eq!(files_holding(&deck.path(""), secret), Vec::<String>::new());
    deck.act("rejectAttempt", attempt).await;
    assert_eq!(deck.saved_environments().len(), 0);
}

#[tokio::test]
async fn a_key_that_a_command_prints_is_masked_even_in_pieces_and_in_its_failure() {
    let deck = Deck::new()
        .with("SOME_API_KEY", "sk-dummy-31f7a9")
        .started()
        .await;
    let halves = r#"printf %.6s $SOME_API_KEY; sleep 1; echo ${SOME_API_KEY#??????}"#;
    let id = deck
        .launch_script(&format!("{halves}; {{ {halves}; }} >&2; exit 1"))
        .await;
    assert!(
        deck.settled(&id).await["failure"]["message"]
            .as_str()
            .unwrap()
            .contains("[key]")
    );
    assert_eq!(deck.stdout(&id).await, "[key]\n");
    let log = json!(deck.api().events().await).to_string();
    assert!(!log.contains("sk-dum") && !log.contains("31f7a9"), "{log}");
}

#[tokio::test]
async fn a_title_that_is_cut_from_a_prompt_keeps_no_part_of_a_credential() {
    let deck = Deck::start().await;
    deck.launch(
        &format!("Use {} and {}", "x".repeat(24), deck.api().token),
        &["cmd:true"],
    )
    .await;
    let flights = deck
        .api()
        .query("{ flights { nodes { title } } }", json!({}))
        .await;
    assert_eq!(
        flights["flights"]["nodes"][0]["title"],
        format!("Use {} and [key]", "x".repeat(24))
    );
}
