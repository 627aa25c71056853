//! What is a worker's own: its token, its roots, and its process.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Kind, Machine, Worker, ends, launch, of_host, until_reached};
use crate::fixture::{Deck, until};
use crate::spoken::{assert_mentions, each, ok, refused, text};

#[tokio::test(flavor = "multi_thread")]
async fn a_workers_token_is_good_for_nothing_else_and_revoking_it_ends_the_worker() {
    let deck = Deck::start().await;
    let url = &deck.api().url;
    let secret = ok(&deck, &["host", "enrol", "far"]).await["secret"].take();
    let as_worker = deck.api().with_token(text(&secret));
    assert_eq!(
        as_worker.refusal("{ hosts { name } }", json!({})).await["code"],
        "FORBIDDEN"
    );
    for (name, token, said) in [
        ("other", text(&secret), "worker far"),
        ("far", "fdk_wrong", "token"),
    ] {
        assert_mentions(
            &Worker::start(name, token, &["--url", url]).refusal().await,
            &[said, "hint"],
        );
    }
    let mut worker = Worker::start("far", text(&secret), &["--url", url]);
    until_reached(&deck, "far", true).await;
    assert_mentions(
        &Worker::start("far", text(&secret), &["--url", url])
            .refusal()
            .await,
        &["connected already"],
    );
    ok(&deck, &["host", "remove", "far"]).await;
    assert_mentions(&worker.refusal().await, &["flightdeck host enrol far"]);

    // With an admin's token it enrols itself, but only once.
    let mut worker = Worker::start("near", &deck.api().token, &["--url", url]);
    until("it has joined", async || {
        worker.log().contains("has joined")
    })
    .await;
    let tokens = ok(&deck, &["token", "list"]).await;
    let own = each(&tokens, "/name")
        .into_iter()
        .map(text)
        .find(|name| name.starts_with("worker:near"))
        .unwrap();
    ok(&deck, &["token", "revoke", own]).await;
    worker.refusal().await;
    worker.restart();
    worker.refusal().await;
    until_reached(&deck, "near", false).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn paths_outside_a_workers_roots_are_refused() {
    let (deck, far) = Machine::with_deck(Kind::Worker).await;
    let root = far.folder.to_str().unwrap();
    let outside = deck.repo.path.to_str().unwrap();
    assert_eq!(of_host(&deck, "far", "roots").await["roots"], json!([root]));
    symlink(outside, far.folder.join("link")).unwrap();
    for folder in [
        outside.into(),
        format!("{root}/link"),
        format!("{root}/../home"),
        format!("{root}-not"),
    ] {
        let file = format!("{folder}/README.md");
        let made = format!("{folder}/made");
        for args in [
            &["host", "ls", "far", &folder][..],
            &["host", "cat", "far", &file],
            &["terminal", "open", "--host", "far", "--folder", &folder],
            &["sync", "add", "far", &made, "--scope", "."],
        ] {
            assert_mentions(
                &refused(&deck, "FORBIDDEN", args).await,
                &["outside the worker's roots", "--root"],
            );
        }
    }
    assert!(!deck.repo.has("made"));
    refused(&deck, "INVALID_INPUT", &["host", "ls", "far", "relative"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_outlives_its_worker() {
    let (deck, mut far) = Machine::with_deck(Kind::Worker).await;
    let script = format!(
        "echo before; echo >> {}; {}; echo after",
        far.word("starts"),
        far.awaiting("go")
    );
    let attempt = launch(&deck, "far", &[&script]).await.remove(0);
    far.marked("starts").await;
    far.worker.as_mut().unwrap().kill();
    far.mark("go");
    far.worker.as_mut().unwrap().restart();
    ends(&deck, &attempt, "REVIEWING").await;
    let starts = std::fs::read_to_string(far.folder.join("starts")).unwrap();
    assert_eq!(
        (&*deck.stdout(&attempt).await, &*starts),
        ("before\nafter\n", "\n")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_is_installed_over_ssh() {
    let (deck, far) = Machine::with_deck(Kind::Ssh).await;
    let install = [
        "host",
        "install",
        "far",
        "--name",
        "mule",
        "--capacity",
        "3",
        "--root",
        far.folder.to_str().unwrap(),
    ];
    let installed = ok(&deck, &install).await;
    assert_eq!(
        (&installed["kind"], &installed["maxRunningTurns"]),
        (&json!("WORKER"), &json!(3))
    );
    far.link.cut();
    let attempt = launch(&deck, "mule", &["touch new"]).await.remove(0);
    assert!(
        text(&ends(&deck, &attempt, "REVIEWING").await["worktreePath"])
            .starts_with(far.folder.to_str().unwrap())
    );
    ok(&deck, &["host", "remove", "mule", "--force"]).await;
    let is_there =
        || crate::fixture::command_lines().contains(&format!("--root={}", far.folder.display()));
    until("it has ended", async || !is_there()).await;
}
