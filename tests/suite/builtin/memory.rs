//! What the model is sent: its instructions, and a history that survives restarts and is compacted.

use flightdeck_scripted_model::{Hold, Step, Usage};
use serde_json::json;

use super::{ANTHROPIC, OPENAI, Rig, bash, done};
use crate::fixture::{Deck, until};

#[tokio::test(flavor = "multi_thread")]
async fn a_restart_repeats_no_command_and_sends_the_thinking_back() {
    let mut rig = Rig::on(Deck::new()).await;
    let hold = Hold::default();
    let command =
        bash("echo ran >> $SANDBOX/ran; until [ -e $SANDBOX/go ]; do sleep 0.05; done; echo over");
    let attempt = rig
        .launch(
            ANTHROPIC,
            "AUTO",
            [command.thinking("Hmm"), done().held_by(&hold), done()],
        )
        .await;
    rig.deck.marked("ran").await;
    rig.deck.crash_and_restart().await;
    rig.deck.mark("go");
    rig.model.wait_for_requests(2).await;
    rig.deck.crash_and_restart().await;

    let attempt = rig.deck.settled(&attempt).await;
    assert_eq!(rig.texts(&attempt, "TOOL_RESULT").await, ["over\n"]);
    assert_eq!(rig.texts(&attempt, "THOUGHT").await, ["Hmm"]);
    assert_eq!(rig.deck.marked("ran").await, "ran");
    let body = rig.last_body();
    assert_eq!(
        body,
        rig.model.requests()[1].body,
        "the history is rebuilt exactly"
    );
    let signature = body["messages"][1]["content"][0]["signature"]
        .as_str()
        .filter(|it| it.starts_with("signature_1_"));
    let thinking =
        json!({ "type": "thinking", "thinking": "Hmm", "signature": signature.unwrap() });
    assert_eq!(body["messages"][1]["content"][0], thinking);
    for cached in [&body["system"][0], &body["messages"][2]["content"][0]] {
        assert_eq!(cached["cache_control"]["type"], "ephemeral");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_a_restart_cut_off_is_not_made_again() {
    let mut rig = Rig::on(Deck::new()).await;
    let never = Hold::default();
    let steps = [
        Step::tool("spawn_subagent", json!({ "task": "Look" })),
        done().held_by(&never),
        done(),
    ];
    let attempt = rig.launch(OPENAI, "AUTO", steps).await;
    rig.model.wait_for_requests(2).await;
    rig.deck.crash_and_restart().await;
    let attempt = rig.deck.settled(&attempt).await;
    super::assert_hold(
        &rig.texts(&attempt, "TOOL_RESULT").await,
        &["!did not repeat it"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_steer_during_the_last_reply_comes_after_it_and_the_turn_goes_on() {
    let rig = Rig::on(Deck::new()).await;
    let hold = Hold::default();
    rig.deck.repo.commit("AGENTS.md", "Use tabs.");
    rig.deck.repo.commit("CLAUDE.md", "Be brief.");
    let attempt = rig
        .launch(
            OPENAI,
            "ASK",
            [Step::text("Fed").thinking("Fish").held_by(&hold), done()],
        )
        .await;
    rig.model.wait_for_requests(1).await;
    let steer = json!({ "conversationId": attempt, "text": "And the auk", "steer": true });
    rig.deck
        .api()
        .mutate("sendToConversation", steer, "turn")
        .await;
    hold.release();

    assert_eq!(rig.deck.settled(&attempt).await["lastEndedTurn"], 1);
    let messages = rig.last_body()["messages"].take();
    let system = messages[0]["content"].as_str().unwrap();
    assert!(
        system.contains("Use tabs.") && system.contains("Be brief."),
        "{system}"
    );
    assert_eq!(
        messages[2],
        json!({ "role": "assistant", "content": "Fed", "reasoning_content": "Fish" })
    );
    assert_eq!(
        messages[3],
        json!({ "role": "user", "content": "And the auk" })
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_profile_gives_instructions_and_limits_the_tools() {
    let rig = Rig::on(Deck::new()).await;
    let profile =
        json!({ "name": "scribe", "instructions": "Rhyme.", "tools": ["READ_FILE", "EDIT_FILE"] });
    rig.deck
        .api()
        .mutate("setProfile", profile, "position")
        .await;
    rig.model.extend([bash("touch made"), done()]);
    let input = json!({ "prompt": "Go", "agents": [ANTHROPIC], "projectPath": rig.deck.repo.path, "profile": "scribe" });
    let launched = rig
        .deck
        .api()
        .mutate("launchFlight", input, "attempts { id }")
        .await;
    let attempt = rig
        .deck
        .settled(launched["attempts"][0]["id"].as_str().unwrap())
        .await;
    super::assert_hold(
        &rig.texts(&attempt, "TOOL_RESULT").await,
        &["!`bash` is not available"],
    );
    let mut tools = rig.model.requests()[0].tools.clone();
    tools.retain(|tool| !tool.starts_with("mcp__flightdeck__"));
    assert_eq!(tools, ["read_file", "edit_file"]);
    assert!(
        rig.last_body()["system"][0]["text"]
            .as_str()
            .unwrap()
            .ends_with("Rhyme.")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_history_is_compacted_when_it_is_nearly_full_or_overflows() {
    let rig = Rig::on(Deck::new()).await;
    let first = bash("echo herring");
    // The price table gives this model a window of 128,000 tokens.
    let nearly_full = vec![
        first.clone().using(Usage {
            input: 110_000,
            ..Usage::default()
        }),
        done(),
    ];
    let overflows = vec![first, Step::error(400, "prompt is too long"), done()];
    for (agent, steps) in [(OPENAI, nearly_full), (ANTHROPIC, overflows)] {
        let attempt = rig.run(agent, steps).await;
        assert_eq!(attempt["status"], "REVIEWING", "{attempt:#}");
        let request = rig.model.requests().pop().unwrap();
        // The scripted model sums everything up as "Scripted".
        assert!(
            request.mentions("Scripted")
                && request.mentions("Feed the puffin")
                && !request.mentions("herring")
        );
        assert_eq!(
            rig.texts(&attempt, "TOOL_RESULT").await,
            ["herring\n"],
            "the transcript stays whole"
        );
    }
    let events = rig.deck.api().events().await;
    let measured = events
        .iter()
        .find(|event| event["type"] == "conversation.context_measured")
        .unwrap();
    assert_eq!(
        measured["data"],
        json!({ "used": 110_000, "size": 128_000 })
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it plays 200 rounds"]
async fn a_model_that_never_stops_calling_tools_is_stopped() {
    let rig = Rig::on(Deck::new()).await;
    let attempt = rig
        .launch(
            OPENAI,
            "AUTO",
            std::iter::repeat_n(Step::tool("teleport", json!({})), 201),
        )
        .await;
    for round in (50..=200).step_by(50) {
        until("the rounds go on", async || {
            rig.model.requests().len() >= round
        })
        .await;
    }
    let attempt = rig.deck.settled(&attempt).await;
    assert!(
        attempt["failure"]["message"]
            .as_str()
            .unwrap()
            .contains("after 200 rounds"),
        "{attempt:#}"
    );
    assert_eq!(rig.model.requests().len(), 200);
}
