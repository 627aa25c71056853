//! Two full plans on a real Gitea, which are kept up by its webhooks alone.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_and_twenty_tasks_follow_giteas_webhooks() {
    let site = Site::gitea().await;
    let deck = site.connect(quiet_deck()).await;
    site.hook(&deck.api().url, "json").await;
    let flights = [
        planned(&deck, "First", 60).await,
        planned(&deck, "Second", 60).await,
    ];
    for flight in &flights {
        assert_eq!(
            ok(&deck, &["mirror", "start", flight]).await["state"],
            "IN_SYNC"
        );
    }
    let agree_on = async |what: &str, holds: &dyn Fn(&[Value]) -> bool| {
        let ours = async || {
            [
                our_side(&deck, &flights[0]).await.1,
                our_side(&deck, &flights[1]).await.1,
            ]
            .concat()
        };
        until(what, async || {
            holds(&ours().await)
                && ours().await == Vec::from_iter(site.all("issues").await.iter().map(as_task))
        })
        .await;
    };
    agree_on("all are there", &|tasks| tasks.len() == 120).await;

    // The first and the last lie on different pages of their milestones.
    site.edit(1, json!({ "title": "Theirs" })).await;
    site.edit(120, json!({ "state": "closed" })).await;
    site.label(Owner, 61, &["urgent"]).await;
    ok(
        &deck,
        &["task", "set", &flights[0], "t60", "--title", "Ours"],
    )
    .await;
    ok(&deck, &["task", "close", &flights[1], "t2"]).await;
    agree_on("each side's edits", &|it| {
        it[0]["title"] == "Theirs" && it[119]["closed"] == true && it[60]["labels"][0] == "urgent"
    })
    .await;
    site.edit(62, json!({ "state": "open" })).await;
    ok(&deck, &["task", "reopen", &flights[1], "t60"]).await;
    agree_on("both are reopened", &|tasks| {
        tasks.iter().all(|task| task["closed"] == false)
    })
    .await;

    ok(&deck, &["mirror", "stop", &flights[0]]).await;
    ok(
        &deck,
        &["task", "set", &flights[0], "t30", "--title", "Both, here"],
    )
    .await;
    next_second().await;
    site.edit(30, json!({ "title": "Both, there" })).await;
    assert_eq!(
        each(
            &ok(&deck, &["mirror", "start", &flights[0]]).await["conflicts"],
            "/localValue"
        ),
        ["Both, here"]
    );
    agree_on("the newer wins", &|tasks| {
        tasks[29]["title"] == "Both, there"
    })
    .await;

    // The echo of a write is delivered, and a round follows it, and nothing is appended.
    ok(
        &deck,
        &["task", "set", &flights[0], "t7", "--title", "Echo"],
    )
    .await;
    when(&deck, &["mirror", "show", &flights[0]], |it| {
        it["state"] == "IN_SYNC"
    })
    .await;
    let head = deck.api().head().await;
    when(&deck, &["forge", "deliveries", "home"], |it| {
        it[0]["number"] == 7 && it[0]["action"] == "edited"
    })
    .await;
    ok(&deck, &["mirror", "sync", &flights[0]]).await;
    assert_eq!(deck.api().head().await, head);

    let attempt = run(&deck, "touch new", &["--check", "false", "--pr"]).await;
    let pull = when(&deck, &["pr", "show", id(&attempt)], |it| {
        it["state"] == "OPEN"
    })
    .await;
    assert_eq!(json!([pull["number"], pull["draft"]]), json!([121, true]));
    site.merge(121).await;
    let merged = shown_when(&deck, id(&attempt), |it| it["landing"].is_object()).await;
    assert_eq!(merged["pullRequest"]["state"], "MERGED");
    assert_eq!(
        json!([merged["status"], merged["override"]["checks"]]),
        json!(["COMPLETED", "FAILED"])
    );
    assert_mentions(
        text(&merged["override"]["reason"]),
        &["owner merged", "/pulls/121"],
    );
    assert_eq!(site.all("milestones").await.len(), 2);
}
