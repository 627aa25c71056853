//! `land`: of an attempt, a cooperative Flight or a conversation.

use flightdeck_domain::Code;

use super::verdict::carry_out;
use super::{warn_about, warn_about_work};
use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Client, VariableInput, mutations};
use crate::failure::{Outcome, Refusal};
use crate::follow::Follower;
use crate::reply::{Attempt, Conversation, Flight, Landing, LandingState, Work};
use crate::terminal::{self, TerminalSafe};
use crate::view;

const TIME_TO_REMOVE: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Land {
    /// An attempt's id, such as A-7K2Q, or that of a cooperative Flight or a conversation
    id: String,
    /// The commit's message. `-` reads it from stdin. Default: the title, and `Fixes` for an issue that it came from
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Once it has landed, close the Flight's other attempts
    #[arg(long)]
    reject_others: bool,
    /// Land it even if its checks fail on the tree that would land. The reason is recorded
    #[arg(long = "override", value_name = "REASON", allow_hyphen_values = true)]
    override_reason: Option<String>,
    /// For a Flight: the tip of its integration branch, if anything but a task has committed to that
    #[arg(long)]
    commit: Option<String>,
}

/// What every kind of landing is given.
#[derive(Default)]
pub(super) struct Terms {
    message: Option<String>,
    override_reason: Option<String>,
    environment: Option<Vec<VariableInput>>,
}

mutations! {
    #[derive(cynic::InputObject)]
    land_attempt(LandAttemptInput {
        attempt_id: String, reject_others: bool, message: Option<String>, override_reason: Option<String>,
        environment: Option<Vec<VariableInput>>,
    }) -> "AttemptPayload" { attempt: Attempt };
    land_flight(LandFlightInput {
        flight_id: String, expected_commit: Option<String>, message: Option<String>, override_reason: Option<String>,
        environment: Option<Vec<VariableInput>>,
    }) -> "FlightPayload" { flight: Flight };
    land_conversation(LandConversationInput {
        conversation_id: String, message: Option<String>, override_reason: Option<String>,
        environment: Option<Vec<VariableInput>>,
    }) -> "ConversationPayload" { conversation: Conversation };
}

impl Land {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let message = self.message.map(text_or_stdin).transpose()?;
        let client = globals.connect().await?;
        let terms = Terms {
            message,
            override_reason: self.override_reason,
            environment: client.environment(),
        };
        if client.find_work(&self.id).await?.is_none()
            && let Some(flight) = client
                .find_flight(&self.id)
                .await?
                .filter(|flight| flight.integration.is_some())
        {
            return land_flight(globals, &client, flight.id, self.commit, terms).await;
        }
        let work: Work = match client.work(&self.id).await? {
            _ if self.commit.is_some() => {
                let hint = "leave it out. `accept --tree` pins what an attempt lands.";
                return Err(Refusal::new(
                    Code::InvalidInput,
                    "`--commit` is for a cooperative Flight",
                    hint,
                )
                .into());
            }
            Work::Attempt(attempt) => land(
                &globals.follower(&client),
                &attempt,
                terms,
                self.reject_others,
            )
            .await?
            .into(),
            Work::Conversation(it) if self.reject_others => {
                let message = format!(
                    "{} is a conversation, so it has no others to reject",
                    it.short_id
                );
                return Err(Refusal::new(
                    Code::InvalidInput,
                    message,
                    "leave `--reject-others` out.",
                )
                .into());
            }
            Work::Conversation(it) => land_conversation(&client, &it, terms).await?.into(),
        };
        globals.report(&work, || landed(&work))
    }
}

