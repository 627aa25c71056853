//! Gives each role the first call of its queue as a turn, and makes the turn's reply the call's answer.
//!
//! A call leaves the queue in the command that queues its turn, and ends in the one that frees the role. So after a
//! crash no turn is lost, and none is run twice.

use flightdeck_domain::agent::Capability;
use flightdeck_domain::conversation::{
    Conversation, ConversationCommand, ConversationConfig, Home, Outcome, Purpose, Seating, Turn, Workplace,
};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::message::{MessageKind, Posting};
use flightdeck_domain::team::{
    ActiveCall, Author, Block, Call, CallCommand, CallKind, ChatPart, Ending, Role, RoleCommand, RoleError, RoleKind,
};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{CallId, Code, DeliveryId, Id, Problem, PromptId, RoleId, Text, headline};
use flightdeck_projections::conversation::ConversationRows;
use flightdeck_projections::{Shared, team};
use futures::FutureExt;

use super::seating::Arrangement;
use super::{conversation_of, sender_of};
use crate::caller::Origin;
use crate::log::UnitOfWork;
use crate::reconcile::{Reconciler, is_transient};
use crate::{App, Result, clock};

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

pub(crate) struct Shifts;

impl Reconciler for Shifts {
    const NAME: &'static str = "roles";
    type Item = RoleId;

    fn wakes_on(event: &Envelope) -> bool {
        event.flight.is_none()
            && (event.stream.starts_with(RoleId::PREFIX) || TURNING_POINTS.contains(&&*event.type_name))
    }

    async fn pending(app: &App) -> Result<Vec<RoleId>> {
        Ok(team::busy_roles(&mut *app.log.read().await?).await?)
    }

    /// One step. Each that it records wakes it for the next.
    async fn reconcile(app: &App, id: &RoleId) -> Result<()> {
        let role = app.log.row::<Role>(id).await?;
        match (&role.shift, role.next_call(), app.conversation_of_role(&role).await?) {
            (Some(shift), _, Some(rows)) => attend(app, &role, shift, &rows).boxed().await,
            (None, Some(call), rows) => match start(app, &role, call, rows.as_ref()).boxed().await {
                Err(problem) if !is_transient(&problem) => refuse(app, &role, call.clone(), problem).await,
                started => started,
            },
            (None, None, rows) if role.removed && !role.cleared => clear(app, &role, rows.as_ref()).boxed().await,
            _ => Ok(()),
        }
    }
}

async fn start(app: &App, role: &Shared<Role>, id: &CallId, rows: Option<&ConversationRows>) -> Result<()> {
    let call = app.log.row::<Call>(id).await?;
    let Some(Arrangement { seating, plan, recap, has_memory }) = app.arrange(role, &call, rows).await? else {
        return Ok(());
    };
    let (text, told) = app.turn_text(role, &call, seating.agent.driver.can(Capability::Instructions)).await?;
    let brief = match rows.is_none() && has_memory {
        true => app.recall(&app.folder_of(&role.project).await?, &app.asked_in(&call).await?, None).await.brief,
        false => None,
    };
    let (text, after) = (app.texts.keep(text).await?, app.head().await?.position);
    let (inner, role, id) = (app.clone(), role.clone(), id.clone());
    let start = app.log.submit(Origin::following(call.updated), move |decision| {
        async move {
            if decision.need::<Role>(&role.id()).await?.settings != role.settings {
                return Err(RoleError::OutOfStep.into());
            }
            let worktree = if let Workplace::Worktree(id) = &seating.workplace { Some(id.clone()) } else { None };
            if let Some((id, plan)) = worktree.as_ref().zip(plan) {
                decision.open::<Worktree>(id, None, plan).await?;
                if call.turns.is_empty() {
                    decision.change::<Role>(&role.id(), RoleCommand::Reset(false)).await?;
                }
            }
            let tree = match &worktree {
                Some(id) => decision.need::<Worktree>(id).await?.snapshot.map(|work| work.tree),
                None => None,
            };
            let conversation = conversation_of(&role);
            decision.seat(&role, seating, recap).await?;
            for command in brief.map(ConversationCommand::Brief).into_iter().chain([ConversationCommand::Queue(text)]) {
                decision.change::<Conversation>(&conversation, command).await?;
            }
            let turn = decision.need::<Conversation>(&conversation).await?.last_turn;
            decision
                .change::<Role>(&role.id(), RoleCommand::StartShift(ActiveCall { call: id.clone(), turn, after, tree }))
                .await?;
            decision.change::<Call>(&id, CallCommand::StartTurn { turn, after, worktree }).await?;
            for (child, news) in told {
                decision.change::<Call>(&child, CallCommand::Relay(news)).await?;
            }
            decision.start_if_room(&inner.settings, &[conversation]).await
        }
        .boxed()
    });
    start.await.map(drop)
}

