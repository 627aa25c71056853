use super::*;

/// git writes `z` last, so a filter on it runs when all the other files have changed.
const CHANGE: &str = "echo two > a.txt; rm -r src; mkdir dir; seq 9999 > dir/big; echo new > z";
const STATE: &str =
    "git status --short; cat a.txt; ls; find .git -name '*.lock' -o -name 'flightdeck-landing*'";
const BEFORE: &str = "one\na.txt\nsrc";
const AFTER: &str = "two\na.txt\ndir\nz";

/// The places in a publication where git runs something of the user's.
const POINTS: [&str; 3] = ["smudge", "prepared", "committed"];

/// Has git run `action` at `point`, with git's pid in `$PPID`. The action can call `disarm`.
fn trap(project: &Project, point: &str, action: &str) {
    let script = format!(
        "disarm() {{ touch \"$HOME/disarmed\"; }}; test -e \"$HOME/disarmed\" || {{ {action}; }}"
    );
    std::fs::write(project.outside.join("home/trap"), script).unwrap();
    project.sh(&match point {
        "smudge" => {
            "echo 'z filter=trap' > .git/info/attributes; git config filter.trap.smudge '. \"$HOME/trap\"; cat'".into()
        }
        _ => format!("script .git/hooks/reference-transaction 'test $1 != {point} || . \"$HOME/trap\"'"),
    });
}

