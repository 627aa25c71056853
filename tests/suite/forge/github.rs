//! What only GitHub does: ETags, rate limits, transfers, check runs, and plans with no drafts.

use super::*;

async fn requests_since(site: &Site, skipped: usize) -> Vec<Value> {
    site.record().await["requests"].as_array().unwrap()[skipped..].to_vec()
}

async fn count(site: &Site) -> usize {
    requests_since(site, 0).await.len()
}

async fn mirrored(site: &Site, tasks: usize) -> (Deck, String) {
    let deck = site.connect(quiet_deck()).await;
    let flight = planned(&deck, "Ship it", tasks).await;
    ok(&deck, &["mirror", "start", &flight]).await;
    (deck, flight)
}

#[tokio::test]
async fn the_stand_in_reports_what_githubs_description_does_not_allow() {
    let site = Site::github().await;
    site.get("/issues?limit=5").await;
    let _ = site
        .try_call(
            Owner,
            "POST",
            "/issues",
            json!({ "title": "T", "labels": 5 }),
        )
        .await;
    assert_mentions(
        &site.record().await["violations"].to_string(),
        &["limit", "labels"],
    );
}

#[tokio::test]
async fn every_page_is_read_and_an_unchanged_one_costs_nothing() {
    let site = Site::github().await;
    site.order(json!({ "pageSize": 2 })).await;
    let (deck, flight) = mirrored(&site, 5).await;
    site.edit(1, json!({ "title": "On the last page" })).await;
    ok(&deck, &["mirror", "sync", &flight]).await;
    assert_eq!(
        our_side(&deck, &flight).await.1[0]["title"],
        "On the last page"
    );
    ok(&deck, &["mirror", "sync", &flight]).await;
    let before = count(&site).await;
    ok(&deck, &["mirror", "sync", &flight]).await;
    assert_eq!(
        each(&json!(requests_since(&site, before).await), "/status"),
        [304; 4]
    );
    site.assert_conforms().await;
}

