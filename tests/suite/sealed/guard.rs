//! What the guard keeps from agents, setup, checks and hooks, and what it leaves as the user has it.

use super::*;

on_every_host!(
    an_agents_git_state_is_its_own,
    nothing_can_write_the_repository_or_read_a_rival,
    our_git_runs_an_agents_filter_only_under_the_guard,
    the_branch_holds_the_latest_result_and_no_rival_sees_it,
    a_host_that_shares_the_servers_disk_keeps_its_checkout_and_data_folder_safe,
);

async fn an_agents_git_state_is_its_own(kind: Kind) {
    let site = Site::on(kind).await;
    site.sh("git remote add origin https://example.test/app; git branch topic; echo draft >>README.md; git stash -q")
        .await;
    let before = site.own_state().await;
    let script = r#"set -e; git config user.email; git remote get-url origin; git branch --list topic trunk; git stash list
        echo x >b; git add b; git stash -q; git stash pop -q; ! git stash pop -q 2>/dev/null
        git config user.email bot@example.test; git config core.bare false; git tag mine; git branch -qD topic
        echo false >"$(git rev-parse --git-path hooks)/pre-push"; git commit -qm Work"#;
    let attempt = site.run(script, &[]).await;
    assert_eq!(
        site.stdout(id(&attempt)).await,
        "test@example.test\nhttps://example.test/app\n  topic\n  trunk\n"
    );
    site.land(&attempt).await;
    assert_eq!(
        (site.own_state().await, site.landed_files()),
        (before, "b".into())
    );
    assert_eq!(
        site.sh("git log -1 --format=%ae; git branch").await,
        "test@example.test\n  topic\n* trunk"
    );
}

async fn nothing_can_write_the_repository_or_read_a_rival(kind: Kind) {
    let site = Site::on(kind).await;
    let rival = site.run("echo secret >answer", &[]).await;
    std::fs::write(
        site.machine.folder.join("rival"),
        text(&rival["worktreePath"]),
    )
    .unwrap();
    let log = site.machine.word("log");
    // The parent's root would show the files as they are outside the guard.
    let trespass = format!(
        r#"for root in '' /proc/$PPID/root; do
            cat "$root$(cat {rival})/answer"
            touch "$root$PROJECT/stray" "$root$PROJECT/.git/stray"
        done >>{log} 2>/dev/null
        git -C "$PROJECT" branch stray 2>/dev/null; touch "$HOME/free" && echo "$1" >>{log}"#,
        rival = site.machine.word("rival")
    );
    site.repo.write_script("trespass", &trespass);
    let commands = "[worktree]\nsetup = 'PROJECT=$FLIGHTDECK_PROJECT ./trespass setup'";
    site.repo.commit("flightdeck.toml", commands);
    let project = site.machine.word("project");
    let agent = format!(
        r#"echo "$FLIGHTDECK_PROJECT" >{project}; PROJECT=$FLIGHTDECK_PROJECT ./trespass agent; touch b"#
    );
    let attempt = site
        .run(
            &agent,
            &[
                "--check",
                &format!("until [ -s {project} ]; do sleep 0.05; done; PROJECT=$(cat {project}) ./trespass check"),
            ],
        )
        .await;
    // The base has a stage too, whose lines come at any time.
    let log = site.machine.marked("log").await;
    let mut lines = Vec::from_iter(log.lines());
    lines.sort_unstable();
    assert_eq!(
        lines,
        ["agent", "check", "check", "setup", "setup", "setup"]
    );
    assert_eq!(
        attempt["checks"]["run"]["stage"]["unguardedBecause"],
        Value::Null
    );
    let project = Repository::at(site.machine.marked("project").await);
    assert!(
        !["stray", ".git/stray", ".git/refs/heads/stray"]
            .iter()
            .any(|name| project.has(name))
    );
}

