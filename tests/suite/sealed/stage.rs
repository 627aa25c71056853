//! Checks see the result's tree, freshly set up, and nothing else.

use super::*;

on_every_host!(
    a_pass_cannot_rest_on_what_the_result_does_not_hold,
    a_setup_that_changes_a_tracked_file_is_no_pass,
    a_tree_that_has_passed_runs_again_only_when_asked_or_when_the_base_gains_a_check,
    a_check_runs_where_it_was_given_and_fails_at_its_first_failing_line,
    a_copy_never_leads_back_and_a_link_that_leads_out_needs_an_override,
);

async fn a_pass_cannot_rest_on_what_the_result_does_not_hold(kind: Kind) {
    let site = Site::on(kind).await;
    for (left, check) in [
        ("mkdir empty", "test -d empty"),
        ("touch built.log", "test -f built.log"),
    ] {
        site.assert_checks(
            &site
                .run(&format!("{left}; touch b"), &["--check", check])
                .await,
            "FAILED",
        );
    }
    let is_clean = r#"test -f b && test -z "$(git status --porcelain)" && test "$PWD" -ef "$FLIGHTDECK_WORKTREE""#;
    site.assert_checks(&site.run("touch b", &["--check", is_clean]).await, "PASSED");
}

async fn a_setup_that_changes_a_tracked_file_is_no_pass(kind: Kind) {
    let site = Site::on(kind).await;
    site.sh("echo a >wanted; cp wanted lock; printf '[worktree]\nsetup = \"cp wanted lock\"' >flightdeck.toml; save")
        .await;
    let attempt = site
        .run(
            "if grep -q 'changed lock' -; then cp wanted lock; else echo b >wanted; fi",
            &["--check", "true"],
        )
        .await;
    let result = &attempt["checks"]["run"]["results"][0];
    assert_eq!(
        json!([result["isSetup"], result["outcome"], result["editedFiles"]]),
        json!([true, "VOID", ["lock"]])
    );
    assert_mentions(
        &refused(&site, "UNPROVEN", &["accept", id(&attempt)]).await,
        &["changed lock"],
    );
    site.assert_checks(&ok(&site, &["fix", id(&attempt)]).await, "PASSED");
}

async fn a_tree_that_has_passed_runs_again_only_when_asked_or_when_the_base_gains_a_check(
    kind: Kind,
) {
    let site = Site::on(kind).await;
    let count = format!("[ ! -e b ] || echo run >>{}", site.machine.word("runs"));
    let runs = async || site.machine.marked("runs").await.lines().count();
    let attempt = site.run("touch b", &["--check", &count]).await;
    ok(&site, &["send", id(&attempt), "Again"]).await;
    assert_eq!(runs().await, 1);
    ok(&site, &["check", id(&attempt)]).await;
    site.land(&attempt).await;
    assert_eq!(runs().await, 2);

    let attempt = site.run("echo DEBUG >c", &["--check", "true"]).await;
    site.repo.commit(
        "flightdeck.toml",
        "[checks]\ncommands = '! grep -s DEBUG c'\n",
    );
    assert_mentions(
        &site.refusal_to_land(&attempt, "CHECKS_FAILED").await,
        &["grep -s DEBUG"],
    );
    let updated = ok(&site, &["update", id(&attempt)]).await;
    assert_eq!(
        updated["checks"]["commands"],
        json!(["! grep -s DEBUG c", "true"])
    );
    site.assert_checks(&updated, "FAILED");
}

async fn a_check_runs_where_it_was_given_and_fails_at_its_first_failing_line(kind: Kind) {
    let site = Site::on(kind).await;
    site.sh("script 'apps/my web/verify' true; save").await;
    let lines = [
        ("./verify", "PASSED"),
        ("false\necho finished", "FAILED"),
        ("false && true\ntrue", "FAILED"),
        ("! true\ntrue", "FAILED"),
        (
            "for name in verify; do\n  ./$name\ndone\ngrep -q x <<END\nx\nEND\nfalse ||\n  true",
            "PASSED",
        ),
    ];
    let flags = Vec::from_iter(
        lines
            .iter()
            .flat_map(|(check, _)| ["--check", check])
            .chain(["--repo", "apps/my web"]),
    );
    let attempt = site.run("touch b", &flags).await;
    assert_eq!(
        each(&attempt["checks"]["run"]["results"], "/outcome"),
        lines.map(|(_, outcome)| outcome)
    );
}

