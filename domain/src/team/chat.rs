//! The project chat: what a message has there beyond its text, and whom it reaches.

use chrono::TimeDelta;
use pulldown_cmark::{Event, Parser, Tag};
use serde::{Deserialize, Serialize};

use super::settings::{is_in_names, same_name};
use crate::{CallId, DeliveryId, Problem, ProjectId, RoleId};

/// For this long after a role's answer, a post that names nobody goes to that role.
pub const REPLY_WINDOW: TimeDelta = TimeDelta::minutes(30);
const BROADCASTS: [&str; 3] = ["everyone", "all", "here"];
const MOST_MENTIONED: usize = 4;
const MOST_NAMED: usize = 12;
const LONGEST_TEXT: usize = 12_000;

/// Who wrote a message in a project's chat.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "id", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Author {
    /// The holder of a token: a person, or a program or an agent of theirs.
    User,
    Role(RoleId),
    Platform,
}

/// A file that is kept as a git object in a project's repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredFile {
    pub name: String,
    pub blob: String,
    pub bytes: u64,
}

impl StoredFile {
    pub const MOST: usize = 8;

    pub fn check_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<(), Problem> {
        let mut seen = Vec::new();
        for name in names {
            let is_plain = name.split('/').all(|part| !matches!(part, "" | "." | ".."))
                && !name.contains(char::is_control);
            if !is_plain || name.len() > 400 || seen.contains(&name) {
                let message = format!(
                    "`{}` is no name for a file, or is given twice",
                    crate::headline(name, 80)
                );
                return Err(Problem::invalid(
                    message,
                    "give each a plain, relative name of its own.",
                ));
            }
            seen.push(name);
        }
        match seen.len() > Self::MOST {
            true => Err(Problem::invalid(
                format!("at most {} files go together", Self::MOST),
                "put them in an archive.",
            )),
            false => Ok(()),
        }
    }
}

/// What a message has only when it is in a project's chat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChatPart {
    pub project: ProjectId,
    pub author: Author,
    pub attachments: Vec<StoredFile>,
    pub delivery: Option<DeliveryId>,
    /// Those that it made.
    pub calls: Vec<CallId>,
    /// The one that it is the outcome of.
    pub answers: Option<CallId>,
    /// Whether it is a member's answer to the user, whose next post may go on from it.
    pub invites_reply: bool,
}

impl ChatPart {
    pub fn by(author: Author, project: ProjectId) -> Self {
        Self {
            project,
            author,
            attachments: Vec::new(),
            delivery: None,
            calls: Vec::new(),
            answers: None,
            invites_reply: false,
        }
    }
}

pub fn check_text(text: &str) -> Result<(), Problem> {
    match text.trim().chars().count() {
        0 => Err(Problem::invalid(
            "the message is empty",
            "say what is wanted.",
        )),
        1..=LONGEST_TEXT => Ok(()),
        _ => Err(Problem::invalid(
            "the message is over 12,000 characters",
            "attach the long part as a file.",
        )),
    }
}

/// The names after an `@`, each once. One in code, an address, a URL or a package's name is none.
pub fn mentions(text: &str) -> Vec<&str> {
    let is_literal = |event: &Event<'_>| {
        matches!(
            event,
            Event::Code(_) | Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_))
        )
    };
    let literal = Vec::from_iter(
        Parser::new(text)
            .into_offset_iter()
            .filter(|(event, _)| is_literal(event))
            .map(|it| it.1),
    );
    let mut names = Vec::<&str>::new();
    for (at, _) in text
        .match_indices('@')
        .filter(|(at, _)| !literal.iter().any(|range| range.contains(at)))
    {
        let before = text[..at]
            .rsplit(char::is_whitespace)
            .next()
            .unwrap_or_default();
        let rest = &text[at + 1..];
        let (name, after) = rest.split_at(
            rest.find(|letter| !is_in_names(letter))
                .unwrap_or(rest.len()),
        );
        let is_joined = before
            .ends_with(|it: char| it.is_alphanumeric() || "@/\\.+-=".contains(it))
            || before.contains("://");
        let goes_on = after
            .strip_prefix(['/', '.', '@'])
            .is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
        let name = name.trim_end_matches(['-', '_']);
        if !name.is_empty()
            && !is_joined
            && !goes_on
            && !names.iter().any(|known| same_name(known, name))
        {
            names.push(name);
        }
    }
    names
}

/// Whom a post is for.
#[derive(Debug, PartialEq, Eq)]
pub enum Route<'a> {
    Named(Vec<&'a str>),
    Nobody,
    /// The role whose message it quotes.
    Quoted,
    /// The role that answered last, or else the manager.
    Unaddressed,
}

impl<'a> Route<'a> {
    /// Only the user's post goes to a role that it does not name.
    pub fn of(
        text: &'a str,
        to: &'a [String],
        author: &Author,
        quotes: bool,
    ) -> Result<Self, Problem> {
        let (broadcasts, mentioned): (Vec<_>, Vec<_>) = mentions(text)
            .into_iter()
            .partition(|name| BROADCASTS.iter().any(|it| same_name(it, name)));
        let (named, most) = match to {
            [] => (mentioned, MOST_MENTIONED),
            to => (
                to.iter()
                    .map(|name| name.trim().trim_start_matches('@'))
                    .collect(),
                MOST_NAMED,
            ),
        };
        Ok(match named.len() {
            0 if !broadcasts.is_empty() || *author != Author::User => Self::Nobody,
            0 if quotes => Self::Quoted,
            0 => Self::Unaddressed,
            count if count <= most => Self::Named(named),
            _ => {
                return Err(Problem::invalid(
                    format!("one message calls at most {most} roles"),
                    "split it.",
                ));
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_stands_by_itself_and_outside_code() {
        assert_eq!(
            mentions("@dev, ask (@qa-2) and **@Dev**. Then,@审查。_@ops_"),
            ["dev", "qa-2", "审查", "ops"]
        );
        for text in [
            "a@b.com or a_@b.com",
            "use `@dev` and ``a @dev ` b``",
            "```py\n@dev\n```",
            "text\n\n    @dev indented",
            "> @dev said",
            "npm i @types/node",
            "https://example.test/?by=(@dev) and example.test/@dev",
            "\\@dev @ @@",
        ] {
            assert_eq!(mentions(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn a_target_beats_a_mention_which_beats_a_quote() {
        let to = ["@qa".to_owned()];
        let role = Author::Role("rol_1".into());
        assert_eq!(
            Route::of("@dev", &to, &Author::User, true),
            Ok(Route::Named(vec!["qa"]))
        );
        assert_eq!(
            Route::of("@dev", &[], &Author::User, true),
            Ok(Route::Named(vec!["dev"]))
        );
        assert_eq!(
            Route::of("Why?", &[], &Author::User, true),
            Ok(Route::Quoted)
        );
        assert_eq!(
            Route::of("@everyone Hi", &[], &Author::User, false),
            Ok(Route::Nobody)
        );
        assert_eq!(Route::of("Done", &[], &role, false), Ok(Route::Nobody));
        assert!(Route::of("@a @b @c @d @e", &[], &Author::User, false).is_err());
    }
}
