//! The vendors' CLIs, as they are with their own models.

use super::rigs::{claude, codex};
use super::*;

mod no_tool_works_on_after_the_turn_and_a_slash_starts_no_command {
    super::for_every_agent!(@ no_tool_works_on_after_the_turn_and_a_slash_starts_no_command: claude codex gemini);
}

async fn no_tool_works_on_after_the_turn_and_a_slash_starts_no_command<R: Rig>() {
    let bench = Bench::launch::<R>("AUTO").await;
    bench.go([say("Ready"), say("Mended")]);
    bench.ends("REVIEWING").await;
    let offered = &bench.model.requests()[0].tools;
    assert!(
        !offered
            .iter()
            .any(|tool| tool == "Workflow" || tool.contains("spawn_agent")),
        "{offered:?}"
    );
    bench
        .mutate(
            "sendToConversation",
            json!({ "text": "/help returns 500" }),
            "turn",
        )
        .await;
    bench.ends("REVIEWING").await;
    assert!(bench.model.requests()[1].mentions("/help returns 500"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exported_key_is_named_as_the_payer_and_never_replaces_a_subscription() {
    let deck = Deck::new().with("CLAUDE_CODE_OAUTH_TOKEN", "dummy-login-0001");
    let (deck, model) = Bench::serve::<claude::Agent>(deck).await;
    model.extend([say("By key"), say("By login")]);
    assert_mentions(
        &told(&deck, &tried(&deck, "claude").await).await,
        &["paid by the API key from ANTHROPIC_API_KEY"],
    );
    ok(&deck, &["agent", "set", "claude", "--subscription", "true"]).await;
    let said = told(&deck, &tried(&deck, "claude").await).await;
    assert!(
        said.contains("By login") && !said.contains("paid by"),
        "{said}"
    );
    assert_eq!(
        Vec::from_iter(model.requests().into_iter().map(|it| it.key)),
        [Some(KEY.into()), None]
    );
}

/// The file is put in place for the server alone.
#[tokio::test(flavor = "multi_thread")]
async fn claude_starts_under_a_companys_list_of_mcp_servers() {
    let mut deck = Deck::new();
    let model = ScriptedModel::start([say("Done")]).await.unwrap();
    let settings = claude::Agent::set_up(&mut deck, model.url());
    Repository::at(deck.path("etc")).write("claude-code/managed-mcp.json", r#"{"mcpServers": {}}"#);
    let serve = deck.command(&["serve"]);
    let mut command = std::process::Command::new("unshare");
    let mount = r#"mount -t overlay overlay -o "lowerdir=$SANDBOX/etc:/etc" /etc && exec "$@""#;
    command
        .args(["-rm", "sh", "-c", mount, "sh"])
        .arg(serve.get_program())
        .args(serve.get_args());
    command
        .env_clear()
        .envs(&deck.environment)
        .current_dir(&deck.repo.path);
    deck.serve_as(command).await;
    deck.api()
        .mutate("configureAgent", settings, "position")
        .await;
    assert_mentions(
        &told(&deck, &tried(&deck, "claude").await).await,
        &["managed-mcp.json", "Done"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn codex_falls_back_where_web_sockets_are_forbidden() {
    let bench = Bench::launch::<codex::Agent>("ASK").await;
    bench.model.forbid_web_sockets();
    bench.go([say("Done")]);
    bench.ends("REVIEWING").await;
    assert_mentions(&bench.texts("NOTICE").await.concat(), &["403"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn codex_may_sleep_and_its_question_waits_for_a_reply() {
    let deck = Deck::new().with("FLIGHTDECK_STALL_TIMEOUT_SECONDS", "10");
    let bench = Bench::launch_on::<codex::Agent>(deck, json!({})).await;
    let question =
        json!({ "questions": [{ "title": "Which bird?", "options": ["Tern", "Skua"] }] });
    let sleep = Step::tool("clock__sleep", json!({ "duration_ms": 11_000 }));
    bench.go([
        sleep,
        Step::tool("functions__request_user_input_async", question),
        say("I wait"),
        say("Thanks"),
    ]);
    let request = bench.request().await;
    crate::fixture::until("Codex has said all", async || {
        bench.texts("AGENT_MESSAGE").await == ["I wait"]
    })
    .await;
    assert_eq!(
        json!([request["kind"], request["summary"]]),
        json!(["QUESTIONS", "Which bird?"])
    );
    ok(&bench.deck, &["reply", text(&request["id"]), "Puffin"]).await;
    assert_eq!(bench.ends("REVIEWING").await["lastEndedTurn"], 1);
    assert!(bench.model.requests().pop().unwrap().mentions("Puffin"));
}
