//! Who asks for a change, and how a repeat of their request is known.

use std::sync::Arc;

use flightdeck_domain::log::{RequestDigest, SYSTEM_ACTOR};
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::{Code, Problem};
use flightdeck_projections::EventStamp;
use futures::future::BoxFuture;
use serde::Serialize;

use crate::Result;
use crate::log::UnitOfWork;

const LONGEST_KEY: usize = 256;

/// What the writer runs before a command, in its transaction. It may refuse the command, and add events to it.
pub type Precondition =
    Arc<dyn for<'a> Fn(&'a mut UnitOfWork) -> BoxFuture<'a, Result<()>> + Send + Sync>;

/// The holder of a token.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: String,
    pub grant: Grant,
}

/// An actor, with what comes with one request of theirs.
#[derive(Clone)]
pub struct Caller {
    pub actor: Actor,
    idempotency_key: Option<String>,
    precondition: Option<Precondition>,
}

/// Where a command comes from. It goes into the envelope of each of its events.
#[derive(Clone)]
pub struct Origin {
    pub actor: String,
    pub cause: Option<EventStamp>,
    pub request: Option<RequestDigest>,
    pub precondition: Option<Precondition>,
}

impl Caller {
    pub fn new(actor: Actor, idempotency_key: Option<String>) -> Self {
        Self {
            actor,
            idempotency_key,
            precondition: None,
        }
    }

    /// Flightdeck itself, when it goes through a use case as a person would.
    pub fn system(idempotency_key: Option<String>, precondition: Option<Precondition>) -> Self {
        Self {
            actor: Actor {
                name: SYSTEM_ACTOR.into(),
                grant: Grant::Scope(Scope::Operate),
            },
            idempotency_key,
            precondition,
        }
    }

    /// For the few commands that an agent may give too. The use case keeps it to its own Flight.
    pub fn origin_or_agent(&self, mutation: &str, input: &impl Serialize) -> Result<Origin> {
        match self.actor.grant {
            Grant::Conversation(_) => self.cleared_origin(mutation, input),
            Grant::Scope(_) | Grant::SignIn(_) | Grant::Host(_) => {
                self.origin(Scope::Operate, mutation, input)
            }
        }
    }

    /// For the one command that a sign-in link's token may give. It cannot be repeated, so its key is not kept.
    pub fn origin_of_link(&self) -> Result<Origin> {
        if !matches!(self.actor.grant, Grant::SignIn(_)) {
            let hint = "send the secret that `createSignIn` gave as the bearer token.";
            return Err(Problem::new(
                Code::Forbidden,
                "the token is not that of a sign-in link",
                hint,
            ));
        }
        Ok(Origin {
            actor: self.actor.name.clone(),
            ..Origin::system()
        })
    }

    /// A caller's command reaches the log only with an origin, so none can skip the check on its scope.
    pub fn origin(&self, needs: Scope, mutation: &str, input: &impl Serialize) -> Result<Origin> {
        self.actor.grant.require(needs)?;
        self.cleared_origin(mutation, input)
    }

    fn cleared_origin(&self, mutation: &str, input: &impl Serialize) -> Result<Origin> {
        let request = match self.idempotency_key.as_deref() {
            None => None,
            Some(key) if key.is_empty() || key.len() > LONGEST_KEY => {
                let message = format!("an idempotency key has 1 to {LONGEST_KEY} bytes");
                return Err(Problem::invalid(
                    message,
                    "use a random UUID, or leave the key out.",
                ));
            }
            Some(key) => {
                let input = serde_json::to_string(input).map_err(internal)?;
                Some(RequestDigest::new(&self.actor.name, mutation, key, &input))
            }
        };
        Ok(Origin {
            actor: self.actor.name.clone(),
            cause: None,
            request,
            precondition: self.precondition.clone(),
        })
    }
}

impl Origin {
    pub fn system() -> Self {
        Self {
            actor: SYSTEM_ACTOR.into(),
            cause: None,
            request: None,
            precondition: None,
        }
    }

    /// For a command that only prepares the one that was asked for.
    pub fn preliminary(&self) -> Self {
        Self {
            request: None,
            precondition: None,
            ..self.clone()
        }
    }

    /// For a reconciler's outcome. `cause` is the last event of the stream that it acted on.
    pub fn following(cause: EventStamp) -> Self {
        Self {
            cause: Some(cause),
            ..Self::system()
        }
    }
}

pub fn internal(fault: impl std::fmt::Display) -> Problem {
    tracing::error!(%fault, "internal fault");
    Problem::new(
        Code::Internal,
        format!("a fault in Flightdeck: {fault}"),
        "try again, and report it if it repeats.",
    )
}
