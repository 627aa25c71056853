use super::*;

#[tokio::test]
async fn commits_and_uncommitted_work_land_as_one_commit_once() {
    for hooks in ["", "script .git/hooks/pre-commit true"] {
        lands_once(hooks).await;
    }
}

async fn lands_once(hooks: &str) {
    let project = Project::new();
    project.sh(hooks);
    let work = project
        .work("touch one; save; touch two; save; echo two > a.txt")
        .await;
    project.sh("touch users-own; git config commit.cleanup strip");
    let plan = work.staged().await;
    let message = "-Fix 🚀\n\n# not a comment\n---\n\n\nend  ";
    let built = work.commit(&plan, message, 60).await.unwrap();
    assert_eq!(
        work.commit(&plan, message, 60).await.unwrap().tree,
        built.tree
    );
    assert_eq!(work.landed().await, None);
    for _ in 0..2 {
        assert_eq!(
            project.repo.publish_landing("trunk", &built).await.unwrap(),
            Published::Landed
        );
    }
    assert_eq!(
        project.sh("git log -1 --format=%B"),
        format!("{message}\n\nFlightdeck-Attempt: att_1")
    );
    assert_eq!(
        project.sh("git log --format=%an; cat a.txt; git status --short"),
        "User\nT\ntwo\n?? users-own"
    );
    assert_eq!(
        (built.tree, work.landed().await),
        (work.snapshot().await.tree, Some(built.commit))
    );
    assert_refused(work.plan().await, Code::NothingToLand, "nothing to land");
}

#[tokio::test]
async fn a_landing_is_found_by_its_exact_trailer() {
    let project = Project::new();
    let work = project.work("").await;
    assert_refused(work.plan().await, Code::NothingToLand, "trunk");
    project.sh("git commit -q --allow-empty -m 'About att_1' -m 'Flightdeck-Attempt: att_12'");
    assert_eq!(work.landed().await, None);
    project.sh("git commit -q --allow-empty -m Reworded -m 'Flightdeck-Attempt: att_1'");
    assert_eq!(work.landed().await, Some(project.trunk()));
}

#[tokio::test]
async fn a_landing_is_found_when_a_hook_dropped_the_trailer() {
    let project = Project::new();
    project.sh("script .git/hooks/commit-msg 'echo replaced > \"$1\"'");
    let work = project.work("touch new").await;
    let built = work.land().await;
    assert_eq!(project.sh("git log -1 --format=%B"), "replaced");
    assert_eq!(work.landed().await, Some(built.commit));
}

#[tokio::test]
async fn a_base_that_moved_is_merged_unless_it_conflicts() {
    let project = Project::new();
    let work = project
        .work("echo mine > a.txt; echo 21 >> src/lib.rs")
        .await;
    project.sh("echo theirs > a.txt; save");
    assert_refused(
        work.plan().await,
        Code::MergeConflict,
        "in a.txt\n`flightdeck update <id>`",
    );
    project.sh("echo one > a.txt; seq 0 20 > src/lib.rs; save");
    work.land().await;
    assert_eq!(
        project.sh("cat a.txt src/lib.rs"),
        project.sh("echo mine; seq 0 21")
    );
}

#[tokio::test]
async fn commits_that_the_user_dropped_from_the_base_do_not_come_back() {
    let project = Project::new();
    project.sh("touch dropped; save");
    let work = project.work("touch new").await;
    project.sh("git reset -q --hard HEAD~");
    work.land().await;
    assert_eq!(project.sh("ls"), "a.txt\nnew\nsrc");
}

#[tokio::test]
async fn a_base_that_is_in_use_is_refused_and_left_alone() {
    let rebase = "git -c sequence.editor='echo break >' rebase -qi HEAD";
    for (state, naming) in [
        (
            "echo edit >> src/lib.rs",
            "uncommitted changes in src/lib.rs",
        ),
        (
            "touch staged; git add staged",
            "uncommitted changes in staged",
        ),
        (
            "git checkout -q --detach; git worktree add -q ../other trunk; rm ../other/a.txt",
            "changes in a.txt",
        ),
        ("echo mine > new", "in the way: new"),
        ("echo mine > x.log", "in the way: x.log"),
        ("echo mine > dir", "in the way: dir"),
        ("mkdir new; touch new/inside", "in the way: new/inside"),
        (
            "git merge -q --no-ff --no-commit $(git commit-tree -p HEAD -m side HEAD^{tree})",
            "a merge of trunk",
        ),
        (rebase, "a rebase of trunk"),
        (
            "git bisect start; git checkout -q --detach",
            "a bisect of trunk",
        ),
    ] {
        let project = Project::new();
        let work = project
            .work("mkdir dir; touch new dir/f x.log; git add -f x.log")
            .await;
        let snapshot = work.snapshot().await;
        let built = work.build().await.unwrap();
        project.sh(state);
        let before = project.sh("cd ..; fingerprint");
        assert_refused(
            project.repo.plan_landing("trunk", &snapshot, false).await,
            Code::BaseDirty,
            naming,
        );
        assert_refused(
            project.repo.publish_landing("trunk", &built).await,
            Code::BaseDirty,
            naming,
        );
        assert_eq!(project.sh("cd ..; fingerprint"), before, "{state}");
    }
}

