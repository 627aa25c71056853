//! Gives each role the first call of its queue as a turn, and makes the turn's reply the call's answer.
//!
//! A call leaves the queue in the command that queues its turn, and ends in the one that frees the role. So after a
//! crash no turn is lost, and none is run twice.

use flightdeck_core::Core;
use flightdeck_core::conversation::{acknowledge_ending, start_if_room};
use flightdeck_core::project::folder_of;
use flightdeck_domain::agent::Capability;
use flightdeck_domain::conversation::{
    Conversation, ConversationCommand, ConversationConfig, Home, Purpose, RunConfig, Workplace,
};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::message::MessageKind;
use flightdeck_domain::team::{ActiveCall, Block, Call, CallCommand, Role, RoleCommand, RoleError};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{CallId, Id, Problem, PromptId, RoleId, Text};
use flightdeck_kernel::log::{Log, UnitOfWork};
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Origin, Result, clock};
use flightdeck_projections::conversation::ConversationRows;
use flightdeck_projections::{Shared, team};
use futures::FutureExt;

use crate::answering::{conclude, record_answer};
use crate::prompt::{asked_in, turn_text};
use crate::run_config::{PreparedRun, arrange, vacate};
use crate::{Context, conversation_of, conversation_of_role};

const TURNING_POINTS: [&str; 11] = [
    "conversation.turn_started",
    "conversation.turn_ended",
    "conversation.queue_cleared",
    "conversation.run_ended",
    "conversation.recourse_ended",
    "conversation.permission_requested",
    "conversation.permission_answered",
    "conversation.questions_answered",
    "worktree.snapshot_taken",
    "worktree.snapshot_failed",
    "worktree.removed",
];

/// The reconciler that gives each role's next call a turn, and ends it.
pub(crate) struct ActiveCalls;

impl Reconciler for ActiveCalls {
    const NAME: &'static str = "roles";
    type Context = Context;
    type Item = RoleId;

    fn wakes_on(event: &Envelope) -> bool {
        event.flight.is_none()
            && (event.stream.starts_with(RoleId::PREFIX)
                || TURNING_POINTS.contains(&&*event.type_name))
    }

    async fn pending(context: &Context) -> Result<Vec<RoleId>> {
        Ok(team::busy_roles(&mut *context.core.log.read().await?).await?)
    }

    /// One step. Each that it records wakes it for the next.
    async fn reconcile(context: &Context, id: &RoleId) -> Result<()> {
        let role = context.core.log.row::<Role>(id).await?;
        match (
            &role.shift,
            role.next_call(),
            conversation_of_role(&context.core.log, &role).await?,
        ) {
            (Some(shift), _, Some(rows)) => {
                attend(&context.core, &role, shift, &rows).boxed().await
            }
            (None, Some(call), rows) => match start(&context.core, &role, call, rows.as_ref())
                .boxed()
                .await
            {
                Err(problem) if !is_transient(&problem) => {
                    refuse(&context.core.log, &role, call.clone(), problem).await
                }
                started => started,
            },
            (None, None, rows) if role.removed && !role.cleared => {
                clear(context, &role, rows.as_ref()).boxed().await
            }
            _ => Ok(()),
        }
    }
}

async fn start(
    core: &Core,
    role: &Shared<Role>,
    id: &CallId,
    rows: Option<&ConversationRows>,
) -> Result<()> {
    let call = core.log.row::<Call>(id).await?;
    let Some(PreparedRun {
        seating,
        plan,
        recap,
        has_memory,
    }) = arrange(core, role, &call, rows).await?
    else {
        return Ok(());
    };
    let (text, told) = turn_text(
        core,
        role,
        &call,
        seating.agent.driver.can(Capability::Instructions),
    )
    .await?;
    let brief = match rows.is_none() && has_memory {
        true => {
            core.features()?
                .recall(
                    &folder_of(&core.log, &role.project).await?,
                    &asked_in(core, &call).await?,
                    None,
                )
                .await
                .brief
        }
        false => None,
    };
    let text = core.texts.keep(text).await?;
    let after = core.log.head().await?.position;
    let settings = core.settings.clone();
    let role = role.clone();
    let id = id.clone();
    let start = core
        .log
        .submit(Origin::following(call.updated), move |unit| {
            async move {
                if unit.need::<Role>(&role.id()).await?.settings != role.settings {
                    return Err(RoleError::OutOfStep.into());
                }
                let worktree = if let Workplace::Worktree(id) = &seating.workplace {
                    Some(id.clone())
                } else {
                    None
                };
                if let Some((id, plan)) = worktree.as_ref().zip(plan) {
                    unit.open::<Worktree>(id, None, plan).await?;
                    if call.turns.is_empty() {
                        unit.change::<Role>(&role.id(), RoleCommand::Reset(false))
                            .await?;
                    }
                }
                let tree = match &worktree {
                    Some(id) => unit
                        .need::<Worktree>(id)
                        .await?
                        .snapshot
                        .map(|work| work.tree),
                    None => None,
                };
                let conversation = conversation_of(&role);
                seat(unit, &role, seating, recap).await?;
                for command in brief
                    .map(ConversationCommand::Brief)
                    .into_iter()
                    .chain([ConversationCommand::Queue(text)])
                {
                    unit.change::<Conversation>(&conversation, command).await?;
                }
                let turn = unit.need::<Conversation>(&conversation).await?.last_turn;
                unit.change::<Role>(
                    &role.id(),
                    RoleCommand::StartShift(ActiveCall {
                        call: id.clone(),
                        turn,
                        after,
                        tree,
                    }),
                )
                .await?;
                unit.change::<Call>(
                    &id,
                    CallCommand::StartTurn {
                        turn,
                        after,
                        worktree,
                    },
                )
                .await?;
                for (child, news) in told {
                    unit.change::<Call>(&child, CallCommand::Relay(news))
                        .await?;
                }
                start_if_room(unit, &settings, &[conversation]).await
            }
            .boxed()
        });
    start.await.map(drop)
}

