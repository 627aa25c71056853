use futures::future::join_all;

use super::*;

#[tokio::test]
async fn everything_comes_back_and_what_is_ignored_is_no_part_of_the_result() {
    let project = Project::new();
    let script = "echo two > a.txt; rm src/lib.rs; script 'new dir/\"运行\"' 'echo ran'; ln -s a.txt link; touch x.log";
    let snapshot = project.work(script).await.put_away().await;
    assert_eq!(
        (
            snapshot.changes.files,
            snapshot.changes.additions,
            snapshot.changes.deletions
        ),
        (4, 4, 21)
    );
    let restored = project.restored(&snapshot).await;
    assert_eq!(
        project.sh_in(&restored, "ls; cat link; new*/*"),
        "a.txt\nlink\nnew dir\nx.log\ntwo\nran"
    );
    assert_refused(
        project.repo.restore(&snapshot, &restored).await,
        Code::AlreadyExists,
        "restored",
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn names_that_are_not_utf8_are_kept_and_landed() {
    let project = Project::new();
    let work = project.work("echo kept > \"$(printf 'caf\\351')\"").await;
    let restored = project.restored(&work.snapshot().await).await;
    work.land().await;
    for folder in [&restored, &project.root] {
        assert_eq!(
            project.sh_in(folder, "cat \"$(printf 'caf\\351')\""),
            "kept"
        );
    }
}

#[tokio::test]
async fn a_restore_that_fails_writes_nothing() {
    let project = Project::new();
    let snapshot = project
        .work("echo 'z filter=broken' > .gitattributes; touch z")
        .await
        .snapshot()
        .await;
    project.sh("git config filter.broken.smudge false; git config filter.broken.required true");
    assert_refused(
        project
            .repo
            .restore(&snapshot, &project.outside.join("to"))
            .await,
        Code::GitFailed,
        "broken",
    );
    assert_eq!(project.sh("ls -A .."), "home\nrepo\nworktrees");
}

#[tokio::test]
async fn a_snapshot_needs_no_identity_lock_hook_or_key_and_touches_no_index() {
    let project = Project::new();
    let work = project
        .work("touch staged; git add staged; touch new")
        .await;
    let obstacles = "git config --remove-section user; git config commit.gpgSign true; git config gpg.program false
        cd \"$(git rev-parse --git-dir)\"; touch index.lock
        for hook in reference-transaction post-index-change; do script hooks/$hook 'touch \"$HOME/ran\"'; done";
    project.sh(obstacles);
    work.sh(obstacles);
    let state = "ls ../home; cd ../worktrees/att_1.state/git; fingerprint | grep -v ' ./objects/'";
    let before = project.sh(state);
    assert_eq!(
        project.files(&work.snapshot().await),
        ".gitignore a.txt new src/lib.rs staged"
    );
    assert_eq!(project.sh(state), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_and_repeated_snapshots_of_one_state_are_one() {
    let project = Project::new();
    let work = project.work("touch new").await;
    let all = join_all((0..6).map(|_| work.snapshot())).await;
    assert!(all.iter().all(|snapshot| *snapshot == all[0]));
    let request = SnapshotRequest {
        previous: Some(all[0].clone()),
        ..work.request()
    };
    assert_eq!(project.repo.snapshot(&request).await.unwrap(), all[0]);
    work.sh("save");
    let committed = project.repo.snapshot(&request).await.unwrap();
    assert!(committed.tree == all[0].tree && committed.head != all[0].head);
    assert_eq!(
        project
            .sh("git for-each-ref refs/flightdeck")
            .lines()
            .count(),
        2
    );
}

#[tokio::test]
async fn edits_hidden_from_git_status_are_taken() {
    let project = Project::new();
    let script =
        "git update-index --assume-unchanged a.txt; git update-index --skip-worktree src/lib.rs
        echo two > a.txt; echo hidden > src/lib.rs";
    let restored = project
        .restored(&project.work(script).await.snapshot().await)
        .await;
    assert_eq!(
        project.sh_in(&restored, "cat a.txt src/lib.rs"),
        "two\nhidden"
    );
}

#[tokio::test]
async fn a_sparse_checkout_deletes_nothing_and_loses_nothing() {
    let project = Project::new();
    project.sh("mkdir far; touch far/a far/b; save; git sparse-checkout set --sparse-index src");
    let work = project
        .work("test ! -e far; mkdir far; echo edit > far/a; touch far/new")
        .await;
    let snapshot = work.put_away().await;
    assert_eq!(
        project.files(&snapshot),
        ".gitignore a.txt far/a far/b far/new src/lib.rs"
    );
    work.resume(&snapshot).await;
    assert_eq!(work.sh("cat far/a"), "edit");
    assert_eq!(work.land().await.tree, snapshot.tree);
    assert_eq!(project.sh("test ! -e far; git status --short"), "");
}

#[tokio::test]
async fn files_folders_and_symlinks_may_take_each_others_place() {
    let project = Project::new();
    let work =
        project.work("rm a.txt; mkdir a.txt; touch a.txt/in; mv src moved; ln -s moved src; echo >> src/lib.rs").await;
    assert_eq!(
        project.files(&work.snapshot().await),
        ".gitignore a.txt/in moved/lib.rs src"
    );
    work.land().await;
    assert_eq!(project.sh("readlink src; git status --short"), "moved");
}

#[tokio::test]
async fn a_worktree_without_its_git_file_is_not_taken_for_the_users_repository() {
    let project = Project::new();
    let work = project.work("touch new; rm .git").await;
    project.sh("touch users-own");
    assert!(!project.repo.worktree_exists(&work.new.path).await);
    assert_eq!(
        project.files(&work.snapshot().await),
        ".gitignore a.txt new src/lib.rs"
    );
}

#[tokio::test]
async fn commits_stay_reachable_wherever_head_went() {
    let project = Project::new();
    let work = project
        .work("touch one; save branch; git checkout -q --detach trunk; touch two; save detached")
        .await;
    let snapshot = work.put_away().await;
    assert_eq!(project.sh("git branch --list 'pkt/*'"), "");
    assert_eq!(
        project.sh(&format!("git log --format=%s {}^@ | sort", snapshot.commit)),
        "branch\ndetached\nfirst"
    );
}

#[tokio::test]
async fn copied_files_stay_out_even_when_committed() {
    let project = Project::new();
    project.sh("touch .env; mkdir deps; git init -q deps/x; seq 9999 > deps/big");
    let work = project.work("").await;
    work.prepare(&[".env", "deps", "a.txt"], "").await;
    work.sh("save; touch new");
    let request = SnapshotRequest {
        size_limit: 100,
        ..work.request()
    };
    assert_eq!(
        project.files(&project.repo.snapshot(&request).await.unwrap()),
        ".gitignore a.txt new src/lib.rs"
    );
}

#[tokio::test]
async fn too_much_new_data_is_refused_before_any_is_stored() {
    let project = Project::new();
    let script =
        "mkdir data many; dd if=/dev/zero of=data/huge bs=1 count=0 seek=2147483648; touch small
        for n in 1 2 3; do seq 9999 > many/$n; done";
    let work = project.work(script).await;
    let before = project.sh("git count-objects");
    assert_refused(
        project.repo.snapshot(&work.request()).await,
        Code::SnapshotTooLarge,
        "data/huge (2.0 GiB), many (",
    );
    assert_eq!(project.sh("git count-objects"), before);
}

#[tokio::test]
async fn the_base_advances_when_the_agent_takes_in_new_commits() {
    for (step, advances) in [
        ("true", false),
        ("git merge -q --no-edit trunk", true),
        ("git rebase -q trunk", true),
    ] {
        let project = Project::new();
        let work = project.work("touch mine; save").await;
        project.sh("touch theirs; save");
        let taken_in = project.trunk();
        work.refresh_refs().await;
        work.sh(step);
        project.sh("touch later; save");
        let snapshot = work.snapshot().await;
        assert_eq!(
            (&snapshot.base, snapshot.changes.files),
            (if advances { &taken_in } else { &work.new.base }, 1)
        );
    }
}

#[tokio::test]
async fn an_uncommitted_merge_counts_once_its_conflicts_are_resolved() {
    let project = Project::new();
    let work = project.work("echo mine > a.txt; save").await;
    project.sh("echo theirs > a.txt; save");
    work.refresh_refs().await;
    work.sh("git merge -q trunk || true");
    assert_refused(work.plan().await, Code::MergeConflict, "a.txt");
    work.sh("echo both > a.txt");
    let snapshot = work.put_away().await;
    assert_eq!(snapshot.base, project.trunk());
    work.resume(&snapshot).await;
    work.land().await;
    assert_eq!(project.sh("cat a.txt"), "both");
}
