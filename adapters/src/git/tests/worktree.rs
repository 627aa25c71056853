use futures::future::try_join_all;

use super::*;

const TRACES: &str = "git for-each-ref --format='%(refname:short)' refs/heads; ls ../worktrees; ls .git/worktrees || :";

#[tokio::test]
async fn a_worktree_leaves_the_users_status_and_config_alone() {
    let project = Project::new();
    project.sh("echo two > a.txt; touch new");
    let state = "git status --short; cat .git/config .gitignore a.txt";
    let before = project.sh(state);
    let work = project.work("").await;
    assert_eq!(
        work.sh("git branch --show-current; cat a.txt; git status --short"),
        "pkt/att_1\none"
    );
    assert_eq!(project.sh(state), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn eight_at_once_meet_no_lock_and_leave_nothing() {
    let project = Project::new();
    for round in 0..3 {
        let works: Vec<_> = (0..8)
            .map(|number| project.planned(&format!("att_{round}{number}")))
            .collect();
        try_join_all(works.iter().map(Work::add)).await.unwrap();
        assert_eq!(project.sh("ls -d ../worktrees/*/a.txt").lines().count(), 8);
        futures::future::join_all(works.iter().map(Work::remove)).await;
        assert_eq!(project.sh(TRACES), "trunk");
    }
}

#[tokio::test]
async fn a_failure_leaves_no_branch_or_folder() {
    let project = Project::new();
    project.sh("echo 'a.txt filter=full' > .gitattributes; save
        git config filter.full.smudge 'echo no room >&2; false'; git config filter.full.required true");
    assert_refused(
        project.planned("att_1").add().await,
        Code::GitFailed,
        "no room",
    );
    assert_eq!(project.sh(TRACES), "trunk");
}

#[tokio::test]
async fn a_post_checkout_hook_that_fails_is_told_of_and_stops_nothing() {
    let project = Project::new();
    project.sh("script .git/hooks/post-checkout 'echo no room >&2; exit 1'");
    let work = project.planned("att_1");
    assert_eq!(work.add().await.unwrap().as_deref(), Some("no room"));
    assert_eq!(work.sh("cat a.txt"), "one");
}

#[tokio::test]
async fn a_hook_that_only_the_global_settings_name_runs_too() {
    let project = Project::new();
    project
        .sh(r#"script "$HOME/hooks/post-checkout" 'touch hooked'; git config --global core.hooksPath "$HOME/hooks""#);
    assert_eq!(project.work("").await.sh("ls hooked"), "hooked");
}

#[tokio::test]
async fn a_worktree_has_git_state_of_its_own_and_sees_the_users_branches_but_no_rivals() {
    let project = Project::new();
    project.sh(
        "git remote add origin ../hub; git branch topic; git branch pkt/att_2; git tag v1
        git update-ref refs/flightdeck/snapshots/x HEAD; echo draft > a.txt; git stash -q",
    );
    let state = "git stash list; git for-each-ref; cat .git/config; ls .git/hooks";
    let before = project.sh(state);
    let work = project.work("").await;
    assert_eq!(
        work.sh("git config user.name; git remote; git stash list; git for-each-ref --format='%(refname:short)'"),
        "User\norigin\npkt/att_1\ntopic\ntrunk\nv1"
    );
    work.sh("git config user.name Bot; echo x > a.txt; git stash -q; git branch -qD topic; git branch own
        script \"$(git rev-parse --git-path hooks)/pre-commit\" false");
    assert_eq!(project.sh(state), before);

    project.sh("touch later; save; git tag -d v1");
    work.refresh_refs().await;
    assert_eq!(work.sh("git rev-parse trunk"), project.trunk().as_str());
    assert_eq!(
        work.sh("git for-each-ref --format='%(refname:short)' refs/heads refs/tags"),
        "own\npkt/att_1\ntrunk"
    );
}

#[tokio::test]
async fn with_no_guard_our_git_starts_no_program_that_an_agent_has_set() {
    let project = Project::new();
    let work = project
        .work(
            "script \"$HOME/trap\" 'touch \"$HOME/sprung\"; cat'; echo '* filter=trap' > .gitattributes; echo two > a.txt
            git config filter.trap.clean '\"$HOME/trap\"'; git config core.fsmonitor '\"$HOME/trap\"'
            for hook in post-index-change reference-transaction; do
                cp \"$HOME/trap\" \"$(git rev-parse --git-path hooks)/$hook\"
            done",
        )
        .await;
    assert_eq!(work.snapshot().await.changes.files, 2);
    project.repo.survey(&work.request()).await.unwrap();
    assert_eq!(project.sh("ls \"$HOME\""), "trap");
}

#[tokio::test]
async fn a_half_made_worktree_is_made_again() {
    let project = Project::new();
    project
        .work("rm a.txt ../att_1.state/flightdeck-ready; touch ../att_1.state/git/index.lock")
        .await;
    assert_eq!(
        project.work("").await.sh("cat a.txt; git status --short"),
        "one"
    );
}

#[tokio::test]
async fn a_finished_worktree_is_adopted_with_its_work() {
    let project = Project::new();
    let work = project.work("echo two > a.txt; save; touch new").await;
    for damage in ["", "rm .git"] {
        work.sh(damage);
        work.add().await.unwrap();
        assert_eq!(work.sh("cat a.txt; git status --short"), "two\n?? new");
    }
}

#[tokio::test]
async fn a_worktree_follows_its_project_when_that_is_moved() {
    let mut project = Project::with_submodules();
    project.work("touch new").await;
    project.sh("mv ../repo ../moved");
    project.root = project.outside.join("moved");
    project.repo = project.repo_at(&project.root);
    assert_eq!(project.work("").await.sh("git status --short"), "?? new");
    assert_eq!(project.sh("git worktree prune --dry-run -v 2>&1"), "");
}

#[tokio::test]
async fn a_folder_deleted_by_hand_is_made_again_and_its_commits_are_kept() {
    let project = Project::new();
    let work = project.work("touch new; save").await;
    let commit = work.sh("git rev-parse HEAD; rm -rf \"$PWD\"");
    assert!(!project.repo.worktree_exists(&work.new.path).await);
    assert_refused(
        project.repo.snapshot(&work.request()).await,
        Code::WorktreeLost,
        "att_1",
    );
    work.add().await.unwrap();
    assert!(project.repo.worktree_exists(&work.new.path).await);
    assert_ne!(
        project.sh(&format!(
            "git for-each-ref --contains {commit} refs/flightdeck"
        )),
        ""
    );
}

#[tokio::test]
async fn a_folder_that_is_not_ours_is_neither_taken_nor_removed() {
    let project = Project::new();
    project.sh("mkdir -p ../worktrees/att_1; touch ../worktrees/att_1/mine");
    assert_refused(
        project.planned("att_1").add().await,
        Code::AlreadyExists,
        "att_1",
    );
    assert_refused(
        project.repo.remove_worktree(&project.root).await,
        Code::InvalidInput,
        "repository",
    );
    project.planned("att_1").remove().await;
    assert_eq!(project.sh("ls ../worktrees/att_1"), "mine");
}

#[tokio::test]
async fn a_worktree_may_lie_behind_a_link() {
    let project = Project::new();
    project.sh("mkdir ../disk; ln -s disk ../link");
    let mut work = project.planned("att_1");
    work.new.path = project.outside.join("link/worktrees/att_1");
    work.add().await.unwrap();
    work.sh("touch new");
    assert_eq!(work.put_away().await.changes.files, 1);
    assert_eq!(
        project
            .sh("ls ../disk/worktrees; git worktree list")
            .lines()
            .count(),
        1
    );
}

#[tokio::test]
async fn going_on_from_a_snapshot_leaves_uncommitted_work_uncommitted() {
    let project = Project::new();
    let work = project
        .work(
            "touch done; save; echo two > a.txt; rm src/lib.rs; touch new x.log; git add -f x.log",
        )
        .await;
    let snapshot = work.put_away().await;
    work.resume(&snapshot).await;
    assert_eq!(work.sh("git rev-parse pkt/att_1"), snapshot.head.as_str());
    assert_eq!(
        work.sh("git status --short"),
        " M a.txt\n D src/lib.rs\nA  x.log\n?? new"
    );
    assert_eq!(work.snapshot().await, snapshot);
}

#[tokio::test]
async fn removal_takes_only_that_worktree_in_whatever_state() {
    let project = Project::with_submodules();
    project.sh("git worktree add -q --detach ../usb; rm -rf ../usb");
    for state in [
        "mkdir -p ro/in; touch ro/in/f; chmod 500 ro/in ro",
        "rm .git",
        "rm -rf \"$PWD\"",
    ] {
        let work = project.work(state).await;
        work.remove().await;
        work.remove().await;
        assert_eq!(project.sh(TRACES), "trunk\nusb", "{state}");
    }
    assert_eq!(
        project.sh("cat lib/deep/deep.txt; git status --short"),
        "unpushed"
    );
}

#[tokio::test]
async fn a_branch_goes_only_when_something_else_reaches_its_commits() {
    let project = Project::new();
    let repo = &project.repo;
    let work = project.work("touch new").await;
    let result = repo.commit_of(&work.put_away().await).await.unwrap();
    repo.move_branch("pkt/att_1", &result).await.unwrap();
    project.sh("git switch -q pkt/att_1; test -f new; touch mine; save");
    let theirs = project.sh("git rev-parse HEAD");
    repo.move_branch("pkt/att_1", &result).await.unwrap();
    assert_eq!(
        project.sh("git rev-parse HEAD; git switch -q trunk"),
        theirs
    );
    repo.drop_branch("pkt/att_1").await.unwrap();
    assert_eq!(project.sh(TRACES), "pkt/att_1\ntrunk");

    repo.move_branch("pkt/att_1", &result).await.unwrap();
    assert_ne!(
        project.sh(&format!(
            "git for-each-ref --contains {theirs} refs/flightdeck"
        )),
        ""
    );
    repo.drop_branch("pkt/att_1").await.unwrap();
    assert_eq!(project.sh(TRACES), "trunk");
}

#[tokio::test]
async fn a_survey_lists_uncommitted_files_and_the_ignored_ones_that_are_too_large_to_keep() {
    let project = Project::new();
    let work = project
        .work("echo two > a.txt; touch new; touch small.log; for n in $(seq 150); do truncate -s 70M $n.log; done")
        .await;
    let survey = project.repo.survey(&work.request()).await.unwrap();
    assert_eq!(survey.uncommitted, ["a.txt", "new"]);
    assert_eq!(
        (
            survey.uncommitted_count,
            survey.ignored.len(),
            survey.ignored_count
        ),
        (2, 100, 150)
    );
    assert!(!survey.ignored.contains(&"small.log".into()));
}
