//! Goes from a landed commit back to the work in it: who asked, what the agent was allowed, and on what evidence.
//!
//! All of it is as of the landing, so only a redaction can change the answer later, and the answer names it.

use std::collections::BTreeSet;
use std::sync::Arc;

use flightdeck_adapters::store::EventFilter;
use flightdeck_core::flight::{PastFlight, flight_at};
use flightdeck_domain::conversation::{Answer, Conversation, ConversationEvent, Prompt};
use flightdeck_domain::log::{Envelope, Recorded};
use flightdeck_domain::pull::PullRequest;
use flightdeck_domain::worktree::{Worktree, WorktreeEvent};
use flightdeck_domain::{
    CommitId, Event, Id, Position, Problem, PullId, Text, TreeId, WorktreeId, boxed,
};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::{Result, internal};
use flightdeck_projections::Shared;
use flightdeck_projections::attempt::AttemptRows;
use futures::TryStreamExt;

const SHORTEST_NAME: usize = 7;

/// How a commit came to land, and on what evidence.
pub struct Provenance {
    pub commit: CommitId,
    /// Whether that is the commit which was asked about, and not only one with its trailer.
    pub is_exact: bool,
    pub landed: Envelope,
    /// The token that asked for the landing, or the account that merged it on a forge.
    pub landed_by: String,
    pub tree: Option<TreeId>,
    /// Why it was to land even if checks failed.
    pub override_reason: Option<Text>,
    pub pull: Option<Shared<PullRequest>>,
    pub worktree: Shared<Worktree>,
    pub flight: Option<Arc<PastFlight>>,
    /// One, or for a cooperative Flight one for each task that was integrated.
    pub work: Vec<Contribution>,
    /// The redactions that have changed a text of this Flight, or of this conversation, as far as the landing.
    pub redactions: BTreeSet<Position>,
}

/// One agent's part in a commit.
pub struct Contribution {
    pub attempt: Option<AttemptRows>,
    pub conversation: Shared<Conversation>,
    pub worktree: Shared<Worktree>,
    pub prompts: Vec<(Envelope, Text)>,
    pub approvals: Vec<(Envelope, Prompt, Answer)>,
    pub overrides: Vec<(Envelope, Text)>,
    pub accepted: Option<Envelope>,
}

#[boxed]
pub async fn provenance_of(
    log: &Log,
    commit: &str,
    trailer: Option<&str>,
) -> Result<Option<Provenance>> {
    let name = commit.trim().to_ascii_lowercase();
    if name.len() < SHORTEST_NAME || !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Problem::invalid(
            "that is not the name of a commit",
            "give at least its first 7 digits.",
        ));
    }
    let landings = EventFilter {
        types: vec!["worktree.landed", "worktree.merged"],
        ..EventFilter::default()
    };
    let mut pages = std::pin::pin!(log.pages(landings));
    let mut by_trailer = None;
    while let Some(page) = pages.try_next().await? {
        for stored in page {
            let Recorded { envelope, event } = stored.read()?;
            let Event::Worktree(
                WorktreeEvent::Landed { commit } | WorktreeEvent::Merged { commit },
            ) = event
            else {
                continue;
            };
            if commit.as_str().starts_with(&name) {
                return trace(log, envelope, commit, true).await.map(Some);
            }
            if trailer.is_some()
                && Some(
                    log.row::<Worktree>(&envelope.stream.as_str().into())
                        .await?
                        .plan
                        .owner
                        .id(),
                ) == trailer
            {
                by_trailer = Some((envelope, commit));
            }
        }
    }
    match by_trailer {
        Some((envelope, commit)) => trace(log, envelope, commit, false).await.map(Some),
        None => Ok(None),
    }
}

