//! The list of all that waits for a person.

use chrono::{TimeDelta, Utc};
use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use crate::claude::{bash, with_claude};
use crate::conversations::{CLAUDE, act, settled, start};
use crate::fixture::{Database, Deck, on_both_databases};

const FIELDS: &str = "id kind state subject summary nextStep request { shortId }";

async fn listed(deck: &Deck, all: bool) -> Vec<Value> {
    let found = deck
        .api()
        .query(
            &format!("{{ attention(all: {all}) {{ {FIELDS} }} }}"),
            json!({}),
        )
        .await;
    found["attention"].as_array().unwrap().clone()
}

async fn kinds(deck: &Deck) -> Vec<Value> {
    listed(deck, false)
        .await
        .into_iter()
        .map(|mut item| item["kind"].take())
        .collect()
}

async fn an_item_keeps_its_id_and_its_acknowledgement_and_a_new_occurrence_has_neither(
    database: Database,
) {
    let mut deck = Deck::new().on(&database).started().await;
    let attempt = deck.reviewed("cat >> heard").await;
    let [item] = &listed(&deck, false).await[..] else {
        panic!("not one item")
    };
    assert_eq!(
        (&item["kind"], &item["summary"]),
        (&json!("REVIEW"), &json!("1 file changed; it is unchecked"))
    );
    assert!(
        item["nextStep"]
            .as_str()
            .unwrap()
            .contains(&format!("diff {}", item["subject"].as_str().unwrap()))
    );

    deck.api()
        .mutate(
            "acknowledgeAttention",
            json!({ "id": item["id"] }),
            "position",
        )
        .await;
    deck.act("snapshotAttempt", &attempt).await;
    deck.crash_and_restart().await;
    deck.api()
        .mutate("rebuildViews", json!({}), "position")
        .await;
    assert!(kinds(&deck).await.is_empty());
    let all = listed(&deck, true).await;
    assert_eq!(
        (all.len(), &all[0]["id"], &all[0]["state"]),
        (1, &item["id"], &json!("ACKNOWLEDGED"))
    );

    deck.act_with("sendMessage", &attempt, json!({ "text": "More" }))
        .await;
    let again = listed(&deck, true).await;
    assert!(
        again.len() == 1 && again[0]["id"] != item["id"] && again[0]["state"] == "OPEN",
        "{again:?}"
    );
    assert_eq!(
        deck.api()
            .refused("acknowledgeAttention", json!({ "id": item["id"] }))
            .await["code"],
        "NOT_FOUND"
    );
}

on_both_databases!(an_item_keeps_its_id_and_its_acknowledgement_and_a_new_occurrence_has_neither);

