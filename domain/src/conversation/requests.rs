//! What a conversation's agent has asked a person for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Answer, Prompt, Subject};
use crate::PromptId;

/// The requests that are open, and what is remembered of those that are not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Requests {
    /// Those that hold the turn up.
    pub prompts: Vec<Prompt>,
    /// Those for hosts. They hold nothing up, and outlast their turn.
    pub wanted_hosts: Vec<Prompt>,
    /// Each host is asked about once.
    pub(super) asked_hosts: BTreeSet<String>,
    /// The tools that need not ask again.
    pub(super) always_allowed: BTreeSet<String>,
}

impl Requests {
    pub(super) fn add(&mut self, prompt: Prompt) {
        if prompt.subject == Subject::Host {
            self.asked_hosts.insert(prompt.summary.inline().to_owned());
            self.wanted_hosts.push(prompt);
        } else {
            self.prompts.push(prompt);
        }
    }

    /// Gives the request, if the agent waits to be told of the answer.
    pub(super) fn answer(&mut self, id: &PromptId, answer: Answer) -> Option<Prompt> {
        self.wanted_hosts.retain(|wanted| wanted.id != *id);
        let prompt = self.take(id)?;
        if answer == Answer::Always {
            self.always_allowed.insert(prompt.tool.clone());
        }
        Some(prompt)
    }

    pub(super) fn take(&mut self, id: &PromptId) -> Option<Prompt> {
        let index = self.prompts.iter().position(|prompt| prompt.id == *id)?;
        Some(self.prompts.remove(index))
    }
}
