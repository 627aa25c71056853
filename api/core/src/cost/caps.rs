//! Holds agents to the caps. Spending is summed under the writer's lock, so a cap cannot be raced.

use flightdeck_adapters::prices::Table;
use flightdeck_adapters::store::AnyConnection;
use flightdeck_domain::agent::{AgentChoice, Capability, DriverChoice, is_alias_of};
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Outcome, Output};
use flightdeck_domain::cost::{Budget, Cap, CapScope, CapState, Gauge, can_spend, is_free};
use flightdeck_domain::{
    ConversationId, Failure, FailureCategory, FlightId, MicroUsd, Text, boxed,
};
use flightdeck_kernel::log::{Log, UnitOfWork};
use flightdeck_kernel::{Result, clock};
use flightdeck_projections::Shared;
use flightdeck_projections::cost::{CostFilter, under_way};

use super::pricing::{dearest, with_prices};
use super::read_budget;
use crate::Core;
use crate::conversation::converse;

pub(crate) const AT_DEAREST: &str = "it counts at its provider's dearest rate, as an estimate. `flightdeck price set` or `flightdeck price update` gives it its own";

async fn gauge(
    connection: &mut AnyConnection,
    budget: &Budget,
    cap: &Cap,
    conversation: Option<&str>,
) -> Result<Gauge> {
    let now = clock::now();
    let spent = CostFilter::under(&cap.scope, now, conversation)
        .spent(connection)
        .await?;
    Ok(Gauge {
        cap: cap.clone(),
        policy: budget.policy,
        spent,
        now,
    })
}

fn is_under(budget: &Budget, scope: &CapScope, row: &Shared<Conversation>) -> bool {
    can_spend(&row.terms.agent, budget)
        && scope.covers(&row.terms.agent.provider, row.flight.as_ref())
}

fn stopped_by(gauge: &Gauge) -> Outcome {
    Outcome::Failed(Failure {
        category: FailureCategory::Billing,
        problem: gauge.reached(),
    })
}

async fn capped_budget(unit: &mut UnitOfWork) -> Result<Option<Budget>> {
    Ok(unit
        .state::<Budget>(&Budget::id())
        .await?
        .filter(|budget| !budget.caps.is_empty()))
}

/// The caps that bind a conversation.
async fn gauges_of(
    unit: &mut UnitOfWork,
    budget: &Budget,
    id: &ConversationId,
) -> Result<Vec<Gauge>> {
    let agent = unit.need::<Conversation>(id).await?.terms.agent;
    let flight = unit.flight_of_stream::<Conversation>(id).await?;
    let mut gauges = Vec::new();
    for cap in budget
        .caps
        .iter()
        .filter(|cap| cap.scope.covers(&agent.provider, flight.as_ref()))
    {
        if can_spend(&agent, budget) {
            gauges.push(gauge(unit.connection().await?, budget, cap, Some(id.as_str())).await?);
        }
    }
    Ok(gauges)
}

/// Refuses the turns that this command has queued, unless every cap has room for them.
/// A reservation is no record of its own: a conversation holds one for as long as it has a turn to run.
pub(crate) async fn reserve(unit: &mut UnitOfWork, own: &[ConversationId]) -> Result<()> {
    let Some(budget) = capped_budget(unit).await? else {
        return Ok(());
    };
    let mut others = under_way(unit.connection().await?).await?;
    others.retain(|row| !own.contains(&row.id()));
    let mut claimed = Vec::new();
    for id in own {
        for gauge in gauges_of(unit, &budget, id).await? {
            let scope = &gauge.cap.scope;
            claimed.push(scope.clone());
            let held = others
                .iter()
                .filter(|row| is_under(&budget, scope, row))
                .count();
            gauge.admit(held + claimed.iter().filter(|claim| *claim == scope).count())?;
        }
    }
    Ok(())
}

/// How a turn that was queued in time must end, if a cap has been reached since.
pub(crate) async fn stopped_by_a_cap(
    unit: &mut UnitOfWork,
    id: &ConversationId,
) -> Result<Option<Outcome>> {
    let Some(budget) = capped_budget(unit).await? else {
        return Ok(None);
    };
    Ok(gauges_of(unit, &budget, id)
        .await?
        .iter()
        .find(|gauge| gauge.state() == CapState::Reached)
        .map(stopped_by))
}

/// Warns of each threshold, and stops every turn under each cap, that `cost` takes spending to.
/// `cost` is what this command has reported, which the views do not hold yet.
pub(crate) async fn enforce_caps(
    unit: &mut UnitOfWork,
    id: &ConversationId,
    cost: MicroUsd,
) -> Result<()> {
    let Some(budget) = capped_budget(unit).await? else {
        return Ok(());
    };
    for before in gauges_of(unit, &budget, id).await? {
        let gauge = Gauge {
            spent: MicroUsd(before.spent.0.saturating_add(cost.0)),
            ..before.clone()
        };
        match (before.state(), gauge.state()) {
            (CapState::Ok, CapState::Warning) => {
                let text = Text::short(gauge.to_string());
                converse(
                    unit,
                    id,
                    ConversationCommand::Record(Output::Notice { text }),
                )
                .await?;
            }
            (_, CapState::Reached) => stop_under(unit, &budget, &gauge, id).await?,
            _ => {}
        }
    }
    Ok(())
}

