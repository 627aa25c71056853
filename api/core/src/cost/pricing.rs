//! Puts a price on what agents use, and keeps the price table.

use flightdeck_adapters::prices;
use flightdeck_adapters::prices::Table;
use flightdeck_domain::agent::{AgentChoice, DriverChoice, is_alias_of};
use flightdeck_domain::conversation::{Basis, UsageReport};
use flightdeck_domain::cost::{Budget, BudgetEvent, Price, Rates, is_free};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Problem, Text, Usage, boxed};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Result, internal};
use tokio::sync::Mutex;

use super::{change_budget, read_budget};
use crate::Core;
use crate::text::whole_text;

/// The user's table as it was last decoded, with the text that it came from.
#[derive(Default)]
pub(crate) struct Tables(Mutex<Option<(Text, Table)>>);

/// What a model counts at that has no price: the most that its provider is known to ask.
pub(super) fn dearest(budget: &Budget, table: &Table, provider: &str) -> Option<Rates> {
    let users = budget
        .prices
        .get(provider)
        .into_iter()
        .flat_map(|models| models.values().copied());
    Rates::dearest(users.chain(table.dearest(provider)))
}

async fn decode(json: String) -> Result<Table> {
    tokio::task::spawn_blocking(move || Table::read(&json))
        .await
        .map_err(internal)?
}

/// Puts a question to the budget and the price table. That takes a while, so it has a thread of its own.
pub(crate) async fn with_prices<T: Send + 'static>(
    core: &Core,
    question: impl FnOnce(&Budget, &Table) -> T + Send + 'static,
) -> Result<T> {
    let budget = read_budget(&core.log).await?;
    let table = match (&budget.table, &mut *core.tables.0.lock().await) {
        (None, _) => Table::default(),
        (Some(text), Some((known, table))) if known == text => table.clone(),
        (Some(text), held) => {
            // A table that was lost or redacted must not stop every agent.
            let table = decode(whole_text(&core.texts, text).await?).await;
            let table = table
                .inspect_err(|problem| tracing::warn!(%problem, "using the built-in price table"));
            held.insert((text.clone(), table.unwrap_or_default()))
                .1
                .clone()
        }
    };
    tokio::task::spawn_blocking(move || question(&budget, &table))
        .await
        .map_err(internal)
}

/// `source` is a URL, or a file on the server. `None` is where genai-prices publishes its table.
#[boxed]
pub async fn update_prices(core: &Core, caller: &Caller, source: Option<&str>) -> Result<Done<()>> {
    let origin = caller.origin(Scope::Admin, "updatePrices", &source)?;
    let json = prices::fetch(source).await?;
    decode(json.clone()).await?;
    let table = core.texts.keep_verbatim(json).await?;
    change_budget(&core.log, origin, move |_| BudgetEvent::TableUpdated {
        table,
    })
    .await
}

/// The model that `typed` names for this agent. Claude Code reads its own aliases, and knows what the account has.
pub(crate) async fn resolve_model(core: &Core, agent: &AgentChoice, typed: &str) -> Result<String> {
    let provider = agent.provider.clone();
    let alias = typed.to_ascii_lowercase();
    if !is_alias_of(&provider, &alias) || matches!(agent.driver, DriverChoice::ClaudeCode { .. }) {
        return Ok(typed.to_owned());
    }
    with_prices(core, move |_, table| table.resolve(&provider, &alias)).await?.ok_or_else(|| {
        let hint = "name the model in full, or run `flightdeck price update`. `flightdeck models` lists them.";
        Problem::invalid(format!("the price table has no model for the alias `{typed}`"), hint)
    })
}

pub(crate) async fn price_of(
    core: &Core,
    agent: &AgentChoice,
    model: String,
    usage: Usage,
    basis: Basis,
) -> Result<UsageReport> {
    let provider = agent.provider.clone();
    let asked_for = agent.model.clone();
    with_prices(core, move |budget, table| {
        // A provider may answer under a longer name, with a date say, than the one that the user knows.
        let asked_for = asked_for.filter(|asked| model.is_empty() || is_dated(&model, asked));
        let users = budget
            .rates(&provider, &model)
            .or_else(|| budget.rates(&provider, &asked_for?));
        let listed = || {
            table
                .rates(&provider, &model, usage.input_tokens())
                .map(Price::Table)
        };
        let price = match basis {
            // The agent's own figure is to come, and can only add to this.
            Basis::Advance => table
                .likely(&provider, &model, usage.input_tokens())
                .map_or(Price::Unknown, Price::Table),
            Basis::Reported | Basis::Estimate => {
                Price::choose(&usage, users, is_free(&provider, &model), || {
                    listed().or_else(|| dearest(budget, table, &provider).map(Price::Dearest))
                })
            }
        };
        let tokens = if basis == Basis::Estimate {
            Usage::default()
        } else {
            usage
        };
        UsageReport {
            usage: Usage {
                cost: price.cost_of(&usage),
                ..tokens
            },
            model,
            price,
            basis,
        }
    })
    .await
}

/// Whether `model` is `name` with a date after it.
fn is_dated(model: &str, name: &str) -> bool {
    model
        .strip_prefix(name)
        .is_some_and(|date| date.len() > 8 && date.chars().all(|c| c == '-' || c.is_ascii_digit()))
}
