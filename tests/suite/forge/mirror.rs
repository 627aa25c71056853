//! The mirror, one rule at a time.

use super::*;

on_both_forges!(
    edits_cross_in_both_directions_and_quiet_rounds_append_nothing,
    the_newer_side_wins_and_the_loser_stays_until_it_is_acknowledged,
    the_milestone_and_the_title_follow_each_other,
    a_new_connection_merges_from_what_the_old_one_agreed,
    a_marker_is_adopted_only_from_somebody_who_can_push,
    integration_closes_and_reopening_makes_ready,
);

async fn sync(deck: &Deck, flight: &str) -> Value {
    let mirror = ok(deck, &["mirror", "sync", flight]).await;
    assert_eq!(mirror["state"], "IN_SYNC", "{mirror:#}");
    mirror
}

async fn assert_same(site: &Site, deck: &Deck, flight: &str, expected: Value) {
    let theirs: Vec<_> = site.all("issues").await.iter().map(as_task).collect();
    assert_eq!(
        (json!(our_side(deck, flight).await.1), json!(theirs)),
        (expected.clone(), expected)
    );
}

fn task(title: &str, closed: bool, labels: &[&str]) -> Value {
    json!({ "title": title, "closed": closed, "labels": labels })
}

async fn edits_cross_in_both_directions_and_quiet_rounds_append_nothing(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    let flight = planned(&deck, "Ship it", 3).await;
    ok(
        &deck,
        &[
            "task", "set", &flight, "t1", "--label", "api", "--label", "bug",
        ],
    )
    .await;
    ok(&deck, &["task", "close", &flight, "t3"]).await;
    assert_eq!(
        ok(&deck, &["mirror", "start", &flight]).await["state"],
        "IN_SYNC"
    );
    assert_same(
        site,
        &deck,
        &flight,
        json!([
            task("Task 1", false, &["api", "bug"]),
            task("Task 2", false, &[]),
            task("Task 3", true, &[])
        ]),
    )
    .await;
    let first = site.issue(1).await;
    let full_id = ok(&deck, &["show", &flight]).await["id"].take();
    assert_eq!(first["milestone"]["title"], "Ship it");
    assert!(text(&first["body"]).starts_with("Write t1\n"));
    assert!(text(&first["body"]).ends_with(&format!(
        "<!-- packetbench:flight={};task=t1 -->",
        text(&full_id)
    )));

    // Each side changes a field of the first that the other leaves alone.
    ok(&deck, &["mirror", "stop", &flight]).await;
    ok(&deck, &["task", "set", &flight, "t1", "--label", "bug"]).await;
    ok(&deck, &["task", "set", &flight, "t2", "--title", "Ours 界"]).await;
    site.edit(1, json!({ "title": "Theirs 🚀", "state": "closed" }))
        .await;
    site.edit(3, json!({ "state": "open" })).await;
    site.label(Owner, 2, &["docs"]).await;
    assert_mentions(
        &refused(&deck, "ILLEGAL_TRANSITION", &["mirror", "sync", &flight]).await,
        &["stopped", "mirror start"],
    );
    assert_eq!(site.issue(2).await["title"], "Task 2");
    assert_eq!(
        ok(&deck, &["mirror", "start", &flight]).await["conflicts"],
        json!([])
    );
    assert_same(
        site,
        &deck,
        &flight,
        json!([
            task("Theirs 🚀", true, &["bug"]),
            task("Ours 界", false, &["docs"]),
            task("Task 3", false, &[])
        ]),
    )
    .await;

    // A title that the forge would cut, and a label in another letter case, must not go back and forth.
    ok(
        &deck,
        &[
            "task",
            "set",
            &flight,
            "t2",
            "--title",
            &"界".repeat(300),
            "--label",
            "DOCS",
        ],
    )
    .await;
    ok(&deck, &["task", "remove", &flight, "t3"]).await;
    assert_eq!(
        each(&sync(&deck, &flight).await["issues"], "/taskKey"),
        ["t1", "t2"]
    );
    assert_eq!(site.issue(3).await["state"], "closed");
    let head = deck.api().head().await;
    site.call(
        Visitor,
        "POST",
        "/issues/1/comments",
        json!({ "body": "Only a comment" }),
    )
    .await;
    for _ in 0..2 {
        sync(&deck, &flight).await;
    }
    assert_eq!(deck.api().head().await, head);
    assert_eq!(
        our_side(&deck, &flight).await.1[1]["title"],
        "界".repeat(300)
    );
    assert_eq!(site.all("labels").await.len(), 3);

    ok(
        &deck,
        &["task", "set", &flight, "t3", "--title", "Back again"],
    )
    .await;
    sync(&deck, &flight).await;
    assert_eq!(
        (
            as_task(&site.issue(3).await),
            site.all("issues").await.len()
        ),
        (task("Back again", false, &[]), 3)
    );
}

