//! An attempt harms nothing outside itself, and a pass is about its result alone.

mod dependencies;
mod guard;
mod hooks;
mod layouts;
mod stage;
mod unguarded;
mod upgrade;

use std::ops::Deref;
use std::path::Path;

use serde_json::{Value, json};

use crate::fixture::{Deck, PROGRAM, Repository, safe_path, until};
use crate::hosts::{Kind, Machine, install, on_every_host};
use crate::spoken::*;

/// A user's checkout, and a host with a guard on which its attempts run.
pub struct Site {
    pub deck: Deck,
    pub machine: Machine,
}

impl Deref for Site {
    type Target = Deck;

    fn deref(&self) -> &Deck {
        &self.deck
    }
}

impl Site {
    pub async fn on(kind: Kind) -> Self {
        Self::with(Deck::new(), kind).await
    }

    pub async fn with(deck: Deck, kind: Kind) -> Self {
        let path = format!("{}:{}", deck.path("bin").display(), safe_path());
        let deck = deck.with("PATH", &path).started().await;
        let machine =
            Machine::add_with(&deck, kind, "far", &[("flightdeck", Path::new(PROGRAM))]).await;
        Self { deck, machine }
    }

    pub async fn local() -> Self {
        Self::on(Kind::Local).await
    }

    /// Gives the user and the host a program.
    pub fn install(&self, program: &Path) {
        for bin in self.machine.bin().into_iter().chain([self.path("bin")]) {
            install(program, &bin.join(program.file_name().unwrap()));
        }
    }

    /// What the user's own shell prints in the checkout. `script FILE BODY` writes a program.
    pub async fn sh(&self, lines: &str) -> String {
        let script = r#"script() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1"; }
            save() { git add -A; git commit -qm Save; }"#;
        self.shell(&format!("{script}\n{lines}"), &[])
            .await
            .trim_end()
            .to_owned()
    }

    /// What no attempt may change, and a landing only by its commit.
    async fn own_state(&self) -> String {
        self.sh("cat .git/config; cksum .git/hooks/*; git stash list; git status --porcelain --ignored; git tag").await
    }

    /// An attempt that has reached review.
    pub async fn run(&self, script: &str, flags: &[&str]) -> Value {
        run(
            self,
            script,
            &[&["--host", &self.machine.name], flags].concat(),
        )
        .await
    }

    pub async fn land(&self, attempt: &Value) {
        ok(self, &["accept", id(attempt)]).await;
        ok(self, &["land", id(attempt)]).await;
    }

    /// Checks that it is accepted and does not land, and gives the reason.
    pub async fn refusal_to_land(&self, attempt: &Value, code: &str) -> String {
        let before = self.repo.head();
        ok(self, &["accept", id(attempt)]).await;
        let problem = self.act("landAttempt", id(attempt)).await["landing"]["problem"].take();
        assert_eq!(
            (&problem["code"], self.repo.head()),
            (&json!(code), before),
            "{problem:#}"
        );
        problem.to_string()
    }

    pub fn landed_files(&self) -> String {
        self.repo.git(&["show", "--name-only", "--format=", "HEAD"])
    }

    #[track_caller]
    fn assert_checks(&self, attempt: &Value, state: &str) {
        let mut told = self.command(&["check", id(attempt), "--last", "--full"]);
        let mut told = || String::from_utf8_lossy(&told.output().unwrap().stdout).into_owned();
        assert_eq!(
            attempt["checks"]["state"],
            state,
            "{}{:#}",
            told(),
            attempt["warning"]
        );
    }
}

pub fn folder(attempt: &Value) -> Repository {
    Repository::at(text(&attempt["worktreePath"]))
}
