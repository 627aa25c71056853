//! The ways that a user installs Flightdeck. Each builds it anew, so they run only with `tools/test --long`.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::fixture::{Deck, workspace};
use crate::spoken::{assert_mentions, text};

fn succeeds(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// It is not optimised, since what is in question is whether every file is there.
fn install(deck: &Deck) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args([
            "install",
            "--debug",
            "--config",
            "profile.dev.debug=false",
            "--root",
        ])
        .arg(deck.path("installed"));
    cargo
        .arg("--target-dir")
        .arg(workspace().join("target/install"))
        .current_dir(deck.path("home"));
    cargo
}

async fn assert_demo_runs(deck: &Deck) {
    let run = async |args: &[&str]| {
        let mut command = Command::new(deck.path("installed/bin/flightdeck"));
        command
            .args(args)
            .current_dir(deck.path("home"))
            .env_clear()
            .envs(&deck.environment)
            .stdin(Stdio::null());
        Deck::run(command).await.exits(0).stdout
    };
    let story = run(&["demo", "--dir", "tour"]).await;
    let server: Value =
        serde_json::from_slice(&fs::read(deck.path("home/tour/data/server.json")).unwrap())
            .unwrap();
    let url = text(&server["url"]);
    let http = flightdeck_adapters::http::builder(url).build().unwrap();
    let get = async |path: &str| {
        http.get(format!("{url}{path}"))
            .send()
            .await?
            .error_for_status()?
            .text()
            .await
    };
    let page = get("/").await.unwrap_or_default();
    let script = page
        .split('"')
        .find(|part| part.ends_with(".js"))
        .unwrap_or("/none.js");
    let script = get(script.trim_start_matches('.')).await;
    run(&["--data-dir", "tour/data", "stop"]).await;

    assert_mentions(&story, &["+++ b/leap.sh", "See it in the dashboard"]);
    assert_mentions(
        &fs::read_to_string(deck.path("home/tour/sample/leap.sh")).unwrap(),
        &["% 400"],
    );
    assert_mentions(&page, &["id=\"root\""]);
    assert!(script.unwrap().len() > 10_000);
}

#[tokio::test]
#[ignore = "it takes minutes; run it with tools/test --long"]
async fn from_git_it_runs_the_demo_with_its_dashboard() {
    let deck = Deck::new();
    succeeds(install(&deck).args([
        "--locked",
        "--git",
        &format!("file://{}", workspace().display()),
        "flightdeck",
    ]));
    assert_demo_runs(&deck).await;
}

#[tokio::test]
#[ignore = "it takes minutes; run it with tools/test --long"]
async fn from_its_packages_it_runs_the_demo_with_its_dashboard() {
    let deck = Deck::new();
    let target = workspace().join("target/install");
    let mut package = Command::new(env!("CARGO"));
    package
        .args([
            "package",
            "--workspace",
            "--locked",
            "--allow-dirty",
            "--no-verify",
            "--target-dir",
        ])
        .arg(&target);
    succeeds(package.current_dir(workspace()));

    let unpack = |name: &str| {
        let folder = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let archive = target.join(format!("package/{folder}.crate"));
        succeeds(
            Command::new("tar")
                .arg("-xzf")
                .arg(archive)
                .current_dir(deck.path("home")),
        );
        deck.path("home").join(folder)
    };
    // The packages stand in for the registry's.
    let patch = |name: &str, folder: &Path| {
        format!(
            "--config=patch.crates-io.{name}.path='{}'",
            folder.display()
        )
    };
    let parts = [
        "adapters",
        "app",
        "dashboard",
        "domain",
        "migrations",
        "projections",
        "server",
        "scripted-model",
    ];
    let patches = parts
        .map(|part| format!("flightdeck-{part}"))
        .map(|name| patch(&name, &unpack(&name)));
    succeeds(
        install(&deck)
            .args(patches)
            .arg("--path")
            .arg(unpack("flightdeck")),
    );
    assert_demo_runs(&deck).await;
}
