//! Whatever an agent wrote outlives every way of closing its attempt.

use super::*;
use crate::component;

on_every_host!(
    ignored_files_that_came_after_setup_are_named_and_kept,
    what_git_would_not_commit_outlives_a_rejection,
    large_files_outlive_a_prune,
);

async fn ignored_files_that_came_after_setup_are_named_and_kept(kind: Kind) {
    let site = Site::on(kind).await;
    site.sh(r#"printf 'lib/\ndeps/\n.env\n*.db\n' >.gitignore; echo MODE=a >.env
        printf '[worktree]\ncopy = ".env"\nsetup = "mkdir -p deps; echo x >deps/one; echo x >deps/two"' >flightdeck.toml; save"#)
        .await;
    let script =
        "mkdir -p src/lib; echo code >src/lib/util.js; echo MODE=b >.env; echo patched >deps/two
        head -c 68000000 /dev/zero >huge.db; echo x >b";
    for verb in ["reject", "cancel", "accept"] {
        let attempt = site.run(script, &[]).await;
        let told = json!([
            attempt["snapshot"]["files"],
            attempt["snapshot"]["ignored"],
            attempt["snapshot"]["tooLarge"]
        ]);
        assert_eq!(
            told,
            json!([1, [".env", "deps/two", "src/lib/util.js"], ["huge.db"]])
        );
        for command in ["show", "diff"] {
            let ran = site.cli(&[command, id(&attempt)]).await.exits(0);
            assert_mentions(
                &(ran.stdout + &ran.stderr),
                &["src/lib/util.js", "too large to keep: huge.db"],
            );
        }
        let closed = site.cli(&[verb, id(&attempt)]).await.exits(0);
        assert_mentions(&(closed.stdout + &closed.stderr), &["huge.db"]);
        let back = restored(&site, id(&attempt)).await;
        assert_eq!(
            ["src/lib/util.js", ".env", "deps/two"].map(|name| back.read(name)),
            ["code\n", "MODE=b\n", "patched\n"]
        );
        assert!(!back.has("deps/one") && !back.has("huge.db"));
        if verb == "reject" {
            ok(&site, &["resume", id(&attempt)]).await;
            let again = ok(&site, &["show", id(&attempt)]).await;
            assert_eq!(
                ["src/lib/util.js", "deps/two"].map(|name| folder(&again).read(name)),
                ["code\n", "patched\n"]
            );
        } else if verb == "accept" {
            ok(&site, &["land", id(&attempt)]).await;
            assert_eq!(
                (site.landed_files(), site.repo.read(".env")),
                ("b".into(), "MODE=a\n".into())
            );
        }
    }
}

async fn what_git_would_not_commit_outlives_a_rejection(kind: Kind) {
    let site = Site::on(kind).await;
    site.repo.commit(
        "flightdeck.toml",
        "[worktree]\nteardown = 'echo saved late >late.txt; rm b'",
    );
    let script = "git checkout -q --detach; echo apart >apart; git add apart; git commit -qm Apart; git rev-parse HEAD
        git checkout -q -; echo staged >staged; git add staged; rm staged
        mkdir -p fixture/.git; echo sample >fixture/.git/config; echo x >b";
    let attempt = site.run(script, &[]).await;
    let left = site.stdout(id(&attempt)).await;
    ok(&site, &["reject", id(&attempt)]).await;
    site.repo.git(&["gc", "-q", "--prune=now"]);
    assert_eq!(
        site.repo.git(&["show", &format!("{}:apart", left.trim())]),
        "apart"
    );
    let back = restored(&site, id(&attempt)).await;
    let files = ["staged", "fixture/.git/config", "late.txt", "b"];
    assert_eq!(
        files.map(|name| back.read(name)),
        ["staged\n", "sample\n", "saved late\n", "x\n"]
    );
}

async fn large_files_outlive_a_prune(kind: Kind) {
    let site = Site::on(kind).await;
    let extensions = component::git_extensions();
    site.install(&extensions.join("git-lfs"));
    site.sh("git lfs install; git lfs track '*.bin'; echo old >old.bin; save
        git init -q --bare ../hub; git remote add origin file://$SANDBOX/hub; git push -qu origin trunk")
        .await;
    let attempt = site.run("echo precious >new.bin", &[]).await;
    ok(&site, &["accept", id(&attempt)]).await;
    site.sh("git lfs prune").await;
    assert_eq!(
        restored(&site, id(&attempt)).await.read("new.bin"),
        "precious\n"
    );
    site.sh("git lfs prune").await;
    ok(&site, &["land", id(&attempt)]).await;
    assert_eq!(site.repo.read("new.bin"), "precious\n");
}

#[tokio::test]
async fn a_conversation_keeps_its_worktree_until_it_has_landed() {
    let deck = Deck::start().await;
    deck.repo
        .commit("flightdeck.toml", "[checks]\ncommands = 'test ! -e bad'");
    let chat = ok(
        &deck,
        &[
            "chat",
            "Go",
            "--worktree",
            "--agent",
            "cmd:touch good bad; pwd >$SANDBOX/where",
        ],
    )
    .await;
    let worktree = Repository::at(deck.marked("where").await);
    deck.cli(&["land", id(&chat)]).await.exits(1);
    std::fs::remove_file(worktree.path.join("bad")).unwrap();
    ok(&deck, &["land", id(&chat)]).await;
    assert!(deck.repo.has("good") && !deck.repo.has("bad"));
    until("its worktree is gone", async || !worktree.path.exists()).await;
}

#[tokio::test]
async fn a_lone_attempt_is_saved_in_the_middle_of_its_turn() {
    let deck = Deck::start().await;
    let attempt = deck
        .launch_script(&format!("echo half >b; {UNTIL_GO}"))
        .await;
    let running = deck
        .attempt_when(&attempt, |it| it["snapshot"]["files"] == 1)
        .await;
    assert_eq!(running["status"], "RUNNING");
    std::fs::remove_dir_all(folder(&running).path).unwrap();
    deck.act("cancelAttempt", &attempt).await;
    assert_eq!(restored(&deck, &attempt).await.read("b"), "half\n");
}

#[tokio::test]
async fn work_that_could_not_be_saved_while_its_repository_was_away_is_saved_after_the_move() {
    let mut deck = Deck::start().await;
    let attempt = deck
        .launch_script(&format!("echo half >b; pwd >$SANDBOX/where; {UNTIL_GO}"))
        .await;
    let worktree = Repository::at(deck.marked("where").await);
    let old = deck.repo.path.clone();
    let new = deck.path("moved");
    std::fs::rename(&old, &new).unwrap();
    deck.repo = Repository::at(&new);
    deck.act("cancelAttempt", &attempt).await;
    ok(&deck, &["project", "move", old.to_str().unwrap(), "."]).await;
    until("its worktree is gone", async || !worktree.path.exists()).await;
    assert_eq!(restored(&deck, &attempt).await.read("b"), "half\n");
}

#[tokio::test]
async fn a_commit_that_was_left_behind_is_restored_as_a_patch() {
    let deck = Deck::start().await;
    let script = "git checkout -q --detach; echo idea >idea; git add idea; git commit -qm Idea; git checkout -q -";
    let attempt = run(&deck, script, &[]).await;
    ok(&deck, &["cancel", id(&attempt)]).await;
    assert_mentions(
        &restored(&deck, id(&attempt))
            .await
            .read("flightdeck-side-work/commit-1.patch"),
        &["Idea", "+idea"],
    );
}

#[tokio::test]
async fn a_checkout_is_saved_before_each_turn_that_may_edit_it() {
    let deck = Deck::start().await;
    deck.repo.write("README.md", "my draft\n");
    deck.repo.write("notes", "mine\n");
    deck.repo.write(".git/info/exclude", "*.log\nbuilt\n");
    deck.shell(
        "echo kept >my.log; mkdir built; cd built; touch $(seq 300)",
        &[],
    )
    .await;
    let index = std::fs::read(deck.repo.path.join(".git/index")).unwrap();
    let chat = ok(
        &deck,
        &[
            "chat",
            "First",
            "--agent",
            "cmd:cat >README.md; git clean -fdxq",
        ],
    )
    .await;
    let back = restored(&deck, id(&chat)).await;
    assert!(back.read("my.log") == "kept\n" && !back.has("built"));
    assert_eq!(
        [back.read("README.md"), back.read("notes")],
        ["my draft\n", "mine\n"]
    );
    ok(&deck, &["send", id(&chat), "Second"]).await;
    assert_mentions(
        &restored(&deck, id(&chat)).await.read("README.md"),
        &["First"],
    );
    assert_eq!(
        (
            std::fs::read(deck.repo.path.join(".git/index")).unwrap(),
            deck.repo.commits()
        ),
        (index, 1)
    );
}

#[tokio::test]
async fn a_backup_restores_unlanded_work_with_no_repository_and_lands_it_in_a_new_clone() {
    let mut deck = Deck::start().await;
    deck.shell(
        "git clone -q --no-local . ../clone; git commit -q --allow-empty -m Unpushed",
        &[],
    )
    .await;
    let attempt = run(&deck, "echo precious >b; echo notes >kept.log", &[]).await;
    let stashed = run(&deck, "echo aside >c; git stash -qu", &[]).await;
    let chat = ok(&deck, &["chat", "Hello", "--agent", "cmd:true"]).await;
    ok(&deck, &["accept", id(&attempt)]).await;
    assert_eq!(
        ok(&deck, &["log", "backup", "../backup"]).await["warnings"],
        json!([])
    );
    deck.kill();
    deck.shell("cp .git/config ../config; rm -rf ../data", &[])
        .await;
    ok(&deck, &["log", "restore", "../backup"]).await;
    let home = deck.repo.path.clone();
    std::fs::remove_dir_all(&home).unwrap();
    deck.repo = Repository::at(deck.path("home"));
    deck.serve().await;
    ok(&deck, &["log", "activate"]).await;
    let back = restored(&deck, id(&attempt)).await;
    assert_eq!(
        [back.read("b"), back.read("kept.log")],
        ["precious\n", "notes\n"]
    );
    assert_mentions(
        &restored(&deck, id(&stashed))
            .await
            .read("flightdeck-side-work/stash-1.patch"),
        &["+aside"],
    );
    assert!(restored(&deck, id(&chat)).await.has("README.md"));

    deck.shell("mv ../clone ../repo; cp ../config ../repo/.git/config", &[])
        .await;
    deck.repo = Repository::at(home);
    ok(&deck, &["land", id(&attempt)]).await;
    assert_eq!(deck.repo.read("b"), "precious\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conversation_lands_from_its_snapshot_when_its_host_is_away_or_removed() {
    let site = Site::on(Kind::Worker).await;
    let chat = async |name| {
        let agent = format!("cmd:echo x >{name}");
        ok(
            &site,
            &[
                "chat",
                "Go",
                "--worktree",
                "--host",
                &site.machine.name,
                "--agent",
                &agent,
            ],
        )
        .await
    };
    let one = chat("one").await;
    let other = chat("other").await;
    site.machine.link.cut();
    ok(&site, &["land", id(&one)]).await;
    ok(&site, &["host", "remove", &site.machine.name, "--force"]).await;
    ok(&site, &["land", id(&other)]).await;
    assert!(site.repo.has("one") && site.repo.has("other"));
}

#[tokio::test]
async fn a_terminal_that_is_started_again_leaves_its_transcript() {
    let deck = Deck::start().await;
    ok(&deck, &["workspace", "create", "Desk"]).await;
    ok(
        &deck,
        &[
            "workspace",
            "add",
            "Desk",
            "--",
            "sh",
            "-c",
            "echo said once; exec sleep 300",
        ],
    )
    .await;
    let first = ok(&deck, &["workspace", "open", "Desk"]).await["panes"][1]["terminal"].take();
    let shows_it = async || {
        text(&ok(&deck, &["terminal", "transcript", id(&first)]).await["text"])
            .contains("said once")
    };
    until("it has spoken", shows_it).await;
    ok(&deck, &["workspace", "close", "Desk"]).await;
    assert_ne!(
        ok(&deck, &["workspace", "open", "Desk"]).await["panes"][1]["terminal"]["id"],
        first["id"]
    );
    assert!(shows_it().await);
}
