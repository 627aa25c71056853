//! The GraphQL schema. Resolvers translate and delegate; the rules are in the app and the domain.
//!
//! The doc comments here are the schema's descriptions. A test keeps `schema.graphql` current with them.

mod agent;
mod attempt;
mod attention;
mod budget;
mod catalogue;
mod check;
mod compare;
mod conversation;
mod cost;
mod diff;
mod enums;
mod event;
mod evidence;
mod examination;
mod file;
mod flight;
mod forge;
mod garbage;
mod host;
mod issue;
mod landing;
mod loader;
mod mcp;
mod memory;
mod message;
mod mirror;
mod mutation;
mod native_session;
mod page;
mod permission;
mod plan;
mod profile;
mod proof;
mod provenance;
mod pull;
mod query;
mod removal;
mod review;
mod rule;
mod scalar;
mod subscription;
mod supervision;
mod sync;
mod team;
mod text;
mod transcript;
mod webhook;
mod workspace;

use async_graphql::{Context, Schema, SchemaBuilder};
use flightdeck_app::{Actor, App};
use flightdeck_domain::log::LogError;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Problem};

use self::mutation::Mutation;
use self::query::Query;
use self::subscription::Subscription;

pub type FlightdeckSchema = Schema<Query, Mutation, Subscription>;

fn builder() -> SchemaBuilder<Query, Mutation, Subscription> {
    Schema::build(Query::default(), Mutation::default(), Subscription)
}

/// Each request, or connection, must bring its [`Actor`] as data.
pub fn schema(app: App) -> FlightdeckSchema {
    builder().extension(budget::Budget::default()).data(loader::Loaders::new(&app)).data(app).finish()
}

pub fn sdl() -> String {
    builder().finish().sdl()
}

/// A problem on its way out of a resolver. It has no `Display`, so that it cannot take async-graphql's own
/// conversion, which would drop its code.
#[derive(Clone, Debug)]
pub struct Refusal(Problem);

type Result<T> = std::result::Result<T, Refusal>;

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
fn app<'a>(context: &Context<'a>) -> &'a App {
    context.data_unchecked()
}

fn actor<'a>(context: &Context<'a>) -> Result<&'a Actor> {
    let missing =
        || Problem::new(Code::Unauthenticated, "the request has no token", "send `Authorization: Bearer TOKEN`.");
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
    Ok(actor(context)?.grant.require_sight_of(&conversation.unwrap_or_default().into())?)
}
