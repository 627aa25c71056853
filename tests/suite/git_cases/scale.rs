//! Many launches, much output and large changes.

use std::time::Duration;

use serde_json::{Value, json};

use crate::fixture::{Deck, resident_megabytes};

#[tokio::test]
async fn two_hundred_launches_queue_behind_the_cap() {
    let deck = Deck::start().await;
    let mut attempts = Vec::new();
    for _ in 0..200 {
        attempts.push(
            deck.launch_script("until [ -e $SANDBOX/go ]; do sleep 0.2; done")
                .await,
        );
    }
    deck.attempt_when(&attempts[7], |attempt| attempt["status"] == "RUNNING")
        .await;
    let hosts = deck
        .api()
        .query("{ hosts { runningTurns waitingTurns } }", json!({}))
        .await;
    assert_eq!(
        hosts["hosts"],
        json!([{ "runningTurns": 8, "waitingTurns": 192 }])
    );
    let last = deck.attempt(&attempts[199]).await;
    assert_eq!(
        (&last["status"], &last["worktreePath"]),
        (&json!("QUEUED"), &Value::Null)
    );
    assert!(deck.repo.worktrees() <= 9);

    deck.mark("go");
    for attempt in &attempts {
        assert_eq!(deck.settled(attempt).await["status"], "REVIEWING");
    }
    let mut running = 0;
    let mut most = 0;
    for event in deck.api().events().await {
        running += i32::from(event["type"] == "conversation.turn_started")
            - i32::from(event["type"] == "conversation.turn_ended");
        most = most.max(running);
    }
    assert_eq!((most, running), (8, 0));
}

#[tokio::test]
async fn two_hundred_megabytes_of_output_take_flat_memory_and_hold_up_no_other_write() {
    let deck = Deck::start().await;
    deck.reviewed("echo warms the server up").await;
    let before = resident_megabytes(deck.server_pid());
    let script = "yes 0123456789abcde | head -c 150000000; head -c 50000000 /dev/zero | tr '\\0' x; printf '\\377\\0end'";
    let attempt = deck.launch_script(script).await;

    let mut peak = before;
    let mut other_writes = 0;
    while deck.attempt(&attempt).await["settled"] == false {
        let draft = json!({ "title": "Meanwhile", "objective": "", "projectPath": "/p" });
        deck.api().mutate("createFlight", draft, "position").await;
        peak = peak.max(resident_megabytes(deck.server_pid()));
        other_writes += 1;
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    eprintln!(
        "resident memory rose from {before} MB to {peak} MB, beside {other_writes} other writes"
    );
    assert!(
        peak - before < 60 && other_writes >= 5,
        "{before} MB to {peak} MB, {other_writes} writes"
    );

    let mut output = deck.transcript(&attempt).await;
    output.retain(|entry| entry["kind"] == "STDOUT");
    let bytes = |entry: &Value| entry["bytes"].as_str().unwrap().parse::<usize>().unwrap();
    assert_eq!(
        output.iter().map(bytes).sum::<usize>(),
        200_000_000 + "\u{fffd}\0end".len()
    );
    assert!(
        output.len() < 400
            && output
                .iter()
                .all(|entry| entry["text"].as_str().unwrap().len() <= 64 * 1024)
    );

    let last = output.last().unwrap();
    let part =
        "query($id: ID!, $at: Position!, $offset: BigInt) { attempt(id: $id) { conversation {
        entry(position: $at) { part(offset: $offset) { text nextOffset } } } } }";
    let end = deck
        .api()
        .query(
            part,
            json!({ "id": attempt, "at": last["position"], "offset": bytes(last) - 7 }),
        )
        .await;
    assert_eq!(
        end["attempt"]["conversation"]["entry"]["part"],
        json!({ "text": "\u{fffd}\0end", "nextOffset": null })
    );
}

#[tokio::test]
async fn five_thousand_files_give_a_summary_then_capped_patches_and_an_idle_subscription_is_silent()
{
    let deck = Deck::start().await;
    let script =
        "seq 100000 > a-large; i=1; while [ $i -lt 5000 ]; do echo $i > f$i; i=$((i + 1)); done";
    let attempt = deck.reviewed(script).await;
    let api = deck.api();
    let summary = api
        .query(
            "query($id: ID!) { attempt(id: $id) { diff { fileCount additions } } }",
            json!({ "id": attempt }),
        )
        .await;
    assert_eq!(
        summary["attempt"]["diff"],
        json!({ "fileCount": 5000, "additions": 104_999 })
    );

    let page = "query($id: ID!, $after: String) { attempt(id: $id) { diff { files(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor } nodes { path patch { text nextOffset } } } } } }";
    let files = api
        .all(page, json!({ "id": attempt }), "/attempt/diff/files")
        .await;
    let (large, small) = files.split_first().unwrap();
    let added = |file: &Value| format!("\n+{}\n", &file["path"].as_str().unwrap()[1..]);
    assert!(
        small.len() == 4999
            && small.iter().all(|file| file["patch"]["text"]
                .as_str()
                .unwrap()
                .ends_with(&added(file)))
    );
    assert_eq!(large["patch"]["text"].as_str().unwrap().len(), 64 * 1024);

    let rest = r#"query($id: ID!, $offset: BigInt) { attempt(id: $id) { diff {
        patch(path: "a-large", offset: $offset, limit: 1048576) { text nextOffset } } } }"#;
    let rest = api
        .query(
            rest,
            json!({ "id": attempt, "offset": large["patch"]["nextOffset"] }),
        )
        .await["attempt"]["diff"]["patch"]
        .take();
    let whole = format!(
        "{}{}",
        large["patch"]["text"].as_str().unwrap(),
        rest["text"].as_str().unwrap()
    );
    assert!(
        whole.ends_with(
            &(1..=100_000)
                .map(|line| format!("+{line}\n"))
                .collect::<String>()
        )
    );

    let id = deck.attempt(&attempt).await["flightId"].take();
    let mut flight = api
        .subscribe(
            "subscription($id: ID!) { flight(id: $id) { status } }",
            json!({ "id": id }),
        )
        .await;
    flight.next().await;
    // Longer than the server takes between two looks at its worktrees.
    assert!(
        tokio::time::timeout(Duration::from_secs(3), flight.reply())
            .await
            .is_err()
    );
}
