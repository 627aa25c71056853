//! The dashboard's build script, where npm cannot do its part. Every other test here runs on its success.

use std::fs;
use std::process::Command;

use crate::fixture::{Deck, workspace};
use crate::spoken::assert_mentions;

#[tokio::test]
async fn without_a_working_npm_the_build_warns_and_embeds_a_page_that_says_what_to_do() {
    let deck = Deck::new();
    let source = workspace().join("api/dashboard");
    let mut rustc = Command::new("rustc");
    rustc
        .args(["--edition=2024", "build.rs", "-o"])
        .arg(deck.path("script"))
        .current_dir(&source);
    Deck::run(rustc).await.exits(0);
    deck.repo
        .write_script("../failing/npm", "echo 'npm error no network' >&2; exit 1");

    for (path, cause) in [
        ("none", "npm cannot be run"),
        ("failing", "npm error no network"),
    ] {
        let mut script = Command::new(deck.path("script"));
        let out = deck.path(&format!("out-{path}"));
        script
            .current_dir(&source)
            .env_clear()
            .env("PATH", deck.path(path))
            .env("OUT_DIR", &out);
        let said = Deck::run(script).await.exits(0).stdout;
        assert_mentions(
            &said,
            &[
                "cargo::warning=Flightdeck will have no dashboard",
                &format!("cargo::warning={cause}"),
            ],
        );
        assert_mentions(
            &fs::read_to_string(out.join("site/index.html")).unwrap(),
            &["install Node.js"],
        );
        let listed = fs::read_to_string(out.join("files.rs")).unwrap();
        assert_eq!(listed.matches("include_bytes!").count(), 1);
        assert_mentions(&listed, &["(\"index.html\","]);
    }
}
