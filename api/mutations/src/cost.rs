//! Mutations on prices and caps.

use async_graphql::{Context, InputObject, Object};
use flightdeck_core::cost::{configure_caps, override_cap, set_cap, set_price, update_prices};
use flightdeck_domain::cost::Rates;
use flightdeck_kernel::log::Done;
use flightdeck_schema::cost::{Budget, budget};
use flightdeck_schema::scalar::{Position, Usd};
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload};

/// What a million tokens cost.
#[derive(InputObject)]
struct RatesInput {
    /// Input that is not cached.
    input_usd: Usd,
    /// Input that is read from the cache. Left out, it costs what other input does.
    cache_read_usd: Option<Usd>,
    /// Input that is written to the cache. Left out, it costs what other input does.
    cache_write_usd: Option<Usd>,
    /// Output.
    output_usd: Usd,
}

input! {
    /// A price of the user's own.
    struct SetPriceInput {
        /// Whom it is paid to, such as `openai`.
        provider: String,
        /// The model.
        model: String,
        /// Null gives the model back to the price table.
        rates: Option<RatesInput>,
    }
}

input! {
    /// Where a newer price table is.
    struct UpdatePricesInput {
        /// A URL, or an absolute path on the server. Left out, it is the table that genai-prices publishes.
        from: Option<String>,
    }
}

input! {
    /// A cap.
    struct SetCapInput {
        /// `daily`, `monthly`, `conversation`, `provider:NAME` or `flight:ID`.
        name: String,
        /// Null removes the cap.
        limit_usd: Option<Usd>,
    }
}

input! {
    /// A cap to lift.
    struct OverrideCapInput {
        /// The cap.
        name: String,
        /// For how long, up to 31 days.
        minutes: u32,
        /// Why. It is recorded.
        reason: String,
    }
}

input! {
    /// Settings for all caps. A field that is left out is kept.
    struct ConfigureCapsInput {
        /// What to hold for each conversation that has a turn running or waiting.
        reservation_usd: Option<Usd>,
        /// The share of a cap from which it warns, from 1 to 100.
        warn_at_percent: Option<u8>,
    }
}

payload! {
    /// The prices and caps after a change.
    struct BudgetPayload {
        /// All of them.
        budget: Budget,
    }
}

async fn changed(context: &Context<'_>, done: Done<()>) -> Result<BudgetPayload> {
    Ok(BudgetPayload {
        budget: budget(app(context)).await?,
        position: Position(done.position),
    })
}

#[derive(Default)]
pub struct CostMutations;

#[Object]
impl CostMutations {
    /// Prices later usage of a model, where the agent gives no figure. It needs the `ADMIN` scope.
    async fn set_price(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The model and its rates.")] input: SetPriceInput,
    ) -> Result<BudgetPayload> {
        let rates = input.rates.map(|rates| Rates {
            input: rates.input_usd.0,
            cache_read: rates.cache_read_usd.unwrap_or(rates.input_usd).0,
            cache_write: rates.cache_write_usd.unwrap_or(rates.input_usd).0,
            output: rates.output_usd.0,
        });
        let caller = caller(context, input.idempotency_key)?;
        changed(
            context,
            set_price(
                app(context).log(),
                &caller,
                &input.provider,
                &input.model,
                rates,
            )
            .await?,
        )
        .await
    }

    /// Takes a newer price table, which aliases and default models follow. It needs the `ADMIN` scope.
    async fn update_prices(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its source.")] input: UpdatePricesInput,
    ) -> Result<BudgetPayload> {
        let caller = caller(context, input.idempotency_key)?;
        changed(
            context,
            update_prices(&app(context).core, &caller, input.from.as_deref()).await?,
        )
        .await
    }

    /// Sets or removes a cap, and ends any override of it. It needs the `ADMIN` scope.
    async fn set_cap(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The cap and its limit.")] input: SetCapInput,
    ) -> Result<BudgetPayload> {
        let caller = caller(context, input.idempotency_key)?;
        let limit = input.limit_usd.map(|limit| limit.0);
        changed(
            context,
            set_cap(app(context).log(), &caller, &input.name, limit).await?,
        )
        .await
    }

    /// Lifts a cap for a time. It needs the `ADMIN` scope.
    async fn override_cap(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The cap, the time and the reason.")] input: OverrideCapInput,
    ) -> Result<BudgetPayload> {
        let caller = caller(context, input.idempotency_key)?;
        changed(
            context,
            override_cap(
                app(context).log(),
                &caller,
                &input.name,
                input.minutes,
                &input.reason,
            )
            .await?,
        )
        .await
    }

    /// Sets the reservation and the threshold for warnings. It needs the `ADMIN` scope.
    async fn configure_caps(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The settings.")] input: ConfigureCapsInput,
    ) -> Result<BudgetPayload> {
        let caller = caller(context, input.idempotency_key)?;
        let held = input.reservation_usd.map(|held| held.0);
        changed(
            context,
            configure_caps(app(context).log(), &caller, held, input.warn_at_percent).await?,
        )
        .await
    }
}
