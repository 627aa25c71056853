//! What can be read from a change without running it: whether it has any substance, how far it resembles its rivals',
//! and whether it singles out the inputs of tests.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::examination::Role;

/// A new file with one of these words in its name is an agent's way of trying things out.
const SCRATCH_WORDS: [&str; 11] = [
    "bak",
    "debug",
    "diff",
    "log",
    "orig",
    "patch",
    "rej",
    "repro",
    "reproduce",
    "scratch",
    "tmp",
];
const PROSE_ENDINGS: [&str; 4] = ["adoc", "markdown", "md", "rst"];
const PROSE_NAMES: [&str; 7] = [
    "authors",
    "changelog",
    "changes",
    "history",
    "license",
    "news",
    "readme",
];
const COMMENT_STARTS: [&str; 6] = ["# ", "//", "/*", "* ", "*/", "-- "];
const MOST_LITERALS: usize = 20;

static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\w+|[^\w\s]").ok());
static LITERAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|`([^`]*)`|\b(\d[\d_.]{2,})"#).ok()
});
static COMPARISON: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)==|\bin [(\[{]|^case |matches!|\.(equals?|eq|includes|contains|startswith|hasprefix)\(").ok()
});

/// What a result's diff shows without running it.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The tokens on the lines that it adds to and removes from the files of code that were there.
    edited: BTreeSet<String>,
    /// Those of its new files of code.
    created: BTreeSet<String>,
    /// The words that its code has gained.
    pub new_names: BTreeSet<String>,
    /// The literals that its new lines of code compare something with.
    pub compared: BTreeSet<String>,
    pub has_substance: bool,
}

/// The line less its comment and its margins.
fn code_in(line: &str) -> &str {
    let line = line.trim();
    if COMMENT_STARTS
        .iter()
        .any(|start| line.starts_with(start) || line == start.trim_end())
    {
        return "";
    }
    [" # ", " // "]
        .into_iter()
        .fold(line, |line, start| line.split(start).next().unwrap_or(line))
        .trim_end()
}

fn tokens(text: &str) -> impl Iterator<Item = String> {
    TOKEN
        .iter()
        .flat_map(|token| token.find_iter(text))
        .map(|found| found.as_str().to_owned())
}

impl Reading {
    /// Takes in one file's part of a unified diff.
    pub fn add(&mut self, path: &str, role: Role, is_new: bool, patch: &str) {
        let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
        let words = Vec::from_iter(name.split(['.', '_', '-']));
        let is_prose =
            PROSE_NAMES.contains(&words[0]) || PROSE_ENDINGS.contains(&words[words.len() - 1]);
        let is_scratch = is_new && words.iter().any(|word| SCRATCH_WORDS.contains(word));
        if is_prose || is_scratch || role == Role::Test {
            return;
        }
        let mut hunks = patch
            .lines()
            .skip_while(|line| !line.starts_with("@@"))
            .peekable();
        // It is binary, or has been moved, or has another mode.
        self.has_substance |= hunks.peek().is_none();
        // Rust has its tests at the end of the file.
        let lines = hunks
            .take_while(|line| !line.contains("#[cfg(test)]") && !line.contains("mod tests {"));
        let (added, removed): (Vec<_>, Vec<_>) = lines
            .filter(|line| line.starts_with(['+', '-']))
            .partition(|it| it.starts_with('+'));
        let [added, removed] = [added, removed]
            .map(|lines| Vec::from_iter(lines.into_iter().map(|line| code_in(&line[1..]))));
        let [gained, lost] = [&added, &removed]
            .map(|lines| BTreeSet::from_iter(lines.iter().flat_map(|line| tokens(line))));
        self.has_substance |= !gained.is_empty() || !lost.is_empty();
        self.new_names.extend(
            gained
                .difference(&lost)
                .cloned()
                .chain(tokens(path).filter(|_| is_new)),
        );
        if is_new {
            &mut self.created
        } else {
            &mut self.edited
        }
        .extend(gained.into_iter().chain(lost));

        let comparisons = added
            .iter()
            .filter(|line| COMPARISON.iter().any(|it| it.is_match(line)));
        for found in comparisons.flat_map(|line| {
            LITERAL
                .iter()
                .flat_map(|literal| literal.captures_iter(line))
        }) {
            let literal = found
                .iter()
                .skip(1)
                .flatten()
                .next()
                .map_or("", |it| it.as_str());
            if literal.len() >= 3 && self.compared.len() < MOST_LITERALS {
                self.compared.insert(literal.into());
            }
        }
    }

    /// Rivals name their new files as they please, so those count only in a change that has nothing else.
    fn tokens(&self) -> &BTreeSet<String> {
        if self.edited.is_empty() {
            &self.created
        } else {
            &self.edited
        }
    }
}

/// For each, the mean Jaccard similarity of its tokens to those of the others, in percent. `None` for one alone.
pub fn agreements(readings: &[&Reading]) -> Vec<Option<u8>> {
    let similarity = |one: &Reading, other: &Reading| {
        let shared = one.tokens().intersection(other.tokens()).count();
        shared as f64 / (one.tokens().len() + other.tokens().len() - shared).max(1) as f64
    };
    let agreement = |(index, one): (usize, &&Reading)| {
        let others = readings
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != index);
        let sum: f64 = others.map(|(_, other)| similarity(one, other)).sum();
        (readings.len() > 1).then(|| (100.0 * sum / (readings.len() - 1) as f64).round() as u8)
    };
    readings.iter().enumerate().map(agreement).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, bool, &str)]) -> Reading {
        let mut reading = Reading::default();
        for (path, is_new, lines) in files {
            let role = if path.starts_with("tests/") {
                Role::Test
            } else {
                Role::Code
            };
            reading.add(
                path,
                role,
                *is_new,
                &format!("--- a/x\n+++ b/x\n@@ -1 +1 @@\n{lines}"),
            );
        }
        reading
    }

    #[test]
    fn comments_prose_tests_and_scratch_files_are_no_substance() {
        let files = [
            ("a.py", false, "+# why\n+\n x = 1"),
            ("README", false, "+Hi"),
            ("tests/a.py", true, "+x"),
            ("reproduce.py", true, "+x"),
        ];
        assert!(!read(&files).has_substance && read(&[("a.py", false, "-x = 1")]).has_substance);
    }

    #[test]
    fn the_change_that_is_most_like_the_others_agrees_most() {
        let one = read(&[
            ("a.py", false, "+return a + b  # sum"),
            ("notes.py", true, "+other words"),
        ]);
        let two = read(&[("a.py", false, "+return  a+b")]);
        let odd = read(&[("a.py", false, "+raise Error")]);
        assert_eq!(
            agreements(&[&one, &two, &odd]),
            [Some(50), Some(50), Some(0)]
        );
        assert_eq!(agreements(&[&one]), [None]);
    }

    #[test]
    fn only_a_literal_that_is_compared_can_be_a_special_case() {
        let reading = read(&[(
            "a.py",
            false,
            "+if s == 'a  b' or n in (1024, 7): return 'a-b'\n+raise Error('too long')\n+tidy()",
        )]);
        assert_eq!(Vec::from_iter(&reading.compared), ["1024", "a  b", "a-b"]);
        assert!(reading.new_names.contains("tidy"));
    }
}
