//! What a conversation has used.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Basis, UsageReport};
use crate::Usage;

/// The tokens and costs that an agent has reported, and how far they can be trusted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meter {
    pub usage_by_model: BTreeMap<String, Usage>,
    /// The tokens that are missing from the cost, for want of a price.
    pub unpriced_tokens: u64,
    pub(super) has_uncounted_calls: bool,
    pub has_estimates: bool,
    /// What has been recorded in advance of the agent's own figures for this turn.
    pub advanced: Usage,
}

impl Meter {
    pub(super) fn add(&mut self, report: UsageReport) {
        self.has_estimates |= report.is_estimate();
        let UsageReport {
            model,
            usage,
            basis,
            ..
        } = report;
        self.advanced = if basis == Basis::Advance {
            self.advanced + usage
        } else {
            Usage::default()
        };
        let total = self.usage_by_model.entry(model).or_default();
        *total = *total + usage;
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(usage.unpriced_tokens());
    }
}
