//! Tells the files that judge a result, its tests and the settings of their runner, from its code.

use std::sync::LazyLock;

use glob::{MatchOptions, Pattern};
use regex_lite::Regex;

use super::Parts;
use crate::worktree::Recipe;

const TEST_FOLDERS: [&str; 9] = [
    "test",
    "tests",
    "spec",
    "specs",
    "__tests__",
    "__snapshots__",
    "__mocks__",
    "testdata",
    "e2e",
];
const TEST_WORDS: [&str; 2] = ["test", "tests"];

/// Python imports the last four in place of its own, if they lie where it starts.
const SETTINGS: [&str; 21] = [
    ".npmrc",
    ".pytest.ini",
    ".rspec",
    ".taprc",
    "GNUmakefile",
    "Justfile",
    "Makefile",
    "conftest.py",
    "justfile",
    "makefile",
    "nextest.toml",
    "noxfile.py",
    "phpunit.xml",
    "phpunit.xml.dist",
    "pytest.ini",
    "pytest.toml",
    "tox.ini",
    "pytest.py",
    "sitecustomize.py",
    "unittest.py",
    "usercustomize.py",
];
const SETTINGS_STARTS: [&str; 8] = [
    ".mocharc",
    "ava.config.",
    "jest.config.",
    "jest.setup.",
    "karma.conf.",
    "playwright.config.",
    "setupTests.",
    "vitest.",
];
const INTERPRETERS: [&str; 8] = [
    "sh", "bash", "python", "python3", "node", "ruby", "perl", "exec",
];
const SCRIPT_ENDINGS: [&str; 6] = ["", ".js", ".cjs", ".mjs", ".ts", ".mts"];

static LOADED_FIRST: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let keys = "setupFiles(?:AfterEnv)?|globalSetup|globalTeardown|testEnvironment|testRunner|testResultsProcessor";
    Regex::new(&format!(
        r#"(?:{keys})["']?\s*:\s*(\[[^\]]*\]|["'][^"']*["'])"#
    ))
    .ok()
});

/// The part that a file plays in judging a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Code,
    Test,
    /// It says which tests run, or how they are judged.
    Setting,
    /// It is code, with tests or their settings among it.
    Mixed(Parts),
}

/// By its name or its folder.
pub fn is_test_file(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.split('.').next().unwrap_or_default();
    name.to_lowercase()
        .split(['.', '_', '-'])
        .any(|word| TEST_WORDS.contains(&word))
        || name.contains(".spec.")
        || ["Test", "Tests", "Spec", "_spec"]
            .iter()
            .any(|ending| stem.ends_with(ending))
        || folders
            .split('/')
            .any(|folder| TEST_FOLDERS.contains(&&*folder.to_lowercase()))
}

/// Tells the files that judge a result from those that are judged.
pub struct Protection {
    /// The last that matches decides. One that is `false` makes a file code.
    named: Vec<(Pattern, bool)>,
    scripts: Vec<String>,
}

/// The files that `line` runs. One that it only reads, as `grep` would, is what is being tested.
fn scripts_of(line: &str) -> Vec<String> {
    let mut folder = String::new();
    let mut scripts = Vec::new();
    for command in line.split([';', '&', '|', '\n', '(', ')']) {
        let words = shlex::split(command).unwrap_or_default();
        let is_prelude = |word: &&String| {
            INTERPRETERS.contains(&word.rsplit('/').next().unwrap_or_default())
                || word.starts_with('-')
                || word.contains('=')
        };
        let mut words = words
            .iter()
            .skip_while(is_prelude)
            .map(|word| word.trim_start_matches("./"));
        match (words.next(), words.next()) {
            (Some("cd"), Some(to)) if to != "." => {
                folder += &format!("{}/", to.trim_end_matches('/'))
            }
            (Some(program), _) => scripts.push(format!("{folder}{program}")),
            _ => {}
        }
    }
    scripts
}

impl Protection {
    pub fn of(recipe: &Recipe) -> Self {
        let pattern = |text: &String| {
            let glob = text.strip_prefix('!').unwrap_or(text);
            Some((Pattern::new(glob).ok()?, glob == text))
        };
        let scripts = recipe
            .checks
            .iter()
            .flat_map(|check| scripts_of(check.inline()))
            .collect();
        Self {
            named: recipe.protected.iter().filter_map(pattern).collect(),
            scripts,
        }
    }