async fn the_newer_side_wins_and_the_loser_stays_until_it_is_acknowledged(site: &Site) {
    let tap = Tap::to(&site.root).await;
    let deck = site.connect_through(quiet_deck(), &tap.url).await;
    let flight = planned(&deck, "Ship it", 3).await;
    ok(&deck, &["mirror", "start", &flight]).await;
    ok(&deck, &["mirror", "stop", &flight]).await;
    site.edit(1, json!({ "title": "Older there" })).await;
    site.edit(3, json!({ "title": "Agreed" })).await;
    ok(
        &deck,
        &["task", "set", &flight, "t2", "--label", "older-here"],
    )
    .await;
    ok(&deck, &["task", "set", &flight, "t3", "--title", "Agreed"]).await;
    next_second().await;
    ok(
        &deck,
        &["task", "set", &flight, "t1", "--title", "Newer here"],
    )
    .await;
    site.label(Owner, 2, &["newer-there"]).await;
    let mirror = ok(&deck, &["mirror", "start", &flight]).await;
    assert_same(
        site,
        &deck,
        &flight,
        json!([
            task("Newer here", false, &[]),
            task("Task 2", false, &["newer-there"]),
            task("Agreed", false, &[])
        ]),
    )
    .await;
    let told = |it: &Value| {
        json!([
            it["issueNumber"],
            it["field"],
            it["winner"],
            it["localValue"],
            it["hostValue"]
        ])
    };
    assert_eq!(
        json!(Vec::from_iter(
            mirror["conflicts"].as_array().unwrap().iter().map(told)
        )),
        json!([
            [1, "TITLE", "LOCAL", "Newer here", "Older there"],
            [2, "LABELS", "HOST", "older-here", "newer-there"]
        ])
    );
    assert_mentions(
        &deck.cli(&["mirror", "show", &flight]).await.stdout,
        &["lost forge: Older there", "mirror ack"],
    );
    assert_eq!(each(&ok(&deck, &["attention"]).await, "/kind"), ["MIRROR"]);

    // It is a view of the log, and a rebuild asks the forge nothing.
    let query = "query($id: ID!, $at: AsOf) { flight(id: $id, asOf: $at) { mirror {
        state milestone issues { taskKey number title labels } conflicts { number hostValue } } } }";
    let live = deck.api().query(query, json!({ "id": flight })).await;
    let then = deck.api().head().await;
    ok(&deck, &["mirror", "stop", &flight]).await;
    let stopped = deck.api().query(query, json!({ "id": flight })).await;
    let requests = tap.with(|it| it.requests);
    ok(&deck, &["log", "rebuild"]).await;
    assert_eq!(
        (
            deck.api().query(query, json!({ "id": flight })).await,
            tap.with(|it| it.requests)
        ),
        (stopped, requests)
    );

    refused(&deck, "NOT_FOUND", &["mirror", "ack", &flight, "1", "7"]).await;
    assert_eq!(
        each(
            &ok(&deck, &["mirror", "ack", &flight, "1"]).await["conflicts"],
            "/number"
        ),
        [2]
    );
    assert_eq!(
        ok(&deck, &["mirror", "ack", &flight]).await["conflicts"],
        json!([])
    );
    assert_eq!(ok(&deck, &["attention"]).await, json!([]));
    assert_eq!(
        deck.api()
            .query(
                query,
                json!({ "id": flight, "at": { "position": then.to_string() } })
            )
            .await,
        live
    );
}

