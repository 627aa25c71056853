//! Reports of what was spent, and the changes that a user makes to the budget.

mod caps;
mod pricing;
mod rate_limits;

use chrono::TimeDelta;
use flightdeck_adapters::store::EventFilter;
use flightdeck_domain::agent::check_model;
use flightdeck_domain::attempt::Attempt;
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::cost::{Budget, BudgetEvent, CapScope, Override, Policy, Rates};
use flightdeck_domain::flight::Flight;
use flightdeck_domain::project::Project;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{MicroUsd, Position, Problem, Text, boxed};
use flightdeck_kernel::log::{AsOf, Done, Log};
use flightdeck_kernel::{Caller, Origin, Result, clock};
use flightdeck_projections::cost::{CostFilter, EVENT_TYPES, Grouping, Rollup};
use futures::FutureExt;

pub(crate) use self::caps::{AT_DEAREST, cost_warnings, enforce_caps, reserve, stopped_by_a_cap};
pub use self::caps::{caps_of, unbounded_costs};
pub use self::pricing::update_prices;
pub(crate) use self::pricing::{Tables, price_of, resolve_model, with_prices};
pub(crate) use self::rate_limits::RateLimits;
use crate::agent::require_provider;
use crate::conversation::name_of;
use crate::flight::flight_row;

const LONGEST_OVERRIDE_MINUTES: u32 = 31 * 24 * 60;

#[boxed]
pub async fn read_budget(log: &Log) -> Result<Budget> {
    Ok(log
        .view::<Budget>(Budget::id().as_str())
        .await?
        .map(|row| row.view.clone())
        .unwrap_or_default())
}

/// Each rollup comes with the name that a person knows its key by.
#[boxed]
pub async fn roll_up_costs(
    log: &Log,
    filter: &CostFilter,
    by: Grouping,
    as_of: Option<AsOf>,
) -> Result<Vec<(String, Rollup)>> {
    if filter
        .from
        .zip(filter.to)
        .is_some_and(|(from, to)| from > to)
    {
        return Err(Problem::invalid(
            "the range ends before it starts",
            "swap the two days.",
        ));
    }
    let through = match as_of {
        Some(as_of) => Some(log.locate(as_of).await?),
        None => None,
    };
    let rollups = match through {
        Some(_) => {
            let events = EventFilter {
                through,
                flight: filter.flight.clone(),
                types: EVENT_TYPES.to_vec(),
                ..EventFilter::default()
            };
            filter.roll_up_folded(&mut log.replay(events).await?, by)
        }
        None => filter.roll_up(&mut *log.read().await?, by).await?,
    };
    let mut named = Vec::new();
    for rollup in rollups {
        named.push((name_of_key(log, by, &rollup.key, through).await?, rollup));
    }
    Ok(named)
}

async fn name_of_key(
    log: &Log,
    by: Grouping,
    key: &str,
    through: Option<Position>,
) -> Result<String> {
    use flightdeck_domain::{AttemptId, Id};
    Ok(match by {
        Grouping::Attempt if key.starts_with(AttemptId::PREFIX) => log
            .row::<Attempt>(&key.into())
            .await?
            .attempt
            .launch
            .short_id
            .to_string(),
        Grouping::Attempt => name_of(log, &*log.row::<Conversation>(&key.into()).await?)
            .await?
            .to_string(),
        Grouping::Flight if key.is_empty() => "no Flight".into(),
        Grouping::Flight => {
            let row = log.row_through::<Flight>(&key.into(), through).await?;
            format!(
                "{} {}",
                row.flight().details.short_id,
                row.flight().details.title.inline()
            )
        }
        Grouping::Project => log
            .row_through::<Project>(&key.into(), through)
            .await?
            .name
            .clone(),
        Grouping::Agent | Grouping::Provider | Grouping::Model | Grouping::Day => key.into(),
    })
}

