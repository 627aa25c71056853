//! Peers, and what whoever leads them is told.

use flightdeck_scripted_model::{ScriptedModel, Step};
use serde_json::{Value, json};

use super::{OBEDIENT, add, all, read, until_quiet};
use crate::conformance::rigs::{Rig, anthropic};
use crate::fixture::{Database, Deck, on_both_databases, until};
use crate::spoken::{assert_mentions, each, id, ok, refused, text};

async fn start(deck: &Deck, prompt: &str) -> Value {
    ok(deck, &["peer", "start", prompt, "--agent", OBEDIENT]).await
}

async fn five_asks_to_a_busy_peer_are_each_answered_in_order_to_the_right_caller(
    database: Database,
) {
    let deck = Deck::new().on(&database).started().await;
    assert_eq!(
        start(&deck, "Research this\n$ pass go; echo 0 > seen").await["role"]["name"],
        "researcher"
    );
    let mut askers = Vec::new();
    for number in 1..=5 {
        let token = ok(
            &deck,
            &[
                "token",
                "create",
                &format!("caller-{number}"),
                "--scope",
                "operate",
            ],
        )
        .await;
        let mut ask = deck.command(&[
            "peer",
            "ask",
            "researcher",
            &format!("$ echo {number} >> seen; xargs < seen"),
        ]);
        ask.env("FLIGHTDECK_URL", &deck.api().url)
            .env("FLIGHTDECK_TOKEN", text(&token["secret"]));
        askers.push(tokio::spawn(Deck::run(ask)));
        until("it is queued", async || {
            all(&deck, "calls", "id").await.as_array().unwrap().len() > number
        })
        .await;
    }
    deck.mark("go");
    for (asker, seen) in
        askers
            .into_iter()
            .zip(["0 1", "0 1 2", "0 1 2 3", "0 1 2 3 4", "0 1 2 3 4 5"])
    {
        assert_eq!(asker.await.unwrap().exits(0).stdout.trim_end(), seen);
    }
    let calls = all(&deck, "calls", "asker").await;
    assert_eq!(
        each(&calls, "/asker")[1..],
        ["caller-1", "caller-2", "caller-3", "caller-4", "caller-5"]
    );
    assert_eq!(
        ok(&deck, &["peer", "updates"])
            .await
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

on_both_databases!(five_asks_to_a_busy_peer_are_each_answered_in_order_to_the_right_caller);

#[tokio::test(flavor = "multi_thread")]
async fn a_finish_a_failure_and_a_block_are_each_told_once_also_across_a_restart() {
    let model = ScriptedModel::start([anthropic::Agent::shell("touch ran"), Step::text("It ran")])
        .await
        .unwrap();
    let mut deck = Deck::new();
    anthropic::Agent::set_up(&mut deck, model.url());
    deck.serve().await;
    let next = async |deck: &Deck| {
        let mut updates = ok(deck, &["peer", "updates", "--wait"]).await;
        assert_eq!(updates.as_array().unwrap().len(), 1, "{updates:#}");
        (
            format!(
                "{} {}",
                text(&updates[0]["news"]),
                text(&updates[0]["call"]["state"])
            ),
            updates[0]["call"].take(),
        )
    };
    start(&deck, "$ echo fine").await;
    assert_eq!(next(&deck).await.0, "ENDED SUCCEEDED");
    assert_eq!(start(&deck, "$ exit 1").await["role"]["name"], "peer-2");
    assert_eq!(next(&deck).await.0, "ENDED FAILED");
    ok(
        &deck,
        &["peer", "start", "Run it", "--agent", "anthropic:sonnet"],
    )
    .await;
    let (news, call) = next(&deck).await;
    assert_eq!(news, "BLOCKED RUNNING");
    assert_mentions(text(&call["blockedBy"]), &["touch ran"]);
    assert_eq!(ok(&deck, &["peer", "updates"]).await, json!([]));
    ok(
        &deck,
        &["answer", id(&call["permissionRequests"][0]), "allow"],
    )
    .await;
    until_quiet(&deck).await;

    deck.crash_and_restart().await;
    assert_eq!(next(&deck).await.1["answer"]["text"], "It ran");
    deck.crash_and_restart().await;
    assert_eq!(ok(&deck, &["peer", "updates"]).await, json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_peer_is_interrupted_read_and_stopped_and_a_one_off_stops_by_itself() {
    let deck = Deck::start().await;
    add(&deck, "member", &[]).await;
    start(
        &deck,
        "Fix it\n$ echo work > file; echo > $SANDBOX/started; sleep 300",
    )
    .await;
    deck.marked("started").await;
    ok(&deck, &["peer", "interrupt", "fixer"]).await;
    assert_eq!(
        ok(&deck, &["peer", "ask", "fixer", "$ cat file"]).await["reply"],
        "work"
    );
    assert_eq!(
        ok(&deck, &["peer", "run", "$ echo once", "--agent", OBEDIENT]).await["reply"],
        "once"
    );
    ok(&deck, &["peer", "send", "fixer", "$ sleep 300"]).await;
    assert_eq!(
        each(&ok(&deck, &["peer", "list"]).await, "/name"),
        ["fixer"]
    );

    refused(&deck, "ILLEGAL_TRANSITION", &["peer", "stop", "member"]).await;
    assert_eq!(
        each(&ok(&deck, &["peer", "stop", "--all"]).await, "/name"),
        ["fixer"]
    );
    until("the worktrees are gone", async || {
        deck.repo.worktrees() == 1
    })
    .await;
    assert_eq!(
        read(&deck, "roles { name }").await["roles"],
        json!([{ "name": "member" }])
    );
    assert_eq!(
        all(&deck, "deliveries", "author files").await,
        json!([{ "author": "fixer", "files": 1 }])
    );
    refused(
        &deck,
        "ROLE_UNAVAILABLE",
        &["peer", "ask", "fixer", "Hello"],
    )
    .await;

    let mut page = ok(&deck, &["peer", "history", "fixer", "-n", "2"]).await;
    let mut paged = Vec::new();
    loop {
        paged.splice(..0, page["nodes"].as_array().unwrap().clone());
        if page["pageInfo"]["hasPreviousPage"] == false {
            break;
        }
        page = ok(
            &deck,
            &[
                "peer",
                "history",
                "fixer",
                "-n",
                "2",
                "--before",
                text(&page["pageInfo"]["startCursor"]),
            ],
        )
        .await;
    }
    assert!(paged.len() > 2 && text(&paged[0]["text"]).starts_with("Fix it"));
    assert_eq!(
        ok(&deck, &["peer", "history", "fixer"]).await["nodes"],
        json!(paged)
    );
    assert_mentions(
        &deck.cli(&["models", "claude"]).await.exits(0).stdout,
        &["sonnet", "claude-haiku"],
    );
}
