//! No work is lost.

use serde_json::{Value, json};

use super::{
    ROUTES, accepted, add_unpushed_submodule, close, land, refused_landing, restore, worktree,
};
use crate::fixture::Deck;

const COMMIT: &str = "git -c user.name=Agent -c user.email=agent@example.test commit -q";
const PREVIEW: &str = "query($id: ID!) { attempt(id: $id) { flight {
    deletionPreview { willBeCancelled unlandedWork uncommittedFiles ignoredFiles } } } }";

async fn preview(deck: &Deck, attempt: &str) -> Value {
    deck.api().query(PREVIEW, json!({ "id": attempt })).await["attempt"]["flight"]["deletionPreview"][0].take()
}

#[tokio::test]
async fn uncommitted_work_comes_back_after_every_way_of_closing() {
    let deck = Deck::start().await;
    for route in ROUTES {
        let attempt =
            deck.reviewed("echo four >> README.md; mkdir src; echo new > src/new.rs; echo x > build.log; truncate -s 70M huge.log").await;
        let folder = worktree(&deck, &attempt).await;
        folder.write("by-hand.txt", "after the turn\n");
        let expected = json!({
            "willBeCancelled": false, "unlandedWork": true,
            "uncommittedFiles": ["README.md", "by-hand.txt", "src/"], "ignoredFiles": ["huge.log"],
        });
        assert_eq!(preview(&deck, &attempt).await, expected);

        assert_eq!(
            close(&deck, route, &attempt).await["worktreePath"],
            Value::Null,
            "{route}"
        );
        assert!(!folder.path.exists(), "{route}");
        let restored = restore(&deck, &attempt).await;
        let files = ["README.md", "src/new.rs", "by-hand.txt"].map(|name| restored.read(name));
        assert_eq!(
            files,
            ["one\ntwo\nthree\nfour\n", "new\n", "after the turn\n"],
            "{route}"
        );
        assert!(restored.has("build.log") && !restored.has("huge.log"));
    }
    assert_eq!(deck.repo.worktrees(), 1);
}

#[tokio::test]
async fn accept_and_land_include_uncommitted_work() {
    let deck = Deck::start().await;
    let attempt = deck
        .reviewed(&format!(
            "echo a > committed; git add -A; {COMMIT} -m A; echo b > loose; rm README.md"
        ))
        .await;
    worktree(&deck, &attempt).await.write("by-hand", "c\n");
    deck.act("acceptAttempt", &attempt).await;
    land(&deck, &attempt).await;
    assert_eq!(
        deck.repo.git(&["ls-files"]),
        ".gitignore\nby-hand\ncommitted\nloose"
    );
    assert_eq!(
        (
            deck.repo.commits(),
            deck.repo.git(&["status", "--porcelain"])
        ),
        (2, String::new())
    );
}

#[tokio::test]
async fn a_nested_repository_is_restored_with_its_commits_and_is_not_landed() {
    let deck = Deck::start().await;
    let script = format!(
        "git init -q inner; cd inner; echo a > a; git add a; {COMMIT} -m Inner; echo b > b"
    );
    let attempt = accepted(&deck, &script).await;
    assert!(
        refused_landing(&deck, &attempt, "UNFETCHABLE_GITLINK")
            .await
            .contains("inner")
    );
    let restored = restore(&deck, &attempt).await;
    assert_eq!(
        [restored.read("inner/a"), restored.read("inner/b")],
        ["a\n", "b\n"]
    );
    assert_eq!(
        restored.git(&["-C", "inner", "log", "--format=%s"]),
        "Inner"
    );
}

#[tokio::test]
async fn work_inside_a_submodule_is_restored_and_is_not_landed() {
    let deck = Deck::start().await;
    add_unpushed_submodule(&deck);
    let committed = accepted(
        &deck,
        &format!("cd lib; echo a > a; git add a; {COMMIT} -m Inside"),
    )
    .await;
    let edited = accepted(&deck, "echo edited > lib/README.md; echo b > outside").await;
    for attempt in [&committed, &edited] {
        assert!(
            refused_landing(&deck, attempt, "UNFETCHABLE_GITLINK")
                .await
                .contains("lib")
        );
    }
    assert_eq!(
        restore(&deck, &committed)
            .await
            .git(&["-C", "lib", "log", "-1", "--format=%s"]),
        "Inside"
    );
    assert_eq!(
        restore(&deck, &edited).await.read("lib/README.md"),
        "edited\n"
    );
}

