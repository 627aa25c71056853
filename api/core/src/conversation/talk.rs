//! What can be done to any conversation, an attempt's or one on its own.

use flightdeck_adapters::environment_store::EnvironmentStore;
use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::{AgentChoice, check_model};
use flightdeck_domain::attempt::Action;
use flightdeck_domain::conversation::{
    Conversation, ConversationCommand, Home, Outcome, Output, Permissions, RunSettings,
};
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{Code, ConversationId, Problem, boxed};
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Caller, Origin, Result};
use flightdeck_projections::conversation::ConversationRows;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::concerns::acknowledge_ending;
use super::converse;
use super::query::{conversation_rows, name_of};
use super::queue::start_if_room;
use super::sandbox::require_sandbox;
use crate::Core;
use crate::attempt::attempt_state;
use crate::cost::{cost_warnings, resolve_model};
use crate::text::{keep_message, keep_optional_message};
use crate::worktree::{
    LandingInput, prepare_landing, record_fresh_snapshot, request_checkout, request_landing,
    take_snapshot,
};

/// The conversation, the turn that takes the message, and whether that is the one which was already running.
pub type Said = (ConversationId, u32, bool);

/// What is left out stays as it is.
#[derive(Serialize)]
pub struct SettingsChange {
    pub model: Option<String>,
    pub permissions: Option<Permissions>,
}

/// Decides under the writer's lock, and names the conversation in a refusal.
async fn talk<T, F>(
    log: &Log,
    origin: Origin,
    verb: &str,
    rows: &ConversationRows,
    decide: F,
) -> Result<Done<T>>
where
    T: Serialize + DeserializeOwned + 'static,
    F: for<'a> FnOnce(&'a mut UnitOfWork, ConversationId) -> BoxFuture<'a, Result<T>>
        + Send
        + 'static,
{
    let id = rows.conversation.id();
    let name = name_of(log, &rows.conversation).await?;
    log.submit(origin, move |unit| decide(unit, id))
        .await
        .map_err(|problem| problem.prevents(verb, name))
}

/// With `steer`, the message joins the running turn if there is one and the driver can. Otherwise it is queued.
#[boxed]
pub async fn say(
    core: &Core,
    caller: &Caller,
    typed: &str,
    text: String,
    steer: bool,
    environment: &Environment,
) -> Result<Done<Said>> {
    let origin = caller.origin(Scope::Operate, "sendToConversation", &(typed, &text, steer))?;
    let environment = &core.log.known.confide_from(environment.clone(), [&*text]);
    let rows = conversation_rows(&core.log, typed).await?;
    let text = keep_message(&core.texts, "message", text).await?;
    rows.conversation
        .terms
        .refuse_for_a_role("`flightdeck ask ROLE TEXT` gives it a turn.")?;
    merge_environment(&core.environment_store, &rows, environment).await?;
    let settings = core.settings.clone();
    let say = talk(&core.log, origin, "send to", &rows, move |unit, id| {
        async move {
            let before = unit.need::<Conversation>(&id).await?;
            match (before.terms.attempt(), before.terms.worktree()) {
                (Some(attempt), _) => attempt_state(unit, attempt).await?.allows(Action::Send)?,
                (None, Some(worktree)) => {
                    unit.change::<Worktree>(worktree, WorktreeCommand::Reopen)
                        .await?
                }
                (None, None) => {}
            }
            let command = if steer {
                ConversationCommand::Steer(text)
            } else {
                ConversationCommand::Queue(text)
            };
            converse(unit, &id, command).await?;
            let turn = unit.need::<Conversation>(&id).await?.last_turn;
            if turn == before.last_turn {
                return Ok((id, before.last_ended_turn() + 1, true));
            }
            start_if_room(unit, &settings, std::slice::from_ref(&id)).await?;
            Ok((id, turn, false))
        }
        .boxed()
    });
    say.await
}

