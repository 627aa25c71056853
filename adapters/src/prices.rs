//! The price table, in the format of genai-prices. The one that is built in is decoded at the first question, so an idle
//! server never holds it, and every method may block.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use flightdeck_domain::cost::Rates;
use flightdeck_domain::{MicroUsd, Problem, boxed, headline};
use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};

use crate::http;

const MILLION: f64 = 1e6;
const LARGEST_TABLE: usize = 16 << 20;

/// The user's table, if there is one, over the one that is built in.
#[derive(Clone, Default)]
pub struct Table(Option<Arc<Calculator>>);

/// A model in the price table.
pub struct Listed {
    pub id: String,
    pub name: Option<String>,
    pub context_window: Option<u64>,
    pub aliases: Vec<&'static str>,
}

impl Table {
    pub fn read(json: &str) -> Result<Self, Problem> {
        let table = Calculator::from_json(json.trim_start_matches('\u{feff}'))
            .map_err(|error| error.to_string());
        let table = table.and_then(|table| {
            Some(table)
                .filter(|it| it.providers().next().is_some())
                .ok_or("it is empty".into())
        });
        table.map(|table| Self(Some(table.into()))).map_err(|why| {
            let hint = "give a `data.json` of genai-prices, or price one model with `flightdeck price set`.";
            Problem::invalid(format!("that is not a price table: {}", headline(&why, 200)), hint)
        })
    }

    /// The newest first.
    fn layers(&self) -> impl DoubleEndedIterator<Item = &Calculator> {
        self.0.as_deref().into_iter().chain([Calculator::bundled()])
    }

    /// A model that its provider does not list is looked up by its name alone, as a gateway's models must be.
    fn calculate(&self, provider: &str, model: &str, usage: &Usage) -> Option<PriceCalculation> {
        let request = || PriceRequest::new(model, usage);
        self.layers().find_map(|table| {
            table
                .calculate(&request().with_provider_id(provider))
                .or_else(|_| table.calculate(&request()))
                .ok()
        })
    }

    /// The models that it lists for a provider. It says nothing of which an account may use.
    pub fn models(&self, provider: &str) -> Vec<Listed> {
        let providers = self
            .layers()
            .rev()
            .flat_map(Calculator::providers)
            .filter(|it| it.id() == provider);
        let models = BTreeMap::from_iter(
            providers
                .flat_map(|it| it.models())
                .map(|model| (model.id(), model)),
        );
        let aliases =
            flightdeck_domain::agent::aliases(provider, &Vec::from_iter(models.keys().copied()));
        let listed = models.into_values().map(|model| Listed {
            id: model.id().into(),
            name: model.name().map(Into::into),
            context_window: model.context_window(),
            aliases: aliases
                .iter()
                .filter(|(_, id)| *id == model.id())
                .map(|(alias, _)| *alias)
                .collect(),
        });
        listed.collect()
    }

    pub fn resolve(&self, provider: &str, alias: &str) -> Option<String> {
        self.models(provider)
            .into_iter()
            .find(|model| model.aliases.contains(&alias))
            .map(|model| model.id)
    }

    pub fn is_known(&self, provider: &str, model: &str) -> bool {
        self.calculate(provider, model, &Usage::new()).is_some()
    }

    /// In tokens.
    pub fn context_window(&self, provider: &str, model: &str) -> Option<u64> {
        let found = self.calculate(provider, model, &Usage::new())?;
        self.models(&found.provider_id)
            .into_iter()
            .find(|model| model.id == found.model_id)?
            .context_window
    }

    /// Today's rates for a call with this much input, since some models charge more for a long prompt.
    ///
    /// The table gives only totals, in floating point. The rates are read off it, so that the sum itself is exact.
    pub fn rates(&self, provider: &str, model: &str, input_tokens: u64) -> Option<Rates> {
        let input = input_tokens.max(1) as f64;
        let price = |key, tokens| {
            self.calculate(
                provider,
                model,
                &Usage::from([(UsageKey::INPUT_TOKENS, input), (key, tokens)]),
            )
        };
        let per_million = |priced: &PriceCalculation| {
            MicroUsd::from_dollars(priced.input_price / input * MILLION)
        };
        let uncached = price(UsageKey::OUTPUT_TOKENS, MILLION)?;
        Some(Rates {
            input: per_million(&uncached)?,
            cache_read: per_million(&price(UsageKey::CACHE_READ_TOKENS, input)?)?,
            cache_write: per_million(&price(UsageKey::CACHE_WRITE_TOKENS, input)?)?,
            output: MicroUsd::from_dollars(uncached.output_price)?,
        })
    }