async fn land_flight(
    globals: &Globals,
    client: &Client,
    flight_id: String,
    expected_commit: Option<String>,
    terms: Terms,
) -> Outcome {
    let Terms {
        message,
        override_reason,
        environment,
    } = terms;
    let flight = client
        .mutate(LandFlightInput {
            flight_id,
            expected_commit,
            message,
            override_reason,
            environment,
        })
        .await?;
    let flight = globals
        .follower(client)
        .watch_quietly(flight, |it| it.settled)
        .await?;
    let landing = flight
        .integration
        .as_ref()
        .and_then(|it| it.landing.as_ref());
    require_landed(&flight.short_id, landing)?;
    let commit = landing
        .and_then(|landing| landing.commit.as_deref())
        .unwrap_or_default();
    let base = flight
        .integration
        .as_ref()
        .map(|it| it.base_branch.clone())
        .unwrap_or_default();
    globals.report(&flight, || {
        format!("Landed {} on {base} as {commit:.12}", flight.short_id)
    })
}

async fn land_conversation(
    client: &Client,
    it: &Conversation,
    terms: Terms,
) -> Outcome<Conversation> {
    let Terms {
        message,
        override_reason,
        environment,
    } = terms;
    client
        .mutate(LandConversationInput {
            conversation_id: it.id.clone(),
            message,
            override_reason,
            environment,
        })
        .await?;
    let is_pending = |it: &Conversation| {
        it.landing
            .as_ref()
            .is_some_and(|it| it.state == LandingState::Pending)
    };
    let it = client
        .conversation_when(&it.id, |it| !is_pending(it))
        .await?;
    // Its worktree goes next, unless that lies on a host which is away.
    let removed = tokio::time::timeout(
        TIME_TO_REMOVE,
        client.conversation_when(&it.id, |it| it.settled),
    )
    .await;
    let it = removed.unwrap_or(Ok(it))?;
    warn_about_work(&it.clone().into());
    require_landed(&it.short_id, it.landing.as_ref())?;
    Ok(it)
}

pub(super) fn require_landed(id: &str, landing: Option<&Landing>) -> Result<(), Refusal> {
    if landing.is_some_and(|landing| landing.state == LandingState::Landed) {
        return Ok(());
    }
    for result in landing
        .and_then(Landing::failed_run)
        .iter()
        .flat_map(|run| &run.results)
        .filter(|it| !it.passed())
    {
        terminal::note(view::evidence::check(result));
        result
            .tail
            .iter()
            .filter(|tail| !tail.raw().is_empty())
            .for_each(|tail| terminal::note(terminal::indented(tail)));
    }
    let cause = landing
        .and_then(|landing| landing.problem.clone())
        .unwrap_or_else(|| {
            Refusal::new(
                Code::IllegalTransition,
                "it was reopened meanwhile",
                format!("see `flightdeck show {id}`."),
            )
        });
    let message = TerminalSafe::from(&*format!("cannot land {id}: {}", cause.message.raw()));
    Err(Refusal { message, ..cause })
}

pub(super) async fn land(
    follower: &Follower<'_>,
    attempt: &Attempt,
    terms: Terms,
    reject_others: bool,
) -> Outcome<Attempt> {
    let client = follower.client;
    let Terms {
        message,
        override_reason,
        environment,
    } = terms;
    let input = LandAttemptInput {
        attempt_id: attempt.id.clone(),
        reject_others,
        message,
        override_reason,
        environment,
    };
    let attempt = carry_out(follower, input).await?;
    warn_about([&attempt]);
    require_landed(&attempt.short_id, attempt.landing.as_ref())?;
    if reject_others && let Some(flight) = client.find_flight(&attempt.flight_id).await? {
        for other in flight
            .attempts
            .into_iter()
            .filter(|other| other.id != attempt.id && other.task_key == attempt.task_key)
        {
            warn_about([&follower.settle(other).await?]);
        }
    }
    Ok(attempt)
}

pub(super) fn landed(work: &Work) -> String {
    let commit = work
        .landing()
        .and_then(|landing| landing.commit.as_deref())
        .unwrap_or_default();
    let base = work.base_branch().cloned().unwrap_or_default();
    let changes = view::attempt::changes_in(work.snapshot());
    format!(
        "Landed {} on {base} as {commit:.12}: {changes}",
        work.short_id()
    )
}