/// With no `text`, a turn that did not end well is asked again, and otherwise only the worktree is brought back.
#[boxed]
pub async fn resume_conversation(
    core: &Core,
    caller: &Caller,
    typed: &str,
    text: Option<String>,
    environment: &Environment,
) -> Result<Done<(ConversationId, Option<u32>)>> {
    let origin = caller.origin(Scope::Operate, "resumeConversation", &(typed, &text))?;
    let environment = &core
        .log
        .known
        .confide_from(environment.clone(), text.as_deref());
    let rows = own_conversation(&core.log, typed, "resume").await?;
    let text = keep_optional_message(&core.texts, "message", text).await?;
    rows.conversation
        .terms
        .refuse_for_a_role("`flightdeck ask ROLE TEXT` gives it another turn.")?;
    merge_environment(&core.environment_store, &rows, environment).await?;
    let settings = core.settings.clone();
    let resume = talk(&core.log, origin, "resume", &rows, move |unit, id| {
        async move {
            let before = unit.need::<Conversation>(&id).await?;
            let not_now = |why, hint| Err(Problem::new(Code::IllegalTransition, why, hint));
            if before.is_running() || before.wants_slot() {
                return not_now("it is still at work", "`flightdeck watch <id>` follows it.");
            }
            if let Some(worktree) = before.terms.worktree() {
                unit.change::<Worktree>(worktree, WorktreeCommand::Reopen)
                    .await?;
            }
            converse(
                unit,
                &id,
                text.map_or(ConversationCommand::Repeat, ConversationCommand::Queue),
            )
            .await?;
            let turn = unit.need::<Conversation>(&id).await?.last_turn;
            if turn > before.last_turn {
                start_if_room(unit, &settings, std::slice::from_ref(&id)).await?;
                return Ok((id, Some(turn)));
            }
            match before.terms.worktree() {
                Some(worktree) => request_checkout(unit, &settings, worktree)
                    .await
                    .map(|()| (id, None)),
                None => not_now(
                    "its last turn ended well",
                    "`flightdeck send <id> TEXT` starts another.",
                ),
            }
        }
        .boxed()
    });
    resume.await
}

/// The agent's next process gets these variables over those that it had.
async fn merge_environment(
    environment_store: &EnvironmentStore,
    rows: &ConversationRows,
    environment: &Environment,
) -> Result<()> {
    let holder = rows
        .worktree
        .as_ref()
        .map_or(&rows.conversation.id, |worktree| &worktree.id);
    Ok(environment_store.add(holder, environment).await?)
}

