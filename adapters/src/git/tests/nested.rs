use super::*;

#[tokio::test]
async fn submodules_are_filled_from_the_users_copies_with_no_network() {
    let project = Project::with_submodules();
    project.sh("rm -rf ../lib ../deep");
    let configs = "cat .git/config .git/modules/lib/config; git status --short";
    let before = project.sh(configs);
    let work = project.work("").await;
    assert_eq!(
        work.sh("cat lib/lib.txt lib/deep/deep.txt; git status --short"),
        "unpushed\nunpushed"
    );
    assert_eq!(
        work.sh("git -C lib remote get-url origin"),
        project.sh("git -C lib remote get-url origin")
    );
    assert_eq!(work.snapshot().await.changes.files, 0);
    assert_eq!(project.sh(configs), before);
}

#[tokio::test]
async fn a_submodule_that_the_user_lacks_comes_from_its_remote_or_stays_empty() {
    let project = Project::with_submodules();
    project
        .sh("git -C lib push -q origin HEAD:refs/heads/pushed; rm -rf lib .git/modules; mkdir lib");
    let work = project.work("").await;
    assert_eq!(work.sh("ls -A lib; git status --short"), "");
    work.remove().await;
    project.sh("git config --global protocol.file.allow always");
    assert_eq!(project.work("").await.sh("cat lib/lib.txt"), "unpushed");
}

#[test]
fn a_relative_submodule_url_starts_from_the_outer_remote() {
    for (outer, url, whole) in [
        (
            "https://example.com/team/app.git",
            "../lib.git",
            "https://example.com/team/lib.git",
        ),
        (
            "git@example.com:team/app",
            "../../other/lib",
            "git@example.com:other/lib",
        ),
        ("/srv/app/", "./lib", "/srv/app/lib"),
        (
            "/srv/app",
            "https://example.com/lib",
            "https://example.com/lib",
        ),
    ] {
        assert_eq!(submodule::resolve_url(outer, url), whole);
    }
}

/// Checks that `probe` prints the same in the worktree, in a restored folder and in a worktree made again.
async fn assert_comes_back(work: &Work<'_>, probe: &str) {
    let expected = work.sh(probe);
    let snapshot = work.put_away().await;
    assert_eq!(
        work.project
            .sh_in(&work.project.restored(&snapshot).await, probe),
        expected
    );
    work.resume(&snapshot).await;
    assert_eq!(work.sh(probe), expected);
    assert_eq!(work.snapshot().await.tree, snapshot.tree);
}

#[tokio::test]
async fn nested_repositories_come_back_with_their_files_and_commits() {
    let project = Project::new();
    project.sh("touch second; save");
    let script = "git init -q fresh; echo draft > fresh/f
        git clone -q --no-local --depth 1 \"$OUTSIDE/repo\" shallow
        git init -q -b main app; cd app; echo 1 > f; save one; git tag -am tag v1
        git checkout -qb side; echo 2 > f; save two; git checkout -q main; echo dirty > f
        git init -q inner; echo inner > inner/f";
    let probe = "cat fresh/f app/f app/inner/f; git -C fresh status --short; git -C shallow log --format=%H
        cd app; git status --short --branch; git for-each-ref; git log --format=%s side; git fsck --no-dangling";
    assert_comes_back(&project.work(script).await, probe).await;
}

#[tokio::test]
async fn a_repository_made_over_tracked_files_comes_back_too() {
    let project = Project::new();
    let work = project
        .work("cd src; git init -q; save inner; echo more >> lib.rs")
        .await;
    assert_eq!(
        project.files(&work.snapshot().await),
        ".gitignore a.txt src/lib.rs"
    );
    assert_comes_back(
        &work,
        "cd src; cat lib.rs; git log --format=%H; git status --short",
    )
    .await;
}