#[tokio::test]
async fn a_landing_says_which_identity_to_set() {
    let project = Project::new();
    project.sh("git config --unset user.email");
    assert_refused(
        project.work("touch new").await.plan().await,
        Code::IdentityMissing,
        "--global user.email",
    );
}

#[tokio::test]
async fn a_hook_or_signer_that_fails_or_hangs_fails_the_landing_with_its_words() {
    let sign = "git config commit.gpgSign true; git config gpg.program \"$HOME/sign\"; script \"$HOME/sign\"";
    for (setup, seconds, naming) in [
        (
            "script .git/hooks/pre-commit 'echo lint failed; exit 1'".to_owned(),
            60,
            "lint failed",
        ),
        (
            "script .git/hooks/pre-commit 'echo waiting; sleep 600'".to_owned(),
            2,
            "within 2 seconds: waiting",
        ),
        (format!("{sign} 'exit 1'"), 60, "failed to sign"),
        (format!("{sign} 'sleep 600'"), 1, "did not finish"),
        (
            "script .git/hooks/post-commit 'rm \"$0\"; git commit --allow-empty -qm more'"
                .to_owned(),
            60,
            "moved HEAD",
        ),
    ] {
        let project = Project::new();
        project.sh(&setup);
        let work = project.work("touch new").await;
        assert_refused(
            work.commit(&work.staged().await, "Work", seconds).await,
            Code::CommitFailed,
            naming,
        );
        assert_eq!(project.trunk(), work.new.base);
    }
}

#[tokio::test]
async fn a_hook_may_change_the_tree_but_cannot_add_what_setup_left() {
    let project = Project::new();
    project.sh("script .git/hooks/pre-commit 'test -e deps/f && echo formatted > new && touch generated && git add -A'
        script ../home/sign 'cat > /dev/null; printf \"\\n[GNUPG:] SIG_CREATED \\n\" >&2; echo signature'
        git config commit.gpgSign true; git config gpg.program \"$HOME/sign\"");
    let work = project.work("touch new").await;
    let plan = work.staged().await;
    project.sh_in(
        &project.stage(),
        "mkdir deps; touch .env deps/f; echo setup > a.txt; git add deps",
    );
    let built = work.commit(&plan, "# Work", 60).await.unwrap();
    let commit = &built.commit;
    assert_ne!(built.tree, plan.tree);
    assert_eq!(
        project.sh(&format!(
            "git diff --name-only trunk {commit}; git show {commit}:new"
        )),
        "generated\nnew\nformatted"
    );
    let object = project.sh(&format!("git cat-file commit {commit}"));
    assert!(
        object.contains("gpgsig signature")
            && object.ends_with("# Work\n\nFlightdeck-Attempt: att_1"),
        "{object}"
    );
}

#[tokio::test]
async fn a_relative_hooks_path_runs_the_users_hooks() {
    for (tracking, agent) in [
        ("true", "touch new"),
        ("save", "touch new"),
        ("save", "script hooks/pre-commit true"),
    ] {
        let project = Project::new();
        project
            .sh(&format!("script hooks/pre-commit 'echo vetoed; exit 1'; {tracking}; git config core.hooksPath hooks"));
        assert_refused(
            project.work(agent).await.build().await,
            Code::CommitFailed,
            "vetoed",
        );
    }
}

#[tokio::test]
async fn a_stage_left_by_a_crash_is_made_again_and_its_commit_outlives_it() {
    let project = Project::new();
    project.sh("script .git/hooks/pre-commit true");
    let work = project.work("touch new").await;
    work.staged().await;
    project.sh_in(
        &project.stage(),
        "touch junk \"$(git rev-parse --git-dir)/index.lock\"; rm a.txt",
    );
    let built = work.build().await.unwrap();
    project
        .repo
        .remove_worktree(&project.stage())
        .await
        .unwrap();
    assert_eq!(
        project.sh("git gc -q --prune=now; ls ../worktrees | grep -c landing || true"),
        "0"
    );
    assert_eq!(
        project.repo.publish_landing("trunk", &built).await.unwrap(),
        Published::Landed
    );
    assert_eq!(project.sh("ls"), "a.txt\nnew\nsrc");
}

#[tokio::test]
async fn a_link_that_leads_outside_the_tree_lands_only_when_that_is_allowed() {
    for (link, leads_out) in [
        ("ln -s /etc link", true),
        ("ln -s ../.. src/link", true),
        ("ln -s .git/hooks link", true),
        ("ln -s .. src/up; ln -s src/up/.. link", true),
        ("ln -s ../a.txt src/link", false),
        ("ln -s src/missing link", false),
        ("ln -s link link", false),
    ] {
        let project = Project::new();
        let work = project.work(link).await;
        match leads_out {
            true => assert_refused(work.plan().await, Code::LinkOutside, "link"),
            false => _ = work.plan().await.unwrap(),
        }
        project
            .repo
            .plan_landing("trunk", &work.snapshot().await, true)
            .await
            .unwrap();
    }
}