async fn trace(
    log: &Log,
    landed: Envelope,
    commit: CommitId,
    is_exact: bool,
) -> Result<Provenance> {
    let id = WorktreeId::from(landed.stream.as_str());
    let at = landed.position;
    let worktree = log
        .row_as_of::<Worktree>(&id, at)
        .await?
        .ok_or_else(|| internal(format!("{id} has no beginning")))?;
    let flight = match &landed.flight {
        Some(flight) => flight_at(log, flight, at).await?.map(Arc::new),
        None => None,
    };
    let pull = flight
        .iter()
        .flat_map(|past| &past.pulls)
        .find(|row| row.id == PullId::of(&id).as_str());
    let pull = pull
        .filter(|_| landed.type_name == "worktree.merged")
        .cloned();
    let mut landed_by = String::new();
    let mut tree = None;
    let mut override_reason = None;
    for Recorded { envelope, event } in log
        .history(
            id.as_str(),
            &["worktree.landing_requested", "worktree.landing_built"],
            Some(at),
        )
        .await?
    {
        match event {
            Event::Worktree(WorktreeEvent::LandingRequested(it)) => {
                (landed_by, override_reason) = (envelope.actor, it.override_reason)
            }
            Event::Worktree(WorktreeEvent::LandingBuilt(squash)) => {
                tree = Some(squash.tree).filter(|_| squash.commit == commit)
            }
            _ => {}
        }
    }
    if let Some(pull) = &pull {
        landed_by = pull.standing.merged_by.clone().unwrap_or_default();
        tree = None;
        override_reason = None;
    }

    let mut work = Vec::new();
    let attempts = flight.as_ref().map_or(&[][..], |past| &past.attempts);
    let is_in_it = |rows: &&AttemptRows| match worktree.plan.owner.conversation() {
        Some(_) => rows.worktree.id == worktree.id,
        None => rows.summary().has_landed(),
    };
    for rows in attempts.iter().filter(is_in_it) {
        work.push(
            contribution(
                log,
                Some(rows.clone()),
                rows.conversation.clone(),
                rows.worktree.clone(),
                at,
            )
            .await?,
        );
    }
    if let Some(id) = worktree
        .plan
        .owner
        .conversation()
        .filter(|_| work.is_empty())
        && let Some(conversation) = log.row_as_of::<Conversation>(id, at).await?
    {
        work.push(contribution(log, None, conversation, worktree.clone(), at).await?);
    }
    let redactions = redactions_before(log, &landed, &work).await?;
    Ok(Provenance {
        commit,
        is_exact,
        landed,
        landed_by,
        tree,
        override_reason,
        pull,
        worktree,
        flight,
        work,
        redactions,
    })
}

async fn redactions_before(
    log: &Log,
    landed: &Envelope,
    work: &[Contribution],
) -> Result<BTreeSet<Position>> {
    let all = EventFilter {
        through: Some(landed.position),
        ..EventFilter::default()
    };
    let filters = match &landed.flight {
        Some(flight) => vec![EventFilter {
            flight: Some(flight.clone()),
            ..all
        }],
        None => {
            let streams = work
                .iter()
                .flat_map(|it| [&it.conversation.id, &it.worktree.id]);
            streams
                .map(|stream| EventFilter {
                    stream: Some(stream.clone()),
                    ..all.clone()
                })
                .collect()
        }
    };
    let mut found = BTreeSet::new();
    for filter in filters {
        let mut pages = std::pin::pin!(log.pages(filter));
        while let Some(page) = pages.try_next().await? {
            for stored in page {
                found.extend(stored.unfolded()?.redacted_by.into_values());
            }
        }
    }
    Ok(found)
}

async fn contribution(
    log: &Log,
    attempt: Option<AttemptRows>,
    conversation: Shared<Conversation>,
    worktree: Shared<Worktree>,
    at: Position,
) -> Result<Contribution> {
    let said = [
        "conversation.message_queued",
        "conversation.steered",
        "conversation.permission_requested",
        "conversation.permission_answered",
    ];
    let mut history = log.history(&conversation.id, &said, Some(at)).await?;
    let decided = [
        "worktree.accepted",
        "worktree.gate_overridden",
        "worktree.landing_requested",
    ];
    history.extend(log.history(&worktree.id, &decided, Some(at)).await?);
    let mut asked = Vec::<Prompt>::new();
    let (prompts, approvals, overrides, accepted) = Default::default();
    let mut it = Contribution {
        attempt,
        conversation,
        worktree,
        prompts,
        approvals,
        overrides,
        accepted,
    };
    for Recorded { envelope, event } in history {
        match event {
            Event::Conversation(ConversationEvent::MessageQueued(message)) => {
                it.prompts.push((envelope, message.text))
            }
            Event::Conversation(ConversationEvent::Steered { text }) => {
                it.prompts.push((envelope, text))
            }
            Event::Conversation(ConversationEvent::PermissionRequested(prompt)) => {
                asked.push(prompt)
            }
            Event::Conversation(ConversationEvent::PermissionAnswered {
                prompt, answer, ..
            }) => {
                it.approvals.extend(
                    asked
                        .iter()
                        .rfind(|it| it.id == prompt)
                        .map(|prompt| (envelope, prompt.clone(), answer)),
                );
            }
            Event::Worktree(WorktreeEvent::GateOverridden { reason, .. }) => {
                it.overrides.push((envelope, reason))
            }
            Event::Worktree(WorktreeEvent::LandingRequested(request)) if request.integrates => {
                it.overrides
                    .extend(request.override_reason.map(|reason| (envelope, reason)));
            }
            Event::Worktree(WorktreeEvent::Accepted { r#override, .. }) => {
                it.overrides
                    .extend(r#override.map(|it| (envelope.clone(), it.reason)));
                it.accepted = Some(envelope);
            }
            _ => {}
        }
    }
    Ok(it)
}
