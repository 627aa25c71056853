//! Turns what a sender typed into the recipients that messages are stored for.

use flightdeck_core::conversation::find_conversation;
use flightdeck_domain::conversation::{Conversation, Purpose};
use flightdeck_domain::flight::Flight;
use flightdeck_domain::message::{Recipient, Sender};
use flightdeck_domain::plan::TaskRole;
use flightdeck_domain::{FlightId, Problem, headline};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::Log;
use flightdeck_projections::Shared;
use serde::Serialize;

/// Whom a message of an inbox is for.
#[derive(Serialize)]
pub enum Address {
    Flight,
    User,
    Role(String),
    Task(String),
    /// An attempt, or a conversation that is linked to the Flight.
    Agent(String),
}

fn recipient_for(row: &Shared<Conversation>) -> Recipient {
    row.terms
        .attempt()
        .cloned()
        .map_or_else(|| Recipient::Conversation(row.id()), Recipient::Attempt)
}

/// Each once, with the role through which it was addressed. `answered` is the sender of what is replied to.
pub(super) async fn recipients_of(
    log: &Log,
    flight: &FlightId,
    to: &[Address],
    answered: Option<&Sender>,
) -> Result<Vec<(Recipient, Option<TaskRole>)>> {
    let row = log.row::<Flight>(flight).await?;
    let mut found = Vec::<(Recipient, Option<TaskRole>)>::new();
    for address in to {
        let named = resolve(log, flight, row.flight(), address).await;
        for (recipient, role) in
            named.map_err(|problem| problem.about(&row.flight().details.short_id))?
        {
            if found.iter().all(|(known, _)| *known != recipient) {
                found.push((recipient, role));
            }
        }
    }
    if to.is_empty() {
        found.push(match answered.map(|sender| &sender.conversation) {
            Some(Some(agent)) => (recipient_for(&log.row::<Conversation>(agent).await?), None),
            Some(None) => (Recipient::User, None),
            None => (Recipient::Flight, None),
        });
    }
    Ok(found)
}

async fn resolve(
    log: &Log,
    id: &FlightId,
    flight: &Flight,
    address: &Address,
) -> Result<Vec<(Recipient, Option<TaskRole>)>> {
    let nobody = |what: &str, typed: &str| {
        let hint = "`flightdeck show <id>` lists its attempts, and `flightdeck plan show <id>` its tasks and their roles.";
        Problem::invalid(
            format!("the Flight has no {what} `{}`", headline(typed, 80)),
            hint,
        )
    };
    Ok(match address {
        Address::Flight => vec![(Recipient::Flight, None)],
        Address::User => vec![(Recipient::User, None)],
        Address::Task(key) => vec![(
            Recipient::Task(flight.require_graph()?.0.task(key)?.key.clone()),
            None,
        )],
        Address::Role(role) => {
            let tasks = flight
                .require_graph()?
                .0
                .tasks
                .iter()
                .filter(|task| task.role.to_string().eq_ignore_ascii_case(role));
            let tasks: Vec<_> = tasks
                .map(|task| (Recipient::Task(task.key.clone()), Some(task.role)))
                .collect();
            Some(tasks)
                .filter(|tasks| !tasks.is_empty())
                .ok_or_else(|| nobody("task with the role", role))?
        }
        Address::Agent(typed) => {
            let row = find_conversation(log, typed)
                .await?
                .map(|rows| rows.conversation);
            let row = row.filter(|row| {
                row.flight.as_ref() == Some(id) && row.terms.purpose != Some(Purpose::Review)
            });
            vec![(
                recipient_for(&row.ok_or_else(|| nobody("builder or planner", typed))?),
                None,
            )]
        }
    })
}
