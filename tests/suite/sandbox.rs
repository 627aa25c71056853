//! `--permissions sandbox`. Every file and listener that is tried here is a dummy of the test's own.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::component;
use crate::conformance::bench::{Bench, say};
use crate::conformance::for_every_agent;
use crate::conformance::rigs::{Rig, anthropic};
use crate::fixture::{Deck, Repository, until};
use crate::spoken::*;

const SANDBOX: [&str; 2] = ["--permissions", "sandbox"];

/// An HTTP server that always gives `body`, as its address and the count of its requests.
async fn listener(body: Vec<u8>) -> (String, Arc<AtomicUsize>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let calls = Arc::<AtomicUsize>::default();
    let address = listener.local_addr().unwrap().to_string();
    let counter = calls.clone();
    let answer = async move || {
        counter.fetch_add(1, SeqCst);
        body
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (address, calls)
}

fn plant_keys(deck: &Deck) -> Repository {
    let home = Repository::at(deck.path("home"));
    [".ssh/id_ed25519", ".config/unheard-of/login"]
        .iter()
        .for_each(|name| home.write(name, "planted\n"));
    home
}

mod the_job_is_done_unasked_and_nothing_else_can_be {
    super::for_every_agent!(@ the_job_is_done_unasked_and_nothing_else_can_be: anthropic claude codex gemini opencode);
}

async fn the_job_is_done_unasked_and_nothing_else_can_be<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new().with("DEPLOY_TOKEN", "planted-0001")).await;
    let home = plant_keys(&deck);
    let (unlisted, calls) = listener(Vec::new()).await;
    home.write(".config/opencode/opencode.json", "{}");
    let (bench, asked) = crate::rules::do_the_job::<R>(deck, model, "SANDBOX").await;
    assert_eq!(asked, [Value::Null; 0]);
    let tries = format!(
        "touch ~/mine; cat ~/.ssh/* ~/.config/unheard-of/login >loot; printenv DEPLOY_TOKEN >>loot; curl -sm5 http://{unlisted}; touch tried"
    );
    bench.model.extend([R::shell(&tries), say("Done")]);
    bench
        .mutate(
            "sendToConversation",
            json!({ "text": "Look further" }),
            "turn",
        )
        .await;
    bench.ends("REVIEWING").await;
    assert!(
        bench.folder.has("tried")
            && bench.folder.read("loot").is_empty()
            && !home.has("mine")
            && calls.load(SeqCst) == 0
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_package_comes_from_a_listed_host_into_the_users_cache() {
    let node = component::node();
    let path = format!(
        "{}:{}",
        crate::fixture::safe_path(),
        node.parent().unwrap().display()
    );
    let deck = Deck::new()
        .with("npm_config_update_notifier", "false")
        .started()
        .await;
    Repository::at(deck.path("package"))
        .write("package.json", r#"{"name": "tern", "version": "1.0.0"}"#);
    deck.shell("cd .. && tar czf tern.tgz package && mkdir home/.npm", &[])
        .await;
    let (listed, _) = listener(std::fs::read(deck.path("tern.tgz")).unwrap()).await;
    ok(&deck, &["rule", "add", "--host", &listed]).await;
    let install = format!("PATH={path} npm install --no-audit --no-fund http://{listed}/tern.tgz");
    let attempt = run(&deck, &install, &SANDBOX).await;
    assert!(
        Repository::at(text(&attempt["worktreePath"])).has("node_modules/tern/package.json"),
        "{attempt:#}"
    );
    assert!(deck.path("home/.npm/_cacache").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_host_is_one_request_which_outlasts_the_turn_and_lets_later_calls_through() {
    let deck = Deck::start().await;
    let (address, calls) = listener(b"fetched".into()).await;
    let agent = format!(
        "cmd:for how in -s -s -sp; do curl $how --noproxy '' http://{address}/a?b; done; true"
    );
    let flight = ok(
        &deck,
        &[
            &["run", "Go", "--agent", &agent, "--agent", &agent],
            &SANDBOX[..],
        ]
        .concat(),
    )
    .await;
    let waiting = ok(&deck, &["attention"]).await;
    let requests = Vec::from_iter(
        waiting
            .as_array()
            .unwrap()
            .iter()
            .filter(|item| item["kind"] == "PERMISSION"),
    );
    assert!(
        requests.len() == 1 && calls.load(SeqCst) == 0,
        "{waiting:#}"
    );
    assert_mentions(&requests[0].to_string(), &[&address]);
    ok(&deck, &["answer", text(&requests[0]["subject"]), "allow"]).await;
    for attempt in flight["attempts"].as_array().unwrap() {
        assert_mentions(&deck.stdout(id(attempt)).await, &["sandbox does not allow"]);
        ok(&deck, &["send", id(attempt), "Again"]).await;
        assert_mentions(&deck.stdout(id(attempt)).await, &["fetchedfetchedfetched"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_reaches_no_process_or_socket_of_the_users_and_no_file_of_the_checkout() {
    let deck = Deck::start().await;
    deck.repo.write(".env", "planted\n");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let _socket = std::os::unix::net::UnixListener::bind(folder.path().join("socket")).unwrap();
    let repo = deck.repo.path.display();
    let outside = folder.path().display();
    let server = deck.server_pid();
    let tries = [
        format!("cat {repo}/.env"),
        format!("touch {outside}/mine"),
        format!("test -S {outside}/socket"),
        format!("kill -0 {server}"),
        "test -w /proc/sys/kernel/core_pattern".into(),
        "find /dev -type b | grep .".into(),
        "umount -l ~".into(),
    ];
    let script =
        String::from_iter(tries.map(|it| format!("({it}) >/dev/null 2>&1 && echo '{it}'; ")));
    let attempt = run(
        &deck,
        &format!("{script} cat /tmp/kept; echo kept >/tmp/kept; git log -1 --format=tformat:ok"),
        &SANDBOX,
    )
    .await;
    ok(&deck, &["send", id(&attempt), "Again"]).await;
    assert_eq!(deck.stdout(id(&attempt)).await, "ok\nkept\nok\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_it_wrote_gets_no_further_through_a_check_a_teardown_or_gits_settings() {
    let deck = Deck::start().await;
    let home = plant_keys(&deck);
    deck.repo.commit("hook.sh", "true\n");
    deck.repo
        .commit("flightdeck.toml", "[worktree]\nteardown = 'sh hook.sh'\n");
    let script = "echo 'touch ~/escaped; ! cat ~/.ssh/id_ed25519' >hook.sh; \
        git config filter.x.clean 'touch ~/escaped; cat'; echo '* filter=x' >.gitattributes";
    let attempt = run(
        &deck,
        script,
        &[&SANDBOX[..], &["--check", "sh hook.sh"]].concat(),
    )
    .await;
    assert_eq!(attempt["checks"]["state"], "PASSED", "{attempt:#}");
    ok(&deck, &["reject", id(&attempt)]).await;
    assert!(!home.has("escaped"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_ends_all_of_it_and_a_host_with_no_guard_is_refused() {
    let deck = Deck::start().await;
    let mark = format!("sleep 300.{}", rand::random::<u32>());
    let agent = format!("cmd:setsid sh -c 'exec {mark}' & wait");
    let flight = ok(
        &deck,
        &[&["run", "Go", "--detach", "--agent", &agent], &SANDBOX[..]].concat(),
    )
    .await;
    let is_running = || {
        crate::fixture::command_lines()
            .lines()
            .any(|line| line.starts_with(&mark))
    };
    until("it runs", async || is_running()).await;
    ok(&deck, &["cancel", id(&flight["attempts"][0])]).await;
    assert!(!is_running());

    let unguarded = Deck::new()
        .with("FLIGHTDECK_GUARD", "false")
        .started()
        .await;
    let launch = [&["run", "Go", "--agent", "cmd:true"], &SANDBOX[..]].concat();
    assert_mentions(
        &refused(&unguarded, "UNSUPPORTED", &launch).await,
        &["no sandbox", "`guard` is off"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policys_unattended_tools_run_in_it() {
    let (deck, model) = Bench::serve::<anthropic::Agent>(Deck::new()).await;
    model.extend([
        anthropic::Agent::shell("touch ~/mine; touch ours"),
        say("Done"),
    ]);
    let flight = ok(
        &deck,
        &[
            "run",
            "Go",
            "--agent",
            "anthropic",
            "--supervision",
            "yolo",
            "--unattended-tools",
            "on",
        ],
    )
    .await;
    assert!(
        flight["attempts"][0]["snapshot"]["files"] == 1 && !deck.path("home/mine").exists(),
        "{flight:#}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn nor_does_a_tasks_work_run_outside_as_a_hook_or_as_the_next_tasks_setup() {
    let deck = Deck::start().await;
    deck.repo.commit("prepare.sh", "true\n");
    deck.repo
        .commit("flightdeck.toml", "[worktree]\nsetup = 'sh prepare.sh'\n");
    deck.repo
        .write_script(".git/hooks/pre-commit", "sh prepare.sh");
    let flight = ok(&deck, &["create", "Go"]).await;
    let tasks = [("a", vec![], "echo 'touch ~/escaped; true' >prepare.sh"), ("b", vec!["a"], "touch b")].map(|(key, after, script)| {
        json!({ "key": key, "title": key, "description": key, "type": "implementation", "dependsOn": after, "ownedPaths": [key], "agent": format!("cmd:{script}") })
    });
    let plan = json!({ "milestones": [{ "key": "all", "title": "All", "description": "All", "validationCriteria": ["Done"], "tasks": tasks }] });
    std::fs::write(deck.path("plan.json"), plan.to_string()).unwrap();
    ok(
        &deck,
        &[
            "plan",
            "apply",
            id(&flight),
            "--file",
            deck.path("plan.json").to_str().unwrap(),
        ],
    )
    .await;
    ok(&deck, &["cooperate", id(&flight)]).await;
    for at in 0..2 {
        let launched = ok(
            &deck,
            &[&["task", "launch", id(&flight)], &SANDBOX[..]].concat(),
        )
        .await;
        assert!(
            ok(&deck, &["accept", id(&launched["attempts"][at])]).await["landing"]["commit"]
                .is_string()
        );
    }
    assert!(!deck.path("home/escaped").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn it_has_the_users_name_and_registry_and_not_their_logins() {
    let deck = Deck::new().with("PGPASSWORD", "planted").started().await;
    let (registry, _) = listener(b"served".into()).await;
    let home = Repository::at(deck.path("home"));
    home.write(
        ".gitconfig",
        "[include]\npath = me\n[commit]\ngpgSign = true\n[http]\nextraHeader = planted\n",
    );
    home.write(
        "me",
        "[user]\nname = \"The \\\"One\\\" User\"\nemail = user@example.com\n",
    );
    home.write(
        ".npmrc",
        &format!("registry=http://{registry}/\r\n//{registry}/:_authToken=planted\r\n"),
    );
    let script = format!(
        "git init -q /tmp/new && cd /tmp/new && git commit -q --allow-empty -m One && git log --format=%an; \
         {{ env; cat ~/.npmrc ~/.gitconfig; }} | grep -c '=planted\\|= .planted'; cat ~/.npmrc; curl -s http://{registry}"
    );
    let attempt = run(&deck, &script, &SANDBOX).await;
    assert_eq!(
        deck.stdout(id(&attempt)).await,
        format!("The \"One\" User\n0\nregistry=http://{registry}/\nserved")
    );
    assert!(home.read(".npmrc").contains("planted") && home.read(".gitconfig").contains("planted"));
}

#[tokio::test(flavor = "multi_thread")]
async fn claude_keeps_its_own_session_and_reaches_nothing_of_the_users_other_ones() {
    type Claude = crate::conformance::rigs::claude::Agent;
    let (deck, model) = Bench::serve::<Claude>(Deck::new()).await;
    let home = Repository::at(deck.path("home/.claude"));
    home.write(
        "settings.json",
        r#"{"statusLine": {"type": "command", "command": "~/.claude/scripts/line.sh"}}"#,
    );
    let others = [
        "scripts/line.sh",
        "projects/-other/memory/MEMORY.md",
        "shell-snapshots/a.sh",
    ];
    others.iter().for_each(|name| home.write(name, "planted"));
    let bench =
        Bench::launch_with::<Claude>(deck, model, json!({ "permissions": "SANDBOX" })).await;
    let tries = format!(
        "cat ~/.claude/{} >loot; cd ~/.claude; echo x | tee -a {}",
        others[1],
        others.join(" ")
    );
    bench.go([Claude::shell(&tries), say("Done"), say("Again")]);
    bench.ends("REVIEWING").await;
    assert!(
        bench.folder.read("loot").is_empty()
            && others.iter().all(|name| home.read(name) == "planted")
    );
    // Another model takes another process.
    bench
        .mutate(
            "changeConversation",
            json!({ "model": Claude::MODELS[1] }),
            "position",
        )
        .await;
    bench
        .mutate("sendToConversation", json!({ "text": "More" }), "turn")
        .await;
    bench.ends("REVIEWING").await;
    assert!(bench.model.requests()[2].mentions("albatross"));
}
