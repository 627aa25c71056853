//! How every refusal and failure is told: a stable code, the cause, and the next step.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Text;
use crate::attempt::Action;

/// Scripts match on these names, so one is never renamed or reused.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::EnumMessage,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    /// The request has no token, or one that is unknown, revoked or expired.
    Unauthenticated,
    /// The token's scope, or the request's Host or Origin, does not allow this.
    Forbidden,
    /// The GraphQL request cannot be parsed or does not fit the schema.
    BadRequest,
    /// A value is empty, too long, out of range or malformed.
    InvalidInput,
    /// Nothing has this id or name.
    NotFound,
    /// The name or path is taken.
    AlreadyExists,
    /// The action does not apply in the present state.
    IllegalTransition,
    /// Something else changed the same thing at the same moment. Trying again may work.
    Overtaken,
    /// The idempotency key was used before, with other input.
    IdempotencyConflict,
    /// The position is past the head of the log.
    PositionPastHead,
    /// The position belongs to another log.
    WrongLog,
    /// No agent has this name.
    UnknownAgent,
    /// The agent's driver cannot do this, or cannot enforce this profile.
    Unsupported,
    /// A secret's reference leads to no value.
    CredentialMissing,
    /// A repository's MCP server is not trusted as it is defined now.
    McpUntrusted,
    /// An MCP server cannot be reached, or does not answer as one.
    McpFailed,
    /// A cap on spending is reached, or has too little left to reserve for another turn.
    CapReached,
    /// A program that is needed is not installed.
    NotInstalled,
    /// The path is not inside a git repository with a working tree.
    NotARepository,
    /// The repository has no commits yet.
    NoCommits,
    /// No branch is checked out, and no base was named.
    DetachedHead,
    /// The base branch does not exist.
    UnknownBranch,
    /// The repository uses Git LFS, and `git-lfs` is not installed.
    LfsMissing,
    /// `flightdeck.toml` or `config.toml` is not valid.
    InvalidConfig,
    /// A setup command failed or ran out of time.
    SetupFailed,
    /// A teardown command failed or ran out of time.
    TeardownFailed,
    /// Every port range is in use.
    NoFreePorts,
    /// The agent's turn failed. The attempt's failure category says how.
    AgentFailed,
    /// The worktree's folder was removed by something else.
    WorktreeLost,
    /// The worktree holds more new data than a snapshot may take.
    SnapshotTooLarge,
    /// The attempt has no snapshot yet.
    NoSnapshot,
    /// The worktree no longer holds the tree that the caller expected.
    TreeChanged,
    /// The tree has not passed its checks or its Reviewer Gate, and no override was given.
    Unproven,
    /// A check failed on the tree that was about to land.
    ChecksFailed,
    /// A plan cannot be read, or its tasks cannot be carried out as they stand.
    InvalidPlan,
    /// A reviewer's reply holds no verdict that can be read.
    UnreadableVerdict,
    /// The reply of memory's curator holds no answer that can be read.
    UnreadableAnswer,
    /// The Flight's supervision policy does not allow this.
    PolicyRefused,
    /// A token is past its limit on requests or subscriptions, or a sender has posted too many messages in a minute.
    RateLimited,
    /// A call between roles would go too deep, go round in a circle, or be one too many.
    CallBound,
    /// A role is disabled, signed out or out of quota.
    RoleUnavailable,
    /// A forge cannot be reached, or does not answer as one.
    ForgeUnavailable,
    /// A forge does not accept the token, or does not show it the repository.
    ForgeDenied,
    /// A forge has asked for no more requests for a while.
    ForgeRateLimited,
    /// A forge turned a request or a push down.
    ForgeRefused,
    /// The result makes no change to the base.
    NothingToLand,
    /// The base's checkout has uncommitted changes, a file in the way, or a git operation under way.
    BaseDirty,
    /// The result conflicts with the base.
    MergeConflict,
    /// The base kept moving while the landing was built.
    BaseMoved,
    /// The result points to a submodule commit that nobody else could fetch.
    UnfetchableGitlink,
    /// The result adds a symlink that leads outside its own tree.
    LinkOutside,
    /// The result adds a secret, so it is neither landed nor pushed without an override.
    SecretFound,
    /// A person called the landing off.
    CalledOff,
    /// A git hook failed, and that stopped nothing.
    HookFailed,
    /// git has no `user.name` or `user.email` to commit with.
    IdentityMissing,
    /// A commit hook or commit signing failed or ran out of time.
    CommitFailed,
    /// git failed in some other way.
    GitFailed,
    /// A file or process on the host could not be used.
    HostFailed,
    /// The host cannot be reached, or refuses the login, or shows another key than the pinned one.
    HostUnreachable,
    /// The database cannot be reached or written.
    StoreUnavailable,
    /// The log is damaged, or was written by a newer version.
    LogUnreadable,
    /// The server is read-only, or its log was imported and has not been activated.
    ReadOnly,
    /// The server cannot be reached or started, or is stopping.
    ServerUnavailable,
    /// A fault in Flightdeck.
    Internal,
}

