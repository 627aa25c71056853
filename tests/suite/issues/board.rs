//! The board: fields, filters, dependencies and history.

use super::*;
use crate::fixture::{Database, on_both_databases};

on_both_databases!(
    an_issue_is_edited_found_and_rebuilt,
    issues_that_are_created_at_once_get_a_ticket_each
);

async fn an_issue_is_edited_found_and_rebuilt(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let details = [
        "--label",
        "Bug",
        "--label",
        "bug",
        "--label",
        "api",
        "--epic",
        "Sums",
        "--criterion",
        "It is 0",
        "--step",
        "Test",
    ];
    let first = issue(
        &deck,
        &[
            &[
                "create",
                "Über 100% wrong",
                "--description",
                "An empty list",
            ],
            &details[..],
        ]
        .concat(),
    )
    .await;
    assert_eq!(
        (&first["ticket"], &first["labels"], &first["column"]),
        (&json!("PKT-001"), &json!(["Bug", "api"]), &json!("BACKLOG"))
    );
    issue(
        &deck,
        &[
            "create",
            "1000 wrong",
            "--label",
            "debug",
            "--status",
            "qa",
            "--owner",
            "ci",
            "--priority",
            "high",
        ],
    )
    .await;
    deck.api()
        .mutate(
            "editIssue",
            json!({ "issueId": "2", "description": "a\0b" }),
            "position",
        )
        .await;
    for (filter, expected) in [
        (&[][..], "2 1"),
        (&["--search", "ÜBER empty sums"], "1"),
        (&["--search", "100%"], "1"),
        (&["--label", "BUG"], "1"),
        (&["--label", "bug", "--label", "debug"], ""),
        (
            &[
                "--column",
                "in-review",
                "--owner",
                "CI",
                "--priority",
                "high",
            ],
            "2",
        ),
        (&["--epic", ""], "2"),
        (&["--status", "in-review"], ""),
    ] {
        assert_eq!(tickets(&deck, filter).await, expected, "{filter:?}");
    }

    let edit = [
        "edit",
        "pkt-1",
        "--remove-label",
        "BUG",
        "--epic",
        "",
        "--check",
        "1",
        "--remove-item",
        "2",
        "--step",
        "Ship",
    ];
    let edited = issue(&deck, &edit).await;
    assert_eq!(
        edited["criteria"],
        json!([{ "number": 1, "text": "It is 0", "checked": true }])
    );
    assert_eq!(
        (
            &edited["steps"][0]["number"],
            &edited["labels"],
            &edited["epic"]
        ),
        (&json!(3), &json!(["api"]), &Value::Null)
    );
    assert_eq!(
        issue(&deck, &["move", "#1", "needs-attention"]).await["status"],
        "NEEDS_HUMAN"
    );
    assert_eq!(
        issue(&deck, &["move", "2", "in-review"]).await["status"],
        "QA"
    );
    let long = "é".repeat(20_000);
    issue(&deck, &["comment", "1", &long]).await;

    let shown = issue(&deck, &["show", "1"]).await;
    assert_eq!(
        (
            &shown["comments"][0]["body"],
            &shown["comments"][0]["author"]
        ),
        (&json!(long), &json!("owner"))
    );
    assert_eq!(
        json!(each(&shown["history"], "/eventType").len()),
        shown["revision"]
    );
    assert_mentions(
        &deck.cli(&["issue", "show", "1"]).await.stdout,
        &["[x] 1. It is 0", "moved to needs_human", "epic removed"],
    );
    let columns = deck
        .api()
        .query("{ issueColumns { count } }", json!({}))
        .await;
    assert_eq!(each(&columns["issueColumns"], "/count"), [0, 0, 0, 1, 1, 0]);
    ok(&deck, &["log", "rebuild"]).await;
    assert_eq!(issue(&deck, &["show", "1"]).await, shown);
}

