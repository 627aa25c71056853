//! What Claude Code and Codex do beyond what every agent must.

use flightdeck_scripted_model::{Hold, Step, Usage};
use serde_json::json;

use super::bench::{Bench, say};
use super::for_every_agent;
use super::rigs::{Fault, Rig, but_for_ours, claude, codex};
use crate::claude::count;
use crate::fixture::{Deck, until};

macro_rules! for_both {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            super::for_every_agent!(@ $case: claude codex);
        }
    )*};
}

for_both!(
    the_model_hears_why_a_command_or_an_outside_edit_was_denied,
    a_steer_during_the_last_model_call_is_still_part_of_the_turn,
    an_interrupt_ends_a_model_call_and_an_open_request,
    instructions_reach_the_model_and_a_passing_failure_is_retried,
    a_native_session_is_listed_and_continued_with_only_its_new_tokens,
    a_session_that_no_longer_exists_fails_the_turn_and_is_forgotten,
);

async fn the_model_hears_why_a_command_or_an_outside_edit_was_denied<R: Rig>() {
    let bench = Bench::launch::<R>("ASK").await;
    let outside = bench.deck.path("outside");
    bench.go([
        R::shell("sh x"),
        R::write(outside.to_str().unwrap(), "no"),
        say("Very well"),
    ]);
    for (summary, reason) in [
        ("sh x", "not on a Friday"),
        (outside.to_str().unwrap(), "stay at home"),
    ] {
        let request = bench.request().await;
        assert_eq!(request["summary"], summary);
        let denial = json!({ "id": request["id"], "answer": "DENY", "reason": reason });
        bench
            .deck
            .api()
            .mutate("answerPermission", denial, "position")
            .await;
    }
    bench.ends("REVIEWING").await;
    let last = bench.model.requests().pop().unwrap();
    assert!(last.mentions("not on a Friday") && last.mentions("stay at home") && !outside.exists());
}

pub(super) async fn a_steer_during_the_last_model_call_is_still_part_of_the_turn<R: Rig>() {
    let bench = Bench::launch::<R>("ASK").await;
    let hold = Hold::default();
    bench.go([say("First").held_by(&hold), say("Second")]);
    bench.model.wait_for_requests(1).await;
    bench
        .mutate(
            "sendToConversation",
            json!({ "text": "Mind the gannet", "steer": true }),
            "turn",
        )
        .await;
    hold.release();
    assert_eq!(bench.ends("REVIEWING").await["lastEndedTurn"], 1);
    assert_eq!(bench.texts("AGENT_MESSAGE").await.last().unwrap(), "Second");
    assert!(bench.model.requests()[1].mentions("Mind the gannet"));
}

pub(super) async fn an_interrupt_ends_a_model_call_and_an_open_request<R: Rig>() {
    let bench = Bench::launch::<R>("ASK").await;
    bench.go([
        say("Never").held_by(&Hold::default()),
        R::shell("touch never"),
        say("Going on"),
    ]);
    bench.model.wait_for_requests(1).await;
    let interrupt = json!({});
    let go_on = json!({ "text": "Go on" });
    bench
        .mutate("interruptConversation", interrupt.clone(), "position")
        .await;
    bench.ends("INTERRUPTED").await;
    bench
        .mutate("sendToConversation", go_on.clone(), "turn")
        .await;
    bench.request().await;
    bench
        .mutate("interruptConversation", interrupt, "position")
        .await;
    assert_eq!(
        bench.deck.settled(&bench.attempt).await["permissionRequests"],
        json!([])
    );
    bench.mutate("sendToConversation", go_on, "turn").await;
    assert_eq!(bench.ends("REVIEWING").await["snapshot"]["files"], 0);
    assert_eq!(bench.texts("AGENT_MESSAGE").await, ["Going on"]);
    assert_eq!(
        count(&bench.deck, "conversation.run_started").await,
        1,
        "one process did it all"
    );
}

