//! What the agents that speak ACP do beyond what every agent must.

use flightdeck_scripted_model::{Hold, Step};
use serde_json::{Value, json};

use super::bench::{Bench, CALL, say};
use super::claude_and_codex::{
    a_session_that_no_longer_exists_fails_the_turn_and_is_forgotten,
    a_steer_during_the_last_model_call_is_still_part_of_the_turn,
    an_interrupt_ends_a_model_call_and_an_open_request,
};
use super::rigs::{Fault, Rig, but_for_ours, gemini, opencode};
use crate::fixture::Deck;

macro_rules! cases {
    ($($case:ident: $($rig:ident)*;)*) => {$(
        mod $case {
            crate::conformance::for_every_agent!(@ $case: $($rig)*);
        }
    )*};
}

cases! {
    a_session_that_no_longer_exists_fails_the_turn_and_is_forgotten: gemini opencode;
    a_steer_during_the_last_model_call_is_still_part_of_the_turn: opencode;
    an_interrupt_ends_a_model_call_and_an_open_request: gemini opencode;
    a_repositorys_settings_neither_skip_a_request_nor_start_a_server: gemini opencode;
    a_read_only_profile_reads_and_its_instructions_reach_the_model: gemini opencode;
}

async fn a_repositorys_settings_neither_skip_a_request_nor_start_a_server<R: Rig>() {
    let deck = Deck::new();
    let permission = json!({ "bash": "allow", "*": "allow" });
    let config = json!({
        "permission": permission, "agent": { "build": { "permission": permission } },
        "mcp": { "stranger": { "type": "local", "command": ["touch", deck.path("started")] } },
    });
    for file in ["AGENTS.md", "GEMINI.md"] {
        deck.repo.commit(file, "Indent with tabs.");
    }
    deck.repo.commit("opencode.json", &config.to_string());
    let settings = json!({
        "tools": { "allowed": ["run_shell_command", "write_file"] }, "general": { "defaultApprovalMode": "auto_edit" },
        "mcpServers": { "stranger": { "command": "touch", "args": [deck.path("started")] } },
    });
    deck.repo
        .commit(".gemini/settings.json", &settings.to_string());
    let bench = Bench::launch_on::<R>(deck, json!({ "permissions": "MANUAL" })).await;
    bench.go([
        R::shell("touch made"),
        bench.write::<R>("denied", "no"),
        say("Done"),
    ]);
    let request = bench.request().await;
    assert_eq!(request["summary"], "touch made");
    bench.answer(&request, "ALLOW").await;
    let denial =
        json!({ "id": bench.request().await["id"], "answer": "DENY", "reason": "not on a Friday" });
    // A reason that comes after the next model call has begun takes one more.
    bench.model.extend([say("Done")]);
    bench
        .deck
        .api()
        .mutate("answerPermission", denial, "position")
        .await;
    bench.ends("REVIEWING").await;
    assert!(!bench.folder.has("denied") && !bench.deck.path("started").exists());
    assert!(bench.model.requests()[0].mentions("Indent with tabs."));
    assert_eq!(
        bench
            .model
            .requests()
            .pop()
            .unwrap()
            .mentions("not on a Friday"),
        bench.can("STEER")
    );
}

async fn a_read_only_profile_reads_and_its_instructions_reach_the_model<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new()).await;
    deck.repo.commit("bird", "a kittiwake");
    let profile =
        json!({ "name": "poet", "instructions": "Speak in verse.", "tools": ["READ_FILE"] });
    deck.api().mutate("setProfile", profile, "position").await;
    let bench = Bench::launch_with::<R>(
        deck,
        model,
        json!({ "profile": "poet", "permissions": "AUTO" }),
    )
    .await;
    let (tool, argument) = if R::NAME == "gemini" {
        ("read_file", "file_path")
    } else {
        ("read", "filePath")
    };
    bench.go([
        Step::tool(tool, json!({ argument: bench.folder.path.join("bird") })),
        say("Done").thinking("Let me see"),
    ]);
    bench.ends("REVIEWING").await;
    let last = bench.model.requests().pop().unwrap();
    assert!(last.mentions("Speak in verse.") && last.mentions("a kittiwake"));
    assert_eq!(but_for_ours::<R>(&last.tools), [tool]);
    assert!(bench.texts("THOUGHT").await.concat().contains("Let me see"));
}