    pub fn dearest(&self, provider: &str) -> Option<Rates> {
        Rates::dearest(
            self.models(provider)
                .iter()
                .filter_map(|model| self.rates(provider, &model.id, MILLION as u64)),
        )
    }

    /// A model's own rates, or those of the newest of its family, or else the lowest of any family.
    pub fn likely(&self, provider: &str, model: &str, input_tokens: u64) -> Option<Rates> {
        self.rates(provider, model, input_tokens).or_else(|| {
            let newest = self
                .models(provider)
                .into_iter()
                .filter(|it| !it.aliases.is_empty());
            let is_stranger = |it: &Listed| !it.aliases.iter().any(|alias| model.contains(alias));
            let priced = newest.filter_map(|it| {
                Some((
                    is_stranger(&it),
                    self.rates(provider, &it.id, input_tokens)?,
                ))
            });
            priced
                .min_by_key(|(is_stranger, rates)| (*is_stranger, rates.output))
                .map(|(_, rates)| rates)
        })
    }
}

/// The text of a table at a URL or in a file. With no `source`, it is the one that genai-prices publishes.
#[boxed]
pub async fn fetch(source: Option<&str>) -> Result<String, Problem> {
    let source = source.unwrap_or(genai_prices::REMOTE_DATA_URL);
    let bytes = if source.starts_with('/') {
        read(source).await.map_err(|it| it.to_string())
    } else {
        download(source).await.map_err(http::cause)
    };
    let bytes = bytes.and_then(|it| {
        (it.len() <= LARGEST_TABLE)
            .then_some(it)
            .ok_or("it is over 16 MiB".into())
    });
    bytes
        .and_then(|bytes| String::from_utf8(bytes).map_err(|_| "it is not UTF-8".into()))
        .map_err(|why| {
            Problem::invalid(
                format!(
                    "cannot get the price table from {}: {why}",
                    headline(source, 200)
                ),
                "give `--from` a URL or a file that holds one.",
            )
        })
}

async fn read(path: &str) -> std::io::Result<Vec<u8>> {
    use tokio::io::AsyncReadExt;
    let mut bytes = Vec::new();
    tokio::fs::File::open(path)
        .await?
        .take(LARGEST_TABLE as u64 + 1)
        .read_to_end(&mut bytes)
        .await
        .map(|_| bytes)
}

async fn download(url: &str) -> reqwest::Result<Vec<u8>> {
    let client = http::builder(url)
        .redirect(Default::default())
        .timeout(Duration::from_secs(60))
        .build()?;
    http::opening_of(
        client.get(url).send().await?.error_for_status()?,
        LARGEST_TABLE,
    )
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_exact_and_follow_the_length_of_the_prompt() {
        let of = |tokens| {
            let rates = Table::default()
                .rates("anthropic", "claude-sonnet-4-5", tokens)
                .unwrap();
            [
                rates.input,
                rates.cache_read,
                rates.cache_write,
                rates.output,
            ]
            .map(|rate| rate.0)
        };
        assert_eq!(of(3407), [3_000_000, 300_000, 3_750_000, 15_000_000]);
        assert_eq!(of(300_000), [6_000_000, 600_000, 7_500_000, 22_500_000]);
        let table = Table::default();
        assert!(
            table.is_known("a-gateway", "gpt-5") && !table.is_known("anthropic", "no-such-model")
        );
    }

    #[test]
    fn every_default_is_an_alias_of_a_model_that_has_a_price() {
        use flightdeck_domain::agent::{Form, KINDS};
        for kind in &KINDS {
            let Form::Api(api) = &kind.form else { continue };
            let Some(alias) = api.model else { continue };
            let model = Table::default().resolve(kind.provider, alias).unwrap();
            assert!(
                Table::default()
                    .rates(kind.provider, &model, 1000)
                    .unwrap()
                    .output
                    .0
                    > 0,
                "{model}"
            );
        }
    }
}
