//! A launch gives a worktree that is ready to work in, and leaves the user's checkout alone.

use std::collections::HashSet;

use futures::future::join_all;
use serde_json::{Value, json};

use super::{ROUTES, add_unpushed_submodule, close, land, worktree};
use crate::fixture::{Deck, Repository};

/// Checks that a launch in `repository` is refused with `code` and makes nothing. Gives the cause and the hint.
async fn refused_launch(deck: &Deck, repository: &Repository, code: &str) -> String {
    let head = deck.api().head().await;
    let input = json!({ "prompt": "Go", "agents": ["cmd:true"], "projectPath": repository.path });
    let refusal = deck.api().refused("launchFlight", input).await;
    assert_eq!(refusal["code"], code, "{refusal}");
    assert_eq!(deck.api().head().await, head);
    assert!(!deck.path("data/worktrees").exists() && !repository.has(".git/refs/heads/pkt"));
    format!(
        "{}\n{}",
        refusal["cause"].as_str().unwrap(),
        refusal["hint"].as_str().unwrap()
    )
}

#[tokio::test]
async fn a_dirty_base_is_warned_of_and_left_byte_for_byte() {
    let deck = Deck::start().await;
    deck.repo.write("staged.txt", "staged\n");
    deck.repo.git(&["add", "staged.txt"]);
    deck.repo.write("README.md", "modified\n");
    deck.repo
        .write("flightdeck.toml", "[worktree]\nsetup = 'exit 1'\n");
    let state = || {
        let status = deck.repo.git(&[
            "--no-optional-locks",
            "status",
            "--porcelain=v2",
            "--branch",
        ]);
        let files = [
            ".git/index",
            ".git/config",
            ".git/HEAD",
            ".git/info/exclude",
            ".gitignore",
            "README.md",
            "flightdeck.toml",
        ];
        (
            status,
            files.map(|name| std::fs::read(deck.repo.path.join(name)).ok()),
        )
    };
    let before = state();

    let input = json!({ "prompt": "Go", "agents": ["cmd:cat README.md; ls; echo x > README.md"], "projectPath": deck.repo.path });
    let launched = deck
        .api()
        .mutate("launchFlight", input, "warnings attempts { id }")
        .await;
    let warnings = launched["warnings"].to_string();
    assert!(
        ["README.md", "staged.txt", "flightdeck.toml is read from"]
            .iter()
            .all(|part| warnings.contains(part)),
        "{warnings}"
    );
    let attempt = launched["attempts"][0]["id"].as_str().unwrap();
    deck.settled(attempt).await;
    assert_eq!(deck.stdout(attempt).await, "one\ntwo\nthree\nREADME.md\n");
    assert_eq!(state(), before);
    deck.act("acceptAttempt", attempt).await;
    assert_eq!(state(), before);
}