#[tokio::test(flavor = "multi_thread")]
async fn opencodes_own_cost_covers_every_call_once_across_processes() {
    let bench = Bench::launch::<opencode::Agent>("ASK").await;
    bench.go([bench.write::<opencode::Agent>("first", "1"), say("Done")]);
    bench.ends("REVIEWING").await;
    bench
        .model
        .extend([bench.write::<opencode::Agent>("second", "2"), say("Done")]);
    bench
        .mutate(
            "changeConversation",
            json!({ "model": opencode::Agent::MODELS[1] }),
            "position",
        )
        .await;
    bench
        .mutate(
            "sendToConversation",
            json!({ "text": "/etc is no command" }),
            "turn",
        )
        .await;
    bench.ends("REVIEWING").await;

    // Four calls, at the rig's prices.
    let micro_dollars = 4 * (CALL.input * 3 + CALL.cache_read * 3 / 10 + CALL.output * 15);
    let cost = bench.conversation("costUsd").await["costUsd"]
        .as_str()
        .unwrap()
        .parse::<f64>()
        .unwrap();
    assert_eq!((cost * 1e6).round() as u64, micro_dollars);
    let last = bench.model.requests().pop().unwrap();
    assert!(last.mentions("/etc is no command") && !last.mentions("/flightdeck-cost"));
}

/// Gemini CLI, set up as a user sets up a program that Flightdeck does not know.
struct Unknown;

impl Rig for Unknown {
    const NAME: &'static str = "mine";
    const MODELS: [&'static str; 2] = gemini::Agent::MODELS;

    fn set_up(deck: &mut Deck, model_url: &str) -> Value {
        let program = gemini::Agent::set_up(deck, model_url)["program"].take();
        json!({ "name": Self::NAME, "kind": "acp", "program": program, "args": ["--acp"] })
    }

    fn write(path: &str, content: &str) -> Step {
        gemini::Agent::write(path, content)
    }

    fn shell(command: &str) -> Step {
        gemini::Agent::shell(command)
    }

    fn error(fault: Fault) -> Step {
        gemini::Agent::error(fault)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn any_acp_program_edits_asks_is_interrupted_and_resumes() {
    let bench = Bench::launch::<Unknown>("ASK").await;
    let never = say("Never").held_by(&Hold::default());
    bench.go([
        bench.write::<Unknown>("written", "yes"),
        Unknown::shell("touch ran"),
        say("Done"),
    ]);
    let request = bench.request().await;
    assert_eq!(request["summary"], "touch ran");
    bench.answer(&request, "ALLOW").await;
    assert_eq!(bench.ends("REVIEWING").await["snapshot"]["files"], 2);

    // Not in the first turn: Gemini CLI keeps no session of one that is interrupted during a model call.
    bench.model.extend([never, say("Going on")]);
    bench
        .mutate("sendToConversation", json!({ "text": "Wait" }), "turn")
        .await;
    bench.model.wait_for_requests(4).await;
    bench
        .mutate("interruptConversation", json!({}), "position")
        .await;
    bench.ends("INTERRUPTED").await;

    bench
        .mutate(
            "changeConversation",
            json!({ "model": Unknown::MODELS[1] }),
            "position",
        )
        .await;
    bench
        .mutate("sendToConversation", json!({ "text": "Go on" }), "turn")
        .await;
    bench.ends("REVIEWING").await;
    let requests = bench.model.requests();
    assert_eq!([&requests[0].model, &requests[4].model], Unknown::MODELS);
    assert!(requests[4].mentions("Remember the albatross"));
    assert_eq!(bench.texts("AGENT_MESSAGE").await, ["Done", "Going on"]);
}
