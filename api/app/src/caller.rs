//! Who asks for a change, and how a repeat of their request is known.

use flightdeck_domain::log::{RequestDigest, SYSTEM_ACTOR};
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::{Code, Problem};
use flightdeck_projections::Mark;
use serde::Serialize;

use crate::Result;

const LONGEST_KEY: usize = 256;

/// The holder of a token.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: String,
    pub grant: Grant,
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub actor: Actor,
    pub idempotency_key: Option<String>,
}

/// Where a command comes from. It goes into the envelope of each of its events.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub actor: String,
    pub cause: Option<Mark>,
    pub request: Option<RequestDigest>,
}

impl Caller {
    /// The only way for a caller's command to reach the log, so none can skip the check on its scope.
    pub(crate) fn origin(&self, needs: Scope, mutation: &str, input: &impl Serialize) -> Result<Origin> {
        self.actor.grant.require(needs)?;
        let request = match self.idempotency_key.as_deref() {
            None => None,
            Some(key) if key.is_empty() || key.len() > LONGEST_KEY => {
                let message = format!("an idempotency key has 1 to {LONGEST_KEY} bytes");
                return Err(Problem::invalid(message, "use a random UUID, or leave the key out."));
            }
            Some(key) => {
                let input = serde_json::to_string(input).map_err(internal)?;
                Some(RequestDigest::new(&self.actor.name, mutation, key, &input))
            }
        };
        Ok(Origin { actor: self.actor.name.clone(), cause: None, request })
    }
}

impl Origin {
    pub fn system() -> Self {
        Self { actor: SYSTEM_ACTOR.into(), cause: None, request: None }
    }

    /// For a reconciler's outcome. `cause` is the last event of the stream that it acted on.
    pub fn following(cause: Mark) -> Self {
        Self { cause: Some(cause), ..Self::system() }
    }
}

pub(crate) fn internal(fault: impl std::fmt::Display) -> Problem {
    tracing::error!(%fault, "internal fault");
    Problem::new(Code::Internal, format!("a fault in Flightdeck: {fault}"), "try again, and report it if it repeats.")
}
