//! Copied files and what setup writes stay out of the result, and take none of the agent's work with them.

use serde_json::{Value, json};

use super::{land, restore, worktree};
use crate::fixture::Deck;

async fn previewed(deck: &Deck, attempt: &str, fields: &str) -> Value {
    let query =
        format!("query($id: ID!) {{ attempt(id: $id) {{ removalPreview {{ {fields} }} }} }}");
    deck.api().query(&query, json!({ "id": attempt })).await["attempt"]["removalPreview"].take()
}

async fn landed_files(deck: &Deck, attempt: &str) -> String {
    deck.act("acceptAttempt", attempt).await;
    land(deck, attempt).await;
    deck.repo.git(&["show", "--name-only", "--format="])
}

#[tokio::test]
async fn work_beside_copied_files_lands_and_edits_to_them_are_restored() {
    let deck = Deck::start().await;
    deck.repo.commit(
        "flightdeck.toml",
        "[worktree]\ncopy = ['fixtures', 'notes.md', 'data/*', 'src/local']\n",
    );
    deck.repo.commit("src/lib.rs", "\n");
    for name in ["fixtures/old", "notes.md", "data/deep/a", "src/local"] {
        deck.repo.write(name, "user\n");
    }
    let script = "echo a > fixtures/committed; git add fixtures; git commit -qm A; \
                  echo b > fixtures/loose; echo agent >> notes.md";
    let attempt = deck.reviewed(script).await;
    let expected =
        json!({ "uncommittedFiles": ["fixtures/loose", "notes.md"], "uncommittedCount": 2 });
    assert_eq!(
        previewed(&deck, &attempt, "uncommittedFiles uncommittedCount").await,
        expected
    );

    deck.act("rejectAttempt", &attempt).await;
    assert_eq!(
        deck.act("resumeAttempt", &attempt).await["status"],
        "REVIEWING"
    );
    assert_eq!(
        worktree(&deck, &attempt).await.read("notes.md"),
        "user\nagent\n"
    );
    assert_eq!(
        landed_files(&deck, &attempt).await,
        "fixtures/committed\nfixtures/loose"
    );
    let restored = restore(&deck, &attempt).await;
    assert_eq!(
        [restored.read("notes.md"), restored.read("fixtures/loose")],
        ["user\nagent\n", "b\n"]
    );
    assert_eq!(
        (deck.repo.read("notes.md"), restored.has("fixtures/old")),
        ("user\n".into(), false)
    );
}

#[tokio::test]
async fn what_setup_and_hooks_write_never_lands_as_the_agents_work() {
    let deck = Deck::start().await;
    deck.repo.commit(
        "flightdeck.toml",
        "[worktree]\nsetup = 'echo SECRET > .env.local; echo set >> README.md'\n",
    );
    deck.repo
        .write_script(".git/hooks/post-checkout", "echo hook > hooked");
    let idle = deck.reviewed("true").await;
    assert_eq!(deck.attempt(&idle).await["snapshot"]["files"], 0);
    let expected = json!({ "unlandedWork": false, "uncommittedCount": 0 });
    assert_eq!(
        previewed(&deck, &idle, "unlandedWork uncommittedCount").await,
        expected
    );

    let attempt = deck
        .reviewed("echo a > committed; git add -A; git commit -qm All; echo b > loose")
        .await;
    deck.act("rejectAttempt", &attempt).await;
    deck.act("resumeAttempt", &attempt).await;
    assert_eq!(
        worktree(&deck, &attempt).await.read(".env.local"),
        "SECRET\n"
    );
    assert_eq!(landed_files(&deck, &attempt).await, "committed\nloose");
}

#[tokio::test]
async fn what_a_cancelled_setup_wrote_is_not_saved() {
    let deck = Deck::start().await;
    deck.repo.commit(
        "flightdeck.toml",
        "[worktree]\nsetup = 'echo SECRET > local; echo > $SANDBOX/up; sleep 600'\n",
    );
    let attempt = deck.launch_script("true").await;
    deck.marked("up").await;
    assert_eq!(
        deck.act("cancelAttempt", &attempt).await["snapshot"]["files"],
        0
    );
}

#[tokio::test]
async fn the_preview_says_that_a_worktree_over_the_limit_is_kept() {
    let deck = Deck::start().await;
    let attempt = deck
        .reviewed("dd of=huge.bin bs=1048576 seek=2048 count=0")
        .await;
    let expected = json!({ "worktreePath": null, "keptBecause": { "code": "SNAPSHOT_TOO_LARGE" } });
    assert_eq!(
        previewed(&deck, &attempt, "worktreePath keptBecause { code }").await,
        expected
    );
    let flight = deck.attempt(&attempt).await["flightId"].take();
    let told = deck
        .cli(&["delete", flight.as_str().unwrap(), "--dry-run"])
        .await
        .exits(0)
        .stdout;
    assert!(
        told.contains("will be left as it is") && told.contains("huge.bin (2.0 GiB)"),
        "{told}"
    );
    assert!(
        !told.contains("will be removed") && !told.contains("kept in a snapshot"),
        "{told}"
    );
}

#[tokio::test]
async fn accept_takes_its_snapshot_again_when_a_diff_overtakes_it() {
    let deck = Deck::start().await;
    let attempt = deck.reviewed("true").await;
    let folder = worktree(&deck, &attempt).await;
    // The filter holds up the first snapshot that reads the file, which is that of `accept`.
    let gate = "if mkdir $SANDBOX/first; then echo > $SANDBOX/held; until [ -e $SANDBOX/go ]; do sleep 0.05; done; fi; cat";
    folder.git(&["config", "filter.gate.clean", gate]);
    folder.write(
        &folder.git(&["rev-parse", "--git-path", "info/attributes"]),
        "first filter=gate\n",
    );
    folder.write("first", "1\n");
    let overtake = async {
        deck.marked("held").await;
        folder.write("second", "2\n");
        deck.api()
            .mutate(
                "snapshotAttempt",
                json!({ "attemptId": attempt }),
                "position",
            )
            .await;
        deck.mark("go");
    };
    let (accepted, ()) = tokio::join!(deck.act("acceptAttempt", &attempt), overtake);
    assert_eq!(accepted["status"], "COMPLETED");
    land(&deck, &attempt).await;
    assert_eq!(
        deck.repo.git(&["show", "--name-only", "--format="]),
        "first\nsecond"
    );
}
