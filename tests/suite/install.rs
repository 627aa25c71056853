//! The way that a user installs Flightdeck.

use std::process::Command;

use crate::fixture::{Deck, workspace};

#[tokio::test]
#[ignore = "a release build takes minutes; run it with tools/test --long"]
async fn cargo_install_from_git_gives_a_binary_that_runs_the_demo() {
    let deck = Deck::new();
    let mut install = Command::new(env!("CARGO"));
    install.args([
        "install",
        "--locked",
        "--git",
        &format!("file://{}", workspace().display()),
        "flightdeck",
        "--root",
    ]);
    install.arg(deck.path("installed")).arg("--target-dir").arg(workspace().join("target"));
    assert!(install.current_dir(deck.path("home")).status().unwrap().success());

    let mut demo = Command::new(deck.path("installed/bin/flightdeck"));
    demo.args(["demo", "--no-dashboard"])
        .current_dir(deck.path("home"))
        .env_clear()
        .envs(&deck.environment)
        .env("TMPDIR", deck.path("home"));
    demo.stdin(std::process::Stdio::null());
    let ran = Deck::run(demo).await.exits(0);
    assert!(format!("{}{}", ran.stdout, ran.stderr).to_lowercase().contains("landed"), "{ran:?}");
}
