//! Task records, and their return to their owners.

use super::{all, ask, team_of, until_quiet};
use crate::fixture::Deck;
use crate::spoken::{assert_mentions, each, ok, refused, text};

#[tokio::test(flavor = "multi_thread")]
async fn a_task_that_is_left_open_returns_to_its_owner_once_and_then_to_a_person() {
    let deck = team_of(Deck::new(), &["dev"]).await;
    ask(
        &deck,
        "dev",
        "fd team task create 'Count gulls' --step Count",
    )
    .await;
    until_quiet(&deck).await;
    assert_eq!(
        each(&all(&deck, "calls", "kind").await, "/kind"),
        ["DIRECT", "RETURN"]
    );
    assert_mentions(
        &deck.cli(&["attention"]).await.stdout,
        &["PKT-001 is still open"],
    );

    let close = ["team", "task", "update", "PKT-001", "--status", "done"];
    assert_mentions(
        &refused(&deck, "ILLEGAL_TRANSITION", &close).await,
        &["step 1"],
    );
    let line = "$ fd team task update PKT-001 --check 1 --status done --comment Twelve";
    ok(&deck, &["ask", "dev", line, "--task", "PKT-001"]).await;
    until_quiet(&deck).await;
    assert_eq!(
        all(&deck, "calls", "kind").await.as_array().unwrap().len(),
        3
    );
    assert_mentions(
        &deck.cli(&["issue", "show", "PKT-001"]).await.stdout,
        &["Twelve", "dev", "Count"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transfer_passes_on_the_task_with_the_work_and_no_answer_comes_back() {
    let deck = team_of(Deck::new(), &["dev", "qa"]).await;
    let line = "fd team task create Terns; echo half > work; \
                fd team call -r qa --kind transfer '$ pass go; cat work; fd team task update PKT-001 --status done >&2'";
    assert_eq!(
        ask(&deck, "dev", line).await["turns"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        each(&ok(&deck, &["team", "task", "list"]).await, "/owner"),
        ["qa"]
    );
    let meddling = ask(
        &deck,
        "dev",
        "fd team task update PKT-001 --status done 2>&1; true",
    )
    .await;
    assert_mentions(text(&meddling["reply"]), &["belongs to qa"]);

    ok(&deck, &["issue", "create", "The user's own"]).await;
    let meddling = ask(
        &deck,
        "dev",
        "fd team task update PKT-002 --owner dev 2>&1; true",
    )
    .await;
    assert_mentions(text(&meddling["reply"]), &["has not been given"]);

    deck.mark("go");
    until_quiet(&deck).await;
    let calls = all(&deck, "calls", "kind answer { text }").await;
    assert_eq!(
        each(&calls, "/kind"),
        ["DIRECT", "TRANSFER", "DIRECT", "DIRECT"]
    );
    assert_eq!(calls[1]["answer"]["text"], "half");
    assert_eq!(
        each(
            &ok(&deck, &["team", "task", "list", "--owner", "qa"]).await,
            "/status"
        ),
        ["DONE"]
    );
}
