//! The root of all mutations. Each use case checks its caller's scope, so no resolver has to.

// `Mutation` merges its parts by nesting their types.
#![recursion_limit = "256"]

mod admin;
mod agent;
mod answer;
mod attempt;
mod attention;
mod call;
mod conversation;
mod cost;
mod delivery;
mod flight;
mod forge;
mod garbage;
mod host;
mod issue;
mod launch;
mod log;
mod mcp;
mod memory;
mod message;
mod mirror;
mod note;
mod plan;
mod profile;
mod pull;
mod reminder;
mod review;
mod role;
mod rule;
mod start_conversation;
mod supervision;
mod sync;
mod team;
mod terminal;
mod webhook;
mod workspace;

use async_graphql::{Context, InputType, MergedObject, Value};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_kernel::{Caller, input};
use flightdeck_schema::catalogue::learn_secrets;
use flightdeck_schema::{Result, actor};

/// Changes. Each returns once its events are durable, with the position of the last one. What it set off (a turn, a
/// removal, a landing) goes on afterwards: follow `Attempt.settled`.
#[derive(Default, MergedObject)]
pub struct Mutation(
    flight::FlightMutations,
    launch::LaunchMutations,
    attempt::AttemptMutations,
    conversation::ConversationMutations,
    start_conversation::StartConversationMutations,
    answer::AnswerMutations,
    profile::ProfileMutations,
    attention::AttentionMutations,
    agent::AgentMutations,
    admin::AdminMutations,
    cost::CostMutations,
    mcp::McpMutations,
    review::ReviewMutations,
    plan::PlanMutations,
    supervision::SupervisionMutations,
    message::MessageMutations,
    issue::IssueMutations,
    webhook::WebhookMutations,
    forge::ForgeMutations,
    mirror::MirrorMutations,
    pull::PullMutations,
    log::LogMutations,
    memory::MemoryMutations,
    note::NoteMutations,
    role::RoleMutations,
    team::TeamMutations,
    call::CallMutations,
    delivery::DeliveryMutations,
    reminder::ReminderMutations,
    host::HostMutations,
    workspace::WorkspaceMutations,
    terminal::TerminalMutations,
    sync::SyncMutations,
    garbage::GarbageMutations,
    rule::RuleMutations,
);

/// Who asks. The secrets in the input's `environment` are masked from here on.
///
/// It refuses on a log that is only to be read. Only an activation and a rebuild's check do without it.
fn caller(context: &Context<'_>, idempotency_key: Option<String>) -> Result<Caller> {
    flightdeck_schema::app(context).log().require_active()?;
    for (_, input) in context.field().arguments().into_iter().flatten() {
        if let Value::Object(mut fields) = input {
            let environment = Environment::parse(fields.swap_remove("environment"));
            learn_secrets(context, &environment.unwrap_or_default());
        }
    }
    Ok(Caller::new(actor(context)?.clone(), idempotency_key))
}

/// For a resolver that looks at its input before the use case has checked the caller. An agent's token passes.
fn writer(context: &Context<'_>, idempotency_key: Option<String>) -> Result<Caller> {
    let caller = caller(context, idempotency_key)?;
    if let grant @ Grant::Scope(_) = &caller.actor.grant {
        grant.require(Scope::Operate)?;
    }
    Ok(caller)
}

/// Declares inputs that each name one thing in the same field. Each mutation has an input type of its own, so that one
/// can gain a field without the others.
macro_rules! inputs_on {
    ($subject:ident: $about:literal; $($(#[$doc:meta])* struct $name:ident { $($fields:tt)* })*) => {$(
        $crate::input! {
            $(#[$doc])*
            struct $name {
                #[doc = $about]
                $subject: async_graphql::ID,
                $($fields)*
            }
        }
    )*};
}
use inputs_on;

/// Declares a mutation's payload, with the field that every one of them has.
macro_rules! payload {
    ($(#[$doc:meta])* struct $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(async_graphql::SimpleObject)]
        pub struct $name {
            $($fields)*
            /// The position of the mutation's last event, or the head of the log if it had nothing to change.
            position: flightdeck_schema::scalar::Position,
        }
    };
}
use payload;
