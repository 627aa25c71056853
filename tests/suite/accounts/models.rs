//! Default models, aliases, the price table, and the protocols of the newest models.

use super::*;
use crate::component;

#[tokio::test(flavor = "multi_thread")]
async fn the_default_models_answer_and_get_their_thinking_back() {
    let steps = || [look().thinking("Let me look"), say("Done")];
    let (deck, model) = serve(steps().into_iter().chain(steps())).await;
    for agent in ["anthropic", "openai"] {
        let attempt = tried(&deck, agent).await;
        assert!(
            attempt["status"] == "REVIEWING" && attempt["costUsd"].is_string(),
            "{attempt:#}"
        );
        assert_mentions(&told(&deck, &attempt).await, &["Let me look", "README.md"]);
    }
    let sent = model.requests().pop().unwrap();
    assert_eq!(
        (
            &sent.body["store"],
            &sent.body["input"][1]["encrypted_content"]
        ),
        (&json!(false), &json!("encrypted_3"))
    );
    assert_eq!(sent.body["input"][3]["type"], "function_call_output");
}

/// The vendors' own CLIs know which models are retired.
#[tokio::test(flavor = "multi_thread")]
async fn no_default_model_is_retired() {
    let claude = component::claude();
    let codex = component::codex();
    let (deck, model) = serve(vec![say("Hello"); 4]).await;
    for agent in ["anthropic", "openai"] {
        tried(&deck, agent).await;
    }
    let said = async |program: &std::path::Path, args: &[&str]| {
        let mut command = std::process::Command::new(program);
        command.env_clear().envs(component::claude_environment(
            model.url(),
            &deck.path("home"),
        ));
        command
            .args(args)
            .current_dir(&deck.repo.path)
            .stdin(std::process::Stdio::null());
        let ran = Deck::run(command).await;
        (ran.stdout, ran.stderr)
    };
    for (name, is_retired) in [
        (&*model.requests()[0].model, false),
        ("claude-sonnet-4-5", true),
    ] {
        let said = format!("{:?}", said(&claude, &["-p", "Hi", "--model", name]).await);
        assert_eq!(said.contains("retired"), is_retired, "{said}");
    }
    let listed: Value =
        serde_json::from_str(&said(&codex, &["debug", "models", "--bundled"]).await.0).unwrap();
    assert!(each(&listed["models"], "/slug").contains(&&json!(model.requests()[1].model)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retired_model_is_refused_with_those_that_the_endpoint_lists() {
    let (deck, _model) = serve([say("Done")]).await;
    let failed = tried(&deck, "openai:gpt-5").await;
    assert_mentions(
        &failed["failure"].to_string(),
        &[
            "no such model as `gpt-5`",
            "lists gpt-6-astra, gpt-6.1-sol",
            "--model",
        ],
    );
    ok(&deck, &["change", id(&failed), "--model", "mini"]).await;
    assert_eq!(
        ok(&deck, &["resume", id(&failed)]).await["model"],
        "gpt-6-luna"
    );
    assert_mentions(
        &refused(
            &deck,
            "INVALID_INPUT",
            &["run", "Go", "--agent", "openai:spark"],
        )
        .await,
        &["price update"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_newer_table_moves_the_default_and_prices_it_also_after_a_restart() {
    let (mut deck, model) = serve([Step::text("Done")]).await;
    let newest = json!({ "id": "gpt-7-sol", "match": { "equals": "gpt-7-sol" }, "prices": { "input_mtok": 7, "output_mtok": 70 } });
    let table = json!([{ "id": "openai", "name": "OpenAI", "api_pattern": "https://api.openai.test", "models": [newest] }]);
    std::fs::write(deck.path("table.json"), format!("\u{feff}{table}")).unwrap();
    refused(
        &deck,
        "INVALID_INPUT",
        &["price", "update", "--from", "README.md"],
    )
    .await;
    ok(&deck, &["price", "update", "--from", "../table.json"]).await;
    deck.crash_and_restart().await;
    assert_eq!(tried(&deck, "openai").await["costUsd"], "0.001400");
    assert_eq!(model.requests()[0].model, "gpt-7-sol");
}

#[tokio::test(flavor = "multi_thread")]
async fn thinking_that_is_bound_to_other_instructions_is_dropped_once() {
    let edit =
        rigs::anthropic::Agent::write("AGENTS.md", "Be brief.").thinking("A rule would help");
    let (mut deck, model) = serve([edit, say("Done"), say("Aside"), say("Again")]).await;
    let attempt = tried(&deck, "anthropic:opus").await;
    assert_mentions(&told(&deck, &attempt).await, &["A rule would help"]);
    ok(&deck, &["aside", id(&attempt), "Why?"]).await;
    deck.crash_and_restart().await;
    assert_eq!(
        ok(&deck, &["send", id(&attempt), "Go on"]).await["status"],
        "REVIEWING"
    );
    assert_mentions(
        &told(&deck, &attempt).await,
        &["no longer takes the model's earlier thinking", "Again"],
    );
    assert!(!model.requests().pop().unwrap().mentions("signature_"));
}

for_every_agent!(a_tiny_task_tells_of_the_model_the_payer_the_tools_and_the_cost);

async fn a_tiny_task_tells_of_the_model_the_payer_the_tools_and_the_cost<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new()).await;
    let hold = flightdeck_scripted_model::Hold::default();
    model.extend([R::shell("cat word.txt").held_by(&hold)]);
    let agent = R::agent();
    let script = async {
        model.wait_for_requests(1).await;
        let folder = ok(&deck, &["conversation", "list"]).await[0]["folder"].take();
        model.extend([
            R::write(&format!("{}/answer.txt", text(&folder)), "cormorant"),
            say("Done"),
        ]);
        hold.release();
    };
    let (report, ()) = tokio::join!(
        async { ok(&deck, &["agent", "test", &agent]).await },
        script
    );
    assert!(
        R::MODELS[0].ends_with(&model.requests()[0].model),
        "{}",
        model.requests()[0].model
    );
    assert!(
        report["problem"].is_null() && !text(&report["payer"]).is_empty(),
        "{report:#}"
    );
    assert_eq!(
        each(&report["tools"], "/worked"),
        [true, true],
        "{report:#}"
    );
    assert_eq!(report["models"].as_array().unwrap().len(), 1, "{report:#}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_fails_says_why_and_exits_1() {
    let (deck, _model) =
        serve([Step::error(401, "invalid x-api-key"), say("Done, honestly")]).await;
    for (cause, hint) in [
        ("invalid x-api-key", "a valid key"),
        ("without writing the word", "flightdeck logs C-"),
    ] {
        let ran = deck.cli(&["agent", "test", "anthropic"]).await.exits(1);
        assert_mentions(
            &(ran.stdout + &ran.stderr),
            &[cause, "env:ANTHROPIC_API_KEY", hint],
        );
    }
    assert_eq!(ok(&deck, &["attention"]).await, json!([]));
}
