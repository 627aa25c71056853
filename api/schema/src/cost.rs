//! What was spent, and the prices and caps that the user has set.

use async_graphql::{ID, InputObject, SimpleObject};
use chrono::NaiveDate;
use flightdeck_app::App;
use flightdeck_core::cost::{caps_of, read_budget, roll_up_costs};
use flightdeck_core::flight::flight_row;
use flightdeck_domain::cost::CapState;
use flightdeck_domain::{Problem, cost, headline};
use flightdeck_projections::cost as views;
use flightdeck_projections::cost::Grouping as CostGrouping;

use crate::Result;
use crate::scalar::{BigInt, Time, Usd};

/// Which spending to count.
#[derive(Default, InputObject)]
pub struct CostFilter {
    /// The first day, in UTC, as in `2026-01-31`.
    from: Option<String>,
    /// The last day, which is included.
    to: Option<String>,
    /// Only this Flight's. It may be deleted.
    flight_id: Option<ID>,
}

/// What was spent under one key.
#[derive(SimpleObject)]
pub struct CostRow {
    /// An id, a name or a day.
    key: String,
    /// What a person knows it by.
    name: String,
    /// All input, cached or not.
    input_tokens: BigInt,
    /// All output.
    output_tokens: BigInt,
    /// The tokens that had no price, and so are missing from `costUsd`.
    unpriced_tokens: BigInt,
    /// Null when nothing had a price.
    cost_usd: Option<Usd>,
    /// Whether some of it is an estimate: a subscription paid, a model had no price, or a call reported nothing.
    is_estimate: bool,
}

fn day(typed: Option<String>) -> Result<Option<NaiveDate>> {
    let odd = |typed: &str| {
        Problem::invalid(
            format!("`{}` is not a day", headline(typed, 40)),
            "write it as in 2026-01-31.",
        )
    };
    Ok(typed
        .map(|typed| {
            typed
                .parse()
                .ok()
                .filter(|_| typed.len() == 10)
                .ok_or_else(|| odd(&typed))
        })
        .transpose()?)
}

pub async fn costs(
    app: &App,
    by: CostGrouping,
    filter: CostFilter,
    as_of: Option<crate::event::AsOf>,
) -> Result<Vec<CostRow>> {
    let flight = match filter.flight_id {
        Some(typed) => Some(flight_row(app.log(), &typed).await?.id()),
        None => None,
    };
    let filter = views::CostFilter {
        from: day(filter.from)?,
        to: day(filter.to)?,
        flight,
        ..Default::default()
    };
    let rows = roll_up_costs(
        app.log(),
        &filter,
        by,
        as_of.map(TryInto::try_into).transpose()?,
    )
    .await?
    .into_iter()
    .map(|(name, rollup)| CostRow {
        key: rollup.key,
        name,
        input_tokens: BigInt(rollup.input_tokens),
        output_tokens: BigInt(rollup.output_tokens),
        unpriced_tokens: BigInt(rollup.unpriced_tokens),
        cost_usd: rollup.cost.map(Usd),
        is_estimate: rollup.is_estimate,
    });
    Ok(rows.collect())
}

/// The user's prices and caps.
#[derive(SimpleObject)]
pub struct Budget {
    /// The prices that are used in place of the table's.
    prices: Vec<Price>,
    /// The caps, each with what has been spent under it.
    caps: Vec<Cap>,
    /// What is held under a cap for each conversation that has a turn running or waiting.
    reservation_usd: Usd,
    /// The share of a cap from which it warns.
    warn_at_percent: u8,
}

/// What a million tokens of one model cost.
#[derive(SimpleObject)]
struct Price {
    /// Whom it is paid to.
    provider: String,
    /// The model.
    model: String,
    /// Input that is not cached.
    input_usd: Usd,
    /// Input that is read from the cache.
    cache_read_usd: Usd,
    /// Input that is written to the cache.
    cache_write_usd: Usd,
    /// Output.
    output_usd: Usd,
}

/// A limit on spending.
#[derive(SimpleObject)]
struct Cap {
    /// `daily`, `monthly`, `conversation`, `provider:NAME` or `flight:ID`.
    name: String,
    /// The limit.
    limit_usd: Usd,
    /// What counts towards it now. Null for `conversation`, which each conversation has to itself.
    spent_usd: Option<Usd>,
    /// What is held for turns that run or wait.
    reserved_usd: Usd,
    /// Where it stands.
    state: CapState,
    /// When the latest override ends, or ended.
    overridden_until: Option<Time>,
    /// The reason for that override.
    override_reason: Option<String>,
}

pub async fn budget(app: &App) -> Result<Budget> {
    let budget = read_budget(app.log()).await?;
    let caps = caps_of(app.log(), &budget)
        .await?
        .into_iter()
        .map(|(gauge, reserved)| Cap {
            name: gauge.cap.scope.to_string(),
            limit_usd: Usd(gauge.cap.limit),
            spent_usd: (gauge.cap.scope != cost::CapScope::Conversation)
                .then_some(Usd(gauge.spent)),
            reserved_usd: Usd(reserved),
            state: gauge.state(),
            overridden_until: gauge.cap.lifted.as_ref().map(|lifted| Time(lifted.until)),
            override_reason: gauge
                .cap
                .lifted
                .map(|lifted| lifted.reason.inline().to_owned()),
        });
    let prices = budget.prices.iter().flat_map(|(provider, models)| {
        models.iter().map(|(model, rates)| Price {
            provider: provider.clone(),
            model: model.clone(),
            input_usd: Usd(rates.input),
            cache_read_usd: Usd(rates.cache_read),
            cache_write_usd: Usd(rates.cache_write),
            output_usd: Usd(rates.output),
        })
    });
    let cost::Policy {
        reservation,
        warn_at_percent,
    } = budget.policy;
    Ok(Budget {
        prices: prices.collect(),
        caps: caps.collect(),
        reservation_usd: Usd(reservation),
        warn_at_percent,
    })
}