async fn a_copy_never_leads_back_and_a_link_that_leads_out_needs_an_override(kind: Kind) {
    let site = Site::on(kind).await;
    site.sh(
        "printf '[worktree]\ncopy = [\".env\", \"inner.log\"]' >flightdeck.toml; save
        echo MODE=mine >../private.env; ln -s $SANDBOX/private.env .env; ln -s README.md inner.log",
    )
    .await;
    let script =
        "grep MODE=mine .env && test -L inner.log && echo MODE=test >.env && ln -s /etc/hosts out";
    let attempt = site.run(script, &["--check", "grep MODE=mine .env"]).await;
    assert_eq!(site.sh("cat ../private.env").await, "MODE=mine");
    assert_mentions(
        &site.refusal_to_land(&attempt, "LINK_OUTSIDE").await,
        &["symlink", "out", "--override"],
    );
    ok(&site, &["land", id(&attempt), "--override", "It is meant"]).await;
    assert_eq!(site.landed_files(), "out");
}

#[tokio::test]
async fn a_setup_line_that_can_have_no_effect_is_refused_with_the_way_to_write_it() {
    let deck = Deck::start().await;
    for line in ["cd web", "X=1"] {
        deck.repo.commit(
            "flightdeck.toml",
            &format!("[worktree]\nsetup = ['{line}', 'make']"),
        );
        let said = refused(
            &deck,
            "INVALID_CONFIG",
            &["run", "Go", "--agent", "cmd:true"],
        )
        .await;
        assert_mentions(&said, &["has no effect", &format!("`{line} && make`")]);
    }
}

#[tokio::test]
async fn an_agent_is_told_its_checks_and_a_stage_has_ports_and_an_id_of_its_own() {
    let site = Site::local().await;
    let note = "echo $FLIGHTDECK_ATTEMPT_ID $PORT >>$SANDBOX/";
    site.repo.commit(
        "flightdeck.toml",
        &format!("[worktree]\nsetup = '{note}up'\nteardown = '{note}down'"),
    );
    let attempt = site
        .run(
            r#"echo "$FLIGHTDECK_CHECKS""#,
            &["--check", "true", "--check", ": two"],
        )
        .await;
    assert_eq!(site.stdout(id(&attempt)).await, "true\n: two\n");
    // The worktree, the base's stage and the result's.
    let up = site.marked("up").await;
    let down = site.marked("down").await;
    let seen =
        std::collections::BTreeMap::from_iter(up.lines().map(|line| line.split_once(' ').unwrap()));
    let own = text(&attempt["id"]);
    assert_eq!((seen.len(), seen[own]), (3, "20000"), "{up}");
    assert!(seen.contains_key(&*format!("{own}_stage")), "{up}");
    assert!(
        seen.iter()
            .all(|(name, port)| *name == own || *port != "20000"),
        "{up}"
    );
    assert!(
        down.lines().count() == 2
            && down
                .lines()
                .all(|line| up.contains(line) && !line.ends_with("20000"))
    );
}

#[tokio::test]
async fn doctor_tries_the_guard_and_runs_the_checks_on_a_stage() {
    let deck = Deck::new();
    let finding = |report: &Value, name: &str| {
        report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .cloned()
            .unwrap_or_default()
    };
    deck.repo.write("built.log", "only in the checkout");
    deck.repo.commit(
        "flightdeck.toml",
        "[checks]\ncommands = ['true', 'cat built.log']",
    );
    let report = exits(&deck, 1, &["doctor"]).await;
    assert_eq!(finding(&report, "guard")["status"], "OK");
    assert_mentions(
        text(&finding(&report, "checks")["message"]),
        &["`cat built.log` failed", "No such file"],
    );
    assert_eq!(
        finding(&ok(&deck, &["doctor", "--quick"]).await, "checks"),
        Value::Null
    );

    deck.repo.commit(
        "flightdeck.toml",
        "[worktree]\nsetup = 'touch built.log'\n[checks]\ncommands = 'cat built.log'",
    );
    let deck = deck.with("FLIGHTDECK_GUARD", "false");
    let report = ok(&deck, &["doctor"]).await;
    assert_eq!(finding(&report, "guard")["status"], "WARNING");
    assert_eq!(
        finding(&report, "checks")["message"],
        "1 check passed on a stage"
    );
    assert_eq!(std::fs::read_dir(deck.path("data")).unwrap().count(), 0);
}
