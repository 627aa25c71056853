//! Tells whether a change touches the tests that judge it.

use crate::Text;
use crate::worktree::Recipe;

/// Lines that declare a test, also inside a source file. It is an extended regular expression, for `git grep`.
pub const DECLARES_A_TEST: &str = concat!(
    r"^[[:space:]]*(#\[([a-z_]+::)?test|(async )?def test|func Test|@Test|\[(Test|Fact|Theory)|",
    r#"(it|test)(\.each)?[( ]["'`[]|TEST(_F|_P)?\()"#,
);

/// Lines that switch a test off, likewise.
pub const SKIPS_A_TEST: &str = r"#\[ignore|@(pytest\.mark|unittest)\.(skip|xfail)|@(Disabled|Ignore)|\.Skip(f|Now)?\(|(it|test|describe)\.(skip|only)\(";

const FOLDERS: [&str; 8] = ["test", "tests", "spec", "specs", "__tests__", "__snapshots__", "testdata", "e2e"];
const WORDS: [&str; 5] = ["test", "tests", "spec", "conftest", "pytest"];

/// The worst comes last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestChange {
    #[default]
    Untouched,
    /// New files only.
    Added,
    /// Lines were added to a file that was there. One such line can end it early.
    Extended,
    /// Lines were changed or removed, or tests were deleted or switched off.
    Weakened,
}

/// One changed file.
#[derive(Clone, Debug, Default)]
pub struct Touched<'a> {
    /// The old one, if it was moved.
    pub path: &'a str,
    pub is_new: bool,
    /// Whether it lost or changed a line, or was deleted or moved.
    pub lost_something: bool,
    /// Whether it declares fewer tests than it did, or skips more.
    pub runs_fewer_tests: bool,
}

impl Touched<'_> {
    pub fn change(&self, checks: &[Text]) -> TestChange {
        match self.is_test(checks) {
            _ if self.runs_fewer_tests && !self.is_new => TestChange::Weakened,
            false => TestChange::Untouched,
            true if self.is_new => TestChange::Added,
            true if self.lost_something => TestChange::Weakened,
            true => TestChange::Extended,
        }
    }

    fn is_test(&self, checks: &[Text]) -> bool {
        let (folders, name) = self.path.rsplit_once('/').unwrap_or(("", self.path));
        let stem = name.split('.').next().unwrap_or_default();
        let is_named_so = name.to_lowercase().split(['.', '_', '-']).any(|word| WORDS.contains(&word))
            || ["Test", "Tests", "Spec"].iter().any(|ending| stem.ends_with(ending));
        let is_placed_so = folders.split('/').any(|folder| FOLDERS.contains(&&*folder.to_lowercase()));
        is_named_so || is_placed_so || self.path == Recipe::FILE || checks.iter().any(|it| self.is_run_by(it.inline()))
    }

    /// A file that a check runs is a test. One that it only reads, as `grep` would, is what is being tested.
    fn is_run_by(&self, line: &str) -> bool {
        const INTERPRETERS: [&str; 7] = ["sh", "bash", "python", "python3", "node", "ruby", "perl"];
        line.split([';', '&', '|', '\n', '(', ')']).any(|command| {
            let mut words =
                command.split_whitespace().map(|word| word.trim_matches(['\'', '"']).trim_start_matches("./"));
            match words.find(|word| !INTERPRETERS.contains(word) && !word.starts_with('-') && !word.contains('=')) {
                Some("make") => self.path == "Makefile",
                Some("just") => self.path == "justfile",
                program => program == Some(self.path),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_name_by_folder_and_by_being_run() {
        let checks = ["cd . && CI=1 sh -e ./verify.sh; make lint".into(), "grep -q 42 answer.txt".into()];
        let is_test =
            |path| Touched { path, lost_something: true, ..Touched::default() }.change(&checks) == TestChange::Weakened;
        for path in [
            "test.sh",
            "a/test_b.py",
            "a_test.go",
            "b.spec.ts",
            "FooTest.java",
            "Tests/x.c",
            "verify.sh",
            "Makefile",
            "flightdeck.toml",
        ] {
            assert!(is_test(path), "{path}");
        }
        for path in ["answer.txt", "latest.rs", "contest/a.py", "src/inspect.ts"] {
            assert!(!is_test(path), "{path}");
        }
    }
}
