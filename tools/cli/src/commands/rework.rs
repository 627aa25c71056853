//! `turns`, `rewind`, `fork` and `update`: moving an attempt along its own history, or its base's.

use cynic::QueryFragment;
use serde::Serialize;

use super::launch::Launched;
use super::{Target, Waiting, turn, verdict};
use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Client, Id, VariableInput, mutations, query};
use crate::failure::Outcome;
use crate::reply::enums::CheckState;
use crate::reply::{Attempt, Snapshot};
use crate::terminal::{self, Table};
use crate::{schema, view};

#[derive(clap::Args)]
pub struct Rewind {
    #[command(flatten)]
    target: Target,
    /// The turn to go back to the end of. 0 is the start. The later ones stay, and can be returned to
    turn: u32,
}

#[derive(clap::Args)]
pub struct Fork {
    #[command(flatten)]
    target: Target,
    /// What the new attempt is told. `-` reads it from stdin. Default: the message that followed that turn
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
    /// The turn to start from the end of. 0 is the start. Default: the last
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// Default: the same
    #[arg(long, short)]
    agent: Option<String>,
    /// The machine. Default: the same
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub struct Update {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "TurnSnapshot")]
struct Turn {
    turn: u32,
    snapshot: Snapshot,
}

query!(TurnsQuery { id: Id } => attempt(id: $id) on "Attempt" { turn_snapshots: Vec<Turn> });
mutations! {
    #[derive(cynic::InputObject)]
    rewind_attempt(RewindAttemptInput { attempt_id: String, turn: u32 }),
    update_attempt(UpdateAttemptInput { attempt_id: String, environment: Option<Vec<VariableInput>> })
        -> "AttemptPayload" { attempt: Attempt };
    fork_attempt(ForkAttemptInput {
        attempt_id: String, turn: Option<u32>, text: Option<String>, agent: Option<String>, host: Option<String>,
        environment: Option<Vec<VariableInput>>,
    }) -> Launched;
}

async fn turns_of(client: &Client, attempt: &Attempt) -> Outcome<Vec<Turn>> {
    Ok(client
        .query(TurnsQuery {
            id: Id::from(&attempt.id),
        })
        .await?)
}

/// The commit that holds what no turn does, such as edits by hand.
async fn beyond_its_turns(client: &Client, attempt: &Attempt) -> Outcome<Option<String>> {
    let now = match attempt.worktree_path.is_some() && attempt.settled {
        true => match client.snapshot_attempt(&attempt.id).await {
            Err(refusal) if refusal.is(flightdeck_domain::Code::HostUnreachable) => {
                attempt.snapshot.clone()
            }
            saved => saved?.snapshot,
        },
        false => attempt.snapshot.clone(),
    };
    let turns = turns_of(client, attempt).await?;
    Ok(now
        .filter(|now| now.files > 0 && turns.iter().all(|it| it.snapshot.tree != now.tree))
        .map(|now| now.commit))
}

pub async fn turns(target: &Target, globals: &Globals) -> Outcome {
    let (client, attempt) = target.find(globals).await?;
    let turns = turns_of(&client, &attempt).await?;
    globals.report(&turns, || {
        let mut table = Table::new(["TURN", "TREE", "CHANGES SO FAR", ""]);
        for Turn { turn, snapshot } in &turns {
            let is_now = attempt
                .snapshot
                .as_ref()
                .is_some_and(|now| now.tree == snapshot.tree);
            let mark = if is_now { "as it is now" } else { "" };
            table.row([
                turn.to_string(),
                format!("{:.12}", snapshot.tree),
                view::attempt::changes_in(Some(snapshot)),
                mark.into(),
            ]);
        }
        table.whole()
    })
}

/// A rework that fails leaves its reason as the attempt's warning.
fn require_done(attempt: &Attempt) -> Outcome {
    attempt
        .warning
        .clone()
        .map_or(Ok(()), |cause| Err(cause.into()))
}

impl Rewind {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, attempt) = self.target.find(globals).await?;
        let follower = globals.follower(&client);
        let attempt = follower
            .watch_quietly(attempt, |it| it.checks.state != CheckState::Running)
            .await?;
        let left_behind = beyond_its_turns(&client, &attempt).await?;
        let attempt = verdict::carry_out(
            &follower,
            RewindAttemptInput {
                attempt_id: attempt.id,
                turn: self.turn,
            },
        )
        .await?;
        if let Some(commit) = left_behind {
            terminal::warn(format!(
                "it held changes that are in no turn. `git checkout {commit:.12} -- FILE` brings one back."
            ));
        }
        require_done(&attempt)?;
        globals.report(&attempt, || view::attempt::summary(&attempt))
    }
}

impl Fork {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let text = self.text.map(text_or_stdin).transpose()?;
        let (client, old) = self.target.find(globals).await?;
        let input = ForkAttemptInput {
            attempt_id: old.id.clone(),
            turn: self.turn,
            text,
            agent: self.agent,
            host: self.host,
            environment: client.environment(),
        };
        let new = Launched::by(&client, input.into()).await?.only()?;
        if self.turn.is_none() && beyond_its_turns(&client, &old).await?.is_some() {
            terminal::warn(format!(
                "what has changed in {} since its last turn is not in the fork.",
                old.short_id
            ));
        }
        terminal::note(format!("{} is a fork of {}.", new.short_id, old.short_id));
        turn::see_through(globals, &client, new, Some(1), &self.waiting).await
    }
}

impl Update {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, old) = self.target.find(globals).await?;
        let follower = globals.follower(&client);
        let old = follower
            .watch_quietly(old, |it| it.checks.state != CheckState::Running)
            .await?;
        let mut attempt = client
            .mutate(UpdateAttemptInput {
                attempt_id: old.id,
                environment: client.environment(),
            })
            .await?;
        if !self.waiting.detach {
            attempt = follower.watch(attempt, |it| it.settled).await?;
            require_done(&attempt)?;
            if attempt.last_ended_turn > old.last_ended_turn {
                terminal::note("There were conflicts, and the agent was asked to resolve them.");
                attempt.unproven.iter().for_each(terminal::warn_of);
            }
        }
        turn::see_through(globals, &client, attempt, None, &self.waiting).await
    }
}
