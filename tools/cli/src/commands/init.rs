//! `init`: proposes a `flightdeck.toml` from the lockfiles, the tests and the ignored settings files of a repository.

use std::collections::HashSet;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use flightdeck_domain::worktree::Recipe;
use flightdeck_domain::{Code, Problem};
use serde_json::json;

use crate::arguments::Globals;
use crate::failure::{Outcome, cannot};
use crate::git;
use crate::terminal::{self, TerminalSafe};

/// For each language, the files that name its package manager. The first that a folder has decides.
const INSTALLERS: &[&[(&str, &str)]] = &[
    &[
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("bun.lock", "bun install --frozen-lockfile"),
        ("bun.lockb", "bun install --frozen-lockfile"),
        (".yarnrc.yml", "yarn install --immutable"),
        ("yarn.lock", "yarn install --frozen-lockfile"),
        ("package-lock.json", "npm ci"),
        ("npm-shrinkwrap.json", "npm ci"),
    ],
    &[("deno.lock", "deno install --frozen")],
    &[
        ("uv.lock", "uv sync --frozen"),
        ("poetry.lock", "poetry install"),
        ("pdm.lock", "pdm sync"),
        ("Pipfile.lock", "pipenv sync --dev"),
        // The folder ignores itself, so that it stays out of the result whatever .gitignore says.
        (
            "requirements.txt",
            "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install -r requirements.txt",
        ),
    ],
    &[("Cargo.lock", "cargo fetch --locked")],
    &[("go.sum", "go mod download")],
    &[("Gemfile.lock", "bundle install")],
    &[("composer.lock", "composer install")],
    &[("mix.lock", "mix deps.get")],
];

/// Files at the top that say for certain how the tests are run.
const TEST_RUNNERS: &[(&str, &str)] = &[
    ("Cargo.toml", "cargo test"),
    ("go.mod", "go test ./..."),
    ("mix.exs", "mix test"),
];

/// Files that hold one developer's settings, besides `.env` and its variants.
const LOCAL_SETTINGS: &[&str] = &[
    ".envrc",
    ".npmrc",
    ".dev.vars",
    "local.properties",
    "local_settings.py",
    "master.key",
    "settings.local.json",
];

/// Folders whose lockfiles belong to something other than the project itself.
const NOT_THE_PROJECT: &[&str] = &[
    "docs",
    "examples",
    "fixtures",
    "test",
    "testdata",
    "tests",
    "third_party",
    "vendor",
];

#[derive(clap::Args)]
pub struct Init {
    /// Print the proposal, and write nothing
    #[arg(long)]
    print: bool,
}

impl Init {
    pub fn run(self, globals: &Globals) -> Outcome {
        let top = git::top_folder(&globals.repo())?;
        let tracked = git::text(
            &top,
            &[
                "ls-files",
                "-z",
                "--cached",
                "--others",
                "--exclude-standard",
            ],
        )?;
        let ignored = git::text(
            &top,
            &[
                "ls-files",
                "-z",
                "--others",
                "--ignored",
                "--exclude-standard",
                "--directory",
            ],
        )?;
        let proposal = proposal(
            &tracked.split('\0').collect::<Vec<_>>(),
            &ignored.split('\0').collect::<Vec<_>>(),
        );
        let path = top.join(Recipe::FILE);
        if !self.print {
            write_new(&path, &proposal)?;
        }
        let printed =
            json!({ "path": path.to_string_lossy(), "written": !self.print, "text": proposal });
        globals.report(&printed, || {
            TerminalSafe::from(proposal.trim_end()).to_string()
        })?;
        if !self.print {
            terminal::note(format!(
                "\nWrote {}. Check it and commit it: attempts read the committed one.",
                path.display()
            ));
        }
        Ok(())
    }
}

fn write_new(path: &Path, text: &str) -> Result<(), Problem> {
    match File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let hint = "`flightdeck init --print` shows the proposal. Nothing was changed.";
            Err(Problem::new(
                Code::AlreadyExists,
                format!("{} exists already", path.display()),
                hint,
            ))
        }
        written => written.map_err(cannot(format!("write {}", path.display()))),
    }
}

