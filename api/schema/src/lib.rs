//! The GraphQL schema's types, queries and subscriptions. Resolvers translate and delegate, and hold no rules.
//!
//! The doc comments here are the schema's descriptions, as are those of the enums that it takes from other crates.

pub mod agent;
pub mod attempt;
pub mod attention;
pub mod catalogue;
mod check;
mod compare;
pub mod conversation;
pub mod cost;
mod diff;
pub mod error;
mod event;
mod evidence;
mod examination;
mod file;
pub mod flight;
pub mod forge;
pub mod garbage;
pub mod host;
pub mod issue;
mod landing;
pub mod loader;
pub mod mcp;
pub mod memory;
pub mod message;
mod mirror;
mod native_session;
mod page;
mod permission;
mod plan;
pub mod profile;
mod proof;
mod provenance;
pub mod pull;
pub mod query;
mod removal;
mod review;
pub mod rule;
pub mod scalar;
pub mod subscription;
pub mod supervision;
pub mod sync;
pub mod team;
pub mod text;
mod transcript;
pub mod webhook;
pub mod workspace;

use async_graphql::Context;
use flightdeck_app::App;
use flightdeck_domain::log::LogError;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Problem};
use flightdeck_kernel::Actor;

/// A problem on its way out of a resolver. It has no `Display`, so that it cannot take async-graphql's own
/// conversion, which would drop its code.
#[derive(Clone, Debug)]
pub struct Refusal(Problem);

pub type Result<T> = std::result::Result<T, Refusal>;

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl From<LogError> for Refusal {
    fn from(error: LogError) -> Self {
        Self(error.into())
    }
}

impl From<Refusal> for async_graphql::Error {
    fn from(refusal: Refusal) -> Self {
        crate::error::graphql_error(refusal.0)
    }
}

/// For fields under an object that the caller was already allowed to see.
pub fn app<'a>(context: &Context<'a>) -> &'a App {
    context.data_unchecked()
}

pub fn actor<'a>(context: &Context<'a>) -> Result<&'a Actor> {
    let missing = || {
        Problem::new(
            Code::Unauthenticated,
            "the request has no token",
            "send `Authorization: Bearer TOKEN`.",
        )
    };
    Ok(context.data_opt().ok_or_else(missing)?)
}

/// For fields that lead beyond one conversation, and so take `scope`.
fn app_for<'a>(context: &Context<'a>, scope: Scope) -> Result<&'a App> {
    actor(context)?.grant.require(scope)?;
    Ok(app(context))
}

fn reader<'a>(context: &Context<'a>) -> Result<&'a App> {
    app_for(context, Scope::Read)
}

/// Lets an agent see what belongs to its own conversation, and not even learn whether anything else exists.
fn require_sight(context: &Context<'_>, conversation: Option<&str>) -> Result<()> {
    Ok(actor(context)?
        .grant
        .require_sight_of(&conversation.unwrap_or_default().into())?)
}
