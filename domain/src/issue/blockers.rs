//! The rule that no issue waits for itself, however many others lie between.

use std::collections::HashSet;

use super::Issue;
use crate::{IssueId, Problem};

/// A search through all that a new blocker waits for. The caller fetches each issue that it asks about.
pub struct Blockers {
    blocked: IssueId,
    seen: HashSet<IssueId>,
    /// Each with the tickets that led to it.
    waiting: Vec<(IssueId, String)>,
}

impl Blockers {
    pub fn of(blocked: (&IssueId, &Issue), blocker: IssueId) -> Self {
        let waiting = vec![(blocker, blocked.1.card.ticket.to_string())];
        Self {
            blocked: blocked.0.clone(),
            seen: HashSet::new(),
            waiting,
        }
    }

    /// `None` once there can be no cycle.
    pub fn wanted(&self) -> Option<&IssueId> {
        self.waiting.last().map(|(id, _)| id)
    }

    pub fn visit(&mut self, wanted: Issue) -> Result<(), Problem> {
        let Some((id, path)) = self.waiting.pop() else {
            return Ok(());
        };
        let path = format!("{path} -> {}", wanted.card.ticket);
        if id == self.blocked {
            let hint = "remove one of those blockers first.";
            return Err(Problem::invalid(
                format!("it would wait for itself: {path}"),
                hint,
            ));
        }
        let new = wanted
            .blocked_by
            .into_iter()
            .filter(|it| self.seen.insert(it.clone()));
        self.waiting.extend(new.map(|it| (it, path.clone())));
        Ok(())
    }
}
