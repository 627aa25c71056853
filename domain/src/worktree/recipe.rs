//! What a repository's `flightdeck.toml` says about making a worktree ready, checking it, and clearing up after it.

use std::fmt;
use std::num::NonZeroU32;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use crate::{Problem, Text, settings_file};

/// How a worktree is set up, checked and torn down, as `flightdeck.toml` says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipe {
    /// Paths or globs, relative to the checkout.
    pub copy: Vec<String>,
    pub setup: Vec<Text>,
    pub teardown: Vec<Text>,
    /// For each command.
    pub timeout_seconds: u32,
    /// The file's, and then those that the launch added.
    pub checks: Vec<Text>,
    /// For each check.
    pub check_timeout_seconds: u32,
    /// Globs of the JUnit or TAP files that the checks write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reports: Vec<String>,
    /// Globs of more files that judge a result. One that starts with `!` names files that are code after all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub protected: Vec<String>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            copy: Vec::new(),
            setup: Vec::new(),
            teardown: Vec::new(),
            timeout_seconds: 900,
            checks: Vec::new(),
            check_timeout_seconds: 1800,
            reports: Vec::new(),
            protected: Vec::new(),
        }
    }
}

impl Recipe {
    pub const FILE: &'static str = "flightdeck.toml";

    /// For a repository with no such file. One that was meant to be it would have its checks skipped without a word.
    pub fn refuse_misnamed(names: impl IntoIterator<Item = String>) -> Result<(), Problem> {
        let Some(name) = names
            .into_iter()
            .find(|name| name != Self::FILE && name.eq_ignore_ascii_case(Self::FILE))
        else {
            return Ok(());
        };
        Err(Problem::new(
            crate::Code::InvalidConfig,
            format!("{name} is not read"),
            format!("rename it {}.", Self::FILE),
        ))
    }

    /// All its commands.
    pub fn lines(&self) -> String {
        Vec::from_iter(
            self.setup
                .iter()
                .chain(&self.teardown)
                .chain(&self.checks)
                .map(Text::inline),
        )
        .join("\n")
    }

    /// With each command put through `reword`.
    pub fn reworded(&self, reword: impl Fn(&str) -> String) -> Self {
        let all = |lines: &[Text]| {
            lines
                .iter()
                .map(|line| line.clone().reworded(reword(line.inline())))
                .collect()
        };
        Self {
            setup: all(&self.setup),
            teardown: all(&self.teardown),
            checks: all(&self.checks),
            ..self.clone()
        }
    }

