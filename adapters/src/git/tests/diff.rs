use super::*;

const EVERY_KIND: &str =
    "git mv src/lib.rs 'src/\"新\".rs'; echo 21 | tee -a src/*; printf '\\0' > bin; echo star > '*'
    rm a.txt; mkdir a.txt; echo in > a.txt/in; rm .gitignore; ln -s bin .gitignore; echo bell > \"$(printf 'b\\007')\"";

async fn page(project: &Project, snapshot: &Snapshot, cap: usize) -> (Vec<FileChange>, Vec<Patch>) {
    let files = project
        .repo
        .diff_summary(&snapshot.base, &snapshot.tree)
        .await
        .unwrap();
    let patches = project
        .repo
        .patches(
            &snapshot.base,
            &snapshot.tree,
            &files[..files.len().min(100)],
            cap,
        )
        .await;
    (files, patches.unwrap())
}

#[tokio::test]
async fn each_file_gets_its_kind_its_counts_and_its_own_patch() {
    let project = Project::new();
    let snapshot = project.work(EVERY_KIND).await.snapshot().await;
    let (files, patches) = page(&project, &snapshot, 10_000).await;
    let rows = files.iter().map(|f| {
        format!(
            "{:?} {} +{} -{} {}",
            f.kind,
            f.path.display(),
            f.additions,
            f.deletions,
            f.binary
        )
    });
    let expected = [
        "Added * +1 -0 false",
        "Modified .gitignore +1 -1 false",
        "Deleted a.txt +0 -1 false",
        "Added a.txt/in +1 -0 false",
        "Added b\u{7} +1 -0 false",
        "Added bin +0 -0 true",
        "Renamed src/\"新\".rs +1 -0 false",
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
    assert_eq!(files[6].old_path.as_deref(), Some(Path::new("src/lib.rs")));
    for ((file, patch), end) in files
        .iter()
        .zip(&patches)
        .zip(["+star", "of file", "-one", "+in", "+bell", "differ", "+21"])
    {
        assert!(
            patch.text.trim_end().ends_with(end) && !patch.truncated,
            "{patch:?}"
        );
        assert_eq!(
            *patch,
            project
                .repo
                .patch_part(&snapshot.base, &snapshot.tree, file, 0, 10_000)
                .await
                .unwrap()
        );
    }
}

#[tokio::test]
async fn the_users_diff_settings_change_nothing() {
    let project = Project::new();
    let snapshot = project.work(EVERY_KIND).await.snapshot().await;
    let plain = page(&project, &snapshot, 10_000).await;
    project.sh("echo '* diff=odd' > .git/info/attributes
        for setting in diff.external=false diff.odd.textconv=false diff.odd.command=false color.ui=always \
            diff.noprefix=true diff.renames=false diff.context=9 core.abbrev=5 diff.orderFile=gone; do
            git config \"${setting%=*}\" \"${setting#*=}\"
        done");
    assert_eq!(page(&project, &snapshot, 10_000).await, plain);
}

#[tokio::test]
async fn a_huge_file_is_capped_and_holds_up_none_of_thousands() {
    let project = Project::new();
    let work = project
        .work("seq 1500000 > 0-huge; mkdir many; cd many; seq 5000 | xargs touch")
        .await;
    let snapshot = work.snapshot().await;
    let (files, patches) = page(&project, &snapshot, 1000).await;
    assert_eq!(
        (files.len(), snapshot.changes.files, patches.len()),
        (5001, 5001, 100)
    );
    assert!(patches[0].truncated && patches[0].text.len() == 1000);
    assert!(
        patches[1..]
            .iter()
            .all(|patch| patch.text.contains("new file") && !patch.truncated)
    );
}

#[tokio::test]
async fn the_parts_of_a_patch_join_up_without_splitting_a_character() {
    let project = Project::new();
    let snapshot = project
        .work("yes 汉字 | head -n 100 > text")
        .await
        .snapshot()
        .await;
    let (files, whole) = page(&project, &snapshot, 10_000).await;
    let mut part = page(&project, &snapshot, 201).await.1.remove(0);
    let mut joined = part.text.clone();
    while part.truncated {
        part = project
            .repo
            .patch_part(
                &snapshot.base,
                &snapshot.tree,
                &files[0],
                part.next_offset,
                101,
            )
            .await
            .unwrap();
        joined += &part.text;
    }
    assert_eq!(joined, whole[0].text);
}

#[tokio::test]
async fn a_window_gives_the_parts_that_git_would_and_no_others() {
    let project = Project::new();
    let snapshot = project
        .work("yes 界 | head -n 100 > big")
        .await
        .snapshot()
        .await;
    let repo = &project.repo;
    let base = &snapshot.base;
    let tree = &snapshot.tree;
    let file = &repo.diff_summary(base, tree).await.unwrap()[0];
    let [short, rest] = [100, 9999].map(|limit| repo.patch_window(base, tree, file, 200, limit));
    let short = short.await.unwrap();
    let rest = rest.await.unwrap();
    for (window, offset, limit) in [
        (&short, 200, 100),
        (&short, 251, 33),
        (&rest, 300, 9999),
        (&rest, 300, 7),
    ] {
        assert_eq!(
            window.part(offset, limit),
            Some(
                repo.patch_part(base, tree, file, offset, limit)
                    .await
                    .unwrap()
            )
        );
    }
    assert_eq!(
        [short.part(199, 10), short.part(250, 51), short.part(301, 1)],
        [None, None, None]
    );
}
