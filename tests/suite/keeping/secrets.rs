//! A secret reaches the agent and the checks, and nothing that is stored, shown or landed.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

on_every_host!(a_result_that_adds_a_secret_is_on_no_branch_and_lands_only_by_an_override);

const BILLING: &str = "dummy-4471-a1b2c3d4e5";

fn with_an_env_file(deck: &Deck, more: &str) {
    deck.repo.commit(".gitignore", ".env\nlocal.ini\n");
    deck.repo.commit(
        "flightdeck.toml",
        &format!("[worktree]\ncopy = '.env'\n{more}"),
    );
    deck.repo.write(
        ".env",
        &format!("MODE=development\r\nBILLING_SECRET={BILLING}\r\n"),
    );
}

fn on_ordinary_refs(deck: &Deck) -> String {
    deck.repo.git(&["log", "--branches", "--tags", "-p"])
}

#[tokio::test]
async fn what_an_agent_prints_of_its_variables_and_copied_files_is_masked_also_after_a_restart() {
    let names = [
        "PGPASSWORD",
        "MYSQL_PWD",
        "GITHUB_PAT",
        "OPENAI_APIKEY",
        "SSH_PASSPHRASE",
        "API_KEYS",
    ];
    let mut deck = Deck::start().await;
    with_an_env_file(&deck, "");
    let own = deck.environment.clone();
    deck.environment
        .extend(names.map(|name| (name.into(), format!("dummy-0001-{}", name.len() * 7919))));
    deck.environment.insert(
        "DATABASE_URL".into(),
        "postgres://app:dummy-0002@db.test/app".into(),
    );
    deck.environment.insert(
        "AWS_SECRET_ACCESS_KEY".into(),
        "/dummy2Xv9Rt4Kp1Zs8Wd3Hn6Bc0Yf5Gj+Ua2Ne4T".into(),
    );
    let attempt = run(
        &deck,
        "env; cat .env; echo The password is argon2id hashed",
        &[],
    )
    .await;
    deck.environment = own;
    deck.crash_and_restart().await;
    ok(&deck, &["send", id(&attempt), "Again"]).await;
    let log = export(&deck).await;
    assert_mentions(
        &log,
        &[
            "MODE=development",
            "PGPASSWORD=[key",
            "@db.test/app",
            "The password is argon2id hashed",
        ],
    );
    assert_eq!(log.find("dummy").map(|at| &log[at - 40..at + 20]), None);
}

#[tokio::test]
async fn a_key_that_only_the_sender_of_a_message_has_reaches_the_agent_and_no_record() {
    let deck = Deck::start().await;
    let attempt = run(&deck, "tee $SANDBOX/told", &[]).await;
    let deck = deck.with("SERVICE_API_KEY", BILLING);
    ok(&deck, &["send", id(&attempt), &format!("Use {BILLING}")]).await;
    assert_mentions(
        &std::fs::read_to_string(deck.path("told")).unwrap(),
        &[BILLING],
    );
    assert!(!export(&deck).await.contains("dummy"));
}

#[tokio::test]
async fn a_key_in_a_prompt_or_a_check_reaches_them_and_no_record() {
    let deck = Deck::start().await.with("SERVICE_API_KEY", BILLING);
    let check = format!("test {BILLING} = $SERVICE_API_KEY");
    let args = [
        "run",
        &format!("Why is {BILLING} refused?"),
        "--agent",
        "cmd:cat >$SANDBOX/told; touch b",
        "--check",
        &check,
    ];
    let attempt = ok(&deck, &args).await["attempts"][0].take();
    assert_mentions(
        &std::fs::read_to_string(deck.path("told")).unwrap(),
        &[BILLING],
    );
    ok(&deck, &["accept", id(&attempt)]).await;
    // The check runs again for this.
    deck.repo.commit("moved", "");
    ok(&deck, &["land", id(&attempt)]).await;
    assert!(!(export(&deck).await + &on_ordinary_refs(&deck)).contains("dummy"));
    until("the caller's environment is gone", async || {
        deck.saved_environments().is_empty()
    })
    .await;
}

async fn a_result_that_adds_a_secret_is_on_no_branch_and_lands_only_by_an_override(kind: Kind) {
    let site = Site::on(kind).await;
    with_an_env_file(
        &site,
        "setup = 'echo db_password = made-$$-$(date +%N) >local.ini'",
    );
    for (script, place) in [
        ("cp .env env.bak", "env.bak:2"),
        ("(echo; echo; cat local.ini) >>README.md", "README.md:6"),
    ] {
        let attempt = site.run(script, &[]).await;
        assert_mentions(text(&attempt["standing"]), &["adds a secret", place]);
        assert_mentions(
            &site.refusal_to_land(&attempt, "SECRET_FOUND").await,
            &[place, "--override"],
        );
        let shown =
            site.cli(&["diff", id(&attempt)]).await.exits(0).stdout + &on_ordinary_refs(&site);
        assert!(
            !shown.contains(BILLING)
                && !shown.contains("password = made-0")
                && shown.contains("[key"),
            "{shown}"
        );
        if place.starts_with("README") {
            ok(
                &site,
                &["land", id(&attempt), "--override", "It is a test's"],
            )
            .await;
            assert_eq!(site.landed_files(), "README.md");
        }
    }
}

