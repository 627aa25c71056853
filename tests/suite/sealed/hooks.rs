//! The user's own hooks run whole, and neither they nor an attempt's can harm the user's repository.

use super::*;

on_every_host!(
    the_users_version_of_the_hooks_runs_at_landing_with_its_ignored_parts,
    an_agents_commit_runs_the_hooks_and_a_failing_post_checkout_stops_nothing,
    a_hook_that_setup_installs_is_the_worktrees_own,
);

/// As husky does: generated stubs, which git ignores, run the tracked scripts beside them.
const STUBS: &str = r#"mkdir -p .guards/_; echo '*' >.guards/_/.gitignore; git config core.hooksPath .guards/_
    echo '! git diff --cached -- b | grep DO-NOT-COMMIT' >.guards/pre-commit; save
    script .guards/_/pre-commit 'exec sh "$(dirname "$0")/../pre-commit"'"#;

async fn the_users_version_of_the_hooks_runs_at_landing_with_its_ignored_parts(kind: Kind) {
    let site = Site::on(kind).await;
    site.sh(STUBS).await;
    let emptied = site
        .run("echo DO-NOT-COMMIT >b; echo true >.guards/pre-commit", &[])
        .await;
    assert_mentions(
        &site.refusal_to_land(&emptied, "COMMIT_FAILED").await,
        &["DO-NOT-COMMIT"],
    );
    site.land(
        &site
            .run("echo fine >b; echo false >.guards/pre-commit", &[])
            .await,
    )
    .await;
    assert_eq!(
        (site.landed_files(), site.repo.read(".guards/pre-commit")),
        (".guards/pre-commit\nb".into(), "false\n".into())
    );
}

async fn an_agents_commit_runs_the_hooks_and_a_failing_post_checkout_stops_nothing(kind: Kind) {
    let site = Site::on(kind).await;
    site.sh("script .git/hooks/post-checkout 'echo reload your editor; false'; script .git/hooks/pre-commit 'echo vetoed; false'")
        .await;
    let script = "echo DO-NOT-COMMIT >b; git add b; ! git commit -qm Work 2>&1";
    let attempt = site.run(script, &[]).await;
    assert_eq!(
        (&attempt["warning"]["code"], site.stdout(id(&attempt)).await),
        (&json!("HOOK_FAILED"), "vetoed\n".into())
    );
    assert_mentions(
        text(&attempt["warning"]["message"]),
        &["reload your editor"],
    );

    site.sh(&format!("rm .git/hooks/*; {STUBS}")).await;
    let attempt = site.run(script, &[]).await;
    assert_eq!(
        (&attempt["warning"], site.stdout(id(&attempt)).await),
        (&Value::Null, "+DO-NOT-COMMIT\n".into())
    );
}

async fn a_hook_that_setup_installs_is_the_worktrees_own(kind: Kind) {
    let site = Site::on(kind).await;
    site.repo
        .write("flightdeck.toml", "[worktree]\nsetup = './install'");
    let install = r#"cp README.md lint.log; hook=$(git rev-parse --git-path hooks)/pre-commit
        printf '#!/bin/sh\ntest -f %s/lint.log\n' "$PWD" >"$hook"; chmod +x "$hook""#;
    site.repo.write_script("install", install);
    site.sh("./install; save").await;
    let before = site.own_state().await;
    site.land(&site.run("touch b", &[]).await).await;
    assert_eq!(site.own_state().await, before);
    site.sh("git commit -q --allow-empty -m After").await;
}

#[tokio::test]
async fn a_hook_sees_the_bases_name_and_a_repository_that_it_makes_is_not_the_users() {
    let site = Site::local().await;
    site.sh(r#"git switch -qc OPS-12; script .git/hooks/pre-commit 'cd "$(mktemp -d -p $SANDBOX)" && git init -q'
        script .git/hooks/prepare-commit-msg 'sed -i "1s/^/$(git branch --show-current): /" "$1"'"#)
        .await;
    let before = site.own_state().await;
    site.land(
        &site
            .run(
                "touch b; git add b; git commit -qm Work; git status --short",
                &[],
            )
            .await,
    )
    .await;
    assert_eq!(
        (
            site.sh("git log -1 --format=%s").await,
            site.own_state().await
        ),
        ("OPS-12: Do the task".into(), before)
    );
}

#[tokio::test]
async fn a_tracked_hook_finds_its_generated_helper() {
    let site = Site::local().await;
    site.sh(r#"script .guards/pre-commit '. "$(dirname "$0")/_/helper"'; save; git config core.hooksPath .guards
        mkdir .guards/_; echo '*' >.guards/_/.gitignore; echo 'echo ran >$SANDBOX/helped' >.guards/_/helper"#)
        .await;
    site.land(&site.run("touch b", &[]).await).await;
    assert_eq!(site.marked("helped").await, "ran");
}
