//! The coordination inbox.

use super::*;

const INBOX: &str = "\"$FLIGHTDECK_PROGRAM\" --json inbox";
/// An agent that adds whatever it is told to the file `heard`.
const LISTENER: &str = "cat >> heard";

async fn state_of(deck: &Deck, flight: &str, message: &Value) -> Value {
    let all = ok(deck, &["inbox", "list", flight, "--all"]).await;
    all.as_array()
        .unwrap()
        .iter()
        .find(|it| it["id"] == message["id"])
        .unwrap()["state"]
        .clone()
}

#[tokio::test]
async fn an_agents_message_reaches_another_that_is_at_work_or_once_that_starts() {
    let deck = Deck::start().await;
    let sender = format!(
        "{INBOX} post 'The port is 81' --to task:b --to role:builder --kind finding --artifact spec=docs/a.md > $SANDBOX/posted
        {INBOX} post 'For people' --to user > /dev/null; touch a $SANDBOX/go"
    );
    let waiting = format!("{UNTIL_GO}; {LISTENER}");
    let reading = format!("{LISTENER}; {INBOX} list > $SANDBOX/seen; mv heard c-$$");
    let flight = planned(
        &deck,
        &plan(&[
            ("a", &[], "true"),
            ("b", &[], &waiting),
            ("c", &["b"], &reading),
        ]),
    )
    .await;
    ok(
        &deck,
        &[
            "task",
            "set",
            &flight,
            "a",
            "--role",
            "scout",
            "--agent",
            &format!("cmd:{sender}"),
        ],
    )
    .await;
    ok(&deck, &["cooperate", &flight]).await;
    let attempts = ok(&deck, &["task", "launch", &flight]).await["attempts"].take();

    let posted: Value = serde_json::from_str(&deck.marked("posted").await).unwrap();
    assert_eq!(
        (
            json!(each(&posted, "/recipient/id")),
            json!(each(&posted, "/state"))
        ),
        (json!(["b", "c"]), json!(["DELIVERED", "QUEUED"]))
    );
    let heading = format!(
        "[Flight coordination · finding · agent:{}]\nThe port is 81\nArtifact: spec docs/a.md",
        id(&attempts[0])
    );
    assert_mentions(&folder(&attempts[1]).read("heard"), &[&heading]);

    ok(&deck, &["accept", id(&attempts[1])]).await;
    ok(&deck, &["task", "launch", &flight]).await;
    until("it is delivered", async || {
        state_of(&deck, &flight, &posted[1]).await == "DELIVERED"
    })
    .await;
    ok(&deck, &["watch", &flight]).await;
    assert_eq!(
        each(
            &serde_json::from_str(&deck.marked("seen").await).unwrap(),
            "/id"
        ),
        [&posted[1]["id"]]
    );
}

#[tokio::test]
async fn a_blocker_waits_for_a_person_whose_reply_wakes_the_agent() {
    let deck = Deck::start().await;
    let attempt = run(
        &deck,
        &format!(
            "test -e heard || {INBOX} post 'Which port?' --kind blocker --to user; {LISTENER}"
        ),
        &[],
    )
    .await;
    let items = ok(&deck, &["attention"]).await;
    let item = items
        .as_array()
        .unwrap()
        .iter()
        .find(|item| item["kind"] == "MESSAGE")
        .unwrap();
    assert_mentions(text(&item["summary"]), &["Which port?"]);

    let reply = ok(&deck, &["inbox", "reply", text(&item["subject"]), "81"]).await[0].take();
    assert_eq!(
        (&reply["kind"], &reply["receipts"][0]["turn"]),
        (&json!("ANSWER"), &json!(2))
    );
    let shown = ok(&deck, &["watch", text(&attempt["flightId"])]).await;
    assert_mentions(&folder(&attempt).read("heard"), &["· answer · owner]\n81"]);
    assert_eq!(each(&ok(&deck, &["attention"]).await, "/kind"), ["REVIEW"]);
    assert_eq!(
        each(&ok(&deck, &["inbox", "list", id(&shown)]).await, "/state"),
        ["ACKNOWLEDGED", "DELIVERED"]
    );
    assert_replays(&deck, id(&shown)).await;
}

#[tokio::test]
async fn a_failed_delivery_is_retried_and_a_repeat_is_the_first_message() {
    let deck = Deck::start().await;
    let attempt = run(&deck, LISTENER, &[]).await;
    let flight = text(&attempt["flightId"]);
    let post = async |code, more: &[&str]| {
        exits(
            &deck,
            code,
            &[&["inbox", "post", "--flight", flight], more].concat(),
        )
        .await[0]
            .take()
    };
    ok(&deck, &["reject", id(&attempt)]).await;
    let failed = post(1, &["Too late", "--to", id(&attempt)]).await;
    let resumed = ok(&deck, &["resume", id(&attempt)]).await;
    assert_eq!(
        ok(&deck, &["inbox", "retry", id(&failed)]).await["state"],
        "DELIVERED"
    );
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &["inbox", "retry", id(&failed)],
    )
    .await;
    assert_eq!(
        post(0, &[" Too late ", "--to", id(&attempt)]).await["id"],
        failed["id"]
    );
    assert_eq!(
        ok(&deck, &["watch", id(&resumed)]).await["lastEndedTurn"],
        2
    );

    let keyed = post(0, &["One", "--dedupe-key", "k"]).await;
    assert_eq!(
        post(0, &["Two", "--dedupe-key", "k"]).await["id"],
        keyed["id"]
    );
    for _ in 0..2 {
        assert_eq!(
            each(
                &ok(&deck, &["inbox", "ack", id(&keyed), "--note", "Seen"]).await["acknowledgements"],
                "/by"
            ),
            ["owner"]
        );
    }
    ok(&deck, &["inbox", "archive", id(&keyed)]).await;
    assert_ne!(
        post(0, &["Two", "--dedupe-key", "k"]).await["id"],
        keyed["id"]
    );
}

