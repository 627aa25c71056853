//! `price` and `cap`: the user's own prices, and the limits on spending.

use chrono::{DateTime, Utc};
use cynic::{InputObject, QueryFragment};
use flightdeck_domain::MicroUsd;
use serde::Serialize;
use serde_json::json;

use crate::arguments::{Globals, api_path};
use crate::client::{Mutation, mutations, query};
use crate::failure::Outcome;
use crate::reply::enums::CapState;
use crate::schema;
use crate::terminal::{Table, TerminalSafe};
use crate::view::{dollars, local_time, lowercase};

#[derive(clap::Subcommand)]
pub enum Price {
    /// List the prices that you have set
    List,
    /// Price a model, in dollars for a million tokens. An agent's own figure still comes first
    Set {
        /// Whom it is paid to, such as openai
        provider: String,
        /// The model's name
        model: String,
        /// Input that is not cached
        #[arg(long, value_name = "USD", value_parser = usd)]
        input: String,
        /// Output
        #[arg(long, value_name = "USD", value_parser = usd)]
        output: String,
        /// Input that is read from the cache. The default is the price of other input
        #[arg(long, value_name = "USD", value_parser = usd)]
        cache_read: Option<String>,
        /// Input that is written to the cache. The default is the price of other input
        #[arg(long, value_name = "USD", value_parser = usd)]
        cache_write: Option<String>,
    },
    /// Take a newer price table, which aliases and default models follow too
    Update {
        /// A URL, or a file on the server's machine. The default is the table that genai-prices publishes
        #[arg(long, value_name = "SOURCE")]
        from: Option<String>,
    },
    /// Go back to the price table for a model
    Remove {
        /// Whom it is paid to
        provider: String,
        /// The model's name
        model: String,
    },
}

#[derive(clap::Subcommand)]
pub enum Cap {
    /// List the caps, with what is spent and reserved under each
    List,
    /// Set a cap
    Set {
        /// daily, monthly, conversation, provider:NAME or flight:ID
        name: String,
        /// The limit, in dollars
        #[arg(value_parser = usd)]
        usd: String,
    },
    /// Remove a cap
    Remove {
        /// The cap
        name: String,
    },
    /// Lift a cap for a time
    Override {
        /// The cap
        name: String,
        /// Why. It is recorded
        #[arg(long)]
        reason: String,
        /// For how long
        #[arg(long, default_value_t = 60)]
        minutes: u32,
    },
    /// Change the settings that all caps share
    Configure {
        /// What to hold for each attempt or conversation while it has a turn to run
        #[arg(long, value_name = "USD", value_parser = usd)]
        reserve: Option<String>,
        /// The share of a cap from which it warns
        #[arg(long, value_name = "PERCENT")]
        warn_at: Option<u8>,
    },
}

