//! Several agents, and several accounts of one, in one server.

use flightdeck_scripted_model::{ScriptedModel, Step};
use serde_json::{Value, json};

use super::bench::{Bench, CALL, say};
use super::rigs::{KEY, Rig, claude, codex, openai};
use crate::fixture::Deck;

/// Sets one more agent up, on a model of its own that has it write `name`.
async fn add<R: Rig>(deck: &mut Deck, settings: &mut Vec<Value>) -> ScriptedModel {
    let steps = [
        R::shell(&format!("echo work > {}", R::NAME)).using(CALL),
        say("Done"),
    ];
    let model = ScriptedModel::start(steps).await.unwrap();
    settings.push(R::set_up(deck, model.url()));
    model
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flights_rollup_is_the_scripted_usage_to_the_micro_dollar_also_after_a_rebuild() {
    let mut deck = Deck::new();
    let mut settings = Vec::new();
    let _claude = add::<claude::Agent>(&mut deck, &mut settings).await;
    let _codex = add::<codex::Agent>(&mut deck, &mut settings).await;
    let _built_in = add::<openai::Agent>(&mut deck, &mut settings).await;
    deck.serve().await;
    let api = deck.api();
    for settings in settings {
        api.mutate("configureAgent", settings, "position").await;
    }

    let agents = [
        "claude:claude-sonnet-4-6",
        "codex:gpt-4o-mini",
        "openai:gpt-4o",
    ];
    let launch = json!({ "prompt": "Go", "agents": agents, "projectPath": deck.repo.path, "permissions": "AUTO" });
    let flight = api.mutate("launchFlight", launch, "flight { id }").await["flight"].take();
    let fields =
        "settled status costUsd inputTokens outputTokens attempts { costUsd snapshot { files } }";
    let mut states = api
        .subscribe(
            &format!("subscription($id: ID!) {{ flight(id: $id) {{ {fields} }} }}"),
            flight.clone(),
        )
        .await;
    let live = states.until(|flight| flight["settled"] == true).await;

    // Two calls each, of 1,000 tokens in, 200 from the cache and 30 out. For a million tokens of those three kinds,
    // the list prices are $3, $0.30 and $15; $0.15, $0.075 and $0.60; and $2.50, $1.25 and $10.
    let attempts = ["0.007020", "0.000366", "0.006100"]
        .map(|cost| json!({ "costUsd": cost, "snapshot": { "files": 1 } }));
    let expected = json!({
        "settled": true, "status": "REVIEW", "costUsd": "0.013486", "inputTokens": "7200", "outputTokens": "180",
        "attempts": attempts,
    });
    assert_eq!(live, expected);
    api.mutate("rebuildViews", json!({}), "position").await;
    assert_eq!(
        api.query(
            &format!("query($id: ID!) {{ flight(id: $id) {{ {fields} }} }}"),
            flight
        )
        .await["flight"],
        expected
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn two_accounts_of_one_cli_each_use_their_own_key_and_folder() {
    let (deck, model) = Bench::serve::<claude::Agent>(Deck::new()).await;
    model.extend([Step::text("One"), Step::text("Two")]);
    std::fs::write(deck.path("work.key"), "sk-dummy-work\n").unwrap();
    let program = crate::component::claude();
    let folder = format!("CLAUDE_CONFIG_DIR={}", deck.path("work-login").display());
    let secret = format!("ANTHROPIC_API_KEY=file:{}", deck.path("work.key").display());
    let set = [
        "agent",
        "set",
        "work",
        "--kind",
        "claude",
        "--program",
        program.to_str().unwrap(),
        "--env",
        &folder,
        "--secret",
        &secret,
    ];
    deck.cli(&set).await.exits(0);

    for agent in ["claude", "Work"] {
        assert_eq!(
            deck.settled(&deck.launch("Go", &[agent]).await[0]).await["status"],
            "REVIEWING"
        );
    }
    let keys: Vec<_> = model
        .requests()
        .into_iter()
        .map(|request| request.key.unwrap())
        .collect();
    assert_eq!(keys, [KEY, "sk-dummy-work"]);
    assert!(
        deck.path("work-login/projects").exists() && deck.path("home/.claude/projects").exists()
    );
    assert!(
        !json!(deck.api().events().await)
            .to_string()
            .contains("sk-dummy")
    );

    std::fs::remove_file(deck.path("work.key")).unwrap();
    let refusal = deck
        .cli(&["run", "Go", "--agent", "work", "--json"])
        .await
        .exits(1)
        .json();
    assert_eq!(refusal["error"]["code"], "CREDENTIAL_MISSING");
    deck.cli(&["agent", "remove", "work"]).await.exits(0);
    assert_eq!(
        deck.cli(&["agent", "show", "work", "--json"])
            .await
            .exits(1)
            .json()["error"]["code"],
        "UNKNOWN_AGENT"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_probe_tells_each_agents_version_and_readiness_and_calls_no_model() {
    let (deck, model) = Bench::serve::<claude::Agent>(Deck::new()).await;
    let codex = crate::component::codex();
    for settings in [
        json!({ "name": "codex", "program": codex }),
        json!({ "name": "grok", "program": "false" }),
    ] {
        deck.api()
            .mutate("configureAgent", settings, "position")
            .await;
    }
    let agents = deck
        .cli(&["agent", "list", "--probe", "--json"])
        .await
        .exits(0)
        .json();
    for (name, readiness, version) in [
        ("claude", "READY", json!("2.1.358")),
        ("codex", "LOGIN_REQUIRED", json!("0.177.3")),
        ("grok", "BROKEN", Value::Null),
        ("gemini", "NOT_INSTALLED", Value::Null),
        ("anthropic", "READY", Value::Null),
        ("openrouter", "MISSING_KEY", Value::Null),
    ] {
        let agent = agents
            .as_array()
            .unwrap()
            .iter()
            .find(|agent| agent["name"] == name)
            .unwrap();
        assert_eq!(
            agent["probe"],
            json!({ "readiness": readiness, "version": version }),
            "{name}"
        );
    }
    assert!(model.requests().is_empty());

    let token = deck
        .api()
        .mutate(
            "createToken",
            json!({ "name": "wall", "scope": "READ" }),
            "secret",
        )
        .await;
    let reader = deck.api().with_token(token["secret"].as_str().unwrap());
    assert_eq!(
        reader
            .refusal("{ agents { probe { version } } }", json!({}))
            .await["code"],
        "FORBIDDEN"
    );
}
