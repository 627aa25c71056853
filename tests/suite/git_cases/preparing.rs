//! A worktree that is made or set up again, or whose making is cut short, leaves nothing behind.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{accepted, refused_landing, restore, worktree};
use crate::fixture::{Deck, is_running, until};

/// A hook whose first run notes its pid and hangs. A later run fails if the first is still alive.
const HANGS_ONCE: &str = "echo run >> $SANDBOX/runs
    if mkdir $SANDBOX/once 2> /dev/null; then trap '' TERM; echo $$ > $SANDBOX/pid; exec sleep 100; fi
    ! ps -o stat= -p $(cat $SANDBOX/pid) | grep -qv Z";

#[tokio::test]
async fn the_git_of_a_killed_server_is_ended_before_its_landing_is_redone() {
    let mut deck = Deck::start().await;
    let attempt = accepted(&deck, "echo new > new").await;
    deck.repo.write_script(".git/hooks/pre-commit", HANGS_ONCE);
    deck.api()
        .mutate("landAttempt", json!({ "attemptId": attempt }), "position")
        .await;
    deck.marked("pid").await;
    deck.crash_and_restart().await;
    let landing = deck.settled(&attempt).await["landing"].take();
    assert_eq!(
        (&landing["commit"], deck.repo.commits()),
        (&json!(deck.repo.head()), 2),
        "{landing:#}"
    );
}

#[tokio::test]
async fn the_git_of_a_killed_server_is_ended_before_its_checkout_is_redone() {
    let mut deck = Deck::start().await;
    deck.repo
        .write_script(".git/hooks/post-checkout", HANGS_ONCE);
    let attempt = deck.launch_script("true").await;
    deck.marked("pid").await;
    deck.crash_and_restart().await;
    assert_eq!(deck.settled(&attempt).await["status"], "REVIEWING");
    assert_eq!(deck.marked("runs").await, "run\nrun");
}

#[tokio::test]
async fn cancel_interrupts_a_checkout_and_runs_neither_its_hook_again_nor_teardown() {
    let deck = Deck::start().await;
    deck.repo
        .commit("flightdeck.toml", "[worktree]\nteardown = 'false'\n");
    deck.repo.write_script(
        ".git/hooks/post-checkout",
        &HANGS_ONCE.replace("100", "600"),
    );
    let attempt = deck.launch_script("true").await;
    let pid = deck.marked("pid").await;
    assert_eq!(
        deck.act("cancelAttempt", &attempt).await["warning"],
        Value::Null
    );
    until("the hook has ended", async || !is_running(&pid)).await;
    assert_eq!(
        (deck.marked("runs").await, deck.repo.worktrees()),
        ("run".into(), 1)
    );
    assert_eq!(deck.repo.branches(), ["trunk"]);
    assert!(!deck.path("data/worktrees").join(attempt).exists());
}