pub(super) fn usd(typed: &str) -> Result<String, &'static str> {
    let amount = typed.parse().ok().and_then(MicroUsd::exactly);
    amount
        .map(|amount| amount.to_string())
        .ok_or("expected dollars, such as 2.50, with at most six decimals")
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
struct Budget {
    reservation_usd: String,
    warn_at_percent: u8,
    prices: Vec<ListedPrice>,
    caps: Vec<ListedCap>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Price")]
#[serde(rename_all = "camelCase")]
struct ListedPrice {
    provider: TerminalSafe,
    model: TerminalSafe,
    input_usd: String,
    cache_read_usd: String,
    cache_write_usd: String,
    output_usd: String,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Cap")]
#[serde(rename_all = "camelCase")]
struct ListedCap {
    name: TerminalSafe,
    limit_usd: String,
    spent_usd: Option<String>,
    reserved_usd: String,
    state: CapState,
    overridden_until: Option<DateTime<Utc>>,
    override_reason: Option<TerminalSafe>,
}

#[derive(InputObject)]
struct RatesInput {
    input_usd: String,
    output_usd: String,
    cache_read_usd: Option<String>,
    cache_write_usd: Option<String>,
}

query!(BudgetQuery {} => budget: Budget);
mutations! {
    #[derive(cynic::InputObject)]
    set_price(SetPriceInput { provider: String, model: String, rates: Option<RatesInput> }),
    set_cap(SetCapInput { name: String, limit_usd: Option<String> }),
    override_cap(OverrideCapInput { name: String, reason: String, minutes: u32 }),
    configure_caps(ConfigureCapsInput { reservation_usd: Option<String>, warn_at_percent: Option<u8> })
        -> "BudgetPayload" { budget: Budget };
    update_prices(UpdatePricesInput { from: Option<String> }) -> "BudgetPayload" { position: String };
}

/// The budget after a mutation, if there is one to make.
async fn budget(globals: &Globals, change: Option<Mutation<Budget>>) -> Outcome<Budget> {
    let client = globals.connect().await?;
    Ok(match change {
        Some(mutation) => client.mutate(mutation).await?,
        None => client.query(BudgetQuery {}).await?,
    })
}

impl Price {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let input = match self {
            Self::List => None,
            Self::Update { from } => {
                let from = from
                    .map(|it| {
                        if it.contains("://") {
                            Ok(it)
                        } else {
                            api_path(it.as_ref())
                        }
                    })
                    .transpose()?;
                let position = globals
                    .connect()
                    .await?
                    .mutate(UpdatePricesInput { from })
                    .await?;
                let done = json!({ "position": position });
                return globals.report(&done, || {
                    "Updated the price table. `flightdeck models` shows its aliases.".into()
                });
            }
            Self::Set {
                provider,
                model,
                input,
                output,
                cache_read,
                cache_write,
            } => {
                let rates = RatesInput {
                    input_usd: input,
                    output_usd: output,
                    cache_read_usd: cache_read,
                    cache_write_usd: cache_write,
                };
                Some(SetPriceInput {
                    provider,
                    model,
                    rates: Some(rates),
                })
            }
            Self::Remove { provider, model } => Some(SetPriceInput {
                provider,
                model,
                rates: None,
            }),
        };
        let prices = budget(globals, input.map(Mutation::from)).await?.prices;
        let mut table = Table::new([
            "PROVIDER",
            "MODEL",
            "INPUT",
            "CACHE READ",
            "CACHE WRITE",
            "OUTPUT",
        ]);
        for it in &prices {
            let [input, read, write, output] = [
                &it.input_usd,
                &it.cache_read_usd,
                &it.cache_write_usd,
                &it.output_usd,
            ]
            .map(|usd| format!("${usd}"));
            table.row([
                it.provider.on_one_line(),
                it.model.on_one_line(),
                input,
                read,
                write,
                output,
            ]);
        }
        globals.report(&prices, || table.whole())
    }
}

impl Cap {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let change = match self {
            Self::List => None,
            Self::Set { name, usd } => Some(
                SetCapInput {
                    name,
                    limit_usd: Some(usd),
                }
                .into(),
            ),
            Self::Remove { name } => Some(
                SetCapInput {
                    name,
                    limit_usd: None,
                }
                .into(),
            ),
            Self::Override {
                name,
                reason,
                minutes,
            } => Some(
                OverrideCapInput {
                    name,
                    reason,
                    minutes,
                }
                .into(),
            ),
            Self::Configure { reserve, warn_at } => Some(
                ConfigureCapsInput {
                    reservation_usd: reserve,
                    warn_at_percent: warn_at,
                }
                .into(),
            ),
        };
        let budget = budget(globals, change).await?;
        let mut table = Table::new(["CAP", "LIMIT", "SPENT", "RESERVED", "STATE"]);
        for cap in &budget.caps {
            let state = match (&cap.state, cap.overridden_until, &cap.override_reason) {
                (CapState::Overridden, Some(until), Some(why)) => {
                    format!("lifted until {}: {}", local_time(until), why.headline(60))
                }
                (state, ..) => lowercase(state),
            };
            let spent = cap.spent_usd.as_deref().map_or("-".into(), dollars);
            table.row([
                cap.name.on_one_line(),
                dollars(&cap.limit_usd),
                spent,
                dollars(&cap.reserved_usd),
                state,
            ]);
        }
        let each = dollars(&budget.reservation_usd);
        let percent = budget.warn_at_percent;
        globals.report(&budget, || {
            format!(
                "{}\n\nEach turn reserves {each}. Caps warn at {percent}%.",
                table.whole()
            )
        })
    }
}
