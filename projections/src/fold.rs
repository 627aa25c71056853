//! The projectors: what each event does to each projection. They are total, so no event can wedge one.

use flightdeck_domain::attention::Deferral;
use flightdeck_domain::conversation::{Conversation, ConversationEvent};
use flightdeck_domain::cost::Budget;
use flightdeck_domain::log::{Envelope, Recorded};
use flightdeck_domain::message::Message;
use flightdeck_domain::profile::SavedProfile;
use flightdeck_domain::supervision::SupervisionDefault;
use flightdeck_domain::sync::SourceSync;
use flightdeck_domain::workspace::{Terminal, Workspace};
use flightdeck_domain::worktree::{Owner, Worktree};
use flightdeck_domain::{
    AttemptId, Event, agent, attempt, flight, forge, host, memory, mirror, project, pull, team,
    token, trial, webhook,
};

use crate::attempt::{AttemptRows, AttemptView};
use crate::flight::FlightView;
use crate::views::Scope;
use crate::{Projection, Row, Streamed, ViewError, lookup};

pub(crate) async fn fold(
    scope: &mut Scope<'_>,
    projection: Projection,
    recorded: &Recorded,
) -> Result<(), ViewError> {
    fold_event(scope, projection, recorded).await?;
    if projection == Projection::Work {
        crate::memory::fold(scope, recorded).await?;
        crate::attention::fold(scope, recorded).await?;
    }
    Ok(())
}

async fn fold_event(
    scope: &mut Scope<'_>,
    projection: Projection,
    recorded: &Recorded,
) -> Result<(), ViewError> {
    let envelope = &recorded.envelope;
    match (projection, &recorded.event) {
        (Projection::Work, Event::Flight(event)) => {
            stream::<flight::Flight>(scope, envelope, event).await?;
            crate::flight::note_edits(scope, envelope, event).await
        }
        (Projection::Work, Event::Attempt(event)) => {
            stream::<attempt::Attempt>(scope, envelope, event).await?;
            roll_up(scope, envelope, &envelope.stream.as_str().into()).await
        }
        (Projection::Work, Event::Conversation(event)) => {
            stream::<Conversation>(scope, envelope, event).await?;
            if let ConversationEvent::UsageReported(report) = event {
                crate::cost::fold(scope, envelope, report).await?;
            }
            let owner = scope
                .get::<Conversation>(&envelope.stream)
                .await?
                .and_then(|row| row.terms.attempt().cloned());
            roll_up_to(scope, envelope, owner).await
        }
        (Projection::Work, Event::Worktree(event)) => {
            stream::<Worktree>(scope, envelope, event).await?;
            let Some(row) = scope.get::<Worktree>(&envelope.stream).await? else {
                return Ok(());
            };
            if let Owner::Integration { flight } = &row.plan.owner
                && let Some(flight) = scope.get::<FlightView>(flight.as_str()).await?
            {
                scope.change(flight, |it| {
                    (it.view.delivery, it.updated) = ((&row.landing).into(), envelope.into())
                });
            }
            roll_up_to(scope, envelope, row.plan.owner.attempt().cloned()).await
        }
        (Projection::Work, Event::Issue(event)) => {
            stream::<flightdeck_domain::issue::Issue>(scope, envelope, event).await?;
            crate::issue::fold(scope, envelope, event).await
        }
        (Projection::Work, Event::Mirror(event)) => {
            stream::<mirror::Mirror>(scope, envelope, event).await
        }
        (Projection::Work, Event::PullRequest(event)) => {
            stream::<pull::PullRequest>(scope, envelope, event).await?;
            crate::forge::roll_up(scope, envelope).await
        }
        (Projection::Work, Event::Trigger(event)) => {
            stream::<forge::Trigger>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::Forge(event)) => {
            stream::<forge::Forge>(scope, envelope, event).await
        }
        (Projection::Work, Event::Message(event)) => {
            stream::<Message>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::SupervisionDefault(event)) => {
            stream::<SupervisionDefault>(scope, envelope, event).await
        }
        (Projection::Work, Event::Deferral(event)) => {
            stream::<Deferral>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::SavedProfile(event)) => {
            stream::<SavedProfile>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::Project(event)) => {
            stream::<project::Project>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::Host(event)) => {
            stream::<host::Host>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::Agent(event)) => {
            stream::<agent::Agent>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::Budget(event)) => {
            stream::<Budget>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::Rule(event)) => {
            stream::<flightdeck_domain::rule::Rule>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::Token(event)) => {
            stream::<token::Token>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::Webhook(event)) => {
            stream::<webhook::Webhook>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::LogAudit(event)) => {
            stream::<flightdeck_domain::log::LogAudit>(scope, envelope, event).await
        }
        (Projection::Work, Event::Memory(event)) => {
            stream::<memory::Memory>(scope, envelope, event).await
        }
        (Projection::Work, Event::Pattern(event)) => {
            stream::<memory::Pattern>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::Curator(event)) => {
            stream::<memory::curator::Curator>(scope, envelope, event).await
        }
        (Projection::Catalogue, Event::Notebook(event)) => {
            stream::<memory::note::Notebook>(scope, envelope, event).await
        }
        (Projection::Work, Event::Role(event)) => {
            stream::<team::Role>(scope, envelope, event).await
        }
        (Projection::Work, Event::Call(event)) => {
            stream::<team::Call>(scope, envelope, event).await
        }
        (Projection::Work, Event::Delivery(event)) => {
            stream::<team::Delivery>(scope, envelope, event).await
        }
        (Projection::Work, Event::Workspace(event)) => {
            stream::<Workspace>(scope, envelope, event).await
        }
        (Projection::Work, Event::Terminal(event)) => {
            stream::<Terminal>(scope, envelope, event).await
        }
        (Projection::Work, Event::SourceSync(event)) => {
            stream::<SourceSync>(scope, envelope, event).await
        }
        (Projection::Work, Event::Reminder(event)) => {
            stream::<team::Reminder>(scope, envelope, event).await
        }
        (Projection::Work, Event::Trial(event)) => {
            stream::<trial::Trial>(scope, envelope, event).await
        }
        (Projection::Search, _) => crate::search::fold(scope, recorded).await,
        (Projection::Lookups, _) => {
            lookup::fold(scope, recorded);
            Ok(())
        }
        (Projection::Work | Projection::Catalogue, _) => Ok(()),
    }
}

