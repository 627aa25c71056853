//! Repositories as people have them: with LFS, git-crypt or submodules, cut down, or bare.

use super::*;
use crate::component;
use crate::git_cases::add_unpushed_submodule;

on_every_host!(
    lfs_files_are_read_added_and_landed,
    files_under_git_crypt_are_plain_to_the_agent_and_land_encrypted,
    a_submodule_is_filled_in_the_worktree_and_on_the_stage,
    a_clone_may_be_sparse_shallow_and_partial,
    a_bare_layout_copies_checks_and_lands_from_its_top,
    a_file_that_was_committed_before_its_attribute_is_no_edit,
);

async fn with_extension(kind: Kind, name: &str) -> Site {
    let site = Site::on(kind).await;
    site.install(&component::git_extensions().join(name));
    site
}

async fn lfs_files_are_read_added_and_landed(kind: Kind) {
    let site = with_extension(kind, "git-lfs").await;
    site.sh("git lfs install; git lfs track '*.bin'; echo old >old.bin; save")
        .await;
    let attempt = site
        .run(
            "grep -x old old.bin && echo new >new.bin",
            &["--check", "grep -x old old.bin && grep -x new new.bin"],
        )
        .await;
    site.assert_checks(&attempt, "PASSED");
    site.land(&attempt).await;
    assert_mentions(
        &site.sh("git cat-file blob trunk:new.bin").await,
        &["oid sha256"],
    );
    assert_eq!(site.sh("cat new.bin; git status --porcelain").await, "new");
}

async fn files_under_git_crypt_are_plain_to_the_agent_and_land_encrypted(kind: Kind) {
    let site = with_extension(kind, "git-crypt").await;
    site.sh("git-crypt init -k team; echo 'vault filter=git-crypt-team' >.gitattributes; echo hidden >vault; save")
        .await;
    let attempt = site
        .run(
            "grep -x hidden vault && echo more >>vault",
            &["--check", "grep -x more vault"],
        )
        .await;
    site.assert_checks(&attempt, "PASSED");
    site.land(&attempt).await;
    assert_eq!(
        site.sh("cat vault; git cat-file blob trunk:vault | head -c 9 | tail -c 8")
            .await,
        "hidden\nmore\nGITCRYPT"
    );
}

async fn a_submodule_is_filled_in_the_worktree_and_on_the_stage(kind: Kind) {
    let site = Site::on(kind).await;
    add_unpushed_submodule(&site);
    let attempt = site
        .run(
            "cp lib/unpushed.txt b",
            &["--check", "grep never lib/unpushed.txt"],
        )
        .await;
    site.assert_checks(&attempt, "PASSED");
    site.repo.commit("moved", "");
    site.land(&attempt).await;
    assert_eq!(site.landed_files(), "b");
}

async fn a_clone_may_be_sparse_shallow_and_partial(kind: Kind) {
    let site = Site::on(kind).await;
    site.sh("mkdir app docs; echo x >app/x; echo y >docs/y; save; git config uploadpack.allowFilter true
        cd ..; mv repo hub; git clone -q --depth 1 --filter=blob:none --sparse file://$PWD/hub repo; cd repo
        git sparse-checkout set app; git config user.name Test; git config user.email test@example.test")
        .await;
    let attempt = site
        .run(
            "test ! -e docs && echo more >>app/x",
            &["--check", "grep y docs/y"],
        )
        .await;
    site.assert_checks(&attempt, "PASSED");
    site.repo.commit("README.md", "moved\n");
    site.land(&attempt).await;
    assert_eq!(
        (site.landed_files(), site.repo.has("docs")),
        ("app/x".into(), false)
    );
}

async fn a_bare_layout_copies_checks_and_lands_from_its_top(kind: Kind) {
    let site = Site::on(kind).await;
    site.repo.write(
        ".mcp.json",
        r#"{ "mcpServers": { "handbook": { "command": "true" } } }"#,
    );
    site.repo.commit(
        "flightdeck.toml",
        "[worktree]\ncopy = '.env'\n[checks]\ncommands = 'test -f .env'",
    );
    site.sh("mkdir ../box; cd ../box; git clone -q --bare ../repo .bare; echo 'gitdir: ./.bare' >.git; git worktree add -q trunk
        git config user.name Test; git config user.email test@example.test; echo A=1 >trunk/.env")
        .await;
    assert_mentions(
        &site.sh("flightdeck mcp list --repo ../box/trunk").await,
        &["handbook"],
    );
    for (from, file) in [("../box/trunk", "b"), ("../box", "c")] {
        let attempt = site
            .run(
                &format!("touch {file}"),
                &["--repo", from, "--base", "trunk"],
            )
            .await;
        site.assert_checks(&attempt, "PASSED");
        site.land(&attempt).await;
        assert!(site.path("box/trunk").join(file).exists());
    }
}

async fn a_file_that_was_committed_before_its_attribute_is_no_edit(kind: Kind) {
    let site = Site::on(kind).await;
    site.sh(r"printf 'one\r\n' >old.dat; save; touch -d '1 hour ago' old.dat; git update-index -q --refresh
        echo '*.dat text eol=lf' >.gitattributes; git add .gitattributes; git commit -qm Attributes")
        .await;
    let attempt = site.run("touch b", &["--check", "true"]).await;
    site.assert_checks(&attempt, "PASSED");
    site.land(&attempt).await;
    assert_eq!(site.landed_files(), "b");
}