    /// Whether two versions of the file differ in what they ask of a result. One that cannot be read differs from any.
    pub fn rules_differ(before: &[u8], after: &[u8]) -> bool {
        let rules = |bytes| {
            let mut file: toml::Table = settings_file::parse(Self::FILE, bytes).ok()?;
            Some([file.remove("checks"), file.remove("policy")])
        };
        before != after && rules(after).is_none_or(|after| Some(after) != rules(before))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        let File {
            worktree: table,
            checks,
        } = settings_file::parse(Self::FILE, bytes)?;
        let patterns = |list: List<Pattern>| list.0.into_iter().map(|pattern| pattern.0).collect();
        let commands = |list: List<Command>| list.0.into_iter().map(|command| command.0).collect();
        Ok(Self {
            copy: patterns(table.copy),
            reports: patterns(checks.reports),
            protected: checks.protected.0.into_iter().map(|glob| glob.0).collect(),
            setup: commands(table.setup),
            teardown: commands(table.teardown),
            timeout_seconds: table
                .timeout_seconds
                .map_or(Self::default().timeout_seconds, NonZeroU32::get),
            checks: commands(checks.commands),
            check_timeout_seconds: checks
                .timeout_seconds
                .map_or(Self::default().check_timeout_seconds, NonZeroU32::get),
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    worktree: WorktreeTable,
    #[serde(default)]
    checks: ChecksTable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [checks] table")]
struct ChecksTable {
    commands: List<Command>,
    reports: List<Pattern>,
    protected: List<Protected>,
    timeout_seconds: Option<NonZeroU32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [worktree] table")]
struct WorktreeTable {
    copy: List<Pattern>,
    setup: List<Command>,
    teardown: List<Command>,
    timeout_seconds: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(String);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        let parts: Vec<_> = pattern
            .trim()
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .collect();
        if pattern.trim().starts_with(['/', '~'])
            || parts.is_empty()
            || parts.contains(&"..")
            || pattern.contains('\0')
        {
            return Err(format!("`{pattern}` is not a path inside the repository"));
        }
        Ok(Self(parts.join("/")))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Protected(String);

impl TryFrom<String> for Protected {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (negation, rest) = text
            .trim()
            .strip_prefix('!')
            .map_or(("", &*text), |rest| ("!", rest));
        let Pattern(glob) = rest.to_owned().try_into()?;
        glob::Pattern::new(&glob).map_err(|error| format!("`{text}` is no glob: {}", error.msg))?;
        Ok(Self(format!("{negation}{glob}")))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Command(Text);

impl TryFrom<String> for Command {
    type Error = String;

    fn try_from(line: String) -> Result<Self, String> {
        let command = crate::check::shell_line(&line)?;
        if crate::check::has_no_effect(command.inline()) {
            let line = crate::headline(command.inline(), 80);
            return Err(format!(
                "`{line}` has no effect, since each command runs in a shell of its own. Join it to the command that \
                 needs it, as in `{line} && make`"
            ));
        }
        Ok(Self(command))
    }
}

/// A list, of which a lone item may be written without the brackets.
struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of strings")
    }

    fn visit_str<E: de::Error>(self, item: &str) -> Result<Self, E> {
        Ok(Self(vec![T::deserialize(
            de::value::StrDeserializer::new(item),
        )?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Code;

    const SAMPLE: &str =
        "[worktree]\ncopy = [\"./.env\", \"certs/\"]\nsetup = \"\"\"\nnpm ci\nmake\"\"\"\n";

    fn refusal(file: &str) -> String {
        let problem = Recipe::parse(file.as_bytes()).unwrap_err();
        assert_eq!(problem.code, Code::InvalidConfig);
        format!("{problem} | {}", problem.hint.inline())
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let expected = Recipe {
            copy: vec![".env".into(), "certs".into()],
            setup: vec!["npm ci\nmake".into()],
            ..Recipe::default()
        };
        let marked = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [SAMPLE.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(Recipe::parse(bytes).unwrap(), expected);
        }
        assert_eq!(Recipe::parse(b"").unwrap(), Recipe::default());
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_key() {
        for (file, expected) in [
            (
                "[worktree]\n\nsteup = 'x'",
                ["line 3, key `worktree.steup`", "did you mean `setup`?"],
            ),
            (
                "[Worktree]",
                ["line 1, key `Worktree`", "did you mean `worktree`?"],
            ),
            (
                "[worktree]\nsetup = 5",
                [
                    "line 2, key `worktree.setup`",
                    "a string or a list of strings",
                ],
            ),
            (
                "[worktree]\ncopy = ['a', '../b']",
                ["line 2, key `worktree.copy[1]`", "not a path inside"],
            ),
            (
                "[worktree]\ncopy = '~/.ssh'",
                ["line 2, key `worktree.copy`", "not a path inside"],
            ),
            (
                "[worktree]\nteardown = ' '",
                ["line 2, key `worktree.teardown`", "empty"],
            ),
            (
                "[worktree]\ntimeout_seconds = 0",
                ["line 2, key `worktree.timeout_seconds`", "nonzero"],
            ),
            (
                "[worktree]\nsetup = npm ci",
                ["line 2, key `setup`", "quoted"],
            ),
        ] {
            let refusal = refusal(file);
            assert!(
                expected.iter().all(|part| refusal.contains(part)),
                "{refusal}"
            );
        }
    }
}
