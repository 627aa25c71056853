//! Copying issues to the board.

use super::*;

on_both_forges!(issues_are_copied_once_and_closed_by_their_own_numbers);

async fn issues_are_copied_once_and_closed_by_their_own_numbers(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    ok(&deck, &["issue", "create", "Ours, and first"]).await;
    let attempt = run(&deck, "touch new", &[]).await;
    ok(&deck, &["pr", "open", id(&attempt)]).await;
    site.open_issue(Visitor, json!({ "title": "No body" }))
        .await;
    site.open_issue(
        Visitor,
        json!({ "title": "From a browser", "body": "one\r\ntwo" }),
    )
    .await;
    site.open_issue(Visitor, json!({ "title": "Over" })).await;
    site.label(Owner, 3, &["bug"]).await;
    site.edit(4, json!({ "state": "closed" })).await;
    ok(
        &deck,
        &["mirror", "start", &planned(&deck, "Mirrored", 1).await],
    )
    .await;

    assert_eq!(
        ok(&deck, &["issue", "import", "--label", "unknown"]).await,
        json!([])
    );
    assert_mentions(
        &refused(&deck, "NOT_FOUND", &["issue", "import", "2", "1"]).await,
        &["#1 is a pull request"],
    );
    refused(&deck, "NOT_FOUND", &["issue", "import", "99"]).await;
    let bug = ok(&deck, &["issue", "import", "--label", "bug"]).await[0].take();
    assert_eq!(
        json!([
            bug["ticket"],
            bug["title"],
            bug["description"],
            bug["status"],
            bug["labels"],
            bug["source"]["number"]
        ]),
        json!([
            "PKT-002",
            "[GH-3] From a browser",
            "one\ntwo",
            "TODO",
            ["bug"],
            3
        ])
    );
    let rest = ok(&deck, &["issue", "import", "--closed"]).await;
    assert_eq!(
        json!([each(&rest, "/title"), each(&rest, "/status")]),
        json!([["[GH-2] No body", "[GH-4] Over"], ["TODO", "DONE"]])
    );
    ok(&deck, &["issue", "delete", "PKT-3"]).await;
    assert_eq!(ok(&deck, &["issue", "import"]).await, json!([]));
    assert_eq!(
        each(&ok(&deck, &["issue", "import", "#2"]).await, "/ticket"),
        ["PKT-005"]
    );

    ok(&deck, &["accept", id(&attempt)]).await;
    ok(&deck, &["land", id(&attempt), "-m", "Fixes #1, fixes #2"]).await;
    let done = ok(&deck, &["issue", "list", "--status", "done"]).await;
    assert_eq!(each(&done, "/ticket"), ["PKT-005", "PKT-004"]);
    let launched = ok(
        &deck,
        &["issue", "launch", "PKT-2", "--agent", "cmd:touch more"],
    )
    .await;
    ok(&deck, &["accept", id(&launched["attempts"][0])]).await;
    ok(&deck, &["land", id(&launched["attempts"][0])]).await;
    assert_mentions(
        &deck.repo.git(&["log", "-1"]),
        &["Fixes PKT-002", &format!("Fixes {}#3", site.repository)],
    );
}
