//! The demo, on a machine with no account, no git identity and no repository.

use std::path::Path;

use super::{Started, assert_mentions, json, text};
use crate::fixture::{Deck, Repository, until};

/// The processes that name `folder` in their arguments, as a server and its runners do.
fn processes_in(folder: &Path) -> usize {
    crate::fixture::command_lines()
        .lines()
        .filter(|line| line.contains(folder.to_str().unwrap()))
        .count()
}

#[tokio::test]
async fn the_demo_lands_the_script_that_passes_the_test_and_leaves_nothing_behind() {
    let deck = Deck::new();
    std::fs::write(
        deck.path("home/.gitconfig"),
        "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n",
    )
    .unwrap();
    let mut demo = deck.command(&["demo", "--no-dashboard"]);
    demo.current_dir(deck.path("home"))
        .env("TMPDIR", deck.path(""));
    let story = Deck::run(demo).await.exits(0).stdout;
    for part in [
        "shell scripts, not AI",
        "not ok 3 - 1900",
        "pass    FAIL    FAIL",
        "2100 is a common year",
        "It is first because",
        "flagged:",
        "cannot accept",
        "+++ b/leap.sh",
        "ok 4 - 2100",
        "flightdeck init",
    ] {
        assert_mentions(&story, part);
    }

    let sample = Repository::at(
        story
            .lines()
            .find_map(|line| line.strip_prefix("The sample is in "))
            .unwrap(),
    );
    assert_mentions(&sample.read("leap.sh"), "% 400");
    assert_eq!((sample.commits(), sample.worktrees()), (2, 1));
    assert_eq!(sample.git(&["status", "--porcelain"]), "");
    assert!(!deck.path("data").exists());
    until("the demo's runners have ended", async || {
        processes_in(sample.path.parent().unwrap()) == 0
    })
    .await;
}

#[tokio::test]
async fn the_demo_keeps_stdout_for_json_and_ignores_the_users_own_server() {
    let deck = Deck::new()
        .with("FLIGHTDECK_URL", "not a URL")
        .with("FLIGHTDECK_DATABASE_URL", "nor this");
    let printed = json(&deck, &["demo", "--dir", "../tour"]).await;
    let attempts = printed["flight"]["attempts"].as_array().unwrap();
    assert_eq!(
        attempts
            .iter()
            .map(|it| text(&it["status"]))
            .collect::<Vec<_>>(),
        ["FAILED", "COMPLETED", "FAILED"]
    );
    assert_eq!(
        super::refusal(&deck, &["demo", "--dir", "../tour"]).await["code"],
        "ALREADY_EXISTS"
    );
}

#[tokio::test]
async fn a_demo_that_is_cut_short_stops_its_scripts() {
    let deck = Deck::new();
    let folder = deck.path("tour");
    let demo = Started::new(&deck, &["demo", "--dir", folder.to_str().unwrap()]);
    demo.writes("stderr", "running").await;
    demo.interrupt();
    demo.end().await.exits(130);
    assert!(!folder.join("data/server.json").exists());
    assert_eq!(Repository::at(folder.join("sample")).commits(), 1);
    until("the demo's runners have ended", async || {
        processes_in(&folder) == 0
    })
    .await;
}
