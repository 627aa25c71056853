//! Both sides converge, with nothing made twice, whatever becomes of the webhooks and of the server.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rustix::process::Signal;

use super::*;
use crate::fixture::{Database, on_both_databases};
use crate::hosts::cluster;

on_both_databases!(gitea_sees_a_crash_after_each_of_its_answers);

async fn gitea_sees_a_crash_after_each_of_its_answers(database: Database) {
    let site = Site::gitea().await;
    crash_after_each_answer(&site, eager_deck().on(&database)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn github_sees_a_crash_after_each_of_its_answers() {
    let site = Site::github().await;
    crash_after_each_answer(&site, eager_deck()).await;
    site.assert_conforms().await;
}

/// No write's answer ever arrives: the server is killed while it waits for it. Gives the writes.
async fn crash_until(
    deck: &mut Deck,
    tap: &Tap,
    is_done: impl AsyncFn(&Deck) -> bool,
) -> Vec<String> {
    let mut writes = Vec::new();
    until("it has converged", async || {
        if tap.with(|it| it.swallowed.is_empty()) {
            return is_done(deck).await;
        }
        deck.kill();
        writes.append(&mut tap.with(|it| std::mem::take(&mut it.swallowed)));
        deck.serve().await;
        false
    })
    .await;
    writes
}

async fn crash_after_each_answer(site: &Site, deck: Deck) {
    let tap = Tap::to(&site.root).await;
    let mut deck = site.connect_through(deck, &tap.url).await;
    let flight = planned(&deck, "Ship it", 2).await;
    for key in ["t1", "t2"] {
        ok(&deck, &["task", "set", &flight, key, "--label", "bug"]).await;
    }
    let attempt = run(&deck, "touch new", &["--check", "true"]).await;
    tap.with(|it| it.swallows_answers = true);
    let is_in_sync =
        async |deck: &Deck| ok(deck, &["mirror", "show", &flight]).await["state"] == "IN_SYNC";
    let posts = |writes: &[String], list: &str| {
        writes
            .iter()
            .filter(|it| it.starts_with("POST") && it.ends_with(list))
            .count()
    };

    ok(&deck, &["mirror", "start", &flight, "--detach"]).await;
    let writes = crash_until(&mut deck, &tap, is_in_sync).await;
    assert_eq!(
        ["/milestones", "/labels", "/issues"].map(|list| posts(&writes, list)),
        [1, 1, 2],
        "{writes:?}"
    );

    // The edit arrives, and is taken back before that is known. Its echo must not pass for an edit on the forge.
    ok(
        &deck,
        &["task", "set", &flight, "t1", "--title", "Second thoughts"],
    )
    .await;
    until("it has arrived", async || {
        !tap.with(|it| it.swallowed.is_empty())
    })
    .await;
    ok(&deck, &["task", "set", &flight, "t1", "--title", "Task 1"]).await;
    ok(&deck, &["task", "close", &flight, "t2"]).await;
    ok(&deck, &["edit", &flight, "--title", "Renamed"]).await;
    crash_until(&mut deck, &tap, is_in_sync).await;
    let (title, ours) = our_side(&deck, &flight).await;
    assert_eq!(
        (
            json!(each(&json!(ours), "/title")),
            json!(each(&json!(ours), "/closed"))
        ),
        (json!(["Task 1", "Task 2"]), json!([false, true]))
    );
    assert_eq!(
        Vec::from_iter(site.all("issues").await.iter().map(as_task)),
        ours
    );
    assert_eq!(
        (
            each(&json!(site.all("milestones").await), "/title"),
            site.all("labels").await.len()
        ),
        (vec![&json!(title)], 1)
    );
    assert_eq!(
        ok(&deck, &["mirror", "show", &flight]).await["conflicts"],
        json!([])
    );

    ok(&deck, &["pr", "open", id(&attempt), "--detach"]).await;
    let writes = crash_until(&mut deck, &tap, async |deck| {
        ok(deck, &["pr", "show", id(&attempt)]).await["state"] == "OPEN"
    })
    .await;
    assert_eq!(
        (posts(&writes, "/pulls"), site.all("pulls").await.len()),
        (1, 1),
        "{writes:?}"
    );
    let pull = ok(&deck, &["pr", "show", id(&attempt)]).await;
    assert_eq!(
        deck.repo.git(&[
            "rev-list",
            "--count",
            &format!("trunk..{}", text(&pull["headCommit"]))
        ]),
        "1"
    );

    ok(
        &deck,
        &[
            "forge", "rule", "home", "--label", "go", "--allow", "owner", "--agent", "cmd:true",
        ],
    )
    .await;
    let number = site
        .open_issue(Visitor, json!({ "title": "By a label" }))
        .await;
    site.label(Owner, number, &["go"]).await;
    let is_reported = async |deck: &Deck| {
        deck.api()
            .events()
            .await
            .iter()
            .any(|event| event["data"]["report"] == "RESULT")
    };
    crash_until(&mut deck, &tap, is_reported).await;
    assert_eq!(
        (
            site.comments(number).await.len(),
            ok(&deck, &["list"]).await.as_array().unwrap().len()
        ),
        (2, 3)
    );
    ok(&deck, &["log", "verify"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issue_that_a_frozen_server_makes_a_second_time_is_found_by_its_marker_and_closed() {
    let site = Site::gitea().await;
    let database = Database::postgres().await;
    let tap = Tap::to(&site.root).await;
    let (arrive, delay) = tokio::sync::oneshot::channel();
    let one = site
        .connect_through(
            cluster::first_on(&database).with("FLIGHTDECK_FORGE_POLL_SECONDS", "1"),
            &tap.url,
        )
        .await;
    let two = cluster::beside(&one).started().await;
    let flight = planned(&one, "Ship it", 2).await;
    tap.with(|it| it.delay = Some(delay));
    ok(&one, &["mirror", "start", &flight, "--detach"]).await;
    until("the first request is on its way", async || {
        tap.with(|it| it.delay.is_none())
    })
    .await;
    cluster::signal(&one, Signal::STOP);
    when(&two, &["mirror", "show", &flight], |it| {
        it["state"] == "IN_SYNC"
    })
    .await;
    drop(arrive);
    until("it has arrived", async || {
        site.all("issues").await.len() == 3
    })
    .await;
    cluster::signal(&one, Signal::CONT);

    until("the duplicate is closed", async || {
        site.issue(3).await["state"] == "closed"
    })
    .await;
    let issues = json!(site.all("issues").await);
    assert_eq!(
        json!(each(&issues, "/state")),
        json!(["open", "open", "closed"])
    );
    assert_mentions(
        &(site.comments(3).await.concat() + text(&issues[2]["body"])),
        &["#1"],
    );
    assert_eq!(
        each(&json!(our_side(&one, &flight).await.1), "/closed"),
        [false, false]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn giteas_webhooks_may_be_dropped_doubled_and_reordered() {
    let site = Site::gitea().await;
    let deck = site
        .connect(Deck::new().with("FLIGHTDECK_FORGE_POLL_SECONDS", "3"))
        .await;
    let tap = Tap::to(&deck.api().url).await;
    let mut random = StdRng::seed_from_u64(5);
    tap.with(|it| it.held = Some(Vec::new()));
    site.hook(&tap.url, "form").await;
    let flight = planned(&deck, "Ship it", 8).await;
    ok(&deck, &["mirror", "start", &flight]).await;

    let mut expected = our_side(&deck, &flight).await.1;
    let mut answers = Vec::new();
    for round in 0..3 {
        for (index, task) in expected.iter_mut().enumerate() {
            // The forge has the titles of the even ones and the labels of the odd ones, and we have the rest.
            let number = index as u64 + 1;
            let key = format!("t{}", index + 1);
            let word = format!("w{round}{}", random.random_range(0..3));
            if index % 2 == 0 {
                site.edit(number, json!({ "title": word })).await;
                ok(&deck, &["task", "set", &flight, &key, "--label", &word]).await;
            } else {
                ok(&deck, &["task", "set", &flight, &key, "--title", &word]).await;
                when(&deck, &["mirror", "show", &flight], |it| {
                    it["state"] == "IN_SYNC"
                })
                .await;
                site.label(Owner, number, &[&word]).await;
            }
            task["title"] = json!(word);
            task["labels"] = json!([word]);
        }
        until("there are deliveries", async || {
            tap.with(|it| it.held.as_ref().unwrap().len() >= 16)
        })
        .await;
        let held = tap.with(|it| it.held.replace(Vec::new()).unwrap());
        let mut deliveries = Vec::from_iter(
            held.iter()
                .flat_map(|it| vec![it; random.random_range(0..3)]),
        );
        deliveries.shuffle(&mut random);
        for (head, body) in deliveries {
            answers.push(
                tap.pass(head, body.clone())
                    .await
                    .unwrap()
                    .json::<Value>()
                    .await
                    .unwrap()["status"]
                    .take(),
            );
        }
    }
    assert!(
        answers
            .iter()
            .all(|it| it == "accepted" || it == "repeated")
            && answers.contains(&json!("repeated")),
        "{answers:?}"
    );

    // No webhook tells of this one.
    site.edit(1, json!({ "state": "closed" })).await;
    expected[0]["closed"] = json!(true);
    until("it has converged", async || {
        our_side(&deck, &flight).await.1 == expected
    })
    .await;
    assert_eq!(
        ok(&deck, &["mirror", "sync", &flight]).await["conflicts"],
        json!([])
    );
    assert_eq!(
        Vec::from_iter(site.all("issues").await.iter().map(as_task)),
        expected
    );
    let labels = json!(site.all("labels").await);
    let names = each(&labels, "/name");
    assert_eq!(
        std::collections::HashSet::<_>::from_iter(&names).len(),
        names.len()
    );
}