#[tokio::test]
async fn failures_interruptions_and_failed_landings_wait_until_they_are_dealt_with() {
    let deck = Deck::start().await;
    let failed = deck.launch_script("exit 3").await;
    deck.settled(&failed).await;
    let stopped = deck
        .launch_script(r#"echo > "$SANDBOX/started"; sleep 100"#)
        .await;
    deck.marked("started").await;
    deck.api()
        .mutate(
            "interruptConversation",
            json!({ "conversationId": stopped }),
            "position",
        )
        .await;
    deck.settled(&stopped).await;
    let blocked = deck.reviewed("echo theirs > file").await;
    deck.act("acceptAttempt", &blocked).await;
    std::fs::write(deck.repo.path.join("file"), "mine").unwrap();
    deck.act("landAttempt", &blocked).await;
    let chat = start(&deck, "cmd:exit 3", json!({})).await;
    let fine = start(&deck, "cmd:true", json!({})).await;
    settled(&deck, &chat).await;
    settled(&deck, &fine).await;
    assert_eq!(
        kinds(&deck).await,
        ["FAILED", "INTERRUPTED", "LANDING_FAILED", "FAILED"]
    );

    deck.act("rejectAttempt", &failed).await;
    deck.act("cancelAttempt", &stopped).await;
    std::fs::remove_file(deck.repo.path.join("file")).unwrap();
    deck.act("landAttempt", &blocked).await;
    act(&deck, "discardConversation", &chat, json!({})).await;
    assert_eq!(listed(&deck, false).await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_worktree_that_had_to_be_kept_waits_until_it_is_removed() {
    let deck = Deck::new()
        .with("FLIGHTDECK_SNAPSHOT_LIMIT_MB", "1")
        .started()
        .await;
    let id = start(
        &deck,
        "cmd:dd of=huge.bin bs=1048576 seek=2 count=0",
        json!({ "worktree": true }),
    )
    .await;
    settled(&deck, &id).await;
    let kept = act(&deck, "discardConversation", &id, json!({})).await;
    let [item] = &listed(&deck, false).await[..] else {
        panic!("not one item")
    };
    assert_eq!(item["kind"], "WORKTREE_KEPT");
    assert!(
        item["nextStep"]
            .as_str()
            .unwrap()
            .contains(&format!("flightdeck discard {id}")),
        "{item}"
    );
    assert_eq!(
        deck.cli(&["--json", "discard", &id]).await.exits(1).json()["error"]["code"],
        "SNAPSHOT_TOO_LARGE"
    );

    std::fs::remove_file(format!("{}/huge.bin", kept["folder"].as_str().unwrap())).unwrap();
    deck.cli(&["discard", &id]).await.exits(0);
    assert!(kinds(&deck).await.is_empty());
}

#[tokio::test]
async fn the_end_of_a_snooze_wakes_the_subscription_with_no_event() {
    let deck = Deck::start().await;
    let mut lists = deck
        .api()
        .subscribe("subscription { attention { id state } }", json!({}))
        .await;
    assert_eq!(lists.next().await, json!([]));
    deck.reviewed("true").await;
    let open = lists.next().await;

    let snooze =
        |seconds| json!({ "id": open[0]["id"], "until": Utc::now() + TimeDelta::seconds(seconds) });
    assert_eq!(
        deck.api().refused("snoozeAttention", snooze(-1)).await["code"],
        "INVALID_INPUT"
    );
    let snoozed = deck
        .api()
        .mutate("snoozeAttention", snooze(3600), "item { state }")
        .await;
    assert_eq!(
        (&snoozed["item"]["state"], lists.next().await),
        (&json!("SNOOZED"), json!([]))
    );
    let shortened = deck
        .api()
        .mutate("snoozeAttention", snooze(4), "position")
        .await;
    assert_eq!(lists.next().await, open);
    assert_eq!(shortened["position"], deck.api().head().await.to_string());
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_come_first_and_go_when_they_are_answered() {
    let (deck, model) = with_claude(Deck::new(), []).await;
    let write = Step::tool(
        "Write",
        json!({ "file_path": deck.repo.path.join("new"), "content": "x\n" }),
    );
    model.extend([bash("sh -c 'echo > file'"), write, Step::text("Done")]);
    deck.reviewed("true").await;
    let mut lists = deck
        .api()
        .subscribe(
            &format!("subscription {{ attention {{ {FIELDS} }} }}"),
            json!({}),
        )
        .await;
    let id = start(&deck, CLAUDE, json!({ "permissions": "MANUAL" })).await;
    for kind in ["PERMISSION", "EDIT"] {
        let list = lists.until(|list| list[0]["kind"] == kind).await;
        assert_eq!(
            (&list[0]["subject"], &list[1]["kind"]),
            (&json!(id), &json!("REVIEW"))
        );
        let answer = json!({ "id": list[0]["request"]["shortId"], "answer": "ALLOW" });
        deck.api()
            .mutate("answerPermission", answer, "position")
            .await;
    }
    settled(&deck, &id).await;
    assert_eq!(kinds(&deck).await, ["REVIEW"]);
}