#[tokio::test]
async fn bad_messages_and_floods_are_refused() {
    let deck = Deck::start().await;
    let flight = planned(&deck, &plan(&[("a", &[], "true")])).await;
    let elsewhere = run(&deck, "true", &[]).await;
    ok(&deck, &["cooperate", &flight]).await;
    let long = "é".repeat(16_385);
    for (more, code) in [
        (&[" "][..], "INVALID_INPUT"),
        (&[&long], "INVALID_INPUT"),
        (&["Hi", "--to", "task:z"], "NOT_FOUND"),
        (&["Hi", "--to", "role:scout"], "INVALID_INPUT"),
        (&["Hi", "--to", id(&elsewhere)], "INVALID_INPUT"),
    ] {
        refused(
            &deck,
            code,
            &[&["inbox", "post", "--flight", &flight], more].concat(),
        )
        .await;
    }
    assert_eq!(
        ok(&deck, &["inbox", "post", "--flight", &flight, &long[2..]]).await[0]["body"],
        long[2..]
    );
    let post = |n| {
        deck.api().try_mutate(
            "postMessage",
            json!({ "flightId": flight, "body": format!("Number {n}") }),
        )
    };
    let replies = futures::future::join_all((0..70).map(post)).await;
    assert_eq!(
        replies
            .iter()
            .filter(|it| it["errors"][0]["extensions"]["code"] == "RATE_LIMITED")
            .count(),
        11
    );
}

#[tokio::test]
async fn an_agents_token_is_good_only_for_its_own_flight_and_wakes_nobody() {
    let deck = Deck::start().await;
    let other = run(&deck, "true", &[]).await;
    let resting = run(&deck, LISTENER, &[]).await;
    let private = ok(
        &deck,
        &[
            "inbox",
            "post",
            "--flight",
            text(&resting["flightId"]),
            "--to",
            "user",
            "Mine",
        ],
    )
    .await;
    let script = format!(
        "cmd:{{ {INBOX} post Hi --flight {0}; {INBOX} list {0}; {INBOX} ack {1}; {INBOX} archive {1}; {INBOX} post Psst --to {2}; }} > said",
        text(&other["flightId"]),
        id(&private[0]),
        id(&resting),
    );
    let flight = ok(
        &deck,
        &["launch", text(&resting["flightId"]), "--agent", &script],
    )
    .await;
    let said = folder(&flight["attempts"][1]).read("said");
    let said: Vec<Value> = serde_json::Deserializer::from_str(&said)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        each(&json!(said[..4]), "/error/code"),
        ["FORBIDDEN", "FORBIDDEN", "NOT_FOUND", "FORBIDDEN"]
    );
    assert_eq!(
        (
            &said[4][0]["state"],
            &flight["attempts"][0]["lastEndedTurn"]
        ),
        (&json!("QUEUED"), &json!(1))
    );
    ok(&deck, &["send", id(&resting), "Carry on"]).await;
    until("it is heard", async || {
        folder(&resting).read("heard").contains("Psst")
    })
    .await;
}

#[tokio::test]
async fn agents_cannot_answer_each_other_for_ever() {
    let deck = Deck::start().await;
    // Each stays at work until the other has been given its next message, or one of them is refused.
    let echo = format!(
        r#"cmd:heard=$(cat); n=$(($(cat $SANDBOX/count 2>/dev/null || echo 0) + 1))
        case $heard in Go) mkdir $SANDBOX/first || {{ until [ -e $SANDBOX/count ]; do sleep 0.05; done; exit; }};; esac
        {INBOX} post "Number $n" > $SANDBOX/last || touch $SANDBOX/go; echo $n > $SANDBOX/count.$n; mv $SANDBOX/count.$n $SANDBOX/count
        until [ -e $SANDBOX/go ] || [ $(cat $SANDBOX/count) != $n ]; do sleep 0.05; done"#
    );
    let flight = ok(&deck, &["run", "Go", "--agent", &echo, "--agent", &echo]).await;
    assert_mentions(
        &deck.marked("last").await,
        &["RATE_LIMITED", "8 times in a row"],
    );
    assert_eq!(
        json!(each(
            &ok(&deck, &["inbox", "list", id(&flight)]).await,
            "/hopCount"
        )),
        json!(Vec::from_iter(0..=8))
    );
}
