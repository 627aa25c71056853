//! The budget: a user's own prices, and the caps on spending. A log has one.

mod cap;
mod price;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::cap::{Cap, CapScope, CapState, Gauge, Override, Policy};
pub use self::price::{Price, Rates, can_spend, is_free};
use crate::{BudgetId, Code, Entity, Explain, Id, MicroUsd, Text};

/// The caps on spending, the prices that were set by hand, and the latest price table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    /// By provider, then by model.
    pub prices: BTreeMap<String, BTreeMap<String, Rates>>,
    /// A newer price table than the one that was built in.
    pub table: Option<Text>,
    pub caps: Vec<Cap>,
    pub policy: Policy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum BudgetEvent {
    /// The first price or cap is about to be set.
    Opened {},
    /// A model got a price of the user's own. Null gives it back to the price table.
    PriceSet {
        provider: String,
        model: String,
        rates: Option<Rates>,
    },
    /// The price table was replaced by this one, in the format of genai-prices.
    TableUpdated { table: Text },
    /// A cap was set, which ends any override of it. Null removes it.
    CapSet {
        scope: CapScope,
        limit: Option<MicroUsd>,
    },
    /// A cap was lifted for a time.
    CapOverridden { scope: CapScope, lifted: Override },
    /// The reservation for each turn, or the threshold for warnings, was changed.
    PolicySet(Policy),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BudgetError {
    #[error("there is no `{0}` cap")]
    NoCap(CapScope),
    #[error("no price has been set for `{0}`")]
    NoPrice(String),
}

impl Explain for BudgetError {
    fn code(&self) -> Code {
        Code::NotFound
    }

    fn hint(&self) -> String {
        match self {
            Self::NoCap(_) => "`flightdeck cap list` shows them.",
            Self::NoPrice(_) => "`flightdeck price list` shows them.",
        }
        .into()
    }
}

impl Budget {
    pub fn id() -> BudgetId {
        BudgetId::compose("all")
    }

    pub fn rates(&self, provider: &str, model: &str) -> Option<Rates> {
        self.prices.get(provider)?.get(model).copied()
    }
}

impl Entity for Budget {
    const KIND: &'static str = "budget";
    type Id = BudgetId;
    type Opening = ();
    /// Each change is asked for in the words that record it.
    type Command = BudgetEvent;
    type Event = BudgetEvent;
    type Error = BudgetError;

    fn opened((): ()) -> BudgetEvent {
        BudgetEvent::Opened {}
    }

    fn begin(event: BudgetEvent) -> Option<Self> {
        matches!(event, BudgetEvent::Opened {}).then(Self::default)
    }

    fn decide(&self, change: BudgetEvent) -> Result<Vec<BudgetEvent>, BudgetError> {
        match change {
            BudgetEvent::CapSet { scope, limit: None }
            | BudgetEvent::CapOverridden { scope, .. }
                if self.caps.iter().all(|cap| cap.scope != scope) =>
            {
                Err(BudgetError::NoCap(scope))
            }
            BudgetEvent::PriceSet {
                provider,
                model,
                rates: None,
            } if self.rates(&provider, &model).is_none() => {
                Err(BudgetError::NoPrice(format!("{provider} {model}")))
            }
            change => Ok(vec![change]),
        }
    }

    fn evolve(&mut self, event: BudgetEvent) {
        match event {
            BudgetEvent::Opened {} => {}
            BudgetEvent::TableUpdated { table } => self.table = Some(table),
            BudgetEvent::PriceSet {
                provider,
                model,
                rates,
            } => {
                let models = self.prices.entry(provider).or_default();
                models.remove(&model);
                models.extend(rates.map(|rates| (model, rates)));
            }
            BudgetEvent::CapSet { scope, limit } => {
                self.caps.retain(|cap| cap.scope != scope);
                self.caps.extend(limit.map(|limit| Cap {
                    scope,
                    limit,
                    lifted: None,
                }));
                self.caps.sort_by(|a, b| a.scope.cmp(&b.scope));
            }
            BudgetEvent::CapOverridden { scope, lifted } => {
                if let Some(cap) = self.caps.iter_mut().find(|cap| cap.scope == scope) {
                    cap.lifted = Some(lifted);
                }
            }
            BudgetEvent::PolicySet(policy) => self.policy = policy,
        }
    }
}