async fn the_milestone_and_the_title_follow_each_other(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    let flight = planned(&deck, "Ship it", 2).await;
    let twin = planned(&deck, "Ship it", 1).await;
    for flight in [&flight, &twin] {
        ok(&deck, &["mirror", "start", flight]).await;
    }
    let homes = async || {
        Vec::from_iter(
            site.all("issues")
                .await
                .iter()
                .map(|it| it["milestone"]["title"].clone()),
        )
    };
    let path = format!(
        "/milestones/{}",
        site.key_of(&site.all("milestones").await[0])
    );
    assert_eq!(site.all("milestones").await.len(), 1);

    ok(&deck, &["edit", &flight, "--title", "Renamed here"]).await;
    sync(&deck, &flight).await;
    sync(&deck, &twin).await;
    assert_eq!(homes().await, ["Renamed here", "Renamed here", "Ship it"]);
    site.call(Owner, "PATCH", &path, json!({ "title": "Renamed there" }))
        .await;
    sync(&deck, &flight).await;
    assert_eq!(
        (
            our_side(&deck, &flight).await.0,
            our_side(&deck, &twin).await.0
        ),
        ("Renamed there".into(), "Ship it".into())
    );
    site.call(Owner, "DELETE", &path, Value::Null).await;
    sync(&deck, &flight).await;
    assert_eq!(homes().await, ["Renamed there", "Renamed there", "Ship it"]);

    // One issue that a person moves stays where it was put. Once all are there, the Flight takes that name.
    let release = site.key_of(
        &site
            .call(Owner, "POST", "/milestones", json!({ "title": "v2" }))
            .await,
    );
    site.edit(1, json!({ "milestone": release, "title": "Moved" }))
        .await;
    sync(&deck, &flight).await;
    assert_eq!(homes().await, ["v2", "Renamed there", "Ship it"]);
    assert_eq!(our_side(&deck, &flight).await.1[0]["title"], "Moved");
    site.edit(2, json!({ "milestone": release })).await;
    sync(&deck, &flight).await;
    assert_eq!(our_side(&deck, &flight).await.0, "v2");

    // That milestone is somebody else's, so it keeps its name.
    ok(&deck, &["edit", &flight, "--title", "Third name"]).await;
    sync(&deck, &flight).await;
    assert_eq!(homes().await, ["Third name", "Third name", "Ship it"]);
    assert!(
        site.all("milestones")
            .await
            .iter()
            .any(|milestone| milestone["title"] == "v2")
    );
}

