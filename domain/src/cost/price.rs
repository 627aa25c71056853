//! What tokens cost, and where that figure came from.

use serde::{Deserialize, Serialize};

use crate::agent::{AgentChoice, DriverChoice};
use crate::{MicroUsd, Usage};

/// Each is for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rates {
    pub input: MicroUsd,
    pub cache_read: MicroUsd,
    pub cache_write: MicroUsd,
    pub output: MicroUsd,
}

impl Rates {
    pub fn dearest(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter()
            .max_by_key(|rates| rates.input.0.saturating_add(rates.output.0))
    }
}

/// Where the price of a model's call comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "source",
    content = "microUsdPerMillionTokens",
    rename_all = "SCREAMING_SNAKE_CASE"
)]
pub enum Price {
    Agent,
    User(Rates),
    Table(Rates),
    /// For a model that has no price: that of its provider's dearest.
    Dearest(Rates),
    Free,
    Unknown,
}

impl Price {
    /// The table is asked last, since the first question loads it.
    pub fn choose(
        usage: &Usage,
        users: Option<Rates>,
        is_free: bool,
        table: impl FnOnce() -> Option<Self>,
    ) -> Self {
        match (usage.cost, users) {
            (Some(_), _) => Self::Agent,
            (None, Some(rates)) => Self::User(rates),
            (None, None) if is_free => Self::Free,
            (None, None) => table().unwrap_or(Self::Unknown),
        }
    }

    /// Rounds once, to the nearest micro-dollar.
    pub fn cost_of(self, usage: &Usage) -> Option<MicroUsd> {
        let rates = match self {
            Self::Agent | Self::Unknown => return usage.cost,
            Self::Free => Rates::default(),
            Self::User(rates) | Self::Table(rates) | Self::Dearest(rates) => rates,
        };
        let parts = [
            (usage.uncached_input_tokens, rates.input),
            (usage.cache_read_tokens, rates.cache_read),
            (usage.cache_write_tokens, rates.cache_write),
            (usage.output_tokens, rates.output),
        ];
        let parts = parts
            .into_iter()
            .map(|(tokens, rate)| u128::from(tokens) * u128::from(rate.0));
        Some(MicroUsd(
            (parts.fold(500_000, u128::saturating_add) / 1_000_000)
                .try_into()
                .unwrap_or(u64::MAX),
        ))
    }
}

/// Ollama charges only for the models that it runs in its cloud, and names those so.
pub fn is_free(provider: &str, model: &str) -> bool {
    provider == "ollama" && !model.ends_with("cloud")
}

/// Whether an agent's work can count towards a cap. One that cannot is neither refused nor stopped.
pub fn can_spend(agent: &AgentChoice, budget: &super::Budget) -> bool {
    let model = agent.model.as_deref().unwrap_or_default();
    let costs_nothing =
        is_free(&agent.provider, model) && budget.rates(&agent.provider, model).is_none();
    !matches!(agent.driver, DriverChoice::Command { .. }) && !costs_nothing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agents_figure_beats_the_users_price_which_beats_the_table() {
        let at = |rate| {
            Some(Rates {
                output: MicroUsd(rate),
                ..Rates::default()
            })
        };
        let bare = Usage {
            output_tokens: 3,
            ..Usage::default()
        };
        let cost = |usage: Usage, users, free, table: Option<Rates>| {
            Price::choose(&usage, users, free, || table.map(Price::Table))
                .cost_of(&usage)
                .map(|cost| cost.0)
        };
        assert_eq!(
            cost(
                Usage {
                    cost: Some(MicroUsd(7)),
                    ..bare
                },
                at(1),
                false,
                at(1)
            ),
            Some(7)
        );
        assert_eq!(cost(bare, at(1_500_000), true, at(1)), Some(5));
        assert_eq!(cost(bare, None, true, at(9_000_000)), Some(0));
        assert_eq!(cost(bare, None, false, at(1_100_000)), Some(3));
        assert_eq!(cost(bare, None, false, None), None);
    }
}
