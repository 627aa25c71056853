//! A track record: how each agent and model has done in one project.

use std::collections::BTreeMap;

use crate::MicroUsd;
use crate::attempt::{AttemptStatus, AttemptSummary};

/// One attempt.
pub struct Run {
    pub agent: String,
    pub model: Option<String>,
    pub summary: AttemptSummary,
    /// How long its agent worked.
    pub seconds: Option<u64>,
}

/// Attempts that are open or were cancelled are counted, and have no part in any other figure.
#[derive(Debug, Default, PartialEq)]
pub struct TrackRecord {
    pub agent: String,
    pub model: Option<String>,
    pub attempts: usize,
    /// Accepted, rejected, or failed at the work.
    pub decided: usize,
    pub accepted: usize,
    pub landed: usize,
    /// How many of the decided have a cost, and how many of those landed.
    pub priced: (usize, usize),
    cost: u64,
    /// In order.
    pub seconds: Vec<u64>,
}

impl TrackRecord {
    /// Those with the most decided attempts first.
    pub fn of(runs: impl IntoIterator<Item = Run>) -> Vec<Self> {
        let mut records = BTreeMap::<_, Self>::new();
        for Run {
            agent,
            model,
            summary,
            seconds,
        } in runs
        {
            let record = records
                .entry((agent.clone(), model.clone()))
                .or_insert(Self {
                    agent,
                    model,
                    ..Self::default()
                });
            record.attempts += 1;
            if summary.status == AttemptStatus::Completed
                || super::lesson::failed_at_the_work(&summary)
            {
                record.count(&summary, seconds);
            }
        }
        let mut records = Vec::from_iter(records.into_values());
        records.iter_mut().for_each(|record| record.seconds.sort());
        records.sort_by_key(|record| std::cmp::Reverse(record.decided));
        records
    }

    fn count(&mut self, summary: &AttemptSummary, seconds: Option<u64>) {
        self.decided += 1;
        self.accepted += usize::from(summary.status == AttemptStatus::Completed);
        self.landed += usize::from(summary.has_landed());
        self.seconds.extend(seconds);
        if let Some(MicroUsd(cost)) = summary.usage.cost {
            self.priced = (
                self.priced.0 + 1,
                self.priced.1 + usize::from(summary.has_landed()),
            );
            self.cost = self.cost.saturating_add(cost);
        }
    }

    pub fn accepted_share(&self) -> Option<f64> {
        (self.decided > 0).then(|| self.accepted as f64 / self.decided as f64)
    }

    /// What did not land was paid for too.
    pub fn cost_per_landed(&self) -> Option<MicroUsd> {
        self.cost.checked_div(self.priced.1 as u64).map(MicroUsd)
    }

    pub fn median_seconds(&self) -> Option<u64> {
        let count = self.seconds.len();
        Some(
            self.seconds
                .get(count.checked_sub(1)? / 2)?
                .midpoint(self.seconds[count / 2]),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Usage;
    use crate::attempt::AttemptStatus::*;
    use crate::attempt::LandingProgress;

    #[test]
    fn losses_count_towards_the_cost_and_an_unknown_cost_is_not_zero() {
        let run = |model: &str, status, cost: Option<u64>, seconds| {
            let delivery = if status == Completed {
                LandingProgress::Landed("c".into())
            } else {
                LandingProgress::None
            };
            let usage = Usage {
                cost: cost.map(MicroUsd),
                ..Usage::default()
            };
            let summary = AttemptSummary {
                delivery,
                usage,
                ..AttemptSummary::sample("att_1", None, status)
            };
            Run {
                agent: "claude".into(),
                model: Some(model.into()),
                summary,
                seconds: Some(seconds),
            }
        };
        let records = TrackRecord::of([
            run("a", Reviewing, Some(1), 1),
            run("b", Completed, Some(300), 40),
            run("b", Completed, None, 10),
            run("b", Failed, Some(100), 20),
            run("b", Failed, Some(50), 90),
            run("b", Cancelled, Some(9000), 9000),
        ]);
        let figures = |it: &TrackRecord| {
            (
                it.attempts,
                it.accepted_share(),
                it.cost_per_landed(),
                it.median_seconds(),
            )
        };
        assert_eq!(
            figures(&records[0]),
            (5, Some(0.5), Some(MicroUsd(450)), Some(30))
        );
        assert_eq!(figures(&records[1]), (1, None, None, None));
    }
}