/// With no `rates`, the model goes back to the table's price.
#[boxed]
pub async fn set_price(
    log: &Log,
    caller: &Caller,
    provider: &str,
    model: &str,
    rates: Option<Rates>,
) -> Result<Done<()>> {
    let origin = caller.origin(Scope::Admin, "setPrice", &(provider, model, rates))?;
    let odd = |_| {
        Problem::invalid(
            "that is not the name of a provider",
            "write it as in `openai`.",
        )
    };
    let provider = check_model(provider).map_err(odd)?.to_lowercase();
    let model = check_model(model)?.to_owned();
    change_budget(log, origin, move |_| BudgetEvent::PriceSet {
        provider,
        model,
        rates,
    })
    .await
}

/// With no `limit`, the cap is removed.
#[boxed]
pub async fn set_cap(
    log: &Log,
    caller: &Caller,
    cap: &str,
    limit: Option<MicroUsd>,
) -> Result<Done<()>> {
    let origin = caller.origin(Scope::Admin, "setCap", &(cap, limit))?;
    let scope = cap_named(log, cap).await?;
    if let (CapScope::Provider(name), Some(_)) = (&scope, limit) {
        require_provider(log, name).await?;
    }
    change_budget(log, origin, move |_| BudgetEvent::CapSet { scope, limit }).await
}

#[boxed]
pub async fn override_cap(
    log: &Log,
    caller: &Caller,
    cap: &str,
    minutes: u32,
    reason: &str,
) -> Result<Done<()>> {
    let origin = caller.origin(Scope::Admin, "overrideCap", &(cap, minutes, reason))?;
    if !(1..=LONGEST_OVERRIDE_MINUTES).contains(&minutes) {
        return Err(Problem::invalid(
            "an override lasts from a minute to 31 days",
            "for longer, raise the cap.",
        ));
    }
    if reason.trim().is_empty() || reason.len() > 2000 {
        return Err(Problem::invalid(
            "a reason has 1 to 2000 bytes",
            "say why the cap is to be lifted.",
        ));
    }
    let scope = cap_named(log, cap).await?;
    let lifted = Override {
        until: clock::now() + TimeDelta::minutes(minutes.into()),
        reason: Text::short(reason),
    };
    change_budget(log, origin, move |_| BudgetEvent::CapOverridden {
        scope,
        lifted,
    })
    .await
}

/// What is left out stays as it is.
pub async fn configure_caps(
    log: &Log,
    caller: &Caller,
    reservation: Option<MicroUsd>,
    warn_at_percent: Option<u8>,
) -> Result<Done<()>> {
    let origin = caller.origin(
        Scope::Admin,
        "configureCaps",
        &(reservation, warn_at_percent),
    )?;
    if warn_at_percent.is_some_and(|percent| !(1..=100).contains(&percent)) {
        return Err(Problem::invalid(
            "the threshold is out of range",
            "give a percentage from 1 to 100.",
        ));
    }
    change_budget(log, origin, move |before| {
        BudgetEvent::PolicySet(Policy {
            reservation: reservation.unwrap_or(before.reservation),
            warn_at_percent: warn_at_percent.unwrap_or(before.warn_at_percent),
        })
    })
    .await
}

async fn cap_named(log: &Log, typed: &str) -> Result<CapScope> {
    Ok(match CapScope::parse(typed)? {
        CapScope::Flight(typed) => CapScope::Flight(flight_row(log, typed.as_str()).await?.id()),
        scope => scope,
    })
}

async fn change_budget(
    log: &Log,
    origin: Origin,
    change: impl FnOnce(Policy) -> BudgetEvent + Send + 'static,
) -> Result<Done<()>> {
    let changed = log.submit(origin, move |unit| {
        async move {
            let id = Budget::id();
            let before = unit.state::<Budget>(&Budget::id()).await?;
            if before.is_none() {
                unit.open::<Budget>(&id, None, ()).await?;
            }
            unit.change::<Budget>(&id, change(before.unwrap_or_default().policy))
                .await
        }
        .boxed()
    });
    changed.await
}
