//! No variable, link or editable install leads a check to the checkout's code, or to a rival's build.

use super::*;
use crate::component;

const NODE_WORKSPACE: &str = r#"echo node_modules/ >>.gitignore; mkdir -p pkg/sum
    echo 'module.exports = (a, b) => a + b' >pkg/sum/index.js
    echo "require('assert').equal(require('sum')(require('two'), 2), 4)" >verify.js; save
    mkdir -p node_modules/two; echo 'module.exports = 2' >node_modules/two/index.js"#;

#[tokio::test]
async fn a_project_with_no_setup_borrows_node_modules_and_its_own_packages_are_the_results() {
    let _ = component::node();
    for target in ["../pkg/sum", "$PWD/pkg/sum"] {
        let site = Site::local().await;
        site.sh(&format!(
            "{NODE_WORKSPACE}; ln -s {target} node_modules/sum; node verify.js"
        ))
        .await;
        let before = site.own_state().await;
        let check = ["--check", "node verify.js && rm -r node_modules/two"];
        site.assert_checks(
            &site
                .run("echo 'module.exports = () => 0' >pkg/sum/index.js", &check)
                .await,
            "FAILED",
        );
        let right = site
            .run(
                "echo 'module.exports = (a, b) => b + a' >pkg/sum/index.js; node verify.js",
                &check,
            )
            .await;
        site.assert_checks(&right, "PASSED");
        assert_mentions(
            &site.cli(&["show", id(&right)]).await.stdout,
            &["borrowed your node_modules"],
        );
        site.land(&right).await;
        assert_eq!(
            (site.own_state().await, site.sh("node verify.js").await),
            (before, String::new())
        );
    }
}

#[tokio::test]
async fn a_project_with_a_setup_gets_only_what_that_installs() {
    let _ = component::node();
    let site = Site::local().await;
    site.repo.write(
        "flightdeck.toml",
        "[worktree]\nsetup = 'mkdir node_modules && ln -s ../pkg/sum node_modules/sum'",
    );
    site.sh(NODE_WORKSPACE).await;
    let attempt = site
        .run(
            "touch b",
            &[
                "--check",
                "node verify.js",
                "--check",
                "ls $SANDBOX/repo/node_modules/two",
            ],
        )
        .await;
    assert_eq!(
        each(&attempt["checks"]["run"]["results"], "/outcome"),
        ["FAILED"; 2]
    );
}

#[tokio::test]
async fn with_an_editable_venv_active_a_right_fix_passes_and_a_broken_one_fails() {
    assert!(
        Path::new(safe_path()).join("python3").exists(),
        "this test needs Python"
    );
    for (venv, guard) in [
        ("repo/.venv", "true"),
        ("elsewhere", "true"),
        ("repo/.venv", "false"),
        ("elsewhere", "false"),
    ] {
        let mut site = Site::with(Deck::new().with("FLIGHTDECK_GUARD", guard), Kind::Local).await;
        let venv = site.path(venv).display().to_string();
        site.sh(&format!(
            "echo .venv >>.gitignore; mkdir src; echo 'def double(n): return 0' >src/calc.py
            echo 'import calc; assert calc.double(2) == 4' >verify.py; save
            python3 -m venv --without-pip {venv}; echo $PWD/src >$(echo {venv}/lib/*/site-packages)/calc.pth
            printf '#!{venv}/bin/python3 -B\\nexec(open(\"verify.py\").read())' >{venv}/bin/verify; chmod +x {venv}/bin/verify"
        ))
        .await;
        let path = format!("{venv}/bin:{}", safe_path());
        site.deck
            .environment
            .extend([("VIRTUAL_ENV".into(), venv), ("PATH".into(), path)]);
        let checks = ["--check", "python3 -B verify.py", "--check", "verify"];
        let right = site
            .run(
                "echo 'def double(n): return n + n' >src/calc.py; verify",
                &checks,
            )
            .await;
        site.assert_checks(&right, "PASSED");
        site.land(&right).await;
        let broken = site
            .run("echo 'def double(n): return 1' >src/calc.py", &checks)
            .await;
        assert_eq!(
            each(&broken["checks"]["run"]["results"], "/outcome"),
            ["FAILED"; 2]
        );
    }
}

#[tokio::test]
async fn a_variable_or_a_whole_path_leads_a_check_to_the_result() {
    let deck = Deck::new();
    let tools = deck.path("repo/tools").display().to_string();
    let site = Site::with(deck.with("TOOLS", &tools), Kind::Local).await;
    site.sh("script tools/answer 'echo 41'; save").await;
    let checks = [
        "--check",
        "$TOOLS/answer | grep 42",
        "--check",
        &format!("{tools}/answer | grep 42"),
    ];
    site.assert_checks(
        &site.run("sed -i s/41/42/ tools/answer", &checks).await,
        "PASSED",
    );
}

#[tokio::test]
async fn rivals_do_not_share_a_cargo_build_and_cargo_meets_no_workspace_above() {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    for sharing in ["variable", "settings"] {
        let mut site = Site::local().await;
        let builds = site.path("builds").display().to_string();
        site.deck.environment.insert(
            "PATH".into(),
            format!("{}:{}", toolchain.display(), safe_path()),
        );
        match sharing {
            "variable" => {
                _ = site
                    .deck
                    .environment
                    .insert("CARGO_TARGET_DIR".into(), builds)
            }
            _ => Repository::at(site.path("home")).write(
                ".cargo/config.toml",
                &format!("build.target-dir = '{builds}'"),
            ),
        }
        site.repo
            .write("Cargo.toml", "[workspace]\nexclude = ['app']");
        site.repo.write(
            "app/Cargo.toml",
            "[package]\nname = 'app'\nedition = '2021'",
        );
        site.repo
            .write("app/src/main.rs", r#"fn main() { println!("0") }"#);
        site.sh("echo target >>.gitignore; (cd app; cargo generate-lockfile -q --offline); save")
            .await;
        // Cargo goes by a file's time, so it would take the earlier build for that of an older file.
        let check = [
            "--check",
            "cd app && touch -d 2001-01-01 src/main.rs && cargo run -q --offline | grep -x 42",
        ];
        site.assert_checks(
            &site.run("sed -i s/0/42/ app/src/main.rs", &check).await,
            "PASSED",
        );
        site.assert_checks(
            &site.run("sed -i s/0/13/ app/src/main.rs", &check).await,
            "FAILED",
        );
        assert!(!site.path("builds").exists());
    }
}

#[tokio::test]
async fn what_finds_code_is_not_taken_from_the_shell_that_started_the_server() {
    let deck = Deck::new()
        .with("PYTHONPATH", "/another/project")
        .started()
        .await;
    let agent = "cmd:echo \"[$PYTHONPATH]\" >$SANDBOX/seen";
    deck.shell(
        r#"unset PYTHONPATH; flightdeck run Go --agent "$AGENT""#,
        &[("AGENT", agent)],
    )
    .await;
    assert_eq!(deck.marked("seen").await, "[]");
}