/// Folds an event into its own stream's row, by the aggregate's own rules.
async fn stream<E: Streamed>(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
    event: &E::Event,
) -> Result<(), ViewError> {
    if envelope.stream_version == 1 {
        if let Some(entity) = E::begin(event.clone()) {
            scope.put(Row::new(
                envelope.stream.clone(),
                envelope,
                E::View::from(entity),
            ));
        }
    } else if let Some(row) = scope.get::<E::View>(&envelope.stream).await? {
        scope.change(row, |row| {
            E::of_mut(&mut row.view).evolve(event.clone());
            row.version = envelope.stream_version;
            row.updated = envelope.into();
        });
    }
    Ok(())
}

async fn roll_up_to(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
    owner: Option<AttemptId>,
) -> Result<(), ViewError> {
    match owner {
        Some(attempt) => roll_up(scope, envelope, &attempt).await,
        None => Ok(()),
    }
}

/// Carries a change in one of an attempt's three streams up to the attempt's times and to its Flight.
async fn roll_up(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
    id: &AttemptId,
) -> Result<(), ViewError> {
    let Some(attempt) = scope.get::<AttemptView>(id.as_str()).await? else {
        return Ok(());
    };
    let launch = attempt.attempt.launch.clone();
    let conversation = scope.get(launch.conversation.as_str()).await?;
    let (Some(conversation), Some(worktree)) =
        (conversation, scope.get(launch.worktree.as_str()).await?)
    else {
        return Ok(());
    };
    let rows = AttemptRows {
        attempt,
        conversation,
        worktree,
    };
    let summary = rows.summary();

    let span = rows.attempt.span.after(summary.status, envelope.at);
    if span != rows.attempt.span {
        scope.change(rows.attempt, |row| row.view.span = span);
    }
    let flight = scope.get::<FlightView>(launch.flight.as_str()).await?;
    if let Some(flight) = flight.filter(|flight| !flight.attempts.contains(&summary)) {
        scope.change(flight, |row| {
            row.view.summary(summary);
            row.updated = envelope.into();
        });
    }
    Ok(())
}