/// A call whose turn cannot start fails, so that the queue goes on and its asker is told.
async fn refuse(app: &App, role: &Shared<Role>, id: CallId, problem: Problem) -> Result<()> {
    let role = role.clone();
    let fail = app.log.submit(Origin::following(role.updated), move |decision| {
        async move {
            if decision.need::<Role>(&role.id()).await?.next_call() != Some(&id) {
                return Ok(());
            }
            // No conversation shows this failure, so unless a role is told of it, the message waits for a person.
            let is_relayed = decision.need::<Call>(&id).await?.request.parent.is_some();
            let kind = if is_relayed { MessageKind::Answer } else { MessageKind::Blocker };
            decision.answer(&role, &id, (kind, None), Err(problem)).await
        }
        .boxed()
    });
    fail.await.map(drop)
}

async fn attend(app: &App, role: &Shared<Role>, shift: &ActiveCall, rows: &ConversationRows) -> Result<()> {
    let (conversation, call) = (&rows.conversation, app.log.row::<Call>(&shift.call).await?);
    if conversation.is_settled(rows.worktree.as_ref().map(|row| &row.view)) && !conversation.rate_limits.recourse_due {
        return conclude(app, role, shift, rows).await;
    }
    let asking = conversation.prompts.first().map(|prompt| Block {
        by: prompt.id.to_string(),
        why: Text::short(format!(
            "{} waits for an answer: {} {}",
            prompt.short_id,
            prompt.tool,
            prompt.summary.inline()
        )),
    });
    let block = asking.or(call.block.clone().filter(|block| !block.by.starts_with(PromptId::PREFIX)));
    let commands = [
        (conversation.is_running() && call.started.is_none()).then(|| CallCommand::NoteStart(clock::now())),
        (block != call.block).then_some(CallCommand::Block(block)),
    ];
    let commands = Vec::from_iter(commands.into_iter().flatten().filter(|_| call.is_open()));
    if commands.is_empty() {
        return Ok(());
    }
    let note = app.log.submit(Origin::following(conversation.updated), move |decision| {
        async move {
            for command in commands {
                decision.change::<Call>(&call.id(), command).await?;
            }
            Ok(())
        }
        .boxed()
    });
    note.await.map(drop)
}

async fn conclude(app: &App, role: &Shared<Role>, shift: &ActiveCall, rows: &ConversationRows) -> Result<()> {
    let outcome = match &rows.conversation.turn {
        Turn::Ended { message, outcome } if message.turn >= shift.turn => outcome.clone(),
        _ => Outcome::Stopped,
    };
    let reply = match app.exchanges_after(&rows.conversation.id(), shift.after).await?.turns.last() {
        Some(last) => app.reply_in(last).await?.trim_end().to_owned(),
        None => String::new(),
    };
    let call = app.log.row::<Call>(&shift.call).await?;
    if let Some(worktree) = &rows.worktree {
        match app.keep_work(role, worktree, &headline(&app.asked_in(&call).await?, 200)).await {
            // The work is safe in its snapshot, and the answer matters more.
            Err(problem) if !is_transient(&problem) => tracing::warn!(%problem, "a role's work gets no delivery"),
            kept => kept?,
        }
    }
    let delivery = app.delivered_for(role, &shift.call).await?.map(|it| it.id());
    let (role, is_blank, reply) = (role.clone(), reply.trim().is_empty(), app.texts.keep(reply).await?);
    let end = app.log.submit(Origin::following(rows.conversation.updated), move |decision| {
        async move {
            let id = call.id();
            decision.change::<Role>(&role.id(), RoleCommand::EndShift).await?;
            let call = decision.need::<Call>(&id).await?;
            if !call.is_open() {
                return Ok(());
            }
            decision.change::<Call>(&id, CallCommand::NoteStart(clock::now())).await?;
            let failed = |why| Err(Problem::new(Code::AgentFailed, why, "ask again. Its work so far is kept."));
            let answer = match outcome {
                Outcome::Stopped => return decision.cancel_call(&id).await,
                Outcome::Failed(failure) => Err(flightdeck_domain::team::for_a_role(failure.problem)),
                Outcome::Interrupted => failed("its turn did not finish"),
                Outcome::Completed if decision.children_of(&call).await?.iter().any(Call::is_outstanding) => {
                    if !is_blank {
                        decision.announce(reply_to(&role, &call, MessageKind::Finding, reply)).await?;
                    }
                    return decision.change::<Call>(&id, CallCommand::Pause).await;
                }
                Outcome::Completed if is_blank && call.request.kind == CallKind::Consult => failed("it gave no answer"),
                Outcome::Completed => Ok(reply),
            };
            if answer.is_err() {
                // Nobody is left to hear their answers.
                for (child, it) in call.children.iter().zip(decision.children_of(&call).await?) {
                    if it.request.kind.returns() {
                        decision.cancel_call(child).await?;
                    }
                }
            }
            decision.answer(&role, &id, (MessageKind::Answer, delivery), answer).await
        }
        .boxed()
    });
    end.await.map(drop)
}

