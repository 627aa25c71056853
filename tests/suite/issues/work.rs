//! Links to Flights, work that starts from an issue, and closing by a landing.

use super::*;

async fn land(deck: &Deck, attempt: &Value, flags: &[&str]) {
    ok(deck, &["accept", id(attempt)]).await;
    ok(deck, &[&["land", id(attempt)], flags].concat()).await;
}

#[tokio::test]
async fn a_flight_that_is_launched_from_an_issue_is_told_of_it_and_closes_it_by_landing() {
    let deck = Deck::start().await;
    issue(&deck, &["create", "First this"]).await;
    issue(
        &deck,
        &[
            "create",
            "Sum fails",
            "--description",
            "On []",
            "--criterion",
            "It is 0",
            "--blocked-by",
            "1",
            "--priority",
            "high",
        ],
    )
    .await;
    issue(&deck, &["comment", "2", "Seen on Tuesday"]).await;
    refused(
        &deck,
        "UNKNOWN_BRANCH",
        &[
            "issue", "launch", "2", "--agent", "cmd:true", "--base", "nowhere",
        ],
    )
    .await;
    assert_eq!(tickets(&deck, &["--status", "backlog"]).await, "2 1");

    let launched = deck
        .cli(&[
            "issue",
            "launch",
            "2",
            "--agent",
            "cmd:cat > told",
            "--note",
            "Be brief",
            "--json",
        ])
        .await
        .exits(0);
    assert_mentions(&launched.stderr, &["blocked by PKT-001"]);
    let flight = launched.json();
    assert_eq!(
        (
            &flight["title"],
            &flight["priority"],
            &flight["issues"][0]["status"]
        ),
        (&json!("Sum fails"), &json!("HIGH"), &json!("IN_PROGRESS"))
    );
    assert_mentions(
        &refused(
            &deck,
            "ILLEGAL_TRANSITION",
            &["issue", "launch", "2", "--agent", "cmd:true"],
        )
        .await,
        &["issue unlink PKT-002"],
    );

    issue(&deck, &["link", "1", id(&flight)]).await;
    land(&deck, &flight["attempts"][0], &[]).await;
    assert_mentions(
        &deck.repo.read("told"),
        &[
            "PKT-002: Sum fails\n\nOn []",
            "- [ ] It is 0",
            "owner: Seen on Tuesday",
            "Be brief",
        ],
    );
    assert!(
        deck.repo
            .git(&["log", "-1", "--format=%B"])
            .starts_with("Sum fails\n\nFixes PKT-002\n")
    );
    assert_eq!(
        tickets(&deck, &["--status", "done"]).await,
        "2",
        "one that is merely linked stays open"
    );
    let note = issue(&deck, &["show", "2"]).await["comments"][1].take();
    assert_eq!(
        (&note["author"], text(&note["body"])),
        (
            &json!("flightdeck"),
            &*format!("Fixed by {} on trunk.", deck.repo.head())
        )
    );
}

#[tokio::test]
async fn a_conversation_closes_its_issue_and_a_message_closes_those_that_it_names() {
    let deck = Deck::start().await;
    for title in ["One", "Two", "Three"] {
        issue(&deck, &["create", title]).await;
    }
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
    let chat = issue(&deck, &["chat", "1", "--agent", "cmd:cat > told"]).await;
    assert_eq!(tickets(&deck, &["--status", "in-progress"]).await, "1");
    ok(&deck, &["land", id(&chat)]).await;
    assert_eq!(tickets(&deck, &["--status", "done"]).await, "1");

    let attempt = run(&deck, "touch a", &[]).await;
    let message = [
        "-m",
        "Closes PKT-002, fixes PKT-004, fixes PKT-099, fixes #3, see PKT-003",
    ];
    ok(&deck, &["accept", id(&attempt)]).await;
    deck.repo.write("a", "in the way");
    refused(
        &deck,
        "BASE_DIRTY",
        &[&["land", id(&attempt)], &message[..]].concat(),
    )
    .await;
    assert_eq!(tickets(&deck, &["--status", "done"]).await, "1");
    deck.repo.git(&["clean", "-fq", "a"]);
    ok(&deck, &[&["land", id(&attempt)], &message[..]].concat()).await;
    assert_eq!(tickets(&deck, &["--status", "done"]).await, "2 1");
}

#[tokio::test]
async fn a_flight_follows_its_issues_now_and_as_of_the_past() {
    let deck = Deck::start().await;
    let first = ok(&deck, &["create", "First"]).await;
    let second = ok(&deck, &["create", "Second"]).await;
    let state = async |at: Value| {
        let query = "query($id: ID!, $at: AsOf) { flight(id: $id, asOf: $at) { status issues { ticket status } timeline { nodes { kind } } } }";
        deck.api()
            .query(query, json!({ "id": first["id"], "at": at }))
            .await["flight"]
            .take()
    };
    issue(&deck, &["create", "One", "--status", "blocked"]).await;
    let mut seen = Vec::new();
    for (command, status) in [
        (["link", "1", id(&first)], "PAUSED"),
        (["move", "1", "in-progress"], "ACTIVE"),
        (["move", "1", "done"], "DONE"),
        (["link", "1", id(&second)], "DRAFT"),
    ] {
        issue(&deck, &command).await;
        let now = state(Value::Null).await;
        assert_eq!(now["status"], status);
        seen.push((deck.api().head().await, now));
    }
    assert_eq!(
        each(&seen[3].1["timeline"]["nodes"], "/kind"),
        ["CREATED", "LINKED", "UNLINKED"]
    );
    for (position, then) in seen {
        assert_eq!(
            state(json!({ "position": position.to_string() })).await,
            then
        );
    }
    assert_eq!(tickets(&deck, &["--flight", id(&second)]).await, "1");
    ok(&deck, &["delete", id(&second), "--yes"]).await;
    assert!(issue(&deck, &["show", "1"]).await["flight"].is_null());
    refused(&deck, "NOT_FOUND", &["issue", "link", "1", id(&second)]).await;
    ok(&deck, &["log", "verify"]).await;
}
