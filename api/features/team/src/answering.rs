//! Ends a call whose turn is over, with its answer in the chat.

use flightdeck_core::Core;
use flightdeck_core::conversation::{exchanges_after, reply_in};
use flightdeck_domain::conversation::{Conversation, Home, Outcome, Turn};
use flightdeck_domain::message::{MessageKind, Posting};
use flightdeck_domain::team::{
    ActiveCall, AfterTurn, Author, Call, CallCommand, CallKind, ChatPart, Ending, Role,
    RoleCommand, RoleKind,
};
use flightdeck_domain::{CallId, DeliveryId, Text, headline};
use flightdeck_kernel::log::UnitOfWork;
use flightdeck_kernel::reconcile::is_transient;
use flightdeck_kernel::{Origin, Result, clock};
use flightdeck_projections::Shared;
use flightdeck_projections::conversation::ConversationRows;
use futures::FutureExt;

use crate::calls::{children_of, end_call, record_cancellation};
use crate::chat::announce;
use crate::deliveries::{delivered_for, keep_work};
use crate::prompt::asked_in;
use crate::{conversation_of, sender_of};

pub(crate) async fn conclude(
    core: &Core,
    role: &Shared<Role>,
    shift: &ActiveCall,
    rows: &ConversationRows,
) -> Result<()> {
    let outcome = match &rows.conversation.turn {
        Turn::Ended { message, outcome } if message.turn >= shift.turn => outcome.clone(),
        _ => Outcome::Stopped,
    };
    let reply = match exchanges_after(&core.log, &rows.conversation.id(), shift.after)
        .await?
        .turns
        .last()
    {
        Some(last) => reply_in(&core.texts, last).await?.trim_end().to_owned(),
        None => String::new(),
    };
    let call = core.log.row::<Call>(&shift.call).await?;
    if let Some(worktree) = &rows.worktree {
        match keep_work(
            core,
            role,
            worktree,
            &headline(&asked_in(core, &call).await?, 200),
        )
        .await
        {
            // The work is safe in its snapshot, and the answer matters more.
            Err(problem) if !is_transient(&problem) => {
                tracing::warn!(%problem, "a role's work gets no delivery")
            }
            kept => kept?,
        }
    }
    let delivery = delivered_for(&core.log, role, &shift.call)
        .await?
        .map(|it| it.id());
    let role = role.clone();
    let is_blank = reply.trim().is_empty();
    let reply = core.texts.keep(reply).await?;
    let end = core
        .log
        .submit(Origin::following(rows.conversation.updated), move |unit| {
            async move {
                let id = call.id();
                unit.change::<Role>(&role.id(), RoleCommand::EndShift)
                    .await?;
                let call = unit.need::<Call>(&id).await?;
                if !call.is_open() {
                    return Ok(());
                }
                unit.change::<Call>(&id, CallCommand::NoteStart(clock::now()))
                    .await?;
                let children = children_of(unit, &call).await?;
                let answer = match call.after_turn(outcome, is_blank, &children) {
                    AfterTurn::Cancelled => return record_cancellation(unit, &id).await,
                    AfterTurn::Waiting => {
                        if !is_blank {
                            announce(unit, reply_to(&role, &call, MessageKind::Finding, reply))
                                .await?;
                        }
                        return unit.change::<Call>(&id, CallCommand::Pause).await;
                    }
                    AfterTurn::Failed(problem) => Err(problem),
                    AfterTurn::Answered => Ok(reply),
                };
                if answer.is_err() {
                    // Nobody is left to hear their answers.
                    for (child, it) in call.children.iter().zip(children) {
                        if it.request.kind.returns() {
                            record_cancellation(unit, child).await?;
                        }
                    }
                }
                record_answer(unit, &role, &id, (MessageKind::Answer, delivery), answer).await
            }
            .boxed()
        });
    end.await.map(drop)
}

fn reply_to(role: &Shared<Role>, call: &Call, kind: MessageKind, body: Text) -> Posting {
    let chat = ChatPart::by(Author::Role(role.id()), role.project.clone());
    Posting::in_chat(
        chat,
        sender_of(role),
        kind,
        body,
        Some(call.request.message.clone()),
    )
}

/// Ends a call with a message in the chat.
pub(crate) async fn record_answer(
    unit: &mut UnitOfWork,
    role: &Shared<Role>,
    id: &CallId,
    (kind, delivery): (MessageKind, Option<DeliveryId>),
    answer: Result<Text>,
) -> Result<()> {
    let call = unit.need::<Call>(id).await?;
    let answer = match unit
        .state::<Conversation>(&conversation_of(role))
        .await?
        .map(|it| it.terms.home)
    {
        Some(Home::Own { short_id, .. }) => answer.map_err(|problem| problem.about(short_id)),
        _ => answer,
    };
    let body = answer.clone().unwrap_or_else(|problem| {
        Text::short(format!("Failed: {problem}. {}", problem.hint.inline()))
    });
    let mut posting = reply_to(role, &call, kind, body);
    if let Some(chat) = &mut posting.chat {
        let is_to_the_user =
            call.request.parent.is_none() || call.request.kind == CallKind::Transfer;
        chat.answers = Some(id.clone());
        chat.delivery = delivery;
        chat.invites_reply = answer.is_ok() && is_to_the_user && role.kind == RoleKind::Member;
    }
    let message = announce(unit, posting).await?;
    let ending = match answer {
        Ok(_) => Ending::Succeeded { answer: message },
        Err(problem) => Ending::Failed {
            answer: message,
            problem,
        },
    };
    end_call(unit, id, ending).await
}
