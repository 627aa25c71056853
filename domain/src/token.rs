//! Tokens: who may do what. The log holds only a digest of each secret.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::log::SYSTEM_ACTOR;
use crate::{Code, ConversationId, Entity, Explain, Problem, TokenId};

/// The name of the admin token that a server writes to `server.json`.
pub const OWNER: &str = "owner";

/// Lets a secret scanner, or a person, tell what they have found.
pub const PREFIX: &str = "fdk_";
const DIGITS: usize = 64;

/// Whatever has the shape of a token's secret. Only digests are kept, so the shape is all there is to know one by.
pub(crate) fn secrets_in(text: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let candidates =
        memchr::memmem::find_iter(text, PREFIX).map(|at| at..at + PREFIX.len() + DIGITS);
    candidates.filter(|span| {
        text.get(span.clone())
            .is_some_and(|it| it[PREFIX.len()..].iter().all(u8::is_ascii_hexdigit))
    })
}

/// How long a sign-in link works, and then the browser that it signed in.
const LINK_LIFE: TimeDelta = TimeDelta::minutes(10);
const SIGN_IN_LIFE: TimeDelta = TimeDelta::days(30);

/// What a token may do. Each scope includes those before it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// Queries and subscriptions.
    Read,
    /// Also Flights and attempts, which means running programs as the server's user.
    Operate,
    /// Also tokens, agents' settings and rebuilds.
    Admin,
}

/// What the holder of a token may do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Grant {
    Scope(Scope),
    /// An agent's token: it reads its own conversation and uses its Flight's inbox, and can do nothing else.
    Conversation(ConversationId),
    /// A sign-in link's token. It can only be exchanged, once, for a new secret with this scope.
    SignIn(Scope),
    /// A worker's token. It can only join as that host.
    Host(crate::HostId),
}

impl Grant {
    pub fn require(&self, needed: Scope) -> Result<(), Problem> {
        let held = match self {
            Self::Scope(held) if *held >= needed => return Ok(()),
            Self::Scope(held) => format!("has the `{held}` scope"),
            Self::Conversation(_) => "is good only for its own conversation".to_owned(),
            Self::Host(_) => "is good only for joining as a worker".to_owned(),
            Self::SignIn(_) => "is good only for signing in".to_owned(),
        };
        Err(Problem::new(
            Code::Forbidden,
            format!("this needs the `{needed}` scope, and the token {held}"),
            format!(
                "use another token. An admin makes one with `flightdeck token create NAME --scope {needed}`."
            ),
        ))
    }

    pub fn require_sight_of(&self, conversation: &ConversationId) -> Result<(), Problem> {
        match self {
            Self::Conversation(own) if own == conversation => Ok(()),
            _ => self.require(Scope::Read),
        }
    }
}

/// Checks a name that a person chose. Agents' tokens have a colon in theirs, so none can pass for one.
pub fn check_name(name: &str) -> Result<(), Problem> {
    let well_formed = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.@".contains(c));
    if !well_formed || !(1..=64).contains(&name.len()) {
        let hint = "use 1 to 64 ASCII letters, digits, `-`, `_`, `.` or `@`.";
        return Err(Problem::invalid(
            "that is not a valid name for a token",
            hint,
        ));
    }
    if [OWNER, SYSTEM_ACTOR]
        .iter()
        .any(|reserved| name.eq_ignore_ascii_case(reserved))
    {
        return Err(Problem::invalid(
            format!("the name `{name}` is reserved"),
            "choose another name.",
        ));
    }
    Ok(())
}

/// A credential for the API. Only a digest of its secret is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub issued: Issued,
    pub revoked: bool,
}

/// A token as it was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Issued {
    /// The actor of every event that the token causes.
    pub name: String,
    pub grant: Grant,
    /// SHA-256 of the secret.
    pub digest: String,
    #[serde(default, rename = "expiresAt")]
    pub expires_at: Option<DateTime<Utc>>,
}

impl Issued {
    pub fn for_link(name: String, scope: Scope, digest: String, now: DateTime<Utc>) -> Self {
        Self {
            name,
            grant: Grant::SignIn(scope),
            digest,
            expires_at: Some(now + LINK_LIFE),
        }
    }
}

impl Token {
    fn sign_in(&self, digest: String, now: DateTime<Utc>) -> Result<TokenEvent, SpentLink> {
        match self.issued.grant {
            Grant::SignIn(scope) if self.works_at(now) => Ok(TokenEvent::SignedIn {
                digest,
                scope,
                expires_at: now + SIGN_IN_LIFE,
            }),
            _ => Err(SpentLink),
        }
    }

    pub fn works_at(&self, now: DateTime<Utc>) -> bool {
        !self.revoked && self.issued.expires_at.is_none_or(|end| now < end)
    }
}