#[tokio::test]
async fn rate_limits_are_waited_out_and_writes_are_a_second_apart() {
    let site = Site::github().await;
    let (deck, flight) = mirrored(&site, 1).await;
    let limit = async |status: u16, headers: Value, title: &str| {
        let before = count(&site).await;
        let fault = json!({ "method": "PATCH", "path": "issues", "times": 1, "status": status, "headers": headers, "message": "Slow down" });
        site.order(json!({ "fault": fault })).await;
        ok(&deck, &["task", "set", &flight, "t1", "--title", title]).await;
        before
    };
    let pause_after = async |before: usize, status: u16| {
        when(&deck, &["mirror", "show", &flight], |it| {
            it["state"] == "IN_SYNC"
        })
        .await;
        let requests = requests_since(&site, before).await;
        let refused = requests
            .iter()
            .position(|request| request["status"] == status)
            .unwrap();
        requests[refused + 1]["at"].as_i64().unwrap() - requests[refused]["at"].as_i64().unwrap()
    };
    let before = limit(429, json!({ "retry-after": "2" }), "After a short wait").await;
    assert!(pause_after(before, 429).await >= 2000);

    let reset = chrono::Utc::now().timestamp() + 9;
    let before = limit(
        403,
        json!({ "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset.to_string() }),
        "After the reset",
    )
    .await;
    let failing = when(&deck, &["mirror", "show", &flight], |it| {
        it["state"] == "FAILING"
    })
    .await;
    assert_eq!(failing["problem"]["code"], "FORGE_RATE_LIMITED");
    refused(&deck, "FORGE_RATE_LIMITED", &["issue", "import"]).await;
    assert!(ok(&deck, &["forge", "list"]).await[0]["rateLimitedUntil"].is_string());
    assert!(pause_after(before, 403).await >= 5000);
    assert_eq!(site.issue(1).await["title"], "After the reset");

    site.order(json!({ "rateHeaders": true })).await;
    let before = count(&site).await;
    ok(
        &deck,
        &["mirror", "start", &planned(&deck, "Paced", 2).await],
    )
    .await;
    let writes = requests_since(&site, before)
        .await
        .into_iter()
        .filter(|request| request["method"] != "GET");
    let times = Vec::from_iter(writes.map(|request| request["at"].as_i64().unwrap()));
    assert!(
        times.len() == 3 && times.windows(2).all(|pair| pair[1] - pair[0] >= 1000),
        "{times:?}"
    );

    // A 403 that is no limit is the token's fault.
    limit(
        403,
        json!({ "x-ratelimit-remaining": "40" }),
        "Forbidden once",
    )
    .await;
    let failing = when(&deck, &["mirror", "show", &flight], |it| {
        it["state"] == "FAILING"
    })
    .await;
    assert_eq!(failing["problem"]["code"], "FORGE_DENIED");
    site.assert_conforms().await;
}

#[tokio::test]
async fn a_create_that_timed_out_is_looked_for_and_a_refused_one_holds_up_no_other() {
    let site = Site::github().await;
    let deck = site.connect(quiet_deck()).await;
    let flight = planned(&deck, "Ship it", 3).await;
    let fault = |method, times, status, applied| json!({ "fault": { "method": method, "path": "issues$", "times": times, "status": status, "message": "No", "applied": applied } });
    site.order(fault("GET", 2, 503, false)).await;
    site.order(fault("POST", 1, 502, true)).await;
    site.order(fault("POST", 1, 422, false)).await;
    ok(&deck, &["mirror", "start", &flight, "--detach"]).await;
    let degraded = when(&deck, &["mirror", "show", &flight], |it| {
        it["state"] == "DEGRADED"
    })
    .await;
    assert_eq!(
        each(&degraded["issues"], "/state"),
        ["IN_SYNC", "REFUSED", "IN_SYNC"]
    );
    assert_eq!(
        each(
            &ok(&deck, &["mirror", "sync", &flight]).await["issues"],
            "/number"
        ),
        [1, 3, 2]
    );
    assert_eq!(site.all("issues").await.len(), 3);
}

#[tokio::test]
async fn a_transferred_issue_is_not_followed_and_not_written_to() {
    let site = Site::github().await;
    let (deck, flight) = mirrored(&site, 1).await;
    site.order(json!({ "transferIssue": 1 })).await;
    let before = count(&site).await;
    ok(
        &deck,
        &["task", "set", &flight, "t1", "--title", "Edited since"],
    )
    .await;
    let issue = exits(&deck, 1, &["mirror", "sync", &flight]).await["issues"][0].take();
    assert_eq!(issue["state"], "TRANSFERRED");
    assert_mentions(text(&issue["problem"]["message"]), &["acme/other"]);
    assert!(
        requests_since(&site, before)
            .await
            .iter()
            .all(|request| request["method"] == "GET")
    );
    assert_eq!(
        ok(&deck, &["mirror", "recreate", &flight]).await["issues"][0]["title"],
        "Edited since"
    );
    site.assert_conforms().await;
}

#[tokio::test]
async fn a_plan_with_no_drafts_gets_a_marked_title_and_check_runs_count_as_ci() {
    let site = Site::github().await;
    let deck = site.connect(quiet_deck()).await;
    site.order(json!({ "drafts": false })).await;
    let attempt = run(&deck, "touch new", &[]).await;
    let commit = ok(&deck, &["pr", "open", id(&attempt)]).await["pushedCommit"].take();
    assert_eq!(site.get("/pulls/1").await["title"], "WIP: Do the task");
    site.call(
        Owner,
        "POST",
        "/check-runs",
        json!({ "name": "lint", "head_sha": commit, "status": "completed", "conclusion": "success" }),
    )
    .await;
    assert_eq!(
        ok(&deck, &["pr", "sync", id(&attempt)]).await["ci"],
        "PASSED"
    );
    site.call(
        Owner,
        "POST",
        "/check-runs",
        json!({ "name": "tests", "head_sha": commit, "status": "in_progress" }),
    )
    .await;
    assert_eq!(
        ok(&deck, &["pr", "sync", id(&attempt)]).await["ci"],
        "PENDING"
    );
    site.assert_conforms().await;
}

#[tokio::test]
async fn a_narrow_token_gets_its_pull_request_and_no_word_that_ci_passed() {
    let site = Site::github().await;
    let deck = site.connect(quiet_deck()).await;
    let attempt = run(&deck, "touch new", &["--check", "echo 🦆"]).await;
    let forbid = async |method: &str, path: &str, times: u32| {
        let headers = json!({ "x-accepted-github-permissions": "statuses=write" });
        site.order(
            json!({ "fault": { "method": method, "path": path, "times": times, "status": 403, "headers": headers } }),
        )
        .await;
    };
    forbid("GET", "check-runs", 1000).await;
    forbid("POST", "statuses", 1000).await;
    deck.cli(&["pr", "open", id(&attempt)]).await;
    let show = ["pr", "show", id(&attempt)];
    let pull = when(&deck, &show, |it| {
        it["state"] == "OPEN" && it["problem"].is_object()
    })
    .await;
    assert_mentions(
        &pull["problem"].to_string(),
        &["not posted as statuses", "statuses=write"],
    );

    let commit = text(&pull["pushedCommit"]);
    site.call(
        Owner,
        "POST",
        "/check-runs",
        json!({ "name": "build", "head_sha": commit, "conclusion": "failure" }),
    )
    .await;
    deck.cli(&["pr", "sync", id(&attempt)]).await;
    assert_eq!(ok(&deck, &show).await["ci"], "FAILED");
    forbid("GET", "actions/runs", 1000).await;
    deck.cli(&["pr", "sync", id(&attempt)]).await;
    assert_eq!(ok(&deck, &show).await["ci"], "UNKNOWN");
}

#[tokio::test]
async fn an_emoji_in_a_check_does_not_keep_its_status_off() {
    let site = Site::github().await;
    let deck = site.connect(quiet_deck()).await;
    let pull = ok(
        &deck,
        &[
            "pr",
            "open",
            id(&run(&deck, "touch new", &["--check", "echo 🦆"]).await),
        ],
    )
    .await;
    assert_eq!(
        site.get(&format!("/commits/{}/status", text(&pull["pushedCommit"])))
            .await["state"],
        "success"
    );
}
