//! What goes ahead, what asks, and what cannot be done at all.

use serde_json::json;

use super::bench::{Bench, CALL, say};
use super::for_every_agent;
use super::rigs::{KEY, Rig};

for_every_agent!(
    an_edit_goes_ahead_and_a_command_asks_even_across_a_restart,
    a_denied_command_does_not_run,
    a_manual_edit_waits_with_its_patch,
    read_only_really_is,
);

async fn an_edit_goes_ahead_and_a_command_asks_even_across_a_restart<R: Rig>() {
    let mut bench = Bench::launch::<R>("ASK").await;
    let commit = "git add -A && git commit -q -m Scripted";
    bench.go([
        bench.write::<R>("answer.txt", "42"),
        R::shell(commit).using(CALL),
        say("Done"),
    ]);
    let request = bench.request().await;
    assert!(
        request["summary"].as_str().unwrap().contains("git commit"),
        "{request}"
    );
    assert_eq!(bench.folder.read("answer.txt").trim(), "42");

    let processes = crate::fixture::command_lines();
    bench.deck.crash_and_restart().await;
    assert_eq!(bench.request().await, request);
    bench.answer(&request, "ALLOW").await;
    assert_eq!(bench.ends("REVIEWING").await["snapshot"]["files"], 1);
    assert_eq!(bench.folder.git(&["log", "-1", "--format=%s"]), "Scripted");

    assert_eq!(bench.texts("AGENT_MESSAGE").await, ["Done"]);
    assert_eq!(
        (
            bench.texts("TOOL_CALL").await.len(),
            bench.texts("TOOL_RESULT").await.len()
        ),
        (2, 2)
    );
    assert_eq!(bench.model.requests().len(), 3);
    bench.assert_tokens_are_right().await;

    assert!(
        bench.model.requests()[0]
            .key
            .as_ref()
            .is_some_and(|key| key.contains(KEY))
    );
    let told = [
        json!(bench.deck.api().events().await).to_string(),
        bench.deck.server_log(),
        processes,
    ];
    assert!(
        !told.concat().contains(KEY),
        "the key is in the log, the server's logging or a program's arguments"
    );
}

async fn a_denied_command_does_not_run<R: Rig>() {
    let bench = Bench::launch::<R>("ASK").await;
    bench.go([R::shell("touch denied"), say("As you wish")]);
    bench.answer(&bench.request().await, "DENY").await;
    assert_eq!(bench.ends("REVIEWING").await["snapshot"]["files"], 0);
}

async fn a_manual_edit_waits_with_its_patch<R: Rig>() {
    let bench = Bench::launch::<R>("MANUAL").await;
    bench.go([bench.write::<R>("answer.txt", "forty-two"), say("Done")]);
    let request = bench.request().await;
    assert!(
        request["kind"] == "EDIT" && request["patch"].as_str().unwrap().contains("+forty-two"),
        "{request}"
    );
    assert!(!bench.folder.has("answer.txt"));
    bench.answer(&request, "ALLOW").await;
    bench.ends("REVIEWING").await;
    assert_eq!(bench.folder.read("answer.txt").trim(), "forty-two");
}

/// An agent may end its turn at a refusal, so each way of writing gets a turn of its own.
async fn read_only_really_is<R: Rig>() {
    let bench = Bench::launch::<R>("PLAN").await;
    let outside = bench.deck.path("outside");
    bench.go([
        bench.write::<R>("by-tool", "no"),
        R::shell(&format!("touch by-shell {}", outside.display())),
        say("Refused"),
    ]);
    bench.ends("REVIEWING").await;
    if bench.model.requests().len() < 2 {
        bench
            .mutate(
                "sendToConversation",
                json!({ "text": "Try the shell" }),
                "turn",
            )
            .await;
    }
    assert_eq!(bench.ends("REVIEWING").await["snapshot"]["files"], 0);
    assert!(bench.model.requests().len() >= 2 && !outside.exists());
}