fn proposal(files: &[&str], ignored: &[&str]) -> String {
    let copy = ignored
        .iter()
        .filter(|path| holds_local_settings(path))
        .map(|path| without_wildcards(path));
    format!(
        "# How Flightdeck makes a worktree ready for an agent. It reads this file from the base commit.\n\
         [worktree]\n\
         # Files that git ignores, to copy from your checkout: paths or globs.\n\
         copy = {}\n\
         # Commands to run in each new worktree. $PORT is the first of the ports that are its own.\n\
         setup = {}\n\
         # Commands to run before a worktree is removed.\n\
         teardown = []\n\
         # How long each command may take.\n\
         timeout_seconds = {}\n\
         \n\
         # What an attempt must pass before it can be accepted.\n\
         [checks]\n\
         commands = {}\n\
         timeout_seconds = {}\n",
        list(copy.collect()),
        list(setup(files)),
        Recipe::default().timeout_seconds,
        list(
            TEST_RUNNERS
                .iter()
                .filter(|(file, _)| files.contains(file))
                .map(|(_, line)| line.to_string())
                .collect()
        ),
        Recipe::default().check_timeout_seconds,
    )
}

fn holds_local_settings(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_environment = name.starts_with(".env.") || name.ends_with(".env");
    (is_environment || LOCAL_SETTINGS.contains(&name)) && !path.contains(char::is_control)
}

/// `copy` takes globs, and a leading `~` would name the home folder.
fn without_wildcards(path: &str) -> String {
    path.chars()
        .flat_map(|c| "*?[\\~".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

/// A language's files at the top speak for the whole repository. Failing those, each folder just under it has its own.
fn setup(files: &[&str]) -> Vec<String> {
    let present: HashSet<_> = files.iter().copied().collect();
    let is_plain = |folder: &str| {
        folder
            .chars()
            .all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    let mut folders: Vec<_> = files
        .iter()
        .filter_map(|path| Some(path.split_once('/')?.0))
        .collect();
    folders.retain(|folder| is_plain(folder) && !NOT_THE_PROJECT.contains(folder));
    folders.sort_unstable();
    folders.dedup();
    let mut commands = Vec::new();
    for language in INSTALLERS {
        let under = |prefix: &str| {
            language
                .iter()
                .find(|(file, _)| present.contains(&*format!("{prefix}{file}")))
        };
        match under("") {
            Some((_, command)) => commands.push(command.to_string()),
            None => commands.extend(folders.iter().filter_map(|folder| {
                under(&format!("{folder}/"))
                    .map(|(_, command)| format!("cd ./{folder} && {command}"))
            })),
        }
    }
    commands
}

fn list(items: Vec<String>) -> String {
    let quoted: Vec<_> = items
        .into_iter()
        .map(|item| toml::Value::from(item).to_string())
        .collect();
    match &quoted[..] {
        [] | [_] => format!("[{}]", quoted.concat()),
        _ => format!("[\n    {},\n]", quoted.join(",\n    ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proposed(files: &[&str], ignored: &[&str]) -> (Vec<String>, Vec<String>) {
        let recipe = Recipe::parse(proposal(files, ignored).as_bytes()).unwrap();
        (
            recipe.copy,
            recipe
                .setup
                .iter()
                .map(|command| command.inline().to_owned())
                .collect(),
        )
    }

    #[test]
    fn an_empty_repository_gets_the_defaults() {
        assert_eq!(
            Recipe::parse(proposal(&[""], &[""]).as_bytes()).unwrap(),
            Recipe::default()
        );
    }

    #[test]
    fn each_language_gets_one_installer_from_the_top_or_else_from_each_folder() {
        let files = [
            "package-lock.json",
            "pnpm-lock.yaml",
            "web/yarn.lock",
            "api/uv.lock",
            "tests/go.sum",
            "a b/go.sum",
        ];
        assert_eq!(
            proposed(&files, &[]).1,
            [
                "pnpm install --frozen-lockfile",
                "cd ./api && uv sync --frozen"
            ]
        );
    }

    #[test]
    fn only_settings_are_copied_and_any_name_survives_the_file() {
        let ignored = [
            ".env",
            ".env/",
            "node_modules/",
            "app/[id]/.env.local",
            "~a\"b/.npmrc",
            "debug.log",
        ];
        assert_eq!(
            proposed(&[], &ignored).0,
            [".env", "app/\\[id]/.env.local", "\\~a\"b/.npmrc"]
        );
    }
}