async fn stop_under(
    unit: &mut UnitOfWork,
    budget: &Budget,
    gauge: &Gauge,
    spender: &ConversationId,
) -> Result<()> {
    let scope = &gauge.cap.scope;
    for row in under_way(unit.connection().await?).await? {
        let id = row.id();
        let shares_it = *scope != CapScope::Conversation || id == *spender;
        if shares_it
            && is_under(budget, scope, &row)
            && unit.need::<Conversation>(&id).await?.is_running()
        {
            converse(unit, &id, ConversationCommand::Halt(stopped_by(gauge))).await?;
        }
    }
    Ok(())
}

/// Each cap, with what is reserved under it.
#[boxed]
pub async fn caps_of(log: &Log, budget: &Budget) -> Result<Vec<(Gauge, MicroUsd)>> {
    let mut connection = log.read().await?;
    let rows = under_way(&mut connection).await?;
    let mut caps = Vec::new();
    for cap in &budget.caps {
        let gauge = gauge(&mut connection, budget, cap, None).await?;
        let reserved = gauge.reserved_for(
            rows.iter()
                .filter(|row| is_under(budget, &cap.scope, row))
                .count(),
        );
        caps.push((gauge, reserved));
    }
    Ok(caps)
}

/// What a person should know about prices and caps before these agents start.
pub(crate) async fn cost_warnings(
    core: &Core,
    agents: Vec<AgentChoice>,
    flight: Option<FlightId>,
) -> Result<Vec<String>> {
    let caps = caps_of(&core.log, &read_budget(&core.log).await?).await?;
    let warn = move |budget: &Budget, table: &Table| {
        let mut warnings = std::collections::BTreeSet::new();
        for agent in &agents {
            let unlisted = agent
                .model
                .as_deref()
                .filter(|model| is_unlisted(budget, table, agent, model));
            warnings.extend(unlisted.map(|model| {
                let cost = if dearest(budget, table, &agent.provider).is_some() {
                    AT_DEAREST
                } else {
                    "its cost may be unknown"
                };
                format!("the price table does not know the model `{model}`. It is passed on as it is, and {cost}")
            }));
            let is_unknown = is_cost_unknown(budget, table, agent);
            for (gauge, _) in caps
                .iter()
                .filter(|(gauge, _)| gauge.cap.scope.covers(&agent.provider, flight.as_ref()))
            {
                if is_unknown {
                    let name = &agent.name;
                    let scope = &gauge.cap.scope;
                    warnings.insert(format!(
                        "the cost of `{name}` is not fully known, so the `{scope}` cap may not hold it"
                    ));
                }
                if agent.model.is_none() && matches!(agent.driver, DriverChoice::Codex { .. }) {
                    warnings.insert(format!(
                        "`{}` chooses its own model. If that has no price, {AT_DEAREST}",
                        agent.name
                    ));
                }
                if gauge.state() == CapState::Warning {
                    warnings.insert(gauge.to_string());
                }
            }
        }
        warnings.into_iter().collect()
    };
    with_prices(core, warn).await
}

/// A policy's bound on cost cannot hold what has no price.
#[boxed]
pub async fn unbounded_costs(
    core: &Core,
    mut agents: Vec<AgentChoice>,
) -> Result<std::collections::BTreeSet<String>> {
    let warn = move |budget: &Budget, table: &Table| {
        agents.retain(|agent| is_cost_unknown(budget, table, agent));
        let warning = |it: &AgentChoice| {
            format!(
                "the cost of `{}` is not fully known, so the policy's bound on cost may not hold it",
                it.name
            )
        };
        agents.iter().map(warning).collect()
    };
    with_prices(core, warn).await
}

fn is_cost_unknown(budget: &Budget, table: &Table, agent: &AgentChoice) -> bool {
    !agent.driver.can(Capability::ExactTokens)
        || agent.model.as_deref().is_some_and(|model| {
            is_unlisted(budget, table, agent, model)
                && dearest(budget, table, &agent.provider).is_none()
        })
}

fn is_unlisted(budget: &Budget, table: &Table, agent: &AgentChoice, model: &str) -> bool {
    let provider = &agent.provider;
    // Claude Code takes these for its current models, and prices them itself.
    let is_alias =
        matches!(agent.driver, DriverChoice::ClaudeCode { .. }) && is_alias_of("anthropic", model);
    !(is_alias
        || is_free(provider, model)
        || budget.rates(provider, model).is_some()
        || table.is_known(provider, model))
}
