//! Tokens, context fill and quota. Codex reports a thread's running total, which carries over resumes and is often
//! repeated, so what was used is the growth of that total.

use std::collections::BTreeMap;

use chrono::DateTime;
use flightdeck_domain::Usage;
use flightdeck_domain::conversation::{ContextFill, Quota};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::Observation;
use crate::agent::fields::text;

/// The first includes the next two.
const FIELDS: [&str; 4] = [
    "inputTokens",
    "cachedInputTokens",
    "cacheWriteInputTokens",
    "outputTokens",
];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Meter {
    pub model: String,
    /// By thread.
    totals: BTreeMap<String, [u64; 4]>,
}

impl Meter {
    /// `is_repeat` says that the report is about an earlier turn, as the first one after a resume is.
    pub fn read(&mut self, params: &Value, is_repeat: bool) -> Option<Observation> {
        let counts = |which: &str| {
            FIELDS.map(|field| params["tokenUsage"][which][field].as_u64().unwrap_or(0))
        };
        let total = counts("total");
        let used = match self.totals.insert(text(&params["threadId"]).into(), total) {
            None if is_repeat => return None,
            // A fork inherits its total, and does not tell it beforehand.
            None => counts("last"),
            // The total starts again from zero when the context overflows.
            Some(before) if total[0] < before[0] => total,
            Some(before) => std::array::from_fn(|kind| total[kind].saturating_sub(before[kind])),
        };
        let [input, cache_read_tokens, cache_write_tokens, output_tokens] = used;
        let uncached_input_tokens = input
            .saturating_sub(cache_read_tokens)
            .saturating_sub(cache_write_tokens);
        let usage = Usage {
            uncached_input_tokens,
            cache_read_tokens,
            cache_write_tokens,
            output_tokens,
            cost: None,
        };
        (used != [0; 4]).then(|| Observation::Used {
            model: self.model.clone(),
            usage,
        })
    }
}

pub(super) fn fill(params: &Value) -> Observation {
    let usage = &params["tokenUsage"];
    let used = usage["last"]["totalTokens"].as_u64().unwrap_or(0);
    Observation::Context(ContextFill {
        used,
        size: usage["modelContextWindow"].as_u64(),
    })
}

/// Of a plan's two windows, the fuller is the one that will stop the agent.
pub(super) fn quota(limits: &Value) -> Option<Observation> {
    let read = |window: &Value| {
        Some((
            window["usedPercent"].as_f64()?.min(100.0) as u8,
            window["resetsAt"].as_i64(),
        ))
    };
    let (percent, resets_at) = [&limits["primary"], &limits["secondary"]]
        .into_iter()
        .filter_map(read)
        .max()?;
    let resets_at = resets_at.and_then(|seconds| DateTime::from_timestamp(seconds, 0));
    Some(Observation::Quota(Quota {
        used_percent: Some(percent),
        resets_at,
    }))
}
