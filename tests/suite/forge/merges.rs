//! Pull requests of cooperative Flights, and what a merge or a deleted branch leads to.

use super::pulls::statuses;
use super::*;

on_both_forges!(
    a_cooperative_flight_has_one_for_its_branch,
    a_merge_lands_only_the_present_result_on_its_own_base,
    a_tasks_override_is_told,
    a_deleted_branch_or_pull_request_is_made_again,
);

async fn a_cooperative_flight_has_one_for_its_branch(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    let flight = planned(&deck, "Ship it", 2).await;
    ok(&deck, &["cooperate", &flight, "--check", "ls t*"]).await;
    refused(&deck, "ILLEGAL_TRANSITION", &["pr", "open", &flight]).await;
    ok(&deck, &["pr", "auto", &flight, "on"]).await;
    let launched = ok(&deck, &["task", "launch", &flight]).await;
    assert_mentions(
        &refused(
            &deck,
            "ILLEGAL_TRANSITION",
            &["pr", "open", id(&launched["attempts"][0])],
        )
        .await,
        &[&flight],
    );
    // The second head is a merge, which was checked but is no attempt's tree.
    let told = ["flightdeck/check-1 success", "flightdeck/tests success"];
    for (attempt, told) in launched["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .zip([&told[..], &told[..1]])
    {
        let head = ok(&deck, &["accept", id(attempt)]).await["landing"]["commit"].take();
        when(&deck, &["pr", "sync", &flight], |it| {
            it["headCommit"] == head
        })
        .await;
        assert_eq!(statuses(site, &head).await, told);
    }
    assert_mentions(
        text(&site.get("/pulls/1").await["body"]),
        &["2 of its 2 tasks", "`ls t*` passed"],
    );
    site.merge(1).await;
    ok(&deck, &["pr", "sync", &flight]).await;
    assert_eq!(
        (
            text(&ok(&deck, &["show", &flight]).await["status"]),
            site.all("pulls").await.len()
        ),
        ("DONE", 1)
    );
    site.git(&deck, &["fetch", "-q", "URL", "trunk"]);
    let why = ok(&deck, &["why", "FETCH_HEAD"]).await;
    assert_eq!(
        each(&why["work"], "/attempt/id"),
        each(&launched["attempts"], "/id")
    );
}

async fn a_merge_lands_only_the_present_result_on_its_own_base(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    site.git(&deck, &["push", "-q", "URL", "trunk:refs/heads/scratch"]);
    let mut attempts = Vec::new();
    for agent in [
        "touch a",
        "touch b",
        "if [ -e c ]; then until [ -e $SANDBOX/go ]; do sleep 0.05; done; fi; touch c",
    ] {
        attempts.push(run(&deck, agent, &[]).await);
        ok(&deck, &["pr", "open", id(attempts.last().unwrap())]).await;
    }
    let by_hand = format!("{}/by-hand", text(&attempts[1]["worktreePath"]));
    site.call(Owner, "PATCH", "/pulls/1", json!({ "base": "scratch" }))
        .await;
    std::fs::write(&by_hand, "Not published").unwrap();
    ok(&deck, &["send", id(&attempts[2]), "Why?", "--detach"]).await;
    let mut merged = Vec::new();
    for (number, attempt) in (1..).zip(&attempts) {
        site.merge(number).await;
        let pull = ok(&deck, &["pr", "sync", id(attempt)]).await;
        let landing = ok(&deck, &["show", id(attempt)]).await["landing"].take();
        merged.push(json!([
            pull["state"],
            pull["baseBranch"],
            pull["followed"],
            landing
        ]));
    }
    let expected = [("scratch", false), ("trunk", false), ("trunk", true)];
    assert_eq!(
        merged,
        expected.map(|(base, is_followed)| json!(["MERGED", base, is_followed, null]))
    );
    assert!(std::path::Path::new(&by_hand).exists());
    deck.mark("go");
    shown_when(&deck, id(&attempts[2]), |it| {
        it["landing"]["commit"].is_string()
    })
    .await;
}

async fn a_tasks_override_is_told(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    let flight = planned(&deck, "Ship it", 1).await;
    ok(
        &deck,
        &[
            "cooperate",
            &flight,
            "--check",
            "true",
            "--reviewer",
            "cmd:exit 1",
            "--criterion",
            "Good",
        ],
    )
    .await;
    let launched = ok(&deck, &["task", "launch", &flight]).await;
    ok(
        &deck,
        &[
            "accept",
            id(&launched["attempts"][0]),
            "--override",
            "No time",
        ],
    )
    .await;
    let pull = ok(&deck, &["pr", "open", &flight]).await;
    let body = site.get("/pulls/1").await["body"].take();
    assert_mentions(
        text(&body),
        &[
            "The review of task `t1`",
            "task `t1` was **accepted without proof**: `No time`",
        ],
    );
    assert_eq!(
        statuses(site, &pull["pushedCommit"]).await,
        [
            "flightdeck/check-1 success",
            "flightdeck/review failure",
            "flightdeck/tests success"
        ]
    );
}

async fn a_deleted_branch_or_pull_request_is_made_again(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    let attempt = run(&deck, "touch a", &[]).await;
    let branch = text(&attempt["branch"]);
    let attempt = id(&attempt);
    ok(&deck, &["pr", "open", attempt]).await;
    ok(&deck, &["accept", attempt]).await;
    site.call(
        Visitor,
        "POST",
        "/issues/1/comments",
        json!({ "body": "Nice" }),
    )
    .await;
    ok(&deck, &["pr", "sync", attempt]).await;
    let waits =
        async || each(&ok(&deck, &["attention"]).await, "/kind").contains(&&json!("PULL_REQUEST"));
    refused(&deck, "NOT_FOUND", &["pr", "ack", attempt, "nothing"]).await;
    assert!(waits().await);
    assert_eq!(
        (
            &ok(&deck, &["pr", "ack", attempt]).await["comments"],
            waits().await
        ),
        (&json!([]), false)
    );

    // Gitea closes it by itself, a little after its branch has gone.
    if !site.is_gitea() {
        site.call(Owner, "PATCH", "/pulls/1", json!({ "state": "closed" }))
            .await;
    }
    site.git(
        &deck,
        &["push", "-q", "URL", &format!(":refs/heads/{branch}")],
    );
    until("it is closed", async || {
        site.get("/pulls/1").await["state"] == "closed"
    })
    .await;
    ok(&deck, &["pr", "sync", attempt]).await;
    let reopened = ok(&deck, &["pr", "open", attempt]).await;
    assert_eq!(
        json!([reopened["state"], reopened["number"]]),
        json!(["OPEN", 1])
    );
    assert!(
        site.git(&deck, &["ls-remote", "URL", branch])
            .starts_with(text(&reopened["pushedCommit"]))
    );
    // GitHub lets nobody delete one.
    if site.is_gitea() {
        site.delete_issue(1).await;
        assert_eq!(ok(&deck, &["pr", "sync", attempt]).await["state"], "CLOSED");
        let again = ok(&deck, &["pr", "open", attempt]).await;
        assert_eq!(json!([again["state"], again["number"]]), json!(["OPEN", 2]));
    }
}
