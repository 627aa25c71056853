//! Fixed commits, their artifacts, and the one way by which they land.

use reqwest::header::{CONTENT_RANGE, RANGE};

use super::{answer_to, ask, send, team_of, until_quiet};
use crate::fixture::Deck;
use crate::spoken::{assert_mentions, exits, id, ok, refused, text};

#[tokio::test(flavor = "multi_thread")]
async fn a_reviewer_gets_exactly_the_commit_that_was_handed_off_and_loses_no_work_of_its_own() {
    let deck = team_of(Deck::new(), &["dev", "qa"]).await;
    let own = ask(&deck, "qa", "echo mine > scratch").await["answer"]["delivery"].take();
    send(&deck, "qa", "pass go").await;
    let line = "echo one > work; fd team call -r qa --kind handoff '$ git rev-parse HEAD; cat work; ls scratch 2>&1; true'; \
                echo two > work; echo > $SANDBOX/edited";
    let call = send(&deck, "dev", line).await;
    deck.marked("edited").await;
    deck.repo.commit("later", "The base moves too");
    deck.mark("go");

    let answer = answer_to(&deck, &call).await;
    let handoff = ok(&deck, &["team", "calls", "--role", "qa"]).await[0].take();
    assert_mentions(
        &answer,
        &[
            &format!("{}\none\n", text(&handoff["delivery"]["commit"])),
            "No such file",
        ],
    );
    assert_eq!(
        deck.repo
            .git(&["show", &format!("{}:scratch", text(&own["commit"]))]),
        "mine"
    );
    let refusal = refused(
        &deck,
        "INVALID_INPUT",
        &["team", "call", "-r", "qa", "--kind", "handoff", "Look"],
    )
    .await;
    assert_mentions(&refusal, &["needs a delivery"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_artifact_is_fetched_whole_or_by_range_and_only_from_the_roles_folder() {
    let deck = team_of(Deck::new(), &["dev"]).await;
    let line = "mkdir out; printf 0123456789 > 'out/a b.html'; ln -s $SANDBOX/data/server.json link; \
                fd delivery make Built --artifact 'out/a b.html'";
    ask(&deck, "dev", line).await;
    for name in ["link", "../README.md", "/etc/hostname", "absent"] {
        exits(
            &deck,
            1,
            &[
                "delivery",
                "make",
                "Stolen",
                "--role",
                "dev",
                "--artifact",
                name,
            ],
        )
        .await;
    }
    let delivery = ok(&deck, &["delivery", "list"]).await[0].take();
    assert_eq!(
        (&delivery["summary"], &delivery["artifacts"][0]["bytes"]),
        (&"Built".into(), &"10".into())
    );
    ok(&deck, &["role", "remove", "dev"]).await;

    let api = deck.api();
    let path = text(&delivery["artifacts"][0]["path"]);
    let get = || api.http.get(format!("{}{path}", api.url));
    assert_eq!(get().send().await.unwrap().status(), 401);
    for (range, status, part, body) in [
        ("bytes=2-4", 206, Some("bytes 2-4/10"), "234"),
        ("bytes=7-", 206, Some("bytes 7-9/10"), "789"),
        ("bytes=-2", 206, Some("bytes 8-9/10"), "89"),
        ("bytes=8-99", 206, Some("bytes 8-9/10"), "89"),
        ("bytes=10-", 416, Some("bytes */10"), ""),
        ("lines=1", 200, None, "0123456789"),
    ] {
        let reply = get()
            .bearer_auth(&api.token)
            .header(RANGE, range)
            .send()
            .await
            .unwrap();
        let header = |name| {
            reply
                .headers()
                .get(name)
                .map(|value| value.to_str().unwrap().to_owned())
        };
        assert_eq!(
            (reply.status().as_u16(), header(CONTENT_RANGE).as_deref()),
            (status, part),
            "{range}"
        );
        assert!(
            status == 416
                || header(reqwest::header::CONTENT_DISPOSITION)
                    .unwrap()
                    .starts_with("attachment")
        );
        assert_eq!(reply.text().await.unwrap(), body);
    }
    assert_mentions(
        &refused(
            &deck,
            "NOT_FOUND",
            &["delivery", "download", id(&delivery), "a"],
        )
        .await,
        &["out/a b.html"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delivery_lands_only_through_the_checks_of_an_attempt() {
    let deck = team_of(Deck::new(), &["dev"]).await;
    let adopt = async |line| {
        let delivery = ask(&deck, "dev", line).await["answer"]["delivery"].take();
        let args = [
            "delivery",
            "adopt",
            id(&delivery),
            "--check",
            "grep right answer",
            "--title",
            "Answer",
        ];
        ok(&deck, &args).await["attempts"][0].take()
    };
    let wrong = adopt("echo wrong > answer").await;
    refused(&deck, "UNPROVEN", &["accept", id(&wrong)]).await;
    let right = adopt("echo right > answer").await;
    let conversation =
        super::read(&deck, "roles { conversation { shortId } }").await["roles"][0]["conversation"]
            .take();
    assert_mentions(
        &exits(&deck, 1, &["land", id(&conversation)])
            .await
            .to_string(),
        &["adopt"],
    );
    assert!(!deck.repo.has("answer"));

    ok(&deck, &["accept", id(&right)]).await;
    ok(&deck, &["land", id(&right)]).await;
    assert_eq!(deck.repo.read("answer"), "right\n");
    assert_mentions(
        &deck.cli(&["why", "HEAD"]).await.exits(0).stdout,
        &["Delivered by dev", "grep right answer"],
    );
    until_quiet(&deck).await;
    assert_eq!(
        ask(&deck, "dev", "git rev-parse HEAD").await["reply"],
        deck.repo.head()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_names_the_work_of_its_own_call() {
    let deck = team_of(Deck::new(), &["dev", "qa"]).await;
    let files = |call: &serde_json::Value| {
        deck.repo.git(&[
            "diff",
            "--name-only",
            "HEAD",
            text(&call["answer"]["delivery"]["commit"]),
        ])
    };
    let theirs = ask(&deck, "qa", "echo v1 > theirs").await;
    ask(&deck, "qa", "echo v2 > theirs").await;
    assert_eq!(files(&ask(&deck, "qa", "echo v1 > theirs").await), "theirs");
    assert!(ask(&deck, "qa", "cat theirs").await["answer"]["delivery"].is_null());

    let waiting = send(
        &deck,
        "dev",
        "echo mine > mine; fd team call -r qa '$ pass go'",
    )
    .await;
    let handoff = [
        "team",
        "call",
        "-r",
        "dev",
        "--kind",
        "handoff",
        "--delivery",
        id(&theirs["answer"]["delivery"]),
    ];
    answer_to(
        &deck,
        id(&ok(&deck, &[&handoff[..], &["$ echo note > note"]].concat()).await[0]),
    )
    .await;
    deck.mark("go");
    assert_eq!(
        files(&ok(&deck, &["team", "wait", &waiting]).await[0]),
        "mine"
    );
    assert_mentions(
        &refused(&deck, "NOT_FOUND", &["show", &waiting]).await,
        &["team show"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_handed_commit_stays_until_the_base_moves_and_outlives_its_branch() {
    let deck = team_of(Deck::new(), &["qa"]).await;
    deck.repo.git(&["branch", "feature"]);
    super::add(&deck, "dev", &["--base", "feature"]).await;
    let delivery = ask(&deck, "dev", "echo v1 > work").await["answer"]["delivery"].take();
    deck.repo.git(&["branch", "-D", "feature"]);
    ok(
        &deck,
        &[
            "team",
            "call",
            "-r",
            "qa",
            "--kind",
            "handoff",
            "--delivery",
            id(&delivery),
            "Look",
        ],
    )
    .await;
    assert_eq!(ask(&deck, "qa", "cat work").await["reply"], "v1");
    deck.repo.commit("work", "v2");
    assert_eq!(ask(&deck, "qa", "cat work").await["reply"], "v2");
    refused(
        &deck,
        "UNKNOWN_BRANCH",
        &["delivery", "adopt", id(&delivery)],
    )
    .await;
    let adopted = ok(
        &deck,
        &["delivery", "adopt", id(&delivery), "--base", "trunk"],
    )
    .await;
    assert_eq!(adopted["attempts"][0]["snapshot"]["files"], 1);
}