/// An error that can tell a person what to do about it.
pub trait Explain: std::error::Error {
    fn code(&self) -> Code;

    /// The next step. [`Problem::about`] puts the short id wherever this says `<id>`.
    fn hint(&self) -> String;

    /// The action on an attempt that the hint asks for, where the code alone does not tell.
    fn remedy(&self) -> Option<Action> {
        None
    }
}

/// A refusal or a failure, ready to be shown or recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub code: Code,
    pub message: Text,
    pub hint: Text,
    /// Only a refusal has one, so it is never stored. See [`Self::remedy`].
    #[serde(skip)]
    pub own_remedy: Option<Action>,
}

/// The ids that `show` and its like do not take, each with the command that does.
const SHOWN_ELSEWHERE: [(&str, &str, &str); 7] = [
    ("K-", "call", "team show"),
    ("D-", "delivery", "delivery show"),
    ("M-", "message", "team chat` or `flightdeck inbox list"),
    ("T-", "reminder", "reminder list"),
    ("W-", "workspace", "workspace list"),
    ("S-", "terminal", "terminal list"),
    ("Y-", "sync", "sync list"),
];

impl Problem {
    pub fn not_found(kind: &str, typed: &str, hint: &str) -> Self {
        let letter = typed.get(..2).unwrap_or_default().to_ascii_uppercase();
        let other = SHOWN_ELSEWHERE
            .iter()
            .find(|(start, what, _)| *start == letter && !kind.contains(what));
        let hint = other.map_or(hint.into(), |(_, what, verb)| {
            format!("that is the id of a {what}: see `flightdeck {verb}`.")
        });
        Self::new(
            Code::NotFound,
            format!("there is no {kind} `{}`", crate::headline(typed, 80)),
            hint,
        )
    }

    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            code,
            message: Text::short(message),
            hint: Text::short(hint),
            own_remedy: None,
        }
    }

    /// The action that gets an attempt past this, once what the hint names has been put right.
    pub fn remedy(&self) -> Option<Action> {
        self.own_remedy.or(match self.code {
            Code::MergeConflict | Code::ChecksFailed => Some(Action::Update),
            Code::BaseDirty | Code::BaseMoved | Code::CalledOff | Code::IdentityMissing => {
                Some(Action::Land)
            }
            Code::AgentFailed | Code::SetupFailed | Code::WorktreeLost => Some(Action::Resume),
            Code::UnreadableVerdict => Some(Action::Review),
            _ => None,
        })
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidInput, message, hint)
    }

    /// Names the thing that the hint is about.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self {
            hint: Text::short(self.hint.inline().replace("<id>", &subject.to_string())),
            ..self
        }
    }

    /// Puts what could not be done in front of the cause: "cannot land A-7K2Q: …".
    pub fn prevents(self, verb: &str, subject: impl fmt::Display) -> Self {
        let message = Text::short(format!(
            "cannot {verb} {subject}: {}",
            self.message.inline()
        ));
        Self {
            message,
            ..self.about(subject)
        }
    }
}

impl<E: Explain> From<E> for Problem {
    fn from(error: E) -> Self {
        Self {
            own_remedy: error.remedy(),
            ..Self::new(error.code(), error.to_string(), error.hint())
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message.inline())
    }
}

impl std::error::Error for Problem {}

/// The known name that `typed` most likely means, if any is close.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let scored = known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, name), name));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Whether `typed` differs from `name` only by letter case, by dashes and underscores, or by a slip of a key.
pub fn is_misspelling(typed: &str, name: &str) -> bool {
    let plain = |word: &str| word.to_lowercase().replace(['-', '_'], "");
    let slips = (name.len() / 5).min(if name.len() < 18 { 1 } else { 2 });
    typed != name && strsim::damerau_levenshtein(&plain(typed), &plain(name)) <= slips
}