#[tokio::test]
async fn teardown_runs_before_setup_runs_again() {
    let deck = Deck::new()
        .with("FLIGHTDECK_SNAPSHOT_LIMIT_MB", "1")
        .started()
        .await;
    let recipe = "[worktree]\nsetup = ['mkdir $HOME/db_$PORT', 'test -e $SANDBOX/go']\nteardown = 'rmdir $HOME/db_$PORT'\n";
    deck.repo.commit("flightdeck.toml", recipe);
    let attempt = deck.launch_script("true").await;
    assert_eq!(
        deck.settled(&attempt).await["failure"]["code"],
        "SETUP_FAILED"
    );
    deck.mark("go");
    assert_eq!(
        deck.act("resumeAttempt", &attempt).await["status"],
        "REVIEWING",
        "after a failed setup"
    );

    let folder = worktree(&deck, &attempt).await;
    std::fs::remove_dir_all(&folder.path).unwrap();
    deck.attempt_when(&attempt, |it| {
        it["status"] == "FAILED" && it["settled"] == true
    })
    .await;
    assert_eq!(
        deck.act("resumeAttempt", &attempt).await["status"],
        "REVIEWING",
        "after a lost folder"
    );

    folder.write("big", &"x".repeat(2 << 20));
    assert_eq!(
        deck.act("rejectAttempt", &attempt).await["warning"]["code"],
        "SNAPSHOT_TOO_LARGE"
    );
    assert_eq!(
        deck.act("resumeAttempt", &attempt).await["status"],
        "REVIEWING",
        "after a kept folder"
    );

    std::fs::remove_file(folder.path.join("big")).unwrap();
    assert_eq!(
        deck.act("cancelAttempt", &attempt).await["warning"],
        Value::Null
    );
    assert_eq!(std::fs::read_dir(deck.path("home")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_worktree_whose_agent_made_a_new_repository_of_it_is_resumed_with_nothing_lost() {
    let deck = Deck::start().await;
    let script = "mkdir $SANDBOX/once || exit 0; git init -q $SANDBOX/new; cd $SANDBOX/new; \
        git -c user.name=A -c user.email=a@example.test commit -q --allow-empty -m Anew; cd $FLIGHTDECK_WORKTREE; \
        echo work > work; rm -rf .git; mv $SANDBOX/new/.git .";
    let attempt = deck.launch_script(script).await;
    assert_eq!(
        deck.settled(&attempt).await["failure"]["code"],
        "WORKTREE_LOST"
    );
    assert_eq!(
        deck.act("resumeAttempt", &attempt).await["status"],
        "REVIEWING"
    );
    let folder = worktree(&deck, &attempt).await;
    assert_eq!(
        folder.git(&["status", "--short", "--branch"]),
        format!("## pkt/{attempt}\n?? work")
    );
    assert_eq!(
        deck.act("cancelAttempt", &attempt).await["warning"],
        Value::Null
    );
    assert!(!folder.path.exists());
    let restored = restore(&deck, &attempt).await;
    assert_eq!(
        (restored.read("work"), restored.git(&["log", "--format=%s"])),
        ("work\n".into(), "Anew".into())
    );
}

#[tokio::test]
async fn a_folder_that_is_left_behind_comes_with_a_warning() {
    let deck = Deck::start().await;
    let attempt = deck
        .launch_script("touch work; rm -r \"$(git rev-parse --git-dir)\"/* .git")
        .await;
    deck.settled(&attempt).await;
    let warning = deck.act("cancelAttempt", &attempt).await["warning"].take();
    assert!(
        warning["message"]
            .as_str()
            .unwrap()
            .contains(&format!("worktrees/{attempt}")),
        "{warning}"
    );
    assert!(
        deck.path("data/worktrees")
            .join(attempt)
            .join("work")
            .exists()
    );
}

#[tokio::test]
async fn environments_that_nothing_needs_are_forgotten_once_they_are_old() {
    let mut deck = Deck::new()
        .with("FLIGHTDECK_MAX_RUNNING_TURNS", "1")
        .started()
        .await;
    let mut attempts = Vec::new();
    for _ in 0..4 {
        let launched = deck
            .cli(&[
                "run",
                "Go",
                "--agent",
                "cmd:sleep 600",
                "--detach",
                "--json",
            ])
            .await
            .exits(0)
            .json();
        attempts.push(launched["attempts"][0]["id"].as_str().unwrap().to_owned());
    }
    let mut saved = deck.saved_environments();
    let written = |file: &std::path::PathBuf| file.metadata().unwrap().modified().unwrap();
    saved.sort_by_key(written);
    let [running, queued, young, cancelled] = saved.try_into().unwrap();
    for attempt in &attempts[2..] {
        deck.act("cancelAttempt", attempt).await;
    }
    let refused = [
        running.with_extension("landing"),
        running.with_file_name("wkt_0"),
        running.with_file_name("cnv_0"),
    ];
    for file in refused.iter().chain([&running, &queued, &cancelled]) {
        let file = File::options()
            .create(true)
            .append(true)
            .open(file)
            .unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(3600))
            .unwrap();
    }
    File::open(&young)
        .unwrap()
        .set_modified(SystemTime::now())
        .unwrap();
    deck.crash_and_restart().await;
    until("the strays are gone", async || {
        refused
            .iter()
            .chain([&cancelled])
            .all(|file| !file.exists())
    })
    .await;
    assert!(running.exists() && queued.exists() && young.exists());
}

#[tokio::test]
async fn a_hooks_colours_stay_out_of_the_message() {
    let deck = Deck::start().await;
    let attempt = accepted(&deck, "echo new > new").await;
    deck.repo.write_script(
        ".git/hooks/pre-commit",
        "printf '\\033[1;31mlint\\033[0m failed'; exit 1",
    );
    assert!(
        refused_landing(&deck, &attempt, "COMMIT_FAILED")
            .await
            .contains("failed: lint failed")
    );
}
