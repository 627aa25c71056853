//! The rules for what an agent asks: which requests need a person, and how they are closed.

use super::ConversationEvent::{self, *};
use super::decide::Decided;
use super::{Answer, Conversation, ConversationError, Permissions, Prompt, Purpose, Subject};
use crate::{PromptId, Text};

/// A program that tries host after host must not flood the attention list.
const MOST_HOSTS: usize = 20;

impl Conversation {
    pub fn would_ask_for_host(&self, host: &str) -> bool {
        self.requests.asked_hosts.len() < MOST_HOSTS && !self.requests.asked_hosts.contains(host)
    }

    pub(super) fn request_permission(&self, prompt: Prompt) -> Vec<ConversationEvent> {
        let settled = self
            .standing_answer(&prompt)
            .map(|(answer, reason)| PermissionAnswered {
                prompt: prompt.id.clone(),
                answer,
                reason: reason.map(Text::from),
            });
        [PermissionRequested(prompt)]
            .into_iter()
            .chain(settled)
            .collect()
    }

    /// The answer that needs no person, and what the agent is told of it.
    fn standing_answer(&self, prompt: &Prompt) -> Option<(Answer, Option<&'static str>)> {
        let conduct = self.conduct_of_run();
        let allow = Some((Answer::Allow, None));
        match (&prompt.subject, conduct.permissions) {
            (Subject::Host, _) => None,
            // Nobody is watching for prompts between turns, and the agent would wait for ever.
            _ if !self.agent_has_turn() => Some((
                Answer::Deny,
                Some("Flightdeck allows no tools between turns."),
            )),
            _ if self.terms.purpose == Some(Purpose::Study) => {
                Some((Answer::Deny, Some("Nobody is there to ask.")))
            }
            (Subject::Questions { .. }, _) => None,
            _ if conduct.is_read_only() => {
                Some((Answer::Deny, Some("This conversation is read-only.")))
            }
            _ if conduct.never_asks() => allow,
            (Subject::Edit { routine: true, .. }, Permissions::Ask) => allow,
            (Subject::Command { parts }, _) if parts.is_empty() => Some((
                Answer::Allow,
                Some("it only looks, or your own rules cover it"),
            )),
            _ if self.requests.always_allowed.contains(&prompt.tool) => allow,
            _ => None,
        }
    }

    fn open_prompt(&self, id: &PromptId) -> Result<&Prompt, ConversationError> {
        self.requests()
            .find(|open| open.id == *id)
            .ok_or(ConversationError::PromptClosed)
    }

    /// "Always" also settles the other open requests for the same tool.
    pub(super) fn answer(&self, id: PromptId, answer: Answer, reason: Option<Text>) -> Decided {
        let prompt = self.open_prompt(&id)?;
        if answer != Answer::Deny && !prompt.questions().is_empty() {
            return Err(ConversationError::WrongReplies(prompt.questions().len()));
        }
        let alike = self
            .requests
            .prompts
            .iter()
            .filter(|open| answer == Answer::Always && open.tool == prompt.tool);
        let allowed = |open: &Prompt| PermissionAnswered {
            prompt: open.id.clone(),
            answer: Answer::Allow,
            reason: None,
        };
        let others = alike.filter(|open| open.id != prompt.id).map(allowed);
        Ok([PermissionAnswered {
            prompt: id,
            answer,
            reason,
        }]
        .into_iter()
        .chain(others)
        .collect())
    }

    pub(super) fn reply(&self, id: PromptId, replies: Vec<Text>) -> Decided {
        match self.open_prompt(&id)?.questions().len() {
            0 => Err(ConversationError::NotAQuestion),
            asked if asked != replies.len() => Err(ConversationError::WrongReplies(asked)),
            _ => Ok(vec![QuestionsAnswered {
                prompt: id,
                replies,
            }]),
        }
    }

    pub(super) fn withdraw(&self, which: impl Fn(&Prompt) -> bool) -> Vec<ConversationEvent> {
        let withdrawn = self.requests.prompts.iter().filter(|open| which(open));
        withdrawn
            .map(|open| PermissionWithdrawn {
                prompt: open.id.clone(),
            })
            .collect()
    }
}
