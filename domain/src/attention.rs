//! What waits for a person, and what they have said about it.
//!
//! A concern follows from the state of the work, so none is ever opened or closed by hand. Only an acknowledgement
//! or a snooze is an event.

use std::convert::Infallible;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::attempt::Attempt;
use crate::conversation::{Conversation, Lineage, Outcome, Prompt, Standing, Subject, Turn};
use crate::worktree::{Landing, Phase, Worktree};
use crate::{AttentionId, ConversationId, Entity, Problem, PromptId, headline};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConcernKind {
    Permission,
    Edit,
    Questions,
    Review,
    Failed,
    Interrupted,
    LandingFailed,
    WorktreeKept,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Concern {
    pub kind: ConcernKind,
    pub prompt: Option<PromptId>,
}

impl Concern {
    /// All that one conversation, with its attempt and its worktree, needs a person for.
    pub fn all_of(conversation: &Conversation, attempt: Option<&Attempt>, worktree: Option<&Worktree>) -> Vec<Self> {
        use ConcernKind::*;
        let requests = conversation.prompts.iter().map(|prompt| {
            let kind = match prompt.subject {
                Subject::Tool => Permission,
                Subject::Edit { .. } => Edit,
                Subject::Questions { .. } => Questions,
            };
            Self { kind, prompt: Some(prompt.id.clone()) }
        });
        let is_closed = match attempt {
            Some(attempt) => attempt.verdict.is_some(),
            // Whoever stopped a turn, asked a side question or landed the work has seen how it ended.
            None => {
                matches!(conversation.turn, Turn::Ended { outcome: Outcome::Stopped, .. })
                    || matches!(conversation.terms.lineage, Some(Lineage::Aside { .. }))
                    || worktree.is_some_and(|worktree| worktree.accepted.is_some())
            }
        };
        let standing = match conversation.standing(worktree) {
            _ if is_closed => None,
            Standing::Idle => attempt.map(|_| Review),
            Standing::Failed(_) => Some(Failed),
            Standing::Interrupted => Some(Interrupted),
            Standing::Queued | Standing::Provisioning | Standing::Running => None,
        };
        let landing = worktree.filter(|it| matches!(it.landing, Landing::Failed(_))).map(|_| LandingFailed);
        let kept = worktree.filter(|it| it.phase() == Some(&Phase::Kept)).map(|_| WorktreeKept);
        let others = [standing, landing, kept].into_iter().flatten().map(|kind| Self { kind, prompt: None });
        requests.chain(others).collect()
    }

    pub fn request<'a>(&self, conversation: &'a Conversation) -> Option<&'a Prompt> {
        conversation.prompts.iter().find(|prompt| Some(&prompt.id) == self.prompt.as_ref())
    }

    /// One line on it, and the next step, in which `<id>` stands for the attempt or the conversation.
    pub fn explain(&self, conversation: &Conversation, worktree: Option<&Worktree>) -> (String, String) {
        let told = |problem: &Problem| (problem.to_string(), problem.hint.inline().to_owned());
        let (summary, next_step) = match (self.kind, self.request(conversation), conversation.standing(worktree)) {
            (ConcernKind::Questions, Some(prompt), _) => (
                prompt.questions().first().map_or("", |question| question.text.inline()).to_owned(),
                format!("run `flightdeck reply {} TEXT`, with a TEXT for each question.", prompt.short_id),
            ),
            (_, Some(prompt), _) => (
                format!("{} {}", prompt.tool, prompt.summary.inline()),
                format!(
                    "`flightdeck show <id>` shows it whole, and `flightdeck answer {} allow` allows it.",
                    prompt.short_id
                ),
            ),
            (ConcernKind::Review, ..) => {
                let files = worktree.and_then(|it| it.snapshot.as_ref()).map_or(0, |snapshot| snapshot.changes.files);
                let summary = format!("{files} file{} changed", if files == 1 { "" } else { "s" });
                (summary, "read `flightdeck diff <id>`, then `accept` or `reject` it.".into())
            }
            (ConcernKind::Failed, _, Standing::Failed(failure)) => told(&failure.problem),
            (ConcernKind::LandingFailed, ..) => match worktree.map(|worktree| &worktree.landing) {
                Some(Landing::Failed(problem)) => told(problem),
                _ => Default::default(),
            },
            (ConcernKind::WorktreeKept, ..) => {
                let cause = worktree.and_then(|it| it.warning.as_ref()).map(Problem::to_string).unwrap_or_default();
                let verb = if conversation.terms.attempt().is_some() { "clean" } else { "discard" };
                (cause, format!("`flightdeck show <id>` says what to put right. Then run `flightdeck {verb} <id>`."))
            }
            _ => ("its turn did not finish".into(), "`flightdeck resume <id>` takes it up again.".into()),
        };
        (headline(&summary, 200), next_step)
    }
}

/// What a person last said about one occurrence of a concern.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deferral {
    pub conversation: ConversationId,
    /// When it comes back. `None` is never.
    pub until: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(derive(EnumIter, EnumMessage, IntoStaticStr), strum(serialize_all = "snake_case"))]
pub enum DeferralEvent {
    /// Something that waits for a person has been seen, and is no longer listed.
    Acknowledged { conversation: ConversationId },
    /// It is not listed until this time.
    Snoozed { conversation: ConversationId, until: DateTime<Utc> },
}

impl From<DeferralEvent> for Deferral {
    fn from(event: DeferralEvent) -> Self {
        match event {
            DeferralEvent::Acknowledged { conversation } => Self { conversation, until: None },
            DeferralEvent::Snoozed { conversation, until } => Self { conversation, until: Some(until) },
        }
    }
}

impl Entity for Deferral {
    const KIND: &'static str = "attention";
    type Id = AttentionId;
    type Opening = Self;
    type Command = Self;
    type Event = DeferralEvent;
    type Error = Infallible;

    fn opened(Self { conversation, until }: Self) -> DeferralEvent {
        match until {
            None => DeferralEvent::Acknowledged { conversation },
            Some(until) => DeferralEvent::Snoozed { conversation, until },
        }
    }

    fn begin(event: DeferralEvent) -> Option<Self> {
        Some(event.into())
    }

    fn decide(&self, wanted: Self) -> Result<Vec<DeferralEvent>, Infallible> {
        Ok(if wanted == *self { vec![] } else { vec![Self::opened(wanted)] })
    }

    fn evolve(&mut self, event: DeferralEvent) {
        *self = event.into();
    }
}
