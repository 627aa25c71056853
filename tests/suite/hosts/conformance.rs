//! The conformance suite's upper half: what a user does on a host, through the real server.

use flightdeck_scripted_model::{ScriptedModel, Step};
use serde_json::json;

use super::{AWKWARD, Kind, Machine, ends, launch, on_every_host, open_to_all};
use crate::component;
use crate::fixture::{Repository, is_running, until};
use crate::spoken::{assert_mentions, each, id, ok, refused, run, text};

on_every_host!(
    an_attempt_is_set_up_checked_resumed_and_landed,
    each_launch_sees_the_repository_as_it_is_then,
    a_run_outlives_the_server_and_cancel_ends_its_processes,
    claude_works_there_and_reaches_flightdecks_tools,
    the_built_in_agents_tools_act_there,
);

async fn an_attempt_is_set_up_checked_resumed_and_landed(kind: Kind) {
    let (deck, far) = Machine::with_deck(kind).await;
    deck.repo.commit(
        "flightdeck.toml",
        "[worktree]\nsetup = 'echo ready > setup.log'\n",
    );
    let agent = r"cmd:cat setup.log >> made; cat > said; printf '\0\377' > 'a b'; chmod +x 'a b'; rm -f README.md";
    let check = format!("pwd > {}; grep -c ready made | grep 2", far.word("checked"));
    let flight = deck
        .cli(&[
            "--json", "run", AWKWARD, "--agent", agent, "--host", &far.name, "--check", &check,
        ])
        .await
        .json();
    let attempt = id(&flight["attempts"][0]);
    let shown = ends(&deck, attempt, "REVIEWING").await;
    let worktree = Repository::at(text(&shown["worktreePath"]));
    assert_mentions(&worktree.read("said"), &[AWKWARD]);
    assert_eq!(
        worktree.path.starts_with(deck.path("data/worktrees")),
        kind == Kind::Local
    );
    assert_eq!(
        far.marked("checked").await.contains(AWKWARD),
        kind != Kind::Local
    );
    assert_mentions(
        &deck.cli(&["diff", attempt]).await.exits(0).stdout,
        &["+ready", "-three"],
    );
    deck.cli(&["accept", attempt]).await.exits(1);

    ok(&deck, &["send", attempt, "Once more"]).await;
    ends(&deck, attempt, "REVIEWING").await;
    ok(&deck, &["accept", attempt]).await;
    ok(&deck, &["land", attempt]).await;
    assert_eq!(
        (
            &*deck.repo.read("made"),
            deck.repo.has("README.md"),
            deck.repo.has("run")
        ),
        ("ready\nready\n", false, false)
    );
    assert_mentions(
        &deck.repo.git(&["ls-tree", "-l", "HEAD", "a b"]),
        &["100755", " 2\t"],
    );
    until("the worktree is gone", async || !worktree.path.exists()).await;
    assert_eq!(deck.repo.git(&["status", "--porcelain"]), "");
    deck.cli(&["log", "rebuild", "--check"]).await.exits(0);

    std::fs::write(far.folder.join(AWKWARD), "inside\n").unwrap();
    let listed = ok(
        &deck,
        &["host", "ls", &far.name, far.folder.to_str().unwrap()],
    )
    .await;
    assert!(
        each(&listed, "/name").contains(&&json!(AWKWARD)),
        "{listed}"
    );
    let file = far.folder.join(AWKWARD);
    assert_eq!(
        deck.cli(&["host", "cat", &far.name, file.to_str().unwrap()])
            .await
            .exits(0)
            .stdout,
        "inside\n"
    );
    refused(
        &deck,
        "NOT_FOUND",
        &[
            "host",
            "cat",
            &far.name,
            far.folder.join("absent").to_str().unwrap(),
        ],
    )
    .await;
}

async fn a_run_outlives_the_server_and_cancel_ends_its_processes(kind: Kind) {
    let (mut deck, far) = Machine::with_deck(kind).await;
    let pid = far.word("pid");
    let go = far.awaiting("go");
    let script = format!(
        "echo before; echo kept > work; setsid sleep 300 & echo $! >> {pid}; {go}; echo after; wait"
    );
    let attempt = launch(&deck, &far.name, &[&script]).await.remove(0);
    let child = far.marked("pid").await;
    deck.kill();
    far.mark("go");
    far.restart_server(&mut deck).await;
    until("all is read", async || {
        deck.stdout(&attempt).await == "before\nafter\n"
    })
    .await;

    let cancelled = deck.act("cancelAttempt", &attempt).await;
    assert_eq!(
        (
            &cancelled["status"],
            is_running(&child),
            far.marked("pid").await
        ),
        (&json!("CANCELLED"), false, child)
    );
    assert_eq!(
        deck.repo.git(&[
            "show",
            &format!("{}:work", text(&cancelled["snapshot"]["commit"]))
        ]),
        "kept"
    );
}

