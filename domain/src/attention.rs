//! What waits for a person, and what they have said about it.
//!
//! A concern follows from the state of the work, so none is ever opened or closed by hand. Only an acknowledgement
//! or a snooze is an event.

use std::convert::Infallible;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::attempt::Attempt;
use crate::conversation::{
    Conversation, ConversationState, Lineage, Outcome, Prompt, Purpose, Subject, Turn,
};
use crate::flight::{FlightState, IntegrationState};
use crate::message::Message;
use crate::mirror::Mirror;
use crate::pull::PullRequest;
use crate::worktree::{Landing, Phase, Worktree};
use crate::{AttentionId, Code, Entity, Problem, PromptId, headline};

/// Why something waits for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[graphql(name = "AttentionKind")]
pub enum ConcernKind {
    /// An agent asks to run a command or use another tool.
    Permission,
    /// An agent asks to change files.
    Edit,
    /// An agent has questions.
    Questions,
    /// An attempt waits to be accepted or rejected.
    Review,
    /// An attempt or a conversation failed.
    Failed,
    /// An attempt was interrupted, or a conversation's process vanished.
    Interrupted,
    /// A landing failed.
    LandingFailed,
    /// A worktree was not removed, because it could not be saved.
    WorktreeKept,
    /// The user's checkout or branches changed during a turn that had no guard.
    CheckoutChanged,
    /// A check cannot run on the base of an attempt that is at work.
    CheckCannotRun,
    /// An agent has shown no sign of work for a long time.
    Silent,
    /// A Flight's policy came to a hard stop, or was paused by a restart.
    Supervision,
    /// Every task of a cooperative Flight is integrated.
    ReadyToLand,
    /// An agent posted a blocker, or a question for a person.
    Message,
    /// A mirror has a conflict, has lost an issue, or is refused by its forge.
    Mirror,
    /// A pull request has comments that wait, or cannot be pushed or opened.
    PullRequest,
}

/// One reason for which a conversation needs a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Concern {
    pub kind: ConcernKind,
    pub prompt: Option<PromptId>,
}

impl Concern {
    /// All that one conversation, with its attempt and its worktree, needs a person for.
    pub fn all_of(
        conversation: &Conversation,
        attempt: Option<&Attempt>,
        worktree: Option<&Worktree>,
    ) -> Vec<Self> {
        use ConcernKind::*;
        let is_in_use = worktree.is_none_or(|it| it.path().is_some())
            && attempt.is_none_or(|it| it.verdict.is_none());
        let requests = conversation
            .requests()
            .filter(|it| is_in_use || it.subject != Subject::Host)
            .map(|prompt| {
                let kind = match prompt.subject {
                    Subject::Tool | Subject::Command { .. } | Subject::Host => Permission,
                    Subject::Edit { .. } => Edit,
                    Subject::Questions { .. } => Questions,
                };
                Self {
                    kind,
                    prompt: Some(prompt.id.clone()),
                }
            });
        // A reviewer that failed shows in its attempt's gate, and a study in memory's settings.
        let is_reported_elsewhere = matches!(
            conversation.terms.purpose,
            Some(Purpose::Review | Purpose::Study)
        );
        let is_closed = match attempt {
            Some(attempt) => attempt.verdict.is_some(),
            // Whoever stopped a turn, asked a side question or landed the work has seen how it ended.
            None => {
                matches!(
                    conversation.turn,
                    Turn::Ended {
                        outcome: Outcome::Stopped,
                        ..
                    }
                ) || matches!(conversation.terms.lineage, Some(Lineage::Aside { .. }))
                    || worktree.is_some_and(|worktree| worktree.accepted.is_some())
                    || is_reported_elsewhere
            }
        };
        let standing = match conversation.standing(worktree) {
            _ if is_closed => None,
            ConversationState::Idle
                if worktree.is_some_and(|it| {
                    it.is_being_checked()
                        || it.is_examination_due()
                        || it.evidence.open_round().is_some()
                }) =>
            {
                None
            }
            ConversationState::Idle => attempt.map(|_| Review),
            ConversationState::Failed(_) => Some(Failed),
            ConversationState::Interrupted => Some(Interrupted),
            ConversationState::Queued
            | ConversationState::Provisioning
            | ConversationState::Running => conversation.is_silent.then_some(Silent),
        };
        let landing = worktree
            .filter(|it| matches!(it.landing, Landing::Failed(_)))
            .map(|_| LandingFailed);
        let kept = worktree
            .filter(|it| it.phase() == Some(&Phase::Kept))
            .map(|_| WorktreeKept);
        let stray = worktree
            .filter(|it| !it.checkout_changes.is_empty())
            .map(|_| CheckoutChanged);
        let check = worktree
            .filter(|it| it.writer.is_some() && it.base_problem().is_some())
            .map(|_| CheckCannotRun);
        let others = [standing, landing, kept, stray, check]
            .into_iter()
            .flatten()
            .map(|kind| Self { kind, prompt: None });
        requests.chain(others).collect()
    }