/// One line from an agent on how its work goes. It becomes its conversation's activity.
#[boxed]
pub async fn report_progress(
    log: &Log,
    caller: &Caller,
    text: &str,
) -> Result<Done<ConversationId>> {
    let Grant::Conversation(id) = caller.actor.grant.clone() else {
        let hint = "to tell an agent something, use `flightdeck send`.";
        return Err(Problem::new(
            Code::Forbidden,
            "only an agent reports progress, with its own token",
            hint,
        ));
    };
    let origin = caller.origin_or_agent("reportProgress", &text)?;
    let notice = Output::Notice {
        text: flightdeck_domain::conversation::progress(text)?,
    };
    let report = log.submit(origin, move |unit| {
        async move {
            converse(unit, &id, ConversationCommand::Record(notice))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    report.await
}

#[boxed]
pub async fn interrupt(log: &Log, caller: &Caller, typed: &str) -> Result<Done<ConversationId>> {
    let origin = caller.origin(Scope::Operate, "interruptConversation", &typed)?;
    let rows = conversation_rows(log, typed).await?;
    talk(log, origin, "interrupt", &rows, |unit, id| {
        async move {
            converse(unit, &id, ConversationCommand::Interrupt)
                .await
                .map(|()| id)
        }
        .boxed()
    })
    .await
}

/// It takes effect from the next turn. A new model gets the warnings that a launch with it would.
#[boxed]
pub async fn change_conversation(
    core: &Core,
    caller: &Caller,
    typed: &str,
    change: SettingsChange,
) -> Result<(Done<ConversationId>, Vec<String>)> {
    let origin = caller.origin(Scope::Operate, "changeConversation", &(typed, &change))?;
    let rows = conversation_rows(&core.log, typed).await?;
    rows.conversation
        .terms
        .refuse_for_a_role("`flightdeck role set` changes the role.")?;
    change.model.as_deref().map(check_model).transpose()?;
    let terms = &rows.conversation.terms;
    let mut change = change;
    let agent = &terms.agent;
    if let Some(typed) = &change.model {
        change.model = Some(resolve_model(core, agent, typed).await?);
    }
    if change.permissions == Some(Permissions::Sandbox) {
        let project = core
            .log
            .row::<flightdeck_domain::project::Project>(&terms.project)
            .await?
            .home();
        require_sandbox(core, &project, &terms.host).await?;
    }
    let changed = change.model.iter().map(|model| AgentChoice {
        model: Some(model.clone()),
        ..agent.clone()
    });
    let warnings = cost_warnings(core, changed.collect(), rows.conversation.flight.clone()).await?;
    let changed = talk(&core.log, origin, "change", &rows, move |unit, id| {
        async move {
            let RunSettings { model, permissions } =
                unit.need::<Conversation>(&id).await?.settings();
            let settings = RunSettings {
                model: change.model.or(model),
                permissions: change.permissions.unwrap_or(permissions),
            };
            converse(unit, &id, ConversationCommand::Change(settings))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    Ok((changed.await?, warnings))
}

/// Ends its turn and its process, and has its worktree saved and removed. A later message takes it up again.
#[boxed]
pub async fn discard_conversation(
    core: &Core,
    caller: &Caller,
    typed: &str,
) -> Result<Done<ConversationId>> {
    let origin = caller.origin(Scope::Operate, "discardConversation", &typed)?;
    let rows = own_conversation(&core.log, typed, "cancel").await?;
    let done = talk(&core.log, origin, "discard", &rows, |unit, id| {
        async move {
            acknowledge_ending(unit, &id).await?;
            end_conversation(unit, &id).await.map(|()| id)
        }
        .boxed()
    })
    .await?;
    core.environment_store.forget(&rows.conversation.id).await?;
    Ok(done)
}

/// Accepts what its worktree holds now, and asks for the landing. The worktree stays until it has landed.
#[boxed]
pub async fn land_conversation(
    core: &Core,
    caller: &Caller,
    typed: &str,
    input: LandingInput,
) -> Result<Done<ConversationId>> {
    let origin = caller.origin(Scope::Operate, "landConversation", &(typed, &input))?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let rows = own_conversation(&core.log, typed, "land").await?;
    rows.conversation.terms.refuse_for_a_role(
        "`flightdeck delivery adopt` has its work checked, so that it can be landed.",
    )?;
    let (
        Some(seen),
        Home::Own {
            title, short_id, ..
        },
    ) = (rows.worktree.clone(), &rows.conversation.terms.home)
    else {
        let hint = "its changes are already in the folder that it worked in. Commit them with git.";
        return Err(Problem::new(
            Code::IllegalTransition,
            "the conversation has no worktree",
            hint,
        ));
    };
    if rows.conversation.terms.purpose.is_some() {
        let message =
            format!("{short_id} is a planner or a reviewer, and its folder is only a copy to read");
        return Err(Problem::new(
            Code::IllegalTransition,
            message,
            "land an attempt instead.",
        ));
    }
    let terms = prepare_landing(core, &seen, &input).await?;
    let title = title.clone();
    let is_removed = core
        .log
        .row::<flightdeck_domain::host::Host>(&seen.plan.host)
        .await?
        .removed;
    let fresh = match seen.is_ready() && !is_removed && seen.pending_landing().is_none() {
        true => match take_snapshot(core, &seen).await {
            // Its last snapshot is at home.
            Err(problem) if problem.code == Code::HostUnreachable && seen.plan.away.is_some() => {
                None
            }
            taken => Some(taken.map_err(|problem| problem.prevents("land", short_id))?),
        },
        false => None,
    };
    let settings = core.settings.clone();
    talk(&core.log, origin, "land", &rows, move |unit, id| {
        async move {
            if let Some(snapshot) = fresh {
                record_fresh_snapshot(unit, &seen, snapshot).await?;
                // A landing that was refused has left it accepted, and it may have been edited since.
                unit.change::<Worktree>(&seen.id(), WorktreeCommand::Reopen)
                    .await?;
            }
            let worktree_id = seen.id();
            let worktree = unit.need::<Worktree>(&seen.id()).await?;
            if worktree.accepted.is_none() {
                let tree = worktree
                    .snapshot
                    .as_ref()
                    .map_or_else(|| "".into(), |snapshot| snapshot.tree.clone());
                unit.change::<Worktree>(
                    &worktree_id,
                    WorktreeCommand::Accept {
                        tree,
                        override_reason: None,
                    },
                )
                .await?;
            }
            converse(unit, &id, ConversationCommand::Halt(Outcome::Stopped)).await?;
            request_landing(unit, &settings, &worktree_id, terms, title)
                .await
                .map(|()| id)
        }
        .boxed()
    })
    .await
}

async fn own_conversation(
    log: &Log,
    typed: &str,
    verb_for_attempts: &str,
) -> Result<ConversationRows> {
    let rows = conversation_rows(log, typed).await?;
    if rows.conversation.terms.attempt().is_some() {
        let hint = format!(
            "run `flightdeck {verb_for_attempts} {}`.",
            name_of(log, &rows.conversation).await?
        );
        return Err(Problem::new(
            Code::IllegalTransition,
            "that conversation belongs to an attempt",
            hint,
        ));
    }
    Ok(rows)
}

/// Ends a conversation's turn and process, and has its worktree saved and removed.
#[boxed]
pub async fn end_conversation(unit: &mut UnitOfWork, id: &ConversationId) -> Result<()> {
    converse(unit, id, ConversationCommand::Halt(Outcome::Stopped)).await?;
    match unit.need::<Conversation>(id).await?.terms.worktree() {
        Some(worktree) => {
            unit.change::<Worktree>(worktree, WorktreeCommand::RequestRemoval)
                .await
        }
        None => Ok(()),
    }
}