#[tokio::test]
async fn two_gigabytes_untracked_keep_the_worktree_and_the_user_is_told() {
    let deck = Deck::start().await;
    let attempt = deck
        .reviewed("echo small > small; dd of=huge.bin bs=1048576 seek=2048 count=0")
        .await;
    let folder = worktree(&deck, &attempt).await;
    assert_eq!(
        deck.api()
            .refused("acceptAttempt", json!({ "attemptId": attempt }))
            .await["code"],
        "SNAPSHOT_TOO_LARGE"
    );

    let rejected = deck.act("rejectAttempt", &attempt).await;
    assert_eq!(rejected["warning"]["code"], "SNAPSHOT_TOO_LARGE");
    assert!(
        rejected["warning"]["message"]
            .as_str()
            .unwrap()
            .contains("huge.bin")
    );
    assert_eq!(rejected["worktreePath"], json!(folder.path));
    assert!(folder.has("huge.bin") && folder.has("small"));

    std::fs::remove_file(folder.path.join("huge.bin")).unwrap();
    let cleaned = deck.act("removeWorktree", &attempt).await;
    assert_eq!(
        (&cleaned["worktreePath"], &cleaned["warning"]),
        (&Value::Null, &Value::Null)
    );
    assert_eq!(restore(&deck, &attempt).await.read("small"), "small\n");
}

#[tokio::test]
async fn a_rejected_attempts_commits_stay_reachable() {
    let deck = Deck::start().await;
    let attempt = deck
        .reviewed(&format!(
            "echo a > a; git add a; {COMMIT} -m Mine; git rev-parse HEAD"
        ))
        .await;
    let commit = deck.stdout(&attempt).await;
    deck.act("rejectAttempt", &attempt).await;
    deck.repo
        .git(&["reflog", "expire", "--expire=now", "--all"]);
    deck.repo.git(&["gc", "-q", "--prune=now"]);
    assert!(
        deck.repo
            .git(&["for-each-ref", "--contains", commit.trim()])
            .contains("refs/flightdeck/")
    );
}

#[tokio::test]
async fn a_landed_flight_is_deleted_with_no_warning_of_unlanded_work() {
    let deck = Deck::start().await;
    let attempt = accepted(
        &deck,
        &format!("echo a > a; git add a; {COMMIT} -m Mine; echo b > b"),
    )
    .await;
    assert_eq!(preview(&deck, &attempt).await["unlandedWork"], true);
    land(&deck, &attempt).await;
    assert_eq!(preview(&deck, &attempt).await["unlandedWork"], false);
    assert_eq!(
        close(&deck, "deleteFlight", &attempt).await["warning"],
        Value::Null
    );
    assert_eq!(deck.repo.branches(), ["trunk"]);
}

#[tokio::test]
async fn a_worktree_removed_by_hand_fails_its_attempt_with_the_reason() {
    let deck = Deck::start().await;
    let during = deck
        .launch_script("echo $$ > $SANDBOX/pid; sleep 600")
        .await;
    let after = deck.reviewed("echo kept > kept").await;
    let pid = deck.marked("pid").await;
    for attempt in [&during, &after] {
        std::fs::remove_dir_all(worktree(&deck, attempt).await.path).unwrap();
        let failed = deck
            .attempt_when(attempt, |it| {
                it["status"] == "FAILED" && it["settled"] == true
            })
            .await;
        assert_eq!(
            (&failed["failure"]["code"], &failed["worktreePath"]),
            (&json!("WORKTREE_LOST"), &Value::Null)
        );
    }
    assert!(!crate::fixture::is_running(&pid));

    deck.reviewed("echo later > later").await;
    assert_eq!(
        deck.act("resumeAttempt", &after).await["status"],
        "REVIEWING"
    );
    assert_eq!(worktree(&deck, &after).await.read("kept"), "kept\n");
    assert_eq!(
        deck.act("cancelAttempt", &during).await["warning"],
        Value::Null
    );
    assert_eq!(deck.repo.worktrees(), 3);
}

#[tokio::test]
async fn a_worktree_that_lost_only_its_git_file_is_still_saved() {
    let deck = Deck::start().await;
    let attempt = deck.launch_script("echo work > work; rm .git").await;
    assert_eq!(
        deck.settled(&attempt).await["failure"]["code"],
        "WORKTREE_LOST"
    );
    deck.act("cancelAttempt", &attempt).await;
    assert_eq!(restore(&deck, &attempt).await.read("work"), "work\n");
    assert_eq!(deck.repo.git(&["status", "--porcelain"]), "");
}
