//! A landing is one commit, or nothing.

use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::json;

use super::{accepted, land, refused_landing, restore, worktree};
use crate::fixture::Deck;

#[tokio::test]
async fn a_modified_file_in_the_base_refuses_the_landing() {
    let deck = Deck::start().await;
    let attempt = accepted(&deck, "echo new > new.txt").await;
    deck.repo.write("README.md", "mine\n");
    assert!(
        refused_landing(&deck, &attempt, "BASE_DIRTY")
            .await
            .contains("README.md")
    );
    assert_eq!(
        (deck.repo.read("README.md"), deck.repo.has("new.txt")),
        ("mine\n".into(), false)
    );
    assert_eq!(
        restore(&deck, &attempt).await.read("README.md"),
        "one\ntwo\nthree\n"
    );

    deck.repo.git(&["stash", "-q"]);
    land(&deck, &attempt).await;
}

#[tokio::test]
async fn an_untracked_file_in_the_way_refuses_the_landing_and_survives() {
    let deck = Deck::start().await;
    let attempt = accepted(&deck, "echo theirs > new.txt").await;
    deck.repo.write("new.txt", "mine\n");
    assert!(
        refused_landing(&deck, &attempt, "BASE_DIRTY")
            .await
            .contains("new.txt")
    );
    assert_eq!(deck.repo.read("new.txt"), "mine\n");
}

#[tokio::test]
async fn a_base_that_gained_an_unrelated_commit_takes_the_landing() {
    let deck = Deck::start().await;
    let attempt = accepted(&deck, "echo new > new.txt").await;
    deck.repo.commit("other.txt", "other\n");
    let tip = deck.repo.head();
    land(&deck, &attempt).await;
    assert_eq!(deck.repo.git(&["log", "-1", "--format=%P"]), tip);
    assert_eq!(
        [deck.repo.read("new.txt"), deck.repo.read("other.txt")],
        ["new\n", "other\n"]
    );
}

#[tokio::test]
async fn a_conflict_is_refused_with_its_files_and_is_no_dead_end() {
    let deck = Deck::start().await;
    let attempt = deck
        .launch("echo agent | tee README.md > both.txt", &["cmd:sh"])
        .await
        .remove(0);
    deck.settled(&attempt).await;
    deck.act("acceptAttempt", &attempt).await;
    deck.repo.write("both.txt", "user\n");
    deck.repo.commit("README.md", "user\n");
    let refusal = refused_landing(&deck, &attempt, "MERGE_CONFLICT").await;
    assert!(
        refusal.contains("README.md, both.txt") && refusal.contains("flightdeck update A-"),
        "{refusal}"
    );

    let merge = "git add -A; git commit -qm Mine; git merge trunk; echo merged | tee README.md > both.txt; git commit -qam Merge";
    assert_eq!(
        deck.act_with("resumeAttempt", &attempt, json!({ "text": merge }))
            .await["status"],
        "REVIEWING"
    );
    deck.act("acceptAttempt", &attempt).await;
    land(&deck, &attempt).await;
    assert_eq!(
        (deck.repo.read("README.md"), deck.repo.commits()),
        ("merged\n".into(), 3)
    );
}

#[tokio::test]
async fn landing_twice_makes_one_commit_and_nothing_to_land_is_a_failure() {
    let deck = Deck::start().await;
    let attempt = accepted(&deck, "echo new > new.txt").await;
    let same_change = accepted(&deck, "echo new > new.txt").await;
    join_all((0..4).map(|_| {
        deck.api()
            .try_mutate("landAttempt", json!({ "attemptId": attempt }))
    }))
    .await;
    assert_eq!(
        deck.settled(&attempt).await["landing"]["commit"],
        deck.repo.head()
    );
    assert_eq!(
        deck.api()
            .refused("landAttempt", json!({ "attemptId": attempt }))
            .await["code"],
        "NOTHING_TO_LAND"
    );

    for idle in [same_change, accepted(&deck, "true").await] {
        assert!(
            refused_landing(&deck, &idle, "NOTHING_TO_LAND")
                .await
                .contains("nothing to land")
        );
    }
    assert_eq!(deck.repo.commits(), 2);
}

#[tokio::test]
async fn landings_asked_for_at_once_go_one_at_a_time() {
    let deck = Deck::start().await;
    let attempts = join_all(
        (0..4).map(async |index| accepted(&deck, &format!("echo {index} > file{index}")).await),
    )
    .await;
    join_all(attempts.iter().map(|attempt| land(&deck, attempt))).await;
    assert_eq!(
        (
            deck.repo.commits(),
            deck.repo.git(&["ls-files", "file*"]).lines().count()
        ),
        (5, 4)
    );
    assert_eq!(deck.repo.git(&["status", "--porcelain"]), "");
}