async fn claude_works_there_and_reaches_flightdecks_tools(kind: Kind) {
    let mut program = component::claude();
    let (deck, far) = Machine::with_deck(kind).await;
    if let Some(sshd) = &far.sshd {
        // The checkout may be closed to its user.
        let (pinned, copy) = (program.canonicalize().unwrap(), sshd.file("pinned"));
        std::fs::hard_link(&pinned, &copy)
            .or_else(|_| std::fs::copy(&pinned, &copy).map(drop))
            .unwrap();
        program = copy.into();
    }
    let steps = [
        Step::tool(
            "mcp__flightdeck__search_memory",
            json!({ "words": "terns" }),
        ),
        Step::tool("Bash", json!({ "command": "echo there > made" })),
        Step::text("Done"),
    ];
    let model = ScriptedModel::start(steps).await.unwrap();
    let home = far.folder.join("home");
    std::fs::create_dir(&home).unwrap();
    open_to_all(&home);
    let mut variables = component::claude_environment(model.url(), &home);
    // That user cannot read this machine's safe PATH, and its own has no agent.
    variables
        .retain(|(name, _)| name != "ANTHROPIC_API_KEY" && (name != "PATH" || kind != Kind::Ssh));
    variables.extend(
        [("ENABLE_TOOL_SEARCH", "false"), ("SHELL", "/bin/bash")]
            .map(|(name, value)| (name.into(), value.into())),
    );
    let mut variables = Vec::from_iter(
        variables
            .iter()
            .map(|(name, value)| json!({ "name": name, "value": value })),
    );
    std::fs::write(deck.path("key"), "dummy").unwrap();
    variables.push(json!({ "name": "ANTHROPIC_API_KEY", "secret": format!("file:{}", deck.path("key").display()) }));
    deck.api()
        .mutate(
            "configureAgent",
            json!({ "name": "claude", "program": program, "variables": variables }),
            "position",
        )
        .await;
    ok(&deck, &["memory", "add", "Terns nest on gravel"]).await;

    let flight = ok(
        &deck,
        &[
            "run",
            "Look it up",
            "--agent",
            "claude",
            "--host",
            &far.name,
            "--permissions",
            "auto",
        ],
    )
    .await;
    let attempt = ends(&deck, id(&flight["attempts"][0]), "REVIEWING").await;
    assert!(
        model.requests()[1].mentions("Terns nest on gravel"),
        "{:#?}",
        deck.transcript(text(&attempt["id"])).await
    );
    assert_eq!(
        deck.repo.git(&[
            "show",
            &format!("{}:made", text(&attempt["snapshot"]["commit"]))
        ]),
        "there"
    );
}

async fn the_built_in_agents_tools_act_there(kind: Kind) {
    let (deck, far) = Machine::with_deck(kind).await;
    let steps = [
        Step::tool(
            "write_file",
            json!({ "path": AWKWARD, "content": "albatross\n" }),
        ),
        Step::tool("grep", json!({ "pattern": "alba.ross" })),
        Step::tool("bash", json!({ "command": "pwd > where" })),
        Step::text("Done"),
    ];
    let model = ScriptedModel::start(steps).await.unwrap();
    let agent = json!({ "name": "api", "kind": "custom", "baseUrl": format!("{}/v1", model.url()), "model": "any" });
    deck.api().mutate("configureAgent", agent, "position").await;
    let flight = ok(
        &deck,
        &[
            "run",
            "Write",
            "--agent",
            "api",
            "--host",
            &far.name,
            "--permissions",
            "auto",
        ],
    )
    .await;
    let attempt = ends(&deck, id(&flight["attempts"][0]), "REVIEWING").await;
    let worktree = Repository::at(text(&attempt["worktreePath"]));
    assert_eq!(
        (worktree.read("where").trim_end(), &*worktree.read(AWKWARD)),
        (text(&attempt["worktreePath"]), "albatross\n")
    );
    assert!(
        model.requests()[2].mentions(":1:albatross"),
        "{:#?}",
        deck.transcript(text(&attempt["id"])).await
    );
    assert_eq!(attempt["snapshot"]["files"], 2);
    // It is the same on any host after that.
    assert_eq!(
        run(&deck, "true", &["--host", &far.name]).await["status"],
        "REVIEWING"
    );
}

async fn each_launch_sees_the_repository_as_it_is_then(kind: Kind) {
    let (deck, far) = Machine::with_deck(kind).await;
    let repo = &deck.repo;
    repo.commit("flightdeck.toml", "[worktree]\ncopy = ['*.log']\n");
    ["kept.log", "gone.log"]
        .iter()
        .for_each(|name| repo.write(name, "secret"));
    repo.git(&["branch", "release"]);
    let script = "echo *.log; git describe --always; touch real scratch own.secret";
    let first = run(&deck, script, &["--host", &far.name, "--base", "release"]).await;
    assert!(
        deck.stdout(id(&first))
            .await
            .starts_with("gone.log kept.log\n")
            && first["snapshot"]["files"] == 3
    );

    std::fs::remove_file(repo.path.join("gone.log")).unwrap();
    repo.write(".git/info/exclude", "scratch\n");
    Repository::at(deck.path("home")).write(".config/git/ignore", "*.secret");
    repo.git(&["branch", "-D", "release"]);
    repo.git(&["branch", "release/1.0"]);
    repo.git(&["tag", "-m", "One", "v1"]);
    let second = run(
        &deck,
        script,
        &["--host", &far.name, "--base", "release/1.0"],
    )
    .await;
    assert_eq!(
        (
            &*deck.stdout(id(&second)).await,
            &second["snapshot"]["files"]
        ),
        ("kept.log\nv1\n", &json!(1))
    );
}