    /// What a Flight as a whole needs a person for, each as [`Self::explain`] would tell it.
    pub fn of_flight(
        board: &FlightState<'_>,
        integration: Option<&Worktree>,
    ) -> Vec<(Self, (String, String))> {
        use ConcernKind::*;
        let supervision = &board.flight.supervision;
        let held = match &supervision.hard_stop {
            Some(stop) => Some(format!("supervision stopped: {}", stop.reason.inline())),
            None => supervision
                .paused_by_restart
                .then(|| "supervision was paused by a restart".to_owned()),
        };
        let next = supervision.hard_stop.as_ref().map_or(
            "`flightdeck supervise play <id>` lets it go on.".into(),
            |stop| stop.cause.hint(),
        );
        let held = held.map(|why| (Supervision, why, next));
        let landing = match (
            board.integration(),
            integration.map(|worktree| &worktree.landing),
        ) {
            (Some(IntegrationState::Ready), _) => Some((
                ReadyToLand,
                "every task is integrated".into(),
                "run `flightdeck land <id>`.".into(),
            )),
            (_, Some(Landing::Failed(problem))) => Some((
                LandingFailed,
                problem.to_string(),
                problem.hint.inline().into(),
            )),
            _ => None,
        };
        let all = held
            .filter(|_| board.status() != crate::flight::FlightStatus::Done)
            .into_iter()
            .chain(landing);
        let all = all.filter(|_| !board.flight.deleted);
        all.map(|(kind, summary, next)| {
            (Self { kind, prompt: None }, (headline(&summary, 200), next))
        })
        .collect()
    }

    pub fn of_message(message: &Message) -> Option<(Self, (String, String))> {
        let posting = &message.posting;
        let summary = format!(
            "{} from {}: {}",
            posting.kind,
            posting.sender.name,
            headline(posting.body.inline(), 160)
        );
        let next = match posting.chat {
            Some(_) => {
                "read `flightdeck team chat`. `flightdeck team post --quote <id> TEXT` answers it."
                    .to_owned()
            }
            None => {
                "run `flightdeck inbox reply <id> TEXT`, or `flightdeck inbox ack <id>`.".to_owned()
            }
        };
        message.awaits_person().then_some((
            Self {
                kind: ConcernKind::Message,
                prompt: None,
            },
            (summary, next),
        ))
    }

    /// A forge that is down or busy needs nobody.
    fn of_forge(kind: ConcernKind, problem: &Problem) -> Option<(Self, (String, String))> {
        let told = (
            headline(problem.message.inline(), 200),
            problem.hint.inline().to_owned(),
        );
        let passes = matches!(
            problem.code,
            Code::ForgeUnavailable | Code::ForgeRateLimited
        );
        (!passes).then_some((Self { kind, prompt: None }, told))
    }

    /// Only the first troubled issue is named, since one cause may trouble them all.
    pub fn of_mirror(mirror: &Mirror) -> Vec<(Self, (String, String))> {
        let problem = mirror.problem.as_ref().or(mirror
            .troubles()
            .next()
            .map(|(_, trouble)| &trouble.problem));
        let problem = problem
            .filter(|_| !mirror.stopped)
            .and_then(|it| Self::of_forge(ConcernKind::Mirror, it));
        let conflicts = mirror.conflicts.last().map(|last| {
            let summary = format!(
                "both sides of its mirror changed the {} (conflict {})",
                last.field, last.number
            );
            let next = "read `flightdeck mirror show <id>`, then run `flightdeck mirror ack <id>`."
                .to_owned();
            (
                Self {
                    kind: ConcernKind::Mirror,
                    prompt: None,
                },
                (summary, next),
            )
        });
        problem.into_iter().chain(conflicts).collect()
    }

    pub fn of_pull_request(pull: &PullRequest) -> Vec<(Self, (String, String))> {
        let problem = pull
            .problem
            .as_ref()
            .and_then(|problem| Self::of_forge(ConcernKind::PullRequest, problem));
        let page = pull
            .page
            .as_ref()
            .filter(|_| pull.is_open() && pull.request.attempt.is_some());
        let remarks = page.zip(pull.remarks.last()).map(|(page, last)| {
            let summary =
                format!("{} commented on #{}: {}", last.author, page.number, headline(last.body.inline(), 120));
            let next = "read `flightdeck pr show <id>`. `flightdeck pr send <id>` hands the comments to the agent, and `flightdeck pr ack <id>` marks them as read.";
            (Self { kind: ConcernKind::PullRequest, prompt: None }, (summary, next.to_owned()))
        });
        problem.into_iter().chain(remarks).collect()
    }

