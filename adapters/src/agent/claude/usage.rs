//! What a turn used, from a result frame. Several of the frame's figures are running totals, which must never be added.

use std::collections::BTreeMap;

use flightdeck_domain::conversation::ContextFill;
use flightdeck_domain::{MicroUsd, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::Observation;

type ByModel = BTreeMap<String, Usage>;

const REMEMBERED_REPLIES: usize = 16;
const MODEL_FIELDS: [&str; 4] = [
    "inputTokens",
    "cacheReadInputTokens",
    "cacheCreationInputTokens",
    "outputTokens",
];
const TURN_FIELDS: [&str; 4] = [
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Meter {
    pub model: String,
    /// The running totals at this process's last result. Kept only for a CLI that reports nothing better.
    totals: Option<ByModel>,
    /// The ids of the latest replies, each of which comes in several frames.
    seen: Vec<String>,
}

impl Meter {
    /// A sub-agent's calls are not streamed, so their counts are taken from its messages.
    pub fn of_sub_agent(&mut self, message: &Value) -> Option<Observation> {
        let id = message["id"].as_str()?;
        let model = message["model"].as_str()?;
        if self.seen.iter().any(|seen| seen == id) {
            return None;
        }
        self.seen.insert(0, id.into());
        self.seen.truncate(REMEMBERED_REPLIES);
        let usage = tokens(&message["usage"], TURN_FIELDS);
        (counts(&usage) != [0; 4]).then(|| Observation::UsedSoFar {
            model: model.into(),
            usage,
        })
    }

    pub fn read(&mut self, result: &Value) -> ByModel {
        let mut used = by_model(&result["model_usage_since_last_result"])
            .unwrap_or_else(|| self.work_out(result));
        used.retain(|_, usage| {
            counts(usage) != [0; 4] || usage.cost.is_some_and(|cost| cost.0 > 0)
        });
        used
    }

    /// Older CLIs give only running totals, and the main model's tokens for the turn.
    fn work_out(&mut self, result: &Value) -> ByModel {
        let turn = tokens(&result["usage"], TURN_FIELDS);
        let unpriced_turn = ByModel::from([(self.model.clone(), turn)]);
        let Some(totals) = by_model(&result["modelUsage"]).filter(|totals| !totals.is_empty())
        else {
            return unpriced_turn;
        };
        match self.totals.replace(totals.clone()) {
            Some(before) => {
                let since = |(model, now): (String, Usage)| {
                    let used = before
                        .get(&model)
                        .map_or(now, |before| subtract(&now, before));
                    (model, used)
                };
                totals.into_iter().map(since).collect()
            }
            None if totals.values().any(|total| counts(total) == counts(&turn)) => totals,
            // The totals may include what an earlier process of this session used, which was reported then.
            None => unpriced_turn,
        }
    }
}

/// How full the context is: the tokens of the latest model call. Only a result tells the size.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Gauge {
    counts: [u64; 4],
    size: Option<u64>,
}

impl Gauge {
    pub fn begin(&mut self) {
        self.counts = [0; 4];
    }

    /// Gives what `usage` adds. The end of a call repeats only some of the counts.
    pub fn update(&mut self, usage: &Value) -> Option<Usage> {
        let added: [u64; 4] = std::array::from_fn(|kind| {
            usage[TURN_FIELDS[kind]]
                .as_u64()
                .unwrap_or(0)
                .saturating_sub(self.counts[kind])
        });
        self.counts = std::array::from_fn(|kind| self.counts[kind] + added[kind]);
        (added != [0; 4]).then(|| from_counts(added, None))
    }

    pub fn resize(&mut self, size: &Value) -> Option<Observation> {
        let size = size.as_u64().filter(|size| Some(*size) != self.size)?;
        self.size = Some(size);
        self.fill()
    }

    pub fn fill(&self) -> Option<Observation> {
        let used = self.counts.into_iter().fold(0, u64::saturating_add);
        (used > 0).then_some(Observation::Context(ContextFill {
            used,
            size: self.size,
        }))
    }
}

fn by_model(models: &Value) -> Option<ByModel> {
    let priced = |usage: &Value| Usage {
        cost: usage["costUSD"].as_f64().and_then(MicroUsd::from_dollars),
        ..tokens(usage, MODEL_FIELDS)
    };
    Some(
        models
            .as_object()?
            .iter()
            .map(|(model, usage)| (model.clone(), priced(usage)))
            .collect(),
    )
}

fn tokens(usage: &Value, fields: [&str; 4]) -> Usage {
    from_counts(fields.map(|field| usage[field].as_u64().unwrap_or(0)), None)
}

fn subtract(now: &Usage, before: &Usage) -> Usage {
    let counted = counts(now);
    let earlier = counts(before);
    // Totals that went down have started again from zero.
    if counted
        .iter()
        .zip(earlier)
        .any(|(now, before)| *now < before)
    {
        return *now;
    }
    let cost = now
        .cost
        .zip(before.cost)
        .map(|(now, before)| MicroUsd(now.0.saturating_sub(before.0)));
    from_counts(
        std::array::from_fn(|kind| counted[kind] - earlier[kind]),
        cost,
    )
}

fn counts(usage: &Usage) -> [u64; 4] {
    [
        usage.uncached_input_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        usage.output_tokens,
    ]
}

fn from_counts(counts: [u64; 4], cost: Option<MicroUsd>) -> Usage {
    let [
        uncached_input_tokens,
        cache_read_tokens,
        cache_write_tokens,
        output_tokens,
    ] = counts;
    Usage {
        uncached_input_tokens,
        cache_read_tokens,
        cache_write_tokens,
        output_tokens,
        cost,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// An older CLI's result, with output tokens at a cent each.
    fn old_result(turn: u64, total: u64) -> Value {
        json!({
            "usage": {"output_tokens": turn},
            "modelUsage": {"big": {"outputTokens": total, "costUSD": total as f64 / 100.0}},
        })
    }

    fn read_all(results: &[Value]) -> Vec<(String, u64, Option<u64>)> {
        let mut meter = Meter {
            model: "big".into(),
            ..Meter::default()
        };
        let used = results.iter().flat_map(|result| meter.read(result));
        used.map(|(model, usage)| {
            (
                model,
                usage.output_tokens,
                usage.cost.map(|cost| cost.0 / 10_000),
            )
        })
        .collect()
    }

    #[test]
    fn each_model_that_worked_is_reported_and_the_running_totals_are_not() {
        let mut result = old_result(5, 900);
        result["model_usage_since_last_result"] = json!({"big": {"outputTokens": 5, "costUSD": 0.05}, "idle": {"costUSD": 0}, "small": {"outputTokens": 2}});
        assert_eq!(
            read_all(&[result]),
            [("big".into(), 5, Some(5)), ("small".into(), 2, None)]
        );
    }

    #[test]
    fn an_older_cli_is_metered_by_the_growth_of_its_totals() {
        let used = read_all(&[
            old_result(5, 5),
            old_result(7, 12),
            old_result(0, 12),
            old_result(3, 3),
        ]);
        assert_eq!(
            used,
            [5, 7, 3].map(|tokens| ("big".into(), tokens, Some(tokens)))
        );
    }

    #[test]
    fn totals_carried_over_from_an_earlier_process_are_not_counted_again() {
        let used = read_all(&[old_result(5, 105), old_result(7, 112)]);
        assert_eq!(used, [("big".into(), 5, None), ("big".into(), 7, Some(7))]);
    }
}