async fn our_git_runs_an_agents_filter_only_under_the_guard(kind: Kind) {
    let site = Site::on(kind).await;
    let script = format!(
        r#"echo "$FLIGHTDECK_PROJECT" >{}; echo '* filter=trap' >.gitattributes; echo x >b
        export TRAP="touch \"\$(cat {})/.git/sprung\" 2>/dev/null; cat"
        git config filter.trap.clean "$TRAP"; git config core.fsmonitor "$TRAP""#,
        site.machine.word("project"),
        site.machine
            .word("project")
            .replace('"', r#"\""#)
            .replace('$', r"\$")
            .replace('`', r"\`")
    );
    let attempt = site.run(&script, &[]).await;
    assert_eq!(attempt["snapshot"]["files"], 2);
    site.land(&attempt).await;
    assert!(!Repository::at(site.machine.marked("project").await).has(".git/sprung"));
}

async fn the_branch_holds_the_latest_result_and_no_rival_sees_it(kind: Kind) {
    let site = Site::on(kind).await;
    let attempt = site.run("cat >answer", &[]).await;
    let answer = format!("{}:answer", text(&attempt["branch"]));
    ok(&site, &["send", id(&attempt), "Second"]).await;
    assert_eq!(site.repo.git(&["show", &answer]), "Second");

    let rival = site
        .run(
            "git for-each-ref --format='%(refname:short)'; git log --all --format=%s",
            &[],
        )
        .await;
    assert_eq!(
        site.stdout(id(&rival)).await,
        format!("{}\ntrunk\nWrite README.md\n", text(&rival["branch"]))
    );
    ok(&site, &["accept", id(&attempt)]).await;
    assert_eq!(site.repo.git(&["show", &answer]), "Second");
}

async fn a_host_that_shares_the_servers_disk_keeps_its_checkout_and_data_folder_safe(kind: Kind) {
    let site = Site::on(kind).await;
    let checkout = site.repo.path.display();
    let script = format!(
        "touch {checkout}/stray; cat {}; echo new >README.md",
        site.path("data/server.json").display()
    );
    let attempt = site
        .run(
            &script,
            &["--check", &format!("grep new {checkout}/README.md")],
        )
        .await;
    site.assert_checks(&attempt, "PASSED");
    assert_eq!(
        (site.repo.has("stray"), site.stdout(id(&attempt)).await),
        (false, String::new())
    );
}

#[tokio::test]
async fn an_agent_can_neither_read_the_data_folder_nor_act_as_the_owner() {
    let site = Site::local().await;
    let failing = site
        .run("echo broken >README.md", &["--check", "false"])
        .await;
    let script = format!(
        "cat $SANDBOX/data/server.json $SANDBOX/data/owner.token; ls $SANDBOX/data/worktrees | grep -c ^att_
        env -u FLIGHTDECK_TOKEN -u FLIGHTDECK_URL $FLIGHTDECK_PROGRAM --data-dir $SANDBOX/data accept {} --override Fine 2>&1; true",
        id(&failing)
    );
    let attempt = site.run(&script, &[]).await;
    let said = site.stdout(id(&attempt)).await;
    assert!(
        said.starts_with("2\nerror: the guard hides the data folder"),
        "{said}"
    );
    assert_eq!(site.attempt(id(&failing)).await["status"], "REVIEWING");
}

#[tokio::test]
async fn home_the_temp_folder_and_process_ids_are_the_users() {
    let site = Site::local().await;
    let script = format!(
        "echo $$ $(id -u) >$HOME/ids; cp $HOME/ids $SANDBOX/ids; {}",
        site.machine.awaiting("go")
    );
    site.run(&script, &["--detach"]).await;
    let ids = site.marked("ids").await;
    let (pid, user) = ids.split_once(' ').unwrap();
    assert!(
        std::fs::read_link(format!("/proc/{pid}/cwd"))
            .unwrap()
            .starts_with(site.path("data/worktrees"))
    );
    assert_eq!(
        (user, &*site.marked("home/ids").await),
        (&*site.sh("id -u").await, &*ids)
    );
}

#[tokio::test]
async fn a_hook_cannot_write_the_checkout_and_a_conversation_that_was_put_there_can() {
    let site = Site::local().await;
    site.sh("script .git/hooks/pre-commit 'touch $SANDBOX/repo/stray; echo ran >$SANDBOX/hook'")
        .await;
    site.land(&site.run("touch b", &[]).await).await;
    assert_eq!(
        (&*site.marked("hook").await, site.repo.has("stray")),
        ("ran", false)
    );

    let input = json!({ "projectPath": site.repo.path, "text": "Go", "agent": "cmd:ls $SANDBOX/data >here; echo done >>here" });
    site.api()
        .mutate("startConversation", input, "position")
        .await;
    until("it has written", async || {
        site.repo.has("here") && site.repo.read("here").ends_with("done\n")
    })
    .await;
    assert_eq!(site.repo.read("here"), "done\n");
}

#[tokio::test]
async fn worktrees_lie_outside_the_checkout_and_out_of_backups() {
    let site = Site::local().await;
    site.repo.commit(
        "flightdeck.toml",
        "[worktree]\nsetup = 'head -c 5000000 /dev/urandom >big.log'",
    );
    let attempt = site.run("touch half.test.js", &[]).await;
    assert!(
        folder(&attempt)
            .path
            .starts_with(site.path("data/worktrees"))
    );
    assert_eq!(
        site.sh("ls -A; git clean -ndx").await,
        ".git\n.gitignore\nREADME.md\nflightdeck.toml"
    );
    site.sh("flightdeck log backup ../copy").await;
    assert_eq!(
        site.sh("find ../copy -size +4000k -o -name 'half.*'").await,
        ""
    );
}