/// A worktree that cannot be saved is left where it is, and waits for a person.
async fn clear(app: &App, role: &Shared<Role>, rows: Option<&ConversationRows>) -> Result<()> {
    if let Some(rows) = rows {
        match app.vacate(role, rows, true).await {
            Ok(false) => return Ok(()),
            Err(problem) if !is_transient(&problem) => tracing::warn!(%problem, "a role leaves its worktree behind"),
            left => _ = left?,
        }
    }
    app.sign_ins.forget(&role.id);
    app.environment_store.forget(&role.id).await?;
    app.environment_store.forget(conversation_of(role).as_str()).await?;
    let role = role.clone();
    let note = app.log.submit(Origin::following(role.updated), move |decision| {
        async move {
            decision.acknowledge_ending(&conversation_of(&role)).await?;
            decision.change::<Role>(&role.id(), RoleCommand::NoteCleared).await
        }
        .boxed()
    });
    note.await.map(drop)
}

fn reply_to(role: &Shared<Role>, call: &Call, kind: MessageKind, body: Text) -> Posting {
    let chat = ChatPart::by(Author::Role(role.id()), role.project.clone());
    Posting::in_chat(chat, sender_of(role), kind, body, Some(call.request.message.clone()))
}

impl UnitOfWork {
    /// Opens the role's conversation, or has it go on with this seating.
    async fn seat(&mut self, role: &Shared<Role>, seating: Seating, recap: Option<Text>) -> Result<()> {
        let id = conversation_of(role);
        let Some(before) = self.state::<Conversation>(&id).await? else {
            let Seating { host, agent, conduct, mcp, workplace } = seating;
            let home = Home::Own {
                short_id: self.short_id(&id).await?,
                title: Text::short(format!("@{}", role.name)),
                workplace,
            };
            let (project, purpose) = (role.project.clone(), Some(Purpose::Role));
            let terms = ConversationConfig { home, project, host, agent, conduct, mcp, lineage: None, purpose };
            return self.open::<Conversation>(&id, None, terms).await;
        };
        self.change::<Conversation>(&id, ConversationCommand::Reseat(Box::new(seating))).await?;
        match recap {
            Some(recap) => {
                self.change::<Conversation>(&id, ConversationCommand::Rewind { turn: before.last_ended_turn(), recap })
                    .await
            }
            None => Ok(()),
        }
    }

    /// Ends a call with a message in the chat.
    async fn answer(
        &mut self,
        role: &Shared<Role>,
        id: &CallId,
        (kind, delivery): (MessageKind, Option<DeliveryId>),
        answer: Result<Text>,
    ) -> Result<()> {
        let call = self.need::<Call>(id).await?;
        let answer = match self.state::<Conversation>(&conversation_of(role)).await?.map(|it| it.terms.home) {
            Some(Home::Own { short_id, .. }) => answer.map_err(|problem| problem.about(short_id)),
            _ => answer,
        };
        let body = answer
            .clone()
            .unwrap_or_else(|problem| Text::short(format!("Failed: {problem}. {}", problem.hint.inline())));
        let mut posting = reply_to(role, &call, kind, body);
        if let Some(chat) = &mut posting.chat {
            let is_to_the_user = call.request.parent.is_none() || call.request.kind == CallKind::Transfer;
            (chat.answers, chat.delivery) = (Some(id.clone()), delivery);
            chat.invites_reply = answer.is_ok() && is_to_the_user && role.kind == RoleKind::Member;
        }
        let message = self.announce(posting).await?;
        let ending = match answer {
            Ok(_) => Ending::Succeeded { answer: message },
            Err(problem) => Ending::Failed { answer: message, problem },
        };
        self.end_call(id, ending).await
    }
}
