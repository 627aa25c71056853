//! Mutations on rules.

use async_graphql::{Context, ID, Object};
use flightdeck_core::rule::{Typed, add_rule, reach_host, remove_rule};
use flightdeck_domain::Problem;
use flightdeck_schema::rule::Rule;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload, writer};

input! {
    /// A rule. Give a project or a Flight, and a command or a host.
    struct AddRuleInput {
        /// A path in the project that it is for.
        project_path: Option<String>,
        /// The Flight that it is for.
        flight_id: Option<ID>,
        /// The first words of the commands that it allows.
        command: Option<String>,
        /// A host that the sandbox may reach: `NAME`, `*.NAME` or `NAME:PORT`.
        host: Option<String>,
    }
}

input! {
    /// A rule that is to go.
    struct RemoveRuleInput {
        /// The rule.
        id: ID,
    }
}

input! {
    /// A connection that a program in the sandbox wants to make.
    struct ReachHostInput {
        /// `HOST:PORT`.
        host: String,
    }
}

payload! {
    /// A rule that is in force.
    struct RulePayload {
        /// The rule.
        rule: Rule,
    }
}

payload! {
    /// The removal of a rule.
    struct RemoveRulePayload {}
}

payload! {
    /// The answer to a sandbox.
    struct ReachHostPayload {
        /// Whether a rule allows it.
        allowed: bool,
    }
}

#[derive(Default)]
pub struct RuleMutations;

#[Object]
impl RuleMutations {
    /// Adds a rule, and allows the open requests that it covers.
    async fn add_rule(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The rule.")] input: AddRuleInput,
    ) -> Result<RulePayload> {
        let app = app(context);
        let caller = writer(context, input.idempotency_key)?;
        let typed = match (input.command, input.host) {
            (Some(command), None) => Typed::Command(command),
            (None, Some(host)) => Typed::Host(host),
            _ => {
                return Err(Problem::invalid(
                    "a rule is about a command or about a host",
                    "give one of them.",
                )
                .into());
            }
        };
        let flight = input.flight_id.as_ref().map(|id| id.as_str());
        let done = add_rule(
            &app.core,
            &caller,
            (input.project_path.as_deref(), flight),
            typed,
        )
        .await?;
        let rule = Rule(
            app.log()
                .row::<flightdeck_domain::rule::Rule>(&done.reply)
                .await?,
        );
        Ok(RulePayload {
            rule,
            position: Position(done.position),
        })
    }

    /// Removes a rule. A sandbox that is running keeps the hosts that it started with.
    async fn remove_rule(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The rule.")] input: RemoveRuleInput,
    ) -> Result<RemoveRulePayload> {
        let done = remove_rule(
            app(context).log(),
            &caller(context, input.idempotency_key)?,
            &input.id,
        )
        .await?;
        Ok(RemoveRulePayload {
            position: Position(done.position),
        })
    }

    /// Tells a sandbox whether it may reach a host, and else raises a request. Only an agent's own token may do this.
    async fn reach_host(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The host.")] input: ReachHostInput,
    ) -> Result<ReachHostPayload> {
        let done = reach_host(
            app(context).log(),
            &caller(context, input.idempotency_key)?,
            &input.host,
        )
        .await?;
        Ok(ReachHostPayload {
            allowed: done.reply,
            position: Position(done.position),
        })
    }
}
