//! The entries that tell of what happened on a forge.

use flightdeck_domain::forge::TriggerEvent;
use flightdeck_domain::mirror::{MirrorEvent, Side};
use flightdeck_domain::pull::{PullRequestEvent, PullState, ReviewState};

use super::TimelineKind::{self, *};
use super::quote;

pub(super) fn of_mirror(event: MirrorEvent) -> Option<(TimelineKind, String)> {
    Some(match event {
        MirrorEvent::Started(target) => (Mirror, format!("mirrored to {}", target.repository)),
        MirrorEvent::Stopped {} => (Mirror, "no longer mirrored".into()),
        MirrorEvent::ConflictFound(it) => {
            let (won, lost) = if it.winner == Side::Host {
                (it.host_value, it.local_value)
            } else {
                (it.local_value, it.host_value)
            };
            let issue = it
                .issue
                .map(|number| format!(" of #{number}"))
                .unwrap_or_default();
            (
                Mirror,
                format!(
                    "conflict in the {}{issue}: \"{}\" won over \"{}\"",
                    it.field,
                    quote(&won),
                    quote(&lost)
                ),
            )
        }
        MirrorEvent::IssueTroubled { trouble, .. } => {
            (Problem, format!("mirror: {}", trouble.problem))
        }
        MirrorEvent::Failed { problem } => (Problem, format!("mirror: {problem}")),
        MirrorEvent::Recovered {} => (Mirror, "the mirror works again".into()),
        _ => return None,
    })
}

pub(super) fn of_pull_request(event: PullRequestEvent) -> Option<(TimelineKind, String)> {
    Some(match event {
        PullRequestEvent::Opened(page) => (
            PullRequest,
            format!("pull request #{}: {}", page.number, page.url),
        ),
        PullRequestEvent::Pushed(head) => {
            (PullRequest, format!("pushed {:.12}", head.commit.as_str()))
        }
        PullRequestEvent::Observed(it) => {
            let state = if it.draft && it.state == PullState::Open {
                "a draft".into()
            } else {
                it.state.to_string()
            };
            let review = match it.review {
                ReviewState::None => "",
                ReviewState::Approved => ", approved",
                ReviewState::ChangesRequested => ", changes requested",
            };
            let ci = it.ci().map(|ci| format!(", CI {ci}")).unwrap_or_default();
            (
                PullRequest,
                format!("the pull request is {state}{review}{ci}"),
            )
        }
        PullRequestEvent::Remarked(it) => (
            PullRequest,
            format!("{} commented: {}", it.author, quote(&it.body)),
        ),
        PullRequestEvent::Failed { problem } => (Problem, format!("pull request: {problem}")),
        _ => return None,
    })
}

pub(super) fn of_trigger(event: TriggerEvent) -> Option<(TimelineKind, String)> {
    let TriggerEvent::Launched { user, number, .. } = event else {
        return None;
    };
    Some((
        Linked,
        format!("launched because {user} labelled #{number}"),
    ))
}