#[tokio::test]
async fn edits_and_commits_inside_submodules_come_back() {
    let project = Project::with_submodules();
    let work = project
        .work("cd lib; echo agent > lib.txt; save agent; touch new; echo edit > deep/deep.txt")
        .await;
    assert_comes_back(
        &work,
        "cd lib; cat lib.txt deep/deep.txt; git log --format=%H; git status --short",
    )
    .await;
    assert_eq!(
        project.sh("cat lib/lib.txt; git status --short"),
        "unpushed"
    );
}

#[tokio::test]
async fn files_written_into_an_empty_submodule_are_kept() {
    let project = Project::with_submodules();
    let work = project
        .work("rm -rf lib; mkdir lib; echo mine > lib/f")
        .await;
    assert_comes_back(&work, "cat lib/f").await;
}

#[tokio::test]
async fn nested_history_counts_toward_the_size_limit() {
    let project = Project::new();
    let work = project
        .work("git init -q app; cd app; head -c 200000 /dev/urandom > f; save")
        .await;
    let request = SnapshotRequest {
        size_limit: 100_000,
        ..work.request()
    };
    assert_refused(
        project.repo.snapshot(&request).await,
        Code::SnapshotTooLarge,
        "app/.git",
    );
}

#[tokio::test]
async fn a_gitlink_lands_only_once_others_could_fetch_it() {
    let project = Project::with_submodules();
    let work = project.work("git init -q app; touch app/f").await;
    assert_refused(
        work.plan().await,
        Code::UnfetchableGitlink,
        "app is a nested repository",
    );
    work.sh("rm -rf app; echo agent > lib/lib.txt");
    assert_refused(
        work.plan().await,
        Code::UnfetchableGitlink,
        "lib has uncommitted changes",
    );
    work.sh("cd lib; save");
    assert_refused(
        work.plan().await,
        Code::UnfetchableGitlink,
        "lib is at a commit that exists only",
    );
    work.sh("git -C lib push -q origin HEAD:refs/heads/agent");
    work.land().await;
    assert_eq!(
        project.sh("git rev-parse trunk:lib"),
        work.sh("git -C lib rev-parse HEAD")
    );
}

#[tokio::test]
async fn a_landing_is_staged_with_its_submodules() {
    let project = Project::with_submodules();
    project.work("touch new").await.staged().await;
    assert_eq!(
        project.sh_in(
            &project.stage(),
            "cat lib/deep/deep.txt; git status --short"
        ),
        "unpushed\nA  new"
    );
}

#[tokio::test]
async fn an_agents_own_worktrees_come_back_without_a_copy_of_the_projects_history() {
    let project = Project::new();
    project.sh("head -c 200000 /dev/urandom > big; save");
    let script = "git worktree add -q --detach clean; (cd clean; touch f; save)
        git worktree add -q dirty; echo edit > dirty/a.txt";
    let work = project.work(script).await;
    let request = SnapshotRequest {
        size_limit: 100_000,
        ..work.request()
    };
    assert_eq!(
        project.repo.snapshot(&request).await.unwrap(),
        work.snapshot().await
    );
    assert_comes_back(
        &work,
        "git -C clean log --format=%H; cd dirty; cat a.txt; git status --short --branch",
    )
    .await;
}

#[tokio::test]
async fn an_agents_own_worktree_comes_back_when_all_of_it_is_committed() {
    let project = Project::new();
    let work = project
        .work("git worktree add -q --detach inner; cd inner; echo kept > f; save")
        .await;
    assert_comes_back(&work, "cd inner; cat f; git log --format=%H").await;
}

#[tokio::test]
async fn every_stash_of_a_nested_repository_or_a_submodule_comes_back() {
    let project = Project::with_submodules();
    let script = "git init -q app; (cd app; echo 0 > lib.txt; save)
        for folder in app lib; do for n in 1 2 3; do
            echo $n > $folder/lib.txt; echo $n > $folder/new; git -C $folder stash -qum \"try $n\"
        done; done";
    let probe = "for folder in app lib; do git -C $folder stash list; for n in 0 1 2; do git -C $folder stash show -up $n; done; done";
    assert_comes_back(&project.work(script).await, probe).await;
}