#[tokio::test]
async fn eight_launches_at_once_meet_no_lock_and_leave_no_stray_branch() {
    let deck = Deck::start().await;
    let attempts = join_all((0..8).map(|_| deck.reviewed("echo x > x"))).await;
    let mut expected: Vec<_> = attempts
        .iter()
        .map(|id| format!("pkt/{id}"))
        .chain(["trunk".into()])
        .collect();
    expected.sort();
    assert_eq!(deck.repo.branches(), expected);
    for closed in join_all(
        attempts
            .iter()
            .map(|attempt| deck.act("rejectAttempt", attempt)),
    )
    .await
    {
        assert_eq!(closed["warning"], Value::Null);
    }
    assert_eq!(
        (deck.repo.branches(), deck.repo.worktrees()),
        (vec!["trunk".to_owned()], 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_user_who_commits_in_a_loop_never_meets_our_index_lock() {
    let deck = Deck::start().await;
    let repository = deck.repo.clone();
    let user = std::thread::spawn(move || {
        (0..150).for_each(|index| repository.commit("mine.txt", &index.to_string()))
    });
    let preview = "query($id: ID!) { attempt(id: $id) { removalPreview { unlandedWork } diff { files { nodes { path } } } } }";
    let mut rounds = 0;
    while !user.is_finished() || rounds == 0 {
        let attempt = deck.reviewed("echo x > x").await;
        deck.api().query(preview, json!({ "id": attempt })).await;
        deck.act("cancelAttempt", &attempt).await;
        rounds += 1;
    }
    user.join().unwrap();
    assert_eq!(deck.repo.commits(), 151);
}

#[tokio::test]
async fn a_submodule_pinned_to_a_commit_that_was_never_pushed_is_filled() {
    let deck = Deck::start().await;
    add_unpushed_submodule(&deck);
    let attempt = deck.reviewed("cat lib/unpushed.txt | tee copy.txt").await;
    assert_eq!(deck.stdout(&attempt).await, "never pushed\n");
    deck.act("acceptAttempt", &attempt).await;
    land(&deck, &attempt).await;
    assert_eq!(
        deck.repo.git(&["show", "--name-only", "--format="]),
        "copy.txt"
    );
}

#[tokio::test]
async fn lfs_without_git_lfs_is_refused_with_the_fix() {
    let deck = Deck::start().await;
    deck.repo
        .write("model.bin", "version https://git-lfs.github.com/spec/v1\n");
    deck.repo.commit(
        ".gitattributes",
        "*.bin filter=lfs diff=lfs merge=lfs -text\n",
    );
    deck.repo
        .git(&["config", "filter.lfs.process", "git-lfs filter-process"]);
    deck.repo.git(&["config", "filter.lfs.required", "true"]);
    assert!(
        refused_launch(&deck, &deck.repo, "LFS_MISSING")
            .await
            .contains("install `git-lfs`")
    );
}

#[tokio::test]
async fn what_cannot_be_a_base_is_refused_before_anything_is_made() {
    let deck = Deck::start().await;
    let plain = Repository::at(deck.path("plain"));
    plain.write("file", "");
    deck.repo.git(&["switch", "-q", "--detach"]);
    for (repository, code, fix) in [
        (
            &Repository::empty(deck.path("empty")),
            "NO_COMMITS",
            "git commit",
        ),
        (&deck.repo, "DETACHED_HEAD", "--base"),
        (&plain, "NOT_A_REPOSITORY", "git init"),
        (
            &Repository::at(deck.path("missing")),
            "NOT_A_REPOSITORY",
            "does not exist",
        ),
    ] {
        assert!(
            refused_launch(&deck, repository, code).await.contains(fix),
            "{code}"
        );
    }
}

#[tokio::test]
async fn a_bad_flightdeck_toml_is_refused_with_its_line_and_key() {
    let deck = Deck::start().await;
    deck.repo.commit(
        "flightdeck.toml",
        "[worktree]\ncopy = ['.env']\nsetpu = 'make'\n",
    );
    let refusal = refused_launch(&deck, &deck.repo, "INVALID_CONFIG").await;
    assert!(
        refusal.contains("line 3, key `worktree.setpu`")
            && refusal.contains("did you mean `setup`?"),
        "{refusal}"
    );
}

#[tokio::test]
async fn odd_paths_titles_and_prompts_work() {
    let mut deck = Deck::start().await;
    deck.repo = Repository::new(deck.path("my \"repo\" it's 仓库 $(x)"));
    let prompt = format!("--force {}", "👩‍🚀".repeat(200));
    let input = json!({ "prompt": prompt, "agents": ["cmd:cat > 'a \"文件\".txt'"], "projectPath": deck.repo.path });
    let launched = deck
        .api()
        .mutate(
            "launchFlight",
            input,
            "flight { title } attempts { id branch }",
        )
        .await;
    let title = launched["flight"]["title"].as_str().unwrap();
    assert!(
        title.chars().count() == 60 && prompt.starts_with(title.trim_end_matches('…')),
        "{title}"
    );
    let attempt = launched["attempts"][0]["id"].as_str().unwrap();
    assert_eq!(launched["attempts"][0]["branch"], format!("pkt/{attempt}"));

    deck.settled(attempt).await;
    deck.act("acceptAttempt", attempt).await;
    land(&deck, attempt).await;
    assert_eq!(deck.repo.read("a \"文件\".txt"), prompt);
    assert_eq!(deck.repo.git(&["log", "-1", "--format=%s"]), title);
}

#[tokio::test]
async fn a_recipe_copies_files_runs_setup_and_each_attempt_has_its_own_ports() {
    let deck = Deck::start().await;
    let recipe = "[worktree]\ncopy = ['.env', 'local.*']\nsetup = ['cat .env > deps.log', 'echo $PORT >> deps.log']\n";
    deck.repo.commit("flightdeck.toml", recipe);
    deck.repo.write(".env", "SECRET=1\n");
    deck.repo.write("local.json", "not ignored\n");
    deck.repo
        .write_script(".git/hooks/pre-commit", "grep -q SECRET deps.log");
    let agent = "cmd:cat deps.log local.json; echo $FLIGHTDECK_PORT_LAST; echo work > work; git add -f .env local.json work";

    let attempts = deck.launch("Go", &[agent, agent]).await;
    let mut ports = HashSet::new();
    for attempt in &attempts {
        let range = deck.settled(attempt).await["ports"].take();
        assert_eq!(
            deck.stdout(attempt).await,
            format!(
                "SECRET=1\n{}\nnot ignored\n{}\n",
                range["first"], range["last"]
            )
        );
        assert!(
            (range["first"].as_i64().unwrap()..=range["last"].as_i64().unwrap())
                .all(|port| ports.insert(port))
        );
    }
    deck.act("acceptAttempt", &attempts[0]).await;
    land(&deck, &attempts[0]).await;
    assert_eq!(deck.repo.git(&["show", "--name-only", "--format="]), "work");
}

#[tokio::test]
async fn a_failed_setup_fails_only_its_attempt_and_can_be_resumed() {
    let deck = Deck::start().await;
    deck.repo.commit(
        "flightdeck.toml",
        "[worktree]\nsetup = 'if mkdir $SANDBOX/once; then echo no network >&2; exit 3; fi'\n",
    );
    let attempts = deck.launch("Go", &["cmd:cat", "cmd:cat"]).await;
    let mut settled = join_all(attempts.iter().map(|attempt| deck.settled(attempt))).await;
    settled.sort_by_key(|attempt| attempt["status"].to_string());
    let [failed, reviewing] = &settled[..] else {
        panic!("two attempts")
    };
    assert_eq!(
        (&failed["failure"]["code"], &reviewing["status"]),
        (&json!("SETUP_FAILED"), &json!("REVIEWING"))
    );
    assert!(
        failed["failure"]["message"]
            .as_str()
            .unwrap()
            .ends_with("exited with code 3\n  no network"),
        "{failed}"
    );

    let failed = failed["id"].as_str().unwrap();
    assert_eq!(
        deck.act("resumeAttempt", failed).await["status"],
        "REVIEWING"
    );
    assert_eq!(deck.stdout(failed).await, "Go");
}

#[tokio::test]
async fn teardown_runs_once_however_the_attempt_ends() {
    let deck = Deck::start().await;
    deck.repo
        .write_script("down.sh", "echo down >> $SANDBOX/$FLIGHTDECK_ATTEMPT_ID");
    deck.repo.commit(
        "flightdeck.toml",
        "[worktree]\nteardown = ['exit 7', './down.sh']\n",
    );
    let mut ended = Vec::new();
    for route in ROUTES {
        ended.push((route, deck.reviewed("true").await));
    }
    let failed = deck.launch_script("exit 1").await;
    let lost = deck.reviewed("true").await;
    deck.settled(&failed).await;
    std::fs::remove_dir_all(worktree(&deck, &lost).await.path).unwrap();
    let running = deck
        .launch_script("echo > $SANDBOX/running; sleep 600")
        .await;
    deck.marked("running").await;
    ended.extend([
        ("rejectAttempt", failed),
        ("cancelAttempt", lost),
        ("cancelAttempt", running),
    ]);

    for (route, attempt) in ended {
        let closed = close(&deck, route, &attempt).await;
        assert_eq!(
            (&closed["warning"]["code"], &closed["worktreePath"]),
            (&json!("TEARDOWN_FAILED"), &Value::Null)
        );
        assert_eq!(deck.marked(&attempt).await, "down", "{route}");
    }
    assert_eq!(deck.repo.worktrees(), 1);
}
