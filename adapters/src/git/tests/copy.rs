use super::*;

async fn copy(work: &Work<'_>, patterns: &[&str]) -> Result<Vec<String>, GitError> {
    let patterns: Vec<_> = patterns.iter().map(|pattern| pattern.to_string()).collect();
    work.project
        .repo
        .copy_files(&work.project.repo, &work.new.path, &patterns)
        .await
}

#[tokio::test]
async fn files_folders_and_globs_are_copied_and_a_repeat_says_the_same() {
    let project = Project::new();
    project.sh(
        "echo secret > .env; mkdir -p deps/x certs; script deps/x/run 'echo ran'; ln -s x deps/link
        touch certs/a.pem certs/notes src/x.log",
    );
    let work = project.work("").await;
    let patterns = ["./.env", "deps/", "certs/*.pem", "**/*.log", "nothing"];
    let copied = [
        ".env",
        "certs/a.pem",
        "deps/link",
        "deps/x/run",
        "src/x.log",
    ];
    assert_eq!(copy(&work, &patterns).await.unwrap(), copied);
    assert_eq!(
        work.sh("cat .env; deps/link/run; ls certs; echo edited > .env"),
        "secret\nran\na.pem"
    );
    assert_eq!(copy(&work, &patterns).await.unwrap(), copied);
    assert_eq!(work.sh("cat .env"), "edited");
}

#[tokio::test]
async fn tracked_files_git_folders_and_worktrees_are_never_copied() {
    let project = Project::new();
    let work = project.work("echo theirs > both; save").await;
    project.sh("git worktree add -q .pkt-worktrees/att_2");
    project.sh(
        "echo two > a.txt; echo mine > both; touch src/local; git init -q tool; touch tool/f
        git worktree add -q users-own",
    );
    assert_eq!(
        copy(&work, &["*", ".git", ".pkt-worktrees"]).await.unwrap(),
        ["src/local", "tool/f"]
    );
    assert_eq!(
        work.sh("cat a.txt both; ls -A tool; git status --short"),
        "one\ntheirs\nf\n?? src/local\n?? tool/"
    );
}

#[tokio::test]
async fn a_pattern_cannot_leave_the_checkout() {
    let project = Project::new();
    let work = project.work("").await;
    for pattern in ["../home", "/etc/passwd", "src/../..", ""] {
        assert_refused(copy(&work, &[pattern]).await, Code::InvalidConfig, pattern);
    }
}

#[tokio::test]
async fn a_link_stays_one_only_if_it_leads_to_the_worktrees_own_files() {
    let project = Project::new();
    project.sh("mkdir -p ../vault/certs local; echo mine > ../vault/env; echo key > ../vault/certs/key
        ln -s \"$OUTSIDE/vault/env\" local/absolute; ln -s ../../vault/env local/relative; ln -s ../../vault/certs local/certs
        ln -s \"$PWD/a.txt\" local/whole; ln -s ../src local/inner; ln -s /nowhere local/dangling");
    let work = project.work("").await;
    copy(&work, &["local"]).await.unwrap();
    assert_eq!(
        work.sh("find local -type l | sort; cat local/certs/key"),
        "local/inner\nlocal/whole\nkey"
    );
    work.sh("for name in absolute relative certs/key whole inner/lib.rs; do echo theirs > local/$name; done");
    assert_eq!(work.sh("cat a.txt src/lib.rs"), "theirs\ntheirs");
    assert_eq!(
        project.sh("cat ../vault/env ../vault/certs/key; git status --short"),
        "mine\nkey\n?? local/"
    );
}
