use super::*;

#[tokio::test]
async fn a_subfolder_a_symlink_and_a_linked_worktree_are_one_project() {
    let project = Project::new();
    project.sh("ln -s repo/src ../link; git worktree add -q ../linked");
    for path in ["repo", "repo/src", "repo/.git/refs", "link", "linked/src"] {
        assert_eq!(
            project_root(&local_host(), &project.outside.join(path)).await,
            project.root,
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_path_that_is_missing_or_no_repository_stands_for_itself() {
    let project = Project::new();
    for (path, root) in [("home/.", "home"), ("repo/gone/./x/..", "repo/gone")] {
        assert_eq!(
            project_root(&local_host(), &project.outside.join(path)).await,
            project.outside.join(root)
        );
    }
}

#[tokio::test]
async fn an_empty_git_folder_makes_no_repository() {
    let project = Project::new();
    project.sh("mkdir src/.git \"$OUTSIDE/.git\"");
    for (path, root) in [("home", "home"), ("repo/src", "repo")] {
        assert_eq!(
            project_root(&local_host(), &project.outside.join(path)).await,
            project.outside.join(root)
        );
    }
}

#[tokio::test]
async fn a_submodule_is_a_project_of_its_own() {
    let project = Project::with_submodules();
    project.sh("git -C lib worktree add -q --detach \"$OUTSIDE/linked\"");
    for path in ["repo/lib", "linked"] {
        assert_eq!(
            project_root(&local_host(), &project.outside.join(path)).await,
            project.root.join("lib")
        );
    }
}

#[tokio::test]
async fn a_launch_reports_uncommitted_work_and_changes_no_byte() {
    let project = Project::new();
    project.sh("echo two > a.txt; touch src/lib.rs flightdeck.toml x.log $(seq 200)");
    let before = project.sh("fingerprint");
    let point = project
        .repo
        .launch_point(&project.root.join("src"), None)
        .await
        .unwrap();
    assert_eq!(
        (&point.checkout, &*point.branch, &point.commit),
        (&project.root, "trunk", &project.trunk())
    );
    let uncommitted = project.repo.uncommitted(&point).await.unwrap();
    assert_eq!(uncommitted.len(), 100);
    assert_eq!(uncommitted[..2], ["flightdeck.toml", "a.txt"]);
    assert_eq!(project.sh("fingerprint"), before);
}

#[tokio::test]
async fn uncommitted_work_is_that_of_the_checkout_of_the_base() {
    let project = Project::new();
    project.sh("git branch idle; git worktree add -q ../other; touch here ../other/there");
    for (base, uncommitted) in [("other", vec!["there"]), ("idle", vec![])] {
        let point = project
            .repo
            .launch_point(&project.root, Some(base))
            .await
            .unwrap();
        assert_eq!(project.repo.uncommitted(&point).await.unwrap(), uncommitted);
    }
}

#[tokio::test]
async fn a_launch_needs_a_repository_with_a_commit_on_a_branch() {
    let project = Project::new();
    project.sh("git init -q ../empty; git checkout -q --detach");
    let refusals = [
        ("gone", Code::NotARepository, "does not exist"),
        ("repo/a.txt", Code::NotARepository, "not a folder"),
        ("home", Code::NotARepository, "git init"),
        ("empty", Code::NoCommits, "first commit"),
        ("repo", Code::DetachedHead, "--base"),
    ];
    for (folder, code, naming) in refusals {
        let folder = project.outside.join(folder);
        assert_refused(
            project.repo_at(&folder).launch_point(&folder, None).await,
            code,
            naming,
        );
    }
    assert_eq!(
        project
            .repo
            .launch_point(&project.root, Some("trunk"))
            .await
            .unwrap()
            .commit,
        project.trunk()
    );
}

#[tokio::test]
async fn a_base_is_exactly_the_name_of_a_local_branch() {
    let project = Project::new();
    project.sh("git tag v1; git branch team/x");
    for name in [
        "--all", "-b", "trunk~0", "v1", "team", "tr*", "", "a\nb", "a\0b",
    ] {
        assert_refused(
            project.repo.launch_point(&project.root, Some(name)).await,
            Code::UnknownBranch,
            name,
        );
    }
}

#[tokio::test]
async fn a_launch_needs_git_and_needs_lfs_if_the_repository_does() {
    let project = Project::new();
    project.sh("echo '# *.bin filter=lfs' > .gitattributes; save; mkdir ../bin; ln -s \"$(command -v git)\" ../bin");
    let with_path = |folder: &str| {
        let folder = project.outside.join(folder).to_str().unwrap().to_owned();
        let environment = project
            .repo
            .environment
            .clone()
            .with("PATH", &folder)
            .with("GIT_EXEC_PATH", folder);
        Repo {
            environment,
            ..project.repo.clone()
        }
    };
    assert_refused(
        with_path("home").launch_point(&project.root, None).await,
        Code::NotInstalled,
        "`git`",
    );
    with_path("bin")
        .launch_point(&project.root, None)
        .await
        .unwrap();
    project.sh("echo '*.bin filter=lfs -text' > src/.gitattributes; save");
    assert_refused(
        with_path("bin").launch_point(&project.root, None).await,
        Code::LfsMissing,
        "git lfs install",
    );
    project.sh("script ../bin/git-lfs true");
    with_path("bin")
        .launch_point(&project.root, None)
        .await
        .unwrap();
}

#[tokio::test]
async fn libgit2_and_the_program_read_the_same_files() {
    let project = Project::new();
    project.sh("printf 'a\\0\\377' > '*'; ln -s a.txt link; save; echo uncommitted > a.txt");
    let commit = project.trunk();
    for path in [
        "a.txt",
        "src/lib.rs",
        "*",
        "link",
        "src",
        "src/",
        "missing",
        "a.txt/x",
        "*.txt",
    ] {
        let direct = objects::read_in_process(&project.root, &commit, path).unwrap();
        assert_eq!(
            project.repo.read_by_program(&commit, path).await.unwrap(),
            direct,
            "{path}"
        );
    }
    assert_eq!(
        project
            .repo
            .read_file(&commit, "a.txt")
            .await
            .unwrap()
            .unwrap(),
        b"one\n"
    );
    assert_refused(
        project
            .repo
            .read_file(&"1".repeat(40).into(), "a.txt")
            .await,
        Code::GitFailed,
        "ls-tree",
    );
}

#[tokio::test]
async fn a_partial_clone_is_read_by_the_program() {
    let project = Project::new();
    project.sh("git config uploadpack.allowFilter true; git clone -qn --no-local --filter=blob:none . ../partial");
    let partial = project.repo_at(&project.outside.join("partial"));
    assert_eq!(
        partial
            .read_file(&project.trunk(), "a.txt")
            .await
            .unwrap()
            .unwrap(),
        b"one\n"
    );
}

#[tokio::test]
async fn repositories_that_libgit2_cannot_open_work_from_launch_to_landing() {
    let has_reftable = Project::new()
        .sh("git init -h 2>&1 || true")
        .contains("ref-format");
    for options in ["--object-format=sha256"]
        .into_iter()
        .chain(has_reftable.then_some("--ref-format=reftable"))
    {
        let project = Project::with_init(options);
        let point = project
            .repo
            .launch_point(&project.root, None)
            .await
            .unwrap();
        assert_eq!(
            project
                .repo
                .read_file(&point.commit, "a.txt")
                .await
                .unwrap()
                .unwrap(),
            b"one\n"
        );
        project.work("echo two > a.txt").await.land().await;
        assert_eq!(project.sh("cat a.txt; git status --short"), "two");
    }
}

#[tokio::test]
async fn a_bare_repository_with_linked_worktrees_launches_and_lands() {
    let mut project = Project::new();
    project.sh(
        "git clone -q --bare . ../bare.git; cd ../bare.git; git worktree add -q ../linked trunk
        git config user.name User; git config user.email user@example.com",
    );
    let linked = project.outside.join("linked");
    project.root = project_root(&local_host(), &linked).await;
    assert_eq!(project.root, project.outside.join("bare.git"));
    project.repo = project.repo_at(&project.root);
    assert_eq!(
        project
            .repo
            .launch_point(&linked, None)
            .await
            .unwrap()
            .checkout,
        linked
    );
    project.work("echo two > a.txt").await.land().await;
    assert_eq!(
        project.sh_in(&linked, "cat a.txt; git status --short"),
        "two"
    );
}
