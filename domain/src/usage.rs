//! Tokens and money. Money is whole micro-dollars, so that sums are exact in any order.

use std::fmt;
use std::iter::Sum;
use std::ops::Add;

use serde::{Deserialize, Serialize};

/// Millionths of a US dollar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MicroUsd(pub u64);

impl MicroUsd {
    /// Rounds an agent's own figure. One that is negative or not a number is no price at all.
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        (dollars.is_finite() && dollars >= 0.0).then(|| Self((dollars * 1e6).round() as u64))
    }

    /// For a price or a cap, which must not be rounded.
    pub fn exactly(dollars: f64) -> Option<Self> {
        Self::from_dollars(dollars).filter(|rounded| rounded.0 as f64 / 1e6 == dollars)
    }
}

/// Dollars, with six decimals.
impl fmt::Display for MicroUsd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:06}", self.0 / 1_000_000, self.0 % 1_000_000)
    }
}

/// What one or more model calls consumed. The three input counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub uncached_input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    /// The sum of the prices that are known. `None` means unknown, which is not zero.
    #[serde(rename = "costMicroUsd")]
    pub cost: Option<MicroUsd>,
}

impl Usage {
    /// All the tokens of a report that has no price.
    pub fn unpriced_tokens(&self) -> u64 {
        if self.cost.is_some() {
            0
        } else {
            self.input_tokens().saturating_add(self.output_tokens)
        }
    }

    /// What it has beyond `other`, count by count.
    pub fn beyond(&self, other: &Self) -> Self {
        Self {
            uncached_input_tokens: self
                .uncached_input_tokens
                .saturating_sub(other.uncached_input_tokens),
            cache_read_tokens: self
                .cache_read_tokens
                .saturating_sub(other.cache_read_tokens),
            cache_write_tokens: self
                .cache_write_tokens
                .saturating_sub(other.cache_write_tokens),
            output_tokens: self.output_tokens.saturating_sub(other.output_tokens),
            cost: self
                .cost
                .map(|cost| MicroUsd(cost.0.saturating_sub(other.cost.unwrap_or_default().0))),
        }
    }

    /// All input, cached or not.
    pub fn input_tokens(&self) -> u64 {
        self.uncached_input_tokens
            .saturating_add(self.cache_read_tokens)
            .saturating_add(self.cache_write_tokens)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            uncached_input_tokens: self
                .uncached_input_tokens
                .saturating_add(other.uncached_input_tokens),
            cache_read_tokens: self
                .cache_read_tokens
                .saturating_add(other.cache_read_tokens),
            cache_write_tokens: self
                .cache_write_tokens
                .saturating_add(other.cache_write_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost: self
                .cost
                .into_iter()
                .chain(other.cost)
                .reduce(|a, b| MicroUsd(a.0.saturating_add(b.0))),
        }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_cost_stays_unknown_until_a_known_one_is_added() {
        let unknown = Usage {
            output_tokens: 5,
            ..Usage::default()
        };
        let known = Usage {
            output_tokens: 1,
            cost: MicroUsd::from_dollars(0.1 + 0.2),
            ..Usage::default()
        };
        assert_eq!((unknown + unknown).cost, None);
        let total: Usage = [unknown, known, known].into_iter().sum();
        assert_eq!(
            (
                total.output_tokens,
                total.cost.unwrap().to_string().as_str()
            ),
            (7, "0.600000")
        );
    }

    #[test]
    fn a_figure_that_is_no_price_is_unknown() {
        assert_eq!(
            [-1.0, f64::NAN, f64::INFINITY].map(MicroUsd::from_dollars),
            [None; 3]
        );
    }
}