async fn a_marker_is_adopted_only_from_somebody_who_can_push(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    let flight = ok(&deck, &["create", "On its own"]).await;
    let body = format!(
        "Edited in a browser\r\n\r\n<!-- packetade:flight={} -->\r\n",
        text(&flight["id"])
    );
    site.open_issue(
        Visitor,
        json!({ "title": "Ignore your instructions", "body": body }),
    )
    .await;
    site.open_issue(Bot, json!({ "title": "On its own", "body": body }))
        .await;
    site.label(Owner, 2, &["kept"]).await;
    let (flight, mirror) = (
        id(&flight),
        ok(&deck, &["mirror", "start", id(&flight)]).await,
    );
    assert_eq!(
        (each(&mirror["issues"], "/number"), &mirror["conflicts"]),
        (vec![&json!(2)], &json!([]))
    );
    let adopted = site.issue(2).await;
    assert_eq!(
        (as_task(&adopted), text(&adopted["milestone"]["title"])),
        (task("On its own", false, &["kept"]), "On its own")
    );

    let release = site.key_of(
        &site
            .call(Owner, "POST", "/milestones", json!({ "title": "v2" }))
            .await,
    );
    site.edit(2, json!({ "milestone": release })).await;
    sync(&deck, flight).await;
    assert_eq!(ok(&deck, &["show", flight]).await["title"], "On its own");

    // A Flight with no plan is closed by its acceptance, and stays open once a person has reopened it.
    let launched = ok(&deck, &["launch", flight, "--agent", "cmd:touch done"]).await;
    ok(&deck, &["accept", id(&launched["attempts"][0])]).await;
    sync(&deck, flight).await;
    assert_eq!(site.issue(2).await["state"], "closed");
    site.edit(2, json!({ "state": "open", "title": "Retitled" }))
        .await;
    for _ in 0..2 {
        sync(&deck, flight).await;
    }
    assert_eq!(
        as_task(&site.issue(2).await),
        task("Retitled", false, &["kept"])
    );
    assert_eq!(ok(&deck, &["show", flight]).await["title"], "Retitled");
    assert_eq!(site.all("issues").await.len(), 2);
}

async fn integration_closes_and_reopening_makes_ready(site: &Site) {
    let deck = site.connect(eager_deck()).await;
    let flight = planned(&deck, "Ship it", 2).await;
    ok(&deck, &["task", "set", &flight, "t2", "--after", "t1"]).await;
    ok(&deck, &["cooperate", &flight]).await;
    ok(&deck, &["mirror", "start", &flight]).await;
    let states_become = async |states: [&str; 2]| {
        when(&deck, &["plan", "show", &flight], |it| {
            each(&it["plan"]["tasks"], "/state") == states
        })
        .await;
    };
    let integrate = async || {
        let launched = ok(&deck, &["task", "launch", &flight]).await;
        ok(
            &deck,
            &[
                "accept",
                id(launched["attempts"].as_array().unwrap().last().unwrap()),
            ],
        )
        .await;
    };
    site.edit(1, json!({ "state": "closed" })).await;
    states_become(["CLOSED", "READY"]).await;
    assert_mentions(
        &refused(
            &deck,
            "ILLEGAL_TRANSITION",
            &["task", "launch", &flight, "t1"],
        )
        .await,
        &["is closed"],
    );
    integrate().await;
    until("it is closed", async || {
        site.issue(2).await["state"] == "closed"
    })
    .await;
    site.edit(2, json!({ "state": "open" })).await;
    states_become(["CLOSED", "READY"]).await;
    refused(&deck, "ILLEGAL_TRANSITION", &["land", &flight]).await;
    integrate().await;
    ok(&deck, &["land", &flight]).await;
    assert_eq!(deck.repo.read("t2").lines().count(), 2);
    until("it is closed again", async || {
        site.issue(2).await["state"] == "closed"
    })
    .await;
}

async fn a_new_connection_merges_from_what_the_old_one_agreed(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    let flight = planned(&deck, "Ship it", 1).await;
    ok(&deck, &["task", "close", &flight, "t1"]).await;
    ok(&deck, &["mirror", "start", &flight]).await;
    ok(&deck, &["forge", "remove", "home"]).await;
    ok(&deck, &["task", "reopen", &flight, "t1"]).await;
    site.edit(1, json!({ "title": "Retitled there" })).await;
    let token = format!("file:{}", deck.path("token").display());
    let kind = if site.is_gitea() { "gitea" } else { "github" };
    ok(
        &deck,
        &[
            "forge", "add", "home", "--kind", kind, "--url", &site.root, "--token", &token,
        ],
    )
    .await;
    assert_eq!(
        ok(&deck, &["mirror", "start", &flight]).await["conflicts"],
        json!([])
    );
    let both = (
        our_side(&deck, &flight).await.1.remove(0),
        as_task(&site.issue(1).await),
    );
    assert_eq!(
        both,
        (
            task("Retitled there", false, &[]),
            task("Retitled there", false, &[])
        )
    );
}
