//! `flightdeck gc`.

use serde_json::{Value, json};

use crate::fixture::{Deck, Repository, until};
use crate::hosts::{Kind, Machine};
use crate::spoken::{assert_mentions, each, id, ok, run, text};

const NOW: [&str; 3] = ["gc", "--before", "now"];

async fn gc(deck: &Deck, flags: &[&str]) -> Value {
    json!(each(&ok(deck, &[&NOW[..], flags].concat()).await, "/kind"))
}

#[tokio::test(flavor = "multi_thread")]
async fn it_only_previews_unless_told_and_takes_unlanded_work_only_if_asked() {
    let deck = Deck::start().await;
    // Each turn replaces the file, so that only its own snapshot holds it.
    let mut attempts = Vec::new();
    for name in ["landed", "rejected", "accepted", "open", "forked"] {
        let attempt = deck
            .reviewed(&format!("head -c 100000 /dev/urandom > {name}"))
            .await;
        let first = deck.attempt(&attempt).await["snapshot"]["commit"].take();
        ok(&deck, &["send", &attempt, "Again"]).await;
        attempts.push((
            attempt.clone(),
            first,
            deck.settled(&attempt).await["snapshot"]["commit"].take(),
        ));
    }
    ok(&deck, &["fork", &attempts[4].0, "--turn", "1"]).await;
    for (action, index) in [
        ("accept", 0),
        ("land", 0),
        ("reject", 1),
        ("accept", 2),
        ("reject", 4),
    ] {
        deck.act(&format!("{action}Attempt"), &attempts[index].0)
            .await;
    }
    let kept = || {
        let refs = deck
            .repo
            .git(&["for-each-ref", "refs/flightdeck/snapshots"]);
        Vec::from_iter(
            attempts
                .iter()
                .map(|(_, first, last)| [first, last].map(|commit| refs.contains(text(commit)))),
        )
    };

    assert_eq!(ok(&deck, &["gc", "--unlanded", "--yes"]).await, json!([]));
    let preview = ok(&deck, &NOW).await;
    assert!(
        (100_000..110_000).contains(&text(&preview[0]["bytes"]).parse::<u64>().unwrap()),
        "{preview}"
    );
    assert_mentions(
        &deck.cli(&NOW).await.exits(0).stdout,
        &["snapshots", "KiB can be reclaimed", "--yes"],
    );
    assert_eq!(kept(), [[true; 2]; 5]);
    assert_eq!(
        (gc(&deck, &["--yes"]).await, gc(&deck, &[]).await),
        (json!(["SNAPSHOTS"]), json!([]))
    );
    assert_eq!(
        kept(),
        [[false, true], [true; 2], [true; 2], [true; 2], [true; 2]]
    );
    gc(&deck, &["--unlanded", "--yes"]).await;
    assert_eq!(
        kept(),
        [
            [false, true],
            [false; 2],
            [true; 2],
            [true; 2],
            [true, false]
        ]
    );

    deck.repo.git(&["gc", "--quiet", "--prune=now"]);
    assert_mentions(
        &deck.cli(&["diff", &attempts[0].0]).await.exits(0).stdout,
        &["landed"],
    );
    assert_mentions(
        &deck.cli(&["diff", &attempts[1].0]).await.exits(1).stderr,
        &["flightdeck gc"],
    );
    ok(&deck, &["show", &attempts[1].0]).await;
    ok(&deck, &["land", &attempts[2].0]).await;
    assert_eq!(
        ok(&deck, &["log", "events", "--type", "project.pruned"])
            .await
            .as_array()
            .unwrap()
            .len(),
        2
    );
    let operator = deck.api().with_token(text(
        &ok(&deck, &["token", "create", "op", "--scope", "operate"]).await["secret"],
    ));
    assert_eq!(
        operator.refused("collectGarbage", json!({})).await["code"],
        "FORBIDDEN"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_replica_an_ended_terminal_and_a_removed_syncs_store_are_reclaimed() {
    let (deck, far) = Machine::with_deck(Kind::Worker).await;
    let attempt = run(&deck, "echo turn >> work", &["--host", "far"]).await;
    let copy = Repository::at(far.folder.join("copy"));
    let sync = ok(
        &deck,
        &[
            "sync",
            "add",
            "far",
            copy.path.to_str().unwrap(),
            "--scope",
            ".",
        ],
    )
    .await;
    let terminal = ok(&deck, &["terminal", "open", "--host", "far"]).await;
    assert_eq!(gc(&deck, &["--unlanded", "--yes"]).await, json!([]));

    ok(&deck, &["cancel", id(&attempt)]).await;
    ok(&deck, &["sync", "remove", id(&sync)]).await;
    ok(&deck, &["terminal", "kill", id(&terminal)]).await;
    until("all is over", async || {
        gc(&deck, &[]).await == json!(["TERMINAL", "REPLICA"])
    })
    .await;
    let taken = ok(&deck, &[&NOW[..], &["--yes"]].concat()).await;
    assert!(!std::path::Path::new(text(&taken[1]["place"])).exists() && taken[1]["bytes"] != "0");
    assert_eq!(ok(&deck, &["terminal", "list"]).await, json!([]));

    ok(&deck, &["fork", id(&attempt), "Again"]).await;
    let fork = ok(&deck, &["show", text(&attempt["flightId"])]).await["attempts"][1].take();
    assert_mentions(
        &deck.cli(&["diff", id(&fork)]).await.exits(0).stdout,
        &["+turn\n+turn"],
    );
    assert_eq!(
        gc(&deck, &["--unlanded", "--yes"]).await,
        json!(["SYNC_STORE", "SYNC_STORE"])
    );
    assert!(copy.has("README.md"));
}
