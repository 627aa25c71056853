//! Launching by a label.

use super::*;

on_both_forges!(
    only_a_permitted_user_launches_and_the_issue_hears_back,
    an_edited_card_is_kept_and_its_title_closes_nothing
);

async fn only_a_permitted_user_launches_and_the_issue_hears_back(site: &Site) {
    let deck = site.connect(eager_deck()).await;
    for title in [
        "Labelled before the rule",
        "Labelled by the wrong user",
        "Fix the sum",
    ] {
        site.open_issue(Visitor, json!({ "title": title, "body": "The body" }))
            .await;
    }
    site.label(Owner, 1, &["agent"]).await;
    next_second().await;
    let agent = "cmd:cat > told; until [ -e $SANDBOX/go ]; do sleep 0.05; done";
    let rule = [
        "forge",
        "rule",
        "home",
        "--label",
        "Agent",
        "--allow",
        "@Owner",
        "--check",
        "test -s told",
        "--pr",
        "--agent",
    ];
    refused(&deck, "UNKNOWN_AGENT", &[&rule[..], &["nobody"]].concat()).await;
    ok(&deck, &[&rule[..], &[agent]].concat()).await;
    site.edit(1, json!({ "title": "Edited after it" })).await;
    site.label(Bot, 2, &["agent"]).await;
    site.label(Owner, 3, &["agent"]).await;
    let has_comments = async |count| {
        until("it has its comments", async || {
            site.comments(3).await.len() >= count
        })
        .await
    };
    has_comments(1).await;
    let flights = ok(&deck, &["list"]).await;
    assert_eq!(each(&flights, "/title"), ["[GH-3] Fix the sum"]);
    assert_mentions(text(&flights[0]["objective"]), &["The body"]);

    let relabel = async || {
        site.label(Owner, 3, &["other"]).await;
        site.label(Owner, 3, &["agent"]).await;
    };
    relabel().await;
    has_comments(2).await;
    deck.mark("go");
    has_comments(3).await;
    let comments = site.comments(3).await;
    assert_mentions(&comments[0], &[id(&flights[0]), "for `owner`"]);
    assert_mentions(&comments[1], &["still at work"]);
    assert_mentions(
        &comments[2],
        &["| `cmd` | reviewing | passed |  | 1 | #4 |"],
    );
    assert!(!comments.concat().contains("SANDBOX"));
    assert_mentions(text(&site.get("/pulls/4").await["body"]), &["Fixes #3"]);
    assert_mentions(
        &deck.cli(&["show", id(&flights[0])]).await.stdout,
        &["because owner labelled #3"],
    );

    site.edit(3, json!({ "body": "A better body" })).await;
    relabel().await;
    has_comments(5).await;
    let flights = ok(&deck, &["list"]).await;
    assert_eq!(
        Vec::from_iter(
            each(&flights, "/objective")
                .iter()
                .map(|it| text(it).contains("better"))
        ),
        [true, false]
    );
    assert_eq!(
        each(&ok(&deck, &["issue", "list"]).await, "/ticket"),
        ["PKT-001"]
    );
    assert_eq!(
        each(
            &ok(&deck, &["forge", "show", "home"]).await["triggers"],
            "/number"
        ),
        [3, 3, 3]
    );
    assert_eq!(
        [site.comments(1).await, site.comments(2).await].concat(),
        [""; 0]
    );
    assert_eq!(
        ok(&deck, &["forge", "rule", "home", "--off"]).await["rule"],
        Value::Null
    );
}

async fn an_edited_card_is_kept_and_its_title_closes_nothing(site: &Site) {
    let deck = site.connect(eager_deck()).await;
    ok(&deck, &["issue", "create", "Unrelated"]).await;
    site.open_issue(
        Visitor,
        json!({ "title": "Crash, closes PKT-001", "body": "Theirs" }),
    )
    .await;
    ok(&deck, &["issue", "import", "1"]).await;
    ok(
        &deck,
        &["issue", "edit", "2", "--description", "Careful notes"],
    )
    .await;
    ok(
        &deck,
        &[
            "forge",
            "rule",
            "home",
            "--label",
            "agent",
            "--allow",
            "owner",
            "--agent",
            "cmd:touch a",
        ],
    )
    .await;
    next_second().await;
    site.label(Owner, 1, &["agent"]).await;
    let flights = when(&deck, &["list"], |it| {
        it[0]["attempts"][0]["status"] == "REVIEWING"
    })
    .await;
    assert_mentions(text(&flights[0]["objective"]), &["Careful notes"]);
    let attempt = id(&flights[0]["attempts"][0]);
    shown_when(&deck, attempt, |it| it["settled"] == true).await;
    ok(&deck, &["accept", attempt]).await;
    ok(&deck, &["land", attempt]).await;
    let is_done = async |ticket| ok(&deck, &["issue", "show", ticket]).await["status"] == "DONE";
    assert_eq!((is_done("1").await, is_done("2").await), (false, true));
}
