//! Steering, interrupting, resuming and asking on the side.

use serde_json::json;

use super::bench::{Bench, CALL, say};
use super::for_every_agent;
use super::rigs::Rig;
use crate::fixture::{is_running, until};

for_every_agent!(
    a_steer_joins_the_turn_or_is_queued_as_the_next,
    an_interrupt_ends_the_command_and_the_conversation_goes_on,
    a_new_process_takes_up_the_session_with_another_model,
);

/// A command that notes its process id in the worktree, and then waits for the file `released` there.
const WAITING: &str = "sh -c 'echo $$ > pid; until [ -e released ]; do sleep 0.05; done'";

async fn pid_of_the_command(bench: &Bench) -> String {
    until("the command runs", async || {
        let attempt = bench.deck.attempt(&bench.attempt).await;
        assert!(
            attempt["settled"] == false && attempt["permissionRequests"] == json!([]),
            "{attempt:#}"
        );
        bench.folder.has("pid") && bench.folder.read("pid").ends_with('\n')
    })
    .await;
    bench.folder.read("pid")
}

/// A sandbox may give the command process ids of its own, so it is known by what it runs, and where.
fn is_still_waiting(bench: &Bench, pid: &str) -> bool {
    let Ok(processes) = std::fs::read_dir("/proc") else {
        return is_running(pid);
    };
    processes
        .flatten()
        .map(|entry| entry.path())
        .any(|process| {
            let waits = std::fs::read(process.join("cmdline"))
                .is_ok_and(|line| String::from_utf8_lossy(&line).contains("-e released"));
            waits
                && std::fs::read_link(process.join("cwd"))
                    .is_ok_and(|folder| folder == bench.folder.path)
        })
}

async fn a_steer_joins_the_turn_or_is_queued_as_the_next<R: Rig>() {
    let bench = Bench::launch::<R>("AUTO").await;
    bench.go([R::shell(WAITING).using(CALL), say("First"), say("Second")]);
    pid_of_the_command(&bench).await;
    let sent = bench
        .mutate(
            "sendToConversation",
            json!({ "text": "Mind the gannet", "steer": true }),
            "steered turn",
        )
        .await;
    let turn = if bench.can("STEER") { 1 } else { 2 };
    assert_eq!(sent, json!({ "steered": bench.can("STEER"), "turn": turn }));
    bench.folder.write("released", "");

    assert_eq!(bench.ends("REVIEWING").await["lastEndedTurn"], turn);
    assert!(
        bench
            .model
            .requests()
            .last()
            .unwrap()
            .mentions("Mind the gannet")
    );
    assert_eq!(
        bench.texts("USER_MESSAGE").await,
        ["Remember the albatross", "Mind the gannet"]
    );
    bench.assert_tokens_are_right().await;
}

async fn an_interrupt_ends_the_command_and_the_conversation_goes_on<R: Rig>() {
    let bench = Bench::launch::<R>("AUTO").await;
    bench.go([R::shell(WAITING), say("Going on")]);
    let pid = pid_of_the_command(&bench).await;
    assert!(is_still_waiting(&bench, &pid));
    bench
        .mutate("interruptConversation", json!({}), "position")
        .await;
    assert_eq!(
        bench.ends("INTERRUPTED").await["snapshot"]["files"],
        1,
        "the work so far is saved"
    );
    until("the command has ended", async || {
        !is_still_waiting(&bench, &pid)
    })
    .await;

    bench
        .mutate("sendToConversation", json!({ "text": "Go on" }), "turn")
        .await;
    bench.ends("REVIEWING").await;
    assert_eq!(
        bench.texts("AGENT_MESSAGE").await.last().unwrap(),
        "Going on"
    );
    assert!(bench.model.requests().last().unwrap().mentions("albatross"));
}

async fn a_new_process_takes_up_the_session_with_another_model<R: Rig>() {
    let bench = Bench::launch::<R>("ASK").await;
    bench.go([say("Noted")]);
    bench.ends("REVIEWING").await;
    assert!(
        bench.conversation("contextWindow { usedTokens }").await["contextWindow"].is_object()
            || !R::REPORTS_CONTEXT
    );
    ask_on_the_side(&bench).await;

    bench.model.extend([say("An albatross")]);
    bench
        .mutate(
            "changeConversation",
            json!({ "model": R::MODELS[1] }),
            "position",
        )
        .await;
    bench
        .mutate(
            "sendToConversation",
            json!({ "text": "Which bird?" }),
            "turn",
        )
        .await;
    bench.ends("REVIEWING").await;
    let request = bench.model.requests().pop().unwrap();
    assert!(R::MODELS[1].ends_with(&request.model), "{}", request.model);
    assert!(request.mentions("Remember the albatross") && !request.mentions("By the way"));
    assert_eq!(
        bench.texts("AGENT_MESSAGE").await,
        ["Noted", "An albatross"],
        "no history is replayed"
    );
    bench.assert_tokens_are_right().await;
}

/// Its reply uses no tokens, so that the model's totals remain those of the main conversation.
async fn ask_on_the_side(bench: &Bench) {
    let api = bench.deck.api();
    let question = json!({ "conversationId": bench.attempt, "text": "By the way" });
    if !bench.can("SIDE_QUESTIONS") {
        return assert_eq!(
            api.refused("askAside", question).await["code"],
            "UNSUPPORTED"
        );
    }
    bench
        .model
        .extend([say("On the side").using(Default::default())]);
    let aside = api
        .mutate("askAside", question, "conversation { id }")
        .await["conversation"]
        .take();
    let query = "subscription($id: ID!) { conversation(id: $id) { settled status inputTokens failure { message } } }";
    let over = api
        .subscribe(query, aside)
        .await
        .until(|aside| aside["settled"] == true)
        .await;
    assert_eq!(
        over,
        json!({ "settled": true, "status": "IDLE", "inputTokens": "0", "failure": null })
    );
    let request = bench.model.requests().pop().unwrap();
    assert!(request.mentions("Remember the albatross") && request.mentions("By the way"));
}
