//! A newtype for each id, and the short forms that people type.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The id of something that the log tracks: a prefix that names its kind, `_`, and a unique part.
pub trait Id:
    Clone + Eq + fmt::Display + fmt::Debug + AsRef<str> + From<String> + Send + Sync + 'static
{
    const PREFIX: &'static str;

    /// `unique` comes from the caller, since the domain has no randomness.
    fn compose(unique: &str) -> Self {
        format!("{}_{unique}", Self::PREFIX).into()
    }

    /// For what `owner` has at most one of, so that a second cannot be made.
    fn of(owner: &impl Id) -> Self {
        Self::compose(owner.as_ref().split_once('_').unwrap_or_default().1)
    }
}

/// An id that also has a [`ShortId`].
pub trait Shortened: Id {
    const LETTER: char;
}

macro_rules! string_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(value: String) -> Self {
                Self(value)
            }
        }

        impl From<&str> for $name {
            fn from(value: &str) -> Self {
                Self(value.to_owned())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}
pub(crate) use string_type;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident = $prefix:literal $(, $letter:literal)?;)*) => {$(
        string_type!($(#[$doc])* $name);

        impl Id for $name {
            const PREFIX: &'static str = $prefix;
        }

        $(impl Shortened for $name {
            const LETTER: char = $letter;
        })?
    )*};
}

ids! {
    AgentId = "agt";
    AttemptId = "att", 'A';
    AttentionId = "atn";
    BudgetId = "bdg";
    CallId = "cal", 'K';
    ConversationId = "cnv", 'C';
    DeliveryId = "dlv", 'D';
    FlightId = "flt", 'F';
    ForgeId = "frg";
    HostId = "hst";
    IssueId = "iss";
    /// Tells one log from another, so that a position is never applied to the wrong one.
    LogId = "log";
    MemoryId = "mem", 'R';
    MessageId = "msg", 'M';
    MirrorId = "mir";
    NotebookId = "nbk";
    PatternId = "pat", 'L';
    ProfileId = "prf";
    ProjectId = "prj";
    /// A request from an agent for permission to use a tool.
    PromptId = "pmt", 'P';
    PullId = "pul";
    ReminderId = "rem", 'T';
    RoleId = "rol";
    /// One process under a runner. It names a folder, so it holds only ASCII letters, digits, `_` and `-`.
    RunId = "run";
    RuleId = "rul";
    SettingId = "set";
    SyncId = "syn", 'Y';
    TerminalId = "trm", 'S';
    TokenId = "tok";
    TrialId = "trl";
    TriggerId = "trg";
    WebhookId = "whk";
    WorkspaceId = "wsp", 'W';
    WorktreeId = "wkt";
}

string_type! {
    /// A letter for the kind, a dash, and the end of the full id in capitals: `A-7K2Q`.
    ShortId
}

impl ShortId {
    const SHORTEST: usize = 4;

    /// The short forms of `id`, shortest first. The writer takes the first that is free.
    pub fn candidates<I: Shortened>(id: &I) -> impl Iterator<Item = Self> + use<I> {
        let unique = id
            .as_ref()
            .rsplit('_')
            .next()
            .unwrap_or_default()
            .to_ascii_uppercase();
        (Self::SHORTEST.min(unique.len())..=unique.len()).filter_map(move |length| {
            Some(Self(format!(
                "{}-{}",
                I::LETTER,
                unique.get(unique.len() - length..)?
            )))
        })
    }

    /// Reads what a person typed: any letter case, with or without the letter and dash.
    /// Ids are Crockford base 32, so `O` reads as zero, and `I` and `L` as one.
    pub fn typed<I: Shortened>(typed: &str) -> Self {
        let typed = typed.trim().to_ascii_uppercase();
        let tail = typed
            .strip_prefix(I::LETTER)
            .and_then(|rest| rest.strip_prefix('-'))
            .unwrap_or(&typed);
        Self(format!(
            "{}-{}",
            I::LETTER,
            tail.replace('O', "0").replace(['I', 'L'], "1")
        ))
    }
}

/// A place in the log. The first event is 1 and there are no gaps, so 0 is the empty log.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Position(pub i64);

impl Position {
    pub const START: Self = Self(0);

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_forms_grow_from_the_end_of_the_id() {
        let forms: Vec<_> = ShortId::candidates(&AttemptId::compose("019x7k2q"))
            .map(|id| id.0)
            .collect();
        assert_eq!(
            forms,
            ["A-7K2Q", "A-X7K2Q", "A-9X7K2Q", "A-19X7K2Q", "A-019X7K2Q"]
        );
    }

    #[test]
    fn a_short_id_is_read_as_people_type_it() {
        for typed in ["A-7K01", "a-7k01", "7k01", " A-7KOl "] {
            assert_eq!(ShortId::typed::<AttemptId>(typed).as_str(), "A-7K01");
        }
    }
}
