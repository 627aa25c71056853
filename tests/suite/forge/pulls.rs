//! Draft pull requests.

use super::*;

on_both_forges!(
    a_draft_carries_its_evidence_through_review_to_a_merge,
    each_result_gets_one_and_a_rejection_closes_it,
    what_others_push_is_never_overwritten_nor_vouched_for,
);

/// Each status of a commit, as its name and its state.
pub(super) async fn statuses(site: &Site, commit: &Value) -> Vec<String> {
    let combined = site.get(&format!("/commits/{}/status", text(commit))).await;
    let state = if site.is_gitea() { "status" } else { "state" };
    let mut all = Vec::from_iter(
        combined["statuses"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", text(&it["context"]), text(&it[state]))),
    );
    all.sort();
    all
}

async fn review(site: &Site, approves: bool) {
    let line = if site.is_gitea() {
        "new_position"
    } else {
        "line"
    };
    let review = match (approves, site.is_gitea()) {
        (true, true) => json!({ "event": "APPROVED", "body": "Good" }),
        (true, false) => json!({ "event": "APPROVE", "body": "Good" }),
        _ => {
            json!({ "event": "REQUEST_CHANGES", "body": "Not yet", "comments": [{ "path": "work", line: 1, "body": "Say FINISHED\r\nhere" }] })
        }
    };
    site.call(Owner, "POST", "/pulls/1/reviews", review).await;
}

async fn a_draft_carries_its_evidence_through_review_to_a_merge(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    deck.repo.write(".env", "KEY=kept-here");
    deck.repo
        .commit("flightdeck.toml", "[worktree]\ncopy = [\".env\"]\n");
    site.git(&deck, &["push", "-q", "URL", "trunk"]);
    let agent = "cmd:tee $SANDBOX/told | grep -o 'FINISHED' > work || echo begun > work; echo KEY=edited-here > .env";
    ok(
        &deck,
        &[
            "issue",
            "create",
            "Do the work",
            "--description",
            "A private prompt",
        ],
    )
    .await;
    let checks = [
        "--check",
        "echo @everybody `true` | rev",
        "--check",
        "grep FINISHED work",
    ];
    let attempt = ok(
        &deck,
        &[&["issue", "launch", "1", "--agent", agent], &checks[..]].concat(),
    )
    .await["attempts"][0]
        .take();
    let tree = &attempt["snapshot"]["tree"];
    let attempt = id(&attempt);

    let pull = ok(&deck, &["pr", "open", attempt]).await;
    assert_eq!(
        json!([
            pull["number"],
            pull["state"],
            pull["draft"],
            pull["pushedTree"]
        ]),
        json!([1, "OPEN", true, tree])
    );
    assert_eq!(
        statuses(site, &pull["pushedCommit"]).await,
        [
            "flightdeck/check-1 success",
            "flightdeck/check-2 failure",
            "flightdeck/tests success"
        ]
    );
    let body = text(&site.get("/pulls/1").await["body"]).to_owned();
    assert_mentions(
        &body,
        &[
            attempt,
            "`echo @everybody 'true' | rev` passed",
            "`grep FINISHED work` **did not pass**",
        ],
    );
    assert!(
        !body.contains("private") && !body.contains("SANDBOX") && !body.contains("ydobyreve"),
        "{body}"
    );
    let card = ok(&deck, &["issue", "show", "1"]).await;
    assert_eq!(
        json!([card["status"], card["column"]]),
        json!(["IN_PROGRESS", "IN_REVIEW"])
    );
    let head = deck.api().head().await;
    assert_eq!(ok(&deck, &["pr", "open", attempt]).await["number"], 1);
    assert_eq!(
        (deck.api().head().await, site.all("pulls").await.len()),
        (head, 1)
    );

    site.call(
        Owner,
        "PATCH",
        "/pulls/1",
        json!({ "body": format!("Above\n\n{body}\n\nBelow").replace('\n', "\r\n") }),
    )
    .await;
    site.call(
        Owner,
        "POST",
        &format!("/statuses/{}", text(&pull["pushedCommit"])),
        json!({ "context": "ci", "state": "failure" }),
    )
    .await;
    site.call(
        Visitor,
        "POST",
        "/issues/1/comments",
        json!({ "body": "From a stranger" }),
    )
    .await;
    review(site, false).await;
    let reviewed = ok(&deck, &["pr", "sync", attempt]).await;
    assert_eq!(
        json!([
            reviewed["review"],
            reviewed["ci"],
            each(&reviewed["checks"], "/name")
        ]),
        json!(["CHANGES_REQUESTED", "FAILED", ["ci"]])
    );
    assert_eq!(
        each(&reviewed["comments"], "/author"),
        ["owner", "owner", "visitor"]
    );
    assert!(each(&ok(&deck, &["attention"]).await, "/kind").contains(&&json!("PULL_REQUEST")));

    // Only a named reviewer's comments go by themselves.
    ok(&deck, &["forge", "edit", "home", "--relay-from", "Owner"]).await;
    let pushed = when(&deck, &["pr", "show", attempt], |it| {
        it["pushedTree"] != *tree && it["syncing"] == false
    })
    .await;
    let told = std::fs::read_to_string(deck.path("told")).unwrap();
    assert_mentions(
        &told,
        &[
            "owner:\n> Not yet",
            "owner, on work:1:\n> Say FINISHED\n> here",
        ],
    );
    assert!(!told.contains("stranger") && each(&pushed["comments"], "/author") == ["visitor"]);
    assert_eq!(
        statuses(site, &pushed["pushedCommit"]).await,
        [
            "flightdeck/check-1 success",
            "flightdeck/check-2 success",
            "flightdeck/tests success"
        ]
    );
    let body = text(&site.get("/pulls/1").await["body"]).to_owned();
    assert!(
        body.starts_with("Above") && body.ends_with("Below") && !body.contains("did not pass"),
        "{body}"
    );
    site.git(&deck, &["fetch", "-q", "URL", text(&pushed["branch"])]);
    assert_eq!(
        deck.repo.git(&["rev-parse", "FETCH_HEAD^"]),
        pull["pushedCommit"]
    );
    assert!(
        !deck
            .repo
            .git(&["rev-list", "--objects", "FETCH_HEAD"])
            .contains(".env")
    );

    when(&deck, &["pr", "sync", attempt], |it| {
        it["headCommit"] == pushed["pushedCommit"]
    })
    .await;
    review(site, true).await;
    site.merge(1).await;
    let merged = ok(&deck, &["pr", "sync", attempt]).await;
    assert_eq!(
        json!([
            merged["state"],
            merged["review"],
            merged["mergedBy"],
            merged["followed"]
        ]),
        json!(["MERGED", "APPROVED", "owner", false])
    );
    site.git(&deck, &["fetch", "-q", "URL", "trunk"]);
    assert_eq!(
        deck.repo.git(&["rev-parse", "FETCH_HEAD^{tree}"]),
        pushed["pushedTree"]
    );
    let done = shown_when(&deck, attempt, |it| it["settled"] == true).await;
    assert_eq!(
        json!([done["status"], done["override"], done["worktreePath"]]),
        json!(["COMPLETED", null, null])
    );
    assert_eq!(
        done["landing"]["commit"],
        deck.repo.git(&["rev-parse", "FETCH_HEAD"])
    );
    assert_eq!(ok(&deck, &["issue", "show", "1"]).await["column"], "DONE");
    let why = ok(&deck, &["why", "FETCH_HEAD"]).await;
    assert_eq!(
        json!([
            why["exact"],
            why["pullRequestUrl"],
            why["landed"]["actor"],
            why["work"][0]["attempt"]["id"]
        ]),
        json!([true, merged["url"], "owner", done["id"]])
    );
    refused(&deck, "NOTHING_TO_LAND", &["land", attempt]).await;
    refused(&deck, "ILLEGAL_TRANSITION", &["pr", "open", attempt]).await;
}

async fn each_result_gets_one_and_a_rejection_closes_it(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    ok(&deck, &["forge", "edit", "home", "--publish", "on"]).await;
    let yolo = [
        "run",
        "Race",
        "--agent",
        "cmd:true",
        "--supervision",
        "yolo",
    ];
    assert_mentions(
        &refused(&deck, "POLICY_REFUSED", &yolo).await,
        &["--draft-prs on"],
    );
    assert_eq!(
        ok(
            &deck,
            &["run", "Kept here", "--agent", "cmd:touch c", "--no-pr"]
        )
        .await["publishesTo"],
        Value::Null
    );
    let flight = ok(
        &deck,
        &[
            "run",
            "Race",
            "-a",
            "cmd:cat >> a",
            "-a",
            "cmd:touch b",
            "-a",
            "cmd:true",
            "-a",
            "cmd:touch d; false",
        ],
    )
    .await;
    let attempts = Vec::from_iter(flight["attempts"].as_array().unwrap().iter().map(id));
    let number = async |attempt, state: &str| {
        when(&deck, &["pr", "show", attempt], |it| {
            it["state"] == state && it["syncing"] == false
        })
        .await["number"]
            .as_u64()
            .unwrap()
    };
    let first = number(attempts[0], "OPEN").await;
    let second = number(attempts[1], "OPEN").await;
    assert_mentions(
        &refused(&deck, "NOTHING_TO_LAND", &["pr", "open", attempts[2]]).await,
        &["changes nothing"],
    );
    refused(&deck, "ILLEGAL_TRANSITION", &["pr", "open", attempts[3]]).await;
    refused(
        &deck,
        "POLICY_REFUSED",
        &["supervise", "set", id(&flight), "--detach"],
    )
    .await;

    refused(&deck, "ILLEGAL_TRANSITION", &["pr", "send", attempts[0]]).await;
    site.call(
        Visitor,
        "POST",
        &format!("/issues/{first}/comments"),
        json!({ "body": "Sent by hand" }),
    )
    .await;
    ok(&deck, &["pr", "sync", attempts[0]]).await;
    let sent = ok(&deck, &["pr", "send", attempts[0]]).await;
    assert_mentions(
        &std::fs::read_to_string(format!("{}/a", text(&sent["worktreePath"]))).unwrap(),
        &["> Sent by hand"],
    );
    assert_eq!(
        ok(&deck, &["pr", "sync", attempts[0]]).await["pushedTree"],
        sent["snapshot"]["tree"]
    );

    ok(&deck, &["reject", attempts[1]]).await;
    number(attempts[1], "CLOSED").await;
    assert_mentions(&site.comments(second).await.concat(), &["was rejected"]);
    ok(&deck, &["resume", attempts[1]]).await;
    let reopened = ok(&deck, &["pr", "open", attempts[1]]).await;
    assert_eq!(
        json!([reopened["state"], reopened["number"], reopened["comments"]]),
        json!(["OPEN", second, []])
    );

    // What a person has closed stays closed.
    site.call(
        Owner,
        "PATCH",
        &format!("/pulls/{second}"),
        json!({ "state": "closed" }),
    )
    .await;
    for _ in 0..2 {
        assert_eq!(
            ok(&deck, &["pr", "sync", attempts[1]]).await["state"],
            "CLOSED"
        );
    }
    ok(&deck, &["accept", attempts[0]]).await;
    ok(&deck, &["land", attempts[0]]).await;
    number(attempts[0], "CLOSED").await;
    assert_mentions(&site.comments(first).await.concat(), &[&deck.repo.head()]);
    assert_eq!(site.all("pulls").await.len(), 2);
}

async fn what_others_push_is_never_overwritten_nor_vouched_for(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    deck.repo.git(&["switch", "-qc", "unpushed"]);
    let attempt = run(&deck, "date +%N >> work", &[]).await;
    let branch = text(&attempt["branch"]);
    let attempt = id(&attempt);
    let early = exits(&deck, 1, &["pr", "open", attempt]).await;
    assert_mentions(
        text(&early["problem"]["hint"]),
        &["has the branch unpushed"],
    );
    site.git(&deck, &["push", "-q", "URL", "unpushed"]);
    let pull = when(&deck, &["pr", "show", attempt], |it| {
        it["state"] == "OPEN" && it["problem"].is_null()
    })
    .await;

    deck.repo
        .git(&["switch", "-q", "--detach", text(&pull["pushedCommit"])]);
    deck.repo.commit("theirs", "By a reviewer");
    site.git(
        &deck,
        &["push", "-q", "URL", &format!("HEAD:refs/heads/{branch}")],
    );
    ok(&deck, &["send", attempt, "More"]).await;
    let blocked = exits(&deck, 1, &["pr", "sync", attempt]).await;
    assert_mentions(
        text(&blocked["problem"]["message"]),
        &["commits on the forge that are not ours"],
    );
    assert!(
        site.git(&deck, &["ls-remote", "URL", branch])
            .starts_with(&deck.repo.head())
    );

    when(&deck, &["pr", "sync", attempt], |it| {
        it["headCommit"] == deck.repo.head()
    })
    .await;
    site.merge(1).await;
    assert_eq!(ok(&deck, &["pr", "sync", attempt]).await["state"], "MERGED");
    let kept = ok(&deck, &["show", attempt]).await;
    assert_eq!(
        json!([kept["status"], kept["landing"]]),
        json!(["REVIEWING", null])
    );
}