#[tokio::test]
async fn a_secret_that_only_the_agents_commits_hold_is_reached_by_no_ordinary_ref() {
    let deck = Deck::start().await;
    with_an_env_file(&deck, "");
    let scripts = [
        "git add -f .env; git commit -qm Oops",
        "cp .env c; git add c; git commit -qm Oops; git rm -q c",
    ];
    for script in scripts {
        let attempt = run(&deck, &format!("{script}; echo x >b"), &[]).await;
        assert_eq!(
            deck.repo
                .git(&["show", &format!("{}:b", text(&attempt["branch"]))]),
            "x"
        );
        assert!(!on_ordinary_refs(&deck).contains(BILLING));
    }
}

#[tokio::test]
async fn a_key_that_the_base_already_holds_refuses_nothing() {
    let deck = Deck::start().await;
    deck.repo
        .commit("fixture", &format!("token = ghp_{}\n", "aB3".repeat(12)));
    let attempt = run(&deck, "cp fixture another", &[]).await;
    ok(&deck, &["accept", id(&attempt)]).await;
    ok(&deck, &["land", id(&attempt)]).await;
}

#[tokio::test]
async fn whatever_runs_the_results_code_has_no_forge_token() {
    let deck = Deck::start().await.with("GH_TOKEN", "dummy-0003-a1b2");
    deck.repo.write_script("prepare", "true");
    deck.repo.git(&["add", "prepare"]);
    deck.repo.commit(
        "flightdeck.toml",
        "[worktree]\nsetup = './prepare'\nteardown = './prepare'",
    );
    let attempt = run(
        &deck,
        r#"echo 'echo "[$GH_TOKEN]" >>$SANDBOX/seen' >>prepare"#,
        &["--check", "true"],
    )
    .await;
    ok(&deck, &["accept", id(&attempt)]).await;
    deck.repo.commit("moved", "");
    ok(&deck, &["land", id(&attempt)]).await;
    let seen = deck.marked("seen").await;
    assert!(
        seen.lines().count() >= 4 && seen.lines().all(|line| line == "[]"),
        "{seen}"
    );
}

#[tokio::test]
async fn a_data_folder_that_was_open_to_all_is_closed() {
    let deck = Deck::new();
    deck.shell("mkdir -m 755 ../data", &[]).await;
    let deck = deck.started().await;
    assert_eq!(
        deck.shell("stat -c %a ../data ../data/flightdeck.db", &[])
            .await,
        "700\n600\n"
    );
}

#[tokio::test]
async fn a_reader_sees_no_secret_in_a_terminal_or_in_a_webhooks_address() {
    let deck = Deck::new()
        .with("HOOK", crate::webhooks::SECRET)
        .started()
        .await
        .with("SERVICE_API_KEY", BILLING);
    let reader = deck.api().with_token(text(
        &ok(&deck, &["token", "create", "wall", "--scope", "read"]).await["secret"],
    ));
    let terminal = ok(
        &deck,
        &[
            "terminal",
            "open",
            "--",
            "sh",
            "-c",
            "echo is $SERVICE_API_KEY over",
        ],
    )
    .await;
    let query =
        "query($id: ID!, $at: BigInt) { terminal(id: $id) { transcript(offset: $at) { base64 } } }";
    let read = async |at: &str| {
        let seen = reader
            .query(query, json!({ "id": terminal["id"], "at": at }))
            .await;
        String::from_utf8(
            BASE64_STANDARD
                .decode(text(&seen["terminal"]["transcript"]["base64"]))
                .unwrap(),
        )
        .unwrap()
    };
    until("it has spoken", async || read("0").await.contains("over")).await;
    for seen in [read("0").await, read("9").await] {
        assert!(
            seen.contains("**** over") && !seen.contains("a1b2"),
            "{seen}"
        );
    }

    let endpoint = crate::webhooks::Endpoint::start(&[]).await;
    let url = format!("{}hooks/dummy-0004-a1b2c3d4", endpoint.0);
    ok(
        &deck,
        &[
            "webhook", "add", "ci", "--url", &url, "--secret", "env:HOOK",
        ],
    )
    .await;
    ok(&deck, &["issue", "create", "Hello"]).await;
    until("it is delivered", async || {
        endpoint.all_heard().contains("Hello")
    })
    .await;
    assert!(!export(&deck).await.contains("dummy"));
}

#[tokio::test]
async fn a_redacted_secret_stays_masked_when_it_is_said_again() {
    let mut deck = Deck::start().await;
    deck.api()
        .mutate(
            "redact",
            json!({ "secret": "open sesame", "reason": "It leaked" }),
            "position",
        )
        .await;
    deck.crash_and_restart().await;
    let attempt = run(&deck, "echo It is open; echo It is open ses''ame", &[]).await;
    assert_eq!(
        deck.stdout(id(&attempt)).await,
        "It is open\nIt is [redacted]\n"
    );
}

#[tokio::test]
async fn a_copied_files_secret_is_masked_in_the_first_prompt_and_counts_in_a_files_name() {
    let deck = Deck::start().await;
    deck.repo
        .commit("flightdeck.toml", "[worktree]\ncopy = ['.env']\n");
    deck.repo.write(".env", "DB_PASSWORD=dummy-0042\n");
    let agent = r#"cmd:touch "n-$(cut -d' ' -f2)""#;
    let flight = ok(
        &deck,
        &[
            "run",
            "Is dummy-0042 right?",
            "--agent",
            agent,
            "--check",
            "grep -q dummy-0042 .env",
        ],
    )
    .await;
    let attempt = id(&flight["attempts"][0]);
    assert!(
        !deck
            .cli(&["diff", attempt])
            .await
            .exits(0)
            .stdout
            .contains("dummy-0042")
    );
    ok(&deck, &["accept", attempt]).await;
    refused(&deck, "SECRET_FOUND", &["land", attempt]).await;
    assert!(!export(&deck).await.contains("dummy-0042"));
}