#[tokio::test]
async fn git_killed_while_it_writes_the_base_lands_once_with_no_half_written_file() {
    let deck = Deck::start().await;
    deck.repo.commit(".gitattributes", "m-* filter=deadly\n");
    let attempt = accepted(
        &deck,
        "for name in a-first m-middle z-last; do echo $name > $name; done",
    )
    .await;
    // git runs the filter in the checkout that it is writing, after the first file and before the last.
    let filter = r#"if [ "$(pwd -P)" = "$SANDBOX/repo" ] && mkdir "$SANDBOX/struck"; then kill -9 $PPID; fi; cat"#;
    deck.repo.git(&["config", "filter.deadly.smudge", filter]);

    let landing = deck.act("landAttempt", &attempt).await["landing"].take();
    assert!(deck.path("struck").exists());
    assert_eq!(deck.repo.git(&["status", "--porcelain"]), "");
    if landing["state"] == "FAILED" {
        assert_eq!(deck.repo.commits(), 2);
        land(&deck, &attempt).await;
    }
    assert_eq!(
        (deck.repo.commits(), deck.repo.read("m-middle")),
        (3, "m-middle\n".into())
    );
    assert!(!deck.repo.has(".git/index.lock"));
}

#[tokio::test]
async fn a_failing_hook_or_signer_fails_the_landing_in_bounded_time() {
    let deck = Deck::new()
        .with("FLIGHTDECK_COMMIT_TIMEOUT_SECONDS", "4")
        .started()
        .await;
    let attempt = accepted(&deck, "echo new > new.txt").await;
    deck.repo
        .write_script(".git/hooks/pre-commit", "echo lint says no >&2; exit 1");
    assert!(
        refused_landing(&deck, &attempt, "COMMIT_FAILED")
            .await
            .contains("lint says no")
    );
    std::fs::remove_file(deck.repo.path.join(".git/hooks/pre-commit")).unwrap();

    deck.repo.git(&["config", "commit.gpgSign", "true"]);
    deck.repo.git(&[
        "config",
        "gpg.program",
        deck.repo.path.join(".git/signer").to_str().unwrap(),
    ]);
    for (signer, reason) in [("exit 2", "sign"), ("sleep 600", "4 seconds")] {
        deck.repo.write_script(".git/signer", signer);
        let began = Instant::now();
        let refusal = refused_landing(&deck, &attempt, "COMMIT_FAILED").await;
        assert!(
            refusal.contains(reason) && began.elapsed() < Duration::from_secs(60),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn a_landing_is_signed_with_the_users_key() {
    let deck = Deck::start().await;
    let key = deck.path("key");
    let signers = deck.path("signers");
    let made = std::process::Command::new("ssh-keygen")
        .args(["-q", "-t", "ed25519", "-N", "", "-f"])
        .arg(&key)
        .status()
        .expect("ssh-keygen");
    assert!(made.success());
    std::fs::write(
        &signers,
        format!(
            "test@example.test {}",
            std::fs::read_to_string(key.with_extension("pub")).unwrap()
        ),
    )
    .unwrap();
    let key = key.to_str().unwrap();
    let signers = signers.to_str().unwrap();
    for setting in [
        ["gpg.format", "ssh"],
        ["user.signingKey", key],
        ["commit.gpgSign", "true"],
        ["gpg.ssh.allowedSignersFile", signers],
    ] {
        deck.repo.git(&["config", setting[0], setting[1]]);
    }
    land(&deck, &accepted(&deck, "echo new > new.txt").await).await;
    assert_eq!(deck.repo.git(&["log", "-1", "--format=%G?"]), "G");
}

#[tokio::test]
async fn with_no_origin_and_no_identity_attempts_work_and_land_says_what_to_set() {
    let deck = Deck::start().await;
    deck.repo.git(&["config", "--remove-section", "user"]);
    assert_eq!(deck.repo.git(&["remote"]), "");
    let attempt = accepted(&deck, "echo new > new.txt").await;
    assert_eq!(restore(&deck, &attempt).await.read("new.txt"), "new\n");
    assert!(
        refused_landing(&deck, &attempt, "IDENTITY_MISSING")
            .await
            .contains("git config --global user.name")
    );
}

#[tokio::test]
async fn what_lands_is_the_accepted_tree_on_the_base_of_the_launch() {
    let deck = Deck::start().await;
    let attempt = deck.reviewed("echo reviewed > file").await;
    let reviewed = deck.attempt(&attempt).await;
    let expecting = json!({ "attemptId": attempt, "expectedTree": reviewed["snapshot"]["tree"] });
    let folder = worktree(&deck, &attempt).await;
    folder.write("file", "changed since\n");
    assert_eq!(
        deck.api().refused("acceptAttempt", expecting.clone()).await["code"],
        "TREE_CHANGED"
    );
    folder.write("file", "reviewed\n");
    deck.act_with("acceptAttempt", &attempt, expecting).await;

    deck.repo.git(&["switch", "-qc", "elsewhere"]);
    deck.repo.commit("file", "smuggled\n");
    deck.repo
        .git(&["branch", "-f", reviewed["branch"].as_str().unwrap(), "HEAD"]);
    deck.act_with(
        "landAttempt",
        &attempt,
        json!({ "message": "# Subject\n\nBody" }),
    )
    .await;
    assert_eq!(
        deck.repo.git(&["rev-parse", "trunk^{tree}"]),
        reviewed["snapshot"]["tree"]
    );
    let message = deck.repo.git(&["log", "-1", "--format=%B", "trunk"]);
    assert_eq!(
        message,
        format!("# Subject\n\nBody\n\nFlightdeck-Attempt: {attempt}")
    );
    assert_eq!(deck.repo.read("file"), "smuggled\n");
}
