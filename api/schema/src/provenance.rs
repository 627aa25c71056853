//! Where a landed commit came from.

use async_graphql::{Context, Object, SimpleObject};
use flightdeck_audit::provenance;
use flightdeck_core::text::whole_text;
use flightdeck_domain::log::Envelope;
use flightdeck_projections::conversation::ConversationRows;

use crate::attempt::Attempt;
use crate::check::CheckRun;
use crate::conversation::Conversation;
use crate::flight::Flight;
use crate::scalar::{Position, Time};
use crate::text::plain;
use crate::{Result, app};

pub struct Provenance(provenance::Provenance);

impl From<provenance::Provenance> for Provenance {
    fn from(it: provenance::Provenance) -> Self {
        Self(it)
    }
}

/// A landing, and the work in it. Everything under it is as of that landing.
#[Object]
impl Provenance {
    /// The commit that landed.
    async fn commit(&self) -> &str {
        self.0.commit.as_str()
    }

    /// False when only the trailer led here. Anybody can write one, and the commit that was asked about may differ.
    async fn exact(&self) -> bool {
        self.0.is_exact
    }

    /// The tree that landed. Null when a forge made the commit.
    async fn tree(&self) -> Option<&str> {
        self.0.tree.as_ref().map(|tree| tree.as_str())
    }

    /// The branch that it landed on.
    async fn base_branch(&self) -> &str {
        &self.0.worktree.plan.base_branch
    }

    /// Its `actor` is the token that asked for the landing, or the account that merged it. Its `text` is the reason for
    /// landing even if checks failed.
    async fn landed(&self) -> Act {
        Act {
            actor: self.0.landed_by.clone(),
            ..Act::of(&self.0.landed, self.0.override_reason.as_ref().map(plain))
        }
    }

    /// The pull request, if it was merged on a forge.
    async fn pull_request_url(&self) -> Option<&str> {
        self.0
            .pull
            .as_ref()?
            .page
            .as_ref()
            .map(|page| page.url.as_str())
    }

    /// The checks on the tree that landed, if they had to run again on it.
    async fn checks(&self) -> Option<CheckRun> {
        self.0
            .worktree
            .evidence
            .landing_checked
            .clone()
            .filter(|run| Some(&run.tree) == self.0.tree.as_ref())
            .map(CheckRun)
    }

    /// Null for a conversation that belonged to none. It is there even if it has been deleted since.
    async fn flight(&self) -> Option<Flight> {
        self.0.flight.clone().map(Flight::from)
    }

    /// The `log.redacted` events that have changed any text of its Flight or its conversation from before the landing.
    async fn redactions(&self) -> Vec<Position> {
        self.0.redactions.iter().copied().map(Position).collect()
    }

    /// One, or for a cooperative Flight one for each task that was integrated.
    async fn work(&self, context: &Context<'_>) -> Result<Vec<Contribution>> {
        let mut all = Vec::new();
        for it in &self.0.work {
            let mut prompts = Vec::new();
            for (envelope, text) in &it.prompts {
                prompts.push(Act::of(
                    envelope,
                    Some(whole_text(&app(context).core.texts, text).await?),
                ));
            }
            let approvals = it.approvals.iter().map(|(envelope, prompt, answer)| {
                Act::of(
                    envelope,
                    Some(format!(
                        "{}: {} {}",
                        answer,
                        prompt.tool,
                        prompt.summary.inline()
                    )),
                )
            });
            let rows = ConversationRows {
                conversation: it.conversation.clone(),
                worktree: Some(it.worktree.clone()),
            };
            all.push(Contribution {
                attempt: it
                    .attempt
                    .clone()
                    .map(|rows| Attempt::new(rows, self.0.flight.clone())),
                conversation: Conversation {
                    rows,
                    through: Some(self.0.landed.position),
                },
                prompts,
                approvals: approvals.collect(),
                overrides: it
                    .overrides
                    .iter()
                    .map(|(envelope, reason)| Act::of(envelope, Some(plain(reason))))
                    .collect(),
                accepted: it.accepted.as_ref().map(|envelope| Act::of(envelope, None)),
            });
        }
        Ok(all)
    }
}

/// One agent's part in a landing.
#[derive(SimpleObject)]
struct Contribution {
    /// With its checks and its review. Null for a conversation on its own.
    attempt: Option<Attempt>,
    /// With its agent, its model and its cost.
    conversation: Conversation,
    /// Each message that the agent was given.
    prompts: Vec<Act>,
    /// Each answer to a request for permission, as `allow`, `always` or `deny`, a colon, and what was asked.
    approvals: Vec<Act>,
    /// Each time that it was let past a check or a verdict, with the reason.
    overrides: Vec<Act>,
    /// Its acceptance.
    accepted: Option<Act>,
}

/// Something that somebody did.
#[derive(SimpleObject)]
struct Act {
    /// The event that records it.
    position: Position,
    /// When.
    at: Time,
    /// The name of the token, or `flightdeck` for a policy, a profile or a rule.
    actor: String,
    /// What was said with it.
    text: Option<String>,
}

impl Act {
    fn of(envelope: &Envelope, text: Option<String>) -> Self {
        Self {
            position: Position(envelope.position),
            at: Time(envelope.at),
            actor: envelope.actor.clone(),
            text,
        }
    }
}
