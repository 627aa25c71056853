//! Which commands a rule covers, and which rule a command suggests.

use serde::{Deserialize, Serialize};

use super::Allowance;
use crate::Text;

/// Their second word says what they do.
const WITH_VERBS: [&str; 17] = [
    "bun", "bundle", "cargo", "composer", "deno", "dotnet", "git", "go", "gradle", "just", "make",
    "mvn", "npm", "pnpm", "poetry", "uv", "yarn",
];
/// These verbs, and `python -m`, leave that to the third.
const HANDING_ON: [&str; 5] = ["-m", "dlx", "exec", "run", "x"];
/// Their name says it, whatever their arguments.
const CHECKERS: [&str; 9] = [
    "eslint", "jest", "mypy", "prettier", "pytest", "ruff", "tox", "tsc", "vitest",
];

/// One simple command of a shell line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    /// Unquoted, and only up to the first that the shell would work out.
    pub words: Vec<Text>,
    /// Whether those are all.
    pub is_whole: bool,
}

impl Part {
    /// Its opening where that is known to name one job, and else all of it.
    pub(super) fn suggestion(&self) -> Option<Allowance> {
        let is_name = |word: &str| !word.starts_with('-');
        let telling = match Vec::from_iter(self.words.iter().map(Text::inline))[..] {
            [] => return None,
            [program, ..] if CHECKERS.contains(&program) => Some(1),
            [program, verb, ref rest @ ..] if HANDING_ON.contains(&verb) => {
                let hands_on = WITH_VERBS.contains(&program) || program.starts_with("python");
                rest.first()
                    .filter(|name| hands_on && is_name(name))
                    .map(|_| 3)
            }
            [program, verb, ..] if WITH_VERBS.contains(&program) && is_name(verb) => Some(2),
            _ => None,
        };
        match telling {
            Some(count) => Some(Allowance::Command {
                words: self.words[..count].into(),
                is_exact: false,
            }),
            None => self.is_whole.then(|| Allowance::Command {
                words: self.words.clone(),
                is_exact: true,
            }),
        }
    }
}

impl Allowance {
    pub fn covers(&self, part: &Part) -> bool {
        match self {
            Self::Command {
                words,
                is_exact: true,
            } => part.is_whole && part.words == *words,
            Self::Command {
                words,
                is_exact: false,
            } => part.words.starts_with(words),
            Self::Host { .. } => false,
        }
    }

    /// For the `parts` of a check. Its last may be given more arguments, such as the name of one test.
    pub fn for_check(parts: Vec<Part>) -> Vec<Self> {
        let last = parts.len().saturating_sub(1);
        let whole = parts
            .into_iter()
            .enumerate()
            .filter(|(_, part)| part.is_whole && !part.words.is_empty());
        whole
            .map(|(index, part)| Self::Command {
                words: part.words,
                is_exact: index < last,
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(line: &str) -> Part {
        Part {
            words: line.split(' ').map(Text::from).collect(),
            is_whole: true,
        }
    }

    #[test]
    fn a_suggestion_never_stands_for_any_program_at_all() {
        for (line, rule) in [
            ("git commit -m x", "git commit …"),
            ("npm run build --silent", "npm run build …"),
            ("python3 -m pytest -x", "python3 -m pytest …"),
            ("pytest tests/a.py", "pytest …"),
            ("git -C .. push", "git -C .. push"),
            ("uv run --with x y", "uv run --with x y"),
            ("python3 -c pass", "python3 -c pass"),
            ("rm -r build", "rm -r build"),
        ] {
            assert_eq!(part(line).suggestion().unwrap().to_string(), rule);
        }
        assert_eq!(
            Part {
                is_whole: false,
                ..part("sh -c")
            }
            .suggestion(),
            None
        );
    }

    #[test]
    fn a_rule_covers_whole_words() {
        let rules = Allowance::for_check(vec![part("rm -r build"), part("npm test")]);
        let lines = [
            "npm test",
            "npm test -- a",
            "rm -r build",
            "npm tests",
            "npm",
            "rm -r build src",
        ];
        let covered = lines.map(|line| rules.iter().any(|rule| rule.covers(&part(line))));
        assert_eq!(covered, [true, true, true, false, false, false]);
    }
}