/// The refusal of a sign-in link that has been used.
#[derive(Debug, thiserror::Error)]
#[error("the link has been used, or has expired")]
pub struct SpentLink;

impl Explain for SpentLink {
    fn code(&self) -> Code {
        Code::Unauthenticated
    }

    fn hint(&self) -> String {
        "run `flightdeck open` for another.".into()
    }
}

pub enum TokenCommand {
    Replace { digest: String },
    SignIn { digest: String, now: DateTime<Utc> },
    Revoke,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum TokenEvent {
    /// A token was made, for a person, a program or one run of an agent.
    Issued(Issued),
    /// The token has a new secret, and the old one no longer works.
    Replaced { digest: String },
    /// A browser used a sign-in link. It has a secret of its own, and the link no longer works.
    SignedIn {
        digest: String,
        scope: Scope,
        expires_at: DateTime<Utc>,
    },
    /// The token no longer works.
    Revoked {},
}

impl Entity for Token {
    const KIND: &'static str = "token";
    type Id = TokenId;
    type Opening = Issued;
    type Command = TokenCommand;
    type Event = TokenEvent;
    type Error = SpentLink;

    fn opened(issued: Issued) -> TokenEvent {
        TokenEvent::Issued(issued)
    }

    fn begin(event: TokenEvent) -> Option<Self> {
        let TokenEvent::Issued(issued) = event else {
            return None;
        };
        Some(Self {
            issued,
            revoked: false,
        })
    }

    fn decide(&self, command: TokenCommand) -> Result<Vec<TokenEvent>, SpentLink> {
        Ok(match command {
            TokenCommand::Replace { digest } if digest != self.issued.digest => {
                vec![TokenEvent::Replaced { digest }]
            }
            TokenCommand::SignIn { digest, now } => vec![self.sign_in(digest, now)?],
            TokenCommand::Revoke if !self.revoked => vec![TokenEvent::Revoked {}],
            TokenCommand::Replace { .. } | TokenCommand::Revoke => vec![],
        })
    }

    fn evolve(&mut self, event: TokenEvent) {
        match event {
            TokenEvent::Issued(_) => {}
            TokenEvent::Replaced { digest } => self.issued.digest = digest,
            TokenEvent::SignedIn {
                digest,
                scope,
                expires_at,
            } => {
                self.issued.digest = digest;
                self.issued.grant = Grant::Scope(scope);
                self.issued.expires_at = Some(expires_at);
            }
            TokenEvent::Revoked {} => self.revoked = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_includes_those_below_it() {
        let allowed = |grant: Grant| {
            [Scope::Read, Scope::Operate, Scope::Admin].map(|s| grant.require(s).is_ok())
        };
        assert_eq!(allowed(Grant::Scope(Scope::Read)), [true, false, false]);
        assert_eq!(allowed(Grant::Scope(Scope::Operate)), [true, true, false]);
        assert_eq!(allowed(Grant::Scope(Scope::Admin)), [true, true, true]);
        assert_eq!(
            allowed(Grant::Conversation("cnv_1".into())),
            [false, false, false]
        );
    }

    #[test]
    fn a_link_signs_in_once_within_ten_minutes_and_is_good_for_nothing_else() {
        let made = DateTime::UNIX_EPOCH;
        let mut token = Token {
            issued: Issued::for_link("browser".into(), Scope::Operate, "link".into(), made),
            revoked: false,
        };
        assert!(token.issued.grant.require(Scope::Read).is_err());
        assert!(
            token
                .sign_in("late".into(), made + TimeDelta::minutes(10))
                .is_err()
        );

        let used = made + TimeDelta::minutes(9);
        token.evolve(token.sign_in("own".into(), used).unwrap());
        assert_eq!(
            (&*token.issued.digest, &token.issued.grant),
            ("own", &Grant::Scope(Scope::Operate))
        );
        assert_eq!(
            [29, 30].map(|days| token.works_at(used + TimeDelta::days(days))),
            [true, false]
        );
        assert_eq!(
            token.sign_in("second".into(), used).unwrap_err().code(),
            Code::Unauthenticated
        );
    }

    #[test]
    fn an_agent_sees_its_own_conversation_only() {
        let grant = Grant::Conversation("cnv_1".into());
        assert!(grant.require_sight_of(&"cnv_1".into()).is_ok());
        assert_eq!(
            grant.require_sight_of(&"cnv_2".into()).unwrap_err().code,
            Code::Forbidden
        );
    }

    #[test]
    fn no_name_can_pass_for_the_system_the_owner_or_an_agent() {
        for name in ["Flightdeck", "owner", "agent:A-7K2Q", "", "a b"] {
            assert!(check_name(name).is_err(), "{name}");
        }
        assert!(check_name("ci@build-1").is_ok());
    }
}
