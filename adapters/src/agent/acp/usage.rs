//! What a turn used. Its tokens come with the response to its prompt, and its cost as the session's running total.

use agent_client_protocol_schema::v1::Cost;
use flightdeck_domain::agent::AcpDialect;
use flightdeck_domain::{MicroUsd, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::Observation;
use crate::agent::fields::items;

/// In micro-dollars.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Meter {
    /// The part of the total that has been reported, also by earlier processes. `None` while that is unknown.
    reported: Option<u64>,
    total: Option<u64>,
}

impl Meter {
    pub fn start_from_zero(&mut self) {
        self.reported = Some(0);
    }

    pub fn has_baseline(&self) -> bool {
        self.reported.is_some()
    }

    /// A total that comes before this process has had a turn is what earlier ones spent.
    pub fn note(&mut self, cost: Option<&Cost>, has_begun: bool) {
        let total = cost
            .filter(|cost| cost.currency == "USD")
            .and_then(|cost| MicroUsd::from_dollars(cost.amount));
        let Some(MicroUsd(total)) = total else { return };
        *if has_begun {
            &mut self.total
        } else {
            &mut self.reported
        } = Some(total);
    }

    /// `result` is the response to the prompt, and null after an error.
    pub fn read(&mut self, dialect: AcpDialect, model: &str, result: &Value) -> Vec<Observation> {
        let mut usage = Usage {
            cost: self.take_cost(),
            ..tokens(dialect, &result["usage"])
        };
        let mut shares = shares(result);
        // Only the turn's whole has counts of cached and thinking tokens. They go to the model that read the most.
        let main = shares.pop().map_or(model, |(model, _)| model);
        for (_, share) in &shares {
            usage.uncached_input_tokens = usage
                .uncached_input_tokens
                .saturating_sub(share.uncached_input_tokens);
            usage.output_tokens = usage.output_tokens.saturating_sub(share.output_tokens);
        }
        let is_something = |usage: &Usage| {
            usage.input_tokens() > 0
                || usage.output_tokens > 0
                || usage.cost.is_some_and(|cost| cost.0 > 0)
        };
        let used = [(main, usage)]
            .into_iter()
            .chain(shares)
            .filter(|(_, usage)| is_something(usage));
        used.map(|(model, usage)| Observation::Used {
            model: model.into(),
            usage,
        })
        .collect()
    }

    /// OpenCode reports zero for a model whose price it does not know, and unknown is not free.
    fn take_cost(&mut self) -> Option<MicroUsd> {
        let total = self.total.take()?;
        let before = self.reported.replace(total)?;
        // A total that went down has started again from zero.
        (total > 0).then(|| MicroUsd(total.checked_sub(before).unwrap_or(total)))
    }
}

/// This part of the protocol is a draft, and agents differ on whether the input includes what was cached.
fn tokens(dialect: AcpDialect, usage: &Value) -> Usage {
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    let input = count("inputTokens");
    let output = count("outputTokens");
    let thought = count("thoughtTokens");
    let cache_read_tokens = count("cachedReadTokens");
    let cache_write_tokens = count("cachedWriteTokens");
    let cached = cache_read_tokens.saturating_add(cache_write_tokens);
    let (uncached_input_tokens, output_tokens) = match dialect {
        AcpDialect::Gemini => (input.saturating_sub(cached), output.saturating_add(thought)),
        AcpDialect::Plain if count("totalTokens") == input.saturating_add(output) => {
            (input.saturating_sub(cached), output)
        }
        AcpDialect::OpenCode | AcpDialect::Plain => (input, output.saturating_add(thought)),
    };
    Usage {
        uncached_input_tokens,
        cache_read_tokens,
        cache_write_tokens,
        output_tokens,
        cost: None,
    }
}

/// Gemini CLI's counts for each model, with the largest input last.
fn shares(result: &Value) -> Vec<(&str, Usage)> {
    let shares = items(&result["_meta"]["quota"]["model_usage"]).filter_map(|share| {
        let count = |name: &str| share["token_count"][name].as_u64().unwrap_or(0);
        let uncached_input_tokens = count("input_tokens");
        let output_tokens = count("output_tokens");
        Some((
            share["model"].as_str()?,
            Usage {
                uncached_input_tokens,
                output_tokens,
                ..Usage::default()
            },
        ))
    });
    let mut shares: Vec<_> = shares.collect();
    // Given an alias, such as its default `auto`, it names the model that it picks only for the turn's first call.
    if let [(picked, first), (alias, rest)] = shares[..]
        && picked.starts_with("gemini-")
        && !alias.starts_with("gemini-")
    {
        return vec![(picked, first + rest)];
    }
    shares.sort_by_key(|(_, usage)| usage.uncached_input_tokens);
    shares
}
