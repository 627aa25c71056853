//! `delete`, which first says what it would do.

use cynic::QueryFragment;
use flightdeck_domain::Problem;
use serde::Serialize;
use serde_json::json;

use super::warn_about;
use crate::arguments::Globals;
use crate::client::{Id, mutations, query};
use crate::failure::{Outcome, Refusal};
use crate::reply::enums::IntegrationState;
use crate::reply::{Attempt, Flight};
use crate::terminal::{self, Keyboard, TerminalSafe, counted, paint};
use crate::{schema, view};

const NAMED_FILES: usize = 10;

#[derive(clap::Args)]
pub struct Delete {
    /// A Flight's id, such as F-3M9X
    flight: String,
    /// Do not ask. Needed when there is no terminal to ask on
    #[arg(long, short)]
    yes: bool,
    /// Only show what would happen
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "RemovalPreview")]
#[serde(rename_all = "camelCase")]
struct Removal {
    attempt: Attempt,
    will_be_cancelled: bool,
    worktree_path: Option<TerminalSafe>,
    kept_because: Option<Refusal>,
    unlanded_work: bool,
    uncommitted_files: Vec<TerminalSafe>,
    uncommitted_count: usize,
    ignored_files: Vec<TerminalSafe>,
    ignored_count: usize,
}

query!(PreviewQuery { id: Id } => flight(id: $id) on "Flight" { deletion_preview: Option<Vec<Removal>> });
mutations! {
    #[derive(cynic::InputObject)]
    delete_flight(DeleteFlightInput { flight_id: String }) -> "DeleteFlightPayload" { attempts: Vec<Attempt> };
}

impl Delete {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let mut flight = client.flight(&self.flight).await?;
        let previewed = client
            .query(PreviewQuery {
                id: Id::from(&flight.id),
            })
            .await?;
        let removals = previewed.ok_or_else(|| Flight::not_found(&self.flight))?;
        let printed = |flight: &Flight, deleted: bool| {
            let mut printed = json!(flight);
            printed["deleted"] = json!(deleted);
            printed["deletionPreview"] = json!(removals);
            printed
        };
        if self.dry_run {
            return globals.report(&printed(&flight, false), || preview(&flight, &removals));
        }
        terminal::note(preview(&flight, &removals));
        if !self.yes {
            confirm(&flight).await?;
        }

        let closing = client
            .mutate(DeleteFlightInput {
                flight_id: flight.id.clone(),
            })
            .await?;
        flight.attempts.clear();
        for attempt in closing {
            flight
                .attempts
                .push(globals.follower(&client).settle(attempt).await?);
        }
        warn_about(&flight.attempts);
        globals.report(&printed(&flight, true), || {
            format!("Deleted {}.", flight.short_id)
        })
    }
}

async fn confirm(flight: &Flight) -> Result<(), Problem> {
    let id = &flight.short_id;
    let hint =
        format!("`flightdeck delete {id} --yes` deletes it without asking. Nothing was changed.");
    let Some(keyboard) = Keyboard::at_hand() else {
        return Err(Problem::invalid(
            format!("cannot delete {id}: there is no terminal to confirm it on"),
            hint,
        ));
    };
    keyboard.ask(&format!("\nDelete {id}? [y/N] "));
    match keyboard.answer().await.as_deref() {
        Some("y" | "yes") => Ok(()),
        _ => Err(Problem::invalid(format!("{id} was not deleted"), hint)),
    }
}

fn preview(flight: &Flight, removals: &[Removal]) -> String {
    let unlanded = flight
        .integration
        .iter()
        .filter(|it| it.state != IntegrationState::Landed && it.head_commit != it.base_commit);
    let unlanded = unlanded.map(|it| {
        format!(
            "Its tasks have not landed on {}. The branch {} stays, with their work.",
            it.base_branch, it.branch
        )
    });
    view::sections(
        [view::flight::heading(flight)]
            .into_iter()
            .chain(removals.iter().map(consequences))
            .chain(unlanded),
    )
}

fn consequences(removal: &Removal) -> String {
    let attempt = &removal.attempt;
    let id = &removal.attempt.short_id;
    let opening = [
        Some(format!(
            "{}  {}  {}",
            paint::strong(id),
            view::attempt::state(attempt),
            attempt.agent.headline(60)
        )),
        removal
            .will_be_cancelled
            .then(|| "It will be cancelled.".into()),
    ];
    let fate = match &removal.kept_because {
        Some(cause) => when_kept(attempt, cause),
        None => when_removed(removal),
    };
    opening
        .into_iter()
        .chain(fate)
        .flatten()
        .collect::<Vec<_>>()
        .join("\n  ")
}

fn when_kept(attempt: &Attempt, cause: &Refusal) -> Vec<Option<String>> {
    vec![
        attempt
            .worktree_path
            .as_ref()
            .map(|path| format!("Its worktree will be left as it is: {}", path.on_one_line())),
        Some(paint::waiting(format!(
            "No snapshot can be taken of it: {}",
            cause.message.on_one_line()
        ))),
        Some(format!(
            "Once that is fixed, `flightdeck clean {}` saves and removes it.",
            attempt.short_id
        )),
    ]
}

fn when_removed(removal: &Removal) -> Vec<Option<String>> {
    let id = &removal.attempt.short_id;
    vec![
        removal.worktree_path.as_ref().map(|path| format!("Its worktree will be removed: {}", path.on_one_line())),
        removal
            .unlanded_work
            .then(|| format!("Its work has not landed. `flightdeck restore {id} --to DIR` will still bring it back.")),
        files(removal.uncommitted_count, "uncommitted file", "will be kept in a snapshot", &removal.uncommitted_files),
        files(removal.ignored_count, "ignored file", "will be lost, as too large to keep", &removal.ignored_files)
            .map(paint::waiting),
    ]
}

fn files(count: usize, noun: &str, fate: &str, names: &[TerminalSafe]) -> Option<String> {
    let named: Vec<_> = names
        .iter()
        .take(NAMED_FILES)
        .map(TerminalSafe::on_one_line)
        .collect();
    let more = if count > named.len() {
        format!(", and {} more", count - named.len())
    } else {
        String::new()
    };
    (count > 0).then(|| {
        format!(
            "{} {fate}: {}{more}",
            counted(count, noun),
            named.join(", ")
        )
    })
}