async fn issues_that_are_created_at_once_get_a_ticket_each(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let create = |n| {
        let input = json!({ "title": "One of many", "projectPath": deck.repo.path, "idempotencyKey": format!("{}", n % 120) });
        deck.api().mutate("createIssue", input, "position")
    };
    futures::future::join_all((0..150).map(create)).await;
    let expected = Vec::from_iter((1..=120).rev().map(|n| format!("PKT-{n:03}")));
    assert_eq!(
        json!(each(&issue(&deck, &["list"]).await, "/ticket")),
        json!(expected)
    );
    issue(&deck, &["delete", "120"]).await;
    assert_eq!(
        issue(&deck, &["create", "Another"]).await["ticket"],
        "PKT-121"
    );
}

#[tokio::test]
async fn a_bad_edit_is_refused_by_name_and_changes_nothing() {
    let deck = Deck::start().await;
    let before = issue(&deck, &["create", "One"]).await;
    issue(&deck, &["create", "Two", "--blocked-by", "1"]).await;
    issue(&deck, &["create", "Three", "--blocked-by", "2"]).await;
    issue(
        &deck,
        &[
            "create",
            "Elsewhere",
            "--repo",
            deck.path("home").to_str().unwrap(),
        ],
    )
    .await;
    for (flags, code, named) in [
        (
            ["--blocked-by", "3"],
            "INVALID_INPUT",
            "PKT-001 -> PKT-003 -> PKT-002 -> PKT-001",
        ),
        (["--blocked-by", "1"], "INVALID_INPUT", "PKT-001 -> PKT-001"),
        (["--blocked-by", "4"], "INVALID_INPUT", "another project"),
        (["--blocked-by", "GH-4"], "NOT_FOUND", "GH-4"),
        (["--check", "7"], "NOT_FOUND", "the number 7"),
        (
            ["--label", "a\nb"],
            "INVALID_INPUT",
            "a label holds a control character",
        ),
        (["--step", " "], "INVALID_INPUT", "is blank"),
        (["--revision", "9"], "OVERTAKEN", "revision 1, not 9"),
    ] {
        assert_mentions(
            &refused(
                &deck,
                code,
                &[&["issue", "edit", "1", "--title", "New"], &flags[..]].concat(),
            )
            .await,
            &[named],
        );
    }
    refused(&deck, "INVALID_INPUT", &["issue", "create", " "]).await;
    assert_eq!(
        issue(&deck, &["show", "1"]).await["revision"],
        before["revision"]
    );
    assert_eq!(tickets(&deck, &["--repo", "."]).await, "3 2 1");
}

#[tokio::test]
async fn deleting_an_issue_frees_both_sides_and_a_board_hears_of_it() {
    let deck = Deck::start().await;
    issue(&deck, &["create", "One"]).await;
    issue(&deck, &["create", "Two", "--blocked-by", "1"]).await;
    issue(&deck, &["create", "Three", "--blocked-by", "2"]).await;
    assert_eq!(
        each(&issue(&deck, &["show", "1"]).await["blocks"], "/ticket"),
        ["PKT-002"]
    );
    let after = deck.api().head().await.to_string();
    issue(&deck, &["delete", "2"]).await;
    let left = issue(&deck, &["list"]).await;
    assert_eq!(
        json!([each(&left, "/blocks"), each(&left, "/blockedBy")]),
        json!([[[], []], [[], []]])
    );
    refused(&deck, "NOT_FOUND", &["issue", "comment", "2", "Hello"]).await;
    refused(
        &deck,
        "NOT_FOUND",
        &["issue", "edit", "1", "--blocked-by", "2"],
    )
    .await;

    let query = "subscription($after: Position) { issues(after: $after) { ticket deleted } }";
    let mut changes = deck.api().subscribe(query, json!({ "after": after })).await;
    issue(&deck, &["create", "Four"]).await;
    for (ticket, deleted) in [("PKT-003", false), ("PKT-002", true), ("PKT-004", false)] {
        assert_eq!(
            changes.next().await,
            json!({ "ticket": ticket, "deleted": deleted })
        );
    }
}