/// Abandons a publication at `point`, as a server does that dies together with its git.
async fn crash(project: &Project, built: &BuiltLanding, point: &str) {
    trap(
        project,
        point,
        "disarm; kill -STOP $PPID; echo $PPID > \"$HOME/pid\"",
    );
    let stopped = async {
        while !std::fs::read(project.outside.join("home/pid")).is_ok_and(|pid| pid.ends_with(b"\n"))
        {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        project.sh("kill -KILL $(cat \"$HOME/pid\")");
    };
    tokio::select! {
        outcome = project.repo.publish_landing("trunk", built) => panic!("git was not stopped: {outcome:?}"),
        reached = tokio::time::timeout(Duration::from_secs(60), stopped) => reached.unwrap(),
    }
}

#[tokio::test]
async fn a_branch_that_is_not_checked_out_moves_without_touching_any_file() {
    let project = Project::new();
    project.sh("git checkout -qb other; echo edit > a.txt");
    let built = project.work(CHANGE).await.land().await;
    assert_eq!(
        (project.trunk(), project.sh(STATE)),
        (built.commit, " M a.txt\nedit\na.txt\nsrc".into())
    );
}

#[tokio::test]
async fn a_checkout_is_fast_forwarded_as_git_would() {
    let project = Project::new();
    project.sh("script .git/hooks/post-merge 'cat a.txt > \"$HOME/merged\"; exit 1'; touch -t 200101010000 a.txt");
    project.work(CHANGE).await.land().await;
    assert_eq!(project.sh(STATE), AFTER);
    assert_eq!(
        project.sh("cat \"$HOME/merged\"; git reflog -1 --format=%gs"),
        "two\nflightdeck: land"
    );
}

#[tokio::test]
async fn a_base_that_moved_since_the_plan_is_left_alone() {
    let project = Project::new();
    let built = project.work(CHANGE).await.build().await.unwrap();
    project.sh("git commit -q --allow-empty -m later");
    assert_eq!(
        project.repo.publish_landing("trunk", &built).await.unwrap(),
        Published::BaseMoved
    );
    assert_eq!(project.sh(STATE), BEFORE);
}

#[tokio::test]
async fn a_base_that_moves_while_files_are_written_gets_them_back() {
    let project = Project::new();
    let built = project.work(CHANGE).await.build().await.unwrap();
    trap(
        &project,
        "smudge",
        "git update-ref refs/heads/trunk $(git commit-tree -p trunk -m later trunk^{tree})",
    );
    assert_eq!(
        project.repo.publish_landing("trunk", &built).await.unwrap(),
        Published::BaseMoved
    );
    assert_eq!(project.sh(STATE), BEFORE);
}

#[tokio::test]
async fn one_call_lands_although_git_is_killed_once() {
    for point in POINTS {
        let project = Project::new();
        let built = project.work(CHANGE).await.build().await.unwrap();
        trap(&project, point, "disarm; kill -KILL $PPID");
        assert_eq!(
            project.repo.publish_landing("trunk", &built).await.unwrap(),
            Published::Landed,
            "{point}"
        );
        assert_eq!(
            (project.trunk(), project.sh(STATE)),
            (built.commit, AFTER.into()),
            "{point}"
        );
        project.sh("test -e \"$HOME/disarmed\"");
    }
}

#[tokio::test]
async fn a_git_that_is_always_killed_or_vetoed_leaves_the_base_as_it_was() {
    let kill = "kill -KILL $PPID";
    for (point, action, naming) in [
        ("smudge", kill, "was killed"),
        ("prepared", kill, "was killed"),
        ("prepared", "echo vetoed; exit 1", "vetoed"),
    ] {
        let project = Project::new();
        let built = project.work(CHANGE).await.build().await.unwrap();
        trap(&project, point, action);
        assert_refused(
            project.repo.publish_landing("trunk", &built).await,
            Code::GitFailed,
            naming,
        );
        assert_eq!(
            (project.trunk(), project.sh(STATE)),
            (built.onto, BEFORE.into()),
            "{point}"
        );
    }
}

#[tokio::test]
async fn after_a_crash_it_has_landed_or_left_no_trace() {
    for (point, landed) in POINTS.into_iter().zip([false, false, true]) {
        let project = Project::new();
        let work = project.work(CHANGE).await;
        let built = work.build().await.unwrap();
        crash(&project, &built, point).await;
        assert_eq!(work.landed().await.is_some(), landed, "{point}");
        assert_eq!(
            project.sh(STATE),
            if landed { AFTER } else { BEFORE },
            "{point}"
        );
        assert_eq!(
            project.repo.publish_landing("trunk", &built).await.unwrap(),
            Published::Landed
        );
        assert_eq!(project.sh(STATE), AFTER);
    }
}

#[tokio::test]
async fn recovery_takes_back_half_written_files_but_not_the_users_edits() {
    let project = Project::new();
    let built = project.work(CHANGE).await.build().await.unwrap();
    crash(&project, &built, "smudge").await;
    project.sh("seq 9999 | head -c 16384 > dir/big; echo mine > a.txt");
    assert_refused(
        project.repo.publish_landing("trunk", &built).await,
        Code::BaseDirty,
        "changes in a.txt",
    );
    assert_eq!(project.sh(STATE), " M a.txt\nmine\na.txt\nsrc");
}

#[tokio::test]
async fn recovery_finishes_although_the_user_removed_our_lock() {
    let project = Project::new();
    let built = project.work(CHANGE).await.build().await.unwrap();
    crash(&project, &built, "committed").await;
    project.sh("rm .git/index.lock; touch zz; git add zz");
    assert_eq!(
        project.repo.publish_landing("trunk", &built).await.unwrap(),
        Published::Landed
    );
    assert_eq!(project.sh(STATE), format!("A  zz\n{AFTER}\nzz"));
}

#[tokio::test]
async fn the_users_own_locks_are_never_removed() {
    for lock in [
        ".git/index.lock",
        ".git/HEAD.lock",
        ".git/refs/heads/trunk.lock",
    ] {
        let project = Project::new();
        let built = project.work(CHANGE).await.build().await.unwrap();
        project.sh(&format!("touch {lock}"));
        assert_refused(
            project.repo.publish_landing("trunk", &built).await,
            Code::BaseDirty,
            lock,
        );
        assert_eq!(project.sh(STATE), format!("{BEFORE}\n{lock}"));
    }
}

#[tokio::test]
async fn an_edit_hidden_from_git_status_is_not_overwritten() {
    let project = Project::new();
    let built = project.work(CHANGE).await.build().await.unwrap();
    project.sh("git update-index --assume-unchanged a.txt; echo hidden > a.txt");
    assert_refused(
        project.repo.publish_landing("trunk", &built).await,
        Code::GitFailed,
        "a.txt",
    );
    assert_eq!(project.sh(STATE), "hidden\na.txt\nsrc");
}

#[tokio::test]
async fn recovery_removes_nothing_through_a_symlink() {
    let project = Project::new();
    project.sh("ln -s src link; save");
    let built = project
        .work("rm link; cp -R src link; echo new > z")
        .await
        .build()
        .await
        .unwrap();
    crash(&project, &built, "smudge").await;
    // As if git had been killed before it came to the link.
    project.sh("rm -r link; ln -s src link");
    assert_eq!(project.planned("att_1").landed().await, None);
    assert_eq!(project.sh("git status --short"), "");
}