    /// Adds the files that `line` runs, which is a package's script or a line of a Makefile.
    pub fn follow(&mut self, line: &str) {
        self.scripts
            .extend(scripts_of(line.trim_start().trim_start_matches('@')));
    }

    /// Whether a file may name others that a JavaScript runner loads before the tests.
    pub fn may_name_settings(path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or_default();
        let starts = [
            "package.json",
            "vite.config.",
            "vitest.config.",
            "jest.config.",
            ".mocharc",
        ];
        starts.iter().any(|start| name.starts_with(start)) && !path.contains("node_modules/")
    }

    /// Adds those that the file at `path` names. Vitest also reads its settings from Vite's.
    pub fn follow_settings(&mut self, path: &str, text: &str) {
        let folder = path.rfind('/').map_or("", |slash| &path[..=slash]);
        let lists = LOADED_FIRST
            .iter()
            .flat_map(|setting| setting.captures_iter(text))
            .filter_map(|found| found.get(1));
        let named = lists.flat_map(|list| list.as_str().split(['"', '\'']).skip(1).step_by(2));
        for name in named.chain(text.contains("vitest").then_some("vite.config")) {
            let name = name
                .trim_start_matches("<rootDir>/")
                .trim_start_matches("./");
            self.scripts
                .extend(SCRIPT_ENDINGS.map(|ending| format!("{folder}{name}{ending}")));
        }
    }

    pub fn role(&self, path: &str) -> Role {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let matches = |pattern: &Pattern| {
            std::path::Path::new(path)
                .ancestors()
                .any(|it| pattern.matches_path_with(it, options))
        };
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_setting = SETTINGS.contains(&name)
            || SETTINGS_STARTS.iter().any(|start| name.starts_with(start))
            || [".cargo/config", ".cargo/config.toml"]
                .iter()
                .any(|file| path.ends_with(file))
            || ["pytest/", "unittest/"]
                .iter()
                .any(|folder| path.starts_with(folder));
        match self.named.iter().rfind(|(pattern, _)| matches(pattern)) {
            Some((_, false)) => Role::Code,
            _ if is_setting => Role::Setting,
            _ if is_test_file(path) => Role::Test,
            Some((_, true)) => Role::Setting,
            None if self.scripts.iter().any(|script| script == path) => Role::Setting,
            None => Parts::of(name).map_or(Role::Code, Role::Mixed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_and_settings_are_known_by_name_by_folder_by_being_run_and_by_the_recipe() {
        let recipe = Recipe {
            checks: vec![
                "cd ./'my web' && CI=1 sh -e ./verify.sh; make lint".into(),
                "grep -q 42 answer.txt".into(),
            ],
            protected: vec!["golden".into(), "*.cfg".into(), "!src/test".into()],
            ..Recipe::default()
        };
        let mut protection = Protection::of(&recipe);
        protection.follow("\t@node tools/run.js --all");
        let settings = "import 'vitest'; { setupFiles: ['./boot.ts',\n \"<rootDir>/more/env\"], entry: 'src/app.ts' }";
        protection.follow_settings("web/vitest.config.ts", settings);
        for (role, paths) in [
            (
                Role::Test,
                &[
                    "test.sh",
                    "a/test_b.py",
                    "a_test.go",
                    "b.spec.ts",
                    "FooTest.java",
                    "Tests/x.c",
                ][..],
            ),
            (
                Role::Setting,
                &[
                    "my web/verify.sh",
                    "Makefile",
                    "a/conftest.py",
                    "golden/a/b",
                    "x.cfg",
                    "tools/run.js",
                ],
            ),
            (
                Role::Setting,
                &["web/boot.ts", "web/more/env.js", "web/vite.config.ts"],
            ),
            (
                Role::Code,
                &[
                    "answer.txt",
                    "contest/a.c",
                    "src/inspect.ts",
                    "src/spec.c",
                    "src/test/client.py",
                    "a/x.cfg",
                ],
            ),
            (Role::Code, &["boot.ts", "web/src/app.ts", "vite.config.ts"]),
            (Role::Mixed(Parts::Rust), &["latest.rs"]),
        ] {
            paths
                .iter()
                .for_each(|path| assert_eq!(protection.role(path), role, "{path}"));
        }
    }
}
