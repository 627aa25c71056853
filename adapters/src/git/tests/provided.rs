use super::*;

impl Work<'_> {
    /// Copies `patterns` and runs `setup`, as the server does.
    pub(super) async fn prepare(&self, patterns: &[&str], setup: &str) {
        let repo = &self.project.repo;
        let patterns = patterns.iter().map(|it| it.to_string()).collect::<Vec<_>>();
        repo.begin_preparing(&self.request()).await.unwrap();
        repo.copy_files(repo, &self.new.path, &patterns)
            .await
            .unwrap();
        self.sh(setup);
        repo.end_preparing(&self.new.path).await.unwrap();
    }

    async fn result(&self) -> String {
        let snapshot = self.snapshot().await;
        self.project.sh(&format!(
            "git diff --name-status {} {} | tr '\\t\\n' '  '",
            snapshot.base, snapshot.tree
        ))
    }
}

#[tokio::test]
async fn what_setup_did_stays_out_until_the_agent_touches_it() {
    let project = Project::new();
    let work = project.work("").await;
    let setup = "echo SECRET > local; echo set > a.txt; rm src/lib.rs; ln -s local link; touch staged; git add staged";
    work.prepare(&[], setup).await;
    assert_eq!(work.result().await, "");
    project.sh("! git cat-file -e $(echo SECRET | git hash-object --stdin)");
    work.sh("touch mine; save");
    assert_eq!(work.result().await, "A mine");
    work.sh("echo more >> a.txt; chmod +x staged; mkdir -p src; echo other > src/lib.rs");
    assert_eq!(work.result().await, "M a.txt A mine M src/lib.rs A staged");
}

#[tokio::test]
async fn earlier_work_survives_a_second_setup_in_the_same_folder_or_a_new_one() {
    for remade in [false, true] {
        let project = Project::new();
        let work = project.work("").await;
        let setup = "echo SECRET > local; echo set > shared; rm -f gone";
        work.prepare(&[], setup).await;
        work.sh("echo agent | tee shared gone mine; rm a.txt");
        let snapshot = work.snapshot().await;
        if remade {
            work.resume(&work.put_away().await).await;
        }
        work.prepare(&[], setup).await;
        assert_eq!(work.result().await, "D a.txt A gone A mine A shared");
        assert_eq!(work.snapshot().await.tree, snapshot.tree, "{remade}");
    }
}

#[tokio::test]
async fn an_untouched_file_of_setups_follows_the_base() {
    let project = Project::new();
    let work = project.work("").await;
    work.prepare(&[], "echo set > a.txt").await;
    project.sh("echo newer > a.txt; save");
    work.sh("git checkout -q a.txt; git merge -q trunk; echo set > a.txt");
    assert_eq!(work.result().await, "");
}

#[tokio::test]
async fn repositories_that_setup_made_or_built_in_stay_out_until_touched() {
    let project = Project::with_submodules();
    let work = project.work("").await;
    work.prepare(
        &[],
        "git clone -q \"$OUTSIDE/deep\" tool; touch lib/deep/built",
    )
    .await;
    work.sh("touch mine; save 2> /dev/null");
    assert_eq!(work.result().await, "A mine");
    work.sh("echo agent > tool/deep.txt; echo agent > lib/lib.txt");
    assert_eq!(work.result().await, "M lib A mine A tool");
    work.resume(&work.put_away().await).await;
    work.prepare(&[], "touch lib/deep/built tool/built").await;
    let restored = project.restored(&work.snapshot().await).await;
    assert_eq!(
        project.sh_in(&restored, "cat tool/deep.txt lib/lib.txt"),
        "agent\nagent"
    );
}

#[tokio::test]
async fn a_file_of_the_agents_is_not_taken_for_a_copy_that_appeared_later() {
    let project = Project::new();
    let work = project.work("").await;
    work.prepare(&["data"], "").await;
    work.sh("mkdir data; echo agent > data/new");
    work.resume(&work.put_away().await).await;
    project.sh("mkdir data; echo user | tee data/new data/other");
    work.prepare(&["data"], "").await;
    assert_eq!(
        (work.result().await, work.sh("cat data/*")),
        ("A data/new".into(), "agent\nuser".into())
    );
}

#[tokio::test]
async fn ignored_copies_stay_out_when_they_are_forced_in_or_no_longer_ignored() {
    let project = Project::new();
    project.sh("echo deps >> .gitignore; save; mkdir deps; touch deps/a deps/b");
    let work = project.work("").await;
    work.prepare(&["deps"], "").await;
    work.sh("echo edit > deps/a; git add -f deps/a; touch deps/new; echo > .gitignore");
    assert_eq!(work.result().await, "M .gitignore A deps/new");
}

#[tokio::test]
async fn a_folder_over_the_size_limit_can_be_prepared_again_and_loses_nothing() {
    let project = Project::new();
    let work = project.work("").await;
    work.prepare(&[], "").await;
    work.sh("seq 9999 > big");
    project
        .repo
        .begin_preparing(&SnapshotRequest {
            size_limit: 100,
            ..work.request()
        })
        .await
        .unwrap();
    project.sh("! git cat-file -e $(seq 9999 | git hash-object --stdin)");
    work.prepare(&[], "touch local").await;
    assert_eq!(work.result().await, "A big");
}