/// A call whose turn cannot start fails, so that the queue goes on and its asker is told.
async fn refuse(log: &Log, role: &Shared<Role>, id: CallId, problem: Problem) -> Result<()> {
    let role = role.clone();
    let fail = log.submit(Origin::following(role.updated), move |unit| {
        async move {
            if unit.need::<Role>(&role.id()).await?.next_call() != Some(&id) {
                return Ok(());
            }
            // No conversation shows this failure, so unless a role is told of it, the message waits for a person.
            let is_relayed = unit.need::<Call>(&id).await?.request.parent.is_some();
            let kind = if is_relayed {
                MessageKind::Answer
            } else {
                MessageKind::Blocker
            };
            record_answer(unit, &role, &id, (kind, None), Err(problem)).await
        }
        .boxed()
    });
    fail.await.map(drop)
}

async fn attend(
    core: &Core,
    role: &Shared<Role>,
    shift: &ActiveCall,
    rows: &ConversationRows,
) -> Result<()> {
    let conversation = &rows.conversation;
    let call = core.log.row::<Call>(&shift.call).await?;
    if conversation.is_settled(rows.worktree.as_ref().map(|row| &row.view))
        && !conversation.rate_limits.recourse_due
    {
        return conclude(core, role, shift, rows).await;
    }
    let asking = conversation.requests.prompts.first().map(|prompt| Block {
        by: prompt.id.to_string(),
        why: Text::short(format!(
            "{} waits for an answer: {} {}",
            prompt.short_id,
            prompt.tool,
            prompt.summary.inline()
        )),
    });
    let block = asking.or(call
        .block
        .clone()
        .filter(|block| !block.by.starts_with(PromptId::PREFIX)));
    let commands = [
        (conversation.is_running() && call.started.is_none())
            .then(|| CallCommand::NoteStart(clock::now())),
        (block != call.block).then_some(CallCommand::Block(block)),
    ];
    let commands = Vec::from_iter(commands.into_iter().flatten().filter(|_| call.is_open()));
    if commands.is_empty() {
        return Ok(());
    }
    let note = core
        .log
        .submit(Origin::following(conversation.updated), move |unit| {
            async move {
                for command in commands {
                    unit.change::<Call>(&call.id(), command).await?;
                }
                Ok(())
            }
            .boxed()
        });
    note.await.map(drop)
}

/// A worktree that cannot be saved is left where it is, and waits for a person.
async fn clear(
    context: &Context,
    role: &Shared<Role>,
    rows: Option<&ConversationRows>,
) -> Result<()> {
    if let Some(rows) = rows {
        match vacate(&context.core, role, rows, true).await {
            Ok(false) => return Ok(()),
            Err(problem) if !is_transient(&problem) => {
                tracing::warn!(%problem, "a role leaves its worktree behind")
            }
            left => _ = left?,
        }
    }
    context.sign_ins.forget(&role.id);
    context.core.environment_store.forget(&role.id).await?;
    context
        .core
        .environment_store
        .forget(conversation_of(role).as_str())
        .await?;
    let role = role.clone();
    let note = context
        .core
        .log
        .submit(Origin::following(role.updated), move |unit| {
            async move {
                acknowledge_ending(unit, &conversation_of(&role)).await?;
                unit.change::<Role>(&role.id(), RoleCommand::NoteCleared)
                    .await
            }
            .boxed()
        });
    note.await.map(drop)
}

/// Opens the role's conversation, or has it go on with this seating.
async fn seat(
    unit: &mut UnitOfWork,
    role: &Shared<Role>,
    seating: RunConfig,
    recap: Option<Text>,
) -> Result<()> {
    let id = conversation_of(role);
    let Some(before) = unit.state::<Conversation>(&id).await? else {
        let RunConfig {
            host,
            agent,
            conduct,
            mcp,
            workplace,
        } = seating;
        let home = Home::Own {
            short_id: unit.short_id(&id).await?,
            title: Text::short(format!("@{}", role.name)),
            workplace,
        };
        let project = role.project.clone();
        let purpose = Some(Purpose::Role);
        let terms = ConversationConfig {
            home,
            project,
            host,
            agent,
            conduct,
            mcp,
            lineage: None,
            purpose,
        };
        return unit.open::<Conversation>(&id, None, terms).await;
    };
    unit.change::<Conversation>(&id, ConversationCommand::Reseat(Box::new(seating)))
        .await?;
    match recap {
        Some(recap) => {
            unit.change::<Conversation>(
                &id,
                ConversationCommand::Rewind {
                    turn: before.last_ended_turn(),
                    recap,
                },
            )
            .await
        }
        None => Ok(()),
    }
}