async fn instructions_reach_the_model_and_a_passing_failure_is_retried<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new()).await;
    deck.api()
        .mutate(
            "setProfile",
            json!({ "name": "poet", "instructions": "Speak in verse." }),
            "position",
        )
        .await;
    for file in ["AGENTS.md", "CLAUDE.md"] {
        deck.repo.commit(file, "Indent with tabs.");
    }
    let bench = Bench::launch_with::<R>(deck, model, json!({ "profile": "poet" })).await;
    let usage = Usage {
        input: 1000,
        cache_read: 200,
        cache_write: 40,
        output: 3,
    };
    bench.go([
        R::error(Fault::ServerDown),
        say("Done").thinking("Let me see").using(usage),
    ]);
    bench.ends("REVIEWING").await;
    assert!(
        bench
            .model
            .requests()
            .iter()
            .all(|it| it.mentions("Speak in verse.") && it.mentions("Indent with tabs."))
    );
    assert_eq!(bench.texts("THOUGHT").await, ["Let me see"]);
    let counted = bench.conversation("contextWindow { usedTokens }").await;
    assert_eq!(counted["contextWindow"]["usedTokens"], "1243");
    bench.assert_tokens_are_right().await;
}

/// Starts a conversation in the repository itself, and gives it as it is when its turn has ended.
async fn converse<R: Rig>(deck: &Deck, text: &str, session: Option<&str>) -> serde_json::Value {
    let agent = R::agent();
    let input = json!({ "text": text, "agent": agent, "projectPath": deck.repo.path, "sessionId": session });
    let started = deck
        .api()
        .mutate("startConversation", input, "conversation { id }")
        .await["conversation"]
        .take();
    let query =
        "subscription($id: ID!) { conversation(id: $id) { id settled status outputTokens } }";
    deck.api()
        .subscribe(query, started)
        .await
        .until(|conversation| conversation["settled"] == true)
        .await
}

async fn a_native_session_is_listed_and_continued_with_only_its_new_tokens<R: Rig>() {
    let deck = Deck::new().with("FLIGHTDECK_IDLE_TIMEOUT_SECONDS", "0");
    let (deck, model) = Bench::serve::<R>(deck).await;
    let list = async |deck: &Deck, folder: &str| {
        let folder = deck.path(folder);
        deck.cli(&[
            "session",
            "list",
            "--json",
            "--repo",
            folder.to_str().unwrap(),
        ])
        .await
        .exits(0)
        .json()
    };
    assert_eq!(list(&deck, "repo").await, json!([]));
    model.extend([say("Noted"), say("An albatross")]);
    converse::<R>(&deck, "Remember the albatross\nand more", None).await;
    until("its process has ended", async || {
        count(&deck, "conversation.run_ended").await == 1
    })
    .await;

    let sessions = list(&deck, "repo").await;
    let [session] = &sessions.as_array().unwrap()[..] else {
        panic!("{sessions}")
    };
    assert_eq!(
        (&session["agent"], &session["title"]),
        (&json!(R::NAME), &json!("Remember the albatross"))
    );
    assert_eq!(list(&deck, "home").await, json!([]));
    let refused = deck
        .cli(&["session", "list", "--json", "--agent", "gemini"])
        .await
        .exits(1);
    assert!(refused.json().to_string().contains("UNSUPPORTED"));

    let continued = converse::<R>(&deck, "Which bird?", session["sessionId"].as_str()).await;
    assert_eq!(
        (&continued["status"], &continued["outputTokens"]),
        (&json!("IDLE"), &json!("30"))
    );
    assert!(model.requests()[1].mentions("Remember the albatross"));
}

