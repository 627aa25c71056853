//! A host with no guard says so, and tells of what it could not prevent.

use super::*;

async fn unguarded() -> Site {
    Site::with(Deck::new().with("FLIGHTDECK_GUARD", "false"), Kind::Local).await
}

async fn concerns(site: &Site) -> Vec<String> {
    let all = site
        .api()
        .query("{ attention { kind summary } }", json!({}))
        .await["attention"]
        .take();
    let strays = all
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["kind"] == "CHECKOUT_CHANGED");
    strays.map(|it| text(&it["summary"]).to_owned()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_launch_the_evidence_and_the_list_of_hosts_say_that_there_is_no_guard() {
    let (deck, far) = Machine::with_deck(Kind::Ssh).await;
    let why = "the guard needs `flightdeck` on that host's PATH";
    let launch = deck
        .cli(&[
            "--json",
            "run",
            "Go",
            "--agent",
            "cmd:touch b",
            "--check",
            "true",
            "--host",
            &far.name,
        ])
        .await;
    assert_mentions(
        &launch.stderr,
        &["agents on far run without the guard", why],
    );
    let attempt = &launch.json()["attempts"][0];
    assert_eq!(attempt["checks"]["run"]["stage"]["unguardedBecause"], why);
    for command in [
        &["show", id(attempt)][..],
        &["check", id(attempt), "--last"],
        &["host", "list"],
    ] {
        assert_mentions(&deck.cli(command).await.exits(0).stdout, &[why]);
    }
    assert!(
        !deck
            .cli(&["run", "Go", "--agent", "cmd:true"])
            .await
            .exits(0)
            .stderr
            .contains("guard")
    );
}

#[tokio::test]
async fn a_turn_that_changes_the_checkout_or_its_branches_is_raised_and_a_landing_is_not() {
    let site = unguarded().await;
    site.repo.write("README.md", "edited before\n");
    site.sh("git stash -q; echo mine >notes").await;
    let first = site.run("touch b", &[]).await;
    let slow = site
        .run(
            &format!("echo >$SANDBOX/began; {}", site.machine.awaiting("go")),
            &["--detach"],
        )
        .await;
    site.marked("began").await;
    site.land(&first).await;
    site.machine.mark("go");
    site.settled(id(&slow)).await;
    assert_eq!(concerns(&site).await, [""; 0]);

    let script = "cd $SANDBOX/repo; echo more >>notes; git branch stray; git stash drop -q; git config a.b c";
    let attempt = site.run(script, &[]).await;
    assert_mentions(
        &concerns(&site).await.concat(),
        &["notes", "branch stray", "the stash", ".git/config"],
    );
    let items = ok(&site, &["attention"]).await;
    let item = items
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["kind"] == "CHECKOUT_CHANGED")
        .unwrap();
    ok(&site, &["ack", text(&item["id"])]).await;
    assert_eq!(concerns(&site).await, [""; 0]);
    ok(&site, &["send", id(&attempt), "Again"]).await;
    assert_mentions(&concerns(&site).await.concat(), &["guard: notes"]);
}

#[tokio::test]
async fn the_owners_token_is_refused_inside_a_run() {
    let site = unguarded().await;
    let failing = site
        .run("echo broken >README.md", &["--check", "false"])
        .await;
    let accept = format!(
        "--data-dir $SANDBOX/data accept {} --override Fine 2>&1; true",
        id(&failing)
    );
    let attempt = site
        .run(&format!("env -i $FLIGHTDECK_PROGRAM {accept}"), &[])
        .await;
    assert_mentions(
        &site.stdout(id(&attempt)).await,
        &["the owner's token is not taken from inside"],
    );
    assert_eq!(site.attempt(id(&failing)).await["status"], "REVIEWING");
}

#[tokio::test]
async fn what_is_borrowed_is_a_copy() {
    let site = unguarded().await;
    site.sh(
        "echo node_modules >>.gitignore; mkdir -p sum node_modules/pad; echo 1 >sum/value; save
        echo mine >node_modules/pad/index; ln -s $PWD/sum node_modules/sum",
    )
    .await;
    let check = "grep 2 node_modules/sum/value && echo theirs >node_modules/pad/index";
    let attempt = site
        .run(
            "echo 2 >sum/value; rm node_modules/pad/index",
            &["--check", check],
        )
        .await;
    site.assert_checks(&attempt, "PASSED");
    assert_eq!(site.repo.read("node_modules/pad/index"), "mine\n");
}

#[tokio::test]
async fn a_python_that_is_named_by_its_path_imports_the_result_and_not_the_checkout() {
    let site = unguarded().await;
    site.sh(
        "mkdir src; echo 'WORD = 1' >src/app.py; save; python3 -m venv --without-pip ../venv
        echo $PWD/src >$(echo ../venv/lib/*/site-packages)/app.pth",
    )
    .await;
    let check = [
        "--check",
        "$SANDBOX/venv/bin/python -B -c 'import app; assert app.WORD == 1'",
    ];
    site.assert_checks(
        &site.run("echo 'WORD = 2' >src/app.py", &check).await,
        "FAILED",
    );
    site.assert_checks(&site.run("touch b", &check).await, "PASSED");
}
