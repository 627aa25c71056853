//! The price table of the `genai-prices` crate. It is decoded at the first question, so an idle server never holds it.

use flightdeck_domain::MicroUsd;
use flightdeck_domain::cost::Rates;
use genai_prices::{PriceCalculation, PriceRequest, Usage, UsageKey};

const MILLION: f64 = 1e6;

/// A model that its provider does not list is looked up by its name alone, as a gateway's models must be.
fn calculate(provider: &str, model: &str, usage: &Usage) -> Option<PriceCalculation> {
    let request = || PriceRequest::new(model, usage);
    let listed = genai_prices::calculate(&request().with_provider_id(provider));
    listed.or_else(|_| genai_prices::calculate(&request())).ok()
}

pub struct Listed {
    pub id: String,
    pub name: Option<String>,
    pub context_window: Option<u64>,
    pub aliases: Vec<&'static str>,
}

/// The models that the table lists for a provider. It says nothing of which an account may use.
pub fn models(provider: &str) -> Vec<Listed> {
    let providers = genai_prices::Calculator::bundled().providers().filter(|it| it.id() == provider);
    let models = Vec::from_iter(providers.flat_map(|provider| provider.models()));
    let aliases = flightdeck_domain::agent::aliases(provider, &Vec::from_iter(models.iter().map(|model| model.id())));
    let listed = models.into_iter().map(|model| Listed {
        id: model.id().into(),
        name: model.name().map(Into::into),
        context_window: model.context_window(),
        aliases: aliases.iter().filter(|(_, id)| *id == model.id()).map(|(alias, _)| *alias).collect(),
    });
    listed.collect()
}

pub fn is_known(provider: &str, model: &str) -> bool {
    calculate(provider, model, &Usage::new()).is_some()
}

/// Today's rates for a call with this much input, since some models charge more for a long prompt.
///
/// The table gives only totals, in floating point. The rates are read off it, so that the sum itself is exact.
pub fn rates(provider: &str, model: &str, input_tokens: u64) -> Option<Rates> {
    let input = input_tokens.max(1) as f64;
    let price =
        |key, tokens| calculate(provider, model, &Usage::from([(UsageKey::INPUT_TOKENS, input), (key, tokens)]));
    let per_million = |priced: &PriceCalculation| MicroUsd::from_dollars(priced.input_price / input * MILLION);
    let uncached = price(UsageKey::OUTPUT_TOKENS, MILLION)?;
    Some(Rates {
        input: per_million(&uncached)?,
        cache_read: per_million(&price(UsageKey::CACHE_READ_TOKENS, input)?)?,
        cache_write: per_million(&price(UsageKey::CACHE_WRITE_TOKENS, input)?)?,
        output: MicroUsd::from_dollars(uncached.output_price)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_exact_and_follow_the_length_of_the_prompt() {
        let of = |tokens| {
            let rates = rates("anthropic", "claude-sonnet-4-5", tokens).unwrap();
            [rates.input, rates.cache_read, rates.cache_write, rates.output].map(|rate| rate.0)
        };
        assert_eq!(of(3407), [3_000_000, 300_000, 3_750_000, 15_000_000]);
        assert_eq!(of(300_000), [6_000_000, 600_000, 7_500_000, 22_500_000]);
        assert!(is_known("a-gateway", "gpt-5") && !is_known("anthropic", "no-such-model"));
    }
}