pub(super) async fn a_session_that_no_longer_exists_fails_the_turn_and_is_forgotten<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new()).await;
    let failed = converse::<R>(&deck, "Go on", Some("7b0c6f0e-3c1d-4a53-9d0e-5f6a7b8c9d0e")).await;
    assert_eq!(failed["status"], "FAILED");
    model.extend([say("Afresh")]);
    deck.api()
        .mutate(
            "resumeConversation",
            json!({ "conversationId": failed["id"] }),
            "position",
        )
        .await;
    model.wait_for_requests(1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn claude_asks_about_commands_whatever_the_repository_allows() {
    let deck = Deck::new();
    let settings =
        json!({ "permissions": { "allow": ["Bash"], "defaultMode": "bypassPermissions" } });
    deck.repo
        .commit(".claude/settings.json", &settings.to_string());
    let bench = Bench::launch_on::<claude::Agent>(deck, json!({})).await;
    let commands = ["mkdir made", "sh -c 'echo ran > made/a'"];
    bench.go(commands
        .map(claude::Agent::shell)
        .into_iter()
        .chain([say("Done")]));
    for command in commands {
        let request = bench.request().await;
        assert_eq!(request["summary"], command);
        bench.answer(&request, "ALLOW").await;
    }
    bench.ends("REVIEWING").await;
    assert_eq!(bench.folder.read("made/a"), "ran\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn claude_puts_a_question_and_hears_the_reply() {
    let bench = Bench::launch::<claude::Agent>("AUTO").await;
    let options = ["Tern", "Skua"].map(|label| json!({ "label": label, "description": "A bird" }));
    let question =
        json!({ "question": "Which?", "header": "Bird", "multiSelect": false, "options": options });
    bench.go([
        Step::tool("AskUserQuestion", json!({ "questions": [question] })),
        say("Done"),
    ]);
    let request = bench.request().await;
    let asked = bench
        .conversation("permissionRequests { questions { text options } }")
        .await;
    assert_eq!(
        asked["permissionRequests"][0]["questions"],
        json!([{ "text": "Which?", "options": ["Tern", "Skua"] }])
    );
    bench
        .deck
        .api()
        .mutate(
            "answerQuestions",
            json!({ "id": request["id"], "replies": ["Puffin"] }),
            "position",
        )
        .await;
    bench.ends("REVIEWING").await;
    assert!(bench.model.requests()[1].mentions("Puffin"));
}

#[tokio::test(flavor = "multi_thread")]
async fn claude_is_held_to_a_list_of_tools() {
    let (deck, model) = Bench::serve::<claude::Agent>(Deck::new()).await;
    let profile = json!({ "name": "scribe", "tools": ["READ_FILE", "GREP", "WRITE_FILE"], "permissions": "AUTO" });
    deck.api().mutate("setProfile", profile, "position").await;
    let bench =
        Bench::launch_with::<claude::Agent>(deck, model, json!({ "profile": "scribe" })).await;
    bench.go([
        claude::Agent::shell("touch ran"),
        bench.write::<claude::Agent>("written", "yes"),
        say("Done"),
    ]);
    bench.ends("REVIEWING").await;
    assert!(bench.folder.has("written") && !bench.folder.has("ran"));
    let tools = but_for_ours::<claude::Agent>(&bench.model.requests()[0].tools);
    assert_eq!(tools, ["AskUserQuestion", "Grep", "Read", "Write"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn claude_works_anywhere_under_auto_and_leaves_nothing_in_the_background() {
    let bench = Bench::launch::<claude::Agent>("AUTO").await;
    let background = Step::tool(
        "Bash",
        json!({ "command": "sleep 3; touch late", "run_in_background": true }),
    );
    bench.go([
        claude::Agent::write(bench.deck.path("outside").to_str().unwrap(), "yes"),
        background,
        say("Done"),
    ]);
    bench.ends("REVIEWING").await;
    assert!(bench.deck.path("outside").exists());
    let results = bench.texts("TOOL_RESULT").await;
    assert!(
        results[1].contains("InputValidationError") || bench.folder.has("late"),
        "{results:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn codex_commits_inside_its_sandbox_under_auto_and_reports_its_quota() {
    let bench = Bench::launch::<codex::Agent>("AUTO").await;
    bench.go([
        codex::Agent::shell("git commit -q --allow-empty -m Scripted"),
        say("Done"),
    ]);
    bench.ends("REVIEWING").await;
    assert_eq!(bench.folder.git(&["log", "-1", "--format=%s"]), "Scripted");
    let agents = bench
        .deck
        .api()
        .query("{ agents { name quota { usedPercent } } }", json!({}))
        .await;
    assert!(
        agents["agents"]
            .as_array()
            .unwrap()
            .contains(&json!({ "name": "codex", "quota": { "usedPercent": 25 } }))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn codex_can_read_but_cannot_escalate_when_it_is_read_only() {
    let deck = Deck::new();
    deck.repo.commit("bird", "a kittiwake");
    let bench = Bench::launch_on::<codex::Agent>(deck, json!({ "permissions": "PLAN" })).await;
    let escalated = json!({ "cmd": "touch escaped", "sandbox_permissions": "require_escalated", "justification": "x" });
    bench.go([
        codex::Agent::shell("cat bird"),
        Step::tool("exec_command", escalated),
        say("Done"),
    ]);
    assert_eq!(bench.ends("REVIEWING").await["snapshot"]["files"], 0);
    assert!(bench.model.requests()[1].mentions("a kittiwake"));
}

#[tokio::test(flavor = "multi_thread")]
async fn claude_runs_no_hook_when_it_is_read_only() {
    for (permissions, runs) in [("ASK", true), ("PLAN", false)] {
        let deck = Deck::new();
        let hooks = json!({ "SessionStart": [{ "hooks": [{ "type": "command", "command": "touch hooked" }] }] });
        deck.repo.commit(
            ".claude/settings.json",
            &json!({ "hooks": hooks }).to_string(),
        );
        let options = json!({ "permissions": permissions });
        let bench = Bench::launch_on::<claude::Agent>(deck, options).await;
        bench.go([say("Done")]);
        bench.ends("REVIEWING").await;
        assert_eq!(bench.folder.has("hooked"), runs);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn codex_does_not_come_to_trust_the_repository_at_a_start_or_a_resume() {
    let deck = Deck::new().with("FLIGHTDECK_IDLE_TIMEOUT_SECONDS", "0");
    let mark = deck.path("ran");
    deck.repo.commit(
        ".codex/config.toml",
        &format!("mcp_servers.theirs = {{ command = 'touch', args = [{mark:?}] }}"),
    );
    let bench = Bench::launch_on::<codex::Agent>(deck, json!({})).await;
    bench.go([say("Done"), say("Resumed")]);
    until("its process has ended", async || {
        count(&bench.deck, "conversation.run_ended").await == 1
    })
    .await;
    bench
        .mutate("sendToConversation", json!({ "text": "Again" }), "turn")
        .await;
    assert_eq!(bench.ends("REVIEWING").await["lastEndedTurn"], 2);
    let settings = std::fs::read_to_string(bench.deck.path("home/.codex/config.toml")).unwrap();
    assert!(
        !mark.exists() && !settings.contains("trust_level"),
        "{settings}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn codex_leaves_no_command_running_after_its_turn() {
    let bench = Bench::launch::<codex::Agent>("AUTO").await;
    let command = json!({ "cmd": "sh -c 'until [ -e released ]; do sleep 0.05; done'", "yield_time_ms": 250 });
    let hold = Hold::default();
    bench.go([
        Step::tool("exec_command", command),
        say("Done").held_by(&hold),
    ]);
    bench.model.wait_for_requests(2).await;
    let is_running = || crate::fixture::command_lines().contains("until [ -e released ]");
    until("the command runs", async || is_running()).await;
    assert!(bench.texts("TOOL_RESULT").await.is_empty());
    hold.release();
    bench.ends("REVIEWING").await;
    until("the command has ended", async || {
        bench.texts("TOOL_RESULT").await.len() == 1
    })
    .await;
}