    pub fn request<'a>(&self, conversation: &'a Conversation) -> Option<&'a Prompt> {
        conversation
            .requests()
            .find(|prompt| Some(&prompt.id) == self.prompt.as_ref())
    }

    /// One line on it, and the next step, in which `<id>` stands for the attempt or the conversation.
    pub fn explain(
        &self,
        conversation: &Conversation,
        worktree: Option<&Worktree>,
    ) -> (String, String) {
        let told = |problem: &Problem| (problem.to_string(), problem.hint.inline().to_owned());
        let (summary, next_step) = match (self.kind, self.request(conversation), conversation.standing(worktree)) {
            (ConcernKind::Questions, Some(prompt), _) => (
                prompt.questions().first().map_or("", |question| question.text.inline()).to_owned(),
                format!("run `flightdeck reply {} TEXT`, with a TEXT for each question.", prompt.short_id),
            ),
            (_, Some(prompt), _) if prompt.subject == Subject::Host => (
                format!("the sandbox refused a connection to {}", prompt.summary.inline()),
                format!(
                    "`flightdeck answer {} allow` lets later ones through. Then have the agent try again.",
                    prompt.short_id
                ),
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
                let summary =
                    worktree.and_then(Worktree::standing).into_iter().fold(summary, |it, line| format!("{it}; {line}"));
                match worktree.map(Worktree::require_proof) {
                    Some(Err(unproven)) => (summary, crate::Explain::hint(&unproven)),
                    _ => (summary, "read `flightdeck diff <id>`, then `accept` or `reject` it.".into()),
                }
            }
            (ConcernKind::Silent, ..) => (
                "its agent has shown no sign of work for a long time".into(),
                "`flightdeck logs <id>` shows what it did last, and `flightdeck interrupt <id>` ends its turn.".into(),
            ),
            (ConcernKind::Failed, _, ConversationState::Failed(failure)) => told(&failure.problem),
            (ConcernKind::LandingFailed, ..) => match worktree.map(|worktree| &worktree.landing) {
                Some(Landing::Failed(problem)) => told(problem),
                _ => Default::default(),
            },
            (ConcernKind::CheckCannotRun, ..) => {
                worktree.and_then(Worktree::base_problem).map(told).unwrap_or_default()
            }
            (ConcernKind::CheckoutChanged, ..) => (
                format!(
                    "your checkout changed during a turn that had no guard: {}",
                    worktree.map(|it| it.checkout_changes.join(", ")).unwrap_or_default()
                ),
                "look at `git status` and `git reflog` there. If the change was yours, acknowledge this.".into(),
            ),
            (ConcernKind::WorktreeKept, ..) => {
                let cause = worktree.and_then(|it| it.warning.as_ref()).map(Problem::to_string).unwrap_or_default();
                let verb = if conversation.terms.attempt().is_some() { "clean" } else { "discard" };
                (cause, format!("`flightdeck show <id>` says what to put right. Then run `flightdeck {verb} <id>`."))
            }
            _ if conversation.terms.purpose == Some(Purpose::Role) => {
                ("its turn did not finish".into(), "ask its role again. Its work so far is kept.".into())
            }
            _ => ("its turn did not finish".into(), "`flightdeck resume <id>` takes it up again.".into()),
        };
        (headline(&summary, 200), next_step)
    }
}

/// What a person last said about one occurrence of a concern.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deferral {
    /// The conversation, Flight or message that the concern is about.
    pub about: String,
    /// When it comes back. `None` is never.
    pub until: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum DeferralEvent {
    /// Something that waits for a person has been seen, and is no longer listed.
    Acknowledged { about: String },
    /// It is not listed until this time.
    Snoozed { about: String, until: DateTime<Utc> },
}

impl From<DeferralEvent> for Deferral {
    fn from(event: DeferralEvent) -> Self {
        match event {
            DeferralEvent::Acknowledged { about } => Self { about, until: None },
            DeferralEvent::Snoozed { about, until } => Self {
                about,
                until: Some(until),
            },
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

    fn opened(Self { about, until }: Self) -> DeferralEvent {
        match until {
            None => DeferralEvent::Acknowledged { about },
            Some(until) => DeferralEvent::Snoozed { about, until },
        }
    }

    fn begin(event: DeferralEvent) -> Option<Self> {
        Some(event.into())
    }

    fn decide(&self, wanted: Self) -> Result<Vec<DeferralEvent>, Infallible> {
        Ok(if wanted == *self {
            vec![]
        } else {
            vec![Self::opened(wanted)]
        })
    }

    fn evolve(&mut self, event: DeferralEvent) {
        *self = event.into();
    }
}
